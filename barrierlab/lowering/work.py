"""Lowers dispatches, draws and traces, with what they bind."""

from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.acceleration_structures import Structures
from barrierlab.lowering.binding_tables import BindingTables
from barrierlab.lowering.guards import Guards
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.pipelines import PUSH_BYTES, Pipelines, stage_bits
from barrierlab.lowering.rendering import around_draw
from barrierlab.lowering.shaders.launch import Launch, Launches
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.shaders.stages import CAPTURED_BYTES
from barrierlab.lowering.values import Array, Call, Const, Counter, Handle, Value, array, command, const, info
from barrierlab.path.commands.ray_tracing import TraceRays
from barrierlab.path.commands.shaders import Dispatch, Draw, DrawMesh, Drawn
from barrierlab.path.memory import buffer_range
from barrierlab.path.parts import Ref

_INDEX_TYPES = {1: "UINT8_EXT", 2: "UINT16", 4: "UINT32"}
_LESS_USUAL = attrgetter("indirect", "draws", "stride", "count_buffer", "byte_count", "strides")
_END_CONDITION = command("vkCmdEndConditionalRenderingEXT")


class _Pipeline(NamedTuple):
    handle: Handle
    bind: Call
    point: Const
    stages: Const
    layout: Handle
    set_layout: Handle | None


def _bind_set(key: tuple[Const, Handle, Handle]) -> Call:
    return command(
        "vkCmdBindDescriptorSets",
        pipelineBindPoint=key[0],
        layout=key[1],
        firstSet=0,
        descriptorSetCount=1,
        pDescriptorSets=Array("VkDescriptorSet", key[2:]),
        dynamicOffsetCount=0,
        pDynamicOffsets=None,
    )


def _push(key: tuple[Handle, Const, tuple[Value, ...]]) -> Call:
    values = Array("uint32_t", key[2])
    return command(
        "vkCmdPushConstants", layout=key[0], stageFlags=key[1], offset=0, size=PUSH_BYTES, pValues=values
    )


def _group_counts(launch: Launch) -> dict[str, Value]:
    return dict(zip(("groupCountX", "groupCountY", "groupCountZ"), (*launch.groups, 1, 1), strict=False))


