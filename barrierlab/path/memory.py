"""Resolves references to byte ranges and subresource ranges, and those to spans of a resource's memory.

Memory is a line of cells. A buffer's are its bytes, counted from the start of the memory that it is placed
in. An image has a run of cells for each subresource, by aspect, mip and layer, which its texels share.
Analysis compares only spans of cells. A range is never clamped to its resource; `spans_within` is.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise, product
from math import lcm, prod
from typing import NamedTuple, Protocol

from barrierlab.path.parts import Ref
from barrierlab.path.resources import Buffer, Image
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, block, named_aspects, plane_extent
from barrierlab.spec.names import bits, mask_text

Span = tuple[int, int]


class Resources(Protocol):
    """The part of a path that references are resolved against."""

    @property
    def buffers(self) -> Mapping[str, Buffer]: ...

    def image(self, name: str) -> Image | None: ...


class BufferRange(NamedTuple):
    name: str
    offset: int
    size: int

    @property
    def end(self) -> int:
        return self.offset + self.size


class Box(NamedTuple):
    """A rectangle of texels."""

    x: int
    y: int
    width: int
    height: int

    def shared(self, other: "Box") -> "Box":
        """What lies in both. Its width or its height is 0 if nothing does."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def halved(self, times: int) -> "Box":
        return Box(
            self.x >> times, self.y >> times, max(self.width >> times, 1), max(self.height >> times, 1)
        )


class ImageRange(NamedTuple):
    """`box` is in the first mip, and is halved with each further one. None is all of each."""

    name: str
    aspects: Aspect
    mip: int
    mips: int
    layer: int
    layers: int
    box: Box | None = None

    def each_mip(self) -> Iterator["ImageRange"]:
        if self.mips == 1:
            return iter((self,))
        box = self.box
        return (self._replace(mip=self.mip + n, mips=1, box=box and box.halved(n)) for n in range(self.mips))

    def each_aspect(self) -> Iterator["ImageRange"]:
        return (self._replace(aspects=aspect) for aspect in bits(self.aspects))


Region = BufferRange | ImageRange

# More than any image has, so that an absurd count stays out of range without being iterated.
_MOST_MIPS = 32


def image_of(path: Resources, name: str) -> Image:
    image = path.image(name)
    assert image is not None, name
    return image


def buffer_range(path: Resources, ref: Ref) -> BufferRange:
    return BufferRange(ref.name, ref.offset, ref.size or max(0, path.buffers[ref.name].size - ref.offset))


def extent_of(path: Resources, part: ImageRange) -> tuple[int, int]:
    """That of a range's whole first mip, in the texels of its plane if it names one."""
    image = image_of(path, part.name)
    return plane_extent(image.format, part.aspects, image.mip_extent(part.mip))


def box_of(path: Resources, part: ImageRange) -> Box:
    return part.box or Box(0, 0, *extent_of(path, part))


def with_box(path: Resources, part: ImageRange, box: Box) -> ImageRange:
    """The range with other texels. Like any range, they may reach beyond the image."""
    return part._replace(box=None if box == (0, 0, *extent_of(path, part)) else box)


def subresources(part: Region) -> Region:
    """The range with all the texels of its subresources, which is what has a layout and an owner."""
    return part._replace(box=None) if isinstance(part, ImageRange) and part.box else part


def image_range(path: Resources, ref: Ref) -> ImageRange:
    """Without `extent`, the texels reach from `origin` to the edges. A reference with either is one mip."""
    image, boxed = image_of(path, ref.name), ref.origin or ref.extent
    mips = min(ref.mips or (image.mips if ref.mip is None and not boxed else 1), _MOST_MIPS)
    layers = ref.layers or (image.mip_layers(ref.mip or 0) if ref.layer is None else 1)
    named = named_aspects(image.format, ref.aspect)
    part = ImageRange(ref.name, named, ref.mip or 0, mips, ref.layer or 0, layers)
    if not boxed:
        return part
    (x, y), (width, height) = ref.origin or (0, 0), extent_of(path, part)
    return with_box(path, part, Box(x, y, *(ref.extent or (max(width - x, 1), max(height - y, 1)))))


def region(path: Resources, ref: Ref) -> Region:
    return buffer_range(path, ref) if ref.name in path.buffers else image_range(path, ref)


def in_bounds(path: Resources, part: Region) -> bool:
    if isinstance(part, BufferRange):
        return part.size > 0 and part.end <= path.buffers[part.name].size
    image, box = image_of(path, part.name), part.box
    if box and box.shared(Box(0, 0, *extent_of(path, part))) != box:
        return False
    fits = part.mip + part.mips <= image.mips and part.layer + part.layers <= image.mip_layers(part.mip)
    return fits and not part.aspects & ~aspects(image.format)


_ASPECT_ROWS = {Aspect.STENCIL: 1, Aspect.PLANE_1: 1, Aspect.PLANE_2: 2}  # every other is the first


def subresource_cells(image: Image) -> int:
    return image.extent[0] * image.extent[1]


