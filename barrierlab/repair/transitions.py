"""Mends for layouts that do not meet. None discards contents that may be read."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple

from barrierlab.analysis.advice import Declare, Edit, Insert, SetValue
from barrierlab.analysis.findings import Finding, Kind, Operation
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.acts import spans_within
from barrierlab.analysis.hazards.layouts import Held
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Copy, Span, Touch
from barrierlab.analysis.hazards.ranges import Tiling
from barrierlab.analysis.regions import ImageRange, image_of, overlap, regions_of
from barrierlab.path import steps as ops
from barrierlab.path.mentions import Keys
from barrierlab.path.model import SWAPCHAIN
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout

_NEAREST = 4  # barriers that are tried as the place of a transition, before a new one is

Mend = Sequence[Edit]


class Mismatch(NamedTuple):
    touch: Touch
    held: Held
    wanted: Layout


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


def _transitions(model: Model, pieces: Iterable[tuple[Held, Layout]]) -> ops.Barrier:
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


def _before(model: Model, touch: Touch, barrier: ops.Barrier) -> Insert:
    inside = model.parts[touch.step].placed.inside
    return Insert(inside.begin.id if inside else touch.step, barrier)


def _behind(model: Model, touch: Touch, barrier: ops.Barrier) -> Insert:
    inside = model.parts[touch.step].placed.inside
    step = model.parts[inside.begin.id].whole_pass[-1].placed.step.id if inside else touch.step
    return Insert(step, barrier, behind=True)


def _idle_entries(
    model: Model, touch: Touch, held: Held, wanted: Layout, may_discard: bool
) -> Iterator[Mend]:
    """A barrier on the image that changes no layout, perhaps because the same was ticked twice."""
    since = held.setter.time if held.setter else 0
    links = [k for k in model.timeline.links if k.copy == touch.copy and since < k.dst_time < touch.time]
    for link in reversed(links[-_NEAREST:]):
        site = link.src_site
        if site and not site.transfers and layouts.overlaps(link.spans, touch.act.spans):
            for old in dict.fromkeys((held.layout, Layout.UNDEFINED if may_discard else held.layout)):
                pair = {"old_layout": old, "new_layout": wanted}
                yield [SetValue(site.step, (*site.keys, key), layout) for key, layout in pair.items()]


def _new_transitions(model: Model, wrong: Sequence[Mismatch]) -> Iterator[Mend]:
    """A barrier for all the pieces that one step finds in other layouts than it expects."""
    touch, pieces = wrong[0].touch, [(held, wanted) for _, held, wanted in wrong]
    placed = model.parts[touch.step].placed
    last = next(layouts.before(model, touch.copy, touch.time), None)
    if last and last.side.queue and (last.frame != touch.frame or not placed.step.recorded):
        yield [_behind(model, last, _transitions(model, pieces))]
    if placed.step.recorded:
        yield [_before(model, touch, _transitions(model, pieces))]
        if not any(layouts.contents_needed(model, t.copy, held.part, t.time - 1) for t, held, _ in wrong):
            discarded = ((held._replace(layout=Layout.UNDEFINED), wanted) for held, wanted in pieces)
            yield [_before(model, touch, _transitions(model, discarded))]


def _mismatch(model: Model, touch: Touch, held: Held, wanted: Layout) -> Iterator[Mend]:
    """The ways to make an image's layout meet what an access expects, the smallest first."""
    setter, part = held.setter, model.parts[touch.step]
    begins_pass = part.placed.inside and part.placed.step is part.placed.inside.begin
    own = touch if touch.act.old_layout or begins_pass else None
    assert isinstance(touch.side.part, ImageRange)
    may_discard = not layouts.contents_needed(model, touch.copy, touch.side.part, touch.time - 1)
    yield from _set_layout(model, own, True, held.layout)
    yield from _set_layout(model, setter, False, wanted)
    yield from _idle_entries(model, touch, held, wanted, may_discard)
    last = next(layouts.before(model, touch.copy, touch.time), None)
    if last and isinstance(model.parts[last.step].placed.step, ops.EndRenderPass):
        yield from _set_layout(model, last, False, wanted)
    if may_discard:
        yield from _set_layout(model, own, True, Layout.UNDEFINED)
    yield from _new_transitions(model, [Mismatch(touch, held, wanted)])
    name = held.part.name
    if setter is None and name != SWAPCHAIN:
        yield [Declare("images", name, model.path.images[name].but(layout=wanted))]


