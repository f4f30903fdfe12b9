"""Turns calls into statements in any language: it walks their values, and names the locals they point to."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import ClassVar

from barrierlab.exporters import layout
from barrierlab.exporters.layout import INDENT, Doc
from barrierlab.exporters.names import family
from barrierlab.exporters.text import float_text, snake_case
from barrierlab.lowering.values import (
    COMMANDS,
    Array,
    Call,
    Const,
    Counter,
    Family,
    Handle,
    Legacy,
    Struct,
    TimelineValue,
    Value,
    Words,
)
from barrierlab.spec.names import c_names
from barrierlab.spec.tables import Access, Format, Layout, Stage

_UNREMARKABLE_ZEROS = {"offset", "srcOffset", "dstOffset", "bufferOffset", "baseArrayLayer"}
_SUFFIX = "\0"  # holds the place of a digit of a step's number
_LEFT_TO_THE_LANGUAGE = {Struct, Array, str, type(None)}
_HEXADECIMAL = {"data", "word"}

# What a local is called, where its field's name would not do. The rest follow from that name.
_LOCALS = {
    "pMemoryBarriers": "barriers",
    "pBufferMemoryBarriers": "buffer_barriers",
    "pImageMemoryBarriers": "image_barriers",
    "pWaitSemaphoreInfos": "waits",
    "pSignalSemaphoreInfos": "signals",
    "pCommandBufferInfos": "commands",
    "pWaitDstStageMask": "wait_stages",
    "pDependencyInfo": "dependency",
    "pDependencyInfos": "dependencies",
    "pSubmits": "submit",
    "pCreateInfo": "info",
    "pInfos": "build",
    "pInfo": "copy",
    "ppBuildRangeInfos": "ranges",
    "pRaygenShaderBindingTable": "raygen_table",
    "pMissShaderBindingTable": "miss_table",
    "pHitShaderBindingTable": "hit_table",
    "pCallableShaderBindingTable": "callable_table",
    "pCreateInfos": "info",
}
# Vulkan 1.4 dropped these suffixes. With them, older headers and ash know the names too.
_VENDORS = {
    "VK_IMAGE_LAYOUT_RENDERING_LOCAL_READ": "_KHR",
    "VK_FORMAT_A8_UNORM": "_KHR",
    "VK_FORMAT_A1B5G5R5_UNORM_PACK16": "_KHR",
    "VK_IMAGE_USAGE_HOST_TRANSFER_BIT": "_EXT",
}
_CHAINED = {"VkMemoryBarrier2": "masks", "VkTimelineSemaphoreSubmitInfo": "timeline"}


@cache
def is_pointer(name: str) -> bool:
    return bool(re.match("p+[A-Z]", name))


def is_tall(struct: Struct) -> bool:
    """Dependencies are read field against field, so each field gets a line."""
    return "Barrier" in struct.type or struct.type.startswith("VkSubpassDependency")


def shown_fields(struct: Struct) -> list[tuple[str, Value]]:
    return [(n, v) for n, v in struct.fields if not (n in _UNREMARKABLE_ZEROS and v == 0)]


@cache
def _local_name(field: str, single: bool) -> str:
    name = _LOCALS.get(field) or snake_case(field[1:])
    return re.sub(r"ies$", "y", name).removesuffix("s") if single else name


class Dialect(ABC):
    """Turns calls into statements. A subclass spells one language, and says how a handle is reached."""

    float_suffix: ClassVar[str] = "f"
    scopes_steps: ClassVar[bool] = False  # each step's locals stand in a block

    def __init__(self) -> None:
        self.uses_frame = False
        self._before: list[Doc] = []
        self._suffix = ""
        self._locals: dict[str, int] = {}  # how often each was asked for in this scope
        self._unsuffixed: dict[str, int] = {}  # the scope of what belongs to no step
        self._asked: list[str] = []  # by the call being written
        self._commands: Handle | None = None  # of the last call that had one
        self._written: dict[tuple[int, int], tuple[str, list[str], Call]] = {}

    @abstractmethod
    def handle(self, handle: Handle) -> str: ...

    @abstractmethod
    def constant(self, names: tuple[str, ...], field: str) -> Doc:
        """`names` are C's, and may be none."""

    @abstractmethod
    def special(self, value: Value, field: str) -> Doc:
        """A null, a struct or an array that lies inline, or any value that `value` leaves to the language."""

    @abstractmethod
    def call(self, call: Call) -> Doc:
        """The whole statement."""

    def loop(self, call: Call) -> str:
        return f"for (uint32_t i = 0; i < {call.repeat}; i++)"

    def new_function(self) -> None:
        self._written.clear()
        self._unsuffixed.clear()
        self._commands = None

    def statements(self, calls: Iterable[Call], suffix: str = "", indent: str = INDENT) -> list[str]:
        """For each call, the locals that it points to and then the call.

        `suffix` tells the locals of different steps apart. Within a function, a recorded command that repeats
        an earlier one's arguments repeats its text.
        """
        found, written = [], self._written
        locals = self._locals = {} if suffix or self.scopes_steps else self._unsuffixed
        for call in calls:
            key, is_recorded = (id(call.arguments), len(suffix)), call.commands is self._commands is not None
            known = written.get(key) if is_recorded else None
            if known and not (known[1] and locals.keys() & known[1]):
                for name in known[1]:
                    locals[name] = locals.get(name, 0) + 1
            else:
                self._commands, earlier = call.commands or self._commands, set(locals)
                known = self._spelt(call, len(suffix), indent), self._asked, call
                if is_recorded and earlier.isdisjoint(self._asked):
                    written[key] = known
            found.append(known[0].replace(_SUFFIX * len(suffix), suffix) if suffix and known[1] else known[0])
        return found

    def _spelt(self, call: Call, suffix_length: int, indent: str) -> str:
        self._before, self._asked, self._suffix = [], [], "_" * bool(suffix_length) + _SUFFIX * suffix_length
        made = self.call(call)
        made = layout.block(self.loop(call), made) if call.repeat > 1 else made
        return "\n".join([line for doc in (*self._before, made) for line in layout.lines(doc, indent)])

    def before(self, statement: Doc) -> None:
        self._before.append(statement)

    def local(self, wanted: str) -> str:
        self._asked.append(wanted)
        count = self._locals[wanted] = self._locals.get(wanted, 0) + 1
        return f"{wanted}{count if count > 1 else ''}{self._suffix}"

    def local_for(self, field: str, value: Struct | Array | Words, single: bool) -> str:
        if field == "pNext" and isinstance(value, Struct):
            return self.local(_CHAINED.get(value.type, "chained"))
        if field == "pValues" and isinstance(value, Array) and value.type == "uint32_t":
            return self.local("constants")
        return self.local(_local_name(field, single))

    def value(self, value: Value, field: str = "") -> Doc:
        if type(value) is int:
            return (
                f"0x{value:08X}"
                if value > 9 and (field in _HEXADECIMAL or (not field and value > 0xFFFFFF))
                else str(value)
            )
        if type(value) is Handle:
            return self.handle(self._commands or value if value is COMMANDS else value)
        if type(value) is Const:
            return self.constant(_before_1_4(value.names), field)
        if type(value) in _LEFT_TO_THE_LANGUAGE:
            return self.special(value, field)
        match value:
            case Stage() | Access() | Layout() | Format():
                return self.constant(_c_names(value, False), field)
            case Legacy():
                return self.constant(_c_names(value.mask, True), field)
            case Family():
                return self.handle(family(value.queue))
            case Counter():
                return "i" if value is Counter.DRAW else "0"
            case TimelineValue():
                return self._timeline(value)
            case float():
                return float_text(value) + self.float_suffix
        return self.special(value, field)

    def _timeline(self, value: TimelineValue) -> str:
        if not value.stride:
            return str(max(0, value.offset))
        self.uses_frame = True
        base = "frame" if value.stride == 1 else f"frame * {value.stride}"
        if value.offset < 0:
            return self.at_least_zero(base, -value.offset)
        return f"{base} + {value.offset}" if value.offset else base

    def at_least_zero(self, base: str, less: int) -> str:
        return f"{base} > {less} ? {base} - {less} : 0"


@lru_cache(maxsize=4096)
def _before_1_4(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name + _VENDORS.get(name, "") for name in names)


@lru_cache(maxsize=4096, typed=True)  # masks of different types compare equal
def _c_names(value: Stage | Access | Layout | Format, legacy: bool) -> tuple[str, ...]:
    return _before_1_4(c_names(value, legacy))
