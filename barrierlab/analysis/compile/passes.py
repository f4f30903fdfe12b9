"""Describes dynamic rendering and render pass objects in one form."""

from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import combinations
from operator import or_
from typing import NamedTuple

from barrierlab.path.aliasing import bytes_of
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.passes import Subpass, SubpassDependency, Target
from barrierlab.path.features import features
from barrierlab.path.memory import Box, ImageRange, extent_of, image_of, image_range, overlap, shared_spans
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.path.steps import BeginRendering, BeginRenderPass
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects, plane_format
from barrierlab.spec.tables import Format, Layout

TESTED = Aspect.DEPTH | Aspect.STENCIL
# The attachments that set the size of fragments, each with its usual layout.
RATE_LAYOUTS = {
    Role.SHADING_RATE: Layout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR,
    Role.DENSITY_MAP: Layout.FRAGMENT_DENSITY_MAP_OPTIMAL_EXT,
}


@dataclass(frozen=True)
class Slot:
    """One attachment. The resolve target of dynamic rendering has no load or store op."""

    part: ImageRange
    format: Format  # of its view
    load: LoadOp | None
    store: StoreOp | None
    stencil_load: LoadOp | None
    stencil_store: StoreOp | None
    initial_layout: Layout
    final_layout: Layout
    stencil_layouts: tuple[Layout, Layout] | None = None  # initial and final, where they are stated apart
    rate: Role | None = None  # set for a shading rate attachment or a density map, which is only read
    may_alias: bool = False
    feedback_loop: bool = False

    @property
    def kind(self) -> Aspect:
        """One plane of a multi-planar image counts as colour."""
        return self.part.aspects & TESTED or Aspect.COLOR

    def load_op(self, aspect: Aspect) -> LoadOp | None:
        return None if self.rate else self.stencil_load if aspect == Aspect.STENCIL else self.load

    def store_op(self, aspect: Aspect) -> StoreOp | None:
        return None if self.rate else self.stencil_store if aspect == Aspect.STENCIL else self.store

    def layouts(self, aspect: Aspect) -> tuple[Layout, Layout]:
        """The initial and the final one."""
        return (aspect == Aspect.STENCIL and self.stencil_layouts) or (self.initial_layout, self.final_layout)


class Bound(NamedTuple):
    """A subpass's use of the slot with this index."""

    slot: int
    layout: Layout
    stencil_layout: Layout | None = None

    def layout_of(self, aspect: Aspect) -> Layout:
        return (aspect == Aspect.STENCIL and self.stencil_layout) or self.layout


def views_of(mask: int) -> tuple[int, ...]:
    return tuple(view for view in range(mask.bit_length()) if mask >> view & 1)


@dataclass(frozen=True)
class Phase:
    """One subpass. `resolve` holds (source, target) pairs. `depth` and `stencil` may share a slot."""

    input: tuple[Bound, ...] = ()
    color: tuple[Bound, ...] = ()
    resolve: tuple[tuple[Bound, Bound], ...] = ()
    depth: Bound | None = None
    stencil: Bound | None = None
    shading_rate: Bound | None = None
    density_map: Bound | None = None
    view_mask: int = 0
    unresolved: Aspect = Aspect.NONE  # what its depth and stencil resolve leaves out
    preserve: tuple[int, ...] | None = None  # slots. Without them, all that a later subpass needs

    @cached_property
    def bound(self) -> tuple[Bound, ...]:
        targets = (target for _, target in self.resolve)
        others = self.depth, self.stencil, self.shading_rate, self.density_map
        return (*self.input, *self.color, *targets, *filter(None, others))

    @cached_property
    def views(self) -> tuple[int | None, ...]:
        """Without multiview, None stands for all layers."""
        return views_of(self.view_mask) or (None,)

    def layout_of(self, slot: int, aspect: Aspect = Aspect.NONE) -> Layout | None:
        return next((bound.layout_of(aspect) for bound in self.bound if bound.slot == slot), None)


