"""Follows what a pass does to the contents of its attachments without accessing them."""

from collections.abc import Iterable, Iterator

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.ranges import uncovered
from barrierlab.analysis.validity import losses
from barrierlab.analysis.validity.losses import Loss, Origin
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import ImageRange, Span, shared_spans
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp

LOAD_NONE = Loss(
    "discarded-by-load-op", "The load op NONE in {step} does not load them.", "Load or clear it."
)
UNPRESERVED = Loss(
    "not-preserved",
    "A subpass before {step} neither uses nor preserves it.",
    "Add it to that subpass's `preserve`.",
)
Lost = tuple[str, list[Span], Loss]


class PassContents:
    """For load op NONE, store op NONE and attachments that are not preserved."""

    def __init__(self, inside: Pass, now: Origin) -> None:
        self._inside = inside
        self._written: dict[MemoryAccess, None] = {}
        self._missing = {  # by slot and aspect, why the pass does not hold what it has not written
            (index, part.aspects): LOAD_NONE.at(now)
            for index, slot in enumerate(inside.slots)
            for part in slot.part.each_aspect()
            if slot.load_op(part.aspects) == LoadOp.NONE
        }

    @staticmethod
    def is_needed(inside: Pass) -> bool:
        ops = {op for s in inside.slots for op in (s.load, s.store, s.stencil_load, s.stencil_store)}
        return bool(ops & {LoadOp.NONE, StoreOp.NONE}) or any(
            phase.preserve is not None for phase in inside.phases
        )

    def enter(self, subpass: int, now: Origin) -> None:
        for index in self._inside.unpreserved(subpass):
            self._written = {use: None for use in self._written if use.slot != index}
            for part in self._inside.slots[index].part.each_aspect():
                self._missing[index, part.aspects] = UNPRESERVED.at(now)

    def before(self, accesses: Iterable[MemoryAccess]) -> Iterator[Lost]:
        """What the accesses of a step read or store, though the pass does not hold it."""
        for use in (use for use in accesses if use.attached):
            if use.writes and use.role != Role.STORE:
                self._written[use] = None
            elif loss := self._missing.get(_key(use)):
                own = [span for other in self._written if other.slot == use.slot for span in other.spans]
                left = (rest for span in use.spans for rest in uncovered(span, shared_spans([span], own)))
                yield use.part.name, list(left), loss

    def end(self, now: Origin) -> Iterator[Lost]:
        for use in self._written:
            slot, aspect = _key(use)
            if self._inside.slots[slot].store_op(aspect) == StoreOp.NONE:
                yield use.part.name, list(use.spans), losses.STORE_NONE.at(now)


def _key(use: MemoryAccess) -> tuple[int, Aspect]:
    assert use.slot is not None and isinstance(use.part, ImageRange)
    return use.slot, use.part.aspects
