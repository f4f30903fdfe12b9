"""New steps that make sense where they are put, with whatever they need declared."""

from collections.abc import Callable, Container, Iterable, Iterator
from itertools import count
from types import UnionType
from typing import Any, TypeVar

from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Group
from barrierlab.path.commands.passes import Attachment, ClearAttachments, Target
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure, StructureCommand
from barrierlab.path.commands.shaders import Drawn
from barrierlab.path.commands.synchronization import HostResetEvent, HostSetEvent, HostSignal
from barrierlab.path.commands.transfers import HostTransition
from barrierlab.path.edits import Section, Table, insert
from barrierlab.path.memory import image_of
from barrierlab.path.mentions import mentions
from barrierlab.path.model import SWAPCHAIN, Buffer, Image, Path, Queue, Semaphore
from barrierlab.path.outputs import follow_outputs, targets, written_names
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.path.resources import SWAPCHAIN_FORMAT
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Format, Layout, Stage

S = TypeVar("S", bound=ops.Step)
Declaration = Buffer | Image | Semaphore | Queue

_BEGINS = ops.BeginRendering | ops.BeginRenderPass
_ENDS = ops.EndRendering | ops.EndRenderPass
_SETS = ops.SetEvent | HostSetEvent
_FROM_HOST = Entry(src_stage=Stage.HOST, dst_stage=Stage.ALL_COMMANDS)

NEW: dict[Table, Declaration] = {
    "buffers": Buffer(size=1024),
    "images": Image(extent=(256, 256)),
    "semaphores": Semaphore(),
    "queues": Queue(family="compute"),
}


def unused(stem: str, taken: Container[str]) -> str:
    return next(name for n in count(1) if (name := stem if n == 1 else f"{stem}{n}") not in taken)


def taken_names(path: Path, table: Table) -> set[str]:
    if table in ("buffers", "images"):
        return {*path.buffers, *path.images, SWAPCHAIN}
    return set(path.queue_names if table == "queues" else path.semaphores)


def is_color(image: Image) -> bool:
    return aspects(image.format) == Aspect.COLOR


def fitting_index(path: Path, section: Section, index: int, kinds: Iterable[type[ops.Step]]) -> int:
    """`index`, or the place behind the pass there if a step of one of these kinds cannot stand in a pass."""
    within = (ops.Barrier, ops.NextSubpass, ops.EndRendering, ops.EndRenderPass)
    if (
        all(kind.in_pass or kind.anywhere or kind in within for kind in kinds)
        or not Place(path, section, index).in_pass
    ):
        return index
    steps = getattr(path, section)
    ends = (at for at in range(index, len(steps)) if isinstance(steps[at], _ENDS) and not steps[at].disabled)
    return next(ends, index - 1) + 1


