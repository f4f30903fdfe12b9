"""Defines the records of a frame's picture: bars of work, the waits between them, hazards and rows."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from barrierlab.analysis.findings import Finding
from barrierlab.path.memory import Region

HOST, DISPLAY = "(host)", "(display)"  # the lanes that are no queue


class Track(StrEnum):
    """The kinds of work that a lane shows apart, from top to bottom."""

    CALLS = "calls"
    MEMORY = "memory"
    TRANSFER = "transfer"
    COMPUTE = "compute"
    VERTEX = "vertex"
    FRAGMENT = "fragment"
    TRANSITION = "layouts"
    PRESENT = "present"


class Via(StrEnum):
    BARRIER = "barrier"  # also an event or a subpass dependency
    SEMAPHORE = "semaphore"
    FENCE = "fence"
    SUBMIT = "submit"


@dataclass(eq=False, slots=True)
class Bar:
    """One step's work in one frame, or that of the draws between two synchronization commands."""

    lane: str
    track: Track
    frame: int
    steps: Sequence[int]  # none for the lab's wait for an earlier frame
    offsets: Sequence[float]  # from `start`, where each step begins and where the last one ends
    stages: int = 0
    role: str = ""  # where it is not the step's own work: a load op, a transition and so on
    start: float = 0
    end: float = 0
    after: "Bar | None" = None  # the bar that keeps it from starting earlier
    parts: list[Region] = field(default_factory=list)  # the ranges that a transition is for
    row: int = 0
    critical: bool = False

    def span(self, index: int) -> tuple[float, float]:
        return self.start + self.offsets[index], self.start + self.offsets[index + 1]

    def index_at(self, time: float) -> int:
        return max(0, min(bisect_right(self.offsets, time - self.start), len(self.offsets) - 1) - 1)


@dataclass(eq=False, slots=True)
class Wait:
    source: Bar
    target: Bar
    via: Via
    steps: list[int]  # those that hold the dependencies


class Piece(NamedTuple):
    """One step's share of a bar."""

    bar: Bar
    start: float
    end: float


class Hazard(NamedTuple):
    first: Piece
    second: Piece
    finding: Finding


class Row(NamedTuple):
    """Bars by their start. They overlap only among transitions, and in the last row of a crowded track."""

    lane: str
    track: Track
    bars: list[Bar]
    starts: list[float]
    reached: list[float]  # the latest end up to each bar
    hidden: int  # how many more rows the track would need
