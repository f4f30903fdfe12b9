"""Turns the operands of steps, and the attachments of passes, into memory accesses.

Equal operands give the same `MemoryAccess` object, so a frame has few that are distinct however many draws
it has. Layout transitions are not listed: they follow from barrier entries and from `passes.Slot`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.compile.attachments import Attachments, ops_of
from barrierlab.analysis.compile.memory_access import FACTS, Accesses, MemoryAccess
from barrierlab.analysis.compile.merging import Item
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.ranges import merged
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.compile.texels import TexelGrid
from barrierlab.path import steps as ops
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.base import DESCRIPTOR_ROLES, Drawing, Role, Rows, Texels, Usage
from barrierlab.path.memory import (
    BufferRange,
    Region,
    image_range,
    shared_spans,
    spans_within,
)
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Access, Format, Layout, Stage

# The attachment accesses of a pass, by subpass and by what makes them: a way of drawing, a read, or an op.
_OfPass = dict[tuple[int, object], Accesses]


@cache
def _kinds(usage: Usage) -> list[tuple[Role, Stage, Access, int, int, bool]]:
    return [(usage.role, usage.stage, access, *FACTS[usage.stage, access]) for access in usage.accesses]


class Resolver:
    """Gives steps their accesses. It serves every path that has the same resources."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_identity: defaultdict[object, dict[int, list[MemoryAccess]]] = defaultdict(dict)
        self._by_value: dict[object, list[MemoryAccess]] = {}
        self._bounds = {name: (buffer.size, buffer.memory_offset) for name, buffer in path.buffers.items()}
        self.aliasing = Aliasing(path)
        self.texels = TexelGrid(path, self.aliasing)
        self._known: list[Ref] = []  # kept alive, as their identities are keys
        self._of_passes: defaultdict[object, _OfPass] = defaultdict(dict)  # equal passes share theirs
        self._pass: Pass | None = None
        self._of_pass: _OfPass = {}

    def serves(self, path: Path) -> bool:
        own = self._path
        return (own.buffers, own.images, own.swapchain_extent) == (
            path.buffers,
            path.images,
            path.swapchain_extent,
        )

    def _of_image(self, usage: Usage, ref: Ref, touched: int | Rows | Texels | None) -> list[MemoryAccess]:
        path, role, made = self._path, usage.role, list[MemoryAccess]()
        part = touched.part if isinstance(touched, Texels) else image_range(path, ref)
        if role in (Role.SAMPLED, Role.INPUT) and part.aspects == Aspect.DEPTH | Aspect.STENCIL:
            part = part._replace(aspects=Aspect.DEPTH)  # a shader sees one aspect
        rest = ref.layout or usage.layout, usage, ref, ref.accessed
        for each in (
            part.each_mip() if role in (Role.STORAGE, Role.ATOMIC) else [part]
        ):  # a storage view is one mip
            made += (MemoryAccess(each, spans_within(path, each), *kind, *rest) for kind in _kinds(usage))
        for access in made if usage.new_layout else ():
            access.old_layout, access.layout = access.layout, usage.new_layout
        return self.texels.noted(made)

    def _resolved(self, usage: Usage, ref: Ref, touched: int | Rows | Texels | None) -> list[MemoryAccess]:
        self._known.append(ref)
        fields = ref.__dict__  # read directly, as this runs once for each slice of a uniform buffer
        name, offset, size = fields["name"], fields["offset"], fields["size"]
        if (bounds := self._bounds.get(name)) is None:
            key: object = usage, touched, *fields.values()
            return self._by_value.get(key) or self._by_value.setdefault(
                key, self._of_image(usage, ref, touched)
            )
        accessed = fields["accessed"]
        made = self._by_value.setdefault((usage, touched, name, offset, size, fields["format"], accessed), [])
        if made:
            return made
        whole, start = bounds[0], bounds[1] + offset
        size = touched if type(touched) is int else size or max(0, whole - offset)
        part = BufferRange(name, offset, size)
        spans = ((start, start + size),) if 0 < size <= whole - offset else spans_within(self._path, part)
        if type(touched) is Rows:
            part = BufferRange(name, offset, max((end for _, end in touched.spans), default=0))
            rows = merged((start + lo, start + hi) for lo, hi in touched.spans)
            spans = tuple(shared_spans(rows, spans_within(self._path, part)))
        for role, stage, access, bit, pair, writes in _kinds(usage):
            made.append(
                MemoryAccess(part, spans, role, stage, access, bit, pair, writes, None, usage, ref, accessed)
            )
        return made

    def _attached(self, placed: Placed, maker: Drawing | MemoryAccess | None) -> Accesses:
        """Without a `maker`, the load, resolve and store ops of a step."""
        if (inside := placed.inside) is not self._pass:
            assert inside
            self._pass, self._of_pass = inside, self._of_passes[inside.outline]
        key = placed.subpass, maker or (type(placed.step), placed.pauses)
        if (found := self._of_pass.get(key)) is None:
            if maker is None:
                made: Iterable[MemoryAccess] = ops_of(self._path, placed)
            else:
                attachments = Attachments(self._path, placed)
                made = attachments.drawn(maker) if isinstance(maker, Drawing) else attachments.tied(maker)
            found = self._of_pass[key] = tuple(self.texels.noted([*made]))
        return found

    def stream(self, steps: Iterable[Placed], earlier: Mapping[int, Item]) -> list[Item]:
        """A work command that `earlier` has in the same subpass keeps its accesses."""
        found: list[Item] = []
        for placed in steps:
            step, inside = placed.step, placed.inside
            if inside is None and type(step) is ops.Barrier:
                found.append((placed, ()))
            elif earlier and (had := earlier.get(step.id)) and _is_unchanged(had[0], placed):
                found.append((placed, had[1]))
            else:
                found.append((placed, self.accesses(placed)))
        return found

    def accesses(self, placed: Placed) -> Accesses:
        step, inside, by_identity = placed.step, placed.inside, self._by_identity
        found: list[MemoryAccess] = []
        has_input = False
        for usage, refs, touched in step.operands(self._path):
            known = by_identity[usage if touched is None else (usage, touched)]
            for ref in refs:
                if (made := known.get(id(ref))) is None:
                    made = known[id(ref)] = self._resolved(usage, ref, touched)
                found += made
            if usage.role is _INPUT:
                has_input = True
        if inside is None:
            return tuple(found)
        if has_input or inside.has_feedback_loop:
            found = [
                tied
                for each in found
                for tied in (self._attached(placed, each) if _may_be_own_pixel(each) else [each])
            ]
        if placed.drawing:
            found += self._attached(placed, placed.drawing)
        elif not step.is_work:
            return self._attached(placed, None)
        return tuple(found)


def _is_unchanged(was: Placed, now: Placed) -> bool:
    is_same = was.step is now.step and was.subpass == now.subpass and now.step.is_work
    return is_same and (was.inside and was.inside.begin) is (now.inside and now.inside.begin)


def _may_be_own_pixel(access: MemoryAccess) -> bool:
    is_read = access.usage is not None and len(access.usage.accesses) == 1 and not access.writes
    return is_read and access.stage is Stage.FRAGMENT_SHADER and type(access.part) is not BufferRange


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
    format: Format | None = None  # of its view


def bindings_of(accesses: Iterable[MemoryAccess]) -> list[Binding]:
    found = []
    for each in accesses:
        if (usage := each.usage) and usage.role in DESCRIPTOR_ROLES and each.access is usage.accesses[0]:
            writes = each.writes or len(usage.accesses) > 1
            found.append(
                Binding(
                    each.stage,
                    usage.role,
                    each.view or each.part,
                    each.layout,
                    not each.writes,
                    writes,
                    each.slot,
                    each.ref.format if each.ref else None,
                )
            )
    return found


def bindings(path: Path, placed: Placed) -> list[Binding]:
    return bindings_of(uses(path, placed))