class Place:
    """A place in the stream. It picks names that suit it, and declares them in `path` where none does."""

    def __init__(self, path: Path, section: Section, index: int) -> None:
        self.path, self.section = path, section
        self.before: list[ops.Step] = [step for step in getattr(path, section)[:index] if not step.disabled]

    def last(self, kind: type[S] | UnionType) -> S | None:
        return next((step for step in reversed(self.before) if isinstance(step, kind)), None)

    def _open(self, begins: Any, ends: Any) -> bool:
        return isinstance(self.last(begins | ends), begins)

    @property
    def in_pass(self) -> bool:
        return self._open(_BEGINS, _ENDS)

    def attachments(self) -> list[Ref]:
        """Those of the pass that is open here."""
        begins = (step for step in reversed(self.before) if isinstance(step, _BEGINS))
        return targets(next(begins)) if self.in_pass else []

    def depth_mode(self) -> str | None:
        """What a new draw does with the depth attachment of its subpass, if that has one."""
        depth: Ref | None = None
        subpass = 0
        for step in reversed(self.before if self.in_pass else ()):
            subpass += isinstance(step, ops.NextSubpass)
            if isinstance(step, ops.BeginRendering):
                depth = step.depth
            elif isinstance(step, ops.BeginRenderPass) and step.subpasses:
                depth = step.subpasses[subpass].depth if subpass < len(step.subpasses) else None
            elif isinstance(step, ops.BeginRenderPass):
                depth = next((ref for ref in step.attachments if self._has_depth(ref)), None)
            if isinstance(step, _BEGINS):
                break
        if depth is None or not self._has_depth(depth):
            return None
        read_only = depth.layout and "READ_ONLY" in depth.layout and "DEPTH_ATTACHMENT" not in depth.layout
        return "test" if read_only else "write"

    def _has_depth(self, ref: Ref) -> bool:
        image = self.path.image(ref.name)
        return bool(image and aspects(image.format) & Aspect.DEPTH)

    def next_mip(self) -> tuple[Ref, Ref] | None:
        """The mip that was written last and the one below it, if its image has one."""
        last = next((ref for step in reversed(self.before) for ref in targets(step)), None)
        image = self.path.images.get(last.name) if last else None
        if not last or not image or not is_color(image):
            return None
        mip = (last.mip or 0) + (last.mips or 1) - 1
        return (
            (Ref(name=last.name, mip=mip), Ref(name=last.name, mip=mip + 1)) if mip + 1 < image.mips else None
        )

    def declare(self, table: Table, stem: str, **fields: Any) -> str:
        name = unused(stem, taken_names(self.path, table))
        self.path = self.path.but(**{table: {**getattr(self.path, table), name: NEW[table].but(**fields)}})
        return name

    def _written(self) -> Iterator[str]:
        """The latest first."""
        for step in reversed(self.before):
            yield from (ref.name for ref in targets(step))

    def _fitting(self, table: Table, fits: Callable[[Any], bool], avoid: Container[str]) -> dict[str, None]:
        once = self.section == "setup"
        commands = (step for step in self.path.all_steps if isinstance(step, StructureCommand))
        opaque = {
            m.name for step in commands for m in mentions(step) if m.keys[0] in ("src", "dst", "scratch")
        }
        return {
            name: None
            for name, declared in getattr(self.path, table).items()
            if name not in avoid
            and name not in opaque
            and fits(declared)
            and not (once and declared.per_frame)
            if not getattr(declared, "swapchain", None)
        }

    def source(
        self, table: Table, fits: Callable[[Any], bool] = bool, avoid: Container[str] = (), **fields: Any
    ) -> Ref:
        """What was written last, else anything that fits."""
        names = self._fitting(table, fits, avoid)
        name = next((n for n in self._written() if n in names), None) or next(iter(names), None)
        return Ref(name=name or self.declare(table, fields.pop("stem", table[:-1]), **fields))

    def target(
        self, table: Table, fits: Callable[[Any], bool] = bool, avoid: Container[str] = (), **fields: Any
    ) -> Ref:
        """Something that fits and that nothing has written yet."""
        written = written_names(self.before)
        name = next((n for n in self._fitting(table, fits, avoid) if n not in written), None)
        return Ref(name=name or self.declare(table, fields.pop("stem", table[:-1]), **fields))

    def color_target(self, avoid: Container[str] = ()) -> str:
        acquire = self.last(ops.Acquire)
        if acquire and self._open(ops.Acquire, ops.Present) and acquire.image.name not in avoid:
            return acquire.image.name
        return self.target("images", is_color, avoid, layout=Layout.COLOR_ATTACHMENT_OPTIMAL).name

    def depth_target(self, aspect: Aspect) -> str:
        names = self._fitting("images", lambda image: bool(aspects(image.format) & aspect), ())
        format = Format.D32_SFLOAT if aspect == Aspect.DEPTH else Format.D32_SFLOAT_S8_UINT
        layout = Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL
        return next(iter(names), None) or self.declare("images", "depth", format=format, layout=layout)

    def pending_signals(self) -> list[str]:
        """The binary semaphores that are signalled here, with no wait for them yet."""
        pending: dict[str, None] = {}
        for step in self.before:
            for mention in () if step.recorded else mentions(step):
                if mention.kind == "semaphore" and self.path.semaphores[mention.name].type == "binary":
                    if mention.keys[0] == "signal":
                        pending[mention.name] = None
                    else:
                        pending.pop(mention.name, None)
        return list(pending)

    def free_semaphore(self, stem: str, **fields: Any) -> str:
        used = {m.name for s in self.path.all_steps if not s.recorded for m in mentions(s)}
        wanted = NEW["semaphores"].but(**fields)
        free = (name for name, kind in self.path.semaphores.items() if name not in used and kind == wanted)
        return next(free, None) or self.declare("semaphores", stem, **fields)

    def event(self) -> str:
        sets = (step.event for step in reversed(self.before) if isinstance(step, _SETS))
        return next(sets, "event")

    def structure(self, avoid: Container[str] = ()) -> Ref:
        """The acceleration structure that was built last, or else a buffer for one."""
        steps = (*self.path.setup, *self.before)[::-1]
        built = (
            s.dst for s in steps if isinstance(s, BuildAccelerationStructure) and s.dst.name not in avoid
        )
        return next(built, None) or Ref(name=self.declare("buffers", "structure", size=1 << 16))

    def swapchain_image(self, avoid: Container[str]) -> Ref:
        """One that was acquired here, or else an image of a new swapchain."""
        acquired = (s.image for s in self.before if isinstance(s, ops.Acquire) and s.image.name not in avoid)
        name = unused("window", taken_names(self.path, "images"))
        return next(acquired, None) or Ref(
            name=self.declare("images", name, format=SWAPCHAIN_FORMAT, swapchain=name)
        )


