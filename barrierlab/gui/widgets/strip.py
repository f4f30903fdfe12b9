"""A tinted row across the window, with a heading, a few lines and some buttons."""

from PySide6.QtCore import QRect
from PySide6.QtGui import QPainter, QPaintEvent, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QVBoxLayout, QWidget

from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone, color


class Strip(QWidget):
    def __init__(self, tone: Tone) -> None:
        super().__init__()
        self._tone = tone
        self.title, self.text = PlainLabel(), PlainLabel(wrap=True)
        font = self.title.font()
        font.setBold(True)
        self.title.setFont(font)
        words = QVBoxLayout()
        words.setSpacing(1)
        words.addWidget(self.title)
        words.addWidget(self.text)
        self._row = QHBoxLayout(self)
        self._row.setContentsMargins(12, 4, 6, 4)
        self._row.addLayout(words, 1)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)

    def showEvent(self, event: QShowEvent) -> None:
        """While it was hidden, it was laid out for Qt's guess at its width."""
        self.updateGeometry()

    def add_widgets(self, *widgets: QWidget) -> None:
        for widget in widgets:
            self._row.addWidget(widget)

    def say(self, title: str, text: str, tone: Tone | None = None) -> None:
        if tone and tone is not self._tone:
            self._tone = tone
            self.update()
        self.title.show_text(title)
        self.text.show_text(text)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), color(self._tone, 30))
            painter.fillRect(QRect(0, 0, 4, self.height()), color(self._tone))
