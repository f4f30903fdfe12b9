"""Reads other programs' stages, accesses and layouts, and replaces those of extensions by core ones.

An import has a draw or a dispatch in place of an extension's command, so the stages of its barriers must
follow, or the chains through them would break.
"""

from collections.abc import Callable
from functools import cache, lru_cache

from barrierlab.path.parts import Masks
from barrierlab.spec.names import bits, core, members, parse_mask, parse_name, without_vendor
from barrierlab.spec.scopes import CORE_ACCESSES, CORE_STAGES, can_occur
from barrierlab.spec.tables import LAYOUT_NUMBERS, Access, Layout, Stage

# Takes a sentence on what was approximated.
Tell = Callable[[str], None]

# ALL_COMMANDS stands in for the others.
_STAND_INS = {
    Stage.COMMAND_PREPROCESS_EXT: Stage.DRAW_INDIRECT,
    Stage.CONDITIONAL_RENDERING_EXT: Stage.DRAW_INDIRECT,
    Stage.TASK_SHADER_EXT: Stage.VERTEX_SHADER,
    Stage.MESH_SHADER_EXT: Stage.VERTEX_SHADER,
    Stage.TRANSFORM_FEEDBACK_EXT: Stage.VERTEX_SHADER,
    Stage.CLUSTER_CULLING_SHADER_HUAWEI: Stage.VERTEX_SHADER,
    Stage.FRAGMENT_SHADING_RATE_ATTACHMENT_KHR: Stage.EARLY_FRAGMENT_TESTS,
    Stage.FRAGMENT_DENSITY_PROCESS_EXT: Stage.EARLY_FRAGMENT_TESTS,
    Stage.SUBPASS_SHADER_HUAWEI: Stage.FRAGMENT_SHADER,
    Stage.RAY_TRACING_SHADER_KHR: Stage.COMPUTE_SHADER,
    Stage.ACCELERATION_STRUCTURE_BUILD_KHR: Stage.COMPUTE_SHADER,
    Stage.ACCELERATION_STRUCTURE_COPY_KHR: Stage.COMPUTE_SHADER,
    Stage.MICROMAP_BUILD_EXT: Stage.COMPUTE_SHADER,
    Stage.INVOCATION_MASK_HUAWEI: Stage.COMPUTE_SHADER,
}
_LAYOUTS = {number: layout for layout, number in LAYOUT_NUMBERS.items()}


@lru_cache(maxsize=4096)
def stage_bit(name: str) -> int:
    """Of a C name, or one without its prefix. Raises ValueError."""
    return int(parse_mask(Stage, name))


@lru_cache(maxsize=4096)
def access_bit(name: str) -> int:
    return int(parse_mask(Access, name))


def _beyond(mask: int, known: Stage | Access) -> dict[int, str]:
    """The other bits of a mask, with their names. One that is newer than the registry has only a number."""
    names = {int(bit): without_vendor(str(bit.name)) for bit in members(type(known))}
    return {1 << n: names.get(1 << n, hex(1 << n)) for n in range(64) if (mask & ~int(known)) >> n & 1}


@lru_cache(maxsize=4096)
def _stages(mask: int) -> tuple[Stage, tuple[str, ...]]:
    found, told = Stage(mask & int(CORE_STAGES)), []
    for bit, name in _beyond(mask, CORE_STAGES).items():
        stand_in = _STAND_INS.get(Stage(bit), Stage.ALL_COMMANDS)
        found |= stand_in
        told.append(f"The lab cannot run the stage {name}: {stand_in.name} stands in for it.")
    return found, tuple(told)


def stages(mask: int, tell: Tell) -> Stage:
    found, told = _stages(mask)
    for sentence in told:
        tell(sentence)
    return found


@lru_cache(maxsize=4096)
def _scope(stage_mask: int, access_mask: int) -> tuple[Stage, Access, tuple[str, ...]]:
    stage, told = _stages(stage_mask)
    access = Access(access_mask & int(CORE_ACCESSES))
    dropped = list(_beyond(access_mask, CORE_ACCESSES).values())
    if told:  # an access that was valid through the extension's stage may not be through the stand-in
        unfit = [bit for bit in bits(access) if not can_occur(bit, stage)]
        dropped += [str(bit.name) for bit in unfit]
        access = Access(int(access) & ~sum(unfit))
    return (
        stage,
        access,
        (*told, *(f"The access {name} of an extension is left out of masks." for name in dropped)),
    )


def masks(src_stage: int, src_access: int, dst_stage: int, dst_access: int, tell: Tell) -> Masks:
    source, target = _scope(src_stage, src_access), _scope(dst_stage, dst_access)
    for sentence in source[2] + target[2]:
        tell(sentence)
    return _masks(*source[:2], *target[:2])


@lru_cache(maxsize=4096)
def _masks(src_stage: Stage, src_access: Access, dst_stage: Stage, dst_access: Access) -> Masks:
    return Masks(src_stage=src_stage, src_access=src_access, dst_stage=dst_stage, dst_access=dst_access)


@cache
def _layout(value: str | int) -> Layout | None:
    """None for the number of an extension that is newer than the registry."""
    if isinstance(value, int) and (value in _LAYOUTS or value // 10**8 == 10):
        return _LAYOUTS.get(value)
    return parse_name(Layout, str(value))


def layout(value: str | int, tell: Tell) -> Layout:
    """Of a name or a number. Raises ValueError."""
    found = _layout(value)
    if found is not None and found in core(Layout):
        return found
    tell(f"The lab cannot run the layout {found or value}: GENERAL stands in for it.")
    return Layout.GENERAL
