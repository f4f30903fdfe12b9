"""Pipelines: their shaders' descriptor accesses, and the fixed state that decides other accesses."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from barrierlab.analysis.compile import spirv
from barrierlab.importers.capture.descriptors import SHADER_BITS, Descriptors, SetLayout
from barrierlab.importers.capture.origins import Origins
from barrierlab.importers.capture.records import Json, Record, bits_named, chained, each, loaded, mask, number

COLOR_BITS = bits_named(R=1, G=2, B=4, A=8)
# By shader stage bit: the SPIR-V execution model, for the stages whose entry points often share a module.
_MODELS = {
    0x1: 0,
    0x2: 1,
    0x4: 2,
    0x8: 3,
    0x10: 4,
    0x20: 5,
    **{0x100 << n: 5313 + m for n, m in enumerate((0, 2, 3, 4, 1, 5))},
}


@dataclass(eq=False)
class Shader:
    stage: int
    entry: str
    code: Json

    @cached_property
    def reflection(self) -> spirv.Reflection | None:
        """Read only if the chosen frames use the shader."""
        try:
            if code := loaded(self.code):
                return spirv.inspect(code, self.entry, _MODELS.get(self.stage))
        except (OSError, ValueError):
            pass  # the accesses are then assumed, and the import says so
        return None

    @cached_property
    def descriptors(self) -> list[spirv.Descriptor]:
        """Those through which it accesses memory."""
        declared = self.reflection.descriptors if self.reflection else ()
        return [d for d in declared if (d.reads or d.writes) and d.kind != spirv.DescriptorKind.SAMPLER]

    @cached_property
    def sets(self) -> list[int]:
        return sorted({used.set for used in self.descriptors})

    @cached_property
    def needs_only_its_sets(self) -> bool:
        """Whether they alone decide what it accesses, and no push constant, address or guess."""
        is_plain = self.reflection and not self.reflection.follows_addresses
        return bool(is_plain) and all(used.indices is None or used.elements for used in self.descriptors)

    @cached_property
    def origins(self) -> Origins:
        """Only of a shader that has a `reflection`."""
        module = spirv.Module(loaded(self.code))
        return Origins(module, module.entry(self.entry, _MODELS.get(self.stage)))


@dataclass(eq=False)
class Pipeline:
    """`state` is keyed as the dynamic states are named, so that a command buffer's can replace it."""

    handle: int = 0
    layout: list[SetLayout] = field(default_factory=list)
    shaders: list[Shader] = field(default_factory=list)
    state: dict[str, Json] = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)


class VertexBinding(NamedTuple):
    stride: int
    per_instance: bool
    is_divided: bool  # several instances may share an element


def vertex_input(bindings: Json, attributes: Json, has_divisors: bool = False) -> dict[int, VertexBinding]:
    """The bindings that an attribute reads."""
    read = {number(attribute["binding"]) for attribute in each(attributes)}
    found = {
        number(b["binding"]): VertexBinding(
            number(b["stride"]), "INSTANCE" in b["inputRate"], has_divisors or b.get("divisor", 1) != 1
        )
        for b in each(bindings)
    }
    return {binding: found[binding] for binding in sorted(read & found.keys())}


def stencil_writes(face: Json) -> bool:
    return any(not face[op].endswith("KEEP") for op in ("failOp", "passOp", "depthFailOp"))


