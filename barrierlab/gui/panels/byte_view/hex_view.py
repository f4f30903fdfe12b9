"""Words in hexadecimal, the right ones beside them. Only the rows in sight are drawn."""

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QAbstractScrollArea

from barrierlab.gui.panels.byte_view.pairs import WORD, ReadbackPair
from barrierlab.gui.widgets.theme import Tone, color, mono_font, small_font

_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter


class HexView(QAbstractScrollArea):
    moved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.pair: ReadbackPair | None = None
        self.titles = ("", "")
        self.word = 0  # under the cursor
        self.setFont(mono_font())
        self.setFrameShape(QAbstractScrollArea.Shape.NoFrame)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setAccessibleName("Words")

    def minimumSizeHint(self) -> QSize:
        return QSize(80, 40)

    def show_pair(self, pair: ReadbackPair | None, titles: tuple[str, str]) -> None:
        self.pair, self.titles = pair, titles
        self._fit()
        self.go_to(self.word)

    def go_to(self, word: int) -> None:
        self.word = max(0, min(word, self._count - 1))
        row, bar = self.word // self._across, self.verticalScrollBar()
        bar.setValue(min(row, max(bar.value(), row - self._rows_in_sight + 1)))
        self.viewport().update()
        self.moved.emit()

    @property
    def _count(self) -> int:
        return len(self.pair.got_words) if self.pair else 0

    @property
    def _sides(self) -> int:
        return 2 if self.pair and self.pair.right else 1

    @property
    def _cell(self) -> QSize:
        return QSize(self.fontMetrics().horizontalAdvance("0" * 9) + 2, self.fontMetrics().height() + 1)

    @property
    def _across(self) -> int:
        """Words in a row: a power of two, so that offsets stay round."""
        room = (self.viewport().width() - 24) // self._cell.width() - 1
        return 1 << max(1, room // self._sides).bit_length() - 1

    @property
    def _rows_in_sight(self) -> int:
        return max(1, self.viewport().height() // self._cell.height() - 1)

    def _left(self, side: int) -> int:
        return 10 + self._cell.width() + side * (self._across * self._cell.width() + 14)

    def _fit(self) -> None:
        self.verticalScrollBar().setRange(0, max(0, -(-self._count // self._across) - self._rows_in_sight))
        self.verticalScrollBar().setPageStep(self._rows_in_sight)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()
        self.go_to(self.word)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        side = self._sides - 1 if point.x() >= self._left(1) else 0
        column = min(max((point.x() - self._left(side)) // self._cell.width(), 0), self._across - 1)
        row = self.verticalScrollBar().value() + max(point.y() // self._cell.height() - 1, 0)
        self.go_to(row * self._across + column)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys, across = Qt.Key, self._across
        moves: dict[int, int] = {
            keys.Key_Left: -1,
            keys.Key_Right: 1,
            keys.Key_Up: -across,
            keys.Key_Down: across,
            keys.Key_PageUp: -across * self._rows_in_sight,
            keys.Key_PageDown: across * self._rows_in_sight,
            keys.Key_Home: -self._count,
            keys.Key_End: self._count,
        }
        if event.key() in moves:
            self.go_to(self.word + moves[event.key()])
        else:
            super().keyPressEvent(event)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.pair is None:
            return
        cell, across, top = self._cell, self._across, self.verticalScrollBar().value()
        with QPainter(self.viewport()) as painter:
            painter.setFont(small_font(bold=True))
            painter.setPen(color(Tone.MUTED))
            painter.drawText(QRect(6, 0, cell.width(), cell.height()), _LEFT, "Offset")
            for side in range(self._sides):
                area = QRect(self._left(side) + 2, 0, across * cell.width(), cell.height())
                painter.drawText(area, _LEFT, self.titles[side])
                painter.fillRect(QRect(self._left(side) - 6, 0, 1, self.height()), color(Tone.LINE))
            for word in range(top * across, min((top + self._rows_in_sight + 1) * across, self._count)):
                self._paint_word(painter, self.pair, word, (word // across - top + 1) * cell.height())

    def _paint_word(self, painter: QPainter, pair: ReadbackPair, word: int, y: int) -> None:
        cell, column, differs = self._cell, word % self._across, bool(pair.differs[word])
        font = self.font()
        if column == 0:
            painter.setFont(font)
            painter.setPen(color(Tone.MUTED))
            painter.drawText(
                QRect(6, y, cell.width(), cell.height()), _LEFT, f"{pair.base + word * WORD:08x}"
            )
        font.setUnderline(differs)
        font.setBold(differs)
        painter.setFont(font)
        digits = 2 * min(WORD, len(pair.got.data) - word * WORD)
        for side, words in enumerate((pair.got_words, pair.right_words)):
            if words is not None:
                area = QRect(self._left(side) + column * cell.width(), y, cell.width() - 3, cell.height())
                if word == self.word:
                    painter.fillRect(area, color(Tone.SELECTED))
                painter.setPen(color((Tone.BAD, Tone.GOOD)[side] if differs else Tone.TEXT))
                painter.drawText(area.adjusted(2, 0, 4, 0), _LEFT, f"{words[word]:0{digits}x}")
