"""Finds independent work that a barrier makes wait, and advises how to set it free."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from barrierlab.analysis.advice import Append, Edit, Move, Remove
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import Dependency, FrameAccess, MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.additions import entry
from barrierlab.analysis.explain.remedies import masks_between
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain, is_only_way
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path import steps as ops
from barrierlab.path.wording import capitalized

HELD_BACK, SPLIT = "held-back", "merged-masks"
_LOOK_BACK = 32  # accesses to one resource


def _could_precede(model: Model, access: FrameAccess, time: int) -> bool:
    """Whether an access would be safe from its nearest conflicts at an earlier time."""
    moved = replace(access, time=time)
    for count, earlier in enumerate(layouts.before(model, access.copy, access.time)):
        if count > _LOOK_BACK:
            return False
        if not (earlier.writes or access.writes) or not overlaps(earlier.memory.spans, access.memory.spans):
            continue
        if earlier.time > time or not all(
            find_chain(model.graph, earlier, moved, s) for s in access.memory.spans
        ):
            return False
        if earlier.writes and earlier.memory.spans == access.memory.spans:
            break
    return True


def held_back(model: Model, needless: set[int]) -> Iterator[Finding]:
    """For each barrier, the first command that it holds back behind work that has nothing to do with it."""
    barrier: list[Dependency] = []
    awaited: dict[int, int] = {}  # by stage, the last command of this batch before the barrier
    seen: dict[int, int] = {}
    for step, part in model.parts.items():
        placed = part.placed
        if isinstance(placed.step, ops.Barrier) and not placed.inside:
            barrier = (
                []
                if step in needless
                else [dependency for site in part.sites for dependency in site.dependencies[:1]]
            )
            awaited, seen = seen, {}
        elif not placed.step.recorded or isinstance(placed.step, ops.SetEvent | ops.WaitEvent):
            barrier, seen = [], {}
        elif not placed.inside and (accesses := model.frame.items[step][1]):
            own = [memory.stage_bit for memory in accesses]
            first = (
                dependency for dependency in barrier if any(dependency.second.stages & stage for stage in own)
            )
            held = next(
                ((s, dependency) for dependency in first for s in awaited if dependency.first.stages & s),
                None,
            )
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
                    Kind.WASTE,
                    text,
                    None,
                    awaited[held[0]],
                    step,
                    culprit=site.step,
                    advice=advice,
                    rule=HELD_BACK,
                )
                barrier = []
            seen.update(dict.fromkeys(own, step))


def _can_move(model: Model, step: int, barrier: MaskSite) -> bool:
    dependency = barrier.dependencies[0]
    if any(
        p.second.step == step and is_only_way(model.graph, dependency, p)
        for p in model.dependents[dependency]
    ):
        return False
    accesses = model.by_step.get(step, ())
    frames = list(dict.fromkeys(access.frame for access in accesses))
    times = dict(zip(frames, (dependency.src_time - 1 for dependency in barrier.dependencies), strict=False))
    return all(_could_precede(model, access, times[access.frame]) for access in accesses)


def _separate_masks(trials: Trials, site: MaskSite) -> list[Bits]:
    """The dependencies that an entry stands for, if each protects two accesses all by itself."""
    by_stages: dict[tuple[int, int], Bits] = {}
    for dependency in site.dependencies:
        for pair, chain in trials.dependents(dependency):
            if len(chain) > 1 or not pair.first.memory.stage_bit or not pair.second.memory.stage_bit:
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
                yield Finding(
                    Kind.WASTE, text, second=step, culprit=step, keys=site.keys, advice=advice, rule=SPLIT
                )
                break
