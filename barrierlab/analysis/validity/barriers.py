"""Rules for barrier entries and semaphore stages that need no history."""

from collections.abc import Hashable, Iterator
from operator import itemgetter

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ownership import Half, half_of
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity import masks, pass_barriers
from barrierlab.analysis.validity.layouts import (
    LAYOUT_NOT_FOR_ASPECT,
    NEVER_ENTERED,
    foreign_aspect,
    usage_problems,
)
from barrierlab.analysis.validity.log import Problem, note, part_text
from barrierlab.analysis.validity.ranges import BufferRules, ImageRules, buffer_bounds, image_bounds
from barrierlab.path import steps as ops
from barrierlab.path.features import features
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import ImageRange, buffer_range, image_of, image_range, in_bounds
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry, Ref
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout, Stage

WAIT_AT_HOST = "wait-at-host"
_HOST = int(Stage.HOST)
_LAYOUT_RULES = {
    Layout.COLOR_ATTACHMENT_OPTIMAL: "oldLayout-01208",
    Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL: "oldLayout-01209",
    Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL: "oldLayout-01210",
    Layout.SHADER_READ_ONLY_OPTIMAL: "oldLayout-01211",
    Layout.TRANSFER_SRC_OPTIMAL: "oldLayout-01212",
    Layout.TRANSFER_DST_OPTIMAL: "oldLayout-01213",
    Layout.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL: "oldLayout-01658",
    Layout.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL: "oldLayout-01659",
    Layout.DEPTH_READ_ONLY_OPTIMAL: "srcQueueFamilyIndex-04065",
    Layout.DEPTH_ATTACHMENT_OPTIMAL: "srcQueueFamilyIndex-04066",
    Layout.STENCIL_READ_ONLY_OPTIMAL: "srcQueueFamilyIndex-04067",
    Layout.STENCIL_ATTACHMENT_OPTIMAL: "srcQueueFamilyIndex-04068",
    Layout.ATTACHMENT_OPTIMAL: "srcQueueFamilyIndex-03938",
    Layout.READ_ONLY_OPTIMAL: "srcQueueFamilyIndex-03939",
    Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT: "srcQueueFamilyIndex-07006",
    Layout.RENDERING_LOCAL_READ: "srcQueueFamilyIndex-09550",
}
# By the kind of entry, for the source and the destination.
_LEGACY_ACCESS_RULES = {
    "": ("srcAccessMask-02815", "dstAccessMask-02816"),
    "Buffer": ("pBufferMemoryBarriers-02817", "pBufferMemoryBarriers-02818"),
    "Image": ("pImageMemoryBarriers-02819", "pImageMemoryBarriers-02820"),
}
_BUT_RESOURCE = itemgetter(*(name for name in Entry.model_fields if name != "resource"))


def judged_as(path: Path, entry: Entry) -> Hashable:
    """Equal for entries that these rules cannot tell apart, as with any two ranges within one buffer."""
    ref = entry.resource
    if ref and ref.name in path.buffers and in_bounds(path, buffer_range(path, ref)):
        return ref.name, _BUT_RESOURCE(entry.__dict__)
    return entry


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    step = placed.step
    if isinstance(step, ops.WITH_ENTRIES):
        for entry in step.barriers:
            yield from _entry(path, placed, entry)
        if isinstance(step, ops.Barrier):
            yield from pass_barriers.problems(path, placed, step)
    elif isinstance(step, ops.ResetEvent):
        legacy = is_legacy(path, step)
        rule = "vkCmdResetEvent-stageMask-06458" if legacy else masks.STAGE_NOT_ON_QUEUE
        yield from masks.queue_problems(rule, step.stage, path.family(placed.queue))
        if step.stage & Stage.HOST:
            rule = "vkCmdResetEvent-stageMask-01153" if legacy else "vkCmdResetEvent2-stageMask-03830"
            yield Problem(rule, "resets at HOST, which is not a stage of any queue. Name a device stage.")
    elif isinstance(step, ops.Submit):
        yield from _semaphore_stages(path, step)


