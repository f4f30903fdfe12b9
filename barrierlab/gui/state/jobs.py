"""Work off the GUI thread. Every callback comes back on the GUI thread."""

import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from barrierlab.errors import LabError
from barrierlab.gui.state.disposal import free_abandoned, take_apart
from barrierlab.gui.state.priority import GuiPriority
from barrierlab.path.model import Path
from barrierlab.progress import Cancelled, reporting_to

T = TypeVar("T")

_LARGE_STEPS = 200  # past this, work in the background would be felt in the window
_CLOSING_SECONDS = 3.0
_QUICK_SECONDS = 0.02
_UNLISTED_MS = 500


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

    def report(self, what: str, done: int, total: int) -> None:
        """Listens to `barrierlab.progress`."""
        self.progress(done / total if total else None, what)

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
        self.edits = 0
        self.large_path = False
        self._threads: list[threading.Thread] = []
        self._holds = 0
        self._held: list[Callable[[], object]] = []
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)
        self.priority = GuiPriority(self)

    def note_edit(self, steps: int) -> None:
        self.edits, self.large_path = self.edits + 1, steps > _LARGE_STEPS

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

        def listen(what: str, done: int, total: int) -> None:
            self.priority.give_way()
            job.report(what, done, total)

        def run() -> None:
            with reporting_to(listen):
                outcome = outcome_of(partial(work, job), done, on_error, self)
            self.post(partial(finish, outcome))

        on_error = failed or (lambda error: self.failed.emit(title, str(error)))
        self.running.append(job)
        self.spawn(title, run, takes_turns=True)
        self.changed.emit()
        return job

    def promise(
        self,
        name: str,
        work: Callable[[], T],
        done: Callable[[T], object],
        failed: Callable[[LabError], object],
    ) -> Callable[[], None]:
        """Starts work that must not be cancelled. The call that is returned waits until it has reported."""
        outcomes: list[Callable[[], object]] = []

        def finish() -> None:
            with self.priority.gui_waiting():
                thread.join()
            if outcomes:
                outcomes.pop()()

        def run() -> None:
            with reporting_to(lambda *_: self.priority.give_way()):
                outcomes.append(outcome_of(work, done, failed, self))
            self.post(finish)

        thread = self.spawn(name, run, takes_turns=True)
        return finish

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

    def freed_in_pieces(self, owner: T, path: Path) -> T:
        """From any thread. `owner` was made of `path`, and its attributes must not lead back to it."""
        if len(path.all_steps) > _LARGE_STEPS:
            weakref.finalize(owner, self._free, vars(owner)).atexit = False
        return owner

    def _free(self, attributes: dict[str, object]) -> None:
        stack = [(value, 0) for value in attributes.values()]
        attributes.clear()
        self.post(partial(self.spawn, "disposal", partial(take_apart, stack, self.priority.give_way), True))

    def is_running(self, title: str) -> bool:
        return any(job.title == title and not job.cancelled for job in self.running)

    def spawn(
        self, name: str, target: Callable[[], object], takes_turns: bool = False, urgent: bool = False
    ) -> threading.Thread:
        def run() -> None:
            with self.priority.taking_turns(urgent) if takes_turns else nullcontext():
                target()

        # Daemons: work that reports no progress cannot be interrupted, and must not keep the process alive.
        thread = threading.Thread(target=run, name=f"barrierlab {name}", daemon=True)
        self._threads = [*(known for known in self._threads if known.is_alive()), thread]
        if takes_turns:
            self.priority.watch(thread.is_alive)
        thread.start()
        return thread

    def post(self, call: Callable[[], object]) -> None:
        """From any thread: makes the call on the GUI thread, unless the window has closed by then."""
        if not self.closed:
            self._posted.emit(call)

    def close(self) -> None:
        self.closed = True
        self.priority.stop()
        for job in self.running:
            job.cancel()
        deadline = time.monotonic() + _CLOSING_SECONDS
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    def _deliver(self, call: Callable[[], object]) -> None:
        if not self.closed:
            call()


