"""The distinct hazards of a syncval log. Each opens as a minimal path, broken or repaired."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialogButtonBox, QPlainTextEdit, QSplitter, QTabWidget, QVBoxLayout, QWidget

from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.panels.compare.view import DiffView
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.table import TextTable
from barrierlab.gui.widgets.theme import Tone, mono_font
from barrierlab.importers.messages import Hazard
from barrierlab.path.model import Path
from barrierlab.words import plural


class HazardsDialog(ImportDialog):
    def __init__(
        self, parent: QWidget, name: str, hazards: Sequence[Hazard], bring: Callable[[Path], bool]
    ) -> None:
        body = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        introduction = (
            f"Found {plural(len(hazards), 'distinct hazard')} in {name}. A message names two accesses"
            " and little of your barriers, so each opens as a small stand-in that raises the same hazard."
        )
        super().__init__(parent, "Syncval messages", introduction, body)
        self._hazards, self._bring = hazards, bring
        self.resize(900, 520)
        self.table = TextTable(("Kind", "Times", "Line", "Hazard"))
        self.table.setAccessibleName("Hazards")
        self.table.show_rows(len(hazards), self._cells)
        self.table.resizeColumnsToContents()
        self.repair = PlainLabel(wrap=True)
        self.difference = DiffView()
        self.message = QPlainTextEdit(readOnly=True, tabChangesFocus=True)
        self.message.setFont(mono_font())
        self._tabs = QTabWidget()
        self._tabs.addTab(self.difference, "Repair")
        self._tabs.addTab(self.message, "Message")
        details = QWidget()
        column = QVBoxLayout(details)
        column.setContentsMargins(0, 4, 0, 0)
        column.addWidget(self.repair)
        column.addWidget(self._tabs, 1)
        body.addWidget(self.table)
        body.addWidget(details)
        body.setSizes([140, 280])
        self.open_broken = self.add_choice("&Open the hazard", lambda: self._open(self.hazard.path))
        self.open_repaired = self.add_choice("Open it &repaired", lambda: self._open(self.hazard.repaired))
        self.buttons.button(QDialogButtonBox.StandardButton.Cancel).setText("Close")
        self.table.selectionModel().currentRowChanged.connect(self._show)
        self.table.doubleClicked.connect(self.open_broken.click)
        first = next((row for row, hazard in enumerate(hazards) if hazard.path), 0)
        self.table.select_rows(first, first)

    @property
    def hazard(self) -> Hazard:
        return self._hazards[self.table.currentIndex().row()]

    def _cells(self, row: int) -> list[str]:
        hazard = self._hazards[row]
        summary = "(cannot be opened) " * (hazard.path is None) + hazard.summary.removeprefix(
            f"{hazard.kind}: "
        )
        return [str(hazard.kind), f"{hazard.count:,}", f"{hazard.line:,}", summary]

    def _show(self) -> None:
        hazard = self.hazard
        self.repair.show_text(hazard.problem or hazard.repair, Tone.WARN if hazard.problem else Tone.TEXT)
        self.message.setPlainText(hazard.text)
        if hazard.path and hazard.repaired:
            self.difference.set_paths(
                hazard.path, hazard.repaired, "With the hazard", "Repaired", only_changes=False
            )
        was_enabled = self._tabs.isTabEnabled(0)
        self._tabs.setTabEnabled(0, hazard.repaired is not None)
        if hazard.repaired and not was_enabled:
            self._tabs.setCurrentIndex(0)
        self.open_broken.setEnabled(hazard.path is not None)
        self.open_repaired.setEnabled(hazard.repaired is not None)

    def _open(self, path: Path | None) -> bool:
        return path is not None and self._bring(path)
