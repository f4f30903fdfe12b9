"""The usage flags that follow from a path's commands and from the layouts that it names."""

from collections import defaultdict
from collections.abc import Iterable

from barrierlab.analysis.compile.accesses import uses
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.passes import Slot
from barrierlab.analysis.compile.stream import Placed, walk
from barrierlab.path.commands.base import Role
from barrierlab.path.commands.ray_tracing import ARGUMENTS
from barrierlab.path.memory import BufferRange, image_of
from barrierlab.path.model import Path
from barrierlab.path.steps import WITH_ENTRIES
from barrierlab.spec.enums import BufferUsage, ImageUsage
from barrierlab.spec.formats import is_color
from barrierlab.spec.tables import Format, Layout, Stage

_BUFFER_USAGE: dict[str, BufferUsage] = {
    Role.SOURCE: BufferUsage.TRANSFER_SRC,
    Role.TARGET: BufferUsage.TRANSFER_DST,
    Role.MARKER: BufferUsage.TRANSFER_DST,
    Role.UNIFORM: BufferUsage.UNIFORM_BUFFER,
    Role.STORAGE: BufferUsage.STORAGE_BUFFER,
    Role.ATOMIC: BufferUsage.STORAGE_BUFFER,
    Role.SAMPLED: BufferUsage.UNIFORM_TEXEL_BUFFER,
    Role.INDIRECT: BufferUsage.INDIRECT_BUFFER,
    Role.COUNT: BufferUsage.INDIRECT_BUFFER,
    Role.BYTE_COUNT: BufferUsage.INDIRECT_BUFFER,
    Role.PREDICATE: BufferUsage.CONDITIONAL_RENDERING_EXT,
    Role.TRANSFORM_FEEDBACK: BufferUsage.TRANSFORM_FEEDBACK_BUFFER_EXT,
    Role.COUNTER: BufferUsage.TRANSFORM_FEEDBACK_COUNTER_BUFFER_EXT,
    Role.ACCELERATION_STRUCTURE: BufferUsage.ACCELERATION_STRUCTURE_STORAGE_KHR,
    Role.STRUCTURE: BufferUsage.ACCELERATION_STRUCTURE_STORAGE_KHR,
    Role.BUILD_INPUT: BufferUsage.ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR,
    Role.SCRATCH: BufferUsage.STORAGE_BUFFER,
    Role.BINDING_TABLE: BufferUsage.SHADER_BINDING_TABLE_KHR,
    Role.INDEX: BufferUsage.INDEX_BUFFER,
    Role.VERTEX: BufferUsage.VERTEX_BUFFER,
}
_BY_ADDRESS = {Role.BUILD_INPUT, Role.SCRATCH, Role.BINDING_TABLE, Role.ADDRESS}
_ADDRESSED = {*_BY_ADDRESS, Role.STRUCTURE}  # an instance holds a structure's address
_IMAGE_USAGE: dict[str, ImageUsage] = {
    Role.SOURCE: ImageUsage.TRANSFER_SRC,
    Role.TARGET: ImageUsage.TRANSFER_DST,
    Role.SAMPLED: ImageUsage.SAMPLED,
    Role.STORAGE: ImageUsage.STORAGE,
    Role.ATOMIC: ImageUsage.STORAGE,
    Role.INPUT: ImageUsage.INPUT_ATTACHMENT,
    Role.SHADING_RATE: ImageUsage.FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
    Role.DENSITY_MAP: ImageUsage.FRAGMENT_DENSITY_MAP_EXT,
}
_ATTACHMENT = ImageUsage.COLOR_ATTACHMENT | ImageUsage.DEPTH_STENCIL_ATTACHMENT
_READABLE = ImageUsage.SAMPLED | ImageUsage.INPUT_ATTACHMENT

# The usages of which an image in a layout needs one. Layouts not listed need none.
LAYOUT_USAGE = {
    Layout.COLOR_ATTACHMENT_OPTIMAL: ImageUsage.COLOR_ATTACHMENT,
    Layout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.DEPTH_STENCIL_READ_ONLY_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.DEPTH_ATTACHMENT_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.STENCIL_ATTACHMENT_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT,
    Layout.DEPTH_READ_ONLY_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT | _READABLE,
    Layout.STENCIL_READ_ONLY_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT | _READABLE,
    Layout.READ_ONLY_OPTIMAL: ImageUsage.DEPTH_STENCIL_ATTACHMENT | _READABLE,
    Layout.SHADER_READ_ONLY_OPTIMAL: _READABLE,
    Layout.ATTACHMENT_OPTIMAL: _ATTACHMENT,
    Layout.RENDERING_LOCAL_READ: ImageUsage.STORAGE | ImageUsage.INPUT_ATTACHMENT,
    Layout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL_KHR: ImageUsage.FRAGMENT_SHADING_RATE_ATTACHMENT_KHR,
    Layout.FRAGMENT_DENSITY_MAP_OPTIMAL_EXT: ImageUsage.FRAGMENT_DENSITY_MAP_EXT,
    Layout.TRANSFER_SRC_OPTIMAL: ImageUsage.TRANSFER_SRC,
    Layout.TRANSFER_DST_OPTIMAL: ImageUsage.TRANSFER_DST,
}


