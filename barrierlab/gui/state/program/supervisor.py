"""Runs the program on a thread of its own: starting, following and ending it all take time."""

import contextlib
import queue
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import partial

from barrierlab.capture.orders import Orders
from barrierlab.errors import LabError
from barrierlab.gui.state.jobs import Jobs, outcome_of
from barrierlab.gui.state.program.launch import Launch, Output
from barrierlab.measure import stats
from barrierlab.measure.cost import Figure
from barrierlab.path.model import Path
from barrierlab.runtime.worker.messages import Message
from barrierlab.trying.changes import Change
from barrierlab.trying.live import Live, State
from barrierlab.trying.plan import Plan
from barrierlab.trying.runs import Run

_POLL_SECONDS = 0.1
_POLLS_PER_RATIO = 10
_CLOSING_SECONDS = 20.0


class Phase(Enum):
    STARTING = auto()
    AWAITING = auto()  # the user's request for frames
    RECORDING = auto()
    RECORDED = auto()  # or nothing was to be


@dataclass(frozen=True)
class Status:
    """The program at one moment. The fields from `plan` on are as `Live` has them."""

    phase: Phase = Phase.STARTING
    is_running: bool = False
    exit_status: int | None = None  # None while it runs, and if the lab ended it
    frames: int = 0
    since_edit: int = 0  # frames
    has_edits_from_start: bool = True
    figure: Figure | None = None  # of the latest frames
    is_new_figure: bool = False
    plan: Plan | None = None
    timed: bool = False
    states: Mapping[Change, State] = field(default_factory=dict)
    needs_restart: bool = False
    messages: tuple[Message, ...] | None = None
    unchecked: str | None = "The program has not run under the validation layer."
    device: str = ""
    is_software: bool = False


