"""Rules for fills, clears, copies, blits and resolves."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ranges import (
    MISSING_USAGE,
    BufferRules,
    ImageRules,
    aligned,
    buffer_bounds,
    declared_usage,
    image_bounds,
)
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.memory import BufferRange, ImageRange, image_of, image_range, in_bounds, overlap
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, ImageUsage
from barrierlab.spec.formats import (
    aspects,
    block,
    is_compressed,
    is_integer,
    is_ycbcr,
    numeric_format,
    texel_bytes,
)
from barrierlab.spec.tables import Layout, Stage

MOST_UPDATE_BYTES = 65536


class _Side(NamedTuple):
    """The VUIDs of one command's source or target, without the command's name."""

    usage: str
    bounds: str  # in the order of `BufferRules` or `ImageRules`
    layout: str = ""  # the layout given is not the image's
    legal: str = ""  # the layout given is none for this command


_BY_SUBRESOURCE = "{0}Subresource-07967 {0}Subresource-07967 {0}Subresource-07968 {0}Subresource-07968 "
_SIDES = {
    ("vkCmdFillBuffer", True): _Side("dstBuffer-00029", "dstOffset-00024 size-00027"),
    ("vkCmdUpdateBuffer", True): _Side("dstBuffer-00034", "dstOffset-00032 dataSize-00033"),
    ("vkCmdClearColorImage", True): _Side(
        "image-00002",
        "baseMipLevel-01470 pRanges-01692 baseArrayLayer-01472 pRanges-01693 aspectMask-02498",
        "imageLayout-00004",
        "imageLayout-01394",
    ),
    ("vkCmdClearDepthStencilImage", True): _Side(
        "pRanges-02660",
        "baseMipLevel-01474 pRanges-01694 baseArrayLayer-01476 pRanges-01695 image-02825",
        "imageLayout-00011",
        "imageLayout-00012",
    ),
    ("vkCmdCopyBuffer", False): _Side("srcBuffer-00118", "srcOffset-00113 size-00115"),
    ("vkCmdCopyBuffer", True): _Side("dstBuffer-00120", "dstOffset-00114 size-00116"),
    ("vkCmdCopyImage", False): _Side(
        "aspect-06662",
        _BY_SUBRESOURCE.format("src") + "aspectMask-00142",
        "srcImageLayout-00128",
        "srcImageLayout-01917",
    ),
    ("vkCmdCopyImage", True): _Side(
        "aspect-06663",
        _BY_SUBRESOURCE.format("dst") + "aspectMask-00143",
        "dstImageLayout-00133",
        "dstImageLayout-01395",
    ),
    ("vkCmdCopyBufferToImage", False): _Side("srcBuffer-00174", "pRegions-00171 pRegions-00171"),
    ("vkCmdCopyBufferToImage", True): _Side(
        "dstImage-00177",
        _BY_SUBRESOURCE.format("image") + "imageSubresource-09105",
        "dstImageLayout-00180",
        "dstImageLayout-01396",
    ),
    ("vkCmdCopyImageToBuffer", False): _Side(
        "srcImage-00186",
        _BY_SUBRESOURCE.format("image") + "imageSubresource-09105",
        "srcImageLayout-00189",
        "srcImageLayout-01397",
    ),
    ("vkCmdCopyImageToBuffer", True): _Side("dstBuffer-00191", "pRegions-00183 pRegions-00183"),
    ("vkCmdBlitImage", False): _Side(
        "srcImage-00219",
        "srcSubresource-01705 srcSubresource-01705 srcSubresource-01707 srcSubresource-01707 "
        "aspectMask-00241",
        "srcImageLayout-00221",
        "srcImageLayout-01398",
    ),
    ("vkCmdBlitImage", True): _Side(
        "dstImage-00224",
        "dstSubresource-01706 dstSubresource-01706 dstSubresource-01708 dstSubresource-01708 "
        "aspectMask-00242",
        "dstImageLayout-00226",
        "dstImageLayout-01399",
    ),
    ("vkCmdResolveImage", False): _Side(
        "srcImage-06762",
        "srcSubresource-01709 srcSubresource-01709 srcSubresource-01711 srcSubresource-01711 "
        "srcSubresource-11800",
        "srcImageLayout-00260",
        "srcImageLayout-01400",
    ),
    ("vkCmdResolveImage", True): _Side(
        "dstImage-06764",
        "dstSubresource-01710 dstSubresource-01710 dstSubresource-01712 dstSubresource-01712 "
        "dstSubresource-11801",
        "dstImageLayout-00262",
        "dstImageLayout-01401",
    ),
}
_OVERLAP_RULES = {
    "vkCmdCopyBuffer": "pRegions-00117",
    "vkCmdCopyImage": "pRegions-00124",
    "vkCmdBlitImage": "pRegions-00217",
    "vkCmdResolveImage": "pRegions-00255",
}


def layout_rule(path: Path, placed: Placed, use: MemoryAccess) -> str:
    """The VUID that a transfer breaks when its image is in another layout than it says."""
    name = command(path, placed)
    side = _SIDES.get((name, use.writes))
    return f"{name}-{side.layout}" if side else "wrong-layout"


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    step = placed.step
    if type(step) in (ops.FillBuffer, ops.UpdateBuffer) and isinstance(found[0].part, BufferRange):
        yield from _words(path, step, found[0].part)
    elif type(step) in (ops.Copy, ops.Blit, ops.Resolve):
        name, (src, dst) = command(path, placed), (use.part for use in found)
        if overlap(src, dst):
            text = f"reads and writes the same part of {src.name}. Its source and target must not overlap."
            yield Problem(f"{name}-{_OVERLAP_RULES[name]}", text, src.name)
        family = path.family(placed.queue)
        if isinstance(src, ImageRange) and isinstance(dst, ImageRange):
            if mismatch := _mismatch(path, step, src, dst, family):
                yield Problem(*mismatch, dst.name, True)
        elif isinstance(src, BufferRange) and isinstance(dst, ImageRange):
            yield from _buffer_and_image(path, name, src, dst, family)
        elif isinstance(src, ImageRange) and isinstance(dst, BufferRange):
            yield from _buffer_and_image(path, name, dst, src, family)


def operand_problems(path: Path, name: str, use: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    """Of a source or a target. `name` is the command's."""
    side = _SIDES.get((name, use.writes))
    bounds = [f"{name}-{rule}" for rule in side.bounds.split()] if side else []
    usage = ImageUsage.TRANSFER_DST if use.writes else ImageUsage.TRANSFER_SRC  # a buffer's bits are the same
    clears_stencil = name == "vkCmdClearDepthStencilImage" and ref.aspect == Aspect.STENCIL
    rule = f"{name}-{'pRanges-02659' if clears_stencil else side.usage}" if side else MISSING_USAGE
    yield from declared_usage(path, ref.name, usage, rule)
    if isinstance(use.part, BufferRange):
        yield from buffer_bounds(path, ref, BufferRules(*bounds), use.part.size)
        return
    yield from image_bounds(path, image_range(path, ref), ImageRules(*bounds))
    format = image_of(path, ref.name).format
    if use.stage == Stage.CLEAR and (is_compressed(format) or is_ycbcr(format)):
        text = f"clears {ref.name}, but a {format} image cannot be cleared. Copy into it."
        yield Problem(f"{name}-image-{'01545' if is_ycbcr(format) else '00007'}", text, ref.name, True)
    usual = Layout.TRANSFER_DST_OPTIMAL if use.writes else Layout.TRANSFER_SRC_OPTIMAL
    if use.layout not in (usual, Layout.GENERAL, Layout.SHARED_PRESENT_KHR):
        text = (
            f"{'writes' if use.writes else 'reads'} {ref.name} in {use.layout}. It takes {usual} or GENERAL."
        )
        yield Problem(f"{name}-{side.legal}" if side else "layout-not-for-command", text, ref.name)


