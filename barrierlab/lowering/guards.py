"""Keeps safe the buffers whose contents could crash or hang a driver: counts, indices and instances.

A guard says what such a buffer holds at first, its poison, and what stand-in shaders and fills write to it.
It extends to the buffers that are copied into it, and to those that share its memory.
"""

from collections import defaultdict
from enum import IntEnum, auto
from itertools import chain
from typing import NamedTuple

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.lowering.contents import SMALL_INITIAL, SMALL_MOST, SMALL_POISON
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import INPUTS, INSTANCE_BYTES, BuildAccelerationStructure
from barrierlab.path.commands.shaders import bottom_levels
from barrierlab.path.commands.transfers import CopyQueryResults
from barrierlab.path.memory import BufferRange, Region, overlap
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Format


class Contents(IntEnum):
    SMALL = auto()  # words of at most `SMALL_MOST`
    INSTANCES = auto()  # each with a bottom level's address. Only their transforms are written
    ZERO = auto()  # as instances, inactive ones


class Guard(NamedTuple):
    contents: Contents
    feeds: str = ""  # what any other contents would endanger. Without it, a step may write what it likes
    bottom_levels: tuple[Ref, ...] = ()

    @property
    def initial(self) -> int:
        return SMALL_INITIAL if self.contents is Contents.SMALL else 0

    @property
    def poison(self) -> int | None:
        return SMALL_POISON if self.contents is Contents.SMALL else None

    def word(self, word: int) -> int:
        """What a fill writes in place of this word."""
        if not self.feeds:
            return word
        return 0 if self.contents is Contents.ZERO else word if word <= SMALL_MOST else 3 + (word & 3)


_SMALL = Guard(Contents.SMALL)
_COUNTER = Guard(Contents.ZERO, "a transform feedback counter")
_GUARDS: dict[object, Guard] = {  # by role, or by the usage of a build's input
    Role.INDIRECT: Guard(Contents.SMALL, "indirect arguments"),
    Role.INDEX: _SMALL,
    Role.COUNT: _SMALL,  # a draw takes at most `draws` of it
    Role.COUNTER: _COUNTER,
    Role.BYTE_COUNT: _COUNTER,
    INPUTS["vertices"]: _SMALL,
    INPUTS["transforms"]: _SMALL,
    INPUTS["aabbs"]: Guard(Contents.ZERO),
    INPUTS["indices"]: Guard(Contents.SMALL, "the indices of a build"),
    INPUTS["instances"]: Guard(Contents.INSTANCES, "the instances of a build"),
}


def _both(a: Guard, b: Guard) -> Guard:
    if a.contents is b.contents or not (a.feeds or b.feeds):
        return max(a, b)
    if Contents.INSTANCES not in (a.contents, b.contents) and not (a.feeds and b.feeds):
        return a if a.feeds else b
    return Guard(Contents.ZERO, a.feeds or b.feeds)  # zeros are safe as anything


