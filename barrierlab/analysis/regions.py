"""References resolved to byte ranges and subresource ranges. Nothing is clamped to the resource."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.path.model import Image, Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects, texel_bytes
from barrierlab.spec.names import bits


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


def image_of(path: Path, name: str) -> Image:
    image = path.image(name)
    assert image is not None, name
    return image


def buffer_range(path: Path, ref: Ref) -> BufferRange:
    return BufferRange(ref.name, ref.offset, ref.size or max(0, path.buffers[ref.name].size - ref.offset))


def image_range(path: Path, ref: Ref) -> ImageRange:
    image = image_of(path, ref.name)
    mips = min(ref.mips or (image.mips if ref.mip is None else 1), _MOST_MIPS)
    layers = ref.layers or (image.layers if ref.layer is None else 1)
    named = ref.aspect or aspects(image.format)
    return ImageRange(ref.name, named, ref.mip or 0, mips, ref.layer or 0, layers)


def region(path: Path, ref: Ref) -> Region:
    return buffer_range(path, ref) if ref.name in path.buffers else image_range(path, ref)


def in_bounds(path: Path, part: Region) -> bool:
    if isinstance(part, BufferRange):
        return part.size > 0 and part.end <= path.buffers[part.name].size
    image = image_of(path, part.name)
    fits = part.mip + part.mips <= image.mips and part.layer + part.layers <= image.layers
    return fits and not part.aspects & ~aspects(image.format)


def spans(path: Path, part: Region) -> tuple[tuple[int, int], ...]:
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


def packed(path: Path, part: ImageRange) -> list[Plane]:
    """How an image range lies in a buffer: by aspect, then mip, tightly, each start a multiple of 4."""
    image = image_of(path, part.name)
    planes, offset = [], 0
    for aspect in part.each_aspect():
        for mip in aspect.each_mip():
            width, height = image.mip_extent(mip.mip)
            size = width * height * mip.layers * texel_bytes(image.format, mip.aspects)
            planes.append(Plane(mip, (width, height), offset, size))
            offset += -(-size // 4) * 4
    return planes


def byte_size(path: Path, part: Region) -> int:
    if isinstance(part, BufferRange):
        return part.size
    last = packed(path, part)[-1]
    return last.offset + last.size
