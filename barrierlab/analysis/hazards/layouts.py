"""Looks up the layout that an image is in at some time, and the one that its next access expects."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import Copy, FrameAccess, Span
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.validity.layouts import generic
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import ImageRange, image_of, spans_within
from barrierlab.path.parts import Ref
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Layout


class LayoutRange(NamedTuple):
    part: ImageRange
    layout: Layout
    setter: FrameAccess | None  # the transition that led there


def matches(part: ImageRange, a: Layout, b: Layout) -> bool:
    return all(generic(a, aspect) == generic(b, aspect) for aspect in bits(part.aspects))


def expected(access: FrameAccess) -> Layout | None:
    """The layout that an access must find. A transition from UNDEFINED takes any."""
    if access.memory.role == Operation.ACQUIRE:  # it repeats the transition of its release
        return access.memory.layout
    layout = access.memory.old_layout or access.memory.layout
    return None if layout == Layout.UNDEFINED else layout


def nearest(accesses: Iterable[FrameAccess], spans: Iterable[Span]) -> Iterator[FrameAccess | None]:
    """The first of the accesses on each cell of the spans, and None if some cell has none."""
    left = list(spans)
    for access in accesses:
        if overlaps(left, access.memory.spans):
            yield access
            for start, end in access.memory.spans:
                cut = (((lo, min(hi, start)), (max(lo, end), hi)) for lo, hi in left)
                left = [(lo, hi) for halves in cut for lo, hi in halves if lo < hi]
            if not left:
                return
    yield None


def before(model: Model, copy: Copy, time: int) -> Iterator[FrameAccess]:
    accesses = model.by_copy.get(copy, [])
    end = bisect_left(accesses, time, key=lambda access: access.time)
    return (accesses[n] for n in range(end - 1, -1, -1))


def after(model: Model, copy: Copy, time: int) -> Iterator[FrameAccess]:
    accesses = model.by_copy.get(copy, [])
    return (accesses[n] for n in range(bisect_right(accesses, time, key=lambda t: t.time), len(accesses)))


def last_destroyed(model: Model, copy: Copy, time: int) -> int:
    """When an alias last took an image's layout before `time`, or 0."""
    times = model.destroyed_at(copy)
    return times[at - 1] if (at := bisect_left(times, time)) else 0


def held(
    model: Model, copy: Copy, part: ImageRange, time: int, reach: int | None = None
) -> list[LayoutRange]:
    """A range in as few pieces as have one layout each, just before `time`.

    `reach` limits how many accesses are looked at, for a caller to whom a guess is good enough.
    """
    image, part = image_of(model.path, part.name), part._replace(box=None)
    lost = last_destroyed(model, copy, time)
    accesses = takewhile(lambda access: access.time > lost, islice(before(model, copy, time), reach))
    transitions = (access for access in accesses if access.memory.old_layout)
    first = Layout.UNDEFINED if lost else image.layout
    setters = list(nearest(transitions, spans_within(model.path, part)))
    layouts = [setter.memory.layout or first if setter else first for setter in setters]
    if len(set(layouts)) == 1:
        return [LayoutRange(part, layouts[0], setters[0])]
    if part.mips > 1:
        pieces = [mip for mip in part.each_mip() if mip.mip < image.mips]
    elif part.layers > 1:
        layers = range(part.layer, min(part.layer + part.layers, image.layers))
        pieces = [part._replace(layer=layer, layers=1) for layer in layers]
    else:
        pieces = list(part.each_aspect())
    return [found for piece in pieces for found in held(model, copy, piece, time, reach)]


def next_uses(
    model: Model, copy: Copy, part: ImageRange, time: int, reach: int | None = None
) -> list[FrameAccess]:
    """What first meets each subresource of a range after `time`."""
    accesses = (access for access in islice(after(model, copy, time), reach) if access.memory.layout)
    return list(filter(None, nearest(accesses, spans_within(model.path, part))))


def _is_partial(model: Model, access: FrameAccess) -> bool:
    """Whether a write may leave some texels of its range alone. An imported shader seldom covers them all."""
    imported_shader = access.memory.role == Role.STORAGE and not model.path.repeat
    in_doubt = access.memory.stage_bit and model.stated[access.step].in_doubt
    box = isinstance(access.memory.part, ImageRange) and access.memory.part.box
    return bool(box or access.memory.accessed or in_doubt or imported_shader)


def contents_needed(model: Model, copy: Copy, part: ImageRange, time: int) -> bool:
    """Whether something may read what a range holds at `time`, be it only the lab's readback."""
    accesses = (t for t in after(model, copy, time) if t.memory.old_layout in (None, Layout.UNDEFINED))
    # What a frame leaves that does not repeat may be read by frames that the path does not show.
    outlives = not model.path.repeat or any(ref.name == part.name for ref in model.path.readback)
    found = nearest(accesses, spans_within(model.path, part))
    return any(not access.writes or _is_partial(model, access) if access else outlives for access in found)


def ref_to(model: Model, part: ImageRange) -> Ref:
    """The shortest reference to a range. A barrier names both aspects of a depth and stencil format."""
    image = image_of(model.path, part.name)
    ref = Ref(name=part.name)
    if part.mips < image.mips:
        ref = ref.but(mip=part.mip, mips=part.mips if part.mips > 1 else None)
    if part.layers < image.layers and not image.is_3d:
        ref = ref.but(layer=part.layer, layers=part.layers if part.layers > 1 else None)
    return ref


def all_aspects(model: Model, part: ImageRange) -> ImageRange:
    """Also all the texels, and all the slices of a 3D image: what a transition takes."""
    image = image_of(model.path, part.name)
    part = part._replace(layer=0, layers=image.mip_layers(part.mip)) if image.is_3d else part
    return part._replace(aspects=aspects(image.format), box=None)
