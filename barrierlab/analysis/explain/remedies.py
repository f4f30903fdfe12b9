"""Chooses the remedy for one hazard: to widen a dependency that is there, or else to add one."""

from collections.abc import Iterable
from functools import reduce
from itertools import product
from typing import NamedTuple

from barrierlab.analysis.advice import AddBits, Append, Declare, Edit, Insert, Move, Remove, SetValue
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.passes import TESTED
from barrierlab.analysis.compile.records import SETUP, Dependency, FrameAccess, MaskSite, Pair, QueueOrSubpass
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.additions import barrier, entry, subpass_dependency
from barrierlab.analysis.explain.misplaced import misplaced
from barrierlab.analysis.explain.within_pass import within_pass
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.analysis.hazards.split_dependencies import OwnWait
from barrierlab.analysis.hazards.subpasses import EXTERNAL
from barrierlab.analysis.hazards.widening import BIT, Gap, Lack, Widening, cheapest_widening, nearby
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import part_text, region
from barrierlab.path.mentions import Keys, value_at
from barrierlab.path.model import Semaphore
from barrierlab.path.parts import Ref, SemaphoreUse
from barrierlab.path.wording import capitalized
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Stage

_ONE_LEGACY_CALL = (
    "Another entry of the call has that. The spec can be read to merge the entries of a legacy call, but "
    "syncval and synchronization2 keep them separate."
)
_NEW_ENTRY = 5 * BIT + 5  # a widening that costs more is no mend of a near miss


class Remedy(NamedTuple):
    text: str
    advice: tuple[Edit, ...] = ()
    culprit: int | None = None
    keys: Keys = ()


def _widening(model: Model, pair: Pair) -> Widening | None:
    """The draws that one access stands for share it."""
    a, b = pair.first, pair.second
    key = a.time, a.memory, b.time, b.memory, pair.span
    if key not in model.widenings:
        model.widenings[key] = cheapest_widening(model.path, model.graph, pair)
    return model.widenings[key]


def remedy(model: Model, pair: Pair) -> Remedy:
    a, b = pair.first, pair.second
    widening = _widening(model, pair)
    plain = a.follows is None and b.follows is None and a.runs_on is b.runs_on and not a.runs_on.parent
    if widening and not (plain and widening.cost > _NEW_ENTRY):
        others = (other for other in model.alike(pair) if other is not pair)
        more = ((other, _widening(model, other)) for other in others)
        gaps = [(own, gap) for own, found in ((pair, widening), *more) if found for gap in found.gaps]
        return _widened(model, gaps)
    if not (b.queue is None and _ordered(model, pair)) and (stale := _stale_wait(model, pair)):
        return stale
    if a.memory.role == Operation.SCANOUT:
        return _after_acquire(model, pair)
    if b.memory.role == Operation.PRESENT:
        return _before_present(model, pair)
    if a.memory.role == Operation.PRESENT:
        return Remedy("The image belongs to the presentation engine until it is acquired again.")
    if b.queue is None:
        return _before_host(model, pair)
    if a.queue is None:
        return _after_host(model, pair)
    if a.queue != b.queue:
        return _between_queues(model, pair)
    inside = model.parts[b.step].placed.inside
    if inside and a.frame == b.frame and inside is model.parts[a.step].placed.inside:
        text, advice = within_pass(model, pair, _masks_for(model, pair))
        return Remedy(text, advice, inside.begin.id)
    return _on_one_queue(model, pair)


def new_barrier(model: Model, pair: Pair) -> tuple[Edit, ...]:
    """What is left where the smallest edit would break valid usage. It serves only on one queue."""
    a, b = pair.first, pair.second
    if a.queue is None or a.queue != b.queue:
        return ()
    site = b.follows[0].src_site if b.follows else None
    placed = model.parts[site.step if site else b.step].placed
    return (Insert(placed.inside.begin.id if placed.inside else placed.id, barrier(_masks_for(model, pair))),)


