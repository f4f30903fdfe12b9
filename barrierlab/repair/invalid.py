"""Mends the invalid usage that a checkbox can cause: masks that cannot be, and layouts that do not meet."""

from collections.abc import Iterator, Sequence

from barrierlab.analysis import validity
from barrierlab.analysis.advice import AddBits, Append, Declare, Edit, Insert, SetValue, follow
from barrierlab.analysis.findings import Finding, Kind, Operation
from barrierlab.analysis.hazards import layouts, scopes
from barrierlab.analysis.hazards.acts import spans_within
from barrierlab.analysis.hazards.additions import dependency
from barrierlab.analysis.hazards.layouts import Held
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Copy, Site, Touch
from barrierlab.analysis.hazards.ranges import Tiling
from barrierlab.analysis.hazards.scopes import Bits, Form
from barrierlab.analysis.regions import ImageRange, image_of, overlap
from barrierlab.analysis.validity.masks import masks_valid
from barrierlab.analysis.validity.queues import UNCHAINED
from barrierlab.path import steps as ops
from barrierlab.path.edits import Table
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.parts import Entry, Masks
from barrierlab.spec.enums import StoreOp
from barrierlab.spec.tables import Layout, Stage

_EFFORT = 150_000  # how many steps the rules of valid usage may look at in all
_MANY = 12  # faults, past which trying each mend by itself takes too long
_MOST_DETOURS = 3  # mends in a row that leave as many faults, as a transition does that needs one back

_EVENT_STEPS = ops.SetEvent | ops.WaitEvent | ops.ResetEvent

Mend = Sequence[Edit]


def _faults(path: Path) -> list[Finding]:
    return [finding for finding in validity.check(path) if finding.kind.is_fault]


def _possible_stages(model: Model, site: Site, field: int) -> int:
    assert site.stated is not None
    if site.form is (Form.RELEASE if field else Form.ACQUIRE):  # ignored, so any queue's stages will do
        return site.stated[field] & ~scopes.HOST
    family, possible = model.path.family(site.placed.queue), 0
    in_subpass = site.form in (Form.SUBPASS, Form.SELF) and all(
        (link.dst_lane if field else link.src_lane).parent for link in site.links
    )
    for bit in scopes.each_bit(site.stated[field]):
        foreign = in_subpass and scopes.named(bit) & ~scopes.GRAPHICS and bit != scopes.ALL_COMMANDS
        hosted = bit == scopes.HOST and site.form not in (Form.BARRIER, Form.SUBPASS)
        if not foreign and not hosted and masks_valid(Bits(src_stage=bit).masks(), family):
            possible |= bit
    return possible


def _possible_masks(model: Model, faults: list[Finding]) -> Iterator[Edit]:
    """Drops the bits that cannot be. Those that an access did need come back with the hazards' repair."""
    for step in dict.fromkeys(finding.second for finding in faults if finding.kind == Kind.INVALID):
        sites = model.parts[step].sites if step in model.parts else []
        stages = {site: [_possible_stages(model, site, field) for field in (0, 2)] for site in sites}
        for site in sites:
            assert site.stated is not None
            for half, field in enumerate((0, 2)):
                shared = 0
                for other in site.call:
                    shared |= stages[other][half]
                shared = scopes.as_legacy(Bits(shared))[0] if site.legacy else shared
                masks = Bits(stages[site][half], site.stated[field + 1] & scopes.possible_accesses(shared))
                for n in (0, 1):
                    if masks[n] != site.stated[field + n]:
                        yield SetValue(site.step, site.field_keys(field + n), masks.flag(n))


def _layout_place(model: Model, touch: Touch, old: bool) -> tuple[int, Keys] | None:
    """Where the path states the layout that an access starts from, or that a transition leads to."""
    site = touch.follows[0].src_site if touch.follows else None
    if site and site.transfers:
        return site.step, (*site.keys, "old_layout" if old else "new_layout")
    part = model.parts[touch.step]
    inside = part.placed.inside
    if inside and not inside.dynamic and (old or isinstance(part.placed.step, ops.EndRenderPass)):
        slots = (n for n, slot in enumerate(inside.slots) if overlap(slot.part, touch.side.part))
        if (index := next(slots, None)) is not None:
            return inside.begin.id, ("attachments", index, "initial_layout" if old else "final_layout")
    return None


