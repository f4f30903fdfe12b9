"""Finds layout transitions and ownership transfers that nothing needs.

Only an analysis of the path without one can tell. So the likely ones are picked first, and those that lie
apart from each other are tried in one analysis.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

from barrierlab.analysis.advice import Remove, follow
from barrierlab.analysis.compile.ownership import crosses_outside
from barrierlab.analysis.compile.records import FrameAccess, MaskSite
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.conflicts import Conflicts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chains
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path import steps as ops
from barrierlab.path.memory import ImageRange
from barrierlab.progress import report, tracked

_NEAR = 8  # accesses on each side of a transition
_APART = 4  # of the candidates of one resource, every fourth is tried at once
_STEPS_FOR_ROUNDS = 20_000  # a small path affords more rounds, in which each is tried alone


def _is_idle(model: Model, access: FrameAccess) -> bool:
    """Whether a transition leads to the layout that the image has, or to one that nothing expects."""
    part, new = access.memory.part, access.memory.layout
    assert isinstance(part, ImageRange) and new
    if all(layouts.matches(part, h.layout, new) for h in layouts.held(model, access.copy, part, access.time)):
        return True
    if following := layouts.next_uses(model, access.copy, part, access.time):
        return not any(map(layouts.expected, following))
    # Beyond the frames that were played, the next frame begins as this one did.
    if access.frame != model.timeline.frames - 1:
        return True
    accesses = model.by_copy[access.copy]
    start = accesses[bisect_left(accesses, access.frame, key=lambda other: other.frame)].time - 1
    wrapped = layouts.next_uses(model, access.copy, part, start)
    return not any(layouts.expected(other) for other in wrapped if other.time <= access.time)


def _protects(model: Model, site: MaskSite, own: list[FrameAccess]) -> bool:
    """Whether some access near an entry would race without it."""
    before, _ = model.restate({site: None})
    pairs = (
        p
        for dependency in site.dependencies
        for p in model.dependents[dependency]
        if p.first.copy != dependency.copy
    )
    races = any(pair.chains and not find_chains(model.graph, pair, pair.unclear) for pair in pairs)
    for access in own:
        accesses = model.by_copy[access.copy]
        at = bisect_left(accesses, access.time, key=lambda other: other.time)
        near = [replace(other) for other in accesses[max(at - _NEAR, 0) : at + _NEAR] if other not in own]
        races = races or any(
            pair.chains is None and pair.first.time <= access.time <= pair.second.time
            for pair in Conflicts(model.graph, near).pairs
        )
    model.restate(before)
    return races


def _candidates(model: Model) -> Iterator[tuple[MaskSite, str]]:
    by_site: dict[MaskSite, list[FrameAccess]] = {}
    for access in model.timeline.accesses:
        if access.follows and (site := access.follows[0].src_site) and site.transfers:
            by_site.setdefault(site, []).append(access)
    for site, accesses in tracked(by_site.items(), "Looking for needless transitions"):
        entries = vars(site.placed.step)["barriers"]
        if crosses_outside(model.path, entries[site.keys[1]]):  # what needs it is not in the path
            continue
        is_idle = accesses[0].memory.role != Operation.TRANSITION or all(_is_idle(model, t) for t in accesses)
        if is_idle and not _protects(model, site, accesses):
            yield site, accesses[0].copy[0]


def _unclear(model: Model) -> int:
    return len({pair.key for pair in model.open_pairs if pair.unclear})


def _sound(model: Model, sites: dict[MaskSite, str]) -> Iterator[list[MaskSite]]:
    """A resource's invalid usage is put down to its last entry before that. Other faults halve the set."""
    if not sites:
        return
    report("Trying without transitions")
    without = model.of(follow(model.path, [removal(model, site) for site in sites]))
    faults = [finding for finding in without.invalid if finding.kind.is_fault]
    if not faults and not without.broken and _unclear(without) <= _unclear(model):
        yield list(sites)
        return
    by_resource: dict[str | None, list[MaskSite]] = {}
    for site in sorted(sites, key=lambda site: model.order[site.step]):
        by_resource.setdefault(sites[site], []).append(site)
    blamed = {
        own[bisect_right(own, model.order.get(fault.second or 0, -1), key=lambda s: model.order[s.step]) - 1]
        for fault in faults
        if (own := by_resource.get(fault.resource))
    }
    rest = [item for item in sites.items() if item[0] not in blamed]
    for some in [rest] if blamed else [rest[::2], rest[1::2]] if len(rest) > 1 else []:
        yield from _sound(model, dict(some))


def needless(trials: Trials) -> Iterator[list[MaskSite]]:
    """The entries of each list can go together, and each by itself.

    There are none in a path with blind spots: what it does not show may expect the layout, or the owner.
    """
    rounds: defaultdict[int, dict[MaskSite, str]] = defaultdict(dict)
    apart = max(_APART, _STEPS_FOR_ROUNDS // (len(trials.model.stated) or 1))
    counts: Counter[str] = Counter()
    for site, name in () if trials.has_blind_spots else _candidates(trials.model):
        rounds[counts[name] % apart][site] = name
        counts[name] += 1
    for sites in rounds.values():
        yield from _sound(trials.model, sites)


def removal(model: Model, site: MaskSite) -> Remove:
    """Of an entry, or of the barrier call that has no other."""
    alone = len(model.parts[site.step].sites) == 1 and isinstance(site.placed.step, ops.Barrier)
    return Remove(site.step, () if alone else site.keys)
