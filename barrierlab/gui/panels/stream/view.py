"""The stream list. It sets and paints only the rows in sight, so its length costs nothing."""

from PySide6.QtCore import QEvent, QPoint, QRect, Qt, QTimer, Signal
from PySide6.QtGui import QCursor, QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QFrame, QToolTip

from barrierlab.gui.panels.stream import arcs
from barrierlab.gui.panels.stream.look import content_left, paint_row, title_left
from barrierlab.gui.panels.stream.rows import Row
from barrierlab.gui.panels.stream.state import StreamState
from barrierlab.gui.panels.stream.text import RowText, head_height, set_row
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import on_font_change
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color, icon_side
from barrierlab.path import edits
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path

_Key, _Modifier = Qt.Key, Qt.KeyboardModifier
_MOST_TEXTS = 512
_EMPTY = "No steps yet.\nPress Insert, or choose Add."


class StreamView(QAbstractScrollArea):
    activated = Signal()

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.state = StreamState(lab, self)
        self._cursor = self._anchor = 0
        self._selected: set[int] = set()
        self._was_suggested = False
        self._choosing = False  # the selection is being changed from here
        self._pressed: QPoint | None = None
        self._drop: int | None = None  # while dragging, the row that the steps would go before
        self._drawn: list[arcs.Placed] = []
        self._texts: dict[int, tuple[Row, Path, RowText]] = {}  # by index, with what each was set from
        self._edge_scroll = QTimer(self, interval=40)
        self._edge_scroll.timeout.connect(lambda: self._drag_to(self.viewport().mapFromGlobal(QCursor.pos())))
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setAccessibleName("Command stream")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.state.changed.connect(self._follow_rows)
        lab.document.replaced.connect(self._go_to_top)
        lab.selection.changed.connect(self.follow_selection)
        lab.results.annotations.changed.connect(self.viewport().update)
        on_font_change(self, self._relayout)
        self.follow_selection()

    def _go_to_top(self) -> None:
        self._cursor = self._anchor = 0
        self.verticalScrollBar().setValue(0)

    @property
    def _number_right(self) -> int:
        digits = max(2, len(str(max(len(self._lab.path.steps), len(self._lab.path.setup)))))
        return arcs.GUTTER + 2 + self.fontMetrics().horizontalAdvance("0" * digits)

    def row_text(self, index: int) -> RowText:
        """Set as if the scroll bar showed, so that its coming moves nothing."""
        row, path, known = self.state.rows[index], self._lab.path, self._texts.get(index)
        stands_alone = row.step and row.step.is_work  # its text rests on nothing else in the path
        if known is None or known[0] is not row or not (known[1] is path or stands_alone):
            if len(self._texts) > _MOST_TEXTS:
                self._texts = {}
            left = content_left(row, self._number_right) + title_left()
            width = self.width() - self.verticalScrollBar().sizeHint().width() - left
            folded = self.state.rows.span(row) if self.state.is_folded(row) else None
            known = self._texts[index] = row, path, set_row(path, row, folded, width, icon_side())
        return known[2]

    def _height(self, index: int) -> int:
        return self.row_text(index).height if 0 <= index < len(self.state.rows) else head_height()

    def _fitting(self, index: int, direction: int) -> int:
        """How many rows fit in the list, from this one on. At least one."""
        count, room = 0, self.viewport().height()
        while (room := room - self._height(index + count * direction)) >= 0:
            count += 1
        return max(1, count)

    def row_rect(self, index: int) -> QRect:
        first = self.verticalScrollBar().value()
        top = sum(map(self._height, range(first, index))) - sum(map(self._height, range(index, first)))
        return QRect(arcs.GUTTER, top, self.viewport().width() - arcs.GUTTER, self._height(index))

    def _row_at(self, point: QPoint) -> int | None:
        bottom = 0
        for index in range(self.verticalScrollBar().value(), len(self.state.rows)):
            if point.y() < (bottom := bottom + self._height(index)):
                return index
        return None

    def _keys_at(self, index: int, point: QPoint) -> Keys:
        """The entry, dependency or semaphore whose line is pointed at."""
        y = point.y() - self.row_rect(index).top()
        return next((p.keys for p in self.row_text(index).pieces if p.y <= y < p.y + p.height), ())

    def _arc_at(self, point: QPoint) -> arcs.Placed | None:
        row = self._row_at(point)
        if row is None or point.x() >= arcs.GUTTER:
            return None
        beside = [
            p for p in reversed(self._drawn) if min(p.source, p.target) <= row <= max(p.source, p.target)
        ]
        return min(beside, key=lambda placed: abs(placed.x - point.x()), default=None)

    def _relayout(self) -> None:
        self._texts = {}
        self._follow_rows()

    def _follow_rows(self) -> None:
        count = len(self.state.rows)
        last_page = self._fitting(count - 1, -1)
        self.verticalScrollBar().setRange(0, max(0, count - last_page))
        self.verticalScrollBar().setPageStep(last_page)
        self._cursor, self._anchor = (min(at, max(0, count - 1)) for at in (self._cursor, self._anchor))
        self._drawn = []
        self.viewport().update()

    def _scroll_to(self, index: int, margin: int = 0) -> None:
        bar, margin = self.verticalScrollBar(), min(margin, (self._fitting(index, 1) - 1) // 2)
        last = min(index + margin, len(self.state.rows) - 1)
        lowest = last - self._fitting(last, -1) + 1
        bar.setValue(min(max(bar.value(), lowest), max(index - margin, lowest), index))

    def follow_selection(self) -> None:
        selection = self._lab.selection
        moved = self._selected != set(selection.steps) or self._was_suggested
        self._selected, self._was_suggested = set(selection.steps), selection.is_suggested
        if moved and not (self._choosing or selection.is_suggested):
            self.show_selection()
        self.viewport().update()

    def show_selection(self) -> None:
        """Both ends of a dependency are brought into sight, where they fit."""
        steps = self._lab.selection.steps
        if len(steps) <= 3:
            for id in steps:
                self.state.uncover(id)
        for id in steps[-3:]:
            if (index := self.state.rows.index_of(id)) is not None:
                self._cursor = self._anchor = index
                self._scroll_to(index, margin=2)

    def _choose(self, index: int, modifiers: Qt.KeyboardModifier, keys: Keys = ()) -> None:
        rows, state = self.state.rows, self.state
        self._cursor = index = min(max(index, 0), len(rows) - 1)
        ids = state.steps_of(rows[index])
        if modifiers & _Modifier.ShiftModifier:
            between = range(self._anchor, index, 1 if index > self._anchor else -1)
            ids = [id for at in between for id in state.steps_of(rows[at]) if id not in ids[-1:]] + ids
        else:
            self._anchor = index
            if modifiers & _Modifier.ControlModifier:
                own = set(ids)
                others = [id for id in self._lab.selection.steps if id not in own]
                ids = others if own <= self._selected else others + ids
        self._choosing = True
        self._lab.selection.select_steps(ids, keys if len(ids) == 1 else ())
        self._choosing = False
        if self._pressed is None:  # what is clicked stays under the pointer
            self._scroll_to(index)
        self.setAccessibleDescription(state.tip(rows[index]))
        self.viewport().update()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point, left = event.position().toPoint(), event.button() == Qt.MouseButton.LeftButton
        index, self._pressed = self._row_at(point), None
        if left and (placed := self._arc_at(point)):
            if placed.arc.finding:
                self._lab.selection.select_subject(placed.arc.finding)
            else:
                self._lab.selection.select_steps((placed.arc.first, placed.arc.second))
                self._lab.selection.select_resource(placed.arc.resource)
        elif index is None:
            self._lab.selection.clear()
        else:
            row = self.state.rows[index]
            if left and row.fold and -3 <= point.x() - content_left(row, self._number_right) <= title_left():
                self.state.set_folded(row, not self.state.is_folded(row))
                return
            # A press on the selection may begin a drag or a menu, so it narrows only on release.
            if event.modifiers() or not set(self.state.steps_of(row)) <= self._selected:
                self._pressed = point
                self._choose(index, event.modifiers(), self._keys_at(index, point))
            self._pressed = point if left and not event.modifiers() else None

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        index = self._row_at(event.position().toPoint())
        if index is not None and (row := self.state.rows[index]).fold:
            self.state.set_folded(row, not self.state.is_folded(row))
        else:
            self.mousePressEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        if self._pressed and (self._drop is not None or self._is_drag(point - self._pressed)):
            self._drag_to(point)

    def _is_drag(self, moved: QPoint) -> bool:
        return moved.manhattanLength() >= QApplication.startDragDistance()

    def _drag_to(self, point: QPoint) -> None:
        bar, y, height = self.verticalScrollBar(), point.y(), self.viewport().height()
        if 0 <= y <= height:
            self._edge_scroll.stop()
        else:
            bar.setValue(bar.value() + (y // 10 if y < 0 else (y - height) // 10 + 1))
            self._edge_scroll.start()
        y = min(max(y, 0), height)
        row = self._row_at(QPoint(0, y))
        self._drop = len(self.state.rows) if row is None else row + (y > self.row_rect(row).center().y())
        self.viewport().update()

    def _end_drag(self) -> None:
        self._drop = self._pressed = None
        self._edge_scroll.stop()
        self.viewport().update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drop, pressed = self._drop, self._pressed
        if drop is None and pressed and (row := self._row_at(pressed)) is not None:
            self._choose(row, _Modifier.NoModifier, self._keys_at(row, pressed))
        self._end_drag()
        if drop is not None:
            section, index = self.state.place_before(drop)
            self._lab.edit("Move steps", lambda path: edits.move(path, self._selected, index, section))
            self.show_selection()

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key, at, rows = event.key(), self._cursor, self.state.rows
        moves: dict[int, int] = {
            _Key.Key_Up: at - 1,
            _Key.Key_Down: at + bool(self._selected or (rows and not rows[at].step)),
            _Key.Key_PageUp: at - self._fitting(at - 1, -1),
            _Key.Key_PageDown: at + self._fitting(at + 1, 1),
            _Key.Key_Home: 0,
            _Key.Key_End: len(rows),
        }
        if not rows:
            event.ignore()
        elif key in moves:
            self._choose(moves[key], event.modifiers() & _Modifier.ShiftModifier)
        elif key in (_Key.Key_Left, _Key.Key_Right):
            self._fold_at_cursor(key == _Key.Key_Left)
        elif key in (_Key.Key_Return, _Key.Key_Enter):
            self.activated.emit()
        elif key == _Key.Key_Escape:
            if self._drop is None:
                self._lab.selection.clear()
            self._end_drag()
        else:
            event.ignore()

    def _fold_at_cursor(self, fold: bool) -> None:
        rows, at = self.state.rows, self._cursor
        if rows[at].fold and self.state.is_folded(rows[at]) != fold:
            self.state.set_folded(rows[at], fold)
        elif fold:
            at = next((above for above in range(at, -1, -1) if rows[above].depth < rows[at].depth), at)
        self._choose(at, _Modifier.NoModifier)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            placed, index = self._arc_at(event.pos()), self._row_at(event.pos())
            text = "" if index is None else self.state.tip(self.state.rows[index])
            QToolTip.showText(event.globalPos(), tooltip(placed.arc.text if placed else text), self)
            return True
        return super().viewportEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._relayout()

    def _paint_arcs(self, painter: QPainter, middles: dict[int, float]) -> None:
        """`middles` has the first line of each row in sight."""
        first, height = self.verticalScrollBar().value(), self.viewport().height()
        far: dict[bool, tuple[arcs.Placed, int]] = {}
        for placed in self._drawn:
            ends = placed.source, placed.target
            start, end = (middles.get(at, -20 if at < first else height + 20) for at in ends)
            arcs.draw(painter, placed, start, end, height)
            far |= {at < first: (placed, at) for at in ends if placed.stands_out and at not in middles}
        for above, (placed, at) in far.items():
            row = self.state.rows[at]
            number = "setup" if row.section == "setup" else str(row.at + 1)
            arcs.draw_far_end(painter, placed, number, 0 if above else height, above)

    def paintEvent(self, event: QPaintEvent) -> None:
        first, viewport = self.verticalScrollBar().value(), self.viewport()
        rows, number_right = self.state.rows[first : first + self._fitting(first, 1) + 1], self._number_right
        self._drawn = self.state.arcs(rows, self._selected)
        with QPainter(viewport) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            if not rows:
                painter.setPen(color(Tone.MUTED))
                text = "No step uses this resource." if self._lab.path.all_steps else _EMPTY
                painter.drawText(viewport.rect(), Qt.AlignmentFlag.AlignCenter, text)
            middles, top, head = {}, 0, head_height()
            for index, row in enumerate(rows, first):
                words = self.row_text(index)
                area = QRect(arcs.GUTTER, top, viewport.width() - arcs.GUTTER, words.height)
                paint_row(painter, area, number_right, self.state.look(row, self._selected), words)
                middles[index], top = top + head // 2 - 0.5, top + words.height
            self._paint_arcs(painter, middles)
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
            if self._drop is not None:
                line = self.row_rect(self._drop)
                painter.fillRect(
                    QRect(line.left(), max(0, line.top() - 1), line.width(), 2), color(Tone.ACCENT)
                )
            elif self.hasFocus() and self._cursor in middles:
                painter.setPen(color(Tone.ACCENT, 170))
                painter.setBrush(Qt.BrushStyle.NoBrush)
                painter.drawRect(self.row_rect(self._cursor).adjusted(0, 0, -1, -1))
