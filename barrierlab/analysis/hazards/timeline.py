"""Plays setup and a few frames, and notes every access and every dependency with its time."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from barrierlab.analysis.accesses import Role, Use
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.acts import act_of, operation, races_itself, sites_of, spans_within
from barrierlab.analysis.hazards.parts import Act, Copy, Lane, Link, Site, Span, Touch
from barrierlab.analysis.hazards.ranges import Pile
from barrierlab.analysis.hazards.schedule import Schedule, Turn
from barrierlab.analysis.hazards.scopes import Form, Scope
from barrierlab.analysis.hazards.subpasses import EXTERNAL, PassPlan
from barrierlab.analysis.regions import BufferRange, image_range, region
from barrierlab.analysis.stream import Placed
from barrierlab.analysis.validity.queues import Stream
from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, StoreOp
from barrierlab.spec.tables import Access, Stage

_OPERATIONS = {Form.RELEASE: Operation.RELEASE, Form.ACQUIRE: Operation.ACQUIRE}
_PASS_STEPS = (
    ops.BeginRendering | ops.BeginRenderPass | ops.NextSubpass | ops.EndRendering | ops.EndRenderPass
)
_COLOR_STORE = Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_WRITE
_DEPTH_STORE = Stage.LATE_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_WRITE


def _per_frame(path: Path) -> set[str]:
    return {name for name in (*path.buffers, *path.images) if path.resource(name).per_frame}


def frames_needed(path: Path, frame: Stream) -> int:
    """Enough frames for each kind of conflict to show once.

    A fence protects everything from frames that are no longer in flight, except what the host reads and
    what changes its owner.
    """
    if not path.repeat:
        return 1
    beyond_fences = any(
        isinstance(placed.step, ops.HostRead)
        or (isinstance(placed.step, ops.Barrier) and any(entry.src_queue for entry in placed.step.barriers))
        for placed, _ in frame
    )
    if beyond_fences and _per_frame(path):
        return path.frames_in_flight + 1
    return 2 if beyond_fences or path.frames_in_flight > 1 else 1


@dataclass(slots=True)
class Part:
    """One step, prepared once for all frames."""

    placed: Placed
    in_setup: bool
    acts: list[Act]
    sites: list[Site]
    ranges: list[tuple[str | None, tuple[Span, ...], Act | None]] = field(default_factory=list)  # by entry
    plan: PassPlan | None = None
    whole_pass: list["Part"] = field(default_factory=list)  # on a pass's begin


@dataclass(slots=True)
class _Pass:
    """A pass that is being played. Dynamic rendering has no plan, and stays on its queue's lane."""

    plan: PassPlan | None
    lanes: list[Lane]
    links: list[Link]
    begun: int = 0
    subpass: int = 0


class _FirstScopes:
    """An event's transition follows all its first scopes: #synchronization-events-signaling-device.

    Entries with equal masks differ only within their ranges, so elsewhere one stands for them all.
    """

    def __init__(self, links: list[Link]) -> None:
        alike = {
            (link.src_site and link.src_site.stated, link.copy is None): link for link in reversed(links)
        }
        self._distinct = list(reversed(alike.values()))
        self._ranged: defaultdict[Copy | None, Pile[Link]] = defaultdict(Pile)
        for link in links:
            for span in link.spans:
                self._ranged[link.copy].add(span, link)

    def of(self, link: Link) -> list[Link]:
        overlapping = (other for span in link.spans for _, other in self._ranged[link.copy].over(span))
        return list(dict.fromkeys((link, *self._distinct, *overlapping)))


