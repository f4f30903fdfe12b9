"""Makes one finding for each pair of steps that race, however many frames and ranges show it."""

from collections.abc import Iterable
from dataclasses import replace

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import Dependency, Pair
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.disputed import other_reading
from barrierlab.analysis.explain.markers import marker_races
from barrierlab.analysis.explain.remedies import Remedy, remedy
from barrierlab.analysis.explain.within_call import races_within_calls
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.hazards.model import Model
from barrierlab.path.wording import capitalized
from barrierlab.progress import tracked

OTHER_ASPECT, OUTSIDE_RENDER_AREA = "other-aspect", "outside-render-area"
UNCLEAR_CHAIN = "unclear-chain"


def _by_finding(pairs: Iterable[Pair]) -> list[list[Pair]]:
    found: dict[object, list[Pair]] = {}
    for pair in pairs:
        found.setdefault(pair.key, []).append(pair)
    return list(found.values())


def distinct(pairs: Iterable[Pair]) -> list[Pair]:
    return [alike[0] for alike in _by_finding(pairs)]


def _finding(kind: Kind, pair: Pair, cause: str, cure: Remedy) -> Finding:
    return Finding(
        kind,
        f"{cause} {cure.text}",
        pair.first.memory.part.name,
        pair.first.step,
        pair.second.step,
        pair.frames_apart,
        earlier=pair.first.side,
        later=pair.second.side,
        culprit=cure.culprit,
        keys=cure.keys,
        advice=cure.advice,
    )


def _on_other_aspect(model: Model, pair: Pair) -> Finding:
    a, b = pair.first.memory.part, pair.second.memory.part
    if getattr(a, "aspects", 0) & getattr(b, "aspects", 0):
        rule, parts, reach = OUTSIDE_RENDER_AREA, "texels", "may read and write back all of its subresource."
    else:
        rule, parts = OTHER_ASPECT, "aspects"
        reach = "on one aspect may rewrite the other too, unless the device has "
        reach += "separateDepthStencilAttachmentAccess."
    cause = (
        f"{capitalized(wording.subject(model, pair.first.side))}{wording.when(pair)} and "
        f"{wording.subject(model, pair.second.side)} use different {parts} of {a.name}, in no fixed order. "
        f"A load, store or resolve op {reach}"
    )
    return replace(_finding(pair.kind, pair, cause, remedy(model, pair)), certain=False, rule=rule)


def shared_aspects(model: Model) -> list[Finding]:
    return [_on_other_aspect(model, pair) for pair in distinct(p for p in model.hazards if p.other_aspect)]


def _hazard(model: Model, pairs: list[Pair]) -> Finding:
    pair = pairs[0]
    cure = remedy(model, pair)
    if dispute := other_reading(model, pairs):
        cure = cure._replace(text=f"{cure.text} {dispute}")
    return _finding(pair.kind, pair, wording.conflict(model, pairs), cure)


def _unlisted(model: Model) -> list[Finding]:
    """`conflicts` bounds how many hazards one access is told to have."""
    return [
        Finding(
            Kind.NOTE,
            f"Many reads and writes of {name} race with each other, and only some of those hazards are "
            "listed. Others may show once these are repaired.",
            name,
            rule="hazards-not-listed",
        )
        for name in model.cut_short
    ]


def hazards(model: Model) -> list[Finding]:
    """Certain and possible, with a note where not all are listed."""
    by_finding = _by_finding(pair for pair in model.hazards if not pair.other_aspect)
    found = [_hazard(model, pairs) for pairs in tracked(by_finding, "Explaining hazards")]
    return [*found, *races_within_calls(model), *marker_races(model), *_unlisted(model)]


def _weak_joint(pair: Pair) -> tuple[Dependency, Dependency] | None:
    assert pair.chains
    joints = ((chain[n], chain[n + 1]) for chain in pair.chains for n in range(len(chain) - 1))
    return next(((a, b) for a, b in joints if not a.second.stages & b.first.stages & scopes.CERTAIN), None)


def _unordered_atomics(model: Model, pair: Pair, what: str) -> Finding:
    cause = (
        f"{capitalized(wording.subject(model, pair.first.side))}{wording.when(pair)} and "
        f"{wording.subject(model, pair.second.side)} both use atomics on {what.removesuffix(',')}, in no "
        "fixed order. Atomics of device scope do not race with each other."
    )
    cure = Remedy("Add a barrier only if one must see the other's final values.")
    return replace(_finding(Kind.NOTE, pair, cause, cure), rule="unordered-atomics")


def _through_third_alias(model: Model, pair: Pair) -> Finding:
    assert pair.chains
    first, second = pair.first.memory.part.name, pair.second.memory.part.name
    ends = (end for chain in pair.chains for end in (chain[0], *reversed(chain)))
    third = next(end for end in ends if end.copy not in (None, pair.first.copy, pair.second.copy))
    cause = (
        f"{capitalized(wording.subject(model, pair.second.side))} is safe from the write of "
        f"{wording.subject(model, pair.first.side)}{wording.when(pair)} only if "
        f"{wording.dependency_name(model, third)} counts for {first} and {second}. It names a third resource "
        "in the memory that they share, and the spec leaves open whether that is enough."
    )
    cure = Remedy("Add a global barrier with the same masks to that call.")
    return replace(_finding(Kind.NOTE, pair, cause, cure), rule="barrier-on-third-alias")


def unclear_chains(model: Model) -> list[Finding]:
    notes = []
    for pairs in _by_finding(model.spread(pair for pair in model.open_pairs if pair.unclear)):
        pair, what = pairs[0], wording.region_text(model, pairs)
        if not pair.chains:
            if pair.kind == Kind.WAW and (pair.first.step != pair.second.step or pair.frames_apart):
                notes.append(_unordered_atomics(model, pair, what))
            continue
        if (joint := _weak_joint(pair)) is None:
            notes.append(_through_third_alias(model, pair))
            continue
        before, after = (wording.dependency_name(model, dependency) for dependency in joint)
        cause = (
            f"{capitalized(wording.subject(model, pair.second.side))} follows "
            f"{wording.subject(model, pair.first.side)}{wording.when(pair)} on {what} only if "
            f"{before} chains with {after} through NONE, TOP_OF_PIPE or BOTTOM_OF_PIPE, where no work is "
            "done. The spec leaves that open."
        )
        note = _finding(Kind.NOTE, pair, cause, Remedy("Name one real stage in both."))
        notes.append(replace(note, rule=UNCLEAR_CHAIN))
    return notes
