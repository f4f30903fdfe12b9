"""Checks that other masks keep the signals of a semaphore in order. It plays only the submits between."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from operator import attrgetter

from barrierlab.analysis.compile.ranges import merged
from barrierlab.analysis.compile.records import MaskSite, Span
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.validity.signals import SignalOrder

_END = attrgetter("end")


class SignalNeeds:
    """`order` was played with the path's own masks. The sites of `model` hold those that are tried."""

    def __init__(self, order: SignalOrder, model: Model) -> None:
        self._calls, self._needs, self._parts = order.calls, order.needs, model.parts
        ends, starts = [0] * len(self._calls), [len(self._calls)] * len(self._calls)
        for start, end, _ in self._needs:
            ends[start], starts[end - 1] = max(ends[start], end), min(starts[end - 1], start)
        # For each call, the first start and the last end of the needs that it lies within.
        around = zip([*accumulate(reversed(starts), min)][::-1], accumulate(ends, max), strict=True)
        self._windows: defaultdict[int, list[Span]] = defaultdict(list)  # by submit, one for each frame
        for at, ((call, batch, _), (start, end)) in enumerate(zip(self._calls, around, strict=True)):
            if call is SignalOrder.play and batch.placed and start <= at < end:
                self._windows[batch.placed.id].append((start, end))

    def are_met(self, changed: Iterable[MaskSite]) -> bool:
        submits = {site.placed.submit.id for site in changed if site.placed.submit}
        return all(map(self._are_met_within, merged(w for id in submits for w in self._windows[id])))

    def _are_met_within(self, window: Span) -> bool:
        parts, needs, (start, end) = self._parts, self._needs, window
        order, done = SignalOrder(lambda placed: parts[placed.id].sites), start
        for need in needs[bisect_right(needs, start, key=_END) : bisect_right(needs, end, key=_END)]:
            for call, batch, detail in self._calls[done : need.end]:
                call(order, batch, detail)
            done = need.end
            if need.start >= start and not order.follows(*need.operations):
                return False
        return True
