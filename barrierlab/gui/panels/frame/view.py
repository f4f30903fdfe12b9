"""Shows a stretch of the picture, and takes the mouse and the keys that zoom, pan and select."""

from bisect import bisect_left
from collections.abc import Collection
from functools import lru_cache, partial

from PySide6.QtCore import QEasingCurve, QEvent, QPointF, Qt, QVariantAnimation, Signal
from PySide6.QtGui import (
    QFont,
    QFontMetricsF,
    QHelpEvent,
    QMouseEvent,
    QPainter,
    QPaintEvent,
    QPixmap,
    QWheelEvent,
)
from PySide6.QtWidgets import QAbstractScrollArea, QApplication, QToolTip

from barrierlab.analysis.findings import Finding
from barrierlab.analysis.picture.band import Band, State
from barrierlab.analysis.picture.bars import Bar, Hazard, Piece, Wait
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.drawing import Drawing, Target, View
from barrierlab.exporters.picture.shapes import Box, Shape
from barrierlab.gui.panels.frame.painting import paint
from barrierlab.gui.state.actions import add_key
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color, is_dark, small_font

ZOOM = 1.5
_MOVE_MS = 220
_DEEPEST = 1e-6  # of the whole
_NOTCHES = 100_000  # of the horizontal scroll bar


