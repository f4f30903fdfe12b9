"""Reads an editor's text and replaces it, at once or a slice in each turn of the event loop."""

from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from itertools import compress
from operator import ne

from PySide6.QtCore import QObject, QTimer
from PySide6.QtGui import QTextCursor, QTextDocument
from PySide6.QtWidgets import QPlainTextEdit

_SLICE_LINES = 1_000  # Qt takes a few milliseconds for so many
_CHARACTERS_AT_ONCE, _LINES_AT_ONCE = 300_000, 20_000  # that are read, and compared or freed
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


def _lines_held(document: QTextDocument) -> Generator[None, None, list[str]]:
    lines, cursor, start = list[str](), QTextCursor(document), 0
    while start < document.characterCount():
        last = document.findBlock(min(start + _CHARACTERS_AT_ONCE, document.characterCount() - 1))
        cursor.setPosition(start)
        start = last.position() + last.length()
        cursor.setPosition(start - 1, QTextCursor.MoveMode.KeepAnchor)
        lines += cursor.selectedText().split("\u2029")
        yield
    return lines


def _lines_of(text: str) -> Generator[None, None, list[str]]:
    lines, start = list[str](), 0
    while (end := text.find("\n", start + _CHARACTERS_AT_ONCE)) >= 0:
        lines += text[start:end].split("\n")
        start = end + 1
        yield
    lines += text[start:].split("\n")
    return lines


def _equal_lines(old: Iterator[str], new: Iterator[str], most: int) -> Generator[None, None, int]:
    for start in range(0, most, _LINES_AT_ONCE):
        differing = compress(range(start, min(start + _LINES_AT_ONCE, most)), map(ne, old, new))
        if (at := next(differing, None)) is not None:
            return at
        yield
    return most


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
    old = yield from _lines_held(editor.document())
    new = yield from _lines_of(text)
    yield from _overwriting(editor, old, new)
    while old or new:
        del old[-_LINES_AT_ONCE:], new[-_LINES_AT_ONCE:]
        yield


def _overwriting(editor: QPlainTextEdit, old: list[str], new: list[str]) -> Iterator[None]:
    most = min(len(old), len(new)) - 1
    head = yield from _equal_lines(iter(old), iter(new), most)
    if head == most and old[head:] == new[head:]:
        return
    if "\u2028" in old[head] and "\n".join(old).replace("\u2028", "\n") == "\n".join(new):
        return
    tail = yield from _equal_lines(reversed(old), reversed(new), most - head)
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
