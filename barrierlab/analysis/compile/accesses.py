"""Turns the operands of steps, and the attachments of passes, into memory accesses.

Equal operands give the same `MemoryAccess` object, so a frame has few that are distinct however many draws
it has. Layout transitions are not listed: they follow from barrier entries and from `passes.Slot`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from barrierlab.analysis.compile.passes import Bound, Pass, Phase, slot_named
from barrierlab.analysis.compile.scopes import PAIR_BITS
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import DESCRIPTOR_ROLES, Drawing, Role, Texels, Usage
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    Span,
    area_within,
    image_of,
    image_range,
    spans_within,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects, is_integer
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage

# For each access that can occur: its stage and its bit in an access scope as integers, and if it writes.
_FACTS = {(Stage(s), Access(a)): (s, bit, bool(a & int(WRITES))) for (s, a), bit in PAIR_BITS.items()}
_COLOR = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_READ, Access.COLOR_ATTACHMENT_WRITE
_EARLY, _LATE = (
    (stage, Access.DEPTH_STENCIL_ATTACHMENT_READ, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
    for stage in (Stage.EARLY_FRAGMENT_TESTS, Stage.LATE_FRAGMENT_TESTS)
)
_BEGINS = {ops.BeginRendering, ops.BeginRenderPass, ops.NextSubpass}
_ENDS = {ops.EndRendering, ops.EndRenderPass, ops.NextSubpass}


@dataclass(eq=False, slots=True)
class MemoryAccess:
    """One access to one range, in one stage. A read-modify-write is a read followed by a write."""

    part: Region
    spans: tuple[Span, ...]
    role: str  # a `Role`, or for an access in no stage an `Operation`
    stage: Stage = Stage.NONE
    access: Access = Access.NONE
    stage_bit: int = 0  # the stage as a plain integer, as flag arithmetic is slow
    pair: int = 0  # its bit in an access scope
    writes: bool = False
    layout: Layout | None = None  # the one that it assumes of an image, or that a transition leads to
    usage: Usage | None = None  # with `ref`, the operand that it comes from
    ref: Ref | None = None
    accessed: str | None = None  # set where `part` is only an upper bound: see `Ref`
    area: tuple[int, int] | None = None  # the texels touched from the origin, where that is not all
    old_layout: Layout | None = None  # set where the layout changes
    slot: int | None = None  # set where it goes through an attachment, and so only to the fragment's pixel
    subpass: int = 0  # of an attachment
    shielded: bool = False  # its subpass's load op stands between it and earlier writes
    discards: bool = False  # a DONT_CARE op: a write that leaves the contents undefined
    other_aspect: tuple[Span, ...] = ()  # what a load or store op may rewrite beside its own range

    @property
    def attached(self) -> bool:
        return self.slot is not None


Accesses = tuple[MemoryAccess, ...]


class Attachments:
    """The accesses that one subpass makes of its attachments."""

    def __init__(self, path: Path, inside: Pass, subpass: int) -> None:
        self._path, self._inside, self._subpass = path, inside, subpass
        self._phase = inside.phases[subpass] if subpass < len(inside.phases) else Phase()
        self._accessed = {ref.name: ref.accessed for ref in inside.references() if ref.accessed}

    def access(self, bound: Bound, aspect: Aspect, stage: Stage, access: Access, role: Role) -> MemoryAccess:
        path, inside, slot = self._path, self._inside, self._inside.slots[bound.slot]
        part = slot.part._replace(
            aspects=aspect, layers=slot.part.layers if role == Role.INPUT else inside.layers
        )
        made = MemoryAccess(
            part, spans_within(path, part), role, stage, access, *_FACTS[stage, access], bound.layout
        )
        made.area, made.slot, made.subpass = area_within(path, part, inside.area), bound.slot, self._subpass
        made.accessed = self._accessed.get(part.name)
        loaded = slot.load is not None and inside.users(bound.slot)[:1] == [self._subpass]
        made.shielded = loaded and role != Role.LOAD
        other = aspects(image_of(path, part.name).format) & ~aspect
        if other and made.writes and role in (Role.LOAD, Role.STORE):
            made.other_aspect = spans_within(path, part._replace(aspects=other))
        return made

    def _aspects(self, which: int) -> Iterator[tuple[Bound, Aspect]]:
        """Each aspect of the attachments whose first (0) or last (-1) use is this subpass."""
        for bound in {bound.slot: bound for bound in self._phase.bound}.values():
            if self._inside.users(bound.slot)[which] == self._subpass:
                for part in self._inside.slots[bound.slot].part.each_aspect():
                    yield bound, part.aspects

    def loads(self) -> Iterator[MemoryAccess]:
        for bound, aspect in self._aspects(0):
            if op := self._inside.slots[bound.slot].load_op(aspect):
                stage, read, write = _COLOR if aspect == Aspect.COLOR else _EARLY
                made = self.access(bound, aspect, stage, read if op == LoadOp.LOAD else write, Role.LOAD)
                made.discards = op == LoadOp.DONT_CARE
                yield made

    def resolves(self) -> Iterator[MemoryAccess]:
        stage, read, write = _COLOR  # for depth and stencil too: #renderpass-resolve-operations
        for source, target in self._phase.resolve:
            aspect = self._inside.slots[source.slot].part.aspects
            yield self.access(source, aspect, stage, read, Role.RESOLVE)
            yield self.access(target, aspect, stage, write, Role.RESOLVE)

    def store(self, bound: Bound, aspect: Aspect) -> MemoryAccess:
        stage, _, write = _COLOR if aspect == Aspect.COLOR else _LATE
        return self.access(bound, aspect, stage, write, Role.STORE)

    def stores(self) -> Iterator[MemoryAccess]:
        """Store op NONE makes no access of its own: the pass's writes then stand unshielded."""
        for bound, aspect in self._aspects(-1):
            op = self._inside.slots[bound.slot].store_op(aspect)
            if op in (StoreOp.STORE, StoreOp.DONT_CARE):
                made = self.store(bound, aspect)
                made.discards = op != StoreOp.STORE
                yield made

    def drawn(self, drawing: Drawing) -> Iterator[MemoryAccess]:
        for bound, aspect, mode in (
            (self._phase.depth, Aspect.DEPTH, drawing.depth),
            (self._phase.stencil, Aspect.STENCIL, drawing.stencil),
        ):
            for stage, read, write in (_EARLY, _LATE) if bound and mode else ():  # either may do the test
                assert bound
                yield self.access(bound, aspect, stage, read, Role.TEST)
                if mode == "write":
                    yield self.access(bound, aspect, stage, write, Role.TEST)
        stage, read, write = _COLOR
        for bound in self._phase.color:
            image = image_of(self._path, self._inside.slots[bound.slot].part.name)
            if drawing.blend and not is_integer(image.format):  # integers do not blend
                yield self.access(bound, Aspect.COLOR, stage, read, Role.OUTPUT)
            yield self.access(bound, Aspect.COLOR, stage, write, Role.OUTPUT)

    def input(self, loose: MemoryAccess) -> MemoryAccess:
        """An input attachment read, tied to its attachment. It has no `slot` if the subpass has none."""
        assert loose.ref and isinstance(loose.part, ImageRange)
        named = slot_named(self._inside.slots, loose.ref)
        bound = next((bound for bound in self._phase.input if bound.slot == named), None)
        if bound is None:
            return loose
        made = self.access(bound, loose.part.aspects, loose.stage, loose.access, Role.INPUT)
        made.layout, made.accessed = loose.ref.layout or bound.layout, loose.accessed
        made.usage, made.ref = loose.usage, loose.ref
        return made


