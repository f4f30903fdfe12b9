"""Finds independent work that a barrier makes wait, and advises how to set it free."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import product
from operator import attrgetter, or_

from barrierlab.analysis.advice import Append, Edit, Move, Remove
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import Dependency, FrameAccess, MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.additions import entry
from barrierlab.analysis.explain.remedies import masks_between
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain, is_only_way
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command
from barrierlab.path.commands.ray_tracing import QueryAccelerationStructure
from barrierlab.path.commands.transfers import CopyQueryResults, WriteBufferMarker
from barrierlab.path.wording import capitalized

HELD_BACK, SPLIT = "held-back", "merged-masks"
_LOOK_BACK = 32  # accesses to one resource
_TIME = attrgetter("time")
# Their order matters beyond the memory that they access, so none is moved and nothing is moved past one.
_IN_PLACE = (
    ops.SetEvent,
    ops.WaitEvent,
    Command,
    CopyQueryResults,
    QueryAccelerationStructure,
    WriteBufferMarker,
)


def _nearest_conflicts(model: Model, access: FrameAccess, time: int) -> list[FrameAccess] | None:
    """Back to the last write of the same bytes. None if one follows `time`, or that is too far back."""
    accesses, spans, writes = model.by_copy[access.copy], access.memory.spans, access.memory.writes
    end, found = bisect_left(accesses, access.time, key=_TIME), []
    lo, hi = (spans[0][0], spans[-1][1]) if spans else (0, 0)
    for earlier in reversed(accesses[max(end - _LOOK_BACK - 1, 0) : end]):
        memory = earlier.memory
        own = memory.spans
        if own and own[0][0] < hi and lo < own[-1][1] and (writes or memory.writes) and overlaps(own, spans):
            if earlier.time > time:
                return None
            found.append(earlier)
            if memory.writes and own == spans:
                return found
    return found if end <= _LOOK_BACK + 1 else None


def _awaited(barrier: list[Dependency], stages: int, awaited: Iterable[int]) -> tuple[MaskSite, int] | None:
    """The first entry that makes one of a command's stages wait, and the stage that it waits for."""
    for dependency in barrier:
        for stage in awaited if dependency.second.stages & stages else ():
            if dependency.first.stages & stage and dependency.src_site:
                return dependency.src_site, stage
    return None


def held_back(model: Model, needless: set[int]) -> Iterator[Finding]:
    """For each barrier, the first command that it holds back behind work that has nothing to do with it."""
    barrier: list[Dependency] = []
    before, behind = list[int](), list[int]()  # the commands around it, as far as the next barriers
    awaited: dict[int, int] = {}  # by stage, the last of those before it. It is filled when first needed
    items = model.frame.items
    for step, part in model.parts.items():
        placed = part.placed
        command = placed.step
        if type(command) is ops.Barrier and not placed.inside:
            barrier = []
            for site in () if step in needless else part.sites:
                barrier += site.dependencies[:1]
            before, behind, awaited = behind, [], {}
        elif not type(command).recorded or type(command) in _IN_PLACE:
            barrier, behind = [], []
        elif not placed.inside:
            behind.append(step)
            if not barrier or not before or (len(barrier) == 1 and _needs(model, step, barrier[0])):
                continue
            awaited = awaited or {memory.stage_bit: other for other in before for memory in items[other][1]}
            own = reduce(or_, [memory.stage_bit for memory in items[step][1]], 0)
            if (held := _awaited(barrier, own, awaited)) and _can_move(model, step, held[0]):
                yield _move(model, step, held[0].step, held[1], awaited[held[1]])
                barrier = []


def _move(model: Model, step: int, barrier: int, stage: int, awaited: int) -> Finding:
    place, call = model.places[step], model.places[barrier]
    text = (
        f"The barrier in {call} makes {place} wait for {wording.stages(stage)} of {model.places[awaited]}, "
        f"though the two are independent. Move {place} before {call}."
    )
    advice = (Move(step, barrier),)
    return Finding(Kind.WASTE, text, None, awaited, step, culprit=barrier, advice=advice, rule=HELD_BACK)


def _needs(model: Model, step: int, dependency: Dependency) -> bool:
    for pair in model.dependents[dependency]:
        if pair.second.step == step and is_only_way(model.graph, dependency, pair):
            return True
    return False


def _can_move(model: Model, step: int, barrier: MaskSite) -> bool:
    """Whether a command would be safe from its nearest conflicts just before a barrier."""
    accesses, moves = model.by_step.get(step, ()), []
    if any(model.frame.aliasing.rivals(access.memory.part.name) for access in accesses):
        return False  # it may also conflict with what lies in another address space
    times = dict(zip({access.frame: None for access in accesses}, barrier.dependencies, strict=False))
    for access in reversed(accesses):  # writes come last, and have the most conflicts
        time = times[access.frame].src_time - 1
        if (conflicts := _nearest_conflicts(model, access, time)) is None:
            return False
        moves.append((replace(access, time=time), conflicts))
    return all(
        find_chain(model.graph, earlier, moved, span)
        for moved, conflicts in moves
        for earlier in conflicts
        for span in moved.memory.spans
    )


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
