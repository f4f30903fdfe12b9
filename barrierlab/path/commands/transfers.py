"""Fills, clears, copies, blits and resolves, and the host's accesses to mapped memory."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, Self

from barrierlab.path.commands.base import Group, Operand, Picker, Role, Rows, Texels, Usage, Work, ref_text
from barrierlab.path.copies import matched, padded_rows, strided
from barrierlab.path.fields import LayoutName, StageMask, Word
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Resources,
    Span,
    buffer_range,
    byte_size,
    extent_of,
    image_of,
    image_range,
    region,
)
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import BufferRef, Count, ImageRef, Ref, ResourceRef
from barrierlab.path.resources import Buffer, Image
from barrierlab.path.schemas import Bounds
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, is_color
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Access, Layout, Stage

_WORD = 0x11223344
_HOST_READ = Usage(Role.HOST, Stage.HOST, (Access.HOST_READ,))
_HOST_WRITE = Usage(Role.HOST, Stage.HOST, (Access.HOST_WRITE,))
_HOST_SOURCE = Usage(Role.SOURCE, Stage.HOST, (Access.HOST_READ,), Layout.GENERAL)
_HOST_TARGET = Usage(Role.TARGET, Stage.HOST, (Access.HOST_WRITE,), Layout.GENERAL)
_MOST_QUERIES = 65536
_NOT_PLANES = Aspect.COLOR | Aspect.DEPTH | Aspect.STENCIL
_MARKER = Usage(Role.MARKER, Stage.COPY, (Access.TRANSFER_WRITE,))

Side = Annotated[int, Bounds(ge=1, lt=1 << 32, strict=True)]


def _bytes(spans: Sequence[Span]) -> int | Rows:
    return spans[0][1] if len(spans) == 1 else Rows(tuple(spans))


def _shared(path: Resources, src: Ref, dst: Ref, scales: bool = False) -> tuple[ImageRange, ImageRange]:
    """What both images have of their aspects, mips, layers and texels. Only a blit `scales`."""
    a, b = image_range(path, src), image_range(path, dst)
    is_deep = scales and (image_of(path, src.name).is_3d or image_of(path, dst.name).is_3d)
    mips, most = min(a.mips, b.mips), (max if is_deep else min)(a.layers, b.layers)
    a, b = (
        part._replace(mips=mips, layers=min(part.layers, most), aspects=a.aspects & b.aspects or part.aspects)
        for part in (a, b)
    )
    return (a, b) if scales else matched(path, a, b, (bool(src.extent), bool(dst.extent)))


def _texel_problems(path: Any, step: Work) -> Iterator[tuple[Keys, str]]:
    """The planes of an image differ in size, so texels are counted in one of them."""
    refs = {key: ref for key in ("src", "dst") if (ref := step.__dict__[key]) and path.image(ref.name)}
    parts = {key: image_range(path, ref) for key, ref in refs.items()}
    sizes = {extent_of(path, part) for part in parts.values()}
    for key, part in parts.items():
        if part.box and part.mips > 1:
            yield (key,), "`origin` and `extent` are texels of one mip. Make a step for each."
        if len(bits(part.aspects & ~_NOT_PLANES)) > 1 and (part.box or len(sizes) > 1):
            yield (key,), f"this is part of several planes of {part.name!r}. Name one in `aspect`."


@cache
def _host_transition(old: Layout, new: Layout) -> Usage:
    return Usage(Role.TARGET, Stage.HOST, (Access.HOST_WRITE,), old, new_layout=new)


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

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        if self.dst.origin or self.dst.extent:
            yield (
                ("dst",),
                "it clears whole subresources. For some texels, use `clear_attachments` or `copy`.",
            )

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ((target(Stage.CLEAR), (self.dst,), None),)

    def command(self, path: Resources) -> str:
        return (
            f"vkCmdClear{'Color' if is_color(image_of(path, self.dst.name).format) else 'DepthStencil'}Image"
        )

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
        return cls.read({"src": src, "dst": dst})

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        return (
            ()
            if self.src.name in path.buffers and self.dst.name in path.buffers
            else _texel_problems(path, self)
        )

    def _beside(self, path: Resources, image: ImageRange) -> int | Rows:
        """The bytes of a buffer that meet an image, even where the buffer's reference is smaller."""
        return byte_size(path, image)

    def _touched(self, path: Resources) -> tuple[int | Rows | Texels, int | Rows | Texels]:
        """Between buffers, that is the smaller size."""
        src, dst = region(path, self.src), region(path, self.dst)
        if isinstance(src, BufferRange):
            if isinstance(dst, BufferRange):
                return min(src.size, dst.size), min(src.size, dst.size)
            return self._beside(path, dst), Texels(dst)
        if isinstance(dst, BufferRange):
            return Texels(src), self._beside(path, src)
        src, dst = _shared(path, self.src, self.dst, scales=self.stage == Stage.BLIT)
        return Texels(src), Texels(dst)

    def operands(self, path: Resources) -> Iterable[Operand]:
        read, written = self._touched(path)
        return (source(self.stage), (self.src,), read), (target(self.stage), (self.dst,), written)


