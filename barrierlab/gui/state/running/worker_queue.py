"""Drives a worker process from a thread, through a queue in which a new request evicts the stale one."""

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple, TypeVar

from PySide6.QtCore import QObject, QTimer

from barrierlab.errors import LabError
from barrierlab.gui.state.jobs import Jobs, outcome_of
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation

T = TypeVar("T")

# How long a request that nobody waits for may hold up the next. About what a new worker costs.
_PATIENCE_SECONDS = 3.0
_GRACE_SECONDS = 1.0
_KILL_ATTEMPTS = 20


class Setup(NamedTuple):
    """A request with another setup than the last gets a new worker."""

    validation: Validation
    device: str | None
    restarts: int


class _Request(NamedTuple):
    setup: Setup
    work: Callable[[Worker], Any]
    done: Callable[[Any], object]
    failed: Callable[[LabError], object]


class WorkerQueue(QObject):
    """Only the newest request is answered."""

    def __init__(self, jobs: Jobs, name: str, parent: QObject) -> None:
        super().__init__(parent)
        self._jobs = jobs
        self._wanted: _Request | None = None
        self._wake = threading.Condition()
        self._waiting: _Request | None = None
        self._running: tuple[_Request, float] | None = None
        self._ended: _Request | None = None
        self._answers = deque[Callable[[], object]]()
        self._closing = False
        self._worker: Worker | None = None
        self._watch = QTimer(self, interval=500)
        self._watch.timeout.connect(self._evict)
        self._watch.start()
        self._thread = threading.Thread(target=self._serve, name=f"barrierlab {name}", daemon=True)
        self._thread.start()

    @property
    def pid(self) -> int | None:
        worker = self._worker
        return worker.pid if worker else None

    @property
    def busy(self) -> bool:
        return self._wanted is not None or self._running is not None

    def _is_busy(self) -> bool:
        return self.busy

    @property
    def working(self) -> bool:
        return self._running is not None

    def request(
        self,
        setup: Setup,
        work: Callable[[Worker], T],
        done: Callable[[T], object],
        failed: Callable[[LabError], object],
    ) -> None:
        if self._jobs.large_path:  # sending it to the worker is work too
            self._jobs.priority.watch(self._is_busy)
        with self._wake:
            self._wanted = self._waiting = _Request(setup, work, done, failed)
            self._wake.notify()

    def post_part(self, call: Callable[[], object]) -> bool:
        """For the running work: makes a call on the GUI thread, ahead of its answer. False: nobody waits."""
        assert self._running
        request = self._running[0]
        self._post(lambda: request is self._wanted and call())
        return request is self._wanted

    def wait(self, seconds: float) -> None:
        """Answers the request here and now, if it ends that soon."""
        with self._wake:
            self._wake.wait_for(lambda: self._wanted is None or self._wanted is self._ended, seconds)
        self._deliver()

    def _post(self, call: Callable[[], object]) -> None:
        self._answers.append(call)
        self._jobs.post(self._deliver)

    def _deliver(self) -> None:
        while self._answers:
            self._answers.popleft()()

    def cancel(self) -> None:
        with self._wake:
            self._wanted = self._waiting = None

    def begin_closing(self) -> None:
        self._watch.stop()
        with self._wake:
            self._closing, self._wanted, self._waiting = True, None, None
            self._wake.notify()

    def finish_closing(self) -> None:
        self._thread.join(_GRACE_SECONDS)
        for _ in range(_KILL_ATTEMPTS):  # a process that is just being started cannot be killed yet
            if self._thread.is_alive() and self._worker:
                self._worker.kill()
                self._thread.join(0.2)

    def _evict(self) -> None:
        with self._wake:
            if self._running and self._worker:
                request, since = self._running
                if request is not self._wanted and time.monotonic() - since > _PATIENCE_SECONDS:
                    self._worker.kill()

    def _next(self) -> _Request | None:
        with self._wake:
            self._wake.wait_for(lambda: self._waiting or self._closing)
            request, self._waiting = self._waiting, None
            return request

    def _serve(self) -> None:
        setup = None
        while request := self._next():
            if self._worker is None or request.setup != setup:
                if self._worker:
                    self._worker.close()
                setup = request.setup
                self._worker = Worker(setup.validation, setup.device, pause=self._jobs.priority.give_way)
            outcome = outcome_of(
                partial(self._run, self._worker, request), request.done, request.failed, self._jobs
            )
            with self._wake:
                self._running, self._ended = None, request
                self._post(partial(self._answer, request, outcome))
                self._wake.notify_all()
        if self._worker:
            self._worker.close()

    def _run(self, worker: Worker, request: _Request) -> Any:
        machine = worker.machine()  # not timed with the request, or edits in a row could prevent the start
        if machine.device.software:  # it draws on every core, and the window would wait its turn
            worker.lower_priority()
        with self._wake:
            if request is not self._wanted:
                return None
            self._running = (request, time.monotonic())
        with self._jobs.priority.taking_turns(urgent=False) if self._jobs.large_path else nullcontext():
            return request.work(worker)

    def _answer(self, request: _Request, outcome: Callable[[], object]) -> None:
        if request is self._wanted:
            self._wanted = None
            outcome()
