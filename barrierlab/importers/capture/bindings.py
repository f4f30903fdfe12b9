"""The state that a command buffer builds up for its draws and dispatches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice, zip_longest
from typing import NamedTuple

from barrierlab.importers.capture.descriptor_buffers import DescriptorBuffers
from barrierlab.importers.capture.descriptors import SHADER_BITS, Descriptors, DescriptorSet
from barrierlab.importers.capture.objects import Span
from barrierlab.importers.capture.origins import PushConstants
from barrierlab.importers.capture.pipelines import Pipeline, Pipelines, Shader, stencil_writes, vertex_input
from barrierlab.importers.capture.records import (
    WHOLE_SIZE,
    Json,
    Record,
    bits_named,
    each,
    loaded,
    mask,
    number,
)

GRAPHICS, COMPUTE, RAY_TRACING = "GRAPHICS", "COMPUTE", "RAY_TRACING"
_POINT_STAGES = {GRAPHICS: 0xDF, COMPUTE: 0x20, RAY_TRACING: 0x3F00}
_STAGE_BITS = 14
_FACES = bits_named(FRONT_AND_BACK=3, FRONT=1, BACK=2)
_SWITCHES = {
    "vkCmdSetDepthTestEnable": ("DEPTH_TEST_ENABLE", "depthTestEnable"),
    "vkCmdSetDepthWriteEnable": ("DEPTH_WRITE_ENABLE", "depthWriteEnable"),
    "vkCmdSetDepthCompareOp": ("DEPTH_COMPARE_OP", "depthCompareOp"),
    "vkCmdSetDepthBoundsTestEnable": ("DEPTH_BOUNDS_TEST_ENABLE", "depthBoundsTestEnable"),
    "vkCmdSetLogicOpEnable": ("LOGIC_OP_ENABLE", "logicOpEnable"),
    "vkCmdSetStencilTestEnable": ("STENCIL_TEST_ENABLE", "stencilTestEnable"),
    "vkCmdSetRasterizerDiscardEnable": ("RASTERIZER_DISCARD_ENABLE", "rasterizerDiscardEnable"),
}
_BY_ATTACHMENT = {
    "vkCmdSetColorBlendEnable": ("COLOR_BLEND_ENABLE", "pColorBlendEnables"),
    "vkCmdSetColorWriteMask": ("COLOR_WRITE_MASK", "pColorWriteMasks"),
    "vkCmdSetColorWriteEnable": ("COLOR_WRITE_ENABLE", "pColorWriteEnables"),
}
UNKNOWN_PIPELINE = Pipeline()


class BoundSet(NamedTuple):
    set: DescriptorSet
    offsets: tuple[int, ...] = ()  # the dynamic ones
    address: int = 0  # where it is in a descriptor buffer

    def offset(self, binding: int, element: int) -> int:
        position = self.set.dynamic_places.get((binding, element))
        return 0 if position is None or position >= len(self.offsets) else self.offsets[position]


def _points(args: Json) -> list[str]:
    if "pipelineBindPoint" in args:
        return [point for point in _POINT_STAGES if point in args["pipelineBindPoint"]]
    return [
        point for point, stages in _POINT_STAGES.items() if mask(args["stageFlags"], SHADER_BITS) & stages
    ]


def _bound_buffers(args: Json) -> Iterator[tuple[int, Span, int | None]]:
    """Each with its binding and, if it has one, its stride."""
    sizes, strides = each(args.get("pSizes")), each(args.get("pStrides"))
    for n, (buffer, offset) in enumerate(zip(each(args["pBuffers"]), each(args["pOffsets"]), strict=True)):
        span = Span(number(buffer), number(offset), number(sizes[n]) if sizes else WHOLE_SIZE)
        yield number(args["firstBinding"]) + n, span, number(strides[n]) if strides else None


class Bindings:
    def __init__(self, descriptors: Descriptors, buffers: DescriptorBuffers, pipelines: Pipelines) -> None:
        self._descriptors, self._buffers, self._pipelines = descriptors, buffers, pipelines
        self.clear()
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdBindPipeline": self._pipeline,
            "vkCmdBindShaders": self._shader_objects,
            "vkCmdSetVertexInput": self._vertex_input,
            "vkCmdSetStencilOp": self._stencil,
            "vkCmdSetStencilWriteMask": self._stencil,
            **dict.fromkeys(_SWITCHES, self._switch),
            **dict.fromkeys(_BY_ATTACHMENT, self._by_attachment),
            "vkCmdBindDescriptorBuffers": self._descriptor_buffers,
            "vkCmdBindResourceHeap": lambda _: self.sets.clear(),  # the import does not see what is in one
            "vkCmdBindTransformFeedbackBuffers": self._feedback_buffers,
        }
        for name, handler in (
            ("BindDescriptorSets", self._sets),
            ("SetDescriptorBufferOffsets", self._sets_in_buffers),
            ("PushConstants", self._push_constants),
            ("PushDescriptorSet", self._push),
            ("PushDescriptorSetWithTemplate", self._push),
            ("BindVertexBuffers", self._vertex_buffers),
            ("BindIndexBuffer", self._index_buffer),
        ):
            self.handlers |= {f"vkCmd{name}": handler, f"vkCmd{name}2": handler}

    def clear(self) -> None:
        """No command buffer inherits any of this."""
        self.pipelines: dict[str, Pipeline | None] = {}
        self.sets: defaultdict[str, dict[int, BoundSet]] = defaultdict(dict)
        self.vertex_buffers: dict[int, tuple[Span, int | None]] = {}  # with the stride, where it is dynamic
        self.index_buffer: tuple[Span, int] | None = None  # with the bytes of an index
        self._objects: dict[int, Shader] = {}  # by stage
        self._state: dict[str, Json] = {}
        self.feedback_buffers: dict[int, Span] = {}
        self._pushed: set[DescriptorSet] = set()
        self._addresses: list[int] = []  # of the descriptor buffers
        self._unread: list[Json] = []  # the pushes of constants since a shader last needed them
        self._constants: defaultdict[int, PushConstants] = defaultdict(PushConstants)  # by stage

    def constants(self, stage: int) -> PushConstants:
        for args in self._unread:
            start, stages = number(args["offset"]), mask(args["stageFlags"], SHADER_BITS)
            values = loaded(args["pValues"])
            for bit in (1 << n for n in range(_STAGE_BITS) if stages >> n & 1):
                self._constants[bit].push(start, number(args["size"]), values)
        self._unread.clear()
        return self._constants[stage]

    def _push_constants(self, command: Record) -> None:
        self._unread.append(command.args.get("pPushConstantsInfo", command.args))

    def state(self, name: str) -> Json:
        pipeline = self.pipelines.get(GRAPHICS)
        return (self._state if pipeline is None or name in pipeline.dynamic else pipeline.state).get(name)

    def shaders(self, point: str) -> list[Shader]:
        if pipeline := self.pipelines.get(point):
            return pipeline.shaders
        return [shader for stage, shader in self._objects.items() if stage & _POINT_STAGES[point]]

    def _pipeline(self, command: Record) -> None:
        for point in _points(command.args):
            self.pipelines[point] = self._pipelines.pipelines.get(
                number(command.args["pipeline"]), UNKNOWN_PIPELINE
            )

    def _shader_objects(self, command: Record) -> None:
        stages = [mask(stage, SHADER_BITS) for stage in each(command.args["pStages"])]
        for stage, handle in zip_longest(stages, each(command.args.get("pShaders"))):
            for point in _points({"stageFlags": stage}):
                self.pipelines[point] = None
            self._objects.pop(stage, None)
            if number(handle):
                self._objects[stage] = self._pipelines.shader_objects.get(number(handle)) or Shader(
                    stage, "", None
                )

    def _descriptor_buffers(self, command: Record) -> None:
        self._addresses = [number(info["address"]) for info in each(command.args["pBindingInfos"])]

    def _sets_in_buffers(self, command: Record) -> None:
        args = command.args.get("pSetDescriptorBufferOffsetsInfo", command.args)
        layouts, points = self._descriptors.pipeline_layouts.get(number(args["layout"]), []), _points(args)
        places = zip(each(args["pBufferIndices"]), each(args["pOffsets"]), strict=True)
        for index, (buffer, offset) in enumerate(places, number(args["firstSet"])):
            address = self._addresses[number(buffer)] + number(offset)
            found = self._buffers.set_at(address, layouts[index] if index < len(layouts) else {})
            for point in points:
                self.sets[point][index] = BoundSet(found, address=address)

    def written_descriptors(self, point: str) -> list[Span]:
        """The bound sets that are in a descriptor buffer which the device can write."""
        spans = (
            self._buffers.writable(bound.address) for bound in self.sets[point].values() if bound.address
        )
        return [span for span in spans if span]

    def _sets(self, command: Record) -> None:
        args = command.args.get("pBindDescriptorSetsInfo", command.args)
        offsets, points = map(number, each(args.get("pDynamicOffsets"))), _points(args)
        for index, handle in enumerate(each(args["pDescriptorSets"]), number(args["firstSet"])):
            found = self._descriptors.sets.get(number(handle)) or DescriptorSet({})
            bound = BoundSet(found, tuple(islice(offsets, len(found.dynamic_places))))
            for point in points:
                self.sets[point][index] = bound

    def _push(self, command: Record) -> None:
        args = (
            command.args.get("pPushDescriptorSetInfo")
            or command.args.get("pPushDescriptorSetWithTemplateInfo")
            or command.args
        )
        template = self._descriptors.templates.get(number(args.get("descriptorUpdateTemplate")), {})
        index = number(args.get("set", template.get("set")))
        layouts = self._descriptors.pipeline_layouts.get(number(args["layout"]), [])
        layout = layouts[index] if 0 <= index < len(layouts) else {}
        if not template and "descriptorUpdateTemplate" in args:
            for sets in self.sets.values():
                sets.pop(index, None)
            return
        for point in _points(template or args):
            earlier = self.sets[point].get(index)
            pushed = DescriptorSet(layout)
            if earlier and earlier.set in self._pushed and earlier.set.layout == layout:
                pushed = earlier.set.copy()  # a push leaves the other bindings as they were
            self._descriptors.apply(pushed, args)
            self._pushed.add(pushed)
            self.sets[point][index] = BoundSet(pushed)

    def _feedback_buffers(self, command: Record) -> None:
        for binding, span, _ in _bound_buffers(command.args):
            self.feedback_buffers[binding] = span

    def _vertex_buffers(self, command: Record) -> None:
        for binding, span, stride in _bound_buffers(command.args):
            self.vertex_buffers[binding] = span, stride

    def _index_buffer(self, command: Record) -> None:
        args, type = command.args, command.args["indexType"]
        span = Span(number(args["buffer"]), number(args["offset"]), number(args.get("size", WHOLE_SIZE)))
        self.index_buffer = span, 1 if "UINT8" in type else 2 if "UINT16" in type else 4

    def _switch(self, command: Record) -> None:
        name, argument = _SWITCHES[command.name]
        self._state[name] = command.args[argument]

    def _vertex_input(self, command: Record) -> None:
        args = command.args
        self._state["VERTEX_INPUT"] = vertex_input(
            args["pVertexBindingDescriptions"], args["pVertexAttributeDescriptions"]
        )

    def _by_attachment(self, command: Record) -> None:
        name, argument = _BY_ATTACHMENT[command.name]
        given = enumerate(each(command.args[argument]), number(command.args.get("firstAttachment")))
        self._state[name] = self._state.get(name, {}) | dict(given)

    def _stencil(self, command: Record) -> None:
        args = command.args
        name, value = (
            ("STENCIL_OP", stencil_writes(args))
            if "passOp" in args
            else ("STENCIL_WRITE_MASK", bool(args["writeMask"]))
        )
        faces, old = mask(args["faceMask"], _FACES), self._state.get(name, (False, False))
        self._state[name] = tuple(value if faces >> face & 1 else old[face] for face in (0, 1))
