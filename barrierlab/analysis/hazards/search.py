"""Looks for a dependency chain from one access to another: #synchronization-dependencies-chains.

After a write, the chain must begin with a link whose first access scope holds the write, and end with one
whose second access scope holds the later access: #synchronization-dependencies-available-and-visible.
"""

from heapq import heappop, heappush
from typing import Any

from barrierlab.analysis.accesses import Role
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.graph import Bucket, Graph
from barrierlab.analysis.hazards.parts import Chain, Lane, Link, Pair, Span, Touch, meets

# What a chain has achieved so far.
_ORDERED = 0
_LOCAL = 1  # only BY_REGION links: it orders each pixel, but not the whole framebuffer
_FLUSHED = 2  # the write has reached the host domain


def inherently_ordered(a: Touch, b: Touch) -> bool:
    """Whether `b` follows `a` with no dependency at all."""
    if a.act.stage == scopes.HOST:
        return b.act.stage == scopes.HOST
    if a.act.attached and b.act.attached and a.phase == b.phase:
        # #primsrast-order leaves out input attachments, but load and store ops enclose even those.
        roles = a.side.role, b.side.role
        return Role.INPUT not in roles or roles[0] == Role.LOAD or roles[1] == Role.STORE
    if a.act.attached and b.act.attached and a.lane.parent and a.lane.buckets is b.lane.buckets:
        # Across subpasses they order execution, which is all that a read needs: #renderpass-store-operations.
        return not a.writes and (a.side.role == Role.LOAD or b.side.role == Role.STORE)
    if a.act.old_layout and b.act.old_layout and a.side.queue == b.side.queue:
        # #synchronization-image-barrier-layout-transition-order. An event's may run as early as its set.
        return all(a.time < link.src_time for link in _events(b))
    return a.side.role == b.side.role == Operation.PRESENT


def _events(touch: Touch) -> list[Link]:
    return [link for link in touch.follows or () if link.src_site and link.src_site.form is scopes.Form.EVENT]


def needs_whole_framebuffer(a: Touch, b: Touch) -> bool:
    """Whether BY_REGION is too little: `a` is made per pixel, and one of the two can reach any pixel."""
    if a.precedes is None:
        return bool(a.act.stage & scopes.FRAMEBUFFER) and not (a.act.attached and _per_pixel(b))
    if not a.after_fragments or _per_pixel(b):
        return False
    return any(link.wholly_local and link.first.stages & scopes.FRAMEBUFFER for link in a.follows or ())


def _per_pixel(touch: Touch) -> bool:
    return touch.act.attached or touch.act.old_layout is not None


def deadline(b: Touch) -> int:
    return b.time if b.follows is None else max((link.src_time for link in b.follows), default=0)


def wanted_pair(a: Touch, b: Touch) -> int:
    """The pair that a write must be made visible to. To overwrite it, the host need only wait."""
    return b.act.pair if a.writes and not (b.act.stage == scopes.HOST and b.writes) else 0


