"""Small widgets and helpers that keep users' text as text. Qt would otherwise guess at markup.

The one exception is that of `code_spans`, which `verbatim` turns off for text that is wholly the user's.
"""

import html
import math
from bisect import bisect
from collections.abc import Callable, Iterator
from typing import TypeVar

from PySide6.QtCore import QMargins, QPointF, QSize, Qt
from PySide6.QtGui import QAction, QFontMetrics, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QLabel,
    QMessageBox,
    QSizePolicy,
    QStyle,
    QStyleOptionToolButton,
    QToolButton,
    QWidget,
)

from barrierlab.gui.widgets import code_spans
from barrierlab.gui.widgets.theme import Tone, color, icon, zoomed

W = TypeVar("W", bound=QWidget)

_TIP_COLUMNS = 80  # Qt would wrap even a short line, and far too narrowly
_MOST_WRAPS = 4
_LONGEST_WRAPPED = 600  # characters


def tooltip(text: str, verbatim: bool = False) -> str:
    """For `setToolTip` and `ToolTipRole`."""
    wrapping = "pre" if all(len(line) <= _TIP_COLUMNS for line in text.splitlines()) else "pre-wrap"
    escaped = html.escape(text) if verbatim else code_spans.as_html(text)
    return f"<p style='white-space: {wrapping}'>{escaped}</p>" if text else ""


def menu_text(text: str) -> str:
    """For actions, buttons and tabs, where `&` would make a shortcut."""
    return text.replace("&", "&&")


def wrapped(text: str, metrics: QFontMetrics, width: int, hang: int = 0) -> Iterator[str]:
    """Breaks before a `>` if it can, or else at a space, or else behind a `_`, or else anywhere.

    Lines after the first are `hang` narrower. Only a fifth line is elided.
    """
    text, room = text[:_LONGEST_WRAPPED] + "…" * (len(text) > _LONGEST_WRAPPED), width
    for _ in range(_MOST_WRAPS):
        if metrics.horizontalAdvance(text) <= room:
            break
        fit = bisect(range(1, len(text)), room, key=lambda n: metrics.horizontalAdvance(text[:n]))
        breaks = text.rfind(" > ", 0, fit + 3), text.rfind(" ", 0, fit + 1), text.rfind("_", 0, fit) + 1
        at = next((at for at in breaks if at > 0), max(fit, 1))
        yield text[:at]
        text, room = text[at:].lstrip(), width - hang
    fits = metrics.horizontalAdvance(text) <= room
    yield text if fits else metrics.elidedText(text, Qt.TextElideMode.ElideRight, room)


def described(widget: W, words: str) -> W:
    """Names a control that has no label beside it, for the pointer and for screen readers."""
    widget.setToolTip(tooltip(words))
    widget.setAccessibleName(words)
    return widget


class PlainLabel(QLabel):
    """Wraps, or else elides: its text never widens a panel. Its tone follows the theme."""

    def __init__(
        self, text: str = "", tone: Tone = Tone.TEXT, wrap: bool = False, verbatim: bool = False
    ) -> None:
        super().__init__()
        self._verbatim, self.tone = verbatim, tone
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setWordWrap(wrap)
        self.setMinimumWidth(1)  # or its text would decide that
        self.setText(text)

    def show_text(self, text: str, tone: Tone | None = None) -> None:
        if tone and tone is not self.tone:
            self.tone = tone
            self.update()
        self.setText(text)

    @property
    def _has_code(self) -> bool:
        return not self._verbatim and code_spans.has_code(self.text())

    def heightForWidth(self, width: int) -> int:
        if not (self._has_code and self.wordWrap()):
            return super().heightForWidth(width)
        margins = self.contentsMargins()
        layout = code_spans.laid_out(self.text(), self.font(), width - margins.left() - margins.right())
        return math.ceil(layout.boundingRect().height()) + margins.top() + margins.bottom()

    def paintEvent(self, event: QPaintEvent) -> None:
        area, text = self.contentsRect(), self.text()
        with QPainter(self) as painter:
            painter.setPen(color(self.tone))
            if self._has_code:
                self._paint_with_code(painter)
            elif self.wordWrap():
                painter.drawText(area, self.alignment().value | Qt.TextFlag.TextWordWrap.value, text)
            else:
                text = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, area.width() + 1)
                painter.drawText(area, self.alignment().value, text)

    def _paint_with_code(self, painter: QPainter) -> None:
        area, wrap, align = self.contentsRect(), self.wordWrap(), self.alignment()
        text = self.text() if wrap else code_spans.elided(self.text(), self.font(), area.width())
        layout = code_spans.laid_out(text, self.font(), area.width(), align, wrap)
        spare = area.height() - layout.boundingRect().height() if align & Qt.AlignmentFlag.AlignVCenter else 0
        layout.draw(painter, QPointF(area.left(), area.top() + max(0, spare) / 2))


class _WordedButton(QToolButton):
    """An icon with words beside it. Where a row is too narrow for those, it shows the icon alone."""

    def __init__(self) -> None:
        super().__init__(toolButtonStyle=Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Fixed)

    @property
    def shows_words(self) -> bool:
        return self.width() >= self.sizeHint().width()

    def minimumSizeHint(self) -> QSize:
        return self.sizeHint().shrunkBy(
            QMargins(self.fontMetrics().horizontalAdvance(f" {self.text()} "), 0, 0, 0)
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        self.initStyleOption(option := QStyleOptionToolButton())
        if not self.shows_words:
            option.toolButtonStyle = Qt.ToolButtonStyle.ToolButtonIconOnly
        with QPainter(self) as painter:
            self.style().drawComplexControl(QStyle.ComplexControl.CC_ToolButton, option, painter, self)


def tool_button(name: str, tip: str, clicked: Callable[[], object], text: str = "") -> QToolButton:
    """A flat button with the icon `name`."""
    button = zoomed(_WordedButton() if text else QToolButton())
    button.setIcon(icon(name))
    button.setText(text)
    button.setToolTip(tooltip(tip))
    button.setAccessibleName(text or tip)
    button.setAutoRaise(True)
    button.clicked.connect(lambda: clicked())
    return button


def action_button(action: QAction, with_text: bool = False) -> QToolButton:
    button = zoomed(_WordedButton() if with_text else QToolButton())
    button.setDefaultAction(action)
    button.setAutoRaise(True)
    return button


def message_box(
    parent: QWidget | None, title: str, text: str, kind: QMessageBox.Icon = QMessageBox.Icon.Warning
) -> QMessageBox:
    box = QMessageBox(kind, title, "", parent=parent)
    rich = code_spans.has_code(text)
    box.setTextFormat(Qt.TextFormat.RichText if rich else Qt.TextFormat.PlainText)
    box.setText(f"<p style='white-space: pre-wrap'>{code_spans.as_html(text)}</p>" if rich else text)
    box.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return box
