"""Three answers, one above the other. None poses as another."""

from PySide6.QtGui import QPalette
from PySide6.QtWidgets import QVBoxLayout, QWidget

from barrierlab.gui.answers.data import DataSection
from barrierlab.gui.answers.findings import FindingsSection
from barrierlab.gui.answers.syncval import SyncvalSection
from barrierlab.gui.lab import Lab


def _rule() -> QWidget:
    rule = QWidget(autoFillBackground=True, minimumHeight=1, maximumHeight=1)
    rule.setBackgroundRole(QPalette.ColorRole.Mid)
    return rule


class AnswersPanel(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.syncval = SyncvalSection(lab)
        self.analysis = FindingsSection(lab)
        self.data = DataSection(lab)
        self.setFocusProxy(self.analysis.cards)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in (self.syncval, _rule(), self.analysis, _rule(), self.data):
            column.addWidget(widget, int(widget is self.analysis))
