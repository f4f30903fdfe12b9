"""Runs a path under the layer, with none of the lab's plumbing between frames."""

import contextlib

from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.errors import Unavailable
from barrierlab.lowering.program import Program
from barrierlab.lowering.values import Tag
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.gpu.surfaces import Surface, headless_surface, hidden_surface
from barrierlab.runtime.gpu.swapchain import Swapchains, can_present
from barrierlab.runtime.worker.messages import Validation, Verdict
from barrierlab.runtime.worker.process.attribution import Messages
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.reuse import LatestPath, frames_by_run


class Judge:
    def __init__(self, bench: Bench, latest: LatestPath) -> None:
        self._bench, self._latest = bench, latest
        self._surfaces: list[Surface | None] = []

    def _new_surface(self) -> Surface | None:
        """One that nobody sees, so that acquire and present are real."""
        bench = self._bench
        main = bench.device.queues(Path())[ops.MAIN_QUEUE].family
        for make in (headless_surface, hidden_surface):
            with contextlib.suppress(Unavailable):
                surface = make(bench.instance)
                if can_present(bench.device, surface, [main]):
                    return surface
                surface.close()
        return None

    def _swapchains(self, program: Program) -> Swapchains | None:
        count = len(program.swapchains)
        self._surfaces += [self._new_surface() for _ in range(count - len(self._surfaces))]
        surfaces = [surface for surface in self._surfaces if surface][:count]
        with contextlib.suppress(Unavailable):
            if 0 < count == len(surfaces):
                return Swapchains.on(self._bench.device_for(program), surfaces, program)
        return None

    def _watch(self, run: Run, frames: int, messages: Messages) -> None:
        bench = self._bench
        bench.instance.listener = lambda said: messages.add(
            said, run.step, run.made.names if run.made else {}
        )
        try:
            run.start(bench.alive)
            for _ in range(frames):
                run.frame()
                bench.alive()
            run.finish()
        finally:
            bench.instance.listener = None

    def validate(self, path: Path, frames: int) -> Verdict:
        bench, messages, stood_in = self._bench, Messages(path), False
        program = self._latest.program(path)
        for numbers in frames_by_run(program, frames):
            with self._latest.run(program, "verdict", numbers, frames, [Tag.LABEL]) as run:
                run.images = run.images or self._swapchains(run.program)
                stood_in |= bool(program.swapchains) and not run.presents
                self._watch(run, len(numbers), messages)
        calls = [s for s in path.steps if isinstance(s, ops.WITH_ENTRIES) and not s.disabled]
        calls = [step for step in calls if step.barriers or not isinstance(step, ops.WaitEvent)]
        entries = sum(len(step.barriers) for step in calls)
        unchecked = self._unchecked(program, frames, stood_in)
        return Verdict(bench.validation, frames, messages.folded(), len(calls), entries, unchecked)

    def _unchecked(self, program: Program, frames: int, stood_in: bool) -> tuple[str, ...]:
        if self._bench.validation != Validation.SYNC:
            return ("Synchronization not checked: only syncval looks for hazards.",)
        path, found = program.path, [RunGap.NO_SURFACE] * stood_in
        if path.repeat and 1 < path.frames_in_flight >= frames:
            found.append(RunGap.TOO_SHORT)
        return (*found, *self._bench.folding(program)[:1])

    def close(self) -> None:
        for surface in filter(None, self._surfaces):
            surface.close()
