"""The shader binding tables of a trace.

A ray that meets a wrong handle crashes the driver, and any step may write a path's own table. So a run takes
its handles from a table of the lab's, and passes the path's in the places of shaders that are never called.
The layer sees those as read all the same. Calls that are only shown have the path's table where it belongs.
"""

from itertools import zip_longest

from barrierlab.errors import BadInput
from barrierlab.lowering.acceleration_structures import Structures
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.shaders.launch import Launch
from barrierlab.lowering.values import Handle, Struct, Value, call, struct
from barrierlab.path.commands.base import Step
from barrierlab.path.commands.ray_tracing import BuildAccelerationStructure, TraceRays
from barrierlab.path.memory import BufferRange, buffer_range
from barrierlab.spec.enums import BufferUsage

RECORD_BYTES = 64  # the largest alignment that a device may ask of a table
_RECORDS = 4  # one for each shader, and at least one of zeros, which calls none
_USAGE = BufferUsage.SHADER_BINDING_TABLE_KHR | BufferUsage.SHADER_DEVICE_ADDRESS
_REGION = "VkStridedDeviceAddressRegionKHR"
_ARGUMENTS = [f"p{kind}ShaderBindingTable" for kind in ("Raygen", "Miss", "Hit", "Callable")]


def _hulls(parts: list[BufferRange]) -> list[BufferRange]:
    """One range for each buffer."""
    names = dict.fromkeys(part.name for part in parts)
    each = ([part for part in parts if part.name == name] for name in names)
    ends = ((own[0].name, min(p.offset for p in own), max(p.end for p in own)) for own in each)
    return [BufferRange(name, start, end - start) for name, start, end in ends]


def _builds_boxes(step: Step) -> bool:
    return isinstance(step, BuildAccelerationStructure) and bool(step.aabbs) and not step.disabled


class BindingTables:
    def __init__(self, objects: Objects, structures: Structures, shown: bool) -> None:
        self._objects, self._structures, self._shown = objects, structures, shown
        self._tables: dict[Handle, Handle] = {}  # by pipeline

    def _record(self, pipeline: Handle, launch: Launch, stage: str) -> Struct:
        """With a stride of 0, every index that a shader may choose means this record."""
        objects, stages = self._objects, [shader.stage for shader in launch.shaders]
        if pipeline not in self._tables:
            handle = Handle("VkBuffer", objects.numbered("binding table"))
            table = self._tables[pipeline] = objects.buffer(
                handle, _RECORDS * RECORD_BYTES, _USAGE, True, True
            )
            objects.add(
                call("labWriteShaderHandles", pipeline=pipeline, groupCount=len(stages), buffer=table)
            )
        index = stages.index(stage) if stage in stages else _RECORDS - 1
        address = self._structures.address(self._tables[pipeline], index * RECORD_BYTES)
        return struct(
            _REGION, deviceAddress=address, stride=RECORD_BYTES * (stage == "rgen"), size=RECORD_BYTES
        )

    def _own(self, part: BufferRange, stride: int) -> Struct:
        address = self._structures.address(self._objects.resource(part.name), part.offset)
        return struct(_REGION, deviceAddress=address, stride=stride, size=part.size)

    def _spare(self, step: TraceRays, parts: list[BufferRange], places: int) -> list[Struct]:
        """Of a table that has too many ranges, a buffer that nothing writes can be left out."""
        objects = self._objects
        parts = parts if len(parts) <= places else _hulls(parts)
        if len(parts) > places:
            parts = [part for part in parts if part.name in self._structures.written]
        if len(parts) > places:
            raise BadInput(
                f"The binding table of {objects.path.places()[step.id]} lies in {len(parts)} buffers that "
                f"the path writes. The lab analyzes that, but can run at most {places}."
            )
        starts = [part.offset - part.offset % RECORD_BYTES for part in parts]
        return [
            self._own(BufferRange(p.name, at, p.end - at), 0) for p, at in zip(parts, starts, strict=True)
        ]

    def regions(self, step: TraceRays, launch: Launch, pipeline: Handle) -> dict[str, Value]:
        """The arguments of the trace. A generated shader calls no other."""
        parts = [buffer_range(self._objects.path, ref) for ref in step.binding_table]
        if step.closest_hit and not self._shown and any(map(_builds_boxes, self._objects.path.all_steps)):
            raise BadInput(
                f"{self._objects.path.places()[step.id].capitalize()} has a hit shader for triangles, and "
                "the path builds boxes. Those need an intersection shader, which the lab does not run."
            )
        if self._shown and parts:
            regions = [self._own(part, RECORD_BYTES if n else part.size) for n, part in enumerate(parts)]
        else:
            called = ("rgen", "rmiss", "rchit") if step.shader else ("rgen",)
            regions = [self._record(pipeline, launch, stage) for stage in called]
            regions += self._spare(step, parts, len(_ARGUMENTS) - len(called))
        if step.acceleration_structure and not (step.shader or self._shown):
            self._objects.features.add("rayQuery")
        return {name: region or struct(_REGION, size=0) for name, region in zip_longest(_ARGUMENTS, regions)}
