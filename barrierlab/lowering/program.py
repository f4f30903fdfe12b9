"""A path, lowered once to the calls that run it.

Whoever runs a `Program` supplies the device, the queues, the swapchain images and these calls:

labCreateBuffer, labCreateImage  make the resource and bind memory: host-coherent and mapped if `mapped`.
                                 `concurrent` shares it among the families in use, if there are several.
labWritePattern                  fills a mapped buffer with the pattern of `contents.py`.
labHostRead, labHostWrite        read, or fill with a word, a range of a mapped buffer.
labAcquire, labPresent           use a swapchain or, failing that, stand-in images and empty submits.
labClock                         starts or stops the clock that adds up to the record time.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from barrierlab.analysis import validity
from barrierlab.analysis.compile.accesses import MemoryAccess
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.schedule import signals_first
from barrierlab.analysis.compile.stream import Placed, in_submission_order
from barrierlab.analysis.compile.usage import Usages
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity.final_state import final_state
from barrierlab.errors import Refused
from barrierlab.lowering import contents, recording
from barrierlab.lowering.barriers import BARRIER_STEPS, lower_barrier
from barrierlab.lowering.budget import check_limits
from barrierlab.lowering.discarded import Filler
from barrierlab.lowering.host import Host, wait_for
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.plumbing import Hashed, Plumbing, unreadable
from barrierlab.lowering.rendering import PASS_STEPS, lower_pass_step
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.support import check_support
from barrierlab.lowering.transfers import TRANSFER_STEPS, lower_transfer
from barrierlab.lowering.values import DEVICE, Call, Handle, Tag, call, const, counted, info
from barrierlab.lowering.work import Work
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.parts import Entry
from barrierlab.spec.enums import ImageUsage
from barrierlab.spec.tables import Format, Stage


class Stamps(NamedTuple):
    """The timestamp queries of one submit: a pair for the whole, and a pair for each step if asked."""

    queue: str
    first: int
    last: int
    steps: tuple[tuple[int, int], ...]  # a step's id and its first query


@dataclass(frozen=True)
class Program:
    """To run it: `create`, `prime` for each frame in flight, and `setup`. Then, for each frame n, with
    the copies of n modulo `frames_in_flight`: `recycle` if they were used before, and `frame`. `retire`
    comes before the first `recycle`. A hashed frame has `poison` before `frame`, and `readback` after it.
    A path that does not repeat starts again from `create` for every frame.

    A call of `create` runs once for each copy of the objects that it names (`values.copies`).
    """

    path: Path
    findings: tuple[Finding, ...]  # of validity
    refusal: str | None  # why it must not run, though its calls can be shown
    create: tuple[Call, ...]
    prime: tuple[Call, ...]
    setup: tuple[Call, ...]
    retire: tuple[Call, ...]
    recycle: tuple[Call, ...]
    frame: tuple[Call, ...]
    stamps: tuple[Stamps, ...]
    queues: tuple[str, ...]  # those that steps use
    acquires: int  # in one frame
    swapchain_usage: ImageUsage | None  # None where the path has no swapchain
    format_needs: frozenset[tuple[Format, str]]  # VK_FORMAT_FEATURE_ names, without prefix and suffix
    reordered: bool  # a submit was held back until its timeline wait had a signal
    poison: tuple[Call, ...] = ()
    readback: tuple[Call, ...] = ()
    hashed: tuple[Hashed, ...] = ()
    unreadable: str | None = None  # why `readback` is empty although the path has one
    steady: bool = False  # every frame gives the same bytes

    @property
    def stand_in_images(self) -> int:
        """So many that a frame's fence has passed before its image comes round again."""
        return max(3, self.path.frames_in_flight * self.acquires + 1)


def _submitted(
    path: Path, used: contents.Used, early_signals: bool
) -> list[tuple[Placed, tuple[MemoryAccess, ...]]]:
    found = {id(placed): accesses for placed, accesses in used}
    ordered = in_submission_order([placed for placed, _ in used])
    return [(p, found[id(p)]) for p in (signals_first(path, ordered) if early_signals else ordered)]


