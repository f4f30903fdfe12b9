"""The runs that give a path's right bytes, or why it has none."""

from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.accesses import bindings
from barrierlab.analysis.compile.readback import says_nothing
from barrierlab.analysis.compile.stream import walk
from barrierlab.analysis.findings import Kind
from barrierlab.lowering.discarded import VALUES, Filler, exposed
from barrierlab.lowering.program import Program
from barrierlab.path.memory import overlap
from barrierlab.path.model import Path
from barrierlab.path.steps import Draw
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


def _races_with_itself(path: Path) -> str | None:
    """Two bindings of a dispatch may be the same bytes, as each lane then keeps to its own elements."""
    for placed in (*walk(path, path.setup), *walk(path, path.steps)):
        for a, b in combinations(bindings(path, placed), 2):
            same_lanes = a.stage == Stage.COMPUTE_SHADER and (a.part, a.role) == (b.part, b.role)
            if (a.writes or b.writes) and overlap(a.part, b.part) and not same_lanes:
                place = path.places()[placed.step.id].capitalize()
                return f"{place} writes {a.part.name!r} through one binding and uses it through another."
    return None


def _no_reference(program: Program, serial: Path) -> str | None:
    path = program.path
    if not program.hashed:
        return program.unreadable or "The path reads nothing back: its `readback` is empty."
    if any(finding.kind == Kind.INVALID for finding in program.findings):
        return "The path is invalid."
    if undefined := [finding.certain for finding in program.findings if finding.kind == Kind.UNDEFINED]:
        return f"The path {'reads' if any(undefined) else 'may read'} undefined contents."
    has_draws = any(isinstance(step, Draw) for step in path.all_steps)
    if has_draws and any(finding.kind.is_hazard for finding in analyze(serial, waste=False).findings):
        return "Accesses conflict inside one subpass, where no barrier can serialize them."
    return _races_with_itself(path) or says_nothing(path)


def reference_for(program: Program, serial: Path, lower: Callable[..., Program]) -> Reference | str:
    """Or why there is none. `program` is hashed, and `serial` is its path serialized."""
    if reason := _no_reference(program, serial):
        return reason
    if not (found := exposed(serial)):
        return Reference(lower(serial, hashed=True))
    first, second = (lower(serial, hashed=True, filler=Filler(found, *value)) for value in VALUES)
    places = program.path.places()
    writes = list(dict.fromkeys(f"{places[each.writer]} ({each.part.name})" for each in found))
    suspects = " or ".join(writes[:_MOST_NAMED]) + " or a later one" * (len(writes) > _MOST_NAMED)
    return Reference(
        first,
        second,
        f"The bytes depend on discarded contents, which are undefined: {suspects} writes only part of what "
        "was discarded. Clear it first, or keep its contents.",
    )
