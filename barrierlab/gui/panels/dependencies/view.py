"""The chart as a widget: scrolling, pointing and keys."""

from PySide6.QtCore import QEvent, QPoint, QSize, Qt, Signal
from PySide6.QtGui import QHelpEvent, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QAbstractScrollArea, QToolTip

from barrierlab.analysis.findings import StepAccess
from barrierlab.gui.panels.dependencies.chart import TRANSITION, layout_text, side_text
from barrierlab.gui.panels.dependencies.painting import ChartGrid, ChartScene, Painting, lane_title
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color, small_font
from barrierlab.path.describe import step_text

_WIDEST, _NARROWEST = 84, 30
_MOST_LINES = 12


class ChartView(QAbstractScrollArea):
    picked = Signal(int, object)  # a step's id, and the resource that was pointed at, if any

    def __init__(self) -> None:
        super().__init__()
        self.scene: ChartScene | None = None
        self.outdated = False  # the scene is of an older edit
        self._current: int | None = None
        self.setFont(small_font())
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setAccessibleName("Steps against pipeline stages")

    def minimumSizeHint(self) -> QSize:
        return QSize(120, 40)

    @property
    def grid(self) -> ChartGrid:
        assert self.scene is not None
        chart, history, metrics, area = (
            self.scene.chart,
            self.scene.history,
            self.fontMetrics(),
            self.viewport().rect(),
        )
        names = [*map(lane_title, chart.lanes), TRANSITION]
        titles = min(max(map(metrics.horizontalAdvance, names)) + 12, area.width() // 3)
        least = max(_NARROWEST, metrics.horizontalAdvance(f"S{len(chart.columns)}") + 4)
        width = max(least, min(_WIDEST, (area.width() - titles) // max(1, len(chart.columns))))
        footer = 0 if history is None else 1 + bool(history.runs)
        line = metrics.height()
        height = max(line + 1, min(line + 12, area.height() // (len(chart.lanes) + 1 + footer)))
        scroll = QPoint(self.horizontalScrollBar().value(), self.verticalScrollBar().value())
        return ChartGrid(area, titles, width, height, scroll, footer)

    def show_scene(self, scene: ChartScene | None, current: int | None = None) -> None:
        """`current` is the id of the step to keep in sight."""
        self.scene, self.outdated = scene, False
        self._fit()
        if scene and current != self._current and current in scene.chart.at:
            grid, bar = self.grid, self.horizontalScrollBar()
            left = grid.x(scene.chart.at[current])
            if not grid.titles <= left <= grid.area.width() - grid.width:
                bar.setValue(bar.value() + left - (grid.titles + grid.area.width() - grid.width) // 2)
        self._current = current
        self.viewport().update()

    def show_outdated(self) -> None:
        self.outdated = True
        self.viewport().update()

    def _fit(self) -> None:
        if self.scene:
            grid, chart = self.grid, self.scene.chart
            for bar, whole, room, unit in (
                (self.horizontalScrollBar(), len(chart.columns), grid.area.width() - grid.titles, grid.width),
                (self.verticalScrollBar(), len(chart.lanes), grid.footer_top - grid.height, grid.height),
            ):
                bar.setRange(0, max(0, whole * unit - room))
                bar.setPageStep(room)
                bar.setSingleStep(unit)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.scene:
            with QPainter(self.viewport()) as painter:
                Painting(painter, self.grid, self.scene).paint()
                if self.outdated:
                    painter.setClipping(False)
                    painter.fillRect(event.rect(), color(Tone.BASE, 160))

    def _under(self, point: QPoint) -> tuple[int | None, tuple[StepAccess, ...]]:
        """The column at a point, and the accesses there."""
        if self.scene is None:
            return None, ()
        grid, chart = self.grid, self.scene.chart
        column, lane = grid.column_at(point.x()), grid.lane_at(point.y())
        if point.x() < grid.titles or column >= len(chart.columns):
            return None, ()
        in_lane = grid.height <= point.y() < grid.footer_top and lane < len(chart.lanes)
        return column, chart.columns[column].cells.get(chart.lanes[lane], ()) if in_lane else ()

    def words_at(self, point: QPoint) -> str:
        column, sides = self._under(point)
        if self.scene is None or column is None:
            return ""
        chart, history = self.scene.chart, self.scene.history
        lines = [side_text(side) for side in sides]
        if history and point.y() >= self.grid.footer_top:
            visits = history.by_column.get(column, ())
            lines = [", ".join(filter(None, [side_text(v.side), layout_text(v)])) for v in visits]
            if not lines and history.run_at(column) >= 0:
                lines = [
                    f"{history.resource} is in {' + '.join(history.runs[history.run_at(column)].layouts)}"
                ]
        findings = (*chart.hazards.get(column, ()), *chart.misuses.get(column, ()))
        lines += [f"{finding.title}: {finding.text}" for finding in findings]
        held = chart.columns[column]
        return "\n".join([f"{held.number}  {step_text(held.step)}", *lines[:_MOST_LINES]])

    def viewportEvent(self, event: QEvent) -> bool:
        if isinstance(event, QHelpEvent) and event.type() == QEvent.Type.ToolTip:
            QToolTip.showText(event.globalPos(), tooltip(self.words_at(event.pos())), self)
            return True
        return super().viewportEvent(event)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        column, sides = self._under(event.position().toPoint())
        if self.scene and column is not None:
            self.picked.emit(self.scene.chart.columns[column].step.id, sides[-1].part.name if sides else None)

    def wheelEvent(self, event: QWheelEvent) -> None:
        if self.verticalScrollBar().maximum():
            super().wheelEvent(event)
        else:
            bar = self.horizontalScrollBar()
            bar.setValue(bar.value() - event.angleDelta().x() - event.angleDelta().y())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        columns = self.scene.chart.columns if self.scene else ()
        at = self.scene.chart.at.get(self._current or 0, -1) if self.scene else -1
        keys = Qt.Key
        moves: dict[int, int] = {
            keys.Key_Left: at - 1,
            keys.Key_Right: at + 1,
            keys.Key_Home: 0,
            keys.Key_End: len(columns),
        }
        if columns and event.key() in moves:
            self.picked.emit(columns[min(max(moves[event.key()], 0), len(columns) - 1)].step.id, None)
        else:
            super().keyPressEvent(event)
