"""Describes accesses, scopes and dependency chains for the window's views."""

from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import (
    SETUP,
    Chain,
    Dependency,
    FrameAccess,
    Pair,
    Span,
    meets,
    step_access,
)
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.findings import Kind, Operation, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chains, inherently_ordered, wanted_pair
from barrierlab.path.memory import part_text, spans_text
from barrierlab.path.mentions import Keys
from barrierlab.path.wording import capitalized
from barrierlab.progress import tracked
from barrierlab.spec.tables import Layout, Stage

_NEAR_ENDS = 32  # accesses after the first and before the second, through which a way is looked for


class Arc(NamedTuple):
    first: int
    second: int
    frames_apart: int
    resource: str
    kind: Kind
    safe: bool


class Reason(NamedTuple):
    step: int | None
    keys: Keys
    text: str


class Visit(NamedTuple):
    side: StepAccess
    layout: Layout | None
    old_layout: Layout | None  # only on a transition
    broken: bool  # it is the second half of a hazard


class Scopes(NamedTuple):
    first_stages: Stage  # the execution scopes
    second_stages: Stage
    first_named: Stage  # the stages of the access scopes
    second_named: Stage
    first: tuple[StepAccess, ...]  # the accesses of the same frame in each execution scope
    second: tuple[StepAccess, ...]
    available: tuple[StepAccess, ...]  # those that are in the access scopes too
    visible: tuple[StepAccess, ...]


def arcs(model: Model) -> tuple[Arc, ...]:
    safe = {pair.key: True for pair in model.spread(tracked(model.all_pairs, "Finding arcs"))}
    safe |= {pair.key: False for pair in model.hazards}
    order = model.order
    found = (
        Arc(first, second, apart, name, kind, ok) for (kind, name, first, second, apart), ok in safe.items()
    )
    return tuple(sorted(found, key=lambda arc: (order[arc.second], order[arc.first])))


def sides(model: Model, step: int) -> tuple[StepAccess, ...]:
    placed, accesses = model.frame.items.get(step, (None, ()))
    if placed is None or not placed.step.is_work:
        return tuple(dict.fromkeys(access.side for access in model.by_step.get(step, ())))
    return tuple(dict.fromkeys(step_access(placed, memory) for memory in accesses))


def history(model: Model, resource: str) -> tuple[Visit, ...]:
    broken = {pair.second.side for pair in model.broken}
    space = model.frame.aliasing.space(resource)
    in_space = (t for copy, own in model.by_copy.items() if copy[0] == space for t in own)
    accesses = [t for t in in_space if t.frame <= 0 and t.memory.part.name == resource]
    accesses.sort(key=lambda access: access.time)
    visits = (Visit(t.side, t.memory.layout, t.memory.old_layout, t.side in broken) for t in accesses)
    return tuple(dict.fromkeys(visits))


def _access(model: Model, access: FrameAccess, span: Span | None, when: str = "") -> Reason:
    side = access.side
    what = spans_text(model.path, side.part.name, [span]) if span else part_text(model.path, side.part)
    who = capitalized(wording.subject(model, side)) + when
    how = f"in {side.stage.name}, as {side.access.name}" if side.stage else "outside the pipeline's stages"
    return Reason(side.step, (), f"{who} {'writes' if side.writes else 'reads'} {what} {how}.")


def _between_stages(name: str, masks: Bits) -> str:
    source, target = wording.stages(masks.src_stage), wording.stages(masks.dst_stage)
    if masks.src_stage and masks.dst_stage:
        return f"{name} makes {target} wait for {source}."
    waits = f"waits for {source}" if masks.src_stage else "waits for no earlier stage"
    return f"{name} {waits}, and holds back {target if masks.dst_stage else 'no later stage'}."


