"""A list of messages or findings: each has a heading with links, and a few wrapped lines."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from PySide6.QtCore import QModelIndex, QPersistentModelIndex, QPoint, QPointF, QRect, QSize, Qt
from PySide6.QtGui import (
    QFont,
    QFontMetrics,
    QIcon,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QResizeEvent,
    QStandardItemModel,
    QTextLayout,
)
from PySide6.QtWidgets import (
    QApplication,
    QFrame,
    QListView,
    QMenu,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
)

from barrierlab.gui.widgets.code_spans import laid_out
from barrierlab.gui.widgets.labels import menu_text
from barrierlab.gui.widgets.theme import Tone, color, icon_side, small_font

Index = QModelIndex | QPersistentModelIndex

_PAD, _GAP = 4, 7


def _text_left() -> int:
    return 2 * _PAD + icon_side()


_LINE = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_LONGEST_BODY, _LONGEST_PLACE = 1_500, 300
_BATCH = 25
_BREAK = "\N{ZERO WIDTH SPACE}"


class CardLink(NamedTuple):
    text: str
    callback: Callable[[], object] | None = None  # without one, it is plain text


@dataclass(frozen=True)
class Card:
    icon: QIcon
    title: str
    tone: Tone
    body: str
    links: tuple[CardLink, ...] = ()  # behind the title
    trailing: tuple[CardLink, ...] = ()  # at the right edge
    choose: Callable[[], object] | None = None
    commands: tuple[CardLink, ...] = ()  # its menu. Enter does the first
    place: str = ""  # in the program's code. It stands above the body, in bold

    @property
    def text(self) -> str:
        return f"{self.place}\n{self.body}" if self.place else self.body


def _heading(card: Card, area: QRect) -> Iterator[tuple[QRect, CardLink, QFont, Tone]]:
    """Where each piece of the heading goes. A link for which there is no room begins another line."""
    bold, plain = small_font(bold=True), small_font()
    metrics, height = QFontMetrics(plain), QFontMetrics(plain).height() + 2
    left, right, top = area.left() + _text_left(), area.right() - _PAD, area.top() + _PAD - 1
    for link in reversed(card.trailing):
        right -= metrics.horizontalAdvance(link.text) + 1
        box = QRect(right, top, metrics.horizontalAdvance(link.text) + 1, height)
        yield box, link, plain, Tone.ACCENT if link.callback else Tone.MUTED
        right -= _GAP
    width = min(QFontMetrics(bold).horizontalAdvance(card.title) + 1, right - left)
    yield QRect(left, top, width, height), CardLink(card.title), bold, card.tone
    left += width + _GAP
    for link in card.links:
        width = metrics.horizontalAdvance(link.text) + 1
        if left + width > right:
            left, right, top = area.left() + _text_left(), area.right() - _PAD, top + height
        width = min(width, right - left)
        yield QRect(left, top, width, height), link, plain, Tone.ACCENT if link.callback else Tone.MUTED
        left += width + _GAP - 2


def breakable(body: str, metrics: QFontMetrics, width: int) -> str:
    """A name that is wider than a line may break at its underscores, or else anywhere."""

    def fitted(word: str) -> str:
        return word if metrics.horizontalAdvance(word) <= width else _BREAK.join(word)

    def broken(found: re.Match[str]) -> str:
        if metrics.horizontalAdvance(found[0]) <= width:
            return found[0]
        return _BREAK.join(map(fitted, re.split("(?<=_)", found[0])))

    return re.sub(r"[^\s/]{12,}/?", broken, body[:_LONGEST_BODY])


class _Delegate(QStyledItemDelegate):
    def __init__(self, view: "CardList") -> None:
        super().__init__(view)
        self._view = view

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(1, self._view.card_height(index.row()))

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        card, area = self._view.card(index.row()), option.rect
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(area, color(Tone.SELECTED))
        painter.fillRect(QRect(area.left(), area.bottom(), area.width(), 1), color(Tone.LINE, 130))
        bottom = area.top()
        for box, link, font, tone in self._view.heading(index.row(), area):
            painter.setFont(font)
            painter.setPen(color(tone))
            text = painter.fontMetrics().elidedText(link.text, Qt.TextElideMode.ElideRight, box.width())
            painter.drawText(box, _LINE, text)
            bottom = box.bottom()
        card.icon.paint(painter, QRect(area.left() + _PAD, area.top() + _PAD - 1, icon_side(), icon_side()))
        painter.setPen(color(Tone.TEXT))
        self._view.body(index.row()).draw(painter, QPointF(area.left() + _text_left(), bottom + 2))
        if option.state & QStyle.StateFlag.State_HasFocus:
            painter.setPen(color(Tone.ACCENT, 170))
            painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(area.adjusted(0, 0, -1, -1))


class CardList(QListView):
    """Cards are made when they are first needed, and measured in batches: a capture has thousands."""

    def __init__(self, name: str, lines: int = 12) -> None:
        """`lines` of text is the height that it asks for."""
        super().__init__()
        self._lines = lines
        self._makers: Sequence[Callable[[], Card]] = ()
        self._cards: dict[int, Card] = {}
        self._measured_for = 0
        self._rows = QStandardItemModel(0, 1, self)
        self.setModel(self._rows)
        self.setItemDelegate(_Delegate(self))
        self.setAccessibleName(name)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setBatchSize(_BATCH)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setVerticalScrollMode(QListView.ScrollMode.ScrollPerPixel)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setEditTriggers(QListView.EditTrigger.NoEditTriggers)
        self.setMouseTracking(True)
        self.setMinimumHeight(24)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.customContextMenuRequested.connect(self._show_menu)

    def sizeHint(self) -> QSize:
        return QSize(super().sizeHint().width(), self._lines * self.fontMetrics().height())

    @property
    def count(self) -> int:
        return len(self._makers)

    def card(self, row: int) -> Card:
        if row not in self._cards:
            self._cards[row] = self._makers[row]()
        return self._cards[row]

    def text_width(self, room: int | None = None) -> int:
        """It always leaves room for the scroll bar: Qt does not measure the cards again when that appears."""
        bar = self.verticalScrollBar().sizeHint().width()
        return max(40, (room or self.width()) - bar - _text_left() - 1)

    def body(self, row: int, room: int | None = None) -> QTextLayout:
        width = self.text_width(room)
        card = self.card(row)
        place = breakable(card.place[:_LONGEST_PLACE], QFontMetrics(small_font(bold=True)), width)
        text = f"{place}\n" * bool(place) + breakable(card.body, self.fontMetrics(), width)
        return laid_out(text, self.font(), width, has_heading=bool(place))

    def card_height(self, row: int, room: int | None = None) -> int:
        text = math.ceil(self.body(row, room).boundingRect().height()) if self.card(row).body else 0
        *_, (last, _, _, _) = self.heading(row, QRect(), room)
        return last.bottom() + text + _PAD + 3

    def heading(
        self, row: int, area: QRect, room: int | None = None
    ) -> Iterator[tuple[QRect, CardLink, QFont, Tone]]:
        return _heading(self.card(row), QRect(area.topLeft(), QSize(self.text_width(room) + _text_left(), 1)))

    def set_cards(self, makers: Sequence[Callable[[], Card]]) -> None:
        # After its first batch, Qt would scroll back into that batch.
        scrolled = self.indexAt(self.viewport().rect().bottomLeft()).row() >= _BATCH
        self.setLayoutMode(QListView.LayoutMode.SinglePass if scrolled else QListView.LayoutMode.Batched)
        self._rows.setRowCount(min(len(makers), self.count))  # Qt measures rows while it removes them
        self._makers, self._cards = makers, {}
        self._rows.setRowCount(len(makers))
        self.scheduleDelayedItemsLayout()
        self.viewport().update()

    def mark(self, row: int | None) -> None:
        """Shows which card the shared selection holds."""
        if row is None:
            self.clearSelection()
        elif not self.selectionModel().isRowSelected(row):
            self.setCurrentIndex(self._rows.index(row, 0))

    def card_rect(self, row: int) -> QRect:
        return self.visualRect(self._rows.index(row, 0))

    def link_rect(self, row: int, text: str) -> QRect:
        return next(box for box, link, _, _ in self.heading(row, self.card_rect(row)) if link.text == text)

    def _link_at(self, point: QPoint) -> CardLink | None:
        index = self.indexAt(point)
        pieces = self.heading(index.row(), self.visualRect(index)) if index.isValid() else ()
        return next((link for box, link, _, _ in pieces if link.callback and box.contains(point)), None)

    def _choose(self, index: Index) -> None:
        if index.isValid() and (choose := self.card(index.row()).choose):
            choose()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self.width() != self._measured_for:
            self._measured_for = self.width()
            self.scheduleDelayedItemsLayout()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        link = self._link_at(event.position().toPoint())
        if link and link.callback and event.button() == Qt.MouseButton.LeftButton:
            link.callback()
        else:
            super().mousePressEvent(event)
            self._choose(self.indexAt(event.position().toPoint()))

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        on_link = self._link_at(event.position().toPoint())
        self.viewport().setCursor(
            Qt.CursorShape.PointingHandCursor if on_link else Qt.CursorShape.ArrowCursor
        )

    def keyPressEvent(self, event: QKeyEvent) -> None:
        before = self.currentIndex()
        if event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and before.isValid():
            for command in self.card(before.row()).commands[:1]:
                assert command.callback
                command.callback()
            return
        super().keyPressEvent(event)
        if self.currentIndex() != before or event.key() == Qt.Key.Key_Space:
            self._choose(self.currentIndex())

    def _show_menu(self, point: QPoint) -> None:
        if not self.currentIndex().isValid():
            return
        card = self.card(self.currentIndex().row())
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        for text, callback in (
            *card.commands,
            CardLink("Copy", lambda: QApplication.clipboard().setText(card.text)),
        ):
            assert callback
            menu.addAction(menu_text(text), callback)
        menu.popup(self.viewport().mapToGlobal(point))
