"""The barrier that belongs at a place in the stream, with its masks and layouts filled in."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import layouts, scopes
from barrierlab.analysis.hazards.acts import spans_within
from barrierlab.analysis.hazards.additions import entry
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Copy, Pair, Touch
from barrierlab.analysis.hazards.remedies import masks_between
from barrierlab.analysis.hazards.scopes import Bits
from barrierlab.analysis.regions import ImageRange
from barrierlab.path import edits
from barrierlab.path.edits import Section
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.path.steps import Barrier
from barrierlab.spec.tables import Layout


class _Place:
    """A path with an empty barrier at some index, which marks the place in each frame."""

    def __init__(self, path: Path, index: int, section: Section) -> None:
        self.barrier = Barrier(barriers=(Entry(),))
        self.model = Model(edits.insert(path, index, [self.barrier], section), frames=2)
        self.part = self.model.parts[self.barrier.id]
        self.times = [link.src_time for link in self.part.sites[0].links]
        self.frame = -1 if section == "setup" else 0
        self.transitioned: set[str] = set()

    def is_across(self, pair: Pair) -> bool:
        """Whether a barrier here could protect a pair."""
        a, b, queue = pair.first.side, pair.second.side, self.part.placed.queue
        reaches = b.queue == queue or (pair.second.act.stage == scopes.HOST and not b.writes)
        between = any(pair.first.time < time < pair.second.time for time in self.times)
        return between and a.queue == queue and reaches and a.part.name not in self.transitioned

    def transitions(self, steps: set[int] | None) -> Iterator[Entry]:
        """For each image whose next access, if it is one of `steps`, expects another layout."""
        model, time = self.model, self.times[0]
        for copy in model.by_copy if not self.part.placed.inside else ():
            done: list[tuple[int, int]] = []
            for touch in takewhile(lambda t: t.frame == self.frame, layouts.after(model, copy, time)):
                part, wanted = touch.side.part, layouts.expected(touch)
                if not isinstance(part, ImageRange):
                    break
                if not touch.act.layout or layouts.overlaps(done, touch.act.spans):
                    continue
                whole = layouts.all_aspects(model, part)
                done += spans_within(model.path, whole)
                if wanted and (steps is None or touch.step in steps) and touch.act.spans:
                    for held in layouts.held(model, copy, whole, time):
                        if not layouts.matches(part, held.layout, wanted):
                            yield self._transition(copy, held, wanted)

    def _transition(self, copy: Copy, held: layouts.Held, new: Layout) -> Entry:
        model, masks = self.model, Bits()
        spans = spans_within(model.path, held.part)
        times = self.times if self.model.path.frames_in_flight > 1 else self.times[:1]
        for time in times:
            earlier = (t for t in layouts.before(model, copy, time) if layouts.overlaps(t.act.spans, spans))
            for touch in _sources(earlier):
                masks = masks.union(_source_masks(touch))
        later = (t for t in layouts.after(model, copy, times[0]) if layouts.overlaps(t.act.spans, spans))
        for touch in _through_first_write(t for t in later if not t.act.shielded):
            if touch.follows is None and touch.frame == self.frame:
                masks = masks.union(Bits(0, 0, touch.act.stage, int(touch.side.access)))
        old = held.layout
        later_layouts = {
            h.layout for time in self.times[1:] for h in layouts.held(model, copy, held.part, time)
        }
        if later_layouts - {old} and not layouts.contents_needed(model, copy, held.part, times[0]):
            old = Layout.UNDEFINED
        self.transitioned.add(held.part.name)
        return entry(self._issued(masks)).but(
            resource=layouts.ref_to(model, held.part), old_layout=old, new_layout=new
        )

    def _issued(self, masks: Bits) -> Bits:
        return scopes.as_legacy(masks) if self.model.path.api == "legacy" else masks

    def filled(
        self, transitions: list[Entry], pairs: Iterable[Pair], a: list[Touch], b: list[Touch]
    ) -> Barrier:
        """With nothing to protect, it lets the accesses `b` wait for the accesses `a`."""
        by_stages: dict[tuple[int, int], Bits] = {}
        for pair in pairs:
            masks = self._issued(masks_between(pair))
            by_stages[masks[0], masks[2]] = masks.union(by_stages.get((masks[0], masks[2]), masks))
        entries = [*map(entry, by_stages.values()), *transitions]
        if not entries:
            masks = Bits()
            for touch in a:
                masks = masks.union(Bits(touch.act.stage & scopes.DEVICE))
            for touch in b:
                masks = masks.union(Bits(dst_stage=touch.act.stage & scopes.DEVICE))
            entries = [entry(self._issued(masks))]
        return self.barrier.but(barriers=tuple(entries), by_region=self.part.placed.inside is not None)


def _through_first_write(touches: Iterable[Touch]) -> Iterator[Touch]:
    end = None
    for touch in touches:
        if end is not None and touch.time != end:
            return
        yield touch
        end = touch.time if touch.writes else end


def _sources(earlier: Iterable[Touch]) -> list[Touch]:
    """The reads since the last write, which have seen it, or else that write."""
    found = list(_through_first_write(earlier))
    last_write = next((touch.time for touch in found if touch.writes), 0)
    return [touch for touch in found if touch.time > last_write] or found


def _source_masks(touch: Touch) -> Bits:
    if touch.precedes is None:
        return Bits(touch.act.stage, int(touch.side.access) if touch.writes else 0)
    stages = 0  # it is in no stage: chain with what waits for it
    for link in touch.precedes:
        stages |= link.dst_site.issued.dst_stage if link.dst_site and link.dst_site.issued else 0
    waited = touch.side.role == Operation.SCANOUT
    return Bits(scopes.ALL_COMMANDS if stages & scopes.ALL_AS_DESTINATION and not waited else stages)


def barrier_at(path: Path, index: int, section: Section = "steps") -> Barrier:
    """For the hazards across the place. Where there are none, for the conflicts of its two neighbours."""
    place = _Place(path, index, section)
    model, time = place.model, place.times[0]
    transitions = list(place.transitions(None))
    own = [
        t
        for t in model.timeline.touches
        if t.frame == place.frame and t.side.queue == place.part.placed.queue
    ]
    last = next((touch.step for touch in reversed(own) if touch.time < time), None)
    following = next((touch.step for touch in own if touch.time > time), None)
    pairs = list(filter(place.is_across, model.broken))
    if not pairs and not transitions:
        across = (pair for pair in model.all_pairs if place.is_across(pair) and not pair.frames_apart)
        pairs = [pair for pair in across if pair.first.step == last or pair.second.step == following]
    return place.filled(
        transitions, pairs, *([t for t in own if t.step == step] for step in (last, following))
    )


def barrier_between(path: Path, first: int, second: int) -> tuple[int, Barrier]:
    """The index, in the section of `second`, is before that step, or before its pass or the host's wait."""
    model = Model(path)
    steps, anchor = {second}, second
    if second in model.parts and first in model.parts:
        a, b = model.parts[first].placed, model.parts[second].placed
        if b.inside and b.inside is not a.inside:
            anchor = b.inside.begin.id
            steps.add(anchor)
        elif not b.step.recorded and a.submit and a.submit.id:
            same_section = model.parts[first].in_setup == model.parts[second].in_setup
            anchor = a.submit.id if same_section else anchor
    section, index = edits.locate(path, anchor)
    place = _Place(path, index, section)
    transitions = list(place.transitions(steps))
    inside = place.model.parts[first].placed.inside if first in place.model.parts else None
    whole = place.model.parts[inside.begin.id].whole_pass if inside and not place.part.placed.inside else []
    firsts = {first, *(part.placed.step.id for part in whole[-1:])}  # a pass's writes end in its store ops
    earlier = [touch for step in firsts for touch in place.model.by_step.get(step, ())]
    later = [touch for step in steps for touch in place.model.by_step.get(step, ())]
    pairs = [
        Pair(a, b, (0, 0))
        for a in earlier
        for b in later
        if a.copy == b.copy and (a.writes or b.writes) and layouts.overlaps(a.act.spans, b.act.spans)
    ]
    pairs = [pair for pair in pairs if place.is_across(pair)]
    pairs = [pair for pair in pairs if not pair.frames_apart] or pairs
    ends = (
        [touch for touch in touches if touch.step == step]
        for touches, step in ((earlier, first), (later, second))
    )
    return index, place.filled(transitions, pairs, *ends)
