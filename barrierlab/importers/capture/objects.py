"""The captured program's live objects. Each is forgotten when it is destroyed, so memory stays flat."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from barrierlab.importers import extensions
from barrierlab.importers.capture.records import (
    IGNORED,
    IMAGE_LAYOUT,
    Json,
    Record,
    ReturnAddress,
    bits_named,
    chained,
    each,
    mask,
    number,
)
from barrierlab.importers.naming import printable
from barrierlab.path.model import Family
from barrierlab.spec import formats
from barrierlab.spec.enums import Aspect
from barrierlab.spec.names import parse_name
from barrierlab.spec.tables import Format, Layout

_ASPECT = bits_named(COLOR=1, DEPTH=2, STENCIL=4, PLANE_0=0x10, PLANE_1=0x20, PLANE_2=0x40)
_QUEUE = bits_named(GRAPHICS=1, COMPUTE=2, VIDEO_DECODE=0x20, VIDEO_ENCODE=0x40, OPTICAL_FLOW=0x100)
_KINDS: dict[int, Family] = {
    1: "graphics",
    2: "compute",
    0x20: "video_decode",
    0x40: "video_encode",
    0x100: "optical_flow",
}
_IMAGE_FLAGS = bits_named(**{"2D_ARRAY_COMPATIBLE": 0x20})
_HOST_VISIBLE = bits_named(HOST_VISIBLE=2)


class Cells(NamedTuple):
    """A subresource range, with its counts made explicit."""

    aspects: Aspect
    mip: int
    mips: int
    layer: int
    layers: int

    def meets(self, other: "Cells") -> bool:
        return bool(self.aspects & other.aspects) and all(
            self[n] < other[n] + other[n + 1] and other[n] < self[n] + self[n + 1] for n in (1, 3)
        )

    def holds(self, other: "Cells") -> bool:
        return other.aspects in self.aspects and all(
            self[n] <= other[n] and other[n] + other[n + 1] <= self[n] + self[n + 1] for n in (1, 3)
        )


@dataclass(eq=False)
class Resource:
    """A buffer or an image. `info` is its create info."""

    handle: int
    info: Json
    is_image: bool
    born: int  # by a clock that counts creations and destructions
    died: int | None = None
    needs: int = 0  # the size in its memory requirements
    memory: tuple[int, int] | None = None  # and the offset in it
    host_visible: bool = False
    swapchain: int = 0
    sliced_layouts: bool = False  # whether a barrier can name slices of it: maintenance9
    # The layouts that commands have given it, the later over the earlier.
    layouts: dict[Cells, Layout] = field(default_factory=dict)
    is_older: bool = False  # than the start of a trimmed capture
    restored: Layout | None = None  # what such a capture says of it: one layout for all its subresources

    @cached_property
    def format(self) -> Format:
        """One that the registry lacks, such as an external one, counts as one byte a texel."""
        return format_of(self.info["format"]) or Format.R8_UNORM

    @property
    def usage(self) -> Json:
        return (chained(self.info, "BUFFER_USAGE_FLAGS_2_CREATE_INFO") or self.info).get("usage")

    @cached_property
    def is_3d(self) -> bool:
        return str(self.info.get("imageType")).endswith("3D")

    def existed_with(self, other: "Resource") -> bool:
        return all(a.died is None or a.died > b.born for a, b in ((self, other), (other, self)))

    @property
    def is_concurrent(self) -> bool:
        return str(self.info.get("sharingMode")).endswith("CONCURRENT")

    @cached_property
    def whole(self) -> Cells:
        """The layers of a 3D image are its slices."""
        layers = self.extent()[2] if self.is_3d else number(self.info["arrayLayers"])
        return Cells(formats.aspects(self.format), 0, number(self.info["mipLevels"]), 0, layers)

    @cached_property
    def bytes(self) -> int:
        """How much memory it takes. Of an image whose requirements were not asked for, the least."""
        if not self.is_image:
            return number(self.info["size"])
        return self.needs or self.whole.layers * formats.layer_bytes(
            self.format, Aspect.COLOR, *self.extent()[:2]
        )

    def extent(self, mip: int = 0) -> tuple[int, int, int]:
        width, height, depth = (
            max(1, number(self.info["extent"][side]) >> min(mip, 31)) for side in ("width", "height", "depth")
        )
        return width, height, depth

    def cells(self, part: Json, names_slices: bool = False) -> Cells:
        """Of a VkImageSubresourceRange or VkImageSubresourceLayers."""
        whole = self.whole
        mip, layer = number(part.get("baseMipLevel", part.get("mipLevel"))), number(part["baseArrayLayer"])
        mips, layers = number(part.get("levelCount", 1)), number(part["layerCount"])
        if self.is_3d and not (names_slices or self.sliced_layouts):
            layer, layers = 0, IGNORED
        if layers == IGNORED:
            layers = (self.extent(mip)[2] if self.is_3d and layer else whole.layers) - layer
        named = formats.named_aspects(self.format, aspects_of(part))
        return Cells(named, mip, max(1, whole.mips - mip if mips == IGNORED else mips), layer, max(1, layers))

    def layout_of(self, cells: Cells) -> Layout | None:
        """The layout that they are all in now, or None where they differ or it is not known."""
        for given, layout in reversed(self.layouts.items()):
            if given.meets(cells):
                return layout if given.holds(cells) else None
        return None if self.is_older or self.swapchain else Layout.UNDEFINED

    def set_layout(self, cells: Cells, layout: Layout) -> None:
        if cells == self.whole:
            self.layouts.clear()
        self.layouts.pop(cells, None)
        self.layouts[cells] = layout


class View(NamedTuple):
    image: Resource
    cells: Cells
    is_sliced: bool  # a 2D view of a 3D image
    format: Format | None = None  # where it is not the image's


class Span(NamedTuple):
    """A range of a buffer. `size` may be VK_WHOLE_SIZE."""

    buffer: int
    offset: int
    size: int


class Structure(NamedTuple):
    """An acceleration structure."""

    span: Span
    type: str
    address: int = 0


class Objects:
    def __init__(self) -> None:
        self.resources: dict[int, Resource] = {}
        self.views: dict[int, View] = {}
        self.buffer_views: dict[int, tuple[Span, Format | None]] = {}
        self.structures: dict[int, Structure] = {}
        self.render_passes: dict[int, Json] = {}
        self.pass_stacks: dict[int, tuple[ReturnAddress, ...]] = {}  # where each was created
        self.framebuffers: dict[int, Json] = {}
        self.swapchains: dict[int, tuple[Json, list[Resource]]] = {}
        self.timelines: dict[int, int] = {}  # the highest value so far
        self.names: dict[int, str] = {}
        self.queues: dict[int, int] = {}  # the family of each
        self.devices: dict[int, int] = {}  # of each queue
        self.mapped: dict[
            int, tuple[int, int]
        ] = {}  # by memory: where its start would be for the host, and its size
        self._sizes: dict[int, int] = {}  # of memory
        self.query_values: dict[int, int] = {}  # by pool: how many values a query has
        self.features: set[str] = set()  # and extensions, that any device enables
        self._clock = count(1)
        self.extensions: set[str] = set()
        self.trimmed = False
        self._families: defaultdict[int, list[Family]] = defaultdict(list)
        self._physical_device = 0
        self._visible_types: dict[int, list[bool]] = {}  # by physical device
        self._hidden: set[int] = set()  # the memory that the host is known not to see
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCreateDevice": self._device,
            "vkCreateBuffer": self._resource,
            "vkCreateImage": self._resource,
            "vkCreateImageView": self._view,
            "vkCreateBufferView": self._buffer_view,
            "vkCreateFramebuffer": self._framebuffer,
            "vkCreateSwapchain": self._swapchain,
            "vkGetSwapchainImages": self._swapchain_images,
            "vkCreateSemaphore": self._semaphore,
            "vkCreateQueryPool": self._query_pool,
            "vkAllocateMemory": self._allocate,
            "vkFreeMemory": self._free,
            "vkCreateAccelerationStructure": self._structure,
            "vkGetAccelerationStructureDeviceAddress": self._structure_address,
            "vkSetDebugUtilsObjectName": self._name,
            "vkDebugMarkerSetObjectName": self._name,
            IMAGE_LAYOUT: self._initial_layout,
            **{f"vkDestroy{kind}": self._destroy for kind in _DESTROYED},
        }
        for name, handler in (
            ("vkGetPhysicalDeviceQueueFamilyProperties", self._queue_families),
            ("vkGetPhysicalDeviceMemoryProperties", self._memory_types),
            ("vkGetDeviceQueue", self._queue),
            ("vkCreateRenderPass", self._render_pass),
            ("vkMapMemory", self._map),
            ("vkBindBufferMemory", self._bind),
            ("vkBindImageMemory", self._bind),
            ("vkGetImageMemoryRequirements", self._requirements),
        ):
            self.handlers |= {name: handler, name + "2": handler}

    def family_kind(self, index: int) -> Family | None:
        known = self._families[self._physical_device]
        return known[index] if 0 <= index < len(known) else None

    def swapchain_image(self, swapchain: Json, index: Json) -> Resource | None:
        images = self.swapchains.get(number(swapchain), (None, []))[1]
        return images[number(index)] if 0 <= number(index) < len(images) else None

    def structure_at(self, address: int) -> int | None:
        return next((handle for handle, one in self.structures.items() if one.address == address), None)

    def mapped_at(self, pointer: int) -> tuple[int, int] | None:
        """The memory that a pointer of the host is in, and the offset there. The latest mapping counts."""
        places = ((memory, pointer - start, size) for memory, (start, size) in reversed(self.mapped.items()))
        return next(((memory, at) for memory, at, size in places if pointer and 0 <= at < size), None)

    def mark_trimmed(self) -> None:
        """The images so far are from before the capture began."""
        self.trimmed = True
        for resource in self.resources.values():
            resource.is_older = True
            resource.layouts.clear()

    def _device(self, call: Record) -> None:
        self._physical_device = number(call.args.get("physicalDevice"))
        self.extensions.update(each(call.args["pCreateInfo"].get("ppEnabledExtensionNames")))
        self.features |= self.extensions
        pending = [call.args["pCreateInfo"]]
        for struct in pending:
            pending += (member for member in struct.values() if isinstance(member, dict))
            self.features.update(name for name, member in struct.items() if member == 1)

    def _queue_families(self, call: Record) -> None:
        if listed := each(call.args["pQueueFamilyProperties"]):
            flags = [
                mask(family.get("queueFamilyProperties", family)["queueFlags"], _QUEUE) for family in listed
            ]
            kinds: list[Family] = [
                next((k for bit, k in _KINDS.items() if f & bit), "transfer") for f in flags
            ]
            self._families[number(call.args["physicalDevice"])] = kinds

    def _memory_types(self, call: Record) -> None:
        found = call.args["pMemoryProperties"]
        self._visible_types[number(call.args["physicalDevice"])] = [
            bool(mask(type["propertyFlags"], _HOST_VISIBLE) & 2)
            for type in each(found.get("memoryProperties", found)["memoryTypes"])
        ]

    def _allocate(self, call: Record) -> None:
        index = number(call.args["pAllocateInfo"]["memoryTypeIndex"])
        self._sizes[number(call.args["pMemory"])] = number(call.args["pAllocateInfo"].get("allocationSize"))
        if self._visible_types.get(self._physical_device, [])[index : index + 1] == [False]:
            self._hidden.add(number(call.args["pMemory"]))

    def _free(self, call: Record) -> None:
        self._hidden.discard(memory := number(call.args["memory"]))
        self._sizes.pop(memory, None)
        if memory in self.mapped:
            self.mapped[memory] = 0, 0

    def _structure(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        self.structures[number(call.args["pAccelerationStructure"])] = Structure(span_of(info), info["type"])

    def _structure_address(self, call: Record) -> None:
        if (handle := number(call.args["pInfo"]["accelerationStructure"])) in self.structures:
            self.structures[handle] = self.structures[handle]._replace(address=number(call.result))

    def _query_pool(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        values = 2 if "TRANSFORM_FEEDBACK" in info["queryType"] else 1
        if "PIPELINE_STATISTICS" in info["queryType"]:
            counters = info["pipelineStatistics"]
            is_named = "VK_" in str(counters)
            values = counters.count("|") + 1 if is_named else number(counters).bit_count()
        self.query_values[number(call.args["pQueryPool"])] = values

    def _queue(self, call: Record) -> None:
        self.devices[number(call.args["pQueue"])] = number(call.args.get("device"))
        self.queues[number(call.args["pQueue"])] = number(
            call.args.get("pQueueInfo", call.args)["queueFamilyIndex"]
        )

    def _resource(self, call: Record) -> None:
        is_image, info = call.name == "vkCreateImage", call.args["pCreateInfo"]
        handle = number(call.args["pImage" if is_image else "pBuffer"])
        resource = self.resources[handle] = Resource(handle, info, is_image, next(self._clock))
        if is_image and resource.is_3d and "maintenance9" in self.features:
            resource.sliced_layouts = bool(mask(info.get("flags"), _IMAGE_FLAGS) & 0x20)
        if is_image and str(info.get("initialLayout")).endswith("PREINITIALIZED"):
            resource.set_layout(resource.whole, Layout.PREINITIALIZED)

    def _initial_layout(self, call: Record) -> None:
        if image := self.resources.get(number(call.args["image"])):
            image.restored = layout_of(call.args["layout"])

    def _view(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        if image := self.resources.get(number(info["image"])):
            is_sliced = image.is_3d and "3D" not in info["viewType"]
            cells = image.cells(info["subresourceRange"], is_sliced)
            if image.is_3d and not is_sliced:
                cells = cells._replace(layer=0, layers=image.whole.layers)
            format = format_of(info.get("format", ""))
            is_own = format == formats.plane_format(image.format, cells.aspects)
            self.views[number(call.args["pView"])] = View(image, cells, is_sliced, None if is_own else format)

    def _buffer_view(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        self.buffer_views[number(call.args["pView"])] = span_of(info), format_of(info["format"])

    def _render_pass(self, call: Record) -> None:
        self.render_passes[number(call.args["pRenderPass"])] = call.args["pCreateInfo"]
        self.pass_stacks[number(call.args["pRenderPass"])] = call.stack

    def _framebuffer(self, call: Record) -> None:
        self.framebuffers[number(call.args["pFramebuffer"])] = call.args["pCreateInfo"]

    def _swapchain(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        image = {
            "format": info["imageFormat"],
            "extent": {**info["imageExtent"], "depth": 1},
            "mipLevels": 1,
            "sharingMode": info.get("imageSharingMode"),
            "arrayLayers": info.get("imageArrayLayers", 1),
        }
        self.swapchains[number(call.args["pSwapchain"])] = image, []

    def _swapchain_images(self, call: Record) -> None:
        swapchain = number(call.args["swapchain"])
        if swapchain in self.swapchains and (handles := each(call.args["pSwapchainImages"])):
            info, images = self.swapchains[swapchain]
            made = (
                Resource(number(handle), info, True, next(self._clock), swapchain=swapchain)
                for handle in handles
            )
            images[:] = [self.resources.setdefault(image.handle, image) for image in made]

    def _semaphore(self, call: Record) -> None:
        kind = chained(call.args.get("pCreateInfo") or {}, "SEMAPHORE_TYPE_CREATE_INFO")
        if kind and "TIMELINE" in kind["semaphoreType"]:
            self.timelines[number(call.args["pSemaphore"])] = number(kind["initialValue"])

    def _name(self, call: Record) -> None:
        info = call.args["pNameInfo"]
        self.names[number(info.get("objectHandle", info.get("object")))] = printable(
            info["pObjectName"] or ""
        )

    def _map(self, call: Record) -> None:
        info, pointer = call.args.get("pMemoryMapInfo", call.args), number(call.args.get("ppData"))
        self.mapped.pop(memory := number(info["memory"]), None)
        self.mapped[memory] = (
            pointer - number(info.get("offset")),
            self._sizes.get(memory, 0) if pointer else 0,
        )

    def _resource_in(self, struct: Json) -> Resource | None:
        return self.resources.get(number(struct.get("image", struct.get("buffer"))))

    def _bind(self, call: Record) -> None:
        for bind in each(call.args.get("pBindInfos", [call.args])):
            if (resource := self._resource_in(bind)) and number(bind["memory"]):
                if not 0 <= number(bind["memoryOffset"]) <= 1 << 62:
                    raise ValueError("its offset lies outside any memory")
                resource.memory = number(bind["memory"]), number(bind["memoryOffset"])
                resource.host_visible = number(bind["memory"]) not in self._hidden

    def _requirements(self, call: Record) -> None:
        if resource := self._resource_in(call.args.get("pInfo", call.args)):
            needs = call.args["pMemoryRequirements"]
            resource.needs = number(needs.get("memoryRequirements", needs)["size"])

    def _destroy(self, call: Record) -> None:
        kind = call.name.removeprefix("vkDestroy")
        handle = number(call.args.get(kind[0].lower() + kind[1:]))
        if resource := self.resources.pop(handle, None):
            resource.died = next(self._clock)
        for image in self.swapchains.pop(handle, (None, []))[1]:
            self.resources.pop(image.handle, None)
        for table in (
            self.views,
            self.buffer_views,
            self.structures,
            self.render_passes,
            self.pass_stacks,
            self.framebuffers,
            self.timelines,
            self.query_values,
            self.names,
        ):
            table.pop(handle, None)


# A capture numbers all objects in one sequence, so a handle needs no type.
_DESTROYED = (
    "Buffer",
    "Image",
    "ImageView",
    "BufferView",
    "AccelerationStructure",
    "RenderPass",
    "Framebuffer",
    "Swapchain",
    "Semaphore",
    "Fence",
    "Event",
    "QueryPool",
)


def span_of(info: Json) -> Span:
    return Span(number(info["buffer"]), number(info["offset"]), number(info.get("range", info.get("size"))))


def layout_of(value: Json, tell: extensions.Tell = lambda _: None) -> Layout:
    return extensions.layout(value, tell)


@lru_cache(maxsize=1024)
def format_of(name: str) -> Format | None:
    try:
        return parse_name(Format, name)
    except ValueError:
        return None


def aspects_of(struct: Json) -> Aspect:
    return Aspect(mask(struct["aspectMask"], _ASPECT) & 0x77)
