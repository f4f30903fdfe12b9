"""Rules for what draws and dispatches bind."""

from collections.abc import Iterator

from barrierlab.analysis.accesses import INDEX_BYTES, VERTEX_BYTES, Role, Use, vertex_count
from barrierlab.analysis.passes import Pass
from barrierlab.analysis.regions import ImageRange, buffer_range, image_of, image_range, overlap
from barrierlab.analysis.stream import Placed
from barrierlab.analysis.validity.layouts import COMBINED, MIXED, SEPARATE, SHADER_READABLE, is_read_only
from barrierlab.analysis.validity.log import Problem, note
from barrierlab.analysis.validity.ranges import (
    VIEW_RULES,
    BufferRules,
    aligned,
    buffer_bounds,
    declared_usage,
    image_bounds,
)
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref, Uses
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage
from barrierlab.spec.formats import aspects, is_integer
from barrierlab.spec.tables import Layout

# The largest minUniformBufferOffsetAlignment and minStorageBufferOffsetAlignment that a device may have.
PORTABLE_ALIGNMENT = 256

_WRITE = "VkWriteDescriptorSet-descriptorType"
_DESCRIPTOR_RANGE = BufferRules("VkDescriptorBufferInfo-offset-00340", "VkDescriptorBufferInfo-range-00342")
_IMAGE_DESCRIPTORS = {
    Role.SAMPLED: (ImageUsage.SAMPLED, "00337", SHADER_READABLE, "04150"),
    Role.INPUT: (ImageUsage.INPUT_ATTACHMENT, "00338", SHADER_READABLE, "04151"),
    Role.STORAGE: (ImageUsage.STORAGE, "00339", frozenset({Layout.GENERAL}), "04152"),
}
_ARGUMENTS = {
    "vkCmdDispatchIndirect": (12, "offset-00407"),
    "vkCmdDrawIndirect": (16, "drawCount-00487"),
    "vkCmdDrawIndexedIndirect": (20, "drawCount-00539"),
}
_FEEDBACK_RULES = {Aspect.COLOR: "12338", Aspect.DEPTH: "12339", Aspect.STENCIL: "12340"}


def problems(path: Path, placed: Placed, found: tuple[Use, ...]) -> Iterator[Problem]:
    step = placed.step
    if not isinstance(step, ops.Draw | ops.Dispatch):
        return
    name = command(path, placed)
    for stage in (step.vertex, step.fragment) if isinstance(step, ops.Draw) else (step,):
        yield from _references(path, stage)
    for use in found:
        if use.role in _IMAGE_DESCRIPTORS and isinstance(use.part, ImageRange):
            yield from _image(path, placed, use)
    if step.indirect:
        size, rule = _ARGUMENTS[name]
        yield from buffer_bounds(path, step.indirect, BufferRules(f"{name}-{rule}", f"{name}-{rule}"), size)
        yield from aligned(buffer_range(path, step.indirect), "offset", 4, f"{name}-offset-02710")
        yield from declared_usage(
            path, step.indirect.name, BufferUsage.INDIRECT_BUFFER, f"{name}-buffer-02709"
        )
    if isinstance(step, ops.Draw):
        yield from _vertices(path, step, name)
        if placed.inside:
            yield from _drawn(path, placed, placed.inside, step, found)


def _references(path: Path, stage: Uses) -> Iterator[Problem]:
    for ref in stage.uniform:
        yield from _buffer(path, ref, BufferUsage.UNIFORM_BUFFER, "00330", "00327")
    for ref in (*stage.sampled, *stage.storage_read, *stage.storage_write, *stage.storage):
        if ref.name in path.buffers:
            yield from _buffer(path, ref, BufferUsage.STORAGE_BUFFER, "00331", "00328")
        else:
            yield from image_bounds(path, image_range(path, ref), VIEW_RULES)


def _buffer(path: Path, ref: Ref, usage: BufferUsage, usage_rule: str, offset_rule: str) -> Iterator[Problem]:
    yield from buffer_bounds(path, ref, _DESCRIPTOR_RANGE)
    yield from declared_usage(path, ref.name, usage, f"{_WRITE}-{usage_rule}")
    if ref.offset % 4:
        yield from aligned(buffer_range(path, ref), "offset", 4, f"{_WRITE}-{offset_rule}")
    elif ref.offset % PORTABLE_ALIGNMENT:
        text = (
            f"binds {ref.name} at offset {ref.offset}. Some devices need a multiple of {PORTABLE_ALIGNMENT}."
        )
        yield note("offset-alignment", text, ref.name)