def _what_it_does(model: Model, dependency: Dependency) -> str:
    src, dst = dependency.src_site, dependency.dst_site
    if dependency.stages_of and dependency.stages_of.issued:
        return _between_stages(
            capitalized(wording.dependency_name(model, dependency)), dependency.stages_of.issued
        )
    if not src and not dst and dependency.src_on is dependency.dst_on:
        return "No subpass uses the attachment, so only ALL_COMMANDS covers its transition."
    if src and src is dst and src.issued is not None:
        name = capitalized(wording.site_name(model, src))
        if src.form is Form.EVENT and dependency.step:
            name += f", waited for in {model.places[dependency.step]},"
        if src.form in (Form.RELEASE, Form.ACQUIRE):
            return f"{name} {src.form.name.lower()}s ownership."
        return _between_stages(name, src.issued)
    place = model.places[dependency.step] if dependency.step is not None else None
    if dependency.src_on is model.timeline.host:
        return f"The host issues {place} after that, and so it sees all that is available by then."
    if src and src.issued is not None:
        source = f"{wording.site_name(model, src)}, which comes after {wording.stages(src.issued[0])}"
    else:
        source = (
            "the acquire" if not dependency.indexed else "a fence, which covers all earlier work of its queue"
        )
    if dst and dst.issued is not None:
        name = capitalized(wording.site_name(model, dst))
        return f"{name} holds back {wording.stages(dst.issued[2])} until {source}."
    return f"{capitalized(place or 'Before it starts the frame, the host')} waits for {source}."


def _dependencies(model: Model, pair: Pair, chain: Chain) -> Iterator[Reason]:
    a, b = pair.first, pair.second
    wanted = wanted_pair(a, b)
    for index, dependency in enumerate(chain):
        text = _what_it_does(model, dependency)
        if index == 0 and a.writes:
            text += (
                " That makes the write available."
                if a.precedes is None
                else " The write is available by itself."
            )
        if index == len(chain) - 1 and b.follows is not None and b.writes:
            text += f" The {b.memory.role} lies within it."
        elif dependency.second.pairs & wanted and (index == len(chain) - 1 or wanted == scopes.HOST_READ):
            text += f" It makes the write visible to {b.memory.access.name} in {b.side.stage.name}."
        site = dependency.dst_site or dependency.src_site
        keys = site.keys if site and site.form is not Form.IMPLICIT else ()
        yield Reason(site.step if site else dependency.step or None, keys, text)


def _protection(model: Model, pair: Pair) -> list[Reason] | None:
    """What stands between two accesses, if they are safe."""
    a, b = pair.first, pair.second
    if inherently_ordered(a, b):
        if a.memory.attached and a.phase != b.phase:
            text = "An attachment's load op precedes its accesses in every subpass, and its store op follows."
        elif a.memory.attached:
            text = (
                "Within a subpass, an attachment's accesses run in order: load op, draws, resolve, store op."
            )
        elif a.memory.role == Operation.TRANSITION or a.memory.old_layout:
            text = "Layout transitions on one queue run in submission order."
        else:
            text = "The host's own accesses run in program order."
        return [Reason(None, (), text)]
    if chains := find_chains(model.graph, pair, False) or find_chains(model.graph, pair, True):
        return list(dict.fromkeys(reason for chain in chains for reason in _dependencies(model, pair, chain)))
    return _by_way_of(model, pair)


def _by_way_of(model: Model, pair: Pair) -> list[Reason] | None:
    """Two accesses are also safe where each is safe against one between them."""
    a, b = pair.first, pair.second
    between = [
        t for t in model.by_copy[a.copy] if a.time < t.time < b.time and overlaps(t.memory.spans, [pair.span])
    ]
    ways: dict[FrameAccess, list[Reason]] = {a: []}
    for access in (*between[:_NEAR_ENDS], *between[_NEAR_ENDS:][-_NEAR_ENDS:], b):
        for last, reasons in reversed(ways.items()):
            hop = Pair(last, access, pair.span)
            loaded = access.memory.shielded and last.phase == access.phase
            if (
                not (last.writes or access.writes or loaded)
                or (last, access) == (a, b)
                or last.time == access.time
            ):
                continue
            if inherently_ordered(last, access) or find_chains(model.graph, hop, True):
                ways[access] = [*reasons, *(_protection(model, hop) or ()), _access(model, access, pair.span)]
                break
    if b not in ways and pair.chains == () and len(between) > 2 * _NEAR_ENDS:
        return [
            Reason(
                None, (), "A read between them protects both. There are too many accesses to show that chain."
            )
        ]
    return ways[b][:-1] if b in ways else None


