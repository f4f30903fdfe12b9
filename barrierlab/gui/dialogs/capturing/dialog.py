"""Asks which program to run, and which of its frames to take."""

from collections.abc import Callable
from dataclasses import replace

from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QLineEdit,
    QRadioButton,
    QSpinBox,
    QWidget,
)

from barrierlab.errors import BadInput
from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.launch import Launch, quoted, read_launch
from barrierlab.gui.widgets.common import Combo
from barrierlab.gui.widgets.labels import PlainLabel, described, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font

_REMEMBERED = 10
_CAPTURE = "The program runs under a thin Vulkan layer. It needs no change, and nothing is installed."
_TRY = "The program runs with your edits. It must be the build that this capture was made of."
_HINT = "Quotes and a leading `NAME=value` work as in a shell."
_KEEPS = "It then runs under the validation layer, which slows it. Otherwise it is ended after the frames."


def _row(*widgets: QWidget, fills: bool = True) -> QHBoxLayout:
    row = QHBoxLayout()
    for widget in widgets:
        row.addWidget(widget, int(fills and widget is widgets[0]))
    if not fills:
        row.addStretch()
    return row


class ProgramDialog(ImportDialog):
    """Without `captures`, it asks only for the program. `start` says whether it went through."""

    def __init__(self, lab: Lab, captures: bool, start: Callable[[Launch], bool]) -> None:
        body, title = QWidget(), "Capture a program" if captures else "Try the edits on a program"
        super().__init__(lab.window, title, _CAPTURE if captures else _TRY, body)
        self._lab, self._start = lab, start
        self.command = Combo("Command", 50)
        self.command.setEditable(True)
        self.command.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.command.setCompleter(None)  # type: ignore[arg-type]
        self.folder = QLineEdit(placeholderText="The lab's own")
        self.first_frames, self.by_range = QRadioButton("The f&irst few"), QRadioButton("F&rom")
        self.on_request = QRadioButton("When I press a &button")
        self.first, self.last = (
            described(QSpinBox(minimum=1, maximum=999_999_999), f"The {end} frame")
            for end in ("first", "last")
        )
        self.keeps = QCheckBox("&Keep it running, to try edits on it")
        self.keeps.setToolTip(tooltip(_KEEPS))
        self._choices = {"first": self.first_frames, "range": self.by_range, "button": self.on_request}
        self._lay_out(body, captures)
        self._recall()
        self.command.activated.connect(lambda: self.folder.setText(self.command.currentData()))
        for box in (self.first, self.last):
            box.valueChanged.connect(lambda: self.by_range.setChecked(True))
        self.start = self.add_choice("&Capture" if captures else "&Run", self._chosen)
        self.command.setFocus()

    def _lay_out(self, body: QWidget, captures: bool) -> None:
        form, hint = QFormLayout(body), PlainLabel(_HINT, Tone.MUTED)
        hint.setFont(small_font())
        form.setContentsMargins(0, 6, 0, 6)
        browse = tool_button("file-search-outline", "Choose the program", self._choose_program)
        form.addRow("Command", _row(self.command, browse))
        form.addRow("", hint)
        browse = tool_button("folder-open-outline", "Choose the folder", self._choose_folder)
        form.addRow("Working folder", _row(described(self.folder, "Working folder"), browse))
        if captures:
            form.addRow("Frames", self.first_frames)
            form.addRow("", _row(self.by_range, self.first, PlainLabel("to"), self.last, fills=False))
            form.addRow("", self.on_request)
            form.addRow("Afterwards", self.keeps)

    def _stored(self, name: str) -> list[str]:
        stored = self._lab.settings.value(f"capture/{name}", [], list)
        return list(map(str, stored)) if isinstance(stored, list) else []

    def _recall(self) -> None:
        for line, folder in zip(self._stored("commands"), self._stored("folders"), strict=False):
            self.command.addItem(line, folder)
        self.folder.setText(self.command.currentData() or "")
        choice, first, last, keeps = [*self._stored("frames"), "", "", "", ""][:4]
        for box, text, usual in ((self.first, first, 100), (self.last, last, 107)):
            box.setValue(int(text) if text.isdecimal() and len(text) < 10 else usual)
        self._choices.get(choice, self.first_frames).setChecked(True)
        self.keeps.setChecked(keeps != "False")

    def _remember(self, launch: Launch) -> None:
        earlier = zip(self._stored("commands"), self._stored("folders"), strict=False)
        folders = {launch.line: launch.folder} | {line: at for line, at in earlier if line != launch.line}
        choice = next((name for name, button in self._choices.items() if button.isChecked()), "")
        frames = [choice, self.first.value(), self.last.value(), self.keeps.isChecked()]
        for name, values in (("commands", folders), ("folders", folders.values()), ("frames", frames)):
            self._lab.settings.setValue(f"capture/{name}", list(map(str, values))[:_REMEMBERED])

    def _choose_program(self) -> None:
        if file := self._lab.ask_open_file("Choose the program", "All files (*)"):
            self.command.setEditText(quoted(str(file)))
            self.folder.setText(self.folder.text() or str(file.parent))

    def _choose_folder(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, "Choose the folder", self.folder.text()):
            self.folder.setText(folder)

    def _chosen(self) -> bool:
        launch = read_launch(self.command.currentText().strip(), self.folder.text())
        frames = (self.first.value(), self.last.value()) if self.by_range.isChecked() else None
        if frames and frames[0] > frames[1]:
            raise BadInput(f"Frame {frames[1]:,} comes before frame {frames[0]:,}.")
        self._remember(launch)
        waits, keeps = self.on_request.isChecked(), self.keeps.isChecked()
        return self._start(replace(launch, frames=frames, on_request=waits, keeps_running=keeps))
