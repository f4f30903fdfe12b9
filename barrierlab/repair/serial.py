"""Serializes a path fully, so that running it gives the right bytes."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from barrierlab.analysis.compile.schedule import signals_first
from barrierlab.analysis.compile.stream import Placed, walk
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.commands.synchronization import events_in
from barrierlab.path.features import features
from barrierlab.path.legacy import converted
from barrierlab.path.model import Path
from barrierlab.path.parts import FULL, Entry, Masks, SemaphoreUse
from barrierlab.spec.tables import Stage

_ON_DEVICE = {field: getattr(FULL, field) for field in Masks.model_fields} | {"dst_stage": Stage.ALL_COMMANDS}


def _full() -> ops.Barrier:
    return ops.Barrier(barriers=(FULL,))


def _transitions(step: ops.Step, entries: Sequence[Entry]) -> Iterator[ops.Step]:
    """Of a barrier's entries, only those that change a layout or an owner still matter."""
    if kept := tuple(entry.but(**_ON_DEVICE) for entry in entries if entry.transitions or entry.src_queue):
        yield ops.Barrier(id=step.id, barriers=kept)


def _dependencies(step: ops.BeginRenderPass) -> tuple[SubpassDependency, ...]:
    subpasses = range(max(1, len(step.subpasses)))
    every, graphics = SubpassDependency().but(**_ON_DEVICE), Stage.ALL_GRAPHICS
    return (
        *(dependency for dependency in step.dependencies if dependency.src == dependency.dst),
        *(every.but(dst=n, dst_stage=graphics) for n in subpasses),
        *(
            every.but(src=a, dst=b, src_stage=graphics, dst_stage=graphics)
            for a, b in combinations(subpasses, 2)
        ),
        *(every.but(src=n, dst="external", src_stage=graphics) for n in subpasses),
    )


def _at_every_stage(uses: tuple[SemaphoreUse, ...]) -> tuple[SemaphoreUse, ...]:
    return tuple(use.but(stage=Stage.ALL_COMMANDS) for use in uses)


def _serial(placed: Placed, sets: dict[str, ops.SetEvent]) -> Iterator[ops.Step]:
    step = placed.step
    if isinstance(step, ops.Submit):
        id = step.id or ops.new_id()
        yield _full()
        yield step.but(id=id, wait=_at_every_stage(step.wait), signal=_at_every_stage(step.signal))
        yield ops.WaitIdle()
    elif isinstance(step, ops.SetEvent):
        sets[step.event] = step
    elif not step.recorded and events_in(step):
        return
    elif not step.recorded or (placed.inside and step is not placed.inside.begin):
        if not isinstance(step, ops.WaitEvent):
            yield step
    elif isinstance(step, ops.Barrier | ops.WaitEvent):
        yield from _transitions(step, step.barriers if isinstance(step, ops.Barrier) else step.entries(sets))
    elif not isinstance(step, ops.ResetEvent):
        yield _full()
        yield (step.but(dependencies=_dependencies(step)) if isinstance(step, ops.BeginRenderPass) else step)


def serialized(path: Path) -> Path:
    """A full barrier goes before each command, and the device idles after each submit.

    No barrier can go inside a subpass, so conflicts between its draws remain.
    """
    path = converted(path, "sync2").but(features=tuple(sorted(features(path))))
    sections = [signals_first(path, walk(path, steps)) for steps in (path.setup, path.steps)]
    sets = {p.step.event: p.step for section in sections for p in section if isinstance(p.step, ops.SetEvent)}
    setup, steps = (
        tuple(step for placed in section for step in _serial(placed, sets)) for section in sections
    )
    return path.but(setup=setup, steps=steps)
