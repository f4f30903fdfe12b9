"""The links, filed so that a search never has to look at those between two distant accesses.

Links with the same lanes and scopes share a bucket. Of a bucket, only the link that ends first matters.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from barrierlab.analysis.hazards.parts import Copy, Lane, Link, Site, Span, as_issued

_SHIFT = 32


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
    """The ranges that barriers name in one resource, cut at all their ends."""

    def __init__(self, spans: Iterable[Span]) -> None:
        self.buckets: dict[Span, dict[Any, Bucket]] = {span: {} for span in spans}
        self.edges = sorted({edge for span in self.buckets for edge in span})
        self.over: list[list[Span]] = [[] for _ in range(len(self.edges) + 1)]
        for span in self.buckets:
            for cell in range(bisect_right(self.edges, span[0]), bisect_right(self.edges, span[1])):
                self.over[cell].append(span)


class Graph:
    def __init__(self, links: list[Link]) -> None:
        self.links = sorted((link for link in links if link.indexed), key=lambda link: link.src_time)
        self._times = [link.src_time for link in self.links]
        self._shared: dict[Any, Bucket] = {}
        self._in_any_subpass: dict[Lane, Lane] = {}
        spans: dict[Copy, list[Span]] = {}
        for link in links:
            link.refresh()
            if link.copy:
                spans.setdefault(link.copy, []).extend(link.spans)
        self._ranges = {copy: _Ranges(found) for copy, found in spans.items()}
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

    def reissue(self, call: list[Site]) -> list[Link]:
        """Brings the links up to date with what a call's sites state, and returns those that changed."""
        changed = []
        for site, masks in zip(call, as_issued(call), strict=True):
            if masks != site.issued:
                site.issue(masks)
                changed += site.links
        for link in changed:
            for bucket in link.filed:
                bucket.remove(link)
            link.bucket, link.filed = None, ()
            link.refresh()
            if link.indexed:
                self._file(link)
        return changed

    def between(self, start: int, end: int) -> list[Bucket]:
        """The shared buckets, leaving out some that have no link that begins in (start, end]."""
        lo, hi = bisect_right(self._times, start), bisect_right(self._times, end)
        if hi - lo < len(self._shared):
            return [link.bucket for link in self.links[lo:hi] if link.bucket]
        return list(self._shared.values())

    def covering(self, copy: Copy, span: Span, wholly: bool = True) -> list[Bucket]:
        """The buckets of the buffer and image barriers that hold all of a span, or else its start."""
        ranges = self._ranges.get(copy)
        if ranges is None:
            return []
        over = ranges.over[bisect_right(ranges.edges, span[0])]
        end = span[1] if wholly else 0
        return [bucket for held in over if held[1] >= end for bucket in ranges.buckets[held].values()]

    def pieces(self, copy: Copy, span: Span) -> list[Span]:
        """A span, cut wherever a barrier's range begins or ends."""
        edges = self._ranges[copy].edges if copy in self._ranges else []
        inner = edges[bisect_right(edges, span[0]) : bisect_left(edges, span[1])]
        return list(pairwise((span[0], *inner, span[1])))
