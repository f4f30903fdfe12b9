"""Vulkan calls as plain data. The executor and every exporter read the same ones.

A struct is passed by pointer where it is a call's argument or its field is named `pSomething`, and
lies inline otherwise. Fields that are left out are zero.

Calls that repeat share one tuple of arguments, so readers prepare or print each distinct one once.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, StrEnum
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from barrierlab.errors import BadInput
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Access, Format, Layout, Stage

if TYPE_CHECKING:
    from barrierlab.lowering.shaders.compiler import Shader


class Const(NamedTuple):
    """Vulkan constants, joined by `|`. None is zero."""

    names: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Legacy:
    """A mask that is spelt with the 32-bit flags."""

    mask: Stage | Access


class Handle(NamedTuple):
    """A Vulkan object. It has a copy for each frame in flight, each swapchain image, both or neither."""

    type: str
    name: str
    per_frame: bool = False
    per_image: int = 0  # the number of the swapchain image whose acquire picks the copy
    declared: bool = False  # the name is the user's, and may hold any text
    resource: str | None = None  # the buffer or image that it is, or is a view of
    key: str | None = None  # equal keys mean equal objects, which may be kept from one run to the next


@dataclass(frozen=True, slots=True)
class Out:
    """The address at which a call stores the object that it makes."""

    handle: Handle


@dataclass(frozen=True, slots=True)
class Family:
    """The index of the family that a declared queue has on this device."""

    queue: str


@dataclass(frozen=True, slots=True)
class IfSplit:
    """`split` where this device gives the two queues different families, and `folded` where it cannot."""

    queues: tuple[str, str]
    split: Layout
    folded: Layout


@dataclass(frozen=True, slots=True)
class TimelineValue:
    """The value `max(0, frame * stride + offset)`."""

    stride: int
    offset: int


class Counter(Enum):
    DRAW = "draw"  # the index of a repeated call
    ANIMATION = "animation"  # the frame's number in the live view, and 0 in every other run


class Struct(NamedTuple):
    type: str
    fields: tuple[tuple[str, "Value"], ...]


class Array(NamedTuple):
    type: str  # of an item
    items: tuple["Value", ...]


@dataclass(frozen=True, slots=True)
class Words:
    """A pointer to `count` copies of one 32-bit word."""

    word: int
    count: int


@dataclass(frozen=True, slots=True)
class HostMemory(Words):
    """The texels that the host copies to an image or from it. A snippet leaves them to the engine."""

    name: str


Plain: TypeAlias = int | float | str | Stage | Access | Layout | Format | Const | Legacy | Words | None
Value: TypeAlias = (
    "Plain | Handle | Out | Family | IfSplit | TimelineValue | Counter | Struct | Array | Shader"
)


class Tag(StrEnum):
    STEP = "step"  # what a step says: the calls that a snippet shows
    FRAME = "frame"  # what any program does around its steps: command buffers, fences, objects
    LABEL = "label"  # debug labels, for runs under the layer
    TIMING = "timing"  # timestamps and the record clock, for timed runs
    PLUMBING = "plumbing"  # initial contents, poison and readback


class Call(NamedTuple):
    """A Vulkan call, or one of the `lab...` calls that `program.py` lists."""

    function: str
    arguments: tuple[tuple[str, Value], ...]
    tag: Tag = Tag.STEP
    step: int | None = None  # its id
    commands: Handle | None = None  # the command buffer that `COMMANDS` stands for
    repeat: int = 1

    @property
    def creates(self) -> Handle | None:
        last = self.arguments[-1][1]
        return last.handle if isinstance(last, Out) else None

    def of(self, step: int | None, commands: Handle | None = None) -> "Call":
        return Call(self[0], self[1], self[2], step, commands, self[5])

    def tagged(self, tag: Tag) -> "Call":
        return Call(self[0], self[1], tag, *self[3:])


COMMANDS = Handle("VkCommandBuffer", "cmd")  # whichever is being recorded
DEVICE = Handle("VkDevice", "device")
_WORD_BREAK = r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Z]{2})"
FOREVER = Const(("UINT64_MAX",))  # as a timeout: a slow frame is no fault, and a hung worker is ended


def const(*names: str) -> Const:
    return Const(names)


@lru_cache(maxsize=None, typed=True)  # masks of different types compare equal
def flags(mask: Aspect | BufferUsage | ImageUsage) -> Const:
    prefix = {Aspect: "VK_IMAGE_ASPECT", BufferUsage: "VK_BUFFER_USAGE", ImageUsage: "VK_IMAGE_USAGE"}
    names = (re.sub(r"(_KHR|_EXT)?$", r"_BIT\1", str(bit.name), count=1) for bit in bits(mask))
    return Const(tuple(f"{prefix[type(mask)]}_{name}" for name in names))


def struct(type: str, /, **fields: Value) -> Struct:
    return Struct(type, tuple([field for field in fields.items() if field[1] is not None]))


@cache
def structure_type(type: str) -> str:
    return "VK_STRUCTURE_TYPE_" + re.sub(_WORD_BREAK, "_", type.removeprefix("Vk")).upper()


def info(type: str, /, **fields: Value) -> Struct:
    """A struct that starts with its `sType`."""
    return struct(type, sType=const(structure_type(type)), **fields)


def array(type: str, items: Iterable[Value]) -> Array | None:
    """An empty array is a null pointer."""
    listed = tuple(items)
    return Array(type, listed) if listed else None


def counted(count: str, pointer: str, type: str, items: Iterable[Value]) -> dict[str, Value]:
    """The two fields of a counted array. An empty one needs neither."""
    found = array(type, items)
    return {count: len(found.items), pointer: found} if found else {}


def call(function: str, /, **arguments: Value) -> Call:
    return Call(function, tuple(arguments.items()))


def command(function: str, /, **arguments: Value) -> Call:
    """A call that takes the command buffer first."""
    return Call(function, (("commandBuffer", COMMANDS), *arguments.items()))


def within(value: "Value | Call") -> list[Value]:
    """Every value that is not a struct or an array."""
    found, pending = list[Value](), [value]
    while pending:
        each = pending.pop()
        if isinstance(each, Array):
            pending += each.items[::-1]
        elif isinstance(each, _WITH_NAMED_VALUES):
            pending += [inner for _, inner in each[1][::-1]]
        else:
            found.append(each)
    return found


_WITH_NAMED_VALUES = Call, Struct


def distinct(calls: Iterable[Call]) -> Iterable[Call]:
    """One of the calls that share each tuple of arguments."""
    return {id(made.arguments): made for made in calls}.values()


def copies(value: Value) -> tuple[bool, int]:
    """Whether it differs from one frame in flight to the next, and from one swapchain image to the next."""
    handles = [each for each in within(value) if isinstance(each, Handle)]
    return any(h.per_frame for h in handles), one_image(h.per_image for h in handles)


def one_image(numbers: Iterable[int]) -> int:
    """The swapchain image that the parts of one object go by, or 0."""
    distinct = set(numbers) - {0}
    if len(distinct) > 1:
        raise BadInput(
            "One framebuffer or descriptor set holds two acquired swapchain images. The lab analyzes that, "
            "but cannot run or export it."
        )
    return max(distinct, default=0)