def layout_usages(layout: Layout) -> tuple[ImageUsage, ...]:
    """An image in the layout needs one usage of each."""
    if layout == Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT:
        return _ATTACHMENT, _READABLE, ImageUsage.ATTACHMENT_FEEDBACK_LOOP_EXT
    return (LAYOUT_USAGE[layout],) if layout in LAYOUT_USAGE else ()


def slot_usage(path: Path, slot: Slot) -> ImageUsage:
    return _IMAGE_USAGE[slot.rate] if slot.rate else attachment_usage(path, slot.part.name)


def attachment_usage(path: Path, name: str) -> ImageUsage:
    color = is_color(image_of(path, name).format)
    return ImageUsage.COLOR_ATTACHMENT if color else ImageUsage.DEPTH_STENCIL_ATTACHMENT


def is_texel_buffer(role: str, format: Format | None) -> bool:
    """Of a buffer in a descriptor."""
    return role == Role.SAMPLED or (format is not None and role in (Role.STORAGE, Role.ATOMIC))


def buffer_usage(use: MemoryAccess) -> BufferUsage:
    """The one flag that the command asks for, besides that for a device address."""
    if use.ref and use.ref.format and use.role in (Role.STORAGE, Role.ATOMIC):
        return BufferUsage.STORAGE_TEXEL_BUFFER
    return _BUFFER_USAGE.get(use.role, BufferUsage.NONE)


def is_by_address(use: MemoryAccess) -> bool:
    return use.role in _BY_ADDRESS or use.usage in ARGUMENTS


def needed_by(path: Path, use: MemoryAccess) -> BufferUsage | ImageUsage:
    if isinstance(use.part, BufferRange):
        usage = buffer_usage(use)
        if use.role in _ADDRESSED or use.usage in ARGUMENTS:
            return usage | BufferUsage.SHADER_DEVICE_ADDRESS
        return usage
    if use.role == Role.DECLARED:
        return ImageUsage.NONE
    if use.stage is Stage.HOST:
        return ImageUsage.HOST_TRANSFER
    return _IMAGE_USAGE.get(use.role) or attachment_usage(path, use.part.name)


class Usages:
    """Never empty. A declared `usage` wins, and no usage is derived that the format cannot have."""

    def __init__(
        self, path: Path, stream: Iterable[tuple[Placed, Iterable[MemoryAccess]]] | None = None
    ) -> None:
        self._path = path
        self._flags: defaultdict[str, int] = defaultdict(int)
        self._layouts = defaultdict(set, {name: {image.layout} for name, image in path.images.items()})
        if stream is None:
            stream = ((p, uses(path, p)) for steps in (path.setup, path.steps) for p in walk(path, steps))
        for placed, found in stream:
            self._add_layouts(placed)
            for use in found:
                self._flags[use.part.name] |= int(needed_by(path, use))
                if use.layout:
                    self._layouts[use.part.name].add(use.layout)

    def _add_layouts(self, placed: Placed) -> None:
        if isinstance(placed.step, WITH_ENTRIES):
            for entry in placed.step.barriers:
                if entry.resource:
                    self._layouts[entry.resource.name] |= {entry.old_layout, entry.new_layout}
        elif placed.step.op == "host_transition":
            fields = placed.step.__dict__
            self._flags[fields["image"].name] |= int(ImageUsage.HOST_TRANSFER)
            self._layouts[fields["image"].name] |= {fields["old_layout"], fields["new_layout"]}
        elif placed.inside and placed.step is placed.inside.begin:
            slots = placed.inside.slots
            for slot in slots:
                self._layouts[slot.part.name] |= {slot.initial_layout, slot.final_layout}
                self._flags[slot.part.name] |= int(slot_usage(self._path, slot))
                if slot.feedback_loop:
                    self._layouts[slot.part.name].add(Layout.ATTACHMENT_FEEDBACK_LOOP_OPTIMAL_EXT)
            for phase in placed.inside.phases:
                for bound in phase.bound:
                    self._layouts[slots[bound.slot].part.name].add(bound.layout)
                for bound in phase.input:
                    self._flags[slots[bound.slot].part.name] |= int(ImageUsage.INPUT_ATTACHMENT)

    def needed_of_buffer(self, name: str) -> BufferUsage:
        return BufferUsage(self._flags[name])

    def needed_of_image(self, name: str) -> ImageUsage:
        usage = ImageUsage(self._flags[name])
        impossible = ImageUsage.INPUT_ATTACHMENT | _ATTACHMENT & ~attachment_usage(self._path, name)
        if usage & _ATTACHMENT and Layout.RENDERING_LOCAL_READ in self._layouts[name]:
            usage |= ImageUsage.INPUT_ATTACHMENT
        for wanted in (each for layout in sorted(self._layouts[name]) for each in layout_usages(layout)):
            if not usage & wanted:
                usage |= wanted & ~impossible
        return usage

    def of_buffer(self, name: str) -> BufferUsage:
        return self._path.buffers[name].usage or self.needed_of_buffer(name) or BufferUsage.TRANSFER_DST

    def of_image(self, name: str) -> ImageUsage:
        return image_of(self._path, name).usage or self.needed_of_image(name) or ImageUsage.TRANSFER_DST
