"""Builds, copies and queries of acceleration structures, and traces of rays.

An acceleration structure is a range of a buffer. The stages and accesses are those of the spec's
#acceleration-structure-scratch and #acceleration-structure-copying.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Annotated, Any, ClassVar, Literal, Self

from barrierlab.path.commands.base import Group, Operand, Picker, Role, Usage, Work, ref_text
from barrierlab.path.commands.shaders import (
    INDEX_BYTES,
    VERTEX_BYTES,
    Grid,
    Shaded,
    Uses,
    bottom_levels,
    flow_text,
    structure_read,
)
from barrierlab.path.fields import Iterations, Lower, ShaderName, Word
from barrierlab.path.memory import Resources, buffer_range
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import BufferRef, BufferRefs, Ref
from barrierlab.path.schemas import Bounds
from barrierlab.spec.tables import Access, Stage

INSTANCE_BYTES = 64  # VkAccelerationStructureInstanceKHR
BOX_BYTES = 24  # VkAabbPositionsKHR
TRANSFORM_BYTES = 48  # VkTransformMatrixKHR

_BUILD, _COPY = Stage.ACCELERATION_STRUCTURE_BUILD_KHR, Stage.ACCELERATION_STRUCTURE_COPY_KHR
_READ, _WRITE = Access.ACCELERATION_STRUCTURE_READ_KHR, Access.ACCELERATION_STRUCTURE_WRITE_KHR
_BUILT, _COPIED = (Usage(Role.STRUCTURE, stage, (_WRITE,)) for stage in (_BUILD, _COPY))
_SCRATCH = Usage(Role.SCRATCH, _BUILD, (_READ, _WRITE))
INPUTS = {  # by the field of a build
    field: Usage(Role.BUILD_INPUT, _BUILD, (Access.SHADER_READ,), least=least)
    for field, least in (
        ("vertices", 4),
        ("indices", 2),
        ("transforms", TRANSFORM_BYTES),
        ("aabbs", BOX_BYTES),
        ("instances", INSTANCE_BYTES),
    )
}
ARGUMENTS = _RANGES, _SIZE = [  # unlike those of draws, they are reached by address
    Usage(Role.INDIRECT, stage, (Access.INDIRECT_COMMAND_READ,)) for stage in (_BUILD, Stage.DRAW_INDIRECT)
]
_SERIALIZED = Usage(Role.ADDRESS, _COPY, (Access.TRANSFER_WRITE,))
_DESERIALIZED = Usage(Role.ADDRESS, _COPY, (Access.TRANSFER_READ,))
_TABLE = Usage(Role.BINDING_TABLE, Stage.RAY_TRACING_SHADER_KHR, (Access.SHADER_BINDING_TABLE_READ_KHR,))
_ROOM = 1 << 16  # for a new step's structure or scratch memory: enough on every device tried


def _spare(pick: Picker, stem: str, size: int = _ROOM) -> Ref:
    """A new buffer: one with other contents could not serve."""
    return pick.target("buffers", lambda _: False, stem=stem, size=size)


def _structure(pick: Picker) -> Ref:
    """The last that the path builds, or a new one."""
    steps = getattr(pick.path, "all_steps", ())
    built = [step.dst for step in steps if isinstance(step, BuildAccelerationStructure)]
    return built[-1] if built else _spare(pick, "structure")


class StructureCommand(Work):
    group = Group.RAY_TRACING

    def features(self, path: Resources) -> Iterator[str]:
        yield "accelerationStructure"


class BuildAccelerationStructure(StructureCommand):
    """Builds a structure from triangles, boxes or instances or, with `src`, updates one.

    Each of `vertices` is one geometry, with the `indices` and `transforms` at its position.
    """

    noun = "build"
    seldom = ("transforms", "aabbs", "indirect")
    op: Literal["build_acceleration_structure"] = "build_acceleration_structure"
    dst: BufferRef
    src: BufferRef | None = None  # the structure that it updates, which may be `dst`
    scratch: BufferRef
    vertices: BufferRefs = ()
    indices: BufferRefs = ()
    transforms: BufferRefs = ()
    aabbs: BufferRefs = ()
    instances: BufferRefs = ()  # they make it a top-level structure
    indirect: BufferRef | None = None  # a VkAccelerationStructureBuildRangeInfoKHR for each geometry

    @property
    def geometries(self) -> tuple[Ref, ...]:
        return *self.vertices, *self.aabbs, *self.instances

    def primitives(self, path: Resources) -> tuple[int, ...]:
        """Of each geometry: as many as its buffer holds, with the vertices and indices of a draw."""
        corners = [
            buffer_range(path, indices).size // INDEX_BYTES
            if indices
            else buffer_range(path, vertices).size // VERTEX_BYTES
            for vertices, indices in zip_longest(self.vertices, self.indices)
        ]
        return (
            *(count // 3 for count in corners),
            *(buffer_range(path, ref).size // BOX_BYTES for ref in self.aabbs),
            *(buffer_range(path, ref).size // INSTANCE_BYTES for ref in self.instances),
        )

    def is_top_level(self, path: Resources) -> bool:
        return bool(self.instances or (not self.geometries and bottom_levels(path, self.dst)))

    def command(self, path: Resources) -> str:
        return f"vkCmdBuildAccelerationStructures{'Indirect' if self.indirect else ''}KHR"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        dst, scratch = _spare(pick, "structure"), _spare(pick, "scratch")
        instances = _spare(pick, "instances", 4 * INSTANCE_BYTES)
        return cls(dst=dst, scratch=scratch, instances=(instances,))

    def detail(self) -> str:
        sources = ", ".join(map(ref_text, (*filter(None, [self.src]), *self.geometries)))
        return f"{sources} > {ref_text(self.dst)}".removeprefix(" > ")

    def operands(self, path: Resources) -> Iterator[Operand]:
        if self.indirect:
            yield _RANGES, (self.indirect,), 16 * max(1, len(self.geometries))
        for field, usage in INPUTS.items():
            yield usage, self.__dict__[field], TRANSFORM_BYTES if field == "transforms" else None
        below = bottom_levels(path, self.dst) if self.instances else ()
        yield structure_read(_BUILD), (*filter(None, [self.src]), *below), None
        yield _SCRATCH, (self.scratch,), None
        yield _BUILT, (self.dst,), None

    def features(self, path: Resources) -> Iterator[str]:
        yield from super().features(path)
        yield from ["accelerationStructureIndirectBuild"] * bool(self.indirect)

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        for field in ("indices", "transforms"):
            if len(self.__dict__[field]) > len(self.vertices):
                yield (field,), f"each of `{field}` belongs to one of `vertices`."


class CopyAccelerationStructure(StructureCommand):
    """Copies a structure to another, or to or from plain bytes."""

    noun = "structure copy"
    op: Literal["copy_acceleration_structure"] = "copy_acceleration_structure"
    src: BufferRef
    dst: BufferRef
    mode: Annotated[Literal["clone", "compact", "serialize", "deserialize"], Lower] = "clone"

    def command(self, path: Resources) -> str:
        nouns = {"serialize": "AccelerationStructureToMemory", "deserialize": "MemoryToAccelerationStructure"}
        return f"vkCmdCopy{nouns.get(self.mode, 'AccelerationStructure')}KHR"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(src=_structure(pick), dst=_spare(pick, "structure"))

    def detail(self) -> str:
        return f"{ref_text(self.src)} > {ref_text(self.dst)}" + f", {self.mode}" * (self.mode != "clone")

    def operands(self, path: Resources) -> Iterator[Operand]:
        yield _DESERIALIZED if self.mode == "deserialize" else structure_read(_COPY), (self.src,), None
        yield _SERIALIZED if self.mode == "serialize" else _COPIED, (self.dst,), None


class QueryAccelerationStructure(StructureCommand):
    """Writes a structure's compacted size to a query."""

    vulkan = "vkCmdWriteAccelerationStructuresPropertiesKHR"
    noun = "structure query"
    op: Literal["query_acceleration_structure"] = "query_acceleration_structure"
    src: BufferRef

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(src=_structure(pick))

    def operands(self, path: Resources) -> Iterator[Operand]:
        yield structure_read(_COPY), (self.src,), None