class Resolver:
    """Gives steps their accesses. It serves every path that has the same resources."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_identity: defaultdict[object, dict[int, Accesses]] = defaultdict(dict)
        self._by_value: dict[object, Accesses] = {}
        self._known: list[Ref] = []  # kept alive, as their identities are keys
        self._of_work: dict[int, tuple[ops.Step, object, int, Accesses]] = {}
        self._subpass: tuple[Pass | None, int] = None, 0
        self._in_subpass: dict[object, Accesses] = {}

    def serves(self, path: Path) -> bool:
        own = self._path
        return (own.buffers, own.images, own.swapchain_extent) == (
            path.buffers,
            path.images,
            path.swapchain_extent,
        )

    def _made(self, usage: Usage, ref: Ref, touched: int | Texels | None) -> Accesses:
        path, name, role, area = self._path, ref.name, usage.role, None
        parts: list[Region]
        if (buffer := path.buffers.get(name)) is not None:
            size = touched if isinstance(touched, int) else ref.size or max(0, buffer.size - ref.offset)
            parts, layout = [BufferRange(name, ref.offset, size)], None
        else:
            part, area = touched if isinstance(touched, Texels) else (image_range(path, ref), None)
            if role in (Role.SAMPLED, Role.INPUT) and part.aspects == Aspect.DEPTH | Aspect.STENCIL:
                part = part._replace(aspects=Aspect.DEPTH)  # a shader sees one aspect
            parts = list(part.each_mip()) if role == Role.STORAGE else [part]  # a storage view is one mip
            layout = ref.layout or usage.layout
        stage, made = usage.stage, []
        for each in parts:
            spans = spans_within(path, each)
            for access in usage.accesses:
                bit, pair, writes = _FACTS[stage, access]
                made.append(
                    MemoryAccess(
                        each,
                        spans,
                        role,
                        stage,
                        access,
                        bit,
                        pair,
                        writes,
                        layout,
                        usage,
                        ref,
                        ref.accessed,
                        area,
                    )
                )
        return tuple(made)

    def _resolved(self, usage: Usage, ref: Ref, touched: int | Texels | None) -> Accesses:
        self._known.append(ref)
        key = usage, touched, *ref.__dict__.values()
        if (found := self._by_value.get(key)) is None:
            found = self._by_value[key] = self._made(usage, ref, touched)
        return found

    def _attached(self, placed: Placed, key: Drawing | MemoryAccess) -> Accesses:
        assert placed.inside
        if self._subpass[0] is not placed.inside or self._subpass[1] != placed.subpass:
            self._subpass, self._in_subpass = (placed.inside, placed.subpass), {}
        if (found := self._in_subpass.get(key)) is None:
            attachments = Attachments(self._path, placed.inside, placed.subpass)
            made = attachments.drawn(key) if isinstance(key, Drawing) else [attachments.input(key)]
            found = self._in_subpass[key] = tuple(made)
        return found

    def stream(self, steps: Iterable[Placed]) -> list[tuple[Placed, Accesses]]:
        """A work command that an earlier path had in the same subpass keeps its accesses."""
        found, known = [], self._of_work
        for placed in steps:
            step, inside = placed.step, placed.inside
            begin, had = inside and inside.begin, known.get(step.id)
            if had and had[0] is step and had[1] is begin and had[2] == placed.subpass:
                found.append((placed, had[3]))
                continue
            accesses = (
                self.accesses(placed) if inside or step.is_work or type(step) is not ops.Barrier else ()
            )
            found.append((placed, accesses))
            if step.is_work:
                known[step.id] = step, begin, placed.subpass, accesses
        return found

    def accesses(self, placed: Placed) -> Accesses:
        step, inside, by_identity = placed.step, placed.inside, self._by_identity
        found: list[MemoryAccess] = []
        for usage, refs, touched in step.operands(self._path):
            known = by_identity[usage if touched is None else (usage, touched)]
            for ref in refs:
                own = known.get(id(ref))
                if own is None:
                    own = known[id(ref)] = self._resolved(usage, ref, touched)
                found += own
            if inside and usage.role is _INPUT:
                found[-len(refs) :] = [self._attached(placed, loose)[0] for loose in found[-len(refs) :]]
        if inside is None:
            return tuple(found)
        if step.is_work:
            drawing = step.drawing()
            return (*found, *self._attached(placed, drawing)) if drawing else tuple(found)
        if type(step) in _ENDS:
            ending = Attachments(self._path, inside, placed.subpass - isinstance(step, ops.NextSubpass))
            found += (*ending.resolves(), *ending.stores())
        if type(step) in _BEGINS:
            found += Attachments(self._path, inside, placed.subpass).loads()
        return tuple(found)


_INPUT = Role.INPUT


def uses(path: Path, placed: Placed) -> Accesses:
    """The accesses of one step. For those of many, compile the frame."""
    return Resolver(path).accesses(placed)


class Binding(NamedTuple):
    """One descriptor of a step's shaders. Its place in the list is its binding number."""

    stage: Stage
    role: Role
    part: Region
    layout: Layout | None
    reads: bool
    writes: bool
    slot: int | None = None


def bindings_of(accesses: Iterable[MemoryAccess]) -> list[Binding]:
    found = []
    for each in accesses:
        if (usage := each.usage) and usage.role in DESCRIPTOR_ROLES and each.access is usage.accesses[0]:
            writes = each.writes or len(usage.accesses) > 1
            found.append(
                Binding(each.stage, usage.role, each.part, each.layout, not each.writes, writes, each.slot)
            )
    return found


def bindings(path: Path, placed: Placed) -> list[Binding]:
    return bindings_of(uses(path, placed))
