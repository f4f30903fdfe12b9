"""Snippets in Rust, with ash 0.38."""

import re
from functools import cache
from operator import itemgetter

from barrierlab.exporters.c import returns_result
from barrierlab.exporters.dialect import is_pointer, is_tall
from barrierlab.exporters.layout import INDENT, Doc, Style, between, block, group, mask
from barrierlab.exporters.names import COPY, FAMILY, MAPPED, TEXELS
from barrierlab.exporters.snippets.constants import EMPTY_MASKS, TO_ONE_NUMBER, split
from barrierlab.exporters.snippets.outline import Function
from barrierlab.exporters.snippets.writer import Writer, is_list, settable, without_counts
from barrierlab.exporters.text import plus, snake_case
from barrierlab.lowering.features import extension_of
from barrierlab.lowering.values import (
    DEVICE,
    FOREVER,
    Array,
    Call,
    Counter,
    Handle,
    Out,
    Struct,
    Value,
    Words,
    within,
)

_PLAIN_TYPES = {FAMILY: "u32", MAPPED: "*mut u8", COPY: "*mut u8", TEXELS: "*mut std::ffi::c_void"}
_UNIONS = (
    *("VkClearValue", "VkClearColorValue", "VkAccelerationStructureGeometryDataKHR"),
    *("VkDeviceOrHostAddressKHR", "VkDeviceOrHostAddressConstKHR"),
)
_LITERALS = ("VkExtent2D", "VkExtent3D", "VkOffset3D")
_UNWRAPPED = "VK_EXT_conditional_rendering", "VK_EXT_transform_feedback"  # ash has only their pointers
_OPTIONAL = ("pSizes", "pStrides", "pAllocator")
_IMPLIED = {"vkCmdPushConstants": "size", "vkCmdUpdateBuffer": "dataSize"}  # by the length of a slice


@cache
def _constant(name: str) -> str:
    type, own = split(name)
    if type is None:
        return "u64::MAX" if name in FOREVER.names else f"vk::{name.removeprefix('VK_')}"
    return f"vk::{type}::{'TYPE_' * own[0].isdigit()}{own}"


@cache
def _method(name: str) -> str:
    """Of a function, or of the builder for a field."""
    if name == "type":
        return "ty"
    return snake_case(name[1:] if is_pointer(name) else re.sub("^vk|KHR$|EXT$|AMD$", "", name))


@cache
def _owner(function: str) -> tuple[str, str]:
    """The parameter through which it is called, and that one's type."""
    if (extension := extension_of(function)) is None:
        return "device", "ash::Device"
    _, vendor, name = extension.lower().split("_", 2)
    return f"{name}_fn", f"ash::{vendor}::{name}::Device"


