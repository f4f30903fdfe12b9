"""Enters the text of a multi-line editor once the typing pauses."""

from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QPlainTextEdit

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.editor_text import exact_text, replace_text

_PAUSE_MS = 500


class TypingDelay(QObject):
    """`enter` says whether the document took the text. Until it has, the text is a draft and stays."""

    def __init__(self, lab: Lab, editor: QPlainTextEdit, enter: Callable[[str], bool]) -> None:
        super().__init__(editor)
        self._editor, self._enter = editor, enter
        self._typed = False
        self._showing = False
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self.flush)
        editor.textChanged.connect(self._changed)
        editor.installEventFilter(self)
        lab.drafters.append(self)
        lab.document.replaced.connect(self.discard)

    @property
    def draft(self) -> str | None:
        return exact_text(self._editor) if self._typed else None

    def show(self, text: str) -> None:
        """The document's text. A draft is never replaced."""
        if not self._typed:
            self._showing = True
            replace_text(self._editor, text)
            self._showing = False

    def flush(self) -> None:
        self._pause.stop()
        if (text := self.draft) is not None and self._enter(text):
            self._typed = False

    def discard(self) -> None:
        self._pause.stop()
        self._typed = False

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut and self._pause.isActive():
            self.flush()
        return False

    def _changed(self) -> None:
        if not self._showing:
            self._typed = True
            self._pause.start()
