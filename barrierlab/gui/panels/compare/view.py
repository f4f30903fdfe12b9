"""Two paths side by side, their steps aligned and the differing bits marked."""

from collections.abc import Iterator
from enum import IntFlag
from itertools import groupby
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QRect, QSize, Qt, Signal
from PySide6.QtGui import QFont, QFontMetrics, QPainter
from PySide6.QtWidgets import QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.table import Index, make_dense
from barrierlab.gui.widgets.theme import Tone, color
from barrierlab.path.compare import Change, Comparison, Row, compare
from barrierlab.path.describe import step_text
from barrierlab.path.model import Path
from barrierlab.path.steps import Step
from barrierlab.path.wording import capitalized, entry_lines, value_words
from barrierlab.spec.names import mask_text
from barrierlab.words import plural

_CONTEXT = 1  # unchanged steps shown around a change


class TextSpan(NamedTuple):
    text: str
    style: str = "plain"  # or "muted", or "marked"


Cell = tuple[TextSpan, ...]


class DiffLine(NamedTuple):
    row: Row | None
    numbers: tuple[str, str]
    cells: tuple[Cell, Cell]
    indented: bool = False


def _side(change: Change, value: Any, other: Any) -> Cell:
    """Differing bits come first, so that a narrow column still shows them."""
    title = TextSpan(f"{capitalized(change.title)}: ", "muted")
    if change.is_mask:
        own: IntFlag = value & ~other
        shared = (
            [TextSpan(" | " * bool(own) + mask_text(value & other, " | "))]
            if value & other or not own
            else []
        )
        return (title, *([TextSpan(mask_text(own, " | "), "marked")] if own else []), *shared)
    return (title, TextSpan("none", "muted") if value is None else TextSpan(value_words(value), "marked"))


def _change_line(row: Row | None, change: Change) -> DiffLine:
    cells = _side(change, change.old, change.new), _side(change, change.new, change.old)
    return DiffLine(row, ("", ""), cells, row is not None)


def _step_lines(row: Row) -> Iterator[DiffLine]:
    lone = row.old is None or row.new is None

    def number(value: int | None, sign: str) -> str:
        mark = sign if lone else "≠" if row.changes else ""
        return f"{mark} {'S' * (row.section == 'setup')}{value}" if value else ""

    def cell(step: Step | None) -> Cell:
        style = "marked" if lone else "plain" if row.changes else "muted"
        return (TextSpan(step_text(step) + " (disabled)" * step.disabled, style),) if step else ()

    yield DiffLine(
        row, (number(row.old_number, "−"), number(row.new_number, "+")), (cell(row.old), cell(row.new))
    )
    yield from (_change_line(row, change) for change in row.changes)
    entries = getattr(row.old or row.new, "barriers", ()) if lone else ()
    for text in (text for entry in entries for text in entry_lines(entry)[len(entries) == 1 :]):
        words = (TextSpan(text),)
        yield DiffLine(row, ("", ""), (words if row.old else (), words if row.new else ()), True)


def diff_lines(comparison: Comparison, only_changes: bool) -> list[DiffLine]:
    """With `only_changes`, long runs of equal steps fold into one line. Needs no GUI thread."""
    lines: list[DiffLine] = []
    runs = [(same, list(rows)) for same, rows in groupby(comparison.rows, key=lambda row: row.same)]
    for n, (same, rows) in enumerate(runs):
        head, tail = _CONTEXT * (n > 0), _CONTEXT * (n < len(runs) - 1)
        folded = len(rows) - head - tail if same and only_changes else 0
        if folded > 1:
            fold = (TextSpan(f"⋯ {plural(folded, 'equal step')}", "muted"),)
            lines += [line for row in rows[:head] for line in _step_lines(row)]
            lines.append(DiffLine(None, ("", ""), (fold, fold)))
            rows = rows[len(rows) - tail :]
        lines += [line for row in rows for line in _step_lines(row)]
    return lines + [_change_line(None, change)._replace(numbers=("≠", "≠")) for change in comparison.settings]


