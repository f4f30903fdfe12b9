"""Which semaphore operations are sure to precede a signal, stage by stage.

A set of operations is an integer with a bit for each. A wait holds back a later signal only where their
stages chain. A signal follows those of its queue's earlier batches, and not the others of its own:
#synchronization-signal-operation-order.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.mask_sites import sites_of
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse, SubpassDependency

Operations = int


def rest_on_stages(path: Path) -> bool:
    """Whether a semaphore is signalled again with neither a queue's order nor a frame's fence between."""
    queues: defaultdict[str, list[str]] = defaultdict(list)
    for step in (step for step in path.all_steps if not step.recorded and not step.disabled):
        if isinstance(step, ops.Submit):
            for use in step.signal:
                queues[use.semaphore].append(step.queue)
        elif isinstance(step, ops.Acquire) and step.signal:
            queues[step.signal].append("")
    return any(
        len(set(on)) > 1
        if path.semaphores[name].type == "timeline"
        else len(on) > 1 or (path.semaphores[name].per == "path" and path.frames_in_flight > 1)
        for name, on in queues.items()
    )


class _Held:
    """Operations, by the stages of later work that they precede."""

    def __init__(self) -> None:
        self.by_stages: defaultdict[int, Operations] = defaultdict(int)

    def before(self, stages: int) -> Operations:
        found = 0
        for held, operations in self.by_stages.items():
            found |= operations if held & stages & scopes.CERTAIN else 0
        return found

    def add(self, crossed: Iterable[tuple[int, Operations]]) -> None:
        for stages, operations in crossed:
            if operations:
                self.by_stages[stages] |= operations


class _Queue:
    def __init__(self) -> None:
        self.signalled: Operations = 0
        self.held = _Held()  # before all later work
        self._in_passes = _Held()  # before the work of some earlier subpass alone
        self._subpasses: defaultdict[int | str, _Held] = defaultdict(_Held)
        self._dependencies: list[tuple[SubpassDependency, MaskSite]] = []
        self._events: dict[str, list[tuple[int, Operations]]] = {}

    def before(self, stages: int, subpass: int | None = None) -> Operations:
        """What precedes these stages of earlier work: all of it, or that of one subpass."""
        own = self._in_passes if subpass is None else self._subpasses[subpass]
        return self.held.before(stages) | own.before(stages)

    def _crossing(
        self, sites: Iterable[MaskSite], subpass: int | None = None
    ) -> list[tuple[int, Operations]]:
        return [(site.second.stages, self.before(site.first.stages, subpass)) for site in sites]

    def _leave(self, subpass: int | None) -> None:
        """Follows the dependencies out of a subpass, or with None into the pass."""
        source = "external" if subpass is None else subpass
        own = [(d.dst, site) for d, site in self._dependencies if d.src == source != d.dst]
        for (target, _), crossed in zip(own, self._crossing((site for _, site in own), subpass), strict=True):
            self._subpasses[target].add([crossed])

    def command(self, path: Path, placed: Placed) -> None:
        step = placed.step
        subpass = placed.subpass if placed.inside and not placed.inside.dynamic else None
        held = self.held if subpass is None else self._subpasses[subpass]
        if isinstance(step, ops.Barrier):
            held.add(self._crossing(sites_of(path, placed, step), subpass))
        elif isinstance(step, ops.SetEvent):
            self._events[step.event] = self._crossing(sites_of(path, placed, step))
        elif isinstance(step, ops.WaitEvent):
            held.add(self._events.get(step.event, ()))
        elif isinstance(step, ops.BeginRenderPass):
            self._dependencies = list(zip(step.dependencies, sites_of(path, placed, step), strict=True))
            self._leave(None)
        elif isinstance(step, ops.NextSubpass):
            self._leave(placed.subpass - 1)
        elif isinstance(step, ops.EndRenderPass):
            self._leave(placed.subpass)
            for target, reached in self._subpasses.items():
                (self.held if target == "external" else self._in_passes).add(reached.by_stages.items())
            self._subpasses.clear()


class SignalOrder:
    """Batches are any hashable, and are played in an order in which they can run."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)
        self._numbers: dict[tuple[Hashable, str, Form], int] = {}
        self._signals: dict[tuple[Hashable, str], Operations] = {}
        self._fences: dict[Hashable, Operations] = {}
        self.host: Operations = 0  # what the host has waited for

    def _number(self, batch: Hashable, name: str, form: Form) -> int:
        return self._numbers.setdefault((batch, name, form), len(self._numbers))

    def play(
        self,
        batch: Hashable,
        step: ops.Submit,
        commands: Iterable[Placed],
        host: Operations,
        sources: Iterable[tuple[SemaphoreUse, Hashable]],
    ) -> None:
        """`host` is what the host had waited for at the submit. `sources` gives each wait its signaller."""
        queue = self._queues[step.queue]
        queue.held.add([(scopes.EVERYTHING, host)])
        for use, source in sources:
            own = 1 << self._number(batch, use.semaphore, Form.WAIT)
            stages = scopes.second(Form.WAIT, int(use.stage), 0).stages
            queue.held.add([(stages, own | self._signals.get((source, use.semaphore), 0))])
        for placed in commands:
            queue.command(self._path, placed)
        earlier = queue.signalled
        for use in step.signal:
            own = 1 << self._number(batch, use.semaphore, Form.SIGNAL)
            known = own | earlier | queue.before(scopes.first(Form.SIGNAL, int(use.stage), 0).stages)
            self._signals[batch, use.semaphore] = known
            queue.signalled |= known
        self._fences[batch] = queue.signalled | queue.before(scopes.EVERYTHING)

    def host_waits(self, batch: Hashable, timeline: str | None = None) -> None:
        """For a batch's signal of a timeline, or else for its fence."""
        self.host |= self._signals.get((batch, timeline), 0) if timeline else self._fences.get(batch, 0)

    def follows(self, batch: Hashable | None, name: str, earlier: Hashable, form: Form) -> bool:
        """Whether a batch's signal of `name`, or else the host, follows another's wait or signal of it."""
        known = self.host if batch is None else self._signals[batch, name]
        number = self._numbers.get((earlier, name, form))
        return number is None or bool(known >> number & 1)
