"""Places and draws the arcs that join dependent steps."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPen

from barrierlab.gui.state.annotations import StreamArc
from barrierlab.gui.widgets.theme import Tone, color, kind_tone, small_font

COLUMNS = 4
_COLUMN_WIDTH = 7
_FEW_ROWS = 20  # up to which the list shows every safe arc that finds a column
_NEAR = 6  # rows
_INNERMOST = 10
GUTTER = _INNERMOST + COLUMNS * _COLUMN_WIDTH - 1


class Placed(NamedTuple):
    arc: StreamArc
    source: int  # rows
    target: int
    column: int
    chosen: bool

    @property
    def stands_out(self) -> bool:
        return self.chosen or self.arc.finding is not None

    @property
    def x(self) -> float:
        return GUTTER - _INNERMOST - self.column * _COLUMN_WIDTH + 0.5


def place(
    arcs: Iterable[StreamArc], row_of: Callable[[int], int | None], selected: set[int], rows: int
) -> list[Placed]:
    """One arc for each pair of rows, short ones innermost. Broken and chosen ones come last: on top.

    Those two kinds always show. Any other needs a free inner column, and in a long list of `rows`, near ends.
    """
    pairs: dict[tuple[int, int], Placed] = {}
    for arc in arcs:
        source, target = row_of(arc.first), row_of(arc.second)
        chosen = len(selected) <= _NEAR and (arc.first in selected or arc.second in selected)
        if source is None or target is None or source == target:
            continue
        if arc.finding or not arc.frames_apart or (chosen and selected <= {arc.first, arc.second}):
            known = pairs.get((source, target))
            if known is None or (bool(arc.finding), chosen) > (bool(known.arc.finding), known.chosen):
                pairs[source, target] = Placed(arc, source, target, 0, chosen)
    taken: list[list[tuple[int, int]]] = [[] for _ in range(COLUMNS)]
    inner, reach = (COLUMNS - 1, rows) if rows <= _FEW_ROWS else (COLUMNS - 2, _NEAR)
    placed = []
    for each in sorted(pairs.values(), key=lambda p: (not p.stands_out, abs(p.source - p.target), p.source)):
        top, bottom = sorted((each.source, each.target))
        columns = range(COLUMNS if each.stands_out else inner if bottom - top <= reach else 0)
        free = (n for n in columns if all(b <= top or bottom <= t for t, b in taken[n]))
        column = next(free, COLUMNS - 1 if each.stands_out else None)
        if column is not None:
            taken[column].append((top, bottom))
            placed.append(each._replace(column=column))
    return sorted(placed, key=lambda p: (p.arc.finding is not None, p.chosen))


def draw(painter: QPainter, placed: Placed, start: float, end: float, height: int) -> None:
    """A broken arc is dashed and crossed out, or has a question mark if the hazard is only possible.

    A safe one between frames is dotted. The sign stands on the part that is within the list's `height`.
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
        middle = sum(min(max(y, 0), height) for y in (start, end)) / 2
        painter.setBrush(color(Tone.BASE))
        painter.drawEllipse(QPointF(x, middle), 5, 5.5)
        painter.setPen(QPen(shade, 1.8))
        if not finding.certain:
            painter.setFont(small_font(bold=True))
            painter.drawText(QRectF(x - 6, middle - 8, 12, 16), Qt.AlignmentFlag.AlignCenter, "?")
            return
        for slope in (3, -3):
            painter.drawLine(QPointF(x - 3, middle - slope), QPointF(x + 3, middle + slope))


def draw_far_end(painter: QPainter, placed: Placed, number: str, y: int, above: bool) -> None:
    """Names the step that an arc leads to, where it leaves the list at `y`."""
    finding, text = placed.arc.finding, f"{'↑' if above else '↓'}{number}"
    shade = color(kind_tone(finding.kind, finding.certain) if finding else Tone.ACCENT)
    painter.setFont(small_font())
    width, height = painter.fontMetrics().horizontalAdvance(text) + 4, painter.fontMetrics().height()
    box = QRectF(0.5, y + 0.5 if above else y - height - 0.5, width, height)
    painter.setPen(shade)
    painter.setBrush(color(Tone.BASE))
    painter.drawRoundedRect(box, 3, 3)
    painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