def _fixed_state(info: Json) -> dict[str, Json]:
    state: dict[str, Json] = {}
    if inputs := info.get("pVertexInputState"):
        state["VERTEX_INPUT"] = vertex_input(
            inputs["pVertexBindingDescriptions"],
            inputs["pVertexAttributeDescriptions"],
            bool(inputs.get("pNext")),
        )
    if raster := info.get("pRasterizationState"):
        state["RASTERIZER_DISCARD_ENABLE"] = raster.get("rasterizerDiscardEnable")
    if tests := info.get("pDepthStencilState"):
        state["DEPTH_TEST_ENABLE"], state["DEPTH_WRITE_ENABLE"] = (
            tests["depthTestEnable"],
            tests["depthWriteEnable"],
        )
        state["DEPTH_COMPARE_OP"] = tests.get("depthCompareOp")
        state["DEPTH_BOUNDS_TEST_ENABLE"] = tests.get("depthBoundsTestEnable")
        if state.setdefault("STENCIL_TEST_ENABLE", tests.get("stencilTestEnable")) or "front" in tests:
            faces = tests["front"], tests["back"]
            state["STENCIL_OP"] = tuple(map(stencil_writes, faces))
            state["STENCIL_WRITE_MASK"] = tuple(bool(number(face["writeMask"])) for face in faces)
    if blending := info.get("pColorBlendState"):
        targets = dict(enumerate(each(blending["pAttachments"])))
        enables = (chained(blending, "PIPELINE_COLOR_WRITE_CREATE_INFO") or {}).get("pColorWriteEnables")
        state["LOGIC_OP_ENABLE"] = blending.get("logicOpEnable")
        state["COLOR_BLEND_ENABLE"] = {n: target["blendEnable"] for n, target in targets.items()}
        state["COLOR_WRITE_MASK"] = {n: target.get("colorWriteMask", 15) for n, target in targets.items()}
        state["COLOR_WRITE_ENABLE"] = dict(enumerate(each(enables)))
    return state


class Pipelines:
    def __init__(self, descriptors: Descriptors) -> None:
        self.pipelines: dict[int, Pipeline] = {}
        self.shader_objects: dict[int, Shader] = {}
        self._descriptors = descriptors
        self._modules: dict[int, tuple[Json, dict[tuple[int, str], Shader]]] = {}  # the code, and its shaders
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCreateShaderModule": self._module,
            "vkDestroyShaderModule": self._destroy,
            "vkDestroyPipeline": self._destroy,
            "vkCreateShaders": self._shader_objects,
            "vkDestroyShader": self._destroy,
            **{f"vkCreate{kind}Pipelines": self._create for kind in ("Graphics", "Compute", "RayTracing")},
        }

    def _module(self, call: Record) -> None:
        self._modules[number(call.args["pShaderModule"])] = call.args["pCreateInfo"].get("pCode"), {}

    def _shader_objects(self, call: Record) -> None:
        for handle, info in zip(each(call.args["pShaders"]), each(call.args["pCreateInfos"]), strict=False):
            self.shader_objects[number(handle)] = Shader(
                mask(info["stage"], SHADER_BITS), info.get("pName") or "main", info.get("pCode")
            )

    def _destroy(self, call: Record) -> None:
        self._modules.pop(number(call.args.get("shaderModule")), None)
        self.pipelines.pop(number(call.args.get("pipeline")), None)
        self.shader_objects.pop(number(call.args.get("shader")), None)

    def _create(self, call: Record) -> None:
        for handle, info in zip(each(call.args["pPipelines"]), each(call.args["pCreateInfos"]), strict=False):
            pipeline = Pipeline(number(handle))
            linked = info.get("pLibraryInfo") or chained(info, "PIPELINE_LIBRARY_CREATE_INFO") or {}
            for library in filter(
                None, (self.pipelines.get(number(h)) for h in each(linked.get("pLibraries")))
            ):
                pipeline.layout = library.layout or pipeline.layout
                pipeline.shaders = list(dict.fromkeys(pipeline.shaders + library.shaders))
                pipeline.state |= library.state
                pipeline.dynamic |= library.dynamic
            pipeline.layout = self._descriptors.pipeline_layouts.get(
                number(info.get("layout")), pipeline.layout
            )
            for stage in [info["stage"]] if "stage" in info else each(info.get("pStages")):
                inline = chained(stage, "SHADER_MODULE_CREATE_INFO") or {}
                code, made = self._modules.get(number(stage["module"])) or (inline.get("pCode"), {})
                key = mask(stage["stage"], SHADER_BITS), stage.get("pName", "main")
                pipeline.shaders.append(made.setdefault(key, Shader(*key, code)))
            pipeline.state |= _fixed_state(info)
            for name in each((info.get("pDynamicState") or {}).get("pDynamicStates")):
                pipeline.dynamic.add(name.removeprefix("VK_DYNAMIC_STATE_").removesuffix("_EXT"))
            self.pipelines[number(handle)] = pipeline