def _semaphore_stages(path: Path, submit: ops.Submit) -> Iterator[Problem]:
    family, legacy = path.family(submit.queue), is_legacy(path, submit)
    for use in submit.signal:
        yield from masks.queue_problems("vkQueueSubmit2-stageMask-03869", use.stage, family)
    for use in submit.wait:
        rule = "vkQueueSubmit-pWaitDstStageMask-00066" if legacy else "vkQueueSubmit2-stageMask-03870"
        yield from masks.queue_problems(rule, use.stage, family)
        if legacy and use.stage & Stage.HOST:
            text = (
                f"waits for {use.semaphore} at HOST, which is not a stage of any queue. Name a device stage."
            )
            yield Problem("VkSubmitInfo-pWaitDstStageMask-00078", text)
        elif use.stage & Stage.HOST:
            yield note(
                WAIT_AT_HOST,
                f"waits for {use.semaphore} at HOST, which holds back no command. The layer rejects it.",
            )


def _queue_rule(step: ops.Step, legacy: bool, kind: str, side: str) -> str:
    if isinstance(step, ops.WaitEvent):
        numbers = ("06459", "06460") if legacy else ("03842", "03843")
        return f"vkCmdWaitEvents{'' if legacy else '2'}-{side}StageMask-{numbers[side == 'dst']}"
    if isinstance(step, ops.SetEvent):
        if step.asymmetric and side == "dst" and not legacy:
            return "vkCmdWaitEvents2-dstStageMask-03843"
        if legacy:
            return "vkCmdSetEvent-stageMask-06457" if side == "src" else "vkCmdWaitEvents-dstStageMask-06460"
        return f"vkCmdSetEvent2-{side}StageMask-{'03827' if side == 'src' else '03828'}"
    numbers = ("06461", "06462") if legacy else ("09675", "09676") if kind else ("09673", "09674")
    return f"vkCmdPipelineBarrier{'' if legacy else '2'}-{side}StageMask-{numbers[side == 'dst']}"


def _entry(path: Path, placed: Placed, entry: Entry) -> Iterator[Problem]:
    step, ref = placed.step, entry.resource
    legacy, family = is_legacy(path, step), path.family(placed.queue)
    name = ref.name if ref else None
    kind = "" if ref is None else "Buffer" if name in path.buffers else "Image"
    struct = f"Vk{kind}MemoryBarrier{'' if legacy else '2'}"
    half = half_of(path, entry, placed.queue)
    for side in masks.SIDES if not masks.masks_valid(entry, family, legacy) else ():
        stages, accesses = masks.side_of(entry, side)
        # A release ignores its destination masks, and an acquire its source masks.
        ignored = half == (Half.ACQUIRE if side == "src" else Half.RELEASE)
        if legacy or not ignored or step.__dict__.get("all_stages"):
            yield from masks.queue_problems(_queue_rule(step, legacy, kind, side), stages, family, name)
        for access in () if ignored else masks.stray_accesses(stages, accesses, legacy):
            rule = masks.access_rule(struct, side, access)
            if legacy:
                call = "vkCmdPipelineBarrier" if isinstance(step, ops.Barrier) else "vkCmdWaitEvents"
                rule = f"{call}-{_LEGACY_ACCESS_RULES[kind][side == 'dst']}"
            yield Problem(rule, masks.access_text(access, stages, side), name)
    if (int(entry.src_stage) | int(entry.dst_stage)) & _HOST:
        yield from _host(step, entry, legacy, kind, half is not None)
        if isinstance(step, ops.WaitEvent) and placed.inside and entry.src_stage & Stage.HOST:
            rule = (
                "vkCmdWaitEvents-srcStageMask-07308" if legacy else "vkCmdWaitEvents2-dependencyFlags-03844"
            )
            yield Problem(rule, "waits for the host inside a pass. Wait before the pass begins.", name)
    if half == Half.NEITHER:
        text = (
            f"transfers {name} from {entry.src_queue} to {entry.dst_queue}, but is submitted to "
            f"{placed.queue}. Record the release on the one and the acquire on the other."
        )
        number = "vkCmdPipelineBarrier-srcQueueFamilyIndex-10388" if legacy else None
        yield Problem(number or "vkCmdPipelineBarrier2-srcQueueFamilyIndex-10387", text, name)
    if half and legacy and not isinstance(step, ops.Barrier):
        text = f"transfers ownership of {name}, which a legacy event cannot. Use a barrier."
        yield Problem("vkCmdWaitEvents-srcQueueFamilyIndex-02803", text, name)
    if ref and kind == "Buffer":
        yield from buffer_bounds(path, ref, BufferRules(f"{struct}-offset-01187", f"{struct}-size-01189"))
    elif ref:
        yield from _image(path, entry, image_range(path, ref), struct, half is not None)


