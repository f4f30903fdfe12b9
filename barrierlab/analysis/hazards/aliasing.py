"""Pairs the accesses to resources that share memory but not an address space: #resources-memory-aliasing.

Any texel of an image may lie on any of its bytes. So an access conflicts with all that its aliases have left
open: their last writes and the reads since. It need not be held against one that an earlier write of the
same texels was held against, or that a write of a third alias in between was.
"""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from operator import attrgetter

from barrierlab.analysis.compile.ranges import covers
from barrierlab.analysis.compile.records import FrameAccess, Pair
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.search import find_chains, inherently_ordered
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import Span, shared_spans
from barrierlab.progress import tracked

_TIME = attrgetter("time")


def _is_sure(access: FrameAccess) -> bool:
    """Whether it does happen, on all its range. A layout transition may do nothing."""
    return access.follows is None and not access.inexact and not access.memory.accessed


def _answers_for(later: FrameAccess, earlier: FrameAccess) -> bool:
    """Whether what follows an access also follows an earlier one of the same resource, if that is safe."""
    if not _is_sure(later) or later.time == earlier.time or later.memory.role == Role.ATOMIC:
        return False
    if later.writes:
        follows = not inherently_ordered(earlier, later) or later.memory.role == Role.STORE
    elif earlier.writes:
        follows = not later.memory.shielded and not inherently_ordered(earlier, later)
    else:
        follows = (later.runs_on, later.memory.pair) == (earlier.runs_on, earlier.memory.pair)
    return follows and covers(later.memory.spans, earlier.memory.spans)


def _leave_open(accesses: list[FrameAccess], access: FrameAccess) -> None:
    """Adds to the open accesses of a resource, which are in the order of their first cells."""
    spans = access.memory.spans
    lo, hi = (bisect_left(accesses, cell, key=_first_cell) for cell in (spans[0][0], spans[-1][1]))
    accesses[lo:hi] = [earlier for earlier in accesses[lo:hi] if not _answers_for(access, earlier)]
    insort(accesses, access, key=_first_cell)


def _first_cell(access: FrameAccess) -> int:
    return access.memory.spans[0][0]


def _conflicts(
    aliasing: Aliasing, accesses: Iterable[FrameAccess]
) -> Iterator[tuple[FrameAccess, FrameAccess]]:
    left_open = defaultdict[int, dict[str, list[FrameAccess]]](dict)  # by copy and resource
    writes_behind: dict[FrameAccess, list[FrameAccess]] = {}  # those of aliases that were held against it
    rivals_of = cache(lambda name: dict.fromkeys(aliasing.rivals(name)))
    for b in accesses:
        name, of_copy = b.memory.part.name, left_open[b.copy[1]]
        if not (rivals := rivals_of(name)) or not b.memory.spans:
            continue
        own = aliasing.bytes_at(name, b.memory.spans)
        met = (a for rival in sorted(rivals.keys() & of_copy.keys()) for a in of_copy[rival])
        for a in sorted((a for a in met if a.time != b.time and (a.writes or b.writes)), key=_TIME):
            theirs = aliasing.bytes_at(rival := a.memory.part.name, a.memory.spans)
            if not (shared := shared_spans(theirs, own)):
                continue
            behind = writes_behind.setdefault(a, [])
            usable = (w for w in reversed(behind) if not _only_links(a, w, b))
            between = next((w for w in usable if _stands_between(aliasing, w, b, shared)), None)
            if between is None:
                yield a, b
                behind += [b] * (b.writes and not b.memory.accessed)
            elif between.memory.old_layout and _replaces(aliasing, b, theirs):
                behind.append(b)  # unlike the transition before it, it also stands before later transitions
            elif between.copy != b.copy and all(_replaces(aliasing, w, theirs) for w in (between, b)):
                of_copy[rival].remove(a)  # one of the two stands between it and whatever follows
                if not of_copy[rival]:
                    del of_copy[rival]
        _leave_open(of_copy.setdefault(name, []), b)


def _replaces(aliasing: Aliasing, access: FrameAccess, memory: tuple[Span, ...]) -> bool:
    """Whether it is sure to write all of some bytes."""
    own = aliasing.bytes_at(access.memory.part.name, access.memory.spans)
    return access.writes and _is_sure(access) and not access.memory.old_layout and covers(own, memory)


def _only_links(a: FrameAccess, write: FrameAccess, b: FrameAccess) -> bool:
    """An automatic transition may do nothing, so subpasses must be ordered without it."""
    if write.follows is None or not b.runs_on.parent:
        return False
    return write.bridges or (bool(a.runs_on.parent) and a.runs_on.buckets is b.runs_on.buckets)


def _stands_between(aliasing: Aliasing, write: FrameAccess, b: FrameAccess, shared: list[Span]) -> bool:
    """Whether `b` is held against a write, on all of some bytes."""
    if write.time == b.time or (write.memory.old_layout and b.memory.old_layout):
        return False  # transitions need no dependency between them, so one orders nothing for the next
    if write.copy == b.copy:
        return covers(write.memory.spans, b.memory.spans) and write.memory.role != Role.ATOMIC
    return covers(aliasing.bytes_at(write.memory.part.name, write.memory.spans), shared)


class AliasPairs:
    """Which accesses are paired does not depend on masks, so an edit only judges pairs again."""

    cut_short = False

    def __init__(self, graph: Graph, aliasing: Aliasing, accesses: list[FrameAccess]) -> None:
        self._graph = graph
        found = _conflicts(aliasing, tracked(accesses, "Judging aliases"))
        self.pairs = [
            self._judged(Pair(a, b, span))
            for a, b in found
            if not inherently_ordered(a, b)
            for span in _cells(aliasing, a, b)
        ]

    def _judged(self, pair: Pair) -> Pair:
        if chains := find_chains(self._graph, pair, False):
            return Pair(pair.first, pair.second, pair.span, chains)
        chains = find_chains(self._graph, pair, True)
        return Pair(pair.first, pair.second, pair.span, chains, unclear=bool(chains))

    @property
    def open(self) -> list[Pair]:
        return [pair for pair in self.pairs if pair.chains is None or pair.unclear]

    def judge_again(self, changed: Collection[Pair]) -> tuple[list[Pair], list[Pair]]:
        anew = {pair: self._judged(pair) for pair in changed}
        self.pairs = [anew.get(pair, pair) for pair in self.pairs]
        return list(anew), list(anew.values())


def _cells(aliasing: Aliasing, a: FrameAccess, b: FrameAccess) -> list[Span]:
    """Those of the earlier access that the later one overlaps."""
    met = aliasing.cells_at(a.memory.part.name, aliasing.bytes_at(b.memory.part.name, b.memory.spans))
    cells = shared_spans(a.memory.spans, met)
    return cells if a.writes else cells[:1]
