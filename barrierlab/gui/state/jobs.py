"""Work off the GUI thread. Every callback comes back on the GUI thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from barrierlab.errors import LabError

T = TypeVar("T")

_CLOSING_SECONDS = 3.0
_QUICK_SECONDS = 0.02


class Cancelled(Exception):
    """Unwinds work that nobody waits for any more."""


def _raise(error: BaseException) -> None:
    raise error


def _report_bug(bug: Exception, failed: Callable[[LabError], object]) -> None:
    """Whoever waits for the work must hear that it is over, and the traceback must not be lost."""
    try:
        failed(LabError(f"barrierlab has a bug here ({type(bug).__name__}: {bug})."))
    finally:
        raise bug


class Job(QObject):
    """`progress`, `check` and `on_cancel` are for the work, on its own thread."""

    progressed = Signal()
    finished = Signal()  # however it ended, and after its callback

    def __init__(self, title: str, parent: QObject) -> None:
        super().__init__(parent)
        self.title = title
        self.fraction: float | None = None
        self.text = ""
        self.cancelled = False
        self._interrupts: list[Callable[[], object]] = []
        self._told = 0.0

    def progress(self, fraction: float | None, text: str = "") -> None:
        """Cheap enough for an inner loop. Raises `Cancelled`, as `check` does."""
        self.check()
        news, self.fraction, self.text = text != self.text, fraction, text
        if news or time.monotonic() - self._told > 0.05:
            self._told = time.monotonic()
            self.progressed.emit()

    def check(self) -> None:
        if self.cancelled:
            raise Cancelled

    def on_cancel(self, interrupt: Callable[[], object]) -> None:
        """For what ends a blocking call, such as `Worker.kill`."""
        self._interrupts.append(interrupt)
        self.check()

    def cancel(self) -> None:
        self.cancelled = True
        for interrupt in self._interrupts:
            interrupt()


class Jobs(QObject):
    changed = Signal()  # `running`, or the progress of one of them
    failed = Signal(str, str)  # title and text, for a job with no `failed` callback of its own
    _posted = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.running: list[Job] = []
        self.closed = False
        self._threads: list[threading.Thread] = []
        self._holds = 0
        self._held: list[Callable[[], object]] = []
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def start(
        self,
        title: str,
        work: Callable[[Job], T],
        done: Callable[[T], object],
        failed: Callable[[LabError], object] | None = None,
    ) -> Job:
        """The status bar shows the job, with a Cancel button. A cancelled job calls neither callback."""
        job = Job(title, self)
        job.progressed.connect(self.changed)

        def finish(outcome: Callable[[], object]) -> None:
            if self._holds:
                self._held.append(partial(finish, outcome))
                return
            self.running.remove(job)
            try:
                if not job.cancelled:
                    outcome()
            finally:
                job.finished.emit()
                job.setParent(None)
                self.changed.emit()

        on_error = failed or (lambda error: self.failed.emit(title, str(error)))
        self.running.append(job)
        self.spawn(title, lambda: self.post(partial(finish, outcome_of(partial(work, job), done, on_error))))
        self.changed.emit()
        return job

    @contextmanager
    def held(self) -> Iterator[None]:
        """Jobs that end meanwhile report afterwards, so that none changes what a question is about."""
        self._holds += 1
        try:
            yield
        finally:
            self._holds -= 1
            waiting, self._held = self._held, []
            for finish in waiting:
                self.post(finish)

    def is_running(self, title: str) -> bool:
        return any(job.title == title and not job.cancelled for job in self.running)

    def spawn(self, name: str, target: Callable[[], object]) -> None:
        # Daemons, because a long analysis cannot be interrupted and must not keep the process alive.
        thread = threading.Thread(target=target, name=f"barrierlab {name}", daemon=True)
        self._threads = [*(known for known in self._threads if known.is_alive()), thread]
        thread.start()

    def post(self, call: Callable[[], object]) -> None:
        """From any thread: makes the call on the GUI thread, unless the window has closed by then."""
        if not self.closed:
            self._posted.emit(call)

    def close(self) -> None:
        self.closed = True
        for job in self.running:
            job.cancel()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self.closed:
            call()


def outcome_of(
    work: Callable[[], T], done: Callable[[T], object], failed: Callable[[LabError], object]
) -> Callable[[], object]:
    """Does the work, and returns the call that reports on it. That call raises any bug again."""
    try:
        return partial(done, work())
    except Cancelled:
        return lambda: None
    except LabError as error:
        return partial(failed, error)
    except Exception as error:
        return partial(_report_bug, error, failed)


@dataclass(eq=False)
class _Request:
    work: Callable[[], Callable[[], object]]
    outcome: Callable[[], object] = lambda: None
    over: threading.Event = field(default_factory=threading.Event)


class Latest:
    """For work that is redone at each edit: a new request evicts the waiting one, and only it answers."""

    def __init__(self, jobs: Jobs, name: str) -> None:
        self._jobs = jobs
        self._name = name
        self._newest: _Request | None = None
        self._running: _Request | None = None

    @property
    def busy(self) -> bool:
        return self._running is not None

    def request(
        self,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[LabError], object] = _raise,
        wait: bool = False,
    ) -> None:
        """With `wait`, work that takes about a display frame or less is answered before this returns."""
        request = self._newest = _Request(partial(outcome_of, work, done, failed))
        self._start()
        if wait and self._running is request and request.over.wait(_QUICK_SECONDS):
            self._finish(request)

    def cancel(self) -> None:
        self._newest = None

    def _start(self) -> None:
        if self._newest and not self._running and not self._jobs.closed:
            self._running = self._newest
            self._jobs.spawn(self._name, partial(self._work, self._running))

    def _work(self, request: _Request) -> None:
        request.outcome = request.work()
        request.over.set()
        self._jobs.post(partial(self._finish, request))

    def _finish(self, request: _Request) -> None:
        if request is self._running:
            self._running = None
            if request is self._newest:
                self._newest = None
                request.outcome()
            else:
                self._start()
