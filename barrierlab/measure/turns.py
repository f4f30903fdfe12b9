"""Times the open path and its baseline in turns, a little at a time, for as long as the window asks.

A burst is a few milliseconds of one path's frames. A round is one burst of each path. A run is the rounds
between two allocations of their resources. docs/measuring.md explains the method.
"""

import itertools
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass

from barrierlab.errors import LabError
from barrierlab.measure.plan import rounds
from barrierlab.measure.results import Time
from barrierlab.measure.tally import stand_in_notes, times_and_ticks
from barrierlab.path.model import Path
from barrierlab.runtime.worker.client import Worker, WorkerLost

OWN, BASELINE = 0, 1  # the worker's slots
BURST_SECONDS = 0.006
# The first runs are short, so that a verdict comes soon. Later ones are not: allocating idles the device.
_SHORT_RUNS, _SHORT_RUN_SECONDS, _RUN_SECONDS = 6, 0.08, 0.6


@dataclass(frozen=True)
class Burst:
    slot: int
    run: int
    round: int
    times: dict[Time, float]  # the typical frame's
    ticks: dict[Time, float | None]
    notes: tuple[str, ...]


class Turns:
    """Use it from the worker's thread. If the baseline cannot run, the open path is timed alone."""

    def __init__(self, path: Path, baseline: Path | None) -> None:
        self.paths = {OWN: path} if baseline is None else {OWN: path, BASELINE: baseline}
        self.baseline_problem: str | None = None
        self.stand_ins: tuple[str, ...] = ()  # notes on work that only stands for a program's
        self._runs = itertools.count()
        self._rounds = itertools.count()
        self._steps: Iterator[Burst | None] = iter(())
        self._pid: int | None = None
        self._slot = OWN  # that the worker is busy with
        self._counted = True

    def take(self, worker: Worker, seconds: float, counted: bool = True) -> list[Burst]:
        """Goes on for about that long, and for at least one request to the worker.

        Bursts that are not `counted` only keep the device's clocks up. They bring no run nearer its end.
        """
        self._counted = counted
        worker.machine()
        if worker.pid != self._pid:
            self._pid, self._steps = worker.pid, self._all_steps(worker)
        bursts, end = [], time.monotonic() + seconds
        try:
            for burst in self._steps:
                bursts += [burst] if burst and counted else []
                if time.monotonic() > end:
                    break
        except LabError as error:
            self._pid = None
            if self._slot == OWN or isinstance(error, WorkerLost):
                raise
            self.baseline_problem = str(error)
            del self.paths[BASELINE]
        return bursts

    def _all_steps(self, worker: Worker) -> Iterator[Burst | None]:
        """Yields after each request. Where a path lies in memory can change its time, so the paths also
        take turns at being allocated first."""
        slots, rng = list(self.paths), random.Random()
        self.stand_ins = tuple(dict.fromkeys(n for path in self.paths.values() for n in stand_in_notes(path)))
        for self._slot in slots:
            worker.load_timed(self.paths[self._slot], self._slot)
            yield None
        for order in rounds(slots, None, rng):
            worker.stop_timed()
            for self._slot in order:
                worker.start_timed(self._slot)
                yield None
            yield from self._run(worker, slots, rng)

    def _run(self, worker: Worker, slots: list[int], rng: random.Random) -> Iterator[Burst]:
        run = next(self._runs)
        left = _SHORT_RUN_SECONDS if run < _SHORT_RUNS else _RUN_SECONDS
        while left > 0:
            for order in rounds(slots, 2, rng):
                number = next(self._rounds)
                for self._slot in order:
                    began = time.monotonic()
                    burst = self._burst(worker, run, number)
                    left -= (time.monotonic() - began) * self._counted
                    yield burst

    def _burst(self, worker: Worker, run: int, round: int) -> Burst:
        timings = worker.burst(self._slot, BURST_SECONDS)
        times, ticks = times_and_ticks(timings, self.paths[self._slot])
        return Burst(self._slot, run, round, times, ticks, timings.notes)
