"""Why the layer reports what analysis does not. The first reason that fits is given."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import pairwise

from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.explain.verdicts import UNCLEAR_CHAIN
from barrierlab.analysis.findings import Kind, StepAccess
from barrierlab.analysis.hazards.subpasses import READ_ONLY
from barrierlab.analysis.syncval import quirks
from barrierlab.analysis.syncval.pairing import WRONG_LAYOUT, LayerMessage, LayerRun, number
from barrierlab.analysis.syncval.reason import Reason
from barrierlab.analysis.syncval.unseen import is_unseen
from barrierlab.analysis.views import Reason as Dependency
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.memory import overlap

Fits = Callable[[LayerRun, LayerMessage], bool]
FALSE_ALARMS: dict[Reason, Fits] = {}


def _alarm(name: str, text: str, fixed_in: str | None = None, of_run: bool = False) -> Callable[[Fits], Fits]:
    return lambda fits: FALSE_ALARMS.setdefault(Reason(name, text, fixed_in, of_run), fits)


def _transfers(run: LayerRun, id: int | None, resource: str | None) -> bool:
    step = run.step(id)
    entries = step.barriers if isinstance(step, ops.Barrier) else ()
    return any(e.src_queue and e.resource and resource in (e.resource.name, None) for e in entries)


@_alarm(
    "shared-families",
    "The device has too few queue families, so the layer checked masks that a release or an acquire ignores.",
    of_run=True,
)
def _folded(run: LayerRun, said: LayerMessage) -> bool:
    return run.folded and "AccessMask" in said.text and not said.hazard and _transfers(run, said.step, None)


@_alarm(
    "transfer-as-barriers",
    "Syncval treats a release and an acquire as plain barriers, so it reports the transfer's fault at "
    "another step.",
)
def _transfer_as_barriers(run: LayerRun, said: LayerMessage) -> bool:
    faults = (
        f for f in run.report.faults_as_stated if run.may_mean(said, f.resource) and quirks.is_of_ownership(f)
    )
    if not said.hazard or not any(faults):
        return False
    steps = (said.prior_step, *(placed.id for placed in _passed(run, said)), said.step)
    return any(_transfers(run, id, said.resource) for id in steps)


@_alarm(
    "racing-layout",
    "The layer follows layouts in the order in which queues finish their submits. Analysis has a hazard "
    "of a transition of that image between queues, which leaves that order to chance.",
    "1.4.350",
)
def _racing_layout(run: LayerRun, said: LayerMessage) -> bool:
    if run.folded or not said.text.startswith("vkQueue") or number(said.id) not in WRONG_LAYOUT:
        return False
    pairs = ((f.earlier, f.later) for f in run.report.faults_as_stated if run.may_mean(said, f.resource))
    return any(
        a and b and a.queue and b.queue and a.queue != b.queue and (a.is_transition or b.is_transition)
        for a, b in pairs
    )


@_alarm(
    "read-as-write",
    "Syncval treats a descriptor that is read and written as a write, so it names another kind of hazard.",
)
def _read_as_write(run: LayerRun, said: LayerMessage) -> bool:
    here = (
        f
        for f in run.report.faults_as_stated
        if f.earlier and f.later and said in run.hazards_at(f.second, f.resource)
    )
    reads = (side for f in here for side in (f.earlier, f.later) if side and not side.writes)
    return any(quirks.is_written_descriptor(run, read) for read in reads)


@_alarm(
    "chain-through-none",
    "The spec equates NONE with TOP_OF_PIPE or BOTTOM_OF_PIPE, but syncval chains only through those two. "
    "Analysis has a note on it.",
)
def _through_none(run: LayerRun, said: LayerMessage) -> bool:
    notes = (finding for finding in run.report.findings if finding.rule == UNCLEAR_CHAIN)
    return any(said in run.hazards_at(finding.second, finding.resource) for finding in notes)


@_alarm(
    "semaphore-scope",
    "Syncval lets a semaphore cover the accesses of the stages that it names. It covers those of logically "
    "earlier and later stages too.",
    "1.4.357",
)
def _semaphore_scope(run: LayerRun, said: LayerMessage) -> bool:
    if said.hazard not in (Kind.RAW, Kind.WAW) or not run.at_submit(said):
        return False
    edit = quirks.without_implied_semaphore_stages
    # An acquire in between takes the hazard in analysis, and is no access to the layer.
    owned = (f for f in run.new_hazards(edit) if quirks.is_of_ownership(f))
    return run.appears(said, edit) or any(run.may_mean(said, f.resource) for f in owned)


def _passed(run: LayerRun, said: LayerMessage) -> list[Placed]:
    """The steps between a message's two, the shortest way round the frame."""
    within = list(run.between(said.prior_step, said.step))
    return within or list(run.between(said.prior_step, said.step, 1))