def _set_layout(model: Model, touch: Touch | None, old: bool, layout: Layout) -> Iterator[Mend]:
    """The two halves of an ownership transfer state the same layouts, so they change together."""
    if touch and (place := _layout_place(model, touch, old)):
        yield [SetValue(*place, layout)]
        if touch.side.role in (Operation.RELEASE, Operation.ACQUIRE):
            onward = layouts.after if touch.side.role == Operation.RELEASE else layouts.before
            other = next(
                (t for t in onward(model, touch.copy, touch.time) if t.side.part == touch.side.part), None
            )
            if other and (twin := _layout_place(model, other, old)):
                yield [SetValue(*place, layout), SetValue(*twin, layout)]


def _transition(model: Model, held: Held, new: Layout) -> ops.Barrier:
    """Its masks are left to the repair of the hazards that it brings."""
    entry = Entry(resource=layouts.ref_to(model, held.part), old_layout=held.layout, new_layout=new)
    return ops.Barrier(id=0, barriers=(entry,))


def _idle_entries(model: Model, touch: Touch, held: Held, wanted: Layout) -> Iterator[Mend]:
    """A barrier on the image that changes no layout, perhaps because the same was ticked twice."""
    since = held.setter.time if held.setter else 0
    links = [k for k in model.timeline.links if k.copy == touch.copy and since < k.dst_time < touch.time]
    for link in reversed(links[-4:]):
        site = link.src_site
        if site and not site.transfers and layouts.overlaps(link.spans, touch.act.spans):
            for old in dict.fromkeys((held.layout, Layout.UNDEFINED)):
                pair = {"old_layout": old, "new_layout": wanted}
                yield [SetValue(site.step, (*site.keys, key), layout) for key, layout in pair.items()]


def _mismatch(model: Model, touch: Touch, held: Held, wanted: Layout) -> Iterator[Mend]:
    """The ways to make an image's layout meet what an access expects, the smallest first."""
    setter, part = held.setter, model.parts[touch.step]
    begins_pass = part.placed.inside and part.placed.step is part.placed.inside.begin
    own = touch if touch.act.old_layout or begins_pass else None
    yield from _set_layout(model, own, True, held.layout)
    yield from _set_layout(model, setter, False, wanted)
    yield from _idle_entries(model, touch, held, wanted)
    last = next(layouts.before(model, touch.copy, touch.time), None)
    if last and isinstance(model.parts[last.step].placed.step, ops.EndRenderPass):
        yield from _set_layout(model, last, False, wanted)
    yield from _set_layout(model, own, True, Layout.UNDEFINED)
    if last and last.side.queue and (last.frame != touch.frame or not part.placed.step.recorded):
        inside = model.parts[last.step].placed.inside
        behind = model.parts[inside.begin.id].whole_pass[-1].placed.step.id if inside else last.step
        yield [Insert(behind, _transition(model, held, wanted), behind=True)]
    if part.placed.step.recorded:
        before = part.placed.inside.begin.id if part.placed.inside else touch.step
        yield [Insert(before, _transition(model, held, wanted))]
        yield [Insert(before, _transition(model, held._replace(layout=Layout.UNDEFINED), wanted))]
    name = held.part.name
    if setter is None and name != SWAPCHAIN:
        yield [Declare("images", name, model.path.images[name].but(layout=wanted))]


def _layout_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    steps = [finding.second, *(step for step in [finding.first] if step)]
    if finding.second in model.parts:  # a pass's layouts are checked as it begins
        steps += [part.placed.step.id for part in model.parts[finding.second].whole_pass[1:]]
    touches = [t for step in steps for t in model.by_step.get(step or 0, ()) if t.copy[0] == finding.resource]
    for touch in touches:
        part, wanted = touch.side.part, layouts.expected(touch)
        if not isinstance(part, ImageRange) or not touch.act.spans:
            continue
        for held in layouts.held(model, touch.copy, part, touch.time):
            if wanted and not layouts.matches(held.part, held.layout, wanted):
                yield from _mismatch(model, touch, held, wanted)
            elif touch.act.old_layout == Layout.UNDEFINED != held.layout and finding.kind == Kind.UNDEFINED:
                yield from _set_layout(model, touch, True, held.layout)
        if touch.act.old_layout and finding.kind == Kind.INVALID:
            for following in layouts.next_uses(model, touch.copy, part, touch.time):
                if (needed := layouts.expected(following)) not in (None, touch.act.layout):
                    assert needed
                    yield from _set_layout(model, touch, False, needed)
        if touch.side.role in (Operation.RELEASE, Operation.ACQUIRE):
            for twin in (t for t in touches if t.side.is_transition and t.step != touch.step):
                for old, layout in ((True, twin.act.old_layout), (False, twin.act.layout)):
                    yield from _set_layout(model, touch, old, layout) if layout else ()