def _first_stage(mask: int) -> int:
    real = scopes.in_pipeline_order(scopes.spelled_out(mask) & scopes.DEVICE)
    return real[0] if real and not mask & scopes.ALL_COMMANDS else scopes.ALL_COMMANDS


def _joining_stage(access: FrameAccess, sides: Iterable[tuple[int, QueueOrSubpass]]) -> int:
    """A stage that chains with the first of some stage masks, which order an access that is in no stage."""
    mask, runs_on = next(iter(sides), (0, None))
    if runs_on and runs_on.parent and mask & (scopes.ALL_COMMANDS | int(Stage.ALL_GRAPHICS)):
        # Any stage of the subpass would do, and that of the attachment stalls the least other work.
        is_tested = getattr(access.memory.part, "aspects", Aspect.NONE) & TESTED
        return int(Stage.LATE_FRAGMENT_TESTS if is_tested else Stage.COLOR_ATTACHMENT_OUTPUT)
    return _first_stage(mask)


def _stage_after(access: FrameAccess) -> int:
    """A stage by which to wait for an access. One that is in no stage is reached through its barrier."""
    sites = ((dependency.dst_site, dependency.dst_on) for dependency in access.precedes or ())
    sides = ((s.issued.dst_stage, on) for s, on in sites if s and s.issued and s.form is not Form.RELEASE)
    return access.memory.stage_bit or _joining_stage(access, sides)


def _stage_before(access: FrameAccess) -> int:
    sites = ((dependency.src_site, dependency.src_on) for dependency in access.follows or ())
    sides = ((s.issued.src_stage, on) for s, on in sites if s and s.issued and s.form is not Form.ACQUIRE)
    return access.memory.stage_bit or _joining_stage(access, sides)


def masks_between(pair: Pair) -> Bits:
    """The masks of a barrier that protects a pair."""
    a, b = pair.first, pair.second
    src, dst = (int(access.memory.access) if a.writes else 0 for access in (a, b))
    return scopes.portable(Bits(_stage_after(a), src, _stage_before(b), dst))


def _masks_for(model: Model, pair: Pair) -> Bits:
    masks = reduce(Bits.union, map(masks_between, model.alike(pair)))
    return scopes.as_legacy(masks) if model.path.api == "legacy" else masks


def _written_out(model: Model, site: MaskSite, added: Bits) -> tuple[str, Edit]:
    """An explicit dependency in place of an implicit one. It takes over the load or store ops too."""
    src, dst = int(site.keys[1]), int(site.keys[2])
    role, subpass = (Role.LOAD, dst) if src == EXTERNAL else (Role.STORE, src)
    masks = added
    for part in model.parts[site.step].whole_pass:
        ends = role == Role.STORE and isinstance(part.placed.step, ops.NextSubpass)
        for memory in part.accesses if part.placed.subpass - ends == subpass else ():
            if memory.role == role:
                own = memory.stage_bit, int(memory.access)
                masks = masks.union(Bits(0, 0, *own) if role == Role.LOAD else Bits(*own))
    masks = scopes.as_legacy(masks) if is_legacy(model.path, site.placed.step) else masks
    ends_text = f"external to subpass {dst}" if src == EXTERNAL else f"subpass {src} to external"
    text = f"Give the pass a dependency from {ends_text}: {wording.masks_text(masks)}."
    return text, Append(site.step, "dependencies", subpass_dependency(src, dst, masks))


