"""The formats that stand in for those of a capture which the lab cannot run."""

from functools import lru_cache

from barrierlab.spec import formats
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import RUNNABLE_FORMATS, Block, glsl_qualifier, is_integer
from barrierlab.spec.names import parse_name
from barrierlab.spec.tables import Format

_BY_SIZE = {
    1: Format.R8_UNORM,
    2: Format.R8G8_UNORM,
    8: Format.R16G16B16A16_SFLOAT,
    16: Format.R32G32B32A32_SFLOAT,
}
_BY_ASPECTS = {
    Aspect.DEPTH: Format.D32_SFLOAT,
    Aspect.STENCIL: Format.D32_SFLOAT_S8_UINT,
    Aspect.DEPTH | Aspect.STENCIL: Format.D32_SFLOAT_S8_UINT,  # AMD's devices lack D24_UNORM_S8_UINT
}


@lru_cache(maxsize=1024)
def _known(name: str) -> Format:
    """UNDEFINED, and a format that is newer than the registry, count as one byte a texel."""
    try:
        return parse_name(Format, name)
    except ValueError:
        return Format.R8_SNORM


def block(name: str, aspect: Aspect = Aspect.COLOR) -> Block:
    return formats.block(_known(name), aspect)


def stand_in(name: str, is_storage: bool) -> Format:
    """The format itself where the lab can run it. Else one with the same aspects and, if it can, size."""
    format = _known(name)
    aspects, size = formats.aspects(format), formats.block(format)
    if format in RUNNABLE_FORMATS:
        unfit = is_storage and aspects == Aspect.COLOR and not glsl_qualifier(format)
        return Format.R8G8B8A8_UNORM if unfit else format
    if aspects in _BY_ASPECTS:
        return _BY_ASPECTS[aspects]
    if is_integer(format):
        return Format.R32_UINT
    return Format.R8_UNORM if size.width > 1 else _BY_SIZE.get(size.bytes, Format.R8G8B8A8_UNORM)
