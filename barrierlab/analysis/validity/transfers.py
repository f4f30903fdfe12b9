"""Rules for fills and clears, and for each side of a copy, blit or resolve, on the device or the host."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity import copies
from barrierlab.analysis.validity.log import Problem, part_text
from barrierlab.analysis.validity.ranges import (
    MISSING_USAGE,
    OUT_OF_BOUNDS,
    BufferRules,
    ImageRules,
    aligned,
    buffer_bounds,
    declared_usage,
    image_bounds,
)
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.commands.transfers import CopyQueryResults, HostCopy, HostTransition, WriteBufferMarker
from barrierlab.path.copies import block_of
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    box_of,
    extent_of,
    image_of,
    image_range,
    in_bounds,
    subresources,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, ImageUsage
from barrierlab.spec.formats import can_clear, is_ycbcr
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout, Stage

MOST_UPDATE_BYTES = 65536
_PAIRED = ops.Copy, ops.Blit, ops.Resolve, HostCopy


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
# A box lies within the width, the height and the slices, and on whole blocks by x, y, width and height.
_BESIDE_MEMORY = (
    "imageSubresource-07971 imageSubresource-07972 imageOffset-09104 {0}-07274 {0}-07275 {0}-00207 {0}-00208"
)
_SIDES |= {
    ("vkCmdCopyQueryPoolResults", True): _Side("dstBuffer-00825", "dstOffset-00819 dstBuffer-00824"),
    ("vkCmdWriteBufferMarker2AMD", True): _Side("dstBuffer-03897", "dstOffset-03896 dstOffset-03896"),
    ("vkTransitionImageLayout", True): _Side(
        "image-09055",
        "subresourceRange-01486 subresourceRange-01724 subresourceRange-01488 subresourceRange-01725 "
        "image-09241",
        "oldLayout-09229",
    ),
    **{
        (name, side == "dst"): _Side(
            f"{side}Image-09113",
            _BY_SUBRESOURCE.format(own) + f"{own}Subresource-09105",
            f"{side}ImageLayout-{layout}",
        )
        for name, side, own, layout in (
            ("vkCopyMemoryToImage", "dst", "image", "09059"),
            ("vkCopyImageToMemory", "src", "image", "09064"),
            ("vkCopyImageToImage", "src", "src", "09070"),
            ("vkCopyImageToImage", "dst", "dst", "09071"),
        )
    },
}
_BOX_RULES = {
    ("vkCmdCopyImage", False): "srcOffset-00144 srcOffset-00145 srcOffset-00147 "
    "pRegions-07278 pRegions-07279 srcImage-01728 srcImage-01729",
    ("vkCmdCopyImage", True): "dstOffset-00150 dstOffset-00151 dstOffset-00153 pRegions-07281 pRegions-07282",
    ("vkCmdBlitImage", False): "srcOffset-00243 srcOffset-00244 srcOffset-00246",
    ("vkCmdBlitImage", True): "dstOffset-00248 dstOffset-00249 dstOffset-00251",
    ("vkCmdResolveImage", False): "srcOffset-00269 srcOffset-00270 srcOffset-00272",
    ("vkCmdResolveImage", True): "dstOffset-00274 dstOffset-00275 dstOffset-00277",
    ("vkCmdCopyBufferToImage", True): _BESIDE_MEMORY.format("dstImage"),
    ("vkCmdCopyImageToBuffer", False): _BESIDE_MEMORY.format("srcImage"),
    ("vkCopyMemoryToImage", True): _BESIDE_MEMORY.format("dstImage"),
    ("vkCopyImageToMemory", False): _BESIDE_MEMORY.format("srcImage"),
    ("vkCopyImageToImage", False): _BESIDE_MEMORY.format("srcImage").replace("image", "src"),
    ("vkCopyImageToImage", True): _BESIDE_MEMORY.format("dstImage").replace("image", "dst"),
}


def _vuid(name: str, rule: str) -> str:
    """Those of the host's commands belong to their structs."""
    if name == "vkTransitionImageLayout":
        return f"VkHostImageLayoutTransitionInfo-{rule}"
    return f"V{name[1:]}Info-{rule}" if name.startswith("vkCopy") else f"{name}-{rule}"


def layout_rule(path: Path, placed: Placed, use: MemoryAccess) -> str:
    """The VUID that a transfer breaks when its image is in another layout than it says."""
    name = command(path, placed)
    side = _SIDES.get((name, use.writes))
    return _vuid(name, side.layout) if side else "wrong-layout"


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    step = placed.step
    if type(step) in _PAIRED and len(found) == 2:
        assert isinstance(step, ops.Work)
        yield from copies.problems(path, step, found[0].part, found[1].part, path.family(placed.queue))
    elif found and isinstance(part := found[0].part, BufferRange):
        if type(step) in (ops.FillBuffer, ops.UpdateBuffer):
            yield from _words(path, step, part)
        elif type(step) is CopyQueryResults:
            yield from _queries(step, part)
        elif type(step) is WriteBufferMarker:
            yield from _marker(step, part)
    elif type(step) is HostTransition and step.new_layout in (Layout.UNDEFINED, Layout.PREINITIALIZED):
        text = f"has {step.new_layout} as its new layout, which is not allowed."
        yield Problem(_vuid(step.vulkan, "newLayout-09057"), text, step.image.name, True)


