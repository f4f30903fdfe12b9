"""Fills, clears, copies, blits and resolves."""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.images import subresource_range
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.values import (
    Array,
    Call,
    Handle,
    Struct,
    Value,
    Words,
    command,
    const,
    counted,
    flags,
    struct,
)
from barrierlab.path.copies import image_regions, matched
from barrierlab.path.memory import BufferRange, ImageRange, box_of, image_of, packed
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Format, Layout

LINEAR = "SAMPLED_IMAGE_FILTER_LINEAR"
Rows = tuple[int | None, int | None]  # a buffer's row length and image height


def is_filtered(path: Path, part: ImageRange) -> bool:
    return part.aspects == Aspect.COLOR and not is_integer(image_of(path, part.name).format)


def color_value(format: Format, color: tuple[float, ...], word: int) -> Struct:
    if is_integer(format):
        return struct("VkClearColorValue", uint32=Array("uint32_t", (word, 0, 0, 0)))
    return struct("VkClearColorValue", float32=Array("float", color))


def depth_value(depth: float, stencil: int) -> Struct:
    return struct("VkClearDepthStencilValue", depth=depth, stencil=stencil)


def fill(buffer: Handle, part: BufferRange, word: int) -> Call:
    return command(
        "vkCmdFillBuffer",
        dstBuffer=buffer,
        dstOffset=part.offset,
        size=part.size,
        data=word,
    )


def clear(path: Path, image: Handle, part: ImageRange, layout: Layout | None, value: Struct) -> Call:
    is_color = value.type == "VkClearColorValue"
    return command(
        "vkCmdClearColorImage" if is_color else "vkCmdClearDepthStencilImage",
        image=image,
        imageLayout=layout,
        **{"pColor" if is_color else "pDepthStencil": value},
        **counted("rangeCount", "pRanges", "VkImageSubresourceRange", [subresource_range(path, part)]),
    )


def copy_buffer(src: Handle, dst: Handle, offsets: tuple[int, int], size: int) -> Call:
    region = struct("VkBufferCopy", srcOffset=offsets[0], dstOffset=offsets[1], size=size)
    regions = counted("regionCount", "pRegions", region.type, [region])
    return command("vkCmdCopyBuffer", srcBuffer=src, dstBuffer=dst, **regions)


def _layers(path: Path, part: ImageRange) -> Struct:
    first, count = (0, 1) if image_of(path, part.name).is_3d else (part.layer, part.layers)
    return struct(
        "VkImageSubresourceLayers",
        aspectMask=flags(part.aspects),
        mipLevel=part.mip,
        baseArrayLayer=first,
        layerCount=count,
    )


def _box(path: Path, part: ImageRange) -> tuple[int, int, int, int, int, int]:
    """x, y, z, width, height and depth."""
    x, y, width, height = box_of(path, part)
    z, depth = (part.layer, part.layers) if image_of(path, part.name).is_3d else (0, 1)
    return x, y, z, width, height, depth


def _offset(path: Path, part: ImageRange) -> Struct | None:
    x, y, z = _box(path, part)[:3]
    return struct("VkOffset3D", x=x, y=y, z=z) if x or y or z else None


def image_region(path: Path, part: ImageRange) -> dict[str, Value]:
    """The fields for one aspect of one mip, in a copy to or from memory."""
    width, height, depth = _box(path, part)[3:]
    return {
        "imageSubresource": _layers(path, part),
        "imageOffset": _offset(path, part),
        "imageExtent": struct("VkExtent3D", width=width, height=height, depth=depth),
    }


def _planes(path: Path, part: ImageRange, offset: int, rows: Rows) -> dict[str, Value]:
    regions = (
        struct(
            "VkBufferImageCopy",
            bufferOffset=offset + plane.offset,
            bufferRowLength=rows[0],
            bufferImageHeight=rows[1],
            **image_region(path, plane.part),
        )
        for plane in packed(path, part)
    )
    return counted("regionCount", "pRegions", "VkBufferImageCopy", regions)


def upload(
    path: Path,
    src: tuple[Handle, int],
    image: Handle,
    part: ImageRange,
    layout: Layout | None,
    rows: Rows = (None, None),
) -> Call:
    return command(
        "vkCmdCopyBufferToImage",
        srcBuffer=src[0],
        dstImage=image,
        dstImageLayout=layout,
        **_planes(path, part, src[1], rows),
    )


def download(
    path: Path,
    image: Handle,
    part: ImageRange,
    layout: Layout | None,
    dst: tuple[Handle, int],
    rows: Rows = (None, None),
) -> Call:
    return command(
        "vkCmdCopyImageToBuffer",
        srcImage=image,
        srcImageLayout=layout,
        dstBuffer=dst[0],
        **_planes(path, part, dst[1], rows),
    )


