"""Rules for one operand of a command: its range, alignment, usage and layout.

Whether an operand breaks one does not depend on its command, which only gives the VUID its name.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from barrierlab.analysis.compile.memory_access import Accesses, MemoryAccess
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.compile.usage import buffer_usage, is_by_address, is_texel_buffer
from barrierlab.analysis.validity import transfers
from barrierlab.analysis.validity.acceleration_structures import STRUCTURE_ROLES
from barrierlab.analysis.validity.layouts import COMBINED, MIXED, SEPARATE, SHADER_READABLE, STORAGE
from barrierlab.analysis.validity.log import Problem, note
from barrierlab.analysis.validity.ranges import (
    MISALIGNED,
    MISSING_USAGE,
    OUT_OF_BOUNDS,
    VIEW_RULES,
    BufferRules,
    ImageRules,
    aligned,
    buffer_bounds,
    declared_usage,
    image_bounds,
)
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import INPUTS
from barrierlab.path.commands.shaders import Drawn
from barrierlab.path.memory import BufferRange, image_of, image_range
from barrierlab.path.model import Path
from barrierlab.path.parts import Ref
from barrierlab.spec.enums import BufferUsage, ImageUsage
from barrierlab.spec.formats import facts, is_color, is_compressed, is_ycbcr
from barrierlab.spec.tables import Access, Format, Layout

# The largest minUniformBufferOffsetAlignment and minStorageBufferOffsetAlignment that a device may have.
PORTABLE_ALIGNMENT = 256

_WRITE = "VkWriteDescriptorSet-descriptorType"
_DESCRIPTOR_RANGE = BufferRules("VkDescriptorBufferInfo-offset-00340", "VkDescriptorBufferInfo-range-00342")
_BUFFER_DESCRIPTORS: dict[str, tuple[BufferUsage, str, str]] = {
    Role.UNIFORM: (BufferUsage.UNIFORM_BUFFER, f"{_WRITE}-00330", f"{_WRITE}-00327"),
    Role.STORAGE: (BufferUsage.STORAGE_BUFFER, f"{_WRITE}-00331", f"{_WRITE}-00328"),
    Role.ATOMIC: (BufferUsage.STORAGE_BUFFER, f"{_WRITE}-00331", f"{_WRITE}-00328"),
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
    Role.ATOMIC: (ImageUsage.STORAGE, "00339", STORAGE, "04152"),
}
_UNPORTABLE = "offset-alignment"
_VIEW = "VkBufferViewCreateInfo"
# The formats that a device may offer for atomic operations.
_ATOMIC_FORMATS = {Format[f"R{bits}_{kind}"] for bits in (32, 64) for kind in ("UINT", "SINT", "SFLOAT")} | {
    Format.R16G16_SFLOAT,
    Format.R16G16B16A16_SFLOAT,
}


class _Rules(NamedTuple):
    """For a buffer that a command accesses itself. A rule that starts with "-" is the command's own."""

    bounds: str = OUT_OF_BOUNDS
    usage: str = MISSING_USAGE
    misaligned: str = MISALIGNED
    alignment: int = 4
    portable: int = 1  # the largest alignment that a device may ask for


