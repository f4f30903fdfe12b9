"""Times the frames of a run. Now and then an untimed frame is poisoned and read back."""

import statistics
import time
from collections import Counter
from collections.abc import Sequence

from barrierlab.lowering.program import Program
from barrierlab.lowering.steps import Stamps
from barrierlab.lowering.values import Tag
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.replay import COMPILED
from barrierlab.runtime.gpu.run import Measured, Run
from barrierlab.runtime.worker.messages import StepTime, Timings
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.hashing import Hasher, digest
from barrierlab.runtime.worker.process.reuse import LatestPath, frames_by_run

_TIMED_BETWEEN_HASHES = 100


class Ruler:
    """Turns a run's timestamps into microseconds. It subtracts only within one submit."""

    def __init__(self, bench: Bench, program: Program) -> None:
        self._stamps = program.stamps
        self._tick_us = bench.machine.device.timestamp_period / 1000
        self._masks = {
            name: (1 << q.timestamp_bits) - 1 for name, q in bench.device.queues(program.path).items()
        }

    def _since_start(self, ticks: list[int], stamps: Stamps, query: int) -> float:
        """Negative for a step that began while earlier submits were still finishing."""
        mask = self._masks[stamps.queue]
        half = (mask + 1) // 2
        return (((ticks[query] - ticks[stamps.first] + half) & mask) - half) * self._tick_us

    def gpu_us(self, frames: Sequence[Measured]) -> tuple[float, ...]:
        return tuple(
            sum((frame.ticks[s.last] - frame.ticks[s.first]) & self._masks[s.queue] for s in self._stamps)
            * self._tick_us
            for frame in frames
            if frame.ticks
        )

    def steps(self, frames: Sequence[Measured]) -> tuple[StepTime, ...]:
        ticks = [frame.ticks for frame in frames if frame.ticks]

        def median(stamps: Stamps, query: int) -> float:
            return max(0.0, statistics.median(self._since_start(each, stamps, query) for each in ticks))

        return tuple(
            StepTime(step, submit, stamps.queue, median(stamps, query), median(stamps, query + 1))
            for submit, stamps in enumerate(self._stamps if ticks else ())
            for step, query in stamps.steps
        )


def timing_notes(bench: Bench, program: Program) -> tuple[str, ...]:
    python = ("Record time includes Python: the compiled loop was not built.",) * (not COMPILED)
    return bench.folding(program) + python


def _schedule(program: Program, frames: int) -> list[str]:
    """What each frame is for. After the device has idled, a flight of frames is left untimed."""
    if not program.path.repeat:
        return ["timed"] * frames + ["hashed"] * bool(program.hashed)
    plan: list[str] = []
    for done in range(0, frames, _TIMED_BETWEEN_HASHES):
        plan += ["untimed"] * program.path.frames_in_flight * bool(program.hashed or not done)
        plan += ["timed"] * min(_TIMED_BETWEEN_HASHES, frames - done) + ["hashed"] * bool(program.hashed)
    return plan


def _run(
    bench: Bench, run: Run, plan: Sequence[str], frame_us: list[float], hashes: list[str]
) -> list[Measured]:
    run.start(bench.alive)
    run.prepare()
    last = time.perf_counter_ns()
    for purpose in plan:
        run.frame(poison=purpose == "hashed")
        if not run.program.path.repeat:
            run.finish()
        now = time.perf_counter_ns()
        if purpose == "timed":
            frame_us.append((now - last) / 1000)
        elif purpose == "hashed":
            hashes.append(digest(run.program.path, run.read_back()))
        last = now
        bench.alive()
    run.finish()
    return [frame for frame in run.measured if plan[frame.frame] == "timed"]


def time_path(
    bench: Bench, latest: LatestPath, hasher: Hasher, path: Path, frames: int, per_step: bool
) -> Timings:
    program = latest.program(path, per_step=per_step)
    plan = _schedule(program, frames)
    measured: list[Measured] = []
    frame_us: list[float] = []
    hashes: list[str] = []
    for numbers in frames_by_run(program, len(plan)):
        with latest.run(program, None, numbers, len(plan), [Tag.TIMING]) as run:
            measured += _run(bench, run, plan[numbers.start : numbers.stop], frame_us, hashes)
    right = hasher.right(program, {number for number, purpose in enumerate(plan) if purpose == "hashed"})
    wrong = None if isinstance(right, str) else sum(a != b.hash for a, b in zip(hashes, right, strict=True))
    ruler = Ruler(bench, program)
    stand_in = ("A stand-in image replaced the swapchain, so nothing was presented.",) * bool(
        program.acquires
    )
    return Timings(
        record_us=tuple(frame.record_ns / 1000 for frame in measured),
        gpu_us=ruler.gpu_us(measured),
        frame_us=tuple(frame_us),
        notes=stand_in + timing_notes(bench, program),
        hashes=dict(Counter(hashes)),
        wrong_hashes=wrong,
        steps=ruler.steps(measured),
    )
