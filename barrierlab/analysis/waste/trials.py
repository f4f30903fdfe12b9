"""Tries other masks on a judged path, proving again only the pairs whose chains they are part of."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import IntFlag
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.advice import Edit, Remove, SetValue
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import Chain, Dependency, MaskSite, Pair, field_key
from barrierlab.analysis.compile.scopes import Bits, Form, Scope
from barrierlab.analysis.hazards.model import Changes as Changes
from barrierlab.analysis.hazards.model import Model, note_chains
from barrierlab.analysis.hazards.search import find_chains, wanted_pair
from barrierlab.analysis.waste.guards import Guards
from barrierlab.path import steps as ops
from barrierlab.path.mentions import Keys
from barrierlab.spec.scopes import WRITES

_WAIT, _IMPLICIT = Form.WAIT, Form.IMPLICIT
WRITE_BITS = int(WRITES)
_PLAIN = Form.BARRIER, Form.WAIT, Form.SIGNAL


@cache
def is_possible(masks: Bits | None, legacy: bool) -> bool:
    """Whether each access can occur in the stages beside it."""
    if masks is None:
        return True
    src, dst = (scopes.possible_accesses(stages, legacy) for stages in (masks.src_stage, masks.dst_stage))
    return not masks.src_access & ~src and not masks.dst_access & ~dst


@cache
def _changed(keys: Keys, form: Form, was: Bits, now: Bits) -> list[tuple[Keys, IntFlag]]:
    return [((*keys, field_key(form, n)), now.flag(n)) for n in range(4) if now[n] != was[n]]


def _is_idle(site: MaskSite) -> bool:
    """A wait at no stage still holds back its batch's fence, but nobody would take it for needed."""
    return site.form is _WAIT and not site.second.stages & scopes.DEVICE


class Hold(NamedTuple):
    """What must stay within the two scopes of an entry, and masks that are enough for it."""

    first: Scope
    second: Scope
    masks: Bits

    def is_kept_by(self, site: MaskSite) -> bool:
        sides = zip((*self.first, *self.second), (*site.first, *site.second), strict=True)
        return site.issued is not None and not any(needed & ~has for needed, has in sides)


class Limits(NamedTuple):
    """What must hold beside the pairs of the model, where a path does not show all that it is part of."""

    stated: Model  # of the path itself, where the trials run on its worst case
    floors: Mapping[MaskSite, Bits] = {}  # these stay, with these bits. A wait among them keeps some stage
    pinned: Collection[int] = ()  # steps that are neither removed nor moved
    pairs: Sequence[Pair] = ()
    computed: Mapping[
        MaskSite, Hold
    ] = {}  # entries that another run may need, with its work in another order


