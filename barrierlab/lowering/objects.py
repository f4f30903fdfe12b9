"""The Vulkan objects of a path, and the calls that make them."""

import hashlib
from collections import Counter
from typing import Literal

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.usage import Usages
from barrierlab.errors import BadInput
from barrierlab.lowering.features import format_extension
from barrierlab.lowering.images import ImageUses, image_description, subresource_range, view_format
from barrierlab.lowering.placement import Placement, groups
from barrierlab.lowering.values import (
    DEVICE,
    Call,
    Family,
    Handle,
    Out,
    Struct,
    Tag,
    Value,
    call,
    const,
    copies,
    counted,
    flags,
    info,
    struct,
)
from barrierlab.path.memory import ImageRange, image_of
from barrierlab.path.model import Image
from barrierlab.path.swapchains import images_of_semaphores
from barrierlab.spec.enums import BufferUsage, ImageUsage
from barrierlab.spec.formats import aspects, facts, is_color, is_ycbcr
from barrierlab.spec.tables import Format

BUFFER_TRANSFER = BufferUsage.TRANSFER_SRC | BufferUsage.TRANSFER_DST
IMAGE_TRANSFER = ImageUsage.TRANSFER_SRC | ImageUsage.TRANSFER_DST
_DYNAMIC_MAP = const("VK_IMAGE_VIEW_CREATE_FRAGMENT_DENSITY_MAP_DYNAMIC_BIT_EXT")
Purpose = Literal["frame", "setup", "prime", "poison", "readback"]  # of a command pool


def queue_handle(name: str) -> Handle:
    return Handle("VkQueue", name, declared=True)


