"""Tries other masks on a judged path, proving again only the pairs whose chains they touch."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from barrierlab.analysis import validity
from barrierlab.analysis.advice import Edit, Remove, SetValue, follow
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Chain, Link, Pair, Site, reissue
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.search import find_chains
from barrierlab.analysis.validity import signals
from barrierlab.path import steps as ops

Changes = Mapping[Site, Bits | None]
_EVENT_STEPS = ops.SetEvent | ops.WaitEvent | ops.ResetEvent


def is_possible(masks: Bits | None, legacy: bool) -> bool:
    """Whether each access can occur in the stages beside it."""
    if masks is None:
        return True
    src, dst = (scopes.possible_accesses(stages, legacy) for stages in (masks.src_stage, masks.dst_stage))
    return not masks.src_access & ~src and not masks.dst_access & ~dst


def is_whole(site: Site) -> bool:
    """Whether a semaphore signal waits for every command, or a wait holds back every command."""
    masks = site.issued or Bits()
    return bool(masks.src_stage & scopes.ALL_AS_SOURCE or masks.dst_stage & scopes.ALL_AS_DESTINATION)


class Limits(NamedTuple):
    """What must hold beside the pairs of the model, where a path does not show all that it is part of."""

    stated: Model  # of the path itself, where the trials run on its worst case
    floors: Mapping[Site, Bits] = {}  # these sites stay, with these bits. A wait among them keeps some stage
    pinned: Collection[int] = ()  # steps that are neither removed nor moved
    pairs: Sequence[Pair] = ()


def _identity(finding: Finding) -> object:
    return finding.kind, finding.vuid, finding.first, finding.second, finding.resource


class Trials:
    """Whoever keeps a change calls `undo` before the model is used for anything else.

    Valid usage rests on some masks too, which are `guarded`: a change to them is put to the rules of valid
    usage as a whole path. `effort` is how many steps those may look at in all. Past it, such masks stay, and
    their steps are noted in `untried`.
    """

    def __init__(self, model: Model, limits: Limits | None = None) -> None:
        self.model, self.limits = model, limits or Limits(model)
        self.path = self.limits.stated.path  # the one that edits apply to
        self.has_blind_spots = limits is not None
        self.effort = 0
        self.untried: set[int] = set()
        self.original: dict[Site, Bits | None] = {}  # of the sites with a kept change
        self.removed: set[int] = set()  # steps that go although they have no site
        self.entangled = False  # the kept changes hold together, but perhaps not each alone
        self._chains: dict[Pair, tuple[Chain, ...] | None] = {}
        for pair in (*model.pairs, *self.limits.pairs):
            self._note(pair)

    @staticmethod
    def _note(pair: Pair) -> None:
        for chain in pair.chains or ():
            for link in chain:
                link.pairs[pair] = None

    @cached_property
    def guarded(self) -> set[Site]:
        """Self-dependencies, barriers within passes, and all around an event that is reset or set again.

        Where queues take turns with a semaphore, any mask may be what orders its signals, unless each signal
        waits for every command: then it meets any stage of an earlier wait by itself.
        """
        parts = list(self.model.timeline.parts.values())
        every = [site for part in parts for site in part.sites]
        if self._orders_signals and not all(is_whole(site) for site in every if site.form is Form.SIGNAL):
            return set(every)
        found = {
            site
            for part in parts
            for site in part.sites
            if site.form is Form.SELF or (part.placed.inside and site.form is not Form.SUBPASS)
        }
        steps = [part.placed.step for part in parts]
        reset = {event for event, count in self.model.event_steps.items() if count > 1}
        ends = {step.event: step for step in steps if isinstance(step, _EVENT_STEPS) and step.event in reset}
        alive: set[str] = set()
        for part, step in zip(parts, steps, strict=True):
            if isinstance(step, _EVENT_STEPS) and step.event in reset:
                found.update(part.sites)
                (alive.discard if step is ends[step.event] else alive.add)(step.event)
            elif alive and isinstance(step, ops.Barrier):
                found.update(part.sites)
        return found

    @cached_property
    def _orders_signals(self) -> bool:
        return signals.rest_on_stages(self.path)

    def _is_guarded(self, site: Site) -> bool:
        if self._orders_signals and site.form in (Form.WAIT, Form.SIGNAL):
            meets = site.second.stages & scopes.DEVICE if site.form is Form.WAIT else is_whole(site)
            return not meets or site in self.guarded
        return site in self.guarded

    def _is_below_floor(self, site: Site) -> bool:
        floor = self.limits.floors.get(site)
        if floor is None or site.issued is None:
            return floor is not None
        return any(floor.without(site.issued)) or (
            site.form is Form.WAIT and not site.second.stages & scopes.DEVICE
        )

    @cached_property
    def _known(self) -> set[object]:
        return set(map(_identity, self.limits.stated.invalid))

    def dependents(self, link: Link) -> Iterator[tuple[Pair, Chain]]:
        for pair in link.pairs:
            for chain in pair.chains or ():
                if link in chain:
                    yield pair, chain

    def _state(self, changes: Changes) -> tuple[Changes, Changes]:
        """Returns what the sites stated before, and what those that the driver gets anew were issued as."""
        before = {site: site.stated for site in changes}
        for site, masks in changes.items():
            site.stated = masks
        for site in changes:
            plan = self.model.parts[site.step].plan if site.form is Form.SUBPASS else None
            for implicit, masks in plan.implicit() if plan else ():
                if masks != implicit.stated:
                    before.setdefault(implicit, implicit.stated)
                    implicit.stated = masks
        reissued = reissue(before)
        for site in reissued:
            for link in site.links:
                self.model.graph.refile(link)
        return before, reissued

    def _reprove(self, reissued: Changes) -> dict[Pair, tuple[Chain, ...]] | None:
        proved: dict[Pair, tuple[Chain, ...]] = {}
        if any(
            is_possible(was, site.legacy) and not is_possible(site.issued, site.legacy)
            for site, was in reissued.items()
        ):
            return None
        if self.limits.floors and any(map(self._is_below_floor, reissued)):
            return None
        for link in (link for site in reissued for link in site.links):
            for pair, _ in self.dependents(link):
                if pair not in proved:
                    chains = find_chains(self.model.graph, pair, pair.unclear)
                    if chains is None:
                        return None
                    proved[pair] = chains
        # A wait at no stage still holds back its batch's fence, but nobody would take it for needed.
        idle = {
            k
            for s in reissued
            if s.form is Form.WAIT and not s.second.stages & scopes.DEVICE
            for k in s.links
        }
        chained = (link for chains in proved.values() for chain in chains for link in chain)
        return proved if not idle or idle.isdisjoint(chained) else None

    def holds(self, changes: Changes, keep: bool = False, remove: Collection[int] = ()) -> bool:
        """Whether the changes bring no new fault. If so, and with `keep`, they stay."""
        if any(step in self.limits.pinned for step in (*remove, *(site.step for site in changes))):
            return False
        before, reissued = self._state(changes)
        proved = self._reprove(reissued)
        guarded = any(map(self._is_guarded, changes))
        if proved is not None and guarded and not self._is_valid(before, remove):
            proved = None
        if proved is None or not keep:
            self._state(before)
            return proved is not None
        for site, masks in before.items():
            self.original.setdefault(site, masks)
        self.removed.update(remove)
        self.entangled = self.entangled or guarded or len(before) > len(changes)
        for pair, chains in proved.items():
            self._chains.setdefault(pair, pair.chains)
            pair.chains = chains
            self._note(pair)
        return True

    def widen(self, changes: Changes) -> None:
        """Gives back some of what the last kept changes took, which needs no proof."""
        self._state(changes)

    def mends(self, changes: Changes, hazards: list[list[Pair]]) -> bool:
        """Whether the changes remove one of these hazards, by making each of its pairs safe."""
        before, _ = self._state(changes)
        possible = all(is_possible(site.issued, site.legacy) for site in changes)
        mended = possible and any(
            all(find_chains(self.model.graph, pair, False) for pair in pairs) for pairs in hazards
        )
        self._state(before)
        return mended

    def _is_valid(self, before: Changes, remove: Collection[int]) -> bool:
        self.effort -= len(self.model.parts)
        if self.effort < 0:
            self.untried.update(site.step for site in before)
            return False
        edits = self.edits({**before, **self.original}, {*self.removed, *remove})
        return self._known.issuperset(map(_identity, validity.check(follow(self.path, edits))))

    def edits(self, original: Changes, removed: Collection[int] = ()) -> list[Edit]:
        """What turns sites that stated `original` into what they state now. A call left empty goes."""
        edits: list[Edit] = [Remove(step) for step in removed]
        emptied: dict[int, bool] = {}
        for site, was in original.items():
            now = site.stated
            if site.form is Form.IMPLICIT or now == was or was is None:
                continue
            if now is not None:
                changed = (n for n in range(4) if now[n] != was[n])
                edits += [SetValue(site.step, site.field_keys(n), now.flag(n)) for n in changed]
                continue
            if site.step not in emptied:
                gone = all(
                    other.stated is None and other in original for other in self.model.parts[site.step].sites
                )
                emptied[site.step] = gone and isinstance(site.placed.step, ops.Barrier)
            edits.append(Remove(site.step, () if emptied[site.step] else site.keys))
        return edits

    def undo(self) -> None:
        self._state(self.original)
        for pair, chains in self._chains.items():
            pair.chains = chains
        self.original, self.removed, self.entangled, self._chains = {}, set(), False, {}
