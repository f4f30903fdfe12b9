"""Which stage and access masks go together, and on which queues. Cheap enough to ask per checkbox."""

from collections.abc import Iterator
from functools import cache, reduce
from operator import or_

from barrierlab.analysis.validity.log import Problem, either
from barrierlab.path.parts import Masks
from barrierlab.spec.names import bits, mask_text, members
from barrierlab.spec.overrides import ACCESS_RULES
from barrierlab.spec.scopes import FRAMEBUFFER_SPACE, can_occur, named_stages, stages_of, supported_stages
from barrierlab.spec.tables import Access, Stage

# With those of legacy barriers, event waits and subpass dependencies, which have one rule for all accesses.
_ACCESS_NUMBERS = frozenset({*ACCESS_RULES.values(), *(f"0{n}" for n in range(2815, 2821)), "00868", "00869"})
STAGE_NOT_ON_QUEUE = "stage-not-on-queue"  # where no VUID says so
ACCESS_NOT_IN_STAGE = "access-not-in-stage"
SIDES = {"src": "source", "dst": "destination"}


@cache
def valid_accesses(stages: Stage, legacy: bool = False) -> Access:
    """The access bits that may stand beside a stage mask."""
    return reduce(
        or_, (access for access in members(Access) if can_occur(access, stages, legacy)), Access.NONE
    )


@cache
def stray_accesses(stages: Stage, accesses: Access, legacy: bool = False) -> tuple[Access, ...]:
    return bits(accesses & ~valid_accesses(stages, legacy))


@cache
def stray_stages(stages: Stage, family: str) -> Stage:
    return stages & ~supported_stages(family)


def masks_valid(masks: Masks, family: str = "graphics", legacy: bool = False) -> bool:
    """Access against stage, and stage against queue family, for a barrier entry or a subpass dependency."""
    return not (
        stray_accesses(masks.src_stage, masks.src_access, legacy)
        or stray_accesses(masks.dst_stage, masks.dst_access, legacy)
        or stray_stages(masks.src_stage, family)
        or stray_stages(masks.dst_stage, family)
    )


def side_of(masks: Masks, side: str) -> tuple[Stage, Access]:
    return (masks.src_stage, masks.src_access) if side == "src" else (masks.dst_stage, masks.dst_access)


def access_rule(struct: str, side: str, access: Access) -> str:
    """The rule that a stray access breaks in a structure of synchronization2."""
    number = ACCESS_RULES.get(access)
    return f"{struct}-{side}AccessMask-{number}" if number else ACCESS_NOT_IN_STAGE


def is_stray_access(rule: str) -> bool:
    """Whether a finding's rule is one against an access that cannot occur in the stages beside it."""
    return rule == ACCESS_NOT_IN_STAGE or rule.rpartition("-")[2] in _ACCESS_NUMBERS


def access_text(access: Access, stages: Stage, side: str) -> str:
    homes = stages_of(access)
    where = "a shader stage" if homes & Stage.VERTEX_SHADER else either([str(s.name) for s in bits(homes)])
    return (
        f"has {access.name} as a {SIDES[side]} access, which does not occur in its {SIDES[side]} stages "
        f"({mask_text(stages)}). Add {where}, or drop the access."
    )


def queue_problems(rule: str, stages: Stage, family: str, resource: str | None = None) -> Iterator[Problem]:
    if stray := stray_stages(stages, family):
        text = f"names {mask_text(stray)}, which a {family} queue does not have. Name only its own stages."
        yield Problem(rule, text, resource)


def names_framebuffer_space(stages: Stage) -> bool:
    return bool(stages & FRAMEBUFFER_SPACE)


def beyond_framebuffer_space(stages: Stage) -> bool:
    return bool(
        named_stages(stages) & ~FRAMEBUFFER_SPACE or stages & (Stage.TOP_OF_PIPE | Stage.BOTTOM_OF_PIPE)
    )
