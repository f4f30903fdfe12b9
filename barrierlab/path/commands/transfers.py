"""Fills, clears, copies, blits and resolves, and the host's accesses to mapped memory."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field

from barrierlab.path.commands.base import Group, Operand, Picker, Role, Rows, Texels, Usage, Work, ref_text
from barrierlab.path.fields import LayoutName, Word
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Resources,
    Span,
    area_within,
    buffer_range,
    byte_size,
    image_of,
    region,
)
from barrierlab.path.parts import BufferRef, Count, ImageRef, ResourceRef
from barrierlab.path.resources import Buffer, Image
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, block
from barrierlab.spec.tables import Access, Layout, Stage

_WORD = 0x11223344
_HOST_READ = Usage(Role.HOST, Stage.HOST, (Access.HOST_READ,))
_HOST_WRITE = Usage(Role.HOST, Stage.HOST, (Access.HOST_WRITE,))
_HOST_SOURCE = Usage(Role.SOURCE, Stage.HOST, (Access.HOST_READ,), Layout.GENERAL)
_HOST_TARGET = Usage(Role.TARGET, Stage.HOST, (Access.HOST_WRITE,), Layout.GENERAL)
_MOST_QUERIES = 65536

Side = Annotated[int, Field(ge=1, lt=1 << 32, strict=True)]


def strided(spans: Sequence[Span], count: int, stride: int) -> int | Rows:
    """`count` repeats of some bytes: their size if they leave no gap."""
    if len(spans) == 1 and (count == 1 or stride <= spans[0][1]):
        return (count - 1) * stride + spans[0][1]
    return Rows(tuple((n * stride + begin, n * stride + end) for n in range(count) for begin, end in spans))


@cache
def _host_transition(old: Layout) -> Usage:
    return Usage(Role.TARGET, Stage.HOST, (Access.HOST_WRITE,), old)


@cache
def source(stage: Stage) -> Usage:
    return Usage(Role.SOURCE, stage, (Access.TRANSFER_READ,), Layout.TRANSFER_SRC_OPTIMAL)


@cache
def target(stage: Stage) -> Usage:
    return Usage(Role.TARGET, stage, (Access.TRANSFER_WRITE,), Layout.TRANSFER_DST_OPTIMAL)


def _plain(image: Image) -> bool:
    return aspects(image.format) == Aspect.COLOR and image.samples == 1


def _mapped(buffer: Buffer) -> bool:
    return buffer.host_visible


class WordWrite(Work):
    """Writes one word, over and over, to a buffer range."""

    dst: BufferRef
    value: Word = 0

    def detail(self) -> str:
        return f"{ref_text(self.dst)} = {self.value:#x}"

    def operands(self, path: Resources) -> Iterable[Operand]:
        """Without a size, the whole words that fit, as for VK_WHOLE_SIZE."""
        size = None if self.dst.size else buffer_range(path, self.dst).size & ~3
        return ((target(Stage.CLEAR), (self.dst,), size),)


class FillBuffer(WordWrite):
    """Fills a buffer range with one word."""

    vulkan, noun = "vkCmdFillBuffer", "fill"
    op: Literal["fill_buffer"] = "fill_buffer"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(dst=pick.target("buffers"), value=_WORD)


class UpdateBuffer(WordWrite):
    """Writes data from the command buffer to a buffer range."""

    vulkan, noun = "vkCmdUpdateBuffer", "update"
    op: Literal["update_buffer"] = "update_buffer"

    @classmethod
    def new(cls, pick: Picker) -> Self:  # VUID-vkCmdUpdateBuffer-dataSize-00037
        return cls(dst=pick.target("buffers", lambda buffer: buffer.size <= 65536), value=_WORD)


class ClearImage(Work):
    """Clears an image outside a pass."""

    noun = "clear"
    op: Literal["clear_image"] = "clear_image"
    dst: ImageRef
    value: Word = 0

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((target(Stage.CLEAR), (self.dst,), None),)

    def _is_color(self, path: Resources) -> bool:
        return aspects(image_of(path, self.dst.name).format) == Aspect.COLOR

    def command(self, path: Resources) -> str:
        return "vkCmdClearColorImage" if self._is_color(path) else "vkCmdClearDepthStencilImage"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(dst=pick.target("images", _plain, layout=Layout.TRANSFER_DST_OPTIMAL))


class Transfer(Work):
    """Reads `src` and writes `dst`."""

    stage: ClassVar[Stage]
    src: ResourceRef
    dst: ResourceRef

    def detail(self) -> str:
        return f"{ref_text(self.src)} > {ref_text(self.dst)}"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        """Between two colour images. The source of a resolve is multisampled."""
        samples = 4 if cls.stage == Stage.RESOLVE else 1

        def fits(image: Image) -> bool:
            return aspects(image.format) == Aspect.COLOR and (image.samples > 1) == (samples > 1)

        src = pick.source("images", fits, samples=samples, layout=Layout.TRANSFER_SRC_OPTIMAL)
        like, layout = image_of(pick.path, src.name), Layout.TRANSFER_DST_OPTIMAL
        dst = pick.target("images", _plain, {src.name}, format=like.format, extent=like.extent, layout=layout)
        return cls.model_validate({"src": src, "dst": dst})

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

    def _accessed(self, path: Resources, part: Region, other: Region) -> int | Texels:
        if isinstance(part, BufferRange):
            return part.size
        if isinstance(other, ImageRange) and self.stage != Stage.BLIT:  # only a blit scales
            image = image_of(path, other.name)  # a block of the one meets a block of the other
            own, its = block(image_of(path, part.name).format), block(image.format)
            width, height = image.mip_extent(other.mip)
            area = -(-width // its.width) * own.width, -(-height // its.height) * own.height
            return Texels(part, area_within(path, part, area))
        return Texels(part)

    def operands(self, path: Resources) -> Iterable[Operand]:
        src, dst = self.parts(path)
        yield source(self.stage), (self.src,), self._accessed(path, src, dst)
        yield target(self.stage), (self.dst,), self._accessed(path, dst, src)


class Copy(Transfer):
    """Copies between buffers and images, in any pairing."""

    stage, seldom = Stage.COPY, ("row_length", "image_height")
    op: Literal["copy"] = "copy"
    row_length: Side | None = None  # texels from one row to the next, in a buffer that meets an image
    image_height: Side | None = None  # rows from one layer or slice to the next, in that buffer

    def command(self, path: Resources) -> str:
        src, dst = ("Buffer" if ref.name in path.buffers else "Image" for ref in (self.src, self.dst))
        return f"vkCmdCopy{src}" if src == dst else f"vkCmdCopy{src}To{dst}"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        src = pick.source("buffers")
        return cls(src=src, dst=pick.target("buffers", avoid={src.name}))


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


class CopyQueryResults(Work):
    """Copies the results of `count` queries to a buffer."""

    vulkan, noun = "vkCmdCopyQueryPoolResults", "copy of query results"
    op: Literal["copy_query_results"] = "copy_query_results"
    dst: BufferRef
    count: Annotated[int, Field(ge=1, le=_MOST_QUERIES, strict=True)] = 1
    stride: Count | None = None  # bytes from one query to the next. Without it, they leave no gap
    bits: Literal[32, 64] = 32
    availability: bool = False  # a second number for each query

    @property
    def query_bytes(self) -> int:
        return self.bits // 8 * (1 + self.availability)

    def operands(self, path: Resources) -> Iterable[Operand]:
        size = self.query_bytes
        return ((target(Stage.COPY), (self.dst,), strided([(0, size)], self.count, self.stride or size)),)


class HostCopy(Work):
    """The host copies texels into an image, out of one, or between two. A missing side is its own memory."""

    recorded, group, noun = False, Group.HOST, "host copy"
    op: Literal["host_copy"] = "host_copy"
    src: ImageRef | None = None
    dst: ImageRef | None = None
    value: Word = 0  # what the host's memory holds, where that is the source

    def command(self, path: Resources) -> str:
        return f"vkCopy{'Image' if self.src else 'Memory'}To{'Image' if self.dst else 'Memory'}"

    def features(self, path: Resources) -> Iterable[str]:
        return ("hostImageCopy",)

    def detail(self) -> str:
        return " > ".join(ref_text(ref) if ref else "host memory" for ref in (self.src, self.dst))

    def operands(self, path: Resources) -> Iterable[Operand]:
        if self.src:
            yield _HOST_SOURCE, (self.src,), None
        if self.dst:
            yield _HOST_TARGET, (self.dst,), None

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(dst=pick.target("images", _plain, layout=Layout.GENERAL), value=_WORD)


class HostTransition(Work):
    """The host changes the layout of an image, at once."""

    recorded, vulkan, group, noun = False, "vkTransitionImageLayout", Group.HOST, "host transition"
    op: Literal["host_transition"] = "host_transition"
    image: ImageRef
    old_layout: LayoutName = Layout.UNDEFINED
    new_layout: LayoutName = Layout.GENERAL

    def features(self, path: Resources) -> Iterable[str]:
        return ("hostImageCopy",)

    def detail(self) -> str:
        return f"{ref_text(self.image)}: {self.old_layout} > {self.new_layout}"

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((_host_transition(self.old_layout), (self.image,), None),)


class HostRead(Work):
    """The host reads mapped memory."""

    recorded, vulkan, group = False, "vkMapMemory", Group.HOST
    op: Literal["host_read"] = "host_read"
    src: BufferRef

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((_HOST_READ, (self.src,), None),)

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(src=pick.source("buffers", _mapped, host_visible=True))


class HostWrite(WordWrite):
    """The host fills mapped memory with one word."""

    recorded, vulkan, group = False, "vkMapMemory", Group.HOST
    op: Literal["host_write"] = "host_write"

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((_HOST_WRITE, (self.dst,), None),)

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(dst=pick.target("buffers", _mapped, host_visible=True), value=_WORD)
