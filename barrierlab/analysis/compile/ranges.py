"""Values over half-open spans of one resource's memory."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator
from itertools import compress, pairwise
from operator import itemgetter
from typing import Generic, TypeVar

from barrierlab.path.memory import Span

T = TypeVar("T")
_BEYOND = 1 << 62


def clipped(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), min(a[1], b[1])


def overlaps(a: Iterable[Span], b: Iterable[Span]) -> bool:
    for lo, hi in a:
        for start, end in b:
            if lo < end and start < hi:
                return True
    return False


def covers(a: Iterable[Span], b: Iterable[Span]) -> bool:
    """Whether each span of `b` lies within one of `a`."""
    return all(any(lo <= start and end <= hi for lo, hi in a) for start, end in b)


def merged(spans: Iterable[Span]) -> list[Span]:
    found: list[Span] = []
    for lo, hi in sorted(spans):
        if found and lo <= found[-1][1]:
            found[-1] = found[-1][0], max(hi, found[-1][1])
        else:
            found.append((lo, hi))
    return found


def uncovered(whole: Span, spans: Iterable[Span]) -> Iterator[Span]:
    """What is left of `whole` without some spans within it."""
    start = whole[0]
    for lo, hi in merged(spans):
        if start < lo:
            yield start, lo
        start = hi
    if start < whole[1]:
        yield start, whole[1]


class RangeMap(Generic[T]):
    """One value for each cell."""

    __slots__ = ("_edges", "_values")

    def __init__(self, value: T) -> None:
        self._edges = [0, _BEYOND]
        self._values = [value]

    def over(self, span: Span) -> list[tuple[Span, T]]:
        """The pieces of a span, in order, each with its value."""
        edges, (lo, hi) = self._edges, span
        first = bisect_right(edges, lo) - 1
        if edges[first + 1] >= hi:
            return [(span, self._values[first])]
        end = bisect_left(edges, hi, first)
        cuts = [lo, *edges[first + 1 : end], hi]
        return [*zip(pairwise(cuts), self._values[first:end], strict=True)]

    def at(self, cell: int) -> T:
        return self._values[bisect_right(self._edges, cell) - 1]

    def firsts(self, span: Span) -> list[tuple[T, int]]:
        """Each value within a span, in order, with the first cell that has it."""
        first, end = bisect_right(self._edges, span[0]) - 1, bisect_left(self._edges, span[1])
        if first + 1 == end:
            return [(self._values[first], span[0])]
        cells = dict(zip(reversed(self._values[first:end]), reversed(self._edges[first:end]), strict=True))
        cells[self._values[first]] = span[0]
        return sorted(cells.items(), key=itemgetter(1))

    def where(self, span: Span, values: Collection[T]) -> Iterator[Span]:
        """The pieces of a span that have one of some values."""
        first, end = bisect_right(self._edges, span[0]) - 1, bisect_left(self._edges, span[1])
        cuts = [span[0], *self._edges[first + 1 : end], span[1]]
        return compress(pairwise(cuts), map(values.__contains__, self._values[first:end]))

    def last(self, span: Span, most: int) -> Span:
        """The end of a span that holds at most so many pieces."""
        return max(span[0], self._edges[max(bisect_left(self._edges, span[1]) - most, 0)]), span[1]

    def put(self, span: Span, value: T) -> None:
        edges, values, (lo, hi) = self._edges, self._values, span
        first = bisect_right(edges, lo) - 1
        if edges[first] == lo and edges[first + 1] == hi:
            values[first] = value
            return
        end = bisect_left(edges, hi, first)
        new_edges, new_values = [lo], [value]
        if edges[end] != hi:
            new_edges.append(hi)
            new_values.append(values[end - 1])
        first += edges[first] != lo
        edges[first:end], values[first:end] = new_edges, new_values

    def put_joined(self, span: Span, value: T) -> None:
        """Also makes one piece of the span and its neighbours, where those have an equal value."""
        self.put(span, value)
        edges, values = self._edges, self._values
        at = bisect_left(edges, span[0])
        if at + 1 < len(values) and values[at + 1] == value:
            del edges[at + 1], values[at + 1]
        if at and values[at - 1] == value:
            del edges[at], values[at]


class SpanIndex(Generic[T]):
    """Values whose spans may overlap. They are kept by size, which bounds where an overlap can start."""

    def __init__(self) -> None:
        self._by_size: dict[int, tuple[list[int], list[tuple[Span, T]]]] = {}

    def add(self, span: Span, value: T) -> None:
        starts, items = self._by_size.setdefault((span[1] - span[0]).bit_length(), ([], []))
        index = bisect_right(starts, span[0])
        starts.insert(index, span[0])
        items.insert(index, (span, value))

    def over(self, span: Span) -> list[tuple[Span, T]]:
        """The parts that lie within a span."""
        return [
            (clipped(held, span), value)
            for size, (starts, items) in self._by_size.items()
            for held, value in items[
                bisect_left(starts, span[0] - (1 << size)) : bisect_left(starts, span[1])
            ]
            if held[1] > span[0]
        ]
