"""The table of what each step reads and writes. Analysis, lowering and the views all rest on it.

Layout transitions are not listed: they follow from barrier entries and from `passes.Slot`.
"""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from barrierlab.analysis.passes import Bound, Pass, Phase, slot_named
from barrierlab.analysis.regions import (
    BufferRange,
    ImageRange,
    Region,
    buffer_range,
    byte_size,
    image_of,
    image_range,
    region,
)
from barrierlab.analysis.stream import Placed
from barrierlab.errors import BadInput
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import FragmentUses, Ref, Uses
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import is_integer
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage

VERTEX_BYTES = 16
INDEX_BYTES = 4
_WRITES = int(WRITES)


class Role(StrEnum):
    SOURCE = "source"
    TARGET = "target"
    UNIFORM = "uniform"
    SAMPLED = "sampled"
    STORAGE = "storage"
    INPUT = "input attachment"
    INDIRECT = "indirect arguments"
    INDEX = "index buffer"
    VERTEX = "vertex buffer"
    LOAD = "load op"
    OUTPUT = "colour output"
    TEST = "depth or stencil test"
    RESOLVE = "resolve"
    STORE = "store op"
    HOST = "mapped memory"


ATTACHMENT_ROLES = frozenset({Role.LOAD, Role.OUTPUT, Role.TEST, Role.RESOLVE, Role.STORE})


class Use(NamedTuple):
    """One access, in one stage. A read-modify-write is a read followed by a write."""

    part: Region
    stage: Stage
    access: Access
    role: Role
    layout: Layout | None = None  # the layout that the command assumes of an image
    area: tuple[int, int] | None = None  # the texels touched from the origin, where that is not all
    discards: bool = False  # a DONT_CARE op: a write that leaves the contents undefined
    slot: int | None = None  # the attachment's index in its pass
    subpass: int = 0
    accessed: str | None = None  # set where `part` is only an upper bound: see `Ref`

    @property
    def writes(self) -> bool:
        return bool(_WRITES & int(self.access))


class Binding(NamedTuple):
    """One descriptor of a step's shaders. Its place in the list is its binding number."""

    stage: Stage
    role: Role
    part: Region
    layout: Layout | None
    reads: bool
    writes: bool
    slot: int | None = None
    accessed: str | None = None


_READ_ACCESS = {
    Role.UNIFORM: Access.UNIFORM_READ,
    Role.SAMPLED: Access.SHADER_SAMPLED_READ,
    Role.STORAGE: Access.SHADER_STORAGE_READ,
    Role.INPUT: Access.INPUT_ATTACHMENT_READ,
}


def bindings(path: Path, placed: Placed) -> list[Binding]:
    step = placed.step
    if isinstance(step, ops.Dispatch):
        return list(_stage_bindings(path, placed, Stage.COMPUTE_SHADER, step))
    if isinstance(step, ops.Draw):
        vertex = _stage_bindings(path, placed, Stage.VERTEX_SHADER, step.vertex)
        return [*vertex, *_stage_bindings(path, placed, Stage.FRAGMENT_SHADER, step.fragment)]
    return []


def _one_aspect(part: ImageRange) -> ImageRange:
    """A shader sees one aspect: depth, unless the reference asks for stencil."""
    return part._replace(aspects=Aspect.DEPTH) if part.aspects == Aspect.DEPTH | Aspect.STENCIL else part


def _stage_bindings(path: Path, placed: Placed, stage: Stage, uses: Uses) -> Iterator[Binding]:
    for ref in uses.uniform:
        yield Binding(stage, Role.UNIFORM, buffer_range(path, ref), None, True, False, None, ref.accessed)
    for ref in uses.sampled:
        layout = ref.layout or Layout.SHADER_READ_ONLY_OPTIMAL
        sampled = _one_aspect(image_range(path, ref))
        yield Binding(stage, Role.SAMPLED, sampled, layout, True, False, None, ref.accessed)
    for refs, reads, writes in (
        (uses.storage_read, True, False),
        (uses.storage_write, False, True),
        (uses.storage, True, True),
    ):
        for ref in refs:
            part = region(path, ref)
            if isinstance(part, BufferRange):
                yield Binding(stage, Role.STORAGE, part, None, reads, writes, None, ref.accessed)
                continue
            for mip in part.each_mip():  # a storage view reaches one mip
                yield Binding(
                    stage, Role.STORAGE, mip, ref.layout or Layout.GENERAL, reads, writes, None, ref.accessed
                )
    for ref in uses.input if isinstance(uses, FragmentUses) else ():
        yield _input_binding(path, placed, ref)