class FrameView(QAbstractScrollArea):
    picked = Signal(object)  # a step's id, or a finding

    def __init__(self) -> None:
        super().__init__()
        self.picture: Picture | None = None
        self.band: Band | None = None
        self.outdated = False
        self.start, self.span = 0.0, 1.0
        self._whole = 1.0  # what is shown without zoom. An edit keeps it, so that a saving shows as a gap
        self._steps: Collection[int] = ()
        self._finding: Finding | None = None
        self._cursor: tuple[Bar, int] | None = None
        self._drawing: Drawing | None = None
        self._pressed: tuple[QPointF, float, int] | None = None
        self._dragged = self._syncing = False
        self._before: dict[object, Box] = {}
        self.moving = QVariantAnimation(self, startValue=0.0, endValue=1.0, duration=_MOVE_MS)
        self.moving.setEasingCurve(QEasingCurve.Type.OutCubic)
        self.moving.valueChanged.connect(self.viewport().update)
        self._font = QFont()
        self.take_font()
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self._painted: tuple[object, QPixmap] = None, QPixmap()
        self.setAccessibleName("Picture of the frame")
        self.horizontalScrollBar().valueChanged.connect(self._scrolled)
        add_key(self, "+", partial(self.zoom, ZOOM), "Zoom in")
        add_key(self, "=", partial(self.zoom, ZOOM))
        add_key(self, "-", partial(self.zoom, 1 / ZOOM), "Zoom out")
        add_key(self, "0", self.fit, "Show the whole frame")
        add_key(self, "Shift+Left", partial(self._pan, -0.25), "Pan to the left")
        add_key(self, "Shift+Right", partial(self._pan, 0.25), "Pan to the right")
        add_key(self, "Left", partial(self._along, -1), "Previous bar of the row")
        add_key(self, "Right", partial(self._along, 1), "Next bar of the row")
        add_key(self, "Up", partial(self._across, -1), "Nearest bar of the row above")
        add_key(self, "Down", partial(self._across, 1), "Nearest bar of the row below")
        add_key(self, "Home", partial(self._to_end, False), "First bar of the row")
        add_key(self, "End", partial(self._to_end, True), "Last bar of the row")
        add_key(self, "Return", self._to_wait, "Select the barrier or submit that holds the bar back")
        add_key(self, "Backspace", self._to_cause, "Select the bar that this one waits for")

    def take_font(self) -> None:
        if self._font == small_font():
            return
        self._font = small_font()
        metrics = QFontMetricsF(self._font)
        self._line, self._measure = round(metrics.height()), lru_cache(4096)(metrics.horizontalAdvance)
        self.verticalScrollBar().setSingleStep(self._line)
        self._redraw()

    def show_picture(self, picture: Picture | None, follows_edit: bool = False) -> None:
        boxes = self._drawing.shapes if self._drawing and follows_edit else ()
        self._before = {box.key: box for box in boxes if isinstance(box, Box) and box.key}
        fitted, self.picture, self.outdated, self._cursor = self.span >= self._whole, picture, False, None
        length = (picture.length if picture else 0) or 1
        if not follows_edit or not self._whole / 3 < length <= self._whole:
            self._whole = length
        self.moving.stop()
        if follows_edit and not fitted:
            self.look_at(self.start, self.span)
        else:
            self.look_at(0, self._whole)
        if not follows_edit:
            self.verticalScrollBar().setValue(0)
        if self.drawing and any(self._moved(shape) for shape in self.drawing.shapes):
            self.moving.start()

    def show_outdated(self, outdated: bool) -> None:
        self.outdated = outdated
        self.viewport().update()

    def show_band(self, band: Band | None, reveal: bool = False) -> None:
        if band is self.band:
            return
        self.band = band
        self._redraw()
        if band and reveal and (drawing := self.drawing):
            bar = self.verticalScrollBar()
            bar.setValue(bar.value() + int(drawing.rows[len(drawing.picture.rows)][0] - drawing.ruler - 2))

    def show_selection(self, steps: tuple[int, ...], finding: Finding | None) -> None:
        if (new := steps != tuple(self._steps)) or finding is not self._finding:
            self._steps, self._finding, self._drawing = dict.fromkeys(steps), finding, None
            self.viewport().update()
        at_cursor = self._cursor and self._cursor[0].steps[self._cursor[1] :][:1]
        if steps and self.picture and list(at_cursor or ()) != [steps[-1]]:
            waiting = [wait.target for wait in self.picture.waits_of.get(steps[-1], ())[:1]]
            pieces = self.picture.pieces(steps[-1]) or [Piece(bar, *bar.span(0)) for bar in waiting]
            self._cursor = (pieces[0].bar, pieces[0].bar.index_at(pieces[0].start)) if pieces else None
            if pieces and new:
                self._reveal(pieces[0])

    @property
    def drawing(self) -> Drawing | None:
        if self._drawing is None and self.picture:
            size, bar = self.viewport().size(), self.verticalScrollBar()
            view = View(
                size.width(),
                size.height(),
                self.start,
                self.start + self.span,
                self._line,
                self._measure,
                bar.value(),
                self._steps,
                self._finding,
                self.band,
            )
            self._drawing = Drawing(self.picture, view)
        return self._drawing

    def _redraw(self) -> None:
        self._drawing = None
        bar, height = self.verticalScrollBar(), self.viewport().height()
        bar.setRange(0, max(0, int(self.drawing.height - height)) if self.drawing else 0)
        bar.setPageStep(height)
        self.viewport().update()

    def look_at(self, start: float, span: float) -> None:
        self.span = min(max(span, self._whole * _DEEPEST), self._whole)
        self.start = min(max(start, 0), self._whole - self.span)
        bar, self._syncing = self.horizontalScrollBar(), True
        page = max(1, round(_NOTCHES * self.span / self._whole))
        bar.setRange(0, _NOTCHES - page)
        bar.setPageStep(page)
        bar.setSingleStep(max(1, page // 10))
        bar.setValue(round(_NOTCHES * self.start / self._whole))
        self._syncing = False
        self._redraw()

    def _scrolled(self, value: int) -> None:
        if not self._syncing:
            self.look_at(self._whole * value / _NOTCHES, self.span)

    def fit(self) -> None:
        self._whole = (self.picture.length if self.picture else 0) or 1
        self.look_at(0, self._whole)

    def zoom(self, factor: float, around: float | None = None) -> None:
        """By default around the selected bar, or the middle where that is out of sight."""
        if around is None:
            around = self._cursor[0].span(self._cursor[1])[0] if self._cursor else -1
            around = around if self.start <= around <= self.start + self.span else self.start + self.span / 2
        span = min(max(self.span / factor, self._whole * _DEEPEST), self._whole)
        self.look_at(around - (around - self.start) * span / self.span, span)

    def _reveal(self, piece: Piece) -> None:
        if piece.end < self.start or piece.start > self.start + self.span:
            self.look_at(piece.start - self.span / 3, self.span)
        if drawing := self.drawing:
            (top, height), bar = drawing.rows[piece.bar.row], self.verticalScrollBar()
            below, above = top + height - self.viewport().height(), top - drawing.ruler
            bar.setValue(bar.value() + int(max(0, below) + min(0, above)))

    def scrollContentsBy(self, dx: int, dy: int) -> None:
        self._drawing = None
        self.viewport().update()

    def _moved(self, shape: Shape) -> Box | None:
        """Where a bar was before the edit, if that is elsewhere."""
        before = self._before.get(shape.key) if isinstance(shape, Box) else None
        return before if before and before[:4] != shape[:4] else None

    def _on_the_way(self, shape: Shape) -> Shape:
        if isinstance(shape, Box) and (before := self._moved(shape)):
            done = self.moving.currentValue()
            x, y, width, height = (a + (b - a) * done for a, b in zip(before[:4], shape[:4], strict=True))
            return shape._replace(x=x, y=y, width=width, height=height)
        return shape

    def _still(self, drawing: Drawing) -> QPixmap:
        """Most repaints only veil the picture, or unveil it."""
        ratio = self.devicePixelRatioF()
        if self._painted[0] != (drawing, is_dark(), ratio):
            pixmap = QPixmap(self.viewport().size() * ratio)
            pixmap.setDevicePixelRatio(ratio)
            pixmap.fill(color(Tone.BASE))
            with QPainter(pixmap) as painter:
                paint(painter, drawing.shapes, self._font, is_dark())
            self._painted = (drawing, is_dark(), ratio), pixmap
        return self._painted[1]

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            painter.fillRect(self.viewport().rect(), color(Tone.BASE))
            if (drawing := self.drawing) and self.moving.state() == QVariantAnimation.State.Running:
                paint(painter, map(self._on_the_way, drawing.shapes), self._font, is_dark())
            elif drawing:
                painter.drawPixmap(0, 0, self._still(drawing))
            if self.outdated:
                painter.fillRect(self.viewport().rect(), color(Tone.BASE, 150))

    def text_of(self, target: Target) -> str:
        assert self.picture
        if isinstance(target, Wait):
            return words.wait_text(self.picture, target)
        if isinstance(target, Hazard):
            return words.hazard_text(target)
        if isinstance(target, State):
            since = f"Since {self.picture.compiled.places[target.step]}" if target.step else "At first"
            return f"{since}: {words.state_text(target, True) or 'no owner'}"
        return words.bar_text(self.picture, *target)

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            target = self.drawing and self.drawing.target_at(event.x(), event.y())
            QToolTip.showText(event.globalPos(), tooltip(self.text_of(target)) if target else "", self)
            return True
        if event.type() == QEvent.Type.Resize:
            self._redraw()
        return super().viewportEvent(event)

    def wheelEvent(self, event: QWheelEvent) -> None:
        delta, x, drawing = event.angleDelta(), event.position().x(), self.drawing
        if not drawing or x < drawing.gutter:
            super().wheelEvent(event)
        elif abs(delta.x()) > abs(delta.y()) or event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.look_at(self.start - (delta.x() + delta.y()) / 1200 * self.span, self.span)
        else:
            self.zoom(ZOOM ** (delta.y() / 240), drawing.time(x))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed = event.position(), self.start, self.verticalScrollBar().value()
        self._dragged = False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed and (drawing := self.drawing):
            point, start, scroll = self._pressed
            moved = event.position() - point
            self._dragged = self._dragged or moved.manhattanLength() >= QApplication.startDragDistance()
            if self._dragged:
                self.verticalScrollBar().setValue(scroll - int(moved.y()))
                self.look_at(start - moved.x() / drawing.scale, self.span)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        clicked, self._pressed, point = self._pressed and not self._dragged, None, event.position()
        if not (clicked and event.button() == Qt.MouseButton.LeftButton and (drawing := self.drawing)):
            return
        target = drawing.target_at(point.x(), point.y())
        if isinstance(target, Hazard):
            self.picked.emit(target.finding)
        elif isinstance(target, Wait):
            self._pick_wait(target)
        elif isinstance(target, State):
            self.picked.emit(target.step)
        elif target:
            self._pick(target[0], target[0].index_at(drawing.time(point.x())))

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        target = self.drawing and self.drawing.target_at(event.position().x(), event.position().y())
        if target is None:
            self.fit()
        elif isinstance(target, tuple) and isinstance(bar := target[0], Bar) and bar.end > bar.start:
            self.look_at(bar.start - (bar.end - bar.start) / 10, (bar.end - bar.start) * 1.2)

    def _pick_wait(self, wait: Wait) -> None:
        self.picked.emit(wait.steps[0] if wait.steps else None)

    def _pick(self, bar: Bar, index: int) -> None:
        assert self.picture
        self._cursor = bar, index
        self._reveal(Piece(bar, *bar.span(index)))
        self.setAccessibleDescription(words.bar_text(self.picture, bar, index))
        self.picked.emit(bar.steps[index] if bar.steps else None)

    def _first(self) -> tuple[Bar, int] | None:
        """Where the keys move from. Without a selected bar, the first key only selects the earliest."""
        if self._cursor is None and self.picture and self.picture.bars:
            self._pick(min(self.picture.bars, key=lambda bar: (bar.end == bar.start, bar.start)), 0)
            return None
        return self._cursor

    def _enter(self, bar: Bar, at_end: bool) -> None:
        self._pick(bar, max(0, len(bar.steps) - 1) * at_end)

    def _along(self, way: int) -> None:
        if self.picture and (cursor := self._first()):
            bar, index, bars = *cursor, self.picture.rows[cursor[0].row].bars
            if 0 <= index + way < len(bar.steps):
                self._pick(bar, index + way)
            elif 0 <= (at := bars.index(bar) + way) < len(bars):
                self._enter(bars[at], way < 0)

    def _to_end(self, last: bool) -> None:
        if self.picture and (cursor := self._first()):
            self._enter(self.picture.rows[cursor[0].row].bars[-last], last)

    def _across(self, way: int) -> None:
        if self.picture and (cursor := self._first()) and 0 <= cursor[0].row + way < len(self.picture.rows):
            row, time = self.picture.rows[cursor[0].row + way], cursor[0].span(cursor[1])[0]
            at = bisect_left(row.starts, time)
            around = row.bars[max(0, at - 1) : at + 1]
            near = min(around, key=lambda bar: (not bar.start <= time < bar.end, abs(bar.start - time)))
            self._pick(near, near.index_at(time))

    def _to_wait(self) -> None:
        if self.picture and self._cursor and (wait := self.picture.deciding.get(self._cursor[0])):
            self._pick_wait(wait)

    def _to_cause(self) -> None:
        if self._cursor and (bar := self._cursor[0].after):
            self._enter(bar, True)

    def _pan(self, share: float) -> None:
        self.look_at(self.start + share * self.span, self.span)
