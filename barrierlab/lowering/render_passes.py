"""Render pass objects, made through the legacy call or through vkCreateRenderPass2."""

from collections.abc import Iterable

from barrierlab.analysis.compile.passes import Bound, Pass, Phase, Slot
from barrierlab.lowering.barriers import mask_fields
from barrierlab.lowering.images import sample_count
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.values import (
    Const,
    Handle,
    Legacy,
    Struct,
    Value,
    array,
    const,
    counted,
    flags,
    info,
    struct,
)
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import image_of
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import is_integer

_REFERENCE = "VkAttachmentReference"
_FLAGS = {
    "by_region": "BY_REGION_BIT",
    "view_local": "VIEW_LOCAL_BIT",
    "feedback_loop": "FEEDBACK_LOOP_BIT_EXT",
}


def attachment_op(op: LoadOp | StoreOp | None) -> Const:
    if isinstance(op, LoadOp):
        return const(f"VK_ATTACHMENT_LOAD_OP_{op}{'_KHR' * (op == LoadOp.NONE)}")
    return const(f"VK_ATTACHMENT_STORE_OP_{op}")


def resolve_mode(source: Slot) -> Const:
    averages = source.kind == Aspect.COLOR and not is_integer(source.format)
    return const(f"VK_RESOLVE_MODE_{'AVERAGE' if averages else 'SAMPLE_ZERO'}_BIT")


