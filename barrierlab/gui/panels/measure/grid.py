"""A read-only table of plain text, in which some cells may be drawn instead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QPersistentModelIndex, QRectF, Qt
from PySide6.QtGui import QIcon, QKeyEvent, QKeySequence, QPainter
from PySide6.QtWidgets import QApplication, QHeaderView, QStyledItemDelegate, QStyleOptionViewItem, QTableView

from barrierlab.gui.widgets.common import on_font_change
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color

Index = QModelIndex | QPersistentModelIndex
_Role, _Align = Qt.ItemDataRole, Qt.AlignmentFlag
_ROOT = QModelIndex()
_WIDEST_NAME = 260
_PADDING = 10
_GAP = "\N{EN SPACE}"  # keeps numbers off the words in the next column


@dataclass(frozen=True)
class Item:
    text: str = ""
    tone: Tone = Tone.TEXT
    icon: QIcon | None = None
    draw: Callable[[QPainter, QRectF], None] | None = None  # `text` is then only its description
    tip: str = ""


class _Model(QAbstractTableModel):
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[Item]] = ()
    numbers: Sequence[int] = ()

    def rowCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = _ROOT) -> int:
        return 0 if parent.isValid() else len(self.headings)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = _Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or section >= len(self.headings):
            return None
        if role == _Role.TextAlignmentRole:
            return self._alignment(section)
        return self._padded(self.headings[section], section) if role == _Role.DisplayRole else None

    def data(self, index: Index, role: int = _Role.DisplayRole) -> Any:
        item = self.rows[index.row()][index.column()]
        match role:
            case _Role.DisplayRole:
                return "" if item.draw else self._padded(item.text, index.column())
            case _Role.AccessibleTextRole:
                return item.text
            case _Role.ToolTipRole:
                return tooltip(item.tip or item.text)
            case _Role.ForegroundRole:
                return color(item.tone)
            case _Role.DecorationRole:
                return item.icon
            case _Role.TextAlignmentRole:
                return self._alignment(index.column())
        return None

    def _padded(self, text: str, column: int) -> str:
        return text + _GAP if column in self.numbers else text

    def _alignment(self, column: int) -> Qt.AlignmentFlag:
        return (_Align.AlignRight if column in self.numbers else _Align.AlignLeft) | _Align.AlignVCenter


class _Delegate(QStyledItemDelegate):
    def initStyleOption(self, option: QStyleOptionViewItem, index: Index) -> None:
        super().initStyleOption(option, index)
        option.decorationPosition = QStyleOptionViewItem.Position.Right  # so that names line up

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        super().paint(painter, option, index)
        model = index.model()
        assert isinstance(model, _Model)
        if draw := model.rows[index.row()][index.column()].draw:
            painter.save()
            draw(painter, QRectF(option.rect))
            painter.restore()


class Grid(QTableView):
    def __init__(self, name: str, header: QHeaderView | None = None) -> None:
        super().__init__()
        self._model = _Model(self)
        if header:
            header.setParent(self)
            self.setHorizontalHeader(header)
        self.setModel(self._model)
        self.setItemDelegate(_Delegate(self))
        self.setAccessibleName(name)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.setTabKeyNavigation(False)
        self.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setResizeContentsPrecision(100)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        on_font_change(
            self, lambda: self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 3)
        )

    @property
    def rows(self) -> Sequence[Sequence[Item]]:
        return self._model.rows

    def fill(
        self,
        headings: Sequence[str],
        rows: Sequence[Sequence[Item]],
        numbers: Sequence[int] = (),
        stretched: Sequence[int] = (),
    ) -> None:
        """`numbers` are the columns to align right. `stretched` share the width left: by default the last."""
        self._model.beginResetModel()
        self._model.headings, self._model.rows, self._model.numbers = headings, rows, numbers
        self._model.endResetModel()
        header, mode = self.horizontalHeader(), QHeaderView.ResizeMode
        stretched = stretched or [len(headings) - 1]
        header.setMinimumSectionSize(self.fontMetrics().averageCharWidth() * 8)
        for column in range(len(headings)):
            header.setSectionResizeMode(column, mode.Stretch if column in stretched else mode.Interactive)
            if column not in stretched:
                wanted = max(self.sizeHintForColumn(column) + _PADDING, header.sectionSizeHint(column))
                header.resizeSection(column, wanted if column else min(wanted, _WIDEST_NAME))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if not event.matches(QKeySequence.StandardKey.Copy):
            super().keyPressEvent(event)
            return
        chosen = sorted(index.row() for index in self.selectionModel().selectedRows())
        lines = [self._model.headings, *([item.text for item in self.rows[row]] for row in chosen)]
        QApplication.clipboard().setText("\n".join(map("\t".join, lines)))
