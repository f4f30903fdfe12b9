"""A text pane for code: line numbers, marked lines, and highlighting of the lines in sight."""

from collections.abc import Callable, Iterator
from functools import cache

from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Keyword, Name, Number, String, _TokenType, is_token_subtype
from PySide6.QtCore import QEvent, QMimeData, QRect, QSize, Qt, QTimer
from PySide6.QtGui import (
    QPainter,
    QPaintEvent,
    QResizeEvent,
    QTextBlock,
    QTextCharFormat,
    QTextLayout,
)
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from barrierlab.gui.widgets.editor_text import place_cursor
from barrierlab.gui.widgets.theme import Tone, color, mono_font

_TONES = ((Comment.Preproc, Tone.WARN), (Comment, Tone.MUTED), (String, Tone.GOOD), (Number, Tone.WARN),
          (Keyword, Tone.ACCENT))  # fmt: skip
_LONGEST_LINE = 2_000
_MOST_CONTEXT = 200  # lines looked back for the start of a long comment or string


@cache
def _lexer(language: str) -> Lexer:
    return get_lexer_by_name(language, stripnl=False)


def _tone(kind: _TokenType, text: str) -> Tone | None:
    if is_token_subtype(kind, Name) and text.startswith(("VK_", "vk")):
        return Tone.SYNC if text.startswith("VK_") else Tone.ACCENT
    return next((tone for parent, tone in _TONES if is_token_subtype(kind, parent)), None)