class Timeline:
    def __init__(self, path: Path, streams: tuple[Stream, Stream], frames: int = 1) -> None:
        self.path = path
        self.touches: list[Touch] = []
        self.links: list[Link] = []
        self.signals: defaultdict[Lane, list[tuple[int, Site]]] = defaultdict(
            list
        )  # by queue, with their times
        self.host = Lane()
        self.queues = {name: Lane() for name in path.queue_names}
        self.parts: dict[int, Part] = {}  # by the id() of the placed step, as implied submits share a step id
        self._engine = Lane()
        self._time = self._phase = self._frame = self._image = 0
        self._pass: _Pass | None = None
        self._events: dict[tuple[str, int], tuple[Part, Lane, int, int]] = {}
        self._issued: dict[Turn, int] = {}
        self._ended: dict[Turn, int] = {}
        self._scanouts: dict[Turn, list[Link]] = {}
        self._per_frame = _per_frame(path)
        self._prepare(streams)
        self.frames = max(frames, frames_needed(path, streams[1])) if path.repeat else 1
        setup, frame = ([placed for placed, _ in stream] for stream in streams)
        for turn, runs in Schedule(path, setup, frame, self.frames):
            self._frame, self._image = turn.frame, turn.image
            (self._run if runs else self._take)(turn)
        self.steps = {part.placed.step.id: part for part in self.parts.values()}

    def _prepare(self, streams: tuple[Stream, Stream]) -> None:
        path = self.path
        stated = {step.id: step for step in path.all_steps}
        whole_pass: list[Part] = []
        for in_setup, stream in zip((True, False), streams, strict=True):
            plan, written = None, dict[tuple[int, Aspect], Use]()
            for placed, found in stream:
                step = placed.step
                sites = sites_of(path, placed, stated.get(step.id, step))
                if placed.inside and step is placed.inside.begin:
                    plan = None if placed.inside.dynamic else PassPlan(placed, placed.inside, sites)
                    written = {}
                if placed.inside:
                    found = _with_forced_stores(placed, found, written)
                part = Part(placed, in_setup, [act_of(path, placed, use) for use in found], sites)
                part.plan = plan if placed.inside else None
                if isinstance(step, ops.Barrier | ops.SetEvent):
                    self._prepare_entries(part, step)
                self.parts[id(placed)] = part
                if placed.inside:
                    whole_pass = part.whole_pass if step is placed.inside.begin else whole_pass
                    whole_pass.append(part)

    def _prepare_entries(self, part: Part, step: ops.Barrier | ops.SetEvent) -> None:
        if part.plan and isinstance(step, ops.Barrier):
            part.plan.barriers.setdefault(part.placed.subpass, []).extend(part.sites)
        for entry, site in zip(step.barriers, part.sites, strict=True):
            if entry.resource is None:
                part.ranges.append((None, (), None))
                continue
            held, act = region(self.path, entry.resource), None
            if site.transfers:
                role = _OPERATIONS.get(site.form, Operation.TRANSITION)
                layouts = (entry.old_layout, entry.new_layout) if entry.transitions else None
                act = operation(self.path, part.placed, role, held, layouts)
            part.ranges.append((held.name, act.spans if act else spans_within(self.path, held), act))

    def _tick(self) -> int:
        self._time += 2  # odd times are left free, for asking what would hold between two steps
        return self._time

    def _copy(self, name: str) -> Copy:
        if name == SWAPCHAIN:
            return name, self._image
        return name, max(self._frame, 0) % self.path.frames_in_flight if name in self._per_frame else 0

    def _touch(self, acts: Iterable[Act], lane: Lane) -> None:
        time, phase = self._tick(), self._phase if self._pass else 0
        for act in acts:
            self.touches.append(Touch(act, self._copy(act.side.part.name), self._frame, lane, time, phase))

    def _operate(self, act: Act, lane: Lane, follows: list[Link], precedes: list[Link]) -> None:
        copy = self._copy(act.side.part.name)
        self.touches.append(Touch(act, copy, self._frame, lane, self._time, 0, follows, precedes))

    def _add(self, link: Link) -> Link:
        self.links.append(link)
        if site := link.src_site or link.stages_of:
            site.links.append(link)
        if link.dst_site and link.dst_site is not link.src_site:
            link.dst_site.links.append(link)
        return link

    def _signalled(self, turn: Turn, lane: Lane, scope: Scope = scopes.NOTHING) -> list[Link]:
        """Links the signals that a turn waits for to `lane`. Only a submit's waits have sites."""
        assert turn.placed
        waits, links = self.parts[id(turn.placed)].sites, []
        for index, source, at in turn.signals:
            if source not in self._ended or source.placed is None:
                continue
            site = waits[index] if waits else None
            link = Link(self._engine, self._ended[source], lane, self._time, None, site, turn.placed.step.id)
            link.second = scope
            if isinstance(source.step, ops.Submit):
                link.src_lane = self.queues[source.step.queue]
                link.src_site = self.parts[id(source.placed)].sites[len(source.step.wait) + at]
                link.indexed = lane is not self._engine
            else:
                link.first, link.indexed = scopes.ALL_WORK, False
                self._scanouts[source].append(link)
            links.append(self._add(link))
        return links

    def _from_host(self, turn: Turn, lane: Lane) -> Link:
        step = turn.step.id if turn.step else None
        link = Link(self.host, self._issued[turn], lane, self._tick(), None, None, step)
        link.first, link.second = scopes.BEFORE_SUBMIT, scopes.ALL_WORK
        link.indexed = lane is not self._engine
        return self._add(link)

    def _to_host(self, lane: Lane, time: int, step: int | None) -> Link:
        return self._add(
            Link(lane, time, self.host, self._time, None, None, step, scopes.ALL_WORK, scopes.AFTER_HOST_WAIT)
        )

    def _swapchain(self, placed: Placed, role: Operation) -> Act:
        return operation(self.path, placed, role, image_range(self.path, Ref(name=SWAPCHAIN)))

    def _take(self, turn: Turn) -> None:
        placed, step = turn.placed, turn.step
        self._issued[turn] = self._tick()
        for batch in turn.fences:
            if batch in self._ended and batch.placed:
                self._to_host(self.queues[batch.placed.queue], self._ended[batch], step.id if step else None)
        if placed is None:  # the lab resets the events of the frame that it has waited for
            slot = turn.frame % self.path.frames_in_flight
            self._events = {key: held for key, held in self._events.items() if key[1] != slot}
        elif isinstance(step, ops.HostWait):
            self._signalled(turn, self.host, scopes.AFTER_HOST_WAIT)
        elif isinstance(step, ops.HostRead | ops.HostWrite):
            self._touch(self.parts[id(placed)].acts, self.host)
        elif isinstance(step, ops.Acquire):
            links = self._scanouts[turn] = []
            self._operate(self._swapchain(placed, Operation.SCANOUT), self._engine, [], links)
            self._ended[turn] = self._tick()
            if step.host_wait:
                links.append(self._to_host(self._engine, self._time, step.id))
                links[0].indexed = False
        elif not isinstance(step, ops.Submit | ops.Present | ops.WaitIdle):
            raise BadInput(f"Analysis does not know what a `{placed.step.op}` step waits for.")

    def _run(self, turn: Turn) -> None:
        assert turn.placed
        if isinstance(turn.step, ops.Present):
            links = [
                self._from_host(turn, self._engine),
                *self._signalled(turn, self._engine, scopes.ALL_WORK),
            ]
            self._tick()
            self._operate(self._swapchain(turn.placed, Operation.PRESENT), self._engine, links, [])
            return
        queue = self.queues[turn.placed.queue]
        self._from_host(turn, queue)
        self._signalled(turn, queue)
        for placed in turn.commands:
            self._command(self.parts[id(placed)], queue)
        self._leave_pass()
        self._ended[turn] = self._tick()
        for site in self.parts[id(turn.placed)].sites:
            if site.form is Form.SIGNAL:
                self.signals[queue].append((self._time, site))

    def _lane(self, queue: Lane) -> Lane:
        playing = self._pass
        return playing.lanes[min(playing.subpass, len(playing.lanes) - 1)] if playing else queue

    def _command(self, part: Part, queue: Lane) -> None:
        step = part.placed.step
        if isinstance(step, ops.Barrier):
            self._entries(part, self._lane(queue), self._tick(), step.id)
        elif isinstance(step, _PASS_STEPS):
            self._pass_step(part, queue)
        elif isinstance(step, ops.SetEvent | ops.WaitEvent | ops.ResetEvent):
            self._event(part, step, queue)
        else:
            self._touch(part.acts, self._lane(queue))
            if races_itself(step, part.acts):
                self._touch(part.acts, self._lane(queue))

    def _entries(self, part: Part, lane: Lane, since: int, step: int, end: Lane | None = None) -> None:
        """Each entry is a dependency of its own. They begin and end together, so none chains with another."""
        links = [
            self._add(Link(lane, since, end or lane, self._time, site, site, step)) for site in part.sites
        ]
        if links and all(site.legacy and site.form in _OPERATIONS for site in part.sites):
            self._add(Link(lane, since, lane, self._time, None, None, step, stages_of=part.sites[0]))
        for link, (name, spans, _) in zip(links, part.ranges, strict=True):
            if name:
                link.copy, link.spans = self._copy(name), spans
        shared = _FirstScopes(links) if end else None
        for link, (_, _, act) in zip(links, part.ranges, strict=True):
            if act and shared is None:
                self._operate(act, lane, [link], [link])
            elif act and shared:
                self._operate(act._replace(side=act.side._replace(step=step)), lane, shared.of(link), [link])

    def _event(self, part: Part, step: ops.SetEvent | ops.WaitEvent | ops.ResetEvent, queue: Lane) -> None:
        key = step.event, max(self._frame, 0) % self.path.frames_in_flight
        time = self._tick()
        if isinstance(step, ops.SetEvent):
            self._events.setdefault(key, (part, queue, time, self._image))  # setting it again does nothing
        elif isinstance(step, ops.ResetEvent):
            self._events.pop(key, None)
        elif key in self._events and self._events[key][1] is queue:
            self._entries(self._events[key][0], queue, self._events[key][2], step.id, self._lane(queue))

    def _pass_step(self, part: Part, queue: Lane) -> None:
        """Resolves and store ops end one subpass. Transitions and load ops begin the next."""
        step = part.placed.step
        by_role = {role: list(acts) for role, acts in groupby(part.acts, lambda act: act.side.role)}
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            self._leave_pass()
            self._pass = self._enter_pass(part.plan, queue, step.id)
        elif self._pass:
            for role in (Role.RESOLVE, Role.STORE):
                self._touch(by_role.get(role, ()), self._lane(queue))
            self._stamp(self._pass.subpass, source=True)
            self._pass.subpass += 1
        else:
            return
        ends = isinstance(step, ops.EndRendering | ops.EndRenderPass)
        target, links = EXTERNAL if ends else self._pass.subpass, self._pass.links
        self._tick()
        for act, change in self._pass.plan.into(self.path, part.placed, target) if self._pass.plan else ():
            around = [links[n] for n in change.follows], [links[n] for n in change.precedes]
            if change.src == change.dst:  # no subpass uses the attachment, so no dependency applies
                link = Link(queue, self._pass.begun, queue, self._time, None, None, step.id, indexed=False)
                link.first, link.second = scopes.first(Form.ACQUIRE, 0, 0), scopes.second(Form.RELEASE, 0, 0)
                around = [self._add(link)], [link]
            self._operate(act, queue, *around)
            self.touches[-1].bridges = bool(self._pass.plan and self._pass.plan.is_bridge(change))
        if ends:
            self._leave_pass()
        else:
            self._stamp(target, source=False)
            self._phase += 1
            self._touch(by_role.get(Role.LOAD, ()), self._lane(queue))

    def _enter_pass(self, plan: PassPlan | None, queue: Lane, step: int) -> _Pass:
        if plan is None:
            return _Pass(None, [queue], [])
        lanes, shape = [Lane(queue) for _ in plan.inside.phases], hash(plan.shape)
        for index, lane in enumerate(lanes):
            lane.buckets, lane.shape = lanes[0].buckets, (shape, index)
        ends, time = [*lanes, queue], self._tick()
        links = [
            self._add(Link(ends[src], time if src == EXTERNAL else 0, ends[dst], 0, site, site, step))
            for src, dst, site in plan.edges
        ]
        return _Pass(plan, lanes, links, time)

    def _stamp(self, subpass: int, source: bool) -> None:
        """Gives their time to the dependencies out of a subpass, or into one."""
        if self._pass and self._pass.plan:
            time = self._tick()
            for edge, link in zip(self._pass.plan.edges, self._pass.links, strict=True):
                if source and edge.src == subpass:
                    link.src_time = time
                elif not source and edge.dst == subpass:
                    link.dst_time = time

    def _leave_pass(self) -> None:
        """Also closes a pass that lacks its end, or some of its subpasses."""
        if self._pass:
            time = self._tick()
            for link in self._pass.links:
                link.src_time, link.dst_time = link.src_time or time, link.dst_time or time
            self._pass = None


def _with_forced_stores(
    placed: Placed, found: Sequence[Use], written: dict[tuple[int, Aspect], Use]
) -> tuple[Use, ...]:
    """Once a pass has written to it, store op NONE acts as DONT_CARE: #renderpass-store-operations."""
    assert placed.inside
    inside, stores = placed.inside, []
    loads = [use for use in found if use.role == Role.LOAD]
    others = [use for use in found if use.role != Role.LOAD]

    def note(found: Sequence[Use]) -> None:
        for use in found:
            if use.slot is not None and use.writes and not isinstance(use.part, BufferRange):
                written[use.slot, use.part.aspects] = use

    note(others)
    if isinstance(placed.step, ops.NextSubpass | ops.EndRendering | ops.EndRenderPass):
        ending = placed.subpass - isinstance(placed.step, ops.NextSubpass)
        for (slot, aspect), use in written.items():
            if inside.slots[slot].store_op(aspect) == StoreOp.NONE and inside.users(slot)[-1] == ending:
                stage, access = _COLOR_STORE if aspect == Aspect.COLOR else _DEPTH_STORE
                stores.append(use._replace(stage=stage, access=access, role=Role.STORE, subpass=ending))
    note(loads)
    return (*others, *stores, *loads)
