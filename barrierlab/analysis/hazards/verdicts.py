"""Hazards and notes, one for each pair of steps however many frames and ranges show it."""

from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards import scopes, wording
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Link, Pair
from barrierlab.analysis.hazards.remedies import Remedy, remedy
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized


def distinct(pairs: list[Pair]) -> list[Pair]:
    found: dict[object, Pair] = {}
    for pair in pairs:
        found.setdefault(pair.key, pair)
    return list(found.values())


def _finding(kind: Kind, pair: Pair, cause: str, cure: Remedy) -> Finding:
    return Finding(
        kind,
        f"{cause} {cure.text}",
        pair.first.copy[0],
        pair.first.step,
        pair.second.step,
        pair.frames_apart,
        earlier=pair.first.side,
        later=pair.second.side,
        culprit=cure.culprit,
        keys=cure.keys,
        advice=cure.advice,
    )


def hazard(model: Model, pair: Pair) -> Finding:
    return _finding(pair.kind, pair, wording.conflict(model, pair), remedy(model, pair))


def hazards(model: Model) -> list[Finding]:
    return [hazard(model, pair) for pair in distinct(model.broken)]


def _weak_joint(pair: Pair) -> tuple[Link, Link]:
    assert pair.chains
    joints = ((chain[n], chain[n + 1]) for chain in pair.chains for n in range(len(chain) - 1))
    return next((a, b) for a, b in joints if not a.second.stages & b.first.stages & scopes.CERTAIN)


def unclear_chains(model: Model) -> list[Finding]:
    notes = []
    for pair in distinct([pair for pair in model.pairs if pair.unclear]):
        before, after = (wording.link_name(model, link) for link in _weak_joint(pair))
        cause = (
            f"{capitalized(wording.subject(model, pair.second.side))} follows "
            f"{wording.subject(model, pair.first.side)}{wording.when(pair)} on {pair.first.copy[0]} only if "
            f"{before} chains with {after} through NONE, TOP_OF_PIPE or BOTTOM_OF_PIPE, where no work is "
            "done. The spec leaves that open."
        )
        notes.append(_finding(Kind.NOTE, pair, cause, Remedy("Name one real stage in both.")))
    return notes


def unchecked(path: Path) -> list[Finding]:
    """What an import could not know, so that "clean" is not taken for the whole truth."""
    notes = []
    if count := len(path.left_out):
        text = f"The import left out {count} thing{'s' * (count > 1)} (see `left_out`), which went unchecked."
        notes.append(Finding(Kind.NOTE, f"{text} There may be hazards or needs that the path does not show."))
    if assumed := [step.id for step in path.all_steps if step.assumed and not step.disabled]:
        others = f" and {len(assumed) - 1} more" if len(assumed) > 1 else ""
        text = f"The accesses of {path.places()[assumed[0]]}{others} are assumed, not known."
        notes.append(
            Finding(Kind.NOTE, f"{text} The verdict holds only if they are right.", second=assumed[0])
        )
    return notes
