"""Mends the invalid usage that a checkbox can cause: masks that cannot be, and layouts that do not meet."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import chain
from operator import or_

from barrierlab.analysis import validity
from barrierlab.analysis.advice import AddBits, Append, Declare, Edit, Insert, Remove, SetValue, follow
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.ownership import Half, half_of
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain.additions import subpass_dependency
from barrierlab.analysis.findings import Finding, Kind, Operation
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.validity.masks import masks_valid
from barrierlab.analysis.validity.queues import SIGNALLED_TWICE, UNCHAINED
from barrierlab.path import steps as ops
from barrierlab.path.edits import Table
from barrierlab.path.legacy import is_legacy
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Masks, SemaphoreUse
from barrierlab.progress import report
from barrierlab.repair.transitions import Mend, all_transitions, layout_mends
from barrierlab.spec.enums import StoreOp
from barrierlab.spec.tables import Access, Layout, Stage
from barrierlab.words import plural

_MANY = 12  # faults, past which trying each mend by itself takes too long
_MOST_HOPELESS = 3  # faults of one rule on one resource, after which its others are taken to have no mend
_MOST_DETOURS = 3  # mends in a row that leave as many faults, as a transition does that needs one back

_EVENT_STEPS = ops.SetEvent | ops.WaitEvent | ops.ResetEvent

Source = Callable[[Model, Finding], Iterator[Mend]]
Edits = tuple[Edit, ...]
Guesses = Callable[[Finding], bool]


def _faults(path: Path, earlier: Frame) -> list[Finding]:
    return [finding for finding in validity.check(Frame(path, earlier)) if finding.kind.is_fault]


def _possible_stages(model: Model, site: MaskSite, field: int) -> int:
    assert site.stated is not None
    if site.form is (Form.RELEASE if field else Form.ACQUIRE):  # ignored, so any queue's stages will do
        return site.stated[field] & ~scopes.HOST
    family, possible = model.path.family(site.placed.queue), 0
    in_subpass = site.form in (Form.SUBPASS, Form.SELF) and all(
        (dependency.dst_on if field else dependency.src_on).parent for dependency in site.dependencies
    )
    for bit in scopes.each_bit(site.stated[field]):
        foreign = in_subpass and scopes.named(bit) & ~scopes.GRAPHICS and bit != scopes.ALL_COMMANDS
        hosted = bit == scopes.HOST and site.form not in (Form.BARRIER, Form.SUBPASS)
        hosted = hosted and not isinstance(site.placed.step, ops.WaitEvent)
        if not foreign and not hosted and masks_valid(Bits(src_stage=bit).masks(), family):
            possible |= bit
    return possible


def _possible_masks(model: Model, faults: list[Finding]) -> Iterator[Edit]:
    """Drops the bits that cannot be. Those that an access did need come back with the hazards' repair."""
    for step in dict.fromkeys(finding.second for finding in faults if finding.kind == Kind.INVALID):
        sites = model.parts[step].sites if step and step in model.parts else []
        stages = {site: [_possible_stages(model, site, field) for field in (0, 2)] for site in sites}
        for site in sites:
            assert site.stated is not None
            for half, field in enumerate((0, 2)):
                shared = 0
                for other in site.call:
                    shared |= stages[other][half]
                shared = scopes.as_legacy(Bits(shared))[0] if site.legacy else shared
                masks = Bits(
                    stages[site][half], site.stated[field + 1] & scopes.possible_accesses(shared, site.legacy)
                )
                for n in (0, 1):
                    if masks[n] != site.stated[field + n]:
                        yield SetValue(site.step, site.field_keys(field + n), masks.flag(n))


def _other_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    first = model.frame.items[finding.first][0] if finding.first in model.frame.items else None
    if first and isinstance(first.step, ops.Present):
        for name in first.step.wait:
            yield [Declare("semaphores", name, model.path.semaphores[name].but(per="image"))]
    if first and first.inside and finding.kind == Kind.UNDEFINED:
        begin = model.stated[first.inside.begin.id]
        places: list[Keys] = [("depth", "store"), ("stencil", "store")]
        if isinstance(begin, ops.BeginRenderPass):
            indices = [n for n, a in enumerate(begin.attachments) if a.name == finding.resource]
            places = [("attachments", n, key) for n in indices for key in ("store", "stencil_store")]
        elif isinstance(begin, ops.BeginRendering):
            places = [keys for keys in places if getattr(begin, str(keys[0]))]
            places += [("color", n, "store") for n, a in enumerate(begin.color) if a.name == finding.resource]
        yield from ([SetValue(begin.id, keys, StoreOp.STORE)] for keys in places)


