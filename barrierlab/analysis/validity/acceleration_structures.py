"""Rules for acceleration structures: what one build may be given, and what a structure holds when it is read.

A structure is known by where it starts. One that the path reads before it builds it was built earlier.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import Accesses, MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.ranges import SpanIndex
from barrierlab.analysis.compile.stream import Placed, in_submission_order
from barrierlab.analysis.validity.log import Log, Problem, part_text
from barrierlab.path.commands.base import Role, Step
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure as Build
from barrierlab.path.commands.ray_tracing import CopyAccelerationStructure, QueryAccelerationStructure
from barrierlab.path.commands.shaders import bottom_levels
from barrierlab.path.memory import BufferRange, buffer_range, overlap
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref

STRUCTURE_ROLES = Role.STRUCTURE, Role.ACCELERATION_STRUCTURE
_GEOMETRY = "VkAccelerationStructureBuildGeometryInfoKHR"
_MUST_BE_BUILT = {
    "vkCmdBuildAccelerationStructuresKHR": "vkCmdBuildAccelerationStructuresKHR-pInfos-03667",
    "vkCmdCopyAccelerationStructureKHR": "vkCmdCopyAccelerationStructureKHR-src-11633",
    "vkCmdCopyAccelerationStructureToMemoryKHR": "VkCopyAccelerationStructureToMemoryInfoKHR-src-04959",
    "vkCmdCopyMemoryToAccelerationStructureKHR": "VkCopyMemoryToAccelerationStructureInfoKHR-src-04960",
    QueryAccelerationStructure.vulkan: f"{QueryAccelerationStructure.vulkan}-pAccelerationStructures-11684",
}

Start = tuple[str, int]  # a buffer and an offset


def problems(path: Path, placed: Placed, accesses: Accesses) -> Iterator[Problem]:
    """For one step."""
    step = placed.step
    pairs: list[tuple[Ref, Ref, str, str]] = []
    if type(step) is CopyAccelerationStructure and step.mode in ("clone", "compact"):
        pairs.append((step.dst, step.src, "source", "VkCopyAccelerationStructureInfoKHR-dst-07791"))
    elif type(step) is Build:
        command = step.command(path)
        if step.instances and len(step.geometries) > 1:
            rule = "03790" if step.instances == step.geometries else "03789"
            text = "builds a top-level structure, whose only geometry must be one array of instances."
            yield Problem(f"{_GEOMETRY}-type-{rule}", text, step.dst.name, True)
        elif step.vertices and step.aabbs:
            text = "mixes triangles and boxes in one structure. Build one for each kind."
            yield Problem(f"{_GEOMETRY}-type-03792", text, step.dst.name, True)
        pairs.append((step.dst, step.scratch, "scratch memory", f"{command}-dstAccelerationStructure-03703"))
        if step.src and _start(step.src) != _start(step.dst):
            pairs.append((step.dst, step.src, "source", f"{command}-pInfos-03668"))
            pairs.append((step.src, step.scratch, "scratch memory", f"{command}-scratchData-03705"))
        for ref in bottom_levels(path, step.dst) if step.instances else ():
            pairs.append((step.dst, ref, "bottom level", f"{command}-dstAccelerationStructure-03706"))
    for one, other, noun, rule in pairs:
        if overlap(part := buffer_range(path, one), buffer_range(path, other)):
            text = f"has its structure in {part_text(path, part)}, which overlaps its {noun}."
            if not (one.accessed or other.accessed):
                yield Problem(rule, f"{text} Give each a separate range.", one.name, True)


def _start(part: Ref | BufferRange) -> Start:
    return part.name, part.offset


class _Held(NamedTuple):
    origin: Build | Start  # the build that it goes back to, or where it was before the path
    serialized: bool = False


class _Overwritten(NamedTuple):
    step: int
    certain: bool


class History:
    """Follows every structure through the setup and two frames, in submission order."""

    def __init__(self, frame: Frame) -> None:
        self._path = path = frame.path
        self._aliasing = frame.aliasing
        self.faults: list[tuple[int, Problem]] = []  # each with its step
        self.ranges: dict[Start, BufferRange] = {}  # of structures, and of serialized ones
        self.earlier: dict[
            Start, Build | None
        ] = {}  # built before the path; as the first update says, if any
        self.tops: set[Start] = set()  # those of `earlier` that are traced
        self.lacks_data: list[int] = []  # steps that deserialize what no step has serialized
        self.copies: list[tuple[int, Build | Start]] = []  # a step, and the origin of what it copies
        self._held: dict[Start, _Held | _Overwritten] = {}
        self._spans = defaultdict[str, SpanIndex[Start]](SpanIndex)  # of `ranges`, by buffer
        self._within: dict[BufferRange, list[Start]] = {}
        accesses = [each for each in frame.merger.distinct if each.role in STRUCTURE_ROLES]
        if not accesses:
            return
        items = frame.items
        setup, steps = ([items[p.step.id] for p in _submitted(stream)] for stream in frame.streams)
        for placed, found in chain(setup, steps):
            for ref in _named(placed.step, found):
                self._declare(buffer_range(path, ref))
        for each in accesses:
            if isinstance(each.part, BufferRange) and not self.inside(each.part):
                self._declare(each.part)
        self._within.clear()
        self._names = {name for name, _ in self.ranges}
        for placed, found in chain(setup, *[steps] * (1 + path.repeat)):
            self._follow(placed.step, found)

    def _declare(self, part: BufferRange) -> None:
        if (known := self.ranges.get(_start(part))) is None or known < part:
            self.ranges[_start(part)] = part
            self._spans[part.name].add((part.offset, part.end), _start(part))

    def inside(self, part: BufferRange) -> list[Start]:
        """The structures that a range stands for: one of `bottom_levels` may hold many."""
        if self.ranges.get(_start(part)) == part:
            return [_start(part)]
        return [start for start in self._overlapped(part) if start[1] >= part.offset]

    def _overlapped(self, part: BufferRange) -> list[Start]:
        if part not in self._within:
            met = self._spans[part.name].over((part.offset, part.end)) if part.size else ()
            self._within[part] = sorted({start for _, start in met})
        return self._within[part]

    def _fault(self, step: Step, rule: str, text: str, start: Start, certain: bool = True) -> None:
        self.faults.append((step.id, Problem(rule, text, start[0], True, certain=certain)))

    def _text(self, start: Start) -> str:
        return part_text(self._path, self.ranges[start])

    def _read(self, step: Step, start: Start, rule: str, serialized: bool = False) -> Build | Start | None:
        """Returns its origin, unless it holds something else."""
        if start not in self._held:
            self._held[start] = _Held(start, serialized)
            if serialized:
                self.lacks_data.append(step.id)
            else:
                self.earlier[start] = None
        held = self._held[start]
        if isinstance(held, _Held) and held.serialized == serialized:
            origin = held.origin
            return origin if isinstance(origin, Build) else self.earlier.get(origin) or origin
        if isinstance(held, _Held):
            wanted, has = "an acceleration structure", "a serialized structure"
            wanted, has = (has, wanted) if serialized else (wanted, has)
            self._fault(step, rule, f"reads {self._text(start)} as {wanted}, but it holds {has}.", start)
        elif serialized:  # any command may have moved such bytes here
            self.lacks_data.append(step.id)
        else:
            text = (
                f"reads {self._text(start)} as an acceleration structure, but "
                f"{self._path.places()[held.step]} has overwritten it. Build it again first."
            )
            self._fault(step, rule, text, start, held.certain)
        return None

    def _read_bottoms(self, step: Step, top: Ref, rule: str) -> None:
        for ref in bottom_levels(self._path, top):
            for start in self.inside(buffer_range(self._path, ref)):
                faults = len(self.faults)
                origin = self._read(step, start, rule)
                if isinstance(origin, Build) and origin.is_top_level(self._path):
                    text = f"reaches {self._text(start)} as a bottom level, but it is a top-level structure."
                    self._fault(step, rule, text, start)
                if ref.accessed:
                    self.faults[faults:] = [(id, p._replace(certain=False)) for id, p in self.faults[faults:]]

    def _trace(self, step: Step, ref: Ref) -> None:
        origin = self._read(step, _start(ref), "structure-overwritten")
        if isinstance(origin, Build) and not origin.is_top_level(self._path):
            rule = "VkWriteDescriptorSetAccelerationStructureKHR-pAccelerationStructures-03579"
            text = f"traces {ref.name}, which is a bottom-level structure. Trace one built from `instances`."
            self._fault(step, rule, text, _start(ref), not ref.accessed)
        elif isinstance(origin, Build):
            self._trace_from(step, ref, origin.dst)
        elif origin:
            self.tops.add(origin)
            self._trace_from(step, ref, Ref(name=origin[0]))
        self._read_bottoms(step, ref, "structure-overwritten")

    def _trace_from(self, step: Step, ref: Ref, original: Ref) -> None:
        """A copy points to the bottom levels of its original. Hazards are found only on declared ones."""
        if original.name == ref.name:
            return
        self._read_bottoms(step, original, "structure-overwritten")
        declared = [buffer_range(self._path, own) for own in bottom_levels(self._path, ref)]
        for below in bottom_levels(self._path, original):
            part = buffer_range(self._path, below)
            if not any(
                p.name == part.name and p.offset <= part.offset and part.end <= p.end for p in declared
            ):
                text = (
                    f"traces {ref.name}, a copy of {original.name}, and so reaches "
                    f"{part_text(self._path, part)}. Add that to the `bottom_levels` of {ref.name}."
                )
                self._fault(step, "bottom-level-not-declared", text, _start(ref), not ref.accessed)

    def _update(self, step: Build, src: Ref) -> None:
        path, command = self._path, step.command(self._path)
        origin = self._read(step, _start(src), _MUST_BE_BUILT.get(command, f"{command}-pInfos-03667"))
        if isinstance(origin, tuple):
            self.earlier[origin] = step
        elif origin:
            for rule, noun, shape in (
                ("pInfos-03760", "level", lambda build: build.is_top_level(path)),
                ("pInfos-03758", "number of geometries", lambda build: len(build.geometries)),
                ("pInfos-03761", "kind of geometry", lambda build: bool(build.aabbs)),
                ("pInfos-03765", "number of index buffers", lambda build: len(build.indices)),
                ("pInfos-03766", "number of transforms", lambda build: len(build.transforms)),
                ("primitiveCount-03769", "number of primitives", lambda build: build.primitives(path)),
            ):
                if shape(step) != shape(origin):
                    text = (
                        f"updates {src.name} with another {noun} than {path.places()[origin.id]} gave it. "
                        "Remove `src` to build it anew."
                    )
                    is_exact = not any(ref.accessed for ref in (*step.geometries, *origin.geometries))
                    self._fault(step, f"{command}-{rule}", text, _start(src), is_exact)
                    break

    def _follow(self, step: Step, accesses: Accesses) -> None:
        path, made = self._path, None
        if isinstance(step, Build):
            if step.src:
                self._update(step, step.src)
            if step.instances:
                self._read_bottoms(step, step.dst, f"{step.command(path)}-pInfos-12281")
            made = _start(step.dst), _Held(step)
        elif isinstance(step, CopyAccelerationStructure):
            rule = _MUST_BE_BUILT[step.command(path)]
            origin = self._read(step, _start(step.src), rule, step.mode == "deserialize") or _start(step.dst)
            self.copies.append((step.id, origin))
            made = _start(step.dst), _Held(origin, step.mode == "serialize")
        elif isinstance(step, QueryAccelerationStructure):
            self._read(step, _start(step.src), _MUST_BE_BUILT[step.vulkan])
        for each in accesses:
            if each.role == Role.ACCELERATION_STRUCTURE and each.ref:
                self._trace(step, each.ref)
        for each in accesses:
            if each.writes and isinstance(each.part, BufferRange):
                overwritten = _Overwritten(step.id, not (each.accessed or step.in_doubt))
                for part in self._in_each_alias(each.part):
                    self._held |= dict.fromkeys(self._overlapped(part), overwritten)
        if made:  # an alias that starts at the same byte is the same structure: #resources-memory-aliasing
            same = map(_start, self._in_each_alias(self.ranges[made[0]]))
            self._held |= dict.fromkeys(filter(self.ranges.__contains__, same), made[1])

    def _in_each_alias(self, part: BufferRange) -> Iterator[BufferRange]:
        """The same memory, in each buffer that holds a structure. It may start before the buffer does."""
        buffers = self._path.buffers
        for name in (part.name, *self._aliasing.overlapping.get(part.name, ())):
            if name in self._names:
                shift = buffers[part.name].memory_offset - buffers[name].memory_offset
                yield BufferRange(name, part.offset + shift, part.size)


def _submitted(stream: Stream) -> list[Placed]:
    return [placed for placed in in_submission_order([placed for placed, _ in stream]) if placed.id]


def _named(step: Step, accesses: tuple[MemoryAccess, ...]) -> Iterator[Ref]:
    """The references that each mean one structure, or a serialized one."""
    if isinstance(step, Build | CopyAccelerationStructure | QueryAccelerationStructure):
        yield from filter(None, map(step.__dict__.get, ("src", "dst")))
    yield from (each.ref for each in accesses if each.ref and each.role == Role.ACCELERATION_STRUCTURE)


def check(frame: Frame, log: Log) -> None:
    """What rests on an upper bound is no finding."""
    for step, problem in History(frame).faults:
        if problem.certain:
            log.add(step, problem)
