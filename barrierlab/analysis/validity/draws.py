"""Rules for what a draw does to the attachments of its subpass."""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import Pass
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.layouts import is_read_only
from barrierlab.analysis.validity.log import Problem, note
from barrierlab.analysis.validity.structure import command
from barrierlab.path.commands.base import Drawing, Role
from barrierlab.path.memory import ImageRange, image_of, overlap
from barrierlab.path.model import Path
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import is_integer
from barrierlab.spec.tables import Layout

_INPUT = Role.INPUT
_FEEDBACK_RULES = {Aspect.COLOR: "12338", Aspect.DEPTH: "12339", Aspect.STENCIL: "12340"}


def problems(path: Path, placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterator[Problem]:
    step, inside = placed.step, placed.inside
    if inside is None or (drawing := step.drawing()) is None:
        return
    for name in [use.part.name for use in found if use.role == _INPUT and use.slot is None]:
        if inside.dynamic:
            text = f"reads {name} as an input attachment, which needs a render pass object."
            text += " Sample it, or use one."
            yield Problem("VkGraphicsPipelineCreateInfo-renderPass-06061", text, name, True)
        else:
            text = f"reads {name} as an input attachment. Add it to `input` of subpass {placed.subpass}."
            yield Problem("VkGraphicsPipelineCreateInfo-renderPass-06038", text, name, True)
    yield from _drawn(path, placed, inside, drawing, found)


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
        elif mode == "write" and bound and is_read_only(bound.layout, aspect):
            target = inside.slots[bound.slot].part.name
            text = (
                f"writes {word}, but {target} is attached in {bound.layout}. Only test, or change the layout."
            )
            yield Problem(f"{name}-None-{number}", text, target)
    targets = [inside.slots[bound.slot].part.name for bound in phase.color]
    if draw.blend and targets and all(is_integer(image_of(path, each).format) for each in targets):
        rule = f"VkGraphicsPipelineCreateInfo-renderPass-{'06062' if inside.dynamic else '06041'}"
        yield Problem(rule, f"blends into {targets[0]}, whose integer format cannot blend.", targets[0], True)
    attached = {slot.part.name for slot in inside.slots}
    shaded = [use for use in found if use.part.name in attached and use.role in (Role.SAMPLED, Role.STORAGE)]
    if not shaded:
        return
    written = [use.part for use in found if use.role in (Role.OUTPUT, Role.TEST) and use.writes]
    looped = [inside.slots[bound.slot].part for bound in phase.input]  # #renderpass-feedbackloop
    for use in shaded:
        part = use.part
        assert isinstance(part, ImageRange)
        if use.writes and any(overlap(slot.part, part) for slot in inside.slots):
            text = f"writes {part.name} as a storage image while it is an attachment of the pass."
            yield Problem(f"{name}-None-06537", text, part.name)
        elif use.layout == Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT:
            continue
        elif any(overlap(other, part) for other in written) and not any(overlap(p, part) for p in looped):
            text = f"reads {part.name} in a shader while it draws to it. Draw to another image."
            yield Problem(f"{name}-None-{_FEEDBACK_RULES.get(part.aspects, '12338')}", text, part.name)
