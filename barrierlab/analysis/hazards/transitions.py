"""Finds layout transitions and ownership transfers that nothing needs.

Only an analysis of the path without one can tell, so the likely ones are picked first.
"""

from bisect import bisect_left
from collections.abc import Iterator

from barrierlab.analysis.advice import Remove
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Site, Touch
from barrierlab.analysis.hazards.scopes import Form
from barrierlab.analysis.hazards.trials import Trials
from barrierlab.analysis.regions import ImageRange
from barrierlab.path import steps as ops
from barrierlab.path.model import Path


def is_sound(path: Path, known: Model) -> bool:
    """Whether a path has no fault, and no more that is unclear than `known` has."""
    model = Model(path)
    unclear = len({pair.key for pair in model.pairs if pair.unclear})
    return (
        not model.broken
        and not any(finding.kind.is_fault for finding in model.invalid)
        and unclear <= len({pair.key for pair in known.pairs if pair.unclear})
    )


def _is_idle(model: Model, touch: Touch) -> bool:
    """Whether a transition leads to the layout that the image has, or to one that nothing expects."""
    part, new = touch.side.part, touch.act.layout
    assert isinstance(part, ImageRange) and new
    if all(layouts.matches(part, h.layout, new) for h in layouts.held(model, touch.copy, part, touch.time)):
        return True
    if following := layouts.next_uses(model, touch.copy, part, touch.time):
        return not any(map(layouts.expected, following))
    # Beyond the frames that were played, the next frame begins as this one did.
    if touch.frame != model.timeline.frames - 1:
        return True
    touches = model.by_copy[touch.copy]
    start = touches[bisect_left(touches, touch.frame, key=lambda other: other.frame)].time - 1
    wrapped = layouts.next_uses(model, touch.copy, part, start)
    return not any(layouts.expected(other) for other in wrapped if other.time <= touch.time)


def _idle_transitions(model: Model) -> Iterator[Site]:
    by_site: dict[Site, list[Touch]] = {}
    for touch in model.timeline.touches:
        site = touch.follows[0].src_site if touch.follows else None
        if site and site.transfers and touch.side.role == Operation.TRANSITION:
            by_site.setdefault(site, []).append(touch)
    return (site for site, touches in by_site.items() if all(_is_idle(model, touch) for touch in touches))


def candidates(trials: Trials) -> tuple[list[Site], list[Site]]:
    """The transitions that may be needless, and the ownership transfers.

    There are none in a path with blind spots: what it does not show may expect the layout, or the owner.
    """
    model = trials.model
    if trials.has_blind_spots:
        return [], []
    sites = [site for part in model.parts.values() for site in part.sites]
    return [*_idle_transitions(model)], [s for s in reversed(sites) if s.form in (Form.RELEASE, Form.ACQUIRE)]


def removal(model: Model, site: Site) -> Remove:
    """Of an entry, or of the barrier call that has no other."""
    alone = len(model.parts[site.step].sites) == 1 and isinstance(site.placed.step, ops.Barrier)
    return Remove(site.step, () if alone else site.keys)