def _submit(at: Place) -> ops.Submit:
    """After an acquire, the usual pair of semaphores around the frame's rendering."""
    acquire = at.last(ops.Acquire)
    if acquire is None or acquire.signal is None or acquire.signal not in at.pending_signals():
        return ops.Submit()
    rendered = at.free_semaphore("rendered", per="image")
    return ops.Submit(
        wait=(SemaphoreUse(semaphore=acquire.signal, stage=Stage.COLOR_ATTACHMENT_OUTPUT),),
        signal=(SemaphoreUse(semaphore=rendered, stage=Stage.ALL_COMMANDS),),
    )


def _rendering(at: Place) -> list[ops.Step]:
    return [ops.BeginRendering(color=(Target(name=at.color_target()),)), ops.EndRendering()]


def _work(at: Place, kind: type[ops.Work]) -> ops.Step:
    if kind is ops.Blit and (mips := at.next_mip()):
        return ops.Blit(src=mips[0], dst=mips[1])
    if kind is ClearAttachments:
        colors = [ref for ref in at.attachments() if (image := at.path.image(ref.name)) and is_color(image)]
        return ClearAttachments(color=tuple(Ref(name=ref.name) for ref in colors[:1]), depth=not colors)
    if kind is HostTransition:
        return HostTransition(image=at.target("images", lambda image: image.layout == Layout.UNDEFINED))
    step = kind.new(at)
    return step.but(depth=at.depth_mode()) if isinstance(step, Drawn) else step


def _steps(at: Place, op: str) -> list[ops.Step]:
    kind = ops.OPS[op]
    if issubclass(kind, ops.Work):
        return [_work(at, kind)]
    match op:
        case "begin_rendering":
            return _rendering(at)
        case "begin_render_pass":
            name = at.color_target()
            final = Layout.PRESENT_SRC_KHR if image_of(at.path, name).swapchain else None
            attachment = Attachment(name=name, final_layout=final)
            return [ops.BeginRenderPass(attachments=(attachment,)), ops.EndRenderPass()]
        case "barrier":
            return [ops.Barrier(barriers=(Entry(),))]
        case "set_event" | "host_set_event":
            event = unused("event", {step.event for step in at.path.all_steps if isinstance(step, _SETS)})
            return [
                ops.SetEvent(event=event, barriers=(Entry(),)) if kind.recorded else HostSetEvent(event=event)
            ]
        case "host_reset_event":
            return [HostResetEvent(event=at.event())]
        case "host_signal":
            return [HostSignal(semaphore=at.free_semaphore("timeline", type="timeline"))]
        case "wait_event":
            by_host = isinstance(at.last(_SETS), HostSetEvent)  # then no set has barriers to repeat
            return [ops.WaitEvent(event=at.event(), barriers=(_FROM_HOST,) * by_host)]
        case "reset_event":
            return [ops.ResetEvent(event=at.event(), stage=Stage.ALL_COMMANDS)]
        case "submit":
            return [_submit(at)]
        case "acquire":
            return [ops.Acquire(signal=at.free_semaphore("acquired"))]
        case "present":
            image = (at.last(ops.Acquire) or ops.Acquire()).image
            return [ops.Present(image=image, wait=tuple(at.pending_signals()[-1:]))]
    return [kind.read({})]


def add_step(path: Path, op: str, index: int, section: Section = "steps") -> tuple[Path, int]:
    """The path with a new step before `index`, and its id.

    A pass gets its end, a lone draw its pass, and a use of an acceleration structure its build. A step that
    cannot stand inside a pass goes behind it.
    """
    kind = ops.OPS[op]
    index = fitting_index(path, section, index, [kind])
    if kind.in_pass and not Place(path, section, index).in_pass:
        path, index = add_step(path, "begin_rendering", index, section)[0], index + 1
    is_built = any(isinstance(step, BuildAccelerationStructure) for step in path.all_steps)
    if kind.group == Group.RAY_TRACING and kind is not BuildAccelerationStructure and not is_built:
        path, index = add_step(path, "build_acceleration_structure", index, section)[0], index + 1
    at = Place(path, section, index)
    steps = _steps(at, op)
    if at.in_pass:  # or it would cut the label's group in two
        steps = [step.but(label=at.before[-1].label) for step in steps]
    added = follow_outputs(path, insert(at.path, index, steps, section))
    return added, next(step.id for step in steps if step.op == op)
