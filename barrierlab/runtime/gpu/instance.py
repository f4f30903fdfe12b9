"""The Vulkan instance, its layer's messages and its physical devices."""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import vulkan
from vulkan import ffi

from barrierlab.lowering.values import const, counted, info
from barrierlab.machine.discovery import LAYER_NAME
from barrierlab.runtime.gpu.api import Api, SurfaceGuard, text
from barrierlab.runtime.gpu.arena import Arena, address
from barrierlab.spec.features import Holder, holders

_HEADER_WORDS = 4  # sType and pNext
VULKAN_1_3 = 1 << 22 | 3 << 12
_PORTABILITY = "VK_KHR_portability_enumeration"  # without it, the loader lists no driver such as MoltenVK
_WANTED = {_PORTABILITY, "VK_EXT_debug_utils", "VK_KHR_surface", "VK_KHR_get_surface_capabilities2"}
_SURFACES = {"VK_EXT_headless_surface", "VK_KHR_xcb_surface", "VK_KHR_win32_surface"}


class Said(NamedTuple):
    """One message of the layer."""

    id: str
    severity: str
    text: str
    objects: tuple[int, ...]


def version_text(version: int) -> str:
    return f"{version >> 22 & 0x7F}.{version >> 12 & 0x3FF}.{version & 0xFFF}"


class FeatureChain:
    """VkPhysicalDeviceFeatures2, with the structs that hold some features chained to it."""

    def __init__(self, names: Iterable[str]) -> None:
        self._structs: dict[Holder, Any] = {}
        last = ffi.new("VkBaseOutStructure *")
        for holder in dict.fromkeys(holders()[name] for name in ("robustBufferAccess", *names)):
            words = self._structs[holder] = ffi.new("VkBool32[]", _HEADER_WORDS + len(holder.features) + 1)
            last.pNext = last = ffi.cast("VkBaseOutStructure *", words)
            last.sType = holder.type_value
        self.head = next(iter(self._structs.values()))

    def bit(self, name: str) -> Any:
        """A pointer to it."""
        holder = holders()[name]
        return self._structs[holder] + _HEADER_WORDS + holder.features.index(name)


@dataclass(frozen=True)
class Physical:
    api: Api
    handle: int
    properties: Any  # VkPhysicalDeviceProperties *
    families: Any  # VkQueueFamilyProperties[]
    extensions: frozenset[str]
    driver: str

    def has(self, name: str) -> bool:
        """A feature or an extension."""
        if (holder := holders().get(name)) is None:
            return name in self.extensions
        if self.properties.apiVersion < VULKAN_1_3 or (holder.extension and not self.has(holder.extension)):
            return False
        chain = FeatureChain([name])
        self.api.call("vkGetPhysicalDeviceFeatures2", self.handle, chain.head)
        return bool(chain.bit(name)[0])


def _loader() -> Api:
    return Api(lambda name: vulkan.lib.vkGetInstanceProcAddr(ffi.NULL, name))


def layer_version() -> str | None:
    """Of the validation layer that the loader offers."""
    layers = _loader().enumerate("vkEnumerateInstanceLayerProperties")
    return next((version_text(one.specVersion) for one in layers if text(one.layerName) == LAYER_NAME), None)


class Instance:
    def __init__(self, with_layer: bool, with_surfaces: bool, guard: SurfaceGuard) -> None:
        self.has_layer = with_layer
        self.listener: Callable[[Said], None] | None = None
        self.spoken = 0  # how many messages the layer has sent, apart from hazards
        self.unheard = deque[str](maxlen=20)  # the latest errors that came with no listener
        loader = _loader()
        offered = loader.enumerate("vkEnumerateInstanceExtensionProperties", None)
        wanted = _WANTED | _SURFACES if with_surfaces else _WANTED
        self.extensions = {text(each.extensionName) for each in offered} & wanted
        description = info(
            "VkInstanceCreateInfo",
            flags=vulkan.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR * (_PORTABILITY in self.extensions),
            pApplicationInfo=info("VkApplicationInfo", pApplicationName="barrierlab", apiVersion=VULKAN_1_3),
            **counted("enabledLayerCount", "ppEnabledLayerNames", "char *", [LAYER_NAME] * with_layer),
            **counted("enabledExtensionCount", "ppEnabledExtensionNames", "char *", sorted(self.extensions)),
        )
        self.handle = loader.create("vkCreateInstance", description, None)
        instance = ffi.cast("VkInstance", self.handle)
        self.api = Api(lambda name: vulkan.lib.vkGetInstanceProcAddr(instance, name), guard)
        self._arena = Arena()
        self._messenger = self._listen() if with_layer else 0

    def _listen(self) -> int:
        severities = (f"VK_DEBUG_UTILS_MESSAGE_SEVERITY_{name}_BIT_EXT" for name in ("WARNING", "ERROR"))
        types = (f"VK_DEBUG_UTILS_MESSAGE_TYPE_{name}_BIT_EXT" for name in ("VALIDATION", "PERFORMANCE"))
        description = info(
            "VkDebugUtilsMessengerCreateInfoEXT",
            messageSeverity=const(*severities),
            messageType=const(*types),
            pfnUserCallback=ffi.callback("PFN_vkDebugUtilsMessengerCallbackEXT", self._on_message),
        )
        return self.api.create(
            "vkCreateDebugUtilsMessengerEXT", self.handle, description, None, arena=self._arena
        )

    def _on_message(self, severity: int, types: int, data: Any, _: Any) -> bool:
        is_error = severity & vulkan.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT
        self.spoken += not text(data.pMessageIdName).startswith("SYNC-HAZARD-")
        if self.listener:
            is_slow = types & vulkan.VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT
            self.listener(
                Said(
                    text(data.pMessageIdName),
                    "error" if is_error else "performance" if is_slow else "warning",
                    text(data.pMessage),
                    tuple(data.pObjects[n].objectHandle for n in range(data.objectCount)),
                )
            )
        elif is_error:
            self.unheard.append(text(data.pMessage))
        return False  # true would drop the call, and so invent or hide later hazards

    def physical_devices(self) -> list[Physical]:
        return [
            self._describe(address(one))
            for one in self.api.enumerate("vkEnumeratePhysicalDevices", self.handle)
        ]

    def _describe(self, handle: int) -> Physical:
        api, driver = self.api, ""
        properties = api.get("vkGetPhysicalDeviceProperties", handle)
        if properties.apiVersion >= VULKAN_1_3:
            kind = vulkan.VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES
            about = ffi.new("VkPhysicalDeviceDriverProperties *", [kind])
            api.call(
                "vkGetPhysicalDeviceProperties2", handle, info("VkPhysicalDeviceProperties2", pNext=about)
            )
            driver = f"{text(about.driverName)} {text(about.driverInfo)}".strip()
        families = api.enumerate("vkGetPhysicalDeviceQueueFamilyProperties", handle)
        extensions = api.enumerate("vkEnumerateDeviceExtensionProperties", handle, None)
        names = frozenset(text(each.extensionName) for each in extensions)
        return Physical(api, handle, properties, families, names, driver)

    def close(self) -> None:
        if self._messenger:
            self.api.call("vkDestroyDebugUtilsMessengerEXT", self.handle, self._messenger, None)
        self.api.call("vkDestroyInstance", self.handle, None)
