"""Describes dynamic rendering and render pass objects in one form."""

from dataclasses import dataclass
from typing import NamedTuple

from barrierlab.path.commands.passes import Subpass, SubpassDependency, Target
from barrierlab.path.memory import ImageRange, image_of, image_range
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.path.steps import BeginRendering, BeginRenderPass
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.tables import Layout


@dataclass(frozen=True)
class Slot:
    """One attachment. The resolve target of dynamic rendering has no load or store op."""

    part: ImageRange
    load: LoadOp | None
    store: StoreOp | None
    stencil_load: LoadOp | None
    stencil_store: StoreOp | None
    initial_layout: Layout
    final_layout: Layout

    def load_op(self, aspect: Aspect) -> LoadOp | None:
        return self.stencil_load if aspect == Aspect.STENCIL else self.load

    def store_op(self, aspect: Aspect) -> StoreOp | None:
        return self.stencil_store if aspect == Aspect.STENCIL else self.store


class Bound(NamedTuple):
    """A subpass's use of the slot with this index."""

    slot: int
    layout: Layout


@dataclass(frozen=True)
class Phase:
    """One subpass. `resolve` holds (source, target) pairs. `depth` and `stencil` may share a slot."""

    input: tuple[Bound, ...] = ()
    color: tuple[Bound, ...] = ()
    resolve: tuple[tuple[Bound, Bound], ...] = ()
    depth: Bound | None = None
    stencil: Bound | None = None

    @property
    def bound(self) -> tuple[Bound, ...]:
        targets = (target for _, target in self.resolve)
        return (*self.input, *self.color, *targets, *(b for b in (self.depth, self.stencil) if b))

    def layout_of(self, slot: int) -> Layout | None:
        return next((bound.layout for bound in self.bound if bound.slot == slot), None)


@dataclass(eq=False)
class Pass:
    begin: BeginRendering | BeginRenderPass
    slots: tuple[Slot, ...]
    phases: tuple[Phase, ...]
    dependencies: tuple[SubpassDependency, ...]
    area: tuple[int, int]  # the render area: the largest that every attachment covers
    unmatched: tuple[Ref, ...] = ()  # subpass references that name no attachment

    @property
    def dynamic(self) -> bool:
        return isinstance(self.begin, BeginRendering)

    @property
    def layers(self) -> int:
        return min((slot.part.layers for slot in self.slots), default=1)

    def references(self) -> list[Ref]:
        """Its attachments, as the path names them."""
        if isinstance(self.begin, BeginRenderPass):
            return list(self.begin.attachments)
        targets = filter(None, (*self.begin.color, self.begin.depth, self.begin.stencil))
        return [ref for target in targets for ref in (target, target.resolve) if ref]

    def users(self, slot: int) -> list[int]:
        """The subpasses that use a slot, in order."""
        return [n for n, phase in enumerate(self.phases) if phase.layout_of(slot) is not None]


_AREA_WITHOUT_ATTACHMENTS = (64, 64)


def attachment_range(path: Path, ref: Ref) -> ImageRange:
    """An attachment is one mip, so without `mip` it is mip 0."""
    part = image_range(path, ref)
    return part if ref.mips else part._replace(mips=1)


def slot_named(slots: tuple[Slot, ...], ref: Ref) -> int | None:
    for index, slot in enumerate(slots):
        part = slot.part
        if part.name == ref.name and ref.mip in (None, part.mip) and ref.layer in (None, part.layer):
            return index
    return None


def _attachment_layout(part: ImageRange) -> Layout:
    is_color = part.aspects == Aspect.COLOR
    return Layout.COLOR_ATTACHMENT_OPTIMAL if is_color else Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL


