"""Draws a preset's row: its name, and its badge or a note that the user has edited it."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget

from barrierlab.gui.state.catalog import Badge
from barrierlab.gui.widgets.labels import wrapped
from barrierlab.gui.widgets.table import Index
from barrierlab.gui.widgets.theme import Tone, color, icon, icon_side, kind_icon, kind_tone, small_font

NAME = Qt.ItemDataRole.UserRole
_ICON = 13


class PresetRows(QStyledItemDelegate):
    def __init__(self, tree: QTreeWidget, badges: dict[str, Badge]) -> None:
        super().__init__(tree)
        self._indentation, self._badges = tree.indentation(), badges
        self.opened: str | None = None
        self.edited: set[str] = set()
        self._tree = tree
        tree.header().sectionResized.connect(lambda: tree.scheduleDelayedItemsLayout())

    def name_lines(self, index: Index) -> list[str]:
        """Set beside a hazard's badge and a scroll bar, so that neither moves a row when it comes."""
        tree, metrics, depth = self._tree, QFontMetrics(small_font()), 0
        name, parent = index.data(NAME), index.parent()
        while parent.isValid():
            depth, parent = depth + 1, parent.parent()
        taken = depth * self._indentation + icon_side(_ICON) + 9 + metrics.horizontalAdvance("WAW")
        room = tree.width() - tree.verticalScrollBar().sizeHint().width() - taken
        return list(wrapped(name, metrics, max(room, 60))) if name else [""]

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        more = (len(self.name_lines(index)) - 1) * QFontMetrics(small_font()).height()
        return QSize(0, option.fontMetrics.height() + 3 + more)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        name = index.data(NAME)
        if name is None:
            super().paint(painter, option, index)
            return
        badge, area = self._badges.get(name), option.rect.adjusted(-self._indentation, 0, 0, 0)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(QRect(0, area.top(), area.right() + 1, area.height()), color(Tone.SELECTED))
        area.setHeight(option.fontMetrics.height() + 3)
        if name in self.edited:  # its badge would tell of the preset as it was shipped
            picture, word, tone = icon("pencil", Tone.ACCENT), "edited", Tone.ACCENT
        elif badge:
            picture, word = kind_icon(badge.kind), badge.word
            tone = kind_tone(badge.kind) if badge.kind else Tone.MUTED
        else:
            picture, word, tone = icon("dots-horizontal"), "", Tone.MUTED
        picture.paint(painter, QRect(area.left(), area.top(), icon_side(_ICON), area.height()))
        area.adjust(icon_side(_ICON) + 3, 0, -2, 0)
        painter.setFont(small_font())
        lines = self.name_lines(index)
        # The icon alone must do where the word would cut the name. A hazard's word always fits.
        if painter.fontMetrics().horizontalAdvance(lines[0] + word) + 2 <= area.width():
            painter.setPen(color(tone))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, word)
        painter.setPen(color(Tone.ACCENT if name == self.opened else Tone.TEXT))
        for line in lines:
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, line)
            area.translate(0, painter.fontMetrics().height())
        painter.restore()