def _event_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """Event operations are in no stage, so only ALL_COMMANDS orders one after another."""
    first, second = (model.stated.get(step or 0) for step in (finding.first, finding.second))
    if not isinstance(first, _EVENT_STEPS) or not isinstance(second, _EVENT_STEPS):
        return
    everything = Stage.ALL_COMMANDS
    if isinstance(second, ops.ResetEvent):
        yield [SetValue(second.id, ("stage",), everything)]
    for step in model.path.all_steps[model.order[first.id] : model.order[second.id]][:16]:
        if isinstance(step, ops.Barrier) and step.barriers:
            yield from (
                [AddBits(step.id, ("barriers", 0, key), everything)] for key in ("src_stage", "dst_stage")
            )
    yield [SetValue(second.id, ("api",), first.api)]
    yield [
        Insert(second.id, ops.Barrier(id=0, barriers=(Entry(src_stage=everything, dst_stage=everything),)))
    ]


def _wait_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A wait with barriers of its own must agree with its set. The set takes what the wait says."""
    signal, wait = (model.stated.get(step or 0) for step in (finding.first, finding.second))
    if not isinstance(wait, ops.WaitEvent) or not wait.barriers:
        return
    if isinstance(signal, ops.SetEvent):
        stages = reduce(or_, (entry.src_stage for entry in wait.barriers))
        is_split = signal.asymmetric or is_legacy(model.path, signal)
        yield [SetValue(signal.id, ("barriers",), (Entry(src_stage=stages),) if is_split else wait.barriers)]
    elif isinstance(signal, ops.HostSetEvent):
        entries = (
            e.but(src_stage=Stage.HOST, src_access=e.src_access & Access.HOST_WRITE) for e in wait.barriers
        )
        yield [SetValue(wait.id, ("barriers",), tuple(entries))]


def _host_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """The host waits before it signals a timeline, or changes an event, that a queue still uses."""
    first, step = model.stated.get(finding.first or 0), model.stated.get(finding.second or 0)
    if isinstance(step, ops.HostSignal) and isinstance(first, ops.Submit):
        earlier = model.order[first.id] < model.order[step.id]  # or else it is the last frame's
        for use in (use for use in first.signal if use.semaphore == step.semaphore):
            wait = ops.HostWait(id=0, semaphore=use.semaphore, value=use.value if earlier else 0)
            yield [Insert(step.id, wait)]
    elif isinstance(step, ops.HostSetEvent | ops.HostResetEvent):
        yield [Insert(step.id, ops.HostWait(id=0))]


def _signal_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """Two signals of one semaphore are ordered once the waits and signals between them share a stage."""
    if finding.rule != UNCHAINED:
        return
    sites = [s for part in model.parts.values() for s in part.sites if s.form in (Form.WAIT, Form.SIGNAL)]
    own = [site for site in sites if site.step == finding.second]
    for chosen in (*([site] for site in reversed(own)), own, sites):
        yield [AddBits(site.step, site.field_keys(0), Stage.ALL_COMMANDS) for site in chosen]


def _double_signal_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """Of a submit's signals of one semaphore, the highest stays, with the stages of them all."""
    submit = model.stated.get(finding.second or 0)
    if finding.rule != SIGNALLED_TWICE or not isinstance(submit, ops.Submit):
        return
    kept: dict[str, SemaphoreUse] = {}
    for use in submit.signal:
        other = kept.get(use.semaphore, use)
        highest = max(other, use, key=lambda signal: signal.value or 0)
        kept[use.semaphore] = highest.but(stage=other.stage | use.stage)
    yield [SetValue(submit.id, ("signal",), tuple(kept.values()))]


def _foreign_wait_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A wait for another queue's event orders nothing. Its transitions stay, in a barrier."""
    first, second = (model.parts.get(step or 0) for step in (finding.first, finding.second))
    if not first or not second or first.placed.queue == second.placed.queue:
        return
    signal, wait = first.placed.step, second.placed.step
    if isinstance(signal, ops.SetEvent) and isinstance(wait, ops.WaitEvent):
        kept = tuple(entry.but(**dict(Masks())) for entry in signal.barriers if entry.transitions)
        yield [Remove(wait.id), *[Insert(wait.id, ops.Barrier(id=0, barriers=kept))] * bool(kept)]


