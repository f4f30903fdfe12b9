"""What the lab needs to know of an image format."""

from functools import cache

from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import FORMAT_FACTS, Format

_ASPECT_OF_COMPONENT = {"D": Aspect.DEPTH, "S": Aspect.STENCIL}


@cache
def aspects(format: Format) -> Aspect:
    found = Aspect.NONE
    for letter, _, _ in FORMAT_FACTS[format][1]:
        found |= _ASPECT_OF_COMPONENT.get(letter, Aspect.COLOR)
    return found


def texel_bytes(format: Format, aspect: Aspect) -> int:
    """The size of one aspect of a texel once it is copied to a buffer."""
    if aspect == Aspect.STENCIL:
        return 1
    if aspect == Aspect.DEPTH:
        return 2 if format == Format.D16_UNORM else 4
    return FORMAT_FACTS[format][0]


def is_integer(format: Format) -> bool:
    return FORMAT_FACTS[format][1][0][2] == "UINT"


def glsl_qualifier(format: Format) -> str | None:
    """The layout qualifier of a storage image, where the format has one."""
    spirv = FORMAT_FACTS[format][2]
    special = {"Rgb10A2": "rgb10_a2", "R11fG11fB10f": "r11f_g11f_b10f"}
    return special.get(spirv, spirv.lower()) if spirv else None