_DRAW_ARGUMENTS = {  # the rules on the size of one structure, on that of several, and on their stride
    "vkCmdDispatchIndirect": ("-offset-00407", "", ""),
    "vkCmdDrawIndirect": ("-drawCount-00487", "-drawCount-00488", "-drawCount-00476"),
    "vkCmdDrawIndexedIndirect": ("-drawCount-00539", "-drawCount-00540", "-drawCount-00528"),
    "vkCmdDrawMeshTasksIndirectEXT": ("-drawCount-07089", "-drawCount-07090", "-drawCount-07088"),
    "vkCmdDrawIndirectCount": ("-maxDrawCount-03111", "-maxDrawCount-03111", "-stride-03110"),
    "vkCmdDrawIndexedIndirectCount": ("-maxDrawCount-03143", "-maxDrawCount-03143", "-stride-03142"),
    "vkCmdDrawMeshTasksIndirectCountEXT": ("-maxDrawCount-07097", "-maxDrawCount-07097", "-stride-07096"),
}
_PREDICATE, _CREATED = "VkConditionalRenderingBeginInfoEXT", "VkAccelerationStructureCreateInfoKHR"
_CAPTURE, _BEGIN, _END = (
    f"vkCmd{name}EXT"
    for name in ("BindTransformFeedbackBuffers", "BeginTransformFeedback", "EndTransformFeedback")
)
_STRUCTURE = _Rules(f"{_CREATED}-offset-03616", f"{_CREATED}-buffer-03614", f"{_CREATED}-offset-03734", 256)
# By role, or by what tells the operands of one role apart: their command, usage or access.
_BUFFERS: dict[object, _Rules] = {
    Role.INDIRECT: _Rules(),
    (Role.INDIRECT, "vkCmdTraceRaysIndirectKHR"): _Rules(
        "-indirectDeviceAddress-03636", "-indirectDeviceAddress-03633", "-indirectDeviceAddress-03634"
    ),
    (Role.INDIRECT, "vkCmdBuildAccelerationStructuresIndirectKHR"): _Rules(
        "-pIndirectDeviceAddresses-03646",
        "-pIndirectDeviceAddresses-03647",
        "-pIndirectDeviceAddresses-03648",
    ),
    Role.COUNT: _Rules("-countBufferOffset-04129", "-countBuffer-02715", "-countBufferOffset-02716"),
    Role.BYTE_COUNT: _Rules(OUT_OF_BOUNDS, "-counterBuffer-02290", "-counterBufferOffset-04568"),
    Role.PREDICATE: _Rules(
        f"{_PREDICATE}-offset-01983", f"{_PREDICATE}-buffer-01982", f"{_PREDICATE}-offset-01984"
    ),
    Role.TRANSFORM_FEEDBACK: _Rules(
        f"{_CAPTURE}-pOffsets-02363", f"{_CAPTURE}-pBuffers-02360", f"{_CAPTURE}-pOffsets-02359"
    ),
    Role.COUNTER: _Rules(f"{_END}-pCounterBufferOffsets-02378", f"{_END}-pCounterBuffers-02380"),
    (Role.COUNTER, Access.TRANSFORM_FEEDBACK_COUNTER_READ_EXT): _Rules(
        f"{_BEGIN}-pCounterBufferOffsets-02370", f"{_BEGIN}-pCounterBuffers-02372"
    ),
    Role.ACCELERATION_STRUCTURE: _STRUCTURE,
    Role.STRUCTURE: _STRUCTURE,
    Role.SCRATCH: _Rules("-pInfos-12258", "-pInfos-12261", "-pInfos-03710", 1, 256),
    **{
        (Role.BUILD_INPUT, INPUTS[field]): _Rules(
            OUT_OF_BOUNDS, "-geometry-03673", f"-pInfos-{rule}", multiple
        )
        for field, rule, multiple in (
            ("vertices", "03711", 1),  # that of their format, which a path does not state
            ("indices", "03712", 2),
            ("transforms", "03810", 16),
            ("aabbs", "03714", 8),
            ("instances", "03715", 16),
        )
    },
    Role.BINDING_TABLE: _Rules(OUT_OF_BOUNDS, "-pRayGenShaderBindingTable-03681", alignment=1, portable=64),
    Role.ADDRESS: _Rules(alignment=1),
    (Role.ADDRESS, Access.TRANSFER_WRITE): _Rules("-pInfo-03739", MISSING_USAGE, "-pInfo-03740", 256),
    (Role.ADDRESS, Access.TRANSFER_READ): _Rules("-pInfo-03742", MISSING_USAGE, "-pInfo-03743", 256),
}


def _portable(ref: Ref, multiple: int) -> Iterator[Problem]:
    if ref.offset % multiple:
        text = f"binds {ref.name} at offset {ref.offset}. Some devices need a multiple of {multiple}."
        yield note(_UNPORTABLE, text, ref.name)


def _atomic_format(rule: str, name: str, format: Format) -> Iterator[Problem]:
    if format not in _ATOMIC_FORMATS:
        text = f"accesses {name} with atomics, which no device has for {format}. Use R32_UINT or R32_SINT."
        yield Problem(rule, text, name, True)


