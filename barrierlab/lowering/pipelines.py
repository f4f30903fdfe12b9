"""Descriptor sets and pipelines."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.spirv import DescriptorKind
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.acceleration_structures import Structures
from barrierlab.lowering.contents import INITIAL_STENCIL
from barrierlab.lowering.images import sample_count
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.rendering import pipeline_target
from barrierlab.lowering.shaders.compiler import Shader
from barrierlab.lowering.shaders.generate import view_format
from barrierlab.lowering.shaders.launch import Launch, color_states, vertex_rates
from barrierlab.lowering.shaders.own import descriptor_kind
from barrierlab.lowering.transfers import LINEAR
from barrierlab.lowering.values import (
    DEVICE,
    Array,
    Const,
    Handle,
    Out,
    Struct,
    Tag,
    Value,
    array,
    call,
    const,
    counted,
    info,
    one_image,
    struct,
)
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.shaders import Draw, Drawn
from barrierlab.path.glsl import STAGES
from barrierlab.path.memory import BufferRange, image_of
from barrierlab.path.model import Path
from barrierlab.spec.enums import BufferUsage
from barrierlab.spec.formats import facts, is_color, is_integer, is_ycbcr
from barrierlab.spec.tables import Format

PUSH_BYTES = 32

_STAGE_BITS = {
    "comp": "COMPUTE_BIT",
    "vert": "VERTEX_BIT",
    "tesc": "TESSELLATION_CONTROL_BIT",
    "tese": "TESSELLATION_EVALUATION_BIT",
    "geom": "GEOMETRY_BIT",
    "task": "TASK_BIT_EXT",
    "mesh": "MESH_BIT_EXT",
    "frag": "FRAGMENT_BIT",
    "rgen": "RAYGEN_BIT_KHR",
    "rmiss": "MISS_BIT_KHR",
    "rchit": "CLOSEST_HIT_BIT_KHR",
}
_DESCRIPTOR_TYPES = {
    DescriptorKind.UNIFORM: "UNIFORM_BUFFER",
    DescriptorKind.SAMPLED: "COMBINED_IMAGE_SAMPLER",
    DescriptorKind.STORAGE_BUFFER: "STORAGE_BUFFER",
    DescriptorKind.STORAGE_IMAGE: "STORAGE_IMAGE",
    DescriptorKind.INPUT_ATTACHMENT: "INPUT_ATTACHMENT",
    DescriptorKind.UNIFORM_TEXEL_BUFFER: "UNIFORM_TEXEL_BUFFER",
    DescriptorKind.STORAGE_TEXEL_BUFFER: "STORAGE_TEXEL_BUFFER",
    DescriptorKind.ACCELERATION_STRUCTURE: "ACCELERATION_STRUCTURE_KHR",
}
_TYPES = {kind: const(f"VK_DESCRIPTOR_TYPE_{name}") for kind, name in _DESCRIPTOR_TYPES.items()}
_PLAIN_BUFFERS = _TYPES[DescriptorKind.UNIFORM], _TYPES[DescriptorKind.STORAGE_BUFFER]
_TEXEL_USAGES = "UNIFORM_TEXEL_BUFFER", "STORAGE_TEXEL_BUFFER"
_YCBCR_DESCRIPTORS = 3  # the most that one such image takes of its pool


def _pool(copied: tuple[bool, int]) -> Handle:
    name = "descriptor pool" + " per frame" * copied[0] + f" per image {copied[1]}" * bool(copied[1])
    return Handle("VkDescriptorPool", name, *copied)


def stage_bits(suffixes: Iterable[str]) -> Const:
    return const(*(f"VK_SHADER_STAGE_{_STAGE_BITS[suffix]}" for suffix in suffixes))


def _descriptor_type(binding: Binding) -> Const:
    return _TYPES[descriptor_kind(binding)]


class _Descriptor(NamedTuple):
    value: Struct  # a `Descriptor` of the call labCreateDescriptorSet
    per_frame: bool
    per_image: int
    taken: tuple[Const, ...]  # from its pool


class Pipelines:
    def __init__(self, objects: Objects, structures: Structures) -> None:
        self._objects, self._structures = objects, structures
        self._descriptors = Memo(self._descriptor)
        self._samplers = Memo(self._sampler)
        self._sets: dict[tuple[Binding, ...], Handle] = {}
        self._pools = Memo(_pool)
        self._pooled: defaultdict[Handle, list[Sequence[tuple[Const, ...]]]] = defaultdict(list)

    def set_layout(self, bound: Sequence[Binding]) -> Handle:
        type = "VkDescriptorSetLayoutBinding"
        entries = (
            struct(
                type,
                binding=number,
                descriptorType=_descriptor_type(binding),
                descriptorCount=1,
                stageFlags=stage_bits(suffix for suffix, stage in STAGES.items() if stage == binding.stage),
                pImmutableSamplers=array("VkSampler", filter(None, [self._ycbcr_sampler(binding)])),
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

    def _ycbcr_sampler(self, binding: Binding) -> Handle | None:
        if binding.role != Role.SAMPLED or not is_ycbcr(format := view_format(self._objects.path, binding)):
            return None
        return self._objects.ycbcr_sampler(format)

    def _texel_buffer(self, binding: Binding, part: BufferRange) -> Handle:
        objects, format = self._objects, view_format(self._objects.path, binding)
        usage = objects.usages.of_buffer(part.name)  # a view's format must suit all of it
        objects.needs |= {(format, name) for name in _TEXEL_USAGES if usage & BufferUsage[name]}
        objects.needs |= {(format, "STORAGE_TEXEL_BUFFER_ATOMIC")} if binding.role == Role.ATOMIC else set()
        description = info(
            "VkBufferViewCreateInfo",
            buffer=objects.resource(part.name),
            format=format,
            offset=part.offset,
            range=part.size - part.size % facts(format).block_bytes or part.size,
        )
        return objects.described("VkBufferView", "buffer view", description, part.name)

    def _descriptor(self, binding: Binding) -> _Descriptor:
        part, objects, type = binding.part, self._objects, _descriptor_type(binding)
        if isinstance(part, BufferRange) and type in _PLAIN_BUFFERS:  # a large frame has one for each draw
            held = objects.resource(part.name)
            plain = ("type", type), ("buffer", held), ("offset", part.offset), ("range", part.size)
            return _Descriptor(Struct("Descriptor", plain), held.per_frame, 0, (type,))
        fields: dict[str, Value] = {}
        count = 1
        if not isinstance(part, BufferRange):
            format, sampler = view_format(objects.path, binding), self._ycbcr_sampler(binding)
            if sampler:
                count = _YCBCR_DESCRIPTORS
            elif binding.role == Role.SAMPLED:
                filtered = is_color(format) and not is_integer(format)
                objects.needs |= {(format, LINEAR)} if filtered else set()
                sampler = self._samplers["LINEAR" if filtered else "NEAREST"]
            elif binding.role == Role.ATOMIC:
                objects.needs.add((format, "STORAGE_IMAGE_ATOMIC"))
            name, held = "imageView", objects.view(part, format=binding.format)
            fields = {"imageLayout": binding.layout, "sampler": sampler}
        elif binding.role == Role.ACCELERATION_STRUCTURE:
            name, held = "structure", self._structures.handle(part)
        else:
            name, held = "bufferView", self._texel_buffer(binding, part)
        value = struct("Descriptor", type=type, **{name: held}, **fields)
        return _Descriptor(value, held.per_frame, held.per_image, (type,) * count)

    def descriptor_set(self, bound: tuple[Binding, ...], layout: Handle) -> Handle:
        if (handle := self._sets.get(bound)) is None:
            values, per_frame, per_image, taken = zip(*map(self._descriptors.__getitem__, bound), strict=True)
            pool = self._pools[any(per_frame), one_image(per_image)]
            name = self._objects.numbered("set")
            handle = self._sets[bound] = Handle("VkDescriptorSet", name, pool.per_frame, pool.per_image)
            self._pooled[pool].append(taken)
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
            counts = Counter(chain.from_iterable(chain.from_iterable(sets)))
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
            "VkPipelineShaderStageCreateInfo", stage=stage_bits([shader.stage]), module=module, pName="main"
        )

    def compute(self, launch: Launch, layout: Handle) -> Handle:
        description = info("VkComputePipelineCreateInfo", stage=self._stage(launch.shaders[0]), layout=layout)
        return self._objects.lasting("VkPipeline", "pipeline", description, "vkCreateComputePipelines")

    def ray_tracing(self, launch: Launch, layout: Handle) -> Handle:
        """Each shader is a group of its own, in their order."""
        type, groups = "VkRayTracingShaderGroupCreateInfoKHR", []
        for number, shader in enumerate(launch.shaders):
            used = (
                ("closestHit", "TRIANGLES_HIT_GROUP") if shader.stage == "rchit" else ("general", "GENERAL")
            )
            members: dict[str, Value] = {
                f"{name}Shader": number if name == used[0] else const("VK_SHADER_UNUSED_KHR")
                for name in ("general", "closestHit", "anyHit", "intersection")
            }
            groups.append(
                info(type, type=const(f"VK_RAY_TRACING_SHADER_GROUP_TYPE_{used[1]}_KHR"), **members)
            )
        stages = map(self._stage, launch.shaders)
        description = info(
            "VkRayTracingPipelineCreateInfoKHR",
            **counted("stageCount", "pStages", "VkPipelineShaderStageCreateInfo", stages),
            **counted("groupCount", "pGroups", type, groups),
            maxPipelineRayRecursionDepth=1,
            layout=layout,
        )
        return self._objects.lasting("VkPipeline", "pipeline", description, "vkCreateRayTracingPipelinesKHR")

    def _primitives(self, draw: Drawn, launch: Launch) -> dict[str, Value]:
        """The state that makes them from vertices."""
        if not isinstance(draw, Draw):
            return {}
        later = {shader.stage for shader in launch.shaders} & {"tesc", "geom"}
        self._objects.features |= (
            {"shaderTessellationAndGeometryPointSize"} if later and launch.points else set()
        )
        kind = "PATCH" if "tesc" in later else "POINT" if launch.points else "TRIANGLE"
        topology = const(f"VK_PRIMITIVE_TOPOLOGY_{kind}_LIST")
        patches = info("VkPipelineTessellationStateCreateInfo", patchControlPoints=1 if launch.points else 3)
        return {
            "pVertexInputState": _vertex_input(self._objects.path, draw),
            "pInputAssemblyState": info("VkPipelineInputAssemblyStateCreateInfo", topology=topology),
            "pTessellationState": patches if "tesc" in later else None,
        }

    def graphics(
        self, placed: Placed, draw: Drawn, bound: Sequence[Binding], launch: Launch, layout: Handle
    ) -> Handle:
        inside, phase, path = placed.inside, placed.phase, self._objects.path
        assert inside and phase

        first = next(filter(None, (*phase.color, phase.depth, phase.stencil)), None)
        samples = image_of(path, inside.slots[first.slot].part.name).samples if first else 1
        colors = [inside.slots[each.slot].format for each in phase.color]
        states = [
            (blends and not is_integer(color), writes)
            for color, (blends, writes) in zip(
                colors, color_states(inside, placed.subpass, draw), strict=True
            )
        ]
        self._objects.needs |= {
            (c, "COLOR_ATTACHMENT_BLEND") for c, s in zip(colors, states, strict=True) if s[0]
        }
        target = pipeline_target(self._objects, placed, bound)
        dynamic = const("VK_DYNAMIC_STATE_VIEWPORT"), const("VK_DYNAMIC_STATE_SCISSOR")
        description = info(
            "VkGraphicsPipelineCreateInfo",
            pNext=target.pop("pNext", None),
            **counted(
                "stageCount", "pStages", "VkPipelineShaderStageCreateInfo", map(self._stage, launch.shaders)
            ),
            **self._primitives(draw, launch),
            pViewportState=info("VkPipelineViewportStateCreateInfo", viewportCount=1, scissorCount=1),
            pRasterizationState=info("VkPipelineRasterizationStateCreateInfo", lineWidth=1.0),
            pMultisampleState=info(
                "VkPipelineMultisampleStateCreateInfo", rasterizationSamples=sample_count(samples)
            ),
            pDepthStencilState=_tests(phase.depth and draw.depth, phase.stencil and draw.stencil),
            pColorBlendState=_blending(states),
            pDynamicState=info(
                "VkPipelineDynamicStateCreateInfo",
                **counted("dynamicStateCount", "pDynamicStates", "VkDynamicState", dynamic),
            ),
            layout=layout,
            **target,
        )
        return self._objects.lasting("VkPipeline", "pipeline", description, "vkCreateGraphicsPipelines")


def _vertex_input(path: Path, draw: Draw) -> Struct:
    """With `strides`, a generated shader takes one byte of a vertex: that asks for no alignment."""
    own = "R32G32B32A32_SFLOAT" if draw.vertex.shader else "R8_UINT" if draw.strides else "R32G32B32A32_UINT"
    each, format, rate = range(len(draw.vertex_buffer)), Format[own], const("VK_VERTEX_INPUT_RATE_INSTANCE")
    binding, attribute = "VkVertexInputBindingDescription", "VkVertexInputAttributeDescription"
    bindings = (
        struct(binding, binding=k, stride=stride, inputRate=rate if by_instance else None)
        for k, (stride, by_instance) in enumerate(vertex_rates(path, draw))
    )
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


def _blending(targets: Sequence[tuple[bool, bool]]) -> Struct:
    """Each target as whether it blends, and whether it is written."""
    type = "VkPipelineColorBlendAttachmentState"
    over: dict[str, Value] = {
        "blendEnable": True,
        "srcColorBlendFactor": const("VK_BLEND_FACTOR_SRC_ALPHA"),
        "dstColorBlendFactor": const("VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA"),
        "srcAlphaBlendFactor": const("VK_BLEND_FACTOR_ONE"),
        "dstAlphaBlendFactor": const("VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA"),
    }
    mask = const(*(f"VK_COLOR_COMPONENT_{channel}_BIT" for channel in "RGBA"))
    states = (
        struct(type, **(over if blends else {}), colorWriteMask=mask if writes else const())
        for blends, writes in targets
    )
    return info(
        "VkPipelineColorBlendStateCreateInfo", **counted("attachmentCount", "pAttachments", type, states)
    )