def _self_dependency_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A barrier within a subpass must stay within a dependency of that subpass on itself."""
    part = model.parts.get(finding.second or 0)
    if not part or not part.plan or not isinstance(part.placed.step, ops.Barrier):
        return
    subpass, begin, masks = part.placed.subpass, part.plan.inside.begin.id, Bits()
    for site in part.sites:
        masks = masks.union(site.issued or Bits())
    for own in (edge.site for edge in part.plan.allowing if edge.src == subpass):
        lacking = masks.without(own.issued or Bits())
        yield [AddBits(begin, own.field_keys(n), lacking.flag(n)) for n in range(4) if lacking[n]]
        within = {site: (site.stated or Bits()).without(lacking) for site in part.sites}
        yield [
            SetValue(s.step, s.field_keys(n), kept.flag(n)) for s, kept in within.items() for n in range(4)
        ]
    has_views = bool(part.placed.phase and len(part.placed.phase.views) > 1)
    if not part.plan.inside.dynamic:
        allowing = subpass_dependency(subpass, subpass, masks, by_region=True).but(view_local=has_views)
        yield [Append(begin, "dependencies", allowing)]
    yield [SetValue(part.placed.id, ("by_region",), True)]
    if has_views:
        yield [SetValue(part.placed.id, ("view_local",), True)]


def _ownership_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """A release gets its acquire. A resource that changes family with neither becomes concurrent."""
    name, second = finding.resource, model.parts.get(finding.second or 0)
    if name in (None, *model.path.swapchain_images) or not second or not model.path.queues:
        return
    assert name
    first = model.parts.get(finding.first or 0)
    for site in first.sites if first and second.placed.step.recorded else ():
        release = value_at(model.stated[site.step], site.keys)
        if not isinstance(release, Entry) or model.path.is_outside(release.dst_queue):
            continue
        is_release = half_of(model.path, release, site.placed.queue) == Half.RELEASE
        if is_release and release.resource and release.resource.name == name:
            acquire = release.but(**dict(Masks()))
            before = second.placed.inside.begin if second.placed.inside else second.placed.step
            yield [Insert(before.id, ops.Barrier(id=0, barriers=(acquire,)))]
    if not any(access.memory.role == Operation.RELEASE for access in model.by_copy.get((name, 0), ())):
        table: Table = "buffers" if name in model.path.buffers else "images"
        yield [Declare(table, name, model.path.resource(name).but(sharing="concurrent"))]


def _present_mends(model: Model, finding: Finding) -> Iterator[Mend]:
    """For a present on another family, the last transition becomes a release, and that family acquires."""
    present = model.stated.get(finding.second or 0)
    if not isinstance(present, ops.Present) or finding.kind != Kind.UNDEFINED:
        return
    earlier = [step for step in model.path.all_steps[: model.order[present.id]] if not step.disabled]
    submits = (s for s in reversed(earlier) if isinstance(s, ops.Submit) and s.queue == present.queue)
    submit = next(submits, None)
    for step in earlier if submit else ():
        for index, entry in enumerate(step.barriers) if isinstance(step, ops.Barrier) else ():
            if submit and entry.new_layout == Layout.PRESENT_SRC_KHR and not entry.src_queue:
                release = entry.but(src_queue=model.parts[step.id].placed.queue, dst_queue=present.queue)
                acquire = ops.Barrier(id=0, barriers=(release.but(**dict(Masks())),))
                yield [SetValue(step.id, ("barriers", index), release), Insert(submit.id, acquire)]


def _identity(finding: Finding) -> object:
    return finding.kind, finding.vuid, finding.second, finding.resource, finding.frames_apart > 0


def _discarded(faults: Iterable[Finding]) -> set[tuple[int | None, str | None]]:
    """The reads of undefined contents. No mend may add one."""
    return {(fault.second, fault.resource) for fault in faults if fault.kind == Kind.UNDEFINED}


_SOURCES = (
    _ownership_mends,
    _present_mends,
    layout_mends,
    _other_mends,
    _self_dependency_mends,
    _signal_mends,
    _double_signal_mends,
    _foreign_wait_mends,
    _wait_mends,
    _host_mends,
)


def _best_mends(
    model: Model, faults: list[Finding], mends: dict[Finding, list[Edits]]
) -> dict[Finding, Edits]:
    """For each fault, the mend that leaves the fewest. Faults on different resources are tried together."""
    apart, best = len(mends) > 1, dict[Finding, tuple[int, Edits]]()

    def by_resource(found: list[Finding]) -> defaultdict[str | None, list[Finding]]:
        own: defaultdict[str | None, list[Finding]] = defaultdict(list)
        for fault in found:
            own[fault.resource if apart else None].append(fault)
        return own

    before = by_resource(faults)
    for index in range(max(map(len, mends.values()))):
        tried = {f: own[index] for f, own in mends.items() if index < len(own) and best.get(f, (1,))[0]}
        if not tried:
            break
        report(f"Repairing {plural(len(faults), 'fault')} of valid usage")
        after = by_resource(_faults(follow(model.path, chain(*tried.values())), model.frame))
        for finding, mend in tried.items():
            had, left = (own[finding.resource if apart else None] for own in (before, after))
            mends_it = len(left) <= len(had) and _identity(finding) not in map(_identity, left)
            is_better = finding not in best or len(left) < best[finding][0]
            if mends_it and is_better and _discarded(left) <= _discarded(had):
                best[finding] = len(left), mend
    return {finding: mend for finding, (_, mend) in best.items()}


def _by_mends(
    model: Model, faults: list[Finding], sources: Sequence[Source], is_guess: Guesses
) -> tuple[int, Path]:
    """Follows the best mend of one fault after another, or of one for each resource where there are many."""
    path = best = model.path
    fewest, detours, together = len(faults), 0, True
    hopeless, failures, tried = set[object](), Counter[object](), set[Edits]()
    frames = path.frames_in_flight + 1 if any(image.per_frame for image in path.images.values()) else 2
    model = model.of(path, frames)
    while detours <= _MOST_DETOURS:
        firsts: dict[str | None, Finding] = {}
        for fault in faults:
            is_open = (
                _identity(fault) not in hopeless and failures[fault.rule, fault.resource] < _MOST_HOPELESS
            )
            if is_open and fault.resource not in firsts and not is_guess(fault):
                firsts[fault.resource] = fault
        if not firsts:
            break
        findings = [fault for name, fault in firsts.items() if name and together and len(faults) > _MANY]
        model = model if model.path is path else model.of(path, frames)
        mends = {
            finding: [*dict.fromkeys(tuple(m) for source in sources for m in source(model, finding))]
            for finding in findings or [*firsts.values()][:1]
        }
        chosen = _best_mends(
            model, faults, {f: [m for m in own if m not in tried] for f, own in mends.items()}
        )
        for finding in mends.keys() - chosen.keys():
            hopeless.add(_identity(finding))
            failures[finding.rule, finding.resource] += len(faults) > _MANY
        if not chosen:
            continue
        left = _faults(mended := follow(path, chain(*chosen.values())), model.frame)
        if len(left) > len(faults):  # the mends were in each other's way
            together = False
            continue
        faults, path, detours = left, mended, detours + 1
        tried.update(chosen.values())
        if len(faults) < fewest:
            best, fewest, detours = path, len(faults), 0
    return fewest, best


def made_valid(model: Model, events: bool, is_guess: Guesses = lambda _: False) -> Path:
    """A fault that `is_guess` gets no mend.

    Mend `events` last: the bit that a hazard lacks is often the one that would order a reset.
    """
    sources = (*_SOURCES, _event_mends) if events else _SOURCES
    faults = [finding for finding in model.invalid if finding.kind.is_fault]
    if edits := list(_possible_masks(model, [fault for fault in faults if not is_guess(fault)])):
        model = model.of(follow(model.path, edits))
        faults = [finding for finding in model.invalid if finding.kind.is_fault]
    if not faults:
        return model.path
    outcomes = [_by_mends(model, faults, sources, is_guess)] if len(faults) <= _MANY else []
    if outcomes and not outcomes[0][0]:
        return outcomes[0][1]
    doubted = {fault.resource for fault in faults if is_guess(fault)}
    left = _faults(mended := follow(model.path, all_transitions(model, doubted)), model.frame)
    if len(left) < len(faults) and _discarded(left) <= _discarded(faults):
        outcomes.append(_by_mends(model.of(mended), left, sources, is_guess) if left else (0, mended))
    outcomes = outcomes or [_by_mends(model, faults, sources, is_guess)]
    return min(outcomes, key=lambda outcome: outcome[0])[1]
