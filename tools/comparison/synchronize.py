"""Puts precise barriers between random work, as a simple render graph would.

It shares only the table of accesses with analysis, so that analysis does not get to set its own test.
"""

from dataclasses import dataclass, field, replace
from functools import reduce
from operator import or_
from random import Random
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import uses
from barrierlab.analysis.compile.stream import walk
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.memory import BufferRange, Region, image_of, region
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.scopes import WRITES
from barrierlab.spec.tables import Access, Layout, Stage
from tools.comparison.work import HALF, Unit

ANY_ACCESS = Access.MEMORY_READ | Access.MEMORY_WRITE


class Cell(NamedTuple):
    """Half of a small buffer, all of another, one mip and layer of an image, or one mip of a 3D one."""

    name: str
    first: int
    second: int = 0


@dataclass
class Need:
    """What one unit does to one cell."""

    stages: Stage = Stage.NONE
    accesses: Access = Access.NONE
    layout: Layout | None = None
    last_layout: Layout | None = None
    overwrites: bool = False  # the earlier contents do not matter
    subpass: int = 0
    last_subpass: int = 0


@dataclass
class Track:
    layout: Layout | None
    queue: str = ops.MAIN_QUEUE
    batch: int = -1  # of the last use
    position: int = 0  # in that batch's steps, just after it
    write_stages: Stage = Stage.NONE
    write_accesses: Access = Access.NONE
    read_stages: Stage = Stage.NONE
    visible: set[tuple[Stage, Access]] = field(default_factory=set)


@dataclass
class Batch:
    queue: str
    fenced: bool  # a semaphore or the host orders all earlier work before it
    work: list[tuple[Unit, dict[Cell, Need]]] = field(default_factory=list)
    steps: list[ops.Step] = field(default_factory=list)


