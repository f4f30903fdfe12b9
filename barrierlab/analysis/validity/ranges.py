"""Rules for a range of a resource: bounds, alignment and declared usage."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.validity.log import Problem, part_text
from barrierlab.path.memory import BufferRange, ImageRange, buffer_range, image_of
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import BufferUsage, ImageUsage
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import mask_text

OUT_OF_BOUNDS, MISALIGNED, MISSING_USAGE = "out-of-bounds", "misaligned", "missing-usage"


class BufferRules(NamedTuple):
    offset: str = OUT_OF_BOUNDS
    size: str = OUT_OF_BOUNDS


class ImageRules(NamedTuple):
    mip: str = OUT_OF_BOUNDS
    mips: str = OUT_OF_BOUNDS
    layer: str = OUT_OF_BOUNDS
    layers: str = OUT_OF_BOUNDS
    aspect: str = "missing-aspect"


VIEW_RULES = ImageRules(
    "VkImageViewCreateInfo-subresourceRange-01478",
    "VkImageViewCreateInfo-subresourceRange-01718",
    "VkImageViewCreateInfo-image-06724",
    "VkImageViewCreateInfo-subresourceRange-06725",
    "VkImageViewCreateInfo-subresourceRange-09594",
)


def buffer_bounds(path: Path, ref: Ref, rules: BufferRules, needed: int | None = None) -> Iterator[Problem]:
    """`needed` is the number of bytes that the command accesses, where the reference does not decide it."""
    size, part = path.buffers[ref.name].size, buffer_range(path, ref)
    if ref.offset >= size:
        text = f"starts at byte {ref.offset} of {ref.name}, which has only {size} bytes."
        yield Problem(rules.offset, text, ref.name, True)
    elif part.end > size:
        text = f"names {part_text(path, part)}, but {ref.name} has only {size} bytes."
        yield Problem(rules.size, text, ref.name, True)
    elif needed is not None and needed > part.size:
        text = f"needs {needed} bytes, but {part_text(path, part)} has only {part.size}."
        yield Problem(rules.size if ref.offset + needed > size else "range-too-small", text, ref.name, True)


def image_bounds(path: Path, part: ImageRange, rules: ImageRules) -> Iterator[Problem]:
    image = image_of(path, part.name)
    for noun, first, count, total, first_rule, count_rule in (
        ("mip", part.mip, part.mips, image.mips, rules.mip, rules.mips),
        ("layer", part.layer, part.layers, image.layers, rules.layer, rules.layers),
    ):
        if first + count > total:
            text = f"names {part_text(path, part)}, but the last {noun} of {part.name} is {total - 1}."
            yield Problem(first_rule if first >= total else count_rule, text, part.name, True)
    if int(part.aspects) & ~int(aspects(image.format)):
        stray = mask_text(part.aspects & ~aspects(image.format))
        text = f"needs the {stray} aspect of {part.name}, which its format, {image.format}, does not have."
        yield Problem(rules.aspect, text, part.name, True)


def aligned(part: BufferRange, what: str, multiple: int, rule: str) -> Iterator[Problem]:
    """`what` is "offset" or "size". Misaligned accesses can fault a device."""
    value = getattr(part, what)
    if value % multiple:
        text = f"has {value} as its {what} in {part.name}. It must be a multiple of {multiple}."
        yield Problem(rule, text, part.name, True)


def declared_usage(
    path: Path, name: str, needed: BufferUsage | ImageUsage, rule: str, blocks: bool = False
) -> Iterator[Problem]:
    declared = path.resource(name).usage
    if declared and not int(declared) & int(needed):
        text = f"needs {needed.name} usage of {name}. Add it to its `usage`, or remove `usage` to derive it."
        yield Problem(rule, text, name, blocks)