def _dynamic(path: Path, begin: BeginRendering) -> tuple[list[Slot], list[Phase], list[Ref]]:
    slots: list[Slot] = []
    resolves: list[tuple[Bound, Bound]] = []

    def add(ref: Ref, aspect: Aspect, load: LoadOp | None, store: StoreOp | None) -> Bound:
        part = attachment_range(path, ref)._replace(aspects=aspect)
        layout = ref.layout or _attachment_layout(part)
        slots.append(Slot(part, load, store, load, store, layout, layout))
        return Bound(len(slots) - 1, layout)

    def bind(target: Target, aspect: Aspect) -> Bound:
        bound = add(target, aspect, target.load, target.store)
        if target.resolve:
            resolves.append((bound, add(target.resolve, aspect, None, None)))
        return bound

    color = tuple(bind(target, Aspect.COLOR) for target in begin.color)
    depth = bind(begin.depth, Aspect.DEPTH) if begin.depth else None
    stencil = bind(begin.stencil, Aspect.STENCIL) if begin.stencil else None
    return slots, [Phase((), color, tuple(resolves), depth, stencil)], []


def _object(path: Path, begin: BeginRenderPass) -> tuple[list[Slot], list[Phase], list[Ref]]:
    # Transitions reach only the layers that the framebuffer has: #renderpass-layout-transitions.
    layers = min((attachment_range(path, a).layers for a in begin.attachments), default=1)

    def slot(index: int, final: Layout) -> Slot:
        a = begin.attachments[index]
        part = attachment_range(path, a)._replace(layers=layers)
        return Slot(part, a.load, a.store, a.stencil_load, a.stencil_store, a.initial_layout, final)

    slots = tuple(slot(index, Layout.GENERAL) for index in range(len(begin.attachments)))
    unmatched: list[Ref] = []

    def bind(refs: tuple[Ref, ...], usual: Layout | None = None) -> tuple[Bound, ...]:
        found = [(slot_named(slots, ref), ref) for ref in refs]
        unmatched.extend(ref for index, ref in found if index is None)
        return tuple(
            Bound(index, ref.layout or usual or _attachment_layout(slots[index].part))
            for index, ref in found
            if index is not None
        )

    def phase(subpass: Subpass) -> Phase:
        color = bind(subpass.color)
        tested = next(iter(bind((subpass.depth,) if subpass.depth else ())), None)
        has = slots[tested.slot].part.aspects if tested else Aspect.NONE
        return Phase(
            bind(subpass.input, Layout.SHADER_READ_ONLY_OPTIMAL),
            color,
            tuple(zip(color, bind(subpass.resolve), strict=False)),
            tested if has != Aspect.STENCIL else None,
            tested if has & Aspect.STENCIL else None,
        )

    plain = [Ref(name=a.name, mip=a.mip, layer=a.layer) for a in begin.attachments]
    colors = tuple(ref for ref, s in zip(plain, slots, strict=True) if s.part.aspects == Aspect.COLOR)
    whole = Subpass(color=colors, depth=next((ref for ref in plain if ref not in colors), None))
    phases = [phase(subpass) for subpass in begin.subpasses or (whole,)]

    def final(index: int) -> Layout:
        last = next(filter(None, (p.layout_of(index) for p in reversed(phases))), Layout.GENERAL)
        return begin.attachments[index].final_layout or last

    return [slot(index, final(index)) for index in range(len(slots))], phases, unmatched


def describe_pass(path: Path, begin: BeginRendering | BeginRenderPass) -> Pass:
    slots, phases, unmatched = (
        _dynamic(path, begin) if isinstance(begin, BeginRendering) else _object(path, begin)
    )
    images = [image_of(path, slot.part.name) for slot in slots]
    extents = [image.mip_extent(slot.part.mip) for image, slot in zip(images, slots, strict=True)]
    area = (min(w for w, _ in extents), min(h for _, h in extents)) if slots else _AREA_WITHOUT_ATTACHMENTS
    dependencies = begin.dependencies if isinstance(begin, BeginRenderPass) else ()
    return Pass(begin, tuple(slots), tuple(phases), dependencies, area, tuple(unmatched))