class _Search:
    """Follows links in the order that they end, so each stage of a lane is reached first at its earliest."""

    __slots__ = ("b", "buckets", "end", "heap", "taken", "usable", "wanted")

    def __init__(self, b: Touch, buckets: list[Bucket], wanted: int, usable: int) -> None:
        self.b, self.buckets, self.wanted, self.usable = b, buckets, wanted, usable
        self.end = deadline(b)
        self.heap: list[tuple[int, int, int, int, Chain]] = []
        self.taken: set[tuple[Any, int]] = set()

    def take(self, link: Link, dst_pairs: int, state: int, chain: Chain) -> Chain | None:
        """Returns the chain if this link completes it."""
        if link.dst_time >= self.end:
            return None
        b, lane, stages = self.b, link.dst_lane, link.second.stages & self.usable
        chain = (*chain, link)
        local = link.local if state == _LOCAL else 0
        if self.wanted == scopes.HOST_READ:
            state = _FLUSHED if dst_pairs & scopes.HOST_READ else state
            if state == _FLUSHED and lane is b.lane:
                return chain
        elif b.follows is None:
            held = stages & ~local & b.act.stage and (lane is b.lane or lane is b.lane.parent)
            if held and (dst_pairs & self.wanted or not self.wanted):
                return chain
        else:
            for last in b.follows:
                reached = stages & ~local if last.wholly_local else stages
                if reached & last.first.stages and link.dst_time < last.src_time:  # noqa: SIM102
                    if meets(lane, True, last.src_lane):
                        return (*chain, last)
        if local:
            heappush(self.heap, (link.dst_time, len(self.taken), _LOCAL, local, chain))
        state = _ORDERED if state == _LOCAL else state
        heappush(self.heap, (link.dst_time, len(self.taken), state, stages & ~local, chain))
        return None

    def leave(self, lane: Lane, time: int, stages: int, pair: int, state: int, chain: Chain) -> Chain | None:
        """Takes the links whose first scope holds the `pair` of a write, or else one of `stages`."""
        onward, parent, taken = bool(chain), lane.parent, self.taken
        for bucket in [*self.buckets, *lane.buckets.values()] if parent else self.buckets:
            if bucket.src_pairs & pair if pair else bucket.stages & stages:
                source = bucket.lane
                if source is lane or source is parent or (onward and source.parent is lane):
                    if (bucket, state) in taken:
                        continue
                    taken.add((bucket, state))
                    link = bucket.soonest(time)
                    if link and (found := self.take(link, bucket.dst_pairs, state, chain)):
                        return found
        return None

    def run(self, a: Touch, span: Span | None, pair: int, state: int) -> Chain | None:
        if a.precedes is not None:
            for link in a.precedes:
                self.taken.add((link, state))
                if found := self.take(link, link.second.pairs, state, ()):
                    return found
        else:
            for last in self.b.follows or ():
                held = last.first.stages & a.act.stage
                if span and pair:
                    held = last.first.pairs & pair and last.covers(a.copy, span)
                if held and a.time < last.src_time and meets(a.lane, False, last.src_lane):  # noqa: SIM102
                    if not (state == _LOCAL and last.wholly_local):
                        return (last,)
            if found := self.leave(a.lane, a.time, a.act.stage, pair, state, ()):
                return found
        seen: dict[tuple[Lane, int], int] = {}
        while self.heap:
            time, _, state, stages, chain = heappop(self.heap)
            lane = chain[-1].dst_lane
            known = seen.get((lane, state), 0)
            if stages & ~known:
                seen[lane, state] = known | stages
                if found := self.leave(lane, time, stages & ~known, 0, state, chain):
                    return found
        return None


def find_chain(
    graph: Graph, a: Touch, b: Touch, span: Span | None, unclear: bool = False, visible: bool = True
) -> Chain | None:
    """The chain that protects a span, or without one any chain that orders execution.

    Without `visible`, a write need only be made available.
    """
    buckets = graph.between(a.time, b.time)
    pair = wanted = 0
    if span and a.writes:
        buckets = graph.covering(a.copy, span, a.time, b.time) + buckets
        pair, wanted = a.act.pair, wanted_pair(a, b) if visible else 0
    if b.lane.parent:
        buckets += b.lane.buckets.values()
    search = _Search(b, buckets, wanted, scopes.EVERYTHING if unclear else scopes.CERTAIN)
    return search.run(a, span, pair, _LOCAL if span and needs_whole_framebuffer(a, b) else _ORDERED)


def find_chains(graph: Graph, pair: Pair, unclear: bool) -> tuple[Chain, ...] | None:
    """Several barriers may each protect a piece of the span."""
    a, b = pair.first, pair.second
    if pair.other_aspect:
        chain = find_chain(graph, a, b, None, unclear=True)
        return (chain,) if chain else None
    if chain := find_chain(graph, a, b, pair.span, unclear):
        return (chain,)
    pieces = graph.pieces(a.copy, pair.span, a.time, b.time) if a.writes else []
    if len(pieces) < 2:
        return None
    chains = []
    for piece in pieces:
        if not (chain := find_chain(graph, a, b, piece, unclear)):
            return None
        chains.append(chain)
    return tuple(dict.fromkeys(chains))


def is_ordered(graph: Graph, a: Touch, b: Touch) -> bool:
    return a.time < b.time and (inherently_ordered(a, b) or find_chain(graph, a, b, None, True) is not None)