def _image(path: Path, placed: Placed, use: Use) -> Iterator[Problem]:
    usage, usage_rule, layouts, layout_rule = _IMAGE_DESCRIPTORS[use.role]
    name = use.part.name
    # A driver prepares a view only for the usages that its image has.
    yield from declared_usage(path, name, usage, f"{_WRITE}-{usage_rule}", blocks=True)
    if use.layout not in layouts:
        takes = "GENERAL" if use.role == Role.STORAGE else "GENERAL or a read-only layout"
        text = f"binds {name} in {use.layout}, but {use.role} access takes {takes}."
        yield Problem(f"{_WRITE}-{layout_rule}", text, name)
    image = image_of(path, name)
    if use.layout in COMBINED | MIXED | SEPARATE and aspects(image.format) == Aspect.COLOR:
        text = f"binds {name} in {use.layout}, which is no layout for a colour image."
        yield Problem("VkDescriptorImageInfo-imageLayout-09426", text, name)
    if use.role == Role.STORAGE and aspects(image.format) != Aspect.COLOR:
        text = f"binds {name} as a storage image, which a {image.format} image cannot be. Sample it."
        yield Problem("VkImageViewCreateInfo-usage-02275", text, name, True)
    elif use.role == Role.STORAGE and image.samples > 1:
        text = f"binds {name}, which is multisampled, as a storage image. Resolve it first."
        yield Problem("VkImageCreateInfo-usage-00968", text, name, True)
    elif use.role == Role.INPUT and placed.inside and placed.inside.dynamic:
        text = (
            f"reads {name} as an input attachment, which needs a render pass object. Sample it, or use one."
        )
        yield Problem("VkGraphicsPipelineCreateInfo-renderPass-06061", text, name, True)
    elif use.role == Role.INPUT and placed.inside and use.slot is None:
        text = f"reads {name} as an input attachment. Add it to `input` of subpass {placed.subpass}."
        yield Problem("VkGraphicsPipelineCreateInfo-renderPass-06038", text, name, True)
    elif use.role == Role.INPUT and isinstance(use.part, ImageRange):
        yield from image_bounds(path, use.part, VIEW_RULES)


def _vertices(path: Path, draw: ops.Draw, name: str) -> Iterator[Problem]:
    count = vertex_count(path, draw)
    if ref := draw.index_buffer:
        rules = BufferRules("vkCmdBindIndexBuffer-offset-08782", "vkCmdDrawIndexed-robustBufferAccess2-08798")
        yield from buffer_bounds(path, ref, rules, INDEX_BYTES * (1 if draw.indirect else count))
        yield from aligned(
            buffer_range(path, ref), "offset", INDEX_BYTES, "vkCmdBindIndexBuffer-offset-08783"
        )
        yield from declared_usage(
            path, ref.name, BufferUsage.INDEX_BUFFER, "vkCmdBindIndexBuffer-buffer-08784"
        )
    for ref in draw.vertex_buffer:
        rules = BufferRules("vkCmdBindVertexBuffers-pOffsets-00626", f"{name}-None-02721")
        yield from buffer_bounds(
            path, ref, rules, VERTEX_BYTES * (1 if draw.indirect or draw.index_buffer else count)
        )
        yield from aligned(buffer_range(path, ref), "offset", 4, None)
        yield from declared_usage(
            path, ref.name, BufferUsage.VERTEX_BUFFER, "vkCmdBindVertexBuffers-pBuffers-00627"
        )


def _drawn(
    path: Path, placed: Placed, inside: Pass, draw: ops.Draw, found: tuple[Use, ...]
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
    written = [use.part for use in found if use.role in (Role.OUTPUT, Role.TEST) and use.writes]
    looped = [inside.slots[bound.slot].part for bound in phase.input]  # #renderpass-feedbackloop
    for use in found:
        part = use.part
        if use.role not in (Role.SAMPLED, Role.STORAGE) or not isinstance(part, ImageRange):
            continue
        if use.writes and any(overlap(slot.part, part) for slot in inside.slots):
            text = f"writes {part.name} as a storage image while it is an attachment of the pass."
            yield Problem(f"{name}-None-06537", text, part.name)
        elif any(overlap(other, part) for other in written) and not any(overlap(p, part) for p in looped):
            text = f"reads {part.name} in a shader while it draws to it. Draw to another image."
            yield Problem(f"{name}-None-{_FEEDBACK_RULES.get(part.aspects, '12338')}", text, part.name)