@dataclass(eq=False)
class Pass:
    """A render pass instance, with those that resume it."""

    begin: BeginRendering | BeginRenderPass
    slots: tuple[Slot, ...]
    phases: tuple[Phase, ...]
    dependencies: tuple[SubpassDependency, ...]
    origin: tuple[int, int]
    area: tuple[int, int]  # the render area's extent
    unmatched: tuple[Ref, ...] = ()  # subpass references that name no attachment
    pauses: set[int] = field(default_factory=set)  # the ids of the steps that suspend and resume it
    suspended: bool = False  # its last part is suspended too, and nothing resumes that
    has_barriers: bool = False

    @property
    def dynamic(self) -> bool:
        return isinstance(self.begin, BeginRendering)

    @property
    def box(self) -> Box:
        return Box(*self.origin, *self.area)

    @property
    def outline(self) -> object:
        """Equal for passes that make the same accesses."""
        resumes = isinstance(self.begin, BeginRendering) and self.begin.resume
        bounds = tuple((ref.name, ref.accessed) for ref in self.references())
        return self.dynamic, self.slots, self.phases, self.origin, self.area, self.suspended, resumes, bounds

    @cached_property
    def view_mask(self) -> int:
        return reduce(or_, (phase.view_mask for phase in self.phases))

    @cached_property
    def layers(self) -> int:
        own = (slot.part.layers for slot in self.slots if not slot.rate)
        return self.view_mask.bit_length() or min(own, default=1)

    @cached_property
    def has_feedback_loop(self) -> bool:
        return any(self.loops(bound) for phase in self.phases for bound in phase.bound)

    @property
    def needs_second_version(self) -> bool:
        """Whether only vkCreateRenderPass2 can describe it."""
        return any(slot.stencil_layouts for slot in self.slots) or any(
            phase.shading_rate
            or any(bound.stencil_layout for bound in phase.bound)
            or any(source not in phase.color for source, _ in phase.resolve)
            for phase in self.phases
        )

    def loops(self, bound: Bound) -> bool:
        """Whether feedback loop is enabled for an attachment: #renderpass-feedbackloop."""
        return (
            Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT in bound[1:] or self.slots[bound.slot].feedback_loop
        )

    def references(self) -> list[Ref]:
        """Its attachments, as the path names them."""
        if isinstance(self.begin, BeginRenderPass):
            return list(self.begin.attachments)
        targets = filter(None, (*self.begin.color, self.begin.depth, self.begin.stencil))
        drawn = (ref for target in targets for ref in (target, target.resolve))
        return list(filter(None, (*drawn, self.begin.shading_rate, self.begin.density_map)))

    def users(self, slot: int, view: int | None = None) -> list[int]:
        """The subpasses that use a slot, or one view of it, in order."""
        return [
            number
            for number, phase in enumerate(self.phases)
            if phase.layout_of(slot) is not None and (view is None or phase.view_mask >> view & 1)
        ]

    def input_index(self, subpass: int, slot: int) -> int:
        """The `input_attachment_index` of a slot. Dynamic rendering has depth and stencil last."""
        phase = self.phases[subpass]
        listed = (*phase.color, phase.depth, phase.stencil) if self.dynamic else phase.input
        return [bound and bound.slot for bound in listed].index(slot)

    def preserved(self, subpass: int) -> tuple[int, ...]:
        if (stated := self.phases[subpass].preserve) is not None:
            return stated
        users = enumerate(map(self.users, range(len(self.slots))))
        return tuple(n for n, own in users if own and own[0] < subpass < own[-1] and subpass not in own)

    def unpreserved(self, subpass: int) -> list[int]:
        """The slots that lose their contents on the way to a subpass: #renderpass-attachment-contents."""
        if all(phase.preserve is None for phase in self.phases):
            return []
        edges = [(d.src, d.dst) for d in self.dependencies if type(d.src) is int and type(d.dst) is int]
        edges = [(src, dst) for src, dst in edges if src < dst <= subpass]
        found = []
        for slot in range(len(self.slots)):
            users = self.users(slot)
            holds = {n for n in range(len(self.phases)) if n in users or slot in self.preserved(n)}
            lost = set[int]()
            for src, dst in sorted(edges):
                if (src in lost and src not in users) or (src in holds and dst not in holds):
                    lost.add(dst)
            is_drawn = any(b.slot == slot for phase in self.phases for b in phase.bound[len(phase.input) :])
            found += [slot] * (is_drawn and subpass in lost and subpass in users)
        return found

    def held(self, path: Path, index: int) -> dict[int | None, ImageRange]:
        """By view, the subresources that have an attachment's layouts: #renderpass-layout-transitions."""
        slot = self.slots[index]
        part, image = slot.part, image_of(path, slot.part.name)
        if part.aspects & TESTED and not self.dynamic:
            part = part._replace(aspects=aspects(image.format))
        if image.is_3d and not self.dynamic and "maintenance9" not in features(path):
            return {None: part._replace(layer=0, layers=image.mip_layers(part.mip))}
        if slot.rate or not self.view_mask:
            return {None: part}
        return {view: part._replace(layer=part.layer + view, layers=1) for view in views_of(self.view_mask)}