def why(
    model: Model, first: int, second: int, resource: str | None, apart: int | None, kind: Kind | None
) -> tuple[Reason, ...]:
    pairs = [
        Pair(a, b, (max(lo, start), min(hi, end)))
        for a in model.by_step.get(first, ())
        for b in model.by_step.get(second, ())
        if a.copy == b.copy and a.time < b.time and (a.writes or b.writes)
        for lo, hi in a.memory.spans
        for start, end in b.memory.spans
        if lo < end and start < hi
    ]
    nearest = tracked(model.all_pairs, "Finding the chain")  # on perhaps fewer bytes
    pairs += (p for p in nearest if p.first.step == first and p.second.step == second)
    pairs = [pair for pair in pairs if kind in (None, pair.kind) and resource in (None, pair.key[1])]
    # Without `apart`, a hazard is not answered with what protects the same steps a frame later.
    hazards = [pair for pair in model.broken if (pair.first.step, pair.second.step) == (first, second)]
    broken = {pair.key[:2] for pair in hazards if apart in (None, pair.frames_apart)}
    for pair in sorted(pairs, key=lambda pair: (abs(pair.frames_apart), pair.second.frame)):
        if apart in (None, pair.frames_apart) and pair.key[:2] not in broken:  # noqa: SIM102
            if (reasons := _protection(model, pair)) is not None:
                first_access = _access(model, pair.first, pair.span, wording.when(pair))
                span = pair.span if pair.first.copy == pair.second.copy else None
                return first_access, *reasons, _access(model, pair.second, span)
    return ()


def _in_scope(access: FrameAccess, dependency: Dependency, source: bool) -> tuple[bool, bool]:
    """Whether an access is in one execution scope of a dependency, and whether in that access scope."""
    if source:
        placed = access.time < dependency.src_time and meets(access.runs_on, False, dependency.src_on)
    else:
        placed = access.time > dependency.dst_time and dependency.dst_on in (
            access.runs_on,
            access.runs_on.parent,
        )
    return placed, placed and (
        dependency.copy is None
        or (dependency.copy == access.copy and overlaps(dependency.spans, access.memory.spans))
    )


def scopes_of(model: Model, step: int, keys: Keys) -> Scopes | None:
    part = model.parts.get(step)
    if part is None:
        return None
    frame = SETUP if part.in_setup else 0
    accesses = [access for access in model.timeline.accesses if access.frame == frame]
    sites = [site for site in part.sites if site.keys[: len(keys)] == keys[:2]]
    dependencies = [site.dependencies[0] for site in sites if site.dependencies]
    if not part.sites:  # an event's wait has the sites of its set
        own = (
            dependency
            for dependency in model.timeline.dependencies
            if dependency.step == step and dependency.src_site is dependency.dst_site
        )
        dependencies = list(
            {
                dependency.src_site: dependency for dependency in reversed(list(own)) if dependency.src_site
            }.values()
        )
    if not dependencies and not sites:
        return None
    halves = []
    for source in (True, False):
        ends = [dependency.src_site if source else dependency.dst_site for dependency in dependencies] + list(
            sites
        )
        stages = named = 0
        in_use = scopes.CORE  # and those of extensions that a mask here names, or that an access is in
        for site in filter(None, ends):
            scope, masks = site.first if source else site.second, site.issued or scopes.Bits()
            stages |= scope.stages & scopes.DEVICE
            in_use |= masks.src_stage | masks.dst_stage
            semaphore = site.form in (Form.SIGNAL, Form.WAIT)
            named |= scope.stages & scopes.DEVICE if semaphore else scopes.named(masks[0 if source else 2])
        ordered, accessed = dict[StepAccess, None](), dict[StepAccess, None]()
        for dependency in dependencies:
            scope = dependency.first if source else dependency.second
            for access in accesses:
                in_use |= access.memory.stage_bit
                placed, ranged = _in_scope(access, dependency, source)
                if placed and scope.stages & access.memory.stage_bit:
                    ordered[access.side] = None
                    if ranged and scope.pairs & access.memory.pair and (access.writes or not source):
                        accessed[access.side] = None
        halves.append((Stage(stages & in_use), Stage(named & in_use), tuple(ordered), tuple(accessed)))
    first, second = halves
    return Scopes(first[0], second[0], first[1], second[1], first[2], second[2], first[3], second[3])
