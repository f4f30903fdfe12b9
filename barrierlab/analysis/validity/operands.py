"""Rules for one operand of a command: its range, alignment, usage and layout.

Whether an operand breaks one does not depend on its command, which only gives the VUID its name.
"""

from collections.abc import Callable, Iterable, Iterator

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.validity import transfers
from barrierlab.analysis.validity.layouts import COMBINED, MIXED, SEPARATE, SHADER_READABLE, STORAGE
from barrierlab.analysis.validity.log import Problem, note
from barrierlab.analysis.validity.ranges import (
    MISALIGNED,
    MISSING_USAGE,
    OUT_OF_BOUNDS,
    VIEW_RULES,
    BufferRules,
    aligned,
    buffer_bounds,
    declared_usage,
    image_bounds,
)
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import BufferRange, image_of, image_range
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import Aspect, BufferUsage, ImageUsage
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Layout

# The largest minUniformBufferOffsetAlignment and minStorageBufferOffsetAlignment that a device may have.
PORTABLE_ALIGNMENT = 256

_WRITE = "VkWriteDescriptorSet-descriptorType"
_DESCRIPTOR_RANGE = BufferRules("VkDescriptorBufferInfo-offset-00340", "VkDescriptorBufferInfo-range-00342")
_BUFFER_DESCRIPTORS: dict[str, tuple[BufferUsage, str, str]] = {
    Role.UNIFORM: (BufferUsage.UNIFORM_BUFFER, f"{_WRITE}-00330", f"{_WRITE}-00327"),
    Role.STORAGE: (BufferUsage.STORAGE_BUFFER, f"{_WRITE}-00331", f"{_WRITE}-00328"),
}
_IMAGE_DESCRIPTORS: dict[str, tuple[ImageUsage, str, frozenset[Layout], str]] = {
    Role.SAMPLED: (ImageUsage.SAMPLED, "00337", SHADER_READABLE, "04150"),
    Role.INPUT: (
        ImageUsage.INPUT_ATTACHMENT,
        "00338",
        SHADER_READABLE | {Layout.RENDERING_LOCAL_READ},
        "04151",
    ),
    Role.STORAGE: (ImageUsage.STORAGE, "00339", STORAGE, "04152"),
}
_ARGUMENTS = {
    "vkCmdDispatchIndirect": "offset-00407",
    "vkCmdDrawIndirect": "drawCount-00487",
    "vkCmdDrawIndexedIndirect": "drawCount-00539",
}


