"""Lowers builds, copies and queries of acceleration structures, and makes those that a path finds built.

A path states the sizes of its buffers, and a device decides what a structure needs. So each build is checked
against the device before anything runs. Whoever runs a program supplies these calls:

labGetAddress           the device address of a buffer with an offset, or of a structure, as a handle.
labCheckBuildSizes      fails unless the structure in `pWhat`, with `extra` bytes, and its scratch memory fit.
labWriteShaderHandles   writes a pipeline's group handles to a mapped buffer, `RECORD_BYTES` apart.
labRequireCpu           fails with `pWhy` on any device but a CPU, which runs one command after the other.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, cycle, islice, zip_longest

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity.acceleration_structures import History, Start
from barrierlab.lowering import transfers
from barrierlab.lowering.barriers import FULL_BARRIER
from barrierlab.lowering.guards import Guards
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.objects import BUFFER_TRANSFER, Objects
from barrierlab.lowering.values import (
    Array,
    Call,
    Handle,
    Out,
    Struct,
    Value,
    call,
    command,
    const,
    counted,
    info,
    struct,
)
from barrierlab.path.commands.ray_tracing import (
    BOX_BYTES,
    INSTANCE_BYTES,
    CopyAccelerationStructure,
    QueryAccelerationStructure,
)
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure as Build
from barrierlab.path.commands.shaders import VERTEX_BYTES, bottom_levels
from barrierlab.path.memory import BufferRange, buffer_range, overlap, part_text
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import BufferUsage
from barrierlab.spec.tables import Format

_ONE = 0x3F800000  # as a float
_TRIANGLE = (0, 0, _ONE, 0, _ONE << 32, 0)  # in 64-bit words: (0, 0, 0), (1, 0, 0) and (0, 1, 0)
_IDENTITY = (_ONE, 0, _ONE << 32, 0, 0, _ONE, 0xFF << 24)  # an instance before its address, with a full mask
_MOST_UPDATED = 1024  # instances in one vkCmdUpdateBuffer
_SCRATCH_BYTES, _SCRATCH_FOR_EACH = 1 << 20, 1024  # of the lab's own builds, and more for each primitive
_HEADER_BYTES = 256  # allowed for what serialization adds, besides an address for each instance
_BY_ADDRESS = BufferUsage.SHADER_DEVICE_ADDRESS
_INPUT = BufferUsage.ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR | _BY_ADDRESS | BUFFER_TRANSFER

Address = Callable[[Ref], Value]
Geometry = tuple[Struct, int]  # with its number of primitives


def _data(address: Value, writable: bool = False) -> Struct:
    return struct(f"VkDeviceOrHostAddress{'' if writable else 'Const'}KHR", deviceAddress=address)


def _geometry(kind: str, count: int, **fields: Value) -> Geometry:
    data = info(f"VkAccelerationStructureGeometry{kind.title()}DataKHR", **fields)
    return info(
        "VkAccelerationStructureGeometryKHR",
        geometryType=const(f"VK_GEOMETRY_TYPE_{kind.upper()}_KHR"),
        geometry=struct("VkAccelerationStructureGeometryDataKHR", **{kind: data}),
        flags=const("VK_GEOMETRY_OPAQUE_BIT_KHR"),
    ), count


def _triangles(
    count: int, vertices: int, data: Value, indices: Value = None, transform: Value = None
) -> Geometry:
    return _geometry(
        "triangles",
        count,
        vertexFormat=Format.R32G32B32_SFLOAT,
        vertexData=_data(data),
        vertexStride=VERTEX_BYTES,
        maxVertex=max(0, vertices - 1),
        indexType=const("VK_INDEX_TYPE_UINT32" if indices else "VK_INDEX_TYPE_NONE_KHR"),
        indexData=_data(indices) if indices else None,
        transformData=_data(transform) if transform else None,
    )


class Structures:
    """The acceleration structures of one path."""

    def __init__(self, objects: Objects, compiled: Frame, guards: Guards) -> None:
        self._objects, self._path, self._guards = objects, objects.path, guards
        self._compiled, self.history = compiled, History(compiled)
        self._handles, self._addresses = Memo(self._create), Memo(self._get_address)
        self._checked: set[Call] = set()
        self.names = {name for name, _ in self.history.ranges}  # of the buffers that hold them
        steps = self._path.all_steps if self.names else ()
        self._opaque = self.names | {step.scratch.name for step in steps if isinstance(step, Build)}
        modes = {step.mode for step in steps if isinstance(step, CopyAccelerationStructure)}
        allowed = {
            "PREFER_FAST_TRACE": True,
            "ALLOW_UPDATE": any(isinstance(step, Build) and step.src for step in steps),
            "ALLOW_COMPACTION": "compact" in modes or QueryAccelerationStructure in map(type, steps),
        }
        self._flags = const(*(f"VK_BUILD_ACCELERATION_STRUCTURE_{n}_BIT_KHR" for n in allowed if allowed[n]))

    @cached_property
    def written(self) -> set[str]:
        return {use.part.name for use in self._compiled.merger.distinct if use.writes}

    def _create(self, start: Start) -> Handle:
        part, buffer = self.history.ranges[start], self._objects.resource(start[0])
        description = info(
            "VkAccelerationStructureCreateInfoKHR",
            buffer=buffer,
            offset=part.offset,
            size=part.size,
            type=const("VK_ACCELERATION_STRUCTURE_TYPE_GENERIC_KHR"),
        )
        name = f"{part.name} structure" + f" {part.offset}" * bool(part.offset)
        handle = Handle(
            "VkAccelerationStructureKHR", name, buffer.per_frame, declared=True, resource=part.name
        )
        return self._objects.plain(handle, description)

    def handle(self, part: Ref | BufferRange) -> Handle:
        return self._handles[part.name, part.offset]

    def _get_address(self, place: tuple[Handle, int]) -> Handle:
        owner, offset = place
        name = f"{owner.name} address" + f" {offset}" * bool(offset)
        made = Handle(
            "VkDeviceAddress", name, owner.per_frame, declared=owner.declared, resource=owner.resource
        )
        self._objects.features.add("bufferDeviceAddress")
        self._objects.add(call("labGetAddress", owner=owner, offset=offset, pAddress=Out(made)))
        return made

    def address(self, owner: Handle, offset: int = 0) -> Handle:
        return self._addresses[owner, offset]

    def address_of(self, ref: Ref) -> Handle:
        return self.address(self._objects.resource(ref.name), ref.offset)

    def _geometries(self, step: Build, address: Address) -> list[Geometry]:
        counts = iter(step.primitives(self._path))
        found = [
            _triangles(
                next(counts),
                buffer_range(self._path, vertices).size // VERTEX_BYTES,
                *(address(ref) if ref else None for ref in (vertices, indices, transform)),
            )
            for vertices, indices, transform in zip_longest(step.vertices, step.indices, step.transforms)
        ]
        found += (
            _geometry("aabbs", next(counts), data=_data(address(r)), stride=BOX_BYTES) for r in step.aabbs
        )
        found += (_geometry("instances", next(counts), data=_data(address(ref))) for ref in step.instances)
        if not found:
            found.append(_geometry("instances", 0) if step.is_top_level(self._path) else _triangles(0, 0, 0))
        return found

    def _description(self, geometries: Sequence[Geometry], update: bool, **handles: Value) -> Struct:
        level = "TOP" if "INSTANCES" in repr(geometries[0][0].fields[1]) else "BOTTOM"
        scratch = handles.pop("scratch", None)
        return info(
            "VkAccelerationStructureBuildGeometryInfoKHR",
            type=const(f"VK_ACCELERATION_STRUCTURE_TYPE_{level}_LEVEL_KHR"),
            flags=self._flags,
            mode=const(f"VK_BUILD_ACCELERATION_STRUCTURE_MODE_{'UPDATE' if update else 'BUILD'}_KHR"),
            **handles,
            **counted(
                "geometryCount", "pGeometries", geometries[0][0].type, (each for each, _ in geometries)
            ),
            scratchData=scratch and _data(scratch, writable=True),
        )

    def _check(
        self, origin: Build | Start, part: BufferRange, scratch: BufferRange | None = None, **more: bool
    ) -> None:
        """Only whether an address is null counts here. `more` holds `update` or `serialized`."""
        geometries = self._shape(origin)
        counts = [count for _, count in geometries]
        made = call(
            "labCheckBuildSizes",
            pBuildInfo=self._description(geometries, more.get("update", False)),
            pMaxPrimitiveCounts=Array("uint32_t", tuple(counts)),
            size=part.size,
            extra=(_HEADER_BYTES + 8 * sum(counts)) * more.get("serialized", False),
            scratchSize=scratch.size if scratch else const("VK_WHOLE_SIZE"),
            pWhat=part_text(self._path, part),
        )
        if made not in self._checked:
            self._checked.add(made)
            self._objects.add(made)

    def _shape(self, origin: Build | Start) -> list[Geometry]:
        build = origin if isinstance(origin, Build) else self.history.earlier.get(origin)
        if build:
            return self._geometries(build, lambda _: 1)
        assert not isinstance(origin, Build)
        if origin in self.history.tops:
            return [_geometry("instances", len(self._below(origin[0])))]
        return [_triangles(1, 3, 0)]

    def _build(
        self, geometries: Sequence[Geometry], dst: Handle, scratch: Handle, src: Handle | None
    ) -> Call:
        handles = {"srcAccelerationStructure": src, "dstAccelerationStructure": dst, "scratch": scratch}
        type = "VkAccelerationStructureBuildRangeInfoKHR"
        ranges = Array(type, tuple(struct(type, primitiveCount=count) for _, count in geometries))
        description = self._description(geometries, bool(src), **handles)
        return command(
            "vkCmdBuildAccelerationStructuresKHR",
            infoCount=1,
            pInfos=Array(description.type, (description,)),
            ppBuildRangeInfos=Array(f"{type} *", (ranges,)),
        )

    def build(self, placed: Placed, _: Accesses) -> list[Call]:
        step, path = placed.step, self._path
        assert isinstance(step, Build)
        held, scratch = self.history.ranges[step.dst.name, step.dst.offset], buffer_range(path, step.scratch)
        self._check(step, held, scratch, update=bool(step.src))
        geometries, src = self._geometries(step, self.address_of), self.handle(step.src) if step.src else None
        return [self._build(geometries, self.handle(step.dst), self.address_of(step.scratch), src)]

    def copy(self, placed: Placed, _: Accesses) -> list[Call]:
        step = placed.step
        assert isinstance(step, CopyAccelerationStructure)
        for id, origin in self.history.copies:
            if id == step.id:  # how small a compacted one gets is known only afterwards
                self._check(origin, buffer_range(self._path, step.dst), serialized=step.mode == "serialize")
        function = step.command(self._path)
        description = info(
            f"VkCopy{function.removeprefix('vkCmdCopy').removesuffix('KHR')}InfoKHR",
            src=_data(self.address_of(step.src)) if step.mode == "deserialize" else self.handle(step.src),
            dst=_data(self.address_of(step.dst), True) if step.mode == "serialize" else self.handle(step.dst),
            mode=const(f"VK_COPY_ACCELERATION_STRUCTURE_MODE_{step.mode.upper()}_KHR"),
        )
        return [command(function, pInfo=description)]

    def query(self, placed: Placed, _: Accesses) -> list[Call]:
        step, kind = placed.step, const("VK_QUERY_TYPE_ACCELERATION_STRUCTURE_COMPACTED_SIZE_KHR")
        assert isinstance(step, QueryAccelerationStructure)
        handle = Handle("VkQueryPool", self._objects.numbered("compacted size"), per_frame=True)
        pool = self._objects.plain(handle, info("VkQueryPoolCreateInfo", queryType=kind, queryCount=1))
        structures = counted(
            "accelerationStructureCount",
            "pAccelerationStructures",
            "VkAccelerationStructureKHR",
            [self.handle(step.src)],
        )
        return [
            command("vkCmdResetQueryPool", queryPool=pool, firstQuery=0, queryCount=1),
            command(step.vulkan, **structures, queryType=kind, queryPool=pool, firstQuery=0),
        ]

    def _starts(self, refs: Sequence[Ref]) -> list[Start]:
        return [start for ref in refs for start in self.history.inside(buffer_range(self._path, ref))]

    def _below(self, top: str) -> list[Start]:
        """The bottom levels of a stand-in for a top-level structure in this buffer."""
        buffers = self._path.buffers
        refs = [r for r in buffers[top].bottom_levels if buffers[r.name].per_frame <= buffers[top].per_frame]
        return self._starts(refs)[:_MOST_UPDATED]

    def _write(self, buffer: Handle, words: Sequence[Value]) -> list[Call]:
        data = Array("uint64_t", tuple(words))
        written = command(
            "vkCmdUpdateBuffer", dstBuffer=buffer, dstOffset=0, dataSize=8 * len(words), pData=data
        )
        return [written, FULL_BARRIER] if words else []

    def _instances(self, starts: Sequence[Start]) -> list[Value]:
        return [word for start in starts for word in (*_IDENTITY, self.address(self._handles[start]))]

    def _prime_instances(self, name: str, below: Sequence[Ref]) -> Iterator[Call]:
        """The instances take the bottom levels in turn."""
        buffer, count = self._objects.resource(name), self._path.buffers[name].size // INSTANCE_BYTES
        starts = list(islice(cycle(each := self._starts(below)), min(count, len(each), _MOST_UPDATED)))
        yield from self._write(buffer, self._instances(starts))
        done = len(starts)
        while 0 < done < count:
            size = min(done, count - done) * INSTANCE_BYTES
            yield transfers.copy_buffer(buffer, buffer, (0, done * INSTANCE_BYTES), size)
            yield FULL_BARRIER
            done *= 2

    def _earlier(self) -> list[Start]:
        """What is built before the path: what it finds built, and the bottom levels of that. Those first."""
        tops, history = [], self.history
        below = list[Start]()
        for start, build in history.earlier.items():
            if build.is_top_level(self._path) if build else start in history.tops:
                tops.append(start)
                below += (
                    self._starts(bottom_levels(self._path, build.dst)) if build else self._below(start[0])
                )
        return [*(start for start in dict.fromkeys([*below, *history.earlier]) if start not in tops), *tops]

    def prime(self) -> Iterator[Call]:
        """Gives instances their addresses, and builds stand-ins for what the path finds built."""
        objects, history = self._objects, self.history
        for name, guard in self._guards.items():
            if guard.bottom_levels:
                yield from self._prime_instances(name, guard.bottom_levels)
        if not (earlier := self._earlier()):
            return
        most = max(sum(count for _, count in self._shape(start)) for start in earlier)
        size, usage = _SCRATCH_BYTES + _SCRATCH_FOR_EACH * most, BufferUsage.STORAGE_BUFFER | _BY_ADDRESS
        scratch = self.address(
            objects.buffer(Handle("VkBuffer", "stand-in scratch"), size, usage, False, False)
        )
        size = _MOST_UPDATED * INSTANCE_BYTES
        inputs = objects.buffer(Handle("VkBuffer", "stand-in geometry"), size, _INPUT, False, False)
        for start in earlier:
            self._check(start, history.ranges[start])
            if build := history.earlier.get(start):
                geometries = self._geometries(build, self.address_of)
            elif start in history.tops:
                yield from self._write(inputs, self._instances(below := self._below(start[0])))
                geometries = [_geometry("instances", len(below), data=_data(self.address(inputs)))]
            else:
                yield from self._write(inputs, _TRIANGLE)
                geometries = [_triangles(1, 3, self.address(inputs))]
            yield self._build(geometries, self._handles[start], scratch, None)
            yield FULL_BARRIER

    def refusal(self) -> str | None:
        """Why a run could hand the driver what is no acceleration structure."""
        path, history = self._path, self.history
        if not history.ranges:
            return None
        places, rest = path.places(), "A driver could crash on that, so the lab does not run it."
        for step, problem in history.faults:
            return f"With the lab's stand-in data, {places[step]} {problem.text} {rest}"
        for step in history.lacks_data:
            return f"{places[step].capitalize()} deserializes bytes that no step has serialized there. {rest}"
        for name in self.names & self._compiled.aliasing.overlapping.keys():
            return f"{name!r} holds an acceleration structure, which its aliases overwrite. {rest}"
        earlier = [history.ranges[start] for start in self._earlier()]
        for a, b in combinations(sorted(earlier), 2):
            if overlap(a, b):
                return f"The structures in {part_text(path, a)} and {part_text(path, b)} overlap. {rest}"
        return None

    def unreadable(self) -> str | None:
        for ref in self._path.readback:
            guard = self._guards.get(ref.name)
            if ref.name in self._opaque or (guard and guard.bottom_levels):
                return (
                    f"{ref.name!r} is used for acceleration structures, so its bytes differ from run to run."
                )
        return None

    def require_cpu(self, findings: Sequence[Finding]) -> None:
        """A GPU that builds or traces a half-built structure can hang."""
        shared = self._compiled.aliasing.overlapping
        fragile = self._opaque.union(*(shared.get(name, ()) for name in self._opaque))
        if race := next((f for f in findings if f.kind.is_hazard and f.resource in fragile), None):
            why = (
                f"This path races on {race.resource!r}, and a broken acceleration structure can hang a GPU. "
                "Run it on a CPU device such as lavapipe, or fix it first."
            )
            self._objects.add(call("labRequireCpu", pWhy=why))
