"""Sets up the trials for advice so that it is safe however the unknown parts of a path turn out.

Advice is tried on the worst case of the path. There a poll fails, a read that may not happen excuses no
write, and the host reads whatever a barrier shows it. A frame that does not repeat is taken for a piece of
a longer run, so it is followed by itself with no wait in between.

What no pair of accesses can stand for is kept outright. An unseen access may need any dependency between
the host waits around it that leave the device idle. A barrier at the edge of a capture, and a semaphore
that reaches beyond it, may serve frames that are unlike the captured ones. A buffer marker may be written in
another stage than the one that it is judged in.
"""

from collections.abc import Collection, Iterator
from itertools import islice

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.compile.records import SETUP, Dependency, MaskSite, Pair, within_dependency
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.explain.markers import marker_pairs
from barrierlab.analysis.hazards import layouts
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.search import find_chain
from barrierlab.analysis.hazards.timeline import Part
from barrierlab.analysis.waste.computed import holds_of
from barrierlab.analysis.waste.guards import is_whole
from barrierlab.analysis.waste.trials import Limits, Trials
from barrierlab.path import edits, limits
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse

_AT_ONCE = -limits.TIMELINE_VALUE  # a timeline value that is reached before any frame
_WAITS = ops.HostWait, ops.WaitIdle


def _may_not_wait(step: ops.Step) -> bool:
    return type(step) in _WAITS and (step.assumed or getattr(step, "poll", False))


def _waits_for_earlier_frame(path: Path, wait: SemaphoreUse | ops.HostWait) -> bool:
    is_timeline = wait.semaphore is not None and path.semaphores[wait.semaphore].type == "timeline"
    return not path.repeat and is_timeline and (wait.value or 0) <= 0


def _worst_case(path: Path) -> Path:
    """Steps keep their ids and their masks, so that an edit of the one path fits the other."""

    def weakened(step: ops.Step) -> tuple[ops.Step]:
        if _may_not_wait(step) or (isinstance(step, ops.HostWait) and _waits_for_earlier_frame(path, step)):
            return (step.but(disabled=True),)
        if isinstance(step, ops.Submit):  # which earlier frame it waits for is not known
            waits = (
                use.but(value=_AT_ONCE) if _waits_for_earlier_frame(path, use) else use for use in step.wait
            )
            return (step.but(wait=tuple(waits)),)
        return (step,)

    worst = edits.rewrite(path, weakened)
    if path.repeat:
        return worst
    buffers = {name: buffer.but(per_frame=False) for name, buffer in path.buffers.items()}
    images = {name: image.but(per_frame=False) for name, image in path.images.items()}
    return worst.but(repeat=True, frames_in_flight=2, buffers=buffers, images=images)


def _completes(wait: ops.Step, submit: Part, same_frame: bool) -> bool:
    """Whether a step of the host is sure to wait for all of a submit."""
    step = submit.placed.step
    assert isinstance(step, ops.Submit)
    if isinstance(wait, ops.WaitIdle):
        return wait.queue in (None, step.queue)
    if not isinstance(wait, ops.HostWait) or wait.event or not same_frame:
        return False
    if wait.semaphore is None:
        return wait.fence in (None, step.fence)
    signals = zip(step.signal, submit.sites[len(step.wait) :], strict=True)
    return any((u.semaphore, u.value) == (wait.semaphore, wait.value) and is_whole(s) for u, s in signals)


def _busy_periods(model: Model) -> Iterator[list[Part]]:
    """The steps of setup and two frames, in runs between the moments when the device is known to be idle."""
    path, parts = model.path, model.timeline.parts.values()
    sections = [[part for part in parts if part.in_setup == in_setup] for in_setup in (True, False, False)]
    busy: dict[str, tuple[Part, int]] = {}  # each queue's last submit, and its section
    period: list[Part] = []
    recorded: list[Part] = []
    for number, section in enumerate(sections):
        if number == 2 and (path.frames_in_flight == 1 and path.repeat):
            yield period
            busy, period = {}, []
        for part in section:
            step = part.placed.step
            if step.recorded:
                recorded.append(part)
            elif isinstance(step, ops.Submit):
                busy[step.queue], period, recorded = (part, number), period + recorded + [part], []
            else:
                period.append(part)
                if not _may_not_wait(step):
                    busy = {q: (s, n) for q, (s, n) in busy.items() if not _completes(step, s, n == number)}
                if not busy:
                    yield period
                    period = []
    yield period


