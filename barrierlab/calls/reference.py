"""Why a path has no right bytes."""

from itertools import combinations

from barrierlab.analysis.accesses import bindings
from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.regions import overlap
from barrierlab.analysis.stream import walk
from barrierlab.calls.program import Program
from barrierlab.path.model import Path
from barrierlab.path.steps import Draw
from barrierlab.spec.tables import Stage


def _races_with_itself(path: Path) -> str | None:
    """Two bindings of a dispatch may be the same bytes, as each lane then keeps to its own elements."""
    for placed in (*walk(path, path.setup), *walk(path, path.steps)):
        for a, b in combinations(bindings(path, placed), 2):
            same_lanes = a.stage == Stage.COMPUTE_SHADER and (a.part, a.role) == (b.part, b.role)
            if (a.writes or b.writes) and overlap(a.part, b.part) and not same_lanes:
                place = path.places()[placed.step.id].capitalize()
                return f"{place} writes {a.part.name!r} through one binding and uses it through another."
    return None


def no_reference(program: Program, serial: Path) -> str | None:
    """`program` is hashed, and `serial` is its path serialized."""
    path = program.path
    if not program.hashed:
        return program.unreadable or "The path reads nothing back: its `readback` is empty."
    if any(finding.kind == Kind.INVALID for finding in program.findings):
        return "The path is invalid."
    if any(finding.kind == Kind.UNDEFINED for finding in program.findings):
        return "The path reads undefined contents."
    has_draws = any(isinstance(step, Draw) for step in path.all_steps)
    if has_draws and any(finding.kind.is_hazard for finding in analyze(serial, waste=False).findings):
        return "Accesses conflict inside one subpass, where no barrier can serialize them."
    return _races_with_itself(path)
