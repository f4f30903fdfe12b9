"""The validation layer's time for one frame of a path: recording and submitting it, with syncval on.

python -m benchmarks.layer_time PATH...

Objects and pipelines exist already, the calls are replayed by the compiled loop, and the device is idle.
Debug labels, timestamps, waiting for the frame and resetting its command pool are left out.
"""

import os
import pathlib
import pickle
import subprocess
import sys
import tempfile
from dataclasses import replace

from barrierlab.errors import Unavailable
from barrierlab.lowering.recording import START_CLOCK, STOP_CLOCK
from barrierlab.lowering.values import Tag
from barrierlab.machine.environment import worker_environment
from barrierlab.path.model import Path
from barrierlab.path.presets import open_path
from barrierlab.runtime.worker.messages import Validation
from barrierlab.runtime.worker.process.channel import Channel

_UNDER_THE_LAYER = "--under-the-layer"
_WAITS = ("vkWait", "vkDeviceWaitIdle", "vkQueueWaitIdle", "lab")


def layer_seconds(path: Path, frames: int = 5) -> list[float]:
    """One value for each of `frames`, after one for each frame in flight has warmed the layer."""
    with tempfile.TemporaryDirectory() as home:
        ran = subprocess.run(
            [sys.executable, pathlib.Path(__file__).resolve(), _UNDER_THE_LAYER],
            input=pickle.dumps((path, frames)),
            capture_output=True,
            cwd=home,
            env=worker_environment(Validation.SYNC, home),
        )
    if ran.returncode:
        raise Unavailable(ran.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return [float(word) for word in ran.stdout.splitlines()[-1].split()]


def _under_the_layer(path: Path, frames: int) -> list[float]:
    from barrierlab.runtime.gpu.run import Run
    from barrierlab.runtime.worker.process.bench import Bench

    with open(os.devnull, "wb") as nowhere:
        bench = Bench(Validation.SYNC, None, Channel(nowhere, surfaces=False))
        if bench.machine.layer_problem:
            raise Unavailable(bench.machine.layer_problem)
        program, calls = bench.lower(path), [START_CLOCK]
        for made in (made for made in program.frame if made.tag not in (Tag.LABEL, Tag.TIMING)):
            calls += [STOP_CLOCK, made, START_CLOCK] if made.function.startswith(_WAITS) else [made]
        timed = replace(program, frame=(*calls, STOP_CLOCK), stamps=())
        with Run(bench.device, timed, [Tag.TIMING]) as run:
            run.start(bench.alive)
            for _ in range(path.frames_in_flight + frames):
                run.frame()
                run.finish()
            return [frame.record_ns / 1e9 for frame in run.measured[-frames:]]


if __name__ == "__main__":
    if sys.argv[1:] == [_UNDER_THE_LAYER]:
        sys.stdout.write("\n" + " ".join(map(str, _under_the_layer(*pickle.load(sys.stdin.buffer)))))
    else:
        for name in sys.argv[1:]:
            taken = " ".join(f"{1000 * seconds:.2f}" for seconds in sorted(layer_seconds(open_path(name))))
            sys.stdout.write(f"{name}: {taken} ms\n")
