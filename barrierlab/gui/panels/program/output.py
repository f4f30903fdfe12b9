"""What the user's program prints."""

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.widgets.theme import mono_font

_MOST_LINES, _LONGEST_LINE, _MOST_AT_FIRST = 2_000, 1_000, 100_000
_EMPTY = "The program has printed nothing yet. Most programs hold back standard output until they flush it."


class OutputPanel(QPlainTextEdit):
    def __init__(self, lab: Lab) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_MOST_LINES, placeholderText=_EMPTY)
        self.setAccessibleName("The program's output")
        self.setFont(mono_font())
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        session = session_of(lab)
        session.began.connect(self.clear)
        session.said.connect(self._add)
        self._add("".join(session.output)[-_MOST_AT_FIRST:])

    def _add(self, text: str) -> None:
        """It follows the end, unless the user has scrolled away from it."""
        bar, cursor = self.verticalScrollBar(), QTextCursor(self.document())
        follows = bar.value() >= bar.maximum()
        cursor.movePosition(QTextCursor.MoveOperation.End)
        text = "\n" * (cursor.positionInBlock() > _LONGEST_LINE) + text
        lines = text.split("\n")[-_MOST_LINES:]
        cursor.insertText(
            "\n".join(line[:_LONGEST_LINE] + "…" * (len(line) > _LONGEST_LINE) for line in lines)
        )
        if follows:
            bar.setValue(bar.maximum())
