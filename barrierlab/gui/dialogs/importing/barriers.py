"""Shows how pasted barrier source was read, and asks where it should go."""

from collections.abc import Callable

from PySide6.QtWidgets import QFormLayout, QPlainTextEdit, QVBoxLayout, QWidget

from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_spans import without_backticks
from barrierlab.gui.widgets.common import Combo, scrolled
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import mono_font
from barrierlab.importers.source import Pasted
from barrierlab.path.edits import Section, locate
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.wording import entry_lines
from barrierlab.words import plural

_MOST_ENTRIES = 500
_MOST_CHOICES = 40


def _reading(pasted: Pasted) -> str:
    lines = [f"Note: {without_backticks(note)}" for note in pasted.notes]
    for number, step in enumerate(pasted.steps[:_MOST_ENTRIES], 1):
        lines.append(f"Barrier call {number}" + " (legacy)" * (step.api == "legacy"))
        lines += ["  " + "\n    ".join(entry_lines(entry)) for entry in step.barriers[:_MOST_ENTRIES]]
    return "\n".join(lines)


class BarriersDialog(ImportDialog):
    def __init__(self, lab: Lab, pasted: Pasted, bring: Callable[[Path], bool]) -> None:
        body = QWidget()
        read = f"Read as {pasted.language}: {plural(len(pasted.steps), 'barrier call')}."
        choices = "Insert it in the open path, or try it in a new one between two stand-in commands."
        super().__init__(lab.window, "Barrier source", f"{read} {choices}", body)
        self._lab, self._pasted = lab, pasted
        self.resize(720, 320)
        self.reading = QPlainTextEdit(_reading(pasted), readOnly=True, tabChangesFocus=True)
        self.reading.setFont(mono_font())
        column = QVBoxLayout(body)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.reading, 3)
        self.names: dict[str, Combo] = {}
        if pasted.resources:
            column.addWidget(scrolled(self._name_choices()), min(2, len(pasted.resources)))
        step = lab.selection.step
        self._place: tuple[Section, int] = (
            ("steps", len(lab.path.steps) - 1) if step is None else locate(lab.path, step)
        )
        where = "at the end" if step is None else f"after {lab.path.places()[step]}"
        offers = [(f"&Insert {where}", self._insert), ("&New path", lambda: bring(pasted.as_path()))]
        buttons = [self.add_choice(*offer) for offer in (offers if step is not None else offers[::-1])]
        self.insert, self.new_path = buttons if step is not None else buttons[::-1]
        buttons[0].setFocus()

    def _name_choices(self) -> QWidget:
        path = self._lab.path
        holder = QWidget()
        form = QFormLayout(holder)
        form.setContentsMargins(0, 0, 0, 0)
        for name, is_image in list(self._pasted.is_image.items())[:_MOST_CHOICES]:
            fitting = [*path.images, SWAPCHAIN] if is_image else list(path.buffers)
            box = self.names[name] = Combo(name, 20)
            if name not in fitting:
                box.addItem(f"a new {'image' if is_image else 'buffer'}", None)
            for each in fitting:
                box.addItem(each, each)
            box.setCurrentIndex(max(0, box.findData(name)))
            label = PlainLabel(f"When inserted, {name} is", verbatim=True)
            label.setMinimumWidth(min(label.sizeHint().width(), 360))
            form.addRow(label, box)
        return holder

    def _insert(self) -> bool:
        names = {name: box.currentData() for name, box in self.names.items() if box.currentData()}
        section, index = self._place
        self._lab.document.apply(
            "Paste a barrier", self._pasted.into(self._lab.path, index + 1, section, names)
        )
        self._lab.selection.select_steps(step.id for step in self._pasted.steps)
        self._lab.reveal("step")
        return True
