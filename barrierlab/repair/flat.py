"""Takes a path's synchronization away, so that its work can run serialized in any order.

Every image stays in GENERAL, but for the passes in which it is a feedback loop. The swapchain is a plain
image, and one queue runs everything.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from barrierlab.analysis.compile.schedule import signals_first
from barrierlab.analysis.compile.stream import walk
from barrierlab.path import steps as ops
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.passes import Attachment
from barrierlab.path.commands.transfers import HostCopy, HostTransition
from barrierlab.path.memory import image_of
from barrierlab.path.mentions import mentions, with_value
from barrierlab.path.model import COPY_MARK, SWAPCHAIN, Buffer, Image, Path
from barrierlab.path.parts import FULL, Entry, Ref
from barrierlab.path.records import Model
from barrierlab.repair.serial import serialized
from barrierlab.spec.formats import can_clear
from barrierlab.spec.tables import Layout

M = TypeVar("M", bound=Model)

SETUP = -1
_LOOP = Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT
_DISCARDED = 0xFFFF00FF  # magenta
# Every other step is work, which must run.
_ONLY_ORDERS = HostTransition | ops.WITH_ENTRIES | ops.ResetEvent | ops.HostStep


class Unit(NamedTuple):
    """What moves as one: a command, a host write or a whole pass."""

    frame: int
    steps: tuple[ops.Step, ...]

    def holds(self, step: int | None, frame: int) -> bool:
        return frame == self.frame and any(own.id == step for own in self.steps)


def units(path: Path, frames: int, discarding: int | None = None) -> list[Unit]:
    """In an order that is legal. The barrier `discarding` stays, as clears for what it discards."""

    def of(steps: Sequence[ops.Step]) -> Iterator[tuple[ops.Step, ...]]:
        inside: list[ops.Step] = []
        for placed in signals_first(path, walk(path, steps)):
            step = placed.step
            if placed.inside and step.recorded:
                inside.append(step)
                if placed.ends_pass:
                    yield tuple(inside)
                    inside = []
            elif not isinstance(step, _ONLY_ORDERS | ops.HostRead):
                yield (step,)
            elif isinstance(step, ops.Barrier) and step.id == discarding:
                lost = (
                    e.resource for e in step.barriers if e.transitions and e.old_layout == Layout.UNDEFINED
                )
                clears = tuple(
                    ops.ClearImage(id=step.id, dst=ref, value=_DISCARDED)
                    for ref in lost
                    if ref and can_clear(image_of(path, ref.name).format)
                )
                yield clears or (step.but(barriers=()),)

    frame = list(of(path.steps))
    return [
        *(Unit(SETUP, steps) for steps in of(path.setup)),
        *(Unit(n, s) for n in range(frames) for s in frame),
    ]


def copy_name(path: Path, name: str, frame: int) -> str:
    resource = path.resource(name)
    has_copies = resource.per_frame or (isinstance(resource, Image) and resource.swapchain)
    return f"{name[:190]}{COPY_MARK}{max(frame, 0) % path.frames_in_flight}" if has_copies else name


def _general(path: Path, model: M, frame: int, looped: Collection[str]) -> M:
    for keys, _, name, ref in list(mentions(model)):
        if ref is None:
            continue
        new = ref.but(name=copy_name(path, name, frame))
        layout = _LOOP if name in looped else Layout.GENERAL
        if isinstance(new, Attachment):
            takes_over = new.may_alias and new.initial_layout == Layout.UNDEFINED
            new = new.but(initial_layout=Layout.UNDEFINED if takes_over else layout, final_layout=layout)
            new = new.but(stencil_initial_layout=None, stencil_final_layout=None)
        elif name not in path.buffers and not isinstance(model, Entry):
            new = new.but(layout=layout)
        model = with_value(model, keys, new)
    return model


def _steps(path: Path, unit: Unit) -> Iterator[ops.Step]:
    begin = unit.steps[0] if isinstance(unit.steps[0], ops.BeginRendering | ops.BeginRenderPass) else ()
    looped = dict.fromkeys(m.name for m in mentions(begin) if m.ref and m.ref.layout == _LOOP)

    def transitions(old: Layout, new: Layout) -> Iterator[ops.Step]:
        for ref in (Ref(name=copy_name(path, name, unit.frame)) for name in looped):
            yield ops.Barrier(barriers=(FULL.but(resource=ref, old_layout=old, new_layout=new),))

    yield from transitions(Layout.GENERAL, _LOOP)
    for step in unit.steps:
        if isinstance(step, ops.HostWrite | HostCopy):
            yield ops.Submit()
        if isinstance(step, ops.Barrier):
            entries = []
            for entry in step.barriers:
                layout = _LOOP if entry.resource and entry.resource.name in looped else Layout.GENERAL
                same = entry.but(old_layout=layout, new_layout=layout) if entry.resource else entry
                entries.append(_general(path, same, unit.frame, looped))
            yield step.but(id=ops.new_id(), barriers=tuple(entries))
        else:
            yield _general(path, step, unit.frame, looped).but(id=ops.new_id())
    yield from transitions(_LOOP, Layout.GENERAL)


def _with_layouts(path: Path, aliasing: Aliasing, order: Sequence[Unit]) -> Iterator[ops.Step]:
    """An image loses its layout when an alias is used, and so gets it again before its own next use."""
    laid_out = [name for name, image in path.images.items() if image.layout != Layout.UNDEFINED]
    intact = {copy_name(path, name, frame) for name in laid_out for frame in range(path.frames_in_flight)}
    for unit in order:
        named = [m.name for m in mentions(unit.steps) if m.ref and aliasing.rivals(m.name)]
        for name in reversed(dict.fromkeys(reversed(named))):  # the last that a pass names stays intact
            own = copy_name(path, aliasing.space(name), unit.frame)
            if name in path.images and own not in intact:
                yield ops.Barrier(barriers=(FULL.but(resource=Ref(name=own), new_layout=Layout.GENERAL),))
                intact.add(own)
            intact -= {copy_name(path, aliasing.space(rival), unit.frame) for rival in aliasing.rivals(name)}
        yield from _steps(path, unit)


def _copy(path: Path, aliasing: Aliasing, name: str, frame: int) -> Buffer | Image:
    """Initial contents for an image that had none would destroy those of its aliases."""
    resource = path.resource(name)
    memory = resource.memory and resource.memory[:190] + copy_name(path, name, frame).removeprefix(name[:190])
    resource = resource.but(per_frame=False, usage=None, memory=memory)
    if isinstance(resource, Buffer):
        below = (ref.but(name=copy_name(path, ref.name, frame)) for ref in resource.bottom_levels)
        return resource.but(bottom_levels=tuple(below))
    starts_lost = resource.layout == Layout.UNDEFINED and aliasing.rivals(name)
    return resource.but(layout=Layout.UNDEFINED if starts_lost else Layout.GENERAL, swapchain=None)


def flattened(path: Path, order: Sequence[Unit], frames: int) -> Path:
    """One frame that runs the units one after another, and reads back what the last frame would."""
    aliasing = Aliasing(path)
    copies = {
        copy_name(path, name, frame): _copy(path, aliasing, name, frame)
        for name in (*path.buffers, *path.images, SWAPCHAIN)
        for frame in range(frames)
    }
    flat = Path(
        repeat=False,
        hash_basis=path.hash_basis,
    ).but(
        steps=tuple(_with_layouts(path, aliasing, order)),
        readback=tuple(ref.but(name=copy_name(path, ref.name, frames - 1)) for ref in path.readback),
        buffers={name: each for name, each in copies.items() if isinstance(each, Buffer)},
        images={name: each for name, each in copies.items() if isinstance(each, Image)},
        features=path.features,
        shaders=path.shaders,
        folder=path.folder,
    )
    return serialized(flat)