def _has_note(run: LayerRun, said: LayerMessage) -> bool:
    return any(said in run.telling(note) for note in run.report.of_kind(Kind.NOTE))


@_alarm(
    "event-race",
    "The layer reports an error where a set or reset races an earlier set. The spec advises against it, "
    "but it is valid usage. Analysis has a note on it.",
)
def _event_race(run: LayerRun, said: LayerMessage) -> bool:
    return said.id.startswith("SYNC-vkCmd") and _has_note(run, said)


@_alarm(
    "wait-at-host",
    "The layer rejects a sync2 semaphore wait at HOST, which the spec forbids only to vkQueueSubmit. "
    "Analysis has a note on it.",
)
def _wait_at_host(run: LayerRun, said: LayerMessage) -> bool:
    return not said.id and _has_note(run, said)


@_alarm(
    "present-after-acquire",
    "Syncval does not count a present's own wait for the acquire's semaphore.",
    "1.4.350",
)
def _present_after_acquire(run: LayerRun, said: LayerMessage) -> bool:
    acquire, present = run.step(said.prior_step), run.step(said.step)
    waits = (
        isinstance(acquire, ops.Acquire)
        and isinstance(present, ops.Present)
        and acquire.signal in present.wait
    )
    return waits and said.id.endswith(("PRESENT-AFTER-READ", "WRITE-AFTER-READ"))


@_alarm("ignored-wait", "Syncval drops a wait whose event was set twice, though either set covers this.")
def _ignored_wait(run: LayerRun, said: LayerMessage) -> bool:
    ignored = any(other.id.endswith("unsynchronized-setops") for other in run.messages)
    return ignored and run.appears(said, quirks.without_event_scopes)


@_alarm(
    "event-at-submit",
    "At submit time syncval compares an event's layout transition with earlier submits, even where its own "
    "command buffer has accessed the image since.",
)
def _event_at_submit(run: LayerRun, said: LayerMessage) -> bool:
    if not (said.text.startswith("vkCmdWaitEvents") and run.at_submit(said)):
        return False
    return any(side.part.name == said.resource for id in run.waits_of(said) for side in run.sides_before(id))


@_alarm(
    "lost-transition",
    "Syncval loses an event's layout transition of an image that its command buffer has not accessed yet. "
    "So it compares the next access with an earlier submit, as if no transition stood in between.",
)
def _lost_transition(run: LayerRun, said: LayerMessage) -> bool:
    if not said.hazard or not said.text.startswith("vkQueueSubmit") or said.step is None:
        return False
    parts = [side.part for side in run.analysis.sides(said.step) if run.may_mean(said, side.part.name)]
    earlier = (side for side in run.sides_before(said.step) if any(overlap(side.part, p) for p in parts))
    return any(quirks.is_lost_transition(run, side) for side in earlier)


@_alarm(
    "behind-unseen-transition",
    "Analysis has this hazard at a layout transition that syncval does not see, so the layer names the next "
    "access.",
)
def _behind_unseen(run: LayerRun, said: LayerMessage) -> bool:
    passed = {placed.id for placed in _passed(run, said)} if said.hazard else ()
    return any(
        quirks.is_unseen_transition(run, finding) or quirks.is_of_unused_attachment(run, finding.later)
        for finding in run.hazards_after[said.prior_step]
        if finding.second in passed and run.may_mean(said, finding.resource)
    )


@_alarm(
    "behind-unseen-access",
    "Analysis has this hazard at an access that syncval does not see, so the layer names the next access.",
)
def _behind_unseen_access(run: LayerRun, said: LayerMessage) -> bool:
    passed = {placed.id for placed in _passed(run, said)} if said.hazard else ()
    return any(
        finding.later and is_unseen(run, finding.later)
        for finding in run.hazards_after[said.prior_step]
        if finding.second in passed and run.may_mean(said, finding.resource)
    )


def _chain(run: LayerRun, said: LayerMessage) -> tuple[Dependency, ...]:
    """The links that protect the message's two steps, by analysis.

    The steps may meet in several ways, and the layer names a read-modify-write's conflict by its write.
    """
    if not said.hazard or said.prior_step is None or said.step is None:
        return ()
    step = next(iter(run.waits_of(said)), said.step) if said.text.startswith("vkCmdWaitEvents") else said.step
    why = partial(run.why, said.prior_step, step, said.resource)
    return (*why(kind=said.hazard)[1:-1], *why()[1:-1])


def _chained_dependencies(run: LayerRun, said: LayerMessage) -> Iterator[tuple[Pass, SubpassDependency]]:
    for dependency in _chain(run, said):
        if dependency.keys[:1] == ("dependencies",) and (inside := run.placed[dependency.step].inside):
            yield from ((inside, inside.dependencies[int(index)]) for index in dependency.keys[1:2])