def _widened(model: Model, lacking: list[tuple[Pair, Gap]]) -> Remedy:
    sentences: list[str] = []
    advice: list[Edit] = []
    sites = list(dict.fromkeys(gap.site for _, gap in lacking))
    for site in sites:
        gaps = [gap for _, gap in lacking if gap.site is site]
        causes = {gap.lack: (pair, gap) for pair, gap in reversed(lacking) if gap.site is site}
        sentences += (wording.lack(model, *causes[lack]) for lack in Lack if lack in causes)
        added = Bits()
        for gap in gaps:
            added = added.union(scopes.as_legacy(gap.bits) if site.legacy else gap.bits)
        if site.form is Form.IMPLICIT:
            text, edit = _written_out(model, site, added)
            sentences.append(text)
            advice.append(edit)
        elif any(added):
            sentences.append(f"Add {wording.bits_in_fields(site.form, added, 'to')}.")
            sentences += [_ONE_LEGACY_CALL] * _held_by_its_call(model, site, added)
            for target in (site, *_allowing(model, site)):
                advice += [
                    AddBits(target.step, target.field_keys(n), added.flag(n)) for n in range(4) if added[n]
                ]
                sentences += [f"Add the same to {wording.site_name(model, target)}."] * (target is not site)
        if any(gap.lack is Lack.BY_REGION for gap in gaps):
            sentences.append("Turn `by_region` off.")
            keys = (*site.keys, "by_region") if site.form is Form.SUBPASS else ("by_region",)
            advice.append(SetValue(site.step, keys, False))
    keys = () if sites[0].form is Form.IMPLICIT else sites[0].keys
    return Remedy(" ".join(sentences), tuple(advice), sites[0].step, keys)


def _held_by_its_call(model: Model, site: MaskSite, added: Bits) -> bool:
    """Whether other entries of a legacy call, global or of the same resource, have what an entry lacks."""
    ranges, held = model.parts[site.step].ranges, Bits()
    if len(site.call) < 2 or added.src_stage or added.dst_stage:
        return False
    own = ranges[site.call.index(site)][0]
    for other, (name, _, _) in zip(site.call, ranges, strict=True):
        if other.issued and (name in (None, own) or own is None):
            held = held.union(other.issued)
    return not any(added.without(held))


def _allowing(model: Model, site: MaskSite) -> list[MaskSite]:
    """The self-dependency that a barrier inside a subpass must stay within."""
    plan = model.parts[site.step].plan
    if plan is None or site.form is not Form.BARRIER:
        return []
    own = [edge.site for edge in plan.allowing if edge.src == site.placed.subpass]
    entries = model.parts[site.step].sites

    def holds_the_call(allowing: MaskSite) -> bool:
        sides = (side for e in entries for side in ((e.first, allowing.first), (e.second, allowing.second)))
        return not any(inner.stages & ~outer.stages or inner.pairs & ~outer.pairs for inner, outer in sides)

    return [*filter(holds_the_call, own), *own][:1]


def _out_of_range(pair: Pair, dependencies: list[Dependency]) -> tuple[Dependency, MaskSite] | None:
    """A buffer or image barrier whose masks are right, but whose range is not."""
    a, b = pair.first.memory, pair.second.memory
    for dependency in sorted(
        dependencies, key=lambda dependency: (dependency.copy != pair.first.copy, -dependency.dst_time)
    ):
        if (
            dependency.copy
            and dependency.src_site
            and dependency.first.pairs & a.pair
            and dependency.second.pairs & b.pair
        ):
            return dependency, dependency.src_site
    return None


