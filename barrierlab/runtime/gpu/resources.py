"""Objects that are destroyed together, and the memory of the buffers and images among them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.values import Struct, const, counted, info
from barrierlab.runtime.gpu.api import VulkanError
from barrierlab.runtime.gpu.arena import number
from barrierlab.runtime.gpu.device import Device

_BLOCK_BYTES = 1 << 20  # small resources share a block: devices limit the number of allocations
_SLACK = 256  # behind each resource, so that bounded indirect arguments cannot reach a neighbour
_MAPPED = vulkan.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | vulkan.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT
_ADDRESSED = info("VkMemoryAllocateFlagsInfo", flags=const("VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT"))

Bytes = np.ndarray[tuple[int], np.dtype[np.uint8]]


@dataclass
class _Block:
    memory: int
    size: int
    pointer: Any
    used: int = 0


class Resources:
    def __init__(self, device: Device, families: Sequence[int] = ()) -> None:
        """`families` are those that share a concurrent resource."""
        self.mapped: dict[int, Bytes] = {}
        self.allocated = 0  # bytes
        self._device = device
        self._families = families
        self._owned: list[tuple[str, int]] = []
        self._blocks: dict[tuple[int, str, bool], _Block] = {}

    def own(self, type: str, handle: int) -> int:
        self._owned.append((type, handle))
        return handle

    def make(self, type: str, description: Struct) -> int:
        device = self._device
        return self.own(
            type, device.api.create(f"vkCreate{type.removeprefix('Vk')}", device.handle, description, None)
        )

    def _shared(self, description: Struct, concurrent: bool) -> Struct:
        if not concurrent or len(self._families) < 2:
            return description
        families = counted("queueFamilyIndexCount", "pQueueFamilyIndices", "uint32_t", self._families)
        mode = "sharingMode", const("VK_SHARING_MODE_CONCURRENT")
        return Struct(description.type, (*description.fields, mode, *families.items()))

    def _memory_type(self, allowed: int, mapped: bool) -> int:
        memory = self._device.memory
        flags = {
            n: memory.memoryTypes[n].propertyFlags for n in range(memory.memoryTypeCount) if allowed >> n & 1
        }
        liked = (
            vulkan.VK_MEMORY_PROPERTY_HOST_CACHED_BIT
            if mapped
            else vulkan.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
        )
        usable = (n for n, has in flags.items() if not mapped or has & _MAPPED == _MAPPED)
        return min(usable, key=lambda n: not flags[n] & liked)

    def _bind(self, noun: str, handle: int, mapped: bool) -> Any:
        """Returns where it is mapped."""
        device = self._device
        needs = device.api.get(f"vkGet{noun}MemoryRequirements", device.handle, handle)
        key = self._memory_type(needs.memoryTypeBits, mapped), noun, mapped
        block = self._blocks.get(key)
        offset = -(-block.used // needs.alignment) * needs.alignment if block else 0
        if block is None or offset + needs.size + _SLACK > block.size:
            size, offset = max(_BLOCK_BYTES, needs.size + _SLACK), 0
            addressed = _ADDRESSED if "bufferDeviceAddress" in device.needs.features else None
            request = info(
                "VkMemoryAllocateInfo", pNext=addressed, allocationSize=size, memoryTypeIndex=key[0]
            )
            memory = device.api.create("vkAllocateMemory", device.handle, request, None)
            self._owned.insert(0, ("VkDeviceMemory", memory))
            self.allocated += size
            pointer = (
                device.api.get("vkMapMemory", device.handle, memory, 0, size, 0)[0] if mapped else ffi.NULL
            )
            block = self._blocks[key] = _Block(memory, size, ffi.cast("char *", pointer))
        block.used = offset + needs.size + _SLACK
        device.api.call(f"vkBind{noun}Memory", device.handle, handle, block.memory, offset)
        return block.pointer + offset

    def buffer(self, description: Struct, mapped: bool, concurrent: bool = False) -> int:
        handle = self.make("VkBuffer", self._shared(description, concurrent))
        pointer = self._bind("Buffer", handle, mapped)
        if mapped:
            self.mapped[handle] = np.frombuffer(
                ffi.buffer(pointer, dict(description.fields)["size"]), np.uint8
            )
            self.mapped[handle][:] = 0
        return handle

    def image(self, name: str, description: Struct, concurrent: bool = False) -> int:
        if problem := self._unsupported(dict(description.fields)):
            raise Unavailable(f"This device cannot make the image {name!r}: {problem}.")
        handle = self.make("VkImage", self._shared(description, concurrent))
        self._bind("Image", handle, mapped=False)
        return handle

    def _unsupported(self, wanted: dict[str, Any]) -> str | None:
        device, format = self._device, wanted["format"]
        query = "vkGetPhysicalDeviceImageFormatProperties"
        try:
            most = device.instance.api.get(
                query, device.physical.handle, format, wanted["imageType"], 0, wanted["usage"], 0
            )
        except VulkanError:
            usages = (
                name.removeprefix("VK_IMAGE_USAGE_").removesuffix("_BIT") for name in wanted["usage"].names
            )
            return f"it has no {format} with usage {'|'.join(usages)}"
        extent = dict(wanted["extent"].fields)
        if not most.sampleCounts & number(wanted["samples"]):
            return f"it has no {format} with {number(wanted['samples'])} samples for these uses"
        if (
            max(extent["width"], extent["height"]) > most.maxExtent.width
            or wanted["arrayLayers"] > most.maxArrayLayers
        ):
            return f"its limits are {most.maxExtent.width} texels a side and {most.maxArrayLayers} layers"
        return None

    def close(self) -> None:
        self.mapped.clear()
        while self._owned:
            self._device.destroy(*self._owned.pop())
