"""Objects that are destroyed together, and the memory of the buffers and images among them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import and_
from typing import Any

import numpy as np
import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.values import Array, Struct, const, counted, info
from barrierlab.runtime.gpu.api import VulkanError
from barrierlab.runtime.gpu.arena import number
from barrierlab.runtime.gpu.device import Device

_BLOCK_BYTES = 1 << 20  # small resources share a block: devices limit the number of allocations
_SLACK = 256  # behind each resource, so that bounded indirect arguments cannot reach a neighbour
_ADDRESS_ALIGNMENT = 256  # the largest that a command may ask of a device address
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
        usable = [n for n, has in flags.items() if not mapped or has & _MAPPED == _MAPPED]
        if not usable:
            raise Unavailable("This device has no type of memory that fits all the resources that share it.")
        return min(usable, key=lambda n: not flags[n] & liked)

    def _allocate(self, size: int, type: int, mapped: bool) -> _Block:
        device = self._device
        addressed = _ADDRESSED if "bufferDeviceAddress" in device.needs.features else None
        request = info("VkMemoryAllocateInfo", pNext=addressed, allocationSize=size, memoryTypeIndex=type)
        memory = device.api.create("vkAllocateMemory", device.handle, request, None)
        self._owned.insert(0, ("VkDeviceMemory", memory))
        self.allocated += size
        pointer = device.api.get("vkMapMemory", device.handle, memory, 0, size, 0)[0] if mapped else ffi.NULL
        return _Block(memory, size, ffi.cast("char *", pointer))

    def _room(self, needs: Any, noun: str, mapped: bool) -> tuple[_Block, int]:
        """A block, and an offset in it."""
        key = self._memory_type(needs.memoryTypeBits, mapped), noun, mapped
        block = self._blocks.get(key)
        offset = -(-block.used // needs.alignment) * needs.alignment if block else 0
        if block is None or offset + needs.size + _SLACK > block.size:
            block = self._blocks[key] = self._allocate(max(_BLOCK_BYTES, needs.size + _SLACK), key[0], mapped)
            offset = 0
        block.used = offset + needs.size + _SLACK
        return block, offset

    def _needs(self, noun: str, handle: int, shared: bool = True) -> Any:
        needs = self._device.api.get(f"vkGet{noun}MemoryRequirements", self._device.handle, handle)
        if "bufferDeviceAddress" in self._device.needs.features and not shared:
            needs.alignment = max(needs.alignment, _ADDRESS_ALIGNMENT)
        return needs

    def _bind(self, noun: str, handle: int, block: _Block, offset: int, mapped_size: int = 0) -> None:
        self._device.api.call(f"vkBind{noun}Memory", self._device.handle, handle, block.memory, offset)
        if mapped_size:
            self.mapped[handle] = np.frombuffer(ffi.buffer(block.pointer + offset, mapped_size), np.uint8)
            self.mapped[handle][:] = 0

    def buffer(
        self, description: Struct, mapped: bool, concurrent: bool = False, unbound: bool = False
    ) -> int:
        handle = self.make("VkBuffer", self._shared(description, concurrent))
        if not unbound:
            size: Any = dict(description.fields)["size"]
            self._bind(
                "Buffer",
                handle,
                *self._room(self._needs("Buffer", handle, False), "Buffer", mapped),
                size * mapped,
            )
        return handle

    def image(
        self, name: str, description: Struct, concurrent: bool = False, unbound: bool = False, planes: int = 0
    ) -> int:
        """`planes` counts those of a disjoint image."""
        if problem := self._unsupported(dict(description.fields)):
            raise Unavailable(f"This device cannot make the image {name!r}: {problem}.")
        handle = self.make("VkImage", self._shared(description, concurrent))
        if planes:
            self._bind_planes(handle, planes)
        elif not unbound:
            self._bind("Image", handle, *self._room(self._needs("Image", handle), "Image", mapped=False))
        return handle

    def _bind_planes(self, image: int, count: int) -> None:
        device, bindings = self._device, []
        for aspect in (const(f"VK_IMAGE_ASPECT_PLANE_{n}_BIT") for n in range(count)):
            plane = info("VkImagePlaneMemoryRequirementsInfo", planeAspect=aspect)
            needs = ffi.new("VkMemoryRequirements2 *", [vulkan.VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2])
            asked = info("VkImageMemoryRequirementsInfo2", pNext=plane, image=image)
            device.api.call("vkGetImageMemoryRequirements2", device.handle, asked, needs)
            block, offset = self._room(needs.memoryRequirements, "Image", mapped=False)
            plane = info("VkBindImagePlaneMemoryInfo", planeAspect=aspect)
            bindings.append(
                info(
                    "VkBindImageMemoryInfo",
                    pNext=plane,
                    image=image,
                    memory=block.memory,
                    memoryOffset=offset,
                )
            )
        device.api.call("vkBindImageMemory2", device.handle, count, Array(bindings[0].type, tuple(bindings)))

    def share(self, placements: Sequence[dict[str, Any]]) -> int:
        """Binds unbound resources to one allocation, and returns that. See `lowering.placement`."""
        nouns = ["Buffer" if "buffer" in each else "Image" for each in placements]
        handles = [each[noun.lower()] for each, noun in zip(placements, nouns, strict=True)]
        needs, is_mapped = (
            list(map(self._needs, nouns, handles)),
            any("mapped" in each for each in placements),
        )
        alignment, offsets = max(its.alignment for its in needs), list[int]()
        for each, its in zip(placements, needs, strict=True):
            earlier = zip(placements, needs, offsets, strict=False)
            ends = (at + theirs.size for other, theirs, at in earlier if other["end"] <= each["begin"])
            offsets.append(
                each["begin"] if "Buffer" in nouns else -(-max(ends, default=0) // alignment) * alignment
            )
            if offsets[-1] % its.alignment or 0 < each["room"] < its.size:
                raise Unavailable(
                    f"This device cannot place {each['name']!r} as the path does: here it takes "
                    f"{its.size:,} bytes, at a multiple of {its.alignment:,}. Change `memory_offset` and "
                    "`memory_size` to allow for that."
                )
        types = reduce(and_, (its.memoryTypeBits for its in needs))
        size = max(at + its.size for at, its in zip(offsets, needs, strict=True)) + _SLACK
        block = self._allocate(size, self._memory_type(types, is_mapped), is_mapped)
        for each, noun, handle, offset in zip(placements, nouns, handles, offsets, strict=True):
            self._bind(noun, handle, block, offset, (each["end"] - each["begin"]) * ("mapped" in each))
        return block.memory

    def _unsupported(self, wanted: dict[str, Any]) -> str | None:
        device, format = self._device, wanted["format"]
        options = wanted.get("flags", const())
        query = "vkGetPhysicalDeviceImageFormatProperties"
        try:
            most = device.instance.api.get(
                query, device.physical.handle, format, wanted["imageType"], 0, wanted["usage"], options
            )
        except VulkanError:
            names = (
                re.sub("^VK_IMAGE_[A-Z]+_|_BIT", "", n) for n in (*wanted["usage"].names, *options.names)
            )
            kind = "3D " * (wanted["imageType"] == const("VK_IMAGE_TYPE_3D"))
            return f"it has no {kind}{format} with usage {'|'.join(names)}"
        extent = dict(wanted["extent"].fields)
        if not most.sampleCounts & number(wanted["samples"]):
            return f"it has no {format} with {number(wanted['samples'])} samples for these uses"
        if (
            max(extent["width"], extent["height"]) > most.maxExtent.width
            or extent["depth"] > most.maxExtent.depth
            or wanted["arrayLayers"] > most.maxArrayLayers
        ):
            return f"its limits are {most.maxExtent.width} texels a side and {most.maxArrayLayers} layers"
        if wanted["mipLevels"] > most.maxMipLevels:
            return f"it has no {format} with {wanted['mipLevels']} mips"
        return None

    def close(self) -> None:
        self.mapped.clear()
        while self._owned:
            self._device.destroy(*self._owned.pop())
