"""Runs a campaign as a job of the window, with the device to itself."""

import contextlib

from PySide6.QtCore import QObject, Signal

from barrierlab.errors import LabError
from barrierlab.gui.state.jobs import Job
from barrierlab.gui.state.lab import Lab
from barrierlab.measure.campaign import Campaign, Progress
from barrierlab.measure.plan import Plan
from barrierlab.measure.results import Results
from barrierlab.progress import Cancelled, reporting_to


class Runner(QObject):
    changed = Signal()  # `job`, or its progress
    measured = Signal(object)  # Results; after a cancel, those of the runs that were finished
    abandoned = Signal()  # cancelled with nothing to show
    failed = Signal(str)

    def __init__(self, lab: Lab, title: str, parent: QObject) -> None:
        super().__init__(parent)
        self._lab = lab
        self._title = title
        self.job: Job | None = None

    def start(self, plan: Plan) -> None:
        lab = self._lab
        if lab.controls.held:
            self.failed.emit("Another measurement has the device. Wait for it, or cancel it.")
            return
        campaign = Campaign(plan, lab.controls.device)
        # A cancelled job calls no callback, so what it finished comes back through this.
        outcome: list[Results | None] = []

        def work(job: Job) -> None:
            def tell(progress: Progress) -> None:
                with contextlib.suppress(Cancelled):  # the campaign winds itself up
                    job.progress(progress.done / progress.total, progress.text)

            job.on_cancel(campaign.cancel)
            with reporting_to(lambda *_: None):  # it keeps the runs that have ended
                outcome.append(campaign.run(tell))

        def finished() -> None:
            cancelled = self.job and self.job.cancelled
            self.job = None
            lab.controls.release(self)
            self.changed.emit()
            if outcome and outcome[0]:
                self.measured.emit(outcome[0])
            elif cancelled:
                self.abandoned.emit()

        lab.controls.hold(self)
        self.job = lab.jobs.start(self._title, work, lambda _: None, self._fail)
        self.job.progressed.connect(self.changed)
        self.job.finished.connect(finished)
        self.changed.emit()

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def _fail(self, error: LabError) -> None:
        self.failed.emit(str(error))
