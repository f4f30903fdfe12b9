"""Finds races through what a load, store or resolve op may rewrite beside its own range.

That is the rest of its subresource, and the other aspect: #renderpass-load-operations. Whether it does
depends on the device, so an access there that is not ordered against the op is a possible hazard. The bytes
stay the same, so ordering is all that it needs.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from barrierlab.analysis.compile.ranges import uncovered
from barrierlab.analysis.compile.records import FrameAccess, Pair, Span
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.search import find_chain, inherently_ordered
from barrierlab.path.memory import shared_spans


def _in_one_pass(a: FrameAccess, b: FrameAccess) -> bool:
    return a.phase == b.phase or bool(a.runs_on.parent and a.runs_on.buckets is b.runs_on.buckets)


def _without(spans: Iterable[Span], others: Sequence[Span]) -> list[Span]:
    return [rest for span in spans for rest in uncovered(span, shared_spans([span], others))]


def _met(op: FrameAccess, own: list[Span], others: Iterable[FrameAccess]) -> Iterator[FrameAccess]:
    """The accesses beside `own`, up to a write or another such op, which answers for the rest."""
    left = _without(op.memory.other_aspect, own)
    for other in others:
        if not left:
            return
        if shared := shared_spans(left, other.memory.spans):
            if not _in_one_pass(op, other) and not shared_spans(other.memory.spans, own):
                yield other
            if other.writes:
                left = _without(left, shared)
        if other.memory.other_aspect == op.memory.other_aspect:
            return


def other_aspect_pairs(graph: Graph, accesses: Sequence[FrameAccess]) -> Iterator[Pair]:
    """`accesses` are those of one image."""
    by_spans: defaultdict[tuple[Span, ...], list[FrameAccess]] = defaultdict(list)
    for access in accesses:
        if access.memory.other_aspect:
            by_spans[access.memory.other_aspect].append(access)
    for spans, ops in by_spans.items():
        near = [t for t in accesses if t.memory.other_aspect == spans or shared_spans(t.memory.spans, spans)]
        times = [access.time for access in near]
        met: dict[tuple[FrameAccess, FrameAccess], None] = {}  # two ops find each other
        for op in {op.time: op for op in ops}.values():
            start, end = bisect_left(times, op.time), bisect_right(times, op.time)
            own = [span for t in near[start:end] if t.writes for span in t.memory.spans]
            met |= {(other, op): None for other in _met(op, own, (near[n] for n in reversed(range(start))))}
            met |= {(op, other): None for other in _met(op, own, (near[n] for n in range(end, len(near))))}
        for a, b in met:
            if not inherently_ordered(a, b):
                chain = find_chain(graph, a, b, None, unclear=True)
                yield Pair(a, b, spans[0], (chain,) if chain else None, other_aspect=True)
