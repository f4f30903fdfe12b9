"""Fills, clears, copies, blits and resolves of a capture, and the host's copies and transitions of images.

Each region of a command is one step.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import Resource, Span
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, bits_named, each, mask, number
from barrierlab.path import steps as ops
from barrierlab.path.commands.transfers import CopyQueryResults, HostCopy, HostTransition
from barrierlab.path.parts import Ref
from barrierlab.spec import formats
from barrierlab.spec.tables import Access, Layout, Stage

_QUERY = bits_named(**{"64": 1, "AVAILABILITY": 4, "STATUS": 0x10})
_MOST_QUERIES = 65536
_Xyz = tuple[int, ...]


class _Texels(NamedTuple):
    subresource: Json
    offset: _Xyz
    extent: _Xyz


def _xyz(value: Json) -> _Xyz:
    return tuple(number(value[key]) for key in ("xyz" if "x" in value else ("width", "height", "depth")))


def _between(subresource: Json, corners: Json) -> _Texels:
    pairs = list(zip(*map(_xyz, corners), strict=True))
    return _Texels(subresource, tuple(map(min, pairs)), tuple(abs(a - b) for a, b in pairs))


def _block(image: Resource, subresource: Json) -> formats.Block:
    return formats.block(image.format, image.cells(subresource).aspects)


def _info(call: Record) -> Json:
    """The structure that holds a command's arguments, if it has one."""
    return call.args.get(f"p{call.name.removeprefix('vkCmd').removeprefix('vk').rstrip('2')}Info", call.args)