@_alarm(
    "chain-through-read",
    "Two writes are safe where a read saw the first and the second waits for it. "
    "Syncval does not count a read "
    "that it cannot see, nor any against a write of an earlier submit.",
)
def _through_read(run: LayerRun, said: LayerMessage) -> bool:
    if said.hazard != Kind.WAW or said.prior_step is None or said.step is None:
        return False

    def uncounted(steps: Iterable[int | None]) -> Iterator[StepAccess]:
        for side in (side for step in steps if step for side in run.analysis.sides(step)):
            unseen = is_unseen(run, side) or quirks.is_split(run, side)
            if not side.writes and run.may_mean(said, side.part.name) and (unseen or run.at_submit(said)):
                yield side

    if any(uncounted(dependency.step for dependency in _chain(run, said))):
        return True
    # That chain is of one pair of accesses: perhaps of a step's own read, or of other bytes than the layer's.
    why = run.why
    return any(
        why(said.prior_step, read.step, read.part.name) and why(read.step, said.step, read.part.name)
        for read in uncounted(placed.id for placed in _passed(run, said))
    )


@_alarm(
    "chain-into-event",
    "For an event's layout transition, syncval does not follow a chain from a barrier that does not "
    "name the image.",
)
def _into_event(run: LayerRun, said: LayerMessage) -> bool:
    dependencies = _chain(run, said) if isinstance(run.step(said.step), ops.WaitEvent) else ()
    barriers = (
        step for dependency in dependencies if isinstance(step := run.step(dependency.step), ops.Barrier)
    )
    return any(
        all(not e.resource or e.resource.name != said.resource for e in step.barriers) for step in barriers
    )


@_alarm(
    "event-union",
    "An event's layout transition follows the first scopes of all its entries. Syncval takes the source "
    "accesses of the transition's own entry alone.",
)
def _event_union(run: LayerRun, said: LayerMessage) -> bool:
    if said.hazard != Kind.WAW or not said.text.startswith("vkCmdWaitEvents") or said.prior_step is None:
        return False
    for id in run.waits_of(said):
        for dependency in run.analysis.why(said.prior_step, id, said.resource, kind=Kind.WAW)[-2:-1]:
            if isinstance(step := run.step(dependency.step), ops.SetEvent) and dependency.keys[:1] == (
                "barriers",
            ):
                entry = step.barriers[int(dependency.keys[1])]
                if not (entry.transitions and entry.resource and entry.resource.name == said.resource):
                    return True
    return False


@_alarm(
    "chain-through-host",
    "Syncval lets a host wait cover the work of one queue, but not what that work waited for on others.",
)
def _through_host(run: LayerRun, said: LayerMessage) -> bool:
    for dependency in _chain(run, said) if run.at_submit(said) else ():
        step, queue = run.step(dependency.step), run.placed[said.prior_step].queue
        if isinstance(step, ops.Submit) and dependency.keys[:1] == ("signal",):
            if step.queue != queue and any(use.semaphore in run.awaited_by_host for use in step.signal):
                return True
        elif isinstance(step, ops.HostWait | ops.WaitIdle) and len(run.path.queue_names) > 1:
            return True
    return False


@_alarm(
    "older-access",
    "Syncval forgets a write that the host has waited for, and compares with the access before it. "
    "Analysis has the hazard between those two.",
)
def _older_access(run: LayerRun, said: LayerMessage) -> bool:
    if not said.hazard or not run.at_submit(said):
        return False
    passed = {placed.id for placed in _passed(run, said)}
    hazards = (f for f in run.hazards_after[said.prior_step] if run.may_mean(said, f.resource))
    writes = (f.later for f in hazards if f.later and f.later.writes and f.second in passed)
    return any(
        isinstance(placed.step, ops.HostWait | ops.WaitIdle)
        for write in writes
        if write.queue != run.placed[said.prior_step].queue
        for placed in run.between(write.step, said.step)
    )


@_alarm(
    "forgotten-write",
    "Syncval forgets a write that the host has waited for, and compares with an older one of another queue, "
    "which that write had waited for.",
)
def _forgotten_write(run: LayerRun, said: LayerMessage) -> bool:
    if not (said.prior_step and said.resource and run.at_submit(said) and _chain(run, said)):
        return False
    queue, is_written = run.placed[said.prior_step].queue, False
    for placed in _passed(run, said):
        if is_written and isinstance(placed.step, ops.HostWait | ops.WaitIdle):
            return True
        sides = run.analysis.sides(placed.id) if placed.queue != queue and placed.step.is_work else ()
        if any(side.writes and run.may_mean(said, side.part.name) for side in sides):
            is_written = is_written or bool(run.why(said.prior_step, placed.id, said.resource))
    return False


