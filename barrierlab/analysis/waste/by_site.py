"""Finds the waste of a capture by call site: only what can go at every use of a line of code.

The advice of all sites holds together, and that of each by itself.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from barrierlab.analysis.advice import Edit, Move, follow
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.by_site import bits_text, caller_text, uses_text
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.sites import USES_DIFFER, Site, SiteAdvice, Sites, masks_key, masks_of
from barrierlab.analysis.waste import surplus
from barrierlab.analysis.waste.narrowing import events_of, is_within, minimize, spelled_alike
from barrierlab.analysis.waste.serialized import HELD_BACK
from barrierlab.analysis.waste.surplus import NEEDLESS, TOO_WIDE
from barrierlab.analysis.waste.trials import WRITE_BITS, Changes, Trials
from barrierlab.path import steps as ops
from barrierlab.path.wording import capitalized
from barrierlab.progress import tracked
from barrierlab.spec.tables import Stage

_SEMAPHORES = Form.SIGNAL, Form.WAIT
_MEANINGLESS = Bits(int(Stage.TOP_OF_PIPE), 0, int(Stage.BOTTOM_OF_PIPE))
_HAS_MORE = "{} has mask bits that nothing needs."
_STEPS_NAMED = 3
_MOST_VARIANTS = 4  # a site with more sets of masks is told only which bits it never needs
_MOST_PROOFS = 20  # each takes an analysis of the whole path


class _Piece(NamedTuple):
    site: Site
    rule: str
    opening: str  # about any one of its steps, which stands at the braces
    text: str
    changes: Changes
    removed: Sequence[int] = ()


class _Search:
    def __init__(self, trials: Trials, sites: Sites) -> None:
        self._trials, self._sites, self._parts = trials, sites, trials.model.parts
        self._held: defaultdict[Site, list[MaskSite]] = defaultdict(list)
        for step, part in self._parts.items():
            if part.sites:
                self._held[self.site(step)] += part.sites
        self._was = {held: held.stated or Bits() for own in self._held.values() for held in own}
        self._least: Changes = {}

    def site(self, step: int) -> Site:
        """A step that no call made, such as one that was added in the lab, is a site of its own."""
        return self._sites.of(step, created=True) or Site(step, (), (step,))

    def _without(self, steps: Iterable[int]) -> Changes | None:
        held = [held for step in steps if step in self._parts for held in self._parts[step].sites]
        return None if any(each.transfers for each in held) else dict.fromkeys(held)

    def _needless_events(self) -> Iterator[_Piece]:
        by_sites: defaultdict[tuple[Site, ...], list[int]] = defaultdict(list)
        for steps in events_of(self._trials).values():
            by_sites[tuple(dict.fromkeys(map(self.site, steps)))] += steps
        for sites, steps in by_sites.items():
            is_all = {use for site in sites for use in site.uses} == set(steps)
            if is_all and (gone := self._without(steps)) and self._trials.holds(gone, True, steps):
                text = f"Delete {uses_text(sites[0])}, with the event's waits and resets."
                yield _Piece(sites[0], NEEDLESS, "Nothing needs the event of {}.", text, gone, steps)

    def _needless_calls(self) -> Iterator[_Piece]:
        """Where a helper is needed, some of its callers may still go."""
        for whole in tracked([*reversed(self._held)], "Trying without each call site"):
            steps = self._sites.steps(whole)
            callers = self._sites.split(steps)
            candidates = [whole, *reversed(callers)] if callers[1:] else [whole]
            for site in candidates if type(steps[0]) is ops.Barrier else ():
                if (gone := self._without(site.uses)) and self._trials.holds(gone, keep=True):
                    what = f"the call in {site.frames[-1]}, not the helper's" if site.frames[1:] else "it"
                    text = f"Every access stays safe if you remove {uses_text(site)}. Delete {what}."
                    yield _Piece(site, NEEDLESS, "Nothing needs the barrier in {}.", text, gone)
                    if site is whole:
                        break

    def _holds(self, changes: Changes) -> bool:
        """Beside the advice so far, which may have deleted some of these."""
        left = {held: masks for held, masks in changes.items() if held.stated not in (None, masks)}
        return bool(left) and self._trials.holds(left, keep=True)

    def _enough(self, alike: list[MaskSite], call: list[MaskSite]) -> Bits | None:
        """For all uses of some masks. The entries of a legacy call share their stages."""
        was, needs = self._was[alike[0]], [masks for held in alike if (masks := self._least[held])]
        if not needs:
            return None
        now = reduce(Bits.union, needs)
        if alike[0].legacy and alike[0].keys[:1] == ("barriers",):
            sharing = (self._least[held] for held in call if self._was[held][::2] == was[::2])
            shared = reduce(Bits.union, filter(None, sharing))
            now = Bits(shared[0], now[1], shared[2], now[3])
        for field, mask in enumerate(now):
            mask = mask & ~_MEANINGLESS[field] or mask
            now = now.with_field(field, was[field] if scopes.same_meaning(field, mask, was[field]) else mask)
        return was if is_within(was, now) else now

    def _narrower(self, site: Site) -> _Piece | None:
        """One set of masks in place of each that a site has. Only where they never vary can one go."""
        slots: defaultdict[Hashable, list[MaskSite]] = defaultdict(list)
        for held in self._held[site]:
            part = held.keys and masks_key(self._sites.part(held.step, held.keys))
            slots[held.keys[:1], part].append(held)
        varies = len(set(map(masks_of, self._sites.steps(site)))) > 1
        if varies and len(slots) > _MOST_VARIANTS:
            return None
        changes, phrases = dict[MaskSite, Bits | None](), []
        for alike in slots.values():
            was, now = self._was[alike[0]], self._enough(alike, self._held[site])
            is_semaphore = alike[0].form in _SEMAPHORES
            if now != was and (now or not varies):
                changes |= dict.fromkeys(alike, now)
                old = bits_text(was, is_semaphore)
                if now is None:
                    phrases.append(f"the dependency {old} can go")
                elif alike[0].form is Form.WAIT and not now.dst_stage:
                    phrases.append(f"the wait at {old} protects nothing")
                else:
                    where = f" where it has {old}" * (len(slots) > 1)
                    phrases.append(f"{bits_text(now, is_semaphore)} is enough{where}")
        if not self._holds(changes):
            return None
        text = f"For {uses_text(site)}, {'; '.join(phrases)}."
        return _Piece(
            site,
            TOO_WIDE if any(changes.values()) else NEEDLESS,
            _HAS_MORE,
            text + caller_text(site),
            changes,
        )

    def _without_bits(self, site: Site) -> _Piece | None:
        """Of a site that computes its masks: the bits that it need never set."""
        now, dropped = {held: self._was[held] for held in self._held[site]}, Bits()
        had = reduce(Bits.union, now.values()).without(_MEANINGLESS)
        needed = reduce(Bits.union, filter(None, map(self._least.get, now)), Bits())
        needed = needed.with_field(1, needed.src_access & WRITE_BITS)
        for field in (1, 3, 0, 2):
            for bit in scopes.each_bit(had[field] & ~needed[field]):
                fewer = {
                    held: m.with_field(field, m[field] & ~bit) for held, m in now.items() if m[field] & bit
                }
                if self._holds(fewer):
                    now, dropped = now | fewer, dropped.with_field(field, dropped[field] | bit)
        if not any(dropped) or all(spelled_alike(self._was[held], masks) for held, masks in now.items()):
            return None
        bits = wording.bits_in_fields(self._held[site][0].form, dropped, "from")
        text = f"For {uses_text(site)}, drop {bits}."
        changes = {held: masks for held, masks in now.items() if masks != self._was[held]}
        return _Piece(site, TOO_WIDE, _HAS_MORE, text + caller_text(site), changes)

    def pieces(self) -> list[_Piece]:
        """Whole calls go first. Then each use is cut down by itself, and a site keeps what any use needs."""
        trials = self._trials
        try:
            found = [*self._needless_events(), *self._needless_calls()]
            minimize(trials, thorough=False)
            self._least = {held: held.stated for held in self._was}
            trials.undo()
            found = [piece for piece in found if trials.holds(piece.changes, True, piece.removed)]
            for site in tracked([*self._held], "Narrowing each call site"):
                found += filter(None, [self._narrower(site) or self._without_bits(site)])
        finally:
            trials.undo()
        return [piece for piece in found if trials.holds(piece.changes, remove=piece.removed)]

    def findings(self, piece: _Piece) -> Iterator[Finding]:
        before, _ = self._trials.model.restate(piece.changes)
        edits = tuple(dict.fromkeys(self._trials.edits(before, piece.removed)))
        self._trials.model.restate(before)
        by_step: defaultdict[int, list[Edit]] = defaultdict(list)
        for edit in edits:
            by_step[getattr(edit, "step", 0)].append(edit)
        at = SiteAdvice(piece.site, "", edits, piece.text) if piece.site.frames else None
        keys = {held.step: held.keys for held in reversed([*piece.changes])}
        for step in (step for step in piece.site.uses if step in by_step):
            text = f"{capitalized(piece.opening.format(self._trials.model.places[step]))} {piece.text}"
            own = edits if piece.removed else tuple(by_step[step])
            found = Finding(Kind.WASTE, text, second=step, culprit=step, rule=piece.rule)
            yield replace(found, keys=keys.get(step, ()), advice=own, at=at)

    def _has_surplus(self, held: MaskSite) -> bool:
        return (least := self._least[held]) is None or not spelled_alike(self._was[held], least)

    def uneven(self, advised: set[int]) -> Iterator[Finding]:
        """A note for each site of which some uses need less, though nothing can change for all."""
        floors = self._trials.limits.floors
        for site, own in self._held.items():
            steps = [*dict.fromkeys(held.step for held in own if self._has_surplus(held))]
            if steps and site.uses[1:] and advised.isdisjoint(site.uses):
                kept = {h.step for h in own if h.form is not Form.SIGNAL and any(floors.get(h, ()))}
                kept.difference_update(steps)
                yield self.note(site, steps, self._if_only_judged(own, kept) if kept else "")

    def _if_only_judged(self, own: list[MaskSite], unjudged: set[int]) -> str:
        text = f" {len(unjudged):,} of them could not be judged."
        judged = [held for held in own if held.step not in unjudged]
        was, now = self._was[own[0]], self._enough(judged, judged)
        if now and now != was and {self._was[held] for held in own} == {was}:
            text += f" The others need no more than {bits_text(now, own[0].form in _SEMAPHORES)}."
        return text

    def note(self, site: Site, steps: list[int], more: str = "") -> Finding:
        places = [self._trials.model.places[step] for step in steps[:_STEPS_NAMED]]
        places += [f"{len(steps) - _STEPS_NAMED:,} more"] * (len(steps) > _STEPS_NAMED)
        text = (
            f"{wording.listed(places)} could have narrower masks, but the lab found no single change that "
            f"is safe for {uses_text(site)}."
        )
        return Finding(
            Kind.NOTE, capitalized(text) + more, second=steps[0], rule=USES_DIFFER, at=SiteAdvice(site)
        )


def _is_sound(trials: Trials, edits: Iterable[Edit]) -> bool:
    old = trials.model
    new = old.of(follow(old.path, edits), old.timeline.frames)
    is_valid = sum(f.kind.is_fault for f in new.invalid) <= sum(f.kind.is_fault for f in old.invalid)
    return is_valid and {pair.key for pair in new.open_pairs} <= {pair.key for pair in old.open_pairs}


def _shape(search: _Search, edit: Edit) -> Hashable:
    """An edit, whichever use of a site it is made at."""
    if isinstance(edit, Move):
        return search.site(edit.before)
    return getattr(edit, "keys", None), getattr(edit, "item", None)


def _for_all_uses(trials: Trials, search: _Search, findings: Iterable[Finding]) -> Iterator[Finding]:
    """Advice to move, split or delete a step stands where every use of its site gets the same."""
    alike: defaultdict[tuple[Site, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        alike[search.site(finding.second or 0), finding.rule].append(finding)
    proofs = 0
    for (site, _), own in alike.items():
        edits = tuple(edit for finding in own for edit in finding.advice)
        shapes = {tuple(_shape(search, edit) for edit in finding.advice) for finding in own}
        is_even = len(shapes) == 1 and sorted(finding.second or 0 for finding in own) == sorted(site.uses)
        is_even = is_even or len(site.uses) == 1
        proofs += is_even and len(own) > 1
        if is_even and (len(own) == 1 or (proofs <= _MOST_PROOFS and _is_sound(trials, edits))):
            at = SiteAdvice(site, f"The same holds for {uses_text(site)}." * (len(site.uses) > 1), edits)
            yield from (replace(finding, at=at if site.frames else None) for finding in own)
        elif own[0].rule != HELD_BACK:  # of a loop's calls, some are always free to move
            yield search.note(site, [finding.second or 0 for finding in own])


def waste_by_site(trials: Trials, sites: Sites) -> list[Finding]:
    search = _Search(trials, sites)
    found: dict[int | None, Finding] = {}  # a step that can go is not narrowed too
    for piece in search.pieces():
        for finding in search.findings(piece):
            found.setdefault(finding.second, finding)
    advised = {step for step in found if step}
    others = surplus.beyond_masks(trials, [*found.values()])
    notes = [*search.uneven(advised)]
    noted = {note.at for note in notes}
    rest = [f for f in _for_all_uses(trials, search, others) if f.kind == Kind.WASTE or f.at not in noted]
    order = trials.model.order
    listed = sorted(
        [*found.values(), *rest, *notes], key=lambda f: (f.kind == Kind.NOTE, order[f.second or 0])
    )
    return [*listed, *surplus.withheld(trials)]
