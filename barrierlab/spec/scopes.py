"""What a mask stands for: shorthands expanded, and the logical order of stages.

See #synchronization-pipeline-stages-masks and #synchronization-pipeline-stages-order.
"""

from functools import cache, reduce
from itertools import product
from operator import or_

from barrierlab.spec.names import bits, members
from barrierlab.spec.tables import ACCESS_STAGES, STAGE_QUEUES, Access, Stage

GRAPHICS_ORDER = (
    Stage.DRAW_INDIRECT,
    Stage.INDEX_INPUT,
    Stage.VERTEX_ATTRIBUTE_INPUT,
    Stage.VERTEX_SHADER,
    Stage.TESSELLATION_CONTROL_SHADER,
    Stage.TESSELLATION_EVALUATION_SHADER,
    Stage.GEOMETRY_SHADER,
    Stage.EARLY_FRAGMENT_TESTS,
    Stage.FRAGMENT_SHADER,
    Stage.LATE_FRAGMENT_TESTS,
    Stage.COLOR_ATTACHMENT_OUTPUT,
)
COMPUTE_ORDER = (Stage.DRAW_INDIRECT, Stage.COMPUTE_SHADER)

GRAPHICS = reduce(or_, GRAPHICS_ORDER)
TRANSFER = Stage.COPY | Stage.BLIT | Stage.RESOLVE | Stage.CLEAR
DEVICE = GRAPHICS | TRANSFER | Stage.COMPUTE_SHADER
FRAGMENT_TESTS = Stage.EARLY_FRAGMENT_TESTS | Stage.LATE_FRAGMENT_TESTS
FRAMEBUFFER_SPACE = FRAGMENT_TESTS | Stage.FRAGMENT_SHADER | Stage.COLOR_ATTACHMENT_OUTPUT

STAGE_SHORTHANDS = {
    Stage.VERTEX_INPUT: Stage.INDEX_INPUT | Stage.VERTEX_ATTRIBUTE_INPUT,
    Stage.PRE_RASTERIZATION_SHADERS: reduce(or_, GRAPHICS_ORDER[3:7]),
    Stage.ALL_TRANSFER: TRANSFER,
    Stage.ALL_GRAPHICS: GRAPHICS,
    Stage.ALL_COMMANDS: DEVICE,
}

WRITES = reduce(or_, (access for access in members(Access) if str(access.name).endswith("_WRITE")))
_EXACT = [a for a in ACCESS_STAGES if a not in (Access.SHADER_READ, Access.SHADER_WRITE)]
ACCESS_SHORTHANDS = {
    Access.SHADER_READ: Access.SHADER_SAMPLED_READ | Access.SHADER_STORAGE_READ,
    Access.SHADER_WRITE: Access.SHADER_STORAGE_WRITE,
    Access.MEMORY_READ: reduce(or_, (access for access in _EXACT if not access & WRITES)),
    Access.MEMORY_WRITE: reduce(or_, (access for access in _EXACT if access & WRITES)),
}


@cache
def named_stages(mask: Stage) -> Stage:
    """The real stages that a mask names. These, and no earlier or later ones, form its access scope."""
    real = mask & ~(Stage.TOP_OF_PIPE | Stage.BOTTOM_OF_PIPE)
    return reduce(or_, (STAGE_SHORTHANDS.get(bit, bit) for bit in bits(real)), Stage.NONE)


@cache
def named_accesses(mask: Access) -> Access:
    return reduce(or_, (ACCESS_SHORTHANDS.get(bit, bit) for bit in bits(mask)), Access.NONE)


def _extended(mask: Stage, direction: int) -> Stage:
    named = scope = named_stages(mask)
    for order in (GRAPHICS_ORDER, COMPUTE_ORDER):
        reached = False
        for stage in order[::direction]:
            reached = reached or bool(stage & named)
            if reached:
                scope |= stage
    return scope


@cache
def first_scope(mask: Stage) -> Stage:
    """The stages that a source mask waits for: those it names, and logically earlier ones."""
    return _extended(mask, -1) | (DEVICE if mask & Stage.BOTTOM_OF_PIPE else Stage.NONE)


@cache
def second_scope(mask: Stage) -> Stage:
    """The stages that a destination mask holds back: those it names, and logically later ones."""
    return _extended(mask, 1) | (DEVICE if mask & Stage.TOP_OF_PIPE else Stage.NONE)


# #synchronization-access-types-supported has these at FRAGMENT_SHADER too, for tile images. Legacy calls go
# by that table. Those of synchronization2 have a rule for each access, which does not allow it.
TILE_IMAGE_READS = Access.COLOR_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_READ


def can_occur(access: Access, stages: Stage, legacy: bool = False) -> bool:
    """Whether one access bit is valid with a stage mask."""
    if legacy and access & TILE_IMAGE_READS and stages & Stage.FRAGMENT_SHADER:
        return True
    return access not in ACCESS_STAGES or bool(ACCESS_STAGES[access] & named_stages(stages))


@cache
def access_scope(stages: Stage, accesses: Access) -> frozenset[tuple[Stage, Access]]:
    """Every (stage, access) pair that the two masks name and that can occur."""
    pairs = product(bits(named_stages(stages)), bits(named_accesses(accesses)))
    return frozenset((stage, access) for stage, access in pairs if can_occur(access, stage))


@cache
def supported_stages(family: str) -> Stage:
    """The stage bits that are valid on a graphics, compute or transfer queue."""
    capabilities = ("graphics", "compute", "transfer")
    held = set(capabilities[capabilities.index(family) :])
    return Stage(sum(s for s in members(Stage) if held & set(STAGE_QUEUES.get(s, held))))
