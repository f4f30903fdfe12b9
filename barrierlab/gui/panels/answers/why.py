"""Finds the safe dependencies that a selection is about, with the chain that protects each. No Qt."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.views import Reason
from barrierlab.gui.state.annotations import Annotations, StreamArc
from barrierlab.path.describe import is_sync

_MOST = 6
_NEARBY_STEPS = 40
_MOST_TRIED = 60


class Chain(NamedTuple):
    arc: StreamArc
    reasons: tuple[Reason, ...]


def _nearby(analysis: Analysis, notes: Annotations, id: int) -> Iterator[StreamArc]:
    steps, at = analysis.path.all_steps, analysis.path.positions()[id]
    near = range(max(0, at - _NEARBY_STEPS), min(len(steps), at + _NEARBY_STEPS))
    for index in sorted(near, key=lambda index: abs(index - at)):
        yield from notes.arcs.get(steps[index].id, ())


def chains(analysis: Analysis, notes: Annotations, ids: tuple[int, ...]) -> list[Chain]:
    """For two steps, those between them. For one, those that it is an end or a link of."""
    if len(ids) == 2:
        arcs = (arc for arc in notes.arcs.get(ids[0], ()) if {arc.first, arc.second} == set(ids))
    elif (step := analysis.path.step(ids[0])) and is_sync(step):
        arcs = (arc for arc in _nearby(analysis, notes, ids[0]))
    else:
        arcs = (arc for arc in notes.arcs.get(ids[0], ()))
    safe = dict.fromkeys(islice((arc for arc in arcs if not arc.finding), _MOST_TRIED))
    found = (
        Chain(arc, analysis.why(arc.first, arc.second, arc.resource, arc.frames_apart, arc.kind))
        for arc in sorted(safe, key=lambda arc: arc.frames_apart)
    )
    about = (
        c for c in found if c.reasons and ids[0] in (c.arc.first, c.arc.second, *(r.step for r in c.reasons))
    )
    return list(islice(about, _MOST))
