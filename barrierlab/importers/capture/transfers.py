"""Fills, clears, copies, blits and resolves of a capture.

The lab copies whole subresources, tightly packed. Where a captured copy is anything else, each of its two
sides gets a step of its own, against a scratch resource, so that the bytes of a buffer stay exact.
"""

from collections.abc import Callable
from typing import NamedTuple

from barrierlab.importers.capture import formats
from barrierlab.importers.capture.draft import Accessed, Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import Resource, Span
from barrierlab.importers.capture.records import Json, Record, bits_named, each, mask, number
from barrierlab.importers.capture.texels import Box, Relation, Runs
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.memory import BufferRange, ImageRange, byte_size, image_of, overlap, region
from barrierlab.path.model import Buffer
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer, texel_bytes
from barrierlab.spec.tables import Layout

_Kind = type[ops.Copy | ops.Blit | ops.Resolve]
_SIDES = "src", "dst"
_SINK_BYTES = 256 << 20
_QUERY = bits_named(**{"64": 1, "AVAILABILITY": 4, "STATUS": 0x10})


class _Piece(NamedTuple):
    """One region. None stands for a scratch resource."""

    src: Ref | None
    dst: Ref | None


def _xyz(value: Json, keys: tuple[str, ...] = ("x", "y", "z")) -> list[int]:
    return [number(value[key]) for key in keys]


def _box(offset: Json, extent: Json) -> Box:
    sizes = _xyz(extent, ("width", "height", "depth"))
    return tuple(range(start, start + size) for start, size in zip(_xyz(offset), sizes, strict=True))


def _corners(offsets: Json) -> Box:
    return tuple(range(min(pair), max(pair)) for pair in zip(_xyz(offsets[0]), _xyz(offsets[1]), strict=True))


