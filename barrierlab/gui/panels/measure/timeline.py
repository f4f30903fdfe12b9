"""The open path's steps on the GPU's clock."""

from functools import partial

from PySide6.QtCore import QItemSelection, QItemSelectionModel, QRectF
from PySide6.QtGui import QPainter
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from barrierlab.gui.panels.measure.chooser import open_path_name
from barrierlab.gui.panels.measure.grid import Grid, Item
from barrierlab.gui.panels.measure.runner import Runner
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, color, icon
from barrierlab.measure import plot
from barrierlab.measure.plan import Plan
from barrierlab.measure.report import Report, microseconds
from barrierlab.measure.results import Results
from barrierlab.path.model import Path
from barrierlab.path.steps import Barrier, ResetEvent, SetEvent, WaitEvent

_FRAMES = 100
_INTRUSIVE = "It puts timestamps around every step, which can keep steps from overlapping."


def _draw(start: float, end: float, tone: Tone, painter: QPainter, area: QRectF) -> None:
    room = area.adjusted(8, 4, -10, -4)
    painter.fillRect(QRectF(room.left() - 1, area.top(), 1, area.height()), color(Tone.LINE))
    left, width = room.left() + start * room.width(), max(2, (end - start) * room.width())
    painter.fillRect(QRectF(left, room.top(), width, room.height()), color(tone))


class TimelinePanel(Panel):
    """It measures only when asked. A timeline of another edit or device is never shown."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.frames = _FRAMES
        self.runner = Runner(lab, "Timeline", self)
        self.button = tool_button("play", _INTRUSIVE, self._press, "Take Timeline")
        self.status = PlainLabel()
        self.cautions = PlainLabel("", Tone.WARN)
        self.grid = Grid("GPU timeline")
        self._asked: tuple[Path, str | None] | None = None  # the path and device of what follows
        self._report: Report | None = None
        self._problem = ""
        self._shown: Report | None = None
        self._ids: list[int | None] = []  # by row
        self._following = False

        top = QHBoxLayout()
        top.setContentsMargins(2, 0, 4, 0)
        top.addWidget(self.button)
        top.addWidget(self.status, 1)
        self.cautions.setContentsMargins(6, 0, 4, 2)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addLayout(top)
        layout.addWidget(self.cautions)
        layout.addWidget(self.grid, 1)

        self.runner.measured.connect(self._measured)
        self.runner.failed.connect(self._failed)
        self.grid.selectionModel().selectionChanged.connect(self._chosen)
        self.follow(lab.document.changed, lab.selection.changed, lab.controls.changed, self.runner.changed)

    @property
    def _current(self) -> bool:
        return bool(
            self._asked and self._asked[0] is self.lab.path and self._asked[1] == self.lab.controls.device
        )

    def refresh(self) -> None:
        job, report = self.runner.job, self._report if self._current else None
        self.button.setText("Cancel" if job else "Take Timeline")
        self.button.setIcon(icon("stop" if job else "play"))
        if job:
            self._say(job.text, Tone.MUTED)
        elif report:
            self._say(report.rows[0].overhead_text, Tone.TEXT)
        elif self._problem and self._current:
            self._say(f"⚠ {self._problem}", Tone.BAD)
        else:
            self._say(f"Not taken for this edit. {_INTRUSIVE}", Tone.MUTED)
        self._following = True
        if report is not self._shown:
            self._fill(report)
        self.cautions.setVisible(bool(self.cautions.text()))
        self._select()
        self._following = False

    def _say(self, text: str, tone: Tone) -> None:
        self.status.show_text(text, tone)
        self.status.setToolTip(tooltip(text))

    def _fill(self, report: Report | None) -> None:
        self._shown, self._ids = report, []
        rows: list[list[Item]] = []
        timeline = report.rows[0].series.timeline if report else None
        for lane in plot.lanes(timeline) if timeline else ():
            rows.append([Item(lane.heading, Tone.MUTED), Item(), Item(), Item(plot.OWN_ZERO, Tone.MUTED)])
            self._ids.append(None)
            for bar, start, end in lane.bars:
                step = self.lab.path.steps[bar.step - 1]
                syncs = isinstance(step, Barrier | SetEvent | WaitEvent | ResetEvent)
                draw = partial(_draw, start, end, Tone.SYNC if syncs else Tone.ACCENT)
                times = (Item(microseconds(time)) for time in (bar.start_us, bar.end_us - bar.start_us))
                rows.append(
                    [Item(f"{bar.step}  {bar.text}"), *times, Item(draw=draw, tip=plot.SUBMITS_APART)]
                )
                self._ids.append(step.id)
        self.grid.fill(["Step", "Start µs", "Length µs", ""] if rows else [], rows, (1, 2), stretched=(3,))
        told = []
        if report:
            row, source = report.rows[0], report.sources[0]
            told = [*source.cautions, *(f"This path: {text}." for text in row.warnings), *row.series.notes]
        self.cautions.show_text(f"⚠ {' '.join(told)}" if told else "")
        self.cautions.setToolTip(tooltip("\n".join(told)))

    def _select(self) -> None:
        model, selection = self.grid.model(), self.lab.selection
        steps, wanted = set(selection.steps), QItemSelection()
        for row, id in enumerate(self._ids):
            if id in steps:
                wanted.select(model.index(row, 0), model.index(row, model.columnCount() - 1))
                if id == selection.step:
                    self.grid.scrollTo(model.index(row, 0))
        self.grid.selectionModel().select(wanted, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _chosen(self) -> None:
        if not self._following and self._current:
            ids = (self._ids[index.row()] for index in self.grid.selectionModel().selectedRows())
            self.lab.selection.select_steps(id for id in ids if id is not None)

    def _press(self) -> None:
        if self.runner.job:
            self.runner.cancel()
            return
        self._asked, self._report, self._problem = (self.lab.path, self.lab.controls.device), None, ""
        self.runner.start(
            Plan(((open_path_name(self.lab), self.lab.path),), frames=self.frames, timeline=True)
        )

    def _measured(self, results: Results) -> None:
        self._report, self._problem = Report([results]), results.failure or ""
        if self._current and (timeline := self._report.rows[0].series.timeline):
            steps = self.lab.path.steps
            lengths = ((steps[bar.step - 1], max(0.0, bar.end_us - bar.start_us)) for bar in timeline.bars)
            times = {step.id: length for step, length in lengths if step.is_work}
            self.lab.results.step_times.set(self.lab.document.revision, times)
        self.invalidate()

    def _failed(self, text: str) -> None:
        self._problem = text
        self.invalidate()
