"""The questions that pasted code leaves open, each with a field for its answer."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, Signal
from PySide6.QtWidgets import QHBoxLayout, QLineEdit, QVBoxLayout, QWidget

from barrierlab.gui.widgets.common import Combo, add_button
from barrierlab.gui.widgets.labels import PlainLabel, tooltip
from barrierlab.importers.source import Question
from barrierlab.spec.names import core
from barrierlab.spec.tables import Access, Layout, Stage

_MOST_QUESTIONS = 100
_NAMES = {
    "stage": ["NONE", *(str(stage.name) for stage in core(Stage))],
    "access": ["NONE", *(str(access.name) for access in core(Access))],
    "layout": [layout.name for layout in core(Layout)],
    "aspect": ["COLOR", "DEPTH", "STENCIL"],
    "dependency flag": ["0", "BY_REGION"],
}
_EXAMPLES = {"number": "a number, or all", "range": "such as COLOR, 0, all, 0, 1"}


class _Row(QWidget):
    changed = Signal()

    def __init__(self, question: Question) -> None:
        super().__init__()
        self.question = question
        line = QHBoxLayout(self)
        line.setContentsMargins(0, 0, 0, 0)
        label = PlainLabel(f"Line {question.line}: {question.text}")
        label.setToolTip(tooltip(question.text))
        line.addWidget(label, 1)
        beside = QHBoxLayout()
        line.addLayout(beside, 1)
        self.field = self._choice() if question.options else self._text()
        self.field.setAccessibleName(label.text())
        beside.addWidget(self.field, 1)
        if names := _NAMES.get(question.kind):
            beside.addWidget(
                add_button("", "Add a name", ((name, partial(self._add, name)) for name in names))
            )

    def _choice(self) -> Combo:
        box, question = Combo("", 10), self.question
        for option in question.options:
            box.addItem(option)
        box.setPlaceholderText(f"Open. For now: {question.options[int(question.taken) - 1]}")
        box.setCurrentIndex(int(question.taken) - 1 if question.answered else -1)
        box.currentIndexChanged.connect(self.changed)
        return box

    def _text(self) -> QLineEdit:
        question = self.question
        edit = QLineEdit(question.taken * question.answered)
        example = _EXAMPLES.get(question.kind, f"a{'n' * (question.kind[0] == 'a')} {question.kind}")
        edit.setPlaceholderText(f"Open: {example}")
        edit.setToolTip(tooltip("" if question.answered else question.remark))
        edit.editingFinished.connect(self.changed)
        return edit

    def _add(self, name: str) -> None:
        assert isinstance(self.field, QLineEdit)
        is_alone = self.question.kind == "layout" or name in ("NONE", "0") or self.answer in ("", "NONE", "0")
        self.field.setText(name if is_alone else f"{self.answer} | {name}")
        self.changed.emit()

    @property
    def answer(self) -> str:
        if isinstance(self.field, QLineEdit):
            return self.field.text().strip()
        return str(self.field.currentIndex() + 1 or "")


class QuestionsForm(QWidget):
    """An answer may raise questions and settle others. The rows that stay keep their text and the focus."""

    changed = Signal()
    line_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.rows: dict[str, _Row] = {}
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.setSpacing(3)
        self._column.addStretch()

    @property
    def answers(self) -> dict[str, str]:
        return {key: row.answer for key, row in self.rows.items() if row.answer}

    def show_questions(self, questions: Sequence[Question]) -> None:
        earlier, self.rows = self.rows, {}
        for index, question in enumerate(questions[:_MOST_QUESTIONS]):
            row = earlier.get(question.key)
            is_same = row and row.question.options == question.options
            if row and is_same and (question.answered or not question.options or row.question == question):
                del earlier[question.key]
            else:
                row = _Row(question)
                row.changed.connect(self.changed)
                row.field.installEventFilter(self)
            self.rows[question.key] = row
            self._column.insertWidget(index, row)
        for row in earlier.values():
            row.blockSignals(True)
            row.hide()
            row.deleteLater()
        fields = [row.field for row in self.rows.values()]
        for first, second in pairwise(fields):
            self.setTabOrder(first, second)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusIn and isinstance(row := watched.parent(), _Row):
            self.line_chosen.emit(row.question.line)
        return False
