"""Turns the operands of steps, and the attachments of passes, into memory accesses.

Equal operands give the same `MemoryAccess` object, so a frame has few that are distinct however many draws
it has. Layout transitions are not listed: they follow from barrier entries and from `passes.Slot`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.compile.passes import Bound, Pass, Phase, slot_named
from barrierlab.analysis.compile.scopes import PAIR_BITS
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import DESCRIPTOR_ROLES, Drawing, Role, Rows, Texels, Usage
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
    really_read: tuple[Span, ...] | None = None  # set where it stands for reads that leave gaps in `spans`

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


@cache
def _kinds(usage: Usage) -> list[tuple[Role, Stage, Access, int, int, bool]]:
    return [(usage.role, usage.stage, access, *_FACTS[usage.stage, access]) for access in usage.accesses]


class Resolver:
    """Gives steps their accesses. It serves every path that has the same resources."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_identity: defaultdict[object, dict[int, list[MemoryAccess]]] = defaultdict(dict)
        self._by_value: dict[object, list[MemoryAccess]] = {}
        self._sizes = {name: buffer.size for name, buffer in path.buffers.items()}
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

    def _of_image(self, usage: Usage, ref: Ref, touched: int | Rows | Texels | None) -> list[MemoryAccess]:
        path, role, made = self._path, usage.role, list[MemoryAccess]()
        part, area = touched if isinstance(touched, Texels) else (image_range(path, ref), None)
        if role in (Role.SAMPLED, Role.INPUT) and part.aspects == Aspect.DEPTH | Aspect.STENCIL:
            part = part._replace(aspects=Aspect.DEPTH)  # a shader sees one aspect
        rest = ref.layout or usage.layout, usage, ref, ref.accessed, area
        for each in part.each_mip() if role == Role.STORAGE else [part]:  # a storage view is one mip
            made += (MemoryAccess(each, spans_within(path, each), *kind, *rest) for kind in _kinds(usage))
        return made

    def _resolved(self, usage: Usage, ref: Ref, touched: int | Rows | Texels | None) -> list[MemoryAccess]:
        self._known.append(ref)
        fields = ref.__dict__  # read directly, as this runs once for each slice of a uniform buffer
        key = usage, touched, *fields.values()
        if (made := self._by_value.get(key)) is not None:
            return made
        name, offset = fields["name"], fields["offset"]
        if (whole := self._sizes.get(name)) is None:
            made = self._of_image(usage, ref, touched)
        else:
            size = touched if type(touched) is int else fields["size"] or max(0, whole - offset)
            part, made = BufferRange(name, offset, size), []
            spans = (
                ((offset, offset + size),) if 0 < size <= whole - offset else spans_within(self._path, part)
            )
            for role, stage, access, bit, pair, writes in _kinds(usage):
                made.append(
                    MemoryAccess(part, spans, role, stage, access, bit, pair, writes, None, usage, ref)
                )
                made[-1].accessed = fields["accessed"]
        self._by_value[key] = made
        return made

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
        found, known, accesses_of = [], self._of_work, self.accesses
        for placed in steps:
            step, inside = placed.step, placed.inside
            if not step.is_work:
                found.append(
                    (placed, () if inside is None and type(step) is ops.Barrier else accesses_of(placed))
                )
                continue
            begin, had = inside and inside.begin, known.get(id(step))
            if had is None or had[1] is not begin or had[2] != placed.subpass:
                had = known[id(step)] = step, begin, placed.subpass, accesses_of(placed)
            found.append((placed, had[3]))
        return found

    def accesses(self, placed: Placed) -> Accesses:
        step, inside, by_identity = placed.step, placed.inside, self._by_identity
        found: list[MemoryAccess] = []
        for usage, refs, touched in step.operands(self._path):
            known = by_identity[usage if touched is None else (usage, touched)]
            for ref in refs:
                found += known.get(id(ref)) or known.setdefault(id(ref), self._resolved(usage, ref, touched))
            if usage.role is _INPUT and inside:
                found[-len(refs) :] = [self._attached(placed, loose)[0] for loose in found[-len(refs) :]]
        if inside is None:
            return tuple(found)
        if step.is_work:
            if drawing := step.drawing():
                found += self._attached(placed, drawing)
            return tuple(found)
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