def operand_problems(path: Path, name: str, use: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    """Of a source or a target. `name` is the command's."""
    side, on_host = _SIDES.get((name, use.writes)), use.stage == Stage.HOST
    bounds = [_vuid(name, rule) for rule in side.bounds.split()] if side else []
    usage = ImageUsage.TRANSFER_DST if use.writes else ImageUsage.TRANSFER_SRC  # a buffer's bits are the same
    clears_stencil = name == "vkCmdClearDepthStencilImage" and ref.aspect == Aspect.STENCIL
    rule = _vuid(name, "pRanges-02659" if clears_stencil else side.usage) if side else MISSING_USAGE
    yield from declared_usage(path, ref.name, ImageUsage.HOST_TRANSFER if on_host else usage, rule, on_host)
    if isinstance(use.part, BufferRange):
        yield from buffer_bounds(path, ref, BufferRules(*bounds), use.part.size)
        return
    image, named, rules = image_of(path, ref.name), subresources(image_range(path, ref)), ImageRules(*bounds)
    assert isinstance(named, ImageRange)
    verb = "writes" if use.writes else "reads"
    boxes = [_vuid(name, rule) for rule in _BOX_RULES.get((name, use.writes), "").split()]
    if image.is_3d and boxes:
        rules = rules._replace(layer=boxes[2], layers=boxes[2])
    if not (stray := [*image_bounds(path, named, rules)]):
        yield from texel_problems(path, use.part, verb, boxes if name else [OUT_OF_BOUNDS] * 7)
    yield from stray
    format = image.format
    if use.stage == Stage.CLEAR and not can_clear(format):
        text = f"clears {ref.name}, but a {format} image cannot be cleared. Copy into it."
        yield Problem(f"{name}-image-{'01545' if is_ycbcr(format) else '00007'}", text, ref.name, True)
    is_whole = use.stage == Stage.CLEAR or bool(use.usage and use.usage.new_layout)
    if is_whole and image.is_3d and named.layers < image.mip_layers(named.mip):
        text = f"names {part_text(path, named)}, but it takes all the slices of a 3D image, or none."
        yield Problem(rules.layer if named.layer else rules.layers, text, ref.name, True)
    if on_host and not is_whole and image.samples > 1:
        text = f"copies {ref.name}, which is multisampled. It must have one sample."
        yield Problem(_vuid(name, f"{'dst' if use.writes else 'src'}Image-07973"), text, ref.name, True)
    usual = Layout.TRANSFER_DST_OPTIMAL if use.writes else Layout.TRANSFER_SRC_OPTIMAL
    if not on_host and use.layout not in (usual, Layout.GENERAL, Layout.SHARED_PRESENT_KHR):
        text = f"{verb} {ref.name} in {use.layout}. It takes {usual} or GENERAL."
        yield Problem(f"{name}-{side.legal}" if side else "layout-not-for-command", text, ref.name)


def texel_problems(path: Path, part: ImageRange, verb: str, rules: Sequence[str]) -> Iterator[Problem]:
    """`rules` are in the order of `_BOX_RULES`."""
    (width, height), image = extent_of(path, part), image_of(path, part.name)
    slices, fewest = image.mip_layers(part.mip), image.mip_layers(part.mip + part.mips - 1)
    lacks_slices = part.layer + part.layers > slices or part.layer >= fewest
    if part.box is None and not lacks_slices:
        return
    box, unit = box_of(path, part), block_of(path, part)
    right, bottom = box.x + box.width, box.y + box.height
    outside = f"but it has only {width}×{height} texels there."
    ragged = (
        f"but its format has blocks of {unit.width}×{unit.height}. Use whole blocks, or extend to the edge "
        "of the image."
    )
    tests = (
        (right > width, outside),
        (bottom > height, outside),
        (lacks_slices, f"but the last slice of mip {part.mip + part.mips - 1} is {fewest - 1}."),
        (box.x % unit.width, ragged),
        (box.y % unit.height, ragged),
        (box.width % unit.width and right != width, ragged),
        (box.height % unit.height and bottom != height, ragged),
    )
    for (is_broken, why), rule in zip(tests, rules, strict=False):
        if is_broken:
            text = f"{verb} {part_text(path, part)}, {why}"
            yield Problem(rule, text, part.name, True)
            return


def _words(path: Path, step: ops.Step, part: BufferRange) -> Iterator[Problem]:
    fills = isinstance(step, ops.FillBuffer)
    offset, size = ("dstOffset-00025", "size-00028") if fills else ("dstOffset-00036", "dataSize-00038")
    name = "vkCmdFillBuffer" if fills else "vkCmdUpdateBuffer"
    yield from aligned(part, "offset", 4, f"{name}-{offset}")
    yield from aligned(part, "size", 4, f"{name}-{size}")
    if part.size == 0 and part.offset < path.buffers[part.name].size:
        text = f"writes 4 bytes at a time, but fewer fit in {part.name}."
        yield Problem("range-too-small", text, part.name, True)
    if not fills and part.size > MOST_UPDATE_BYTES and in_bounds(path, part):
        text = f"updates {part.size} bytes of {part.name}, but the limit is {MOST_UPDATE_BYTES}. Use a copy."
        yield Problem(f"{name}-dataSize-00037", text, part.name, True)


def _queries(step: CopyQueryResults, part: BufferRange) -> Iterator[Problem]:
    size, (offset, stride) = step.bits // 8, ("00822", "12254") if step.bits == 32 else ("00823", "12255")
    yield from aligned(part, "offset", size, f"{step.vulkan}-flags-{offset}")
    if step.count > 1 and (step.stride or 0) % size:
        text = f"has a `stride` of {step.stride}. It must be a multiple of {size}."
        yield Problem(f"{step.vulkan}-queryCount-{stride}", text, part.name, True)


def _marker(step: WriteBufferMarker, part: BufferRange) -> Iterator[Problem]:
    yield from aligned(part, "offset", 4, f"{step.vulkan}-dstOffset-03899")
    if len(bits(step.stage)) > 1:
        yield Problem(f"{step.vulkan}-stage-03894", "has several stages. A marker takes one.", part.name)