def _input_binding(path: Path, placed: Placed, ref: Ref) -> Binding:
    """`slot` is None where the subpass has no such input attachment, which is invalid."""
    part, layout, slot = image_range(path, ref), Layout.SHADER_READ_ONLY_OPTIMAL, None
    if placed.inside and placed.phase:
        named = slot_named(placed.inside.slots, ref)
        if bound := next((b for b in placed.phase.input if b.slot == named), None):
            part = placed.inside.slots[bound.slot].part._replace(aspects=part.aspects)
            slot, layout = bound
    return Binding(
        Stage.FRAGMENT_SHADER,
        Role.INPUT,
        _one_aspect(part),
        ref.layout or layout,
        True,
        False,
        slot,
        ref.accessed,
    )


def vertex_count(path: Path, draw: ops.Draw) -> int:
    """Without `vertices`: every index, else every vertex of the shortest buffer, else one triangle."""
    if draw.vertices:
        return draw.vertices
    if draw.index_buffer:
        held = buffer_range(path, draw.index_buffer).size // INDEX_BYTES
    else:
        held = min((buffer_range(path, ref).size // VERTEX_BYTES for ref in draw.vertex_buffer), default=3)
    return max(1, min(held, limits.VERTICES))


def transfer_parts(path: Path, step: ops.Copy | ops.Blit | ops.Resolve) -> tuple[Region, Region]:
    """What is read and what is written.

    Between buffers that is the smaller size, and between images the mips and layers that both have. A
    buffer that meets an image gets the image's size, even where its reference is smaller.
    """
    src, dst = region(path, step.src), region(path, step.dst)
    if isinstance(src, BufferRange):
        size = min(src.size, dst.size) if isinstance(dst, BufferRange) else byte_size(path, dst)
        return src._replace(size=size), dst._replace(size=size) if isinstance(dst, BufferRange) else dst
    if isinstance(dst, BufferRange):
        return src, dst._replace(size=byte_size(path, src))
    mips, layers = min(src.mips, dst.mips), min(src.layers, dst.layers)
    shared = src.aspects & dst.aspects
    return (
        src._replace(mips=mips, layers=layers, aspects=shared or src.aspects),
        dst._replace(mips=mips, layers=layers, aspects=shared or dst.aspects),
    )


def _area(path: Path, part: ImageRange, touched: tuple[int, int]) -> tuple[int, int] | None:
    width, height = image_of(path, part.name).mip_extent(part.mip)
    area = min(width, touched[0]), min(height, touched[1])
    return None if area == (width, height) else area


def _transfer(path: Path, step: ops.Copy | ops.Blit | ops.Resolve, stage: Stage) -> Iterator[Use]:
    src, dst = transfer_parts(path, step)
    for ref, part, other, access, role, usual in (
        (step.src, src, dst, Access.TRANSFER_READ, Role.SOURCE, Layout.TRANSFER_SRC_OPTIMAL),
        (step.dst, dst, src, Access.TRANSFER_WRITE, Role.TARGET, Layout.TRANSFER_DST_OPTIMAL),
    ):
        if isinstance(part, BufferRange):
            yield Use(part, stage, access, role, accessed=ref.accessed)
            continue
        area = None
        if isinstance(other, ImageRange) and stage != Stage.BLIT:
            area = _area(path, part, image_of(path, other.name).mip_extent(other.mip))
        yield Use(part, stage, access, role, ref.layout or usual, area, accessed=ref.accessed)


def _shader_uses(path: Path, placed: Placed) -> Iterator[Use]:
    for b in bindings(path, placed):
        area = None
        if b.role == Role.INPUT and placed.inside and isinstance(b.part, ImageRange):
            area = _area(path, b.part, placed.inside.area)
        if b.reads:
            yield Use(
                b.part,
                b.stage,
                _READ_ACCESS[b.role],
                b.role,
                b.layout,
                area,
                False,
                b.slot,
                placed.subpass,
                b.accessed,
            )
        if b.writes:
            yield Use(
                b.part,
                b.stage,
                Access.SHADER_STORAGE_WRITE,
                b.role,
                b.layout,
                None,
                False,
                None,
                placed.subpass,
                b.accessed,
            )


def _attachment_refs(begin: ops.Step) -> Iterator[Ref]:
    if isinstance(begin, ops.BeginRenderPass):
        yield from begin.attachments
    elif isinstance(begin, ops.BeginRendering):
        for target in filter(None, (*begin.color, begin.depth, begin.stencil)):
            yield from filter(None, (target, target.resolve))


class _Attachments:
    """The accesses that one subpass makes of its attachments."""

    def __init__(self, path: Path, inside: Pass, subpass: int) -> None:
        self.path, self.inside, self.subpass = path, inside, subpass
        self.phase = inside.phases[subpass] if subpass < len(inside.phases) else Phase()
        self.accessed = {ref.name: ref.accessed for ref in _attachment_refs(inside.begin) if ref.accessed}

    def use(self, bound: Bound, aspect: Aspect, stage: Stage, access: Access, role: Role) -> Use:
        part = self.inside.slots[bound.slot].part._replace(aspects=aspect, layers=self.inside.layers)
        area = _area(self.path, part, self.inside.area)
        return Use(
            part,
            stage,
            access,
            role,
            bound.layout,
            area,
            False,
            bound.slot,
            self.subpass,
            self.accessed.get(part.name),
        )

    def _aspects(self, which: int) -> Iterator[tuple[Bound, Aspect]]:
        """Each aspect of the attachments whose first (0) or last (-1) use is this subpass."""
        for bound in {bound.slot: bound for bound in self.phase.bound}.values():
            if self.inside.users(bound.slot)[which] == self.subpass:
                for part in self.inside.slots[bound.slot].part.each_aspect():
                    yield bound, part.aspects

    def loads(self) -> Iterator[Use]:
        for bound, aspect in self._aspects(0):
            if op := self.inside.slots[bound.slot].load_op(aspect):
                stage, read, write = _COLOR if aspect == Aspect.COLOR else _EARLY
                use = self.use(bound, aspect, stage, read if op == LoadOp.LOAD else write, Role.LOAD)
                yield use._replace(discards=op == LoadOp.DONT_CARE)

    def resolves(self) -> Iterator[Use]:
        stage, read, write = _COLOR  # for depth and stencil too: #renderpass-resolve-operations
        for source, target in self.phase.resolve:
            aspect = self.inside.slots[source.slot].part.aspects
            yield self.use(source, aspect, stage, read, Role.RESOLVE)
            yield self.use(target, aspect, stage, write, Role.RESOLVE)

    def stores(self) -> Iterator[Use]:
        """Store op NONE makes no access of its own: the pass's writes then stand unshielded."""
        for bound, aspect in self._aspects(-1):
            op = self.inside.slots[bound.slot].store_op(aspect)
            if op in (StoreOp.STORE, StoreOp.DONT_CARE):
                stage, _, write = _COLOR if aspect == Aspect.COLOR else _LATE
                yield self.use(bound, aspect, stage, write, Role.STORE)._replace(discards=op != StoreOp.STORE)

    def drawn(self, draw: ops.Draw) -> Iterator[Use]:
        for bound, aspect, mode in (
            (self.phase.depth, Aspect.DEPTH, draw.depth),
            (self.phase.stencil, Aspect.STENCIL, draw.stencil),
        ):
            for stage, read, write in (_EARLY, _LATE) if bound and mode else ():  # either may do the test
                assert bound
                yield self.use(bound, aspect, stage, read, Role.TEST)
                if mode == "write":
                    yield self.use(bound, aspect, stage, write, Role.TEST)
        stage, read, write = _COLOR
        for bound in self.phase.color:
            image = image_of(self.path, self.inside.slots[bound.slot].part.name)
            if draw.blend and not is_integer(image.format):  # integers do not blend
                yield self.use(bound, Aspect.COLOR, stage, read, Role.OUTPUT)
            yield self.use(bound, Aspect.COLOR, stage, write, Role.OUTPUT)


_COLOR = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_READ, Access.COLOR_ATTACHMENT_WRITE
_EARLY, _LATE = (
    (stage, Access.DEPTH_STENCIL_ATTACHMENT_READ, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
    for stage in (Stage.EARLY_FRAGMENT_TESTS, Stage.LATE_FRAGMENT_TESTS)
)


def _indirect(path: Path, ref: Ref | None, size: int) -> Iterator[Use]:
    if ref:
        part = buffer_range(path, ref)._replace(size=size)
        yield Use(
            part, Stage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ, Role.INDIRECT, accessed=ref.accessed
        )


def _draw_inputs(path: Path, draw: ops.Draw) -> Iterator[Use]:
    """Where indices or indirect arguments choose the data, all of the reference counts as read."""
    yield from _indirect(path, draw.indirect, 20 if draw.index_buffer else 16)
    count = vertex_count(path, draw)
    if draw.index_buffer:
        part = buffer_range(path, draw.index_buffer)
        part = part if draw.indirect else part._replace(size=count * INDEX_BYTES)
        yield Use(part, Stage.INDEX_INPUT, Access.INDEX_READ, Role.INDEX, accessed=draw.index_buffer.accessed)
    for ref in draw.vertex_buffer:
        part = buffer_range(path, ref)
        part = part if draw.indirect or draw.index_buffer else part._replace(size=count * VERTEX_BYTES)
        yield Use(
            part,
            Stage.VERTEX_ATTRIBUTE_INPUT,
            Access.VERTEX_ATTRIBUTE_READ,
            Role.VERTEX,
            accessed=ref.accessed,
        )


# The steps that access nothing, or only the attachments of their pass.
_WITHOUT_OPERANDS = {
    *(ops.Barrier, ops.SetEvent, ops.WaitEvent, ops.ResetEvent),
    *(ops.Submit, ops.Acquire, ops.Present, ops.HostWait, ops.WaitIdle),
    *(ops.BeginRendering, ops.EndRendering, ops.BeginRenderPass, ops.NextSubpass, ops.EndRenderPass),
}


def _uses(path: Path, placed: Placed) -> Iterator[Use]:
    step, inside = placed.step, placed.inside
    match step:
        case ops.FillBuffer() | ops.UpdateBuffer():
            part = buffer_range(path, step.dst)
            part = part if step.dst.size else part._replace(size=part.size & ~3)  # as VK_WHOLE_SIZE does
            yield Use(part, Stage.CLEAR, Access.TRANSFER_WRITE, Role.TARGET, accessed=step.dst.accessed)
        case ops.ClearImage():
            layout = step.dst.layout or Layout.TRANSFER_DST_OPTIMAL
            yield Use(
                image_range(path, step.dst),
                Stage.CLEAR,
                Access.TRANSFER_WRITE,
                Role.TARGET,
                layout,
                accessed=step.dst.accessed,
            )
        case ops.Copy():
            yield from _transfer(path, step, Stage.COPY)
        case ops.Blit():
            yield from _transfer(path, step, Stage.BLIT)
        case ops.Resolve():
            yield from _transfer(path, step, Stage.RESOLVE)
        case ops.Dispatch():
            yield from _indirect(path, step.indirect, 12)
            yield from _shader_uses(path, placed)
        case ops.Draw():
            yield from (use._replace(subpass=placed.subpass) for use in _draw_inputs(path, step))
            yield from _shader_uses(path, placed)
            if inside:
                yield from _Attachments(path, inside, placed.subpass).drawn(step)
        case ops.HostRead():
            yield Use(
                buffer_range(path, step.src),
                Stage.HOST,
                Access.HOST_READ,
                Role.HOST,
                accessed=step.src.accessed,
            )
        case ops.HostWrite():
            yield Use(
                buffer_range(path, step.dst),
                Stage.HOST,
                Access.HOST_WRITE,
                Role.HOST,
                accessed=step.dst.accessed,
            )
        case _ if type(step) not in _WITHOUT_OPERANDS:
            raise BadInput(f"Analysis does not know what a `{step.op}` step accesses, so it cannot judge it.")
    if inside and isinstance(step, ops.NextSubpass | ops.EndRendering | ops.EndRenderPass):
        ending = _Attachments(path, inside, placed.subpass - isinstance(step, ops.NextSubpass))
        yield from ending.resolves()
        yield from ending.stores()
    if inside and isinstance(step, ops.NextSubpass | ops.BeginRendering | ops.BeginRenderPass):
        yield from _Attachments(path, inside, placed.subpass).loads()


def uses(path: Path, placed: Placed) -> tuple[Use, ...]:
    return tuple(_uses(path, placed))
