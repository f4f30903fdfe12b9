"""The accesses that passes and their commands make of attachments."""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import FACTS, MemoryAccess
from barrierlab.analysis.compile.passes import Bound, Pass, Phase, slot_named
from barrierlab.path.commands.base import Drawing, Role
from barrierlab.path.memory import (
    ImageRange,
    area_within,
    image_of,
    spans_within,
)
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import aspects, is_integer
from barrierlab.spec.tables import Access, Stage

_COLOR = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_READ, Access.COLOR_ATTACHMENT_WRITE
_EARLY, _LATE = (
    (stage, Access.DEPTH_STENCIL_ATTACHMENT_READ, Access.DEPTH_STENCIL_ATTACHMENT_WRITE)
    for stage in (Stage.EARLY_FRAGMENT_TESTS, Stage.LATE_FRAGMENT_TESTS)
)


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
            part, spans_within(path, part), role, stage, access, *FACTS[stage, access], bound.layout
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