def aliased_slots(path: Path, inside: Pass) -> list[tuple[int, int]]:
    """The pairs of attachments that share memory."""

    def share(a: ImageRange, b: ImageRange) -> bool:
        memory = image_of(path, a.name).memory
        if a.name == b.name or not memory or memory != image_of(path, b.name).memory:
            return overlap(a, b)
        return bool(shared_spans([bytes_of(path, a.name)], [bytes_of(path, b.name)]))

    pairs = combinations(range(len(inside.slots)), 2)
    return [(a, b) for a, b in pairs if share(inside.slots[a].part, inside.slots[b].part)]


_AREA_WITHOUT_ATTACHMENTS = (64, 64)
_Described = tuple[list[Slot], list[Phase], list[Ref]]


def attachment_range(path: Path, ref: Ref) -> ImageRange:
    """An attachment is one mip, so without `mip` it is mip 0."""
    return image_range(path, ref if ref.mips or ref.mip is not None else ref.but(mip=0))


def names(ref: Ref, part: ImageRange) -> bool:
    return part.name == ref.name and ref.mip in (None, part.mip) and ref.layer in (None, part.layer)


def slot_named(slots: tuple[Slot, ...], ref: Ref) -> int | None:
    return next((index for index, slot in enumerate(slots) if names(ref, slot.part)), None)


def _attachment_layout(part: ImageRange) -> Layout:
    is_tested = part.aspects & TESTED
    return Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL if is_tested else Layout.COLOR_ATTACHMENT_OPTIMAL


def _format(path: Path, ref: Ref) -> Format:
    return ref.format or plane_format(image_of(path, ref.name).format, ref.aspect or Aspect.NONE)


def _dynamic(path: Path, begin: BeginRendering) -> _Described:
    slots: list[Slot] = []
    resolves: list[tuple[Bound, Bound]] = []

    def add(ref: Ref, aspect: Aspect, rate: Role | None = None) -> Bound:
        is_plane = aspect == Aspect.COLOR and ref.aspect in (Aspect.PLANE_0, Aspect.PLANE_1, Aspect.PLANE_2)
        part = attachment_range(path, ref)._replace(aspects=ref.aspect if ref.aspect and is_plane else aspect)
        layout = ref.layout or (RATE_LAYOUTS[rate] if rate else _attachment_layout(part))
        own = (ref.load, ref.store, ref.feedback_loop) if isinstance(ref, Target) else (None, None, False)
        ops = own[0], own[1], own[0], own[1]
        slots.append(Slot(part, _format(path, ref), *ops, layout, layout, rate=rate, feedback_loop=own[2]))
        return Bound(len(slots) - 1, layout)

    def bind(target: Target, aspect: Aspect) -> Bound:
        bound = add(target, aspect)
        if target.resolve:
            resolves.append((bound, add(target.resolve, aspect)))
        return bound

    color = tuple(bind(target, Aspect.COLOR) for target in begin.color)
    depth = bind(begin.depth, Aspect.DEPTH) if begin.depth else None
    stencil = bind(begin.stencil, Aspect.STENCIL) if begin.stencil else None
    rate = add(begin.shading_rate, Aspect.COLOR, Role.SHADING_RATE) if begin.shading_rate else None
    density = add(begin.density_map, Aspect.COLOR, Role.DENSITY_MAP) if begin.density_map else None
    return slots, [Phase((), color, tuple(resolves), depth, stencil, rate, density, begin.view_mask)], []


def _object_slots(path: Path, begin: BeginRenderPass) -> tuple[Slot, ...]:
    """Still without their final layouts. A framebuffer has only the layers that all attachments have."""
    rates = [(subpass.shading_rate, Role.SHADING_RATE) for subpass in begin.subpasses]
    rates.append((begin.density_map, Role.DENSITY_MAP))
    slots = []
    for a in begin.attachments:
        part, ops = attachment_range(path, a), (a.load, a.store, a.stencil_load, a.stencil_store)
        rate = next((role for ref, role in rates if ref and names(ref, part)), None)
        layouts = a.initial_layout, Layout.GENERAL
        slots.append(Slot(part, _format(path, a), *ops, *layouts, rate=rate, may_alias=a.may_alias))
    if any(subpass.view_mask for subpass in begin.subpasses):
        return tuple(slots)
    layers = min((slot.part.layers for slot in slots if not slot.rate), default=1)
    return tuple(s if s.rate else replace(s, part=s.part._replace(layers=layers)) for s in slots)


