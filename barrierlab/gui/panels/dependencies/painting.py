"""Draws the part of a chart that is in sight."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPoint, QPointF, QRect, QRectF, Qt
from PySide6.QtGui import QBrush, QPainter, QPainterPath, QPen

from barrierlab.analysis.findings import Finding
from barrierlab.gui.panels.dependencies.chart import (
    Chart,
    Column,
    Reach,
    ResourceHistory,
    StageRow,
    fault_sign,
    lane_of,
    letters,
)
from barrierlab.gui.widgets.theme import Tone, color, kind_tone, small_font
from barrierlab.path.describe import step_title
from barrierlab.spec.tables import Stage

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_CENTER = Qt.AlignmentFlag.AlignCenter
_MOST_HAZARDS = 60


def lane_title(lane: StageRow) -> str:
    return str(lane.name) if isinstance(lane, Stage) else lane


@dataclass(frozen=True)
class ChartGrid:
    """Where things are. The titles, the step numbers and the history stay put while the rest scrolls."""

    area: QRect
    titles: int  # the width of the lanes' titles
    width: int  # of a column
    height: int  # of a lane
    scroll: QPoint
    footer: int  # how many lanes the history takes

    def x(self, column: int) -> int:
        return self.titles + column * self.width - self.scroll.x()

    def y(self, lane: int) -> int:
        return (lane + 1) * self.height - self.scroll.y()

    @property
    def footer_top(self) -> int:
        return self.area.height() - self.footer * self.height

    def cell(self, column: int, lane: int) -> QRect:
        return QRect(self.x(column), self.y(lane), self.width, self.height)

    def column_at(self, x: int) -> int:
        return (x - self.titles + self.scroll.x()) // self.width

    def lane_at(self, y: int) -> int:
        return (y + self.scroll.y()) // self.height - 1


@dataclass(frozen=True)
class ChartScene:
    chart: Chart
    reach: Reach | None
    history: ResourceHistory | None
    selected: frozenset[int]


class Painting:
    def __init__(self, painter: QPainter, grid: ChartGrid, scene: ChartScene) -> None:
        self.painter, self.grid, self.scene, self.chart = painter, grid, scene, scene.chart
        self.lanes = {lane: n for n, lane in enumerate(self.chart.lanes)}
        last = min(grid.column_at(grid.area.width()) + 1, len(self.chart.columns))
        self.in_sight = range(grid.column_at(grid.titles), last)

    def paint(self) -> None:
        painter, grid, area = self.painter, self.grid, self.grid.area
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(small_font())
        painter.setClipRect(QRect(0, grid.height, area.width(), grid.footer_top - grid.height))
        for lane, n in self.lanes.items():
            painter.fillRect(QRect(0, grid.y(n + 1) - 1, area.width(), 1), color(Tone.LINE, 110))
            self._text(QRect(6, grid.y(n), grid.titles - 10, grid.height), lane_title(lane), Tone.MUTED)
        painter.setClipRect(QRect(grid.titles, 0, area.width(), area.height()))
        for n in self.in_sight:
            self._heading(n, self.chart.columns[n])
        painter.setClipRect(QRect(grid.titles, grid.height, area.width(), grid.footer_top - grid.height))
        if self.scene.reach:
            self._scopes(self.scene.reach)
        hazards = {id(each): each for n in self.in_sight for each in self.chart.hazards.get(n, ())}
        for finding in list(hazards.values())[:_MOST_HAZARDS]:
            self._hazard(finding)
        for n in self.in_sight:
            self._column(n, self.chart.columns[n])
        painter.setClipping(False)
        painter.fillRect(QRect(0, grid.height - 1, area.width(), 1), color(Tone.LINE))
        painter.fillRect(QRect(grid.titles - 1, 0, 1, area.height()), color(Tone.LINE))
        if self.scene.history:
            self._history(self.scene.history)

    def _text(self, area: QRect, text: str, tone: Tone, flags: Qt.AlignmentFlag = _LEFT) -> None:
        self.painter.setPen(color(tone))
        shown = self.painter.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width())
        self.painter.drawText(area, flags, shown)

    def _heading(self, n: int, column: Column) -> None:
        grid = self.grid
        if column.step.id in self.scene.selected:
            self.painter.fillRect(
                QRect(grid.x(n), 0, grid.width, grid.area.height()), color(Tone.SELECTED, 170)
            )
        titled = f"{column.number} {step_title(column.step).split()[0]}"
        fits = self.painter.fontMetrics().horizontalAdvance("00 Barri…") < grid.width
        tone = Tone.MUTED if column.step.disabled else Tone.SYNC if column.stages else Tone.TEXT
        self._text(
            QRect(grid.x(n) + 1, 0, grid.width - 2, grid.height),
            titled if fits else column.number,
            tone,
            _CENTER,
        )

    def _chip(self, cell: QRect, text: str, tone: Tone, faults: Sequence[Finding]) -> None:
        """A write is filled and a read is hollow. Faults add their sign and their tone."""
        painter, filled = self.painter, text != "R"
        if faults:
            text += fault_sign(faults)
            tone = kind_tone(faults[0].kind, any(fault.certain for fault in faults))
        width = painter.fontMetrics().horizontalAdvance(text) + 8
        box = QRectF(cell.center().x() - width / 2 + 1, cell.top() + 1.5, width, cell.height() - 4)
        painter.setPen(color(tone))
        painter.setBrush(color(tone if filled else Tone.BASE))
        painter.drawRoundedRect(box, 3, 3)
        painter.setPen(color(Tone.BASE if filled else tone))
        painter.drawText(box, _CENTER, text)

    def _column(self, n: int, column: Column) -> None:
        grid, history = self.grid, self.scene.history
        if column.stages:
            middle = grid.x(n) + grid.width // 2
            self.painter.fillRect(QRect(middle, 0, 1, grid.y(len(self.lanes))), color(Tone.SYNC, 170))
            for lane, row in self.lanes.items():
                for direction, stages in zip((-1, 1), column.stages, strict=True):
                    if isinstance(lane, Stage) and lane & stages:
                        self._arrow(QPointF(middle + 0.5, grid.y(row) + grid.height / 2 - 0.5), direction)
        later = [each for each in self.chart.hazards.get(n, ()) if each.second == column.step.id]
        misuses = self.chart.misuses.get(n, ())
        for lane, sides in column.cells.items():
            names = {side.part.name for side in sides}
            faults = [each for each in later if each.later and lane_of(each.later) == lane]
            faults += [each for each in misuses if each.resource in names]
            tone = Tone.TEXT if history is None or history.resource in names else Tone.MUTED
            self._chip(grid.cell(n, self.lanes[lane]), letters(sides), tone, faults)

    def _arrow(self, at: QPointF, direction: int) -> None:
        self.painter.setPen(Qt.PenStyle.NoPen)
        self.painter.setBrush(color(Tone.SYNC))
        corners = ((1.5, -3.5), (7, 0), (1.5, 3.5))
        self.painter.drawPolygon([at + QPointF(x * direction, y) for x, y in corners])

    def _scopes(self, reach: Reach) -> None:
        """Hatched: in an execution scope alone. Solid: in the access scope too."""
        grid, scopes, half = self.grid, reach.scopes, self.grid.width // 2
        for lane, row in self.lanes.items():
            halves = (
                (0, scopes.first_stages, scopes.first_named),
                (half, scopes.second_stages, scopes.second_named),
            )
            for left, stages, named in halves if isinstance(lane, Stage) else ():
                if isinstance(lane, Stage) and lane & stages:
                    self._shade(
                        QRect(grid.x(reach.column) + left, grid.y(row), half, grid.height), bool(lane & named)
                    )
            for n in self.in_sight:
                if (covered := reach.cells.get((n, lane))) is not None:
                    self._shade(grid.cell(n, row), covered)

    def _shade(self, area: QRect, solid: bool) -> None:
        style = Qt.BrushStyle.SolidPattern if solid else Qt.BrushStyle.BDiagPattern
        self.painter.fillRect(
            area.adjusted(0, 0, 0, -1), QBrush(color(Tone.SYNC, 80 if solid else 150), style)
        )

    def _hazard(self, finding: Finding) -> None:
        ends = [
            QPointF(self.grid.cell(self.chart.at[side.step], self.lanes[lane_of(side)]).center())
            + QPointF(1, 0)
            for side in (finding.earlier, finding.later)
            if side and side.step in self.chart.at and lane_of(side) in self.lanes
        ]
        if len(ends) == 2:
            if finding.frames_apart:  # it comes in from an earlier frame
                ends[0].setX(self.grid.x(0))
            curve = QPainterPath(ends[0])  # it leaves its lane at once, clear of the steps in between
            below = ends[1].y() < self.grid.y(1)  # above the first lane, the step numbers would hide it
            bend = self.grid.height if below else -self.grid.height
            curve.quadTo(QPointF(ends[0].x(), ends[1].y() + bend), ends[1])
            self.painter.strokePath(
                curve, QPen(color(kind_tone(finding.kind, finding.certain)), 1.5, Qt.PenStyle.DashLine)
            )

    def _history(self, history: ResourceHistory) -> None:
        painter, grid = self.painter, self.grid
        top, height, width = grid.footer_top, grid.height, grid.area.width()
        painter.fillRect(QRect(0, top, width, grid.footer * height), color(Tone.MUTED, 22))
        painter.fillRect(QRect(0, top, width, 1), color(Tone.LINE))
        painter.setFont(small_font(bold=True))
        self._text(QRect(6, top, grid.titles - 10, height), history.resource, Tone.TEXT)
        painter.setFont(small_font())
        if history.runs:
            self._text(QRect(6, top + height, grid.titles - 10, height), "Layout", Tone.MUTED)
        painter.setClipRect(QRect(grid.titles, top, width, grid.footer * height))
        for n in self.in_sight:
            if visits := history.by_column.get(n):
                text = letters(tuple(visit.side for visit in visits))
                faults = self.chart.faults_at(n, history.resource)
                self._chip(QRect(grid.x(n), top + 1, grid.width, height), text, Tone.TEXT, faults)
        for index in range(
            max(0, history.run_at(self.in_sight.start)), history.run_at(self.in_sight.stop) + 1
        ):
            run, after = history.runs[index], history.runs[index + 1 : index + 2]
            left = max(grid.x(run.column), grid.titles)
            right = min(grid.x(after[0].column) if after else width, width, grid.x(len(self.chart.columns)))
            band = QRect(left + 1, top + height + 1, right - left - 2, height - 2)
            painter.fillRect(band, color(Tone.ACCENT, 45))
            self._text(band.adjusted(3, 0, 0, 0), run.text, Tone.TEXT)
