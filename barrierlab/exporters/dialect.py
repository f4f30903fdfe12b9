"""What the languages share: walking a call's values, and naming the locals that it points to."""

import re
from abc import ABC, abstractmethod
from collections import Counter as Tally
from functools import cache, lru_cache
from typing import ClassVar

from barrierlab.exporters import layout
from barrierlab.exporters.layout import INDENT, Doc
from barrierlab.exporters.names import family
from barrierlab.exporters.text import float_text, snake_case
from barrierlab.lowering.values import (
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
    "pCreateInfos": "info",
}
_CHAINED = {"VkMemoryBarrier2": "masks", "VkTimelineSemaphoreSubmitInfo": "timeline"}


def is_pointer(name: str) -> bool:
    return name[0] == "p" and name[1].isupper()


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

    def __init__(self) -> None:
        self.uses_frame = False
        self._before: list[Doc] = []
        self._suffix = ""
        self._locals = Tally[str]()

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

    def new_scope(self) -> None:
        self._locals.clear()

    def statements(self, call: Call, suffix: str = "", indent: str = INDENT) -> list[str]:
        """The locals that the call points to, then the call. `suffix` tells steps' locals apart."""
        self._before, self._suffix = [], suffix and f"_{suffix}"
        made = self.call(call)
        made = layout.block(self.loop(call), made) if call.repeat > 1 else made
        return [line for doc in (*self._before, made) for line in layout.lines(doc, indent)]

    def before(self, statement: Doc) -> None:
        self._before.append(statement)

    def local(self, wanted: str) -> str:
        name = wanted + self._suffix
        self._locals[name] += 1
        count = self._locals[name]
        return name if count == 1 else f"{wanted}{count}{self._suffix}"

    def local_for(self, field: str, value: Struct | Array | Words, single: bool) -> str:
        if field == "pNext" and isinstance(value, Struct):
            return self.local(_CHAINED.get(value.type, "chained"))
        if field == "pValues" and isinstance(value, Array) and value.type == "uint32_t":
            return self.local("constants")
        return self.local(_local_name(field, single))

    def value(self, value: Value, field: str = "") -> Doc:
        match value:
            case Handle():
                return self.handle(value)
            case Stage() | Access() | Layout() | Format():
                return self.constant(_c_names(value, False), field)
            case Legacy():
                return self.constant(_c_names(value.mask, True), field)
            case Const():
                return self.constant(value.names, field)
            case Family():
                return self.handle(family(value.queue))
            case Counter():
                return "i" if value is Counter.DRAW else "0"
            case TimelineValue():
                return self._timeline(value)
            case float():
                return float_text(value) + self.float_suffix
            case int() if not isinstance(value, bool):
                is_word = field in _HEXADECIMAL or (not field and value > 0xFFFFFF)
                return f"0x{value:08X}" if is_word and value > 9 else str(value)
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


# Masks of different types compare equal, so the cache must tell types apart.
_c_names = lru_cache(maxsize=4096, typed=True)(c_names)