def _first_cell(image: Image, aspect: Aspect, mip: int, layer: int) -> int:
    return ((_ASPECT_ROWS.get(aspect, 0) * image.mips + mip) * image.layers + layer) * subresource_cells(
        image
    )


def _joined(runs: Iterable[Span]) -> tuple[Span, ...]:
    """The runs must be in order."""
    found: list[Span] = []
    for begin, end in runs:
        found.append((found.pop()[0] if found and found[-1][1] == begin else begin, end))
    return tuple(found)


def spans(path: Resources, part: Region) -> tuple[Span, ...]:
    """Half-open runs of cells: bytes of a buffer, or whole subresources of an image, whatever its box."""
    if isinstance(part, BufferRange):
        start = path.buffers[part.name].memory_offset + part.offset
        return ((start, start + part.size),)
    image, end = image_of(path, part.name), part.layer + part.layers
    runs = []
    for aspect, mip in product(bits(part.aspects), range(part.mip, part.mip + part.mips)):
        last = min(end, image.mip_layers(mip)) if image.is_3d else end
        if part.layer < last:
            runs.append((_first_cell(image, aspect, mip, part.layer), _first_cell(image, aspect, mip, last)))
    return _joined(runs)


def _clamped(path: Resources, part: ImageRange) -> ImageRange | None:
    image = image_of(path, part.name)
    fits = part.mip + part.mips <= image.mips and part.layer + part.layers <= image.layers
    if fits and part.aspects is aspects(image.format):
        return part
    mips, layers = min(part.mips, image.mips - part.mip), min(part.layers, image.layers - part.layer)
    if mips < 1 or layers < 1:
        return None
    return part._replace(aspects=part.aspects & aspects(image.format), mips=mips, layers=layers)


def spans_within(path: Resources, part: Region) -> tuple[Span, ...]:
    """What lies outside the resource is invalid, and is left out."""
    if isinstance(part, BufferRange):
        buffer = path.buffers[part.name]
        start, end = buffer.memory_offset, min(part.offset + part.size, buffer.size)
        return ((start + part.offset, start + end),) if part.offset < end else ()
    inside = _clamped(path, part)
    return spans(path, inside) if inside else ()


def _rectangles(path: Resources, part: ImageRange) -> Iterator[tuple[ImageRange, Span, Span]]:
    """Each aspect of each mip with the columns and rows of its box. Its edges stand for those of mip 0."""
    most, inside = image_of(path, part.name).extent, _clamped(path, part)
    for one in (mip for aspect in (inside.each_aspect() if inside else ()) for mip in aspect.each_mip()):
        width, height = extent_of(path, one)
        x, y, across, down = box_of(path, one).shared(Box(0, 0, width, height))
        if across and down:
            right, bottom = x + across, y + down
            yield one, (x, most[0] if right == width else right), (y, most[1] if bottom == height else bottom)


def row_edges(path: Resources, part: ImageRange) -> set[int]:
    """The rows at which `texel_spans` needs the bands of the image to begin or end, for this range."""
    return {edge for _, _, rows in _rectangles(path, part) for edge in rows}


def texel_spans(path: Resources, part: ImageRange, edges: Sequence[int]) -> tuple[Span, ...]:
    """The cells of a range's box. `edges` holds the `row_edges` of all the image's boxes, in order.

    They cut a subresource into bands, and in each band the cells run column by column. So a box is one span
    in each band, and not one in each row.
    """
    image, runs = image_of(path, part.name), list[Span]()
    for one, (left, right), (top, bottom) in _rectangles(path, part):
        bands = list(pairwise(edges[bisect_left(edges, top) : bisect_right(edges, bottom)]))
        for layer in range(one.layer, min(one.layer + one.layers, image.mip_layers(one.mip))):
            first = _first_cell(image, one.aspects, one.mip, layer)
            for upper, lower in bands:
                start = first + upper * image.extent[0]
                runs.append((start + left * (lower - upper), start + right * (lower - upper)))
    return _joined(runs)


def aspect_at(image: Image, cell: int) -> Aspect:
    row = cell // (image.mips * image.layers * subresource_cells(image))
    own = bits(aspects(image.format))
    return next((aspect for aspect in own if _ASPECT_ROWS.get(aspect, 0) == row), Aspect.NONE)


def _blocks(image: Image, begin: int, end: int) -> Iterator[tuple[Aspect, tuple[int, int, int, int]]]:
    """A run of subresources as (mip, mips, layer, layers), each with its aspect."""
    per_aspect = image.mips * image.layers
    while begin < end:
        at = begin % per_aspect
        mip, layer = divmod(at, image.layers)
        left = min(end - begin, per_aspect - at)
        mips = 0 if layer else left // image.layers
        layers = image.layers if mips else min(image.layers - layer, left)
        all_slices = image.is_3d and not layer and layers == image.mip_layers(mip)
        aspect = aspect_at(image, begin * subresource_cells(image))
        yield aspect, (mip, mips or 1, layer, image.layers if all_slices else layers)
        begin += (mips or 1) * layers