class ShadedWork:
    def __init__(
        self,
        objects: Objects,
        structures: Structures,
        guards: Guards,
        loop_flags: LoopFlags | None,
        shown: bool,
    ) -> None:
        self.pipelines = Pipelines(objects, structures)
        self.launches = Launches(objects.path, guards)
        self._structures, self._tables = structures, BindingTables(objects, structures, shown)
        self._objects = objects
        self._loop_flags = loop_flags
        self._by_launch: dict[Launch, _Pipeline] = {}
        self._by_state: dict[object, _Pipeline] = {}
        self._sets, self._pushes = Memo(_bind_set), Memo(_push)
        self._calls: dict[Call, Call] = {}
        self._geometry: dict[object, list[Call]] = {}

    def _pipeline(self, placed: Placed, launch: Launch, bound: tuple[Binding, ...]) -> _Pipeline:
        step, pipelines = placed.step, self.pipelines
        key = launch.shaders, launch.state
        if key not in self._by_state:
            stages = stage_bits(shader.stage for shader in launch.shaders)
            layout = pipelines.layout(bound, stages)
            if isinstance(step, Drawn):
                kind, made = "GRAPHICS", pipelines.graphics(placed, step, bound, launch, layout)
            elif isinstance(step, TraceRays):
                kind, made = "RAY_TRACING_KHR", pipelines.ray_tracing(launch, layout)
            else:
                kind, made = "COMPUTE", pipelines.compute(launch, layout)
            point = const(f"VK_PIPELINE_BIND_POINT_{kind}")
            bind = command("vkCmdBindPipeline", pipelineBindPoint=point, pipeline=made)
            set_layout = pipelines.set_layout(bound) if bound else None
            self._by_state[key] = _Pipeline(made, bind, point, stages, layout, set_layout)
        return self._by_launch.setdefault(launch, self._by_state[key])

    def _bind(self, placed: Placed, accesses: Accesses, *constants: Value) -> tuple[Launch, list[Call]]:
        bound = self.launches.bindings(accesses)
        launch = self.launches.of(placed, bound)
        if self._loop_flags:
            launch, bound = self._loop_flags.fit(launch, bound, placed.id)
        pipeline = self._by_launch.get(launch) or self._pipeline(placed, launch, bound)
        calls = [pipeline.bind]
        if pipeline.set_layout:
            handle = self.pipelines.descriptor_set(bound, pipeline.set_layout)
            calls.append(self._sets[pipeline.point, pipeline.layout, handle])
        calls.append(self._pushes[pipeline.layout, pipeline.stages, constants + launch.lanes])
        return launch, calls

    def _shared(self, made: Call) -> Call:
        return self._calls.setdefault(made, made)

    def _at(self, ref: Ref) -> dict[str, Value]:
        return {"buffer": self._objects.resource(ref.name), "offset": ref.offset}

    def _conditional(self, predicate: Ref | None, calls: list[Call]) -> list[Call]:
        if predicate is None:
            return calls
        begin = info("VkConditionalRenderingBeginInfoEXT", **self._at(predicate))
        return [
            command("vkCmdBeginConditionalRenderingEXT", pConditionalRenderingBegin=begin),
            *calls,
            _END_CONDITION,
        ]

    def dispatch(self, placed: Placed, accesses: Accesses) -> list[Call]:
        step = placed.step
        assert isinstance(step, Dispatch)
        launch, calls = self._bind(placed, accesses, step.value, step.work, Counter.ANIMATION, 1, 0, 0)
        if step.indirect:
            made = command("vkCmdDispatchIndirect", **self._at(step.indirect))
        else:
            made = command("vkCmdDispatch", **_group_counts(launch))
        return calls + self._conditional(step.predicate, [self._shared(made)])

    def trace(self, placed: Placed, accesses: Accesses) -> list[Call]:
        step = placed.step
        assert isinstance(step, TraceRays)
        launch, calls = self._bind(placed, accesses, step.value, step.work, Counter.ANIMATION, 1, 0, 0)
        regions = self._tables.regions(step, launch, self._by_launch[launch].handle)
        size: dict[str, Value] = dict(zip(("width", "height", "depth"), (*launch.groups, 1, 1), strict=False))
        if step.indirect:
            size = {"indirectDeviceAddress": self._structures.address_of(step.indirect)}
        return [*calls, command(step.command(self._objects.path), **regions, **size)]

    def _around(self, placed: Placed, draw: Drawn, accesses: Accesses, calls: list[Call]) -> list[Call]:
        """Puts around the calls that draw what local reads and a predicate need."""
        before, after = around_draw(placed, self.launches.bindings(accesses))
        return [*before, *self._conditional(draw.predicate, calls), *after]

    def draw_mesh(self, placed: Placed, accesses: Accesses) -> list[Call]:
        draw = placed.step
        assert isinstance(draw, DrawMesh) and placed.inside
        constants = draw.value, draw.work, Counter.ANIMATION, draw.count, *placed.inside.area
        launch, calls = self._bind(placed, accesses, *constants)
        made = self._indirect(draw) or command("vkCmdDrawMeshTasksEXT", **_group_counts(launch))
        return calls + self._around(placed, draw, accesses, [self._shared(made._replace(repeat=draw.count))])

    def draw(self, placed: Placed, accesses: Accesses) -> list[Call]:
        draw = placed.step
        assert isinstance(draw, Draw) and placed.inside
        constants = draw.value, draw.work, Counter.ANIMATION, draw.count, *placed.inside.area
        calls = self._bind(placed, accesses, *constants)[1]
        # Equal references of a file are one object.
        rest = (draw.indirect or draw.byte_count or draw.strides) and _LESS_USUAL(draw)
        indices = id(draw.index_buffer), draw.index_bytes
        key = draw.count, draw.vertices, rest, indices, *map(id, draw.vertex_buffer)
        if (own := self._geometry.get(key)) is None:
            drawn = self._draw(draw)._replace(repeat=draw.count)
            own = self._geometry[key] = [*map(self._shared, (*self._bind_buffers(draw), drawn))]
        if draw.transform_feedback:
            own = self._captured(draw, own)
        if draw.predicate or draw.fragment.input:
            own = self._around(placed, draw, accesses, own)
        return calls + own

    def _buffers(self, refs: Sequence[Ref], buffers: str, offsets: str) -> dict[str, Value]:
        return {
            buffers: array("VkBuffer", (self._objects.resource(ref.name) for ref in refs)),
            offsets: array("VkDeviceSize", (ref.offset for ref in refs)),
        }

    def _sizes(self, refs: Sequence[Ref]) -> Array:
        return Array("VkDeviceSize", tuple(buffer_range(self._objects.path, ref).size for ref in refs))

    def _captured(self, draw: Draw, calls: list[Call]) -> list[Call]:
        refs = draw.transform_feedback
        bind = command(
            "vkCmdBindTransformFeedbackBuffersEXT",
            firstBinding=0,
            bindingCount=len(refs),
            **self._buffers(refs, "pBuffers", "pOffsets"),
            pSizes=self._sizes(refs),
        )
        begin, end = (
            command(
                f"vkCmd{verb}TransformFeedbackEXT",
                firstCounterBuffer=0,
                counterBufferCount=len(counters),
                **self._buffers(counters, "pCounterBuffers", "pCounterBufferOffsets"),
            )
            for verb, counters in (("Begin", draw.resume_from), ("End", draw.counters))
        )
        return [bind, begin, *calls, end]

    def _bind_buffers(self, draw: Draw) -> Iterator[Call]:
        if refs := draw.vertex_buffer:
            sized = any(ref.size for ref in refs)
            yield command(
                "vkCmdBindVertexBuffers" + "2" * sized,
                firstBinding=0,
                bindingCount=len(refs),
                **self._buffers(refs, "pBuffers", "pOffsets"),
                **({"pSizes": self._sizes(refs), "pStrides": None} if sized else {}),
            )
        if draw.index_buffer:
            type = const(f"VK_INDEX_TYPE_{_INDEX_TYPES[draw.index_bytes]}")
            yield command("vkCmdBindIndexBuffer", **self._at(draw.index_buffer), indexType=type)

    def _indirect(self, draw: Drawn) -> Call | None:
        if draw.indirect is None:
            return None
        path, draws = self._objects.path, draw.indirect_draws(self._objects.path)
        counts: dict[str, Value] = {"drawCount": draws}
        if ref := draw.count_buffer:
            buffer = self._objects.resource(ref.name)
            counts = {"countBuffer": buffer, "countBufferOffset": ref.offset, "maxDrawCount": draws}
        stride = draw.argument_stride if ref or draws > 1 else 0
        return command(draw.command(path), **self._at(draw.indirect), **counts, stride=stride)

    def _draw(self, draw: Draw) -> Call:
        if indirect := self._indirect(draw):
            return indirect
        function = draw.command(self._objects.path)
        if ref := draw.byte_count:
            return command(
                function,
                instanceCount=1,
                firstInstance=0,
                counterBuffer=self._objects.resource(ref.name),
                counterBufferOffset=ref.offset,
                counterOffset=0,
                vertexStride=CAPTURED_BYTES,
            )
        count = draw.vertex_count(self._objects.path)
        shape = (
            {"indexCount": count, "instanceCount": 1, "firstIndex": 0, "vertexOffset": 0}
            if draw.index_buffer
            else {"vertexCount": count, "instanceCount": 1, "firstVertex": 0}
        )
        return command(function, **shape, firstInstance=Counter.DRAW if draw.count > 1 else 0)