class Objects:
    """Asking for an object makes it once. `create` lists the calls in an order that works."""

    def __init__(self, compiled: Frame, usages: Usages) -> None:
        self.path = compiled.path
        self.images = ImageUses(compiled, usages)
        self._groups = groups(self.path)
        self.usages = usages
        self.create: list[Call] = []
        self.needs: set[tuple[Format, str]] = set()  # format features that no usage flag implies
        self.features: set[str] = set()  # of the device, that the calls need and the path does not imply
        self.step: int | None = None  # the one being lowered
        self._known: dict[object, Handle] = {}
        self._made = Counter[str]()
        self.resources = {
            name: Handle("VkImage", name, per_image=number, declared=True, resource=name)
            for number, name in enumerate(self.path.swapchain_images, 1)
        }
        self._image_of = images_of_semaphores(self.path)

    def add(self, made: Call) -> None:
        self.create.append(Call(made.function, made.arguments, Tag.FRAME, self.step))

    def numbered(self, noun: str) -> str:
        self._made[noun] += 1
        return f"{noun} {self._made[noun]}"

    def _once(self, handle: Handle, function: str, **arguments: Value) -> Handle:
        if handle not in self._known:
            self._known[handle] = handle
            self.add(call(function, **arguments, **{"p" + handle.type.removeprefix("Vk"): Out(handle)}))
        return handle

    def plain(self, handle: Handle, description: Struct) -> Handle:
        function = "vkCreate" + handle.type.removeprefix("Vk")
        return self._once(handle, function, device=DEVICE, pCreateInfo=description, pAllocator=None)

    def described(self, type: str, noun: str, description: Struct, resource: str | None = None) -> Handle:
        """One object for each distinct description."""
        if description not in self._known:
            handle = Handle(type, self.numbered(noun), *copies(description), resource=resource)
            self._known[description] = self.plain(handle, description)
        return self._known[description]

    def lasting(self, type: str, noun: str, description: Struct, function: str | None = None) -> Handle:
        """As `described`, for an object that names no resource, and so may outlive the run."""
        if description in self._known:
            return self._known[description]
        key = hashlib.blake2b(_identity(description).encode(), digest_size=12).hexdigest()
        handle = self._known[description] = Handle(type, self.numbered(noun), key=key)
        function = function or "vkCreate" + type.removeprefix("Vk")
        if type != "VkPipeline":
            return self._once(handle, function, device=DEVICE, pCreateInfo=description, pAllocator=None)
        arguments: dict[str, Value] = {
            **({"deferredOperation": None} if "RayTracing" in function else {}),
            "pipelineCache": None,
            "createInfoCount": 1,
            "pCreateInfos": description,
        }
        return self._once(handle, function, device=DEVICE, **arguments, pAllocator=None)

    def can_plumb(self, name: str) -> bool:
        """False where a declared usage lacks a transfer bit that the path needs. Adding it hides that."""
        if name in self.path.buffers:
            declared = self.path.buffers[name].usage
            return not declared or not self.usages.needed_of_buffer(name) & BUFFER_TRANSFER & ~declared
        usage = image_of(self.path, name).usage
        return not usage or not self.usages.needed_of_image(name) & IMAGE_TRANSFER & ~usage

    def resource(self, name: str) -> Handle:
        if name not in self.resources and name in self._groups:
            self._share_memory(self._groups[name])
        return self.resources.get(name) or self._declared(name)

    def _declared(self, name: str) -> Handle:
        declared = self.path.resource(name)
        type = "VkImage" if isinstance(declared, Image) else "VkBuffer"
        handle = self.resources[name] = Handle(type, name, declared.per_frame, declared=True, resource=name)
        shared = declared.sharing == "concurrent"
        if isinstance(declared, Image):
            usage = self.images.usage(name) | (IMAGE_TRANSFER if self.can_plumb(name) else 0)
            return self.image(handle, declared, usage, shared, self.images.options(name))
        wanted = self.usages.of_buffer(name) | (BUFFER_TRANSFER if self.can_plumb(name) else 0)
        return self.buffer(handle, declared.size, wanted, declared.host_visible, shared)

    def _share_memory(self, group: list[Placement]) -> None:
        placements, buffers = [], self.path.buffers
        for name, begin, end, room in group:
            if name in self.images.disjoint:
                raise BadInput(
                    f"{name!r} shares memory, so the lab cannot run barriers on its single planes."
                )
            which: dict[str, Value] = {"buffer" if name in buffers else "image": self._declared(name)}
            mapped = name in buffers and buffers[name].host_visible
            placements.append(
                struct(
                    "Placement", name=name, **which, begin=begin, end=end, room=room, mapped=mapped or None
                )
            )
        memory = Handle(
            "VkDeviceMemory", self.numbered("memory"), self.path.resource(group[0].name).per_frame
        )
        self._once(memory, "labShareMemory", **counted("count", "pPlacements", "Placement", placements))

    def buffer(self, handle: Handle, size: int, usage: BufferUsage, mapped: bool, shared: bool) -> Handle:
        description = info("VkBufferCreateInfo", size=size, usage=flags(usage))
        options = {"mapped": mapped, "concurrent": shared, "unbound": handle.resource in self._groups}
        return self._once(handle, "labCreateBuffer", pCreateInfo=description, **options)

    def image(
        self, handle: Handle, image: Image, usage: ImageUsage, shared: bool, options: tuple[str, ...] = ()
    ) -> Handle:
        self.features.update(filter(None, [format_extension(image.format)]))
        if usage & ImageUsage.HOST_TRANSFER:
            self.needs.add((image.format, "HOST_IMAGE_TRANSFER"))
        return self._once(
            handle,
            "labCreateImage",
            pCreateInfo=image_description(image, usage, options),
            concurrent=shared,
            unbound=handle.resource in self._groups,
            planes=len(facts(image.format).planes) if "DISJOINT" in options else 0,
        )

    def view_format(self, part: ImageRange, format: Format | None = None) -> Format:
        return view_format(self.path, part, format)

    def _conversion(self, format: Format) -> Struct:
        self.features.add("samplerYcbcrConversion")
        self.needs.add((format, "COSITED_CHROMA_SAMPLES"))
        description = info(
            "VkSamplerYcbcrConversionCreateInfo",
            format=format,
            ycbcrModel=const("VK_SAMPLER_YCBCR_MODEL_CONVERSION_YCBCR_709"),
            **dict.fromkeys(("xChromaOffset", "yChromaOffset"), const("VK_CHROMA_LOCATION_COSITED_EVEN")),
        )
        conversion = self.lasting("VkSamplerYcbcrConversion", "conversion", description)
        return info("VkSamplerYcbcrConversionInfo", conversion=conversion)

    def ycbcr_sampler(self, format: Format) -> Handle:
        clamped = {f"addressMode{axis}": const("VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE") for axis in "UVW"}
        description = info("VkSamplerCreateInfo", pNext=self._conversion(format), **clamped)
        return self.lasting("VkSampler", "sampler", description)

    def view(self, part: ImageRange, attachment: bool = False, format: Format | None = None) -> Handle:
        """An attachment's view has both depth and stencil, whichever the pass uses, and slices as layers."""
        if (key := (part, attachment, format)) in self._known:
            return self._known[key]
        image, format = image_of(self.path, part.name), self.view_format(part, format)
        kind = "3D" if image.is_3d and not attachment else "2D_ARRAY" if part.layers > 1 else "2D"
        part = part._replace(aspects=aspects(image.format)) if attachment and not is_color(format) else part
        fields = dict(subresource_range(self.path, part).fields)
        fields |= {"baseArrayLayer": 0, "layerCount": 1} if kind == "3D" else {"layerCount": part.layers}
        chained = self._conversion(format) if is_ycbcr(format) else None
        if usage := self.images.view_usage(part.name, format, attachment):
            chained = info("VkImageViewUsageCreateInfo", pNext=chained, usage=flags(usage))
        description = info(
            "VkImageViewCreateInfo",
            pNext=chained,
            # Without this flag, the host would read a density map as the pass is recorded.
            flags=_DYNAMIC_MAP
            if self.usages.of_image(part.name) & ImageUsage.FRAGMENT_DENSITY_MAP_EXT
            else None,
            image=self.resource(part.name),
            viewType=const(f"VK_IMAGE_VIEW_TYPE_{kind}"),
            format=format,
            subresourceRange=struct("VkImageSubresourceRange", **fields),
        )
        if description not in self._known:
            name = self.numbered(f"{part.name} view").removesuffix(" 1")
            handle = Handle("VkImageView", name, *copies(description), declared=True, resource=part.name)
            self._known[description] = self.plain(handle, description)
        return self._known.setdefault(key, self._known[description])

    def semaphore(self, name: str) -> Handle:
        declared = self.path.semaphores[name]
        per, kind = declared.per, None
        if declared.type == "timeline":
            per = "path"
            kind = info("VkSemaphoreTypeCreateInfo", semaphoreType=const("VK_SEMAPHORE_TYPE_TIMELINE"))
        image = self.resources[self._image_of[name]].per_image if per == "image" else 0
        handle = Handle("VkSemaphore", name, per == "frame", image, declared=True)
        return self.plain(handle, info("VkSemaphoreCreateInfo", pNext=kind))

    def event(self, name: str, in_frame: bool) -> Handle:
        return self.plain(
            Handle("VkEvent", name if in_frame else f"{name} in setup", in_frame, declared=True),
            info("VkEventCreateInfo"),
        )

    def fence(self, name: str, per_frame: bool) -> Handle:
        return self.plain(Handle("VkFence", name, per_frame), info("VkFenceCreateInfo"))

    def command_pool(self, queue: str, purpose: Purpose) -> Handle:
        name = f"{purpose} pool {self.path.queue_names.index(queue) + 1}"
        description = info("VkCommandPoolCreateInfo", queueFamilyIndex=Family(queue))
        return self.plain(Handle("VkCommandPool", name, purpose == "frame"), description)

    def command_buffer(self, name: str, pool: Handle) -> Handle:
        description = info("VkCommandBufferAllocateInfo", commandPool=pool, commandBufferCount=1)
        handle = Handle("VkCommandBuffer", name, pool.per_frame)
        return self._once(handle, "vkAllocateCommandBuffers", device=DEVICE, pAllocateInfo=description)


def _identity(value: object) -> str:
    """As `repr`, but an object stands for its key: its name depends on the rest of the path."""
    if isinstance(value, Handle):
        return str(value.key)
    return f"({','.join(map(_identity, value))})" if isinstance(value, tuple) else repr(value)
