"""What the dialogs of an import have in common."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QPushButton, QVBoxLayout, QWidget

from barrierlab.errors import LabError
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone


class ImportDialog(QDialog):
    """An introduction, a body, a place for an error, and buttons. Only a choice that works closes it."""

    def __init__(self, parent: QWidget, title: str, introduction: str, body: QWidget) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.error = PlainLabel(tone=Tone.BAD, wrap=True)
        self.error.hide()
        self.buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Cancel)
        self.buttons.rejected.connect(self.reject)
        column = QVBoxLayout(self)
        column.addWidget(PlainLabel(introduction, wrap=True))
        column.addWidget(body, 1)
        column.addWidget(self.error)
        column.addWidget(self.buttons)

    def add_choice(self, text: str, callback: Callable[[], bool]) -> QPushButton:
        """The first choice is the default. `callback` says whether it went through."""
        button = self.buttons.addButton(text, QDialogButtonBox.ButtonRole.AcceptRole)
        button.setDefault(len(self.buttons.buttons()) == 2)
        button.clicked.connect(lambda: self._choose(callback))
        return button

    def refuse(self, cause: str) -> None:
        self.error.show_text(f"⚠ {cause}")
        self.error.show()

    def _choose(self, callback: Callable[[], bool]) -> None:
        try:
            if callback():
                self.accept()
        except LabError as error:
            self.refuse(str(error))