def _reaches_outside(model: Model, period: list[Part]) -> Iterator[Part]:
    """The steps whose masks may chain with a semaphore or an event that other frames, or the host, use."""
    path, presented = model.path, set[str]()
    for part in period:
        presented.update(part.placed.step.wait if isinstance(part.placed.step, ops.Present) else ())
    batch, first, last, entered = 0, len(period), 0, False
    for index, part in enumerate(period):
        step = part.placed.step
        if isinstance(step, ops.HostWait) and step.event:  # the host may count on all that the set follows
            last = index + 1
        if isinstance(step, ops.ResetEvent):  # the next frame's set must follow it
            first = 0
        if isinstance(step, ops.Submit):
            signals = zip(step.signal, part.sites[len(step.wait) :], strict=True)
            if any(not is_whole(site) and use.semaphore not in presented for use, site in signals):
                last = index + 1
            # A chain from an earlier frame may go on through any later wait.
            entered = entered or any(_waits_for_earlier_frame(path, use) for use in step.wait)
            if entered and step.wait:
                yield part
                first = first if all(map(is_whole, part.sites[: len(step.wait)])) else min(first, batch)
        batch = batch if step.recorded else index + 1
    yield from period[:last]
    yield from period[first:]


def _extent(model: Model, site: MaskSite, dependency: Dependency) -> tuple[float, float]:
    """Where among the steps a dependency's first scope ends, and where its second begins."""
    place = model.order[site.step]
    if site.form not in (Form.SUBPASS, Form.IMPLICIT):
        return place, model.order[dependency.step or site.step]
    end = model.order[model.parts[site.step].whole_pass[-1].placed.id]
    return (
        end + 0.5 if dependency.src_on.parent else place,
        place - 0.5 if dependency.dst_on.parent else end,
    )


def _edges(model: Model) -> Iterator[tuple[MaskSite, Bits]]:
    """The dependencies that wait for, or hold back, nothing that the path shows."""
    places: dict[tuple[str, int], list[int]] = {}  # of the first and last access in a queue's stage
    for placed, accesses in model.frame.streams[1]:
        for stage in {access.stage_bit for access in accesses}:
            place = model.order[placed.id]
            places.setdefault((placed.queue, stage), [place, 0])[1] = place

    def sees(site: MaskSite, dependency: Dependency, source: bool) -> bool:
        if dependency.copy:
            around = layouts.before if source else layouts.after
            timed_accesses = around(
                model, dependency.copy, dependency.src_time if source else dependency.dst_time
            )
            return any(
                t.frame != SETUP and overlaps(t.memory.spans, dependency.spans) for t in timed_accesses
            )
        stages = (dependency.first if source else dependency.second).stages & scopes.DEVICE
        spans = (span for (own, stage), span in places.items() if own == site.placed.queue and stage & stages)
        begins, ends = _extent(model, site, dependency)
        return not stages or any(lo < begins if source else hi > ends for lo, hi in spans)

    for site in (site for part in model.parts.values() for site in part.sites):
        if site.issued is None or site.form in (Form.WAIT, Form.SIGNAL, Form.SELF):
            continue
        dependencies, masks = site.dependencies, site.issued
        before, after = (
            bool(dependencies) and all(sees(site, k, side) for k in dependencies) for side in (True, False)
        )
        if site.transfers and before != after:  # its own pairs speak for the side that is seen
            yield site, Bits(*masks[:2]) if after else Bits(0, 0, *masks[2:])
        elif not before or not after:
            yield site, masks


