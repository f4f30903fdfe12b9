"""Adds or changes layout transitions where layouts do not meet, and discards nothing that may be read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from barrierlab.analysis.advice import Declare, Edit, Insert, SetValue
from barrierlab.analysis.compile.ranges import RangeMap, overlaps
from barrierlab.analysis.compile.records import Copy, FrameAccess, Span
from barrierlab.analysis.findings import Finding, Kind, Operation
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.layouts import LayoutRange
from barrierlab.analysis.hazards.model import Model
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import ImageRange, Region, image_of, overlap, regions_of, spans_within
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout

_NEAREST = 4  # barriers that are tried as the place of a transition, before a new one is

Mend = Sequence[Edit]


class Mismatch(NamedTuple):
    access: FrameAccess
    held: LayoutRange
    wanted: Layout


def _needing_layout(model: Model, access: FrameAccess) -> Region:
    """In dynamic rendering that is all of an attachment's image view, whichever layers its views reach."""
    inside, slot = model.parts[access.step].placed.inside, access.memory.slot
    if slot is not None and inside and inside.dynamic and inside.view_mask:
        return inside.slots[slot].part
    return access.memory.part


def _layout_place(model: Model, access: FrameAccess, old: bool) -> tuple[int, Keys] | None:
    """Where the path states the layout that an access starts from, or that a transition leads to."""
    site = access.follows[0].src_site if access.follows else None
    if site and site.transfers:
        return site.step, (*site.keys, "old_layout" if old else "new_layout")
    part = model.parts[access.step]
    inside = part.placed.inside
    if inside and not inside.dynamic and (old or isinstance(part.placed.step, ops.EndRenderPass)):
        slots = (n for n, slot in enumerate(inside.slots) if overlap(slot.part, access.memory.part))
        if (index := next(slots, None)) is not None:
            return inside.begin.id, ("attachments", index, "initial_layout" if old else "final_layout")
    return None


def _set_layout(model: Model, access: FrameAccess | None, old: bool, layout: Layout) -> Iterator[Mend]:
    """The two halves of an ownership transfer state the same layouts, so they change together."""
    if access and (place := _layout_place(model, access, old)):
        yield [SetValue(*place, layout)]
        if access.memory.role in (Operation.RELEASE, Operation.ACQUIRE):
            onward = layouts.after if access.memory.role == Operation.RELEASE else layouts.before
            other = next(
                (t for t in onward(model, access.copy, access.time) if t.memory.part == access.memory.part),
                None,
            )
            if other and (twin := _layout_place(model, other, old)):
                yield [SetValue(*place, layout), SetValue(*twin, layout)]


def _transitions(model: Model, pieces: Iterable[tuple[LayoutRange, Layout]]) -> ops.Barrier:
    """One call that takes each piece to a layout. Its masks are left to the repair of its hazards."""
    runs: defaultdict[tuple[str, Layout, Layout], list[Span]] = defaultdict(list)
    for held, new in pieces:
        runs[held.part.name, held.layout, new] += spans_within(model.path, held.part)
    entries = (
        Entry(resource=layouts.ref_to(model, part), old_layout=old, new_layout=new)
        for (name, old, new), spans in runs.items()
        for part in regions_of(model.path, name, spans)
        if isinstance(part, ImageRange)
    )
    return ops.Barrier(id=0, barriers=tuple(dict.fromkeys(entries)))


def _before(model: Model, access: FrameAccess, barrier: ops.Barrier) -> Insert:
    inside = model.parts[access.step].placed.inside
    return Insert(inside.begin.id if inside else access.step, barrier)


def _behind(model: Model, access: FrameAccess, barrier: ops.Barrier) -> Insert:
    inside = model.parts[access.step].placed.inside
    step = model.parts[inside.begin.id].whole_pass[-1].placed.id if inside else access.step
    return Insert(step, barrier, behind=True)


def _idle_entries(
    model: Model, access: FrameAccess, held: LayoutRange, wanted: Layout, may_discard: bool
) -> Iterator[Mend]:
    """A barrier on the image that changes no layout, perhaps because the same was ticked twice."""
    since = held.setter.time if held.setter else 0
    dependencies = [
        k for k in model.timeline.dependencies if k.copy == access.copy and since < k.dst_time < access.time
    ]
    for dependency in reversed(dependencies[-_NEAREST:]):
        site = dependency.src_site
        if site and not site.transfers and overlaps(dependency.spans, access.memory.spans):
            for old in dict.fromkeys((held.layout, Layout.UNDEFINED if may_discard else held.layout)):
                pair = {"old_layout": old, "new_layout": wanted}
                yield [SetValue(site.step, (*site.keys, key), layout) for key, layout in pair.items()]


