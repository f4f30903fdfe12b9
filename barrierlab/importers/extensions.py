"""Reads other programs' stages, accesses and layouts, some of which may be newer than the lab's registry."""

from collections.abc import Callable
from functools import cache, lru_cache

from barrierlab.path.parts import Masks
from barrierlab.spec.names import members, parse_mask, parse_name
from barrierlab.spec.tables import LAYOUT_NUMBERS, Access, Layout, Stage

# Takes a sentence on what was approximated.
Tell = Callable[[str], None]

_STAGES, _ACCESSES = (sum(map(int, members(kind))) for kind in (Stage, Access))
_LAYOUTS = {number: layout for layout, number in LAYOUT_NUMBERS.items()}


@lru_cache(maxsize=4096)
def stage_bit(name: str) -> int:
    """Of a C name, or one without its prefix. Raises ValueError."""
    return int(parse_mask(Stage, name))


@lru_cache(maxsize=4096)
def access_bit(name: str) -> int:
    return int(parse_mask(Access, name))


def stages(mask: int, tell: Tell) -> Stage:
    if unknown := mask & ~_STAGES:
        tell(f"The lab does not know the stage {unknown:#x}: ALL_COMMANDS stands in for it.")
        return Stage(mask & _STAGES) | Stage.ALL_COMMANDS
    return Stage(mask)


def masks(src_stage: int, src_access: int, dst_stage: int, dst_access: int, tell: Tell) -> Masks:
    if unknown := (src_access | dst_access) & ~_ACCESSES:
        tell(f"The lab does not know the access {unknown:#x}, and leaves it out of masks.")
    return _masks(
        stages(src_stage, tell), src_access & _ACCESSES, stages(dst_stage, tell), dst_access & _ACCESSES
    )


@lru_cache(maxsize=4096)
def _masks(src_stage: Stage, src_access: int, dst_stage: Stage, dst_access: int) -> Masks:
    return Masks(
        src_stage=src_stage, src_access=Access(src_access), dst_stage=dst_stage, dst_access=Access(dst_access)
    )


@cache
def _layout(value: str | int) -> Layout | None:
    """None for that of an extension that is newer than the registry, or than the tool that captured it."""
    if value == "Unhandled VkImageLayout":  # as GFXReconstruct prints it
        return None
    if isinstance(value, int) and (value in _LAYOUTS or value // 10**8 == 10):
        return _LAYOUTS.get(value)
    return parse_name(Layout, str(value))


def layout(value: str | int, tell: Tell) -> Layout:
    """Of a name or a number. Raises ValueError."""
    if (found := _layout(value)) is None:
        tell(f"The lab does not know the layout {value}: GENERAL stands in for it.")
    return found or Layout.GENERAL