class Transfers:
    def __init__(self, draft: Draft, guesses: Guesses) -> None:
        self._draft, self._guesses = draft, guesses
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
        self.host_handlers: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(
                ("vkCopyMemoryToImage", "vkCopyImageToMemory", "vkCopyImageToImage"), self._on_host
            ),
            "vkTransitionImageLayout": self._transition,
        }

    def _write(self, step: ops.Step, dst: Ref) -> None:
        for _, problem in step.problems(self._draft.so_far):
            raise ValueError(problem)
        self._draft.add(step)
        self._guesses.written(dst.name)

    def _transfer(self, kind: type[ops.Transfer], src: Ref | None, dst: Ref | None, **more: Json) -> None:
        if src and dst:
            self._write(kind.read({"src": src, "dst": dst, **more}), dst)
        else:  # the draft has marked what is missing
            self._draft.command(
                self._draft.call.name,
                (
                    src and src.but(layout=src.layout or self._usual(src, "SRC")),
                    kind.stage,
                    Access.TRANSFER_READ,
                ),
                (
                    dst and dst.but(layout=dst.layout or self._usual(dst, "DST")),
                    kind.stage,
                    Access.TRANSFER_WRITE,
                ),
            )

    def _usual(self, ref: Ref, side: str) -> Layout | None:
        return None if ref.name in self._draft.buffers else Layout[f"TRANSFER_{side}_OPTIMAL"]

    def _fill(self, command: Record) -> None:
        args, fills = command.args, command.name == "vkCmdFillBuffer"
        size = number(args["size" if fills else "dataSize"])
        if ref := self._draft.buffer_ref(Span(number(args["dstBuffer"]), number(args["dstOffset"]), size)):
            self._write(
                ops.FillBuffer(dst=ref, value=number(args["data"])) if fills else ops.UpdateBuffer(dst=ref),
                ref,
            )

    def _clear(self, command: Record) -> None:
        draft, args = self._draft, command.args
        if image := draft.resource(args["image"], is_image=True):
            for part in each(args["pRanges"]):
                layout = draft.layout(args["imageLayout"])
                if ref := draft.image_ref(image, image.cells(part), layout, Layout.TRANSFER_DST_OPTIMAL):
                    self._write(ops.ClearImage(dst=ref), ref)

    def _query_results(self, command: Record) -> None:
        draft, args = self._draft, command.args
        flags, stride, count = mask(args["flags"], _QUERY), number(args["stride"]), number(args["queryCount"])
        values, has_more = (
            draft.objects.query_values.get(number(args.get("queryPool")), 1),
            bool(flags & 0x14),
        )
        size = (values + has_more) * (8 if flags & 1 else 4)
        span = Span(number(args["dstBuffer"]), number(args["dstOffset"]), (count - 1) * stride + size)
        if not count or not (ref := draft.buffer_ref(span)):
            return
        if values == 1 and count <= _MOST_QUERIES:
            gaps = stride if count > 1 and stride > size else None
            bits: Json = 64 if flags & 1 else 32
            self._write(
                CopyQueryResults(dst=ref, count=count, stride=gaps, bits=bits, availability=has_more), ref
            )
        else:
            written = ref.but(accessed="partly") if count > 1 and stride > size else ref
            draft.command(command.name, (written, Stage.COPY, Access.TRANSFER_WRITE))

    def _between_buffers(self, command: Record) -> None:
        info, ref = _info(command), self._draft.buffer_ref
        source, target = number(info["srcBuffer"]), number(info["dstBuffer"])
        for copy in each(info["pRegions"]):
            size = number(copy["size"])
            src = ref(Span(source, number(copy["srcOffset"]), size))
            self._transfer(ops.Copy, src, ref(Span(target, number(copy["dstOffset"]), size)))

    def _image(self, info: Json, side: str, texels: _Texels, usual: Layout | None = None) -> Ref | None:
        draft = self._draft
        if (image := draft.resource(info[f"{side}Image"], is_image=True)) is None:
            return None
        cells, (x, y, z), (width, height, depth) = image.cells(texels.subresource), *texels[1:]
        if min(x, y, z) < 0 or min(width, height, depth) < 1 or max(*texels.offset, *texels.extent) >> 32:
            raise ValueError("a region is empty, or lies outside any image")
        cells = cells._replace(layer=z, layers=depth) if image.is_3d else cells
        usual = usual or Layout[f"TRANSFER_{side.upper()}_OPTIMAL"]
        ref = draft.image_ref(image, cells, draft.layout(info[f"{side}ImageLayout"]), usual)
        whole = formats.plane_extent(image.format, cells.aspects, image.extent(cells.mip)[:2])
        if ref is None or (x, y, width, height) == (0, 0, *whole):
            return ref
        return ref.but(origin=(x, y) if x or y else None, extent=(width, height))

    def _buffer_and_image(self, command: Record) -> None:
        draft, info, uploads = self._draft, _info(command), "BufferToImage" in command.name
        image_side, buffer_side = ("dst", "src") if uploads else ("src", "dst")
        image = draft.resource(info[f"{image_side}Image"], is_image=True)
        for copy in each(info["pRegions"]):
            texels = _Texels(copy["imageSubresource"], _xyz(copy["imageOffset"]), _xyz(copy["imageExtent"]))
            (width, height, depth), size = texels.extent, WHOLE_SIZE
            row, rows = number(copy["bufferRowLength"]) or width, number(copy["bufferImageHeight"]) or height
            if image:  # from the first byte to the last: #copies-buffers-images-addressing
                block = _block(image, texels.subresource)
                layers = depth if image.is_3d else image.cells(texels.subresource).layers
                (across, down), (pitch, apart) = block.cover((width, height)), block.cover((row, rows))
                size = (((layers - 1) * apart + down - 1) * pitch + across) * block.bytes
            span = Span(number(info[f"{buffer_side}Buffer"]), number(copy["bufferOffset"]), size)
            sides = draft.buffer_ref(span, None if image else "partly"), self._image(info, image_side, texels)
            self._transfer(
                ops.Copy,
                *(sides if uploads else sides[::-1]),
                row_length=None if row == width else row,
                image_height=None if rows == height else rows,
            )

    def _pairs(self, info: Json) -> Iterator[tuple[_Texels, _Texels]]:
        """An extent counts the source's texels. One image may be compressed, or have slices for layers."""
        source, target = (
            self._draft.resource(info[f"{side}Image"], is_image=True) for side in ("src", "dst")
        )
        for copy in each(info["pRegions"]):
            read, written = copy["srcSubresource"], copy["dstSubresource"]
            if "srcOffsets" in copy:
                yield _between(read, copy["srcOffsets"]), _between(written, copy["dstOffsets"])
                continue
            extent = covered = _xyz(copy["extent"])
            offset = _xyz(copy["dstOffset"])
            if source and target and (own := _block(target, written))[1:] != _block(source, read)[1:]:
                across, down = _block(source, read).cover((extent[0], extent[1]))
                width, height, _ = target.extent(number(written["mipLevel"]))
                covered = (
                    min(across * own.width, width - offset[0]),
                    min(down * own.height, height - offset[1]),
                    extent[2],
                )
            yield _Texels(read, _xyz(copy["srcOffset"]), extent), _Texels(written, offset, covered)

    def _between_images(self, command: Record) -> None:
        info = _info(command)
        kind = ops.Blit if "Blit" in command.name else ops.Resolve if "Resolve" in command.name else ops.Copy
        for read, written in self._pairs(info):
            if min(*read.extent, *written.extent):  # a blit may be empty
                self._transfer(kind, self._image(info, "src", read), self._image(info, "dst", written))

    def _on_host(self, call: Record) -> None:
        draft, info = self._draft, _info(call)
        if not draft.is_chosen:
            return
        sides = [side for side in ("src", "dst") if f"{side}Image" in info]
        regions = (
            self._pairs(info)
            if len(sides) == 2
            else (
                (_Texels(copy["imageSubresource"], _xyz(copy["imageOffset"]), _xyz(copy["imageExtent"])),)
                for copy in each(info["pRegions"])
            )
        )
        for region in regions:
            refs = (
                self._image(info, *each_side, Layout.GENERAL) for each_side in zip(sides, region, strict=True)
            )
            if known := {side: ref for side, ref in zip(sides, refs, strict=True) if ref}:
                draft.add(HostCopy.read(known))

    def _transition(self, call: Record) -> None:
        draft = self._draft
        for info in each(call.args["pTransitions"]):
            if image := draft.objects.resources.get(number(info["image"])):
                cells, old, new = (
                    image.cells(info["subresourceRange"]),
                    *map(draft.layout, (info["oldLayout"], info["newLayout"])),
                )
                if draft.is_chosen and (ref := draft.image_ref(image, cells, old)):
                    draft.add(HostTransition(image=ref, old_layout=old, new_layout=new))
                image.set_layout(cells, new)
