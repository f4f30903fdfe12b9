"""Plays setup and a few frames, and notes every access and every dependency with its time."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, product
from typing import NamedTuple

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.attachments import in_order
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.mask_sites import operation, races_itself
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.ownership import barriers_naming_queues
from barrierlab.analysis.compile.records import Copy, Dependency, FrameAccess, MaskSite, QueueOrSubpass, Span
from barrierlab.analysis.compile.schedule import Batch, Schedule
from barrierlab.analysis.compile.scopes import Form, Scope
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Operation
from barrierlab.analysis.hazards.parts import Part as Part
from barrierlab.analysis.hazards.parts import Parts, early_resolves, prepared
from barrierlab.analysis.hazards.split_dependencies import FirstScopes, FromHostDomain, OwnWait, StagesOnly
from barrierlab.analysis.hazards.subpasses import EXTERNAL, PassPlan
from barrierlab.path import steps as ops
from barrierlab.path.memory import image_range
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.progress import tracked


def _per_frame(path: Path) -> set[str]:
    return {name for name in (*path.buffers, *path.images) if path.resource(name).per_frame}


def frames_needed(path: Path) -> int:
    """Enough frames for each kind of conflict to show once.

    A fence protects everything from frames that are no longer in flight, except what the host reads and
    what changes its owner.
    """
    if not path.repeat:
        return 1
    steps = chain(barriers_naming_queues(path), path.steps_where(bool, ops.HostRead))
    beyond_fences = any(not step.disabled and step.id in path.numbers() for step in steps)
    if beyond_fences and _per_frame(path):
        return path.frames_in_flight + 1
    return 2 if beyond_fences or path.frames_in_flight > 1 else 1


@dataclass(slots=True)
class _Pass:
    """A pass that is being played. Dynamic rendering without barriers has no plan, and runs on its queue."""

    plan: PassPlan | None
    subpasses: list[QueueOrSubpass]
    dependencies: list[Dependency]
    begun: int = 0
    subpass: int = 0
    parts: Sequence[Part] = ()


class _Set(NamedTuple):
    """The set of an event that is in force. The host's has no `part`."""

    part: Part | None
    queue: QueueOrSubpass
    time: int


# A host call, a command's work, or a pass's load, resolve or store ops: with its time, frame and phase.
Played = tuple[int, int, int, Placed | None, QueueOrSubpass, Sequence[MemoryAccess]]


