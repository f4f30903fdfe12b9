"""Beginning and ending passes, clearing their attachments, and what their pipelines must say of them."""

from collections.abc import Iterable, Iterator, Sequence

from barrierlab.analysis.compile.accesses import Binding
from barrierlab.analysis.compile.attachments import cleared_box
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.passes import Bound, Pass, Slot, names
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.render_passes import attachment_op, rate_texel_size, render_pass, resolve_mode
from barrierlab.lowering.transfers import clear_value, color_value, depth_value
from barrierlab.lowering.values import (
    Array,
    Call,
    Handle,
    Struct,
    Value,
    command,
    const,
    counted,
    flags,
    info,
    struct,
)
from barrierlab.path import steps as ops
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.passes import ClearAttachments
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import Box
from barrierlab.spec.enums import Aspect, LoadOp
from barrierlab.spec.tables import Format

CLEAR_COLOR = (0.055, 0.065, 0.1, 1.0)
_INLINE = const("VK_SUBPASS_CONTENTS_INLINE")


def _clear_value(slot: Slot) -> Struct:
    if slot.kind != Aspect.COLOR:
        return struct("VkClearValue", depthStencil=depth_value(1.0, 0))
    return struct("VkClearValue", color=color_value(slot.format, CLEAR_COLOR, 0))


def _rectangle(box: Box) -> Struct:
    offset = struct("VkOffset2D", x=box.x, y=box.y) if box.x or box.y else None
    return struct("VkRect2D", offset=offset, extent=struct("VkExtent2D", width=box.width, height=box.height))


def _view(objects: Objects, slot: Slot) -> Handle:
    return objects.view(slot.part, attachment=True, format=slot.format)


def _attachment(objects: Objects, inside: Pass, bound: Bound | None) -> Struct | None:
    if bound is None:
        return None
    slot = inside.slots[bound.slot]
    resolve: dict[str, Value] = {}
    if target := dict(inside.phases[0].resolve).get(bound):
        resolve = {
            "resolveMode": resolve_mode(slot),
            "resolveImageView": _view(objects, inside.slots[target.slot]),
            "resolveImageLayout": target.layout,
        }
    return info(
        "VkRenderingAttachmentInfo",
        pNext=info("VkAttachmentFeedbackLoopInfoEXT", feedbackLoopEnable=True)
        if slot.feedback_loop
        else None,
        imageView=_view(objects, slot),
        imageLayout=bound.layout,
        **resolve,
        loadOp=attachment_op(slot.load),
        storeOp=attachment_op(slot.store),
        clearValue=_clear_value(slot) if slot.load == LoadOp.CLEAR else None,
    )


def _rates(objects: Objects, inside: Pass) -> Struct | None:
    phase, chain = inside.phases[0], None
    if bound := phase.density_map:
        view = _view(objects, inside.slots[bound.slot])
        chain = info(
            "VkRenderingFragmentDensityMapAttachmentInfoEXT", imageView=view, imageLayout=bound.layout
        )
    if bound := phase.shading_rate:
        chain = info(
            "VkRenderingFragmentShadingRateAttachmentInfoKHR",
            pNext=chain,
            imageView=_view(objects, inside.slots[bound.slot]),
            imageLayout=bound.layout,
            shadingRateAttachmentTexelSize=rate_texel_size(objects.path, inside, bound),
        )
    return chain


def _rendering_info(objects: Objects, inside: Pass, begin: ops.BeginRendering) -> Struct:
    phase = inside.phases[0]
    colors = (_attachment(objects, inside, bound) for bound in phase.color)
    pauses = ["VK_RENDERING_SUSPENDING_BIT"] * begin.suspend + ["VK_RENDERING_RESUMING_BIT"] * begin.resume
    return info(
        "VkRenderingInfo",
        pNext=_rates(objects, inside),
        flags=const(*pauses) if pauses else None,
        renderArea=_rectangle(inside.box),
        layerCount=1 if phase.view_mask else inside.layers,
        viewMask=phase.view_mask or None,
        **counted("colorAttachmentCount", "pColorAttachments", "VkRenderingAttachmentInfo", colors),
        pDepthAttachment=_attachment(objects, inside, phase.depth),
        pStencilAttachment=_attachment(objects, inside, phase.stencil),
    )