def _other_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    first = model.parts[finding.first].placed if finding.first in model.parts else None
    if first and isinstance(first.step, ops.Present):
        for name in first.step.wait:
            yield [Declare("semaphores", name, model.path.semaphores[name].but(per="image"))]
    if first and first.inside and finding.kind == Kind.UNDEFINED:
        begin = model.stated[first.inside.begin.id]
        places: list[Keys] = [("depth", "store"), ("stencil", "store")]
        if isinstance(begin, ops.BeginRenderPass):
            indices = [n for n, a in enumerate(begin.attachments) if a.name == finding.resource]
            places = [("attachments", n, key) for n in indices for key in ("store", "stencil_store")]
        elif isinstance(begin, ops.BeginRendering):
            places = [keys for keys in places if getattr(begin, str(keys[0]))]
            places += [("color", n, "store") for n, a in enumerate(begin.color) if a.name == finding.resource]
        yield from ([SetValue(begin.id, keys, StoreOp.STORE)] for keys in places)


def _all_layouts(model: Model) -> Iterator[Edit]:
    """In one pass, a transition before each access that expects another layout than its range has."""
    current: dict[Copy, Tiling[Layout]] = {}
    for touch in model.timeline.touches:
        part, wanted, placed = touch.side.part, layouts.expected(touch), model.parts[touch.step].placed
        if touch.frame > 0 or not isinstance(part, ImageRange) or not touch.act.layout:
            continue
        if touch.copy not in current:
            current[touch.copy] = Tiling(image_of(model.path, part.name).layout)
        spans = spans_within(model.path, layouts.all_aspects(model, part))
        found = {layout for span in spans for _, layout in current[touch.copy].over(span)}
        if wanted and len(found) == 1 and not layouts.matches(part, old := found.pop(), wanted):
            if touch.act.old_layout:
                yield from next(_set_layout(model, touch, True, old), ())
            elif placed.step.recorded:
                before = placed.inside.begin.id if placed.inside else touch.step
                yield Insert(before, _transition(model, Held(part, old, None), wanted))
        for span in spans:
            current[touch.copy].put(span, touch.act.layout)


def _event_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """Event operations are in no stage, so only ALL_COMMANDS orders one after another."""
    first, second = (model.stated.get(step or 0) for step in (finding.first, finding.second))
    if not isinstance(first, _EVENT_STEPS) or not isinstance(second, _EVENT_STEPS):
        return
    everything = Stage.ALL_COMMANDS
    if isinstance(second, ops.ResetEvent):
        yield [SetValue(second.id, ("stage",), everything)]
    for step in model.path.all_steps[model.order[first.id] : model.order[second.id]][:16]:
        if isinstance(step, ops.Barrier) and step.barriers:
            yield from (
                [AddBits(step.id, ("barriers", 0, key), everything)] for key in ("src_stage", "dst_stage")
            )
    yield [SetValue(second.id, ("api",), first.api)]
    yield [
        Insert(second.id, ops.Barrier(id=0, barriers=(Entry(src_stage=everything, dst_stage=everything),)))
    ]


def _signal_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """Two signals of one semaphore are ordered once the waits and signals between them share a stage."""
    if not finding.text.endswith(UNCHAINED):
        return
    sites = [s for part in model.parts.values() for s in part.sites if s.form in (Form.WAIT, Form.SIGNAL)]
    own = [site for site in sites if site.step == finding.second]
    for chosen in (*([site] for site in reversed(own)), own, sites):
        yield [AddBits(site.step, site.field_keys(0), Stage.ALL_COMMANDS) for site in chosen]


