"""Rules for the source and the target of a copy, blit or resolve, as a pair."""

from collections.abc import Iterator

from barrierlab.analysis.validity.log import Problem
from barrierlab.analysis.validity.ranges import aligned
from barrierlab.path import steps as ops
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.transfers import HostCopy
from barrierlab.path.copies import block_of
from barrierlab.path.features import features
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    box_of,
    image_of,
    overlap,
    shared_spans,
    spans,
)
from barrierlab.path.model import Image, Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import (
    block,
    facts,
    is_color,
    is_compressed,
    is_integer,
    is_ycbcr,
    numeric_format,
    texel_bytes,
)
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout

_OVERLAP_RULES = {
    "vkCmdCopyBuffer": "vkCmdCopyBuffer-pRegions-00117",
    "vkCmdCopyImage": "vkCmdCopyImage-pRegions-00124",
    "vkCmdCopyBufferToImage": "vkCmdCopyBufferToImage-pRegions-00173",
    "vkCmdCopyImageToBuffer": "vkCmdCopyImageToBuffer-pRegions-00184",
    "vkCmdBlitImage": "vkCmdBlitImage-pRegions-00217",
    "vkCmdResolveImage": "vkCmdResolveImage-pRegions-00255",
    "vkCopyImageToImage": "VkCopyImageToImageInfo-pRegions-12476",
}
_DEPTH_STENCIL = Aspect.DEPTH | Aspect.STENCIL
Rule = tuple[bool, str, str]  # whether it is broken, its VUID, and what to say


def share_bytes(path: Path, a: Region, b: Region) -> bool:
    """Whether two ranges meet, in one resource or through aliases."""
    memory = path.resource(a.name).memory
    if a.name == b.name or not memory or memory != path.resource(b.name).memory:
        return overlap(a, b)
    aliasing = Aliasing(path)
    if isinstance(a, ImageRange) and aliasing.space(a.name) == aliasing.space(b.name):
        return overlap(a, b._replace(name=a.name))
    return bool(shared_spans(*(aliasing.bytes_at(part.name, spans(path, part)) for part in (a, b))))


def problems(path: Path, step: ops.Work, src: Region, dst: Region, family: str) -> Iterator[Problem]:
    name = step.command(path)
    if share_bytes(path, src, dst):
        what = f"part of {src.name}" if src.name == dst.name else f"memory, as {src.name} and as {dst.name}"
        text = f"reads and writes the same {what}. Its source and target must not overlap."
        yield Problem(_OVERLAP_RULES[name], text, src.name)
    if isinstance(src, ImageRange) and isinstance(dst, ImageRange):
        rules = _BETWEEN_IMAGES[type(step)](path, src, dst, family)
        if broken := next((rule for rule in rules if rule[0]), None):
            a, b = (f"{part.name} ({image_of(path, part.name).format})" for part in (src, dst))
            verb = step.op.removeprefix("host_")
            yield Problem(broken[1], f"cannot {verb} {a} to {b}. {broken[2]}", dst.name, True)
        return
    for buffer, image in ((src, dst), (dst, src)):
        if isinstance(buffer, BufferRange) and isinstance(image, ImageRange):
            assert isinstance(step, ops.Copy)
            yield from _buffer_and_image(path, name, buffer, image, family)
            yield from _rows(path, step, name, image)


def _buffer_and_image(
    path: Path, name: str, buffer: BufferRange, part: ImageRange, family: str
) -> Iterator[Problem]:
    image, uploads = image_of(path, part.name), name.endswith("Image")
    member = "dstImage" if uploads else "srcImage"
    if image.samples > 1:
        text = f"copies between a buffer and {part.name}, which is multisampled. It must have one sample."
        yield Problem(f"{name}-{member}-07973", text, part.name, True)
    if is_color(image.format):
        rule = f"{name}-{member}-{'07976' if facts(image.format).planes else '07975'}"
        yield from aligned(buffer, "offset", texel_bytes(image.format, part.aspects), rule)
    else:
        yield from aligned(buffer, "offset", 4, f"{name}-{member}-07978")
        if family != "graphics" and "maintenance10" not in features(path):
            text = f"copies depth or stencil of {part.name} on a {family} queue. That needs a graphics queue."
            yield Problem(f"{name}-commandBuffer-{'07739' if uploads else '10216'}", text, part.name, True)
    if family == "transfer":
        yield from aligned(buffer, "offset", 4, f"{name}-commandBuffer-{'07737' if uploads else '07746'}")


def _rows(path: Path, step: ops.Copy, name: str, part: ImageRange) -> Iterator[Problem]:
    (_, _, width, height), unit = box_of(path, part), block_of(path, part)
    for key, given, least, multiple, member, (short, ragged) in (
        ("row_length", step.row_length, width, unit.width, "bufferRowLength", ("09101", "09106")),
        ("image_height", step.image_height, height, unit.height, "bufferImageHeight", ("09102", "09107")),
    ):
        if given and given < least:
            text = (
                f"has a `{key}` of {given}, but copies {width}×{height} texels. It must be at least {least}."
            )
            yield Problem(f"VkBufferImageCopy-{member}-{short}", text, part.name, True)
        elif given and given % multiple:
            text = f"has a `{key}` of {given}. It must be a multiple of {multiple}, for whole blocks."
            yield Problem(f"{name}-{member}-{ragged}", text, part.name, True)
    if (step.row_length or 0) // unit.width * unit.bytes >= 1 << 31:
        text = "has rows that lie 2 GiB or more apart."
        yield Problem(f"{name}-bufferRowLength-09108", text, part.name, True)


