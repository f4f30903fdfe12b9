"""Draws a preset's row. The panel is narrow, so a long name is condensed to leave room for its badge."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget

from barrierlab.gui.state.catalog import Badge
from barrierlab.gui.widgets.table import Index
from barrierlab.gui.widgets.theme import Tone, color, condensed, icon, kind_icon, kind_tone, small_font

NAME = Qt.ItemDataRole.UserRole
_ICON = 13


class PresetRows(QStyledItemDelegate):
    def __init__(self, tree: QTreeWidget, badges: dict[str, Badge]) -> None:
        super().__init__(tree)
        self._indentation, self._badges = tree.indentation(), badges
        self.opened: str | None = None

    def sizeHint(self, option: QStyleOptionViewItem, index: Index) -> QSize:
        return QSize(0, option.fontMetrics.height() + 3)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: Index) -> None:
        name = index.data(NAME)
        if name is None:
            super().paint(painter, option, index)
            return
        badge, area = self._badges.get(name), option.rect.adjusted(-self._indentation, 0, 0, 0)
        painter.save()
        if option.state & QStyle.StateFlag.State_Selected:
            painter.fillRect(QRect(0, area.top(), area.right() + 1, area.height()), color(Tone.SELECTED))
        picture = kind_icon(badge.kind) if badge else icon("dots-horizontal")
        picture.paint(painter, QRect(area.left(), area.top(), _ICON, area.height()))
        area.adjust(_ICON + 3, 0, -2, 0)
        if badge:
            painter.setFont(small_font())
            painter.setPen(color(kind_tone(badge.kind) if badge.kind else Tone.MUTED))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, badge.word)
            area.adjust(0, 0, -painter.fontMetrics().horizontalAdvance(badge.word) - 4, 0)
        font = condensed(small_font(bold=name == self.opened), name, area.width())
        text = QFontMetrics(font).elidedText(name, Qt.TextElideMode.ElideMiddle, area.width())
        painter.setFont(font)
        painter.setPen(color(Tone.TEXT))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)
        painter.restore()
