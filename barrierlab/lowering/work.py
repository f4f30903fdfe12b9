"""Dispatches and draws, with what they bind."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from barrierlab.analysis.compile.accesses import Binding, bindings
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.pipelines import COMPUTE_STAGES, GRAPHICS_STAGES, PUSH_BYTES, Pipelines
from barrierlab.lowering.shaders.launch import Context, Launch, launch_of
from barrierlab.lowering.shaders.loop_flags import LoopFlags
from barrierlab.lowering.values import Array, Call, Counter, Handle, Value, call, const, counted
from barrierlab.path import steps as ops
from barrierlab.path.glsl import own_stages
from barrierlab.path.memory import buffer_range
from barrierlab.path.parts import Ref

WORK_STEPS = ops.Dispatch | ops.Draw


class Work:
    def __init__(self, objects: Objects, small: Collection[str], loop_flags: LoopFlags | None) -> None:
        self.pipelines = Pipelines(objects)
        self._objects = objects
        self._small = small
        self._loop_flags = loop_flags
        self._own_stages = len(list(own_stages(objects.path)))

    def lower(self, commands: Handle, placed: Placed, place: str) -> Iterator[Call]:
        path, step, pipelines = self._objects.path, placed.step, self.pipelines
        bound, context = tuple(bindings(path, placed)), Context(place, self._small, self._own_stages)
        launch, bound = self._gauged(launch_of(path, placed, bound, context), bound)
        if isinstance(step, ops.Dispatch):
            layout = pipelines.layout(bound, COMPUTE_STAGES)
            yield from self._bind(
                commands, placed, step, launch, pipelines.compute(launch, layout), layout, bound
            )
            yield self._dispatch(commands, step, launch)
        else:
            assert isinstance(step, ops.Draw)
            layout = pipelines.layout(bound, GRAPHICS_STAGES)
            pipeline = pipelines.graphics(placed, step, launch, layout)
            yield from self._bind(commands, placed, step, launch, pipeline, layout, bound)
            yield from self._bind_buffers(commands, step)
            yield replace(self._draw(commands, step), repeat=step.count)

    def _gauged(self, launch: Launch, bound: tuple[Binding, ...]) -> tuple[Launch, tuple[Binding, ...]]:
        return self._loop_flags.fit(launch, bound) if self._loop_flags else (launch, bound)

    def _bind(
        self,
        commands: Handle,
        placed: Placed,
        step: WORK_STEPS,
        launch: Launch,
        pipeline: Handle,
        layout: Handle,
        bound: tuple[Binding, ...],
    ) -> Iterator[Call]:
        is_draw = isinstance(step, ops.Draw)
        point = const(f"VK_PIPELINE_BIND_POINT_{'GRAPHICS' if is_draw else 'COMPUTE'}")
        yield call("vkCmdBindPipeline", commandBuffer=commands, pipelineBindPoint=point, pipeline=pipeline)
        if bound:
            sets = [self.pipelines.descriptor_set(bound)]
            yield call(
                "vkCmdBindDescriptorSets",
                commandBuffer=commands,
                pipelineBindPoint=point,
                layout=layout,
                firstSet=0,
                **counted("descriptorSetCount", "pDescriptorSets", "VkDescriptorSet", sets),
                dynamicOffsetCount=0,
                pDynamicOffsets=None,
            )
        count = step.count if isinstance(step, ops.Draw) else 1
        extent = placed.inside.area if placed.inside else (0, 0)
        values = step.value, step.work, Counter.ANIMATION, count, *extent, *launch.lanes
        yield call(
            "vkCmdPushConstants",
            commandBuffer=commands,
            layout=layout,
            stageFlags=GRAPHICS_STAGES if is_draw else COMPUTE_STAGES,
            offset=0,
            size=PUSH_BYTES,
            pValues=Array("uint32_t", values),
        )

    def _at(self, ref: Ref) -> dict[str, Value]:
        return {"buffer": self._objects.resource(ref.name), "offset": ref.offset}

    def _dispatch(self, commands: Handle, step: ops.Dispatch, launch: Launch) -> Call:
        if step.indirect:
            return call("vkCmdDispatchIndirect", commandBuffer=commands, **self._at(step.indirect))
        x, y, z = (*launch.groups, 1, 1)[:3]
        return call("vkCmdDispatch", commandBuffer=commands, groupCountX=x, groupCountY=y, groupCountZ=z)

    def _bind_buffers(self, commands: Handle, draw: ops.Draw) -> Iterator[Call]:
        if refs := draw.vertex_buffer:
            function, sizes = "vkCmdBindVertexBuffers", {}
            if any(ref.size for ref in refs):
                held = Array(
                    "VkDeviceSize", tuple(buffer_range(self._objects.path, ref).size for ref in refs)
                )
                function, sizes = "vkCmdBindVertexBuffers2", {"pSizes": held, "pStrides": None}
            yield call(
                function,
                commandBuffer=commands,
                firstBinding=0,
                bindingCount=len(refs),
                pBuffers=Array("VkBuffer", tuple(self._objects.resource(ref.name) for ref in refs)),
                pOffsets=Array("VkDeviceSize", tuple(ref.offset for ref in refs)),
                **sizes,
            )
        if draw.index_buffer:
            type = const("VK_INDEX_TYPE_UINT32")
            yield call(
                "vkCmdBindIndexBuffer", commandBuffer=commands, **self._at(draw.index_buffer), indexType=type
            )

    def _draw(self, commands: Handle, draw: ops.Draw) -> Call:
        function = "vkCmdDrawIndexed" if draw.index_buffer else "vkCmdDraw"
        if draw.indirect:
            return call(
                f"{function}Indirect",
                commandBuffer=commands,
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
        return call(
            function, commandBuffer=commands, **shape, firstInstance=Counter.DRAW if draw.count > 1 else 0
        )
