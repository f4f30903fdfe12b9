"""Which semaphore operations are sure to precede a signal, stage by stage.

A wait holds back a later signal only where their stages chain. A signal follows those of its queue's earlier
batches, and not the others of its own: #synchronization-signal-operation-order.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import NamedTuple

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.mask_sites import sites_of
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.schedule import Batch
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.chains import Chains, Clock, Crossing, StagePairs, join
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse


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


def _meet_unaided(path: Path) -> bool:
    """Whether each signal waits for every stage and each wait holds one back, so that no barrier matters."""
    return all(
        all(scopes.second(Form.WAIT, int(use.stage), 0).stages & scopes.DEVICE for use in step.wait)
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


class Need(NamedTuple):
    """An order of two semaphore operations that valid usage rests on, and the calls between the two."""

    start: int
    end: int
    operations: tuple[Batch | None, str, Batch, bool]


class SignalOrder:
    """Submits are played in an order in which they can run. `sites` gives the masks of a step.

    It keeps its `calls` and the `needs` that it found met, so that a part can be played with other masks.
    """

    def __init__(self, sites: Callable[[Placed], Sequence[MaskSite]], follows_barriers: bool = True) -> None:
        self._sites, self.follows_barriers = sites, follows_barriers
        self.calls: list[tuple[Callable[..., None], Batch, object]] = []
        self.needs: list[Need] = []
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._operations: dict[tuple[Batch, str, bool], tuple[Hashable, int]] = {}  # True for a signal
        self._signals: dict[tuple[Batch, str | None], Clock] = {}  # without a name, of the batch's fence
        self._host: Clock = {}  # what the host has waited for. It is replaced, and never changed
        self._host_at: dict[Batch, Clock] = {}

    def submit(self, batch: Batch, _: None = None) -> None:
        self.calls.append((SignalOrder.submit, batch, None))
        self._host_at[batch] = self._host

    def play(self, batch: Batch, sources: Mapping[SemaphoreUse, Batch]) -> None:
        """`sources` gives each wait its signaller."""
        self.calls.append((SignalOrder.play, batch, sources))
        step = batch.step
        assert batch.placed and isinstance(step, ops.Submit)
        queue, operations, number = self._queues[step.queue], self._operations, len(self.calls)
        sites = self._sites(batch.placed)
        queue.held.add([(scopes.EVERYTHING, self._host_at.get(batch, {}))])
        for use, site in zip(step.wait, sites, strict=False):
            if source := sources.get(use):
                stages = site.second.stages
                kind, _ = operations.setdefault((batch, use.semaphore, False), ((step.queue, stages), number))
                queue.held.add([(stages, {**self._signals.get((source, use.semaphore), {}), kind: number})])
        for placed, _ in batch.commands if self.follows_barriers else ():
            if not placed.step.is_work:
                own = self._sites(placed)
                queue.command(placed, [(s.first.stages & scopes.CERTAIN, s.second.stages) for s in own])
        earlier = queue.signalled.copy()
        for index, (use, site) in enumerate(zip(step.signal, sites[len(step.wait) :], strict=True)):
            kind, _ = operations.setdefault((batch, use.semaphore, True), ((step.queue, ~index), number))
            known = join(queue.before(site.first.stages & scopes.CERTAIN), earlier)
            self._signals[batch, use.semaphore], known[kind] = known, number
            join(queue.signalled, known)
        self._signals[batch, None] = join(queue.before(scopes.CERTAIN), queue.signalled)

    def host_signals(self, batch: Batch, timeline: str) -> None:
        self.calls.append((SignalOrder.host_signals, batch, timeline))
        kind, number = self._operations[batch, timeline, True] = ("", timeline), len(self.calls)
        self._host = self._signals[batch, timeline] = {**self._host, kind: number}

    def host_waits(self, batch: Batch, timeline: str | None = None) -> None:
        """For a batch's signal of a timeline, or else for its fence."""
        self.calls.append((SignalOrder.host_waits, batch, timeline))
        self._host = join(self._host.copy(), self._signals.get((batch, timeline), {}))

    def follows(self, batch: Batch | None, name: str, earlier: Batch, of_signal: bool) -> bool:
        """Whether a batch's signal of `name`, or else the host, follows another's signal of it or wait."""
        known = self._host if batch is None else self._signals[batch, name]
        kind, number = self._operations.get((earlier, name, of_signal), (None, 0))
        is_met = known.get(kind, 0) >= number
        if is_met and number:
            self.needs.append(Need(number - 1, len(self.calls), (batch, name, earlier, of_signal)))
        return is_met


def signal_order(path: Path) -> SignalOrder | None:
    """With the path's own masks. None where they have no say in the order of signals."""
    known: dict[int, Sequence[MaskSite]] = {}

    def sites(placed: Placed) -> Sequence[MaskSite]:
        if placed.id not in known:
            known[placed.id] = sites_of(path, placed, placed.step)
        return known[placed.id]

    return SignalOrder(sites, not _meet_unaided(path)) if rest_on_stages(path) else None
