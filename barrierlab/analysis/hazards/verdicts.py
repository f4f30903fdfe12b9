"""Hazards and notes, one for each pair of steps however many frames and ranges show it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from barrierlab.analysis.accesses import Role
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards import layouts, scopes, wording
from barrierlab.analysis.hazards.acts import spans_within
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Link, Pair, Span, Touch
from barrierlab.analysis.hazards.remedies import Remedy, remedy
from barrierlab.analysis.hazards.search import is_ordered
from barrierlab.analysis.regions import ImageRange
from barrierlab.path.glsl import foreign_steps
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized
from barrierlab.spec.formats import aspects

_NEIGHBOURS = 32  # accesses to one image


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


def _other_aspect(model: Model, touch: Touch) -> tuple[Span, ...]:
    part = touch.side.part
    assert isinstance(part, ImageRange)
    other = layouts.all_aspects(model, part).aspects & ~part.aspects
    return spans_within(model.path, part._replace(aspects=other)) if other else ()


def _beside_other_aspect(model: Model) -> Iterator[Pair]:
    """#renderpass-load-operations: to write one aspect, a device may read and write back the other."""
    combined = {name for name, image in model.path.images.items() if aspects(image.format).bit_count() > 1}
    seen: set[tuple[int, Touch]] = set()
    for touch in model.timeline.touches if combined else ():
        if (
            touch.copy[0] not in combined
            or not touch.writes
            or touch.side.role not in (Role.LOAD, Role.STORE)
        ):
            continue
        spans = _other_aspect(model, touch)
        for around in (layouts.before, layouts.after):
            near = islice(around(model, touch.copy, touch.time), _NEIGHBOURS)
            for other in filter(None, layouts.nearest(near, spans)):
                a, b = sorted((other, touch), key=lambda one: one.time)
                apart = not layouts.overlaps(other.act.spans, touch.act.spans)
                if not apart or other.act.attached or (touch.phase, other) in seen:
                    continue
                if not is_ordered(model.graph, a, b):
                    seen.add((touch.phase, other))
                    yield Pair(a, b, spans[0])


def shared_aspects(model: Model) -> list[Finding]:
    notes = []
    for pair in distinct(list(_beside_other_aspect(model))):
        cause = (
            f"{capitalized(wording.subject(model, pair.first.side))}{wording.when(pair)} and "
            f"{wording.subject(model, pair.second.side)} use different aspects of {pair.first.copy[0]}, "
            "in no fixed order. On some devices, a load or store op on one aspect rewrites the other too."
        )
        cure = Remedy("Put a barrier between them, or require separateDepthStencilAttachmentAccess.")
        notes.append(replace(_finding(Kind.NOTE, pair, cause, cure), earlier=None, later=None))
    return notes


def unchecked(path: Path) -> list[Finding]:
    """What analysis could not know, so that "clean" is not taken for the whole truth."""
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
    if own := foreign_steps(path):
        others = f" and {len(own) - 1} more" if len(own) > 1 else ""
        text = f"Analysis reads the declared uses of {path.places()[own[0].id]}{others}, and not the GLSL."
        notes.append(Finding(Kind.NOTE, f"{text} A run refuses GLSL that differs.", second=own[0].id))
    return notes