def _new_transitions(model: Model, wrong: Sequence[Mismatch]) -> Iterator[Mend]:
    """A barrier for all the pieces that one step finds in other layouts than it expects."""
    access, pieces = wrong[0].access, [(held, wanted) for _, held, wanted in wrong]
    placed = model.parts[access.step].placed
    last = next(layouts.before(model, access.copy, access.time), None)
    if last and last.queue and (last.frame != access.frame or not placed.step.recorded):
        yield [_behind(model, last, _transitions(model, pieces))]
    if placed.step.recorded:
        yield [_before(model, access, _transitions(model, pieces))]
        if not any(layouts.contents_needed(model, t.copy, held.part, t.time - 1) for t, held, _ in wrong):
            discarded = ((held._replace(layout=Layout.UNDEFINED), wanted) for held, wanted in pieces)
            yield [_before(model, access, _transitions(model, discarded))]


def _mismatch(model: Model, access: FrameAccess, held: LayoutRange, wanted: Layout) -> Iterator[Mend]:
    """The ways to make an image's layout meet what an access expects, the smallest first."""
    setter, part = held.setter, model.parts[access.step]
    begins_pass = part.placed.inside and part.placed.step is part.placed.inside.begin
    own = access if access.memory.old_layout or begins_pass else None
    assert isinstance(access.memory.part, ImageRange)
    may_discard = not layouts.contents_needed(model, access.copy, access.memory.part, access.time - 1)
    yield from _set_layout(model, own, True, held.layout)
    yield from _set_layout(model, setter, False, wanted)
    yield from _idle_entries(model, access, held, wanted, may_discard)
    last = next(layouts.before(model, access.copy, access.time), None)
    if last and isinstance(model.parts[last.step].placed.step, ops.EndRenderPass):
        yield from _set_layout(model, last, False, wanted)
    if may_discard:
        yield from _set_layout(model, own, True, Layout.UNDEFINED)
    yield from _new_transitions(model, [Mismatch(access, held, wanted)])
    name = held.part.name
    if setter is None and name not in model.path.swapchain_images:
        yield [Declare("images", name, model.path.images[name].but(layout=wanted))]


def layout_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    steps = [finding.second, *(step for step in [finding.first] if step)]
    if (
        finding.second is not None and finding.second in model.parts
    ):  # a pass's layouts are checked as it begins
        steps += [part.placed.id for part in model.parts[finding.second].whole_pass[1:]]
    accesses = [
        t
        for step in steps
        for t in model.by_step.get(step or 0, ())
        if t.memory.part.name == finding.resource
    ]
    wrong: defaultdict[int, list[Mismatch]] = defaultdict(list)  # by frame
    for access in accesses:
        part, wanted = _needing_layout(model, access), layouts.expected(access)
        if not isinstance(part, ImageRange) or not access.memory.spans:
            continue
        for held in layouts.held(model, access.copy, part, access.time):
            if wanted and not layouts.matches(held.part, held.layout, wanted):
                yield from _mismatch(model, access, held, wanted)
                if access.step == finding.second:
                    wrong[access.frame].append(Mismatch(access, held, wanted))
            elif (
                access.memory.old_layout == Layout.UNDEFINED != held.layout and finding.kind == Kind.UNDEFINED
            ):
                yield from _set_layout(model, access, True, held.layout)
        if access.memory.old_layout and finding.kind == Kind.INVALID:
            for following in layouts.next_uses(model, access.copy, part, access.time):
                if (needed := layouts.expected(following)) not in (None, access.memory.layout):
                    assert needed
                    yield from _set_layout(model, access, False, needed)
        if access.memory.role in (Operation.RELEASE, Operation.ACQUIRE):
            for twin in (t for t in accesses if t.side.is_transition and t.step != access.step):
                for old, layout in ((True, twin.memory.old_layout), (False, twin.memory.layout)):
                    yield from _set_layout(model, access, old, layout) if layout else ()
    for mismatches in wrong.values():
        yield from _new_transitions(model, mismatches)