def _copy(path: Path, src: ImageRange, dst: ImageRange, family: str) -> list[Rule]:
    a, b = image_of(path, src.name), image_of(path, dst.name)
    sizes = [[block(i.format, aspect).bytes for aspect in bits(p.aspects)] for i, p in ((a, src), (b, dst))]
    colors, planar = (
        is_color(a.format) and is_color(b.format),
        facts(a.format).planes or facts(b.format).planes,
    )
    if is_color(a.format) != is_color(b.format) and not planar and "maintenance8" in features(path):
        color = a if is_color(a.format) else b
        both, unlike = ("srcSubresource-10214", "10211") if color is a else ("dstSubresource-10215", "10212")
        is_scalar = facts(color.format).components[0][0] == "R" and len(facts(color.format).components) == 1
        rules = [
            (_DEPTH_STENCIL in src.aspects | dst.aspects, f"vkCmdCopyImage-{both}", "Name one `aspect`."),
            (
                sizes[0] != sizes[1] or not is_scalar,
                f"vkCmdCopyImage-srcSubresource-{unlike}",
                "The colour format must be a red channel of the same size.",
            ),
        ]
    elif planar:
        lone, other = (
            ("srcImage-08713", "srcImage-01556")
            if facts(a.format).planes
            else ("dstImage-08714", "dstImage-01557")
        )
        rules = [
            (not colors, f"vkCmdCopyImage-{other}", "A plane is copied to or from colour."),
            (len(sizes[0]) != len(sizes[1]), f"vkCmdCopyImage-{lone}", "Name one plane in `aspect`."),
            (sizes[0] != sizes[1], "vkCmdCopyImage-None-01549", "The texels of these planes differ in size."),
        ]
    else:
        rules = [
            (src.aspects != dst.aspects, "vkCmdCopyImage-srcImage-01551", "Both must have the same aspect."),
            (
                a.format != b.format and not (colors and sizes[0] == sizes[1]),
                "vkCmdCopyImage-srcImage-01548",
                "Their texels differ. Blit.",
            ),
        ]
    return [
        *rules,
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


def _blit(path: Path, src: ImageRange, dst: ImageRange, family: str) -> list[Rule]:
    a, b = image_of(path, src.name), image_of(path, dst.name)
    # Where one image is 3D: the other's layers.
    flat = [part for part, image in ((src, a), (dst, b)) if a.is_3d != b.is_3d and not image.is_3d]
    any_layer = bool(flat) and "maintenance8" in features(path)
    layers, slices = ("10207", "10580") if a.is_3d else ("10208", "10579")
    return [
        (a.samples > 1, "vkCmdBlitImage-srcImage-00233", "The source is multisampled. Resolve it."),
        (b.samples > 1, "vkCmdBlitImage-dstImage-00234", "The target must have one sample."),
        (is_ycbcr(a.format), "vkCmdBlitImage-srcImage-06421", "A blit cannot use a YCbCr format."),
        (is_ycbcr(b.format), "vkCmdBlitImage-dstImage-06422", "A blit cannot use a YCbCr format."),
        (is_compressed(b.format), "vkCmdBlitImage-dstImage-02000", "A blit cannot compress."),
        (
            not (is_color(a.format) and is_color(b.format)) and a.format != b.format,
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
        (
            not any_layer and any((part.layer, part.layers) != (0, 1) for part in flat),
            "vkCmdBlitImage-srcImage-00240",
            "If one image is 3D, it can use only layer 0 of the other.",
        ),
        (
            any_layer and flat[0].layers > 1,
            f"vkCmdBlitImage-maintenance8-{layers}",
            "If one image is 3D, it can use only one layer of the other.",
        ),
        (
            any_layer and src.layers != dst.layers,
            f"vkCmdBlitImage-maintenance8-{slices}",
            "It must name as many layers or slices on each side.",
        ),
    ]


def _resolve(path: Path, src: ImageRange, dst: ImageRange, family: str) -> list[Rule]:
    a, b = image_of(path, src.name), image_of(path, dst.name)
    return [
        (a.samples == 1, "vkCmdResolveImage-srcImage-00257", "The source must be multisampled. Copy it."),
        (b.samples > 1, "vkCmdResolveImage-dstImage-00259", "The target must have one sample."),
        (a.format != b.format, "vkCmdResolveImage-srcImage-01386", "Their formats must be equal."),
        (
            not is_color(a.format),
            "VkImageResolve-aspectMask-10981",
            "Depth and stencil resolve only in a pass.",
        ),
    ]


def _host_copy(path: Path, src: ImageRange, dst: ImageRange, family: str) -> list[Rule]:
    def creation(name: str) -> Image:
        unplaced = {"memory": None, "memory_offset": 0, "memory_size": None}
        return image_of(path, name).but(layout=Layout.UNDEFINED, per_frame=False, **unplaced)

    unlike = creation(src.name) != creation(dst.name)
    return [(unlike, "VkCopyImageToImageInfo-srcImage-09069", "Their declarations must match.")]


_BETWEEN_IMAGES = {ops.Copy: _copy, ops.Blit: _blit, ops.Resolve: _resolve, HostCopy: _host_copy}
