"""The scopes of each kind of dependency, as plain integers: flag arithmetic is too slow for the search.

An execution scope is a stage mask. An access scope has one bit for each (stage, access) pair that can occur.
"""

from enum import IntEnum, auto
from functools import cache
from typing import NamedTuple

from barrierlab.path.legacy import legacy_accesses, legacy_stages
from barrierlab.path.parts import Masks
from barrierlab.spec import scopes
from barrierlab.spec.names import bits, members
from barrierlab.spec.tables import Access, Stage

DEVICE = int(scopes.DEVICE)
GRAPHICS = int(scopes.GRAPHICS)
TRANSFER = int(scopes.TRANSFER)
FRAMEBUFFER = int(scopes.FRAMEBUFFER_SPACE)
HOST = int(Stage.HOST)
ALL_COMMANDS = int(Stage.ALL_COMMANDS)
ALL_AS_SOURCE = int(Stage.ALL_COMMANDS | Stage.BOTTOM_OF_PIPE)
ALL_AS_DESTINATION = int(Stage.ALL_COMMANDS | Stage.TOP_OF_PIPE)
CORE = int(scopes.CORE_STAGES)

# Where two dependencies chain although no pipeline stage links them. Each is a bit beyond the stages.
_BEYOND = int(max(members(Stage))) << 1
_SUBMITTED = _BEYOND  # all that a queue does follows its submit
_FENCED = _BEYOND << 1  # and precedes its fence
_WAITED = _BEYOND << 2  # a semaphore wait at ALL_COMMANDS holds back barriers, whatever their source
_SIGNALLED = _BEYOND << 3  # a signal at ALL_COMMANDS waits for barriers, whatever their destination
_BEFORE_ACQUIRE = _BEYOND << 4  # only ALL_COMMANDS orders these two: #synchronization-queue-transfers
_AFTER_RELEASE = _BEYOND << 5
_TOP = _BEYOND << 6  # between barriers: ALL_COMMANDS, then NONE
_BOTTOM = _BEYOND << 7  # NONE, then ALL_COMMANDS
# BUILD holds the copies of acceleration structures, but ALL_TRANSFER only with rayTracingMaintenance1. So
# that stage chains only where one side names it, which implies the feature.
_STRUCTURE_COPY = int(Stage.ACCELERATION_STRUCTURE_COPY_KHR)
_COPY_NAMED_BEFORE, _COPY_NAMED_AFTER = _BEYOND << 8, _BEYOND << 9
EVERYTHING = (_BEYOND << 10) - 1
CHAINING = EVERYTHING & ~_STRUCTURE_COPY
CERTAIN = CHAINING & ~(_TOP | _BOTTOM)  # the spec leaves open whether these two chain

# Core pairs get the low bits, so that most access scopes are small integers.
_PAIRS = sorted(
    ((int(stage), int(access)) for stage, access in scopes.PAIRS),
    key=lambda pair: (bool(pair[0] & ~CORE or pair[1] & ~int(scopes.CORE_ACCESSES)), pair),
)
PAIR_BITS = {pair: 1 << index for index, pair in enumerate(_PAIRS)}
HOST_READ = PAIR_BITS[HOST, int(Access.HOST_READ)]
HOST_WRITE = PAIR_BITS[HOST, int(Access.HOST_WRITE)]
_ANY_ACCESS = int(Access.MEMORY_READ | Access.MEMORY_WRITE)

_MAINTENANCE1 = (
    (int(Stage.ACCELERATION_STRUCTURE_COPY_KHR), int(Stage.ACCELERATION_STRUCTURE_BUILD_KHR)),
    (int(Access.SHADER_BINDING_TABLE_READ_KHR), int(Access.SHADER_READ)),
)

FIELDS = ("src_stage", "src_access", "dst_stage", "dst_access")


class Bits(NamedTuple):
    """The four masks. A signal has only `src_stage`, and a wait only `dst_stage`."""

    src_stage: int = 0
    src_access: int = 0
    dst_stage: int = 0
    dst_access: int = 0

    @staticmethod
    def of(masks: Masks) -> "Bits":
        return _as_integers(masks.src_stage, masks.src_access, masks.dst_stage, masks.dst_access)

    def flag(self, field: int) -> Stage | Access:
        return Access(self[field]) if field % 2 else Stage(self[field])

    def with_field(self, field: int, value: int) -> "Bits":
        return Bits._make((*self[:field], value, *self[field + 1 :]))

    def union(self, other: "Bits") -> "Bits":
        return Bits(self[0] | other[0], self[1] | other[1], self[2] | other[2], self[3] | other[3])

    def without(self, other: "Bits") -> "Bits":
        return Bits(self[0] & ~other[0], self[1] & ~other[1], self[2] & ~other[2], self[3] & ~other[3])

    def masks(self) -> Masks:
        return Masks(
            src_stage=Stage(self.src_stage),
            src_access=Access(self.src_access),
            dst_stage=Stage(self.dst_stage),
            dst_access=Access(self.dst_access),
        )


@cache
def _as_integers(*masks: int) -> Bits:
    return Bits(*map(int, masks))


class Form(IntEnum):  # hashed as an integer, which is quick
    BARRIER = auto()
    EVENT = auto()
    RELEASE = auto()
    ACQUIRE = auto()
    SUBPASS = auto()
    IMPLICIT = auto()
    SELF = auto()  # a subpass self-dependency, which only allows barriers
    RESET = auto()
    SIGNAL = auto()
    WAIT = auto()