def _descriptor(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    if not isinstance(access.part, BufferRange):
        yield from _image_descriptor(path, access, ref)
        return
    usage, usage_rule, offset_rule = _BUFFER_DESCRIPTORS[access.role]
    yield from buffer_bounds(path, ref, _DESCRIPTOR_RANGE)
    yield from declared_usage(path, ref.name, usage, usage_rule)
    if ref.offset % 4:
        yield from aligned(access.part, "offset", 4, offset_rule)
    elif ref.offset % PORTABLE_ALIGNMENT:
        text = (
            f"binds {ref.name} at offset {ref.offset}. Some devices need a multiple of {PORTABLE_ALIGNMENT}."
        )
        yield note("offset-alignment", text, ref.name)


def _image_descriptor(path: Path, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    usage, usage_rule, layouts, layout_rule = _IMAGE_DESCRIPTORS[access.role]
    name, image = ref.name, image_of(path, ref.name)
    assert not isinstance(access.part, BufferRange)
    yield from image_bounds(
        path, access.part if access.role == Role.INPUT else image_range(path, ref), VIEW_RULES
    )
    # A driver prepares a view only for the usages that its image has.
    yield from declared_usage(path, name, usage, f"{_WRITE}-{usage_rule}", blocks=True)
    if access.layout not in layouts:
        takes = "GENERAL" if access.role == Role.STORAGE else "GENERAL or a read-only layout"
        text = f"binds {name} in {access.layout}, but {access.role} access takes {takes}."
        yield Problem(f"{_WRITE}-{layout_rule}", text, name)
    if access.layout in COMBINED | MIXED | SEPARATE and aspects(image.format) == Aspect.COLOR:
        text = f"binds {name} in {access.layout}, which is no layout for a colour image."
        yield Problem("VkDescriptorImageInfo-imageLayout-09426", text, name)
    if access.role == Role.STORAGE and aspects(image.format) != Aspect.COLOR:
        text = f"binds {name} as a storage image, which a {image.format} image cannot be. Sample it."
        yield Problem("VkImageViewCreateInfo-usage-02275", text, name, True)
    elif access.role == Role.STORAGE and image.samples > 1:
        text = f"binds {name}, which is multisampled, as a storage image. Resolve it first."
        yield Problem("VkImageCreateInfo-usage-00968", text, name, True)


def _needed(access: MemoryAccess) -> tuple[BufferRange, int]:
    assert isinstance(access.part, BufferRange) and access.usage
    return access.part, max(access.part.size, access.usage.least)


def _arguments(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    (part, size), known = _needed(access), command in _ARGUMENTS
    rule = f"{command}-{_ARGUMENTS[command]}" if known else OUT_OF_BOUNDS
    yield from buffer_bounds(path, ref, BufferRules(rule, rule), size)
    yield from aligned(part, "offset", 4, f"{command}-offset-02710" if known else MISALIGNED)
    yield from declared_usage(
        path, ref.name, BufferUsage.INDIRECT_BUFFER, f"{command}-buffer-02709" if known else MISSING_USAGE
    )


def _indices(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    part, size = _needed(access)
    rules = BufferRules("vkCmdBindIndexBuffer-offset-08782", "vkCmdDrawIndexed-robustBufferAccess2-08798")
    yield from buffer_bounds(path, ref, rules, size)
    yield from aligned(part, "offset", 4, "vkCmdBindIndexBuffer-offset-08783")
    yield from declared_usage(path, ref.name, BufferUsage.INDEX_BUFFER, "vkCmdBindIndexBuffer-buffer-08784")


def _vertices(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    part, size = _needed(access)
    yield from buffer_bounds(
        path, ref, BufferRules("vkCmdBindVertexBuffers-pOffsets-00626", f"{command}-None-02721"), size
    )
    yield from aligned(part, "offset", 4, MISALIGNED)
    yield from declared_usage(
        path, ref.name, BufferUsage.VERTEX_BUFFER, "vkCmdBindVertexBuffers-pBuffers-00627"
    )


def _mapped(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    yield from buffer_bounds(path, ref, BufferRules("vkMapMemory-offset-00679", "vkMapMemory-size-00681"))
    if not path.buffers[ref.name].host_visible:
        text = f"maps {ref.name}, which the host cannot see. Declare it with `host_visible = true`."
        yield Problem("vkMapMemory-memory-00682", text, ref.name, True)


_RULES: dict[str, Callable[[Path, str, MemoryAccess, Ref], Iterator[Problem]]] = {
    **dict.fromkeys((Role.UNIFORM, Role.SAMPLED, Role.STORAGE, Role.INPUT), _descriptor),
    **dict.fromkeys((Role.SOURCE, Role.TARGET), transfers.operand_problems),
    Role.INDIRECT: _arguments,
    Role.INDEX: _indices,
    Role.VERTEX: _vertices,
    Role.HOST: _mapped,
    Role.ADDRESS: lambda path, command, access, ref: buffer_bounds(path, ref, BufferRules()),
}


def faulty(path: Path, accesses: Iterable[MemoryAccess]) -> set[MemoryAccess]:
    """Of the aligned descriptors that lie within one buffer, the first is judged for all."""
    verdicts: dict[object, bool] = {}
    found = set()
    for access in accesses:
        part = access.part
        key: object = access
        if type(part) is BufferRange and access.role in _BUFFER_DESCRIPTORS:
            name, offset, size = part
            if size and not offset % PORTABLE_ALIGNMENT and offset + size <= path.buffers[name].size:
                key = name, access.role
        if (wrong := verdicts.get(key)) is None:
            wrong = verdicts[key] = any(problems(path, "", access))
        if wrong:
            found.add(access)
    return found


def problems(path: Path, command: str, access: MemoryAccess) -> Iterator[Problem]:
    return _RULES[access.role](path, command, access, access.ref) if access.ref else iter(())