class Timeline:
    def __init__(self, compiled: Frame, streams: tuple[Stream, Stream], frames: int = 1) -> None:
        self.path = path = compiled.path
        self.accesses: list[FrameAccess] = []
        self.dependencies: list[Dependency] = []
        self.played: list[Played] = []
        self.signals = defaultdict[QueueOrSubpass, list[tuple[int, MaskSite]]](
            list
        )  # by queue, with their times
        self.host = QueueOrSubpass()
        self.queues = {name: QueueOrSubpass() for name in path.queue_names}
        self.parts: dict[int, Part] = {}  # for `__del__`, should preparing them be cancelled
        self.parts = prepared(compiled, streams)
        self._engine = QueueOrSubpass()
        self._time = self._phase = self._frame = self._submitted = 0
        self._images: Mapping[str, int] = {}
        self._pass: _Pass | None = None
        self._events: dict[tuple[str, int], _Set] = {}
        # By queue, its waits for what the host signals after their submit, with the lanes of host writes.
        self._late = defaultdict[QueueOrSubpass, dict[Dependency, dict[object, QueueOrSubpass]]](dict)
        self._issued: dict[Batch, int] = {}
        self._ended: dict[Batch, int] = {}
        self._scanouts: dict[Batch, list[Dependency]] = {}
        self._spaces = compiled.aliasing.spaces
        self._swapchain_images = set(path.swapchain_images)
        self._per_frame = _per_frame(path)
        names = {*path.buffers, *path.images} - self._swapchain_images - self._per_frame
        self._single = {name: (self._spaces.get(name, name), 0) for name in names}  # those with one copy
        self.frames = max(frames, frames_needed(path)) if path.repeat else 1
        for batch, runs in Schedule(path, streams, self.frames):
            self._frame, self._images = batch.frame, batch.images
            (self._run if runs else self._take)(batch)
        self.steps = Parts(compiled, self.parts.values())

    def __del__(self) -> None:
        """Breaks the cycles among its records, which a rare full collection would leave for long."""
        for part in self.parts.values():
            part.whole_pass = ()
            for site in (*part.sites, *(edge.site for edge in part.plan.edges)) if part.plan else part.sites:
                site.legacy_call, site.dependencies = (), []
        for dependency in self.dependencies:
            dependency.src_on.buckets.clear()
            dependency.dst_on.buckets.clear()

    def _tick(self) -> int:
        self._time += 2  # odd times are left free, for asking what would hold between two steps
        return self._time

    def _copy(self, name: str) -> Copy:
        if name in self._swapchain_images:
            return name, self._images.get(name, 0)
        slot = max(self._frame, 0) % self.path.frames_in_flight if name in self._per_frame else 0
        return self._spaces.get(name, name), slot

    def _note_accesses(
        self, accesses: Sequence[MemoryAccess], placed: Placed, runs_on: QueueOrSubpass
    ) -> None:
        time, phase, frame = self._tick(), self._phase if self._pass else 0, self._frame
        step, queue = placed.id, placed.submit.queue if placed.submit else None
        self.played.append((time, frame, phase, placed, runs_on, accesses))
        for memory in accesses:
            copy = self._single.get(memory.part[0]) or self._copy(memory.part[0])
            self.accesses.append(FrameAccess(memory, step, queue, copy, frame, runs_on, time, phase))

    def _operate(
        self,
        memory: MemoryAccess,
        placed: Placed,
        runs_on: QueueOrSubpass,
        follows: list[Dependency],
        precedes: list[Dependency],
    ) -> None:
        step, queue, copy = (
            placed.id,
            placed.submit.queue if placed.submit else None,
            self._copy(memory.part.name),
        )
        self.accesses.append(
            FrameAccess(memory, step, queue, copy, self._frame, runs_on, self._time, 0, follows, precedes)
        )

    def _add(self, dependency: Dependency) -> Dependency:
        self.dependencies.append(dependency)
        dependency.refresh()
        if site := dependency.src_site or dependency.stages_of:
            site.dependencies.append(dependency)
        if dependency.dst_site and dependency.dst_site is not dependency.src_site:
            dependency.dst_site.dependencies.append(dependency)
        return dependency

    def _signalled(
        self, batch: Batch, runs_on: QueueOrSubpass, scope: Scope = scopes.NOTHING
    ) -> list[Dependency]:
        """Dependencies the signals that a turn waits for to `lane`. Only a submit's waits have sites."""
        assert batch.placed
        waits, dependencies = self.parts[id(batch.placed)].sites, []
        for index, source, at in batch.signals:
            if source not in self._ended or source.placed is None:
                continue
            site = waits[index] if waits else None
            dependency = Dependency(
                self._engine, self._ended[source], runs_on, self._time, None, site, batch.placed.id
            )
            dependency.second = scope
            if isinstance(source.step, ops.Submit):
                dependency.src_on = self.queues[source.step.queue]
                dependency.src_site = self.parts[id(source.placed)].sites[len(source.step.wait) + at]
                dependency.indexed = runs_on is not self._engine
            elif isinstance(source.step, ops.HostSignal):
                dependency.src_on, dependency.first = self.host, scopes.BEFORE_HOST_SIGNAL
                if site and dependency.src_time > self._issued[batch]:
                    self._late[runs_on][dependency] = {}
            else:
                dependency.first, dependency.indexed = scopes.ALL_WORK, False
                self._scanouts[source].append(dependency)
            dependencies.append(self._add(dependency))
        return dependencies

    def _from_host(self, batch: Batch, runs_on: QueueOrSubpass) -> Dependency:
        step = batch.step.id if batch.step else None
        dependency = Dependency(self.host, self._issued[batch], runs_on, self._tick(), None, None, step)
        dependency.first, dependency.second = scopes.BEFORE_SUBMIT, scopes.ALL_WORK
        dependency.indexed = runs_on is not self._engine
        return self._add(dependency)

    def _to_host(self, runs_on: QueueOrSubpass, time: int, step: int | None) -> Dependency:
        return self._add(
            Dependency(
                runs_on,
                time,
                self.host,
                self._time,
                None,
                None,
                step,
                scopes.ALL_WORK,
                scopes.AFTER_HOST_WAIT,
            )
        )

    def _swapchain(self, role: Operation, name: str) -> MemoryAccess:
        return operation(self.path, role, image_range(self.path, Ref(name=name)))

    def _acquired(self, acquire: Batch, step: int) -> None:
        """The host waits for an acquire's fence."""
        self._scanouts[acquire].append(dependency := self._to_host(self._engine, self._ended[acquire], step))
        dependency.indexed = False

    def _take(self, issued_batch: Batch) -> None:
        placed, step = issued_batch.placed, issued_batch.step
        self._issued[issued_batch] = self._tick()
        if not (step and step.is_work):
            self.played.append((self._time, self._frame, 0, placed, self.host, ()))
        for batch in issued_batch.fences:
            if step and batch in self._scanouts:
                self._acquired(batch, step.id)
            elif batch in self._ended and batch.placed:
                self._to_host(self.queues[batch.placed.queue], self._ended[batch], step.id if step else None)
        if placed is None:  # the lab resets the events of the frame that it has waited for
            slot = issued_batch.frame % self.path.frames_in_flight
            self._events = {key: held for key, held in self._events.items() if key[1] != slot}
        elif isinstance(step, ops.HostWait) and step.event:
            self._seen_by_host(self._events.get(self._event_key(step.event)), step.id)
        elif isinstance(step, ops.HostSignal):
            self._ended[issued_batch] = self._tick()
        elif isinstance(step, ops.HostSetEvent):
            self._events.setdefault(self._event_key(step.event), _Set(None, self.host, self._time))
        elif isinstance(step, ops.HostResetEvent):
            self._events.pop(self._event_key(step.event), None)
        elif isinstance(step, ops.HostWait):
            self._signalled(issued_batch, self.host, scopes.AFTER_HOST_WAIT)
        elif placed.step.is_work:
            self._note_accesses(self.parts[id(placed)].accesses, placed, self.host)
        elif isinstance(step, ops.Acquire):
            dependencies = self._scanouts[issued_batch] = []
            scanout = self._swapchain(Operation.SCANOUT, step.image.name)
            self._operate(scanout, placed, self._engine, [], dependencies)
            self._ended[issued_batch] = self._tick()
            if step.host_wait:
                self._acquired(issued_batch, step.id)

    def _run(self, batch: Batch) -> None:
        assert batch.placed
        if isinstance(batch.step, ops.Present):
            dependencies = [
                self._from_host(batch, self._engine),
                *self._signalled(batch, self._engine, scopes.ALL_WORK),
            ]
            self._tick()
            for name in batch.step.images:
                shown = self._swapchain(Operation.PRESENT, name)
                self._operate(shown, batch.placed, self._engine, dependencies, [])
            return
        queue, self._submitted = self.queues[batch.placed.queue], self._issued[batch]
        if self._late:  # this submit shows what the host wrote before it
            self._late[queue] = {k: v for k, v in self._late[queue].items() if k.src_time > self._submitted}
        self._from_host(batch, queue)
        self._signalled(batch, queue)
        for placed, _ in tracked(batch.commands, "Playing frames"):
            self._command(self.parts[id(placed)], queue)
        self._leave_pass()
        self._ended[batch] = self._tick()
        for site in self.parts[id(batch.placed)].sites:
            if site.form is Form.SIGNAL:
                self.signals[queue].append((self._time, site))

    def _runs_on(self, queue: QueueOrSubpass) -> QueueOrSubpass:
        playing = self._pass
        return playing.subpasses[min(playing.subpass, len(playing.subpasses) - 1)] if playing else queue

    def _command(self, part: Part, queue: QueueOrSubpass) -> None:
        step, runs_on = part.placed.step, self._runs_on(queue) if self._pass else queue
        if type(step).is_work:
            self._note_accesses(part.accesses, part.placed, runs_on)
            if part.placed.inside and races_itself(step, part.accesses):
                self._note_accesses(part.accesses, part.placed, runs_on)
        elif type(step) is ops.Barrier:
            self._entries(part, runs_on, self._tick(), part.placed)
            if self._late and runs_on is queue:
                self._late_host_writes(part, queue)
        elif isinstance(step, ops.SetEvent | ops.WaitEvent | ops.ResetEvent):
            self._event(part, step, queue)
        elif not part.placed.pauses:
            self._pass_step(part, queue)

    def _entries(
        self,
        part: Part,
        runs_on: QueueOrSubpass,
        since: int,
        placed: Placed,
        end: QueueOrSubpass | None = None,
    ) -> None:
        """Each entry is a dependency of its own. They begin and end together, so none chains with another."""
        step, dependencies, has_operations = placed.id, [], False
        for site, (name, spans, memory) in zip(part.sites, part.ranges, strict=True):
            dependency = Dependency(runs_on, since, end or runs_on, self._time, site, site, step)
            if name:
                dependency.copy, dependency.spans = self._copy(name), spans
                has_operations = has_operations or memory is not None
            dependencies.append(self._add(dependency))
        if not has_operations:
            return
        if all(site.legacy and site.form in (Form.RELEASE, Form.ACQUIRE) for site in part.sites):
            self._add(
                Dependency(runs_on, since, runs_on, self._time, None, None, step, stages_of=part.sites[0])
            )
        shared = FirstScopes(dependencies) if end else None
        for dependency, (_, _, memory) in zip(dependencies, part.ranges, strict=True):
            if memory and shared is None:
                self._operate(memory, placed, runs_on, [dependency], [dependency])
            elif memory and shared:
                self._operate(memory, placed, runs_on, shared.of(dependency), [dependency])

    def _scoped(self, part: Part) -> Iterator[tuple[MaskSite, Copy | None, tuple[Span, ...]]]:
        """Each entry, with what its access scopes are limited to."""
        for site, (name, spans, _) in zip(part.sites, part.ranges, strict=True):
            yield site, self._copy(name) if name else None, spans

    def _late_host_writes(self, part: Part, queue: QueueOrSubpass) -> None:
        """They get a lane for each range, from which only an entry with HOST_WRITE leads on."""
        step = part.placed.id
        for (site, copy, spans), (wait, lanes) in product(self._scoped(part), self._late[queue].items()):
            if copy is None or copy[0] in self.path.buffers:
                if (lane := lanes.get((copy, spans))) is None:
                    lane = lanes[copy, spans] = QueueOrSubpass()
                    self._add(replace(wait, dst_on=lane, first=scopes.BEFORE_SUBMIT, copy=copy, spans=spans))
                ends = lane, self._time, queue, self._time
                self._add(FromHostDomain(*ends, site, site, step, copy=copy, spans=spans))

    def _event_key(self, name: str) -> tuple[str, int]:
        return name, max(self._frame, 0) % self.path.frames_in_flight

    def _seen_by_host(self, signal: _Set | None, step: int) -> None:
        if signal and signal.part:
            is_asymmetric = signal.part.placed.step.__dict__["asymmetric"]
            for site, copy, spans in self._scoped(signal.part):
                kind = StagesOnly if site.legacy or is_asymmetric else Dependency
                ends = signal.queue, signal.time, self.host, self._time
                self._add(
                    kind(*ends, site, None, step, second=scopes.AFTER_HOST_WAIT, copy=copy, spans=spans)
                )

    def _event(
        self, part: Part, step: ops.SetEvent | ops.WaitEvent | ops.ResetEvent, queue: QueueOrSubpass
    ) -> None:
        key, time = self._event_key(step.event), self._tick()
        if isinstance(step, ops.SetEvent):
            self._events.setdefault(key, _Set(part, queue, time))  # setting it again does nothing
        elif isinstance(step, ops.ResetEvent):
            self._events.pop(key, None)
        else:
            known = (self._events.get(self._event_key(name)) for name in step.events)
            sets = [each for each in known if each and each.queue in (queue, self.host)]
            if step.barriers:
                self._own_wait(part, sets, queue)
            for signal in () if step.barriers else sets:
                if signal.part:
                    self._entries(signal.part, queue, signal.time, part.placed, self._runs_on(queue))

    def _own_wait(self, part: Part, sets: list[_Set], queue: QueueOrSubpass) -> None:
        """Each entry is a dependency from each set. A transition runs once, behind them all."""
        by_entry: list[list[Dependency]] = []
        for site, copy, spans in self._scoped(part):
            by_entry.append([])
            for signal in sets:
                ends = queue, signal.time if signal.part else self._time, self._runs_on(queue), self._time
                limit = signal.part.sites if signal.part else None
                dependency = OwnWait(*ends, site, site, site.step, copy=copy, spans=spans, set_sites=limit)
                by_entry[-1].append(self._add(dependency))
                for other in limit or ():
                    other.dependencies.append(dependency)
        shared = FirstScopes([dependency for own in by_entry for dependency in own])
        for own, (_, _, memory) in zip(by_entry, part.ranges, strict=True):
            if memory and own:
                self._operate(memory, part.placed, queue, shared.of(own[0]), own)
        if self._late and not self._pass:
            self._late_host_writes(part, queue)

    def _pass_step(self, part: Part, queue: QueueOrSubpass) -> None:
        """Resolves and store ops end one subpass. Transitions and load ops begin the next."""
        step = part.placed.step
        resolves, stores, loads = in_order(part.accesses)
        if isinstance(step, ops.BeginRendering | ops.BeginRenderPass):
            self._leave_pass()
            self._pass = self._enter_pass(part.plan, queue, step.id)
            self._pass.parts = part.whole_pass
        elif self._pass:
            for accesses in (resolves, stores):
                self._note_accesses(accesses, part.placed, self._runs_on(queue))
            self._stamp(self._pass.subpass, source=True)
            self._pass.subpass += 1
        else:
            return
        ends = isinstance(step, ops.EndRendering | ops.EndRenderPass)
        target, dependencies = EXTERNAL if ends else self._pass.subpass, self._pass.dependencies
        self._tick()
        for memory, change in self._pass.plan.into(self.path, target) if self._pass.plan else ():
            around = [dependencies[n] for n in change.follows], [dependencies[n] for n in change.precedes]
            if change.src == change.dst:  # no subpass uses the attachment, so no dependency applies
                dependency = Dependency(
                    queue, self._pass.begun, queue, self._time, None, None, step.id, indexed=False
                )
                dependency.first, dependency.second = (
                    scopes.first(Form.ACQUIRE, 0, 0),
                    scopes.second(Form.RELEASE, 0, 0),
                )
                around = [self._add(dependency)], [dependency]
            self._operate(memory, part.placed, queue, *around)
            self.accesses[-1].bridges = bool(self._pass.plan and self._pass.plan.is_bridge(change))
        if ends:
            self._leave_pass()
        else:
            self._stamp(target, source=False)
            self._phase += 1
            loads[:0] = early_resolves(self._pass.parts, loads) if self._pass.plan else ()
            self._note_accesses(loads, part.placed, self._runs_on(queue))

    def _enter_pass(self, plan: PassPlan | None, queue: QueueOrSubpass, step: int) -> _Pass:
        if plan is None:
            return _Pass(None, [queue], [])
        subpasses, shape = [QueueOrSubpass(queue) for _ in plan.inside.phases], hash(plan.shape)
        for index, runs_on in enumerate(subpasses):
            runs_on.buckets, runs_on.shape = subpasses[0].buckets, (shape, index)
        ends, time = [*subpasses, queue], self._tick()
        dependencies = [
            self._add(Dependency(ends[src], time if src == EXTERNAL else 0, ends[dst], 0, site, site, step))
            for src, dst, site in plan.edges
        ]
        return _Pass(plan, subpasses, dependencies, time)

    def _stamp(self, subpass: int, source: bool) -> None:
        """Gives their time to the dependencies out of a subpass, or into one."""
        if self._pass and self._pass.plan:
            time = self._tick()
            for edge, dependency in zip(self._pass.plan.edges, self._pass.dependencies, strict=True):
                if source and edge.src == subpass:
                    dependency.src_time = time
                elif not source and edge.dst == subpass:
                    dependency.dst_time = time

    def _leave_pass(self) -> None:
        """Also closes a pass that lacks its end, or some of its subpasses."""
        if self._pass:
            time = self._tick()
            for dependency in self._pass.dependencies:
                dependency.src_time, dependency.dst_time = (
                    dependency.src_time or time,
                    dependency.dst_time or time,
                )
            self._pass = None
