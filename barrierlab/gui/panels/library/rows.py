"""Draws a preset's row: its name, and its badge or a note that the user has edited it."""

from PySide6.QtCore import QRect, QSize, Qt
from PySide6.QtGui import QFontMetrics, QPainter
from PySide6.QtWidgets import QStyle, QStyledItemDelegate, QStyleOptionViewItem, QTreeWidget

from barrierlab.gui.state.catalog import Badge
from barrierlab.gui.widgets.table import Index
from barrierlab.gui.widgets.theme import Tone, color, icon, kind_icon, kind_tone, small_font

NAME = Qt.ItemDataRole.UserRole
_ICON = 13


class PresetRows(QStyledItemDelegate):
    def __init__(self, tree: QTreeWidget, badges: dict[str, Badge]) -> None:
        super().__init__(tree)
        self._indentation, self._badges = tree.indentation(), badges
        self.opened: str | None = None
        self.edited: set[str] = set()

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
        if name in self.edited:  # its badge would tell of the preset as it was shipped
            picture, word, tone = icon("pencil", Tone.ACCENT), "edited", Tone.ACCENT
        elif badge:
            picture, word = kind_icon(badge.kind), badge.word
            tone = kind_tone(badge.kind) if badge.kind else Tone.MUTED
        else:
            picture, word, tone = icon("dots-horizontal"), "", Tone.MUTED
        picture.paint(painter, QRect(area.left(), area.top(), _ICON, area.height()))
        area.adjust(_ICON + 3, 0, -2, 0)
        font = small_font(bold=name == self.opened)
        painter.setFont(small_font())
        taken = painter.fontMetrics().horizontalAdvance(word) + 4
        # The icon alone must do where the word would cut the name, but the hazards share one icon.
        is_hazard = bool(badge and badge.kind and badge.kind.is_hazard and name not in self.edited)
        if is_hazard or QFontMetrics(font).horizontalAdvance(name) + taken <= area.width():
            painter.setPen(color(tone))
            painter.drawText(area, Qt.AlignmentFlag.AlignVCenter | Qt.AlignmentFlag.AlignRight, word)
            area.adjust(0, 0, -taken, 0)
        text = QFontMetrics(font).elidedText(name, Qt.TextElideMode.ElideMiddle, area.width())
        painter.setFont(font)
        painter.setPen(color(Tone.TEXT))
        painter.drawText(area, Qt.AlignmentFlag.AlignVCenter, text)
        painter.restore()