def _words(path: Path, step: ops.Step, part: BufferRange) -> Iterator[Problem]:
    fills = isinstance(step, ops.FillBuffer)
    offset, size = ("dstOffset-00025", "size-00028") if fills else ("dstOffset-00036", "dataSize-00038")
    name = "vkCmdFillBuffer" if fills else "vkCmdUpdateBuffer"
    yield from aligned(part, "offset", 4, f"{name}-{offset}")
    yield from aligned(part, "size", 4, f"{name}-{size}")
    if part.size == 0 and part.offset < path.buffers[part.name].size:
        text = f"writes whole words, but less than one fits in {part.name}."
        yield Problem("range-too-small", text, part.name, True)
    if not fills and part.size > MOST_UPDATE_BYTES and in_bounds(path, part):
        text = f"updates {part.size} bytes of {part.name}, but {MOST_UPDATE_BYTES} is the most. Use a copy."
        yield Problem(f"{name}-dataSize-00037", text, part.name, True)


def _buffer_and_image(
    path: Path, name: str, buffer: BufferRange, part: ImageRange, family: str
) -> Iterator[Problem]:
    image, uploads = image_of(path, part.name), name.endswith("Image")
    member = "dstImage" if uploads else "srcImage"
    if image.samples > 1:
        text = f"copies between a buffer and {part.name}, which is multisampled. It must have one sample."
        yield Problem(f"{name}-{member}-07973", text, part.name, True)
    if aspects(image.format) == Aspect.COLOR:
        yield from aligned(
            buffer, "offset", texel_bytes(image.format, Aspect.COLOR), f"{name}-{member}-07975"
        )
    else:
        yield from aligned(buffer, "offset", 4, f"{name}-{member}-07978")
        if family != "graphics":
            text = f"copies depth or stencil of {part.name} on a {family} queue. That needs a graphics queue."
            yield Problem(f"{name}-commandBuffer-{'07739' if uploads else '10216'}", text, part.name, True)
    if family == "transfer":
        yield from aligned(buffer, "offset", 4, f"{name}-commandBuffer-{'07737' if uploads else '07746'}")


