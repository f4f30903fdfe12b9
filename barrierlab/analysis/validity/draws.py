"""Rules for what a draw does to the attachments of its subpass."""

from collections.abc import Iterator

from barrierlab.analysis.compile.attachments import cleared_box
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import Pass, Phase, names
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.layouts import is_read_only
from barrierlab.analysis.validity.log import Problem, note
from barrierlab.analysis.validity.structure import command
from barrierlab.path.commands.base import Cleared, Drawing, Role
from barrierlab.path.memory import ImageRange, overlap
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer

_INPUT, _IN_SHADERS = Role.INPUT, (Role.SAMPLED, Role.STORAGE, Role.ATOMIC)
_FEEDBACK_RULES = {Aspect.COLOR: "12338", Aspect.DEPTH: "12339", Aspect.STENCIL: "12340"}


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    inside, drawing = placed.inside, placed.drawing
    if inside is None or drawing is None:
        return
    for name in [use.part.name for use in found if use.role == _INPUT and use.slot is None]:
        if inside.dynamic:
            text = f"reads {name} as an input attachment, but the pass does not draw to it. Sample it."
            yield Problem(f"{command(path, placed)}-pDepthInputAttachmentIndex-09595", text, name, True)
        else:
            text = f"reads {name} as an input attachment. Add it to `input` of subpass {placed.subpass}."
            yield Problem("VkGraphicsPipelineCreateInfo-renderPass-06038", text, name, True)
    if placed.phase and drawing.cleared:
        yield from _cleared(inside, placed.phase, drawing.cleared)
    else:
        yield from _drawn(path, placed, inside, drawing, found)


def _cleared(inside: Pass, phase: Phase, cleared: Cleared) -> Iterator[Problem]:
    rule, area = "vkCmdClearAttachments-", inside.box
    for ref in cleared.color:
        if not any(names(ref, inside.slots[bound.slot].part) for bound in phase.color):
            text = f"clears {ref.name}, which is not a colour attachment of its subpass."
            yield Problem(rule + "aspectMask-07271", text, ref.name, True)
    for wanted, bound, aspect, number in (
        (cleared.depth, phase.depth, Aspect.DEPTH, "07884"),
        (cleared.stencil, phase.stencil, Aspect.STENCIL, "07885"),
    ):
        word = str(aspect.name).lower()
        if wanted and bound and is_read_only(layout := bound.layout_of(aspect), aspect):
            name = inside.slots[bound.slot].part.name
            yield Problem(
                "clear-in-read-only-layout", f"clears {word}, but {name} is attached in {layout}.", name
            )
        elif wanted and not bound and (phase.depth or phase.stencil) and not inside.dynamic:
            yield Problem(
                f"{rule}aspectMask-{number}", f"clears {word}, which its attachment's format lacks."
            )
        elif wanted and not bound:
            yield note("test-without-attachment", f"clears {word}, but the pass has no {word} attachment.")
    if (box := cleared_box(area, cleared)).shared(area) != box:
        text = f"clears {box.width}×{box.height} texels at {box.x},{box.y}, which leave the render area."
        yield Problem(rule + "pRects-00016", text, blocks=True)
    end = (cleared.layer or 0) + (cleared.layers or 1)
    if phase.view_mask and end > 1:
        text = "names layers, but with multiview it clears every view. Drop `layer` and `layers`."
        yield Problem(rule + "baseArrayLayer-00018", text, blocks=True)
    elif end > inside.layers:
        text = f"clears layer {end - 1}, but the last of the pass is {inside.layers - 1}."
        yield Problem(rule + "pRects-06937", text, blocks=True)


def _drawn(
    path: Path, placed: Placed, inside: Pass, draw: Drawing, found: tuple[MemoryAccess, ...]
) -> Iterator[Problem]:
    phase, name = placed.phase, command(path, placed)
    if phase is None:
        return
    for bound, aspect, mode, number in (
        (phase.depth, Aspect.DEPTH, draw.depth, "06886"),
        (phase.stencil, Aspect.STENCIL, draw.stencil, "06887"),
    ):
        word = str(aspect.name).lower()
        if mode and not bound:
            yield note(
                "test-without-attachment",
                f"asks for a {word} test, which does nothing in a pass without a {word} attachment.",
            )
        elif mode == "write" and bound and is_read_only(layout := bound.layout_of(aspect), aspect):
            target = inside.slots[bound.slot].part.name
            text = f"writes {word}, but {target} is attached in {layout}. Only test, or change the layout."
            yield Problem(f"{name}-None-{number}", text, target)
    targets = {inside.slots[bound.slot].part.name: inside.slots[bound.slot].format for bound in phase.color}
    listed = () if isinstance(draw.blend, bool) else draw.blend
    for stray in sorted({*listed, *draw.unwritten} - targets.keys()):
        text = (
            f"has a blend state or a write mask for {stray}, which is not a colour attachment of its subpass."
        )
        yield note("test-without-attachment", text, stray)
    integers = [each for each, format in targets.items() if is_integer(format)]
    for target in (
        integers[:1] if draw.blend is True and integers == [*targets] else set(integers) & {*listed}
    ):
        rule = f"VkGraphicsPipelineCreateInfo-renderPass-{'06062' if inside.dynamic else '06041'}"
        yield Problem(rule, f"blends into {target}, whose integer format cannot blend.", target, True)
    if phase.view_mask and placed.step.__dict__.get("transform_feedback"):
        text = "captures transform feedback, which a multiview pass does not allow."
        yield Problem("vkCmdBeginTransformFeedbackEXT-None-02373", text, blocks=True)
    attached = {slot.part.name for slot in inside.slots}
    shaded = [use for use in found if use.part.name in attached and use.role in _IN_SHADERS]
    if not shaded:
        return
    written = [use.part for use in found if use.role in (Role.OUTPUT, Role.TEST) and use.writes]
    looped = [
        inside.slots[bound.slot].part for bound in phase.bound if bound in phase.input or inside.loops(bound)
    ]
    for use in shaded:
        part = use.part
        assert isinstance(part, ImageRange)
        if use.writes and any(overlap(slot.part, part) for slot in inside.slots):
            text = f"writes {part.name} as a storage image while it is an attachment of the pass."
            yield Problem(f"{name}-None-06537", text, part.name)
        elif any(overlap(other, part) for other in written) and not any(overlap(p, part) for p in looped):
            text = f"reads {part.name} in a shader while it draws to it. Draw to another image."
            yield Problem(f"{name}-None-{_FEEDBACK_RULES.get(part.aspects, '12338')}", text, part.name)