class _Lowering:
    def __init__(
        self,
        path: Path,
        used: contents.Used,
        per_step: bool,
        loop_flags: LoopFlags | None,
        filler: Filler | None,
    ) -> None:
        self.objects = Objects(path, Usages(path, used))
        self.bounded = contents.feeding(used, Role.INDIRECT)
        self.small = self.bounded | contents.feeding(used, Role.INDEX)
        self.work = Work(self.objects, self.small, loop_flags)
        self.stamps: list[Stamps] = []
        self.pools: dict[Handle, None] = {}
        self.queries = 0
        self._per_step = per_step
        self._filler = filler
        self._places = path.places()
        self._sets: dict[str, tuple[Entry, ...]] = {}

    def _word(self, step: ops.Step, found: tuple[MemoryAccess, ...]) -> int:
        word: int = getattr(step, "value", None) or 0
        return contents.bounded_word(word) if found and found[-1].part.name in self.bounded else word

    def _command(
        self, commands: Handle, placed: Placed, found: tuple[MemoryAccess, ...], in_frame: bool
    ) -> Iterable[Call]:
        step = placed.step
        if isinstance(step, TRANSFER_STEPS):
            return [lower_transfer(self.objects, commands, step, found, self._word(step, found))]
        if isinstance(step, PASS_STEPS):
            return lower_pass_step(self.objects, commands, placed)
        if not isinstance(step, BARRIER_STEPS):
            return self.work.lower(commands, placed, self._places[step.id])
        if isinstance(step, ops.SetEvent):
            self._sets[step.event] = step.barriers
        entries = step.barriers if isinstance(step, ops.Barrier) else self._sets.get(step.event, ())
        return [lower_barrier(self.objects, commands, step, placed.queue, entries, in_frame)]

    def _take_queries(self) -> int:
        self.queries += 2
        return self.queries - 2

    def _record(self, commands: Handle, batch: contents.Used, in_frame: bool) -> list[Call]:
        queue, calls, steps = batch[0][0].queue, [], []
        for placed, found in batch:
            id = self.objects.step = placed.step.id
            own = list(self._command(commands, placed, found, in_frame))
            if self._filler:
                where = self.objects, commands, placed
                own = [*self._filler.before(*where), *own, *self._filler.after(*where)]
            own = recording.labelled(commands, self._places[id], own)
            own = [replace(made, step=id, queue=queue) for made in own]
            if in_frame and self._per_step:
                steps.append((id, query := self._take_queries()))
                before = recording.timestamp(commands, queue, query, Stage.TOP_OF_PIPE)
                own = [*before, *own, *recording.timestamp(commands, queue, query + 1)]
            calls += own
        self.objects.step = None
        if not in_frame:
            return [recording.begin(commands), *calls, recording.end(commands)]
        first = self._take_queries()
        self.stamps.append(Stamps(queue, first, first + 1, tuple(steps)))
        calls = [
            *recording.timestamp(commands, queue, first),
            *calls,
            *recording.timestamp(commands, queue, first + 1),
        ]
        return [
            recording.clock(True),
            recording.begin(commands),
            *calls,
            recording.end(commands),
            recording.clock(False),
        ]

    def section(self, used: contents.Used, host: Host, in_frame: bool) -> Iterator[Call]:
        batch: list[tuple[Placed, tuple[MemoryAccess, ...]]] = []
        for placed, found in used:
            step, commands = placed.step, None
            if step.recorded:
                batch.append((placed, found))
            elif isinstance(step, ops.Submit):
                if batch:
                    pool = self.objects.command_pool(step.queue, "frame" if in_frame else "setup")
                    name = self.objects.numbered("commands" if in_frame else "setup commands")
                    commands = self.objects.command_buffer(name, pool)
                    self.pools |= {pool: None} if in_frame else {}
                    yield from self._record(commands, batch, in_frame)
                    batch = []
                yield replace(host.submit(step, commands), step=step.id or None, queue=step.queue)
            else:
                yield from (
                    replace(made, step=step.id) for made in host.lower(step, found, self._word(step, found))
                )

    def recycle(self, frame: contents.Used, host: Host) -> Iterator[Call]:
        yield from wait_for(host.fences)
        if host.fences:
            yield call(
                "vkResetFences", device=DEVICE, **counted("fenceCount", "pFences", "VkFence", host.fences)
            )
        steps = [placed.step for placed, _ in frame]
        last = {step.event: step for step in steps if isinstance(step, ops.SetEvent | ops.ResetEvent)}
        for name, step in last.items():
            if isinstance(step, ops.SetEvent):  # left set, the next frame's set would do nothing
                yield call("vkResetEvent", device=DEVICE, event=self.objects.event(name, in_frame=True))
        yield from map(recording.reset_pool, self.pools)

    def reset_queries(self) -> Iterator[Call]:
        if self.queries:
            kind = const("VK_QUERY_TYPE_TIMESTAMP")
            pool = self.objects.plain(
                recording.QUERIES, info("VkQueryPoolCreateInfo", queryType=kind, queryCount=self.queries)
            )
            reset = call(
                "vkResetQueryPool", device=DEVICE, queryPool=pool, firstQuery=0, queryCount=self.queries
            )
            yield replace(reset, tag=Tag.TIMING)


