"""Works out the marks of the checkbox grids: which bits are needed, surplus, or would repair."""

from collections.abc import Sequence
from enum import IntFlag
from typing import NamedTuple

from barrierlab.analysis.advice import Remove, SetValue
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import MaskSite, Pair
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain.verdicts import distinct
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.widening import allowed_stages, cheapest_widening
from barrierlab.analysis.validity.layouts import NEVER_ENTERED
from barrierlab.analysis.waste.narrowing import without_bit
from barrierlab.analysis.waste.serialized import SPLIT
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.memory import ImageRange, region
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.parts import Entry
from barrierlab.spec.names import core
from barrierlab.spec.tables import Access, Layout, Stage

_MOST_HAZARDS = 12  # the nearest around a barrier


class MaskHints(NamedTuple):
    """Each is a mask of the field's type."""

    needed: IntFlag  # ticked, and unticking it brings a fault or spoils a repair
    surplus: IntFlag  # ticked, and a finding advises to drop it
    too_wide: IntFlag  # ticked, and a finding advises the `narrower` bits in its place
    spare: IntFlag  # ticked, and safe to untick, but kept: by habit, or as another barrier is to go instead
    unknown: IntFlag  # ticked, and only what the path does not show may need it
    repairs: IntFlag  # unticked, and ticking it alone removes a hazard
    advised: IntFlag  # the narrowest repair, which may need advised bits of the other masks too
    narrower: IntFlag  # unticked, and a finding advises them in place of what is `too_wide`


class LayoutHints(NamedTuple):
    right: frozenset[Layout]
    advised: Layout | None  # set where the present one is wrong


class _Mend(NamedTuple):
    pairs: list[Pair]  # of one finding
    changes: dict[MaskSite, Bits]
    preferred: bool  # the finding's own advice leads through the site


def _locate(model: Model, step: int, keys: Keys) -> tuple[MaskSite | None, int]:
    site = model.site(step, keys[:-1])
    if keys[-1] in scopes.FIELDS:
        return site, scopes.FIELDS.index(str(keys[-1]))
    return site, 2 if site and site.form is Form.WAIT else 0


def _advised_mask(waste: Sequence[Finding], step: int, keys: Keys) -> int | None:
    """What a mask holds once the findings are followed, where they change it."""
    for edit in (edit for finding in waste if finding.rule != SPLIT for edit in finding.advice):
        if isinstance(edit, Remove) and edit.step == step and edit.keys == keys[: len(edit.keys)]:
            return 0
        if isinstance(edit, SetValue) and (edit.step, edit.keys) == (step, keys):
            return int(edit.value)
    return None


def _reach(field: int, mask: int) -> int:
    """All that a mask stands for."""
    if field % 2:
        return scopes.named_accesses(mask)
    return (scopes.named(mask) | (scopes.later if field else scopes.earlier)(mask)) & (scopes.CORE | mask)


