"""What a mask stands for: shorthands expanded, and the logical order of stages.

See #synchronization-pipeline-stages-masks and #synchronization-pipeline-stages-order. A shorthand covers the
stages of every extension. Words for users leave those out unless the mask names them: see `spelled_out`.
"""

from collections.abc import Iterable, Mapping
from functools import cache

from barrierlab.spec import overrides, tables
from barrierlab.spec.names import F, bits, core, members, table_row
from barrierlab.spec.tables import Access, Stage

FAMILIES = ("transfer", "compute", "graphics")  # each can run all that those before it can
# Video and optical-flow families need not take transfers. Those that a path uses for them are taken to.
_CAPABILITIES = {
    **{family: set(FAMILIES[: index + 1]) for index, family in enumerate(FAMILIES)},
    "video_decode": {"video_decode_khr", "transfer"},
    "video_encode": {"video_encode_khr", "transfer"},
    "optical_flow": {"optical_flow_nv", "transfer"},
}

CORE_STAGES = Stage(sum(core(Stage)))
CORE_ACCESSES = Access(sum(core(Access)))
_ENDS = int(Stage.TOP_OF_PIPE) | int(Stage.BOTTOM_OF_PIPE)


def _expanded(mask: int, shorthands: Mapping[F, int]) -> int:
    mask = int(mask)
    for shorthand, meaning in shorthands.items():
        if mask & shorthand._value_:
            mask = mask & ~shorthand._value_ | int(meaning)
    return mask


STAGE_SHORTHANDS = {
    shorthand: Stage(_expanded(meaning, tables.STAGE_EQUIVALENTS))
    for shorthand, meaning in tables.STAGE_EQUIVALENTS.items()
}
DEVICE = Stage(sum(members(Stage)) - sum((*STAGE_SHORTHANDS, Stage.ALL_COMMANDS, Stage.HOST, _ENDS)))
STAGE_SHORTHANDS[Stage.ALL_COMMANDS] = DEVICE

GRAPHICS = STAGE_SHORTHANDS[Stage.ALL_GRAPHICS]
TRANSFER = STAGE_SHORTHANDS[Stage.ALL_TRANSFER] & CORE_STAGES
# The shader stages outside ray tracing pipelines.
SHADERS = (
    STAGE_SHORTHANDS[Stage.PRE_RASTERIZATION_SHADERS]
    | Stage.PRE_RASTERIZATION_SHADERS
    | Stage.FRAGMENT_SHADER
    | Stage.COMPUTE_SHADER
)
FRAGMENT_TESTS = Stage.EARLY_FRAGMENT_TESTS | Stage.LATE_FRAGMENT_TESTS
FRAMEBUFFER_SPACE = FRAGMENT_TESTS | Stage.FRAGMENT_SHADER | Stage.COLOR_ATTACHMENT_OUTPUT

WRITES = Access(sum(access for access in members(Access) if "_WRITE" in str(access.name)))
_STAGES_OF = {
    access: int(stages) for access, stages in (tables.ACCESS_STAGES | overrides.ACCESS_STAGES).items()
}
ACCESS_SHORTHANDS = {
    shorthand: Access(meaning)
    for shorthand, meaning in (tables.ACCESS_EQUIVALENTS | overrides.ACCESS_EQUIVALENTS).items()
}
_EXACT = sum(_STAGES_OF) - sum(ACCESS_SHORTHANDS)
ACCESS_SHORTHANDS[Access.MEMORY_READ] = Access(_EXACT & ~int(WRITES))
ACCESS_SHORTHANDS[Access.MEMORY_WRITE] = Access(_EXACT & int(WRITES))


@cache
def named_stages(mask: Stage) -> Stage:
    """The real stages that a mask names. These, and no earlier or later ones, form its access scope."""
    named = _expanded(int(mask) & ~_ENDS, STAGE_SHORTHANDS)
    return Stage(named | sum(other for stage, other in overrides.STAGE_INCLUDES.items() if stage & named))


def spelled_out(mask: Stage) -> Stage:
    """As `named_stages`, but of the extensions' stages only those that stand in the mask."""
    return named_stages(mask) & (CORE_STAGES | mask)


@cache
def named_accesses(mask: Access) -> Access:
    included = sum(other for access, other in overrides.ACCESS_INCLUDES.items() if access & mask)
    return Access(_expanded(mask, ACCESS_SHORTHANDS) | included)


def _extended(mask: Stage, direction: int) -> int:
    """A shorthand in an order, such as ALL_TRANSFER, does not order its own members."""
    named = scope = int(named_stages(mask))
    for order in tables.PIPELINE_ORDERS.values():
        reached = 0
        for stage in order[::direction]:
            real = int(STAGE_SHORTHANDS.get(stage, stage))
            scope |= real if reached else 0
            reached |= real & named
    return scope


@cache
def first_scope(mask: Stage) -> Stage:
    """The stages that a source mask waits for: those it names, and logically earlier ones."""
    return Stage(_extended(mask, -1) | (int(DEVICE) if mask & Stage.BOTTOM_OF_PIPE else 0))


@cache
def second_scope(mask: Stage) -> Stage:
    """The stages that a destination mask holds back: those it names, and logically later ones."""
    return Stage(_extended(mask, 1) | (int(DEVICE) if mask & Stage.TOP_OF_PIPE else 0))


def can_occur(access: Access, stages: Stage, legacy: bool = False) -> bool:
    """Whether one access bit is valid with a stage mask."""
    if legacy and access & overrides.TILE_IMAGE_READS and stages & Stage.FRAGMENT_SHADER:
        return True
    return access not in _STAGES_OF or bool(_STAGES_OF[access] & int(named_stages(stages)))


def stages_of(access: Access) -> Stage:
    """The stages to suggest for an access: those of extensions only where it occurs in no other."""
    return Stage(_STAGES_OF[access] & int(CORE_STAGES) or _STAGES_OF[access])


def _pairs() -> Iterable[tuple[Stage, Access]]:
    """SHADER_READ is an access of its own where none of its members occurs, as in a build's inputs."""
    real = bits(DEVICE | Stage.HOST)
    for access, stages in _STAGES_OF.items():
        for member in bits(ACCESS_SHORTHANDS[access]) if access in ACCESS_SHORTHANDS else ():
            stages &= ~_STAGES_OF[member]
        yield from ((stage, access) for stage in real if stage._value_ & stages)


PAIRS = tuple(_pairs())  # each access that a command can make, with its stage


@cache
def access_scope(stages: Stage, accesses: Access) -> frozenset[tuple[Stage, Access]]:
    """Those of `PAIRS` that the two masks name."""
    real, exact = int(named_stages(stages)), int(named_accesses(accesses) | accesses)
    exact |= int(Access.SHADER_READ) if accesses & Access.MEMORY_READ else 0
    return frozenset(pair for pair in PAIRS if pair[0]._value_ & real and pair[1]._value_ & exact)


@cache
def supported_stages(family: str) -> Stage:
    """The stage bits that are valid on a kind of queue."""
    held = _CAPABILITIES[family]
    return Stage(sum(s for s in members(Stage) if held & set(tables.STAGE_QUEUES.get(s, held))))


@cache
def families_for(command: str) -> tuple[str, ...]:
    """The kinds of queue that can run a Vulkan command, simplest first. Empty for a data graph's."""
    needed = set(table_row(tables.COMMAND_QUEUES, command))
    return tuple(family for family, held in _CAPABILITIES.items() if held & needed)
