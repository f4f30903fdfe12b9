"""Puts pasted barriers between the commands that their masks and layouts suggest, and that they protect."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

from barrierlab.analysis.check import analyze
from barrierlab.importers.naming import unused
from barrierlab.importers.standins import (
    STAND_IN_SHAPES,
    Scene,
    Shape,
    StageAccess,
    beyond_core,
    layouts_for,
    new_resource,
)
from barrierlab.path import steps as ops
from barrierlab.path.memory import Region, overlap, region
from barrierlab.path.mentions import references
from barrierlab.path.model import Path, Semaphore
from barrierlab.path.parts import FULL, Entry, Masks, Ref, SemaphoreUse
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.scopes import DEVICE, WRITES, named_accesses, named_stages, supported_stages
from barrierlab.spec.tables import Access, Layout, Stage


class _Choice(NamedTuple):
    score: int
    stage_access: StageAccess | None


@cache
def _choose(stages: Stage, accesses: Access, shape: Shape, layout: Layout | None, write: bool) -> _Choice:
    """The access that one side of a barrier most plausibly means. A layout says more than a mask does."""
    named = named_stages(stages)
    is_specific = layout not in (None, Layout.UNDEFINED, Layout.GENERAL)
    best = _Choice(0, None)
    for stage_access, shapes in (STAND_IN_SHAPES | beyond_core(stages, accesses)).items():
        if shape not in shapes or (is_specific and layout not in layouts_for(stage_access)):
            continue
        if stage_access.stage == Stage.RESOLVE and not stage_access.writes:
            continue  # it would need a multisampled image
        has_stage, has_access = (
            bool(stage_access.stage & named),
            bool(stage_access.access & named_accesses(accesses)),
        )
        if is_specific or has_access or (has_stage and named != DEVICE):
            score = (
                1
                + 8 * (has_stage and has_access)
                + 4 * has_access
                + 2 * has_stage
                + (stage_access.writes == write)
            )
            best = max(best, _Choice(score, stage_access), key=lambda choice: choice.score)
    return best


def _sides(entry: Entry, shape: Shape) -> tuple[_Choice, _Choice]:
    old, new = (
        (entry.old_layout, entry.new_layout) if entry.resource and shape != Shape.BUFFER else (None, None)
    )
    # Without a source access, the barrier follows a read, unless what it guards only reads.
    only_reads = bool(entry.dst_access) and not entry.dst_access & WRITES and not entry.transitions
    after_write = bool(entry.src_access) or only_reads or old not in (None, Layout.UNDEFINED, Layout.GENERAL)
    first = _choose(entry.src_stage, entry.src_access, shape, old, after_write)
    # After a read, only a write needs a barrier.
    wants_write = entry.transitions or not (first.stage_access and first.stage_access.writes)
    return first, _choose(entry.dst_stage, entry.dst_access, shape, new, wants_write)


def likely_shape(entry: Entry, shapes: tuple[Shape, ...]) -> Shape:
    return max(shapes, key=lambda shape: sum(side.score for side in _sides(entry, shape)))


def suggested(path: Path, entry: Entry) -> tuple[StageAccess | None, StageAccess | None]:
    """The accesses before and after an entry that has a resource."""
    assert entry.resource
    first, second = _sides(entry, _shape_of(path, entry.resource.name))
    return first.stage_access, second.stage_access


def _shape_of(scene: Scene | Path, name: str) -> Shape:
    if name in scene.buffers:
        return Shape.BUFFER
    return Shape.COLOR if aspects(scene.images[name].format) == Aspect.COLOR else Shape.DEPTH


def is_acquire(path: Path, entry: Entry) -> bool:
    """Which half of a transfer it is, by its accesses and by the queue that has its stages."""
    stages = entry.src_stage | entry.dst_stage
    queues = entry.src_queue or ops.MAIN_QUEUE, entry.dst_queue or ops.MAIN_QUEUE
    on_src, on_dst = (not stages & ~supported_stages(path.family(queue)) for queue in queues)
    if (
        entry.src_access
        and not entry.dst_access
        and not entry.src_stage & ~supported_stages(path.family(queues[0]))
    ):
        return False
    return on_dst if on_src != on_dst else bool(entry.dst_access and not entry.src_access)


def _other_half(transfers: tuple[Entry, ...]) -> ops.Barrier:
    return ops.Barrier(barriers=tuple(entry.but(**vars(Masks())) for entry in transfers), assumed=True)


class _Surroundings:
    def __init__(self, scene: Scene) -> None:
        self.steps: list[ops.Step] = []
        self.host_reads: list[ops.Step] = []
        self.stand_ins: list[set[int]] = []  # the ids of each one's steps
        self._scene, self._declared = scene, scene.path([])
        self._accessed: defaultdict[str, list[tuple[Region, Layout]]] = defaultdict(list)
        self._released: tuple[Entry, ...] = ()  # what awaits its acquire
        self._wait: tuple[SemaphoreUse, ...] = ()  # for the next submit
        self._queue = ops.MAIN_QUEUE
        self._signalled: set[str] = set()  # binary semaphores
        self._submitted = 0  # how many of the steps are

    def _stand_in(self, stage_access: StageAccess | None, ref: Ref, layout: Layout) -> list[ops.Step]:
        if stage_access is None:
            return []
        steps = self._scene.commands(stage_access, ref, None if ref.name in self._scene.buffers else layout)
        self.stand_ins.append({step.id for step in steps})
        return [step.but(assumed=True) for step in steps]

    def _before(self, entry: Entry, ref: Ref, first: StageAccess | None, old: Layout) -> Layout:
        """Brings an image into the layout that a barrier finds it in, and returns that.

        Only a resource's first barrier needs a command before it.
        """
        if entry.resource is None:
            self.steps += self._stand_in(first, ref, old)
            return old
        scene, part, seen = self._scene, region(self._declared, ref), self._accessed[ref.name]
        now = next((layout for other, layout in reversed(seen) if overlap(part, other)), None)
        if image := scene.images.get(ref.name):
            # A barrier from UNDEFINED leaves open what layout the image was really in.
            if old == Layout.UNDEFINED:
                old = now or (layouts_for(first)[0] if first else old)
            if not seen:
                scene.images[ref.name] = image.but(layout=old)
            elif old not in (now or image.layout, Layout.UNDEFINED):
                into = FULL.but(
                    resource=ref, old_layout=now or image.layout, new_layout=old, dst_stage=Stage.ALL_COMMANDS
                )
                self.steps.append(ops.Barrier(barriers=(into,), assumed=True))
                self.stand_ins.append({self.steps[-1].id})
                now = None
        if now is None:
            self.steps += self._stand_in(first, ref, old)
        seen.append((part, entry.new_layout if entry.transitions else old))
        return old

    def submit(self, signal: tuple[SemaphoreUse, ...] = ()) -> None:
        self.steps.append(ops.Submit(queue=self._queue, wait=self._wait, signal=signal, assumed=True))
        self._wait, self._submitted = (), len(self.steps)

    def _hand_over(self, released: tuple[Entry, ...]) -> None:
        """Only ALL_COMMANDS orders a release before its acquire: #synchronization-queue-transfers."""
        name = unused("released", self._scene.semaphores)
        self._scene.semaphores[name] = Semaphore()
        use = (SemaphoreUse(semaphore=name, stage=Stage.ALL_COMMANDS),)
        self._queue = released[0].src_queue or ops.MAIN_QUEUE
        self.submit(use)
        self._released, self._wait, self._queue = released, use, released[0].dst_queue or ops.MAIN_QUEUE

    def finish_transfer(self) -> None:
        """Adds the acquire that the paste lacks."""
        if self._released:
            self.steps.append(_other_half(self._released))
            self._released = ()

    def add(self, call: ops.Barrier) -> None:
        transfers = tuple(entry for entry in call.barriers if entry.src_queue)
        pairs = bool(transfers) and any(
            e.resource == transfers[0].resource and e.src_queue == transfers[0].src_queue
            for e in self._released
        )
        acquires = pairs or any(is_acquire(self._declared, entry) for entry in transfers)
        if transfers and not pairs:
            self.finish_transfer()
            if self._wait:
                self.submit()
            if acquires:
                self.steps.append(_other_half(transfers))
                self._hand_over(transfers)
        after: list[ops.Step] = []
        for entry in call.barriers:
            ref, old, new = entry.resource, entry.old_layout, entry.new_layout
            if ref is None:
                old = new = Layout.GENERAL
                ref = self._scene.declare("data", new_resource(likely_shape(entry, tuple(Shape)), old))
            first, second = (side.stage_access for side in _sides(entry, _shape_of(self._scene, ref.name)))
            if entry.src_queue:
                first, second = (None, second) if acquires else (first, None)
            old = self._before(entry, ref, first, old)
            new = new if entry.transitions else old
            if ref.name in self._scene.buffers or new not in (Layout.UNDEFINED, Layout.PREINITIALIZED):
                is_host = second is not None and second.stage == Stage.HOST
                (self.host_reads if is_host else after).extend(self._stand_in(second, ref, new))
        self.steps += [call, *after]
        if acquires:
            self._released = ()
        elif transfers:
            self._hand_over(transfers)

    def add_submit(self, step: ops.Submit) -> None:
        """What it waits for is signalled first."""
        self.finish_transfer()
        if self._wait:
            self.submit()
        binary = {use.semaphore for use in step.wait if use.value is None}
        if unsignalled := sorted(binary - self._signalled):
            signal = tuple(SemaphoreUse(semaphore=name, stage=Stage.ALL_COMMANDS) for name in unsignalled)
            self.steps.insert(self._submitted, ops.Submit(signal=signal, assumed=True))
        signalled = {use.semaphore for use in step.signal if use.value is None}
        if again := sorted(signalled & self._signalled - binary):
            wait = tuple(SemaphoreUse(semaphore=name, stage=Stage.ALL_COMMANDS) for name in again)
            self.steps.insert(self._submitted, ops.Submit(wait=wait, assumed=True))
        self._signalled = self._signalled - binary | signalled
        self.steps.append(step.but(queue=self._queue))
        self._submitted = len(self.steps)

    def finish(self) -> list[ops.Step]:
        self.finish_transfer()
        self._wait += tuple(
            SemaphoreUse(semaphore=n, stage=Stage.ALL_COMMANDS) for n in sorted(self._signalled)
        )
        if self._wait or self.host_reads:
            self.submit()
        return [*self.steps, ops.HostWait(assumed=True), *self.host_reads] if self.host_reads else self.steps


