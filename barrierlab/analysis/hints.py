"""What the checkbox grids show before the click."""

from enum import IntFlag
from typing import NamedTuple

from barrierlab.analysis.hazards import layouts, scopes
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.narrowing import narrowest, without_bit
from barrierlab.analysis.hazards.parts import Pair, Site
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.hazards.trials import Trials
from barrierlab.analysis.hazards.verdicts import distinct
from barrierlab.analysis.hazards.waste import EFFORT
from barrierlab.analysis.hazards.widening import allowed_stages, cheapest_widening
from barrierlab.analysis.regions import ImageRange, region
from barrierlab.analysis.validity.layouts import NEVER_ENTERED
from barrierlab.path.mentions import Keys, value_at
from barrierlab.spec.names import members
from barrierlab.spec.tables import Access, Layout, Stage

_MOST_HAZARDS = 12  # the nearest around a barrier


class MaskHints(NamedTuple):
    """Each is a mask of the field's type."""

    needed: IntFlag  # ticked, and unticking it brings a fault
    surplus: (
        IntFlag  # ticked, and it can be unticked. A stage that only a surplus access needs is in neither.
    )
    repairs: IntFlag  # unticked, and ticking it alone removes a hazard
    advised: IntFlag  # the narrowest repair, which may need advised bits of the other masks too
    narrower: IntFlag  # unticked, and together they could stand in for a needed shorthand


class LayoutHints(NamedTuple):
    right: frozenset[Layout]
    advised: Layout | None  # set where the present one is wrong


def _locate(model: Model, step: int, keys: Keys) -> tuple[Site | None, int]:
    site = model.site(step, keys[:-1])
    if keys[-1] in scopes.FIELDS:
        return site, scopes.FIELDS.index(str(keys[-1]))
    return site, 2 if site and site.form is Form.WAIT else 0


class Hints:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._model = trials, trials.model
        self._near: dict[Site, tuple[list[Pair], Bits]] = {}

    def mask(self, step: int, keys: Keys) -> MaskHints:
        site, field = _locate(self._model, step, keys)
        kind = Access if field % 2 else Stage
        if site is None or site.stated is None:
            return MaskHints(*[kind(0)] * 5)
        self._trials.effort = EFFORT
        needed, surplus = self._ticked(site, site.stated, field)
        pairs, advised = self._mendable(site)
        repairs = 0
        for bit in map(int, members(kind)) if pairs else ():
            changed = site.stated.with_field(field, site.stated[field] | bit)
            if changed != site.stated and self._may_add(site, field, bit):
                repairs |= bit if self._trials.mends({site: changed}, pairs) else 0
        narrower = narrowest(self._trials, site.call).get(site, Bits())[field] & ~site.stated[field]
        narrower = narrower if needed and not (site.legacy and site.form is Form.SIGNAL) else 0
        return MaskHints(
            *map(kind, (needed, surplus, repairs, advised[field] & ~site.stated[field], narrower))
        )

    def _ticked(self, site: Site, stated: Bits, field: int) -> tuple[int, int]:
        needed = surplus = 0
        for bit in scopes.each_bit(stated[field]):
            changes = without_bit(site, field, bit)
            if self._trials.holds(changes):
                surplus |= bit
                continue
            if field % 2 == 0 and not site.legacy:
                masks = changes[site]
                left = masks[field + 1] & scopes.possible_accesses(masks[field])
                if left != masks[field + 1] and self._trials.holds({site: masks.with_field(field + 1, left)}):
                    continue
            needed |= bit
        return needed, surplus

    def _may_add(self, site: Site, field: int, bit: int) -> bool:
        if field % 2 or not site.links:
            return True
        link = site.links[0]
        allowed = allowed_stages(self._model.path, site, link.dst_lane if field else link.src_lane, not field)
        return not (scopes.named(bit) & ~allowed and bit & ~allowed)

    def _mendable(self, site: Site) -> tuple[list[Pair], Bits]:
        """The hazards that this site alone could remove, and the fewest bits that would."""
        if site not in self._near:
            model = self._model
            around = [
                (pair.second.time - pair.first.time, index, pair)
                for index, pair in enumerate(model.broken)
                if any(pair.first.time <= k.dst_time and k.src_time <= pair.second.time for k in site.links)
            ]
            own = {link.copy for link in site.links}
            around.sort(key=lambda item: (item[2].first.copy not in own, *item[:2]))
            pairs, advised = [], Bits()
            for pair in distinct([pair for *_, pair in around])[:_MOST_HAZARDS]:
                if widening := cheapest_widening(model.path, model.graph, pair, only=site):
                    pairs.append(pair)
                    for gap in widening.gaps:
                        advised = advised.union(scopes.as_legacy(gap.bits) if site.legacy else gap.bits)
            self._near[site] = pairs, advised
        return self._near[site]


def layout_hints(model: Model, step: int, keys: Keys) -> LayoutHints:
    """For a barrier entry's `old_layout` or `new_layout`."""
    site = model.site(step, keys[:-1])
    entry = value_at(model.stated[step], keys[:-1]) if site and keys[0] == "barriers" else None
    part = region(model.path, entry.resource) if entry and entry.resource else None
    if site is None or entry is None or not isinstance(part, ImageRange) or not site.links:
        return LayoutHints(frozenset(), None)
    moments = [(link.copy, link.dst_time) for link in site.links if link.copy]
    if site.form is Form.ACQUIRE and keys[-1] == "old_layout":  # it repeats its release
        releases = (next(layouts.before(model, *moment), None) for moment in moments)
        found = [(part, touch.act.old_layout) for touch in releases if touch and touch.act.old_layout]
    elif keys[-1] == "old_layout":
        found = [(h.part, h.layout) for copy, time in moments for h in layouts.held(model, copy, part, time)]
    else:
        uses = (touch for copy, time in moments for touch in layouts.next_uses(model, copy, part, time))
        found = [(part, layout) for touch in uses if (layout := layouts.expected(touch))]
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
