"""Why the layer reports what analysis does not. The first reason that fits is given."""

from collections.abc import Callable

from barrierlab.analysis.differences.pairing import Edit, Run, Said, at_submit, number
from barrierlab.analysis.differences.reason import Reason
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.parts import Entry, SemaphoreUse
from barrierlab.spec.scopes import first_scope, named_stages, second_scope
from barrierlab.spec.tables import Access, Stage

Fits = Callable[[Run, Said], bool]
FALSE_ALARMS: dict[Reason, Fits] = {}


def _alarm(name: str, text: str, fixed_in: str | None = None, of_run: bool = False) -> Callable[[Fits], Fits]:
    return lambda fits: FALSE_ALARMS.setdefault(Reason(name, text, fixed_in, of_run), fits)


def _appears(run: Run, said: Said, edit: Edit) -> bool:
    """Whether analysis too finds a hazard there, once it reads the path as the layer does."""
    hazards = (finding for finding in run.edited(edit).faults if finding.kind.is_hazard)
    new = (finding for finding in hazards if finding not in run.report.findings)
    return any(said in run.hazards_at(finding.second, finding.resource) for finding in new)


def _transfers(run: Run, id: int | None, resource: str | None) -> bool:
    step = run.step(id)
    entries = step.barriers if isinstance(step, ops.Barrier) else ()
    return any(e.src_queue and e.resource and resource in (e.resource.name, None) for e in entries)


@_alarm(
    "shared-families",
    "The device has too few queue families, so the layer took a release and an acquire for plain barriers.",
    of_run=True,
)
def _folded(run: Run, said: Said) -> bool:
    return run.folded and any(_transfers(run, id, said.resource) for id in (said.prior_step, said.step))


def _named_semaphore_stages(run: Run, step: ops.Step) -> ops.Step:
    def cut(use: SemaphoreUse, scope: Callable[[Stage], Stage]) -> SemaphoreUse:
        return use if scope(use.stage) == named_stages(use.stage) else use.but(stage=Stage.NONE)

    if not isinstance(step, ops.Submit):
        return step
    wait = tuple(cut(use, second_scope) for use in step.wait)
    return step.but(wait=wait, signal=tuple(cut(use, first_scope) for use in step.signal))


@_alarm(
    "semaphore-scope",
    "Syncval lets a semaphore cover the accesses of the stages that it names. It covers those of logically "
    "earlier and later stages too.",
    "1.4.357",
)
def _semaphore_scope(run: Run, said: Said) -> bool:
    return (
        said.hazard in (Kind.RAW, Kind.WAW)
        and at_submit(said)
        and _appears(run, said, _named_semaphore_stages)
    )


def _without_event_scopes(run: Run, step: ops.Step) -> ops.Step:
    def blind(entry: Entry) -> Entry:
        return entry.but(src_stage=Stage.NONE, src_access=Access.NONE)

    return step.but(barriers=tuple(map(blind, step.barriers))) if isinstance(step, ops.SetEvent) else step


def _passed(run: Run, said: Said) -> list[Placed]:
    """The steps between a message's two, the shortest way round the frame."""
    within = list(run.between(said.prior_step, said.step))
    return within or list(run.between(said.prior_step, said.step, 1))


@_alarm(
    "host-reset",
    "Syncval does not see the host reset an event between frames, so it keeps the scope of the first set.",
    "1.4.357",
)
def _host_reset(run: Run, said: Said) -> bool:
    if not (said.hazard and run.path.repeat and at_submit(said)):
        return False
    # Outside that scope the event's transition is lost too, so later accesses meet those before it.
    sets = (placed.step for placed in _passed(run, said) if isinstance(placed.step, ops.SetEvent))
    names = {e.resource.name for step in sets for e in step.barriers if e.resource and e.transitions}
    return (
        said.resource in names
        or (bool(names) and said.resource is None)
        or _appears(run, said, _without_event_scopes)
    )


@_alarm(
    "chain-through-pass",
    "Syncval does not follow a chain through a subpass dependency for a resource that the subpass "
    "does not use.",
)
def _through_pass(run: Run, said: Said) -> bool:
    if not said.hazard or said.prior_step is None or said.step is None:
        return False
    chain = run.analysis.why(said.prior_step, said.step, said.resource)
    passes = {run.placed[link.step].inside for link in chain if link.keys[:1] == ("dependencies",)}
    return bool(passes - {run.placed[id].inside for id in (said.prior_step, said.step)})


@_alarm(
    "literal-self-dependency",
    "The layer wants a barrier's very bits in the subpass's dependency on itself. "
    "The spec asks only that the "
    "dependency's scopes hold the barrier's.",
)
def _self_dependency(run: Run, said: Said) -> bool:
    placed = run.placed.get(said.step)
    if number(said.id) != "07889" or placed is None or placed.inside is None:
        return False
    return "is not a subset" in said.text and any(
        d.src == d.dst == placed.subpass for d in placed.inside.dependencies
    )
