"""Indexes the dependencies, so that a search need not look at all those between two accesses.

Dependencies with the same queues and scopes share a bucket. Of a bucket, only the first to end matters.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import Any

from barrierlab.analysis.compile.ranges import SpanIndex, clipped, covers
from barrierlab.analysis.compile.records import Copy, Dependency, FrameAccess, QueueOrSubpass, Span
from barrierlab.path.aliasing import Aliasing

_SHIFT = 32
_FEW = 16  # dependencies that are quicker to look through than to look up


class Bucket:
    __slots__ = ("dependencies", "dst_pairs", "order", "runs_on", "src_pairs", "stages", "steady")

    def __init__(self, runs_on: QueueOrSubpass, stages: int, src_pairs: int, dst_pairs: int) -> None:
        self.runs_on, self.stages, self.src_pairs, self.dst_pairs = runs_on, stages, src_pairs, dst_pairs
        self.dependencies: list[Dependency] = []
        self.order: list[int] = []
        self.steady = True  # dependencies that begin later also end later

    def add(self, dependency: Dependency) -> None:
        rank = dependency.src_time << _SHIFT | dependency.dst_time
        index = bisect_right(self.order, rank)
        dependencies = self.dependencies
        if (index and dependencies[index - 1].dst_time > dependency.dst_time) or (
            index < len(dependencies) and dependencies[index].dst_time < dependency.dst_time
        ):
            self.steady = False
        self.order.insert(index, rank)
        dependencies.insert(index, dependency)

    def remove(self, dependency: Dependency) -> None:
        rank = dependency.src_time << _SHIFT | dependency.dst_time
        index = bisect_right(self.order, rank) - 1
        if self.dependencies[index] is not dependency:
            index = self.dependencies.index(dependency, bisect_left(self.order, rank))
        del self.order[index], self.dependencies[index]

    def soonest(self, time: int) -> Dependency | None:
        """Of the dependencies that begin after `time`, the one that ends first."""
        dependencies = self.dependencies
        index = bisect_left(self.order, (time + 1) << _SHIFT)
        if index == len(dependencies):
            return None
        best = dependencies[index]
        while not self.steady and index < len(dependencies) and dependencies[index].src_time < best.dst_time:
            if dependencies[index].dst_time < best.dst_time:
                best = dependencies[index]
            index += 1
        return best

    def latest(self, time: int) -> Dependency | None:
        """The last dependency that begins by `time`."""
        index = bisect_left(self.order, (time + 1) << _SHIFT)
        return self.dependencies[index - 1] if index else None


class _Ranges:
    """The ranges that barriers name in one resource."""

    def __init__(self, dependencies: list[Dependency]) -> None:
        self.dependencies = dependencies
        self.times = [dependency.src_time for dependency in dependencies]
        self.buckets: dict[Span, dict[Any, Bucket]] = {
            span: {} for dependency in dependencies for span in dependency.spans
        }
        self.edges = sorted({edge for span in self.buckets for edge in span})
        self.spans: SpanIndex[Span] = SpanIndex()
        for span in self.buckets:
            self.spans.add(span, span)


class Graph:
    """The buckets are filled only when a search needs them. Most chains are among the `next` dependencies."""

    def __init__(self, dependencies: list[Dependency], aliasing: Aliasing) -> None:
        self._aliasing = aliasing
        self.dependencies = sorted(
            (dependency for dependency in dependencies if dependency.indexed),
            key=attrgetter("src_time"),
        )
        self.times = [dependency.src_time for dependency in self.dependencies]
        self._shared: dict[Any, Bucket] = {}
        self._in_any_subpass: dict[QueueOrSubpass, QueueOrSubpass] = {}
        self._filed: dict[Dependency, list[Bucket]] = {}  # the shared bucket comes first
        self._unfiled = dict.fromkeys(self.dependencies)
        ranged: dict[Copy, list[Dependency]] = {}
        for dependency in self.dependencies:
            if dependency.copy:
                ranged.setdefault(dependency.copy, []).append(dependency)
        self.ranges = {copy: _Ranges(found) for copy, found in ranged.items()}

    def _file(self, dependency: Dependency) -> None:
        (stages, src_pairs), (dst_stages, dst_pairs) = dependency.first, dependency.second
        if not stages or not dst_stages:
            return
        src, dst = dependency.src_on, dependency.dst_on
        # To other resources, a buffer or image barrier is still an execution dependency.
        anywhere = (0, 0) if dependency.copy else (src_pairs, dst_pairs)
        places: list[tuple[dict[Any, Bucket], QueueOrSubpass, Any, tuple[int, int]]]
        if src.parent is None and dst.parent is None:
            places = [(self._shared, src, dst, anywhere)]
        else:
            runs_on = (
                self._in_any_subpass.setdefault(src.parent, QueueOrSubpass(src.parent)) if src.parent else src
            )
            places = [
                (self._shared, runs_on, (dst.parent, dst.shape) if dst.parent else dst, anywhere),
                ((src if src.parent else dst).buckets, src, dst, anywhere),
            ]
        if dependency.copy:
            for span in dependency.spans:
                places.append((self.ranges[dependency.copy].buckets[span], src, dst, (src_pairs, dst_pairs)))
        view_offset = dependency.dst_site and dependency.dst_site.view_offset
        filed = self._filed[dependency] = []
        for table, runs_on, end, pairs in places:
            key = runs_on, stages, end, dst_stages, dependency.local, view_offset, pairs
            if (bucket := table.get(key)) is None:
                bucket = table[key] = Bucket(runs_on, stages, *pairs)
            bucket.add(dependency)
            filed.append(bucket)

    def refresh(self, dependencies: Iterable[Dependency]) -> None:
        """After a change to the dependencies' masks."""
        for dependency in dependencies:
            dependency.refresh()
            if dependency.indexed:
                self._unfiled[dependency] = None

    def file(self, start: int = 0, end: int = 1 << _SHIFT) -> None:
        """Brings the buckets up to date, at least for the dependencies that begin in (start, end]."""
        unfiled = self._unfiled
        near = self.next(start, end, _FEW) if len(unfiled) > _FEW else ()
        for dependency in list(filter(unfiled.__contains__, near) if 0 < len(near) < _FEW else unfiled):
            del unfiled[dependency]
            for bucket in self._filed.pop(dependency, ()):
                bucket.remove(dependency)
            self._file(dependency)
        self._unfiled = unfiled or {}  # an emptied dict is slow to iterate

    def next(self, start: int, end: int, most: int) -> list[Dependency]:
        """The first few dependencies that begin in (start, end]."""
        times = self.times
        first = bisect_right(times, start)
        last = first + most
        return self.dependencies[
            first : bisect_right(times, end, first, last if last < len(times) else len(times))
        ]

    def between(self, start: int, end: int) -> list[Bucket]:
        """The shared buckets, leaving out some that have no dependency that begins in (start, end]."""
        lo, hi = bisect_right(self.times, start), bisect_right(self.times, end)
        if hi - lo < len(self._shared):
            return [filed[0] for filed in map(self._filed.get, self.dependencies[lo:hi]) if filed]
        return list(self._shared.values())

    def _views(self, a: FrameAccess, b: FrameAccess, unclear: bool) -> Iterator[tuple[Copy, Span]]:
        """Where two aliases overlap, as cells of the later one and, if `unclear`, of any third.

        See #resources-memory-aliasing, which names no resource for the barrier.
        """
        aliasing, first, second = self._aliasing, a.memory.part.name, b.memory.part.name
        shared = clipped(aliasing.bytes[first], aliasing.bytes[second])
        for name in (second, *aliasing.overlapping[first]) if unclear else (second,):
            copy = aliasing.space(name), b.copy[1]
            if copy != a.copy and covers([aliasing.bytes[name]], [shared]):
                yield copy, aliasing.cells_at(name, (shared,))[0]

    def covers(
        self, dependency: Dependency, a: FrameAccess, b: FrameAccess, span: Span, unclear: bool = False
    ) -> bool:
        """Whether the access scopes of a dependency reach the memory on which two accesses conflict."""
        if dependency.covers(a.copy, span):
            return True
        return a.copy != b.copy and any(dependency.covers(*view) for view in self._views(a, b, unclear))

    def covering(
        self, a: FrameAccess, b: FrameAccess, span: Span, end: int, wholly: bool = True, unclear: bool = False
    ) -> list[Bucket]:
        """As `between`, of the buffer and image barriers that `covers` holds for."""
        found = self._covering(a.copy, span, a.time, end, wholly)
        for view in self._views(a, b, unclear) if a.copy != b.copy else ():
            found += self._covering(*view, a.time, end, True)
        return found

    def _covering(self, copy: Copy, span: Span, start: int, end: int, wholly: bool) -> list[Bucket]:
        """Those that hold all of a span, or else its start."""
        ranges = self.ranges.get(copy)
        if ranges is None:
            return []
        lo, hi = span[0], span[1] if wholly else span[0] + 1
        held: Iterable[Span] = ranges.buckets
        if len(ranges.buckets) > 1:
            first, last = bisect_right(ranges.times, start), bisect_right(ranges.times, end)
            if last - first <= _FEW:
                held = dict.fromkeys(
                    own for dependency in ranges.dependencies[first:last] for own in dependency.spans
                )
            else:
                held = [own for _, own in ranges.spans.over((lo, lo + 1))]
        return [
            bucket for own in held if own[0] <= lo and hi <= own[1] for bucket in ranges.buckets[own].values()
        ]

    def pieces(self, copy: Copy, span: Span, start: int, end: int) -> list[Span]:
        """A span, cut wherever the range of a barrier in (start, end] begins or ends."""
        ranges = self.ranges.get(copy)
        if ranges is None:
            return [span]
        inner = range(bisect_right(ranges.edges, span[0]), bisect_left(ranges.edges, span[1]))
        first, last = bisect_right(ranges.times, start), bisect_right(ranges.times, end)
        if last - first < len(inner):
            edges = {
                edge
                for dependency in ranges.dependencies[first:last]
                for own in dependency.spans
                for edge in own
            }
            cuts = sorted(edge for edge in edges if span[0] < edge < span[1])
        else:
            cuts = ranges.edges[inner.start : inner.stop]
        return list(pairwise((span[0], *cuts, span[1])))
