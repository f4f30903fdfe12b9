"""The side panel: syncval's messages, the findings of analysis, the readback hash and the cost."""

from PySide6.QtCore import QTimer
from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QVBoxLayout, QWidget

from barrierlab.gui.panels.answers.cost import CostSection
from barrierlab.gui.panels.answers.data import DataSection
from barrierlab.gui.panels.answers.findings import FindingsSection
from barrierlab.gui.panels.answers.program import ProgramCost, ProgramSyncval
from barrierlab.gui.panels.answers.section import detail_label
from barrierlab.gui.panels.answers.syncval import SyncvalSection
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.widgets.common import scrolled
from barrierlab.gui.widgets.theme import Tone

_UNAPPLIED = "⚠ These answers leave out what you typed in the Text panel: it is not applied."
_TYPING_MS = 1_000  # text without an error is applied sooner than this


def _rule() -> QWidget:
    rule = QWidget(autoFillBackground=True, minimumHeight=1, maximumHeight=1)
    rule.setBackgroundRole(QPalette.ColorRole.Mid)
    return rule


class AnswersPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self.unapplied = detail_label()
        self.unapplied.show_text(_UNAPPLIED, Tone.WARN)
        self.unapplied.hide()
        self._typing = QTimer(self, singleShot=True, interval=_TYPING_MS)
        self._typing.timeout.connect(self.unapplied.show)
        lab.unapplied_changed.connect(self._typed)
        self.syncval = SyncvalSection(lab)
        self.analysis = FindingsSection(lab)
        self.data = DataSection(lab)
        self.cost = CostSection(lab)
        self.program_syncval, self.program_cost = ProgramSyncval(lab), ProgramCost(lab)
        self.setFocusProxy(self.analysis.cards)
        body = QWidget()
        column = QVBoxLayout(body)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.unapplied)
        data_rule = _rule()
        self._of_stand_in = (self.syncval, self.data, data_rule, self.cost)
        above = (self.syncval, self.program_syncval, _rule())
        for widget in (*above, self.analysis, _rule(), self.data, data_rule, self.cost, self.program_cost):
            column.addWidget(widget, int(widget is self.analysis))
        outer = QVBoxLayout(self)
        outer.setContentsMargins(0, 0, 0, 0)
        outer.addWidget(scrolled(body))
        session_of(lab).changed.connect(self._choose_sections)
        self._choose_sections()

    def _choose_sections(self) -> None:
        """The answers of the user's program and those of the stand-in run are never in sight together."""
        is_tied = session_of(self._lab).is_tied
        for widget in (*self._of_stand_in, self.program_syncval, self.program_cost):
            widget.setVisible((widget in self._of_stand_in) != is_tied)

    def _typed(self) -> None:
        if self._lab.unapplied() is None:
            self._typing.stop()
            self.unapplied.hide()
        else:
            self._typing.start()
