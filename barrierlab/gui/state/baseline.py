"""The path that the open one is timed against."""

from PySide6.QtCore import QObject, Signal

from barrierlab.analysis.findings import Report
from barrierlab.gui.state.catalog import badge_of, baseline_of
from barrierlab.gui.state.document import Document
from barrierlab.path.model import Path
from barrierlab.path.presets import by_name


class Baseline(QObject):
    """A preset's own baseline, or else the path as opened. A pin overrides both, and outlasts opening."""

    changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self._document = document
        self.path: Path | None = None  # None: a new path that was never saved has nothing to compare with
        self.name = ""
        self.pinned = False
        self._faulty: list[Path] = []  # of the paths that are the baseline or may become it again
        document.replaced.connect(self._choose)
        document.saved.connect(self._choose)

    @property
    def faulty(self) -> bool:
        return any(path is self.path for path in self._faulty)

    def note_report(self, report: Report | None) -> None:
        """Give it each report on the open path: a baseline gets no analysis of its own."""
        document = self._document
        needed = (self.path, document.opened, document.last_saved)
        self._faulty = [path for path in self._faulty if any(path is other for other in needed)]
        if report and report.faults and not any(path is document.path for path in self._faulty):
            self._faulty.append(document.path)

    def pin(self) -> None:
        self.pinned = True
        self._set(self._document.path, f"pinned {self._document.name}")

    def unpin(self) -> None:
        self.pinned = False
        self._choose()

    def _choose(self) -> None:
        document = self._document
        if self.pinned:
            return
        if preset := document.preset and baseline_of(document):
            chosen = by_name()[preset]
            kind = badge_of(chosen).kind
            self._faulty += [chosen.path] * bool(kind and kind.is_fault)
            self._set(chosen.path, preset)
        elif document.opened.steps:
            self._set(document.opened, f"{document.name} as opened")
        else:
            self._set(document.last_saved, f"{document.name} as saved")

    def _set(self, path: Path | None, name: str) -> None:
        if path is not self.path or name != self.name:
            self.path, self.name = path, name
            self.changed.emit()
