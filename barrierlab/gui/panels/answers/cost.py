"""The Cost answer: the open path's GPU time against its baseline's."""

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QVBoxLayout

from barrierlab.gui.panels.answers.section import Heading, detail_label, not_said_above, show_detail
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.timing import words
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import action_button
from barrierlab.gui.widgets.theme import icon
from barrierlab.measure.results import Time

_REFRESH_MS = 200


class CostSection(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.pin = action_button(lab.actions["pin"])
        meaning = (
            "GPU time with the layer off, against the baseline's. The two are timed alternately, in "
            "random order."
        )
        self.heading = Heading("Cost", meaning, self.pin)
        self.detail = detail_label()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.heading)
        column.addWidget(self.detail)
        self._later = QTimer(self, singleShot=True, interval=_REFRESH_MS)
        self._later.timeout.connect(self.invalidate)
        lab.results.cost.changed.connect(self._cost_changed)
        self.follow(lab.results.machine_changed, lab.controls.changed)

    def _cost_changed(self) -> None:
        """New figures come with every round, and can wait. That they are outdated cannot."""
        if self.lab.results.cost.value is None:
            self.invalidate()
        elif not self._later.isActive():
            self._later.start()

    def refresh(self) -> None:
        results, answer = self.lab.results, words.answer(self.lab)
        figure = results.cost.value.figures.get(Time.GPU) if results.cost.value else None
        has_verdict = figure and figure.verdict()
        self.heading.show_state(answer.text, answer.tone, icon("timer-outline") if has_verdict else None)
        parts = [f"{words.times_text(figure)}."] if figure else []
        if answer.reason not in (
            results.machine_problem,
            results.verdict.problem,
        ):  # that stands above already
            parts.append(answer.reason)
        text = " ".join(filter(None, [*parts, *not_said_above(self.lab, words.cautions(self.lab))]))
        # A line is kept for the figures, or the answers above would jump at every edit.
        show_detail(self.detail, text or " " * (results.machine_problem is None), 200)
