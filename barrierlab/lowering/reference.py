"""Lowers the serialized runs that give a path's right bytes, or says why it has none."""

from collections.abc import Callable
from functools import partial
from itertools import chain, combinations
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.accesses import bindings_of
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.readback import says_nothing
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.validity.copies import share_bytes
from barrierlab.lowering.discarded import VALUES, Filler, exposed
from barrierlab.lowering.program import Program
from barrierlab.path.commands.base import Role
from barrierlab.path.model import Path
from barrierlab.spec.tables import Stage

_MOST_NAMED = 3


class Reference(NamedTuple):
    """`program` gives the right bytes, provided that `control`, if there is one, gives the same."""

    program: Program
    control: Program | None = None
    if_they_differ: str = ""  # why there is then no reference

    @property
    def is_steady(self) -> bool:
        """One frame stands for all."""
        return self.program.steady or not self.program.path.repeat


def _races_with_itself(compiled: Frame) -> str | None:
    """Two bindings of a dispatch may be the same bytes, as each invocation then keeps to its own elements."""
    path = compiled.path
    stores = {
        use for use in compiled.merger.distinct if use.writes and use.role in (Role.STORAGE, Role.ATOMIC)
    }
    for placed, accesses in chain(*compiled.streams):
        for a, b in () if stores.isdisjoint(accesses) else combinations(bindings_of(accesses), 2):
            same_elements = a.stage == Stage.COMPUTE_SHADER and (a.part, a.role, a.format) == (
                b.part,
                b.role,
                b.format,
            )
            if (a.writes or b.writes) and share_bytes(path, a.part, b.part) and not same_elements:
                place = path.places()[placed.id].capitalize()
                return f"{place} writes {a.part.name!r} through one binding and uses it through another."
    return None


def unfit_for_reference(program: Program) -> str | None:
    """The reasons for having no reference that cost nothing to find. Only these can depend on masks."""
    if not program.hashed:
        return program.unreadable or "The path reads nothing back: its `readback` is empty."
    if any(finding.kind == Kind.INVALID for finding in program.findings):
        return "The path is invalid."
    if undefined := [finding.certain for finding in program.findings if finding.kind == Kind.UNDEFINED]:
        return f"The path {'reads' if any(undefined) else 'may read'} undefined contents."
    return None


def reference_for(
    program: Program, serialized: Callable[[Path], Path], lower: Callable[..., Program]
) -> Reference | str:
    """Or why there is none. `program` is hashed."""
    if reason := unfit_for_reference(program):
        return reason
    compiled, findings = Frame(serialized(program.path), program.compiled), None
    if any(step.in_pass for step in program.path.all_steps):
        findings = Analysis(compiled.path, earlier=compiled).report(waste=False).findings
        if any(finding.kind.is_hazard for finding in findings):
            return "Accesses conflict inside one subpass, where no barrier can serialize them."
    if reason := _races_with_itself(program.compiled) or says_nothing(program.path):
        return reason
    lower = partial(lower, hashed=True, findings=findings, within_limits=True)
    if not (found := exposed(compiled)):
        return Reference(lower(compiled))
    first, second = (lower(compiled, filler=Filler(found, *value)) for value in VALUES)
    places = program.path.places()
    writes = list(dict.fromkeys(f"{places[each.writer]} ({each.part.name})" for each in found))
    suspects = " or ".join(writes[:_MOST_NAMED]) + " or a later one" * (len(writes) > _MOST_NAMED)
    return Reference(
        first,
        second,
        f"The bytes depend on discarded contents, which are undefined: {suspects} writes only part of what "
        "was discarded. Clear it first, or keep its contents.",
    )
