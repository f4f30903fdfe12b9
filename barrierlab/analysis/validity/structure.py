"""Where a step may stand: in or outside a pass, on which queue family, and between acquire and present."""

from collections.abc import Iterator

from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.stream import Placed, rendering_info
from barrierlab.analysis.validity import masks, swapchains
from barrierlab.analysis.validity.legacy_passes import legacy_rule
from barrierlab.analysis.validity.log import Log, Problem
from barrierlab.path import steps as ops
from barrierlab.path.commands.generic import Command
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.spec.scopes import families_for
from barrierlab.spec.tables import COMMAND_QUEUES

_COMMANDS: dict[type[ops.Step], str] = {
    ops.BeginRendering: "vkCmdBeginRendering",
    ops.EndRendering: "vkCmdEndRendering",
}
_VERSIONED: dict[type[ops.Step], str] = {
    ops.Barrier: "vkCmdPipelineBarrier",
    ops.SetEvent: "vkCmdSetEvent",
    ops.WaitEvent: "vkCmdWaitEvents",
    ops.ResetEvent: "vkCmdResetEvent",
    ops.Submit: "vkQueueSubmit",
    ops.BeginRenderPass: "vkCmdBeginRenderPass",
    ops.NextSubpass: "vkCmdNextSubpass",
    ops.EndRenderPass: "vkCmdEndRenderPass",
}
_BEGINS = ops.BeginRendering | ops.BeginRenderPass
_ENDS = ops.EndRendering | ops.EndRenderPass
_EVENTS = ops.SetEvent | ops.WaitEvent | ops.ResetEvent


def command(path: Path, placed: Placed) -> str:
    """The Vulkan command of a submit or a recorded step, which is the first part of its VUIDs."""
    step = placed.step
    if isinstance(step, ops.Work):
        return step.command(path)
    if type(step) in _COMMANDS:
        return _COMMANDS[type(step)]
    begin = placed.inside.begin if placed.inside and isinstance(step, ops.NextSubpass | _ENDS) else step
    return _VERSIONED[type(step)] + ("" if is_legacy(path, begin) else "2")


def pass_rule(name: str, rule: str) -> str:
    """A render pass command's VUID, from the one that its second version has."""
    return f"{name}-{rule}" if name.endswith("2") else legacy_rule(f"{name}-{rule}")


def check(path: Path, stream: Stream, repeats: bool, log: Log) -> None:
    """`repeats` is false where nothing runs after the stream, which may then keep its acquired image."""
    open_pass: Pass | None = None
    for placed, _ in stream:
        step = placed.step
        if type(step) is ops.Barrier or not (step.recorded or type(step) is ops.Submit):
            continue
        if step.recorded and (placed.queue != ops.MAIN_QUEUE or step.anywhere):
            for problem in _on_queue(path, placed):
                log.add(step.id, problem)
        if (step.is_work and (step.anywhere or step.in_pass == bool(open_pass))) or placed.pauses:
            continue
        for problem in _in_pass(path, placed, open_pass, log):
            if isinstance(step, ops.Submit) and open_pass:
                log.add(open_pass.begin.id, problem)
            else:
                log.add(step.id, problem, open_pass.begin.id if open_pass else None)
        open_pass = None if isinstance(step, ops.Submit | _ENDS) else placed.inside
    _suspensions(path, stream, log)
    swapchains.check(path, stream, repeats, log)


# VUID-VkSubmitInfo2-commandBuffer-N, and VUID-VkSubmitInfo-pCommandBuffers-N.
_SUSPENSION_RULES = {"06192": "06193", "06010": "06014", "06011": "06015", "06012": "06016"}


