"""Carries out "Keep barriers up to date", off the GUI thread and within the undo step of each edit."""

from functools import partial

from PySide6.QtCore import QObject

from barrierlab.errors import LabError
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.path.model import Path
from barrierlab.repair.maintain import maintained, needs_update, with_edited_barriers_released


class Maintainer(QObject):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self._work = Latest(lab.jobs, "barriers", "Updating barriers")
        # By identity, the paths whose barriers are behind. Undo can return to one that a quick edit overtook.
        self._behind: dict[int, Path] = {}
        lab.document.prepare = self._prepare
        lab.document.changed.connect(self._update)
        lab.document.replaced.connect(self._behind.clear)

    @property
    def is_behind(self) -> bool:
        return id(self._lab.path) in self._behind

    def _prepare(self, old: Path, new: Path) -> Path:
        """An exercise gets no barriers: they would be its answer."""
        new = with_edited_barriers_released(old, new)
        if new.maintain_barriers and not new.exercise and (self.is_behind or needs_update(old, new)):
            self._behind[id(new)] = new
        return new

    def _update(self) -> None:
        path = self._lab.path
        if self.is_behind:
            self._work.request(partial(maintained, path), partial(self._amend, path), self._failed)
        else:
            self._work.cancel()

    def _amend(self, old: Path, new: Path) -> None:
        if self._behind.pop(id(old), None) is self._lab.path and new is not old:
            try:
                self._lab.document.amend(new)
            except LabError as error:
                self._failed(error)

    def _failed(self, error: LabError) -> None:
        self._lab.noticed.emit(f"The barriers are not up to date. {error}", True)