def _begin_info(objects: Objects, inside: Pass) -> Struct:
    handle = render_pass(objects, inside)
    views = (_view(objects, slot) for slot in inside.slots)
    framebuffer = info(
        "VkFramebufferCreateInfo",
        renderPass=handle,
        **counted("attachmentCount", "pAttachments", "VkImageView", views),
        width=inside.box.x + inside.box.width,
        height=inside.box.y + inside.box.height,
        layers=1 if inside.view_mask else inside.layers,
    )
    clears = any(LoadOp.CLEAR in (slot.load, slot.stencil_load) for slot in inside.slots)
    values = (_clear_value(slot) for slot in inside.slots if clears)
    return info(
        "VkRenderPassBeginInfo",
        renderPass=handle,
        framebuffer=objects.described("VkFramebuffer", "framebuffer", framebuffer),
        renderArea=_rectangle(inside.box),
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
    elif isinstance(step, ops.BeginRendering):
        yield command("vkCmdBeginRendering", pRenderingInfo=_rendering_info(objects, inside, step))
    else:
        yield command("vkCmdEndRendering")
    # With multiview, no state outlasts the start of a subpass.
    if step is inside.begin or (inside.view_mask and isinstance(step, ops.NextSubpass)):
        sides = {side: float(n) for side, n in inside.box._asdict().items() if n}
        viewports = Array("VkViewport", (struct("VkViewport", **sides, maxDepth=1.0),))
        scissors = Array("VkRect2D", (_rectangle(inside.box),))
        yield command("vkCmdSetViewport", firstViewport=0, viewportCount=1, pViewports=viewports)
        yield command("vkCmdSetScissor", firstScissor=0, scissorCount=1, pScissors=scissors)


def clear_attachments(
    values: Iterable[tuple[Aspect, int, Struct]], box: Box, layer: int, layers: int
) -> Call:
    """Each value comes with its aspect and, for a colour, its attachment's index."""
    attachments = (
        struct(
            "VkClearAttachment",
            aspectMask=flags(aspect),
            colorAttachment=index,
            clearValue=struct(
                "VkClearValue", **{"color" if aspect == Aspect.COLOR else "depthStencil": value}
            ),
        )
        for aspect, index, value in values
    )
    rect = struct("VkClearRect", rect=_rectangle(box), baseArrayLayer=layer or None, layerCount=layers)
    return command(
        "vkCmdClearAttachments",
        **counted("attachmentCount", "pAttachments", "VkClearAttachment", attachments),
        **counted("rectCount", "pRects", rect.type, [rect]),
    )


def lower_clear_attachments(objects: Objects, placed: Placed, found: Accesses) -> Iterator[Call]:
    step, inside, phase = placed.step, placed.inside, placed.phase
    assert isinstance(step, ClearAttachments) and inside and phase
    named = [
        (n, b)
        for n, b in enumerate(phase.color)
        if any(names(r, inside.slots[b.slot].part) for r in step.color)
    ]
    values = [
        (
            Aspect.COLOR,
            n,
            clear_value(objects.path, inside.slots[b.slot].part._replace(aspects=Aspect.COLOR), step.value),
        )
        for n, b in named
    ]
    for wanted, bound, aspect in (
        (step.depth, phase.depth, Aspect.DEPTH),
        (step.stencil, phase.stencil, Aspect.STENCIL),
    ):
        if wanted and bound:
            values.append((aspect, 0, clear_value(objects.path, inside.slots[bound.slot].part, step.value)))
    layers = step.layers or (1 if phase.view_mask or step.layer is not None else inside.layers)
    if values and (cleared := step.drawing().cleared):
        yield clear_attachments(values, cleared_box(inside.box, cleared), step.layer or 0, layers)


def _tested_inputs(placed: Placed, bound: Sequence[Binding]) -> dict[str, Value]:
    """In dynamic rendering, depth and stencil have an input attachment index only if they are given one."""
    inside, phase = placed.inside, placed.phase
    if not (inside and phase and inside.dynamic):
        return {}
    read = {binding.slot for binding in bound if binding.role == Role.INPUT}
    return {
        f"p{aspect}InputAttachmentIndex": Array("uint32_t", (inside.input_index(0, each.slot),))
        for aspect, each in (("Depth", phase.depth), ("Stencil", phase.stencil))
        if each and each.slot in read
    }


def _input_indices(placed: Placed, tested: dict[str, Value]) -> Struct:
    assert placed.phase
    colors = counted(
        "colorAttachmentCount", "pColorAttachmentInputIndices", "uint32_t", range(len(placed.phase.color))
    )
    return info("VkRenderingInputAttachmentIndexInfoKHR", **colors, **tested)


def around_draw(placed: Placed, bound: Sequence[Binding]) -> tuple[list[Call], list[Call]]:
    """The calls before and after a draw that reads depth or stencil locally."""
    if not (tested := _tested_inputs(placed, bound)):
        return [], []
    before, after = (
        command(
            "vkCmdSetRenderingInputAttachmentIndicesKHR",
            pInputAttachmentIndexInfo=_input_indices(placed, each),
        )
        for each in (tested, {})
    )
    return [before], [after]


def pipeline_target(objects: Objects, placed: Placed, bound: Sequence[Binding]) -> dict[str, Value]:
    """The fields of a VkGraphicsPipelineCreateInfo that tie it to its subpass."""
    inside, phase = placed.inside, placed.phase
    assert inside and phase

    def format(each: Bound | None) -> Format | None:
        return each and inside.slots[each.slot].format

    wanted = {
        "COLOR_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT": any(map(inside.loops, phase.color)),
        "DEPTH_STENCIL_ATTACHMENT_FEEDBACK_LOOP_BIT_EXT": any(
            b and inside.loops(b) for b in (phase.depth, phase.stencil)
        ),
        "RENDERING_FRAGMENT_SHADING_RATE_ATTACHMENT_BIT_KHR": inside.dynamic and phase.shading_rate,
        "RENDERING_FRAGMENT_DENSITY_MAP_ATTACHMENT_BIT_EXT": inside.dynamic and phase.density_map,
    }
    bits = [f"VK_PIPELINE_CREATE_{name}" for name, is_wanted in wanted.items() if is_wanted]
    fields: dict[str, Value] = {"flags": const(*bits)} if bits else {}
    if not inside.dynamic:
        return {**fields, "renderPass": render_pass(objects, inside), "subpass": placed.subpass}
    tested = _tested_inputs(placed, bound)
    rendering = info(
        "VkPipelineRenderingCreateInfo",
        pNext=_input_indices(placed, tested) if tested else None,
        viewMask=phase.view_mask or None,
        **counted("colorAttachmentCount", "pColorAttachmentFormats", "VkFormat", map(format, phase.color)),
        depthAttachmentFormat=format(phase.depth),
        stencilAttachmentFormat=format(phase.stencil),
    )
    return {"pNext": rendering, **fields}
