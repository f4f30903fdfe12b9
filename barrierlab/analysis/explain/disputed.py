"""Says when another passage of the spec would remove a hazard, so that the finding names both."""

from collections.abc import Iterator
from dataclasses import replace

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import Dependency, Pair, within_dependency
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.analysis.hazards.widening import nearby

_AVAILABLE_ONLY = (
    "The spec can be read both ways. The first write is available and ordered, which is enough for the "
    "memory model's location order. But the synchronization chapter asks for a memory dependency, and so "
    "does syncval."
)
_EARLIER_SIGNAL = (
    "The spec can be read both ways. An earlier signal on that queue covers it, and the note on signal "
    "operation order says that each signal follows the earlier ones. But vkQueueSubmit2 limits a signal to "
    "its stages."
)


def _is_available_only(model: Model, pair: Pair) -> bool:
    """#memory-model-location-ordered needs no visibility between two writes."""
    a, b = pair.first, pair.second
    if pair.kind != Kind.WAW or b.follows is not None:
        return False
    return find_chain(model.graph, a, b, pair.span, visible=False) is not None


def _with_earlier_signals(model: Model, pair: Pair) -> Iterator[Dependency]:
    """Each wait near the pair, as if it were for an earlier signal of the queue that it waits for."""
    for dependency in (*nearby(model.graph, pair), *(pair.second.follows or ())):
        site = dependency.src_site
        if site and site.form is Form.SIGNAL and site.issued and not site.issued[0] & scopes.ALL_AS_SOURCE:
            latest = {}
            for time, signal in model.timeline.signals[dependency.src_on]:
                if pair.first.time < time < dependency.src_time:
                    latest[signal.first] = time, signal
            for time, signal in latest.values():
                yield replace(dependency, src_time=time, src_site=signal, first=signal.first)


def _follows_an_earlier_signal(model: Model, pair: Pair) -> bool:
    """#synchronization-signal-operation-order. An access within the dependency cuts the search in two."""
    a, b, span = pair.first, pair.second, pair.span
    for dependency in _with_earlier_signals(model, pair):
        within = within_dependency(a, dependency, True)
        ends = any(
            (last.dst_on, last.dst_time) == (dependency.dst_on, dependency.dst_time)
            for last in b.follows or ()
        )
        if find_chain(model.graph, a, within, span) and (ends or find_chain(model.graph, within, b, span)):
            return True
    return False


def other_reading(model: Model, pairs: list[Pair]) -> str:
    """A sentence where another reading of the spec makes all the pairs of one finding safe."""
    if all(_is_available_only(model, pair) for pair in pairs):
        return _AVAILABLE_ONLY
    if model.timeline.signals and all(_follows_an_earlier_signal(model, pair) for pair in pairs):
        return _EARLIER_SIGNAL
    return ""