class Copy(Transfer):
    """Copies between buffers and images, in any pairing."""

    stage, seldom = Stage.COPY, ("row_length", "image_height")
    op: Literal["copy"] = "copy"
    row_length: Side | None = None  # texels from one row to the next, in a buffer that meets an image
    image_height: Side | None = None  # rows from one layer or slice to the next, in that buffer

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        yield from super().problems(path)
        for key in (key for key in ("row_length", "image_height") if self.__dict__[key]):
            images = [image_range(path, ref) for ref in (self.src, self.dst) if path.image(ref.name)]
            if len(images) != 1:
                yield (key,), "only a copy between a buffer and an image has a row length or an image height."
            elif images[0].mips > 1 or len(bits(images[0].aspects)) > 1:
                yield (
                    (key,),
                    "a row length or an image height applies to one `mip` and one `aspect`. Name them in "
                    f"{images[0].name!r}.",
                )

    def _beside(self, path: Resources, image: ImageRange) -> int | Rows:
        if self.row_length or self.image_height:
            return _bytes(padded_rows(path, image, self.row_length, self.image_height))
        return byte_size(path, image)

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
    count: Annotated[int, Bounds(ge=1, le=_MOST_QUERIES, strict=True)] = 1
    stride: Count | None = None  # bytes from one query to the next. Without it, they leave no gap
    bits: Literal[32, 64] = 32
    availability: bool = False  # a second number for each query

    @property
    def query_bytes(self) -> int:
        return self.bits // 8 * (1 + self.availability)

    def operands(self, path: Resources) -> Iterable[Operand]:
        size = self.query_bytes
        written = _bytes(strided([(0, size)], self.count, self.stride or size))
        return ((target(Stage.COPY), (self.dst,), written),)


class WriteBufferMarker(WordWrite):
    """Writes one word when earlier commands have passed a stage. A barrier names that and ALL_TRANSFER."""

    vulkan, noun = "vkCmdWriteBufferMarker2AMD", "marker"
    op: Literal["write_buffer_marker"] = "write_buffer_marker"
    stage: StageMask = Stage.ALL_COMMANDS

    def features(self, path: Resources) -> Iterable[str]:
        return ("VK_AMD_buffer_marker",)

    def operands(self, path: Resources) -> Iterable[Operand]:
        """It is judged as a copy, although a device may write it in `stage` instead."""
        return ((_MARKER, (self.dst,), 4),)

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(dst=pick.target("buffers"), value=_WORD)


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
        if self.src and self.dst:
            src, dst = _shared(path, self.src, self.dst)
            return (_HOST_SOURCE, (self.src,), Texels(src)), (_HOST_TARGET, (self.dst,), Texels(dst))
        sides = (_HOST_SOURCE, self.src), (_HOST_TARGET, self.dst)
        return [(usage, (ref,), None) for usage, ref in sides if ref]

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        return (
            _texel_problems(path, self) if self.src or self.dst else [((), "give it `src`, `dst` or both.")]
        )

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
        return ((_host_transition(self.old_layout, self.new_layout), (self.image,), None),)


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