def _on_one_queue(model: Model, pair: Pair) -> Remedy:
    a, b = pair.first, pair.second
    event = next(
        (
            dependency
            for dependency in b.follows or ()
            if dependency.src_site and dependency.src_site.form is Form.EVENT
        ),
        None,
    )
    if event and event.src_site and event.src_time < a.time:
        limit = event.set_sites if isinstance(event, OwnWait) else None
        setter = (limit[0] if limit else event.src_site).step
        if a.precedes and a.precedes[0].src_site is event.src_site:
            return Remedy(
                "Each wait for the event repeats its transition. Wait only once.", (Remove(b.step),), b.step
            )
        text = f"The event's transition may run as early as {model.places[setter]}. Set the event later."
        return Remedy(text, (Move(setter, b.step),), setter)
    placed = model.parts[event.src_site.step if event and event.src_site else b.step].placed
    before = placed.inside.begin.id if placed.inside else placed.id
    if found := misplaced(model, pair, before):
        return Remedy(found[0], (found[1],), found[2])
    in_setup = a.frame == SETUP != b.frame  # there, a barrier is paid for once
    masks, dependencies = _masks_for(model, pair), nearby(model.graph, pair)
    cause = (
        "Nothing between them makes the write visible." if _ordered(model, pair) else "Nothing orders them."
    )
    if miss := _out_of_range(pair, dependencies):
        dependency, site = miss
        held: Ref = value_at(site.placed.step, (*site.keys, "resource"))
        covered = part_text(model.path, region(model.path, held))
        cause = f"{capitalized(wording.site_name(model, site))} covers only {covered}."
        if (
            held.name == a.memory.part.name
            and not pair.aliased
            and not site.transfers
            and not site.placed.inside
        ):
            edit = SetValue(site.step, (*site.keys, "resource"), Ref(name=held.name))
            return Remedy(f"{cause} Make it cover all of {held.name}.", (edit,), site.step, site.keys)
        dependencies = [
            dependency,
            *(other for other in dependencies if other.dst_time < dependency.dst_time),
        ]
    queue = b.runs_on.parent or b.runs_on
    calls = [
        (dependency.dst_time, dependency.src_site)
        for dependency in dependencies
        if dependency.src_on is queue and dependency.src_site
    ]
    for _, site in sorted(calls, key=lambda call: -call[0]):
        plain = isinstance(site.placed.step, ops.Barrier) and not site.placed.inside and not site.by_region
        if plain and (model.parts[site.step].in_setup or not in_setup):
            text = f"{cause} Add an entry {wording.masks_text(masks)} to {model.places[site.step]}."
            return Remedy(text, (Append(site.step, "barriers", entry(masks)),), site.step)
    if in_setup and not event:
        text = f"{cause} Add a barrier {wording.masks_text(masks)} to setup, after {model.places[a.step]}."
        return Remedy(text, (Insert(model.submit_of(model.parts[a.step]), barrier(masks)),))
    text = f"{cause} Add a barrier {wording.masks_text(masks)} before {model.places[before]}."
    return Remedy(text, (Insert(before, barrier(masks)),))


def _ordered(model: Model, pair: Pair) -> bool:
    return find_chain(model.graph, pair.first, pair.second, None) is not None


def _free_name(model: Model, wanted: str) -> str:
    names = (wanted if n == 1 else f"{wanted}_{n}" for n in range(1, len(model.path.semaphores) + 2))
    return next(name for name in names if name not in model.path.semaphores)


def _submit_place(model: Model, access: FrameAccess) -> str:
    submit = model.parts[access.step].placed.submit
    assert submit
    return model.places[submit.id]


def _is_host_signal(step: ops.Step) -> bool:
    return type(step) is ops.HostSignal and not step.disabled


def _host_signals_between(model: Model, first: int, last: int | None = None) -> bool:
    """If so, a submit may be waiting for that, and a longer wait of the host at `first` would never end."""
    order, end = model.order, len(model.order) if last is None else model.order[last]
    return any(order[first] < order[step.id] < end for step in model.path.steps_where(_is_host_signal))


def _stale_wait(model: Model, pair: Pair) -> Remedy | None:
    """A wait before the later access, for a lower value than the one signalled after the earlier."""
    a, b = pair.first, pair.second
    source, target = (model.parts[access.step].placed.submit for access in (a, b))
    if (
        a.frame != b.frame
        or source is None
        or source is target
        or pair.second.memory.role == Operation.PRESENT
    ):
        return None
    waits: list[tuple[int, Keys, SemaphoreUse]] = (
        [(target.id, ("wait", n), use) for n, use in enumerate(target.wait)] if target else []
    )
    waits += (
        (step.id, (), SemaphoreUse(semaphore=step.semaphore, value=step.value))
        for step in (model.host_waits_before(b.step) if target is None else ())
        if step.semaphore and model.order[step.id] > model.order[source.id or a.step]
        if not _host_signals_between(model, step.id, b.step)
    )
    for (step, keys, wait), signal in product(waits, source.signal):
        values = wait.value, signal.value
        if wait.semaphore == signal.semaphore and values[0] is not None and values[0] < (values[1] or 0):
            text = (
                f"{capitalized(model.places[step])} waits for {wait.semaphore} = {wait.value}, which is "
                f"reached before {model.places[source.id]} is done. Wait for {signal.value}."
            )
            return Remedy(text, (SetValue(step, (*keys, "value"), signal.value),), step, keys)
    return None


