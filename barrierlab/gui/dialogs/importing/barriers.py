"""Shows how pasted code was read, asks what it leaves open, and where it should go."""

from collections.abc import Callable, Iterator

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextBlockFormat, QTextCharFormat, QTextCursor
from PySide6.QtWidgets import QFormLayout, QSplitter, QTextEdit, QVBoxLayout, QWidget

from barrierlab.errors import BadInput
from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.dialogs.importing.questions import QuestionsForm
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.code_spans import without_backticks
from barrierlab.gui.widgets.common import Combo, scrolled
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone, color
from barrierlab.importers.source import Pasted, read_barriers
from barrierlab.path.edits import Section, locate
from barrierlab.path.model import SWAPCHAIN, Path

_MOST_ENTRIES = 100
_MOST_CHOICES = 40
_CHOICES = "Insert it in the open path, or try it in a new one between stand-in commands."


def _reading(pasted: Pasted) -> Iterator[tuple[str, Tone, bool]]:
    """Paragraphs, each with its tone and whether it belongs to the one before."""
    yield from ((f"⚠ {mistake}", Tone.BAD, False) for mistake in pasted.mistakes)
    if not pasted.steps:
        yield "With these answers, the code records nothing.", Tone.WARN, False
    for judgement in pasted.judgements(_MOST_ENTRIES):
        yield f"Line {judgement.line}: {judgement.subject.replace('|', ' | ')}", Tone.SYNC, False
        for sentence in judgement.sentences:
            is_invalid = any(each in sentence for each in judgement.invalid)
            tone = Tone.BAD if is_invalid else Tone.WARN if sentence in judgement.cautions else Tone.TEXT
            yield sentence.replace("|", " | "), tone, True
    if (rest := len(pasted.origins) - _MOST_ENTRIES) > 0:
        yield f"{rest:,} more are not shown.", Tone.MUTED, False
    yield from ((note, Tone.MUTED, False) for note in (*pasted.not_read, *pasted.asides))


class BarriersDialog(ImportDialog):
    def __init__(self, lab: Lab, pasted: Pasted, bring: Callable[[Path], bool]) -> None:
        body = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        super().__init__(lab.window, "Pasted code", f"Read as {pasted.language}. {_CHOICES}", body)
        self._lab, self._pasted = lab, pasted
        self.code = CodeEditor("rust" if pasted.language == "ash" else "cpp")
        self.code.setPlainText(pasted.text)
        self.code.setReadOnly(True)
        self.code.setTabStopDistance(self.code.fontMetrics().horizontalAdvance("  "))
        self.code.setTabChangesFocus(True)
        self.code.setFrameShape(CodeEditor.Shape.StyledPanel)
        self.code.setAccessibleName("The paste")
        self.reading = QTextEdit(readOnly=True, tabChangesFocus=True)
        self.reading.setAccessibleName("How it was read")
        above = QSplitter(childrenCollapsible=False)
        above.addWidget(self.code)
        above.addWidget(self.reading)
        above.setSizes([500, 500])
        self.questions = QuestionsForm()
        self.questions.changed.connect(self._answered)
        self.questions.line_chosen.connect(self._show_line)
        self.names: dict[str, Combo] = {}
        self._name_form = QFormLayout()
        below = QWidget()
        column = QVBoxLayout(below)
        column.setContentsMargins(0, 4, 0, 0)
        column.addWidget(self.questions)
        column.addLayout(self._name_form)
        column.addStretch()
        body.addWidget(above)
        body.addWidget(scrolled(below))
        rows = min(8, len(pasted.questions) + len(pasted.resources)) * (self.fontMetrics().height() + 14)
        body.setSizes([340, rows + 8])
        body.setStretchFactor(0, 1)
        self.resize(1000, 440 + rows)
        step = lab.selection.step
        self._place: tuple[Section, int] = (
            ("steps", len(lab.path.steps) - 1) if step is None else locate(lab.path, step)
        )
        where = "at the end" if step is None else f"after {lab.path.places()[step]}"
        offers = [(f"&Insert {where}", self._insert), ("&New path", lambda: bring(self._read().as_path()))]
        buttons = [self.add_choice(*offer) for offer in (offers if step is not None else offers[::-1])]
        self.insert, self.new_path = buttons if step is not None else buttons[::-1]
        self._show()
        buttons[0].setFocus()

    def _read(self) -> Pasted:
        """Under the answers as they stand. Raises `BadInput`."""
        if (answers := self.questions.answers) != self._pasted.answers:
            self._pasted = read_barriers(self._pasted.text, self._pasted.source, answers)
            self._show()
        return self._pasted

    def _answered(self) -> None:
        try:
            self._read()
        except BadInput as error:
            self.refuse(str(error))
        else:
            self.error.hide()

    def _show_line(self, line: int) -> None:
        self.code.mark(lambda number: number == line - 1)
        self.code.setTextCursor(QTextCursor(self.code.document().findBlockByNumber(line - 1)))
        self.code.centerCursor()

    def _show(self) -> None:
        self.reading.clear()
        cursor = self.reading.textCursor()
        for number, (text, tone, belongs) in enumerate(_reading(self._pasted)):
            block, letters = QTextBlockFormat(), QTextCharFormat()
            block.setLeftMargin(14 * belongs)
            block.setTopMargin(2 if belongs else 8)
            letters.setForeground(color(tone))
            if number:
                cursor.insertBlock(block)
            cursor.insertText(without_backticks(text), letters)
        self.reading.moveCursor(cursor.MoveOperation.Start)
        self.questions.show_questions(self._pasted.questions)
        if list(self.names) != list(self._pasted.resources[:_MOST_CHOICES]):
            self._offer_names()

    def _offer_names(self) -> None:
        path, chosen = self._lab.path, {name: box.currentData() for name, box in self.names.items()}
        self.names = {}
        while self._name_form.rowCount():
            self._name_form.removeRow(0)
        for name, is_image in list(self._pasted.is_image.items())[:_MOST_CHOICES]:
            fitting = [*path.images, SWAPCHAIN] if is_image else list(path.buffers)
            box = self.names[name] = Combo(name, 20)
            if (namesake := self._pasted.namesake(name, path)) is None:
                box.addItem(f"a new {'image' if is_image else 'buffer'}", None)
            for each in fitting:
                box.addItem(each, each)
            box.setCurrentIndex(max(0, box.findData(chosen.get(name) or namesake)))
            label = PlainLabel(f"When inserted, {name} is", verbatim=True)
            label.setMinimumWidth(min(label.sizeHint().width(), 360))
            self._name_form.addRow(label, box)

    def _insert(self) -> bool:
        pasted = self._read()
        names = {name: box.currentData() for name, box in self.names.items() if box.currentData()}
        section, index = self._place
        self._lab.document.apply("Paste a barrier", pasted.into(self._lab.path, index + 1, section, names))
        if inserted := [step.id for step in pasted.steps if step.id in self._lab.path.positions()]:
            self._lab.selection.select_steps(inserted)
        self._lab.reveal("step")
        return True
