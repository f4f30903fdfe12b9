"""Finds possible races of markers, which a device may write in their own stage: #copies-buffer-markers.

The search takes a marker for a copy. What it finds safe must also be ordered against the marker's `stage`.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from barrierlab.analysis.advice import AddBits, Edit
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.records import FrameAccess, Pair
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.transfers import WriteBufferMarker
from barrierlab.path.memory import Span
from barrierlab.path.steps import Step
from barrierlab.path.wording import capitalized
from barrierlab.spec.tables import Stage

RULE = "marker-stage"
# As for the halves of an ownership transfer, only a dependency on all commands reaches these.
_LAST, _FIRST = scopes.second(Form.RELEASE, 0, 0).stages, scopes.first(Form.ACQUIRE, 0, 0).stages


def _is_marker(step: Step) -> bool:
    return type(step) is WriteBufferMarker


def _stage(model: Model, access: FrameAccess) -> int | None:
    step = model.stated[access.step] if access.memory.role is Role.MARKER else None
    return int(step.stage) if isinstance(step, WriteBufferMarker) else None


def _in_stages(access: FrameAccess, stage: int | None, is_first: bool) -> list[FrameAccess]:
    """An access as it is judged, and a marker in each stage that a dependency must also hold."""
    if stage is None:
        return [access]
    if stage & scopes.ALL_AS_SOURCE:
        bits = [_LAST] * is_first
    else:
        bits = scopes.each_bit(scopes.spelled_out(stage) & scopes.DEVICE) or [_FIRST] * (not is_first)
    return [access, *(replace(access, memory=replace(access.memory, stage_bit=bit)) for bit in bits)]


def _is_ordered(model: Model, a: FrameAccess, b: FrameAccess) -> bool:
    """A marker itself waits for the work of its queue in its stage, and for markers of no later stage."""
    before, after = _stage(model, a), _stage(model, b)
    own = a.memory.stage_bit if before is None else scopes.earlier(before)
    if after is not None and a.queue == b.queue and not own & ~scopes.earlier(after) and (own or before):
        return True
    ways = product(_in_stages(a, before, True), _in_stages(b, after, False))
    return all(find_chain(model.graph, first, second, None, unclear=True) for first, second in ways)


def marker_pairs(model: Model) -> Iterator[Pair]:
    """The conflicts of markers that are safe as those of copies, or as they are markers on one queue."""
    if not model.path.steps_where(_is_marker, WriteBufferMarker):
        return
    for pair in model.pairs:
        if pair.chains and Role.MARKER in (pair.first.memory.role, pair.second.memory.role):
            yield pair
    last: dict[tuple[object, tuple[Span, ...]], FrameAccess] = {}
    for b in model.timeline.accesses:
        if b.memory.role is Role.MARKER and b.memory.spans:
            a, last[b.copy, b.memory.spans] = last.get((b.copy, b.memory.spans)), b
            if a and a.queue == b.queue and _stage(model, a) != _stage(model, b):
                yield Pair(a, b, b.memory.spans[0], ())


def _additions(model: Model, pair: Pair) -> Iterator[Edit]:
    before, after = _stage(model, pair.first), _stage(model, pair.second)
    for chain in pair.chains or ():
        if before and (site := chain[0].src_site) and site.form is not Form.IMPLICIT:
            yield AddBits(site.step, site.field_keys(0), Stage(before))
        if after is not None and (site := chain[-1].dst_site) and site.form is not Form.IMPLICIT:
            yield AddBits(site.step, site.field_keys(2), Stage(after) or Stage.ALL_COMMANDS)


def _finding(model: Model, pair: Pair) -> Finding:
    a, b = pair.first, pair.second
    stages = (wording.stages(stage) for side in (a, b) if (stage := _stage(model, side)) is not None)
    cure = "Name that stage too in the dependency between them."
    if not pair.chains:
        cure = "Give the later marker the same or a later stage, or 4 bytes of its own."
    text = (
        f"{capitalized(wording.subject(model, a.side))}{wording.when(pair)} and "
        f"{wording.subject(model, b.side)} are in no fixed order on {a.memory.part.name} if the device "
        f"writes a marker in its own stage, {' or '.join(dict.fromkeys(stages))}. {cure}"
    )
    found = Finding(pair.kind, text, a.memory.part.name, a.step, b.step, pair.frames_apart, rule=RULE)
    return replace(found, earlier=a.side, later=b.side, certain=False, advice=(*_additions(model, pair),))


def marker_races(model: Model) -> list[Finding]:
    racing = (pair for pair in marker_pairs(model) if not _is_ordered(model, pair.first, pair.second))
    return [_finding(model, pair) for pair in {pair.key: pair for pair in model.spread(racing)}.values()]
