"""Times short bursts of frames for the window's graphs. They are lowered and run as a campaign's are."""

import time
from collections import defaultdict

from barrierlab.lowering.program import Program
from barrierlab.lowering.values import Tag
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.worker.messages import Timings
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.reuse import LatestPath
from barrierlab.runtime.worker.process.timing import Ruler, timing_notes

_WARMING_SHARE = 0.3  # of a burst: caches are cold, and the device has just run something else or nothing


class Bursts:
    """Holds several paths with their resources, each in a numbered slot."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._programs: dict[int, Program] = {}
        self._latest = defaultdict[int, LatestPath](lambda: LatestPath(bench))
        self._runs: dict[int, Run] = {}

    def load(self, path: Path, slot: int) -> None:
        self._programs[slot] = self._latest[slot].program(path)

    def start(self, slot: int) -> None:
        """Gives the path fresh resources."""
        if old := self._runs.pop(slot, None):
            old.close()
        run = Run(self._bench.device_for(self._programs[slot]), self._programs[slot], [Tag.TIMING])
        try:
            run.start(self._bench.alive)
            run.prepare()
        except Exception:
            with run:  # closes it, unless the device is lost
                raise
        self._runs[slot] = run

    def burst(self, slot: int, seconds: float) -> Timings:
        """Runs frames back to back for about that long, and returns the times of the later ones."""
        program = self._programs[slot]
        if self._runs[slot].frames and not program.path.repeat:
            self.start(slot)
        run = self._runs[slot]
        if program.path.repeat:
            self._frames(run, _WARMING_SHARE * seconds)
            frame_us = self._frames(run, (1 - _WARMING_SHARE) * seconds)
            run.finish()
        else:
            frame_us = self._lone_frame(run)
        measured, run.measured = run.measured[-len(frame_us) :], []
        return Timings(
            record_us=tuple(frame.record_ns / 1000 for frame in measured),
            gpu_us=Ruler(self._bench, program).gpu_us(measured),
            frame_us=tuple(frame_us),
            notes=timing_notes(self._bench, program),
        )

    def _frames(self, run: Run, seconds: float) -> list[float]:
        """The time from each frame to the next. It runs whole sets of frames in flight, and at least one."""
        frame_us: list[float] = []
        began = last = time.perf_counter()
        while not frame_us or last - began < seconds:
            for _ in range(run.program.path.frames_in_flight):
                run.frame()
                now = time.perf_counter()
                frame_us.append((now - last) * 1e6)
                last = now
            self._bench.alive()
        return frame_us

    def _lone_frame(self, run: Run) -> list[float]:
        began = time.perf_counter()
        run.frame()
        run.finish()
        return [(time.perf_counter() - began) * 1e6]

    def stop(self) -> None:
        """Frees the resources of every slot."""
        while self._runs:
            self._runs.popitem()[1].close()
