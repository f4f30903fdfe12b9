"""Beginning and ending passes: dynamic rendering, and render pass objects."""

from collections.abc import Iterator

from barrierlab.analysis.passes import Bound, Pass, Phase, Slot
from barrierlab.analysis.regions import image_of
from barrierlab.analysis.stream import Placed
from barrierlab.calls.barriers import dependency_flags, mask_fields
from barrierlab.calls.objects import Objects, sample_count
from barrierlab.calls.transfers import color_value, depth_value
from barrierlab.calls.values import (
    Array,
    Call,
    Const,
    Handle,
    Legacy,
    Struct,
    Value,
    array,
    call,
    const,
    counted,
    flags,
    info,
    struct,
)
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import Dependency
from barrierlab.spec.enums import Aspect, LoadOp, StoreOp
from barrierlab.spec.formats import is_integer

PASS_STEPS = ops.BeginRendering | ops.EndRendering | ops.BeginRenderPass | ops.NextSubpass | ops.EndRenderPass
CLEAR_COLOR = (0.055, 0.065, 0.1, 1.0)
_INLINE = const("VK_SUBPASS_CONTENTS_INLINE")


def _op(op: LoadOp | StoreOp | None) -> Const:
    return const(f"VK_ATTACHMENT_{'LOAD' if isinstance(op, LoadOp) else 'STORE'}_OP_{op}")


def _clear_value(path: Path, slot: Slot) -> Struct:
    if slot.part.aspects != Aspect.COLOR:
        return struct("VkClearValue", depthStencil=depth_value(1.0, 0))
    return struct("VkClearValue", color=color_value(image_of(path, slot.part.name).format, CLEAR_COLOR, 0))


def _area(inside: Pass) -> Struct:
    return struct("VkRect2D", extent=struct("VkExtent2D", width=inside.area[0], height=inside.area[1]))


def _attachment(objects: Objects, inside: Pass, bound: Bound | None) -> Struct | None:
    if bound is None:
        return None
    slot, resolve = inside.slots[bound.slot], {}
    if target := dict(inside.phases[0].resolve).get(bound):
        format = image_of(objects.path, slot.part.name).format
        mode = "AVERAGE" if slot.part.aspects == Aspect.COLOR and not is_integer(format) else "SAMPLE_ZERO"
        resolve = {
            "resolveMode": const(f"VK_RESOLVE_MODE_{mode}_BIT"),
            "resolveImageView": objects.view(inside.slots[target.slot].part, attachment=True),
            "resolveImageLayout": target.layout,
        }
    return info(
        "VkRenderingAttachmentInfo",
        imageView=objects.view(slot.part, attachment=True),
        imageLayout=bound.layout,
        **resolve,  # type: ignore[arg-type]
        loadOp=_op(slot.load),
        storeOp=_op(slot.store),
        clearValue=_clear_value(objects.path, slot) if slot.load == LoadOp.CLEAR else None,
    )


def _rendering_info(objects: Objects, inside: Pass) -> Struct:
    phase = inside.phases[0]
    colors = (_attachment(objects, inside, bound) for bound in phase.color)
    return info(
        "VkRenderingInfo",
        renderArea=_area(inside),
        layerCount=inside.layers,
        **counted("colorAttachmentCount", "pColorAttachments", "VkRenderingAttachmentInfo", colors),
        pDepthAttachment=_attachment(objects, inside, phase.depth),
        pStencilAttachment=_attachment(objects, inside, phase.stencil),
    )


def _description(path: Path, slot: Slot) -> Struct:
    image = image_of(path, slot.part.name)
    return info(
        "VkAttachmentDescription2",
        format=image.format,
        samples=sample_count(image.samples),
        loadOp=_op(slot.load),
        storeOp=_op(slot.store),
        stencilLoadOp=_op(slot.stencil_load),
        stencilStoreOp=_op(slot.stencil_store),
        initialLayout=slot.initial_layout,
        finalLayout=slot.final_layout,
    )


