"""The accesses that passes and their commands make of attachments.

With multiview, each view of an attachment is accessed, loaded and stored on its own.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from barrierlab.analysis.compile.memory_access import FACTS, MemoryAccess
from barrierlab.analysis.compile.passes import TESTED, Bound, Phase, names
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Cleared, Drawing, Role
from barrierlab.path.memory import Box, ImageRange, image_of, spans_within, with_box
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects, is_integer
from barrierlab.spec.tables import Access, Stage

_COLOR = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_READ, Access.COLOR_ATTACHMENT_WRITE
_EARLY, _LATE = (
    (stage, Access.DEPTH_STENCIL_ATTACHMENT_READ, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
    for stage in (Stage.EARLY_FRAGMENT_TESTS, Stage.LATE_FRAGMENT_TESTS)
)
_RATE_READS = {
    Role.SHADING_RATE: (
        Stage.FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
        Access.FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR,
    ),
    Role.DENSITY_MAP: (Stage.FRAGMENT_DENSITY_PROCESS_EXT, Access.FRAGMENT_DENSITY_MAP_READ_EXT),
}
_OPS = Role.LOAD, Role.RESOLVE, Role.STORE
_ACCESSING_LOADS = LoadOp.LOAD, LoadOp.CLEAR, LoadOp.DONT_CARE
Views = Iterable[int | None]


class Attachments:
    """The accesses that a step's subpass makes of its attachments, or with `ending` the one that it ends."""

    def __init__(self, path: Path, placed: Placed, ending: bool = False) -> None:
        assert placed.inside
        self._path, self._inside = path, placed.inside
        self._subpass = subpass = placed.subpass - (ending and type(placed.step) is ops.NextSubpass)
        self._phase = self._inside.phases[subpass] if subpass < len(self._inside.phases) else Phase()
        self._accessed = {ref.name: ref.accessed for ref in self._inside.references() if ref.accessed}

    def _made(self, bound: Bound, part: ImageRange, stage: Stage, access: Access, role: Role) -> MemoryAccess:
        spans, layout = spans_within(self._path, part), bound.layout_of(part.aspects)
        made = MemoryAccess(part, spans, role, stage, access, *FACTS[stage, access], layout)
        made.subpass, made.accessed = self._subpass, self._accessed.get(part.name)
        return made

    def _each(
        self,
        bound: Bound,
        aspect: Aspect,
        kind: tuple[Stage, Access, Role],
        views: Views | None = None,
        cleared: Cleared | None = None,
    ) -> Iterator[MemoryAccess]:
        path, inside, slot = self._path, self._inside, self._inside.slots[bound.slot]
        first, layers, box = 0, inside.layers, inside.box
        if cleared:
            first, box = cleared.layer or 0, cleared_box(inside.box, cleared).shared(box)
            layers = min(cleared.layers or (layers if cleared.layer is None else 1), layers - first)
        for view in self._phase.views if views is None else views:
            start, count = (first, layers) if view is None else (view, 1)
            part = slot.part._replace(aspects=aspect, layer=slot.part.layer + start, layers=count)
            made = self._made(bound, with_box(path, part, box), *kind)
            loaded = slot.load_op(aspect) in _ACCESSING_LOADS and self._is_end(bound, view, 0)
            made.slot, made.shielded = bound.slot, loaded and made.role != Role.LOAD
            if made.writes and made.role in _OPS:
                # It may read and write back all of the subresource, but with a feedback loop only its pixels.
                reach = aspects(image_of(path, part.name).format) if aspect & TESTED else aspect
                reach &= ~aspect if inside.loops(bound) else reach
                if reach and (reach != aspect or made.part != part):
                    made.other_aspect = spans_within(path, part._replace(aspects=reach))
            if count > 0 and box.width and box.height:
                yield made

    def _is_end(self, bound: Bound, view: int | None, which: int) -> bool:
        """Whether this subpass is the first (0) or the last (-1) to use a view of an attachment."""
        return self._inside.users(bound.slot, view)[which] == self._subpass

    def _ends(self, which: int) -> Iterator[tuple[Bound, Aspect, Views]]:
        for bound in {bound.slot: bound for bound in self._phase.bound}.values():
            views = [view for view in self._phase.views if self._is_end(bound, view, which)]
            for part in self._inside.slots[bound.slot].part.each_aspect():
                yield bound, part.aspects, views

    def _rate(self, bound: Bound | None, role: Role) -> Iterator[MemoryAccess]:
        """Which texels a pixel reads depends on the device, so all count. It is no access in raster order."""
        if bound:
            yield self._made(bound, self._inside.slots[bound.slot].part, *_RATE_READS[role], role)

    def loads(self) -> Iterator[MemoryAccess]:
        if isinstance(self._inside.begin, ops.BeginRendering) and self._inside.begin.resume:
            return
        for bound, aspect, views in self._ends(0):
            if (op := self._inside.slots[bound.slot].load_op(aspect)) in _ACCESSING_LOADS:
                stage, read, write = _EARLY if aspect & TESTED else _COLOR
                kind = stage, read if op == LoadOp.LOAD else write, Role.LOAD
                for made in self._each(bound, aspect, kind, views):
                    made.discards = op == LoadOp.DONT_CARE
                    yield made

    def resolves(self) -> Iterator[MemoryAccess]:
        stage, read, write = _COLOR  # for depth and stencil too: #renderpass-resolve-operations
        for source, target in () if self._inside.suspended else self._phase.resolve:
            part, into = (self._inside.slots[bound.slot].part for bound in (source, target))
            for one in part._replace(
                aspects=part.aspects & into.aspects & ~self._phase.unresolved
            ).each_aspect():
                yield from self._each(source, one.aspects, (stage, read, Role.RESOLVE))
                yield from self._each(target, one.aspects, (stage, write, Role.RESOLVE))

    def stores(self, written: Iterable[MemoryAccess] | None = None) -> Iterator[MemoryAccess]:
        """With the pass's writes, it gives those of store op NONE, which then acts as DONT_CARE."""
        forced = {(use.slot, getattr(use.part, "aspects", None)) for use in written or ()}
        for bound, aspect, views in () if self._inside.suspended else self._ends(-1):
            op = self._inside.slots[bound.slot].store_op(aspect)
            if (op == StoreOp.NONE and (bound.slot, aspect) in forced) or (
                written is None and op in (StoreOp.STORE, StoreOp.DONT_CARE)
            ):
                stage, _, write = _LATE if aspect & TESTED else _COLOR
                for made in self._each(bound, aspect, (stage, write, Role.STORE), views):
                    made.discards = op != StoreOp.STORE
                    yield made

    def _cleared(self, cleared: Cleared) -> Iterator[MemoryAccess]:
        phase, slots = self._phase, self._inside.slots
        for bound in phase.color:
            part = slots[bound.slot].part
            if any(names(ref, part) for ref in cleared.color):
                yield from self._each(bound, part.aspects, (_COLOR[0], _COLOR[2], Role.CLEAR), None, cleared)
        for tested, aspect in (
            (cleared.depth and phase.depth, Aspect.DEPTH),
            (cleared.stencil and phase.stencil, Aspect.STENCIL),
        ):
            for stage, _, write in (_EARLY, _LATE):
                if tested:
                    yield from self._each(tested, aspect, (stage, write, Role.CLEAR), None, cleared)

    def drawn(self, drawing: Drawing) -> Iterator[MemoryAccess]:
        phase = self._phase
        yield from self._rate(phase.density_map, Role.DENSITY_MAP)
        if drawing.cleared:
            yield from self._cleared(drawing.cleared)
            return
        yield from self._rate(phase.shading_rate, Role.SHADING_RATE)
        for bound, aspect, mode in (
            (phase.depth, Aspect.DEPTH, drawing.depth),
            (phase.stencil, Aspect.STENCIL, drawing.stencil),
        ):
            for stage, read, write in (_EARLY, _LATE) if bound and mode else ():  # either may do the test
                assert bound
                yield from self._each(bound, aspect, (stage, read, Role.TEST))
                if mode == "write":
                    yield from self._each(bound, aspect, (stage, write, Role.TEST))
        stage, read, write = _COLOR
        for bound in phase.color:
            slot = self._inside.slots[bound.slot]
            if slot.part.name in drawing.unwritten:
                continue
            blends = drawing.blend is True or slot.part.name in (drawing.blend or ())
            if blends and not is_integer(slot.format):  # integers do not blend
                yield from self._each(bound, slot.part.aspects, (stage, read, Role.OUTPUT))
            yield from self._each(bound, slot.part.aspects, (stage, write, Role.OUTPUT))

    def tied(self, loose: MemoryAccess) -> list[MemoryAccess]:
        """A shader's read of its own pixel: through an input attachment, or in a feedback loop.

        Where the subpass has no such attachment it stays as it is, without a `slot`.
        """
        inside, phase, ref, part = self._inside, self._phase, loose.ref, loose.part
        assert ref and isinstance(part, ImageRange)
        is_input, own = loose.role == Role.INPUT, (*phase.color, phase.depth, phase.stencil)
        for bound in phase.input if is_input and not inside.dynamic else filter(None, own):
            held = inside.slots[bound.slot].part
            view = held._replace(aspects=part.aspects)
            if not (names(ref, held) if is_input else inside.loops(bound) and part == view):
                continue
            if held.aspects & part.aspects or not inside.dynamic:
                made = list(self._each(bound, part.aspects, (loose.stage, loose.access, Role(loose.role))))
                for each in made:
                    each.layout = (ref.layout or each.layout) if is_input else loose.layout
                    each.accessed, each.shielded = loose.accessed, each.shielded and is_input
                return [replace(made[0], usage=loose.usage, ref=ref, view=view), *made[1:]]
        return [loose]


