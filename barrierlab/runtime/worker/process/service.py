"""Answers the requests that a worker gets."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from barrierlab.errors import Unavailable
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.api import DEVICE_LOST, TIMEOUT, VulkanError
from barrierlab.runtime.worker.client import OtherMasks, WorkerLost
from barrierlab.runtime.worker.messages import Hashes, Machine, Validation, Verdict
from barrierlab.runtime.worker.process.bench import Bench
from barrierlab.runtime.worker.process.bursts import Bursts
from barrierlab.runtime.worker.process.channel import Channel
from barrierlab.runtime.worker.process.hashing import Hasher
from barrierlab.runtime.worker.process.live import Live
from barrierlab.runtime.worker.process.loop_check import LoopCheck
from barrierlab.runtime.worker.process.proof import layer_problem
from barrierlab.runtime.worker.process.reuse import LatestPath
from barrierlab.runtime.worker.process.timing import time_path
from barrierlab.runtime.worker.process.verdicts import Judge


class Service:
    def __init__(self, alive: Channel) -> None:
        self._alive = alive
        self._latest: LatestPath | None = None
        self._path = Path()  # of the last request that had one
        self._closers: list[Callable[[], None]] = []
        self._requests: dict[str, Callable[..., Any]] = {"start": self._start}

    def answer(self, method: str, arguments: tuple[Any, ...]) -> Any:
        if arguments and isinstance(first := arguments[0], Path | OtherMasks):
            self._path = first if isinstance(first, Path) else self._path.with_steps(first.steps)
            arguments = self._path, *arguments[1:]
        try:
            return self._requests[method](*arguments)
        except VulkanError as error:
            if error.result == TIMEOUT:
                raise WorkerLost(f"No swapchain image became free: {error}") from None
            if error.result == DEVICE_LOST:
                raise WorkerLost(f"The device was lost: {error}") from None
            raise Unavailable(str(error)) from None  # a class that the client can unpickle

    def _start(self, validation: Validation, wanted: str | None) -> Machine:
        bench = Bench(validation, wanted, self._alive)
        latest = self._latest = LatestPath(bench)
        judge, hasher, live, bursts = Judge(bench, latest), Hasher(bench, latest), Live(bench), Bursts(bench)
        guarded = LoopCheck(bench).guarding
        self._closers = [bursts.stop, live.close, latest.close, judge.close, bench.close]
        problem = bench.machine.layer_problem
        if validation != Validation.OFF and problem is None:
            problem = layer_problem(judge, validation, bench.machine.layer)

        def validate(path: Path, frames: int) -> Verdict:
            if problem or validation == Validation.OFF:
                raise Unavailable(problem or "Validation is off.")
            return judge.validate(path, frames)

        def hashes(path: Path, frames: int, contents: bool, poison_as: Path | None) -> Hashes:
            """A forced order may make a loop as long as it likes."""
            return (hasher.hashes if poison_as else guarded(hasher.hashes))(path, frames, contents, poison_as)

        def load(path: Path) -> None:
            bursts.stop()  # the device drops old pipelines only while no run is left
            live.load(path)

        def shut_down() -> tuple[str, ...]:
            self.close()
            return tuple(bench.instance.unheard)

        self._requests |= {
            "validate": guarded(validate),
            "hash": hashes,
            "time": guarded(lambda *arguments: time_path(bench, latest, hasher, *arguments)),
            "load": guarded(load),
            "show": live.show,
            "load_timed": guarded(bursts.load),
            "start_timed": bursts.start,
            "burst": bursts.burst,
            "stop_timed": bursts.stop,
            "shut_down": shut_down,
        }
        return replace(bench.machine, layer_problem=problem)

    def rest(self) -> None:
        """For when no request is waiting."""
        if self._latest:
            self._latest.get_ready()

    def close(self) -> None:
        while self._closers:
            self._closers.pop(0)()
