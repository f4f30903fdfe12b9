"""Looks for a dependency chain from one access to another: #synchronization-dependencies-chains.

After a write, the chain must begin with a dependency whose first access scope holds the write, and end with
one whose second access scope holds the later access: #synchronization-dependencies-available-and-visible.
"""

from heapq import heappop, heappush
from typing import Any

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import (
    Chain,
    Dependency,
    FrameAccess,
    Pair,
    QueueOrSubpass,
    Span,
    meets,
)
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.graph import Bucket, Graph
from barrierlab.analysis.hazards.multiview import joins_views
from barrierlab.path.commands.base import DESCRIPTOR_ROLES, Role
from barrierlab.path.commands.shaders import APPENDED

# What a chain has achieved so far.
_ORDERED = 0
_LOCAL = 1  # only BY_REGION dependencies: it orders each pixel, but not the whole framebuffer
_FLUSHED = 2  # the write has reached the host domain
_NEAR = 6  # dependencies that are quicker to try one by one than to look up
_ORDERED_AMONG_THEMSELVES = {Role.TRANSFORM_FEEDBACK, Role.COUNTER, Role.MARKER, Operation.PRESENT}


def inherently_ordered(a: FrameAccess, b: FrameAccess) -> bool:
    """Whether `b` follows `a` with no dependency at all."""
    first, second = a.memory, b.memory
    if first.stage_bit == scopes.HOST:
        return second.stage_bit == scopes.HOST
    if first.old_layout and second.old_layout and a.queue == b.queue:
        # #synchronization-image-barrier-layout-transition-order. An event's may run as early as its set.
        return all(a.time < dependency.src_time for dependency in _events(b))
    if a.copy != b.copy:
        return False  # nothing ties the pixels of one alias to those of another
    if first.slot is not None and second.slot is not None:
        if a.phase == b.phase:
            # #primsrast-order leaves out input attachments, but load and store ops enclose even those.
            if (
                second.role in DESCRIPTOR_ROLES
            ):  # a feedback loop's read needs a barrier even after the load op
                return second.role == Role.INPUT and first.role == Role.LOAD
            return first.role not in DESCRIPTOR_ROLES or second.role == Role.STORE
        # Across subpasses they order execution, which is all that a read needs: #renderpass-store-operations.
        in_one_pass = a.runs_on.parent is not None and a.runs_on.buckets is b.runs_on.buckets
        return in_one_pass and not first.writes and (first.role == Role.LOAD or second.role == Role.STORE)
    if first.role is not second.role or first.role not in _ORDERED_AMONG_THEMSELVES:
        return False
    if first.role is Role.MARKER:  # #copies-buffer-markers
        return a.queue == b.queue
    if first.role is Operation.PRESENT:
        return True
    # The calls of one step share one capture, and one that resumes writes behind the earlier ones.
    return (a.step, a.frame) == (b.step, b.frame) or (second.usage is APPENDED and a.queue == b.queue)


def _events(access: FrameAccess) -> list[Dependency]:
    return [
        dependency
        for dependency in access.follows or ()
        if dependency.src_site and dependency.src_site.form is scopes.Form.EVENT
    ]


def needs_whole_framebuffer(a: FrameAccess, b: FrameAccess) -> bool:
    """Whether BY_REGION is too little: `a` is made per pixel, and one of the two can reach any pixel."""
    if a.precedes is None:
        same_pixels = a.memory.attached and _per_pixel(b) and a.copy == b.copy
        return bool(a.memory.stage_bit & scopes.FRAMEBUFFER) and not same_pixels
    if not a.after_fragments or _per_pixel(b):
        return False
    return any(
        dependency.wholly_local and dependency.first.stages & scopes.FRAMEBUFFER
        for dependency in a.follows or ()
    )


def _per_pixel(access: FrameAccess) -> bool:
    return access.memory.attached or access.memory.old_layout is not None


def deadline(b: FrameAccess) -> int:
    return b.time if b.follows is None else max((dependency.src_time for dependency in b.follows), default=0)


def wanted_pair(a: FrameAccess, b: FrameAccess) -> int:
    """The pair that a write must be made visible to. To overwrite it, the host need only wait."""
    return b.memory.pair if a.memory.writes and not (b.memory.stage_bit == scopes.HOST and b.writes) else 0