def _phase(slots: tuple[Slot, ...], subpass: Subpass, density_map: Ref | None, unmatched: list[Ref]) -> Phase:
    def indexed(*refs: Ref | None) -> list[tuple[int, Ref]]:
        found = [(slot_named(slots, ref), ref) for ref in refs if ref]
        unmatched.extend(ref for index, ref in found if index is None)
        return [(index, ref) for index, ref in found if index is not None]

    stencil_layouts = {index: ref.layout for index, ref in indexed(*subpass.stencil_layouts)}

    def bind(*refs: Ref | None, usual: Layout | None = None) -> tuple[Bound, ...]:
        return tuple(
            Bound(n, ref.layout or usual or _attachment_layout(slots[n].part), stencil_layouts.get(n))
            for n, ref in indexed(*refs)
        )

    def one(ref: Ref | None, usual: Layout | None = None) -> Bound | None:
        return next(iter(bind(ref, usual=usual)), None)

    color, tested, target = bind(*subpass.color), one(subpass.depth), one(subpass.depth_resolve)
    has = slots[tested.slot].part.aspects if tested else Aspect.NONE
    resolves = [*zip(color, bind(*subpass.resolve), strict=False)]
    resolved = subpass.depth_resolve and subpass.depth_resolve.aspect
    return Phase(
        bind(*subpass.input, usual=Layout.SHADER_READ_ONLY_OPTIMAL),
        color,
        (*resolves, (tested, target)) if tested and target else tuple(resolves),
        tested if has != Aspect.STENCIL else None,
        tested if has & Aspect.STENCIL else None,
        one(subpass.shading_rate, RATE_LAYOUTS[Role.SHADING_RATE]),
        one(density_map, RATE_LAYOUTS[Role.DENSITY_MAP]),
        subpass.view_mask,
        has & ~resolved if resolved else Aspect.NONE,
        None if subpass.preserve is None else tuple(index for index, _ in indexed(*subpass.preserve)),
    )


def _object(path: Path, begin: BeginRenderPass) -> _Described:
    slots, unmatched = _object_slots(path, begin), list[Ref]()
    subpasses = begin.subpasses
    if not subpasses:
        pairs = zip(begin.attachments, slots, strict=True)
        plain = {Ref(name=a.name, mip=a.mip, layer=a.layer): s.kind for a, s in pairs if not s.rate}
        colors = tuple(ref for ref, has in plain.items() if has == Aspect.COLOR)
        subpasses = (Subpass(color=colors, depth=next((ref for ref in plain if ref not in colors), None)),)
    phases = [_phase(slots, subpass, begin.density_map, unmatched) for subpass in subpasses]

    def finished(index: int) -> Slot:
        a = begin.attachments[index]
        uses = (bound for phase in reversed(phases) for bound in phase.bound if bound.slot == index)
        last = next(uses, Bound(index, Layout.GENERAL))
        final, apart = a.final_layout or last.layout, None
        stencil_final = a.stencil_final_layout or (None if a.final_layout else last.stencil_layout)
        if a.stencil_initial_layout or stencil_final:
            apart = (
                a.stencil_initial_layout or _of_stencil(a.initial_layout),
                stencil_final or _of_stencil(final),
            )
        return replace(slots[index], final_layout=final, stencil_layouts=apart)

    return [finished(index) for index in range(len(slots))], phases, unmatched


def _of_stencil(layout: Layout) -> Layout:
    """What a layout of depth and stencil says of stencil alone."""
    return Layout[layout[layout.index("STENCIL_") :]] if "_STENCIL_" in layout else layout


def describe_pass(path: Path, begin: BeginRendering | BeginRenderPass) -> Pass:
    slots, phases, unmatched = (
        _dynamic(path, begin) if isinstance(begin, BeginRendering) else _object(path, begin)
    )
    x, y = origin = begin.origin or (0, 0)
    extents = [extent_of(path, slot.part) for slot in slots if not slot.rate]
    area = _AREA_WITHOUT_ATTACHMENTS
    if extents:
        area = max(1, min(w for w, _ in extents) - x), max(1, min(h for _, h in extents) - y)
    dependencies = begin.dependencies if isinstance(begin, BeginRenderPass) else ()
    return Pass(
        begin, tuple(slots), tuple(phases), dependencies, origin, begin.extent or area, tuple(unmatched)
    )
