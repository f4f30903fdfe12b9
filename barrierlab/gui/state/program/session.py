"""Keeps the user's program in step with the open path, and remembers what each set of edits did to it."""

from collections import deque
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMessageBox

from barrierlab.errors import LabError
from barrierlab.gui.state.history import History
from barrierlab.gui.state.jobs import Job, Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.launch import Launch
from barrierlab.gui.state.program.supervisor import Phase, Status, Supervisor
from barrierlab.gui.state.results import Result
from barrierlab.measure.results import Time
from barrierlab.path.model import Captured, Path
from barrierlab.trying import results, trial
from barrierlab.trying.changes import Change
from barrierlab.trying.live import State
from barrierlab.trying.plan import Plan, plan
from barrierlab.words import plural

FULL_TRIAL = "Full trial"
_SETTLED_FRAMES = 17  # until then, a message may be about a frame from before the edit, or still to come
_KEPT_OUTPUT = 400  # pieces
_NO_SECOND_CAPTURE = "The program was not captured again. A full trial does that."
_NOT_TIMED = "The program was not timed with and without these edits."
_NOT_RUN = results.Checked(
    None, "The program did not run under the validation layer with these edits.", 0, None
)

Key = frozenset[object]


def _key(change: Change) -> object:
    return change.call.key, change.rule


def key_of(made: Plan | None) -> Key:
    """Equal for plans that do the same to the program."""
    return frozenset(map(_key, made.changes if made else ()))