def outcome_of(
    work: Callable[[], T], done: Callable[[T], object], failed: Callable[[LabError], object], jobs: Jobs
) -> Callable[[], object]:
    """Does the work, and returns the call that reports on it. That call raises any bug again."""
    try:
        return partial(done, work())
    except Cancelled as cancelled:
        free_abandoned(cancelled, jobs.priority.give_way)
        return lambda: None
    except LabError as error:
        return partial(failed, error)
    except Exception as error:
        return partial(_report_bug, error, failed)


@dataclass(eq=False)
class _Request:
    work: Callable[[], Callable[[], object]]
    failed: Callable[[LabError], object]
    edit: int
    outcome: Callable[[], object] = lambda: None
    over: threading.Event = field(default_factory=threading.Event)


class Latest:
    """For work that is redone at each edit: a new request evicts the waiting one, and only it answers.

    Running work ends at its next report of progress once it is both unwanted and about an older edit.
    Until the edit it goes on, because the next request would most often have to build the same model.
    """

    def __init__(self, jobs: Jobs, name: str, title: str = "", urgent: bool = False) -> None:
        """With a `title`, the status bar shows slow work. Cancelling it there counts as a failure."""
        self._jobs, self._name, self._urgent = jobs, name, urgent
        self._newest: _Request | None = None
        self._running: _Request | None = None
        self._job = Job(title, jobs) if title else None
        if self._job:
            self._job.progressed.connect(jobs.changed)
            self._slow = QTimer(self._job, singleShot=True, interval=_UNLISTED_MS)
            self._slow.timeout.connect(self._list)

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
        """With `wait`, work that takes about a display frame or less is answered before this returns.

        On a large path few answers come that soon, so only `urgent` ones are waited for.
        """
        request = _Request(partial(outcome_of, work, done, failed, self._jobs), failed, self._jobs.edits)
        self._newest = request
        wait = wait and not self._running and (self._urgent or not self._jobs.large_path)
        seconds = _QUICK_SECONDS / (2 if self._jobs.large_path else 1)  # there the edit itself takes as long
        with self._jobs.priority.gui_waiting() if wait else nullcontext():
            self._start()
            is_over = wait and self._running is request and request.over.wait(seconds)
        if is_over:
            self._finish(request)

    def cancel(self) -> None:
        self._newest = None

    def _start(self) -> None:
        if self._newest and not self._running and not self._jobs.closed:
            self._running = self._newest
            if self._job:
                self._job.cancelled, self._job.fraction, self._job.text = False, None, ""
                self._slow.start()
            work = partial(self._work, self._running)
            self._jobs.spawn(self._name, work, self._jobs.large_path, self._urgent)

    def _list(self) -> None:
        if self._job and self._running:
            self._jobs.running.insert(0, self._job)  # what the user started keeps the status bar
            self._jobs.changed.emit()

    def _listen(self, request: _Request, what: str, done: int, total: int) -> None:
        if self._jobs.closed or (request is not self._newest and request.edit != self._jobs.edits):
            raise Cancelled
        self._jobs.priority.give_way()
        if self._job and self._job in self._jobs.running:
            self._job.report(what, done, total)

    def _work(self, request: _Request) -> None:
        with reporting_to(partial(self._listen, request)):
            request.outcome = request.work()
        request.over.set()
        self._jobs.post(partial(self._finish, request))

    def _finish(self, request: _Request) -> None:
        if request is not self._running:
            return
        self._running, job = None, self._job
        if job:
            self._slow.stop()
        if job and job in self._jobs.running:
            self._jobs.running.remove(job)
            self._jobs.changed.emit()
        if request is not self._newest:
            self._start()
            return
        self._newest = None
        if job and job.cancelled:
            request.failed(LabError(f"{job.title} was cancelled."))
        else:
            request.outcome()
