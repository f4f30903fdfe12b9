"""Each path's ratio to its baseline, for the three times side by side."""

from functools import partial

from PySide6.QtCore import QLineF, QPointF, QRect, QRectF, QSize, Qt
from PySide6.QtGui import QPainter, QPen, QPolygonF
from PySide6.QtWidgets import QHeaderView

from barrierlab.gui.panels.measure.grid import Grid, Item
from barrierlab.gui.widgets.theme import Tone, color, icon, small_font
from barrierlab.measure import plot
from barrierlab.measure.report import Report, Row
from barrierlab.measure.results import Time

_INSET = 18
_GUTTER = 4


def name_item(row: Row) -> Item:
    tip = "\n".join(filter(None, [row.label, row.series.title, row.checks]))
    return Item(row.label, icon=icon("alert", Tone.BAD) if row.warnings else None, tip=tip)


def _x(area: QRectF, position: float) -> float:
    return area.left() + _INSET + position * (area.width() - 2 * _INSET)


class _Axes(QHeaderView):
    """The axes are the header, so that they stay in sight when the rows scroll."""

    def __init__(self) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self.panels: list[plot.Panel] = []

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), 2 * self.fontMetrics().height() + 6)

    def paintSection(self, painter: QPainter, rect: QRect, logicalIndex: int) -> None:
        area, align = QRectF(rect), Qt.AlignmentFlag
        painter.save()
        painter.fillRect(area, color(Tone.BASE))
        painter.setPen(color(Tone.LINE))
        painter.drawLine(rect.bottomLeft(), rect.bottomRight())
        if 0 < logicalIndex <= len(self.panels):
            panel = self.panels[logicalIndex - 1]
            painter.fillRect(QRectF(area.left(), area.top(), _GUTTER, area.height()), color(Tone.WINDOW))
            painter.setPen(color(Tone.TEXT))
            painter.drawText(
                area.adjusted(0, 3, 0, 0), align.AlignHCenter | align.AlignTop, panel.time.heading
            )
            painter.setFont(small_font())
            painter.setPen(color(Tone.MUTED))
            taken: list[QRectF] = []
            for at, text in sorted(panel.ticks, key=lambda tick: abs(tick[0] - panel.one)):
                width = painter.fontMetrics().horizontalAdvance(text) + 4
                box = QRectF(_x(area, at) - width / 2, area.top(), width, area.height() - 2)
                if area.contains(box) and not any(box.intersects(other) for other in taken):
                    painter.drawText(box, align.AlignHCenter | align.AlignBottom, text)
                    taken.append(box)
        painter.restore()


def _draw(panel: plot.Panel, mark: plot.Mark | None, painter: QPainter, area: QRectF) -> None:
    painter.fillRect(QRectF(area.left(), area.top(), _GUTTER, area.height()), color(Tone.WINDOW))
    for at, _ in panel.ticks:
        painter.setPen(color(Tone.MUTED) if at == panel.one else color(Tone.LINE, 150))
        painter.drawLine(QLineF(_x(area, at), area.top(), _x(area, at), area.bottom() - 1))
    if mark is None:
        return
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    x, y = _x(area, mark.at), int(area.center().y()) + 0.5
    least, most = (_x(area, end) for end in mark.runs)
    painter.fillRect(QRectF(least, y - 4.5, most - least, 9), color(Tone.MUTED, 85))
    ink = color(Tone.ACCENT if mark.shape == "different" else Tone.TEXT)
    painter.setPen(QPen(ink, 1))
    if mark.interval:
        painter.drawLine(QLineF(_x(area, mark.interval[0]), y, _x(area, mark.interval[1]), y))
        for end in mark.interval:
            if 0 < end < 1:
                painter.drawLine(QLineF(_x(area, end), y - 2.5, _x(area, end), y + 2.5))
    painter.setBrush(color(Tone.BASE) if mark.shape == "same" else ink)
    if mark.shape == "different":
        corners = ((-5, 0), (0, -5), (5, 0), (0, 5))
        painter.drawPolygon(QPolygonF([QPointF(x + across, y + down) for across, down in corners]))
    elif mark.shape == "baseline":
        painter.drawRect(QRectF(x - 3, y - 3, 6, 6))
    else:
        painter.drawEllipse(QPointF(x, y), 3.2, 3.2)


class IntervalPlot(Grid):
    def __init__(self) -> None:
        axes = _Axes()
        super().__init__("Interval plot", axes)
        self._axes = axes

    def show_report(self, report: Report) -> None:
        panels = self._axes.panels = [plot.panel(report, time) for time in Time]
        rows = [
            [
                name_item(row),
                *(Item(row.verdict(p.time), draw=partial(_draw, p, p.marks[index])) for p in panels),
            ]
            for index, row in enumerate(report.rows)
        ]
        self.fill(["Path", *(time.heading for time in Time)], rows, stretched=range(1, len(panels) + 1))
        self._axes.viewport().update()
