"""Puts pasted barriers between the commands that their masks and layouts suggest."""

from functools import cache
from typing import NamedTuple

from barrierlab.analysis.regions import overlap, region
from barrierlab.importers.standins import TOUCHES, Scene, Shape, Touch, layouts_for, new_resource
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.scopes import DEVICE, WRITES, named_accesses, named_stages
from barrierlab.spec.tables import Access, Layout, Stage


class _Choice(NamedTuple):
    score: int
    touch: Touch | None


@cache
def _choose(stages: Stage, accesses: Access, shape: Shape, layout: Layout | None, write: bool) -> _Choice:
    """The access that one side of a barrier most plausibly means. A layout says more than a mask does."""
    named = named_stages(stages)
    is_specific = layout not in (None, Layout.UNDEFINED, Layout.GENERAL)
    best = _Choice(0, None)
    for touch, shapes in TOUCHES.items():
        if shape not in shapes or (is_specific and layout not in layouts_for(touch)):
            continue
        if touch.stage == Stage.RESOLVE and not touch.writes:
            continue  # it would need a multisampled image
        has_stage, has_access = bool(touch.stage & named), bool(touch.access & named_accesses(accesses))
        if is_specific or has_access or (has_stage and named != DEVICE):
            score = (
                1 + 8 * (has_stage and has_access) + 4 * has_access + 2 * has_stage + (touch.writes == write)
            )
            best = max(best, _Choice(score, touch), key=lambda choice: choice.score)
    return best


def _sides(entry: Entry, shape: Shape) -> tuple[_Choice, _Choice]:
    old, new = (
        (entry.old_layout, entry.new_layout) if entry.resource and shape != Shape.BUFFER else (None, None)
    )
    # Without a source access, the barrier follows a read, unless what it guards only reads.
    only_reads = bool(entry.dst_access) and not entry.dst_access & WRITES and not entry.transitions
    after_write = bool(entry.src_access) or only_reads or old not in (None, Layout.UNDEFINED, Layout.GENERAL)
    first = _choose(entry.src_stage, entry.src_access, shape, old, after_write)
    # After a read, only a write needs a barrier.
    wants_write = entry.transitions or not (first.touch and first.touch.writes)
    return first, _choose(entry.dst_stage, entry.dst_access, shape, new, wants_write)


def likely_shape(entry: Entry, shapes: tuple[Shape, ...]) -> Shape:
    return max(shapes, key=lambda shape: sum(side.score for side in _sides(entry, shape)))


def _shape_of(scene: Scene, name: str) -> Shape:
    if name in scene.buffers:
        return Shape.BUFFER
    return Shape.COLOR if aspects(scene.images[name].format) == Aspect.COLOR else Shape.DEPTH


def _stand_in(scene: Scene, touch: Touch | None, ref: Ref, layout: Layout) -> list[ops.Step]:
    if touch is None:
        return []
    steps = scene.commands(touch, ref, None if ref.name in scene.buffers else layout)
    return [step.but(assumed=True) for step in steps]


def surrounded(scene: Scene, calls: tuple[ops.Barrier, ...]) -> list[ops.Step]:
    """Declares in `scene` what the stand-ins need. An image starts in the layout that its first one uses."""
    steps: list[ops.Step] = []
    host_reads: list[ops.Step] = []
    touched: list[Ref] = []
    declared = scene.path([])
    for call in calls:
        after: list[ops.Step] = []
        for entry in call.barriers:
            ref, old, new = entry.resource, entry.old_layout, entry.new_layout
            if ref is None:
                old = new = Layout.GENERAL
                ref = scene.declare("data", new_resource(likely_shape(entry, tuple(Shape)), old))
            first, second = (side.touch for side in _sides(entry, _shape_of(scene, ref.name)))
            if not (entry.resource and _is_touched(declared, ref, touched)):
                if first and ref.name in scene.images and old == Layout.UNDEFINED:
                    # A barrier from UNDEFINED leaves open what layout the image was really in.
                    image = scene.images[ref.name]
                    old = layouts_for(first)[0] if image.layout == Layout.UNDEFINED else image.layout
                    scene.images[ref.name] = image.but(layout=old)
                    first = first if old in layouts_for(first) else None
                    new = new if entry.transitions else old
                steps += _stand_in(scene, first, ref, old)
            if ref.name in scene.buffers or new not in (Layout.UNDEFINED, Layout.PREINITIALIZED):
                is_host = second is not None and second.stage == Stage.HOST
                (host_reads if is_host else after).extend(_stand_in(scene, second, ref, new))
            touched += [ref] if entry.resource else []
        steps += [call, *after]
    return [*steps, ops.Submit(), ops.HostWait(), *host_reads] if host_reads else steps


def _is_touched(path: Path, ref: Ref, touched: list[Ref]) -> bool:
    return any(
        other.name == ref.name and overlap(region(path, ref), region(path, other)) for other in touched
    )