def cells(path: Path, part: Region) -> list[Cell]:
    if isinstance(part, BufferRange):
        halves = range(part.offset // HALF, -(-part.end // HALF)) if _has_halves(path, part.name) else [0]
        return [Cell(part.name, half) for half in halves]
    layers = [0] if image_of(path, part.name).is_3d else range(part.layer, part.layer + part.layers)
    return [Cell(part.name, mip, layer) for mip in range(part.mip, part.mip + part.mips) for layer in layers]


def _has_halves(path: Path, name: str) -> bool:
    return path.buffers[name].size == 2 * HALF


def all_cells(path: Path, name: str) -> list[Cell]:
    return cells(path, region(path, Ref(name=name)))


def attached_cells(path: Path, ref: Ref) -> list[Cell]:
    return cells(path, region(path, ref.but(mip=ref.mip or 0)))


def needs_of(path: Path, unit: Unit) -> dict[Cell, Need]:
    needs: dict[Cell, Need] = {}
    for placed in walk(path, unit):
        for use in uses(path, placed):
            for cell in cells(path, use.part):
                one_aspect = cell.name in ("ds", "planes") and use.role != Role.LOAD
                is_part = one_aspect or cell.name == "volume" or getattr(use.part, "box", None)
                overwrites = use.writes and use.layout is not None and not is_part
                need = needs.setdefault(
                    cell, Need(layout=use.layout, overwrites=overwrites, subpass=use.subpass)
                )
                need.stages |= use.stage
                need.accesses |= use.access
                need.last_layout, need.last_subpass = use.layout, use.subpass
    begin = unit[0] if unit else None
    for ref in getattr(begin, "attachments", ()) or getattr(begin, "color", ()):
        own = attached_cells(path, ref)  # a layer that no view draws to needs the layout too
        like = next((needs[cell] for cell in own if cell in needs), None)
        layout = ref.layout or Layout.COLOR_ATTACHMENT_OPTIMAL
        like = like or Need(Stage.COLOR_ATTACHMENT_OUTPUT, Access.NONE, layout, layout)
        for cell in own:
            needs.setdefault(cell, replace(like, overwrites=False))
    return needs


class Synchronizer:
    def __init__(self, path: Path, random: Random, tracks: dict[Cell, Track], keeps: set[str]) -> None:
        """`keeps` names the images whose old layout is always known, so that they need not be discarded."""
        self._path, self._random, self.tracks, self._keeps = path, random, tracks, keeps
        self._events = 0
        self._alias: str | None = None  # the one whose turn it is

    def run(self, batches: list[Batch]) -> None:
        self._batches, self._fence = batches, -1
        for self._index, batch in enumerate(batches):
            batch.steps = []
            if batch.fenced:
                self._fence = self._index
            for unit, needs in batch.work:
                self._unit(batch, unit, needs)

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _take_turn(self, name: str) -> None:
        """An alias inherits all that was done to the other, and loses its layout."""
        others = [
            track
            for cell, track in self.tracks.items()
            if cell.name != name and self._path.resource(cell.name).memory
        ]
        inherited = [*others, *(self.tracks[cell] for cell in all_cells(self._path, name))]
        latest = max(inherited, key=lambda track: (track.batch, track.position))
        stages = reduce(or_, (track.write_stages | track.read_stages for track in inherited))
        accesses = reduce(or_, (track.write_accesses for track in inherited))
        for cell in all_cells(self._path, name):
            layout = None if name in self._path.buffers else Layout.UNDEFINED
            queue = self.tracks[cell].queue
            self.tracks[cell] = Track(layout, queue, latest.batch, latest.position, stages, accesses)

    def _unit(self, batch: Batch, unit: Unit, needs: dict[Cell, Need]) -> None:
        for cell in needs if unit else ():
            if self._path.resource(cell.name).memory and cell.name != self._alias:
                self._take_turn(cell.name)
                self._alias = cell.name
        earliest = max(
            (self.tracks[cell].position for cell in needs if self.tracks[cell].batch == self._index),
            default=0,
        )
        discards, layouts = self._chance(0.4), {cell: self.tracks[cell].layout for cell in needs}
        entries = {
            cell: entry for cell, need in needs.items() if (entry := self._entry(batch, cell, need, discards))
        }
        begin = unit[0] if unit else None
        if isinstance(begin, ops.BeginRenderPass):
            unit = [self._pass(begin, needs, entries, layouts), *unit[1:]]
        self._call(batch, self._joined(entries), earliest)
        batch.steps += unit
        for cell in needs:
            self.tracks[cell].batch, self.tracks[cell].position = self._index, len(batch.steps)

    def _entry(self, batch: Batch, cell: Cell, need: Need, discards: bool) -> Entry | None:
        """The barrier that one cell needs, if any. The cell's track moves on to after the use."""
        path, track = self._path, self.tracks[cell]
        writes = need.accesses & WRITES
        exclusive = path.resource(cell.name).sharing == "exclusive"
        exclusive = exclusive and not (cell.name in path.buffers and "maintenance9" in path.features)
        moves = exclusive and path.family(track.queue) != path.family(batch.queue)
        fresh = cell.name not in self._keeps and track.batch < 0 and need.layout is not None
        changes = need.layout != track.layout or fresh
        entry = Entry(dst_stage=need.stages, dst_access=need.accesses, resource=Ref(name=cell.name))
        if track.read_stages and (writes or changes or moves):
            entry = entry.but(src_stage=track.read_stages)
        elif writes or changes or moves or (need.stages, need.accesses) not in track.visible:
            entry = entry.but(src_stage=track.write_stages, src_access=track.write_accesses)
        if need.layout and (changes or moves):
            old = Layout.UNDEFINED if fresh or (need.overwrites and discards and not moves) else track.layout
            entry = entry.but(old_layout=old, new_layout=need.layout)
        if moves and not fresh:
            entry = entry.but(src_queue=track.queue, dst_queue=batch.queue)
            release = entry.but(dst_stage=Stage.NONE, dst_access=Access.NONE)
            self._batches[max(track.batch, 0)].steps.append(
                ops.Barrier(barriers=self._joined({cell: release}))
            )
        if track.batch < self._fence or (fresh and image_of(path, cell.name).swapchain):
            # A transition chains with the semaphore wait, which holds back at least this use's stages.
            entry = entry.but(
                src_stage=need.stages if changes and not moves else Stage.NONE, src_access=Access.NONE
            )
            track.write_stages, track.write_accesses, track.read_stages = Stage.NONE, Access.NONE, Stage.NONE
        if writes or changes or moves:
            track.write_stages, track.write_accesses = need.stages, writes
            track.read_stages, track.visible = Stage.NONE, set()
        if not writes:
            track.read_stages |= need.stages
            track.visible.add((need.stages, need.accesses))
        track.layout, track.queue = need.last_layout, batch.queue
        return entry if entry.src_stage or entry.transitions or entry.src_queue else None

    def _ref(self, cell: Cell) -> Ref:
        if len(all_cells(self._path, cell.name)) == 1:
            return Ref(name=cell.name)
        if cell.name in self._path.buffers:
            return Ref(name=cell.name, offset=cell.first * HALF, size=HALF)
        return Ref(name=cell.name, mip=cell.first, layer=cell.second)

    def _joined(self, entries: dict[Cell, Entry]) -> tuple[Entry, ...]:
        """One entry for a resource whose cells all need the same. A transfer must match its other half."""
        joined: dict[Entry, None] = {}
        for cell, entry in entries.items():
            alike = all(entries.get(other) == entry for other in all_cells(self._path, cell.name))
            joined[entry if alike and not entry.src_queue else entry.but(resource=self._ref(cell))] = None
        return tuple(
            entry.but(resource=None)
            if not (entry.transitions or entry.src_queue) and self._chance(0.4)
            else entry
            for entry in joined
        )

    def _call(self, batch: Batch, entries: tuple[Entry, ...], earliest: int) -> None:
        if not entries:
            return
        plain = not any(e.src_queue or not e.src_stage or e.dst_stage & Stage.HOST for e in entries)
        # Syncval misjudges events that guard the work of an earlier submit, so those are kept rare.
        is_local = earliest and not self._index and self._path.frames_in_flight == 1
        if (
            plain
            and self._path.family(batch.queue) != "transfer"
            and self._chance(0.15 if is_local else 0.01)
        ):
            self._events += 1
            event = f"e{self._events}"
            batch.steps.insert(earliest, ops.SetEvent(event=event, barriers=entries))
            for track in self.tracks.values():
                track.position += track.batch == self._index and track.position > earliest
            batch.steps.append(ops.WaitEvent(event=event))
            if self._chance(0.3):
                batch.steps.append(
                    ops.ResetEvent(event=event, stage=reduce(or_, (e.dst_stage for e in entries)))
                )
        elif self._chance(0.3):
            batch.steps += [ops.Barrier(barriers=(entry,)) for entry in entries]
        else:
            batch.steps.append(ops.Barrier(barriers=entries))

    def _pass(
        self,
        begin: ops.BeginRenderPass,
        needs: dict[Cell, Need],
        entries: dict[Cell, Entry],
        layouts: dict[Cell, Layout | None],
    ) -> ops.BeginRenderPass:
        """Gives a render pass its layouts. Mostly it takes over its attachments' barriers as dependencies."""
        automatic, attachments, dependencies = self._chance(0.7), [], list(begin.dependencies)
        for attachment in begin.attachments:
            cell, *others = own = attached_cells(self._path, attachment)
            need, entry = needs[cell], entries.get(cell)
            is_alike = all((entries.get(c), layouts[c]) == (entry, layouts[cell]) for c in others)
            initial, final = need.layout, None
            if automatic and is_alike and entry and not entry.src_queue:
                initial = entry.old_layout if entry.transitions else layouts[cell]
                masks = {
                    name: getattr(entry, name)
                    for name in ("src_stage", "src_access", "dst_stage", "dst_access")
                }
                for each in own:
                    dependencies.append(SubpassDependency(dst=needs[each].subpass, **masks))
                    del entries[each]
            if need.last_layout in FINAL_LAYOUTS and need.last_layout != need.layout:
                final, (stages, accesses) = need.last_layout, FINAL_LAYOUTS[need.last_layout]
                source = {"src_stage": need.stages, "src_access": need.accesses & WRITES}
                leaving = SubpassDependency(dst="external", dst_stage=stages, dst_access=accesses).but(
                    **source
                )
                for each in own:
                    dependencies.append(leaving.but(src=needs[each].last_subpass))
                    track = self.tracks[each]
                    track.write_stages, track.write_accesses, track.visible = stages, Access.NONE, set()
            attachments.append(attachment.but(initial_layout=initial, final_layout=final))
        return begin.but(attachments=tuple(attachments), dependencies=tuple(dict.fromkeys(dependencies)))


# The final layouts that a render pass may leave a colour attachment in, and the use that it readies it for.
FINAL_LAYOUTS = {
    Layout.SHADER_READ_ONLY_OPTIMAL: (Stage.FRAGMENT_SHADER, Access.SHADER_SAMPLED_READ),
    Layout.TRANSFER_SRC_OPTIMAL: (Stage.COPY, Access.TRANSFER_READ),
    Layout.PRESENT_SRC_KHR: (Stage.ALL_COMMANDS, Access.NONE),
}


def is_color(path: Path, name: str) -> bool:
    image = path.image(name)
    return image is not None and aspects(image.format) == Aspect.COLOR
