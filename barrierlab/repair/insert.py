"""Builds the barrier that belongs at a place in the stream, with its masks and layouts filled in."""

from collections.abc import Iterable, Iterator
from itertools import takewhile

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import Copy, FrameAccess, Pair
from barrierlab.analysis.compile.scopes import Bits
from barrierlab.analysis.explain.additions import entry
from barrierlab.analysis.explain.remedies import masks_between
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.path import edits
from barrierlab.path.edits import Section
from barrierlab.path.memory import ImageRange, spans_within
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.path.steps import Barrier
from barrierlab.spec.tables import Layout


class _Place:
    """A path with an empty barrier at some index, which marks the place in each frame."""

    def __init__(self, path: Path, index: int, section: Section) -> None:
        self.barrier = Barrier(barriers=(Entry(),))
        self.model = Model(edits.insert(path, index, [self.barrier], section), frames=2, merge=False)
        self.part = self.model.parts[self.barrier.id]
        self.times = [dependency.src_time for dependency in self.part.sites[0].dependencies]
        self.frame = -1 if section == "setup" else 0
        self.transitioned: set[str] = set()

    def is_across(self, pair: Pair) -> bool:
        """Whether a barrier here could protect a pair."""
        a, b, queue = pair.first.side, pair.second.side, self.part.placed.queue
        reaches = b.queue == queue or (pair.second.memory.stage_bit == scopes.HOST and not b.writes)
        between = any(pair.first.time < time < pair.second.time for time in self.times)
        return between and a.queue == queue and reaches and a.part.name not in self.transitioned

    def transitions(self, steps: set[int] | None) -> Iterator[Entry]:
        """For each image whose next access, if it is one of `steps`, expects another layout."""
        model, time = self.model, self.times[0]
        for copy in model.by_copy if not self.part.placed.inside else ():
            done: list[tuple[int, int]] = []
            for access in takewhile(lambda t: t.frame == self.frame, layouts.after(model, copy, time)):
                part, wanted = access.memory.part, layouts.expected(access)
                if not isinstance(part, ImageRange):
                    break
                if not access.memory.layout or overlaps(done, access.memory.spans):
                    continue
                whole = layouts.all_aspects(model, part)
                done += spans_within(model.path, whole)
                if wanted and (steps is None or access.step in steps) and access.memory.spans:
                    for held in layouts.held(model, copy, whole, time):
                        if not layouts.matches(part, held.layout, wanted):
                            yield self._transition(copy, held, wanted)

    def _transition(self, copy: Copy, held: layouts.LayoutRange, new: Layout) -> Entry:
        model, masks = self.model, Bits()
        spans = spans_within(model.path, held.part)
        times = self.times if self.model.path.frames_in_flight > 1 else self.times[:1]
        for time in times:
            earlier = (t for t in layouts.before(model, copy, time) if overlaps(t.memory.spans, spans))
            for access in _sources(earlier):
                masks = masks.union(_source_masks(access))
        later = (t for t in layouts.after(model, copy, times[0]) if overlaps(t.memory.spans, spans))
        for access in _through_first_write(t for t in later if not t.memory.shielded):
            if access.follows is None and access.frame == self.frame:
                masks = masks.union(Bits(0, 0, access.memory.stage_bit, int(access.memory.access)))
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
        self, transitions: list[Entry], pairs: Iterable[Pair], a: list[FrameAccess], b: list[FrameAccess]
    ) -> Barrier:
        """With nothing to protect, it lets the accesses `b` wait for the accesses `a`."""
        by_stages: dict[tuple[int, int], Bits] = {}
        for pair in pairs:
            masks = self._issued(masks_between(pair))
            by_stages[masks[0], masks[2]] = masks.union(by_stages.get((masks[0], masks[2]), masks))
        entries = [*map(entry, by_stages.values()), *transitions]
        if not entries:
            masks = Bits()
            for access in a:
                masks = masks.union(Bits(access.memory.stage_bit & scopes.DEVICE))
            for access in b:
                masks = masks.union(Bits(dst_stage=access.memory.stage_bit & scopes.DEVICE))
            entries = [entry(self._issued(masks))]
        return self.barrier.but(barriers=tuple(entries), by_region=self.part.placed.inside is not None)


def _through_first_write(accesses: Iterable[FrameAccess]) -> Iterator[FrameAccess]:
    end = None
    for access in accesses:
        if end is not None and access.time != end:
            return
        yield access
        end = access.time if access.writes else end


def _sources(earlier: Iterable[FrameAccess]) -> list[FrameAccess]:
    """The reads since the last write, which have seen it, or else that write."""
    found = list(_through_first_write(earlier))
    last_write = next((access.time for access in found if access.writes), 0)
    return [access for access in found if access.time > last_write] or found


def _source_masks(access: FrameAccess) -> Bits:
    if access.precedes is None:
        return Bits(access.memory.stage_bit, int(access.memory.access) if access.writes else 0)
    stages = 0  # it is in no stage: chain with what waits for it
    for dependency in access.precedes:
        stages |= (
            dependency.dst_site.issued.dst_stage if dependency.dst_site and dependency.dst_site.issued else 0
        )
    waited = access.memory.role == Operation.SCANOUT
    return Bits(scopes.ALL_COMMANDS if stages & scopes.ALL_AS_DESTINATION and not waited else stages)


def barrier_at(path: Path, index: int, section: Section = "steps") -> Barrier:
    """For the hazards across the place. Where there are none, for the conflicts of its two neighbours."""
    place = _Place(path, index, section)
    model, time = place.model, place.times[0]
    transitions = list(place.transitions(None))
    own = [
        t for t in model.timeline.accesses if t.frame == place.frame and t.queue == place.part.placed.queue
    ]
    last = next((access.step for access in reversed(own) if access.time < time), None)
    following = next((access.step for access in own if access.time > time), None)
    pairs = list(filter(place.is_across, model.broken))
    if not pairs and not transitions:
        across = (pair for pair in model.all_pairs if place.is_across(pair) and not pair.frames_apart)
        pairs = [pair for pair in across if pair.first.step == last or pair.second.step == following]
    return place.filled(
        transitions, pairs, *([t for t in own if t.step == step] for step in (last, following))
    )


def barrier_between(path: Path, first: int, second: int) -> tuple[int, Barrier]:
    """The index, in the section of `second`, is before that step, or before its pass or the host's wait."""
    model = Model(path, merge=False)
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
    firsts = {first, *(part.placed.id for part in whole[-1:])}  # a pass's writes end in its store ops
    earlier = [access for step in firsts for access in place.model.by_step.get(step, ())]
    later = [access for step in steps for access in place.model.by_step.get(step, ())]
    pairs = [
        Pair(a, b, (0, 0))
        for a in earlier
        for b in later
        if a.copy == b.copy and (a.writes or b.writes) and overlaps(a.memory.spans, b.memory.spans)
    ]
    pairs = [pair for pair in pairs if place.is_across(pair)]
    pairs = [pair for pair in pairs if not pair.frames_apart] or pairs
    ends = (
        [access for access in accesses if access.step == step]
        for accesses, step in ((earlier, first), (later, second))
    )
    return index, place.filled(transitions, pairs, *ends)
