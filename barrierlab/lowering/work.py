"""Lowers dispatches and draws, with what they bind."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.pipelines import COMPUTE_STAGES, GRAPHICS_STAGES, PUSH_BYTES, Pipelines
from barrierlab.lowering.shaders.launch import Launch, Launches
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.values import Array, Call, Const, Counter, Handle, Value, command, const
from barrierlab.path import steps as ops
from barrierlab.path.memory import buffer_range
from barrierlab.path.parts import Ref

_GRAPHICS, _COMPUTE = (const(f"VK_PIPELINE_BIND_POINT_{kind}") for kind in ("GRAPHICS", "COMPUTE"))


class _Pipeline(NamedTuple):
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


class ShadedWork:
    def __init__(self, objects: Objects, small: Collection[str], loop_flags: LoopFlags | None) -> None:
        self.pipelines = Pipelines(objects)
        self.launches = Launches(objects.path, small)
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
            point, stages = (_GRAPHICS, GRAPHICS_STAGES) if placed.inside else (_COMPUTE, COMPUTE_STAGES)
            layout = pipelines.layout(bound, stages)
            made = (
                pipelines.graphics(placed, step, launch, layout)
                if isinstance(step, ops.Draw)
                else pipelines.compute(launch, layout)
            )
            bind = command("vkCmdBindPipeline", pipelineBindPoint=point, pipeline=made)
            set_layout = pipelines.set_layout(bound) if bound else None
            self._by_state[key] = _Pipeline(bind, point, stages, layout, set_layout)
        return self._by_launch.setdefault(launch, self._by_state[key])

    def _bind(self, placed: Placed, accesses: Accesses, *constants: Value) -> tuple[Launch, list[Call]]:
        bound = self.launches.bindings(accesses)
        launch = self.launches.of(placed, bound)
        if self._loop_flags:
            launch, bound = self._loop_flags.fit(launch, bound, placed.step.id)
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

    def dispatch(self, placed: Placed, accesses: Accesses) -> list[Call]:
        step = placed.step
        assert isinstance(step, ops.Dispatch)
        launch, calls = self._bind(placed, accesses, step.value, step.work, Counter.ANIMATION, 1, 0, 0)
        if step.indirect:
            return [*calls, self._shared(command("vkCmdDispatchIndirect", **self._at(step.indirect)))]
        x, y, z = (*launch.groups, 1, 1)[:3]
        return [*calls, self._shared(command("vkCmdDispatch", groupCountX=x, groupCountY=y, groupCountZ=z))]

    def draw(self, placed: Placed, accesses: Accesses) -> list[Call]:
        draw = placed.step
        assert isinstance(draw, ops.Draw) and placed.inside
        constants = draw.value, draw.work, Counter.ANIMATION, draw.count, *placed.inside.area
        calls = self._bind(placed, accesses, *constants)[1]
        # Equal references of a file are one object.
        key = (
            draw.count,
            draw.vertices,
            id(draw.indirect),
            id(draw.index_buffer),
            *map(id, draw.vertex_buffer),
        )
        if key not in self._geometry:
            drawn = self._draw(draw)._replace(repeat=draw.count)
            self._geometry[key] = [*map(self._shared, (*self._bind_buffers(draw), drawn))]
        return calls + self._geometry[key]

    def _bind_buffers(self, draw: ops.Draw) -> Iterator[Call]:
        if refs := draw.vertex_buffer:
            function, sizes = "vkCmdBindVertexBuffers", {}
            if any(ref.size for ref in refs):
                held = Array(
                    "VkDeviceSize", tuple(buffer_range(self._objects.path, ref).size for ref in refs)
                )
                function, sizes = "vkCmdBindVertexBuffers2", {"pSizes": held, "pStrides": None}
            yield command(
                function,
                firstBinding=0,
                bindingCount=len(refs),
                pBuffers=Array("VkBuffer", tuple(self._objects.resource(ref.name) for ref in refs)),
                pOffsets=Array("VkDeviceSize", tuple(ref.offset for ref in refs)),
                **sizes,
            )
        if draw.index_buffer:
            type = const("VK_INDEX_TYPE_UINT32")
            yield command("vkCmdBindIndexBuffer", **self._at(draw.index_buffer), indexType=type)

    def _draw(self, draw: ops.Draw) -> Call:
        function = "vkCmdDrawIndexed" if draw.index_buffer else "vkCmdDraw"
        if draw.indirect:
            return command(
                f"{function}Indirect",
                **self._at(draw.indirect),
                drawCount=1,
                stride=0,
            )
        count = draw.vertex_count(self._objects.path)
        shape = (
            {"indexCount": count, "instanceCount": 1, "firstIndex": 0, "vertexOffset": 0}
            if draw.index_buffer
            else {"vertexCount": count, "instanceCount": 1, "firstVertex": 0}
        )
        return command(function, **shape, firstInstance=Counter.DRAW if draw.count > 1 else 0)
