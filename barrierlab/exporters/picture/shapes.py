"""Defines the shapes and colours of a drawing. Sizes are in pixels."""

from enum import Enum
from typing import NamedTuple

Point = tuple[float, float]


class Ink(Enum):
    """A colour on light and on dark. None carries a meaning that no word, row or outline carries too."""

    PAPER = "#ffffff", "#1b1e23"
    LANE = "#f5f6f8", "#21252b"
    RULE = "#e1e4e8", "#32373f"
    TEXT = "#1f2328", "#dfe3e8"
    MUTED = "#636c76", "#939ca7"
    SELECTED = "#0b62c9", "#6cb0ff"
    WAIT = "#7446c9", "#bf9cf7"
    HAZARD = "#c4232f", "#ff7b72"
    POSSIBLE = "#8f5f00", "#e0b04a"
    PLAIN = "#d5d9df", "#454c57"
    TRANSFER = "#ecd9a8", "#665428"
    COMPUTE = "#f3cbad", "#71492c"
    VERTEX = "#b9e0c3", "#2f5c3e"
    FRAGMENT = "#b7d4f5", "#2e5280"
    TRANSITION = "#d2c1f1", "#5d478c"

    __hash__ = object.__hash__  # every shape looks one up, and `Enum` hashes in Python


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    fill: Ink | None = None
    outline: Ink | None = None
    opacity: float = 1
    text: str = ""  # inside it, from the left. It fits
    key: object = None  # the same for the same bar after an edit

    def meets(self, other: "Box") -> bool:
        across = other.x - self.width < self.x < other.x + other.width
        return across and other.y - self.height + 2 < self.y < other.y + other.height - 2

    def holds(self, x: float, y: float) -> bool:
        return self.x - 1 <= x <= self.x + self.width + 1 and self.y <= y <= self.y + self.height


class Hatching(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    ink: Ink


class Line(NamedTuple):
    points: tuple[Point, ...]
    ink: Ink
    width: float = 1
    dashes: tuple[int, ...] = ()


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    ink: Ink


class Text(NamedTuple):
    x: float
    y: float  # of its middle
    text: str
    ink: Ink = Ink.TEXT
    bold: bool = False


Shape = Box | Hatching | Line | Polygon | Text
PADDING = 3  # before the text in a box
OUTLINE = 1.5