def _texel_buffer(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    """Without a format, a uniform one has words."""
    assert isinstance(access.part, BufferRange)
    format, uniform = ref.format or Format.R32_UINT, access.role == Role.SAMPLED
    yield from buffer_bounds(path, ref, BufferRules(f"{_VIEW}-offset-00925", f"{_VIEW}-offset-00931"))
    usage_rule = f"{_WRITE}-{'08765' if uniform else '08766'}"
    yield from declared_usage(path, ref.name, buffer_usage(access), usage_rule, blocks=True)
    if not is_color(format) or is_compressed(format) or is_ycbcr(format):
        text = f"views {ref.name} as {format}, which is not a format for a texel buffer."
        yield Problem(f"{_VIEW}-format-{'08778' if uniform else '08779'}", text, ref.name, True)
        return
    size = facts(format).block_bytes
    if ref.size:
        yield from aligned(access.part, "size", size, f"{_VIEW}-range-00929")
    least = min(4, size // 3 if size % 3 == 0 else size)
    misaligned = [*aligned(access.part, "offset", least, f"{_VIEW}-buffer-{'02751' if uniform else '02750'}")]
    yield from misaligned or _portable(ref, PORTABLE_ALIGNMENT)
    if access.role == Role.ATOMIC:
        yield from _atomic_format(f"{command}-None-07888", ref.name, format)


def _descriptor(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    if not isinstance(access.part, BufferRange):
        yield from _image_descriptor(path, access, ref)
        if access.role == Role.ATOMIC:
            format = ref.format or image_of(path, ref.name).format
            yield from _atomic_format(f"{command}-None-02691", ref.name, format)
        return
    if is_texel_buffer(access.role, ref.format):
        yield from _texel_buffer(path, command, access, ref)
        return
    usage, usage_rule, offset_rule = _BUFFER_DESCRIPTORS[access.role]
    yield from buffer_bounds(path, ref, _DESCRIPTOR_RANGE)
    yield from declared_usage(path, ref.name, usage, usage_rule)
    if ref.offset % 4:
        yield from aligned(access.part, "offset", 4, offset_rule)
    else:
        yield from _portable(ref, PORTABLE_ALIGNMENT)


def _image_descriptor(path: Path, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    usage, usage_rule, layouts, layout_rule = _IMAGE_DESCRIPTORS[access.role]
    name, image, is_storage = ref.name, image_of(path, ref.name), usage == ImageUsage.STORAGE
    assert not isinstance(access.part, BufferRange)
    yield from image_bounds(
        path, access.part if access.role == Role.INPUT else image_range(path, ref), VIEW_RULES
    )
    # A driver prepares a view only for the usages that its image has.
    yield from declared_usage(path, name, usage, f"{_WRITE}-{usage_rule}", blocks=True)
    if access.layout not in layouts:
        takes = "GENERAL" if is_storage else "GENERAL or a read-only layout"
        text = f"binds {name} in {access.layout}, but {access.role} access takes {takes}."
        yield Problem(f"{_WRITE}-{layout_rule}", text, name)
    if access.layout in COMBINED | MIXED | SEPARATE and is_color(image.format):
        text = f"binds {name} in {access.layout}, which is not a valid layout for a colour image."
        yield Problem("VkDescriptorImageInfo-imageLayout-09426", text, name)
    format = ref.format or image.format
    if is_storage and (not is_color(format) or is_compressed(format)):
        text = f"binds {name} as a storage image, which a {format} image cannot be. Sample it."
        yield Problem("VkImageViewCreateInfo-usage-02275", text, name, True)
    elif is_storage and image.samples > 1 and "shaderStorageImageMultisample" not in path.features:
        text = f"binds {name}, which is multisampled, as a storage image. Resolve it first."
        yield Problem("VkImageCreateInfo-usage-00968", text, name, True)


def _needed(access: MemoryAccess) -> tuple[BufferRange, int]:
    assert isinstance(access.part, BufferRange) and access.usage
    return access.part, max(access.part.size, access.usage.least)


def _buffer(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    (part, size), role = _needed(access), access.role
    keys = (role, command), (role, access.usage), (role, access.access), role
    rules = next(_BUFFERS[key] for key in keys if key in _BUFFERS)
    if role == Role.INDIRECT and command in _DRAW_ARGUMENTS:
        rules = _Rules(_DRAW_ARGUMENTS[command][size > 20], "-buffer-02709", "-offset-02710")
    bounds, usage, misaligned = (command + rule if rule[0] == "-" else rule for rule in rules[:3])
    yield from buffer_bounds(path, ref, BufferRules(bounds, bounds), size)
    yield from aligned(part, "offset", rules.alignment, misaligned)
    yield from _portable(ref, rules.portable)
    if needed := buffer_usage(access):
        yield from declared_usage(path, ref.name, needed, usage, blocks=role in STRUCTURE_ROLES)
    if is_by_address(access):
        rule = "VkBufferDeviceAddressInfo-buffer-02601"
        yield from declared_usage(path, ref.name, BufferUsage.SHADER_DEVICE_ADDRESS, rule, blocks=True)


def _indices(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    part, size = _needed(access)
    rules = BufferRules("vkCmdBindIndexBuffer-offset-08782", "vkCmdDrawIndexed-robustBufferAccess2-08798")
    yield from buffer_bounds(path, ref, rules, size)
    assert access.usage
    yield from aligned(part, "offset", access.usage.least, "vkCmdBindIndexBuffer-offset-08783")
    yield from declared_usage(path, ref.name, BufferUsage.INDEX_BUFFER, "vkCmdBindIndexBuffer-buffer-08784")


def _vertices(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    part, size = _needed(access)
    yield from buffer_bounds(
        path, ref, BufferRules("vkCmdBindVertexBuffers-pOffsets-00626", f"{command}-None-02721"), size
    )
    if access.usage and access.usage.least:  # with a stride of its own, it has no known format
        yield from aligned(part, "offset", 4, MISALIGNED)
    yield from declared_usage(
        path, ref.name, BufferUsage.VERTEX_BUFFER, "vkCmdBindVertexBuffers-pBuffers-00627"
    )


def _declared(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    if isinstance(access.part, BufferRange):
        return buffer_bounds(path, ref, BufferRules())
    return image_bounds(path, image_range(path, ref), ImageRules())


def _mapped(path: Path, command: str, access: MemoryAccess, ref: Ref) -> Iterator[Problem]:
    yield from buffer_bounds(path, ref, BufferRules("vkMapMemory-offset-00679", "vkMapMemory-size-00681"))
    if not path.buffers[ref.name].host_visible:
        text = f"maps {ref.name}, which the host cannot see. Declare it with `host_visible = true`."
        yield Problem("vkMapMemory-memory-00682", text, ref.name, True)


_RULES: dict[str, Callable[[Path, str, MemoryAccess, Ref], Iterator[Problem]]] = {
    **{role: _buffer for role in Role if role in _BUFFERS},
    Role.BUILD_INPUT: _buffer,
    **dict.fromkeys((Role.UNIFORM, Role.SAMPLED, Role.STORAGE, Role.ATOMIC, Role.INPUT), _descriptor),
    **dict.fromkeys((Role.SOURCE, Role.TARGET, Role.MARKER), transfers.operand_problems),
    Role.INDEX: _indices,
    Role.VERTEX: _vertices,
    Role.HOST: _mapped,
    Role.DECLARED: _declared,
}


def stride_problems(path: Path, placed: Placed, accesses: Accesses) -> Iterator[Problem]:
    """Of a draw's indirect arguments."""
    step = placed.step
    if isinstance(step, Drawn) and step.stride is not None and (step.count_buffer or (step.draws or 1) > 1):
        command, size = step.command(path), step.argument_size
        if step.stride % 4 or step.stride < size:
            text = f"has {step.stride} as its stride. It must be a multiple of 4, and at least {size}."
            yield Problem(command + _DRAW_ARGUMENTS[command][2], text, None, True)


def faulty(path: Path, accesses: Iterable[MemoryAccess]) -> set[MemoryAccess]:
    """Of the aligned descriptors that lie within one buffer, the first is judged for all.

    Of the offsets in one buffer that only some devices refuse, the first stands for all.
    """
    verdicts: dict[object, bool] = {}
    found, noted = set(), set[str]()
    sizes = {name: buffer.size for name, buffer in path.buffers.items()}
    for access in accesses:
        part = access.part
        key: object = access
        if type(part) is BufferRange and access.role in _BUFFER_DESCRIPTORS and not access.ref.format:  # type: ignore[union-attr]
            name, offset, size = part
            if size and not offset % PORTABLE_ALIGNMENT and offset + size <= sizes[name]:
                key = name, access.role
        if (wrong := verdicts.get(key)) is None:
            rules = {problem.rule for problem in problems(path, "", access)}
            wrong = verdicts[key] = bool(rules)
            if rules == {_UNPORTABLE}:
                wrong = verdicts[key] = part.name not in noted
                noted.add(part.name)
        if wrong:
            found.add(access)
    return found


def problems(path: Path, command: str, access: MemoryAccess) -> Iterator[Problem]:
    return _RULES[access.role](path, command, access, access.ref) if access.ref else iter(())