class Scope(NamedTuple):
    """One side of a dependency."""

    stages: int = 0
    pairs: int = 0


def each_bit(mask: int) -> list[int]:
    found = []
    while mask:
        found.append(mask & -mask)
        mask &= mask - 1
    return found


@cache
def named(stages: int) -> int:
    return int(scopes.named_stages(Stage(stages)))


@cache
def named_accesses(accesses: int) -> int:
    return int(scopes.named_accesses(Access(accesses)))


def spelled_out(stages: int) -> int:
    """The stages of a mask that advice may name: none of an extension that a shorthand only covers."""
    return named(stages) & (CORE | stages)


def same_meaning(field: int, a: int, b: int) -> bool:
    """Whether two values of a field of `Bits` are equal, but for extensions that neither names."""
    meaning, known = (named_accesses, int(scopes.CORE_ACCESSES)) if field % 2 else (named, CORE)
    return not (meaning(a) ^ meaning(b)) & (known | a | b)


@cache
def earlier(stages: int) -> int:
    return int(scopes.first_scope(Stage(stages))) & DEVICE


@cache
def later(stages: int) -> int:
    return int(scopes.second_scope(Stage(stages))) & DEVICE


@cache
def pairs(stages: int, accesses: int) -> int:
    return sum(PAIR_BITS[pair] for pair in scopes.access_scope(Stage(stages), Access(accesses)))


@cache
def possible_accesses(stages: int, legacy: bool = False) -> int:
    return sum(int(access) for access in members(Access) if scopes.can_occur(access, Stage(stages), legacy))


@cache
def in_pipeline_order(stages: int) -> tuple[int, ...]:
    return tuple(int(stage) for stage in bits(Stage(stages)))


def portable(masks: Bits, named: Bits = Bits()) -> Bits:  # noqa: B008
    """For advice. Unless `named` already, the bits of rayTracingMaintenance1 give way to older ones."""
    for field, mask in enumerate(masks):
        newer, older = _MAINTENANCE1[field % 2]
        if mask & newer & ~named[field] or (mask & newer and mask & older):
            masks = masks.with_field(field, mask & ~newer | older)
    return masks


@cache
def as_legacy(masks: Bits) -> Bits:
    return Bits(
        int(legacy_stages(Stage(masks.src_stage))),
        int(legacy_accesses(Access(masks.src_access))),
        int(legacy_stages(Stage(masks.dst_stage))),
        int(legacy_accesses(Access(masks.dst_access))),
    )


def _with_copy_links(scope: int, mask: int, own: int, other: int) -> int:
    return scope | (own if mask & _STRUCTURE_COPY else 0) | (other if scope & _STRUCTURE_COPY else 0)


@cache
def first(form: Form, stages: int, accesses: int) -> Scope:
    whole = stages & ALL_AS_SOURCE
    awaited = _with_copy_links(earlier(stages), stages, _COPY_NAMED_AFTER, _COPY_NAMED_BEFORE)
    if form is Form.ACQUIRE:
        return Scope(_SUBMITTED | _BEFORE_ACQUIRE)
    if form is Form.SIGNAL:  # its access scope is all accesses: #synchronization-semaphores-signaling
        rest = _SIGNALLED | _AFTER_RELEASE | _BOTTOM if whole else 0
        return Scope(awaited | _SUBMITTED | rest, pairs(earlier(stages), _ANY_ACCESS))
    rest = _AFTER_RELEASE | _BOTTOM if whole else 0
    return Scope(awaited | _SUBMITTED | _WAITED | _TOP | rest, pairs(stages, accesses))


@cache
def second(form: Form, stages: int, accesses: int) -> Scope:
    whole = stages & ALL_AS_DESTINATION
    held = _with_copy_links(later(stages), stages, _COPY_NAMED_BEFORE, _COPY_NAMED_AFTER)
    if form is Form.RELEASE:
        return Scope(_FENCED | _AFTER_RELEASE)
    if form is Form.WAIT:
        rest = (_WAITED | _BEFORE_ACQUIRE if whole else 0) | (_BOTTOM if stages else 0)
        return Scope(held | _FENCED | rest, pairs(later(stages), _ANY_ACCESS))
    rest = _BEFORE_ACQUIRE | _TOP if whole else 0
    return Scope(held | _FENCED | _SIGNALLED | _BOTTOM | rest, pairs(stages, accesses))


@cache
def framebuffer_local(dst_stages: int) -> int:
    """The stages that BY_REGION holds back only pixel by pixel: #synchronization-framebuffer-regions."""
    others = named(dst_stages) & ~FRAMEBUFFER | dst_stages & ALL_AS_DESTINATION
    return later(dst_stages) & ~later(others)


NOTHING = Scope()
ALL_WORK = Scope(EVERYTHING, pairs(DEVICE, _ANY_ACCESS))  # before a fence, or after a submit
BEFORE_SUBMIT = Scope(HOST, pairs(HOST, _ANY_ACCESS))  # #synchronization-submission-host-writes
BEFORE_HOST_SIGNAL = Scope(HOST)  # it only orders execution
AFTER_HOST_WAIT = Scope(HOST)  # it makes nothing visible to the host: #synchronization-fences-signaling
