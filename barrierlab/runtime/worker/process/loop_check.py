"""Refuses a path whose own GLSL would have its loops cut short, since its bytes and times would be wrong."""

from collections.abc import Callable
from typing import Any

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.shaders.loop_limit import LIMIT_HIT
from barrierlab.lowering.shaders.own import own_glsl
from barrierlab.path.glsl import foreign_steps
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier
from barrierlab.runtime.gpu.run import Run
from barrierlab.runtime.worker.process.bench import Bench


class LoopCheck:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._passed: object = None  # an edit of barriers alone is not tried again

    def _check(self, path: Path) -> None:
        if not foreign_steps(path):
            return
        steps = [step for step in path.all_steps if not isinstance(step, Barrier)]
        if (work := (own_glsl(path), steps, path.buffers, path.images)) == self._passed:
            return
        flags = LoopFlags(path)
        program, data = self._bench.lower(flags.path, hashed=True, loop_flags=flags), b""
        if flags.fitted:
            with Run(self._bench.device_for(program), program, ()) as run:
                run.start(self._bench.alive)
                run.frame()
                (data,) = run.read_back()
        for offset, complaint in flags.complaints():
            if data.startswith(LIMIT_HIT.to_bytes(4, "little"), offset):
                if any(finding.kind.is_hazard for finding in analyze(path, waste=False).faults_as_stated):
                    return  # the race may be what made the loop long
                raise BadInput(complaint)
        self._passed = work

    def guarding(self, request: Callable[..., Any]) -> Callable[..., Any]:
        """`request` takes a path first."""

        def guarded(path: Path, *arguments: Any) -> Any:
            self._check(path)
            return request(path, *arguments)

        return guarded
