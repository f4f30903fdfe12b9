"""Independent work that a barrier makes wait, and how to set it free."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from barrierlab.analysis.advice import Append, Edit, Move, Remove
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards import layouts, scopes, wording
from barrierlab.analysis.hazards.additions import entry
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Link, Site, Touch
from barrierlab.analysis.hazards.remedies import masks_between
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.analysis.hazards.trials import Trials
from barrierlab.path import steps as ops
from barrierlab.path.wording import capitalized

_LOOK_BACK = 32  # accesses to one resource


def _could_precede(model: Model, touch: Touch, time: int) -> bool:
    """Whether an access would be safe from its nearest conflicts at an earlier time."""
    moved = replace(touch, time=time)
    for count, earlier in enumerate(layouts.before(model, touch.copy, touch.time)):
        if count > _LOOK_BACK:
            return False
        if not (earlier.writes or touch.writes) or not layouts.overlaps(earlier.act.spans, touch.act.spans):
            continue
        if earlier.time > time or not all(
            find_chain(model.graph, earlier, moved, s) for s in touch.act.spans
        ):
            return False
        if earlier.writes and earlier.act.spans == touch.act.spans:
            break
    return True


def held_back(model: Model, needless: set[int]) -> Iterator[Finding]:
    """For each barrier, the first command that it holds back behind work that has nothing to do with it."""
    barrier: list[Link] = []
    awaited: dict[int, int] = {}  # by stage, the last command of this batch before the barrier
    seen: dict[int, int] = {}
    for step, part in model.parts.items():
        placed = part.placed
        if isinstance(placed.step, ops.Barrier) and not placed.inside:
            barrier = [] if step in needless else [link for site in part.sites for link in site.links[:1]]
            awaited, seen = seen, {}
        elif not placed.step.recorded or isinstance(placed.step, ops.SetEvent | ops.WaitEvent):
            barrier, seen = [], {}
        elif part.acts and not placed.inside and step in model.by_step:
            own = [act.stage for act in part.acts]
            first = (link for link in barrier if any(link.second.stages & stage for stage in own))
            held = next(((s, link) for link in first for s in awaited if link.first.stages & s), None)
            site = held[1].src_site if held else None
            if held and site and _can_move(model, step, site):
                place, call = model.places[step], model.places[site.step]
                text = (
                    f"The barrier in {call} makes {place} wait for {wording.stages(held[0])} of "
                    f"{model.places[awaited[held[0]]]}, though the two are independent. "
                    f"Move {place} before {call}."
                )
                advice = (Move(step, site.step),)
                yield Finding(
                    Kind.WASTE, text, None, awaited[held[0]], step, culprit=site.step, advice=advice
                )
                barrier = []
            seen.update(dict.fromkeys(own, step))


def _can_move(model: Model, step: int, barrier: Site) -> bool:
    touches = model.by_step[step]
    frames = list(dict.fromkeys(touch.frame for touch in touches))
    times = dict(zip(frames, (link.src_time - 1 for link in barrier.links), strict=False))
    return all(_could_precede(model, touch, times[touch.frame]) for touch in touches)


def _separate_masks(trials: Trials, site: Site) -> list[Bits]:
    """The dependencies that an entry stands for, if each protects two accesses all by itself."""
    by_stages: dict[tuple[int, int], Bits] = {}
    for link in site.links:
        for pair, chain in trials.dependents(link):
            if len(chain) > 1 or not pair.first.act.stage or not pair.second.act.stage:
                return []
            masks = masks_between(pair)
            by_stages[masks[0], masks[2]] = masks.union(by_stages.get((masks[0], masks[2]), masks))
    return list(by_stages.values())


def merged_masks(trials: Trials, reported: Collection[object]) -> Iterator[Finding]:
    """One entry makes each of its destination stages wait for each of its source stages. Several need not."""
    model = trials.model
    for site in (site for part in model.parts.values() for site in part.sites):
        plain = site.form is Form.BARRIER and not site.legacy and not site.transfers
        if not plain or not site.stated or site.stated.src_stage.bit_count() < 2 or site in trials.guarded:
            continue
        separate = [] if (site.step, site.keys) in reported else _separate_masks(trials, site)
        for one, other in product(separate, separate):
            src, dst = one.src_stage, other.dst_stage
            if not any(scopes.earlier(m[0]) & src and scopes.later(m[2]) & dst for m in separate):
                text = (
                    f"{capitalized(wording.site_name(model, site))} makes {wording.stages(dst)} wait for "
                    f"{wording.stages(src)}, though the two are independent. Split it into "
                    f"{wording.listed([wording.masks_text(masks) for masks in separate])}."
                )
                added = (Append(site.step, "barriers", entry(masks)) for masks in separate)
                advice: tuple[Edit, ...] = Remove(site.step, site.keys), *added
                step = site.step
                yield Finding(Kind.WASTE, text, second=step, culprit=step, keys=site.keys, advice=advice)
                break
