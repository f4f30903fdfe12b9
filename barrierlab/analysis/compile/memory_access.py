"""Defines one access of a step to a range of memory."""

from dataclasses import dataclass, fields
from operator import attrgetter

from barrierlab.analysis.compile.scopes import PAIR_BITS
from barrierlab.path.commands.base import Usage
from barrierlab.path.memory import (
    Region,
    Span,
)
from barrierlab.path.parts import Ref
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage

# For each access that can occur: its stage and its bit in an access scope as integers, and if it writes.
FACTS = {(Stage(s), Access(a)): (s, bit, bool(a & int(WRITES))) for (s, a), bit in PAIR_BITS.items()}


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
    old_layout: Layout | None = None  # set where the layout changes
    slot: int | None = None  # set where it goes through an attachment, and so only to the fragment's pixel
    view: Region | None = None  # what its descriptor holds, where it reads only the render area or one view
    subpass: int = 0  # of an attachment
    shielded: bool = False  # its subpass's load op stands between it and earlier writes
    discards: bool = False  # a DONT_CARE op: a write that leaves the contents undefined
    other_aspect: tuple[Span, ...] = ()  # all that a load, store or resolve op may read and write back
    really_read: tuple[Span, ...] | None = None  # set where it stands for reads that leave gaps in `spans`

    @property
    def attached(self) -> bool:
        return self.slot is not None

    def over(self, spans: tuple[Span, ...], really_read: tuple[Span, ...] | None = None) -> "MemoryAccess":
        """As `dataclasses.replace`, which is slow."""
        copy = MemoryAccess(*_VALUES(self))
        copy.spans, copy.really_read = spans, really_read
        return copy


_VALUES = attrgetter(*(field.name for field in fields(MemoryAccess)))
Accesses = tuple[MemoryAccess, ...]
