"""Resolves references to byte ranges and subresource ranges, and those to spans of a resource's memory.

Each resource's memory is one line of cells: a buffer's bytes, or an image's subresources by aspect, mip and
layer. Analysis compares only spans of cells. A range is never clamped to its resource; `spans_within` is.
"""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple, Protocol

from barrierlab.path.parts import Ref
from barrierlab.path.resources import Buffer, Image
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, layer_bytes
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


class ImageRange(NamedTuple):
    name: str
    aspects: Aspect
    mip: int
    mips: int
    layer: int
    layers: int

    def each_mip(self) -> Iterator["ImageRange"]:
        return (self._replace(mip=mip, mips=1) for mip in range(self.mip, self.mip + self.mips))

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


def image_range(path: Resources, ref: Ref) -> ImageRange:
    image = image_of(path, ref.name)
    mips = min(ref.mips or (image.mips if ref.mip is None else 1), _MOST_MIPS)
    layers = ref.layers or (image.layers if ref.layer is None else 1)
    named = ref.aspect or aspects(image.format)
    return ImageRange(ref.name, named, ref.mip or 0, mips, ref.layer or 0, layers)


def region(path: Resources, ref: Ref) -> Region:
    return buffer_range(path, ref) if ref.name in path.buffers else image_range(path, ref)


def in_bounds(path: Resources, part: Region) -> bool:
    if isinstance(part, BufferRange):
        return part.size > 0 and part.end <= path.buffers[part.name].size
    image = image_of(path, part.name)
    fits = part.mip + part.mips <= image.mips and part.layer + part.layers <= image.layers
    return fits and not part.aspects & ~aspects(image.format)


def spans(path: Resources, part: Region) -> tuple[tuple[int, int], ...]:
    """Half-open runs of cells: bytes of a buffer, or (aspect, mip, layer) cells of an image."""
    if isinstance(part, BufferRange):
        return ((part.offset, part.end),)
    image = image_of(path, part.name)
    runs: list[tuple[int, int]] = []
    for aspect in bits(part.aspects):
        for mip in range(part.mip, part.mip + part.mips):
            start = ((aspect == Aspect.STENCIL) * image.mips + mip) * image.layers + part.layer
            begin = runs.pop()[0] if runs and runs[-1][1] == start else start
            runs.append((begin, start + part.layers))
    return tuple(runs)


def spans_within(path: Resources, part: Region) -> tuple[Span, ...]:
    """What lies outside the resource is invalid, and is left out."""
    if isinstance(part, BufferRange):
        end = min(part.offset + part.size, path.buffers[part.name].size)
        return ((part.offset, end),) if part.offset < end else ()
    image = image_of(path, part.name)
    mips, layers = min(part.mips, image.mips - part.mip), min(part.layers, image.layers - part.layer)
    if mips < 1 or layers < 1:
        return ()
    return spans(path, part._replace(aspects=part.aspects & aspects(image.format), mips=mips, layers=layers))


def area_within(path: Resources, part: ImageRange, touched: tuple[int, int]) -> tuple[int, int] | None:
    """The texels of a range that an area from the origin covers, or None if that is all."""
    width, height = image_of(path, part.name).mip_extent(part.mip)
    area = min(width, touched[0]), min(height, touched[1])
    return None if area == (width, height) else area


def _boxes(image: Image, begin: int, end: int) -> Iterator[tuple[Aspect, tuple[int, int, int, int]]]:
    """A run of cells as (mip, mips, layer, layers), each with its aspect."""
    per_aspect = image.mips * image.layers
    while begin < end:
        stencil, cell = divmod(begin, per_aspect)
        mip, layer = divmod(cell, image.layers)
        left = min(end - begin, per_aspect - cell)
        mips = 0 if layer else left // image.layers
        layers = image.layers if mips else min(image.layers - layer, left)
        aspect = Aspect.STENCIL if stencil else aspects(image.format) & ~Aspect.STENCIL
        yield aspect, (mip, mips or 1, layer, layers)
        begin += (mips or 1) * layers


def regions_of(path: Resources, name: str, runs: Iterable[tuple[int, int]]) -> list[Region]:
    """The reverse of `spans`: a few ranges that hold just these cells. The runs may overlap."""
    joined: list[tuple[int, int]] = []
    for begin, end in sorted(runs):
        if joined and begin <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((begin, end))
    if name in path.buffers:
        return [BufferRange(name, begin, end - begin) for begin, end in joined]
    by_last_mip: dict[tuple[Aspect, int, int, int], int] = {}  # the same layers of several mips are one range
    for run in joined:
        for aspect, (mip, mips, layer, layers) in _boxes(image_of(path, name), *run):
            by_last_mip[aspect, mip + mips, layer, layers] = by_last_mip.pop(
                (aspect, mip, layer, layers), mip
            )
    found: dict[tuple[int, int, int, int], Aspect] = {}
    for (aspect, end, layer, layers), mip in by_last_mip.items():
        box = mip, end - mip, layer, layers
        found[box] = found.get(box, Aspect.NONE) | aspect
    return [ImageRange(name, found[box], *box) for box in sorted(found)]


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
            ("layer", part.layer, part.layers, image.layers),
        )
        if (first, count) != (0, total)
    ]
    if part.aspects != aspects(image.format):
        words.append(mask_text(part.aspects).lower())
    return f"{part.name}[{', '.join(words)}]" if words else part.name


def spans_text(path: Resources, name: str, runs: Iterable[tuple[int, int]]) -> str:
    """Such as "a[0..64] and a[128..192]"."""
    texts = [part_text(path, part) for part in regions_of(path, name, runs)] or [name]
    if len(texts) > 4:
        texts[3:] = [f"{len(texts) - 3} more parts of it"]
    return texts[0] if len(texts) == 1 else f"{', '.join(texts[:-1])} and {texts[-1]}"


def shared_spans(a: Iterable[tuple[int, int]], b: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    both = ((max(lo, start), min(hi, end)) for (lo, hi), (start, end) in product(a, b))
    return [(lo, hi) for lo, hi in both if lo < hi]


def overlap(a: Region, b: Region) -> bool:
    if a.name != b.name:
        return False
    if isinstance(a, BufferRange) and isinstance(b, BufferRange):
        return a.offset < b.end and b.offset < a.end
    assert isinstance(a, ImageRange) and isinstance(b, ImageRange)
    mips = a.mip < b.mip + b.mips and b.mip < a.mip + a.mips
    return (
        mips and bool(a.aspects & b.aspects) and a.layer < b.layer + b.layers and b.layer < a.layer + a.layers
    )


class Plane(NamedTuple):
    """One aspect of one mip, as it lies in a buffer."""

    part: ImageRange
    extent: tuple[int, int]
    offset: int
    size: int


def packed(path: Resources, part: ImageRange) -> list[Plane]:
    """How an image range lies in a buffer: by aspect, then mip, tightly, each start a multiple of 4."""
    image = image_of(path, part.name)
    planes, offset = [], 0
    for aspect in part.each_aspect():
        for mip in aspect.each_mip():
            width, height = image.mip_extent(mip.mip)
            size = mip.layers * layer_bytes(image.format, mip.aspects, width, height)
            planes.append(Plane(mip, (width, height), offset, size))
            offset += -(-size // 4) * 4
    return planes


def byte_size(path: Resources, part: Region) -> int:
    if isinstance(part, BufferRange):
        return part.size
    last = packed(path, part)[-1]
    return last.offset + last.size
