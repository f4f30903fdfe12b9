"""Snippets in C++, with Vulkan-Hpp in its default mode: errors are exceptions."""

from functools import cache

from barrierlab.exporters.dialect import is_pointer, is_tall
from barrierlab.exporters.layout import Doc, Style, between, group, mask
from barrierlab.exporters.snippets.c import CFamily
from barrierlab.exporters.snippets.constants import TO_ONE_NUMBER, split
from barrierlab.exporters.snippets.outline import Function
from barrierlab.exporters.snippets.writer import settable, without_counts
from barrierlab.lowering.values import Array, Call, Handle, Out, Struct, Value, Words
from barrierlab.spec.names import without_vendor

_METHODS = {"vkBeginCommandBuffer": "begin", "vkEndCommandBuffer": "end"}
_PREFIXES = ("vkCmd", "vkQueue", "vkDevice", "vk")
# They return a code that is no error: a timeout, which cannot happen here, or a suboptimal swapchain.
_DISCARDED = ("vkWaitForFences", "vkWaitSemaphores", "vkQueuePresentKHR")
_POSITIONAL = ("VkExtent2D", "VkExtent3D", "VkOffset3D")


def _type(name: str) -> str:
    return f"vk::{name[2:]}" if name.startswith("Vk") else name


@cache
def _constant(name: str) -> str:
    type, own = split(name)
    if type is None:
        return name
    stem = without_vendor(own)
    return f"vk::{type.replace('Flags', 'FlagBits')}::e{stem.title().replace('_', '')}{own[len(stem) + 1 :]}"


@cache
def _method(function: str) -> str:
    name = function.removeprefix(next(filter(function.startswith, _PREFIXES)))
    return _METHODS.get(function) or name[0].lower() + name[1:]


class Hpp(CFamily):
    struct_lines = "struct Handles {", "};"

    def preamble(self) -> list[str]:
        headers = ["array", *["string.h"] * ("labHostRead" in self.called), "vulkan/vulkan.hpp"]
        return [f"#include <{header}>" for header in headers]

    def member(self, handle: Handle, name: str) -> str:
        return super().member(handle._replace(type=_type(handle.type)), name)

    def signature(self, function: Function) -> Doc:
        parameters = self.parameters("vk::CommandBuffer", f"{'' if function.creates else 'const '}Handles &h")
        return group(Style.ARGUMENTS, f"void {function.name}(", parameters, ") {")

    def ending(self) -> list[str]:
        return []

    def choose_commands(self, member: str, first: bool) -> str:
        return f"{'vk::CommandBuffer ' * first}cmd = {member};"

    def constant(self, names: tuple[str, ...], field: str) -> Doc:
        return mask([_constant(name) for name in names]) if names else "{}"

    def special(self, value: Value, field: str) -> Doc:
        match value:
            case None:
                return "nullptr"
            case bool():
                return str(value).lower()
            case Array():
                return group(Style.LIST, "{", [self.value(item) for item in value.items], "}")
            case Struct() if value.type in _POSITIONAL:
                return group(
                    Style.LIST, f"{_type(value.type)}{{", [self.value(v) for _, v in value.fields], "}"
                )
            case Struct():
                setters = [self._setter(name, inner) for name, inner in settable(value)]
                return group(Style.CHAIN, f"{_type(value.type)}{{}}", setters, tall=is_tall(value))
        raise TypeError(f"Vulkan-Hpp has no spelling for {value!r}.")

    def _setter(self, field: str, value: Value) -> Doc:
        if is_pointer(field) and isinstance(value, Array) and field not in TO_ONE_NUMBER:
            return f".set{field[1:]}({self._local(field, value)})"
        if is_pointer(field) and isinstance(value, Struct | Array):
            return f".setP{field[1:]}(&{self._local(field, value)})"
        return between(f".set{field[0].upper()}{field[1:]}(", self.value(value, field), ")")

    def _local(self, field: str, value: Struct | Array) -> str:
        """A setter keeps a pointer to its argument, which must therefore outlive the statement."""
        if isinstance(value, Array) and len(value.items) > 1:
            items, name = self.value(value), self.local_for(field, value, single=False)
            self.before(
                between(f"const std::array<{_type(value.type)}, {len(value.items)}> {name} = ", items, ";")
            )
            return name
        only = value.items[0] if isinstance(value, Array) else value
        if isinstance(only, Handle):
            return self.handle(only)
        initialiser, name = self.value(only), self.local_for(field, value, single=True)
        type = "auto" if isinstance(only, Struct) else _type(value.type)
        self.before(between(f"const {type} {name} = ", initialiser, ";"))
        return name

    def _argument(self, function: str, field: str, value: Value) -> Doc:
        if isinstance(value, Words):
            name, word = self.local("words"), self.value(value.word, "word")
            self.before(f"std::array<uint32_t, {value.count}> {name};")
            self.before(f"{name}.fill({word});")
            return f"{name}.data()"
        if isinstance(value, Array) and isinstance(inner := value.items[0], Array):  # one array of arrays
            name = self._local(field, inner)
            return f"{name}.data()" if len(inner.items) > 1 else f"&{name}"
        if isinstance(value, Struct | Array):
            return self._local(field, value) + ".data()" * (function == "vkCmdPushConstants")
        return self.value(value, field)

    def _invoke(self, call: Call) -> Doc:
        (_, owner), *rest = without_counts(call.arguments)
        head = f"{self.value(owner)}.{_method(call.function)}("
        passed = [
            (name, value) for name, value in rest if name != "pAllocator" and not isinstance(value, Out)
        ]
        return group(Style.ARGUMENTS, head, [self._argument(call.function, *each) for each in passed], ")")

    def acquire(self, call: Call, index: str, declares: bool, is_used: bool) -> Doc:
        type = f"{'' if is_used else '[[maybe_unused]] '}uint32_t " if declares else ""
        return between(f"{type}{index} = ", self._invoke(call), ".value;")

    def wait_for_event(self, device: Handle, event: str) -> Doc:
        return f"while ({self.handle(device)}.getEventStatus({event}) == vk::Result::eEventReset) {{}}"

    def vulkan(self, call: Call) -> Doc:
        made, last = self._invoke(call), call.arguments[-1][1]
        if isinstance(last, Out):
            return between(f"{self.handle(last.handle)} = ", made, ";")
        return between("(void)" * (call.function in _DISCARDED), made, ";")