class _Search:
    """Follows dependencies in the order that they end, so each stage is first reached at its earliest."""

    __slots__ = ("a", "b", "buckets", "end", "heap", "taken", "unclear", "usable", "wanted")

    def __init__(
        self, a: FrameAccess, b: FrameAccess, buckets: list[Bucket], wanted: int, unclear: bool
    ) -> None:
        self.a, self.b, self.buckets, self.wanted, self.unclear = a, b, buckets, wanted, unclear
        self.usable = scopes.CHAINING if unclear else scopes.CERTAIN
        self.end = deadline(b)
        self.heap: list[tuple[int, int, int, int, Chain]] = []
        self.taken: set[tuple[Any, int]] = set()

    def take(self, dependency: Dependency, dst_pairs: int, state: int, chain: Chain) -> Chain | None:
        """Returns the chain if this dependency completes it."""
        if dependency.dst_time >= self.end or (
            dependency.dst_on.parent and not joins_views(dependency, self.a, self.b)
        ):
            return None
        b, runs_on, stages = self.b, dependency.dst_on, dependency.second.stages & self.usable
        chain = (*chain, dependency)
        local = dependency.local if state == _LOCAL else 0
        if self.wanted == scopes.HOST_READ:
            state = _FLUSHED if dst_pairs & scopes.HOST_READ else state
            if state == _FLUSHED and runs_on is b.runs_on:
                return chain
        elif b.follows is None:
            held = dependency.second.stages & ~local & b.memory.stage_bit and (
                runs_on is b.runs_on or runs_on is b.runs_on.parent
            )
            if held and (dst_pairs & self.wanted or not self.wanted):
                return chain
        else:
            for last in b.follows:
                reached = stages & ~local if last.wholly_local else stages
                if reached & last.first.stages and dependency.dst_time < last.src_time:  # noqa: SIM102
                    if meets(runs_on, True, last.src_on):
                        return (*chain, last)
        if local:
            heappush(self.heap, (dependency.dst_time, len(self.taken), _LOCAL, local, chain))
        state = _ORDERED if state == _LOCAL else state
        heappush(self.heap, (dependency.dst_time, len(self.taken), state, stages & ~local, chain))
        return None

    def leave(
        self, runs_on: QueueOrSubpass, time: int, stages: int, pair: int, state: int, chain: Chain
    ) -> Chain | None:
        """Takes the dependencies whose first scope holds the `pair` of a write, or else one of `stages`."""
        onward, parent, taken = bool(chain), runs_on.parent, self.taken
        for bucket in [*self.buckets, *runs_on.buckets.values()] if parent else self.buckets:
            if bucket.src_pairs & pair if pair else bucket.stages & stages:
                source = bucket.runs_on
                if source is runs_on or source is parent or (onward and source.parent is runs_on):
                    if (bucket, state) in taken:
                        continue
                    taken.add((bucket, state))
                    dependency = bucket.soonest(time)
                    if dependency and (found := self.take(dependency, bucket.dst_pairs, state, chain)):
                        return found
        return None

    def run(self, graph: Graph, a: FrameAccess, span: Span | None, pair: int, state: int) -> Chain | None:
        if a.precedes is not None:
            for dependency in a.precedes:
                self.taken.add((dependency, state))
                if found := self.take(dependency, dependency.second.pairs, state, ()):
                    return found
        else:
            for last in self.b.follows or ():
                held = last.first.stages & a.memory.stage_bit
                if span and pair:
                    held = last.first.pairs & pair and graph.covers(last, a, self.b, span, self.unclear)
                if held and a.time < last.src_time and meets(a.runs_on, False, last.src_on):  # noqa: SIM102
                    if not (state == _LOCAL and last.wholly_local):
                        return (last,)
            if found := self.leave(a.runs_on, a.time, a.memory.stage_bit, pair, state, ()):
                return found
        seen: dict[tuple[QueueOrSubpass, int], int] = {}
        while self.heap:
            time, _, state, stages, chain = heappop(self.heap)
            runs_on = chain[-1].dst_on
            known = seen.get((runs_on, state), 0)
            if stages & ~known:
                seen[runs_on, state] = known | stages
                if found := self.leave(runs_on, time, stages & ~known, 0, state, chain):
                    return found
        return None


def find_chain(
    graph: Graph,
    a: FrameAccess,
    b: FrameAccess,
    span: Span | None,
    unclear: bool = False,
    visible: bool = True,
) -> Chain | None:
    """The chain that protects a span, or without one any chain that orders execution.

    Without `visible`, a write need only be made available.
    """
    pair = wanted = 0
    if span and a.memory.writes:
        pair, wanted = a.memory.pair, wanted_pair(a, b) if visible else 0
    runs_on, src, dst = a.runs_on, a.memory.stage_bit, b.memory.stage_bit
    if runs_on is b.runs_on and src and dst and not runs_on.parent and a.queue:
        near, may_chain, begun = graph.next(a.time, b.time, _NEAR), False, False
        for one in near:  # most often one barrier right behind the first access does it all
            waits = one.first.pairs & pair if pair else one.first.stages & src
            holds = one.second.pairs & wanted if wanted else one.second.stages & dst
            if waits and holds and not one.local and one.dst_time < b.time:
                covers = not pair or not span or one.copy is None or graph.covers(one, a, b, span, unclear)
                if covers and one.src_on is runs_on is one.dst_on:
                    return (one,)
            if holds and (begun or (waits and one.local)):
                may_chain = True
            if waits:
                begun = True
        if len(near) < _NEAR and not may_chain:
            return None
    graph.file(a.time, b.time)
    buckets = graph.between(a.time, b.time)
    if span and a.memory.writes:
        buckets = graph.covering(a, b, span, b.time, unclear=unclear) + buckets
    if b.runs_on.parent:
        buckets += b.runs_on.buckets.values()
    search = _Search(a, b, buckets, wanted, unclear)
    return search.run(graph, a, span, pair, _LOCAL if span and needs_whole_framebuffer(a, b) else _ORDERED)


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


def is_only_way(graph: Graph, dependency: Dependency, pair: Pair) -> bool:
    """Whether no other dependency lies between two accesses in stages of one queue."""
    a, b = pair.first, pair.second
    is_plain = a.memory.stage_bit and b.memory.stage_bit and a.runs_on is b.runs_on is dependency.src_on
    return bool(is_plain) and graph.next(a.time, b.time, 2) == [dependency]


def is_ordered(graph: Graph, a: FrameAccess, b: FrameAccess) -> bool:
    return a.time < b.time and (inherently_ordered(a, b) or find_chain(graph, a, b, None, True) is not None)
