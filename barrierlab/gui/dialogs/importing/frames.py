"""Asks which frames of a capture to import."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHeaderView, QTableView, QWidget

from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.widgets.table import TextTable
from barrierlab.importers.capture import Frame, default_frames
from barrierlab.words import plural

_TITLES = ("Frame", "Submits", "Draws", "Dispatches", "Barriers", "Presents")


def _cells(frame: Frame) -> list[str]:
    counts = (frame.number, frame.submits, frame.draws, frame.dispatches, frame.barriers)
    return [*(f"{count:,}" for count in counts), "yes" if frame.presents else "no"]


class FramesDialog(ImportDialog):
    def __init__(
        self, parent: QWidget, name: str, frames: Sequence[Frame], load: Callable[[int, int], None]
    ) -> None:
        self.table = TextTable(_TITLES)
        introduction = (
            f"Found {plural(len(frames), 'frame')} in {name}. Choose one, or a run with Shift."
            " They become one stream, so two frames also show the hazards between frames."
        )
        super().__init__(parent, "Import a capture", introduction, self.table)
        self._frames, self._load = frames, load
        self.resize(560, 380)
        self.table.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        self.table.horizontalHeader().setStretchLastSection(False)
        self.table.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.table.show_rows(len(frames), lambda row: _cells(frames[row]))
        self.accept_button = self.add_choice("Import", self._import)
        self.table.selectionModel().selectionChanged.connect(self._chosen)
        self.table.doubleClicked.connect(self.accept_button.click)
        numbers = [frame.number for frame in frames]
        self.table.select_rows(*map(numbers.index, default_frames(frames)))

    @property
    def chosen(self) -> tuple[int, int] | None:
        rows = [index.row() for index in self.table.selectionModel().selectedRows()]
        return (self._frames[min(rows)].number, self._frames[max(rows)].number) if rows else None

    def _chosen(self) -> None:
        self.accept_button.setEnabled(self.chosen is not None)
        if self.chosen:
            first, last = self.chosen
            self.accept_button.setText(
                f"Import frame {first}" if first == last else f"Import frames {first}–{last}"
            )

    def _import(self) -> bool:
        if self.chosen:
            self._load(*self.chosen)
        return self.chosen is not None