class Ash(Writer):
    struct_lines = "pub struct Handles {", "}"
    float_suffix = ""
    image_subscript = "[{} as usize]"

    def preamble(self) -> list[str]:
        can_fail = any(map(returns_result, self.called))
        names_types = any(name.startswith("vk") for name in self.called - {"vkDeviceWaitIdle"})
        return ["use ash::prelude::VkResult;"] * can_fail + ["use ash::vk;"] * names_types

    def member(self, handle: Handle, name: str) -> str:
        type = _PLAIN_TYPES.get(handle.type, f"vk::{handle.type[2:]}")
        return f"pub {name}: Vec<{type}>," if handle.per_image else f"pub {name}: {type},"

    def _can_fail(self) -> bool:
        return any(map(returns_result, self.scope.functions))

    def signature(self, function: Function) -> Doc:
        scope = self.scope
        owners = {_owner(name) for name in scope.functions if name.startswith("vk")}
        wanted = {
            **{f"{name}: &{type}": True for name, type in sorted(owners, key=itemgetter(1))},
            "cmd: vk::CommandBuffer": scope.takes_commands,
            f"h: &{'mut ' * function.creates}Handles": scope.handles,
            **{f"{index}: u32": True for index in scope.taken_indices},
            "frame: u64": scope.takes_frame,
        }
        parameters = [parameter for parameter, is_used in wanted.items() if is_used]
        tail = ") -> VkResult<()> {" if self._can_fail() else ") {"
        return group(Style.LIST, f"pub unsafe fn {function.name}(", parameters, tail)

    def ending(self) -> list[str]:
        return [f"{INDENT}Ok(())"] * self._can_fail()

    def choose_commands(self, member: str, first: bool) -> str:
        return f"let cmd = {member};"

    def constant(self, names: tuple[str, ...], field: str) -> Doc:
        return mask([_constant(name) for name in names]) if names else f"vk::{EMPTY_MASKS[field]}::empty()"

    def at_least_zero(self, base: str, less: int) -> str:
        return f"u64::saturating_sub({base}, {less})"

    def special(self, value: Value, field: str) -> Doc:
        match value:
            case None if is_pointer(field):
                return "None" if field in _OPTIONAL else "&[]"
            case None:
                return f"vk::{field.capitalize()}::null()"
            case bool():
                return str(value).lower()
            case Array():
                return group(Style.LIST, "[", [self.value(item) for item in value.items], "]")
            case Struct() if value.type in _UNIONS + _LITERALS:
                fields = [between(f"{snake_case(name)}: ", self.value(v, name)) for name, v in value.fields]
                if value.type in _LITERALS:
                    return f"vk::{value.type[2:]} {{ {', '.join(map(str, fields))} }}"
                return between(f"vk::{value.type[2:]} {{ ", fields[0], " }")
            case Struct():
                builders = [self._builder(name, inner) for name, inner in settable(value)]
                return group(Style.CHAIN, f"vk::{value.type[2:]}::default()", builders, tall=is_tall(value))
        raise TypeError(f"ash has no spelling for {value!r}.")

    def _builder(self, field: str, value: Value) -> Doc:
        if field == "pNext" and isinstance(value, Struct):
            own = dict(value.fields)  # only the head of a chain has `push_next`
            rest = f"{self._builder(field, own.pop(field))}" if field in own else ""
            return f".push_next(&mut {self._local(field, Struct(value.type, tuple(own.items())))}){rest}"
        if field in TO_ONE_NUMBER and isinstance(value, Array):
            return f".{_method(field)}(&{value.items[0]})"
        if is_pointer(field) and isinstance(value, Struct | Array):
            return f".{_method(field)}(&{self._local(field, value)})"
        return between(f".{_method(field)}(", self.value(value, field), ")")

    def _local(self, field: str, value: Struct | Array) -> str:
        initialiser = self.value(value)
        if isinstance(value, Array) and len(value.items) == 1:
            assert not isinstance(initialiser, str)
            initialiser = between("[", initialiser.items[0], "]")
        name = self.local_for(field, value, single=isinstance(value, Struct))
        self.before(between(f"let {'mut ' * (field == 'pNext')}{name} = ", initialiser, ";"))
        return name

    def _argument(self, field: str, value: Value) -> Doc:
        if isinstance(value, Words):
            return f"&{self.value(value.word, 'word')}_u32.to_ne_bytes().repeat({value.count})"
        if field == "pValues" and isinstance(value, Array):
            return between("", self.value(value), ".map(u32::to_ne_bytes).as_flattened()")
        if not isinstance(value, Struct | Array):
            return self.value(value, field)
        if isinstance(value, Array) and isinstance(inner := value.items[0], Array):  # one array of arrays
            passed: Doc = f"&[&{self._local(field, inner)}]"
        elif isinstance(value, Array) and not isinstance(value.items[0], Struct):
            passed = between("&", self.value(value))
        elif isinstance(value, Struct) and is_list(field, value):
            passed = f"&[{self._local(field, value)}]"
        else:
            passed = f"&{self._local(field, value)}"
        return between("Some(", passed, ")") if field in _OPTIONAL else passed

    def _raw(self, field: str, value: Value) -> Doc:
        if isinstance(value, Array):
            return between("", self.value(value), ".as_ptr()")
        return "std::ptr::null()" if value is None else self._argument(field, value)

    def _invoke(self, call: Call) -> Doc:
        owner = _owner(call.function)[0]
        if extension_of(call.function) in _UNWRAPPED:
            head = f"({owner}.fp().{_method(call.function)}_ext)("
            return group(Style.ARGUMENTS, head, [self._raw(*each) for each in call.arguments], ");")
        arguments = [
            self._argument(name, value)
            for name, value in without_counts(call.arguments)
            if value != DEVICE and name != _IMPLIED.get(call.function) and not isinstance(value, Out)
        ]
        tail = ")?;" if returns_result(call.function) else ");"
        return group(Style.ARGUMENTS, f"{owner}.{_method(call.function)}(", arguments, tail)

    def acquire(self, call: Call, index: str, declares: bool, is_used: bool) -> Doc:
        return between(f"let ({'' if is_used else '_'}{index}, _suboptimal) = ", self._invoke(call))

    def wait_for_event(self, device: Handle, event: str) -> Doc:
        return f"while !device.get_event_status({event})? {{}}"

    def vulkan(self, call: Call) -> Doc:
        made, last = self._invoke(call), call.arguments[-1][1]
        return between(f"{self.handle(last.handle)} = ", made) if isinstance(last, Out) else made

    def loop(self, call: Call) -> str:
        return f"for {'i' if Counter.DRAW in within(call) else '_'} in 0..{call.repeat}"

    def host_read(self, target: str, mapped: str, offset: int, size: int) -> Doc:
        return f"{mapped}{f'.add({offset})' * bool(offset)}.copy_to_nonoverlapping({target}, {size});"

    def host_write(self, mapped: str, offset: int, size: int, word: int) -> Doc:
        store = f"*{mapped}.add({plus('i', offset)}) = 0x{word:08X}_u32.to_le_bytes()[i % 4];"
        return block(f"for i in 0..{size}", store)
