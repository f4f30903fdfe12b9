"""A read-only table of plain text whose rows are worked out only when they come into sight."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    QSize,
    Qt,
)
from PySide6.QtWidgets import QTableView

from barrierlab.gui.widgets.code_spans import without_backticks
from barrierlab.gui.widgets.common import on_font_change
from barrierlab.gui.widgets.labels import tooltip

Index = QModelIndex | QPersistentModelIndex
Cells = Callable[[int], Sequence[str]]


class _Model(QAbstractTableModel):
    def __init__(self, titles: Sequence[str], parent: QTableView) -> None:
        super().__init__(parent)
        self.titles, self.count = titles, 0
        self.cells: Cells = lambda row: ()

    def rowCount(self, parent: Index | None = None) -> int:
        return self.count

    def columnCount(self, parent: Index | None = None) -> int:
        return len(self.titles)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        named = role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
        return self.titles[section] if named else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role not in (Qt.ItemDataRole.DisplayRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = self.cells(index.row())[index.column()]
        return tooltip(text) if role == Qt.ItemDataRole.ToolTipRole else without_backticks(text)


def make_dense(table: QTableView) -> None:
    """Whole rows, one line each."""
    table.setShowGrid(False)
    table.setWordWrap(False)
    table.setTabKeyNavigation(False)
    table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
    table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
    rows, columns = table.verticalHeader(), table.horizontalHeader()
    rows.hide()
    rows.setMinimumSectionSize(0)
    on_font_change(table, lambda: rows.setDefaultSectionSize(table.fontMetrics().height() + 4))
    columns.setDefaultAlignment(Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter)
    columns.setHighlightSections(False)


class TextTable(QTableView):
    def __init__(self, titles: Sequence[str]) -> None:
        super().__init__()
        self._model = _Model(titles, self)
        self.setModel(self._model)
        make_dense(self)
        self.horizontalHeader().setStretchLastSection(True)
        self.horizontalHeader().setResizeContentsPrecision(40)

    def minimumSizeHint(self) -> QSize:
        return QSize(120, 40)

    def show_rows(self, count: int, cells: Cells) -> None:
        self._model.beginResetModel()
        self._model.count, self._model.cells = count, cells
        self._model.endResetModel()

    def select_rows(self, first: int, last: int) -> None:
        flags, start = QItemSelectionModel.SelectionFlag, self._model.index(first, 0)
        self.setCurrentIndex(start)
        run = QItemSelection(start, self._model.index(last, 0))
        self.selectionModel().select(run, flags.ClearAndSelect | flags.Rows)
