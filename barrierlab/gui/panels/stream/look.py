"""Paints one row of the stream list."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QIcon, QPainter

from barrierlab.analysis.findings import Finding
from barrierlab.gui.panels.stream.rows import Row
from barrierlab.gui.panels.stream.text import RowText, head_height
from barrierlab.gui.widgets.theme import Tone, color, icon, icon_side, kind_tone, small_font
from barrierlab.path.commands.base import OPS, Group
from barrierlab.path.describe import is_sync

INDENT = 12
_LEFT = Qt.AlignmentFlag.AlignLeft | Qt.AlignmentFlag.AlignVCenter
_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
_ICONS = {
    "fill_buffer": "format-color-fill",
    "update_buffer": "pencil-outline",
    "clear_image": "eraser",
    "blit": "resize",
    "resolve": "blur",
    "draw": "triangle-outline",
    "next_subpass": "debug-step-over",
    "end_rendering": "subdirectory-arrow-left",
    "end_render_pass": "subdirectory-arrow-left",
    "acquire": "tray-arrow-down",
    "present": "monitor",
    "draw_mesh": "vector-triangle",
    "clear_attachments": "eraser",
    "trace_rays": "ray-start-arrow",
    "command": "function-variant",
    "barrier": "boom-gate-outline",
    "set_event": "flag-outline",
    "host_set_event": "flag-outline",
    "wait_event": "flag",
    "reset_event": "flag-remove-outline",
    "host_reset_event": "flag-remove-outline",
    "submit": "send-outline",
    "host_signal": "arrow-up-bold-circle-outline",
    "host_wait": "timer-outline",
    "wait_idle": "timer-outline",
}
GROUP_ICONS = {
    Group.TRANSFER: "content-copy",
    Group.SHADERS: "grid",
    Group.RAY_TRACING: "file-tree-outline",
    Group.HOST: "memory",
}


def op_icon(op: str) -> QIcon:
    name = _ICONS.get(op) or GROUP_ICONS.get(OPS[op].group, "image-outline")
    return icon(name, Tone.SYNC if is_sync(OPS[op]) else Tone.TEXT)


class Look(NamedTuple):
    row: Row
    selected: bool
    folded: bool
    findings: Sequence[Finding]  # gravest first
    earlier: str  # the number of the step that the first finding conflicts with
    names_resource: bool  # the selected one


def title_left() -> int:
    """From the left of the icon."""
    return icon_side() + 3


def content_left(row: Row, number_right: int) -> int:
    """Where a row's icon, or the chevron in its place, begins."""
    return number_right + 4 + row.depth * INDENT if row.depth >= 0 else number_right - icon_side()


def paint_row(painter: QPainter, area: QRect, number_right: int, look: Look, text: RowText) -> None:
    row, step = look.row, look.row.step
    head = QRect(area.left(), area.top(), area.width(), head_height())
    if look.selected or step is None:
        painter.fillRect(area, color(Tone.SELECTED if look.selected else Tone.WINDOW))
    elif is_sync(step):
        painter.fillRect(area.adjusted(0, 1, 0, -1), color(Tone.SYNC, 14))
    if look.names_resource:
        painter.fillRect(QRect(area.left(), area.top() + 3, 2, area.height() - 6), color(Tone.ACCENT))
    if step:
        painter.setFont(small_font())
        painter.setPen(color(Tone.MUTED))
        painter.drawText(QRect(0, head.top(), number_right, head.height()), _RIGHT, str(row.at + 1))
    left = content_left(row, number_right)
    picture = (
        op_icon(step.op) if step and not row.fold else icon(f"chevron-{'right' if look.folded else 'down'}")
    )
    mode = QIcon.Mode.Disabled if step and step.disabled else QIcon.Mode.Normal
    picture.paint(painter, QRect(left, head.top(), icon_side(), head.height()), mode=mode)
    left += title_left()
    right = _paint_badge(painter, head, look, head.right() - left - text.head_width)
    for piece in text.pieces:
        space = QRect(left + piece.x, area.top() + piece.y, area.width(), piece.height)
        painter.setFont(piece.font)
        painter.setPen(color(Tone.TEXT if look.selected and piece.tone is Tone.MUTED else piece.tone))
        words = piece.text
        if not piece.y and left + text.head_width > right:  # only in a very narrow list
            words = painter.fontMetrics().elidedText(words, Qt.TextElideMode.ElideRight, right - space.left())
        painter.drawText(space, _LEFT, words)


def _paint_badge(painter: QPainter, area: QRect, look: Look, room: int) -> int:
    """Says as much as there is `room` for. Returns its left edge."""
    if not look.findings:
        return area.right()
    finding, more = look.findings[0], len(look.findings) - 1
    tone, name = kind_tone(finding.kind, finding.certain), f"{finding.kind}{'' if finding.certain else '?'}"
    earlier, others = f" ← {look.earlier}" * bool(look.earlier), f" +{more}" * bool(more)
    painter.setFont(small_font(bold=finding.is_fault))
    for text in (name + earlier + others, name + others, name):
        if (width := painter.fontMetrics().horizontalAdvance(text) + 10) + 3 <= room:
            break
    badge = QRectF(area.right() - width - 3, area.top() + 2, width, area.height() - 4)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color(tone, 36))
    painter.drawRoundedRect(badge, 4, 4)
    painter.setPen(color(tone))
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)
    return int(badge.left())