def regions_between(path: Path, src: ImageRange, dst: ImageRange) -> Iterator[dict[str, Value]]:
    """The fields of each region of a copy or a resolve. Its extent counts the source's texels."""
    for a, b in image_regions(path, src, dst):
        a, b = matched(path, a, b)
        layers = min(a.layers, b.layers)
        a, b = a._replace(layers=layers), b._replace(layers=layers)
        width, height, depth = _box(path, a)[3:]
        yield {
            "srcSubresource": _layers(path, a),
            "srcOffset": _offset(path, a),
            "dstSubresource": _layers(path, b),
            "dstOffset": _offset(path, b),
            "extent": struct("VkExtent3D", width=width, height=height, depth=max(depth, _box(path, b)[5])),
        }


def _blit_regions(path: Path, src: ImageRange, dst: ImageRange) -> Iterator[dict[str, Value]]:
    for pair in image_regions(path, src, dst):
        fields: dict[str, Value] = {}
        for side, part in zip(("src", "dst"), pair, strict=True):
            x, y, z, width, height, depth = _box(path, part)
            near = struct("VkOffset3D", x=x, y=y, z=z)
            far = struct("VkOffset3D", x=x + width, y=y + height, z=z + depth)
            fields[f"{side}Subresource"] = _layers(path, part)
            fields[f"{side}Offsets"] = Array("VkOffset3D", (near, far))
        yield fields


_Operand = tuple[Handle, ImageRange, Layout | None]


def between_images(path: Path, verb: str, src: _Operand, dst: _Operand) -> Call:
    """`verb` is Copy, Blit or Resolve."""
    type, more = f"VkImage{verb}", {}
    regions = (_blit_regions if verb == "Blit" else regions_between)(path, src[1], dst[1])
    if verb == "Blit":
        more = {"filter": const("VK_FILTER_LINEAR" if is_filtered(path, src[1]) else "VK_FILTER_NEAREST")}
    return command(
        f"vkCmd{verb}Image",
        srcImage=src[0],
        srcImageLayout=src[2],
        dstImage=dst[0],
        dstImageLayout=dst[2],
        **counted("regionCount", "pRegions", type, (struct(type, **fields) for fields in regions)),
        **more,
    )


def clear_value(path: Path, part: ImageRange, word: int) -> Struct:
    """The word's bytes are red, green, blue and alpha, from the lowest; or its low half is the depth."""
    if part.aspects != Aspect.COLOR:
        return depth_value((word & 0xFFFF) / 0xFFFF, word & 0xFF)
    color = tuple(byte / 255 for byte in word.to_bytes(4, "little"))
    return color_value(image_of(path, part.name).format, color, word)


# What follows lowers the steps. Those that write a word take it, beside their accesses.


def lower_fill(objects: Objects, found: Accesses, word: int) -> Call:
    part = found[0].part
    assert isinstance(part, BufferRange)
    return fill(objects.resource(part.name), part, word)


def lower_update(objects: Objects, found: Accesses, word: int) -> Call:
    part = found[0].part
    assert isinstance(part, BufferRange)
    buffer, data = objects.resource(part.name), Words(word, -(-part.size // 4))
    return command(
        "vkCmdUpdateBuffer", dstBuffer=buffer, dstOffset=part.offset, dataSize=part.size, pData=data
    )


def lower_clear(objects: Objects, found: Accesses, word: int) -> Call:
    part = found[0].part
    assert isinstance(part, ImageRange)
    return clear(
        objects.path,
        objects.resource(part.name),
        part,
        found[0].layout,
        clear_value(objects.path, part, word),
    )


def lower_copy(objects: Objects, placed: Placed, found: Accesses) -> tuple[Call]:
    """Of a blit and a resolve too."""
    rows = placed.step.__dict__.get("row_length"), placed.step.__dict__.get("image_height")
    return (_copy(objects, found, placed.step.op.capitalize(), rows),)


def _copy(objects: Objects, found: Accesses, verb: str, rows: Rows) -> Call:
    path, source, target = objects.path, found[0], found[-1]
    src, dst = source.part, target.part
    from_, to = objects.resource(src.name), objects.resource(dst.name)
    if isinstance(dst, BufferRange):
        if isinstance(src, BufferRange):
            return copy_buffer(from_, to, (src.offset, dst.offset), dst.size)
        return download(path, from_, src, source.layout, (to, dst.offset), rows)
    if isinstance(src, BufferRange):
        return upload(path, (from_, src.offset), to, dst, target.layout, rows)
    if verb == "Blit":
        formats = image_of(path, src.name).format, image_of(path, dst.name).format
        objects.needs |= {(formats[0], "BLIT_SRC"), (formats[1], "BLIT_DST")}
        objects.needs |= {(formats[0], LINEAR)} if is_filtered(path, src) else set()
    return between_images(path, verb, (from_, src, source.layout), (to, dst, target.layout))
