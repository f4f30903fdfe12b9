"""A valid random path for each seed: work, split over submits and queues, synchronized and then mutated."""

from functools import reduce
from operator import or_
from random import Random

from barrierlab.analysis.check import analyze
from barrierlab.analysis.validity import check
from barrierlab.analysis.validity.final_state import final_state
from barrierlab.path import steps as ops
from barrierlab.path.edits import without_unused
from barrierlab.path.model import SWAPCHAIN, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage
from tools.comparison.mutate import mutated
from tools.comparison.synchronize import (
    ANY_ACCESS,
    Batch,
    Cell,
    Need,
    Synchronizer,
    Track,
    all_cells,
    is_color,
    needs_of,
)
from tools.comparison.work import BUFFERS, IMAGES, Unit, Work

_QUEUES = {"second": Queue(), "compute": Queue(family="compute"), "transfer": Queue(family="transfer")}
_ALL = Stage.ALL_COMMANDS
_TANGLED_SHARE = 0.2


def is_valid(path: Path) -> bool:
    return not any(finding.kind.is_fault for finding in check(path))


def synchronized(random: Random) -> Path:
    """A valid path, meant to be free of hazards. Drafts that read what they discard are passed over."""
    while not is_valid(path := _Draft(random).path):
        pass
    return path


def generate(seed: int, index: int) -> Path:
    """Path `index` of a seed. It does not depend on the paths before it."""
    random = Random(f"{seed}/{index}")
    path = mutated(synchronized(random), random, is_valid)
    # Of several hazards the layer hides some, and then less is compared. So most such paths are drawn anew.
    while len(analyze(path, waste=False).faults_as_stated) > 1 and random.random() > _TANGLED_SHARE:
        path = mutated(synchronized(random), random, is_valid)
    return path.but(title=f"Random path {index} of seed {seed}")


