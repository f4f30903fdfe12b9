"""Carries out "Keep barriers up to date", off the GUI thread and within the undo step of each edit."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from barrierlab.errors import LabError
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.path.model import Path
from barrierlab.repair.maintain import maintained, needs_update, with_edited_barriers_released


class Maintainer(QObject):
    updated = Signal()  # steps may have other numbers now

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab, self._document = lab, lab.document
        self._work = Latest(lab.jobs, "barriers", "Updating barriers")
        lab.document.prepare = self._prepare
        lab.document.changed.connect(self._update)
        lab.document.replaced.connect(lab.document.incomplete.clear)

    def _prepare(self, old: Path, new: Path, merge: object) -> Path:
        """An exercise gets no barriers, as they are its answer. Nor is text rewritten while it is typed."""
        new = with_edited_barriers_released(old, new)
        is_on = new.maintain_barriers and new.exercise is None and merge != "text"
        if is_on and (self._document.is_incomplete or needs_update(old, new)):
            self._document.incomplete[id(new)] = new
        return new

    def _update(self) -> None:
        if self._document.is_incomplete:
            self._work.request(partial(maintained, self._lab.path), self._amend, self._failed)
        else:
            self._work.cancel()

    def _amend(self, path: Path) -> None:
        try:
            self._document.amend(path)
        except LabError as error:
            self._failed(error)
        self.updated.emit()

    def _failed(self, error: LabError) -> None:
        self._document.amend(self._lab.path)
        self._lab.noticed.emit(f"The barriers are not up to date. {error}", True)
