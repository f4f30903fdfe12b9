"""Fills, clears, copies, blits and resolves."""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.lowering.objects import Objects, subresource_range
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
from barrierlab.path.memory import BufferRange, ImageRange, image_of, packed
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Format, Layout

LINEAR = "SAMPLED_IMAGE_FILTER_LINEAR"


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


def clear(image: Handle, part: ImageRange, layout: Layout | None, value: Struct) -> Call:
    is_color = value.type == "VkClearColorValue"
    return command(
        "vkCmdClearColorImage" if is_color else "vkCmdClearDepthStencilImage",
        image=image,
        imageLayout=layout,
        **{"pColor" if is_color else "pDepthStencil": value},
        **counted("rangeCount", "pRanges", "VkImageSubresourceRange", [subresource_range(part)]),
    )


def copy_buffer(src: Handle, dst: Handle, offsets: tuple[int, int], size: int) -> Call:
    region = struct("VkBufferCopy", srcOffset=offsets[0], dstOffset=offsets[1], size=size)
    regions = counted("regionCount", "pRegions", region.type, [region])
    return command("vkCmdCopyBuffer", srcBuffer=src, dstBuffer=dst, **regions)


def _layers(part: ImageRange) -> Struct:
    return struct(
        "VkImageSubresourceLayers",
        aspectMask=flags(part.aspects),
        mipLevel=part.mip,
        baseArrayLayer=part.layer,
        layerCount=part.layers,
    )


def _extent(size: tuple[int, int]) -> Struct:
    return struct("VkExtent3D", width=size[0], height=size[1], depth=1)


def _planes(path: Path, part: ImageRange, offset: int) -> dict[str, Value]:
    regions = (
        struct(
            "VkBufferImageCopy",
            bufferOffset=offset + plane.offset,
            imageSubresource=_layers(plane.part),
            imageExtent=_extent(plane.extent),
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
) -> Call:
    return command(
        "vkCmdCopyBufferToImage",
        srcBuffer=src[0],
        dstImage=image,
        dstImageLayout=layout,
        **_planes(path, part, src[1]),
    )


def download(
    path: Path,
    image: Handle,
    part: ImageRange,
    layout: Layout | None,
    dst: tuple[Handle, int],
) -> Call:
    return command(
        "vkCmdCopyImageToBuffer",
        srcImage=image,
        srcImageLayout=layout,
        dstBuffer=dst[0],
        **_planes(path, part, dst[1]),
    )


def _image_regions(path: Path, type: str, src: ImageRange, dst: ImageRange) -> Iterator[Struct]:
    for a, b in zip(src.each_mip(), dst.each_mip(), strict=True):
        (aw, ah), (bw, bh) = (image_of(path, part.name).mip_extent(part.mip) for part in (a, b))
        if type == "VkImageBlit":
            yield struct(
                type,
                srcSubresource=_layers(a),
                srcOffsets=_corners(aw, ah),
                dstSubresource=_layers(b),
                dstOffsets=_corners(bw, bh),
            )
        else:
            extent = _extent((min(aw, bw), min(ah, bh)))
            yield struct(type, srcSubresource=_layers(a), dstSubresource=_layers(b), extent=extent)


def _corners(width: int, height: int) -> Array:
    origin, far = struct("VkOffset3D", x=0, y=0, z=0), struct("VkOffset3D", x=width, y=height, z=1)
    return Array("VkOffset3D", (origin, far))


_Operand = tuple[Handle, ImageRange, Layout | None]


def between_images(path: Path, verb: str, src: _Operand, dst: _Operand) -> Call:
    """`verb` is Copy, Blit or Resolve."""
    type, more = f"VkImage{verb}", {}
    if verb == "Blit":
        more = {"filter": const("VK_FILTER_LINEAR" if is_filtered(path, src[1]) else "VK_FILTER_NEAREST")}
    return command(
        f"vkCmd{verb}Image",
        srcImage=src[0],
        srcImageLayout=src[2],
        dstImage=dst[0],
        dstImageLayout=dst[2],
        **counted("regionCount", "pRegions", type, _image_regions(path, type, src[1], dst[1])),
        **more,
    )


def _clear_value(path: Path, part: ImageRange, word: int) -> Struct:
    """The word's bytes are red, green, blue and alpha, from the lowest; or its low half is the depth."""
    if part.aspects != Aspect.COLOR:
        return depth_value((word & 0xFFFF) / 0xFFFF, word & 0xFF)
    color = tuple(byte / 255 for byte in word.to_bytes(4, "little"))
    return color_value(image_of(path, part.name).format, color, word)


# What follows lowers the steps. Each takes the step's accesses, and the word that it writes.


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
    return clear(objects.resource(part.name), part, found[0].layout, _clear_value(objects.path, part, word))


def lower_copy(objects: Objects, found: Accesses, word: int, verb: str = "Copy") -> Call:
    path, source, target = objects.path, found[0], found[-1]
    src, dst = source.part, target.part
    from_, to = objects.resource(src.name), objects.resource(dst.name)
    if isinstance(dst, BufferRange):
        if isinstance(src, BufferRange):
            return copy_buffer(from_, to, (src.offset, dst.offset), dst.size)
        return download(path, from_, src, source.layout, (to, dst.offset))
    if isinstance(src, BufferRange):
        return upload(path, (from_, src.offset), to, dst, target.layout)
    if verb == "Blit":
        formats = image_of(path, src.name).format, image_of(path, dst.name).format
        objects.needs |= {(formats[0], "BLIT_SRC"), (formats[1], "BLIT_DST")}
        objects.needs |= {(formats[0], LINEAR)} if is_filtered(path, src) else set()
    return between_images(path, verb, (from_, src, source.layout), (to, dst, target.layout))
