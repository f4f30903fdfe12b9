"""Keeps the latest path lowered, and its runs' resources alive, for as long as only its masks are edited.

A run on used resources must give the verdict and the bytes of one on fresh resources. So the device idles,
which ends every access that syncval knows of, and initial contents and layouts are written again. Semaphores,
events and a real swapchain are made anew. Resources are kept only if the layer reported nothing but hazards
while they were fresh: it has then seen each image start from its declared layout, whatever it was left in.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from barrierlab.analysis.compile.frame import steps_with_other_masks
from barrierlab.lowering.program import Lowering, Program
from barrierlab.lowering.values import Tag
from barrierlab.path.model import Path
from barrierlab.path.steps import Step
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.worker.process.bench import Bench

_MOST_KEPT_BYTES = 512 << 20  # for each purpose


def frames_by_run(program: Program, frames: int) -> list[range]:
    """A path that does not repeat starts again for each frame."""
    size = max(1, frames) if program.path.repeat else 1
    return [range(first, first + size) for first in range(0, frames, size)]


class LatestPath:
    """`facts` is for what follows from the serialized path, and is emptied when that changes."""

    def __init__(self, bench: Bench) -> None:
        self.facts: dict[str, Any] = {}
        self._bench = bench
        self._lowering: Lowering | None = None
        self._asked: tuple[Path, dict[str, Any]] = Path(), {}
        self._runs: dict[str, Run] = {}

    def program(self, path: Path, **options: Any) -> Program:
        """It is hashed. `options` are others of `Lowering`."""
        lowering, self._lowering, (old, old_options) = self._lowering, None, self._asked
        options = {name: value for name, value in options.items() if value}
        steps = steps_with_other_masks(old, path) if options == old_options else None
        if lowering and steps is not None and lowering.follow(steps):
            self._forget_facts(lowering.program, steps)
        else:
            self.close()
            lowering = self._bench.lowering(path, hashed=True, **options)
        self._lowering, self._asked = lowering, (path, options)
        self._bench.check(lowering.program)
        return lowering.program

    def _forget_facts(self, program: Program, edited: Sequence[Step]) -> None:
        """Only a barrier inside a pass keeps its masks when the path is serialized."""
        if any(program.compiled.items[step.id][0].inside for step in edited if not step.disabled):
            self.facts.clear()
            if run := self._runs.pop("reference", None):
                run.close()

    @contextmanager
    def run(
        self, program: Program, purpose: str | None, frames: range, total: int, extras: Collection[Tag] = ()
    ) -> Iterator[Run]:
        """A run that is not yet started, for these frames of `total`. With no purpose, it is always fresh."""
        bench, used = self._bench, self._runs.pop(purpose or "", None)
        if used and not program.restartable:
            used.close()
            used = None
        run, spoken = used or Run(bench.device_for(program), program, extras), bench.instance.spoken
        run.edit(program)
        bench.alive.report(lambda: f"frame {frames.start + max(1, run.frames):,} of {total:,}")
        with ExitStack() as closing:
            yield closing.enter_context(run)
            run.finish()
            is_small = run.made and run.made.resources.allocated <= _MOST_KEPT_BYTES
            if purpose and program.restartable and is_small and (used or bench.instance.spoken == spoken):
                if run.images and run.presents:
                    run.rewind()
                    run.images.close()
                    run.images = None
                closing.pop_all()
                self._runs[purpose] = run

    def get_ready(self) -> None:
        """Does ahead of the next edit what that would have to do first. A swapchain is made only then."""
        for run in self._runs.values():
            if run.images or not run.program.swapchains:
                run.prime(self._bench.alive)
                run.prepare()

    def close(self) -> None:
        self._lowering = None
        self.facts.clear()
        while self._runs:
            self._runs.popitem()[1].close()
