"""To write one aspect, a load or store op may read and write back the other: #renderpass-load-operations.

That depends on the device, so an access of the other aspect that is not ordered against the op is a
possible hazard. The bytes stay the same, so ordering is all that it needs.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator

from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.parts import Copy, Pair, Span, Touch
from barrierlab.analysis.hazards.ranges import uncovered
from barrierlab.analysis.hazards.search import find_chain, inherently_ordered
from barrierlab.analysis.regions import shared_spans


def _in_one_pass(a: Touch, b: Touch) -> bool:
    return a.phase == b.phase or bool(a.lane.parent and a.lane.buckets is b.lane.buckets)


def _met(op: Touch, others: Iterable[Touch]) -> Iterator[Touch]:
    """The accesses of the other aspect, up to a write or another such op, which answers for the rest."""
    left = list(op.act.other_aspect)
    for other in others:
        if other.act.other_aspect == op.act.other_aspect or not left:
            return
        if shared := shared_spans(left, other.act.spans):
            if not _in_one_pass(op, other) and not shared_spans(other.act.spans, op.act.spans):
                yield other
            if other.writes:
                left = [rest for span in left for rest in uncovered(span, shared_spans([span], shared))]


def other_aspect_pairs(graph: Graph, touches: list[Touch]) -> Iterator[Pair]:
    ops: defaultdict[Copy, defaultdict[tuple[Span, ...], list[Touch]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for touch in touches:
        if touch.act.other_aspect:
            ops[touch.copy][touch.act.other_aspect].append(touch)
    by_copy: defaultdict[Copy, list[Touch]] = defaultdict(list)
    for touch in touches if ops else ():
        by_copy[touch.copy].append(touch)
    for copy, by_spans in ops.items():
        for spans, own in by_spans.items():
            near = [
                t for t in by_copy[copy] if t.act.other_aspect == spans or shared_spans(t.act.spans, spans)
            ]
            times = [touch.time for touch in near]
            for op in own:
                start, end = bisect_left(times, op.time), bisect_right(times, op.time)
                if any(t.writes and shared_spans(t.act.spans, spans) for t in near[start:end]):
                    continue  # the step writes both aspects anyway
                earlier = ((other, op) for other in _met(op, (near[n] for n in reversed(range(start)))))
                later = ((op, other) for other in _met(op, (near[n] for n in range(end, len(near)))))
                for a, b in (*earlier, *later):
                    if not inherently_ordered(a, b):
                        chain = find_chain(graph, a, b, None, unclear=True)
                        yield Pair(a, b, spans[0], (chain,) if chain else None, other_aspect=True)
