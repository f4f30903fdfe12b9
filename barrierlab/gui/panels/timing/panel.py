"""Live graphs of the GPU, record and frame time of the open path and its baseline, with their verdicts."""

from collections import deque
from collections.abc import Iterable

from PySide6.QtCore import QTimer
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QHBoxLayout, QSizePolicy

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.timing import words
from barrierlab.gui.panels.timing.graph import TimingGraph
from barrierlab.gui.state.history import History
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program import words as program_words
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.widgets.labels import PlainLabel, action_button, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.measure.results import Time

_REDRAW_MS = 80  # from one graph to the next: all three at once would hold up the window
_COLUMNS = {
    Time.GPU: (7, "Between timestamps, one pair for each submit."),
    Time.RECORD: (4, "The host's time to record the frame's commands."),
    Time.FRAME: (4, "The host's time from one frame to the next within a burst, waits included."),
}


def _label(tone: Tone, small: bool) -> PlainLabel:
    """Its text never moves the graphs."""
    label = PlainLabel(tone=tone, verbatim=True)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    if small:
        label.setFont(small_font())
    return label


def _show(label: PlainLabel, text: str, tip: str = "", tone: Tone | None = None) -> None:
    label.show_text(text, tone)
    label.setToolTip(tooltip(f"{text}\n{tip}".strip(), verbatim=True))


class TimingPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.graphs = {time: TimingGraph(time, labelled=time == Time.GPU) for time in _COLUMNS}
        self.verdicts = {time: _label(Tone.TEXT, small=False) for time in _COLUMNS}
        self.times = {time: _label(Tone.MUTED, small=True) for time in _COLUMNS}
        self.note = _label(Tone.MUTED, small=True)
        self.pin, self.unpin = (action_button(lab.actions[name], with_text=True) for name in ("pin", "unpin"))
        self._session = session_of(lab)
        self._was_tied = False
        self._due: deque[TimingGraph] = deque()
        self._lay_out()
        self._redraw = QTimer(self, singleShot=True, interval=_REDRAW_MS)
        self._redraw.timeout.connect(self._draw_next)
        results = lab.results
        results.cost.changed.connect(self._cost_changed)
        self._session.changed.connect(self._program_changed)
        lab.theme.changed.connect(self._restyle)
        self.follow(results.machine_changed, lab.controls.changed)
        self._restyle()

    def _lay_out(self) -> None:
        grid, row = QGridLayout(self), QHBoxLayout()
        self._grid = grid
        grid.setContentsMargins(6, 3, 6, 0)
        grid.setVerticalSpacing(1)
        for column, time in enumerate(_COLUMNS):
            for line, widget in enumerate((self.verdicts[time], self.times[time], self.graphs[time].plot)):
                grid.addWidget(widget, line, column)
        row.addWidget(self.note, 1)
        for button in (self.unpin, self.pin):
            button.setFont(small_font())
            row.addWidget(button)
        grid.addLayout(row, 3, 0, 1, len(_COLUMNS))

    def _restyle(self) -> None:
        for graph in self.graphs.values():
            graph.restyle()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self.invalidate()

    @property
    def _history(self) -> History:
        return self._session.history if self._session.is_tied else self.lab.results.history

    def _program_changed(self) -> None:
        if self._session.is_tied != self._was_tied:
            self.invalidate()
        elif self._was_tied:
            self._show_words()
            self._draw_soon([self.graphs[Time.GPU]])

    def _choose_columns(self) -> None:
        """Of the user's program, only the GPU's time is known."""
        self._was_tied = self._session.is_tied
        for column, (time, (stretch, _)) in enumerate(_COLUMNS.items()):
            is_shown = time == Time.GPU or not self._was_tied
            self._grid.setColumnStretch(column, stretch * is_shown)
            for widget in (self.verdicts[time], self.times[time], self.graphs[time].plot):
                widget.setVisible(is_shown)
        self.pin.setVisible(not self._was_tied)

    def _cost_changed(self) -> None:
        if self.lab.results.cost.value is None:  # no figure may outlast its edit, even by a moment
            self._show_words()
        self._draw_soon(self.graphs.values())

    def _draw_soon(self, graphs: Iterable[TimingGraph]) -> None:
        self._due += [graph for graph in graphs if graph not in self._due]
        if not self._redraw.isActive():
            self._redraw.start()

    def _draw_next(self) -> None:
        if not self.in_sight:
            self.invalidate()
        elif self._due:
            self._due.popleft().draw(self._history)
            self._show_words()
            self._redraw.start()

    def refresh(self) -> None:
        self._choose_columns()
        for graph in self.graphs.values():
            graph.draw(self._history)
        self._show_words()

    def _show_program(self) -> None:
        session = self._session
        said, figure, status = program_words.cost(session), program_words.figure(session), session.status
        name = session.launch.name if session.launch else ""
        _show(self.verdicts[Time.GPU], f"Your program, {name}  –  {said.text}", "", said.tone)
        _show(self.times[Time.GPU], words.times_text(figure) if figure else "")
        parts = [said.detail.rstrip("."), "Line: its GPU time in a frame"]
        parts += ["Band: without your edits"] * bool(status.figure and status.figure.baseline)
        _show(self.note, " · ".join(filter(None, [*parts, "Validation off" * status.timed, status.device])))
        self.unpin.hide()

    def _show_words(self) -> None:
        if self._session.is_tied:
            self._show_program()
            return
        results, answer = self.lab.results, words.answer(self.lab)
        cost = results.cost.value
        for time, (_, meaning) in _COLUMNS.items():
            name, figure = words.NAMES[time], cost.figures.get(time) if cost else None
            verdict = figure and figure.verdict()
            if time == Time.GPU:
                text = answer.text if verdict else f"{name}  –  {answer.text}"
                _show(self.verdicts[time], text, meaning, answer.tone)
            else:
                _show(self.verdicts[time], f"{name} {verdict or ' –'}", meaning)
            times = words.times_text(figure, with_doubt=time == Time.GPU) if figure else ""
            _show(self.times[time], times, figure.doubt if figure and time != Time.GPU else "")
        width, height = self.lab.path.swapchain_extent
        parts = ["Paused: F5 runs frames"] * (not self.lab.controls.running)
        parts += [part.rstrip(".") for part in (answer.reason, *words.cautions(self.lab)) if part]
        parts += [f"Line: this path · Band: {results.baseline.name}"] * bool(results.baseline.path)
        parts += ["Layer off", f"{width}×{height}"]
        _show(self.note, " · ".join(parts))
        self.unpin.setVisible(results.baseline.pinned)