def _subpass(inside: Pass, index: int, phase: Phase) -> Struct:
    type = "VkAttachmentReference2"

    def reference(bound: Bound | None, is_input: bool = False) -> Struct:
        if bound is None:
            return info(type, attachment=const("VK_ATTACHMENT_UNUSED"))
        mask = flags(inside.slots[bound.slot].part.aspects) if is_input else None
        return info(type, attachment=bound.slot, layout=bound.layout, aspectMask=mask)

    def passes_through(slot: int) -> bool:
        users = inside.users(slot)
        return bool(users) and users[0] < index < users[-1] and index not in users

    targets, tested = dict(phase.resolve), phase.depth or phase.stencil
    preserved = filter(passes_through, range(len(inside.slots)))
    return info(
        "VkSubpassDescription2",
        pipelineBindPoint=const("VK_PIPELINE_BIND_POINT_GRAPHICS"),
        **counted(
            "inputAttachmentCount", "pInputAttachments", type, (reference(b, True) for b in phase.input)
        ),
        **counted("colorAttachmentCount", "pColorAttachments", type, map(reference, phase.color)),
        pResolveAttachments=array(type, (reference(targets.get(b)) for b in phase.color))
        if targets
        else None,
        pDepthStencilAttachment=reference(tested) if tested else None,
        **counted("preserveAttachmentCount", "pPreserveAttachments", "uint32_t", preserved),
    )


def _dependency(dependency: Dependency, legacy: bool) -> Struct:
    def subpass(index: int | str) -> Value:
        return const("VK_SUBPASS_EXTERNAL") if index == "external" else index

    stages = {"srcStageMask": Legacy(dependency.src_stage), "dstStageMask": Legacy(dependency.dst_stage)}
    return info(
        "VkSubpassDependency2",
        pNext=None if legacy else info("VkMemoryBarrier2", **mask_fields(dependency)),
        srcSubpass=subpass(dependency.src),
        dstSubpass=subpass(dependency.dst),
        **({**stages, **mask_fields(dependency, legacy)} if legacy else {}),
        dependencyFlags=dependency_flags(True) if dependency.by_region else None,
    )


def render_pass(objects: Objects, inside: Pass) -> Handle:
    path, legacy = objects.path, is_legacy(objects.path, inside.begin)
    attachments = (_description(path, slot) for slot in inside.slots)
    subpasses = (_subpass(inside, index, phase) for index, phase in enumerate(inside.phases))
    dependencies = (_dependency(dependency, legacy) for dependency in inside.dependencies)
    description = info(
        "VkRenderPassCreateInfo2",
        **counted("attachmentCount", "pAttachments", "VkAttachmentDescription2", attachments),
        **counted("subpassCount", "pSubpasses", "VkSubpassDescription2", subpasses),
        **counted("dependencyCount", "pDependencies", "VkSubpassDependency2", dependencies),
    )
    return objects.lasting("VkRenderPass", "render pass", description, "vkCreateRenderPass2")


def _begin_info(objects: Objects, inside: Pass) -> Struct:
    handle = render_pass(objects, inside)
    views = (objects.view(slot.part, attachment=True) for slot in inside.slots)
    framebuffer = info(
        "VkFramebufferCreateInfo",
        renderPass=handle,
        **counted("attachmentCount", "pAttachments", "VkImageView", views),
        width=inside.area[0],
        height=inside.area[1],
        layers=inside.layers,
    )
    clears = any(LoadOp.CLEAR in (slot.load, slot.stencil_load) for slot in inside.slots)
    values = (_clear_value(objects.path, slot) for slot in inside.slots if clears)
    return info(
        "VkRenderPassBeginInfo",
        renderPass=handle,
        framebuffer=objects.described("VkFramebuffer", "framebuffer", framebuffer),
        renderArea=_area(inside),
        **counted("clearValueCount", "pClearValues", "VkClearValue", values),
    )


def lower_pass_step(objects: Objects, commands: Handle, placed: Placed) -> Iterator[Call]:
    step, inside = placed.step, placed.inside
    if isinstance(step, ops.NextSubpass):
        yield call("vkCmdNextSubpass", commandBuffer=commands, contents=_INLINE)
        return
    if isinstance(step, ops.EndRendering | ops.EndRenderPass):
        is_dynamic = isinstance(step, ops.EndRendering)
        yield call("vkCmdEndRendering" if is_dynamic else "vkCmdEndRenderPass", commandBuffer=commands)
        return
    assert inside
    if inside.dynamic:
        yield call(
            "vkCmdBeginRendering", commandBuffer=commands, pRenderingInfo=_rendering_info(objects, inside)
        )
    else:
        begin = _begin_info(objects, inside)
        yield call("vkCmdBeginRenderPass", commandBuffer=commands, pRenderPassBegin=begin, contents=_INLINE)
    viewport = struct("VkViewport", width=float(inside.area[0]), height=float(inside.area[1]), maxDepth=1.0)
    viewports, scissors = Array("VkViewport", (viewport,)), Array("VkRect2D", (_area(inside),))
    yield call(
        "vkCmdSetViewport", commandBuffer=commands, firstViewport=0, viewportCount=1, pViewports=viewports
    )
    yield call("vkCmdSetScissor", commandBuffer=commands, firstScissor=0, scissorCount=1, pScissors=scissors)
