"""Small widgets and helpers that keep users' text as text. Qt would otherwise guess at markup."""

import html
from collections.abc import Callable
from typing import TypeVar

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QAction, QPainter, QPaintEvent
from PySide6.QtWidgets import QLabel, QMessageBox, QToolButton, QWidget

from barrierlab.gui.theme import Tone, color, icon

W = TypeVar("W", bound=QWidget)

_TIP_COLUMNS = 80  # Qt would wrap even a short line, and far too narrowly


def tooltip(text: str) -> str:
    """For `setToolTip` and `ToolTipRole`."""
    wrapping = "pre" if all(len(line) <= _TIP_COLUMNS for line in text.splitlines()) else "pre-wrap"
    return f"<p style='white-space: {wrapping}'>{html.escape(text)}</p>" if text else ""


def menu_text(text: str) -> str:
    """For actions, buttons and tabs, where `&` would make a shortcut."""
    return text.replace("&", "&&")


def described(widget: W, words: str) -> W:
    """Names a control that has no label beside it, for the pointer and for screen readers."""
    widget.setToolTip(tooltip(words))
    widget.setAccessibleName(words)
    return widget


class PlainLabel(QLabel):
    """Wraps, or else elides: its text never widens a panel. Its tone follows the theme."""

    def __init__(self, text: str = "", tone: Tone = Tone.TEXT, wrap: bool = False) -> None:
        super().__init__()
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.show_text(text, tone)

    def show_text(self, text: str, tone: Tone | None = None) -> None:
        self.tone: Tone = tone or self.tone
        self.setText(text)
        self.update()

    def minimumSizeHint(self) -> QSize:
        return QSize(0, super().minimumSizeHint().height())

    def paintEvent(self, event: QPaintEvent) -> None:
        area, text, flags = self.contentsRect(), self.text(), self.alignment().value
        if self.wordWrap():
            flags |= Qt.TextFlag.TextWordWrap.value
        else:
            text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 1)
        with QPainter(self) as painter:
            painter.setPen(color(self.tone))
            painter.drawText(area, flags, text)


def tool_button(name: str, tip: str, clicked: Callable[[], object], text: str = "") -> QToolButton:
    """A flat button with the icon `name`."""
    button = QToolButton()
    button.setIcon(icon(name))
    button.setText(text)
    button.setToolTip(tooltip(tip))
    button.setAccessibleName(text or tip)
    button.setAutoRaise(True)
    if text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    button.clicked.connect(lambda: clicked())
    return button


def action_button(action: QAction, with_text: bool = False) -> QToolButton:
    button = QToolButton()
    button.setDefaultAction(action)
    button.setAutoRaise(True)
    if with_text:
        button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
    return button


def message_box(
    parent: QWidget | None, title: str, text: str, kind: QMessageBox.Icon = QMessageBox.Icon.Warning
) -> QMessageBox:
    box = QMessageBox(kind, title, "", parent=parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    box.setText(text)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return box