def cleared_box(area: Box, cleared: Cleared) -> Box:
    x, y = cleared.origin or area[:2]
    return Box(x, y, *(cleared.extent or (max(1, area.x + area.width - x), max(1, area.y + area.height - y))))


def ops_of(path: Path, placed: Placed) -> list[MemoryAccess]:
    """The resolves and store ops of the subpass that a step ends, and the load ops of the one it begins."""
    found: list[MemoryAccess] = []
    if placed.ends_subpass:
        ending = Attachments(path, placed, ending=True)
        found += (*ending.resolves(), *ending.stores())
    if placed.inside and (placed.step is placed.inside.begin or type(placed.step) is ops.NextSubpass):
        found += Attachments(path, placed).loads()
    return found


def forced_stores(path: Path, placed: Placed, written: Iterable[MemoryAccess]) -> list[MemoryAccess]:
    """Once a pass has written to it, store op NONE acts as DONT_CARE: #renderpass-store-operations."""
    slots = placed.inside.slots if placed.inside and placed.ends_subpass else ()
    if any(StoreOp.NONE in (slot.store, slot.stencil_store) for slot in slots):
        return list(Attachments(path, placed, ending=True).stores(written))
    return []


def in_order(accesses: Sequence[MemoryAccess]) -> tuple[list[MemoryAccess], ...]:
    """A pass step's resolves, store ops and load ops.

    A depth resolve writes in another stage than its target's store op, and what follows must wait for both.
    So it counts among the store ops.
    """
    found: dict[str, list[MemoryAccess]] = {Role.RESOLVE: [], Role.STORE: [], Role.LOAD: []}
    for use in accesses:
        is_tested = isinstance(use.part, ImageRange) and use.part.aspects & TESTED
        found[Role.STORE if use.role == Role.RESOLVE and use.writes and is_tested else use.role].append(use)
    return tuple(found.values())
