"""A grid of checkboxes: a row for each stage, access or layout, and a column for each mask."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, IntFlag
from typing import Any

from PySide6.QtCore import QEvent, QPoint, QPointF, QRect, QRectF, QSize, Qt, Signal
from PySide6.QtGui import (
    QEnterEvent,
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
from barrierlab.gui.widgets.mask_rows import MORE, MaskRows
from barrierlab.gui.widgets.theme import Tone, color, small_font
from barrierlab.spec.features import enabled_by
from barrierlab.spec.meanings import meaning
from barrierlab.spec.names import bits

_CONDENSED = 83  # percent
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

    It shows the rows that are ticked, advised or `start`ed with. A click or typed letters bring the others.
    """

    edited = Signal(int, object)  # the column, and its whole new value
    described = Signal(str)  # the meaning of the row under the pointer or the cursor
    cursor_moved = Signal(QPoint)
    entered = Signal()  # by the pointer

    def __init__(self, title: str, kind: type[Enum], columns: Sequence[str]) -> None:
        super().__init__()
        self._title = title
        self._kind = kind
        self._rows = MaskRows(kind)
        self._lines: tuple[Any, ...] = (MORE,)
        self.columns = tuple(columns)
        self.values: tuple[Any, ...] = (None,) * len(columns)
        self.marks: Mapping[tuple[int, Any], Mark] = {}
        self._cursor: tuple[int, int] = (0, 0)
        self._hover: int | None = None
        self._narrow = False
        self._measure()
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.setAccessibleName(title)

    @property
    def rows(self) -> tuple[Any, ...]:
        return tuple(line for line in self._lines if line is not MORE)

    @property
    def marks_shown(self) -> set[Mark]:
        return {mark for (_, row), mark in self.marks.items() if row in self._lines}

    def start(self, columns: Sequence[str], relevant: Iterable[Any]) -> None:
        """Forgets the rows of the masks before. `set_values` follows."""
        self.columns, self._cursor, self._lines = tuple(columns), (0, 0), ()
        self._rows = MaskRows(self._kind, relevant, self._rows.offered)
        self._measure()

    def offer(self, rows: Sequence[Any]) -> None:
        """Those that unfold. Typed letters find the others too."""
        if rows != self._rows.offered:
            self._rows.offered = rows
            self._rows.keep(())
            self._follow_rows()

    def set_values(self, values: Sequence[Any], marks: Mapping[tuple[int, Any], Mark] | None = None) -> None:
        """One value for each column. Marks are keyed by column and row."""
        self.values, self.marks = tuple(values), marks or {}
        self._rows.keep(
            row for each in values for row in (bits(each) if isinstance(each, IntFlag) else [each])
        )
        self._rows.keep(row for (_, row), mark in self.marks.items() if mark in (Mark.REPAIRS, Mark.INSTEAD))
        self._follow_rows()

    def hold(self, order: bool, height: bool) -> None:
        """While the pointer is near, new rows go last. While it is beneath this grid, they wait."""
        self._rows.hold(order, height)
        self._follow_rows()

    def set_unfolded(self, unfolded: bool) -> None:
        self._rows.set_unfolded(unfolded)
        self._follow_rows()

    def _follow_rows(self) -> None:
        old, self._lines = self._lines, self._rows.lines
        if old != self._lines:
            row, column = self._cursor
            stays = row < len(old) and old[row] in self._lines and (self.hasFocus() or row)
            self._cursor = (self._lines.index(old[row]) if stays else 0, column)
            self.updateGeometry()
        self.update()

    @property
    def more_text(self) -> str:
        if self._rows.unfolded:
            return "− fewer"
        waiting = f", {self._rows.waiting} to see" if self._rows.waiting else ""
        return f"+ {len(set(self._rows.offered).difference(self._lines))} more{waiting}"

    def _measure(self) -> None:
        self._font = small_font()
        metrics = QFontMetrics(self._font)
        self._row_height = metrics.height() + 3
        self._column_width = max(self._row_height + 11, max(map(metrics.horizontalAdvance, self.columns)) + 6)
        self.updateGeometry()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.FontChange:
            self._measure()

    def is_ticked(self, column: int, member: Any) -> bool:
        value = self.values[column]
        return bool(int(value) & int(member)) if isinstance(value, IntFlag) else value == member

    def box_center(self, column: int, member: Any) -> QPoint:
        return self._box(self._lines.index(member), column).center().toPoint()

    def sizeHint(self) -> QSize:
        return QSize(self.width_for(self.rows, self._narrow), self._row_height * (len(self._lines) + 1) + 2)

    def width_for(self, rows: Iterable[Any], narrow: bool) -> int:
        """At which none of these names is elided."""
        metrics = QFontMetrics(self._name_font(narrow))
        return self._names_left + 2 + max((metrics.horizontalAdvance(row.name) for row in rows), default=0)

    def set_narrow(self, narrow: bool) -> None:
        """Condenses all names alike."""
        self._narrow = narrow
        self.update()

    def _name_font(self, narrow: bool) -> QFont:
        font = QFont(self._font)
        if narrow:
            font.setStretch(_CONDENSED)
        return font

    @property
    def _names_left(self) -> int:
        return self._cell(0, len(self.columns)).left() + 2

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
        return (row if 0 <= row < len(self._lines) else None, column if column < len(self.columns) else None)

    def meaning(self, row: int) -> str:
        member = self._lines[row]
        if member is MORE:
            return (
                f"Shows or hides the other {self._title.lower()} of this path's features. Type a few "
                "letters to find any other Vulkan name."
            )
        marks = [(name, self.marks.get((column, member))) for column, name in enumerate(self.columns)]
        notes = ", ".join(f"{name} {mark.words}" for name, mark in marks if mark)
        needs = "" if member in self._rows.offered else f" It needs {enabled_by(member.name)}."
        return f"{member.name}{f' ({notes})' if notes else ''}: {meaning(member)}{needs}"

    def _toggle(self, row: int, column: int) -> None:
        value, member = self.values[column], self._lines[row]
        if member is MORE:
            self.set_unfolded(not self._rows.unfolded)
        else:
            self._rows.keep([member])
            self.edited.emit(column, value ^ member if isinstance(value, IntFlag) else member)

    def _move_cursor(self, row: int, column: int) -> None:
        self._cursor = (min(max(row, 0), len(self._lines) - 1), min(max(column, 0), len(self.columns) - 1))
        self.described.emit(self.meaning(self._cursor[0]))
        self.setAccessibleDescription(self.meaning(self._cursor[0]))
        self.update()

    def _search(self, letters: str) -> None:
        found = self._rows.search(letters)
        self._follow_rows()
        if found:
            self._move_cursor(self._lines.index(found[0]), self._cursor[1])

    def enterEvent(self, event: QEnterEvent) -> None:
        self.entered.emit()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.entered.emit()
        row, column = self._at(event.position().toPoint())
        if row is not None and event.button() == Qt.MouseButton.LeftButton:
            self._move_cursor(row, column or 0)
            if column is not None or self._lines[row] is MORE:
                self._toggle(row, column or 0)
            self._rows.letters = ""
            self._move_cursor(*self._cursor)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        row, _ = self._at(event.position().toPoint())
        if row != self._hover:
            self.entered.emit()
            self._hover = row
            self.described.emit("" if row is None else self.meaning(row))
            self.update()

    def leaveEvent(self, event: QEvent) -> None:
        self._hover = None
        self.described.emit("")
        self.update()

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.MouseFocusReason:
            self._move_cursor(*self._cursor)
            self.cursor_moved.emit(self._cell(*self._cursor).center())

    def focusOutEvent(self, event: QFocusEvent) -> None:
        self._rows.letters = ""
        self.update()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        (row, column), key, keys, letters = self._cursor, event.key(), Qt.Key, self._rows.letters
        moves: dict[int, tuple[int, int]] = {
            keys.Key_Up: (row - 1, column),
            keys.Key_Down: (row + 1, column),
            keys.Key_Left: (row, column - 1),
            keys.Key_Right: (row, column + 1),
            keys.Key_Home: (0, column),
            keys.Key_End: (len(self._lines) - 1, column),
        }
        if key in (keys.Key_Space, keys.Key_Return, keys.Key_Enter):
            self._toggle(row, column)
            self._search("")
        elif key in moves:
            self._move_cursor(*moves[key])
        elif letters and key in (keys.Key_Backspace, keys.Key_Escape):
            self._search(letters[:-1] if key == keys.Key_Backspace else "")
        elif event.text().isalpha() or event.text() == "_":
            self._search(letters + event.text())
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
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillRect(self.rect(), color(Tone.BASE))
            for row, member in enumerate(self._lines):
                line = QRect(0, (row + 1) * self._row_height, self.width(), self._row_height)
                if line.intersects(event.rect()):
                    (self._paint_more if member is MORE else self._paint_row)(painter, row, line)
            self._paint_heading(painter)

    def _paint_more(self, painter: QPainter, row: int, line: QRect) -> None:
        if row == self._hover or (self.hasFocus() and self._cursor[0] == row):
            painter.fillRect(line, color(Tone.ACCENT, 24))
        painter.setFont(self._font)
        painter.setPen(color(Tone.ACCENT))
        painter.drawText(line.adjusted(self._names_left, 0, 0, 0), _LEFT, self.more_text)

    def _heading(self) -> QRect:
        """It stays in sight while the grid is scrolled."""
        return QRect(0, self.visibleRegion().boundingRect().top(), self.width(), self._row_height)

    def _paint_heading(self, painter: QPainter) -> None:
        line = self._heading()
        painter.fillRect(line, color(Tone.BASE))
        painter.fillRect(QRect(0, line.bottom() + 1, line.width(), 1), color(Tone.LINE))
        painter.setFont(self._font)
        painter.setPen(color(Tone.MUTED))
        for column, name in enumerate(self.columns):
            painter.drawText(self._cell(-1, column).translated(0, line.top()), _LEFT, name)
        line.adjust(self._names_left, 0, -4, 0)
        if self.hasFocus():
            letters, found = self._rows.letters, self._rows.found
            painter.setPen(color(Tone.MUTED if not letters else Tone.ACCENT if found else Tone.BAD))
            text = "type to find" if not letters else f"{letters}{'' if found else ': none'}"
            painter.drawText(line, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter, text)
        painter.setPen(color(Tone.MUTED))
        painter.setFont(small_font(bold=True))
        painter.drawText(line, _LEFT, self._title)

    def _paint_row(self, painter: QPainter, row: int, line: QRect) -> None:
        member, columns = self._lines[row], range(len(self.columns))
        marks = [self.marks.get((column, member)) for column in columns]
        ticked = [self.is_ticked(column, member) for column in columns]
        if Mark.REPAIRS in marks:
            painter.fillRect(line, color(Tone.GOOD, 40))
        elif any(ticked) or row == self._hover:
            painter.fillRect(line, color(Tone.ACCENT, 24 if any(ticked) else 12))
        for column in columns:
            self._paint_box(painter, row, column, ticked[column], marks[column])
        possible = any(ticked) or any(mark != Mark.IMPOSSIBLE for mark in marks)
        painter.setPen(color(Tone.TEXT) if possible else color(Tone.MUTED, 190))
        font, name = self.name_as_drawn(member)
        painter.setFont(font)
        painter.drawText(line.adjusted(self._names_left, 0, 0, 0), _LEFT, name)

    def name_as_drawn(self, member: Any) -> tuple[QFont, str]:
        font, room = self._name_font(self._narrow), self.width() - self._names_left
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
