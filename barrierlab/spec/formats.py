"""The aspects, sizes and numeric types of image formats."""

import re
from functools import cache, reduce
from math import prod
from operator import or_
from typing import NamedTuple

from barrierlab.spec.enums import Aspect
from barrierlab.spec.names import table_row
from barrierlab.spec.tables import FORMAT_FACTS, Format

_RUNNABLE = """R8G8B8A8_UNORM R8G8B8A8_SRGB B8G8R8A8_UNORM B8G8R8A8_SRGB R8_UNORM R8G8_UNORM R16_SFLOAT
R16G16_SFLOAT R16G16B16A16_SFLOAT R32_UINT R32_SFLOAT R32G32_SFLOAT R32G32B32A32_SFLOAT
A2B10G10R10_UNORM_PACK32 B10G11R11_UFLOAT_PACK32 D16_UNORM D32_SFLOAT D24_UNORM_S8_UINT D32_SFLOAT_S8_UINT"""

# Those that every desktop device runs. Any other runs where the device has it.
RUNNABLE_FORMATS = tuple(Format[name] for name in _RUNNABLE.split())

_ASPECT_OF_COMPONENT = {"D": Aspect.DEPTH, "S": Aspect.STENCIL}
_PLANES = Aspect.PLANE_0, Aspect.PLANE_1, Aspect.PLANE_2


class Block(NamedTuple):
    """One texel or, in a compressed format, the smallest rectangle of them."""

    bytes: int
    width: int = 1
    height: int = 1

    def cover(self, extent: tuple[int, int]) -> tuple[int, int]:
        """How many blocks cover an extent, across and down."""
        return -(-extent[0] // self.width), -(-extent[1] // self.height)


class Facts(NamedTuple):
    block_bytes: int
    components: tuple[tuple[str, int, str], ...]  # letter, bits (0 if compressed) and numeric format
    spirv: str | None  # its image format there
    block_extent: tuple[int, int]
    planes: tuple[tuple[str, int, int], ...]  # format, width divisor and height divisor


@cache
def facts(format: str) -> Facts:
    return Facts(*table_row(FORMAT_FACTS, format))


@cache
def aspects(format: Format) -> Aspect:
    """Those of a multi-planar format are its planes."""
    if planes := facts(format).planes:
        return reduce(or_, _PLANES[: len(planes)])
    return reduce(or_, (_ASPECT_OF_COMPONENT.get(c[0], Aspect.COLOR) for c in facts(format).components))


def named_aspects(format: Format, named: Aspect | None) -> Aspect:
    """The aspects that a mask means. No mask means all, and COLOR means all the planes."""
    own = aspects(format)
    if named and named & Aspect.COLOR and own & Aspect.PLANE_0:
        return named & ~Aspect.COLOR | own
    return named or own


@cache
def is_color(format: Format) -> bool:
    """Multi-planar formats are, too."""
    return not aspects(format) & (Aspect.DEPTH | Aspect.STENCIL)


@cache
def _plane(format: Format, aspect: Aspect) -> tuple[Format, int, int]:
    planes = dict(zip(_PLANES, facts(format).planes, strict=False))
    own, x, y = planes.get(aspect, (format, 1, 1))
    return Format[own], x, y


def plane_format(format: Format, aspect: Aspect) -> Format:
    """The format that is compatible with one plane. For any other aspect, `format` itself."""
    return _plane(format, aspect)[0]


def plane_extent(format: Format, aspect: Aspect, extent: tuple[int, int]) -> tuple[int, int]:
    """A mip's `extent` in the texels of one plane. For any other aspect, or several, `extent` itself."""
    _, x, y = _plane(format, aspect)
    return -(-extent[0] // x), -(-extent[1] // y)


@cache
def block(format: Format, aspect: Aspect = Aspect.COLOR) -> Block:
    """One aspect's block, once it is copied to a buffer: #copies-buffers-images-depth-stencil."""
    size, components, _, extent, _ = facts(plane_format(format, aspect))
    if aspect == Aspect.STENCIL:
        return Block(1)
    if aspect == Aspect.DEPTH:
        return Block(2 if components[0][:2] == ("D", 16) else 4)
    return Block(size, *extent)


def _each(format: Format, aspect: Aspect) -> list[Aspect]:
    return list(named_aspects(format, aspect)) if facts(format).planes else [aspect]


def texel_bytes(format: Format, aspect: Aspect) -> int:
    """The size of a texel block. Of several planes, that of the largest."""
    return max(block(format, each).bytes for each in _each(format, aspect))


def layer_bytes(format: Format, aspect: Aspect, width: int, height: int) -> int:
    """The size in a buffer of one layer, given the mip's extent. Planes lie one behind the other."""
    sizes = [(block(format, a), plane_extent(format, a, (width, height))) for a in _each(format, aspect)]
    return sum(unit.bytes * prod(unit.cover(extent)) for unit, extent in sizes)


def numeric_format(format: Format) -> str:
    """Such as UNORM, SINT or SFLOAT. Of a depth and stencil format, that of its depth."""
    return facts(format).components[0][2]


def is_integer(format: Format) -> bool:
    return numeric_format(format) in ("UINT", "SINT")


def is_compressed(format: Format) -> bool:
    return facts(format).components[0][1] == 0


def is_ycbcr(format: Format) -> bool:
    """Whether it is multi-planar or subsampled."""
    return bool(facts(format).planes) or "_422_" in format


def can_clear(format: Format) -> bool:
    return not (is_compressed(format) or is_ycbcr(format))


def glsl_qualifier(format: Format) -> str | None:
    """The layout qualifier of a storage image, where the format has one."""
    spirv = facts(format).spirv
    return re.sub(r"(?<=10)(?=a)|(?<=f)(?=[gb]1)|(?=snorm)", "_", spirv.lower()) if spirv else None