def _between_queues(model: Model, pair: Pair) -> Remedy:
    a, b = pair.first, pair.second
    source, target = model.parts[a.step], model.parts[b.step]
    number = model.places[a.step].rsplit(" ", 1)[1]
    name = _free_name(model, f"{'setup_' if source.in_setup else ''}after_{number}")
    # Within a frame, the value 0 is the previous frame's last, or in the first frame setup's.
    value = 0 if a.frame == SETUP != b.frame else 1 - pair.frames_apart
    masks = _masks_for(model, pair)
    signal = SemaphoreUse(semaphore=name, stage=Stage(masks.src_stage), value=1)
    wait = SemaphoreUse(semaphore=name, stage=Stage(masks.dst_stage), value=value)
    text = (
        "They run on different queues, and a barrier covers only its own. Signal a semaphore in "
        f"{_submit_place(model, a)}, and wait for it at {wording.stages(wait.stage)} in "
        f"{_submit_place(model, b)}."
    )
    advice = (
        Declare("semaphores", name, Semaphore(type="timeline")),
        Append(model.submit_of(source), "signal", signal),
        Append(model.submit_of(target), "wait", wait),
    )
    return Remedy(text, advice, max(model.submit_of(target), 0) or None)


def _after_host(model: Model, pair: Pair) -> Remedy:
    if not _ordered(model, pair):
        return Remedy("The host does so after the submit. Move it before the submit.")
    inside, masks = model.parts[pair.second.step].placed.inside, _masks_for(model, pair)
    before = inside.begin.id if inside else pair.second.step
    masks = masks.union(Bits(masks.dst_stage))  # by which it follows the wait
    text = (
        "The host's signal orders them, but only a submit makes the host's writes visible without a "
        f"barrier. Add a barrier {wording.masks_text(masks)} before {model.places[before]}."
    )
    return Remedy(text, (Insert(before, barrier(masks)),))


def _after_acquire(model: Model, pair: Pair) -> Remedy:
    acquire, b = model.stated[pair.first.step], pair.second
    assert isinstance(acquire, ops.Acquire)
    waits = [
        (dependency.dst_time, dependency.dst_site)
        for dependency in pair.first.precedes or ()
        if dependency.dst_site
    ]
    if acquire.fence and (not acquire.signal or any(time < b.time for time, _ in waits)):
        text = f"Nothing waits for the acquire by then. Wait for its fence before {_submit_place(model, b)}."
        wait_for_it = Insert(model.submit_of(model.parts[b.step]), ops.HostWait(id=0, fence=acquire.fence))
        return Remedy(text, (wait_for_it,), acquire.id)
    if any(time < b.time for time, _ in waits):
        text = "The acquire is waited for on another queue. Let the host wait for it as well."
        return Remedy(text, (SetValue(acquire.id, ("host_wait",), True),), acquire.id)
    if acquire.signal and model.path.semaphores[acquire.signal].type == "timeline":
        return Remedy("Let the acquire signal a binary semaphore, and wait for that.", (), acquire.id)
    name, stage = acquire.signal or _free_name(model, "acquired"), _stage_before(b)
    advice: list[Edit] = [Remove(site.step, site.keys) for _, site in waits]
    if not acquire.signal:
        advice += [Declare("semaphores", name, Semaphore()), SetValue(acquire.id, ("signal",), name)]
    wait = SemaphoreUse(semaphore=name, stage=Stage(stage))
    advice.append(Append(model.submit_of(model.parts[b.step]), "wait", wait))
    text = f"Wait for the acquire's semaphore at {wording.stages(stage)} in {_submit_place(model, b)}."
    return Remedy(f"Nothing waits for the acquire by then. {text}", tuple(advice), acquire.id)


