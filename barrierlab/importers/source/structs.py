"""Barrier structures and calls as a paste gives them: fields by name, their values still unread."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from barrierlab.importers.source.syntax import Token, Tokens, folded

_LEGACY_MASKS = ("srcAccessMask", "dstAccessMask")
_MASKS = ("srcStageMask", "srcAccessMask", "dstStageMask", "dstAccessMask")
_FAMILIES = ("srcQueueFamilyIndex", "dstQueueFamilyIndex")
_BUFFER = (*_FAMILIES, "buffer", "offset", "size")
_IMAGE = ("oldLayout", "newLayout", *_FAMILIES, "image", "subresourceRange")
RANGE = ("aspectMask", "baseMipLevel", "levelCount", "baseArrayLayer", "layerCount")
LISTS = ("pMemoryBarriers", "pBufferMemoryBarriers", "pImageMemoryBarriers")
COUNTS = ("memoryBarrierCount", "bufferMemoryBarrierCount", "imageMemoryBarrierCount")
COUNTED_LISTS = tuple(name for pair in zip(COUNTS, LISTS, strict=True) for name in pair)

# Each structure's members in order, after sType and pNext.
MEMBERS = {
    "MemoryBarrier": _LEGACY_MASKS,
    "BufferMemoryBarrier": (*_LEGACY_MASKS, *_BUFFER),
    "ImageMemoryBarrier": (*_LEGACY_MASKS, *_IMAGE),
    "MemoryBarrier2": _MASKS,
    "BufferMemoryBarrier2": (*_MASKS, *_BUFFER),
    "ImageMemoryBarrier2": (*_MASKS, *_IMAGE),
    "ImageSubresourceRange": RANGE,
    "DependencyInfo": ("dependencyFlags", *COUNTED_LISTS),
    "SubpassDependency": ("srcSubpass", "dstSubpass", *_MASKS[::2], *_MASKS[1::2], "dependencyFlags"),
}
MEMBERS["SubpassDependency2"] = MEMBERS["SubpassDependency"]

_FIELDS = {folded(name): name for names in MEMBERS.values() for name in (*names, "sType", "pNext")} | {
    "pushnext": "pNext"
}
_FIELDS |= {folded(name[1:]): name for name in LISTS}  # the setters of Vulkan-Hpp and ash
_TYPES = {folded(name): name for name in MEMBERS}
_AFFIXES = re.compile(r"^(?:vkstructuretype|vk|e)|(?:khr)?(?:builder)?$")


def field_named(word: str) -> str | None:
    name = folded(word)
    return _FIELDS.get(name) or _FIELDS.get(name.removeprefix("set"))


def type_named(word: str) -> str | None:
    """Of `VkImageMemoryBarrier2KHR`, `vk::ImageMemoryBarrier2::default`, or the sType of either."""
    if word[0].islower() and "::" not in word:
        return None  # a variable, such as `imageMemoryBarrier`
    parts = [_AFFIXES.sub("", folded(part)) for part in word.split("::")[-2:]]
    return next((_TYPES[part] for part in parts if part in _TYPES), None)


class Value(NamedTuple):
    """`rival` is the line of another value, where a branch decides between the two."""

    tokens: Tokens
    line: int
    rival: int | None = None
    age: tuple[int, int] = (0, 0)  # how many calls, and how many branches, came before it

    @classmethod
    def of(cls, text: str, line: int) -> "Value":
        return cls([Token(text, line)], line)


@dataclass(eq=False)
class Struct:
    line: int
    type: str | None = None
    fields: dict[str, Value] = field(default_factory=dict)
    listed: "dict[str, list[Struct]]" = field(default_factory=dict)  # what a dependency info points to
    open_ended: bool = False  # the fields that it lacks come from a helper, and are not zero
    cut_off: bool = False
    uncounted: frozenset[str] = frozenset()  # the lists that were set as bare pointers

    def copy(self) -> "Struct":
        return replace(self, fields=dict(self.fields), listed=dict(self.listed))

    @property
    def is_subpass_dependency(self) -> bool:
        return (self.type or "").startswith("Subpass") or not self.fields.keys().isdisjoint(
            ("srcSubpass", "dstSubpass")
        )

    @property
    def is_barrier(self) -> bool:
        return not self.fields.keys().isdisjoint((*_MASKS, "oldLayout", "newLayout"))


@dataclass
class Call:
    """`stages` are those of a legacy call. `made` is false for structures that no call takes."""

    line: int
    barriers: list[Struct]
    stages: tuple[Value, Value] | None = None
    flags: Value | None = None
    made: bool = True