def _self_dependency_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A barrier within a subpass must stay within a dependency of that subpass on itself."""
    part = model.parts.get(finding.second or 0)
    if not part or not part.plan or not isinstance(part.placed.step, ops.Barrier):
        return
    subpass, begin, masks = part.placed.subpass, part.plan.inside.begin.id, Bits()
    for site in part.sites:
        masks = masks.union(site.issued or Bits())
    for own in (edge.site for edge in part.plan.allowing if edge.src == subpass):
        lacking = masks.without(own.issued or Bits())
        yield [AddBits(begin, own.field_keys(n), lacking.flag(n)) for n in range(4) if lacking[n]]
        within = {site: (site.stated or Bits()).without(lacking) for site in part.sites}
        yield [
            SetValue(s.step, s.field_keys(n), kept.flag(n)) for s, kept in within.items() for n in range(4)
        ]
    yield [Append(begin, "dependencies", dependency(subpass, subpass, masks, by_region=True))]
    yield [SetValue(part.placed.step.id, ("by_region",), True)]


def _ownership_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A release gets its acquire. A resource that changes family with neither becomes concurrent."""
    name, second = finding.resource, model.parts.get(finding.second or 0)
    if name in (None, SWAPCHAIN) or not second or not model.path.queues:
        return
    assert name
    first = model.parts.get(finding.first or 0)
    for site in first.sites if first and second.placed.step.recorded else ():
        release: Entry = value_at(model.stated[site.step], site.keys)
        if site.form is Form.RELEASE and release.resource and release.resource.name == name:
            acquire = release.but(**dict(Masks()))
            before = second.placed.inside.begin if second.placed.inside else second.placed.step
            yield [Insert(before.id, ops.Barrier(id=0, barriers=(acquire,)))]
    if not any(touch.side.role == Operation.RELEASE for touch in model.by_copy.get((name, 0), ())):
        table: Table = "buffers" if name in model.path.buffers else "images"
        yield [Declare(table, name, model.path.resource(name).but(sharing="concurrent"))]


def _identity(finding: Finding) -> object:
    return finding.kind, finding.vuid, finding.second, finding.resource, finding.frames_apart > 0


_SOURCES = _ownership_mends, _layout_mends, _other_mends, _self_dependency_mends, _signal_mends


def made_valid(path: Path, events: bool) -> Path:
    """Tries the mends that each fault suggests, and keeps the one that leaves the fewest faults.

    Mend `events` last: the bit that a hazard lacks is often the one that would order a reset.
    """
    sources = (*_SOURCES, _event_mends) if events else _SOURCES
    faults = _faults(path)
    if faults and (edits := list(_possible_masks(Model(path), faults))):
        path = follow(path, edits)
        faults = _faults(path)
    if len(faults) > _MANY:
        left = _faults(mended := follow(path, _all_layouts(Model(path))))
        path, faults = (mended, left) if 2 * len(left) < len(faults) else (path, faults)
    best, fewest, detours = path, len(faults), 0
    effort, hopeless, tried = _EFFORT, set(), set[tuple[Edit, ...]]()
    model: Model | None = None
    while detours <= _MOST_DETOURS and effort > 0:
        finding = next((fault for fault in faults if _identity(fault) not in hopeless), None)
        if finding is None:
            break
        if model is None or model.path is not path:
            copies = any(image.per_frame for image in path.images.values())
            model = Model(path, frames=path.frames_in_flight + 1 if copies else 2)
            effort -= 3 * len(model.parts)
        outcomes = []
        mends = map(tuple, (mend for source in sources for mend in source(model, finding)))
        for mend in dict.fromkeys(mend for mend in mends if mend not in tried):
            effort -= len(model.parts)
            left = _faults(mended := follow(path, mend))
            if len(left) <= len(faults) and _identity(finding) not in map(_identity, left):
                outcomes.append((left, mended, mend))
                if not left:
                    break
        if not outcomes:
            hopeless.add(_identity(finding))
            continue
        faults, path, mend = min(outcomes, key=lambda outcome: len(outcome[0]))
        tried.add(mend)
        detours += 1
        if len(faults) < fewest:
            best, fewest, detours = path, len(faults), 0
    return best
