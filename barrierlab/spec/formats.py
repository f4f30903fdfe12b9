"""The aspects, sizes and numeric types of image formats."""

import re
from functools import cache
from typing import NamedTuple

from barrierlab.spec.enums import Aspect
from barrierlab.spec.names import table_row
from barrierlab.spec.tables import FORMAT_FACTS, Format

_RUNNABLE = """R8G8B8A8_UNORM R8G8B8A8_SRGB B8G8R8A8_UNORM B8G8R8A8_SRGB R8_UNORM R8G8_UNORM R16_SFLOAT
R16G16_SFLOAT R16G16B16A16_SFLOAT R32_UINT R32_SFLOAT R32G32_SFLOAT R32G32B32A32_SFLOAT
A2B10G10R10_UNORM_PACK32 B10G11R11_UFLOAT_PACK32 D16_UNORM D32_SFLOAT D24_UNORM_S8_UINT D32_SFLOAT_S8_UINT"""

# Those for which the lab has shaders, clear values and pictures. The others are only analyzed.
RUNNABLE_FORMATS = tuple(Format[name] for name in _RUNNABLE.split())

_ASPECT_OF_COMPONENT = {"D": Aspect.DEPTH, "S": Aspect.STENCIL}


class Block(NamedTuple):
    """One texel or, in a compressed format, the smallest rectangle of them."""

    bytes: int
    width: int = 1
    height: int = 1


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
    """The planes of a multi-planar format count as one colour aspect."""
    found = Aspect.NONE
    for letter, _, _ in facts(format).components:
        found |= _ASPECT_OF_COMPONENT.get(letter, Aspect.COLOR)
    return found


@cache
def block(format: Format, aspect: Aspect = Aspect.COLOR) -> Block:
    """One aspect's block, once it is copied to a buffer: #copies-buffers-images-depth-stencil."""
    size, components, _, extent, _ = facts(format)
    if aspect == Aspect.STENCIL:
        return Block(1)
    if aspect == Aspect.DEPTH:
        return Block(2 if components[0][:2] == ("D", 16) else 4)
    return Block(size, *extent)


def texel_bytes(format: Format, aspect: Aspect) -> int:
    """The size of a texel block. Of a multi-planar format, that of its largest plane."""
    planes = facts(format).planes
    return max(facts(plane[0]).block_bytes for plane in planes) if planes else block(format, aspect).bytes


def layer_bytes(format: Format, aspect: Aspect, width: int, height: int) -> int:
    """The size of one aspect of one layer in a buffer. Planes lie one behind the other."""
    blocks = [Block(facts(plane).block_bytes, x, y) for plane, x, y in facts(format).planes]
    return sum(
        b.bytes * -(-width // b.width) * -(-height // b.height) for b in blocks or [block(format, aspect)]
    )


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


def glsl_qualifier(format: Format) -> str | None:
    """The layout qualifier of a storage image, where the format has one."""
    spirv = facts(format).spirv
    return re.sub(r"(?<=10)(?=a)|(?<=f)(?=[gb]1)|(?=snorm)", "_", spirv.lower()) if spirv else None