class TraceRays(Uses, Shaded):
    """Runs a ray tracing pipeline, all of whose shaders are one stage. `shader` generates the rays."""

    group = Group.RAY_TRACING
    noun = "trace"
    stages: ClassVar = {Stage.RAY_TRACING_SHADER_KHR: None}
    seldom = ("atomic", "miss", "closest_hit", "value", "work")
    op: Literal["trace_rays"] = "trace_rays"
    miss: ShaderName | None = None
    closest_hit: ShaderName | None = None
    binding_table: Annotated[BufferRefs, Bounds(max_length=4)] = ()  # ray generation, miss, hit, callable
    size: Grid | None = None  # without it, a ray for each element of what it writes
    indirect: BufferRef | None = None
    value: Word = 0
    work: Iterations = 0

    def command(self, path: Resources) -> str:
        return "vkCmdTraceRaysIndirectKHR" if self.indirect else "vkCmdTraceRaysKHR"

    @classmethod
    def new(cls, pick: Picker) -> Self:
        return cls(acceleration_structure=(_structure(pick),), storage_write=(_spare(pick, "rays", 4096),))

    def detail(self) -> str:
        return flow_text(self, *self.binding_table, self.indirect)

    def operands(self, path: Resources) -> list[Operand]:
        arguments: list[Operand] = [(_SIZE, (self.indirect,), 12)] if self.indirect else []
        return [*arguments, (_TABLE, self.binding_table, None), *Shaded.operands(self, path)]

    def features(self, path: Resources) -> list[str]:
        return super().features(path) + ["rayTracingPipelineTraceRaysIndirect"] * bool(self.indirect)

    def problems(self, path: Any) -> Iterator[tuple[Keys, str]]:
        if (self.miss or self.closest_hit) and not self.shader:
            yield (
                (),
                "`miss` and `closest_hit` need your own ray generation shader. Name it in `shader`.",
            )
