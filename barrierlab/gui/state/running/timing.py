"""Times the open path against its baseline on the presenter's worker, between the frames that are shown."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject

from barrierlab.errors import LabError
from barrierlab.gui.state.actions import make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.results import Cost
from barrierlab.gui.state.running.checker import MOST_LOSSES, Checker
from barrierlab.gui.state.running.worker_queue import Setup, WorkerQueue
from barrierlab.measure.cost import Estimate
from barrierlab.measure.turns import BASELINE, Burst, Turns
from barrierlab.runtime.worker.client import WorkerLost

# A GPU that is mostly idle lowers its clocks, and frames then take several times as long as in a campaign.
# So it spends most of the time on bursts, but never so much at a stretch that an edit would have to wait.
_TIMED_PER_SHOWN = 3.0
_LEAST_SECONDS, _MOST_SECONDS = 0.012, 0.05
_REST_PER_BUSY = 2.0
_SLOW_SECONDS = 0.1
_NO_BASELINE = "A new path has no baseline until it is saved or one is pinned."


class LiveTiming(QObject):
    def __init__(self, lab: Lab, checker: Checker, lane: WorkerQueue) -> None:
        super().__init__(lab)
        self._lab, self._checker, self._lane = lab, checker, lane
        self.bursts = 0
        self._turns: Turns | None = None  # None: timing starts afresh
        self._estimate = Estimate()
        self._notes: dict[str, None] = {}
        self._losses = 0
        self._rest_until: float | None = None
        self._opening = False
        results, baseline = lab.results, lab.results.baseline
        self._baseline = baseline.path
        tip = "Time later edits, and other paths, against the path as it is now"
        make_action(lab, "pin", "&Pin as Baseline", baseline.pin, "Ctrl+Shift+B", "pin-outline", tip)
        tip = "Go back to the preset's own baseline, or to the path as opened"
        make_action(lab, "unpin", "&Unpin", baseline.unpin, picture="pin-off-outline", tip=tip)
        lab.document.replaced.connect(self._opened)
        lab.document.changed.connect(self._edited)
        baseline.changed.connect(self._baseline_changed)
        results.machine_changed.connect(self._machine_changed)
        results.report.changed.connect(self._enable_actions)
        lab.controls.changed.connect(lambda: self._estimate.interrupt())
        self._enable_actions()

    def _enable_actions(self) -> None:
        actions, results = self._lab.actions, self._lab.results
        actions["pin"].setEnabled(results.why_not_bare() is None)
        actions["unpin"].setEnabled(results.baseline.pinned)

    def _opened(self) -> None:
        self._opening = True

    def _edited(self) -> None:
        history = self._lab.results.history
        if self._opening:
            history.clear()
        else:
            history.mark(self._lab.document.last_change)
        self._opening = False
        self._start_over()

    def _baseline_changed(self) -> None:
        results = self._lab.results
        self._enable_actions()
        if results.baseline.path is self._baseline:  # only its name is new
            results.cost.changed.emit()
            return
        self._baseline = results.baseline.path
        results.history.mark(f"Baseline: {results.baseline.name}")
        self._start_over()

    def _machine_changed(self) -> None:
        self._lab.results.history.clear()
        self._start_over()

    def _start_over(self) -> None:
        self._turns, self._losses, self._rest_until = None, 0, None
        self._lab.results.cost.reset()

    def _quiet(self) -> int | None:
        """Equal before and after some bursts, and not None, if they had the device to themselves."""
        return None if self._checker.lane.busy or self._lab.jobs.running else self._checker.requests

    @property
    def _is_software(self) -> bool:
        machine = self._lab.results.machine
        return bool(machine and machine.device.software)

    def _rested_at(self, busy: float) -> float:
        """A software device uses the cores that the window needs. On a GPU, only slow work is in the way."""
        excess = busy if self._is_software else max(0.0, busy - _SLOW_SECONDS)
        return time.monotonic() + _REST_PER_BUSY * excess

    def is_due(self, shown_seconds: float) -> bool:
        """Ask after a frame of the current edit was shown, which proves that it may run without the layer."""
        if self._rest_until is None:  # where the first frame was slow, the next edit may well come first
            self._rest_until = self._rested_at(shown_seconds)
        if self._lab.results.cost.problem or time.monotonic() < self._rest_until:
            return False
        if self._lab.results.hashes.pending and self._checker.lane.busy:  # an edit's answers go first
            return False
        return not self._is_software or self._quiet() is not None

    def request(self, setup: Setup, shown_seconds: float, then: Callable[[], object]) -> None:
        """Takes the turns that follow a frame which took so long to show."""
        machine = self._lab.results.machine
        assert machine
        if self._turns is None:
            self._turns, self._notes = Turns(self._lab.path, self._baseline), {}
            self._estimate = Estimate(machine.device.timestamp_period / 1000)
        turns, quiet, began = self._turns, self._quiet(), time.monotonic()
        wished = 0.0 if self._is_software else _TIMED_PER_SHOWN * shown_seconds
        seconds = min(max(wished, _LEAST_SECONDS), _MOST_SECONDS)
        work = partial(turns.take, seconds=seconds, counted=quiet is not None)

        def answered(handle: Callable[..., None], outcome: object) -> None:
            if turns is self._turns:
                self._rest_until = self._rested_at(time.monotonic() - began)
                handle(outcome)
            then()

        taken = partial(self._taken, turns, quiet)
        self._lane.request(setup, work, partial(answered, taken), partial(answered, self._failed))

    def _taken(self, turns: Turns, quiet: int | None, bursts: list[Burst]) -> None:
        results, estimate = self._lab.results, self._estimate
        self.bursts += len(bursts)
        if quiet is None or quiet != self._quiet():
            estimate.interrupt()
            return
        results.history.add(estimate.add(bursts, len(turns.paths)))
        self._notes |= dict.fromkeys(note for burst in bursts for note in burst.notes)
        no_baseline = None if BASELINE in turns.paths else _NO_BASELINE
        if turns.baseline_problem:
            no_baseline = f"The baseline, {results.baseline.name}, is not run. {turns.baseline_problem}"
        cost = Cost(estimate.figures, estimate.runs, no_baseline, turns.stand_ins, tuple(self._notes))
        results.cost.set(self._lab.document.revision, cost)

    def _failed(self, error: LabError) -> None:
        self._losses += 1
        if isinstance(error, WorkerLost) and self._losses < MOST_LOSSES:
            self._lab.noticed.emit(f"{error} The live view was restarted.", True)
        else:
            self._lab.results.cost.set(self._lab.document.revision, None, str(error))