def _suspensions(path: Path, stream: Stream, log: Log) -> None:
    """A pass that is resumed as it must be is one `Pass`, so each that is met here apart is at fault."""
    suspended: ops.BeginRendering | None = None
    has_other_pass = False

    def add(step: int, placed: Placed, number: str, text: str) -> None:
        assert placed.submit
        rule = f"VkSubmitInfo2-commandBuffer-{number}"
        if is_legacy(path, placed.submit):
            rule = f"VkSubmitInfo-pCommandBuffers-{_SUSPENSION_RULES[number]}"
        log.add(step, Problem(rule, text, blocks=True))

    for placed, _ in stream:
        step, inside = placed.step, placed.inside
        if suspended and type(step) is ops.Submit:
            add(suspended.id, placed, "06010", "suspends its pass, and nothing in its submit resumes it.")
            suspended = None
        if inside is None or step is not inside.begin:
            continue
        if not (isinstance(step, ops.BeginRendering) and step.resume):
            has_other_pass = True
        elif suspended is None:
            add(step.id, placed, "06192", "resumes a pass, but none is suspended in its submit.")
        else:
            text = f"resumes the pass of {log.place(suspended.id)}"
            if rendering_info(step) != rendering_info(suspended):
                text += " with other attachments or settings. Both must be the same."
                log.add(step.id, Problem("resumed-differently", text, blocks=True), suspended.id)
            else:
                text += ", but other commands come between them. Move those out."
                add(step.id, placed, "06012" if has_other_pass else "06011", text)
            suspended = None
        if inside.suspended and isinstance(step, ops.BeginRendering):
            suspended, has_other_pass = step, False


def _in_pass(path: Path, placed: Placed, inside: Pass | None, log: Log) -> Iterator[Problem]:
    step = placed.step
    if inside is None:
        if step.in_pass or isinstance(step, ops.NextSubpass | _ENDS):
            text = "is outside a pass. Begin one before it, in the same submit."
            yield Problem(f"{command(path, placed)}-renderpass", text, blocks=True)
        return
    if isinstance(step, ops.WaitEvent):
        return
    name, last = command(path, placed), len(inside.phases) - 1
    if isinstance(step, ops.Submit):
        text = f"begins a pass that does not end before {log.place(step.id)}. End it after its draws."
        yield Problem("vkEndCommandBuffer-commandBuffer-00060", text, blocks=True)
    elif isinstance(step, ops.EndRendering):
        if not inside.dynamic:
            text = "ends dynamic rendering, but a render pass object is open. Use end_render_pass."
            yield Problem(f"{name}-None-06161", text, blocks=True)
    elif isinstance(step, ops.EndRenderPass):
        if inside.dynamic:
            text = "ends a render pass object, but dynamic rendering is open. Use end_rendering."
            yield Problem(pass_rule(name, "None-06171"), text, blocks=True)
        elif placed.subpass < last:
            text = f"ends the pass in subpass {placed.subpass}, but its last is {last}. Add next_subpass."
            yield Problem(pass_rule(name, "None-03103"), text, blocks=True)
    elif isinstance(step, ops.NextSubpass):
        if placed.subpass > last:
            text = f"moves on to subpass {placed.subpass}, but the pass's last is {last}."
            yield Problem(pass_rule(name, "None-03102"), text, blocks=True)
    else:
        text = f"is inside the pass that {log.place(inside.begin.id)} begins. Move it outside."
        yield Problem(f"{name}-renderpass", text, blocks=not isinstance(step, _EVENTS))


def _on_queue(path: Path, placed: Placed) -> Iterator[Problem]:
    step, family = placed.step, path.family(placed.queue)
    if placed.inside and not isinstance(step, _BEGINS):
        return
    name = command(path, placed)
    families = families_for(name) if f"\n{name} " in COMMAND_QUEUES else ()
    if families and family not in families:
        needs = "a graphics or compute" if families[0] == "compute" else f"a {families[0]}"
        text = f"needs {needs} queue, but is submitted to {placed.queue}, a {family} queue."
        yield Problem(f"{name}-commandBuffer-cmdpool", text, blocks=True)
    for each in step.accesses if isinstance(step, Command) else ():
        yield from masks.queue_problems(masks.STAGE_NOT_ON_QUEUE, each.stage, family, each.name)
