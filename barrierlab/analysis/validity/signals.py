"""Whether a signal on one queue follows a batch of another by a chain of stages."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.scopes import Form
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import Masks, SemaphoreUse

if TYPE_CHECKING:
    from barrierlab.analysis.validity.queues import Batch


def rest_on_stages(path: Path) -> bool:
    """Whether a semaphore is used again in a way that only the stages of other semaphores can order."""
    queues: defaultdict[str, list[str]] = defaultdict(list)
    submits = [step for step in path.all_steps if isinstance(step, ops.Submit) and not step.disabled]
    for step in submits:
        for use in step.signal:
            queues[use.semaphore].append(step.queue)
    return len({step.queue for step in submits}) > 1 and any(
        len(set(on)) > 1
        if path.semaphores[name].type == "timeline"
        else len(on) > 1 or path.semaphores[name].per == "path"
        for name, on in queues.items()
    )


def _first(use: SemaphoreUse) -> int:
    return scopes.first(Form.SIGNAL, int(use.stage), 0).stages


def _before_commands(batch: "Batch", stages: int) -> int:
    """The stages at the start of a batch from which its barriers lead on to these at its end."""
    sets: dict[str, list[int]] = defaultdict(list)
    for placed, _ in reversed(batch.items):
        step = placed.step
        if isinstance(step, ops.WaitEvent):
            sets[step.event].append(stages)
        entries: Iterable[Masks] = getattr(step, "barriers", None) or getattr(step, "dependencies", ())
        later = max(sets.pop(step.event, [0])) if isinstance(step, ops.SetEvent) else stages
        for entry in entries:
            if scopes.second(Form.BARRIER, int(entry.dst_stage), 0).stages & later:
                stages |= scopes.first(Form.BARRIER, int(entry.src_stage), 0).stages
    return stages


def chained(
    runs: Mapping[str, Sequence["Batch"]], earlier: "Batch", batch: "Batch", use: SemaphoreUse
) -> bool:
    """`use` is a signal of `batch`. `runs` holds each queue's batches, up to that one.

    A wait holds back a later signal only where their stages meet. A signal follows the signals of all earlier
    batches of its queue: #synchronization-signal-operation-order.
    """
    seen: dict[Batch, int] = {}
    todo = [(batch, _first(use))]
    while todo:
        batch, stages = todo.pop()
        if batch.queue == earlier.queue:
            if batch.number >= earlier.number:
                return True
        elif batch.waited_by_host.get(earlier.queue, 0) >= earlier.number:
            return True
        elif batch.follows(earlier) and stages & ~seen.get(batch, 0):
            seen[batch] = seen.get(batch, 0) | stages
            stages = _before_commands(batch, stages)
            for wait, source in batch.sources:
                if isinstance(source.step, ops.Submit) and (
                    scopes.second(Form.WAIT, int(wait.stage), 0).stages & stages
                ):
                    todo += ((source, _first(s)) for s in source.step.signal if s.semaphore == wait.semaphore)
            if batch.number > 1:
                previous = runs[batch.queue][batch.number - 2]
                assert isinstance(previous.step, ops.Submit)
                todo += [(previous, stages), *((previous, _first(s)) for s in previous.step.signal)]
    return False
