"""One worker process, behind blocking calls. It is restarted whenever it has died."""

import contextlib
import io
import logging
import os
import pickle
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import IO, Any, NamedTuple, Self, TypeVar

from barrierlab.analysis.compile.frame import steps_with_other_masks
from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.errors import LabError, Unavailable
from barrierlab.machine.environment import worker_environment
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.path.steps import Step
from barrierlab.runtime.worker.messages import (
    Hashes,
    Machine,
    Shown,
    Timings,
    Validation,
    Verdict,
)

T = TypeVar("T")

NO_SURFACES = "--no-surfaces"
HOME_PREFIX = "barrierlab-worker-"
SILENCE_SECONDS = 30.0
PROGRESS_SECONDS = 10.0  # a request that takes longer logs how far it is, this often
_NICER_BY = 10
_DOING = {"validate": "Running under the layer", "hash": "Hashing", "time": "Timing"}
_log = logging.getLogger(__name__)


class Alive(NamedTuple):
    """The worker is still at its request."""

    progress: str  # such as "frame 3 of 100"; empty before the first


class SurfaceCall(NamedTuple):
    """The worker is about to try this function on a surface or a swapchain. None: it has returned."""

    function: str | None


class OtherMasks(NamedTuple):
    """Stands for a request's path: the last one that was sent, with these steps in place of its own."""

    steps: list[Step]


class WorkerLost(Unavailable):
    """The worker crashed, hung or lost its device. The next call starts a new one."""


class _SurfaceCrash(WorkerLost):
    def __init__(self, text: str, function: str = "") -> None:
        super().__init__(text)
        self.function = function


@dataclass
class _Process:
    popen: "subprocess.Popen[bytes]"
    log: IO[bytes]
    home: tempfile.TemporaryDirectory[str]
    requests: "queue.SimpleQueue[bytes | None]"
    replies: "queue.SimpleQueue[Any]"
    threads: list[threading.Thread]
    killed: bool = False
    path: Path | None = None  # the last that it was sent


class _Pausing(io.BytesIO):
    """Pickle writes here about every 64 KB."""

    def __init__(self, pause: Callable[[], object]) -> None:
        super().__init__()
        self._pause = pause

    def write(self, data: Any, /) -> int:
        self._pause()
        return super().write(data)


def _send(requests: "queue.SimpleQueue[bytes | None]", pipe: IO[bytes]) -> None:
    """On a thread of its own, because a write to a stopped process blocks."""
    with contextlib.suppress(OSError), pipe:
        while (request := requests.get()) is not None:
            pipe.write(request)
            pipe.flush()


def _receive(pipe: IO[bytes], replies: "queue.SimpleQueue[Any]") -> None:
    with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError), pipe:
        while True:
            replies.put((pickle.load(pipe),))
    replies.put(None)


