"""Finds out whether discarded contents reach the bytes that are read back.

Analysis takes a write to cover all that it names. Points, a depth test or a step's own GLSL may cover less,
and what a DONT_CARE load op or a transition from UNDEFINED discarded then shows through. So the reference
runs twice, with different values filled in under each such write. It stands only if both runs agree.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from barrierlab.analysis import validity
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Kind
from barrierlab.lowering import contents, transfers
from barrierlab.lowering.barriers import FULL_BARRIER
from barrierlab.lowering.guards import Guards
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.rendering import clear_attachments
from barrierlab.lowering.shaders.launch import draws_points
from barrierlab.lowering.values import Call, Struct
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.glsl import named_shaders
from barrierlab.path.memory import BufferRange, ImageRange, Region, image_of
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.tables import Layout

# A colour, and a word for buffers and integer images. The words are small, as they may become a count.
VALUES = (((0.0,) * 4, contents.SMALL_POISON), ((1.0,) * 4, contents.SMALL_INITIAL))


class Exposed(NamedTuple):
    """Discarded contents under a write that may not cover them."""

    writer: int  # a step's id
    part: Region
    filled_at: int  # the id of a step that begins a subpass, a pass or the write itself
    attachment: int | None = None  # its index among the subpass's colour attachments; None for storage


def _covers(path: Path, step: ops.Step) -> bool:
    if not isinstance(step, ops.Draw) or step.unwritten or step.predicate:
        return False
    return not (named_shaders(step) or draws_points(path, step) or step.depth or step.stencil)


def _attachments(path: Path, stream: Stream) -> Iterator[Exposed]:
    """Analysis itself reports further layers, and depth and stencil, which a draw reads before it writes."""
    first_draws = {(p.inside, p.subpass): p for p, _ in reversed(stream) if p.step.in_pass}
    for placed, _ in stream:
        inside, phase = placed.inside, placed.phase
        if not (inside and phase) or not (
            placed.step is inside.begin or type(placed.step) is ops.NextSubpass
        ):
            continue
        draw = first_draws.get((inside, placed.subpass))
        for index, bound in enumerate(phase.color if draw is None or not _covers(path, draw.step) else ()):
            slot = inside.slots[bound.slot]
            is_lost = slot.load == LoadOp.DONT_CARE or (
                slot.load == LoadOp.NONE and slot.store == StoreOp.STORE
            )
            if is_lost and inside.users(bound.slot)[0] == placed.subpass:
                yield Exposed((draw or placed).step.id, slot.part, placed.id, index)


def _partial_stores(placed: Placed, found: Sequence[MemoryAccess]) -> list[MemoryAccess]:
    """Only a generated compute shader is sure to store to every element."""
    stores = [use for use in found if use.writes and use.role == Role.STORAGE]
    return stores if stores and (placed.inside or named_shaders(placed.step)) else []


def _storage(path: Path, setup: Stream, frame: Stream) -> Iterator[Exposed]:
    """Asks analysis which of these stores would meet undefined contents, if they read them first."""

    def reading(stream: Stream) -> Stream:
        return [(p, (*(replace(u, writes=False) for u in _partial_stores(p, f)), *f)) for p, f in stream]

    stores = [(placed, use) for placed, found in (*setup, *frame) for use in _partial_stores(placed, found)]
    findings = validity.of_contents(path, (reading(setup), reading(frame))) if stores else []
    undefined = {(f.second, f.resource) for f in findings if f.kind == Kind.UNDEFINED}
    for placed, use in stores:
        if (placed.id, use.part.name) in undefined:
            yield Exposed(placed.id, use.part, (placed.inside.begin if placed.inside else placed.step).id)


def exposed(compiled: Frame) -> list[Exposed]:
    """The path is valid, and reads nothing that analysis knows to be undefined."""
    path, (setup, frame) = compiled.path, compiled.streams
    return [*_attachments(path, [*setup, *frame]), *_storage(path, setup, frame)]


@dataclass
class Filler:
    """The calls that put one of `VALUES` in place of discarded contents, in a serialized path."""

    places: Sequence[Exposed]
    color: tuple[float, ...]
    word: int

    def __post_init__(self) -> None:
        self._at = defaultdict[int, list[Exposed]](list)
        for each in self.places:
            self._at[each.filled_at].append(each)

    def _value(self, path: Path, part: ImageRange) -> Struct:
        return transfers.color_value(image_of(path, part.name).format, self.color, self.word)

    def before(self, objects: Objects, guards: Guards, placed: Placed) -> Iterator[Call]:
        for part in (each.part for each in self._at[placed.id] if each.attachment is None):
            target = objects.resource(part.name)
            if isinstance(part, ImageRange):
                yield transfers.clear(
                    objects.path, target, part, Layout.GENERAL, self._value(objects.path, part)
                )
            elif part.size >= 4:
                words = BufferRange(part.name, part.offset, part.size & ~3)
                guard = guards.get(part.name)
                yield transfers.fill(target, words, guard.word(self.word) if guard else self.word)
            yield FULL_BARRIER

    def after(self, objects: Objects, placed: Placed) -> Iterator[Call]:
        for each in (each for each in self._at[placed.id] if each.attachment is not None):
            inside, part = placed.inside, each.part
            assert inside and isinstance(part, ImageRange) and each.attachment is not None
            value = Aspect.COLOR, each.attachment, self._value(objects.path, part)
            yield clear_attachments([value], inside.box, 0, 1 if inside.view_mask else inside.layers)
