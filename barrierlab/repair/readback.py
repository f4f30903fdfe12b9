"""Chooses what to read back of a path that names nothing, as no import does."""

from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.findings import Finding
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref

_MOST_TRIED = 4


def with_readback(path: Path, finding: Finding | None) -> Path:
    """What the racing steps write, and what is written last: the damage may show only there."""
    if path.readback:
        return path
    analysis = Analysis(path)
    faults = analysis.report(waste=False).faults_as_stated
    hazard = finding or next(iter(faults), None)
    racing = [step for step in (hazard.second, hazard.first) if step is not None] if hazard else []
    steps = racing + [step.id for step in reversed(path.steps)]
    written = (side.part.name for step in steps for side in analysis.sides(step) if side.writes)
    for name in list(dict.fromkeys(written))[:_MOST_TRIED]:
        trial = path.but(readback=(*path.readback, Ref(name=name)))
        if len(analyze(trial, waste=False).faults_as_stated) == len(
            faults
        ):  # not all can be read, or is defined
            path = trial
    return path