def _host_reads(model: Model) -> Iterator[Pair]:
    """Each write that the host may read, with the first barrier to the host that makes it visible."""
    barriers = [
        dependency
        for dependency in model.graph.dependencies
        if dependency.dst_site and dependency.second.pairs & scopes.HOST_READ
    ]
    space = model.frame.aliasing.space
    mapped = {space(name) for name, buffer in model.path.buffers.items() if buffer.host_visible}
    mapped |= {dependency.copy[0] for dependency in barriers if dependency.copy}
    passed = 0
    for write in model.timeline.accesses if barriers else ():
        if not write.writes or write.queue is None or write.copy[0] not in mapped:
            continue
        while passed < len(barriers) and barriers[passed].src_time <= write.time:
            passed += 1
        for whole in write.memory.spans:
            for span in model.graph.pieces(write.copy, whole, write.time, 1 << 62):
                for dependency in (k for k in islice(barriers, passed, None) if k.covers(write.copy, span)):
                    read = within_dependency(write, dependency, False)
                    if chain := find_chain(model.graph, write, read, span):
                        yield Pair(write, read, span, (chain,))
                        break


def _kept_for_host(model: Model) -> Iterator[tuple[MaskSite, Bits]]:
    for site in (site for part in model.parts.values() for site in part.sites):
        if site.form is Form.WAIT:
            yield site, Bits()  # it keeps some stage, as the host may count on it through a later fence
        elif site.issued and (site.issued.src_stage | site.issued.dst_stage) & scopes.HOST:
            yield site, site.issued


def _pinned(model: Model, periods: list[list[Part]], steps: Collection[int | None]) -> Iterator[Part]:
    placed = (model.frame.items[step][0] for step in steps if step in model.frame.items)
    steps = {(each.inside.begin if each.inside else each.step).id for each in placed}  # a draw may be merged
    for period in periods:
        if any(part.placed.id in steps for part in period):
            yield from period


def trials_for_advice(model: Model, doubtful: Collection[int | None] = ()) -> Trials:
    """`doubtful` adds to the steps that the path marks: those with a possible fault, or with unread GLSL."""
    path = model.path
    doubtful = {*doubtful, *(step.id for step in path.steps_in_doubt)}
    doubtful.update(a.step for pair in marker_pairs(model) for a in (pair.first, pair.second))
    polls = bool(path.steps_where(_may_not_wait, *_WAITS))
    if path.repeat and not (path.left_out or doubtful or model.frame.has_upper_bounds or polls):
        computed = holds_of(model)
        return Trials(model, Limits(model, computed=computed) if computed else None)
    periods = list(_busy_periods(model))
    pinned = list(model.parts.values() if path.left_out else _pinned(model, periods, doubtful))
    kept = [*_kept_for_host(model)]
    if not path.repeat:
        kept += _edges(model)
    if not path.repeat or polls:
        pinned += (part for period in periods for part in _reaches_outside(model, period))

    worst, reads = model, list[Pair]()
    if {part.placed.id for part in pinned} != model.parts.keys():
        worst = model.of(_worst_case(path), frames=2)
        for access in worst.timeline.accesses if model.frame.has_upper_bounds else ():
            access.inexact = access.memory.accessed is not None
        # A write that may not happen hides the earlier ones from what follows, unless it safely follows them.
        hiding = {pair.second.step for pair in worst.broken if pair.second.inexact and pair.second.writes}
        pinned += _pinned(model, periods, hiding)
        reads = list(_host_reads(worst))
    kept += ((site, site.issued) for part in pinned for site in part.sites if site.issued is not None)
    floors: dict[MaskSite, Bits] = {}
    for site, masks in kept:
        own = worst.parts[site.step].sites[model.parts[site.step].sites.index(site)]
        floors[own] = masks.union(floors.get(own, masks))
    return Trials(worst, Limits(model, floors, {part.placed.id for part in pinned}, reads, holds_of(worst)))
