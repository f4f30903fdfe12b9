"""Reads an editor's text and replaces it, at once or a slice in each turn of the event loop."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import compress, count
from operator import ne

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QPlainTextEdit

_SLICE_LINES = 1_000  # Qt takes a few milliseconds for so many
_OVER = object()


def exact_text(editor: QPlainTextEdit) -> str:
    """Unlike `toPlainText`, it keeps non-breaking spaces. Shift+Return makes a line like Return."""
    return editor.document().toRawText().replace("\u2029", "\n").replace("\u2028", "\n")


def place_cursor(editor: QPlainTextEdit, line: int, column: int) -> None:
    block = editor.document().findBlockByNumber(min(line, editor.blockCount() - 1))
    cursor = QTextCursor(block)
    cursor.setPosition(block.position() + min(column, block.length() - 1))
    editor.setTextCursor(cursor)


@contextmanager
def _place_kept(editor: QPlainTextEdit) -> Iterator[None]:
    line, column = editor.textCursor().blockNumber(), editor.textCursor().positionInBlock()
    bars = [(bar, bar.value()) for bar in (editor.verticalScrollBar(), editor.horizontalScrollBar())]
    yield
    place_cursor(editor, line, column)
    for bar, value in bars:
        bar.setValue(value)


def _equal_lines(old: Iterable[str], new: Iterable[str], most: int) -> int:
    return min(most, next(compress(count(), map(ne, old, new)), most))


def _overwrite(editor: QPlainTextEdit, first: int, last: int, lines: list[str]) -> None:
    document = editor.document()
    cursor, end = QTextCursor(document.findBlockByNumber(first)), document.findBlockByNumber(last)
    cursor.setPosition(end.position() + end.length() - 1, QTextCursor.MoveMode.KeepAnchor)
    document.setUndoRedoEnabled(False)
    with _place_kept(editor):
        cursor.insertText("\n".join(lines))
    document.setUndoRedoEnabled(True)


def _replacing(editor: QPlainTextEdit, text: str) -> Iterator[None]:
    """Pauses after each piece of the work. Equal lines at either end are not laid out again."""
    held = editor.document().toRawText()
    yield
    old, new = held.split("\u2029"), text.split("\n")
    if old == new or ("\u2028" in held and exact_text(editor) == text):
        return
    most = min(len(old), len(new)) - 1
    head = _equal_lines(old, new, most)
    tail = _equal_lines(reversed(old), reversed(new), most - head)
    # Slices are taken off the front until both rests are short. Each leaves a line for the next to replace.
    # Where that stands is counted from the end, as Qt breaks lines at more characters than "\n".
    at, old_left, new_end = head, len(old) - tail - head, len(new) - tail
    while max(old_left, new_end - at) > _SLICE_LINES:
        yield
        dropped, added = (min(_SLICE_LINES, left - 1) for left in (old_left, new_end - at))
        first = editor.blockCount() - tail - old_left
        _overwrite(editor, first, first + dropped, [*new[at : at + added], ""])
        at, old_left = at + added, old_left - dropped
    yield
    last = editor.blockCount() - tail - 1
    _overwrite(editor, last - old_left + 1, last, new[at:new_end])


def replace_text(editor: QPlainTextEdit, text: str) -> None:
    """Keeps the cursor and the scroll position, and leaves nothing to undo."""
    for _ in _replacing(editor, text):
        pass


class EditorFiller(QObject):
    """Does what `replace_text` does without holding up the window. The user must not type meanwhile."""

    def __init__(self, editor: QPlainTextEdit) -> None:
        super().__init__(editor)
        self._editor = editor
        self._work: Iterator[None] | None = None
        self._done: Callable[[], object] = lambda: None
        self._turns = QTimer(self, interval=0)
        self._turns.timeout.connect(self._advance)

    @property
    def busy(self) -> bool:
        """While it is, the editor's signals are not the user's doing, and its text is part old, part new."""
        return self._work is not None

    def fill(self, text: str, done: Callable[[], object] = lambda: None) -> None:
        """Takes the place of a fill under way. A short text replaces a short one before this returns."""
        self._work, self._done = _replacing(self._editor, text), done
        self._turns.start()
        if max(text.count("\n"), self._editor.blockCount()) <= _SLICE_LINES:
            for _ in self._work:
                pass
            self._advance()

    def cancel(self) -> None:
        self._work = None
        self._turns.stop()

    def _advance(self) -> None:
        if self._work and next(self._work, _OVER) is _OVER:
            self.cancel()
            self._done()