class _Model(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.lines: list[DiffLine] = []
        self.titles = ("", "")

    def rowCount(self, parent: Index | None = None) -> int:
        return len(self.lines)

    def columnCount(self, parent: Index | None = None) -> int:
        return 4

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        return self.titles[section // 2] if role == Qt.ItemDataRole.DisplayRole and section % 2 else None

    def data(self, index: Index, role: int = 0) -> Any:
        if role not in (Qt.ItemDataRole.AccessibleTextRole, Qt.ItemDataRole.ToolTipRole):
            return None
        text = "".join(span.text for span in self.lines[index.row()].cells[index.column() // 2])
        return tooltip(text, verbatim=True) if role == Qt.ItemDataRole.ToolTipRole else text


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "DiffView") -> None:
        super().__init__(view)
        self._view = view

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        line, side, area = self._view.lines[index.row()], index.column() // 2, QRect(option.rect)
        tone = (Tone.BAD, Tone.GOOD)[side]
        chosen = line.row is not None and self._view.is_chosen(line.row)
        painter.save()
        if chosen or self._view.selectionModel().isSelected(index):
            painter.fillRect(area, color(Tone.SELECTED))
        elif line.row and not line.row.same:
            painter.fillRect(area, color(tone, 18) if line.cells[side] else color(Tone.WINDOW))
        if index.column() % 2:
            self._paint_spans(
                painter, area.adjusted(16 if line.indented else 4, 0, -2, 0), line.cells[side], tone
            )
        else:
            painter.setPen(color(Tone.MUTED if line.row and line.row.same else tone))
            right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
            painter.drawText(area.adjusted(0, 0, -2, 0), right, line.numbers[side])
        painter.restore()

    def _paint_spans(self, painter: QPainter, area: QRect, cell: Cell, tone: Tone) -> None:
        for span in cell:
            font = QFont(self._view.font())
            font.setBold(span.style == "marked")
            metrics = QFontMetrics(font)
            text = metrics.elidedText(span.text, Qt.TextElideMode.ElideRight, area.width())
            width = metrics.horizontalAdvance(text)
            if span.style == "marked":
                painter.fillRect(
                    QRect(area.left() - 1, area.top() + 1, width + 2, area.height() - 2), color(tone, 50)
                )
            painter.setFont(font)
            painter.setPen(color(Tone.MUTED if span.style == "muted" else Tone.TEXT))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)
            if text != span.text:
                break
            area.setLeft(area.left() + width)


class DiffView(QTableView):
    row_chosen = Signal(object)  # a `compare.Row`

    def __init__(self) -> None:
        super().__init__()
        self._model = _Model(self)
        self._chosen: frozenset[int] = frozenset()
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setAccessibleName("Differences")
        make_dense(self)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        columns = self.horizontalHeader()
        columns.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        for column in range(4):
            columns.setSectionResizeMode(
                column, (QHeaderView.ResizeMode.Fixed, QHeaderView.ResizeMode.Stretch)[column % 2]
            )
        self.selectionModel().currentRowChanged.connect(self._moved)

    @property
    def lines(self) -> list[DiffLine]:
        return self._model.lines

    def sizeHint(self) -> QSize:
        return QSize(820, 260)

    def minimumSizeHint(self) -> QSize:
        return QSize(120, 40)

    def set_paths(
        self, old: Path, new: Path, old_title: str, new_title: str, only_changes: bool = True
    ) -> None:
        self.set_lines(diff_lines(compare(old, new), only_changes), old_title, new_title)

    def set_lines(self, lines: list[DiffLine], old_title: str, new_title: str) -> None:
        top = self.verticalScrollBar().value() if (old_title, new_title) == self._model.titles else 0
        self._model.beginResetModel()
        self._model.lines, self._model.titles = lines, (old_title, new_title)
        self._model.endResetModel()
        longest = max((len(number) for line in lines for number in line.numbers), default=0)
        for column in (0, 2):
            self.setColumnWidth(column, self.fontMetrics().horizontalAdvance("9" * max(4, longest)) + 8)
        self.updateGeometries()
        self.verticalScrollBar().setValue(top)

    def is_chosen(self, row: Row) -> bool:
        return any(step is not None and step.id in self._chosen for step in (row.old, row.new))

    def show_chosen(self, ids: frozenset[int]) -> None:
        if ids != self._chosen:
            self._chosen = ids
            at = next((n for n, line in enumerate(self.lines) if line.row and self.is_chosen(line.row)), None)
            if not self.hasFocus():
                self.clearSelection()
                if at is not None:
                    self.scrollTo(self._model.index(at, 0))
            self.viewport().update()

    def _moved(self, current: QModelIndex) -> None:
        if current.isValid() and (row := self.lines[current.row()].row):
            self.row_chosen.emit(row)
