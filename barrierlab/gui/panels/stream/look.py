"""Paints one row of the stream list."""

from collections.abc import Sequence
from typing import NamedTuple

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QColor, QFont, QIcon, QPainter
from PySide6.QtWidgets import QApplication

from barrierlab.analysis.findings import Finding
from barrierlab.gui.panels.stream.rows import Row
from barrierlab.gui.widgets.theme import Tone, color, icon, kind_tone, small_font
from barrierlab.path.commands.base import OPS, Group
from barrierlab.path.describe import step_detail, step_title
from barrierlab.path.steps import Step
from barrierlab.words import plural

INDENT = 12
ICON = 16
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
}
_GROUP_ICONS = {Group.TRANSFER: "content-copy", Group.SHADERS: "grid", Group.HOST: "memory"}
_SYNC_ICONS = {
    "barrier": "boom-gate-outline",
    "set_event": "flag-outline",
    "wait_event": "flag",
    "reset_event": "flag-remove-outline",
    "submit": "send-outline",
    "host_wait": "timer-outline",
    "wait_idle": "timer-outline",
}
_MOST_DETAILS = 512
_details: dict[int, tuple[Step, str]] = {}


def op_icon(op: str) -> QIcon:
    if op in _SYNC_ICONS:
        return icon(_SYNC_ICONS[op], Tone.SYNC)
    return icon(_ICONS.get(op) or _GROUP_ICONS.get(OPS[op].group, "image-outline"))


class Look(NamedTuple):
    row: Row
    selected: bool
    folded: bool
    size: int  # how many steps the row stands for
    findings: Sequence[Finding]  # gravest first
    earlier: str  # the number of the step that the first finding conflicts with
    names_resource: bool  # the selected one


def content_left(row: Row, number_right: int) -> int:
    """Where a row's icon, or the chevron in its place, begins."""
    return number_right + 4 + row.depth * INDENT if row.depth >= 0 else number_right - ICON


def paint_row(painter: QPainter, area: QRect, number_right: int, look: Look) -> None:
    row, step = look.row, look.row.step
    if look.selected or step is None:
        painter.fillRect(area, color(Tone.SELECTED if look.selected else Tone.WINDOW))
    if look.names_resource:
        painter.fillRect(QRect(area.left(), area.top() + 3, 2, area.height() - 6), color(Tone.ACCENT))
    if step:
        painter.setFont(small_font())
        painter.setPen(color(Tone.MUTED))
        painter.drawText(QRect(0, area.top(), number_right, area.height()), _RIGHT, str(row.at + 1))
    left = content_left(row, number_right)
    picture = (
        op_icon(step.op) if step and not row.fold else icon(f"chevron-{'right' if look.folded else 'down'}")
    )
    mode = QIcon.Mode.Disabled if step and step.disabled else QIcon.Mode.Normal
    picture.paint(painter, QRect(left, area.top(), ICON, area.height()), mode=mode)
    space = QRect(area)
    space.setLeft(left + ICON + 3)
    space.setRight(_paint_badge(painter, area, look) - 4)
    if step:
        _paint_step(painter, space, step, row.text)
    else:
        _write(painter, space, row.text, small_font(bold=True), color(Tone.TEXT))
    if look.folded:
        _write(painter, space, plural(look.size, "step"), small_font(), color(Tone.MUTED))


def _detail(step: Step) -> str:
    """Kept by the step's identity, as each row in sight is painted at every hover and scroll."""
    if id(step) not in _details:
        if len(_details) >= _MOST_DETAILS:
            _details.clear()
        _details[id(step)] = step, step_detail(step)
    return _details[id(step)][1]


def _paint_step(painter: QPainter, space: QRect, step: Step, label: str) -> None:
    font = QApplication.font()
    font.setStrikeOut(step.disabled)
    tone = Tone.MUTED if step.disabled else Tone.SYNC if step.op in _SYNC_ICONS else Tone.TEXT
    _write(painter, space, step_title(step), font, color(tone))
    font = small_font()
    font.setStrikeOut(step.disabled)
    if step.assumed or step.incomplete:
        _write(painter, space, "assumed" if step.assumed else "incomplete", font, color(Tone.WARN))
    _write(painter, space, _detail(step), font, color(Tone.MUTED))
    font.setItalic(True)
    _write(painter, space, label, font, color(Tone.MUTED))


def _write(painter: QPainter, space: QRect, text: str, font: QFont, shade: QColor) -> None:
    """Takes what it uses off the left of `space`."""
    if text and space.width() > 12:
        painter.setFont(font)
        painter.setPen(shade)
        text = painter.fontMetrics().elidedText(text[:300], Qt.TextElideMode.ElideRight, space.width())
        painter.drawText(space, _LEFT, text)
        space.setLeft(space.left() + painter.fontMetrics().horizontalAdvance(text) + 6)


def _paint_badge(painter: QPainter, area: QRect, look: Look) -> int:
    """Returns its left edge."""
    if not look.findings:
        return area.right()
    finding, more = look.findings[0], len(look.findings) - 1
    tone, name = kind_tone(finding.kind, finding.certain), f"{finding.kind}{'' if finding.certain else '?'}"
    text = f"{name}{f' ← {look.earlier}' if look.earlier else ''}{f' +{more}' if more else ''}"
    painter.setFont(small_font(bold=finding.is_fault))
    width = painter.fontMetrics().horizontalAdvance(text) + 10
    badge = QRectF(area.right() - width - 3, area.top() + 2, width, area.height() - 4)
    painter.setPen(Qt.PenStyle.NoPen)
    painter.setBrush(color(tone, 36))
    painter.drawRoundedRect(badge, 4, 4)
    painter.setPen(color(tone))
    painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, text)
    return int(badge.left())
