"""Possible races within one draw call or dispatch, which writes through one binding what it also uses.

Its invocations and stages run in no fixed order (#shaders-execution-memory-ordering), and the lab cannot
know which bytes each one touches.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from barrierlab.analysis.accesses import ATTACHMENT_ROLES, Role, bindings
from barrierlab.analysis.findings import Finding, Kind, Side
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.parts import Act
from barrierlab.analysis.hazards.timeline import Part
from barrierlab.analysis.regions import shared_spans, spans_text
from barrierlab.path.wording import capitalized

RULE = "race-within-call"
_WAYS: dict[str, str] = {
    Role.UNIFORM: "a uniform buffer",
    Role.SAMPLED: "a sampled image",
    Role.INDEX: "an index buffer",
    Role.VERTEX: "a vertex buffer",
    Role.INDIRECT: "indirect arguments",
}


def _through_one_binding(model: Model, part: Part, write: Side, read: Side) -> bool:
    if read.writes or (read.role, read.stage, read.part) != (Role.STORAGE, write.stage, write.part):
        return False
    bound = bindings(model.path, part.placed)
    return sum((b.role, b.stage, b.part) == (Role.STORAGE, write.stage, write.part) for b in bound) == 1


def _races(model: Model, part: Part) -> Iterator[tuple[Act, Act]]:
    """For each resource, a write and what it may race with: a read, if there is one."""
    by_name: defaultdict[str, list[Act]] = defaultdict(list)
    for act in part.acts:
        if act.side.role not in ATTACHMENT_ROLES and act.side.role != Role.INPUT:
            by_name[act.side.part.name].append(act)
    for acts in by_name.values():
        racing = (
            (write, other)
            for write, other in permutations(acts if any(act.side.writes for act in acts) else (), 2)
            if write.side.writes and shared_spans(write.spans, other.spans)
            if not _through_one_binding(model, part, write.side, other.side)
        )
        if race := min(racing, key=lambda race: race[1].side.writes, default=None):
            yield race


def _finding(model: Model, write: Act, other: Act) -> Finding:
    a, b = write.side, other.side
    what = spans_text(model.path, a.part.name, shared_spans(write.spans, other.spans))
    way = f"as {_WAYS[b.role]}" if b.role in _WAYS else "through another binding"
    here, there = (f" in {side.stage.name}" * (a.stage != b.stage) for side in (a, b))
    verb = "writes" if b.writes else "reads"
    text = (
        f"{capitalized(model.places[a.step])} writes {what}{here} and also {verb} it {way}{there}. "
        "No barrier fits inside one call, so these race unless its invocations keep to "
        "different bytes. Give each its own range."
    )
    if (b.role, b.stage, b.part, b.writes) == (a.role, a.stage, a.part, False):
        text += " If it works in place, bind it once, as `storage`."
    kind = Kind.WAW if b.writes else Kind.RAW
    return Finding(
        kind, text, a.part.name, a.step, a.step, earlier=a, later=b, culprit=a.step, certain=False, rule=RULE
    )


def races_within_calls(model: Model) -> list[Finding]:
    writing = (
        part
        for part in model.parts.values()
        if any(act.side.writes and act.side.role == Role.STORAGE for act in part.acts)
    )
    return [_finding(model, *race) for part in writing for race in _races(model, part)]