def _mismatch(
    path: Path, step: ops.Step, src: ImageRange, dst: ImageRange, family: str
) -> tuple[str, str] | None:
    """The first rule that two images break as a pair, as its VUID and text."""
    a, b = image_of(path, src.name), image_of(path, dst.name)
    pair = f"{src.name} ({a.format}) to {dst.name} ({b.format})"
    colors = aspects(a.format) == aspects(b.format) == Aspect.COLOR
    if isinstance(step, ops.Copy):
        fits = colors and texel_bytes(a.format, Aspect.COLOR) == texel_bytes(b.format, Aspect.COLOR)
        rules = [
            (src.aspects != dst.aspects, "vkCmdCopyImage-srcImage-01551", "Both must have the same aspect."),
            (
                a.format != b.format and not fits,
                "vkCmdCopyImage-srcImage-01548",
                "Their texels differ. Blit.",
            ),
            (
                is_compressed(a.format) and is_compressed(b.format) and block(a.format) != block(b.format),
                "vkCmdCopyImage-srcImage-09247",
                "Their blocks differ.",
            ),
            (a.samples != b.samples, "vkCmdCopyImage-srcImage-00136", "Their sample counts must be equal."),
            (
                not colors and a.samples > 1 and family != "graphics",
                "vkCmdCopyImage-commandBuffer-12449",
                "Multisampled depth needs a graphics queue.",
            ),
        ]
    elif isinstance(step, ops.Blit):
        rules = [
            (a.samples > 1, "vkCmdBlitImage-srcImage-00233", "The source is multisampled. Resolve it."),
            (b.samples > 1, "vkCmdBlitImage-dstImage-00234", "The target must have one sample."),
            (
                not colors and a.format != b.format,
                "vkCmdBlitImage-srcImage-00231",
                "Depth needs equal formats.",
            ),
            (src.aspects != dst.aspects, "VkImageBlit-aspectMask-00238", "Both must have the same aspect."),
            (
                is_integer(a.format) != is_integer(b.format),
                "vkCmdBlitImage-srcImage-00230",
                "Both formats must be integer, or neither.",
            ),
            (
                (numeric_format(a.format) == "SINT") != (numeric_format(b.format) == "SINT"),
                "vkCmdBlitImage-srcImage-00229",
                "Both formats must be signed, or neither.",
            ),
            (is_ycbcr(a.format), "vkCmdBlitImage-srcImage-06421", "A blit takes no YCbCr format."),
            (is_ycbcr(b.format), "vkCmdBlitImage-dstImage-06422", "A blit takes no YCbCr format."),
        ]
    else:
        rules = [
            (a.samples == 1, "vkCmdResolveImage-srcImage-00257", "The source must be multisampled. Copy it."),
            (b.samples > 1, "vkCmdResolveImage-dstImage-00259", "The target must have one sample."),
            (a.format != b.format, "vkCmdResolveImage-srcImage-01386", "Their formats must be equal."),
            (not colors, "VkImageResolve-aspectMask-10981", "Depth and stencil resolve only in a pass."),
        ]
    return next(((rule, f"cannot {step.op} {pair}. {why}") for broken, rule, why in rules if broken), None)
