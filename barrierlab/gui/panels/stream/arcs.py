"""Places and draws the arcs that join dependent steps."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from barrierlab.gui.state.annotations import StreamArc
from barrierlab.gui.widgets.theme import Tone, color, kind_tone, small_font

COLUMNS = 5
_COLUMN_WIDTH = 6
_INNERMOST = 10
GUTTER = _INNERMOST + COLUMNS * _COLUMN_WIDTH


class Placed(NamedTuple):
    arc: StreamArc
    source: int  # rows
    target: int
    column: int
    chosen: bool

    @property
    def x(self) -> float:
        return GUTTER - _INNERMOST - self.column * _COLUMN_WIDTH + 0.5


def place(arcs: Iterable[StreamArc], row_of: Mapping[int, int], selected: set[int]) -> list[Placed]:
    """One arc for each pair of rows, short ones innermost. Broken and chosen ones come last: on top."""
    pairs: dict[tuple[int, int], Placed] = {}
    for arc in arcs:
        source, target = row_of.get(arc.first), row_of.get(arc.second)
        chosen = arc.first in selected or arc.second in selected
        if source is None or target is None or source == target:
            continue
        if arc.finding or not arc.frames_apart or (chosen and selected <= {arc.first, arc.second}):
            known = pairs.get((source, target))
            if known is None or (arc.finding and not known.arc.finding):
                pairs[source, target] = Placed(arc, source, target, 0, chosen)
    taken: list[list[tuple[int, int]]] = [[] for _ in range(COLUMNS - 1)]
    placed = []
    for each in sorted(pairs.values(), key=lambda p: (abs(p.source - p.target), p.source)):
        top, bottom = sorted((each.source, each.target))
        free = (n for n, spans in enumerate(taken) if all(b <= top or bottom <= t for t, b in spans))
        column = next(free, COLUMNS - 1)
        if column < len(taken):
            taken[column].append((top, bottom))
        placed.append(each._replace(column=column))
    return sorted(placed, key=lambda p: (p.arc.finding is not None, p.chosen))


def draw(painter: QPainter, placed: Placed, start: float, end: float) -> None:
    """A broken arc is dashed and crossed out, or has a question mark if the hazard is only possible.

    A safe one between frames is dotted.
    """
    finding, x, right = placed.arc.finding, placed.x, GUTTER - 2.0
    broken = finding is not None
    sign = 1 if end > start else -1
    start, end, bend = start + 2 * sign, end - 2 * sign, 5
    shade = color(Tone.ACCENT) if placed.chosen else color(Tone.MUTED, 150)
    if finding:
        shade = color(kind_tone(finding.kind, finding.certain))
    line = QPainterPath(QPointF(right, start))
    line.lineTo(x + bend, start)
    line.quadTo(x, start, x, start + bend * sign)
    line.lineTo(x, end - bend * sign)
    line.quadTo(x, end, x + bend, end)
    line.lineTo(right - 2, end)
    width = 1.6 if broken or placed.chosen else 1.0
    safe = Qt.PenStyle.DotLine if placed.arc.frames_apart else Qt.PenStyle.SolidLine
    painter.strokePath(line, QPen(shade, width, Qt.PenStyle.DashLine if broken else safe))
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(shade)
    painter.drawPolygon(
        [QPointF(right + 1, end), QPointF(right - 4, end - 2.6), QPointF(right - 4, end + 2.6)]
    )
    if finding:
        middle = (start + end) / 2
        painter.setBrush(color(Tone.BASE))
        painter.drawEllipse(QPointF(x, middle), 5, 5.5)
        painter.setPen(QPen(shade, 1.8))
        if not finding.certain:
            painter.setFont(small_font(bold=True))
            painter.drawText(QRectF(x - 6, middle - 8, 12, 16), Qt.AlignmentFlag.AlignCenter, "?")
            return
        for slope in (3, -3):
            painter.drawLine(QPointF(x - 3, middle - slope), QPointF(x + 3, middle + slope))
