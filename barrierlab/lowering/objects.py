"""The Vulkan objects of a path, and the calls that make them."""

import hashlib
from collections import Counter
from typing import Literal

from barrierlab.analysis.compile.usage import Usages
from barrierlab.lowering.values import (
    DEVICE,
    Call,
    Const,
    Family,
    Handle,
    Out,
    Struct,
    Tag,
    Value,
    call,
    const,
    copies,
    flags,
    info,
    struct,
)
from barrierlab.path.memory import ImageRange, image_of
from barrierlab.path.model import SWAPCHAIN, Image, Path
from barrierlab.spec.enums import BufferUsage, ImageUsage
from barrierlab.spec.formats import aspects
from barrierlab.spec.tables import Format, Layout

SWAPCHAIN_IMAGE = Handle("VkImage", SWAPCHAIN, per_image=True, declared=True, resource=SWAPCHAIN)
BUFFER_TRANSFER = BufferUsage.TRANSFER_SRC | BufferUsage.TRANSFER_DST
IMAGE_TRANSFER = ImageUsage.TRANSFER_SRC | ImageUsage.TRANSFER_DST
Purpose = Literal["frame", "setup", "prime", "poison", "readback"]  # of a command pool


def subresource_range(part: ImageRange) -> Struct:
    return struct(
        "VkImageSubresourceRange",
        aspectMask=flags(part.aspects),
        baseMipLevel=part.mip,
        levelCount=part.mips,
        baseArrayLayer=part.layer,
        layerCount=part.layers,
    )


def sample_count(samples: int) -> Const:
    return const(f"VK_SAMPLE_COUNT_{samples}_BIT")


def image_description(image: Image, usage: ImageUsage) -> Struct:
    return info(
        "VkImageCreateInfo",
        imageType=const("VK_IMAGE_TYPE_2D"),
        format=image.format,
        extent=struct("VkExtent3D", width=image.extent[0], height=image.extent[1], depth=1),
        mipLevels=image.mips,
        arrayLayers=image.layers,
        samples=sample_count(image.samples),
        usage=flags(usage),
        initialLayout=image.layout if image.layout == Layout.PREINITIALIZED else Layout.UNDEFINED,
    )


def queue_handle(name: str) -> Handle:
    return Handle("VkQueue", name, declared=True)


class Objects:
    """Asking for an object makes it once. `create` lists the calls in an order that works."""

    def __init__(self, path: Path, usages: Usages) -> None:
        self.path = path
        self.usages = usages
        self.create: list[Call] = []
        self.needs: set[tuple[Format, str]] = set()  # format features that no usage flag implies
        self.features: set[str] = set()  # of the device, that the calls need and the path does not imply
        self.step: int | None = None  # the one being lowered
        self._known: dict[object, Handle] = {}
        self._made = Counter[str]()
        self.resources = {SWAPCHAIN: SWAPCHAIN_IMAGE}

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
        if name in self.resources:
            return self.resources[name]
        declared = self.path.resource(name)
        type = "VkImage" if isinstance(declared, Image) else "VkBuffer"
        handle = self.resources[name] = Handle(type, name, declared.per_frame, declared=True, resource=name)
        shared = declared.sharing == "concurrent"
        if isinstance(declared, Image):
            usage = self.usages.of_image(name) | (IMAGE_TRANSFER if self.can_plumb(name) else 0)
            return self.image(handle, declared, usage, shared)
        wanted = self.usages.of_buffer(name) | (BUFFER_TRANSFER if self.can_plumb(name) else 0)
        return self.buffer(handle, declared.size, wanted, declared.host_visible, shared)

    def buffer(self, handle: Handle, size: int, usage: BufferUsage, mapped: bool, shared: bool) -> Handle:
        description = info("VkBufferCreateInfo", size=size, usage=flags(usage))
        return self._once(
            handle, "labCreateBuffer", pCreateInfo=description, mapped=mapped, concurrent=shared
        )

    def image(self, handle: Handle, image: Image, usage: ImageUsage, shared: bool) -> Handle:
        description = image_description(image, usage)
        return self._once(handle, "labCreateImage", pCreateInfo=description, concurrent=shared)

    def view(self, part: ImageRange, attachment: bool = False) -> Handle:
        """An attachment's view has every aspect, whichever the pass uses."""
        if (part, attachment) in self._known:
            return self._known[part, attachment]
        format = image_of(self.path, part.name).format
        description = info(
            "VkImageViewCreateInfo",
            image=self.resource(part.name),
            viewType=const("VK_IMAGE_VIEW_TYPE_2D_ARRAY" if part.layers > 1 else "VK_IMAGE_VIEW_TYPE_2D"),
            format=format,
            subresourceRange=subresource_range(
                part._replace(aspects=aspects(format)) if attachment else part
            ),
        )
        if description not in self._known:
            name = self.numbered(f"{part.name} view").removesuffix(" 1")
            handle = Handle("VkImageView", name, *copies(description), declared=True, resource=part.name)
            self._known[description] = self.plain(handle, description)
        return self._known.setdefault((part, attachment), self._known[description])

    def semaphore(self, name: str) -> Handle:
        declared = self.path.semaphores[name]
        per, kind = declared.per, None
        if declared.type == "timeline":
            per = "path"
            kind = info("VkSemaphoreTypeCreateInfo", semaphoreType=const("VK_SEMAPHORE_TYPE_TIMELINE"))
        handle = Handle("VkSemaphore", name, per == "frame", per == "image", declared=True)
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