def rate_texel_size(path: Path, inside: Pass, bound: Bound) -> Struct:
    """The least power of two with which a shading rate attachment covers the render area."""
    part, (x, y, width, height) = inside.slots[bound.slot].part, inside.box
    texels = image_of(path, part.name).mip_extent(part.mip)
    side = 1 << max((x + width - 1) // texels[0], (y + height - 1) // texels[1]).bit_length()
    return struct("VkExtent2D", width=side, height=side)


class _Describer:
    def __init__(self, path: Path, inside: Pass) -> None:
        self._path, self._inside = path, inside
        self._legacy_masks = is_legacy(path, inside.begin)
        self._legacy = self._legacy_masks and not inside.needs_second_version
        self.suffix = "" if self._legacy else "2"

    def _struct(self, type: str, **fields: Value) -> Struct:
        return (struct if self._legacy else info)(type + self.suffix, **fields)

    def _counted(self, count: str, pointer: str, type: str, items: Iterable[Struct]) -> dict[str, Value]:
        return counted(count, pointer, type + self.suffix, items)

    def _attachment(self, slot: Slot) -> Struct:
        image, stencil = image_of(self._path, slot.part.name), None
        if layouts := slot.stencil_layouts:
            type = "VkAttachmentDescriptionStencilLayout"
            stencil = info(type, stencilInitialLayout=layouts[0], stencilFinalLayout=layouts[1])
        return self._struct(
            "VkAttachmentDescription",
            pNext=stencil,
            flags=const("VK_ATTACHMENT_DESCRIPTION_MAY_ALIAS_BIT") if slot.may_alias else None,
            format=slot.format,
            samples=sample_count(image.samples),
            loadOp=attachment_op(slot.load),
            storeOp=attachment_op(slot.store),
            stencilLoadOp=attachment_op(slot.stencil_load),
            stencilStoreOp=attachment_op(slot.stencil_store),
            initialLayout=slot.initial_layout,
            finalLayout=slot.final_layout,
        )

    def _reference(self, bound: Bound | None, is_input: bool = False) -> Struct:
        if bound is None:
            return self._struct(_REFERENCE, attachment=const("VK_ATTACHMENT_UNUSED"))
        mask = flags(self._inside.slots[bound.slot].part.aspects) if is_input and not self._legacy else None
        own = bound.stencil_layout
        stencil = info("VkAttachmentReferenceStencilLayout", stencilLayout=own) if own else None
        return self._struct(
            _REFERENCE, pNext=stencil, attachment=bound.slot, layout=bound.layout, aspectMask=mask
        )

    def _subpass_chain(self, phase: Phase) -> Struct | None:
        tested, chain = phase.depth or phase.stencil, None
        if tested and (target := dict(phase.resolve).get(tested)):
            resolved = self._inside.slots[target.slot].part.aspects & ~phase.unresolved
            mode = resolve_mode(self._inside.slots[tested.slot])
            chain = info(
                "VkSubpassDescriptionDepthStencilResolve",
                depthResolveMode=mode if resolved & Aspect.DEPTH else None,
                stencilResolveMode=mode if resolved & Aspect.STENCIL else None,
                pDepthStencilResolveAttachment=self._reference(target),
            )
        if phase.shading_rate:
            chain = info(
                "VkFragmentShadingRateAttachmentInfoKHR",
                pNext=chain,
                pFragmentShadingRateAttachment=self._reference(phase.shading_rate),
                shadingRateAttachmentTexelSize=rate_texel_size(self._path, self._inside, phase.shading_rate),
            )
        return chain

    def _subpass(self, index: int, phase: Phase) -> Struct:
        targets, tested = dict(phase.resolve), phase.depth or phase.stencil
        resolves = map(self._reference, map(targets.get, phase.color) if targets.keys() & phase.color else ())
        preserved = self._inside.preserved(index)
        return self._struct(
            "VkSubpassDescription",
            pNext=self._subpass_chain(phase),
            pipelineBindPoint=const("VK_PIPELINE_BIND_POINT_GRAPHICS"),
            viewMask=None if self._legacy else phase.view_mask or None,
            **self._counted(
                "inputAttachmentCount",
                "pInputAttachments",
                _REFERENCE,
                (self._reference(b, True) for b in phase.input),
            ),
            **self._counted(
                "colorAttachmentCount", "pColorAttachments", _REFERENCE, map(self._reference, phase.color)
            ),
            pResolveAttachments=array(_REFERENCE + self.suffix, resolves),
            pDepthStencilAttachment=self._reference(tested) if tested else None,
            **counted("preserveAttachmentCount", "pPreserveAttachments", "uint32_t", preserved),
        )

    def _dependency(self, dependency: SubpassDependency) -> Struct:
        def subpass(index: int | str) -> Value:
            return const("VK_SUBPASS_EXTERNAL") if index == "external" else index

        legacy = self._legacy_masks
        masks = mask_fields(dependency, legacy)
        stages = {"srcStageMask": Legacy(dependency.src_stage), "dstStageMask": Legacy(dependency.dst_stage)}
        bits = [f"VK_DEPENDENCY_{bit}" for field, bit in _FLAGS.items() if getattr(dependency, field)]
        return self._struct(
            "VkSubpassDependency",
            pNext=None if legacy else info("VkMemoryBarrier2", **masks),
            srcSubpass=subpass(dependency.src),
            dstSubpass=subpass(dependency.dst),
            **({**stages, **masks} if legacy else {}),
            dependencyFlags=const(*bits) if bits else None,
            viewOffset=None if self._legacy else dependency.view_offset or None,
        )

    def _chain(self) -> Struct | None:
        inside, chain = self._inside, None
        if self._legacy and inside.view_mask:
            offsets = (dependency.view_offset for dependency in inside.dependencies)
            chain = info(
                "VkRenderPassMultiviewCreateInfo",
                **counted("subpassCount", "pViewMasks", "uint32_t", (p.view_mask for p in inside.phases)),
                **counted("dependencyCount", "pViewOffsets", "int32_t", offsets),
            )
        if bound := inside.phases[0].density_map:
            chain = info(
                "VkRenderPassFragmentDensityMapCreateInfoEXT",
                pNext=chain,
                fragmentDensityMapAttachment=struct(_REFERENCE, attachment=bound.slot, layout=bound.layout),
            )
        return chain

    def whole(self) -> Struct:
        inside = self._inside
        subpasses = (self._subpass(index, phase) for index, phase in enumerate(inside.phases))
        return info(
            "VkRenderPassCreateInfo" + self.suffix,
            pNext=self._chain(),
            **self._counted(
                "attachmentCount",
                "pAttachments",
                "VkAttachmentDescription",
                map(self._attachment, inside.slots),
            ),
            **self._counted("subpassCount", "pSubpasses", "VkSubpassDescription", subpasses),
            **self._counted(
                "dependencyCount",
                "pDependencies",
                "VkSubpassDependency",
                map(self._dependency, inside.dependencies),
            ),
        )


def render_pass(objects: Objects, inside: Pass) -> Handle:
    describer = _Describer(objects.path, inside)
    return objects.lasting(
        "VkRenderPass", "render pass", describer.whole(), "vkCreateRenderPass" + describer.suffix
    )
