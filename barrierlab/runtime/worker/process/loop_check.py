"""Refuses a path whose own GLSL would have its loops cut short, since its bytes and times would be wrong."""

from collections.abc import Callable
from typing import Any

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.path.glsl import foreign_steps
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.worker.process.bench import Bench


class Endurance:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._passed: object = None  # an edit of barriers alone is not tried again

    def _check(self, path: Path) -> None:
        if not foreign_steps(path):
            return
        loop_flags = LoopFlags(path)
        program = self._bench.lower(loop_flags.path, hashed=True, loop_flags=loop_flags)
        steps = [step for step in path.all_steps if not isinstance(step, Barrier)]
        work = loop_flags.fitted, steps, path.buffers, path.images
        if not loop_flags.fitted or work == self._passed:
            return
        with Run(self._bench.device, program, ()) as run:
            run.start(self._bench.alive)
            run.frame()
            (data,) = run.read_back()
        emptied = loop_flags.emptied(data)
        if emptied and any(finding.kind.is_hazard for finding in analyze(path, waste=False).faults_as_stated):
            return  # the race may be what made the loop long
        for shader in emptied:
            raise BadInput(
                f"{shader.name} of {shader.place} loops more than {shader.fuel:,} times in one invocation, "
                "which is its share of a run's limit. Shorten its loops, or run fewer invocations."
            )
        self._passed = work

    def guarding(self, request: Callable[..., Any]) -> Callable[..., Any]:
        """`request` takes a path first."""

        def guarded(path: Path, *arguments: Any) -> Any:
            self._check(path)
            return request(path, *arguments)

        return guarded