class Trials:
    """Whoever keeps a change calls `undo` before the model is used for anything else."""

    def __init__(self, model: Model, limits: Limits | None = None) -> None:
        self.model, self.limits = model, limits or Limits(model)
        self.path = self.limits.stated.path  # the one that edits apply to
        self.has_blind_spots = limits is not None
        self.guarded = Guards(self.limits.stated, model)
        self.original: dict[MaskSite, Bits | None] = {}  # of the sites with a kept change
        self.removed: set[int] = set()  # steps that go although they have no site
        self.entangled = False  # the kept changes hold together, but perhaps not each alone
        self._chains: dict[Pair, tuple[Chain, ...] | None] = {}
        note_chains(model.dependents, self.limits.pairs)

    def _is_below_floor(self, site: MaskSite) -> bool:
        floor = self.limits.floors.get(site)
        if floor is None or site.issued is None:
            return floor is not None
        if (
            self.path.sites
        ):  # a read in a source access mask does nothing, so no unseen use of a line needs it
            floor = floor.with_field(1, floor.src_access & WRITE_BITS)
        return any(floor.without(site.issued)) or _is_idle(site)

    def dependents(self, dependency: Dependency) -> Iterator[tuple[Pair, Chain]]:
        for pair in self.model.dependents[dependency]:
            for chain in pair.chains or ():
                if dependency in chain:
                    yield pair, chain

    def _still_links(self, dependency: Dependency, pair: Pair, chain: Chain) -> bool:
        """Whether it still meets what is before and after it in a chain. If not, another may serve."""
        a, b, at = pair.first, pair.second, chain.index(dependency)
        first, second = dependency.first, dependency.second
        if at:
            before = chain[at - 1]
            begins = not before.local and before.second.stages & first.stages & scopes.CERTAIN
        elif a.precedes or not a.memory.writes:
            begins = bool(a.precedes) or first.stages & a.memory.stage_bit
        else:
            begins = first.pairs & a.memory.pair and self.model.graph.covers(dependency, a, b, pair.span)
        if not begins:
            return False
        if at + 1 < len(chain):
            return bool(second.stages & chain[at + 1].first.stages & scopes.CERTAIN)
        if b.follows or not (wanted := wanted_pair(a, b)):
            return bool(b.follows or second.stages & b.memory.stage_bit)
        return bool(second.pairs & wanted and self.model.graph.covers(dependency, a, b, pair.span))

    def _at_risk(self, site: MaskSite) -> Iterator[Pair]:
        """The pairs for which a chain must be searched anew, now that a site has other masks."""
        is_plain = site.form in _PLAIN and not site.by_region and not site.placed.inside
        is_plain = is_plain and site.issued is not None and not _is_idle(site)
        for dependency in site.dependencies:
            for pair, chain in self.dependents(dependency):
                on_queues = is_plain and pair.first.queue and pair.second.queue and not pair.other_aspect
                if not (on_queues and self._still_links(dependency, pair, chain)):
                    yield pair

    def _reprove(self, reissued: Changes) -> dict[Pair, tuple[Chain, ...]] | None:
        proved: dict[Pair, tuple[Chain, ...]] = {}
        graph = self.model.graph
        idle: set[Dependency] = set()
        for site, was in reissued.items():
            if is_possible(was, site.legacy) and not is_possible(site.issued, site.legacy):
                return None
            if self.limits.floors and self._is_below_floor(site):
                return None
            if (hold := self.limits.computed.get(site)) and not hold.is_kept_by(site):
                return None
            if _is_idle(site):
                idle.update(site.dependencies)
            for pair in self._at_risk(site):
                if pair not in proved:
                    if (chains := find_chains(graph, pair, pair.unclear)) is None:
                        return None
                    proved[pair] = chains
        is_idle = idle and any(not idle.isdisjoint(chain) for chains in proved.values() for chain in chains)
        return None if is_idle else proved

    def holds(self, changes: Changes, keep: bool = False, remove: Collection[int] = ()) -> bool:
        """Whether the changes bring no new fault. If so, and with `keep`, they stay."""
        pinned = self.limits.pinned
        if pinned and any(step in pinned for step in (*remove, *(site.step for site in changes))):
            return False
        before, reissued = self.model.restate(changes)
        proved = self._reprove(reissued)
        guarded = [*filter(self.guarded.__contains__, changes)] if proved is not None else []
        if guarded and not self._is_valid(guarded, before, remove):
            proved = None
        if proved is None or not keep:
            self.model.restate(before)
            return proved is not None
        for site, masks in before.items():
            self.original.setdefault(site, masks)
        self.removed.update(remove)
        self.guarded.note(changes)
        self.entangled = self.entangled or bool(guarded) or len(before) > len(changes)
        for pair, chains in proved.items():
            if chains != pair.chains:
                self._chains.setdefault(pair, pair.chains)
                pair.chains = chains
                note_chains(self.model.dependents, (pair,))
        return True

    def keep(self, site: MaskSite, masks: Bits) -> None:
        """Makes a change that is known to leave every chain as it is."""
        self.original.setdefault(site, site.stated)
        self.model.restate({site: masks})

    def widen(self, changes: Changes) -> None:
        """Gives back some of what the last kept changes took, which needs no proof."""
        if any(masks != site.stated for site, masks in changes.items()):
            self.model.restate(changes)

    def mends(self, changes: Changes, hazards: list[list[Pair]]) -> bool:
        """Whether the changes remove one of these hazards, by making each of its pairs safe."""
        before, _ = self.model.restate(changes)
        possible = all(is_possible(site.issued, site.legacy) for site in changes)
        mended = possible and any(
            all(find_chains(self.model.graph, pair, False) for pair in pairs) for pairs in hazards
        )
        self.model.restate(before)
        return mended

    def _is_valid(self, guarded: list[MaskSite], before: Changes, remove: Collection[int]) -> bool:
        if not self.guarded.keep_signal_order(before):
            return False
        if not (guarded := [*filter(self.guarded.needs_excerpt, guarded)]):
            return True
        excerpt, parts = self.guarded.excerpt(guarded), self.model.parts
        sites = (site for step in excerpt.steps if step in parts for site in parts[step].sites)
        changed = {s: self.original.get(s, before.get(s)) for s in sites if s in self.original or s in before}
        removed = [step for step in excerpt.steps if step in self.removed or step in remove]
        return excerpt.faults(self.edits(changed, removed)) <= excerpt.known

    def edits(self, original: Changes, removed: Collection[int] = ()) -> list[Edit]:
        """What turns sites that stated `original` into what they state now. A call left empty goes."""
        edits: list[Edit] = [*map(Remove, removed)]
        emptied: dict[int, bool] = {}
        for site, was in original.items():
            now, step = site.stated, site.placed.id
            if site.form is _IMPLICIT or now == was or was is None:
                continue
            if now is not None:
                for keys, flag in _changed(site.keys, site.form, was, now):
                    edits.append(SetValue(step, keys, flag))
                continue
            if step not in emptied:
                sites = self.model.parts[step].sites
                gone = len(sites) == 1 or all(other.stated is None and other in original for other in sites)
                emptied[step] = gone and type(site.placed.step) is ops.Barrier
            edits.append(Remove(step, () if emptied[step] else site.keys))
        return edits

    def undo(self) -> None:
        self.model.restate(self.original)
        self.guarded.start_over()
        for pair, chains in self._chains.items():
            pair.chains = chains
        self.original, self.removed, self.entangled, self._chains = {}, set(), False, {}