def _host(step: ops.Step, entry: Entry, legacy: bool, kind: str, transfers: bool) -> Iterator[Problem]:
    name = entry.resource.name if entry.resource else None
    from_host = bool(entry.src_stage & Stage.HOST)
    if isinstance(step, ops.SetEvent) and (from_host or not (legacy or step.asymmetric)):
        rule = "vkCmdSetEvent2-srcStageMask-09391" if from_host else "vkCmdSetEvent2-dstStageMask-09392"
        text = "names the HOST stage, which an event set by a command cannot. Use a barrier for the host."
        yield Problem("vkCmdSetEvent-stageMask-01149" if legacy else rule, text, name)
    if transfers:
        rule = f"Vk{kind}MemoryBarrier2-srcStageMask-{'03851' if kind == 'Buffer' else '03854'}"
        if legacy:
            rule = f"vkCmdPipelineBarrier-srcStageMask-{'09634' if kind == 'Buffer' else '09633'}"
        text = (
            f"names the HOST stage while it transfers ownership of {name}. Give the host a call of its own."
        )
        yield Problem(rule, text, name)
    changes = kind == "Image" and (entry.transitions or transfers)
    if from_host and changes and not legacy and entry.old_layout not in (Layout.GENERAL, *NEVER_ENTERED):
        text = (
            f"has HOST as a source stage, but the host cannot access {name} in {entry.old_layout}. Drop HOST."
        )
        yield Problem("VkImageMemoryBarrier2-srcStageMask-03855", text, name)


def _slices(path: Path, part: ImageRange, struct: str) -> Iterator[Problem]:
    """Without maintenance9, a 3D image has one layer to a barrier, which is all of its slices."""
    if "maintenance9" not in features(path):
        text = (
            f"names slices of {part.name}, but a barrier takes all slices of a 3D image. Name only its mips, "
            "or add maintenance9 to `features`."
        )
        number = "01488" if part.layer else "01725" if part.layers > 1 else None
        yield Problem(
            f"{struct}-subresourceRange-{number}" if number else "barrier-on-slices", text, part.name, True
        )
    elif part.mips > 1:
        text = f"names slices in several mips of {part.name}. Give each mip an entry of its own."
        yield Problem(f"{struct}-maintenance9-10799", text, part.name, True)
    elif part.layer + part.layers > (depth := image_of(path, part.name).mip_layers(part.mip)):
        text = f"names {part_text(path, part)}, but the last slice of that mip is {depth - 1}."
        yield Problem(
            f"{struct}-maintenance9-{10798 if part.layer >= depth else 10800}", text, part.name, True
        )


def _image(path: Path, entry: Entry, part: ImageRange, struct: str, transfers: bool) -> Iterator[Problem]:
    image = image_of(path, part.name)
    has = aspects(image.format)
    aspect = {Aspect.COLOR: "image-09241", Aspect.DEPTH: "image-10749"}.get(has, "subresourceRange-09601")
    bounds = (f"{struct}-subresourceRange-{number}" for number in ("01486", "01724", "01488", "01725"))
    rules = ImageRules(*bounds)._replace(aspect=f"{struct}-{aspect}")
    if image.is_3d and entry.resource and (entry.resource.layer, entry.resource.layers) != (None, None):
        yield from _slices(path, part, struct)
        part = part._replace(layer=0, layers=1)
    yield from image_bounds(path, part, rules)
    is_whole = entry.resource and image_range(path, entry.resource) == image_range(path, Ref(name=part.name))
    if entry.old_layout == Layout.ZERO_INITIALIZED_EXT and not is_whole:
        text = f"takes only a part of {part.name} out of {entry.old_layout}. Name all of it."
        yield Problem(f"{struct}-oldLayout-10768", text, part.name)
    if not entry.transitions and not transfers:  # #synchronization-image-barrier2-ignored-layout
        return
    if entry.new_layout in NEVER_ENTERED:
        text = f"has {entry.new_layout} as the new layout of {part.name}. Name the layout of its next use."
        yield Problem(f"{struct}-newLayout-01198", text, part.name)
    for layout in (entry.old_layout, entry.new_layout):
        if layout in _LAYOUT_RULES:
            yield from usage_problems(path, part.name, layout, f"{struct}-{_LAYOUT_RULES[layout]}")
        if stray := foreign_aspect(part, layout):
            number = {Aspect.DEPTH: "08702", Aspect.STENCIL: "08703"}.get(stray)
            text = f"names {layout}, which is not a valid layout for the {stray.name} aspect of {part.name}."
            yield Problem(
                f"{struct}-aspectMask-{number}" if number else LAYOUT_NOT_FOR_ASPECT, text, part.name
            )
