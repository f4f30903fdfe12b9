"""Runs the path under the layer and reads it back: a burst after each edit, then now and again."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from PySide6.QtCore import QObject, QTimer

from barrierlab.errors import LabError
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.results import Result, Tally, message_key
from barrierlab.gui.state.running.worker_queue import Setup, WorkerQueue
from barrierlab.progress import Cancelled
from barrierlab.runtime.worker.client import Worker, WorkerLost
from barrierlab.runtime.worker.messages import Hashes, Machine, Verdict

T = TypeVar("T")

MOST_LOSSES = 2  # in a row, on one edit. After that the path is the likely cause
_SWAPCHAIN_IMAGES = 3
_LATER_FRAMES = 20
_MOST_STEPS_AHEAD = 1000  # sending a larger path to the worker would hold its analysis up
_WAITED_SECONDS = 0.025
_REST_SECONDS = 2.0
_REST_PER_BUSY = 8


def _added(old: Verdict, new: Verdict) -> Verdict:
    messages = {message_key(message): message for message in old.messages}
    for message in new.messages:
        known = messages.get(message_key(message))
        messages[message_key(message)] = (
            replace(known, count=known.count + message.count) if known else message
        )
    unchecked = tuple(dict.fromkeys(old.unchecked + new.unchecked))
    return replace(
        new, frames=old.frames + new.frames, messages=tuple(messages.values()), unchecked=unchecked
    )


class Checker(QObject):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self.lane = WorkerQueue(lab.jobs, "checker", self)
        self.requests = 0
        self._setup = self._wanted_setup()
        self._held = False
        self._losses = 0
        self._began = 0.0
        self._seconds = 0.0  # that the worker took for the last edit
        self._ahead: int | None = None  # the revision whose burst began before its analysis had ended
        self._opened: tuple[str, ...] | None = None  # its first right hash, if it has one. None: not run yet
        self._rest = QTimer(self, singleShot=True)
        self._rest.timeout.connect(self._rested)
        lab.results.report.changed.connect(self._report_changed)
        lab.document.replaced.connect(self._forget_opened)
        lab.controls.changed.connect(self._controls_changed)

    def _wanted_setup(self) -> Setup:
        controls = self._lab.controls
        return Setup(controls.validation, controls.device, controls.restarts)

    def _controls_changed(self) -> None:
        results, controls = self._lab.results, self._lab.controls
        old, self._setup = self._setup, self._wanted_setup()
        was_held, self._held = self._held, controls.held
        if self._setup != old:
            self._forget_opened()
            results.set_machine(None)
            for result in (results.verdict, results.hashes, results.tally, results.witness):
                result.reset()
        if self._setup != old or self._held != was_held:
            self._start_over()
        elif not self.lane.busy and not self._rest.isActive():
            self._rested()

    def _report_changed(self) -> None:
        if self._ahead != self._lab.document.revision:
            self._start_over()

    def _start_over(self) -> None:
        if self._losses >= MOST_LOSSES and self._lab.results.machine is None:
            self._lab.results.set_machine(None)  # a worker that was lost as it started gets another chance
        self._losses, self._ahead = 0, None
        self._rest.stop()
        self.lane.cancel()
        self._burst()

    def _rested(self) -> None:
        if self._lab.controls.running and self._lab.results.tally.value and self._losses < MOST_LOSSES:
            self._burst()

    def _burst(self) -> None:
        results = self._lab.results
        if self._held:
            return
        if results.machine_problem:
            self._give_up(results.machine_problem)
        elif results.machine is None:
            self._request(Worker.machine, self._started, self._not_started)
        elif not results.machine.layer_problem:
            is_small = len(self._lab.path.all_steps) <= _MOST_STEPS_AHEAD
            if not results.report.pending or (is_small and not self._lab.document.is_incomplete):
                self._check()
        elif not results.report.pending:
            results.verdict.set(self._lab.document.revision, None, results.machine.layer_problem)
            self._hash()

    def _check(self) -> None:
        """Verdict and hash are one request, so that the hash does not wait for the window to paint."""
        results, path = self._lab.results, self._lab.path
        is_first = results.verdict.pending
        validated, hashed = self._frames(results.verdict), self._frames(results.hashes)

        def work(worker: Worker) -> Hashes:
            began = time.monotonic()
            if not self.lane.post_part(partial(self._validated, worker.validate(path, validated))):
                raise Cancelled
            hashes = worker.hash(path, hashed, contents=True)
            self._seconds = time.monotonic() - began if is_first else self._seconds
            return hashes

        self._began = time.monotonic()
        self._ahead = self._lab.document.revision if results.report.pending else None
        self._request(work, self._hashed, self._not_checked)
        if is_first and self._seconds < _WAITED_SECONDS and not self._lab.jobs.large_path:
            self._lab.jobs.post(self._wait)

    def _wait(self) -> None:
        """Comes after the edit's other work and before its paint, which then shows the answers too."""
        self.lane.wait(self._began + _WAITED_SECONDS - time.monotonic())

    def _frames(self, result: Result[Any]) -> int:
        """At first, just enough for every per-frame and per-image object to be used again."""
        least = self._lab.path.frames_in_flight + _SWAPCHAIN_IMAGES
        return max(least, _LATER_FRAMES) if result.value else least

    def _request(
        self, work: Callable[[Worker], T], done: Callable[[T], None], failed: Callable[[str], None]
    ) -> None:
        def on_error(error: LabError) -> None:
            if isinstance(error, WorkerLost):
                self._losses += 1
                if self._losses < MOST_LOSSES:
                    self._lab.noticed.emit(f"{error} The checker was restarted.", True)
                    self._burst()
                    return
                failed(f"{error} A second try ended the same way. Edit the path, or choose Run > Restart.")
            else:
                failed(str(error))

        self.requests += 1
        self.lane.request(self._setup, work, done, on_error)

    def _started(self, machine: Machine) -> None:
        self._lab.results.set_machine(machine)
        self._burst()

    def _not_started(self, problem: str) -> None:
        self._lab.results.set_machine(None, problem)
        self._give_up(problem)

    def _give_up(self, problem: str) -> None:
        self._lab.results.verdict.set(self._lab.document.revision, None, problem)
        self._not_hashed(problem)

    def _validated(self, verdict: Verdict) -> None:
        result = self._lab.results.verdict
        result.set(self._lab.document.revision, _added(result.value, verdict) if result.value else verdict)

    def _not_checked(self, problem: str) -> None:
        if self._lab.results.verdict.value is None:
            self._give_up(problem)
        else:
            self._not_hashed(problem)

    def _hash(self) -> None:
        results = self._lab.results
        if not (results.machine and results.machine.layer) and (reason := results.why_not_bare()):
            self._not_hashed(reason)
            return
        self._began = time.monotonic()
        work = partial(Worker.hash, path=self._lab.path, frames=self._frames(results.hashes), contents=True)
        self._request(work, self._hashed, self._not_hashed)

    def _hashed(self, hashes: Hashes) -> None:
        results, document, revision = self._lab.results, self._lab.document, self._lab.document.revision
        if document.path is document.opened:
            self._opened = hashes.right[:1]
        old = results.tally.value or Tally(0, 0)
        new = Tally(old.matched + hashes.matched, old.frames + len(hashes.right), *self._opened or ())
        results.tally.set(revision, new)
        # The bytes on show stay put, unless these are the first to come out wrong.
        if results.hashes.value is None or (old.all_matched and not new.all_matched):
            results.hashes.set(revision, hashes)
        self._losses = 0
        if self._opened is None and hashes.right:  # the first edit came before the first hash
            work = partial(Worker.hash, path=document.opened, frames=1)
            self._request(
                work, lambda opened: self._hashed_opened(opened.right), lambda _: self._hashed_opened(())
            )
        busy = time.monotonic() - self._began
        self._rest.start(int(1000 * max(_REST_SECONDS, _REST_PER_BUSY * busy)))

    def _hashed_opened(self, right: tuple[str, ...]) -> None:
        self._opened, tally = right, self._lab.results.tally
        if tally.value and right:
            tally.set(self._lab.document.revision, replace(tally.value, as_opened=right[0]))

    def _forget_opened(self) -> None:
        self._opened = None

    def _not_hashed(self, problem: str) -> None:
        results, revision = self._lab.results, self._lab.document.revision
        if results.hashes.value is None:
            results.tally.set(revision, None, problem)
            results.hashes.set(revision, None, problem)
        else:
            self._lab.noticed.emit(problem, True)