def _pieces(model: Model, name: str, cells: Iterable[tuple[Span, Layout]]) -> list[LayoutRange]:
    runs: defaultdict[Layout, list[Span]] = defaultdict(list)
    for span, layout in cells:
        runs[layout].append(span)
    found = ((piece, layout) for layout in runs for piece in regions_of(model.path, name, runs[layout]))
    return [LayoutRange(piece, layout, None) for piece, layout in found if isinstance(piece, ImageRange)]


def _image_transitions(model: Model, copy: Copy, only_add: bool) -> Iterator[Edit]:
    name, wraps = copy[0], model.path.repeat and copy[0] not in model.path.swapchain_images
    current = RangeMap(image_of(model.path, name).layout)
    last: RangeMap[FrameAccess | None] = RangeMap(None)  # in the frame
    at_start: list[tuple[Span, Layout]] = []  # what each frame must find
    in_setup: FrameAccess | None = None  # the last access there
    begun = False  # whether the frame has accessed the image yet
    since = 0  # when an alias last took its layout
    for access in model.by_copy[copy]:
        part, wanted = _needing_layout(model, access), layouts.expected(access)
        if access.frame > 0 or not isinstance(part, ImageRange) or not access.memory.layout:
            continue
        if access.memory.role == Role.STORE:  # it names its last subpass as an attachment, which may be past
            continue
        if (destroyed := layouts.last_destroyed(model, copy, access.time)) > since:
            current, wraps, since = RangeMap(Layout.UNDEFINED), False, destroyed
        whole = layouts.all_aspects(model, part)
        spans = spans_within(model.path, whole)
        cells = [piece for span in spans for piece in current.over(span)]
        users = [piece for span in spans for piece in last.over(span)]
        fresh = [span for span, user in users if user is None and access.frame == 0]
        pieces = _pieces(model, name, cells) if wanted else []
        wrong = [
            (held, wanted) for held in pieces if wanted and not layouts.matches(part, held.layout, wanted)
        ]
        if wrong and access.memory.old_layout and len(pieces) == 1 and not only_add:
            yield from next(_set_layout(model, access, True, pieces[0].layout), ())
        elif wrong and not model.parts[access.step].placed.step.recorded:
            if users[0][1]:
                yield _behind(model, users[0][1], _transitions(model, wrong))
        elif wrong:
            if wraps and fresh and not layouts.contents_needed(model, copy, whole, access.time - 1):
                wrong, fresh = [(LayoutRange(whole, Layout.UNDEFINED, None), wrong[0][1])], []
            if wraps and fresh and not begun and in_setup and in_setup.queue == access.queue:
                yield _behind(model, in_setup, _transitions(model, wrong))  # once, for every frame
                for span in spans:
                    current.put(span, wrong[0][1])
            else:
                yield _before(model, access, _transitions(model, wrong))
        in_setup, begun = access if access.frame < 0 else in_setup, access.frame == 0
        at_start += (piece for span in fresh if wanted for piece in current.over(span))
        for span in spans:
            current.put(span, access.memory.layout)
            last.put(span, access if access.frame == 0 else None)
    back: defaultdict[FrameAccess, list[tuple[LayoutRange, Layout]]] = defaultdict(list)
    for cell, first in at_start if wraps else ():
        for span, user in last.over(cell):
            for held in _pieces(model, name, current.over(span)):
                if user and first != Layout.UNDEFINED and not layouts.matches(held.part, held.layout, first):
                    back[user].append((held._replace(part=layouts.all_aspects(model, held.part)), first))
    yield from (_behind(model, user, _transitions(model, pieces)) for user, pieces in back.items())


def all_transitions(model: Model, spared: Collection[str | None], only_add: bool = False) -> Iterator[Edit]:
    """In one pass, a transition before each access that expects another layout than its range has.

    Where a frame begins by overwriting a range, that is from UNDEFINED. Else the range gets a transition
    back after its last access, for the next frame. The images in `spared` get none. With `only_add`, an old
    layout that the path states is reached by a new transition, and not corrected.
    """
    for copy in model.by_copy:
        if copy[0] not in model.path.buffers and copy[0] not in spared:
            yield from _image_transitions(model, copy, only_add)
