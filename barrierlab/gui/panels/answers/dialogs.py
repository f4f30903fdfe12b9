"""The small windows that the answers open: a message's raw text, and a change before it is made."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDialog, QDialogButtonBox, QPlainTextEdit, QVBoxLayout, QWidget

from barrierlab.gui.panels.compare.view import DiffView
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import mono_font
from barrierlab.path.model import Path

_Buttons = QDialogButtonBox


def _dialog(lab: Lab, title: str, buttons: QDialogButtonBox, *widgets: QWidget) -> QDialog:
    dialog = QDialog(lab.window)
    dialog.setWindowTitle(title)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    buttons.accepted.connect(dialog.accept)
    buttons.rejected.connect(dialog.reject)
    column = QVBoxLayout(dialog)
    for widget in (*widgets, buttons):
        column.addWidget(widget, int(widget is widgets[-1]))
    dialog.resize(min(1100, lab.window.width() * 4 // 5), max(400, lab.window.height() * 2 // 3))
    return dialog


def show_raw(lab: Lab, title: str, text: str) -> None:
    view = QPlainTextEdit(readOnly=True)
    view.setFont(mono_font())
    view.setPlainText(text)
    buttons = _Buttons(_Buttons.StandardButton.Close)
    copy = buttons.addButton("C&opy", _Buttons.ButtonRole.ActionRole)
    copy.clicked.connect(lambda: QApplication.clipboard().setText(text))
    _dialog(lab, title, buttons, view).show()


def show_preview(lab: Lab, title: str, summary: str, new: Path, apply: Callable[[], object]) -> None:
    difference = DiffView()
    difference.set_paths(lab.path, new, "Now", f"After {title}")
    buttons = _Buttons(_Buttons.StandardButton.Cancel)
    buttons.addButton(f"&{title}", _Buttons.ButtonRole.AcceptRole).setDefault(True)
    dialog = _dialog(lab, f"Preview of {title}", buttons, PlainLabel(summary, wrap=True), difference)
    dialog.accepted.connect(apply)
    dialog.open()
