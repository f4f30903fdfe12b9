"""Finds what the barriers of a capture must keep where the program computes them.

A state tracker records a barrier whenever a resource changes its use. In one run a submit or another barrier
may happen to protect the same accesses, and in the next, with the work in another order, nothing else does.
So a computed entry keeps its hold on every kind of access that its resource has anywhere in the capture,
which does not depend on their order. A global entry keeps it on those of all resources.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache, reduce
from itertools import product
from operator import or_

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Scope
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.sites import Sites
from barrierlab.analysis.waste.trials import Hold

_Kind = tuple[int, int, int, bool]  # stage, access, their pair, and whether it writes


def _side(kinds: Iterable[_Kind], scope: Scope, is_source: bool) -> tuple[Scope, int, int]:
    """The part of a scope that holds any of these, and a stage mask and an access mask that give it."""
    stages = pairs = named = accesses = 0
    for stage, access, pair, writes in kinds:
        stages |= stage & scope.stages
        if pair & scope.pairs and (writes or not is_source):
            pairs, named, accesses = pairs | pair, named | stage, accesses | access
    implied = scopes.earlier if is_source else scopes.later
    for stage in scopes.in_pipeline_order(stages & scopes.DEVICE)[:: -1 if is_source else 1]:
        named |= stage & ~implied(named)
    return Scope(stages, pairs), named, accesses


@cache
def _hold(kinds: frozenset[_Kind], masks: Bits, first: Scope, second: Scope) -> Hold:
    """A side that holds no access can only serve a chain, so it keeps all its stages."""
    (waited, src, written), (held, dst, shown) = _side(kinds, first, True), _side(kinds, second, False)
    if not waited.stages:
        waited, src = Scope(scopes.earlier(masks.src_stage)), masks.src_stage
    if not held.stages:
        held, dst = Scope(scopes.later(masks.dst_stage)), masks.dst_stage
    return Hold(waited, held, Bits(src, written, dst, shown))


def _joints(kinds: set[_Kind], entries: list[MaskSite]) -> set[_Kind]:
    """The stages in which two entries of a resource chain, where no access of it keeps that chain."""
    accessed = reduce(or_, (stage for stage, *_ in kinds))
    sides = {site.second.stages for site in entries}, {site.first.stages for site in entries}
    joints = (held & waited & scopes.DEVICE & scopes.CORE for held, waited in product(*sides))
    return {
        (stage, 0, 0, False) for joint in joints if not joint & accessed for stage in scopes.each_bit(joint)
    }


def holds_of(model: Model) -> dict[MaskSite, Hold]:
    """For each computed entry whose resource is accessed at all."""
    computed = Sites(model.path).computed if model.path.sites else {}
    entries: defaultdict[str | None, list[MaskSite]] = defaultdict(list)  # by address space
    for step, numbers in computed.items():
        for site in model.parts[step].sites if step in model.parts else ():
            if site.keys[:1] == ("barriers",) and site.keys[1] in numbers:
                resource = vars(site.placed.step)["barriers"][site.keys[1]].resource
                entries[resource and model.frame.aliasing.space(resource.name)].append(site)
    kinds: defaultdict[str | None, set[_Kind]] = defaultdict(set)
    for access in model.timeline.accesses if entries else ():
        if (memory := access.memory).stage_bit:
            kind = memory.stage_bit, int(memory.access), memory.pair, memory.writes
            kinds[access.copy[0]].add(kind)
            kinds[None].add(kind)
    found: dict[MaskSite, Hold] = {}
    for space, own in kinds.items():
        kept = frozenset(own | _joints(own, entries[space]))
        found |= {s: _hold(kept, s.issued, s.first, s.second) for s in entries[space] if s.issued is not None}
    return found
