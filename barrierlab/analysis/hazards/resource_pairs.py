"""Keeps the pairs of one copy of a resource, and judges only some of them again after an edit.

A verdict bears on other pairs only through memory that they share, and only up to the next write of all that
memory. So an edit is followed within such a window of addresses and time.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Sequence
from functools import cached_property
from operator import attrgetter

from barrierlab.analysis.compile.records import FrameAccess, Pair, Span
from barrierlab.analysis.hazards.atomics import with_atomics_excused
from barrierlab.analysis.hazards.conflicts import Conflicts
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.path.commands.base import Role

_TIME = attrgetter("time")


def _hull(accesses: Collection[FrameAccess]) -> Span:
    spans = [span for access in accesses for span in access.memory.spans]
    return min(lo for lo, _ in spans), max(hi for _, hi in spans)


def _sharing(accesses: Sequence[FrameAccess], span: Span) -> tuple[list[FrameAccess], Span]:
    """The accesses that meet a span, widened until none reaches beyond it."""
    while True:
        lo, hi = span
        found = [a for a in accesses if (own := a.memory.spans) and own[0][0] < hi and lo < own[-1][1]]
        if (span := _hull(found)) == (lo, hi):
            return found, span


def _overwrites(access: FrameAccess, span: Span) -> bool:
    """A layout transition does not count, as it may do nothing."""
    return access.memory.writes and access.follows is None and access.memory.spans == (span,)


def _window(accesses: list[FrameAccess], span: Span, start: int, end: int) -> tuple[list[FrameAccess], int]:
    """From the last overwrite by `start` to the first after `end`, and the time of the former, or else 0."""
    before = range(bisect_right(accesses, start, key=_TIME) - 1, -1, -1)
    after = range(bisect_right(accesses, end, key=_TIME), len(accesses))
    start = next((accesses[n].time for n in before if _overwrites(accesses[n], span)), 0)
    end = next((accesses[n].time for n in after if _overwrites(accesses[n], span)), accesses[-1].time)
    return accesses[bisect_left(accesses, start, key=_TIME) : bisect_right(accesses, end, key=_TIME)], start


def _is_open(pair: Pair) -> bool:
    return pair.chains is None or pair.unclear


class ResourcePairs:
    def __init__(self, graph: Graph, accesses: list[FrameAccess]) -> None:
        self._graph, self._accesses = graph, accesses
        self._has_atomics = Role.ATOMIC in map(attrgetter("memory.role"), accesses)
        self._judge_all()

    @cached_property
    def _reaches_further(self) -> bool:
        return any(access.memory.other_aspect for access in self._accesses)

    def _judge_all(self) -> None:
        conflicts = Conflicts(self._graph, self._accesses)
        self.pairs, self.cut_short = conflicts.pairs, conflicts.cut_short
        if self._has_atomics:
            self.pairs = with_atomics_excused(self._graph, self._accesses, self.pairs)
        self.open = [*filter(_is_open, self.pairs)]

    def _rank(self, pair: Pair) -> tuple[int, bool, int]:
        """The order in which `Conflicts` makes pairs."""
        second = pair.second
        first = bisect_left(self._accesses, second.time, key=_TIME)
        return second.time, second.writes, self._accesses.index(second, first)

    def judge_again(self, changed: Collection[Pair]) -> tuple[list[Pair], list[Pair]]:
        """Given the pairs whose verdict may have changed, returns the pairs that went and those that came."""
        ends = [access for pair in changed for access in (pair.first, pair.second)]
        shared, span = _sharing(self._accesses, _hull(ends))
        window, start = _window(shared, span, min(map(_TIME, ends)), max(map(_TIME, ends)))
        is_whole = self.cut_short or self._has_atomics or self._reaches_further
        if is_whole or (conflicts := Conflicts(self._graph, window)).cut_short:
            went = self.pairs
            self._judge_all()
            return went, self.pairs
        judged = {access for access in window if access.time > start}
        went = [pair for pair in self.pairs if pair.second in judged]
        came = [pair for pair in conflicts.pairs if pair.second in judged]
        self.pairs = [pair for pair in self.pairs if pair.second not in judged] + came
        kept = [pair for pair in self.open if pair.second not in judged]
        self.open = sorted([*kept, *filter(_is_open, came)], key=self._rank)
        return went, came
