"""Legacy synchronization: what a step amounts to when it is issued through the Vulkan 1.0 calls."""

from collections.abc import Mapping
from functools import cache, reduce
from operator import or_
from typing import TypeVar, cast

from barrierlab.path.commands.synchronization import WITH_ENTRIES, HostWait, events_in
from barrierlab.path.features import features
from barrierlab.path.fields import Api
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks
from barrierlab.path.steps import Barrier, BeginRenderPass, ResetEvent, SetEvent, Step, Submit, WaitEvent
from barrierlab.spec.features import enabled_by
from barrierlab.spec.names import F, bits
from barrierlab.spec.overrides import STAGE_INCLUDES
from barrierlab.spec.scopes import ACCESS_SHORTHANDS, STAGE_SHORTHANDS, can_occur, spelled_out
from barrierlab.spec.tables import LEGACY_ACCESSES, LEGACY_STAGES, Access, Stage

S = TypeVar("S", bound=Step)
D = TypeVar("D", bound=Masks)

_PRE_RASTERIZATION = int(Stage.PRE_RASTERIZATION_SHADERS)
SYNC_STEPS = Barrier | SetEvent | WaitEvent | ResetEvent | Submit | BeginRenderPass


def _covering(mask: F, legacy: int, shorthands: Mapping[F, F]) -> F:
    """Each bit that the legacy calls lack gives way to their narrowest shorthand for it."""
    found = int(mask) & legacy
    for bit in bits(type(mask)(int(mask) & ~legacy)):
        wider = (short for short, meaning in shorthands.items() if short & legacy and bit & meaning)
        found |= int(min(wider, key=lambda short: shorthands[short].bit_count()))
    return type(mask)(found)


@cache
def legacy_stages(mask: Stage, empty: Stage = Stage.NONE) -> Stage:
    """The narrowest legacy mask that covers `mask`. Legacy calls take `empty` in place of NONE."""
    if mask & Stage.PRE_RASTERIZATION_SHADERS:
        mask = mask & ~Stage.PRE_RASTERIZATION_SHADERS | spelled_out(Stage.PRE_RASTERIZATION_SHADERS)
    for stage, included in STAGE_INCLUDES.items():
        mask = mask & ~included | stage if mask & included else mask
    return _covering(mask, LEGACY_STAGES, STAGE_SHORTHANDS) or empty


@cache
def legacy_accesses(mask: Access) -> Access:
    return _covering(mask, LEGACY_ACCESSES, ACCESS_SHORTHANDS)


def is_legacy(path: Path, step: Step) -> bool:
    return (step.__dict__.get("api", "sync2") or path.api) == "legacy"


def _widened(masks: D, src: Stage, dst: Stage) -> D:
    return masks.but(
        src_stage=legacy_stages(src, Stage.TOP_OF_PIPE),
        src_access=legacy_accesses(masks.src_access),
        dst_stage=legacy_stages(dst, Stage.BOTTOM_OF_PIPE),
        dst_access=legacy_accesses(masks.dst_access),
    )


def legacy_entries(entries: tuple[Entry, ...]) -> tuple[Entry, ...]:
    """A legacy call has one pair of stage masks, so each entry gets the union of them all."""
    src = reduce(or_, (entry.src_stage for entry in entries), Stage.NONE)
    dst = reduce(or_, (entry.dst_stage for entry in entries), Stage.NONE)
    return tuple(_widened(entry, src, dst) for entry in entries)


def with_mesh(path: Path, stages: Stage) -> Stage:
    """Legacy calls spell PRE_RASTERIZATION_SHADERS out, with the task and mesh stages that are enabled."""
    if not stages._value_ & _PRE_RASTERIZATION:
        return stages
    enabled = features(path)
    return stages | sum(
        s for s in (Stage.TASK_SHADER_EXT, Stage.MESH_SHADER_EXT) if enabled_by(s.name) in enabled
    )


def with_mesh_stages(path: Path, stated: tuple[D, ...]) -> tuple[D, ...]:
    if not any((masks.src_stage._value_ | masks.dst_stage._value_) & _PRE_RASTERIZATION for masks in stated):
        return stated
    return tuple(
        m.but(src_stage=with_mesh(path, m.src_stage), dst_stage=with_mesh(path, m.dst_stage)) for m in stated
    )


def as_issued(path: Path, step: S) -> S:
    """The step with the masks that the driver gets. Analysis and lowering both start from this."""
    if not is_legacy(path, step):
        return step
    if isinstance(step, WITH_ENTRIES):
        return cast(S, step.but(barriers=legacy_entries(with_mesh_stages(path, step.barriers))))
    if isinstance(step, ResetEvent):
        return step.but(stage=legacy_stages(step.stage, Stage.TOP_OF_PIPE))
    if isinstance(step, BeginRenderPass):
        stated = with_mesh_stages(path, step.dependencies)
        return step.but(dependencies=tuple(_widened(d, d.src_stage, d.dst_stage) for d in stated))
    if isinstance(step, Submit):
        return step.but(
            wait=tuple(
                use.but(stage=legacy_stages(with_mesh(path, use.stage), Stage.BOTTOM_OF_PIPE))
                for use in step.wait
            ),
            signal=tuple(use.but(stage=Stage.ALL_COMMANDS) for use in step.signal),
        )
    return step


def _modern_accesses(stages: Stage, accesses: Access) -> Access:
    """Drops what only a legacy call may name beside these stages. No command makes such an access."""
    lost = (
        bit for bit in bits(accesses) if can_occur(bit, stages, legacy=True) and not can_occur(bit, stages)
    )
    return accesses & ~reduce(or_, lost, Access.NONE)


def _modern(masks: D) -> D:
    return masks.but(
        src_stage=masks.src_stage & ~Stage.TOP_OF_PIPE,
        src_access=_modern_accesses(masks.src_stage, masks.src_access),
        dst_stage=masks.dst_stage & ~Stage.BOTTOM_OF_PIPE,
        dst_access=_modern_accesses(masks.dst_stage, masks.dst_access),
    )


def converted(path: Path, api: Api) -> Path:
    """The path with every step on one API. Its dependencies stay the same or, for legacy, widen.

    An event keeps its API where the other has no such wait: a legacy one cannot give several events barriers
    of their own, and one of synchronization2 cannot differ from its set. Nor does a legacy set make writes
    available for a host that waits for it.
    """
    waits = (step for step in path.all_steps if isinstance(step, WaitEvent))
    if api == "legacy":
        kept = {event for wait in waits if wait.also and not wait.barriers for event in wait.events}
        kept |= {step.event for step in path.all_steps if isinstance(step, HostWait) and step.event}
    else:
        kept = {event for wait in waits if wait.barriers and is_legacy(path, wait) for event in wait.events}

    def convert(step: Step) -> Step:
        if not isinstance(step, SYNC_STEPS):
            return step
        if not kept.isdisjoint(events_in(step)):
            return step.but(api=step.api or path.api)
        issued = as_issued(path, step.but(api="legacy") if api == "legacy" else step).but(api=None)
        if api == "sync2" and is_legacy(path, step):
            if isinstance(issued, WITH_ENTRIES):
                return issued.but(barriers=tuple(map(_modern, issued.barriers)))
            if isinstance(issued, BeginRenderPass):
                return issued.but(dependencies=tuple(map(_modern, issued.dependencies)))
        return issued

    return path.but(api=api, setup=tuple(map(convert, path.setup)), steps=tuple(map(convert, path.steps)))
