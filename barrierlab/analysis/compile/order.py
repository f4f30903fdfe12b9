"""An order of the submits in which no timeline wait comes before its signal."""

from collections import defaultdict
from collections.abc import Sequence

from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.model import Path


def _queue(step: ops.Step) -> str | None:
    return step.queue if isinstance(step, ops.Submit | ops.Present) else None


def signals_first(path: Path, ordered: Sequence[Placed]) -> list[Placed]:
    """Holds each submit back, with all that follows it on its queue, until its waits have their signals.

    One queue, or a host that idles after each submit, can run this order. `ordered` is in submission order.
    """
    promised = defaultdict[str, int](int)
    for placed in ordered:
        for use in placed.step.signal if isinstance(placed.step, ops.Submit) else ():
            promised[use.semaphore] = max(promised[use.semaphore], use.value or 0)
    reached = defaultdict[str, int](int)

    def is_ready(step: ops.Step) -> bool:
        waits = step.wait if isinstance(step, ops.Submit) else ()
        timelines = (use for use in waits if path.semaphores[use.semaphore].type == "timeline")
        return all(
            min(use.value or 0, promised[use.semaphore]) <= reached[use.semaphore] for use in timelines
        )

    result: list[Placed] = []
    held: dict[str | None, list[list[Placed]]] = {}
    batch: list[Placed] = []
    for placed in ordered:
        batch.append(placed)
        if placed.step.recorded:
            continue
        held.setdefault(_queue(placed.step), []).append(batch)
        batch = []
        while ready := next((line for line in held.values() if line and is_ready(line[0][-1].step)), None):
            result += ready.pop(0)
            for use in result[-1].step.signal if isinstance(result[-1].step, ops.Submit) else ():
                reached[use.semaphore] = max(reached[use.semaphore], use.value or 0)
    return result + [placed for line in held.values() for stuck in line for placed in stuck]
