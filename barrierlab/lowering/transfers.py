"""Fills, clears, copies, blits and resolves."""

from collections.abc import Iterator

from barrierlab.analysis.compile.accesses import MemoryAccess
from barrierlab.lowering.objects import Objects, subresource_range
from barrierlab.lowering.values import (
    Array,
    Call,
    Handle,
    Struct,
    Value,
    Words,
    call,
    const,
    counted,
    flags,
    struct,
)
from barrierlab.path import steps as ops
from barrierlab.path.memory import BufferRange, ImageRange, image_of, packed
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Format, Layout

TRANSFER_STEPS = ops.FillBuffer | ops.UpdateBuffer | ops.ClearImage | ops.Copy | ops.Blit | ops.Resolve
LINEAR = "SAMPLED_IMAGE_FILTER_LINEAR"


def is_filtered(path: Path, part: ImageRange) -> bool:
    return part.aspects == Aspect.COLOR and not is_integer(image_of(path, part.name).format)


def color_value(format: Format, color: tuple[float, ...], word: int) -> Struct:
    if is_integer(format):
        return struct("VkClearColorValue", uint32=Array("uint32_t", (word, 0, 0, 0)))
    return struct("VkClearColorValue", float32=Array("float", color))


def depth_value(depth: float, stencil: int) -> Struct:
    return struct("VkClearDepthStencilValue", depth=depth, stencil=stencil)


def fill(commands: Handle, buffer: Handle, part: BufferRange, word: int) -> Call:
    return call(
        "vkCmdFillBuffer",
        commandBuffer=commands,
        dstBuffer=buffer,
        dstOffset=part.offset,
        size=part.size,
        data=word,
    )


def clear(commands: Handle, image: Handle, part: ImageRange, layout: Layout | None, value: Struct) -> Call:
    is_color = value.type == "VkClearColorValue"
    return call(
        "vkCmdClearColorImage" if is_color else "vkCmdClearDepthStencilImage",
        commandBuffer=commands,
        image=image,
        imageLayout=layout,
        **{"pColor" if is_color else "pDepthStencil": value},
        **counted("rangeCount", "pRanges", "VkImageSubresourceRange", [subresource_range(part)]),
    )


def copy_buffer(commands: Handle, src: Handle, dst: Handle, offsets: tuple[int, int], size: int) -> Call:
    region = struct("VkBufferCopy", srcOffset=offsets[0], dstOffset=offsets[1], size=size)
    regions = counted("regionCount", "pRegions", region.type, [region])
    return call("vkCmdCopyBuffer", commandBuffer=commands, srcBuffer=src, dstBuffer=dst, **regions)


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
    commands: Handle,
    src: tuple[Handle, int],
    image: Handle,
    part: ImageRange,
    layout: Layout | None,
) -> Call:
    return call(
        "vkCmdCopyBufferToImage",
        commandBuffer=commands,
        srcBuffer=src[0],
        dstImage=image,
        dstImageLayout=layout,
        **_planes(path, part, src[1]),
    )


def download(
    path: Path,
    commands: Handle,
    image: Handle,
    part: ImageRange,
    layout: Layout | None,
    dst: tuple[Handle, int],
) -> Call:
    return call(
        "vkCmdCopyImageToBuffer",
        commandBuffer=commands,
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


Side = tuple[Handle, ImageRange, Layout | None]


def between_images(path: Path, commands: Handle, verb: str, src: Side, dst: Side) -> Call:
    """`verb` is Copy, Blit or Resolve."""
    type, more = f"VkImage{verb}", {}
    if verb == "Blit":
        more = {"filter": const("VK_FILTER_LINEAR" if is_filtered(path, src[1]) else "VK_FILTER_NEAREST")}
    return call(
        f"vkCmd{verb}Image",
        commandBuffer=commands,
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


def lower_transfer(
    objects: Objects, commands: Handle, step: ops.Step, found: tuple[MemoryAccess, ...], word: int
) -> Call:
    path, source, target = objects.path, found[0], found[-1]
    src, dst = source.part, target.part
    from_, to = objects.resource(src.name), objects.resource(dst.name)
    if isinstance(dst, BufferRange):
        if isinstance(step, ops.FillBuffer):
            return fill(commands, to, dst, word)
        if isinstance(step, ops.UpdateBuffer):
            return call(
                "vkCmdUpdateBuffer",
                commandBuffer=commands,
                dstBuffer=to,
                dstOffset=dst.offset,
                dataSize=dst.size,
                pData=Words(word, -(-dst.size // 4)),
            )
        if isinstance(src, BufferRange):
            return copy_buffer(commands, from_, to, (src.offset, dst.offset), dst.size)
        return download(path, commands, from_, src, source.layout, (to, dst.offset))
    if isinstance(step, ops.ClearImage):
        return clear(commands, to, dst, target.layout, _clear_value(path, dst, word))
    if isinstance(src, BufferRange):
        return upload(path, commands, (from_, src.offset), to, dst, target.layout)
    verb = step.op.capitalize()
    if isinstance(step, ops.Blit):
        formats = image_of(path, src.name).format, image_of(path, dst.name).format
        objects.needs |= {(formats[0], "BLIT_SRC"), (formats[1], "BLIT_DST")}
        objects.needs |= {(formats[0], LINEAR)} if is_filtered(path, src) else set()
    return between_images(path, commands, verb, (from_, src, source.layout), (to, dst, target.layout))
