"""Finds possible races within a draw call or dispatch that writes through one binding what it also uses.

Its invocations and stages run in no fixed order (#shaders-execution-memory-ordering), and the lab cannot
know which bytes each one touches.
"""

from collections.abc import Iterable, Sequence

from barrierlab.analysis.compile.accesses import bindings_of
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import step_access
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Finding, Kind, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import shared_spans, spans_text
from barrierlab.path.wording import capitalized

RULE = "race-within-call"
_BY_SHADERS = Role.STORAGE, Role.ATOMIC
_WAYS: dict[str, str] = {
    Role.UNIFORM: "a uniform buffer",
    Role.SAMPLED: "a sampled image",
    Role.INDEX: "an index buffer",
    Role.VERTEX: "a vertex buffer",
    Role.INDIRECT: "indirect arguments",
}


def _through_one_binding(accesses: Sequence[MemoryAccess], write: MemoryAccess, read: MemoryAccess) -> bool:
    if read.writes or (read.role, read.stage, read.part) != (Role.STORAGE, write.stage, write.part):
        return False
    bound = bindings_of(accesses)
    return sum((b.role, b.stage, b.part) == (Role.STORAGE, write.stage, write.part) for b in bound) == 1


def _meet(aliasing: Aliasing, a: MemoryAccess, b: MemoryAccess) -> bool:
    own, other = a.part.name, b.part.name
    if own != other and other not in aliasing.overlapping.get(own, ()):
        return False
    if aliasing.space(own) == aliasing.space(other):
        return overlaps(a.spans, b.spans)
    return overlaps(aliasing.bytes_at(own, a.spans), aliasing.bytes_at(other, b.spans))


def _races(
    aliasing: Aliasing, accesses: Sequence[MemoryAccess]
) -> Iterable[tuple[MemoryAccess, MemoryAccess]]:
    """For each resource, a write and what it may race with: a read, if there is one."""
    found: dict[str, tuple[MemoryAccess, MemoryAccess]] = {}
    for at, write in enumerate(accesses):
        if not write.writes:
            continue
        name, by_shader = write.part[0], write.role in _BY_SHADERS
        for index, other in enumerate(accesses) if by_shader or name in aliasing.overlapping else ():
            if other.part[0] == name:
                if index == at or not overlaps(write.spans, other.spans):
                    continue
                is_attached = other.slot is not None or other.role is Role.INPUT
                if not by_shader or is_attached or other.role is write.role is Role.ATOMIC:
                    continue
            elif name not in aliasing.overlapping or (other.writes and index < at):
                continue
            is_better = name not in found or other.writes < found[name][1].writes
            if (
                is_better
                and _meet(aliasing, write, other)
                and not _through_one_binding(accesses, write, other)
            ):
                found[name] = write, other
    return found.values()


def _between_aliases(model: Model, a: StepAccess, b: StepAccess) -> Finding:
    """Only a shader can keep to different bytes, and only of two aliases that read their memory alike."""
    text = (
        f"{capitalized(model.places[a.step])} writes {a.part.name} and {'writes' if b.writes else 'reads'} "
        f"{b.part.name}, which share memory. A barrier cannot go inside one step. Give them separate memory."
    )
    space = model.frame.aliasing.space
    certain = space(a.part.name) != space(b.part.name) or a.role not in _BY_SHADERS
    kind, step = Kind.WAW if b.writes else Kind.RAW, a.step
    return Finding(
        kind, text, a.part.name, step, step, earlier=a, later=b, culprit=step, certain=certain, rule=RULE
    )


def _finding(model: Model, placed: Placed, write: MemoryAccess, other: MemoryAccess) -> Finding:
    a, b = step_access(placed, write), step_access(placed, other)
    if a.part.name != b.part.name:
        return _between_aliases(model, a, b)
    what = spans_text(model.path, a.part.name, shared_spans(write.spans, other.spans))
    way = f"as {_WAYS[b.role]}" if b.role in _WAYS else "through another binding"
    here, there = (f" in {side.stage.name}" * (a.stage != b.stage) for side in (a, b))
    verb = "writes" if b.writes else "reads"
    text = (
        f"{capitalized(model.places[a.step])} writes {what}{here} and also {verb} it {way}{there}. A "
        "barrier cannot go inside one call, so these race unless its invocations use different bytes. Give "
        "each its own range."
    )
    if (b.role, b.stage, b.part, b.writes) == (a.role, a.stage, a.part, False):
        text += " If it works in place, bind it once, as `storage`."
    kind = Kind.WAW if b.writes else Kind.RAW
    return Finding(
        kind, text, a.part.name, a.step, a.step, earlier=a, later=b, culprit=a.step, certain=False, rule=RULE
    )


def races_within_calls(model: Model) -> list[Finding]:
    if model.races_within_calls is None:  # no mask has a say in them
        aliasing = model.frame.aliasing
        model.races_within_calls = [
            _finding(model, part.placed, *race)
            for part in model.parts.values()
            if len(part.accesses) > 1 and type(part.placed.step).is_work
            for race in _races(aliasing, part.accesses)
        ]
    return model.races_within_calls
