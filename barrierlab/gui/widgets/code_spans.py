"""Shows the `backticked` words of a message in code style. Nothing else in the text is markup."""

import html
import re
from bisect import bisect_left
from functools import cache

from PySide6.QtCore import QPointF, Qt
from PySide6.QtGui import QFont, QFontInfo, QTextCharFormat, QTextLayout, QTextOption

from barrierlab.gui.widgets.theme import Tone, color, mono_font, small_font

# A span stands apart, as a word does. Backticks within a name, a file's path or quotes are the user's own.
_SPAN = re.compile(r"(?<![^\s(])`([^`\s](?:[^`\n]*[^`\s])?)(?:`(?=[.,;:!?)…]*(?!\S))|(?<=…)\Z)")


def has_code(text: str) -> bool:
    return _SPAN.search(text) is not None


def without_backticks(text: str) -> str:
    return _SPAN.sub(r"\1", text)


@cache
def _code_family() -> str:
    return QFontInfo(mono_font()).family()


def as_html(text: str) -> str:
    """For Qt's rich text. The caller chooses how white space is kept."""
    pieces = enumerate(map(html.escape, _SPAN.split(text)))
    style = f"font-family: '{_code_family()}'; color: {color(Tone.SYNC).name()}"
    return "".join(f'<span style="{style}">{each}</span>' if n % 2 else each for n, each in pieces)


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _range(start: int, text: str, style: QTextCharFormat) -> QTextLayout.FormatRange:
    span = QTextLayout.FormatRange()
    span.start, span.length, span.format = start, _length(text), style
    return span


def laid_out(
    text: str,
    font: QFont,
    width: int,
    align: Qt.AlignmentFlag = Qt.AlignmentFlag.AlignLeft,
    wrap: bool = True,
    has_heading: bool = False,
) -> QTextLayout:
    """For widgets that paint their text. `boundingRect` gives its size, and `draw` paints it.

    With `has_heading`, the first line is small and bold.
    """
    code = QTextCharFormat()
    code.setFontFamilies([_code_family()])
    code.setForeground(color(Tone.SYNC))
    pieces, ranges, start = _SPAN.split(text), [], 0
    for n, piece in enumerate(pieces):
        ranges += [_range(start, piece, code)] * (n % 2)
        start += _length(piece)
    if has_heading:
        heading = QTextCharFormat()
        heading.setFont(small_font(bold=True))
        ranges.append(_range(0, "".join(pieces).partition("\n")[0], heading))
    layout = QTextLayout("".join(pieces).replace("\n", "\N{LINE SEPARATOR}"), font)
    option = QTextOption(align)
    modes = QTextOption.WrapMode
    option.setWrapMode(modes.WrapAtWordBoundaryOrAnywhere if wrap else modes.NoWrap)
    layout.setTextOption(option)
    layout.setFormats(ranges)
    layout.beginLayout()
    top = 0.0
    while (line := layout.createLine()).isValid():
        line.setLineWidth(width)
        line.setPosition(QPointF(0, top))
        top += line.height()
    layout.endLayout()
    return layout


def natural_width(text: str, font: QFont) -> int:
    return round(laid_out(text, font, 0, wrap=False).maximumWidth() + 0.5)


def elided(text: str, font: QFont, width: int) -> str:
    """The longest start of the text that fits, with an ellipsis if that is not all."""
    if natural_width(text, font) <= width:
        return text
    fitting = bisect_left(range(len(text)), True, key=lambda n: natural_width(f"{text[:n]}…", font) > width)
    return f"{text[: max(0, fitting - 1)]}…"
