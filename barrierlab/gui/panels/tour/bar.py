"""The tour, in a strip above the docks: no widget can lie over the Vulkan view."""

import pathlib
import tomllib
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QPushButton, QWidget

from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.strip import Strip
from barrierlab.gui.widgets.theme import Tone, color

_SEEN = "tour/seen"
_INVITATION = "A short tour finds a real synchronization bug and repairs it. It is also under Help."


@dataclass(frozen=True)
class Stop:
    title: str
    text: str
    panel: str
    preset: str | None = None
    select: int | None = None
    until_repaired: bool = False


def stops() -> list[Stop]:
    script = tomllib.loads(pathlib.Path(__file__).with_name("tour.toml").read_text(encoding="utf-8"))
    return [Stop(**stop) for stop in script["stops"]]


class _Outline(QWidget):
    """A frame just inside a panel, which lets clicks through."""

    def __init__(self, panel: QWidget) -> None:
        super().__init__(panel)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setGeometry(panel.rect())
        panel.installEventFilter(self)
        self.show()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize and isinstance(watched, QWidget):
            self.setGeometry(watched.rect())
        return False

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QPen(color(Tone.ACCENT), 4))
            painter.drawRect(self.rect())


class TourBar(Strip):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(Tone.ACCENT)
        self._lab, self._bars = lab, bars
        self._stops: list[Stop] = []
        self._outline: _Outline | None = None
        self._saw_fault = False
        self.index: int | None = None
        self.count = PlainLabel(tone=Tone.MUTED)
        self.back, self.next = QPushButton("Back"), QPushButton("Next")
        self.back.clicked.connect(lambda: self._move(-1))
        self.next.clicked.connect(lambda: self._move(1))
        self.end = tool_button("close", "End the tour", self.stop)
        self.add_widgets(self.count, self.back, self.next, self.end)
        bars.add_strip(self)
        self.hide()
        bars.help.addAction("&Tour", "F1", self.start)
        lab.started.connect(self._started)
        lab.results.report.changed.connect(self._judged)
        lab.document.replaced.connect(self._replaced)

    def start(self) -> None:
        self._stops = stops()
        self.stop()
        self._go(0, afresh=True)
        self.next.setFocus()

    def stop(self) -> None:
        self.index = None
        self._point_at(None)
        self.hide()

    def _started(self, with_nothing: bool) -> None:
        """The first run only offers the tour, which would replace the path that the window opened on."""
        if with_nothing and not self._lab.settings.contains(_SEEN):
            self._lab.settings.setValue(_SEEN, True)
            self._show("New to barrierlab?", _INVITATION, "Take the tour")

    def _replaced(self) -> None:
        """The user has gone on to another path, of which the tour's words would be untrue."""
        if self._lab.document.preset not in {stop.preset for stop in self._stops if stop.preset}:
            self.stop()

    def _move(self, by: int) -> None:
        if self.index is None:
            self.start()
        elif self.index + by < len(self._stops):
            self._go(self.index + by)
        else:
            self.stop()

    def _go(self, index: int, afresh: bool = False) -> None:
        stop, lab = self._stops[index], self._lab
        wrong = stop.preset != lab.document.preset or (afresh and lab.path is not lab.document.opened)
        if stop.preset and wrong and not lab.open_preset(stop.preset, with_edits=False):
            return
        self.index, self._saw_fault = index, False
        if stop.select:
            lab.selection.select_steps(step.id for step in lab.path.steps[stop.select - 1 : stop.select])
        self._point_at(stop.panel)
        self._show(stop.title, stop.text, "Done" if stop is self._stops[-1] else "Next")
        self._judged()

    def _show(self, title: str, text: str, onward: str) -> None:
        self.say(title, text)
        self.count.show_text("" if self.index is None else f"{self.index + 1} of {len(self._stops)}")
        self.count.setMinimumWidth(self.count.sizeHint().width())
        self.back.setVisible(bool(self.index))
        self.next.setText(onward)
        self.show()

    def _judged(self) -> None:
        report = self._lab.results.report.value
        if self.index is None or report is None or not self._stops[self.index].until_repaired:
            return
        if report.faults:
            self._saw_fault = True
        elif self._saw_fault:
            self._move(1)

    def _point_at(self, panel: str | None) -> None:
        if self._outline:
            self._outline.hide()
            self._outline.deleteLater()
        self._outline = _Outline(self._bars.panel(panel)) if panel else None