def layout_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    steps = [finding.second, *(step for step in [finding.first] if step)]
    if finding.second in model.parts:  # a pass's layouts are checked as it begins
        steps += [part.placed.step.id for part in model.parts[finding.second].whole_pass[1:]]
    touches = [t for step in steps for t in model.by_step.get(step or 0, ()) if t.copy[0] == finding.resource]
    wrong: defaultdict[int, list[Mismatch]] = defaultdict(list)  # by frame
    for touch in touches:
        part, wanted = touch.side.part, layouts.expected(touch)
        if not isinstance(part, ImageRange) or not touch.act.spans:
            continue
        for held in layouts.held(model, touch.copy, part, touch.time):
            if wanted and not layouts.matches(held.part, held.layout, wanted):
                yield from _mismatch(model, touch, held, wanted)
                if touch.step == finding.second:
                    wrong[touch.frame].append(Mismatch(touch, held, wanted))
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
    for mismatches in wrong.values():
        yield from _new_transitions(model, mismatches)


def _pieces(model: Model, name: str, cells: Iterable[tuple[Span, Layout]]) -> list[Held]:
    runs: defaultdict[Layout, list[Span]] = defaultdict(list)
    for span, layout in cells:
        runs[layout].append(span)
    found = ((piece, layout) for layout in runs for piece in regions_of(model.path, name, runs[layout]))
    return [Held(piece, layout, None) for piece, layout in found if isinstance(piece, ImageRange)]


def _image_transitions(model: Model, copy: Copy) -> Iterator[Edit]:
    name, wraps = copy[0], model.path.repeat and copy[0] != SWAPCHAIN
    current = Tiling(image_of(model.path, name).layout)
    last: Tiling[Touch | None] = Tiling(None)  # in the frame
    at_start: list[tuple[Span, Layout]] = []  # what each frame must find
    for touch in model.by_copy[copy]:
        part, wanted = touch.side.part, layouts.expected(touch)
        if touch.frame > 0 or not isinstance(part, ImageRange) or not touch.act.layout:
            continue
        whole = layouts.all_aspects(model, part)
        spans = spans_within(model.path, whole)
        cells = [piece for span in spans for piece in current.over(span)]
        users = [piece for span in spans for piece in last.over(span)]
        fresh = [span for span, user in users if user is None and touch.frame == 0]
        pieces = _pieces(model, name, cells) if wanted else []
        wrong = [
            (held, wanted) for held in pieces if wanted and not layouts.matches(part, held.layout, wanted)
        ]
        if wrong and touch.act.old_layout and len(pieces) == 1:
            yield from next(_set_layout(model, touch, True, pieces[0].layout), ())
        elif wrong and not model.parts[touch.step].placed.step.recorded:
            if users[0][1]:
                yield _behind(model, users[0][1], _transitions(model, wrong))
        elif wrong:
            if wraps and fresh and not layouts.contents_needed(model, copy, whole, touch.time - 1):
                wrong, fresh = [(Held(whole, Layout.UNDEFINED, None), wrong[0][1])], []
            yield _before(model, touch, _transitions(model, wrong))
        at_start += (piece for span in fresh if wanted for piece in current.over(span))
        for span in spans:
            current.put(span, touch.act.layout)
            last.put(span, touch if touch.frame == 0 else None)
    back: defaultdict[Touch, list[tuple[Held, Layout]]] = defaultdict(list)
    for cell, first in at_start if wraps else ():
        for span, user in last.over(cell):
            for held in _pieces(model, name, current.over(span)):
                if user and first != Layout.UNDEFINED and not layouts.matches(held.part, held.layout, first):
                    back[user].append((held._replace(part=layouts.all_aspects(model, held.part)), first))
    yield from (_behind(model, user, _transitions(model, pieces)) for user, pieces in back.items())


def all_transitions(model: Model, spared: Collection[str | None]) -> Iterator[Edit]:
    """In one pass, a transition before each access that expects another layout than its range has.

    Where a frame begins by overwriting a range, that is from UNDEFINED. Else the range gets a transition
    back after its last access, for the next frame. The images in `spared` get none.
    """
    for copy in model.by_copy:
        if copy[0] not in model.path.buffers and copy[0] not in spared:
            yield from _image_transitions(model, copy)
