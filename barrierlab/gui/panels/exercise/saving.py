"""File > Save as Exercise: asks for the task, and writes a copy of the path that holds no answer."""

import pathlib

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QPlainTextEdit,
)

from barrierlab.api.exercises import as_exercise
from barrierlab.errors import BadInput, LabError
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path import writer
from barrierlab.path.model import Exercise

_TASK = "Make this frame safe, and let it wait no more than it must. Keep the work as it is."
_NOTE = (
    "The copy leaves out the path's title, comments and expected verdict. Labels and names stay. "
    "Whoever opens the file in an editor can read an explanation that is kept."
)
_Buttons = QDialogButtonBox.StandardButton


class ExerciseDialog(QDialog):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab.window)
        self._lab = lab
        path, report = lab.path, lab.results.report.value
        self.setWindowTitle("Save as Exercise")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.title = QLineEdit(path.title if path.exercise else "Exercise")
        self.task = QPlainTextEdit(tabChangesFocus=True)
        self.task.setPlainText(path.exercise.task if path.exercise else _TASK)
        self.no_waste = QCheckBox("An answer with &waste does not pass")
        self._limit = path.exercise.max_waste if path.exercise else None
        # Without a fault to repair, the exercise itself would otherwise pass.
        self.no_waste.setChecked(
            self._limit is not None if path.exercise else bool(report and not report.faults)
        )
        if self._limit:
            self.no_waste.setText(f"An answer with more than {self._limit} &waste findings does not pass")
        self.keep_about = QCheckBox("Keep the &explanation, and show it after Check")
        self.keep_about.setEnabled(bool(path.about))
        self.keep_about.setChecked(bool(path.about and path.exercise))
        buttons = self.buttons = QDialogButtonBox(_Buttons.Save | _Buttons.Cancel)
        buttons.accepted.connect(self._save)
        buttons.rejected.connect(self.reject)
        form = QFormLayout(self)
        form.addRow("&Title", self.title)
        form.addRow("T&ask", self.task)
        for widget in (self.no_waste, self.keep_about, PlainLabel(_NOTE, Tone.MUTED, wrap=True), buttons):
            form.addRow(widget)
        self.resize(self.fontMetrics().averageCharWidth() * 80, self.fontMetrics().height() * 20)

    def _save(self) -> None:
        """The dialog stays, with what was typed, until a file holds it."""
        lab = self._lab
        file = lab.ask_save_file("Save the exercise", "exercise.toml")
        if file is None:
            return
        limit = (self._limit or 0) if self.no_waste.isChecked() else None
        exercise = Exercise(task=self.task.toPlainText(), max_waste=limit)
        try:
            self._require_another(file)
            writer.save(as_exercise(lab.path, self.title.text(), exercise, self.keep_about.isChecked()), file)
        except LabError as error:
            lab.fail("Not saved", str(error))
            return
        lab.remember(file.resolve())
        lab.notify(f"Saved the exercise as {file}. File > Open Recent shows it as a student sees it.")
        self.accept()

    def _require_another(self, file: pathlib.Path) -> None:
        if file.resolve() == self._lab.document.file:
            raise BadInput(f"{file.name} is the open path's own file. Give the exercise another name.")


def save_as_exercise(lab: Lab) -> None:
    try:
        lab.apply_typing()
    except LabError as error:
        lab.fail("Not saved", str(error))
    else:
        ExerciseDialog(lab).open()
