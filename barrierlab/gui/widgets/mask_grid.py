"""A grid of checkboxes: a row for each stage, access or layout, and a column for each mask."""

from collections.abc import Mapping, Sequence
from enum import Enum, IntFlag
from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QFocusEvent,
    QFont,
    QFontMetrics,
    QHelpEvent,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPen,
)
from PySide6.QtWidgets import QSizePolicy, QToolTip, QWidget

from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color, condensed, small_font
from barrierlab.spec.meanings import meaning
from barrierlab.spec.names import core

# A rule is drawn above these: each starts another pipeline, or another family of accesses.
_GROUP_STARTS = {
    *("COMPUTE_SHADER", "ALL_TRANSFER", "BOTTOM_OF_PIPE", "DRAW_INDIRECT"),
    *("UNIFORM_READ", "COLOR_ATTACHMENT_READ", "TRANSFER_READ", "HOST_READ", "MEMORY_READ"),
    "ATTACHMENT_OPTIMAL",
}
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class Mark(Enum):
    """What is known of a box before it is clicked: its sign, its tone and its words."""

    NEEDED = "•", Tone.ACCENT, "needed"
    SURPLUS = "−", Tone.WARN, "surplus"
    TOO_WIDE = "↓", Tone.WARN, "too wide"
    INSTEAD = "=", Tone.WARN, "would do instead"
    SPARE = "◦", Tone.MUTED, "spare, but kept"
    UNKNOWN = "?", Tone.MUTED, "may be needed"
    REPAIRS = "+", Tone.GOOD, "would repair"
    WIDER = "+", Tone.MUTED, "would repair, but is wider than needed"
    IMPOSSIBLE = "×", Tone.BAD, "impossible"

    def __init__(self, sign: str, tone: Tone, words: str) -> None:
        self.sign, self.tone, self.words = sign, tone, words


