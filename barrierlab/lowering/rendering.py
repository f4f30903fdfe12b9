"""Beginning and ending passes: dynamic rendering, and render pass objects."""

from collections.abc import Iterator

from barrierlab.analysis.compile.passes import Bound, Pass, Slot
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.render_passes import attachment_op, render_pass
from barrierlab.lowering.transfers import color_value, depth_value
from barrierlab.lowering.values import (
    Array,
    Call,
    Struct,
    Value,
    command,
    const,
    counted,
    info,
    struct,
)
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import image_of
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect, LoadOp
from barrierlab.spec.formats import is_integer

CLEAR_COLOR = (0.055, 0.065, 0.1, 1.0)
_INLINE = const("VK_SUBPASS_CONTENTS_INLINE")


def _clear_value(path: Path, slot: Slot) -> Struct:
    if slot.part.aspects != Aspect.COLOR:
        return struct("VkClearValue", depthStencil=depth_value(1.0, 0))
    return struct("VkClearValue", color=color_value(image_of(path, slot.part.name).format, CLEAR_COLOR, 0))


def _area(inside: Pass) -> Struct:
    return struct("VkRect2D", extent=struct("VkExtent2D", width=inside.area[0], height=inside.area[1]))


def _attachment(objects: Objects, inside: Pass, bound: Bound | None) -> Struct | None:
    if bound is None:
        return None
    slot = inside.slots[bound.slot]
    resolve: dict[str, Value] = {}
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
        **resolve,
        loadOp=attachment_op(slot.load),
        storeOp=attachment_op(slot.store),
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


def _object_step(objects: Objects, step: ops.Step, inside: Pass) -> Call:
    is_begin, is_end = step is inside.begin, isinstance(step, ops.EndRenderPass)
    function = "vkCmdBeginRenderPass" if is_begin else "vkCmdEndRenderPass" if is_end else "vkCmdNextSubpass"
    arguments: dict[str, Value] = {"pRenderPassBegin": _begin_info(objects, inside)} if is_begin else {}
    if is_legacy(objects.path, inside.begin):
        return command(function, **arguments, **({} if is_end else {"contents": _INLINE}))
    if not is_end:
        arguments["pSubpassBeginInfo"] = info("VkSubpassBeginInfo", contents=_INLINE)
    if not is_begin:
        arguments["pSubpassEndInfo"] = info("VkSubpassEndInfo")
    return command(f"{function}2", **arguments)


def lower_pass_step(objects: Objects, placed: Placed) -> Iterator[Call]:
    step, inside = placed.step, placed.inside
    assert inside
    if not inside.dynamic:
        yield _object_step(objects, step, inside)
    elif step is inside.begin:
        yield command("vkCmdBeginRendering", pRenderingInfo=_rendering_info(objects, inside))
    else:
        yield command(
            "vkCmdEndRendering",
        )
    if step is not inside.begin:
        return
    viewport = struct("VkViewport", width=float(inside.area[0]), height=float(inside.area[1]), maxDepth=1.0)
    viewports, scissors = Array("VkViewport", (viewport,)), Array("VkRect2D", (_area(inside),))
    yield command("vkCmdSetViewport", firstViewport=0, viewportCount=1, pViewports=viewports)
    yield command("vkCmdSetScissor", firstScissor=0, scissorCount=1, pScissors=scissors)
