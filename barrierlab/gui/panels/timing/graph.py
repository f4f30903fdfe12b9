"""One graph of the Timing panel: the open path's time, the baseline's, and the marks between them."""

from collections.abc import Iterator

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QFontMetrics

from barrierlab.gui.state.history import POINTS, EditMark, History
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, color, is_dark, small_font
from barrierlab.measure.results import Time

_LABEL_ROWS = 2
_LABEL_PIXELS, _LEAST_LABEL_PIXELS = 200, 60
_OUTDATED_ALPHA = 90


def _label(mark: EditMark) -> str:
    return mark.label + f" (+{mark.changes - 1})" * (mark.changes > 1)


def _places(label: str, line: float, width: int, metrics: QFontMetrics) -> Iterator[tuple[str, QRectF]]:
    """Where a label may stand, with an arrow to its line. The side with more room comes first."""
    for on_right in (line < width / 2, line >= width / 2):
        room = min(_LABEL_PIXELS, int(width - line if on_right else line) - 2 * metrics.height())
        short = metrics.elidedText(label, Qt.TextElideMode.ElideRight, room)
        if short == label or room >= _LEAST_LABEL_PIXELS:
            text = f"◂ {short}" if on_right else f"{short} ▸"
            needed = metrics.horizontalAdvance(text) + 3
            for row in range(_LABEL_ROWS):
                left = line if on_right else line - needed
                yield text, QRectF(left, row * metrics.height(), needed, metrics.height())


def _axis_width() -> int:
    return QFontMetrics(small_font()).horizontalAdvance("9999") + 10


class TimingGraph:
    """The open path is a solid line and the baseline a wide, pale band, so that each shows on the other."""

    def __init__(self, time: Time, labelled: bool) -> None:
        self._time = time
        self.plot = pg.PlotWidget(enableMenu=False)
        self.plot.setMinimumSize(40, 30)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.hideAxis("bottom")
        self.plot.getAxis("left").setStyle(maxTickLevel=0, tickLength=-3)
        self.edits = pg.PlotCurveItem(connect="pairs")
        self.baseline = pg.PlotCurveItem(connect="finite")
        self.outdated = pg.PlotCurveItem(antialias=True, connect="finite")
        self.own = pg.PlotCurveItem(antialias=True, connect="finite")
        self.labels = [pg.TextItem(anchor=(0, 1)) for _ in range(6 * labelled)]
        for item in (self.edits, self.baseline, self.outdated, self.own, *self.labels):
            self.plot.addItem(item)
        for label in self.labels:
            label.textItem.document().setDocumentMargin(1)

    def restyle(self) -> None:
        self.plot.setBackground(color(Tone.BASE))
        self.plot.getAxis("left").setTickFont(small_font())
        self.plot.getAxis("left").setWidth(_axis_width())
        self.plot.getAxis("left").setPen(color(Tone.LINE))
        self.plot.getAxis("left").setTextPen(color(Tone.MUTED))
        self.own.setPen(color(Tone.ACCENT))
        self.outdated.setPen(color(Tone.ACCENT, _OUTDATED_ALPHA))
        band = color(Tone.LINE).lighter(150) if is_dark() else color(Tone.LINE).darker(115)
        self.baseline.setPen(band, width=3)  # opaque, or pyqtgraph would take its slow way with a wide pen
        self.edits.setPen(color(Tone.MUTED), style=Qt.PenStyle.DashLine)
        for label in self.labels:
            label.setFont(small_font())
            label.setColor(color(Tone.TEXT))
            label.fill = pg.mkBrush(color(Tone.BASE, 215))

    def draw(self, history: History) -> None:
        figures = [point.get(self._time) for point in history.points]
        own = np.array([figure and figure.own for figure in figures], float)
        baseline = np.array([figure and figure.baseline for figure in figures], float)
        start = history.count - len(figures)
        marks = [mark._replace(at=mark.at - start) for mark in history.marks if mark.at > start]
        current = marks[-1].at if marks else 0
        top = 1.45 * max(0.7, *(_usual_most(line) for line in (own, baseline, own[current:])))
        unit = 1000 if top >= 1500 else 1
        top, places = top / unit, np.arange(len(own))
        self.own.setData(places[current:], own[current:] / unit)
        self.outdated.setData(places[:current], own[:current] / unit)
        self.baseline.setData(places, baseline / unit)
        self.edits.setData(np.repeat([m.at - 0.5 for m in marks], 2), np.tile([-top, top], len(marks)))
        step = float(f"{top / 2.5:.1g}")
        ticks = [(n * step, f"{n * step:g}") for n in range(1, 4) if n * step < 0.93 * top]
        self.plot.getAxis("left").setTicks([[(0, "ms" if unit > 1 else "µs"), *ticks] if figures else []])
        self.plot.setRange(xRange=(0, POINTS), yRange=(-0.1 * top, top), padding=0)
        self.plot.setToolTip(tooltip("\n".join(map(_label, marks[-12:])), verbatim=True))
        self._label_marks(marks, top)

    def _label_marks(self, marks: list[EditMark], top: float) -> None:
        """Labels stand low, where no line runs. The newest get room first, and the tooltip lists the rest."""
        metrics, taken = QFontMetrics(small_font()), list[QRectF]()
        width, height = max(1, self.plot.width() - _axis_width()), max(1, self.plot.height())
        for mark in reversed(marks[-len(self.labels) :] if self.labels else ()):
            line = mark.at / POINTS * width
            for text, box in _places(_label(mark), line, width, metrics):
                if not any(map(box.intersects, taken)):
                    label = self.labels[len(taken)]
                    label.setText(text)
                    label.setPos(box.left() / width * POINTS, (1.1 * box.top() / height - 0.1) * top)
                    taken.append(box)
                    break
        for number, label in enumerate(self.labels):
            label.setVisible(number < len(taken))


def _usual_most(line: np.ndarray) -> float:
    """One slow point must not flatten the rest. np.percentile would stall on an import at its first call."""
    ordered = np.sort(line[np.isfinite(line)])
    return float(ordered[(len(ordered) - 1) * 9 // 10]) if len(ordered) else 0.0