def _before_present(model: Model, pair: Pair) -> Remedy:
    a, present = pair.first, model.stated[pair.second.step]
    assert isinstance(present, ops.Present)
    submit = model.parts[a.step].placed.submit
    assert submit
    submits = [part.placed.step for part in model.parts.values() if isinstance(part.placed.step, ops.Submit)]
    signals = {use.semaphore for step in submits for use in step.signal}
    awaited = {use.semaphore for step in submits for use in step.wait}
    binary = {name for name, semaphore in model.path.semaphores.items() if semaphore.type == "binary"}
    spare = [use.semaphore for use in submit.signal if use.semaphore in binary - awaited]
    unsignalled = [name for name in present.wait if name in binary - signals]
    unused = sorted(name for name in binary - signals - awaited if model.path.semaphores[name].per == "image")
    name = next(iter(unsignalled or spare or unused), None) or _free_name(model, "rendered")
    advice: list[Edit] = [Append(present.id, "wait", name)]
    if name not in model.path.semaphores:
        advice.append(Declare("semaphores", name, Semaphore(per="image")))
    if name not in spare:
        signal = SemaphoreUse(semaphore=name, stage=Stage.ALL_COMMANDS)
        advice.append(Append(model.submit_of(model.parts[a.step]), "signal", signal))
    text = f"A present waits only for semaphores. Let it wait for one that {_submit_place(model, a)} signals."
    return Remedy(text, tuple(advice), present.id)


def _before_host(model: Model, pair: Pair) -> Remedy:
    a, b = pair.first, pair.second
    source, name = model.parts[a.step], b.memory.part.name
    sentences: list[str] = []
    advice: list[Edit] = []
    # An event's set may order the host behind a write, and still not make that available.
    if not _ordered(model, pair) or (a.writes and b.writes):
        submit = source.placed.submit
        is_own = name in model.path.buffers and not model.path.buffers[name].memory
        if pair.frames_apart > 0 and b.writes and is_own and name not in model.carried_over:
            edit = Declare("buffers", name, model.path.buffers[name].but(per_frame=True))
            return Remedy(f"That frame is still in flight. Give {name} a copy for each frame.", (edit,))
        if a.frame == b.frame and submit and submit.id and _host_signals_between(model, b.step):
            fence = submit.fence or f"after {model.places[submit.id]}"
            sentences.append(
                f"The host has not waited for it. Wait for a fence of {model.places[submit.id]} before "
                f"{model.places[b.step]}."
            )
            advice += SetValue(submit.id, ("fence",), fence), Insert(b.step, ops.HostWait(id=0, fence=fence))
        elif a.frame == b.frame:
            sentences.append(
                f"The host has not waited for it. Add a host wait before {model.places[b.step]}."
            )
            advice.append(Insert(b.step, ops.HostWait(id=0)))
        else:
            section = "setup" if source.in_setup else "the frame"
            sentences.append(f"The host has not waited for it. Add a host wait at the end of {section}.")
            advice.append(Insert(model.end_of(source), ops.HostWait(id=0), behind=True))
    flushes = any(dependency.second.pairs & scopes.HOST_READ for dependency in nearby(model.graph, pair))
    if not b.writes and not (advice and flushes):
        masks = _masks_for(model, pair)
        sentences.append("A wait alone makes nothing visible to the host.")
        chain = find_chain(model.graph, a, b, None) or ()
        site = next((link.src_site for link in chain if link.dst_on is b.runs_on), None)
        before, place = model.submit_of(source), _submit_place(model, a)
        if site and site.issued and site.form is Form.EVENT:  # the barrier must lead on to the set
            masks = masks.union(Bits(dst_stage=_first_stage(site.issued.src_stage)))
            before, place = site.step, model.places[site.step]
        elif (
            site
            and site.issued
            and site.form is Form.SIGNAL
            and not site.issued.src_stage & scopes.ALL_AS_SOURCE
        ):
            masks = masks.union(Bits(dst_stage=_first_stage(site.issued.src_stage)))  # or to the signal
        sentences.append(f"Add a barrier {wording.masks_text(masks)} before {place}.")
        advice.append(Insert(before, barrier(masks)))
    return Remedy(" ".join(sentences), tuple(advice))
