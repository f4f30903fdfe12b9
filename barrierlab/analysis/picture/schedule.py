"""Gives each piece of work the earliest start that its dependencies allow, in one pass over the timeline.

Each queue keeps two tables by stage mask: when its work so far ends, and until when later work is held back.
A dependency reads the first table with its first scope, and enters that time in both under its second scope,
which is how dependencies chain: #synchronization-dependencies-chains. The device is taken to have room for
all work that may overlap.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate
from operator import itemgetter, sub
from statistics import median
from typing import Any, NamedTuple

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.records import SETUP, Dependency, FrameAccess, QueueOrSubpass
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.timeline import Played
from barrierlab.analysis.picture.bars import DISPLAY, HOST, Bar, Track, Via, Wait
from barrierlab.path.commands.base import Group, Role
from barrierlab.path.steps import Shaded
from barrierlab.progress import tracked
from barrierlab.spec.tables import Stage

_SMALL = 1 / 8  # the weight of a transition, a load op or a store op
_VERTEX, _FRAGMENT = int(Stage.VERTEX_SHADER), int(Stage.FRAGMENT_SHADER)
_COMPUTE, _COPY = int(Stage.COMPUTE_SHADER), int(Stage.COPY)


class _Moment(NamedTuple):
    """A time, the bar that ends then, and the dependency by which it was reached."""

    time: float = 0
    bar: Bar | None = None
    via: Via | None = None
    step: int | None = None


_START = _Moment()
_TIME = itemgetter(0)
_Table = dict[int, _Moment]


def _latest(table: _Table, stages: int, found: _Moment = _START) -> _Moment:
    for mask, moment in table.items():
        if mask & stages and (moment.time > found.time or (moment.time == found.time and not found.bar)):
            found = moment
    return found


def _enter(table: _Table, stages: int, moment: _Moment) -> None:
    if moment.time >= table.get(stages, _START).time:
        table[stages] = moment


def _end_of(bar: Bar) -> _Moment:
    return _Moment(bar.end, bar)


class _Draws(NamedTuple):
    """The draws between two synchronization commands. They pass each half of the pipeline in order."""

    steps: list[int]
    vertex: list[float]
    fragment: list[float]
    lead: float  # by which the vertex work must be ahead, so that no draw's fragments precede its vertices
    stages: int
    reads_attachment: bool


class Scheduler:
    """`times` holds the measured length of steps. Without `with_setup`, setup takes no time."""

    def __init__(self, model: Model, times: Mapping[int, float], with_setup: bool) -> None:
        timeline = model.timeline
        self.bars: list[Bar] = []
        self.waits: dict[tuple[Bar, Bar], Wait] = {}
        self.deciding: dict[Bar, Wait] = {}  # by which `after` holds a bar back, where it takes one
        self._frame, self._host, self._times, self._with_setup = model.frame, timeline.host, times, with_setup
        self._unit = (median(times.values()) if times else 0) or 1
        self._lanes = {timeline.host: HOST, **{queue: name for name, queue in timeline.queues.items()}}
        self._ended = defaultdict[QueueOrSubpass, _Table](dict)
        self._held = defaultdict[QueueOrSubpass, _Table](dict)
        self._unmet = defaultdict[QueueOrSubpass, dict[int, list[_Moment]]](
            dict
        )  # waits that held no bar yet
        self._met: dict[Dependency, _Moment] = {}  # when its first scope is complete
        self._done: dict[Dependency, _Moment] = {}  # and the transitions within it too
        self._last: dict[object, _Moment] = {}  # of each kind of work that is in order with no dependency
        self._transitions = defaultdict[str, list[tuple[int, _Moment]]](list)
        self._draws: dict[int, _Draws] = {}
        self._seen: set[tuple[int, int]] = set()
        self._operations: dict[object, Bar] = {}
        events: list[tuple[int, Callable[[Any], None], object]] = []
        for dependency in timeline.dependencies:
            rank = 0 if dependency.dst_on is timeline.host else 4
            events.append((dependency.src_time * 8 + 2, self._begin, dependency))
            events.append((dependency.dst_time * 8 + rank, self._hold, dependency))
        events += ((played[0] * 8 + 1, self._play, played) for played in timeline.played)
        events += ((a.time * 8 + 3, self._operate, a) for a in timeline.accesses if a.follows is not None)
        events.sort(key=_TIME)
        for _, handle, item in tracked(events, "Scheduling the picture"):
            handle(item)

    def _via(self, dependency: Dependency) -> Via:
        if dependency.src_on is self._host and not dependency.dst_site:
            return Via.SUBMIT
        sites = dependency.src_site, dependency.dst_site
        if any(site and site.form in (Form.SIGNAL, Form.WAIT) for site in sites):
            return Via.SEMAPHORE
        if dependency.dst_on is self._host:
            return Via.FENCE
        return Via.BARRIER if dependency.dst_on.parent or dependency.dst_on in self._lanes else Via.SEMAPHORE

    def _meet(self, table: dict[Dependency, _Moment], dependency: Dependency, moment: _Moment) -> None:
        if moment.bar and moment.time >= table.get(dependency, _START).time:
            via = self._via(dependency)
            if via is not Via.BARRIER or moment.via in (None, Via.BARRIER):  # or it only passes a wait on
                moment = _Moment(moment.time, moment.bar, via, dependency.step)
            table[dependency] = moment

    def _begin(self, dependency: Dependency) -> None:
        on, stages = dependency.src_on, dependency.first.stages
        moment = _latest(self._ended[on], stages)
        moment = _latest(self._held[on.parent], stages, moment) if on.parent else moment
        self._meet(self._met, dependency, moment)
        self._meet(self._done, dependency, moment)

    def _hold(self, dependency: Dependency) -> None:
        on, stages, moment = dependency.dst_on, dependency.second.stages, self._done.get(dependency)
        if moment and (on.parent or on in self._lanes):
            _enter(self._held[on], stages, moment)
            self._note_end(on, stages, moment)
            if moment.via is not Via.SUBMIT:
                self._unmet[on].setdefault(stages, []).append(moment)

    def _note_end(self, on: QueueOrSubpass, stages: int, moment: _Moment) -> None:
        _enter(self._ended[on], stages, moment)
        if on.parent:
            _enter(self._ended[on.parent], stages, moment)

    def _note_wait(self, moment: _Moment, bar: Bar) -> Wait | None:
        if not moment.bar or not moment.via:
            return None
        if (wait := self.waits.get((moment.bar, bar))) is None:
            wait = self.waits[moment.bar, bar] = Wait(moment.bar, bar, moment.via, [])
        if moment.step and moment.step not in wait.steps[-4:]:
            wait.steps.append(moment.step)
        return wait

    def _start(self, bar: Bar, moment: _Moment) -> None:
        if bar.frame == SETUP and not self._with_setup:
            bar.offsets = [0] * len(bar.offsets)
        bar.start, bar.end = moment.time, moment.time + bar.offsets[-1]
        bar.after = moment.bar
        if wait := self._note_wait(moment, bar):
            self.deciding[bar] = wait
        self.bars.append(bar)

    def _place(self, bar: Bar, on: QueueOrSubpass, *in_order: _Moment) -> None:
        moment = _START
        for own in (on, on.parent) if on.parent else (on,):
            moment = _latest(self._held[own], bar.stages, moment)
            unmet = self._unmet[own]
            for stages in [stages for stages in unmet if stages & bar.stages]:
                for other in unmet.pop(stages):
                    self._note_wait(other, bar)
        self._start(bar, max((moment, *in_order), key=_TIME))
        self._note_end(on, bar.stages, _end_of(bar))

    def _play(self, played: Played) -> None:
        _, frame, phase, placed, on, accesses = played
        lane, step = self._lanes[on.parent or on], placed.step if placed else None
        if on is self._host:
            works = bool(step and step.is_work)
            track, steps = Track.MEMORY if works else Track.CALLS, [step.id] if step else []
            bar = Bar(lane, track, frame, steps, (0, self._unit * works), scopes.HOST)
            self._place(bar, on, self._last.get(on, _START))
            self._last[on] = _end_of(bar)
        elif placed and placed.step.in_pass:
            self._draw(placed, lane, frame, phase, on)
        elif placed and placed.step.is_work:
            self._work(placed, lane, frame, on)
        elif step and accesses:
            role, offsets = accesses[-1].role, (0, self._unit * _SMALL)
            bar = Bar(lane, Track.FRAGMENT, frame, [step.id], offsets, _stages(accesses), role)
            self._in_pass(bar, on, phase, any(not access.writes for access in accesses))

    def _is_new(self, key: int, frame: int) -> bool:
        count = len(self._seen)
        self._seen.add((key, frame))
        return len(self._seen) > count

    def _work(self, placed: Placed, lane: str, frame: int, on: QueueOrSubpass) -> None:
        step = placed.step
        if self._is_new(step.id, frame):
            stages = _stages(self._frame.items[step.id][1])
            stages = stages or (_COMPUTE if step.group is Group.SHADERS else _COPY)
            track = Track.COMPUTE if stages & ~scopes.TRANSFER else Track.TRANSFER
            offsets = 0, self._times.get(step.id, self._unit)
            self._place(Bar(lane, track, frame, [step.id], offsets, stages), on)

    def _prepared(self, run: Stream) -> _Draws:
        steps = [placed.step for placed, _ in run]
        lengths = [self._times.get(step.id, 2 * self._unit) / 2 for step in steps]
        fragment = [0, *accumulate(lengths)]
        vertex = [
            0,
            *accumulate(n if isinstance(step, Shaded) else 0 for n, step in zip(lengths, steps, strict=True)),
        ]
        accesses = list(set[MemoryAccess]().union(*(own for _, own in run)))
        reads = any(access.attached and not access.writes for access in accesses)
        lead = max(map(sub, vertex[1:], fragment))
        return _Draws([step.id for step in steps], vertex, fragment, lead, _stages(accesses), reads)

    def _draw(self, placed: Placed, lane: str, frame: int, phase: int, on: QueueOrSubpass) -> None:
        run = self._frame.merger.runs.get(placed.id) or [self._frame.items[placed.id]]
        key = run[0][0].step.id
        if not self._is_new(key, frame):
            return
        draws = self._draws.get(key) or self._draws.setdefault(key, self._prepared(run))
        early, ready = draws.stages & ~scopes.FRAMEBUFFER, _START
        if draws.vertex[-1] or early:
            bar = Bar(lane, Track.VERTEX, frame, draws.steps, draws.vertex, early | _VERTEX)
            self._place(bar, on)
            ready = _Moment(min(bar.start + draws.lead, bar.end), bar)
        late = draws.stages & scopes.FRAMEBUFFER | _FRAGMENT
        bar = Bar(lane, Track.FRAGMENT, frame, draws.steps, draws.fragment, late)
        self._in_pass(bar, on, phase, draws.reads_attachment, ready)

    def _in_pass(
        self, bar: Bar, on: QueueOrSubpass, phase: int, reads: bool, ready: _Moment = _START
    ) -> None:
        """Attachments are accessed in rasterization order, between their load and store ops."""
        whole = id(on.buckets) if on.parent else -phase
        keys = [phase, (whole, Role.LOAD), *([(whole, Role.STORE)] if bar.role == Role.STORE else [])]
        self._place(bar, on, ready, *(self._last.get(key, _START) for key in keys if phase))
        self._last[phase] = _end_of(bar)
        for role in (Role.STORE, Role.LOAD)[: 1 + (bar.role == Role.LOAD)] if reads else ():
            self._last[whole, role] = max(_end_of(bar), self._last.get((whole, role), _START), key=_TIME)

    def _operate(self, access: FrameAccess) -> None:
        """A transition, a transfer of ownership or a presentation lies within its dependencies."""
        role, follows = access.memory.role, access.follows or ()
        moments = [self._met[dependency] for dependency in follows if dependency in self._met]
        shown = role in (Operation.PRESENT, Operation.SCANOUT)
        lane = DISPLAY if shown else self._lanes[access.runs_on.parent or access.runs_on]
        in_order = self._transitions[lane] if access.memory.old_layout or role == Operation.PRESENT else []
        sets = (d.src_time for d in follows if d.src_site and d.src_site.form is Form.EVENT)
        if before := bisect_left(in_order, min(sets, default=access.time), key=_TIME):
            moments.append(in_order[before - 1][1])
        if role == Operation.SCANOUT:
            moments.append(self._last.get(self._host, _START))
        moment = max(moments, key=_TIME, default=_START)
        if (bar := self._operations.get((access.time, role, moment.time))) is None:
            track = Track.PRESENT if shown else Track.TRANSITION
            offsets = 0, self._unit * (1 if role == Operation.SCANOUT else _SMALL)
            bar = Bar(lane, track, access.frame, [access.step], offsets, 0, role)
            self._start(self._operations.setdefault((access.time, role, moment.time), bar), moment)
        bar.parts.append(access.memory.part)
        for other in moments:
            self._note_wait(other, bar)
        in_order.append((access.time, max(_end_of(bar), in_order[-1][1] if in_order else _START, key=_TIME)))
        for dependency in access.precedes or ():
            self._meet(self._done, dependency, _end_of(bar))


def _stages(accesses: Sequence[MemoryAccess]) -> int:
    return sum({access.stage_bit for access in accesses})
