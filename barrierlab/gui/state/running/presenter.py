"""Shows live frames without the layer, and times bursts between them, at a bearable pace."""

import time
from functools import partial

from PySide6.QtCore import QObject, Qt, QTimer

from barrierlab.errors import LabError
from barrierlab.gui.state.controls import ViewTarget
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.running.checker import MOST_LOSSES, Checker
from barrierlab.gui.state.running.timing import LiveTiming
from barrierlab.gui.state.running.worker_queue import Setup, WorkerQueue
from barrierlab.runtime.worker.client import Worker, WorkerLost
from barrierlab.runtime.worker.messages import Shown, Validation

_PERIOD_SECONDS = 1 / 60
_SOFTWARE_PERIOD_SECONDS = 1 / 30
_SOFTWARE_DUTY = 0.3  # a software device draws with the cores that the window and the checker need


class Presenter(QObject):
    def __init__(self, lab: Lab, checker: Checker) -> None:
        super().__init__(lab)
        self._lab = lab
        self.lane = WorkerQueue(lab.jobs, "presenter", self)
        self.timing = LiveTiming(lab, checker, self.lane)
        self.paced = True
        self.frames = 0
        self._owed = False  # one frame is due, even if paused
        self._asked = False
        self._losses = 0
        self._choices: object = None
        self._pace = QTimer(self, singleShot=True, timerType=Qt.TimerType.PreciseTimer)
        self._pace.timeout.connect(self._pump)
        lab.results.report.changed.connect(self._start_over)
        lab.results.machine_changed.connect(self._start_over)
        lab.controls.changed.connect(self._controls_changed)
        lab.controls.frame_requested.connect(self._owe)
        if lab.results.machine_problem is None:  # both workers start side by side
            self.lane.request(self._setup(), Worker.machine, lambda _: None, lambda _: None)

    def _setup(self) -> Setup:
        return Setup(Validation.OFF, self._lab.controls.device, self._lab.controls.restarts)

    def _controls_changed(self) -> None:
        controls = self._lab.controls
        old, self._choices = self._choices, (self._setup(), controls.view, controls.read_back)
        if old != self._choices:
            self._start_over()
        else:
            self._pump()

    def _start_over(self) -> None:
        if self._asked:
            self.lane.cancel()
        self._asked, self._losses = False, 0
        self._lab.results.live.reset()
        self._lab.results.cost.changed.emit()  # its answer may have given the view's problem
        self._owe()

    def _owe(self) -> None:
        self._owed = True
        self._pace.start(0)

    def _pump(self) -> None:
        lab, results, controls = self._lab, self._lab.results, self._lab.controls
        if results.report.pending or results.live.problem or self._asked or self._pace.isActive():
            return
        if problem := results.machine_problem or results.why_not_bare():
            self._give_up(problem)
        elif controls.target and results.machine and not controls.held and (controls.running or self._owed):
            window, extent = controls.target
            work = partial(Worker.show, path=lab.path, window=window, extent=extent, view=controls.view)
            self._owed, self._asked = False, True
            shown = partial(self._shown, controls.target, time.monotonic())
            self.lane.request(self._setup(), work, shown, self._failed)

    def _shown(self, target: ViewTarget, began: float, shown: Shown) -> None:
        controls, results = self._lab.controls, self._lab.results
        self._losses = 0
        self.frames += 1
        busy, period = time.monotonic() - began, _PERIOD_SECONDS
        if results.machine and results.machine.device.software:
            period = max(_SOFTWARE_PERIOD_SECONDS, min(busy / _SOFTWARE_DUTY, busy + 0.25))
        self._pace.start(int(1000 * max(0.0, period - busy)) if self.paced else 0)
        if controls.running and not controls.held and not self._owed and self.timing.is_due(busy):
            self.timing.request(self._setup(), busy, self._timed)
        else:
            self._asked = False
        if target == controls.target:  # else the view has moved on, and is owed another frame
            results.live.set(self._lab.document.revision, shown)

    def _timed(self) -> None:
        self._asked = False
        self._pump()

    def _failed(self, error: LabError) -> None:
        self._asked = False
        self._losses += 1
        if isinstance(error, WorkerLost) and self._losses < MOST_LOSSES:
            self._lab.noticed.emit(f"{error} The live view was restarted.", True)
            self._owe()
        else:
            self._give_up(str(error))

    def _give_up(self, problem: str) -> None:
        """A path that cannot be shown is not timed either."""
        results, revision = self._lab.results, self._lab.document.revision
        results.live.set(revision, None, problem)
        results.cost.changed.emit()