def lower(
    path: Path,
    *,
    hashed: bool = False,
    per_step: bool = False,
    early_signals: bool = False,
    poison_as: Path | None = None,
    shown: bool = False,
    loop_flags: LoopFlags | None = None,
    filler: Filler | None = None,
) -> Program:
    """Raises `Refused` for a path that could hang or crash a driver. It compiles no shader.
    Unless the calls are only `shown`, it raises `BadInput` for a path past the limits of a run.

    `hashed` adds poison and readback. `per_step` adds timestamps around each step. `early_signals` issues
    each timeline wait after its signal, as queues that are folded into one need. `poison_as` poisons what
    another order of the same steps produces. `shown` is for calls that are only read: a wait that can never
    end is then a `refusal`. `gauges` fits one to each shader whose loops are bounded. `filler` puts a known
    value in place of discarded contents.
    """
    check_support(path, shown)
    if not shown:
        check_limits(path)
    compiled = Frame(path)
    issued, findings = compiled.streams, tuple(validity.check(compiled))
    blocking = next((f"Not submitted: {finding.text}" for finding in findings if finding.blocks), None)
    if blocking and any(finding.blocks and not (shown and finding.when_run) for finding in findings):
        raise Refused(blocking)
    setup, frame = (_submitted(path, used, early_signals) for used in issued)
    everything = setup + frame
    lowering = _Lowering(path, everything, per_step, loop_flags, filler)
    objects = lowering.objects
    hosts = Host(objects, in_frame=False), Host(objects, in_frame=True)
    setup_calls = tuple(lowering.section(setup, hosts[0], in_frame=False))
    frame_calls = tuple(lowering.section(frame, hosts[1], in_frame=True))
    frame_calls = (*lowering.reset_queries(), *frame_calls)
    recycle = tuple(replace(made, tag=Tag.FRAME) for made in lowering.recycle(frame, hosts[1]))
    lowering.work.pipelines.add_pools()

    first_queues = {use.part.name: p.queue for p, found in reversed(everything) for use in found if p.submit}
    plumbing = Plumbing(objects, first_queues, lowering.small)
    names = dict.fromkeys([*objects.resources, *(ref.name for ref in path.readback if hashed)])
    names.pop(SWAPCHAIN, None)
    acquires = sum(isinstance(placed.step, ops.Acquire) for placed, _ in frame)
    has_swapchain = any(isinstance(placed.step, ops.Acquire) for placed, _ in everything)
    queues = (p.step.queue for p, _ in everything if isinstance(p.step, ops.Submit | ops.Present))
    program = Program(
        path=path,
        findings=findings,
        refusal=blocking or contents.unbounded_write(path, everything, lowering.bounded),
        prime=plumbing.prime(names),
        create=(),
        setup=setup_calls,
        retire=tuple(replace(made, tag=Tag.FRAME) for made in wait_for(hosts[0].fences)),
        recycle=recycle,
        frame=frame_calls,
        stamps=tuple(lowering.stamps),
        queues=tuple(dict.fromkeys(queues)),
        acquires=acquires,
        format_needs=frozenset(objects.needs),
        swapchain_usage=objects.usages.of_image(SWAPCHAIN) if has_swapchain else None,
        reordered=early_signals
        and everything != [each for used in issued for each in _submitted(path, used, False)],
    )
    if hashed:
        own = contents.flow(path, frame)
        other = poison_as and contents.flow(
            poison_as, _submitted(poison_as, Frame(poison_as).streams[1], True)
        )
        program = _with_hashing(program, plumbing, objects, replace(own, produced=(other or own).produced))
    return replace(program, create=tuple(objects.create))


def _with_hashing(program: Program, plumbing: Plumbing, objects: Objects, flow: contents.Flow) -> Program:
    path = program.path
    reason = unreadable(objects)
    if not program.acquires and any(ref.name == SWAPCHAIN for ref in path.readback):
        reason = "The frame acquires no swapchain image to read back."
    if reason or not path.readback:
        return replace(program, unreadable=reason)
    state = final_state(path)
    readback, hashed = plumbing.readback(state.after_frame)
    return replace(
        program,
        poison=plumbing.poison(flow.produced, state.after_frames if path.repeat else state.after_setup),
        readback=readback,
        hashed=hashed,
        steady=flow.steady,
    )