class Guards(dict[str, Guard]):
    """By buffer."""

    def __init__(self, compiled: Frame) -> None:
        self._compiled = compiled
        self._read = defaultdict[str, list[Region]](list)  # the bytes that must be safe
        for use in compiled.merger.distinct:
            if guard := _GUARDS.get(use.usage if use.role is Role.BUILD_INPUT else use.role):
                self._add(use.part, guard)
        if self:
            self._extend()
        for name, guard in self.items():
            if guard.contents is Contents.INSTANCES:
                below = self._bottom_levels(name)
                self[name] = Guard(Contents.INSTANCES if below else Contents.ZERO, guard.feeds, below)

    def _add(self, part: Region, guard: Guard) -> bool:
        """Returns whether that changed the buffer's guard."""
        old = self.get(part.name)
        new = self[part.name] = _both(old, guard) if old else guard
        if guard.feeds:
            self._read[part.name].append(part)
        return new != old

    def _extend(self) -> None:
        path, sources = self._compiled.path, defaultdict[str, set[str]](set)
        for placed, found in chain(*self._compiled.streams):
            if type(placed.step) is ops.Copy and found and isinstance(found[0].part, BufferRange):
                sources[found[-1].part.name].add(found[0].part.name)
        for name, others in self._compiled.aliasing.overlapping.items():
            sources[name] |= path.buffers.keys() & others
        pending = list(self)
        while pending:
            guard = self[name := pending.pop()]
            if guard.contents is Contents.INSTANCES:  # a copy could tear an address apart
                guard = Guard(Contents.ZERO, guard.feeds)
            for source in sources[name]:
                whole = BufferRange(source, 0, path.buffers[source].size)
                pending += [source] * self._add(whole, guard)

    def _bottom_levels(self, name: str) -> tuple[Ref, ...]:
        """Those to which a buffer's instances can point. None, unless only aligned storage writes them."""
        path, distinct = self._compiled.path, self._compiled.merger.distinct
        if name in self._compiled.aliasing.overlapping:
            return ()
        for use in distinct:
            if use.part.name == name and (use.writes or use.usage is INPUTS["instances"]):
                assert isinstance(use.part, BufferRange) and use.ref
                is_plain = not use.writes or (use.role is Role.STORAGE and not use.ref.format)
                if use.part.offset % INSTANCE_BYTES or not is_plain:
                    return ()
        steps = (step for step in path.all_steps if type(step) is BuildAccelerationStructure)
        each = [bottom_levels(path, s.dst) for s in steps if any(ref.name == name for ref in s.instances)]
        return tuple(
            ref
            for ref in (each[0] if each else ())
            if all(ref in other for other in each)
            and path.buffers[ref.name].per_frame <= path.buffers[name].per_frame
        )

    def refusal(self) -> str | None:
        """Says which step, if any, could put what is unsafe into a guarded buffer."""
        path, rest = self._compiled.path, "The lab runs only arguments that it can keep small and valid."
        for name in self._read:
            for other in self._compiled.aliasing.overlapping.get(name, ()):
                if other in path.images or path.buffers[other].memory_offset % 4:
                    return f"{name!r} feeds {self[name].feeds}, and shares memory with {other!r}. {rest}"
        for placed, found in chain(*self._compiled.streams) if self._read else ():
            for use in (use for use in found if use.writes and use.part.name in self._read):
                name, how = use.part.name, _unsafe(placed.step, use, found[0].part, self[use.part.name])
                if how and any(overlap(use.part, part) for part in self._read[name]):
                    place = path.places()[placed.id].capitalize()
                    return f"{place} writes {name!r} {how}, and it feeds {self[name].feeds}. {rest}"
        return None


def _unsafe(step: ops.Step, use: MemoryAccess, source: Region, guard: Guard) -> str | None:
    assert isinstance(use.part, BufferRange)
    if isinstance(step, ops.Copy):
        if not isinstance(source, BufferRange):
            return "from an image"
        return "with its words shifted" if (source.offset - use.part.offset) % 4 else None
    if isinstance(step, ops.HostWrite):
        return "with its words shifted" if step.dst.offset % 4 else None
    if use.role in (Role.STORAGE, Role.ATOMIC) and isinstance(step, ops.Shaded):
        if step.shaders()[use.stage].shader and guard.contents is not Contents.INSTANCES:
            return "from its own GLSL"
        format = use.ref and use.ref.format
        return None if format in (None, Format.R32_UINT, Format.R32_SINT) else f"as {format} texels"
    if isinstance(step, CopyQueryResults) and (guard.contents is Contents.SMALL or not step.availability):
        return None  # the lab's queries give 0, and their availability is 1
    if use.role is Role.COUNTER and guard == _COUNTER:
        return None
    return None if "value" in step.__dict__ and use.role in (Role.TARGET, Role.MARKER) else f"as {use.role}"
