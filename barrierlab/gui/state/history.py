"""What the graphs plot: the latest times of both paths, and marks where either path changed."""

import time
from collections import deque
from typing import NamedTuple

from barrierlab.measure.cost import Figure, Round, typical_figures
from barrierlab.measure.results import Time

POINTS = 300
_POINT_SECONDS = 0.05  # quicker rounds share a point, so that a mark stays in sight for a quarter of a minute


class EditMark(NamedTuple):
    at: int  # how many points came before it
    label: str  # the latest change
    changes: int  # since the last point


class History:
    def __init__(self) -> None:
        self.points: deque[dict[Time, Figure]] = deque(maxlen=POINTS)
        self.count = 0  # of all points, those that have scrolled away too
        self.marks: deque[EditMark] = deque(maxlen=POINTS)
        self._waiting: list[Round] = []
        self._due = 0.0

    def clear(self) -> None:
        self.points.clear()
        self.marks.clear()
        self.count, self._waiting = 0, []

    def add(self, rounds: list[Round]) -> None:
        self._waiting += rounds
        if self._waiting and time.monotonic() >= self._due:
            self.add_point(typical_figures(self._waiting))
            self._waiting, self._due = [], time.monotonic() + _POINT_SECONDS

    def add_point(self, figures: dict[Time, Figure]) -> None:
        self.points.append(figures)
        self.count += 1

    def mark(self, label: str) -> None:
        """Changes with no point between them share a mark."""
        earlier = self.marks.pop().changes if self.marks and self.marks[-1].at == self.count else 0
        self.marks.append(EditMark(self.count, label, earlier + 1))
        self._waiting = []