def _used_only(path: Path, kept: Path) -> Path:
    """Without the resources of stand-ins that have gone."""
    names = {ref.name for step in path.steps for ref in references(step)} | {*kept.buffers, *kept.images}
    tables = {"buffers": path.buffers, "images": path.images}
    return path.but(**{key: {n: r for n, r in table.items() if n in names} for key, table in tables.items()})


def surrounded(path: Path) -> Path:
    """A transfer of ownership gets the half that it lacks. A stand-in that meets a fault is left out."""
    scene = Scene(dict(path.buffers), dict(path.images), dict(path.semaphores), dict(path.queues))
    around = _Surroundings(scene)
    for step in path.steps:
        if isinstance(step, ops.Barrier):
            around.add(step.but(incomplete=True))
        elif isinstance(step, ops.Submit):
            around.add_submit(step.but(incomplete=True))
        else:
            around.steps.append(step.but(incomplete=isinstance(step, ops.BeginRenderPass)))
    result = path.but(steps=tuple(around.finish()), **vars(scene))
    while True:
        faults = analyze(result, waste=False).faults_as_stated
        blamed = {id for fault in faults for id in (fault.first, fault.second)}
        # An image cannot start in a layout that is invalid for it. That fault is its barrier's alone.
        unfit = {fault.resource for fault in faults if fault.second is None}
        images = {n: i.but(layout=Layout.GENERAL) if n in unfit else i for n, i in result.images.items()}
        gone = {id for ids in around.stand_ins if ids & blamed for id in ids}
        if not gone and images == result.images:
            return _used_only(result, path)
        result = result.but(steps=tuple(step for step in result.steps if step.id not in gone), images=images)