class Worker:
    """Use it from one thread at a time. Only `kill` and `pid` are safe from any other.

    Every call raises a `LabError` whose text is for the user: `Refused` for a path that is not
    submitted, `BadInput` for a shader that does not compile or a run past the limits, `Unavailable` for
    what this machine lacks, and `WorkerLost`.

    Some drivers crash on every surface, as NVIDIA's does on an X server without GLX. After one such crash
    the call is made again, and from then on stand-in images and read-back frames replace all surfaces.
    """

    def __init__(
        self,
        validation: Validation = Validation.SYNC,
        device: str | None = None,
        silence_seconds: float = SILENCE_SECONDS,
        pause: Callable[[], object] = lambda: None,
    ) -> None:
        """`device` is an index or part of a name. A worker that is silent for too long counts as hung.

        `pause` is called often while a large path is packed for sending, which holds the GIL.
        """
        self._pause = pause
        self.validation = validation
        self._device = device
        self.silence_seconds = silence_seconds
        self.surface_crash: str | None = None  # the function in which the driver crashed
        self._process: _Process | None = None
        self._machine: Machine | None = None
        self._showing: Path | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind and not issubclass(kind, Exception):  # Ctrl+C does not wait for the frame
            self.kill()
        self.close()

    @property
    def pid(self) -> int | None:
        process = self._process
        return process.popen.pid if process else None

    def machine(self) -> Machine:
        """Starts the process if there is none. That proves the layer, where one was asked for."""
        if self._machine is None:
            self._process = self._spawn()
            try:
                self._machine = self._exchange("start", self.validation, self._device)
            except LabError:
                self.close()
                raise
        assert self._machine
        return self._machine

    def validate(self, path: Path, frames: int) -> Verdict:
        """Runs the path from its initial state. Raises `Unavailable` unless the layer is proven."""
        verdict: Verdict = self._call("validate", path, frames)
        if self.surface_crash and RunGap.NO_SURFACE in verdict.unchecked:
            why = f"The driver crashed in {self.surface_crash}, so the lab does not present on this device."
            return replace(verdict, unchecked=(*verdict.unchecked, why))
        return verdict

    def hash(self, path: Path, frames: int, contents: bool = False, poison_as: Path | None = None) -> Hashes:
        """`contents` asks for the bytes too. `poison_as` poisons what that other path produces."""
        hashes: Hashes = self._call("hash", path, frames, contents, poison_as)
        return hashes

    def time(self, path: Path, frames: int, per_step: bool = False) -> Timings:
        """One run from fresh resources. `per_step` puts timestamps around every step."""
        timings: Timings = self._call("time", path, frames, per_step)
        return timings

    def load_timed(self, path: Path, slot: int) -> None:
        """Lowers a path for `burst`. The slot keeps it for as long as this process lives."""
        self._call("load_timed", path, slot)

    def start_timed(self, slot: int) -> None:
        """Gives the slot's path fresh resources, until `stop_timed` or until another path is shown."""
        self._call("start_timed", slot)

    def burst(self, slot: int, seconds: float) -> Timings:
        """Times frames back to back for about that long, after some that warm the device."""
        timings: Timings = self._call("burst", slot, seconds)
        return timings

    def stop_timed(self) -> None:
        self._call("stop_timed")

    def show(self, path: Path, window: int | None, extent: tuple[int, int], view: Ref | None = None) -> Shown:
        """Runs one live frame into a native window.

        The run goes on from call to call while `path` is the same object. `extent` is the window's, in
        pixels. `view` chooses what is shown; by default it is what the path presents or last writes.
        """

        def call() -> Shown:
            self.machine()
            if path is not self._showing:
                self._showing = None
                self._exchange("load", path)
                self._showing = path
            shown: Shown = self._exchange("show", window, extent, view)
            return shown

        shown = self._surviving_surfaces(call)
        if self.surface_crash:
            return replace(shown, caption=f"{shown.caption}: the driver crashed on a surface")
        return shown

    def leaks(self) -> tuple[str, ...]:
        """Ends the worker. Returns the layer's errors about the lab's own calls and left-over objects."""
        found: tuple[str, ...] = self._call("shut_down")
        self.close()
        return found

    def lower_priority(self) -> None:
        """Below this process's, for all the driver's threads. Windows favours the active window by itself."""
        if sys.platform != "win32" and self.pid:
            with contextlib.suppress(OSError):  # it has ended, or someone has lowered it further
                os.setpriority(os.PRIO_PGRP, self.pid, os.nice(0) + _NICER_BY)

    def kill(self) -> None:
        """Ends the process at once. A call that is under way raises `WorkerLost`."""
        if process := self._process:
            process.killed = True
            process.popen.kill()

    def close(self) -> None:
        self._end(grace_seconds=3)

    def _call(self, method: str, *arguments: Any) -> Any:
        def call() -> Any:
            self.machine()
            return self._exchange(method, *arguments)

        return self._surviving_surfaces(call)

    def _surviving_surfaces(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except _SurfaceCrash as crash:
            self.surface_crash = crash.function
        try:
            return call()
        except WorkerLost:
            self.surface_crash = None  # it was not the surface, then
            raise

    def _spawn(self) -> _Process:
        # It holds no layer settings file. Windows may hold on to it for a moment after the worker has gone.
        home = tempfile.TemporaryDirectory(prefix=HOME_PREFIX, ignore_cleanup_errors=True)
        environment = worker_environment(self.validation, home.name)
        log = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        popen = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "barrierlab.runtime.worker.process",
                *[NO_SURFACES] * bool(self.surface_crash),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            cwd=home.name,
            env=environment,
            process_group=0,  # Ctrl+C is for the client, even while the worker is starting
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),  # the same on Windows
        )
        process = _Process(popen, log, home, queue.SimpleQueue(), queue.SimpleQueue(), [])
        process.threads = [
            threading.Thread(target=_send, args=(process.requests, popen.stdin), daemon=True),
            threading.Thread(target=_receive, args=(popen.stdout, process.replies), daemon=True),
        ]
        for thread in process.threads:
            thread.start()
        return process

    def _exchange(self, method: str, *arguments: Any) -> Any:
        process = self._process
        assert process
        if arguments and isinstance(path := arguments[0], Path):
            steps = steps_with_other_masks(process.path, path) if process.path else None
            process.path = path
            arguments = path if steps is None else OtherMasks(steps), *arguments[1:]
        request = _Pausing(self._pause)
        pickle.dump((method, arguments), request)
        process.requests.put(request.getvalue())
        began = told = time.monotonic()
        trying: str | None = None
        while True:
            try:
                received = process.replies.get(timeout=self.silence_seconds)
            except queue.Empty:
                self._end(grace_seconds=0)
                raise WorkerLost(
                    f"The Vulkan worker process hung for {self.silence_seconds:g} s and was ended."
                ) from None
            if received is None:
                text = f"The worker crashed{self._end(grace_seconds=1)}"
                raise _SurfaceCrash(text, trying) if trying and not process.killed else WorkerLost(text)
            (reply,) = received
            if isinstance(reply, WorkerLost):
                self._end(grace_seconds=0)
            if isinstance(reply, LabError):
                raise reply
            if isinstance(reply, SurfaceCall):
                trying = reply.function
            elif not isinstance(reply, Alive):
                return reply
            elif (now := time.monotonic()) - told >= PROGRESS_SECONDS:
                told, doing = now, _DOING.get(method, "Working")
                _log.info("%s for %.0f s: %s.", doing, now - began, reply.progress or "preparing the frame")

    def _end(self, grace_seconds: float) -> str:
        """Returns how the process ended, to finish a sentence."""
        process, self._process, self._machine, self._showing = self._process, None, None, None
        if process is None:
            return "."
        process.requests.put(pickle.dumps(("close", ())))
        process.requests.put(None)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.popen.wait(grace_seconds)
        process.popen.kill()
        status = process.popen.wait()
        for thread in process.threads:
            thread.join()
        with process.log, process.home:
            process.log.seek(0)
            last_words = process.log.read().decode(errors="replace").strip().rpartition("\n")[2]
        how = f"signal {-status}" if status < 0 else f"exit status {status if status < 256 else hex(status)}"
        return f" ({how}): {last_words[:300]}" if last_words else f" ({how})."