class Supervisor:
    """Orders return at once, and are carried out in turn. Callbacks come on the GUI thread.

    With a `plan`, the program runs with it and nothing is captured.
    """

    def __init__(
        self,
        jobs: Jobs,
        launch: Launch,
        plan: Plan | None,
        told: Callable[[Status, str], object],
        failed: Callable[[LabError], object],
        previous: "Supervisor | None",
    ) -> None:
        self._jobs, self._launch, self._told, self._failed = jobs, launch, told, failed
        self.output = Output()
        self._orders: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._run: Live | Run | None = None
        self._status = Status()
        self._reading = threading.Lock()  # the log must stay while the capture is read from it
        self._is_closed = False
        self._wanted = 0  # counts the restarts. What was seen before the last one is not told
        self._done = 0
        self._polls = self._edited_at = self._graphed = 0
        if previous:  # a program may refuse to run twice at once
            self._orders.put(previous._thread.join)
        self._orders.put(partial(self._start, plan, False))
        self._thread: threading.Thread = jobs.spawn("program", self._serve)

    def request_frames(self) -> None:
        self._orders.put(self._request)

    def finish_recording(self) -> None:
        self._orders.put(lambda: self._run.program.stop() if self._run else None)

    def apply(self, plan: Plan) -> None:
        self._orders.put(partial(self._apply, plan))

    def restart(self, plan: Plan, timed: bool) -> None:
        self._wanted += 1
        self._orders.put(partial(self._restart, plan, timed))

    def end(self) -> threading.Event:
        """The event is set once the program is gone."""
        gone = threading.Event()
        self._orders.put(lambda: self._run.end() if self._run else None)
        self._orders.put(gone.set)
        return gone

    def close(self, ends: bool = True) -> None:
        """Without `ends`, the program goes on without the edits."""
        self._wanted = -1
        self._orders.put(partial(self._close, ends))

    def wait_until_closed(self) -> None:
        with self._jobs.priority.gui_waiting():
            self._thread.join(_CLOSING_SECONDS)

    def captured(self) -> Path:
        """For a job's thread, once the phase is `RECORDED`."""
        with self._reading:
            if self._run is None:
                raise LabError("The capture was cancelled.")
            return self._run.program.path()

    def _serve(self) -> None:
        while not self._is_closed:
            turn = self._done
            outcome = outcome_of(self._take_turn, lambda news: self._told(*news), self._failed, self._jobs)
            self._jobs.post(partial(self._deliver, max(turn, self._done), outcome))

    def _deliver(self, turn: int, outcome: Callable[[], object]) -> None:
        if turn == self._wanted:
            outcome()

    def _take_turn(self) -> tuple[Status, str]:
        with contextlib.suppress(queue.Empty):
            self._orders.get(timeout=_POLL_SECONDS)()
        if self._run and self._status.is_running:
            status, self._status = self._status, replace(self._status, is_running=False)  # should that fail
            self._follow(self._run, status)
        else:
            self._status = replace(self._status, is_new_figure=False)
        return self._status, "" if self._is_closed or self._done != self._wanted else self.output.news()

    def _start(self, plan: Plan | None, timed: bool) -> None:
        launch, options = self._launch, self.output.popen_options(self._launch)
        self._status, self._edited_at, self._graphed = (
            Status(Phase.RECORDED if plan else Phase.STARTING),
            0,
            0,
        )
        frames, waits, environment = launch.frames, launch.on_request or bool(plan), launch.environment
        if launch.keeps_running or plan:
            self._run = Live(launch.command, timed, frames, waits, environment, plan, **options)
        else:
            self._run = Run(launch.command, Orders(), frames, waits, environment, **options)
        if plan:
            self._run.program.stop()
        phase = Phase.RECORDED if plan else Phase.AWAITING if waits else Phase.RECORDING
        self._status = Status(phase, is_running=True, timed=timed, plan=plan)

    def _release(self, ends: bool) -> None:
        if self._run and ends:
            self._run.end()
        with self._reading:
            run, self._run = self._run, None
            if run:
                run.close()

    def _restart(self, plan: Plan, timed: bool) -> None:
        self._done += 1
        self._release(ends=True)
        self._start(plan, timed)

    def _close(self, ends: bool) -> None:
        self._is_closed = True
        self._release(ends)
        self.output.close()

    def _request(self) -> None:
        if self._run and self._status.phase is Phase.AWAITING:
            self._run.program.request()
            self._status = replace(self._status, phase=Phase.RECORDING)

    def _apply(self, plan: Plan) -> None:
        if not (isinstance(live := self._run, Live) and self._status.is_running):
            return
        edition = live.edition
        live.apply(plan)
        if live.edition != edition:
            self._edited_at = live.frames
            self._status = replace(self._status, figure=None, has_edits_from_start=False)

    def _follow(self, run: Live | Run, status: Status) -> None:
        has_ended = run.poll() if isinstance(run, Run) else self._polled(run)
        if status.phase is not Phase.RECORDED and run.program.poll():
            status = replace(status, phase=Phase.RECORDED)
            if not self._launch.keeps_running:
                run.end()
        status = replace(status, is_running=not has_ended, exit_status=run.status if has_ended else None)
        if isinstance(run, Run):
            self._status = replace(status, frames=run.program.frames_so_far)
            return
        figure = self._figure(run, has_ended)
        self._status = replace(
            status,
            frames=run.frames,
            since_edit=run.frames - self._edited_at,
            figure=figure or status.figure,
            is_new_figure=figure is not None,
            plan=run.plan,
            states=run.states(),
            needs_restart=run.needs_restart,
            messages=run.messages(),
            unchecked=run.unchecked,
            device=run.device or "",
            is_software=run.is_software,
        )

    @staticmethod
    def _polled(live: Live) -> bool:
        live.poll()
        return not live.is_running

    def _figure(self, live: Live, has_ended: bool) -> Figure | None:
        """Of the frames since the last. Where they alternate, those without the edits are its baseline."""
        new = [one for one in live.times if one.frame > self._graphed and one.edition == live.edition]
        alternates = live.timed and bool(live.plan and live.plan.changes and live.plan.can_alternate)
        own = [one.microseconds for one in new if one.edited or not alternates]
        without = [one.microseconds for one in new if alternates and not one.edited]
        if not own or (alternates and not without):
            return None
        self._graphed, self._polls = new[-1].frame, self._polls + 1
        ratio = self._status.figure.ratio if self._status.figure else None
        if alternates and (has_ended or self._polls % _POLLS_PER_RATIO == 0):
            ratio = live.ratio()
        return Figure(stats.typical(own), stats.typical(without) if without else None, ratio)
