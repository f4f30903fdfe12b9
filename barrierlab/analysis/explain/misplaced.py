"""Finds a barrier or an event that has the right masks for a hazard, but stands in the wrong place."""

from bisect import bisect_left

from barrierlab.analysis.advice import Edit, Insert, Move
from barrierlab.analysis.compile.records import MaskSite, Pair
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.hazards.model import Model
from barrierlab.path import steps as ops
from barrierlab.path.wording import capitalized

_NEAR = 8  # idle entries on either side of each access


def _would_protect(model: Model, site: MaskSite, pair: Pair) -> bool:
    a, b, part = pair.first, pair.second, model.parts[site.step]
    if part.placed.submit is not model.parts[b.step].placed.submit or site.by_region:
        return False
    if not a.writes:
        return bool(site.first.stages & a.memory.stage_bit and site.second.stages & b.memory.stage_bit)
    name, spans, _ = part.ranges[int(site.keys[1])]
    covers = name is None or (
        name == a.memory.part.name and any(lo <= pair.span[0] < pair.span[1] <= hi for lo, hi in spans)
    )
    return covers and bool(site.first.pairs & a.memory.pair and site.second.pairs & b.memory.pair)


def misplaced(model: Model, pair: Pair, before: int) -> tuple[str, Edit, int] | None:
    """The sentence, the edit and the step at fault. `before` is where the dependency has to end."""
    sites, order = model.idle_sites, model.order
    if pair.first.frame != pair.second.frame:
        return None
    ends = [
        bisect_left(sites, order[t.step], key=lambda site: order[site.step])
        for t in (pair.second, pair.first)
    ]
    target = model.places[before]
    for site in (site for end in ends for site in sites[max(end - _NEAR, 0) : end + _NEAR]):
        step, place = site.placed.step, model.places[site.step]
        between = order[pair.first.step] < order[site.step] < order[before]
        if between != (site.form is Form.EVENT) or not _would_protect(model, site, pair):
            continue
        if not isinstance(step, ops.SetEvent):
            if model.reuses_events:  # the barrier may be what orders a reset
                continue
            text = (
                f"{capitalized(place)} has the right masks, but is not between them. Move it before {target}."
            )
            return text, Move(step.id, before), step.id
        if (
            not site.dependencies and model.event_steps[step.event] > 1
        ):  # a wait might meet another set, or a reset
            continue
        if not site.dependencies:
            text = f"{capitalized(place)} sets {step.event}, but nothing waits. Wait for it before {target}."
            return text, Insert(before, ops.WaitEvent(id=0, event=step.event, api=step.api)), step.id
        if (wait := site.dependencies[0].step) and order[wait] > order[before]:
            text = (
                f"The wait for {step.event} in {model.places[wait]} comes too late. Move it before {target}."
            )
            return text, Move(wait, before), wait
    return None