def regions_of(path: Resources, name: str, runs: Iterable[Span]) -> list[Region]:
    """The reverse of `spans`: a few ranges that hold these cells. The runs may overlap."""
    image = None if name in path.buffers else image_of(path, name)
    unit, joined = subresource_cells(image) if image else 1, list[Span]()
    for begin, end in sorted((begin // unit, -(-end // unit)) for begin, end in runs):
        if joined and begin <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((begin, end))
    if image is None:
        return [BufferRange(name, lo - path.buffers[name].memory_offset, hi - lo) for lo, hi in joined]
    by_last_mip: dict[tuple[Aspect, int, int, int], int] = {}  # the same layers of several mips are one range
    for run in joined:
        for aspect, (mip, mips, layer, layers) in _blocks(image, *run):
            by_last_mip[aspect, mip + mips, layer, layers] = by_last_mip.pop(
                (aspect, mip, layer, layers), mip
            )
    found: dict[tuple[int, int, int, int], Aspect] = {}
    for (aspect, end, layer, layers), mip in by_last_mip.items():
        held = mip, end - mip, layer, min(layers, image.mip_layers(mip) - layer)
        found[held] = found.get(held, Aspect.NONE) | aspect
    return [ImageRange(name, found[held], *held) for held in sorted(found)]


def part_text(path: Resources, part: Region) -> str:
    """The resource's name, and the part of it where that is not the whole."""
    if isinstance(part, BufferRange):
        whole = part.offset == 0 and part.size == path.buffers[part.name].size
        return part.name if whole else f"{part.name}[{part.offset}..{part.end}]"
    image = image_of(path, part.name)
    words = [
        f"{noun} {first}" if count == 1 else f"{noun}s {first}–{first + count - 1}"
        for noun, first, count, total in (
            ("mip", part.mip, part.mips, image.mips),
            ("slice" if image.is_3d else "layer", part.layer, part.layers, image.mip_layers(part.mip)),
        )
        if (first, count) != (0, total)
    ]
    if part.aspects != aspects(image.format):
        words.append(mask_text(part.aspects).lower())
    if box := part.box:
        words.append(f"{box.width}×{box.height} at {box.x},{box.y}")
    return f"{part.name}[{', '.join(words)}]" if words else part.name


def spans_text(path: Resources, name: str, runs: Iterable[Span], box: Box | None = None) -> str:
    """Such as "a[0..64] and a[128..192]". `box` is what the runs hold of each subresource."""
    parts = regions_of(path, name, runs)
    if box and len(parts) == 1 and isinstance(parts[0], ImageRange):
        parts = [parts[0]._replace(box=box)]
    texts = [part_text(path, part) for part in parts] or [name]
    if len(texts) > 4:
        texts[3:] = [f"{len(texts) - 3} more parts of it"]
    return texts[0] if len(texts) == 1 else f"{', '.join(texts[:-1])} and {texts[-1]}"


def shared_spans(a: Iterable[tuple[int, int]], b: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    both = ((max(lo, start), min(hi, end)) for (lo, hi), (start, end) in product(a, b))
    return [(lo, hi) for lo, hi in both if lo < hi]


def overlap(a: Region, b: Region) -> bool:
    """Whether two ranges of one resource meet. For those of two, see `aliasing`."""
    if a.name != b.name:
        return False
    if isinstance(a, BufferRange) and isinstance(b, BufferRange):
        return a.offset < b.end and b.offset < a.end
    assert isinstance(a, ImageRange) and isinstance(b, ImageRange)
    first, end = max(a.mip, b.mip), min(a.mip + a.mips, b.mip + b.mips)
    if (
        first >= end
        or not a.aspects & b.aspects
        or a.layer >= b.layer + b.layers
        or b.layer >= a.layer + a.layers
    ):
        return False
    if a.box is None or b.box is None:
        return True
    return all(a.box.halved(first - a.mip).shared(b.box.halved(first - b.mip))[2:])


class Plane(NamedTuple):
    """One aspect of one mip, as it lies in a buffer."""

    part: ImageRange
    extent: tuple[int, int]
    offset: int
    size: int


def packed(path: Resources, part: ImageRange) -> list[Plane]:
    """How an image range lies in a buffer: by aspect, then mip, tightly, each start aligned for a copy."""
    image = image_of(path, part.name)
    planes, offset = [], 0
    for aspect in part.each_aspect():
        for mip in aspect.each_mip():
            if image.is_3d:
                mip = mip._replace(layers=max(min(mip.layers, image.mip_layers(mip.mip) - mip.layer), 1))
            _, _, width, height = box_of(path, mip)
            unit = block(image.format, mip.aspects)
            size = mip.layers * unit.bytes * prod(unit.cover((width, height)))
            offset += -offset % lcm(4, unit.bytes)
            planes.append(Plane(mip, (width, height), offset, size))
            offset += size
    return planes


def byte_size(path: Resources, part: Region) -> int:
    if isinstance(part, BufferRange):
        return part.size
    last = packed(path, part)[-1]
    return last.offset + last.size