class Hints:
    """`advice` holds the trials that `waste` was found by. Neither is there while the path has a fault."""

    def __init__(self, trials: Trials, advice: Trials | None, waste: Sequence[Finding]) -> None:
        self._trials, self._model, self._advice, self._waste = trials, trials.model, advice, waste
        self._near: dict[MaskSite, list[_Mend]] = {}

    def mask(self, step: int, keys: Keys) -> MaskHints:
        site, field = _locate(self._model, step, keys)
        kind = Access if field % 2 else Stage
        found = dict.fromkeys(MaskHints._fields, 0)
        if site and site.stated:
            ticked, advised = site.stated[field], _advised_mask(self._waste, step, keys)
            kept = ticked if advised is None else advised
            found["narrower"] = kept & ~ticked
            for bit in scopes.each_bit(ticked):
                if bit & ~kept and _reach(field, bit) & _reach(field, found["narrower"]):
                    found["too_wide"] |= bit
                elif bit & ~kept and self._can_go(self._trials, site, field, bit):
                    found["surplus"] |= bit
                elif bit & ~kept and found["narrower"]:
                    found["too_wide"] |= bit
                elif mark := self._kept_because(site, field, bit):
                    found[mark] |= bit
            found["repairs"], found["advised"] = self._unticked(site, site.stated, field)
        return MaskHints(*map(kind, found.values()))

    def _unticked(self, site: MaskSite, stated: Bits, field: int) -> tuple[int, int]:
        mends, repairs, advised = self._mendable(site), 0, 0
        for mend in mends:
            advised |= mend.changes.get(site, Bits())[field] & ~stated[field]
        offered = {*map(int, core(Access if field % 2 else Stage)), *scopes.each_bit(advised)}
        for bit in offered if mends else ():
            changed = stated.with_field(field, stated[field] | bit)
            if changed != stated and self._may_add(site, field, bit):
                repairs |= bit if self._trials.mends({site: changed}, [mend.pairs for mend in mends]) else 0
        return repairs, advised

    def _kept_because(self, site: MaskSite, field: int, bit: int) -> str | None:
        """The mark of a ticked bit that no finding drops. It has none where that could not be decided."""
        if self._repair_needs(site, field, bit):
            return "needed"
        if self._advice and site.step in self._advice.limits.pinned:
            return "unknown"
        if not self._can_go(self._trials, site, field, bit):
            return "needed"
        if self._advice is None:  # it protects nothing yet, but the repair may need it
            return None
        twin = self._advice.model.site(site.step, site.keys)
        return "spare" if twin and self._can_go(self._advice, twin, field, bit) else "unknown"

    @staticmethod
    def _can_go(trials: Trials, site: MaskSite, field: int, bit: int) -> bool:
        """A stage goes with the accesses that only it allows."""
        changes = without_bit(site, field, bit)
        if field % 2 == 0 and not site.legacy:
            masks = changes[site]
            changes[site] = masks.with_field(
                field + 1, masks[field + 1] & scopes.possible_accesses(masks[field])
            )
        return trials.holds(changes)

    def _repair_needs(self, site: MaskSite, field: int, bit: int) -> bool:
        """A bit of the barrier at fault may protect nothing yet, and still be half of the repair."""
        for pairs, changes, preferred in self._mendable(site):
            masks = changes.get(site, site.stated or Bits())
            without = {**changes, site: masks.with_field(field, masks[field] & ~bit)}
            if (
                preferred
                and self._trials.mends(changes, [pairs])
                and not self._trials.mends(without, [pairs])
            ):
                return True
        return False

    def _may_add(self, site: MaskSite, field: int, bit: int) -> bool:
        if field % 2 or not site.dependencies:
            return True
        dependency = site.dependencies[0]
        allowed = allowed_stages(
            self._model.path, site, dependency.dst_on if field else dependency.src_on, not field
        )
        return not (scopes.named(bit) & ~allowed and bit & ~allowed)

    def _mendable(self, site: MaskSite) -> list[_Mend]:
        """The hazards around a site that wider masks would remove, with a chain that leads through it."""
        if site not in self._near:
            model, own = self._model, {dependency.copy for dependency in site.dependencies}
            around = [
                pair
                for pair in model.broken
                if any(
                    pair.first.time <= k.dst_time and k.src_time <= pair.second.time
                    for k in site.dependencies
                )
            ]
            around.sort(key=lambda pair: (pair.first.copy not in own, pair.second.time - pair.first.time))
            mends = (self._mend(site, model.alike(pair)) for pair in distinct(around)[:_MOST_HAZARDS])
            self._near[site] = list(filter(None, mends))
        return self._near[site]

    def _mend(self, site: MaskSite, pairs: list[Pair]) -> _Mend | None:
        changes: dict[MaskSite, Bits] = {}
        preferred = True
        for pair in pairs:
            found = cheapest_widening(self._model.path, self._model.graph, pair)
            preferred = preferred and found is not None and not set(site.dependencies).isdisjoint(found.chain)
            if not found or all(gap.site is not site for gap in found.gaps):
                alone = cheapest_widening(self._model.path, self._model.graph, pair, only=site)
                found = alone or (found if preferred else None)
            if found is None:
                return None
            for gap in found.gaps:
                added = scopes.as_legacy(gap.bits) if gap.site.legacy else gap.bits
                changes[gap.site] = changes.get(gap.site, gap.site.stated or Bits()).union(added)
        return _Mend(pairs, changes, preferred)


def image_range_at(model: Model, step: int, keys: Keys) -> ImageRange | None:
    """Of the barrier entry that has the field at `keys`."""
    is_entry = keys[0] == "barriers" and model.site(step, keys[:-1])
    ref = value_at(model.stated[step], (*keys[:-1], "resource")) if is_entry else None
    part = region(model.path, ref) if ref else None
    return part if isinstance(part, ImageRange) else None


def layout_hints(model: Model, step: int, keys: Keys) -> LayoutHints:
    """For a barrier entry's `old_layout` or `new_layout`."""
    site, part = model.site(step, keys[:-1]), image_range_at(model, step, keys)
    if site is None or part is None or not site.dependencies:
        return LayoutHints(frozenset(), None)
    entry: Entry = value_at(model.stated[step], keys[:-1])
    moments = [(dependency.copy, dependency.dst_time) for dependency in site.dependencies if dependency.copy]
    if site.form is Form.ACQUIRE and keys[-1] == "old_layout":  # it repeats its release
        releases = (next(layouts.before(model, *moment), None) for moment in moments)
        found = [
            (part, access.memory.old_layout) for access in releases if access and access.memory.old_layout
        ]
    elif keys[-1] == "old_layout":
        found = [(h.part, h.layout) for copy, time in moments for h in layouts.held(model, copy, part, time)]
    else:
        uses = (access for copy, time in moments for access in layouts.next_uses(model, copy, part, time))
        found = [(part, layout) for access in uses if (layout := layouts.expected(access))]
    found = list(dict.fromkeys(found))
    right = {
        layout for layout in Layout if all(layouts.matches(held, layout, other) for held, other in found)
    }
    if keys[-1] == "new_layout":
        right -= NEVER_ENTERED
    elif not any(layouts.contents_needed(model, copy, part, time) for copy, time in moments):
        right.add(Layout.UNDEFINED)
    best = next((layout for _, layout in found if layout in right), min(right, default=None))
    idle = not entry.transitions and keys[-1] == "old_layout" and entry.old_layout == Layout.UNDEFINED
    return LayoutHints(frozenset(right), None if getattr(entry, str(keys[-1])) in right or idle else best)