def _buffer_bytes(image: Resource, copy: Json) -> tuple[int, Accessed]:
    """From the first byte that a copy addresses to the last: #copies-buffers-images-addressing."""
    cells = image.cells(copy["imageSubresource"])
    block = formats.block(image.format, cells.aspects)
    width, height, depth = _xyz(copy["imageExtent"], ("width", "height", "depth"))
    row = -(-(number(copy["bufferRowLength"]) or width) // block.width)
    rows = -(-(number(copy["bufferImageHeight"]) or height) // block.height)
    last_row = (depth * cells.layers - 1) * rows + -(-height // block.height) - 1
    across, down = -(-width // block.width), -(-height // block.height)
    blocks = last_row * row + across
    return blocks * block.bytes, "partly" if blocks > across * down * depth * cells.layers else None


def _in_texels_of(target: Resource | None, source: Resource | None, extent: Json) -> Json:
    """A copy's extent counts the source's texels, and one of the images may be compressed."""
    if target is None or source is None:
        return extent
    to, of = formats.block(target.format), formats.block(source.format)
    width, height = number(extent["width"]), number(extent["height"])
    return {
        **extent,
        "width": -(-width // of.width) * to.width,
        "height": -(-height // of.height) * to.height,
    }


class Transfers:
    def __init__(self, draft: Draft, guesses: Guesses) -> None:
        self._draft, self._guesses = draft, guesses
        self._source = self._sink = ""
        self._runs = Runs(draft)
        self._stood_for: dict[Ref, None] = {}  # the writes of the command under way that are left out
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdFillBuffer": self._fill,
            "vkCmdUpdateBuffer": self._fill,
            "vkCmdClearColorImage": self._clear,
            "vkCmdClearDepthStencilImage": self._clear,
            "vkCmdCopyQueryPoolResults": self._query_results,
        }
        for name, handler in (
            ("CopyBuffer", self._between_buffers),
            ("CopyBufferToImage", self._buffer_and_image),
            ("CopyImageToBuffer", self._buffer_and_image),
            ("CopyImage", self._between_images),
            ("BlitImage", self._between_images),
            ("ResolveImage", self._between_images),
        ):
            self.handlers |= {f"vkCmd{name}": handler, f"vkCmd{name}2": handler}

    def _fill(self, command: Record) -> None:
        args, fills = command.args, command.name == "vkCmdFillBuffer"
        size = number(args["size" if fills else "dataSize"])
        if ref := self._draft.buffer_ref(Span(number(args["dstBuffer"]), number(args["dstOffset"]), size)):
            self._draft.add(
                ops.FillBuffer(dst=ref, value=number(args["data"])) if fills else ops.UpdateBuffer(dst=ref)
            )
            self._guesses.written(ref.name)

    def _clear(self, command: Record) -> None:
        draft, args = self._draft, command.args
        if image := draft.resource(args["image"], is_image=True):
            for part in each(args["pRanges"]):
                layout = draft.layout(args["imageLayout"])
                if ref := draft.image_ref(image, image.cells(part), layout, Layout.TRANSFER_DST_OPTIMAL):
                    draft.add(ops.ClearImage(dst=ref))
                    self._guesses.written(ref.name)

    def _query_results(self, command: Record) -> None:
        args = command.args
        flags, stride = mask(args["flags"], _QUERY), number(args["stride"])
        values = self._draft.objects.query_values.get(number(args.get("queryPool")), 1) + bool(flags & 0x14)
        result, count = values * (8 if flags & 1 else 4), number(args["queryCount"])
        span = Span(number(args["dstBuffer"]), number(args["dstOffset"]), (count - 1) * stride + result)
        if count:
            ref = self._draft.buffer_ref(span, "partly" if count > 1 and stride > result else None)
            self._emit(ops.Copy, [_Piece(None, ref)])

    @staticmethod
    def _info(command: Record) -> Json:
        return (
            command.args.get(f"p{command.name[5:-1]}Info", command.args)
            if command.name.endswith("2")
            else command.args
        )

    def _between_buffers(self, command: Record) -> None:
        info, pieces = self._info(command), []
        for copy in each(info["pRegions"]):
            spans = (
                Span(number(info[f"{side}Buffer"]), number(copy[f"{side}Offset"]), number(copy["size"]))
                for side in ("src", "dst")
            )
            src, dst = (self._draft.buffer_ref(span) for span in spans)
            pieces.append(_Piece(src, dst))
        self._emit(ops.Copy, pieces)

    def _image_side(self, kind: _Kind, info: Json, side: str, subresource: Json, box: Box) -> Ref | None:
        draft = self._draft
        image = draft.resource(info[f"{side}Image"], is_image=True)
        if image is None:
            return None
        cells, usual = image.cells(subresource), Layout[f"TRANSFER_{side.upper()}_OPTIMAL"]
        ref = draft.image_ref(image, cells, draft.layout(info[f"{side}ImageLayout"]), usual)
        if ref is None or all(
            r.start <= 0 and r.stop >= n for r, n in zip(box, image.extent(cells.mip), strict=True)
        ):
            return ref
        draft.tell(
            "A transfer of part of a subresource may access any of it here. Of writes that lie apart, with "
            "no barrier for them between, the first stands for all.",
            ref.name,
        )
        relation = self._runs.add(ref, box, side == "dst", kind)
        if relation is Relation.STOOD_FOR:
            self._stood_for[ref.but(accessed="partly")] = None
            return None
        return ref if relation is Relation.MEETS else ref.but(accessed="partly")

    def _buffer_and_image(self, command: Record) -> None:
        draft, info, uploads = self._draft, self._info(command), "BufferToImage" in command.name
        image_side, buffer_side = ("dst", "src") if uploads else ("src", "dst")
        image = draft.resource(info[f"{image_side}Image"], is_image=True)
        exact: list[_Piece] = []
        apart: tuple[list[_Piece], list[_Piece]] = [], []
        for copy in each(info["pRegions"]) if image else ():
            assert image
            size, accessed = _buffer_bytes(image, copy)
            span = Span(number(info[f"{buffer_side}Buffer"]), number(copy["bufferOffset"]), size)
            buffer = draft.buffer_ref(span, accessed)
            box = _box(copy["imageOffset"], copy["imageExtent"])
            ref = self._image_side(ops.Copy, info, image_side, copy["imageSubresource"], box)
            src, dst = (buffer, ref) if uploads else (ref, buffer)
            if buffer and ref and self._is_packed(buffer, ref):
                exact.append(_Piece(src, dst))
            else:
                apart[0].append(_Piece(src, None))
                apart[1].append(_Piece(None, dst))
        self._emit(ops.Copy, exact + apart[0] + apart[1])

    def _is_packed(self, buffer: Ref, image: Ref) -> bool:
        path = self._draft.so_far
        part = region(path, image)
        assert isinstance(part, ImageRange)
        alignment = max(4, texel_bytes(image_of(path, image.name).format, part.aspects))
        return (
            byte_size(path, region(path, buffer)) == byte_size(path, part) and not buffer.offset % alignment
        )

    def _between_images(self, command: Record) -> None:
        info, pieces = self._info(command), []
        kind: _Kind = (
            ops.Blit if "Blit" in command.name else ops.Resolve if "Resolve" in command.name else ops.Copy
        )
        source, target = (self._draft.resource(info[f"{side}Image"], is_image=True) for side in _SIDES)
        for copy in each(info["pRegions"]):
            if kind is ops.Blit:
                boxes = _corners(copy["srcOffsets"]), _corners(copy["dstOffsets"])
            else:
                written = _in_texels_of(target, source, copy["extent"])
                boxes = _box(copy["srcOffset"], copy["extent"]), _box(copy["dstOffset"], written)
            src, dst = (
                self._image_side(kind, info, side, copy[f"{side}Subresource"], box)
                for side, box in zip(_SIDES, boxes, strict=True)
            )
            pieces += (
                [_Piece(src, dst)]
                if self._can_pair(kind, src, dst)
                else [_Piece(src, None), _Piece(None, dst)]
            )
        self._emit(kind, pieces)

    def _can_pair(self, kind: _Kind, src: Ref | None, dst: Ref | None) -> bool:
        """Whether the stand-in images suit each other as the program's did."""
        if src is None or dst is None:
            return True
        path = self._draft.so_far
        a, b = image_of(path, src.name), image_of(path, dst.name)
        first, second = region(path, src), region(path, dst)
        assert isinstance(first, ImageRange) and isinstance(second, ImageRange)
        if first.layers != second.layers or (first.aspects != second.aspects and not overlap(first, second)):
            return False
        if overlap(first, second) and src.accessed and dst.accessed:
            return False
        if kind is not ops.Blit and a.mip_extent(first.mip) != b.mip_extent(second.mip):
            return False
        if kind is ops.Blit:
            return is_integer(a.format) == is_integer(b.format)
        same_size = texel_bytes(a.format, first.aspects) == texel_bytes(b.format, second.aspects)
        return a.format == b.format or (kind is ops.Copy and first.aspects == Aspect.COLOR and same_size)

    def _joined(self, a: _Piece, b: _Piece) -> _Piece | None:
        """One piece for two, where the second carries on in the next bytes or the next mip."""
        refs: list[Ref | None] = []
        for first, second in zip(a, b, strict=True):
            if not isinstance(first, Ref) or not isinstance(second, Ref):
                refs.append(None)
                if first or second:
                    return None
                continue
            if first.accessed or second.accessed:
                return None
            x, y = region(self._draft.so_far, first), region(self._draft.so_far, second)
            if isinstance(x, BufferRange) and isinstance(y, BufferRange) and x.end == y.offset:
                refs.append(first.but(size=x.size + y.size))
            elif isinstance(x, ImageRange) and y == x._replace(mip=x.mip + x.mips, mips=1):
                refs.append(first.but(mip=x.mip, mips=x.mips + 1))
            else:
                return None
        joined = _Piece(refs[0], refs[1])
        if (
            joined.src
            and joined.dst
            and overlap(*(region(self._draft.so_far, ref) for ref in (joined.src, joined.dst)))
        ):
            return None
        return joined

    def _emit(self, kind: _Kind, pieces: list[_Piece]) -> None:
        merged: list[_Piece] = []
        for piece in pieces:
            if merged and (joined := self._joined(merged[-1], piece)):
                merged[-1] = joined
            elif piece.src or piece.dst:
                merged.append(piece)
        marks = self._draft.take_marks() if merged else {}
        for src, dst in merged:
            known = src or dst
            assert known
            if dst:
                self._guesses.written(dst.name)
            self._draft.add(
                kind(
                    src=src or self._scratch(kind, known, False),
                    dst=dst or self._scratch(kind, known, True),
                ).but(**marks)
            )
        for ref in self._stood_for:
            self._runs.end_with(kind(src=self._scratch(kind, ref, False), dst=ref))
        self._stood_for.clear()

    def _scratch(self, kind: _Kind, like: Ref, is_written: bool) -> Ref:
        """Nothing writes a scratch source, and no two steps share any part of a scratch target."""
        draft = self._draft
        draft.tell(
            "A transfer that the lab cannot make as it is has a step for each side, against a scratch "
            "resource.",
            like.name,
        )
        image = draft.so_far.image(like.name)
        if image and (kind is not ops.Copy or image.samples > 1):
            layout = Layout.TRANSFER_DST_OPTIMAL if is_written else Layout.TRANSFER_SRC_OPTIMAL
            twin = image.but(layout=layout, sharing="concurrent")
            twin = twin.but(samples=1 if is_written else 4) if kind is ops.Resolve else twin
            return like.but(name=draft.declare("scratch", twin), layout=None, accessed=None)
        size = min(byte_size(draft.so_far, region(draft.so_far, like)), limits.BUFFER_BYTES)
        offset = 0
        if is_written:
            offset = -(-draft.buffers[self._sink].size // 16) * 16 if self._sink else 0
            if not self._sink or offset + size > _SINK_BYTES:
                self._sink, offset = (
                    draft.declare("scratch_target", Buffer(size=size, sharing="concurrent")),
                    0,
                )
        elif not self._source:
            self._source = draft.declare("scratch_source", Buffer(size=size, sharing="concurrent"))
        name = self._sink if is_written else self._source
        draft.buffers[name] = draft.buffers[name].but(size=max(draft.buffers[name].size, offset + size))
        return Ref(name=name, offset=offset, size=size)
