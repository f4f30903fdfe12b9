"""Live graphs of GPU, record and frame time, with a mark at each edit."""

import statistics
from collections import deque
from itertools import islice

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QGridLayout

from barrierlab.gui.lab import Lab
from barrierlab.gui.labels import PlainLabel, tooltip
from barrierlab.gui.panel import Panel
from barrierlab.gui.theme import Tone, color, small_font

_FRAMES = 300
_REDRAW_MS = 80  # from one graph to the next: all three at once would hold up the window
_SERIES = {
    "gpu_us": ("GPU", "Between timestamps, one pair for each submit."),
    "record_us": ("Record", "The host's time to record the frame's commands."),
    "frame_us": ("Frame", "From the start of a frame to its end, without the view's pause between frames."),
}


def _microseconds(value: float) -> str:
    return f"{value / 1000:,.2f} ms" if value >= 1000 else f"{value:.1f} µs"


class _Graph:
    def __init__(self, name: str, meaning: str) -> None:
        self.name = name
        self.values: deque[float] = deque(maxlen=_FRAMES)
        self.count = 0
        self.marks: deque[int] = deque([0], maxlen=_FRAMES)  # `count` at each edit
        self.title = PlainLabel(name)
        self.title.setToolTip(tooltip(meaning))
        self.plot = pg.PlotWidget(enableMenu=False)
        self.plot.setMinimumSize(40, 30)
        self.plot.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.plot.setMouseEnabled(False, False)
        self.plot.hideButtons()
        self.plot.hideAxis("bottom")
        self.plot.getAxis("left").setStyle(tickFont=small_font(), maxTickLevel=0, tickLength=-3)
        self.plot.getAxis("left").setWidth(38)
        self.edits = pg.PlotCurveItem(connect="pairs")
        self.curve = pg.PlotCurveItem(antialias=True)
        self.plot.addItem(self.edits)
        self.plot.addItem(self.curve)

    def restyle(self) -> None:
        self.plot.setBackground(color(Tone.BASE))
        self.plot.getAxis("left").setPen(color(Tone.LINE))
        self.plot.getAxis("left").setTextPen(color(Tone.MUTED))
        self.curve.setPen(color(Tone.ACCENT))
        self.edits.setPen(color(Tone.MUTED), style=Qt.PenStyle.DashLine)

    def mark(self) -> None:
        if self.marks[-1] != self.count:
            self.marks.append(self.count)

    def draw(self) -> None:
        since_edit = list(islice(reversed(self.values), self.count - self.marks[-1]))
        figure = _microseconds(statistics.median(since_edit)) if since_edit else "–"
        self.title.show_text(f"{self.name}  {figure}")
        start, values = self.count - len(self.values), np.array(self.values)
        # One slow frame must not flatten the rest. np.percentile would stall on an import at its first call.
        top = max(1.0, 1.6 * sorted(self.values)[(len(values) - 1) * 9 // 10]) if len(values) else 1.0
        unit = 1000 if top >= 1500 else 1
        marks = [mark - start - 0.5 for mark in self.marks if mark > start]
        self.curve.setData(values / unit)
        self.edits.setData(np.repeat(marks, 2), np.tile([0.0, top / unit], len(marks)))
        step = float(f"{top / unit / 2.5:.1g}")
        ticks = [(n * step, f"{n * step:g}") for n in range(1, 4) if n * step < 0.93 * top / unit]
        self.plot.getAxis("left").setTicks([[(0, "ms" if unit > 1 else "µs"), *ticks] if len(values) else []])
        self.plot.setRange(xRange=(0, _FRAMES), yRange=(-0.1 * top / unit, top / unit), padding=0)


class TimingPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.graphs = {field: _Graph(*words) for field, words in _SERIES.items()}
        self.note = PlainLabel(tone=Tone.MUTED)
        self.note.setFont(small_font())
        self._conditions: object = None
        self._facts: list[str] = []
        self._due: deque[_Graph] = deque()
        grid = QGridLayout(self)
        grid.setContentsMargins(6, 3, 6, 2)
        grid.setVerticalSpacing(2)
        for column, graph in enumerate(self.graphs.values()):
            grid.addWidget(graph.title, 0, column)
            grid.addWidget(graph.plot, 1, column)
            grid.setColumnStretch(column, 1)
        grid.addWidget(self.note, 2, 0, 1, len(self.graphs))
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self._draw_next)
        lab.results.live.changed.connect(self._collect)
        lab.document.changed.connect(self._mark)
        lab.theme.changed.connect(self._restyle)
        self.follow(lab.results.machine_changed, lab.controls.changed)
        self._restyle()

    def _restyle(self) -> None:
        for graph in self.graphs.values():
            graph.restyle()

    def _mark(self) -> None:
        for graph in self.graphs.values():
            graph.mark()
            graph.title.show_text(f"{graph.name}  –")

    def _collect(self) -> None:
        shown, controls = self.lab.results.live.value, self.lab.controls
        if shown and shown.timings.record_us:
            conditions = (shown.extent, controls.device, controls.view, shown.picture is None)
            if conditions != self._conditions:
                self._conditions = conditions
                self._mark()
            for field, graph in self.graphs.items():
                values = getattr(shown.timings, field)
                graph.values.extend(values)
                graph.count += len(values)
            self._facts = [f"{shown.extent[0]}×{shown.extent[1]}", *shown.timings.notes]
            self._facts += ["frame time bound by vsync"] * shown.timings.vsync
        self._due += [graph for graph in self.graphs.values() if graph not in self._due]
        if not self._redraw.isActive():
            self._redraw.start()

    def _draw_next(self) -> None:
        if not self.in_sight:
            self.invalidate()
        elif self._due:
            self._due.popleft().draw()
            self._show_note()
            self._redraw.start()

    def refresh(self) -> None:
        for graph in self.graphs.values():
            graph.draw()
        self._show_note()

    def _show_note(self) -> None:
        results = self.lab.results
        parts = ["Layer off", "medians since the last edit (dashed)", *self._facts]
        if results.machine and results.machine.device.software:
            parts.insert(0, "Software device: says nothing about GPUs")
        if not self.lab.controls.running:
            parts.insert(0, "Paused: F5 runs frames")
        text = "No frames run: the Vulkan view says why." if results.live.problem else " · ".join(parts)
        if text != self.note.text():
            self.note.show_text(text)
            self.note.setToolTip(tooltip(text))
