"""The layout that an image is in at some time, and the one that its next access expects."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.acts import spans_within
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Copy, Span, Touch
from barrierlab.analysis.regions import ImageRange, image_of
from barrierlab.analysis.validity.layouts import generic
from barrierlab.path.parts import Ref
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout


class Held(NamedTuple):
    part: ImageRange
    layout: Layout
    setter: Touch | None  # the transition that led there


def matches(part: ImageRange, a: Layout, b: Layout) -> bool:
    return all(generic(a, aspect) == generic(b, aspect) for aspect in bits(part.aspects))


def expected(touch: Touch) -> Layout | None:
    """The layout that an access must find. A transition from UNDEFINED takes any."""
    if touch.side.role == Operation.ACQUIRE:  # it repeats the transition of its release
        return touch.act.layout
    layout = touch.act.old_layout or touch.act.layout
    return None if layout == Layout.UNDEFINED else layout


def overlaps(a: Iterable[Span], b: Iterable[Span]) -> bool:
    return any(lo < end and start < hi for lo, hi in a for start, end in b)


def nearest(touches: Iterable[Touch], spans: Iterable[Span]) -> Iterator[Touch | None]:
    """The first of the touches on each cell of the spans, and None if some cell has none."""
    left = list(spans)
    for touch in touches:
        if overlaps(left, touch.act.spans):
            yield touch
            for start, end in touch.act.spans:
                cut = (((lo, min(hi, start)), (max(lo, end), hi)) for lo, hi in left)
                left = [(lo, hi) for halves in cut for lo, hi in halves if lo < hi]
            if not left:
                return
    yield None


def before(model: Model, copy: Copy, time: int) -> Iterator[Touch]:
    touches = model.by_copy.get(copy, [])
    end = bisect_left(touches, time, key=lambda touch: touch.time)
    return (touches[n] for n in range(end - 1, -1, -1))


def after(model: Model, copy: Copy, time: int) -> Iterator[Touch]:
    touches = model.by_copy.get(copy, [])
    return (touches[n] for n in range(bisect_right(touches, time, key=lambda t: t.time), len(touches)))


def held(model: Model, copy: Copy, part: ImageRange, time: int, reach: int | None = None) -> list[Held]:
    """A range in as few pieces as have one layout each, just before `time`.

    `reach` limits how many accesses are looked at, for a caller to whom a guess is good enough.
    """
    image = image_of(model.path, part.name)
    transitions = (touch for touch in islice(before(model, copy, time), reach) if touch.act.old_layout)
    setters = list(nearest(transitions, spans_within(model.path, part)))
    layouts = [setter.act.layout or image.layout if setter else image.layout for setter in setters]
    if len(set(layouts)) == 1:
        return [Held(part, layouts[0], setters[0])]
    if part.mips > 1:
        pieces = [mip for mip in part.each_mip() if mip.mip < image.mips]
    elif part.layers > 1:
        layers = range(part.layer, min(part.layer + part.layers, image.layers))
        pieces = [part._replace(layer=layer, layers=1) for layer in layers]
    else:
        pieces = list(part.each_aspect())
    return [found for piece in pieces for found in held(model, copy, piece, time, reach)]


def next_uses(model: Model, copy: Copy, part: ImageRange, time: int, reach: int | None = None) -> list[Touch]:
    """What first meets each subresource of a range after `time`."""
    touches = (touch for touch in islice(after(model, copy, time), reach) if touch.act.layout)
    return list(filter(None, nearest(touches, spans_within(model.path, part))))


def contents_needed(model: Model, copy: Copy, part: ImageRange, time: int) -> bool:
    """Whether something may read what a range holds at `time`, be it only the lab's readback."""
    touches = (t for t in after(model, copy, time) if t.act.old_layout in (None, Layout.UNDEFINED))
    # What a frame leaves that does not repeat may be read by frames that the path does not show.
    outlives = not model.path.repeat or any(ref.name == part.name for ref in model.path.readback)
    found = nearest(touches, spans_within(model.path, part))
    return any(not touch.writes or touch.act.partial if touch else outlives for touch in found)


def ref_to(model: Model, part: ImageRange) -> Ref:
    """The shortest reference to a range. A barrier names both aspects of a depth and stencil format."""
    image = image_of(model.path, part.name)
    ref = Ref(name=part.name)
    if part.mips < image.mips:
        ref = ref.but(mip=part.mip, mips=part.mips if part.mips > 1 else None)
    if part.layers < image.layers:
        ref = ref.but(layer=part.layer, layers=part.layers if part.layers > 1 else None)
    return ref


def all_aspects(model: Model, part: ImageRange) -> ImageRange:
    return part._replace(aspects=aspects(image_of(model.path, part.name).format))
