"""Any VkFormat, told by its name: how large its texels are, and which of the lab's formats stands in."""

import re
from functools import lru_cache
from typing import NamedTuple

from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import glsl_qualifier
from barrierlab.spec.tables import Format

_BY_SIZE = {
    1: Format.R8_UNORM,
    2: Format.R8G8_UNORM,
    8: Format.R16G16B16A16_SFLOAT,
    16: Format.R32G32B32A32_SFLOAT,
}
_DEPTH = {
    "X8_D24_UNORM_PACK32": Format.D32_SFLOAT,
    "D16_UNORM_S8_UINT": Format.D32_SFLOAT_S8_UINT,  # AMD's devices lack D24_UNORM_S8_UINT
    "S8_UINT": Format.D32_SFLOAT_S8_UINT,
}


class Block(NamedTuple):
    """One texel or, in a compressed format, the smallest rectangle of them."""

    bytes: int
    width: int = 1
    height: int = 1


@lru_cache(maxsize=1024)
def block(name: str, aspect: Aspect = Aspect.COLOR) -> Block:
    """As it lies in a buffer. `name` is without its prefix."""
    if aspect == Aspect.STENCIL:
        return Block(1)
    if aspect == Aspect.DEPTH:
        return Block(2 if name.startswith("D16") else 4)
    if astc := re.match(r"ASTC_([1-9]\d?)x([1-9]\d?)", name):
        return Block(16, int(astc[1]), int(astc[2]))
    if re.match(r"BC[14]_|ETC2_R8G8B8(A1)?_|EAC_R11_|PVRTC", name):
        return Block(8, 8 if "2BPP" in name else 4, 4)
    if re.match(r"BC|ETC2|EAC", name):
        return Block(16, 4, 4)
    widths = [int(width) for width in re.findall(r"[RGBAXE](\d\d?)", name.partition("_")[0])]
    return Block(max(1, sum(widths) // 8))


def stand_in(name: str, is_storage: bool) -> Format:
    """The format itself where the lab has it. Otherwise one with the same aspects and, if it can, size."""
    if name in Format.__members__:
        format = Format[name]
        return (
            Format.R8G8B8A8_UNORM if is_storage and name[0] != "D" and not glsl_qualifier(format) else format
        )
    if name in _DEPTH:
        return _DEPTH[name]
    if re.search("_[US]INT", name):
        return Format.R32_UINT
    size = block(name)
    return Format.R8_UNORM if size.width > 1 else _BY_SIZE.get(size.bytes, Format.R8G8B8A8_UNORM)
