"""The links, filed so that a search never has to look at those between two distant accesses.

Links with the same lanes and scopes share a bucket. Of a bucket, only the link that ends first matters.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from barrierlab.analysis.hazards.parts import Copy, Lane, Link, Span
from barrierlab.analysis.hazards.ranges import Pile

_SHIFT = 32
_FEW = 16  # links that are quicker to look through than to look up


class Bucket:
    __slots__ = ("dst_pairs", "lane", "links", "order", "src_pairs", "stages", "steady")

    def __init__(self, lane: Lane, stages: int, src_pairs: int, dst_pairs: int) -> None:
        self.lane, self.stages, self.src_pairs, self.dst_pairs = lane, stages, src_pairs, dst_pairs
        self.links: list[Link] = []
        self.order: list[int] = []
        self.steady = True  # links that begin later also end later

    def add(self, link: Link) -> None:
        rank = link.src_time << _SHIFT | link.dst_time
        index = bisect_right(self.order, rank)
        links = self.links
        if (index and links[index - 1].dst_time > link.dst_time) or (
            index < len(links) and links[index].dst_time < link.dst_time
        ):
            self.steady = False
        self.order.insert(index, rank)
        links.insert(index, link)

    def remove(self, link: Link) -> None:
        rank = link.src_time << _SHIFT | link.dst_time
        index = bisect_right(self.order, rank) - 1
        if self.links[index] is not link:
            index = self.links.index(link, bisect_left(self.order, rank))
        del self.order[index], self.links[index]

    def soonest(self, time: int) -> Link | None:
        """Of the links that begin after `time`, the one that ends first."""
        links = self.links
        index = bisect_left(self.order, (time + 1) << _SHIFT)
        if index == len(links):
            return None
        best = links[index]
        while not self.steady and index < len(links) and links[index].src_time < best.dst_time:
            if links[index].dst_time < best.dst_time:
                best = links[index]
            index += 1
        return best

    def latest(self, time: int) -> Link | None:
        """The last link that begins by `time`."""
        index = bisect_left(self.order, (time + 1) << _SHIFT)
        return self.links[index - 1] if index else None


class _Ranges:
    """The ranges that barriers name in one resource."""

    def __init__(self, links: list[Link]) -> None:
        self.links = links
        self.times = [link.src_time for link in links]
        self.buckets: dict[Span, dict[Any, Bucket]] = {span: {} for link in links for span in link.spans}
        self.edges = sorted({edge for span in self.buckets for edge in span})
        self.spans: Pile[Span] = Pile()
        for span in self.buckets:
            self.spans.add(span, span)


class Graph:
    def __init__(self, links: list[Link]) -> None:
        self.links = sorted((link for link in links if link.indexed), key=lambda link: link.src_time)
        self._times = [link.src_time for link in self.links]
        self._shared: dict[Any, Bucket] = {}
        self._in_any_subpass: dict[Lane, Lane] = {}
        for link in links:
            link.refresh()
        ranged: dict[Copy, list[Link]] = {}
        for link in self.links:
            if link.copy:
                ranged.setdefault(link.copy, []).append(link)
        self._ranges = {copy: _Ranges(found) for copy, found in ranged.items()}
        for link in self.links:
            self._file(link)

    def _file(self, link: Link) -> None:
        (stages, src_pairs), (dst_stages, dst_pairs) = link.first, link.second
        if not stages or not dst_stages:
            return
        src, dst = link.src_lane, link.dst_lane
        filed = []

        def put(table: dict[Any, Bucket], lane: Lane, end: Any, pairs: tuple[int, int]) -> None:
            key = lane, stages, end, dst_stages, link.local, pairs
            bucket = table.get(key)
            if bucket is None:
                bucket = table[key] = Bucket(lane, stages, *pairs)
            bucket.add(link)
            filed.append(bucket)

        # To other resources, a buffer or image barrier is still an execution dependency.
        anywhere = (0, 0) if link.copy else (src_pairs, dst_pairs)
        if src.parent is None and dst.parent is None:
            put(self._shared, src, dst, anywhere)
        else:
            lane = self._in_any_subpass.setdefault(src.parent, Lane(src.parent)) if src.parent else src
            put(self._shared, lane, (dst.parent, dst.shape) if dst.parent else dst, anywhere)
            put((src if src.parent else dst).buckets, src, dst, anywhere)
        if link.copy:
            for span in link.spans:
                put(self._ranges[link.copy].buckets[span], src, dst, (src_pairs, dst_pairs))
        link.bucket, link.filed = filed[0], tuple(filed)

    def refile(self, link: Link) -> None:
        """After a change to the link's sites."""
        for bucket in link.filed:
            bucket.remove(link)
        link.bucket, link.filed = None, ()
        link.refresh()
        if link.indexed:
            self._file(link)

    def between(self, start: int, end: int) -> list[Bucket]:
        """The shared buckets, leaving out some that have no link that begins in (start, end]."""
        lo, hi = bisect_right(self._times, start), bisect_right(self._times, end)
        if hi - lo < len(self._shared):
            return [link.bucket for link in self.links[lo:hi] if link.bucket]
        return list(self._shared.values())

    def covering(self, copy: Copy, span: Span, start: int, end: int, wholly: bool = True) -> list[Bucket]:
        """As `between`, of the buffer and image barriers that hold all of a span, or else its start."""
        ranges = self._ranges.get(copy)
        if ranges is None:
            return []
        lo, hi = span[0], span[1] if wholly else span[0] + 1
        held: Iterable[Span] = ranges.buckets
        if len(ranges.buckets) > 1:
            first, last = bisect_right(ranges.times, start), bisect_right(ranges.times, end)
            if last - first <= _FEW:
                held = dict.fromkeys(own for link in ranges.links[first:last] for own in link.spans)
            else:
                held = [own for _, own in ranges.spans.over((lo, lo + 1))]
        return [
            bucket for own in held if own[0] <= lo and hi <= own[1] for bucket in ranges.buckets[own].values()
        ]

    def pieces(self, copy: Copy, span: Span, start: int, end: int) -> list[Span]:
        """A span, cut wherever the range of a barrier in (start, end] begins or ends."""
        ranges = self._ranges.get(copy)
        if ranges is None:
            return [span]
        inner = range(bisect_right(ranges.edges, span[0]), bisect_left(ranges.edges, span[1]))
        first, last = bisect_right(ranges.times, start), bisect_right(ranges.times, end)
        if last - first < len(inner):
            edges = {edge for link in ranges.links[first:last] for own in link.spans for edge in own}
            cuts = sorted(edge for edge in edges if span[0] < edge < span[1])
        else:
            cuts = ranges.edges[inner.start : inner.stop]
        return list(pairwise((span[0], *cuts, span[1])))
