"""Which semaphore operations are sure to precede a signal, stage by stage.

A wait holds back a later signal only where their stages chain. A signal follows those of its queue's earlier
batches, and not the others of its own: #synchronization-signal-operation-order.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import cache

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.mask_sites import sites_of
from barrierlab.analysis.compile.schedule import Batch
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.chains import Chains, Clock, Crossing, StagePairs, join
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse
from barrierlab.spec.tables import Stage


def _uses_semaphores(step: ops.Step) -> bool:
    return type(step) in (ops.Submit, ops.Acquire, ops.HostSignal) and not step.disabled


def rest_on_stages(path: Path) -> bool:
    """Whether a semaphore is signalled again with neither a queue's order nor a frame's fence between."""
    queues: defaultdict[str, list[str]] = defaultdict(list)
    for step in path.steps_where(_uses_semaphores, ops.Submit, ops.Acquire, ops.HostSignal):
        if isinstance(step, ops.Submit):
            for use in step.signal:
                queues[use.semaphore].append(step.queue)
        elif isinstance(step, ops.Acquire) and step.signal:
            queues[step.signal].append("")
        elif isinstance(step, ops.HostSignal):
            queues[step.semaphore].append("")
    return any(
        len(set(on)) > 1
        if path.semaphores[name].type == "timeline"
        else len(on) > 1 or (path.semaphores[name].per == "path" and path.frames_in_flight > 1)
        for name, on in queues.items()
    )


@cache
def _held_back(wait: Stage) -> int:
    return scopes.second(Form.WAIT, int(wait), 0).stages


@cache
def _awaited(signal: Stage) -> int:
    return scopes.first(Form.SIGNAL, int(signal), 0).stages & scopes.CERTAIN


def _meet_unaided(path: Path) -> bool:
    """Whether each signal waits for every stage and each wait holds one back, so that no barrier matters."""
    return all(
        all(_held_back(use.stage) & scopes.DEVICE for use in step.wait)
        and all(int(use.stage) & scopes.ALL_AS_SOURCE for use in step.signal)
        for step in path.steps_where(_uses_semaphores, ops.Submit, ops.Acquire, ops.HostSignal)
        if isinstance(step, ops.Submit)
    )


class _Queue:
    def __init__(self) -> None:
        self.signalled: Clock = {}
        self.held = Chains()  # before all later work
        self._in_passes = Chains()  # before the work of some earlier subpass alone
        self._subpasses: defaultdict[int | str, Chains] = defaultdict(Chains)
        self._dependencies: list[tuple[int | str, int | str, tuple[int, int]]] = []
        self._events: dict[str, Crossing] = {}

    def before(self, stages: int, subpass: int | None = None) -> Clock:
        """What precedes these stages of earlier work: all of it, or that of one subpass."""
        own = self._in_passes if subpass is None else self._subpasses[subpass]
        return join(self.held.before(stages), own.before(stages))

    def _crossing(self, pairs: StagePairs, subpass: int | None = None) -> Crossing:
        return [(second, self.before(first, subpass)) for first, second in pairs]

    def _leave(self, subpass: int | None) -> None:
        """Follows the dependencies out of a subpass, or with None into the pass."""
        source = "external" if subpass is None else subpass
        for src, dst, pair in self._dependencies:
            if src == source != dst:
                self._subpasses[dst].add(self._crossing([pair], subpass))

    def command(self, placed: Placed, pairs: StagePairs) -> None:
        step = placed.step
        subpass = placed.subpass if placed.inside and not placed.inside.dynamic else None
        held = self.held if subpass is None else self._subpasses[subpass]
        if type(step) is ops.Barrier:
            held.add(self._crossing(pairs, subpass))
        elif type(step) is ops.SetEvent:
            self._events[step.event] = self._crossing(pairs)
        elif type(step) is ops.WaitEvent:
            crossing = [each for name in step.events for each in self._events.get(name, ())]
            held.add([(second, clock) for _, second in pairs for _, clock in crossing] if pairs else crossing)
        elif type(step) is ops.BeginRenderPass:
            self._dependencies = [(d.src, d.dst, p) for d, p in zip(step.dependencies, pairs, strict=True)]
            self._leave(None)
        elif type(step) is ops.NextSubpass:
            self._leave(placed.subpass - 1)
        elif type(step) is ops.EndRenderPass:
            self._leave(placed.subpass)
            for target, reached in self._subpasses.items():
                (self.held if target == "external" else self._in_passes).add(reached.by_stages.items())
            self._subpasses.clear()


class SignalOrder:
    """Submits are played in an order in which they can run."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.follows_barriers = not _meet_unaided(path)
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._pairs: dict[int, StagePairs] = {}  # by step
        self._operations: dict[tuple[Batch, str, bool], tuple[Hashable, int]] = {}  # True for a signal
        self._signals: dict[tuple[Batch, str | None], Clock] = {}  # without a name, of the batch's fence
        self._count = 0
        self.host: Clock = {}  # what the host has waited for. It is replaced, and never changed

    def _pairs_of(self, placed: Placed) -> StagePairs:
        if placed.id not in self._pairs:
            sites = sites_of(self._path, placed, placed.step)
            self._pairs[placed.id] = [(s.first.stages & scopes.CERTAIN, s.second.stages) for s in sites]
        return self._pairs[placed.id]

    def play(
        self, batch: Batch, step: ops.Submit, host: Clock, sources: Iterable[tuple[SemaphoreUse, Batch]]
    ) -> None:
        """`host` is what the host had waited for at the submit. `sources` gives each wait its signaller."""
        queue, operations = self._queues[step.queue], self._operations
        self._count = number = self._count + 1
        queue.held.add([(scopes.EVERYTHING, host)])
        for use, source in sources:
            stages = _held_back(use.stage)
            kind, _ = operations.setdefault((batch, use.semaphore, False), ((step.queue, stages), number))
            known = self._signals.get((source, use.semaphore), {})
            queue.held.add([(stages, {**known, kind: number})])
        for placed, _ in batch.commands if self.follows_barriers else ():
            if not placed.step.is_work:
                queue.command(placed, self._pairs_of(placed))
        earlier = queue.signalled.copy()
        for index, use in enumerate(step.signal):
            kind, _ = operations.setdefault((batch, use.semaphore, True), ((step.queue, ~index), number))
            known = self._signals[batch, use.semaphore] = join(queue.before(_awaited(use.stage)), earlier)
            known[kind] = number
            join(queue.signalled, known)
        self._signals[batch, None] = join(queue.before(scopes.CERTAIN), queue.signalled)

    def host_signals(self, batch: Batch, timeline: str) -> None:
        self._count += 1
        kind, _ = self._operations[batch, timeline, True] = ("", timeline), self._count
        self.host = self._signals[batch, timeline] = {**self.host, kind: self._count}

    def host_waits(self, batch: Batch, timeline: str | None = None) -> None:
        """For a batch's signal of a timeline, or else for its fence."""
        self.host = join(self.host.copy(), self._signals.get((batch, timeline), {}))

    def follows(self, batch: Batch | None, name: str, earlier: Batch, of_signal: bool) -> bool:
        """Whether a batch's signal of `name`, or else the host, follows another's signal of it or wait."""
        known = self.host if batch is None else self._signals[batch, name]
        kind, number = self._operations.get((earlier, name, of_signal), (None, 0))
        return known.get(kind, 0) >= number
