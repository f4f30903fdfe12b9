"""A logical device, and the queues that it gives to a path's declared ones."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.features import NEEDED_FEATURES, OPTIONAL_FEATURES, SWAPCHAIN_EXTENSION, Needs
from barrierlab.lowering.values import Array, const, counted, info, structure_type
from barrierlab.path.model import Path
from barrierlab.runtime.gpu.api import Api
from barrierlab.runtime.gpu.declarations import constant
from barrierlab.runtime.gpu.instance import VULKAN_1_3, FeatureChain, Instance, Physical, version_text
from barrierlab.spec.features import holders
from barrierlab.spec.tables import Format

CAPABILITIES = {
    "graphics": vulkan.VK_QUEUE_GRAPHICS_BIT,
    "compute": vulkan.VK_QUEUE_COMPUTE_BIT,
    "transfer": vulkan.VK_QUEUE_TRANSFER_BIT,
}
# The kinds of family that a device gets queues of only with their extension, each with its VkQueueFlagBits.
_SPECIAL = {
    "video_decode": ("VK_KHR_video_decode_queue", 0x20),
    "video_encode": ("VK_KHR_video_encode_queue", 0x40),
    "optical_flow": ("VK_NV_optical_flow", 0x100),
}
# A driver that has it, such as MoltenVK, must be given it. Events are then one of its features.
_PORTABILITY_SUBSET = "VK_KHR_portability_subset"
_QUEUES_PER_FAMILY = 4
_MOST_KEPT = 600


class Queue(NamedTuple):
    handle: int
    family: int
    timestamp_bits: int


def _families(physical: Physical, extensions: Collection[str] = ()) -> dict[str, int]:
    """For each kind that the device has, its first family that can do no more than that kind."""
    graphics, compute, transfer = CAPABILITIES.values()
    found: dict[str, int] = {}
    for index, family in enumerate(physical.families):
        work = family.queueFlags & (graphics | compute)
        kind = {graphics | compute: "graphics", compute: "compute"}.get(work)
        if kind or (not work and family.queueFlags & transfer):
            found.setdefault(kind or "transfer", index)
        for kind, (extension, bit) in _SPECIAL.items():
            if family.queueFlags & bit and extension in extensions:
                found.setdefault(kind, index)
    return found


def unfit(physical: Physical) -> str | None:
    if physical.properties.apiVersion < VULKAN_1_3:
        return f"it has Vulkan {version_text(physical.properties.apiVersion)}, and the lab needs 1.3"
    missing = [name for name in (*NEEDED_FEATURES, SWAPCHAIN_EXTENSION) if not physical.has(name)]
    missing += ["a queue for graphics and compute"] * ("graphics" not in _families(physical))
    return f"it lacks {', '.join(missing)}" if missing else None


class Device:
    def __init__(self, instance: Instance, physical: Physical, needs: Needs) -> None:
        self.instance, self.physical, self.needs = instance, physical, needs
        self.limits = physical.properties.limits
        self.memory = instance.api.get("vkGetPhysicalDeviceMemoryProperties", physical.handle)
        self.kept: dict[str, tuple[str, int]] = {}  # by key, the type and handle of objects that outlive runs
        self.runs = 0
        self._families = _families(physical, needs.extensions)
        counts = {
            f: min(_QUEUES_PER_FAMILY, physical.families[f].queueCount) for f in self._families.values()
        }
        self.handle = self._create(counts)
        handle, get_address = ffi.cast("VkDevice", self.handle), instance.api.function("vkGetDeviceProcAddr")
        self.api = Api(lambda name: get_address(handle, name), instance.api.guard)
        self._queues = {
            family: [
                self.api.create("vkGetDeviceQueue", self.handle, family, index) for index in range(count)
            ]
            for family, count in counts.items()
        }

    def _create(self, counts: dict[int, int]) -> int:
        has, subset = self.physical.has, holders()["events"].features
        enabled = [*NEEDED_FEATURES, *filter(has, (*OPTIONAL_FEATURES, *subset)), *self.needs.features]
        wanted = SWAPCHAIN_EXTENSION, *filter(has, [_PORTABILITY_SUBSET]), *self.needs.extensions
        features, extensions = FeatureChain(enabled), list(dict.fromkeys(wanted))
        for name in enabled:
            features.bit(name)[0] = True
        queues = (
            info(
                "VkDeviceQueueCreateInfo",
                queueFamilyIndex=f,
                queueCount=n,
                pQueuePriorities=Array("float", (1.0,) * n),
            )
            for f, n in counts.items()
        )
        description = info(
            "VkDeviceCreateInfo",
            pNext=features.head,
            **counted("queueCreateInfoCount", "pQueueCreateInfos", "VkDeviceQueueCreateInfo", queues),
            **counted("enabledExtensionCount", "ppEnabledExtensionNames", "char *", extensions),
        )
        return self.instance.api.create("vkCreateDevice", self.physical.handle, description, None)

    def queues(self, path: Path) -> dict[str, Queue]:
        """A kind that the device lacks gets the graphics family, and queues are shared once they run out."""
        taken, found = Counter[int](), {}
        for name in path.queue_names:
            family = self._families.get(path.family(name), self._families["graphics"])
            handles = self._queues[family]
            bits = self.physical.families[family].timestampValidBits
            found[name] = Queue(handles[taken[family] % len(handles)], family, bits)
            taken[family] += 1
        return found

    def folds(self, path: Path, names: Collection[str]) -> bool:
        """Whether two of these queues share a queue here, or one lacks a family of its own."""
        queues = [queue for name, queue in self.queues(path).items() if name in names]
        families = {path.family_id(name) for name in names}
        return len({q.handle for q in queues}) < len(queues) or not families <= self._families.keys()

    def check_formats(self, needs: Collection[tuple[Format, str]]) -> None:
        for format, feature in sorted(needs):
            has = ffi.new("VkFormatProperties3 *", [constant("VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_3")])
            asked = info("VkFormatProperties2", pNext=has)
            self.instance.api.call(
                "vkGetPhysicalDeviceFormatProperties2", self.physical.handle, format, asked
            )
            offered = has.bufferFeatures if "BUFFER" in feature else has.optimalTilingFeatures
            if not offered & constant(f"VK_FORMAT_FEATURE_2_{feature}_BIT"):
                raise Unavailable(f"This device lacks {feature} for {format}, which the path needs.")

    def name(self, type: str, handle: int, name: str) -> None:
        kind = const(structure_type(type).replace("STRUCTURE", "OBJECT", 1))
        naming = info("VkDebugUtilsObjectNameInfoEXT", objectType=kind, objectHandle=handle, pObjectName=name)
        self.api.call("vkSetDebugUtilsObjectNameEXT", self.handle, naming)

    def destroy(self, type: str, handle: int) -> None:
        function = "vkFreeMemory" if type == "VkDeviceMemory" else f"vkDestroy{type.removeprefix('Vk')}"
        self.api.call(function, self.handle, handle, None)

    def wait_idle(self) -> None:
        self.api.call("vkDeviceWaitIdle", self.handle)

    def trim(self, most: int = _MOST_KEPT) -> None:
        if not self.runs and len(self.kept) > most:
            while self.kept:
                self.destroy(*self.kept.popitem()[1])

    def close(self) -> None:
        self.trim(most=0)
        self.api.call("vkDestroyDevice", self.handle, None)
