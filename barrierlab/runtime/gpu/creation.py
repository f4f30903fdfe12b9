"""Makes the objects of a program, each in as many copies as it has."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering import contents
from barrierlab.lowering.values import (
    COMMANDS,
    DEVICE,
    Array,
    Call,
    Family,
    Handle,
    IfSplit,
    Struct,
    info,
)
from barrierlab.runtime.gpu import ray_tracing
from barrierlab.runtime.gpu.api import VulkanError
from barrierlab.runtime.gpu.arena import Arena, Resolve, address, number
from barrierlab.runtime.gpu.device import Device, Queue
from barrierlab.runtime.gpu.resources import Resources
from barrierlab.spec.formats import facts

_ALLOCATE = vulkan.VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO
_WRITE = vulkan.VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET
_WRITE_STRUCTURE = vulkan.VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR


def pattern(words: int) -> np.ndarray[tuple[int], np.dtype[np.uint32]]:
    mixed = np.arange(1, words + 1, dtype=np.uint32) * np.uint32(contents.PATTERN_FACTOR)
    mixed ^= mixed >> np.uint32(15)
    mixed &= np.uint32(contents.PATTERN_MASK)
    return mixed


class Made:
    """The handles of one run. `names` gives the resource that a buffer, image or view belongs to."""

    def __init__(self, device: Device, queues: dict[str, Queue], frames: int) -> None:
        self.resources = Resources(device, sorted({queue.family for queue in queues.values()}))
        self.names: dict[int, str] = {}
        self.has_swapchain = False  # a real one
        self._device, self._queues = device, queues
        self._frames = frames
        self._image_counts: dict[int, int] = {}  # by the number of each swapchain image
        self._handles: dict[tuple[Handle, int, int], int] = {
            (DEVICE, 0, 0): device.handle,
            (COMMANDS, 0, 0): 0,
        }
        self._for_one_run = Resources(device)
        self._resets: list[Callable[[], int]] = []
        self._descriptors: dict[tuple[Struct, int, int], tuple[Any, ...]] = {}

    def take_images(self, images: Mapping[Handle, list[int]], has_swapchain: bool) -> None:
        self.has_swapchain = has_swapchain
        for handle, own in images.items():
            self._image_counts[handle.per_image] = len(own)
            for index, image in enumerate(own):
                self._store(handle, 0, index, image)

    def rename_image(self, handle: Handle, index: int) -> None:
        """An image of a swapchain goes by the name that it was last acquired under."""
        if self.names.get(image := self.get(handle, 0, index)) != handle.name:
            self._store(handle, 0, index, image)

    def is_for_one_run(self, handle: Handle) -> bool:
        """Its state cannot be reset in a way that the layer sees, or it names an image of a swapchain."""
        return handle.type in ("VkSemaphore", "VkEvent") or (handle.per_image > 0 and self.has_swapchain)

    def reset(self) -> None:
        """Destroys what is for one run, and resets the fences and command pools. The device is idle."""
        for reset in self._resets:
            reset()
        self._for_one_run.close()
        self._descriptors.clear()

    def close(self) -> None:
        self._for_one_run.close()
        self.resources.close()

    def get(self, handle: Handle, slot: int, image: int) -> int:
        if handle.type == "VkQueue":
            return self._queues[handle.name].handle
        return self._handles[handle, slot * handle.per_frame, image if handle.per_image else 0]

    def resolver(self, slot: int, image: int | tuple[int, ...]) -> Resolve:
        """`image` is the index of every swapchain image, or else of each by its number."""

        def resolve(value: Any) -> Any:
            if isinstance(value, Handle):
                return self.get(value, slot, image if isinstance(image, int) else image[value.per_image])
            if isinstance(value, Family):
                return self._queues[value.queue].family
            if isinstance(value, IfSplit):
                src, dst = (self._queues[name].family for name in value.queues)
                return value.folded if src == dst else value.split
            return value

        return resolve

    def _store(self, handle: Handle, slot: int, image: int, made: int) -> None:
        self.names.pop(self._handles.get((handle, slot, image), 0), None)
        self._handles[handle, slot, image] = made
        if handle.type == "VkDeviceAddress":  # a number, which has no name
            return
        if handle.resource:
            self.names[made] = handle.resource
        if handle.declared and self._device.instance.has_layer:
            self._device.name(handle.type, made, handle.name)

    def create(self, made: Call) -> None:
        """An object at whose making the layer spoke is not kept, so that it speaks in the next run too."""
        device, arguments, out = self._device, dict(made.arguments), made.creates
        if out is None:
            self._prepare(made.function, arguments)
            return
        if out.key in device.kept:
            self._handles[out, 0, 0] = device.kept[out.key][1]
            return
        frames, images = self._frames if out.per_frame else 1, self._image_counts.get(out.per_image, 1)
        for slot, image in itertools.product(range(frames), range(images)):
            before = device.instance.spoken
            handle = self._make(made, arguments, out, slot, image)
            self._store(out, slot, image, handle)
            if out.key and device.instance.spoken == before:
                device.kept[out.key] = out.type, handle
            elif made.function.startswith("vkCreate"):  # the others are freed with their pool or memory
                (self._for_one_run if self.is_for_one_run(out) else self.resources).own(out.type, handle)
            if out.type == "VkFence":
                self._resets.append(
                    device.api.prepare("vkResetFences", device.handle, 1, Array("VkFence", (handle,)))
                )
            elif out.type == "VkCommandPool":
                self._resets.append(device.api.prepare("vkResetCommandPool", device.handle, handle, 0))

    def renew_event(self, handle: Handle, slot: int) -> None:
        self._store(handle, slot, 0, self._for_one_run.make("VkEvent", info("VkEventCreateInfo")))

    def _prepare(self, function: str, given: dict[str, Any]) -> None:
        """A call that makes no object."""
        if function == "labCheckBuildSizes":
            ray_tracing.check_build_sizes(self._device, given)
        elif function == "labRequireCpu":
            ray_tracing.require_cpu(self._device, given["pWhy"])
        else:
            memory = self.resources.mapped[self.get(given["buffer"], 0, 0)]
            if function == "labWritePattern":
                memory[:] = pattern(len(memory) // 4).view(np.uint8)
            else:
                pipeline = self.get(given["pipeline"], 0, 0)
                ray_tracing.write_shader_handles(self._device, pipeline, given["groupCount"], memory)

    def _make(self, made: Call, given: dict[str, Any], out: Handle, slot: int, image: int) -> int:
        if made.function == "labCreateDescriptorSet":
            return self._descriptor_set(given, slot, image)
        if made.function == "labCreateBuffer":
            return self.resources.buffer(
                given["pCreateInfo"], given["mapped"], given["concurrent"], given["unbound"]
            )
        if made.function == "labCreateImage":
            return self.resources.image(out.name, *list(given.values())[:-1])
        if made.function == "labShareMemory":
            resolve, listed = self.resolver(slot, image), given["pPlacements"].items
            return self.resources.share([{key: resolve(v) for key, v in each.fields} for each in listed])
        if made.function == "labGetAddress":
            owner: Handle = given["owner"]
            return ray_tracing.get_address(self._device, owner, self.get(owner, slot, 0)) + int(
                given["offset"]
            )
        if made.function == "vkCreateBufferView":
            self._check_texel_buffer(dict(given["pCreateInfo"].fields))
        arena = Arena(self.resolver(slot, image))
        return self._device.api.create(made.function, *list(given.values())[:-1], arena=arena)

    def _check_texel_buffer(self, view: dict[str, Any]) -> None:
        limits = self._device.limits
        alignment, most = limits.minTexelBufferOffsetAlignment, limits.maxTexelBufferElements
        if view["offset"] % alignment or view["range"] // facts(view["format"]).block_bytes > most:
            raise Unavailable(
                f"This device cannot view {view['range']:,} bytes of {view['buffer'].name!r} at offset "
                f"{view['offset']:,} as texels: the offset must be a multiple of {alignment}, and there "
                f"can be at most {most:,}."
            )

    def _descriptor_set(self, given: dict[str, Any], slot: int, image: int) -> int:
        """A large frame has one for each draw, so this fills the structs itself."""
        api, device, cast = self._device.api, ffi.cast("VkDevice", self._device.handle), ffi.cast
        pool = cast("VkDescriptorPool", self.get(given["pool"], slot, image))
        layout = ffi.new(
            "VkDescriptorSetLayout *", cast("VkDescriptorSetLayout", self.get(given["layout"], 0, 0))
        )
        allocation = ffi.new("VkDescriptorSetAllocateInfo *", [_ALLOCATE, ffi.NULL, pool, 1, layout])
        made = ffi.new("VkDescriptorSet *")
        if result := api.function("vkAllocateDescriptorSets")(device, allocation, made):
            raise VulkanError("vkAllocateDescriptorSets", result)
        writes = []
        for binding, descriptor in enumerate(given["pDescriptors"].items):
            key = descriptor, slot, image
            known = self._descriptors.get(key) or self._descriptors.setdefault(key, self._descriptor(*key))
            writes.append([_WRITE, known[0], made[0], binding, 0, 1, *known[1]])
        update = api.function("vkUpdateDescriptorSets")
        update(device, len(writes), ffi.new("VkWriteDescriptorSet[]", writes), 0, ffi.NULL)
        return address(made[0])

    def _descriptor(self, descriptor: Struct, slot: int, image: int) -> tuple[Any, ...]:
        """Of a VkWriteDescriptorSet, `pNext` and the fields from its type on. Then what those point to."""
        given: dict[str, Any] = dict(descriptor.fields)
        type, held = number(given["type"]), descriptor.fields[1][1]
        assert isinstance(held, Handle)
        handle = ffi.cast(held.type, self.get(held, slot, image))
        if "structure" in given:
            structure = ffi.new("VkAccelerationStructureKHR *", handle)
            fields = [_WRITE_STRUCTURE, ffi.NULL, 1, structure]
            return ffi.new("VkWriteDescriptorSetAccelerationStructureKHR *", fields), (type,), structure
        if "bufferView" in given:
            return ffi.NULL, (type, ffi.NULL, ffi.NULL, ffi.new("VkBufferView *", handle))
        if "imageView" in given:
            sampler = ffi.cast("VkSampler", self.get(given["sampler"], 0, 0) if "sampler" in given else 0)
            fields = [sampler, handle, number(given["imageLayout"])]
            return ffi.NULL, (type, ffi.new("VkDescriptorImageInfo *", fields))
        kind = "Uniform" if type == vulkan.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER else "Storage"
        alignment = getattr(self._device.limits, f"min{kind}BufferOffsetAlignment")
        most = getattr(self._device.limits, f"max{kind}BufferRange")
        if given["offset"] % alignment or given["range"] > most:
            raise Unavailable(
                f"This device cannot bind {given['range']:,} bytes of {given['buffer'].name!r} at offset "
                f"{given['offset']:,} as a {kind.lower()} buffer: the offset must be a multiple of "
                f"{alignment}, and the size at most {most:,}."
            )
        fields = [handle, given["offset"], given["range"]]
        return ffi.NULL, (type, ffi.NULL, ffi.new("VkDescriptorBufferInfo *", fields))