class _Gutter(QWidget):
    def __init__(self, editor: "CodeEditor") -> None:
        super().__init__(editor)
        self._editor = editor

    def sizeHint(self) -> QSize:
        digits = max(3, len(str(self._editor.first_number + self._editor.blockCount() - 1)))
        return QSize(self.fontMetrics().horizontalAdvance("9" * digits) + 12, 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        editor = self._editor
        with QPainter(self) as painter:
            painter.fillRect(event.rect(), color(Tone.WINDOW))
            for block, area in editor.blocks_in_sight():
                number = block.blockNumber()
                wrong = number == editor.error_line
                if editor.is_marked(number):
                    painter.fillRect(QRect(0, area.top(), 3, area.height()), color(Tone.ACCENT))
                painter.setPen(color(Tone.BAD if wrong else Tone.MUTED))
                cell = QRect(0, area.top(), self.width() - 5, self.fontMetrics().height())
                painter.drawText(
                    cell, Qt.AlignmentFlag.AlignRight, "⚠" if wrong else str(number + editor.first_number)
                )


class CodeEditor(QPlainTextEdit):
    """`language` is a Pygments name. Lines count from 0. The cost of a change follows what is in sight."""

    def __init__(self, language: str, read_only: bool = False) -> None:
        super().__init__()
        self.language = language
        self.first_number = 1  # in the gutter
        self.error_line: int | None = None
        self.is_marked: Callable[[int], bool] = lambda line: False
        self._lit: object = None
        self._texts = 0
        self._gutter = _Gutter(self)
        self._soon = QTimer(self, singleShot=True, interval=0)
        self._soon.timeout.connect(self._highlight)
        self.setFont(mono_font())
        self.setFrameShape(QPlainTextEdit.Shape.NoFrame)
        self.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.setTabChangesFocus(True)
        if read_only:
            self.setTextInteractionFlags(
                Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
            )
        self.blockCountChanged.connect(self._place_gutter)
        self.updateRequest.connect(self._scrolled)
        self.document().contentsChange.connect(self._edited)

    def minimumSizeHint(self) -> QSize:
        return QSize(80, 40)

    def canInsertFromMimeData(self, source: QMimeData) -> bool:
        """A dropped file is for the window to open."""
        return not source.hasUrls() and super().canInsertFromMimeData(source)

    def go_to(self, line: int) -> None:
        place_cursor(self, line, 0)

    def bring_into_sight(self, line: int) -> None:
        """Scrolls without moving the cursor, unless the line can be seen already."""
        if line not in [block.blockNumber() for block, _ in self.blocks_in_sight()][:-1]:
            block = self.document().findBlockByNumber(max(0, line - 1))
            self.verticalScrollBar().setValue(block.firstLineNumber())

    def selected_lines(self) -> range:
        cursor, document = self.textCursor(), self.document()
        ends = (cursor.selectionStart(), max(cursor.selectionStart(), cursor.selectionEnd() - 1))
        first, last = (document.findBlock(position).blockNumber() for position in ends)
        return range(first, last + 1)

    def mark(self, is_marked: Callable[[int], bool], error_line: int | None = None) -> None:
        self.is_marked, self.error_line = is_marked, error_line
        self._place_gutter()
        self.viewport().update()
        self._gutter.update()

    def blocks_in_sight(self) -> Iterator[tuple[QTextBlock, QRect]]:
        block = self.firstVisibleBlock()
        top = self.blockBoundingGeometry(block).translated(self.contentOffset()).top()
        while block.isValid() and top <= self.viewport().height():
            height = self.blockBoundingRect(block).height()
            yield block, QRect(0, round(top), self.viewport().width(), round(height))
            block, top = block.next(), top + max(height, 1)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            for block, area in self.blocks_in_sight():
                if block.blockNumber() == self.error_line:
                    painter.fillRect(area, color(Tone.BAD, 40))
                elif self.is_marked(block.blockNumber()):
                    painter.fillRect(area, color(Tone.ACCENT, 28))
        super().paintEvent(event)

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Lines do not wrap, so Qt is not told of a new width: it would lay out every line again."""
        super().resizeEvent(QResizeEvent(event.size(), QSize(event.size().width(), event.oldSize().height())))
        self._place_gutter()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange:
            self._edited()

    def _place_gutter(self) -> None:
        width, area = self._gutter.sizeHint().width(), self.contentsRect()
        self.setViewportMargins(width, 0, 0, 0)
        self._gutter.setGeometry(area.left(), area.top(), width, area.height())

    def _scrolled(self) -> None:
        self._gutter.update()
        self._soon.start()

    def _edited(self) -> None:
        self._texts += 1
        self._soon.start()

    def _context(self, first: QTextBlock) -> str:
        """What opens the long string or comment that the first line in sight is inside, if any."""
        above: list[str] = []
        block = first.previous()
        while block.isValid() and len(above) < _MOST_CONTEXT:
            above.append(block.text()[:_LONGEST_LINE])
            block = block.previous()
        text = "\n".join(reversed(above))
        if self.language != "toml":
            return "/*" if text.rfind("/*") > text.rfind("*/") else ""
        before, quotes, _ = text.rpartition('"""')
        return (
            'x = """' if quotes and before.rstrip(" ").endswith("=") else "x = [" if _in_array(text) else ""
        )

    def _highlight(self) -> None:
        blocks = [block for block, _ in self.blocks_in_sight()]
        state = (self._texts, self.language, [block.blockNumber() for block in blocks])
        if state == self._lit or not blocks:
            return
        self._lit = state
        text = "\n".join([self._context(blocks[0]), *(block.text()[:_LONGEST_LINE] for block in blocks)])
        ranges: list[list[QTextLayout.FormatRange]] = [[]]
        column = 0
        for kind, token in _lexer(self.language).get_tokens(text):
            for n, piece in enumerate(token.split("\n")):
                if n:
                    ranges.append([])
                    column = 0
                length = len(piece.encode("utf-16-le", "surrogatepass")) // 2
                if length and (tone := _tone(kind, piece)):
                    ranges[-1].append(_toned(column, length, tone))
                column += length
        for block, formats in zip(blocks, ranges[1:], strict=False):
            block.layout().setFormats(formats)
        self.viewport().update()


def _in_array(text: str) -> bool:
    """The lab writes an array's brackets at the margin, and indents all that lies between them."""
    last = next((line for line in reversed(text.split("\n")) if line.strip() and line[0] != "#"), "")
    return last.startswith(" ") or last.rstrip().endswith("[")


def _toned(start: int, length: int, tone: Tone) -> QTextLayout.FormatRange:
    style = QTextCharFormat()
    style.setForeground(color(tone))
    found = QTextLayout.FormatRange()
    found.start, found.length, found.format = start, length, style
    return found
