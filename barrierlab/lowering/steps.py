"""Lowers each step by the table of commands, and puts the calls into command buffers and submits.

A command that can run has one row in `Recorder.lowerings`. One that has none is analyzed, and not run.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

from barrierlab import progress
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.compile.usage import Usages
from barrierlab.errors import BadInput
from barrierlab.lowering import recording, transfers
from barrierlab.lowering.acceleration_structures import Structures
from barrierlab.lowering.barriers import lower_barrier, lower_event, lower_wait
from barrierlab.lowering.discarded import Filler
from barrierlab.lowering.guards import Guards
from barrierlab.lowering.host import HOST_STEPS, Host, lower_host_read, lower_host_write, wait_for
from barrierlab.lowering.host_copies import lower_host_copy, lower_host_transition
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.queries import Queries, lower_marker
from barrierlab.lowering.rendering import lower_clear_attachments, lower_pass_step
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.values import DEVICE, Call, Handle, Tag, call, const, counted, info
from barrierlab.lowering.work import ShadedWork
from barrierlab.path import steps as ops
from barrierlab.path.commands import ray_tracing as rays
from barrierlab.path.commands.passes import ClearAttachments
from barrierlab.path.commands.shaders import DrawMesh
from barrierlab.path.commands.transfers import CopyQueryResults, HostCopy, HostTransition, WriteBufferMarker
from barrierlab.path.memory import part_text
from barrierlab.spec.tables import Stage

Calls = tuple[Call, ...]
StepLowering = Callable[[Placed, Accesses], Iterable[Call]]
ONLY_ANALYZED = "The lab analyzes that, but cannot run it or export it as a program."
NOTE = "labNote"
_new = tuple.__new__  # as `Call.of`, without two Python calls for each of a frame's many
_PASS_STEPS = ops.BeginRendering, ops.EndRendering, ops.BeginRenderPass, ops.NextSubpass, ops.EndRenderPass
_SETS = ops.SetEvent | ops.HostSetEvent
_BARRIER_STEPS = ops.Barrier, ops.SetEvent, ops.WaitEvent, ops.ResetEvent


class Stamps(NamedTuple):
    """The timestamp queries of one submit: a pair for the whole, and a pair for each step if asked."""

    queue: str
    first: int
    last: int
    steps: tuple[tuple[int, int], ...]  # a step's id and its first query


def _usages(compiled: Frame) -> Usages:
    """Each distinct access is looked at once."""
    items = [(placed, ()) for placed, _ in chain(*compiled.streams) if not placed.step.is_work]
    every = [(placed, compiled.merger.distinct) for placed, _ in islice(chain(*compiled.streams), 1)]
    return Usages(compiled.path, [*items, *every])


class Recorder:
    """Call `setup` and then `frame`, each with its steps in submission order."""

    def __init__(
        self,
        compiled: Frame,
        labels: bool,
        per_step: bool,
        loop_flags: LoopFlags | None,
        filler: Filler | None,
    ) -> None:
        self.objects = objects = Objects(compiled, _usages(compiled))
        self.queries, self.guards = Queries(objects), Guards(compiled)
        self.structures = structures = Structures(objects, compiled, self.guards)
        self.stamps: list[Stamps] = []
        self._work = ShadedWork(objects, structures, self.guards, loop_flags, shown=not labels)
        self._labels, self._per_step, self._filler = labels, per_step, filler
        self._places = compiled.path.places()
        self._host = Host(objects, in_frame=False)
        self._pools: dict[Handle, None] = {}
        self._queries = 0
        self._sets: dict[str, Placed] = {}  # the latest of each event
        self._barriers: dict[object, Call] = {}
        # For a step whose call holds masks: that call, and how to make it from the masks of the moment.
        self._masked: dict[int, Call] = {}
        self._makers: dict[int, Callable[[], Call]] = {}
        self._waits = defaultdict[int, list[int]](list)  # by a set, the waits that repeat its masks
        self.lowerings: dict[type[ops.Step], StepLowering] = {
            ops.Dispatch: self._work.dispatch,
            ops.Draw: self._work.draw,
            DrawMesh: self._work.draw_mesh,
            rays.TraceRays: self._work.trace,
            rays.BuildAccelerationStructure: self._build,
            rays.CopyAccelerationStructure: structures.copy,
            rays.QueryAccelerationStructure: structures.query,
            ops.FillBuffer: partial(self._transfer, transfers.lower_fill),
            ops.UpdateBuffer: partial(self._transfer, transfers.lower_update),
            ops.ClearImage: partial(self._transfer, transfers.lower_clear),
            **dict.fromkeys((ops.Copy, ops.Blit, ops.Resolve), partial(transfers.lower_copy, objects)),
            CopyQueryResults: self.queries.copy_results,
            WriteBufferMarker: self._marker,
            HostCopy: partial(lower_host_copy, objects),
            HostTransition: partial(lower_host_transition, objects),
            ops.HostRead: partial(self._transfer, lower_host_read),
            ops.HostWrite: partial(self._transfer, lower_host_write),
            ClearAttachments: partial(lower_clear_attachments, objects),
            **dict.fromkeys(_PASS_STEPS, lambda placed, _: lower_pass_step(objects, placed)),
            **dict.fromkeys(_BARRIER_STEPS, self._barrier),
            **dict.fromkeys(HOST_STEPS, self._host_step),
        }

    def _transfer(
        self, lower: Callable[[Objects, Accesses, int], Call], placed: Placed, found: Accesses
    ) -> Calls:
        return (lower(self.objects, found, self._word(placed, found)),)

    def _marker(self, placed: Placed, found: Accesses) -> Calls:
        assert isinstance(placed.step, WriteBufferMarker)
        return (lower_marker(self.objects, placed.step, self._word(placed, found)),)

    def _word(self, placed: Placed, found: Accesses) -> int:
        word: int = placed.step.__dict__.get("value") or 0
        guard = self.guards.get(found[-1].part.name)
        return guard.word(word) if guard else word

    def _build(self, placed: Placed, found: Accesses) -> Iterable[Call]:
        """No stand-in for the ranges of an indirect build is sure to fit its geometry."""
        return (self._not_lowered if placed.step.__dict__["indirect"] else self.structures.build)(
            placed, found
        )

    def _not_lowered(self, placed: Placed, found: Accesses) -> Calls:
        """A run refuses it, unless it accesses nothing. Calls that are only shown hold a note instead."""
        step, path = placed.step, self.objects.path
        name = step.command(path) if isinstance(step, ops.Work) else step.op
        if self._labels and step.op == "command" and not found:
            return ()
        if self._labels:
            place = self._places[step.id].capitalize()
            raise BadInput(f"{place} is a `{step.op}` step, for {name}. {ONLY_ANALYZED}")
        each = (f"{part_text(path, use.part)} ({use.stage.name}, {use.access.name})" for use in found)
        accesses = f" It accesses {', '.join(each)}." if found else ""
        return (call(NOTE, text=f"Record {name} here.{accesses}"),)

    def _barrier(self, placed: Placed, _: Accesses) -> Calls:
        step, sets = placed.step, {}
        if type(step) is ops.SetEvent:
            self._sets[step.event] = placed
        elif type(step) is ops.WaitEvent:
            sets = {event: self._sets[event] for event in step.events if event in self._sets}
            for each in sets.values():
                self._waits[each.step.id].append(step.id)
        make = self._makers[step.id] = partial(self._barrier_call, placed, sets, self._host.in_frame)
        return (make(),)

    def _barrier_call(self, placed: Placed, sets: dict[str, Placed], in_frame: bool) -> Call:
        step, queue = placed.step, placed.queue
        if isinstance(step, ops.WaitEvent):
            steps = {event: p.step for event, p in sets.items() if isinstance(p.step, ops.SetEvent)}
            return lower_wait(self.objects, step, steps, queue, in_frame)
        if isinstance(step, ops.SetEvent | ops.ResetEvent):
            return lower_event(self.objects, step, queue, in_frame)
        assert isinstance(step, ops.Barrier)
        flags = step.by_region, step.view_local, step.feedback_loop, step.all_stages
        key = step.api, flags, queue, *[tuple(entry.__dict__.values()) for entry in step.barriers]
        if (made := self._barriers.get(key)) is None:
            made = self._barriers[key] = lower_barrier(self.objects, step, queue)
        return made

    def _host_step(self, placed: Placed, _: Accesses) -> Iterable[Call]:
        if type(placed.step) is ops.HostSetEvent:
            self._sets.pop(placed.step.event, None)
        return self._host.lower(placed.step)

    def again(self, steps: Iterable[int]) -> dict[int, Call]:
        """Lowers steps whose masks were edited. Returns the new calls by the `id` of the old ones."""
        changed = {}
        for step in {each for edited in steps for each in (edited, *self._waits.get(edited, ()))}:
            if old := self._masked.get(step):
                changed[id(old)] = self._masked[step] = self._makers[step]().of(step, old.commands)
        return changed

    def _step(self, placed: Placed, found: Accesses, commands: Handle | None) -> list[Call]:
        step = placed.step
        id = self.objects.step = step.id
        own = self.lowerings.get(type(step), self._not_lowered)(placed, found)
        if self._filler:
            own = [
                *self._filler.before(self.objects, self.guards, placed),
                *own,
                *self._filler.after(self.objects, placed),
            ]
        if commands and self._labels:
            own = [recording.begin_label(self._places[id]), *own, recording.END_LABEL]
        calls = [_new(Call, (made[0], made[1], made[2], id, commands, made[5])) for made in own]
        if id in self._makers:
            self._masked[id] = calls[self._labels]
        return calls

    def _take_queries(self) -> int:
        self._queries += 2
        return self._queries - 2

    def _timed(self, commands: Handle, queue: str, steps: list[list[Call]]) -> Iterator[Iterable[Call]]:
        queries = [self._take_queries() for _ in steps if self._per_step]
        first, ids = self._take_queries(), (own[0].step or 0 for own in steps)
        self.stamps.append(Stamps(queue, first, first + 1, tuple(zip(ids, queries, strict=False))))
        yield recording.START_CLOCK, recording.BEGIN.of(None, commands), *recording.timestamp(commands, first)
        for own, query in zip(steps, queries, strict=False):
            yield recording.timestamp(commands, query, Stage.TOP_OF_PIPE)
            yield *own, *recording.timestamp(commands, query + 1)
        yield from () if queries else steps
        yield (
            *recording.timestamp(commands, first + 1),
            recording.END.of(None, commands),
            recording.STOP_CLOCK,
        )

    def _section(self, stream: Stream) -> Iterator[Iterable[Call]]:
        objects, host, commands, steps = self.objects, self._host, None, list[list[Call]]()
        for placed, found in progress.tracked(stream, "Lowering"):
            step = placed.step
            if step.recorded:
                if commands is None:
                    objects.step = None
                    pool = objects.command_pool(placed.queue, "frame" if host.in_frame else "setup")
                    name = objects.numbered("commands" if host.in_frame else "setup commands")
                    commands = objects.command_buffer(name, pool)
                    self._pools |= {pool: None} if host.in_frame else {}
                # A timestamp takes a query for each view, and none may follow a suspended pass.
                inside = placed.inside
                if not (inside and (inside.view_mask or inside.pauses)) or step is inside.begin:
                    steps.append([])
                steps[-1] += self._step(placed, found, commands)
            elif isinstance(step, ops.Submit):
                objects.step = None
                if commands and host.in_frame:
                    yield from self._timed(commands, step.queue, steps)
                elif commands:
                    yield recording.BEGIN.of(None, commands), *chain(*steps), recording.END.of(None, commands)
                make = self._makers[step.id] = partial(host.submit, placed, commands, host.new_fence(step))
                self._masked[step.id] = make().of(step.id or None)
                yield (self._masked[step.id],)
                commands, steps = None, []
            else:
                yield self._step(placed, found, None)
        objects.step = None

    def setup(self, stream: Stream) -> tuple[Calls, Calls]:
        """Its calls, and those that wait for it."""
        calls = tuple(chain.from_iterable(self._section(stream)))
        return calls, tuple(made.tagged(Tag.FRAME) for made in wait_for(self._host.fences))

    def frame(self, stream: Stream) -> tuple[Calls, Calls]:
        """Its calls, and those that make a frame in flight free again."""
        self._host = Host(self.objects, in_frame=True)
        calls = tuple(chain.from_iterable(self._section(stream)))
        calls = (*self._reset_queries(), *calls)
        self._work.pipelines.add_pools()
        return calls, tuple(made.tagged(Tag.FRAME) for made in self._recycle(stream))

    def _recycle(self, frame: Stream) -> Iterator[Call]:
        fences = self._host.fences
        yield from wait_for(fences)
        if fences:
            yield call("vkResetFences", device=DEVICE, **counted("fenceCount", "pFences", "VkFence", fences))
        steps = [placed.step for placed, _ in frame if not placed.step.is_work]
        last = {
            step.event: step
            for step in steps
            if isinstance(step, _SETS | ops.ResetEvent | ops.HostResetEvent)
        }
        for name, step in last.items():
            if isinstance(step, _SETS):  # left set, the next frame's set would do nothing
                yield call("vkResetEvent", device=DEVICE, event=self.objects.event(name, in_frame=True))
        yield from map(recording.reset_pool, self._pools)

    def _reset_queries(self) -> Iterator[Call]:
        if count := self._queries:
            kind = const("VK_QUERY_TYPE_TIMESTAMP")
            pool = self.objects.plain(
                recording.QUERIES, info("VkQueryPoolCreateInfo", queryType=kind, queryCount=count)
            )
            reset = call("vkResetQueryPool", device=DEVICE, queryPool=pool, firstQuery=0, queryCount=count)
            yield reset.tagged(Tag.TIMING)