class Session(QObject):
    """A window has one: see `session_of`. It has a `launch` until the user lets the program go."""

    changed = Signal()
    said = Signal(str)  # the program's new output
    began = Signal()  # another program, whose output starts afresh

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self.plan: Result[Plan] = Result(lab.document)  # pending until `wants_plan`
        self.forces = False  # edits that bring a hazard are applied too
        self.launch: Launch | None = None
        self.history = History()
        self.output: deque[str] = deque(maxlen=_KEPT_OUTPUT)
        self._supervisor: Supervisor | None = None
        self._closing: Supervisor | None = None  # that of the program before
        self._planning = Latest(lab.jobs, "plan", "Checking the edits for the program")
        self._asked: int | None = None  # the revision that a plan was last asked for
        self._job: Job | None = None
        self._forget()
        lab.document.changed.connect(self._edited)
        lab.document.settled.connect(self._replan)
        self.plan.changed.connect(self.changed)
        self.changed.connect(self._hold_stand_ins)

    def _forget(self) -> None:
        self.status = Status()
        self.problem: str | None = None  # why the program did not start, or nothing was captured
        self.unopened: Path | None = None  # a capture that waits, as the user kept the open path
        self._captured: Captured | None = None
        self._is_due = False  # to start, once the plan is there
        self._timed = False
        self._checked: dict[Key, results.Checked] = {}
        self._times: dict[Key, results.Timed] = {}
        self._applied: set[object] = set()  # the parts of keys that the program has met
        self._trials: dict[Key, results.Result] = {}
        self.history.clear()

    @property
    def is_tied(self) -> bool:
        """Whether the open path is a capture of the program."""
        return self._captured is not None and self._lab.path.captured == self._captured

    @property
    def is_busy(self) -> bool:
        """The capture is being read, or a full trial runs."""
        return self._job is not None

    @property
    def is_starting(self) -> bool:
        return bool(self.launch) and not self.problem and self.status.phase is Phase.STARTING

    @property
    def unrecorded(self) -> int:
        """How many changes the program has not met. It may make their calls only at its start."""
        return sum(state is not State.APPLIED for state in self.status.states.values())

    @property
    def _is_given(self) -> bool:
        return self.plan.value is not None and key_of(self.plan.value) == key_of(self.status.plan)

    @property
    def is_settled(self) -> bool:
        """Whether the program has run long enough with the edits of the open path for silence to count."""
        status = self.status
        has_seen_all = status.has_edits_from_start and not status.is_running and status.frames > 0
        is_long = status.since_edit >= _SETTLED_FRAMES or has_seen_all
        return self._is_given and is_long and not status.needs_restart

    @property
    def has_edits(self) -> bool:
        """Whether what the program says now is about the edits of the open path."""
        status = self.status
        has_all = self._is_given and status.since_edit > 0 and not (self.unrecorded or status.needs_restart)
        return has_all or self.is_settled

    @property
    def needs_restart(self) -> bool:
        if self.plan.value is None or self.is_starting:
            return False
        return self.status.needs_restart or not (self.status.is_running or self._is_given)

    @property
    def full_trial(self) -> results.Result | None:
        """Of the edits as they are now."""
        return self._trials.get(key_of(self.plan.value)) if self.is_tied and self.plan.value else None

    @property
    def without_edits(self) -> results.Checked:
        """What syncval said of the program as it is."""
        return self.full_trial.before if self.full_trial else self._checked.get(frozenset(), _NOT_RUN)

    def capture(self, launch: Launch) -> None:
        self._begin(launch)
        self._supervise(None)

    def try_on(self, launch: Launch) -> None:
        """Runs a program with the edits of the open capture. The file never says what to run."""
        self._begin(launch)
        self._captured = self._lab.path.captured
        self.restart()

    def _begin(self, launch: Launch) -> None:
        self.let_go()
        self.launch = launch
        self.output.clear()
        self.began.emit()

    def _supervise(self, made: Plan | None) -> None:
        assert self.launch
        self._supervisor = Supervisor(
            self._lab.jobs, self.launch, made, self._told, self._failed, self._closing
        )
        self.changed.emit()

    def request_frames(self) -> None:
        if self._supervisor:
            self._supervisor.request_frames()

    def finish_recording(self) -> None:
        if self._supervisor:
            self._supervisor.finish_recording()

    def restart(self, timed: bool | None = None) -> None:
        """With the edits from its first call on. `timed` turns validation off, or on again."""
        self._timed = self._timed if timed is None else timed
        self._is_due, self.problem, self.status = True, None, Status(timed=self._timed)
        self.history.mark("Restart")
        if self.plan.value:
            self._give(self.plan.value)
        elif self.plan.problem or self._asked != self._lab.document.revision:
            self._replan()
        self.changed.emit()

    def end(self) -> None:
        if self._supervisor:
            self._supervisor.end()

    def let_go(self, ends: bool = True) -> None:
        """The window goes back to the lab's stand-in runs."""
        if self._job:
            self._job.cancel()
        if self._supervisor:
            self._supervisor.close(ends)
            self._closing = self._supervisor
        self.launch = self._supervisor = self._job = None
        self._forget()
        self.changed.emit()

    def may_end(self, reason: str) -> bool:
        """Asks what is to become of a program that runs, which may hold work of its own."""
        if not (self.launch and self.status.is_running):
            return True
        role = QMessageBox.ButtonRole
        answer = self._lab.ask(
            reason,
            f"{self.launch.name} is still running. If you leave it, it goes on without your edits.",
            "end",
            end=("&End It", role.AcceptRole),
            leave=("&Leave It Running", role.ActionRole),
            cancel=("Cancel", role.RejectRole),
        )
        if answer == "leave":
            self.let_go(ends=False)
        return answer in ("end", "leave")

    def shut_down(self) -> None:
        self.blockSignals(True)
        self.let_go()
        if self._closing:
            self._closing.wait_until_closed()

    def set_forces(self, forces: bool) -> None:
        self.forces, self._asked = forces, None
        self._planning.cancel()
        self.plan.reset()
        self._replan()

    def _hold_stand_ins(self) -> None:
        """They would take the device from the program, and nothing shows them beside it."""
        if self.is_tied != self._lab.controls.is_held_by(self):
            (self._lab.controls.hold if self.is_tied else self._lab.controls.release)(self)

    def _edited(self) -> None:
        self._planning.cancel()
        if self._supervisor and self._captured and not self.is_tied:
            self._supervisor.apply(Plan((), (), self._lab.path))

    def want_plan(self) -> None:
        """For a capture that has no program."""
        document = self._lab.document
        if self.plan.pending and self._asked != document.revision and not document.is_incomplete:
            self._request_plan()

    def _replan(self) -> None:
        if self.is_tied:
            self._request_plan()

    def _request_plan(self) -> None:
        revision, work = self._lab.document.revision, partial(plan, self._lab.path, self.forces)
        self._asked = revision
        self._planning.request(work, partial(self._planned, revision), partial(self._not_planned, revision))

    def _planned(self, revision: int, made: Plan) -> None:
        self.plan.set(revision, made)
        if self.is_tied:
            self._give(made)

    def _not_planned(self, revision: int, error: LabError) -> None:
        self.plan.set(revision, None, str(error))
        if self._is_due:
            self._is_due = False
            self._failed(error)

    def _give(self, made: Plan) -> None:
        is_due, self._is_due = self._is_due, False
        if self._supervisor is None:
            if is_due:
                self._supervise(made)
        elif is_due:
            self._supervisor.restart(made, self._timed)
        else:
            self._supervisor.apply(made)

    def _print(self, text: str) -> None:
        if text:
            self.output.append(text)
            self.said.emit(text)

    def _told(self, status: Status, output: str) -> None:
        self._print(output)
        if self._is_due or self.problem or status == self.status:
            return
        old, self.status = self.status, status
        if old.phase is not Phase.STARTING and key_of(old.plan) != key_of(status.plan):
            self.history.mark(self._lab.document.last_change or "No edits")
        if status.figure and status.is_new_figure:
            self.history.add_point({Time.GPU: status.figure})
        if status.phase is Phase.RECORDED and old.phase is not Phase.RECORDED and self._captured is None:
            self._read_capture()
        self._note_results()
        self.changed.emit()

    def _note_results(self) -> None:
        status = self.status
        key, figure = key_of(status.plan), status.figure
        self._applied.update(
            _key(change) for change, state in status.states.items() if state is State.APPLIED
        )
        if not self.has_edits:
            return
        # With no edit since the start, no message is stale. It counts at once, unless a longer run is known.
        is_longest = status.since_edit >= self._checked.get(key, _NOT_RUN).frames
        is_told = status.messages and status.has_edits_from_start and is_longest
        if status.messages is not None and (self.is_settled or is_told):
            self._checked[key] = results.Checked(status.messages, None, status.since_edit, status.exit_status)
        if figure and figure.ratio and figure.baseline:
            self._times[key] = results.Timed(figure.ratio, "frames", 1, figure.baseline, status.device)

    def _failed(self, error: LabError) -> None:
        self.problem = str(error)
        self._print(f"barrierlab: {error}\n")  # where it can be copied
        self.status = replace(self.status, is_running=False, messages=None, unchecked=self.problem)
        self.end()
        self.changed.emit()

    def _start_job(self, job: Job) -> None:
        def finished() -> None:
            if self._job is job:
                self._job = None
                if self._captured is None and not self.problem:
                    self._failed(LabError("You cancelled the capture."))
                self.changed.emit()

        self._job = job
        job.finished.connect(finished)
        self.changed.emit()

    def _read_capture(self) -> None:
        supervisor, jobs = self._supervisor, self._lab.jobs
        assert supervisor
        self._start_job(jobs.start("Capture", lambda _: supervisor.captured(), self._read, self._failed))

    def _read(self, path: Path) -> None:
        self._captured, self.unopened = path.captured, path
        self.open_capture()

    def open_capture(self) -> None:
        if (path := self.unopened) and self._lab.open(path, unsaved=True):
            self.unopened = None
            self._planning.cancel()
            self.plan.set(self._lab.document.revision, Plan((), (), path))
            self._note_results()
        self.changed.emit()

    def run_full_trial(self) -> None:
        """As `barrierlab try`. It takes the place of the running program, which would share its device."""
        launch, supervisor, made, path = self.launch, self._supervisor, self.plan.value, self._lab.path
        if not (launch and supervisor and made) or self.is_busy:
            return
        gone, streams = supervisor.end(), supervisor.output.popen_options(launch)
        options = trial.Options(force=self.forces, environment=launch.environment, streams=streams)

        def work(job: Job) -> results.Result:
            while not gone.wait(0.05):
                job.check()
            return trial.run(path, launch.command, options, partial(job.progress, None))

        self._start_job(
            self._lab.jobs.start(FULL_TRIAL, work, partial(self._trials.__setitem__, key_of(made)))
        )

    def result(self) -> results.Result | None:
        """All that is known of the edits as they are now."""
        made, status = self.plan.value, self.status
        if made is None:
            return None
        if tried := self.full_trial:
            skipped = (*made.skipped, *(one for one in tried.skipped if one not in made.skipped))
            return replace(tried, skipped=skipped)
        checked, times = (self._checked, self._times) if self.is_tied else ({}, {})
        key, notes = key_of(made), []
        if untried := len(key - self._applied if self.is_tied else key):
            notes.append(f"The program has not run with {untried:,} of these {plural(len(key), 'change')}.")
        if key in times and status.is_software:
            notes.append("A software device's times say nothing about a GPU.")
        return results.Result(
            self._lab.path.title,
            self.launch.command if self.launch and self.is_tied else (),
            False,
            made.changes,
            made.skipped,
            checked.get(frozenset(), _NOT_RUN),
            checked.get(key, _NOT_RUN),
            _NO_SECOND_CAPTURE,
            times.get(key, _NOT_TIMED),
            tuple(notes),
        )


def session_of(lab: Lab) -> Session:
    return lab.findChild(Session) or Session(lab)
