"""Makes the objects of a program, each in as many copies as it has."""

import itertools
from typing import Any

import numpy as np

from barrierlab.errors import Unavailable
from barrierlab.lowering import contents
from barrierlab.lowering.objects import SWAPCHAIN_IMAGE
from barrierlab.lowering.values import DEVICE, Call, Family, Handle, IfSplit, Out, copies, info
from barrierlab.runtime.gpu.arena import Arena, Resolve
from barrierlab.runtime.gpu.device import Device, Queue
from barrierlab.runtime.gpu.resources import Resources

_FREED_WITH_THEIR_POOL = ("VkCommandBuffer", "VkDescriptorSet")


def pattern(words: int) -> np.ndarray[tuple[int], np.dtype[np.uint32]]:
    mixed = np.arange(1, words + 1, dtype=np.uint32) * np.uint32(contents.PATTERN_FACTOR)
    mixed ^= mixed >> np.uint32(15)
    mixed &= np.uint32(contents.PATTERN_MASK)
    return mixed


class Made:
    """The handles of one run. `names` gives the resource that a buffer, image or view belongs to."""

    def __init__(self, device: Device, queues: dict[str, Queue], frames: int, images: list[int]) -> None:
        self.resources = Resources(device, sorted({queue.family for queue in queues.values()}))
        self.names: dict[int, str] = {}
        self._device, self._queues = device, queues
        self._counts = frames, max(1, len(images))
        self._handles: dict[tuple[Handle, int, int], int] = {(DEVICE, 0, 0): device.handle}
        for index, image in enumerate(images):
            self._store(SWAPCHAIN_IMAGE, 0, index, image)

    def get(self, handle: Handle, slot: int, image: int) -> int:
        if handle.type == "VkQueue":
            return self._queues[handle.name].handle
        return self._handles[handle, slot * handle.per_frame, image * handle.per_image]

    def resolver(self, slot: int, image: int) -> Resolve:
        def resolve(value: Any) -> Any:
            if isinstance(value, Handle):
                return self.get(value, slot, image)
            if isinstance(value, Family):
                return self._queues[value.queue].family
            if isinstance(value, IfSplit):
                src, dst = (self._queues[name].family for name in value.queues)
                return value.folded if src == dst else value.split
            return value

        return resolve

    def _store(self, handle: Handle, slot: int, image: int, made: int) -> None:
        self._handles[handle, slot, image] = made
        if handle.resource:
            self.names[made] = handle.resource
        if handle.declared and self._device.instance.has_layer:
            self._device.name(handle.type, made, handle.name)

    def create(self, made: Call) -> None:
        """An object at whose making the layer spoke is not kept, so that it speaks in the next run too."""
        device, arguments = self._device, dict(made.arguments)
        out = next((value.handle for value in arguments.values() if isinstance(value, Out)), None)
        if out and out.key in device.kept:
            self._handles[out, 0, 0] = device.kept[out.key][1]
            return
        counts = (count if varies else 1 for count, varies in zip(self._counts, copies(made), strict=True))
        for slot, image in itertools.product(*map(range, counts)):
            if out is None:
                self._call(made, arguments, slot, image)
                continue
            before = device.instance.spoken
            handle = self._make(made, arguments, out, Arena(self.resolver(slot, image)))
            self._store(out, slot, image, handle)
            if out.key and device.instance.spoken == before:
                device.kept[out.key] = out.type, handle
            elif made.function.startswith("vk") and out.type not in _FREED_WITH_THEIR_POOL:
                self.resources.own(out.type, handle)

    def renew_event(self, handle: Handle, slot: int) -> None:
        self._store(handle, slot, 0, self.resources.make("VkEvent", info("VkEventCreateInfo")))

    def _make(self, made: Call, arguments: dict[str, Any], out: Handle, arena: Arena) -> int:
        if made.function == "labCreateBuffer":
            return self.resources.buffer(
                arguments["pCreateInfo"], arguments["mapped"], arguments["concurrent"]
            )
        if made.function == "labCreateImage":
            return self.resources.image(out.name, arguments["pCreateInfo"], arguments["concurrent"])
        return self._device.api.create(made.function, *list(arguments.values())[:-1], arena=arena)

    def _call(self, made: Call, arguments: dict[str, Any], slot: int, image: int) -> None:
        if made.function == "labWritePattern":
            memory = self.resources.mapped[self.get(arguments["buffer"], slot, image)]
            memory[:] = pattern(len(memory) // 4).view(np.uint8)
            return
        for write in arguments["pDescriptorWrites"].items:
            self._check_descriptor(dict(write.fields))
        self._device.api.call(made.function, *arguments.values(), arena=Arena(self.resolver(slot, image)))

    def _check_descriptor(self, write: dict[str, Any]) -> None:
        if "pBufferInfo" not in write:
            return
        bound = dict(write["pBufferInfo"].fields)
        kind = "Uniform" if "UNIFORM" in write["descriptorType"].names[0] else "Storage"
        alignment = getattr(self._device.limits, f"min{kind}BufferOffsetAlignment")
        most = getattr(self._device.limits, f"max{kind}BufferRange")
        if bound["offset"] % alignment or bound["range"] > most:
            raise Unavailable(
                f"This device cannot bind {bound['range']:,} bytes of {bound['buffer'].name!r} at offset "
                f"{bound['offset']:,} as a {kind.lower()} buffer: the offset must be a multiple of "
                f"{alignment}, and the size at most {most:,}."
            )