class MaskGrid(QWidget):
    """`kind` is a flag type, or an enumeration of which each column holds one. It only reports clicks.

    An extension's row shows while it is ticked or advised. The last line unfolds the others.
    """

    edited = Signal(int, object)  # the column, and its whole new value
    described = Signal(str)  # the meaning of the row under the pointer or the cursor
    cursor_moved = Signal(QPoint)

    def __init__(self, title: str, kind: type[Enum], columns: Sequence[str]) -> None:
        super().__init__()
        self._title = title
        self._kind = kind
        self._all = tuple(member for member in kind.__members__.values() if member.value)
        self._unfolded = False
        self.rows: tuple[Any, ...] = core(kind)
        self.values: tuple[Any, ...] = (None,) * len(columns)
        self.marks: Mapping[tuple[int, Any], Mark] = {}
        self._cursor: tuple[int, int] = (0, 0)
        self._hover: int | None = None
        self.setFont(small_font())
        self._name_font = self.font()
        self._row_height = self.fontMetrics().height() + 3
        self._widest_name = max(self.fontMetrics().horizontalAdvance(row.name) for row in self.rows)
        self.set_columns(columns)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setAccessibleName(title)

    def set_values(self, values: Sequence[Any], marks: Mapping[tuple[int, Any], Mark] | None = None) -> None:
        """One value for each column. Marks are keyed by column and row."""
        self.values, self.marks = tuple(values), marks or {}
        self._choose_rows()

    def _choose_rows(self) -> None:
        """The row under the cursor stays when it is unticked, so that the click can be taken back."""
        current = self.rows[self._cursor[0]] if self._cursor[0] < len(self.rows) else None
        shown = {*(self._all if self._unfolded else core(self._kind)), current if self.hasFocus() else None}
        shown.update(row for (_, row), mark in self.marks.items() if mark in (Mark.REPAIRS, Mark.INSTEAD))
        columns = range(len(self.values))
        rows = tuple(m for m in self._all if m in shown or any(self.is_ticked(c, m) for c in columns))
        if rows != self.rows:
            row = len(rows) if current is None else rows.index(current) if current in rows else 0
            self.rows, self._cursor = rows, (row, self._cursor[1])
            self.updateGeometry()
        self.update()

    @property
    def more_text(self) -> str:
        return "− fewer" if self._unfolded else f"+ {len(self._all) - len(self.rows)} of extensions"

    def set_columns(self, columns: Sequence[str]) -> None:
        self.columns = tuple(columns)
        self._cursor = (self._cursor[0], min(self._cursor[1], len(columns) - 1))
        widest = max(self.fontMetrics().horizontalAdvance(name) for name in columns)
        self._column_width = max(self._row_height + 11, widest + 6)

    def is_ticked(self, column: int, member: Any) -> bool:
        value = self.values[column]
        return bool(int(value) & int(member)) if isinstance(value, IntFlag) else value == member

    def box_center(self, column: int, member: Any) -> QPoint:
        return self._box(self.rows.index(member), column).center().toPoint()

    def sizeHint(self) -> QSize:
        width = self._widest_name + 10 + self._column_width * len(self.columns)
        return QSize(width, self._row_height * (len(self.rows) + 2) + 2)

    def minimumSizeHint(self) -> QSize:
        return QSize(100 + self._column_width * len(self.columns), self.sizeHint().height())

    def set_narrow(self, narrow: bool) -> None:
        """Condenses the names, so that fewer are elided."""
        self._name_font = self.font()
        if narrow:
            self._name_font.setStretch(QFont.Stretch.SemiCondensed)

    def _cell(self, row: int, column: int) -> QRect:
        width, height = self._column_width, self._row_height
        return QRect(4 + column * width, (row + 1) * height, width, height)

    def _box(self, row: int, column: int) -> QRectF:
        cell, side = self._cell(row, column), self._row_height - 5
        return QRectF(cell.left() + 2.5, cell.top() + 2.5, side, side)

    def _at(self, point: QPoint) -> tuple[int | None, int | None]:
        if self._heading().contains(point):
            return None, None
        row, column = point.y() // self._row_height - 1, max(0, point.x() - 4) // self._column_width
        return (row if 0 <= row <= len(self.rows) else None, column if column < len(self.columns) else None)

    def meaning(self, row: int) -> str:
        if row == len(self.rows):
            return "Shows or hides the rows of extensions, which the lab analyzes but cannot run."
        member = self.rows[row]
        marks = [(name, self.marks.get((column, member))) for column, name in enumerate(self.columns)]
        notes = ", ".join(f"{name} {mark.words}" for name, mark in marks if mark)
        return f"{member.name}{f' ({notes})' if notes else ''}: {meaning(member)}"

    def _toggle(self, row: int, column: int) -> None:
        if row == len(self.rows):
            self._unfolded, self._cursor = not self._unfolded, (row, column)
            self._choose_rows()
            return
        value, member = self.values[column], self.rows[row]
        self.edited.emit(column, value ^ member if isinstance(value, IntFlag) else member)

    def _move_cursor(self, row: int, column: int) -> None:
        self._cursor = (min(max(row, 0), len(self.rows)), min(max(column, 0), len(self.columns) - 1))
        self.described.emit(self.meaning(self._cursor[0]))
        self.setAccessibleDescription(self.meaning(self._cursor[0]))
        self.update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        row, column = self._at(event.position().toPoint())
        if row is not None and event.button() == Qt.MouseButton.LeftButton:
            self._move_cursor(row, column or 0)
            if column is not None or row == len(self.rows):
                self._toggle(row, column or 0)
            self._move_cursor(*self._cursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        row, _ = self._at(event.position().toPoint())
        if row != self._hover:
            for each in (at for at in (row, self._hover) if at is not None):
                self.update(0, (each + 1) * self._row_height, self.width(), self._row_height)
            self._hover = row
            self.described.emit("" if row is None else self.meaning(row))

    def leaveEvent(self, event: QEvent) -> None:
        self._hover = None
        self.described.emit("")
        self.update()

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.MouseFocusReason:
            self._move_cursor(*self._cursor)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        (row, column), key, keys = self._cursor, event.key(), Qt.Key
        moves: dict[int, tuple[int, int]] = {
            keys.Key_Up: (row - 1, column),
            keys.Key_Down: (row + 1, column),
            keys.Key_Left: (row, column - 1),
            keys.Key_Right: (row, column + 1),
            keys.Key_Home: (0, column),
            keys.Key_End: (len(self.rows) - 1, column),
        }
        if key == keys.Key_Space:
            self._toggle(row, column)
        elif key in moves:
            self._move_cursor(*moves[key])
        elif event.text().isalpha():
            onward = [(row + n) % len(self.rows) for n in range(1, len(self.rows) + 1)]
            found = (at for at in onward if self.rows[at].name.startswith(event.text().upper()))
            self._move_cursor(next(found, row), column)
        else:
            super().keyPressEvent(event)
            return
        self.cursor_moved.emit(self._cell(*self._cursor).center())

    def event(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            row, _ = self._at(event.pos())
            QToolTip.showText(event.globalPos(), "" if row is None else tooltip(self.meaning(row)), self)
            return True
        return super().event(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        height, names_at = self._row_height, self._cell(0, len(self.columns)).left() + 2
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), color(Tone.BASE))
            for row in range(len(self.rows)):
                line = QRect(0, (row + 1) * height, self.width(), height)
                if line.intersects(event.rect()):
                    self._paint_row(painter, row, line, names_at)
            self._paint_more(painter, names_at)
            self._paint_heading(painter, names_at)

    def _paint_more(self, painter: QPainter, names_at: int) -> None:
        row = len(self.rows)
        line = QRect(0, (row + 1) * self._row_height, self.width(), self._row_height)
        if row == self._hover or (self.hasFocus() and self._cursor[0] == row):
            painter.fillRect(line, color(Tone.ACCENT, 24))
        painter.setFont(self.font())
        painter.setPen(color(Tone.MUTED))
        painter.drawText(line.adjusted(names_at, 0, 0, 0), _LEFT, self.more_text)

    def _heading(self) -> QRect:
        """It stays in sight while the grid is scrolled."""
        return QRect(0, self.visibleRegion().boundingRect().top(), self.width(), self._row_height)

    def _paint_heading(self, painter: QPainter, names_at: int) -> None:
        line = self._heading()
        painter.fillRect(line, color(Tone.BASE))
        painter.fillRect(QRect(0, line.bottom() + 1, line.width(), 1), color(Tone.LINE))
        painter.setFont(self.font())
        painter.setPen(color(Tone.MUTED))
        for column, name in enumerate(self.columns):
            painter.drawText(self._cell(-1, column).translated(0, line.top()), _LEFT, name)
        painter.setFont(small_font(bold=True))
        painter.drawText(line.adjusted(names_at, 0, 0, 0), _LEFT, self._title)

    def _paint_row(self, painter: QPainter, row: int, line: QRect, names_at: int) -> None:
        member, columns = self.rows[row], range(len(self.columns))
        marks = [self.marks.get((column, member)) for column in columns]
        ticked = [self.is_ticked(column, member) for column in columns]
        if Mark.REPAIRS in marks:
            painter.fillRect(line, color(Tone.GOOD, 40))
        elif any(ticked) or row == self._hover:
            painter.fillRect(line, color(Tone.ACCENT, 24 if any(ticked) else 12))
        if member.name in _GROUP_STARTS:
            painter.fillRect(QRect(0, line.top(), line.width(), 1), color(Tone.LINE, 150))
        for column in columns:
            self._paint_box(painter, row, column, ticked[column], marks[column])
        possible = any(ticked) or any(mark != Mark.IMPOSSIBLE for mark in marks)
        painter.setPen(color(Tone.TEXT) if possible else color(Tone.MUTED, 190))
        font, name = self.name_as_drawn(member)
        painter.setFont(font)
        painter.drawText(line.adjusted(names_at, 0, 0, 0), _LEFT, name)

    def name_as_drawn(self, member: Any) -> tuple[QFont, str]:
        room = self.width() - self._cell(0, len(self.columns)).left() - 4
        font = condensed(self._name_font, member.name, room)
        return font, QFontMetrics(font).elidedText(member.name, Qt.TextElideMode.ElideMiddle, room)

    def _paint_box(self, painter: QPainter, row: int, column: int, ticked: bool, mark: Mark | None) -> None:
        box = self._box(row, column)
        radius = 2.0 if issubclass(self._kind, IntFlag) else box.width() / 2
        barred = mark == Mark.IMPOSSIBLE
        if self.hasFocus() and self._cursor == (row, column):
            painter.setPen(QPen(color(Tone.TEXT), 1, Qt.PenStyle.DotLine))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(box.adjusted(-2, -2, 2, 2))
        fill = color(Tone.BAD if barred else Tone.ACCENT)
        painter.setPen(fill if ticked else color(Tone.LINE if barred else Tone.MUTED))
        painter.setBrush(fill if ticked else color(Tone.BASE))
        painter.drawRoundedRect(box, radius, radius)
        if ticked:
            painter.setPen(QPen(color(Tone.BASE), 1.6))
            tick = ((0.22, 0.52), (0.43, 0.73), (0.8, 0.28))
            painter.drawPolyline([box.topLeft() + QPointF(x, y) * box.width() for x, y in tick])
        elif barred:
            painter.drawLine(box.bottomLeft(), box.topRight())
        if mark and (ticked or not barred):
            painter.setFont(small_font(bold=True))
            painter.setPen(color(mark.tone))
            painter.drawText(box.translated(box.width() + 2, 0).adjusted(0, -3, 4, 3), _LEFT, mark.sign)
