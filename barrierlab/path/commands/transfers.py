"""Fills, clears, copies, blits and resolves, and the host's accesses to mapped memory."""

from collections.abc import Iterable
from functools import cache
from typing import ClassVar, Literal

from barrierlab.path.commands.base import Operand, Role, Texels, Usage, Work
from barrierlab.path.fields import Word
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Resources,
    area_within,
    buffer_range,
    byte_size,
    image_of,
    region,
)
from barrierlab.path.parts import BufferRef, ImageRef, Ref, ResourceRef
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Access, Layout, Stage

_HOST_READ = Usage(Role.HOST, Stage.HOST, (Access.HOST_READ,))
_HOST_WRITE = Usage(Role.HOST, Stage.HOST, (Access.HOST_WRITE,))


@cache
def source(stage: Stage) -> Usage:
    return Usage(Role.SOURCE, stage, (Access.TRANSFER_READ,), Layout.TRANSFER_SRC_OPTIMAL)


@cache
def target(stage: Stage) -> Usage:
    return Usage(Role.TARGET, stage, (Access.TRANSFER_WRITE,), Layout.TRANSFER_DST_OPTIMAL)


def _words(path: Resources, ref: Ref) -> Iterable[Operand]:
    """Without a size, the whole words that fit, as for VK_WHOLE_SIZE."""
    return ((target(Stage.CLEAR), (ref,), None if ref.size else buffer_range(path, ref).size & ~3),)


class FillBuffer(Work):
    """Fills a buffer range with one word."""

    vulkan, family = "vkCmdFillBuffer", "transfer"
    op: Literal["fill_buffer"] = "fill_buffer"
    dst: BufferRef
    value: Word = 0

    def operands(self, path: Resources) -> Iterable[Operand]:
        return _words(path, self.dst)


class UpdateBuffer(Work):
    """Writes data from the command buffer to a buffer range."""

    vulkan, family = "vkCmdUpdateBuffer", "transfer"
    op: Literal["update_buffer"] = "update_buffer"
    dst: BufferRef
    value: Word = 0

    def operands(self, path: Resources) -> Iterable[Operand]:
        return _words(path, self.dst)


class ClearImage(Work):
    """Clears an image outside a pass."""

    op: Literal["clear_image"] = "clear_image"
    dst: ImageRef
    value: Word = 0

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((target(Stage.CLEAR), (self.dst,), None),)

    def _is_color(self, path: Resources) -> bool:
        return aspects(image_of(path, self.dst.name).format) == Aspect.COLOR

    def command(self, path: Resources) -> str:
        return "vkCmdClearColorImage" if self._is_color(path) else "vkCmdClearDepthStencilImage"

    def least_family(self, path: Resources) -> str:
        return "compute" if self._is_color(path) else "graphics"


class Transfer(Work):
    """Reads `src` and writes `dst`."""

    stage: ClassVar[Stage]
    src: ResourceRef
    dst: ResourceRef

    def parts(self, path: Resources) -> tuple[Region, Region]:
        """What is read and what is written.

        Between buffers that is the smaller size, and between images the mips and layers that both have. A
        buffer that meets an image gets the image's size, even where its reference is smaller.
        """
        src, dst = region(path, self.src), region(path, self.dst)
        if isinstance(src, BufferRange):
            size = min(src.size, dst.size) if isinstance(dst, BufferRange) else byte_size(path, dst)
            return src._replace(size=size), dst._replace(size=size) if isinstance(dst, BufferRange) else dst
        if isinstance(dst, BufferRange):
            return src, dst._replace(size=byte_size(path, src))
        mips, layers = min(src.mips, dst.mips), min(src.layers, dst.layers)
        shared = src.aspects & dst.aspects
        return (
            src._replace(mips=mips, layers=layers, aspects=shared or src.aspects),
            dst._replace(mips=mips, layers=layers, aspects=shared or dst.aspects),
        )

    def _touched(self, path: Resources, part: Region, other: Region) -> int | Texels:
        if isinstance(part, BufferRange):
            return part.size
        if isinstance(other, ImageRange) and self.stage != Stage.BLIT:  # only a blit scales
            return Texels(part, area_within(path, part, image_of(path, other.name).mip_extent(other.mip)))
        return Texels(part)

    def operands(self, path: Resources) -> Iterable[Operand]:
        src, dst = self.parts(path)
        yield source(self.stage), (self.src,), self._touched(path, src, dst)
        yield target(self.stage), (self.dst,), self._touched(path, dst, src)


class Copy(Transfer):
    """Copies between buffers and images, in any pairing."""

    stage, family = Stage.COPY, "transfer"
    op: Literal["copy"] = "copy"

    def command(self, path: Resources) -> str:
        src, dst = ("Buffer" if ref.name in path.buffers else "Image" for ref in (self.src, self.dst))
        return f"vkCmdCopy{src}" if src == dst else f"vkCmdCopy{src}To{dst}"


class Blit(Transfer):
    """Copies between images, with scaling."""

    vulkan, stage = "vkCmdBlitImage", Stage.BLIT
    op: Literal["blit"] = "blit"
    src: ImageRef
    dst: ImageRef


class Resolve(Transfer):
    """Resolves a multisampled image outside a pass."""

    vulkan, stage = "vkCmdResolveImage", Stage.RESOLVE
    op: Literal["resolve"] = "resolve"
    src: ImageRef
    dst: ImageRef


class HostRead(Work):
    """The host reads mapped memory."""

    recorded, vulkan = False, "vkMapMemory"
    op: Literal["host_read"] = "host_read"
    src: BufferRef

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((_HOST_READ, (self.src,), None),)


class HostWrite(Work):
    """The host fills mapped memory with one word."""

    recorded, vulkan = False, "vkMapMemory"
    op: Literal["host_write"] = "host_write"
    dst: BufferRef
    value: Word = 0

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((_HOST_WRITE, (self.dst,), None),)
