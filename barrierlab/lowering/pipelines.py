"""Descriptor sets and pipelines."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.passes import Bound
from barrierlab.analysis.compile.spirv import DescriptorKind
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.contents import INITIAL_STENCIL
from barrierlab.lowering.images import sample_count
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.render_passes import render_pass
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.launch import Launch
from barrierlab.lowering.shaders.own import descriptor_kind
from barrierlab.lowering.transfers import LINEAR, is_filtered
from barrierlab.lowering.values import (
    DEVICE,
    Array,
    Const,
    Handle,
    Out,
    Struct,
    Tag,
    Value,
    call,
    const,
    counted,
    info,
    struct,
)
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.shaders import VERTEX_BYTES
from barrierlab.path.memory import BufferRange, image_of
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Format, Stage

PUSH_BYTES = 32
COMPUTE_STAGES = const("VK_SHADER_STAGE_COMPUTE_BIT")
GRAPHICS_STAGES = const("VK_SHADER_STAGE_VERTEX_BIT", "VK_SHADER_STAGE_FRAGMENT_BIT")

_STAGE_BITS = {"vert": "VERTEX", "frag": "FRAGMENT", "comp": "COMPUTE"}
_SUFFIXES = {Stage.VERTEX_SHADER: "vert", Stage.FRAGMENT_SHADER: "frag", Stage.COMPUTE_SHADER: "comp"}
_DESCRIPTOR_TYPES = {
    DescriptorKind.UNIFORM: "UNIFORM_BUFFER",
    DescriptorKind.SAMPLED: "COMBINED_IMAGE_SAMPLER",
    DescriptorKind.STORAGE_BUFFER: "STORAGE_BUFFER",
    DescriptorKind.STORAGE_IMAGE: "STORAGE_IMAGE",
    DescriptorKind.INPUT_ATTACHMENT: "INPUT_ATTACHMENT",
}


def _pool(copied: tuple[bool, bool]) -> Handle:
    name = "descriptor pool" + " per frame" * copied[0] + " per image" * copied[1]
    return Handle("VkDescriptorPool", name, *copied)


def _stage_bit(suffix: str) -> Const:
    return const(f"VK_SHADER_STAGE_{_STAGE_BITS[suffix]}_BIT")


def _descriptor_type(binding: Binding) -> Const:
    return const(f"VK_DESCRIPTOR_TYPE_{_DESCRIPTOR_TYPES[descriptor_kind(binding)]}")


class _Descriptor(NamedTuple):
    type: Const
    value: Struct  # a `Descriptor` of the call labCreateDescriptorSet
    per_frame: bool
    per_image: bool


class Pipelines:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._descriptors = Memo(self._descriptor)
        self._samplers = Memo(self._sampler)
        self._sets: dict[tuple[Binding, ...], Handle] = {}
        self._pools = Memo(_pool)
        self._pooled: defaultdict[Handle, list[tuple[Const, ...]]] = defaultdict(list)

    def set_layout(self, bound: Sequence[Binding]) -> Handle:
        type = "VkDescriptorSetLayoutBinding"
        entries = (
            struct(
                type,
                binding=number,
                descriptorType=_descriptor_type(binding),
                descriptorCount=1,
                stageFlags=_stage_bit(_SUFFIXES[binding.stage]),
            )
            for number, binding in enumerate(bound)
        )
        description = info(
            "VkDescriptorSetLayoutCreateInfo", **counted("bindingCount", "pBindings", type, entries)
        )
        return self._objects.lasting("VkDescriptorSetLayout", "set layout", description)

    def layout(self, bound: Sequence[Binding], stages: Const) -> Handle:
        push = struct("VkPushConstantRange", stageFlags=stages, size=PUSH_BYTES)
        sets = [self.set_layout(bound)] if bound else []
        description = info(
            "VkPipelineLayoutCreateInfo",
            **counted("setLayoutCount", "pSetLayouts", "VkDescriptorSetLayout", sets),
            **counted("pushConstantRangeCount", "pPushConstantRanges", push.type, [push]),
        )
        return self._objects.lasting("VkPipelineLayout", "layout", description)

    def _sampler(self, mode: str) -> Handle:
        clamp = const("VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE")
        description = info(
            "VkSamplerCreateInfo",
            magFilter=const(f"VK_FILTER_{mode}"),
            minFilter=const(f"VK_FILTER_{mode}"),
            mipmapMode=const(f"VK_SAMPLER_MIPMAP_MODE_{mode}"),
            addressModeU=clamp,
            addressModeV=clamp,
            maxLod=1000.0,
        )
        return self._objects.lasting("VkSampler", "sampler", description)

    def _descriptor(self, binding: Binding) -> _Descriptor:
        part, objects, type = binding.part, self._objects, _descriptor_type(binding)
        if isinstance(part, BufferRange):
            held = objects.resource(part.name)
            fields = ("type", type), ("buffer", held), ("offset", part.offset), ("range", part.size)
            return _Descriptor(type, Struct("Descriptor", fields), held.per_frame, False)
        sampler = None
        if binding.role == Role.SAMPLED:
            filtered = is_filtered(objects.path, part)
            objects.needs |= {(image_of(objects.path, part.name).format, LINEAR)} if filtered else set()
            sampler = self._samplers["LINEAR" if filtered else "NEAREST"]
        held = objects.view(part)
        value = struct("Descriptor", type=type, imageView=held, imageLayout=binding.layout, sampler=sampler)
        return _Descriptor(type, value, held.per_frame, held.per_image)

    def descriptor_set(self, bound: tuple[Binding, ...], layout: Handle) -> Handle:
        if (handle := self._sets.get(bound)) is None:
            types, values, per_frame, per_image = zip(*map(self._descriptors.__getitem__, bound), strict=True)
            pool = self._pools[any(per_frame), any(per_image)]
            name = self._objects.numbered("set")
            handle = self._sets[bound] = Handle("VkDescriptorSet", name, pool.per_frame, pool.per_image)
            self._pooled[pool].append(types)
            made = call(
                "labCreateDescriptorSet",
                pool=pool,
                layout=layout,
                pDescriptors=Array("Descriptor", values),
                pSet=Out(handle),
            )
            self._objects.add(made)
        return handle

    def add_pools(self) -> None:
        """Their sizes are known last, and they are needed first."""
        for pool, sets in self._pooled.items():
            counts = Counter(chain.from_iterable(sets))
            sizes = (
                struct("VkDescriptorPoolSize", type=type, descriptorCount=n) for type, n in counts.items()
            )
            fields = counted("poolSizeCount", "pPoolSizes", "VkDescriptorPoolSize", sizes)
            description = info("VkDescriptorPoolCreateInfo", maxSets=len(sets), **fields)
            made = call(
                "vkCreateDescriptorPool",
                device=DEVICE,
                pCreateInfo=description,
                pAllocator=None,
                pDescriptorPool=Out(pool),
            )
            self._objects.create.insert(0, made.tagged(Tag.FRAME))

    def _stage(self, shader: Shader) -> Struct:
        module = self._objects.lasting(
            "VkShaderModule", "shader", info("VkShaderModuleCreateInfo", pCode=shader)
        )
        return info(
            "VkPipelineShaderStageCreateInfo", stage=_stage_bit(shader.stage), module=module, pName="main"
        )

    def compute(self, launch: Launch, layout: Handle) -> Handle:
        description = info("VkComputePipelineCreateInfo", stage=self._stage(launch.shaders[0]), layout=layout)
        return self._objects.lasting("VkPipeline", "pipeline", description, "vkCreateComputePipelines")

    def graphics(self, placed: Placed, draw: ops.Draw, launch: Launch, layout: Handle) -> Handle:
        inside, phase, path = placed.inside, placed.phase, self._objects.path
        assert inside and phase

        def format(bound: Bound | None) -> Format | None:
            return bound and image_of(path, inside.slots[bound.slot].part.name).format

        first = next(filter(None, (*phase.color, phase.depth, phase.stencil)), None)
        samples = image_of(path, inside.slots[first.slot].part.name).samples if first else 1
        colors = [found for found in map(format, phase.color) if found]
        blended = [color for color in colors if draw.blend and not is_integer(color)]
        self._objects.needs |= {(color, "COLOR_ATTACHMENT_BLEND") for color in blended}
        target: dict[str, Value] = (
            {
                "pNext": info(
                    "VkPipelineRenderingCreateInfo",
                    **counted("colorAttachmentCount", "pColorAttachmentFormats", "VkFormat", colors),
                    depthAttachmentFormat=format(phase.depth),
                    stencilAttachmentFormat=format(phase.stencil),
                )
            }
            if inside.dynamic
            else {"renderPass": render_pass(self._objects, inside), "subpass": placed.subpass}
        )
        topology = const(f"VK_PRIMITIVE_TOPOLOGY_{'POINT' if launch.points else 'TRIANGLE'}_LIST")
        dynamic = const("VK_DYNAMIC_STATE_VIEWPORT"), const("VK_DYNAMIC_STATE_SCISSOR")
        description = info(
            "VkGraphicsPipelineCreateInfo",
            pNext=target.pop("pNext", None),
            **counted(
                "stageCount", "pStages", "VkPipelineShaderStageCreateInfo", map(self._stage, launch.shaders)
            ),
            pVertexInputState=_vertex_input(draw),
            pInputAssemblyState=info("VkPipelineInputAssemblyStateCreateInfo", topology=topology),
            pViewportState=info("VkPipelineViewportStateCreateInfo", viewportCount=1, scissorCount=1),
            pRasterizationState=info("VkPipelineRasterizationStateCreateInfo", lineWidth=1.0),
            pMultisampleState=info(
                "VkPipelineMultisampleStateCreateInfo", rasterizationSamples=sample_count(samples)
            ),
            pDepthStencilState=_tests(phase.depth and draw.depth, phase.stencil and draw.stencil),
            pColorBlendState=_blending(colors, blended),
            pDynamicState=info(
                "VkPipelineDynamicStateCreateInfo",
                **counted("dynamicStateCount", "pDynamicStates", "VkDynamicState", dynamic),
            ),
            layout=layout,
            **target,
        )
        return self._objects.lasting("VkPipeline", "pipeline", description, "vkCreateGraphicsPipelines")


def _vertex_input(draw: ops.Draw) -> Struct:
    format = const(f"VK_FORMAT_R32G32B32A32_{'SFLOAT' if draw.vertex.shader else 'UINT'}")
    each = range(len(draw.vertex_buffer))
    binding, attribute = "VkVertexInputBindingDescription", "VkVertexInputAttributeDescription"
    bindings = (struct(binding, binding=k, stride=VERTEX_BYTES) for k in each)
    attributes = (struct(attribute, location=k, binding=k, format=format) for k in each)
    return info(
        "VkPipelineVertexInputStateCreateInfo",
        **counted("vertexBindingDescriptionCount", "pVertexBindingDescriptions", binding, bindings),
        **counted("vertexAttributeDescriptionCount", "pVertexAttributeDescriptions", attribute, attributes),
    )


def _tests(depth: str | None, stencil: str | None) -> Struct:
    face = struct(
        "VkStencilOpState",
        passOp=const("VK_STENCIL_OP_REPLACE" if stencil == "write" else "VK_STENCIL_OP_KEEP"),
        compareOp=const("VK_COMPARE_OP_ALWAYS" if stencil == "write" else "VK_COMPARE_OP_EQUAL"),
        compareMask=0xFF,
        writeMask=0xFF if stencil == "write" else 0,
        reference=INITIAL_STENCIL,
    )
    return info(
        "VkPipelineDepthStencilStateCreateInfo",
        depthTestEnable=bool(depth),
        depthWriteEnable=depth == "write",
        depthCompareOp=const("VK_COMPARE_OP_LESS_OR_EQUAL"),
        stencilTestEnable=bool(stencil),
        front=face if stencil else None,
        back=face if stencil else None,
    )


def _blending(colors: Sequence[Format], blended: Sequence[Format]) -> Struct:
    type = "VkPipelineColorBlendAttachmentState"
    over: dict[str, Value] = {
        "blendEnable": True,
        "srcColorBlendFactor": const("VK_BLEND_FACTOR_SRC_ALPHA"),
        "dstColorBlendFactor": const("VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA"),
        "srcAlphaBlendFactor": const("VK_BLEND_FACTOR_ONE"),
        "dstAlphaBlendFactor": const("VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA"),
    }
    mask = const(*(f"VK_COLOR_COMPONENT_{channel}_BIT" for channel in "RGBA"))
    states = (struct(type, **(over if color in blended else {}), colorWriteMask=mask) for color in colors)
    return info(
        "VkPipelineColorBlendStateCreateInfo", **counted("attachmentCount", "pAttachments", type, states)
    )
