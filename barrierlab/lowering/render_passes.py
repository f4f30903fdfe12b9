"""Render pass objects, made through the legacy call or through vkCreateRenderPass2."""

from collections.abc import Iterable

from barrierlab.analysis.compile.passes import Bound, Pass, Phase, Slot
from barrierlab.lowering.barriers import dependency_flags, mask_fields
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
from barrierlab.spec.enums import LoadOp, StoreOp

_REFERENCE = "VkAttachmentReference"


def attachment_op(op: LoadOp | StoreOp | None) -> Const:
    return const(f"VK_ATTACHMENT_{'LOAD' if isinstance(op, LoadOp) else 'STORE'}_OP_{op}")


class _Describer:
    def __init__(self, path: Path, inside: Pass) -> None:
        self._path, self._inside = path, inside
        self._legacy = is_legacy(path, inside.begin)
        self.suffix = "" if self._legacy else "2"

    def _struct(self, type: str, **fields: Value) -> Struct:
        return (struct if self._legacy else info)(type + self.suffix, **fields)

    def _counted(self, count: str, pointer: str, type: str, items: Iterable[Struct]) -> dict[str, Value]:
        return counted(count, pointer, type + self.suffix, items)

    def _attachment(self, slot: Slot) -> Struct:
        image = image_of(self._path, slot.part.name)
        return self._struct(
            "VkAttachmentDescription",
            format=image.format,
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
        return self._struct(_REFERENCE, attachment=bound.slot, layout=bound.layout, aspectMask=mask)

    def _subpass(self, index: int, phase: Phase) -> Struct:
        def passes_through(slot: int) -> bool:
            users = self._inside.users(slot)
            return bool(users) and users[0] < index < users[-1] and index not in users

        targets, tested = dict(phase.resolve), phase.depth or phase.stencil
        resolves = (self._reference(targets.get(bound)) for bound in phase.color if targets)
        preserved = filter(passes_through, range(len(self._inside.slots)))
        return self._struct(
            "VkSubpassDescription",
            pipelineBindPoint=const("VK_PIPELINE_BIND_POINT_GRAPHICS"),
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

        masks = mask_fields(dependency, self._legacy)
        stages = {"srcStageMask": Legacy(dependency.src_stage), "dstStageMask": Legacy(dependency.dst_stage)}
        return self._struct(
            "VkSubpassDependency",
            pNext=None if self._legacy else info("VkMemoryBarrier2", **masks),
            srcSubpass=subpass(dependency.src),
            dstSubpass=subpass(dependency.dst),
            **({**stages, **masks} if self._legacy else {}),
            dependencyFlags=dependency_flags(True) if dependency.by_region else None,
        )

    def whole(self) -> Struct:
        inside = self._inside
        subpasses = (self._subpass(index, phase) for index, phase in enumerate(inside.phases))
        return info(
            "VkRenderPassCreateInfo" + self.suffix,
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
