"""One try at a path without hazards: work, split over submits and queues, and synchronized."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from random import Random

from barrierlab.analysis.validity.final_state import final_state
from barrierlab.path import steps as ops
from barrierlab.path.commands.transfers import HostCopy, HostTransition
from barrierlab.path.edits import without_unused
from barrierlab.path.model import SWAPCHAIN, Image, Path, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.path.resources import SWAPCHAIN_FORMAT
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage
from tools.comparison.extended import EXTENDED_BUFFERS, EXTENDED_IMAGES, ExtendedWork
from tools.comparison.synchronize import (
    ANY_ACCESS,
    Batch,
    Cell,
    Need,
    Synchronizer,
    Track,
    all_cells,
    attached_cells,
    is_color,
    needs_of,
)
from tools.comparison.work import BUFFERS, EXTENT, HALF, IMAGES, Unit, Work

_QUEUES = {"second": Queue(), "compute": Queue(family="compute"), "transfer": Queue(family="transfer")}
_ALL = Stage.ALL_COMMANDS
_SCREENS = ("front", "back")
_SCREEN = Image(format=SWAPCHAIN_FORMAT, extent=(64, 64), swapchain="window")
_UNREADABLE = ("ms", "ms_depth", "blas", "tlas", "clone", "scratch", "instances")
_PLACED_BYTES = 1 << 16  # of an image that shares memory: more than any device needs for it
_STAGED = Ref(name="staged", layout=Layout.GENERAL)
# What the frame as a whole may be about, beside the themes of its work.
FRAME_THEMES = (
    *["three queues"] * 3,
    *["aliasing"] * 2,
    *("host signals", "host copies", "several images", "maintenance8", "maintenance9"),
)


@dataclass
class _Link:
    signal: list[SemaphoreUse] = field(default_factory=list)
    fence: str | None = None
    host: list[ops.Step] = field(default_factory=list)
    wait: list[SemaphoreUse] = field(default_factory=list)
    is_late: bool = False  # the host takes its steps only once it has submitted the wait


class Draft:
    """Without `themes`, it keeps to the commands of Vulkan 1.3 and to two queues."""

    def __init__(self, random: Random, themes: Sequence[str] = ()) -> None:
        self.random, self.themes = random, themes
        self.work = ExtendedWork(random, themes) if themes else Work(random)
        chance = self.work.chance
        self.others = self._other_queues()
        self.screens = [SWAPCHAIN] * chance(0.08)
        if "several images" in themes:
            self.screens = list(_SCREENS)
        self.maps = chance(0.04)
        self.path = self._declared(1 if "host copies" in themes else random.choice([1] * 5 + [2, 2, 3]))
        self.semaphores: dict[str, Semaphore] = {}
        self.screen_stages: dict[str, Stage] = {}
        self.written_last: str | None = None  # of the aliases
        batches = self._batches()
        ending = self._host_read(batches[-1])
        self._synchronize(batches)
        setup, steps = self._setup(), [*self._host_writes(), *self._submitted(batches), *ending]
        self.path = without_unused(
            self.path.but(setup=setup, steps=tuple(map(self._flagged, steps)), semaphores=self.semaphores)
        )
        self._read_back(batches)

    def _other_queues(self) -> list[str]:
        if "three queues" in self.themes:
            return self.random.sample(list(_QUEUES), 2)
        if "maintenance8" in self.themes:
            return [self.random.choice(["compute", "transfer"])]
        share = 0.6 if {"maintenance9", "host signals"} & set(self.themes) else 0.15
        return [self.random.choice(list(_QUEUES))] if self.work.chance(share) else []

    def _declared(self, frames: int) -> Path:
        chance = self.work.chance

        def traits() -> dict[str, object]:
            sharing = "concurrent" if self.others and chance(0.4) else "exclusive"
            return {"per_frame": frames > 1 and chance(0.2), "sharing": sharing}

        buffers, images = (EXTENDED_BUFFERS, EXTENDED_IMAGES) if self.themes else (BUFFERS, IMAGES)
        path = Path(
            api="legacy" if chance(0.2) else "sync2",
            frames_in_flight=frames,
            repeat=not chance(0.03),
            buffers={
                name: b.but(host_visible=self.maps and name in ("a", "b", "c"), **traits())
                for name, b in buffers.items()
            },
            images={name: image.but(**traits()) for name, image in images.items()},
            queues={name: _QUEUES[name] for name in self.others},
            features=("maintenance9",) * ("maintenance9" in self.themes),
        )
        more = {name: _SCREEN for name in self.screens if name != SWAPCHAIN}
        if "host copies" in self.themes:
            more[_STAGED.name] = Image(extent=EXTENT)
        path = path.but(images={**path.images, **more})
        return self._aliased(path) if "aliasing" in self.themes else path

    def _aliased(self, path: Path) -> Path:
        """Two of the resources that the work prefers share memory."""
        buffers, colors = self.work.buffers, self.work.colors
        first, second = self.random.choice([buffers, colors, colors, [buffers[0], colors[0]]])
        offset = HALF if second in path.buffers and self.work.chance(0.4) else 0
        placed = {
            name: path.resource(name).but(memory="heap", memory_offset=at, per_frame=False)
            for name, at in ((first, 0), (second, offset))
        }
        placed |= {
            name: placed[name].but(memory_size=_PLACED_BYTES) for name in placed if name in path.images
        }
        return path.but(
            buffers={name: placed.get(name, each) for name, each in path.buffers.items()},
            images={name: placed.get(name, each) for name, each in path.images.items()},
        )

    def _aliases(self, unit: Unit) -> list[str]:
        names = dict.fromkeys(cell.name for cell in needs_of(self.path, unit))
        return [name for name in names if self.path.resource(name).memory]

    def _add_work(self, batch: Batch) -> None:
        """An alias is cleared when its turn comes, unless it is about to be overwritten anyway."""
        family = self.path.family(batch.queue)
        unit = self.work.unit(family)
        while "aliasing" in self.themes and len(aliases := self._aliases(unit)) > 0:
            if len(aliases) > 1:
                unit = self.work.unit(family)
                continue
            if (name := aliases[0]) != self.written_last:
                needs, whole = needs_of(self.path, unit), Ref(name=name)
                if not all(c in needs and needs[c].overwrites for c in all_cells(self.path, name)):
                    clear = ops.FillBuffer if name in self.path.buffers else ops.ClearImage
                    self._add(batch, [clear(dst=whole, value=5)])
            self.written_last = name
            break
        self._add(batch, unit)

    def _add(self, batch: Batch, unit: Unit) -> dict[Cell, Need]:
        needs = needs_of(self.path, unit)
        if isinstance(begin := unit[0], ops.BeginRenderPass) and self.work.chance(0.3):
            first = begin.attachments[0]
            final = self.random.choice([Layout.SHADER_READ_ONLY_OPTIMAL, Layout.TRANSFER_SRC_OPTIMAL])
            for cell in attached_cells(self.path, first) if is_color(self.path, first.name) else ():
                needs[cell].last_layout = Layout.PRESENT_SRC_KHR if first.name in self.screens else final
        batch.work.append((unit, needs))
        return needs

    def _batches(self) -> list[Batch]:
        random, main = self.random, ops.MAIN_QUEUE
        if len(self.others) > 1:
            between = [*self.others, *random.sample([main, *self.others], random.randrange(2))]
            queues = [main, *random.sample(between, len(between)), main]
        elif self.others:
            queues = [main, *self.others, main]
        else:
            queues = [main] * random.choice([2, 3] if "host signals" in self.themes else [1, 1, 1, 2, 2, 3])
        batches = [
            Batch(q, n > 0 and (bool(self.others) or self.work.chance(0.6))) for n, q in enumerate(queues)
        ]
        if "host copies" in self.themes:
            self._add(batches[0], [ops.Copy(src=_STAGED, dst=Ref(name=self.work.buffers[0]))])
        for batch in batches:
            for _ in range(random.randint(3, 6) if len(batches) == 1 else random.randint(1, 3)):
                self._add_work(batch)
        for name in self.screens:
            screen = Cell(name, 0)
            need = self._add(batches[-1], self.work.onto_swapchain(name))[screen]
            self.screen_stages[name] = need.stages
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
            is_lost = name in self.screens or path.resource(name).memory
            if name in images and not is_lost and not (is_fresh and self.work.chance(0.6)):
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
        self.wraps = bool(self.others) and path.frames_in_flight > 1
        if path.frames_in_flight > 1 and not self.wraps:  # the frame before may still run
            earlier = Synchronizer(
                path, self.random, {cell: Track(t.layout) for cell, t in tracks.items()}, keeps
            )
            earlier.run(batches)
            for cell, track in earlier.tracks.items():
                if cell.name not in self.screens and not path.resource(cell.name).per_frame:
                    track.batch, track.visible = -1, set()
                    track.read_stages &= ~Stage.HOST
                    tracks[cell] = track
        Synchronizer(path, self.random, tracks, keeps).run(batches)

    def _setup(self) -> tuple[ops.Step, ...]:
        if self.others or self.maps or self.path.buffers["a"].per_frame or not self.work.chance(0.12):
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
        return _ALL if self.others or not named or self.work.chance(0.3) else named

    def _host_writes(self) -> list[ops.Step]:
        steps: list[ops.Step] = []
        name = self.random.choice("abc")
        if self.maps and (self.path.frames_in_flight == 1 or self.path.buffers[name].per_frame):
            steps.append(ops.HostWrite(dst=Ref(name=name), value=9))
        if "host copies" in self.themes:
            steps += [HostTransition(image=Ref(name=_STAGED.name))] * self.random.randrange(2)
            steps.append(HostCopy(dst=_STAGED, value=9))
        if "host signals" in self.themes and self.work.chance(0.3):
            entry = Entry(
                src_stage=Stage.HOST, src_access=Access.HOST_WRITE, dst_stage=_ALL, dst_access=ANY_ACCESS
            )
            steps += [ops.HostResetEvent(event="ready")] * self.random.randrange(2)
            steps += ops.HostSetEvent(event="ready"), ops.WaitEvent(event="ready", barriers=(entry,))
        return steps

    def _link(self, index: int, batches: list[Batch]) -> _Link:
        """What orders a batch before the next."""
        ways = ["binary"] * 3 + ["timeline"] * 3 + ["host", "fence", "value", "idle"]
        how = self.random.choice(ways + ["relay"] * 20 * ("host signals" in self.themes))
        is_shared = not self.others or bool(self.themes and self.work.chance(0.7))
        name, value = (
            (f"s{index}", None) if how == "binary" else (f"t{'' if is_shared else index}", index + 1)
        )
        link = _Link()
        if how in ("binary", "timeline", "value", "relay"):
            link.signal.append(self._semaphore(name, _ALL, value))
        if how in ("binary", "timeline"):
            link.wait.append(self._semaphore(name, self._wait_stage(batches[index + 1 :]), value))
        elif how == "relay":
            link.wait.append(self._semaphore("relay", self._wait_stage(batches[index + 1 :]), value))
            link.host += (
                ops.HostWait(semaphore=name, value=value),
                ops.HostSignal(semaphore="relay", value=index + 1),
            )
        elif how == "idle":
            link.host.append(ops.WaitIdle(queue=self.random.choice([None, batches[index].queue])))
        elif how == "value":
            link.host.append(ops.HostWait(semaphore=name, value=value))
        else:
            link.fence = f"f{index}" if how == "fence" else None
            link.host.append(ops.HostWait(fence=link.fence))
        link.is_late = how == "relay" and index + 2 == len(batches) and self.work.chance(0.6)
        return link

    def _submitted(self, batches: list[Batch]) -> list[ops.Step]:
        steps: list[ops.Step] = []
        wait, late = [self._semaphore("frames", _ALL, 0)] if self.wraps else [], list[ops.Step]()
        for index, batch in enumerate(batches):
            is_last = index + 1 == len(batches)
            link = self._link(index, batches) if not is_last and batches[index + 1].fenced else _Link()
            link.signal += [self._semaphore("frames", _ALL, 1)] if self.wraps and is_last else []
            for name in self.screens if is_last else ():
                suffix, image = "" if name == SWAPCHAIN else f"_{name}", Ref(name=name)
                acquired, rendered = f"acquired{suffix}", f"rendered{suffix}"
                self.semaphores[rendered] = Semaphore(per="image")
                steps.append(ops.Acquire(signal=acquired, image=image))
                wait.append(self._semaphore(acquired, self.screen_stages[name]))
                link.signal.append(self._semaphore(rendered, _ALL))
                link.host.append(ops.Present(wait=(rendered,), image=image))
            submit = ops.Submit(
                queue=batch.queue, wait=tuple(wait), signal=tuple(link.signal), fence=link.fence
            )
            steps += [*batch.steps, submit, *late, *([] if link.is_late else link.host)]
            wait, late = link.wait, link.host if link.is_late else []
        return steps

    def _flagged(self, step: ops.Step) -> ops.Step:
        """With the dependency flags of maintenance8 and maintenance9, in a way that keeps it right."""
        if isinstance(step, ops.SetEvent) and "maintenance9" in self.themes:
            return step.but(asymmetric=self.path.api == "sync2")
        if not isinstance(step, ops.Barrier) or "maintenance8" not in self.themes:
            return step

        def chained(entry: Entry) -> Entry:
            wide = {side: getattr(entry, side) or _ALL for side in ("src_stage", "dst_stage")}
            return entry.but(**wide) if entry.src_queue else entry

        moves = any(entry.src_queue for entry in step.barriers)
        return step.but(all_stages=moves, barriers=tuple(map(chained, step.barriers)))

    def _read_back(self, batches: list[Batch]) -> None:
        path = self.path
        needs = [need for batch in batches for _, needs in batch.work for need in needs.items()]
        written = dict.fromkeys(cell.name for cell, need in needs if need.accesses & WRITES)
        lost = {held.part.name for held in final_state(path).after_frames if not held.defined}
        names = [name for name in written if name not in (*lost, *self.screens, *_UNREADABLE)]
        self.path = path.but(readback=tuple(Ref(name=name) for name in names))
