"""Lays out a whole picture with its summary and legend, and writes such a sheet as SVG."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple
from unicodedata import east_asian_width
from xml.sax.saxutils import escape

from barrierlab.analysis.picture.band import Band
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.drawing import Drawing, View
from barrierlab.exporters.picture.shapes import OUTLINE, PADDING, Box, Hatching, Ink, Line, Point, Shape, Text

FONT_SIZE = 12
_WIDTH, _LINE = 1200, 15
_NOT_XML = re.compile(r"[^\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_HATCHING = (
    '<pattern id="{}" width="8" height="8" patternUnits="userSpaceOnUse">'
    '<path d="M0 8L8 0" stroke="{}" stroke-opacity="0.5"/></pattern>'
)


class Sheet(NamedTuple):
    title: str
    width: float
    height: float
    shapes: list[Shape]


def _estimated_width(text: str) -> float:
    """On the wide side, as the viewer chooses the font."""
    ems = (1 if east_asian_width(c) in "WF" else 0.72 if c.isupper() or c in "mw…" else 0.58 for c in text)
    return FONT_SIZE * sum(ems)


def sheet(
    picture: Picture,
    summary: str,
    band: Band | None = None,
    measure: Callable[[str], float] = _estimated_width,
) -> Sheet:
    drawing = Drawing(picture, View(_WIDTH, None, 0, picture.length or 1, _LINE, measure, band=band))
    title, top = picture.path.title or "Frame", drawing.height
    lines = title[:140], summary, " ".join(words.LEGEND)
    height = top + (len(lines) + 1) * (_LINE + 2)
    notes = [
        Text(6, top + (n + 1) * (_LINE + 2), line, Ink.MUTED if n == 2 else Ink.TEXT, n == 0)
        for n, line in enumerate(lines)
    ]
    return Sheet(
        title, _WIDTH, height, [*drawing.shapes, Box(0, top, _WIDTH, height - top, Ink.PAPER), *notes]
    )


def _xml(text: str) -> str:
    return escape(_NOT_XML.sub(" ", text))


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:g},{y:g}" for x, y in points)


def _element(shape: Shape, dark: bool) -> str:
    def paint(ink: Ink | None) -> str:
        return ink.value[dark] if ink else "none"

    if isinstance(shape, Box):
        style = f' stroke="{paint(shape.outline)}" stroke-width="{OUTLINE}"' * bool(shape.outline)
        style += f' fill-opacity="{shape.opacity}"' * (shape.opacity < 1)
        place = f'x="{shape.x:g}" y="{shape.y:g}" width="{shape.width:g}" height="{shape.height:g}"'
        text = Text(shape.x + PADDING, shape.y + shape.height / 2, shape.text, shape.outline or Ink.TEXT)
        return (
            f'<rect {place} fill="{paint(shape.fill)}"{style}/>{_element(text, dark) if shape.text else ""}'
        )
    if isinstance(shape, Hatching):
        place = f'x="{shape.x:g}" y="{shape.y:g}" width="{shape.width:g}" height="{shape.height:g}"'
        return f'<rect {place} fill="url(#{shape.ink.name.lower()})"/>'
    if isinstance(shape, Text):
        place, weight = (
            f'x="{shape.x:g}" y="{shape.y + 0.35 * FONT_SIZE:g}"',
            ' font-weight="bold"' * shape.bold,
        )
        return f'<text {place} fill="{paint(shape.ink)}"{weight}>{_xml(shape.text)}</text>'
    if isinstance(shape, Line):
        dashes = f' stroke-dasharray="{" ".join(map(str, shape.dashes))}"' * bool(shape.dashes)
        stroke = f'stroke="{paint(shape.ink)}" stroke-width="{shape.width}"{dashes}'
        return f'<polyline points="{_points(shape.points)}" fill="none" {stroke}/>'
    return f'<polygon points="{_points(shape.points)}" fill="{paint(shape.ink)}"/>'


def svg(page: Sheet, dark: bool = False) -> str:
    size = f'width="{page.width:g}" height="{page.height:g}" viewBox="0 0 {page.width:g} {page.height:g}"'
    font = f'font-family="sans-serif" font-size="{FONT_SIZE}"'
    elements = (_element(shape, dark) for shape in page.shapes)
    patterns = (_HATCHING.format(ink.name.lower(), ink.value[dark]) for ink in (Ink.HAZARD, Ink.POSSIBLE))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font} role="img">'
    text = "\n".join((head, f"<title>{_xml(page.title)}</title>", *patterns, *elements, "</svg>\n"))
    return text.encode("ascii", "xmlcharrefreplace").decode()
