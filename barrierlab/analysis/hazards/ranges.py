"""Values over half-open spans of one resource."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Generic, TypeVar

from barrierlab.analysis.hazards.parts import Span

T = TypeVar("T")
_BEYOND = 1 << 62


def clipped(a: Span, b: Span) -> Span:
    return max(a[0], b[0]), min(a[1], b[1])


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


class Tiling(Generic[T]):
    """One value for each cell."""

    def __init__(self, value: T) -> None:
        self._edges = [0, _BEYOND]
        self._values = [value]

    def over(self, span: Span) -> list[tuple[Span, T]]:
        edges, (lo, hi) = self._edges, span
        first, end = bisect_right(edges, lo) - 1, bisect_left(edges, hi)
        if end - first == 1:
            return [(span, self._values[first])]
        return [((max(edges[n], lo), min(edges[n + 1], hi)), self._values[n]) for n in range(first, end)]

    def _cut(self, edge: int) -> int:
        index = bisect_left(self._edges, edge)
        if self._edges[index] != edge:
            self._edges.insert(index, edge)
            self._values.insert(index, self._values[index - 1])
        return index

    def put(self, span: Span, value: T) -> None:
        first, end = self._cut(span[0]), self._cut(span[1])
        del self._edges[first + 1 : end]
        self._values[first:end] = [value]


class Pile(Generic[T]):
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

    def take(self, span: Span) -> list[tuple[Span, T]]:
        """As `over`, and removes them."""
        taken = []
        for size, (starts, items) in self._by_size.items():
            window = slice(bisect_left(starts, span[0] - (1 << size)), bisect_left(starts, span[1]))
            if near := items[window]:
                taken += [item for item in near if item[0][1] > span[0]]
                items[window] = kept = [item for item in near if item[0][1] <= span[0]]
                starts[window] = [held[0] for held, _ in kept]
        for held, value in taken:
            if held[0] < span[0]:
                self.add((held[0], span[0]), value)
            if held[1] > span[1]:
                self.add((span[1], held[1]), value)
        return [(clipped(held, span), value) for held, value in taken]
