"""Pipelines: their shaders' descriptor accesses, and the fixed state that decides other accesses."""

import pathlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from barrierlab.analysis import spirv
from barrierlab.importers import limits
from barrierlab.importers.capture.descriptors import SHADER_BITS, Descriptors, SetLayout
from barrierlab.importers.capture.records import Json, Record, bits_named, chained, each, mask, number

COLOR_BITS = bits_named(R=1, G=2, B=4, A=8)
# By shader stage bit: the SPIR-V execution model, for the stages whose entry points often share a module.
_MODELS = {0x1: 0, 0x2: 1, 0x4: 2, 0x8: 3, 0x10: 4, 0x20: 5}


@dataclass(eq=False)
class Shader:
    stage: int
    entry: str
    file: pathlib.Path | None

    @cached_property
    def reflection(self) -> spirv.Reflection | None:
        """Read only if the chosen frames use the shader."""
        try:
            if self.file and self.file.is_file() and self.file.stat().st_size <= limits.SHADER_BYTES:
                return spirv.inspect(self.file.read_bytes(), self.entry, _MODELS.get(self.stage))
        except (OSError, ValueError):
            pass  # the accesses are then assumed, and the import says so
        return None


@dataclass(eq=False)
class Pipeline:
    """`state` is keyed as the dynamic states are named, so that a command buffer's can replace it."""

    layout: list[SetLayout] = field(default_factory=list)
    shaders: list[Shader] = field(default_factory=list)
    state: dict[str, Json] = field(default_factory=dict)
    dynamic: set[str] = field(default_factory=set)


def vertex_input(bindings: Json, attributes: Json) -> dict[int, tuple[int, bool]]:
    """By each binding that an attribute reads: its stride, and whether it steps by instance."""
    read = {number(attribute["binding"]) for attribute in each(attributes)}
    found = {
        number(b["binding"]): (number(b["stride"]), "INSTANCE" in b["inputRate"]) for b in each(bindings)
    }
    return {binding: found[binding] for binding in sorted(read & found.keys())}


def stencil_writes(face: Json) -> bool:
    return any(not face[op].endswith("KEEP") for op in ("failOp", "passOp", "depthFailOp"))


def _fixed_state(info: Json) -> dict[str, Json]:
    state: dict[str, Json] = {}
    if inputs := info.get("pVertexInputState"):
        state["VERTEX_INPUT"] = vertex_input(
            inputs["pVertexBindingDescriptions"], inputs["pVertexAttributeDescriptions"]
        )
    if raster := info.get("pRasterizationState"):
        state["RASTERIZER_DISCARD_ENABLE"] = raster.get("rasterizerDiscardEnable")
    if tests := info.get("pDepthStencilState"):
        state["DEPTH_TEST_ENABLE"], state["DEPTH_WRITE_ENABLE"] = (
            tests["depthTestEnable"],
            tests["depthWriteEnable"],
        )
        if state.setdefault("STENCIL_TEST_ENABLE", tests.get("stencilTestEnable")) or "front" in tests:
            faces = tests["front"], tests["back"]
            state["STENCIL_OP"] = tuple(map(stencil_writes, faces))
            state["STENCIL_WRITE_MASK"] = tuple(bool(number(face["writeMask"])) for face in faces)
    if blending := info.get("pColorBlendState"):
        targets = each(blending["pAttachments"])
        state["COLOR_BLEND_ENABLE"] = bool(
            blending.get("logicOpEnable") or any(t["blendEnable"] for t in targets)
        )
        state["COLOR_WRITE_MASK"] = any(
            mask(target.get("colorWriteMask", 15), COLOR_BITS) for target in targets
        )
    return state


class Pipelines:
    def __init__(self, descriptors: Descriptors, folder: pathlib.Path | None, extracted: bool) -> None:
        """`folder` holds the capture's binaries: as gfxrecon-extract names them, or as the calls do."""
        self.pipelines: dict[int, Pipeline] = {}
        self._descriptors, self._folder, self._extracted = descriptors, folder, extracted
        self._modules: dict[int, pathlib.Path | None] = {}
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCreateShaderModule": self._module,
            "vkDestroyShaderModule": self._destroy,
            "vkDestroyPipeline": self._destroy,
            **{f"vkCreate{kind}Pipelines": self._create for kind in ("Graphics", "Compute", "RayTracing")},
        }

    def _module(self, call: Record) -> None:
        handle = number(call.args["pShaderModule"])
        name = f"sh{handle}" if self._extracted else call.args["pCreateInfo"].get("pCode")
        self._modules[handle] = None
        if self._folder and isinstance(name, str) and (self._extracted or name.endswith(".bin")):
            file = (self._folder / name.replace("\\", "/")).resolve()
            self._modules[handle] = file if file.is_relative_to(self._folder) else None

    def _destroy(self, call: Record) -> None:
        self._modules.pop(number(call.args.get("shaderModule")), None)
        self.pipelines.pop(number(call.args.get("pipeline")), None)

    def _create(self, call: Record) -> None:
        for handle, info in zip(each(call.args["pPipelines"]), each(call.args["pCreateInfos"]), strict=False):
            pipeline = Pipeline()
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
                file = self._modules.get(number(stage["module"]))
                pipeline.shaders.append(
                    Shader(mask(stage["stage"], SHADER_BITS), stage.get("pName", "main"), file)
                )
            pipeline.state |= _fixed_state(info)
            for name in each((info.get("pDynamicState") or {}).get("pDynamicStates")):
                pipeline.dynamic.add(name.removeprefix("VK_DYNAMIC_STATE_").removesuffix("_EXT"))
            self.pipelines[number(handle)] = pipeline
