"""Sets the text of one row of the stream list. It wraps, so the row is as tall as its text needs.

Findings come later than the row, and must not move it: the first line keeps room for a short badge.
"""

import re
from typing import NamedTuple

from PySide6.QtGui import QFont, QFontMetrics
from PySide6.QtWidgets import QApplication

from barrierlab.gui.panels.stream.rows import Row
from barrierlab.gui.widgets.labels import wrapped
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.path.describe import is_sync, step_title
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Path
from barrierlab.path.short_form import Line, ShortForm, short_form
from barrierlab.words import plural

_GAP = 7
_PADDING = 3
_FEW_NAMES = 4
_HANG = 8  # by which a wrapped line's rest is indented


class Piece(NamedTuple):
    """Placed from the left of the row's title, and from the row's top."""

    text: str
    x: int
    y: int
    height: int
    font: QFont
    tone: Tone
    keys: Keys = ()


class RowText(NamedTuple):
    pieces: tuple[Piece, ...]
    height: int
    head_width: int  # of the first line


def head_height() -> int:
    return QFontMetrics(QApplication.font()).height() + 2 * _PADDING


class _Flow:
    def __init__(self, width: int, outdent: int) -> None:
        self._width, self._left = width - 2, -outdent
        self._pieces: list[Piece] = []
        self._x = self._top = self._head_width = 0
        self._bottom = head_height()
        self._right = width - QFontMetrics(small_font(bold=True)).horizontalAdvance("invalid") - 14

    def add(self, line: Line, font: QFont, tone: Tone, beside: bool) -> None:
        """Goes `beside` the text before it if all of it fits there."""
        if not line.text:
            return
        metrics = QFontMetrics(font)
        fits = beside and self._x + metrics.horizontalAdvance(line.text) <= self._right
        room = self._width - self._left if self._pieces else self._right
        for number, text in enumerate(
            [line.text] if fits else wrapped(line.text, metrics, max(room, 100), _HANG)
        ):
            if self._pieces and not fits:
                self._top = self._bottom - (0 if self._top else _PADDING)
                self._bottom = self._top + metrics.height()
                self._x, self._right = self._left + _HANG * bool(number), self._width
            height = self._bottom - self._top
            self._pieces.append(Piece(text, self._x, self._top, height, font, tone, line.keys))
            self._x += metrics.horizontalAdvance(text) + _GAP
            self._head_width = self._head_width if self._top else self._x - _GAP

    def result(self) -> RowText:
        return RowText(tuple(self._pieces), self._bottom + (_PADDING if self._top else 0), self._head_width)


def _first_few(names: str, metrics: QFontMetrics, width: int) -> str:
    """A draw may name dozens of resources. Those past the first that fit are counted."""
    each = re.split(r", (?![^\[]*\])", names)
    if len(each) <= _FEW_NAMES:
        return names
    texts = [f"{', '.join(each[:count])} +{len(each) - count}" for count in range(_FEW_NAMES, 0, -1)]
    return next((text for text in (names, *texts) if metrics.horizontalAdvance(text) <= width), texts[-1])


def _contents(path: Path, row: Row, span: range) -> str:
    """What a folded row stands for."""
    draws = sum(step.in_pass for step in getattr(path, row.section)[span.start : span.stop])
    return plural(draws, "draw") if row.step else plural(len(span), "step")


def set_row(path: Path, row: Row, folded: range | None, width: int, outdent: int) -> RowText:
    """`width` is from the title's left. The lines beneath it begin `outdent` further left."""
    step, title_font, font, italic = row.step, QApplication.font(), small_font(), small_font()
    italic.setItalic(True)
    bold = small_font(bold=True)
    form = short_form(path, step) if step else ShortForm("")
    if step:
        for each in (title_font, font, italic, bold):
            each.setStrikeOut(step.disabled)
        plain = Tone.MUTED if step.disabled else Tone.TEXT
        head = [(step_title(step), title_font, Tone.SYNC if is_sync(step) and not step.disabled else plain)]
        head += [("assumed" if step.assumed else "incomplete" * step.incomplete, font, Tone.WARN)]
        subject = (
            _first_few(form.subject, QFontMetrics(font), width * 2 // 3) if step.is_work else form.subject
        )
        head += [(subject, font, plain), (row.text, italic, Tone.MUTED)]
    else:
        plain, head = Tone.TEXT, [(row.text, bold, Tone.TEXT)]
    head += [(_contents(path, row, folded), font, Tone.MUTED)] if folded is not None else []
    flow = _Flow(width, outdent)
    for text, each, tone in head:
        flow.add(Line(text), each, tone, beside=True)
    beside = len({line.keys for line in form.lines}) == 1 and not form.lines[0].names
    for line in form.lines if folded is None else ():
        flow.add(line, bold if line.names else font, plain if line.names else Tone.MUTED, beside)
        beside = line.names
    return flow.result()