@_alarm(
    "parallel-readers",
    "Syncval gives each subpass that reads an attachment a layout transition of its own, and lets those "
    "race. Subpasses that have it in a read-only layout need no dependency.",
)
def _parallel_readers(run: LayerRun, said: LayerMessage) -> bool:
    inside = run.placed[said.step].inside if said.step in run.placed else None
    if inside is None or "RACING" not in said.id or "layout transition" not in said.text:
        return False
    return any(
        sum(phase.layout_of(n) in READ_ONLY for phase in inside.phases) > 1
        for n, slot in enumerate(inside.slots)
        if said.resource in (slot.part.name, None)
    )


@_alarm(
    "chain-through-pass",
    "Syncval does not follow a chain through a subpass's dependencies or barriers for a resource that the "
    "subpass does not use.",
)
def _through_pass(run: LayerRun, said: LayerMessage) -> bool:
    for inside, dependency in _chained_dependencies(run, said):
        used = {
            run.placed[id].subpass for id in (said.prior_step, said.step) if run.placed[id].inside is inside
        }
        if {dependency.src, dependency.dst} - {"external", *used}:
            return True
    own = {run.placed[id].inside for id in (said.prior_step, said.step) if id in run.placed}
    for placed in (run.placed[edge.step] for edge in _chain(run, said) if edge.step):
        if isinstance(placed.step, ops.Barrier) and placed.inside and placed.inside not in own:
            return True
    # Two steps can have several pairs of accesses, of which the chain above is that of only one.
    passed = (placed.inside for placed in _passed(run, said) if placed.inside not in own)
    others = {
        inside.begin.id
        for inside in passed
        if inside and inside.dependencies and all(slot.part.name != said.resource for slot in inside.slots)
    }
    return bool(others) and run.appears(
        said, lambda _, step: step.but(dependencies=()) if step.id in others else step
    )


@_alarm(
    "dependency-after-submit",
    "Syncval does not let an external subpass dependency wait for a read of an earlier submit.",
)
def _dependency_after_submit(run: LayerRun, said: LayerMessage) -> bool:
    return said.hazard == Kind.WAR and run.at_submit(said) and any(_chained_dependencies(run, said))


@_alarm(
    "subpass-transition",
    "Syncval places an attachment's first transition by the external dependency of its first subpass alone. "
    "The spec counts the other dependencies of the subpasses that use it too.",
)
def _subpass_transition(run: LayerRun, said: LayerMessage) -> bool:
    inside = run.placed[said.step].inside if said.step in run.placed else None
    if inside is None or not said.hazard or "layout transition" not in said.text:
        return False
    named = (n for n, slot in enumerate(inside.slots) if said.resource in (slot.part.name, None))
    for first, *later in filter(None, map(inside.users, named)):
        if said.prior_step is None and any(
            d.dst == first and d.src != "external" for d in inside.dependencies
        ):
            return True
        if said.prior_step and any(d.src == "external" and d.dst in later for d in inside.dependencies):
            return True
    return False


@_alarm(
    "repeated-transition",
    "Syncval repeats an attachment's transition where a subpass that uses it depends on another than the "
    "last to use it.",
)
def _repeated_transition(run: LayerRun, said: LayerMessage) -> bool:
    placed = run.placed.get(said.step)
    if not placed or not (inside := placed.inside) or not said.hazard or "layout transition" not in said.text:
        return False
    named = (
        inside.users(n) for n, slot in enumerate(inside.slots) if said.resource in (slot.part.name, None)
    )
    return any(
        d.dst == user and d.src not in ("external", before, user)
        for users in named
        for before, user in pairwise(users)
        for d in inside.dependencies
    )


@_alarm(
    "load-store-order",
    "An attachment's load op precedes its accesses in every subpass, and its store op follows them. Syncval "
    "asks for a subpass dependency even so.",
)
def _load_store_order(run: LayerRun, said: LayerMessage) -> bool:
    first, second = (run.placed.get(id) for id in (said.prior_step, said.step))
    if said.hazard != Kind.WAR or not first or not second or not first.inside or run.at_submit(said):
        return False
    of_ops = "storeOp" in said.text or isinstance(first.step, ops.BeginRenderPass | ops.NextSubpass)
    return of_ops and first.inside is second.inside and "layout transition" not in said.text


@_alarm(
    "literal-self-dependency",
    "The layer wants a barrier's exact bits in the subpass's dependency on itself. The spec asks only that "
    "the dependency's scopes hold the barrier's.",
)
def _self_dependency(run: LayerRun, said: LayerMessage) -> bool:
    placed = run.placed.get(said.step)
    if number(said.id) != "07889" or placed is None or placed.inside is None:
        return False
    return ("is not a subset" in said.text or "does not equal" in said.text) and any(
        d.src == d.dst == placed.subpass for d in placed.inside.dependencies
    )