class _Draft:
    def __init__(self, random: Random) -> None:
        self.random, self.work = random, Work(random)
        chance = self.work.chance
        self.other = random.choice(list(_QUEUES)) if chance(0.15) else None
        self.presents, self.maps = chance(0.08), chance(0.04)
        self.path = self._declared(random.choice([1] * 5 + [2, 2, 3]))
        self.semaphores: dict[str, Semaphore] = {}
        batches = self._batches()
        ending = self._host_read(batches[-1])
        self._synchronize(batches)
        setup, steps = self._setup(), self._submitted(batches)
        self.path = without_unused(
            self.path.but(setup=setup, steps=(*steps, *ending), semaphores=self.semaphores)
        )
        self._read_back(batches)

    def _declared(self, frames: int) -> Path:
        chance = self.work.chance

        def traits() -> dict[str, object]:
            sharing = "concurrent" if self.other and chance(0.4) else "exclusive"
            return {"per_frame": frames > 1 and chance(0.2), "sharing": sharing}

        return Path(
            api="legacy" if chance(0.2) else "sync2",
            frames_in_flight=frames,
            repeat=not chance(0.03),
            buffers={
                name: b.but(host_visible=self.maps and name != "args", **traits())
                for name, b in BUFFERS.items()
            },
            images={name: image.but(**traits()) for name, image in IMAGES.items()},
            queues={self.other: _QUEUES[self.other]} if self.other else {},
        )

    def _add(self, batch: Batch, unit: Unit) -> dict[Cell, Need]:
        needs = needs_of(self.path, unit)
        if isinstance(begin := unit[0], ops.BeginRenderPass) and self.work.chance(0.3):
            first = begin.attachments[0]
            final = self.random.choice([Layout.SHADER_READ_ONLY_OPTIMAL, Layout.TRANSFER_SRC_OPTIMAL])
            if is_color(self.path, first.name):
                cell = Cell(first.name, first.mip or 0, first.layer or 0)
                needs[cell].last_layout = Layout.PRESENT_SRC_KHR if first.name == SWAPCHAIN else final
        batch.work.append((unit, needs))
        return needs

    def _batches(self) -> list[Batch]:
        random, main = self.random, ops.MAIN_QUEUE
        queues = [main, self.other, main] if self.other else [main] * random.choice([1, 1, 1, 2, 2, 3])
        batches = [
            Batch(q, n > 0 and (bool(self.other) or self.work.chance(0.6))) for n, q in enumerate(queues)
        ]
        for batch in batches:
            for _ in range(random.randint(3, 6) if len(batches) == 1 else random.randint(1, 3)):
                self._add(batch, self.work.unit(self.path.family(batch.queue)))
        if self.presents:
            screen = Cell(SWAPCHAIN, 0)
            need = self._add(batches[-1], self.work.onto_swapchain())[screen]
            self.screen_stages = need.stages
            if need.last_layout != Layout.PRESENT_SRC_KHR:
                batches[-1].work.append(
                    ([], {screen: self._idle(Layout.PRESENT_SRC_KHR, Stage.NONE, Access.NONE)})
                )
        return batches

    @staticmethod
    def _idle(layout: Layout | None, stages: Stage = _ALL, accesses: Access = ANY_ACCESS) -> Need:
        return Need(stages, accesses, layout, layout)

    def _host_read(self, last: Batch) -> list[ops.Step]:
        written = [
            c
            for _, needs in last.work
            for c, n in needs.items()
            if n.accesses & WRITES and c.name in ("a", "b", "c")
        ]
        if not self.maps or not written:
            return []
        name = written[-1].name
        last.work.append(([], {c: Need(Stage.HOST, Access.HOST_READ) for c in all_cells(self.path, name)}))
        return [ops.HostWait(), ops.HostRead(src=Ref(name=name))]

    def _synchronize(self, batches: list[Batch]) -> None:
        """Each resource ends the frame as it must start the next: in one layout, on the main queue."""
        path, firsts, lasts = self.path, dict[Cell, Need](), dict[Cell, tuple[Need, str]]()
        for batch in batches:
            for _, needs in batch.work:
                for cell, need in needs.items():
                    firsts.setdefault(cell, need)
                    lasts[cell] = need, batch.queue
        tracks, keeps, home, images = {}, set(path.buffers), {}, dict(path.images)
        for name in dict.fromkeys(cell.name for cell in firsts):
            parts = all_cells(path, name)
            layout = next(lasts[cell][0].last_layout for cell in parts if cell in lasts)
            is_fresh = all(cell in firsts and firsts[cell].overwrites for cell in parts)
            if name in images and not (is_fresh and self.work.chance(0.6)):
                keeps.add(name)
                images[name] = images[name].but(layout=layout)
            for cell in parts:
                tracks[cell] = Track(layout)
                need, queue = lasts.get(cell, (self._idle(layout), ops.MAIN_QUEUE))
                away = path.family(queue) != "graphics" and path.resource(name).sharing == "exclusive"
                if name in keeps and (need.last_layout != layout or away):
                    home[cell] = self._idle(layout)
        batches[-1].work.append(([], home))
        self.path = path = path.but(images=images)
        self.wraps = bool(self.other) and path.frames_in_flight > 1
        if path.frames_in_flight > 1 and not self.wraps:  # the frame before may still run
            earlier = Synchronizer(
                path, self.random, {cell: Track(t.layout) for cell, t in tracks.items()}, keeps
            )
            earlier.run(batches)
            for cell, track in earlier.tracks.items():
                if cell.name != SWAPCHAIN and not path.resource(cell.name).per_frame:
                    track.batch, track.visible = -1, set()
                    track.read_stages &= ~Stage.HOST
                    tracks[cell] = track
        Synchronizer(path, self.random, tracks, keeps).run(batches)

    def _setup(self) -> tuple[ops.Step, ...]:
        if self.other or self.maps or self.path.buffers["a"].per_frame or not self.work.chance(0.12):
            return ()
        fill = ops.FillBuffer(dst=Ref(name="a"), value=7)
        entry = Entry(
            src_stage=Stage.CLEAR, src_access=Access.TRANSFER_WRITE, dst_stage=_ALL, dst_access=ANY_ACCESS
        )
        return (
            (fill, ops.Barrier(barriers=(entry,)))
            if self.work.chance(0.7)
            else (fill, ops.Submit(), ops.WaitIdle())
        )

    def _semaphore(self, name: str, stage: Stage, value: int | None = None) -> SemaphoreUse:
        self.semaphores.setdefault(name, Semaphore(type="binary" if value is None else "timeline"))
        return SemaphoreUse(semaphore=name, stage=stage, value=value)

    def _wait_stage(self, batches: list[Batch]) -> Stage:
        """All commands, or on one queue just the stages of the work that is left."""
        stages = (need.stages for batch in batches for _, needs in batch.work for need in needs.values())
        named = reduce(or_, stages, Stage.NONE) & ~Stage.HOST
        return _ALL if self.other or not named or self.work.chance(0.3) else named

    def _submitted(self, batches: list[Batch]) -> list[ops.Step]:
        steps: list[ops.Step] = []
        name = self.random.choice("abc")
        if self.maps and (self.path.frames_in_flight == 1 or self.path.buffers[name].per_frame):
            steps.append(ops.HostWrite(dst=Ref(name=name), value=9))
        wait = [self._semaphore("frames", _ALL, 0)] if self.wraps else []
        for index, batch in enumerate(batches):
            submit, after, following = ops.Submit(queue=batch.queue), list[ops.Step](), []
            signal = []
            if index + 1 < len(batches) and batches[index + 1].fenced:
                how = self.random.choice(
                    ["binary"] * 3 + ["timeline"] * 3 + ["host", "fence", "value", "idle"]
                )
                name, value = (
                    (f"s{index}", None) if how == "binary" else (f"t{index if self.other else ''}", index + 1)
                )
                if how in ("binary", "timeline", "value"):
                    signal.append(self._semaphore(name, _ALL, value))
                if how in ("binary", "timeline"):
                    following.append(self._semaphore(name, self._wait_stage(batches[index + 1 :]), value))
                elif how == "idle":
                    after.append(ops.WaitIdle(queue=self.random.choice([None, batch.queue])))
                elif how == "value":
                    after.append(ops.HostWait(semaphore=name, value=value))
                else:
                    submit = submit.but(fence=f"f{index}" if how == "fence" else None)
                    after.append(ops.HostWait(fence=submit.fence))
            if index + 1 == len(batches):
                signal += [self._semaphore("frames", _ALL, 1)] if self.wraps else []
                if self.presents:
                    self.semaphores["rendered"] = Semaphore(per="image")
                    steps.append(ops.Acquire(signal="acquired"))
                    wait.append(self._semaphore("acquired", self.screen_stages))
                    signal.append(self._semaphore("rendered", _ALL))
                    after.append(ops.Present(wait=("rendered",)))
            steps += [*batch.steps, submit.but(wait=tuple(wait), signal=tuple(signal)), *after]
            wait = following
        return steps

    def _read_back(self, batches: list[Batch]) -> None:
        path = self.path
        needs = [need for batch in batches for _, needs in batch.work for need in needs.items()]
        written = dict.fromkeys(cell.name for cell, need in needs if need.accesses & WRITES)
        lost = {held.part.name for held in final_state(path).after_frames if not held.defined}
        names = [name for name in written if name not in (*lost, "ms", SWAPCHAIN)]
        self.path = path.but(readback=tuple(Ref(name=name) for name in names))
