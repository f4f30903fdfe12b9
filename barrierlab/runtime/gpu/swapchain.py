"""The images that `swapchain` names: a real swapchain's, or stand-ins."""

from collections.abc import Callable, Collection
from functools import cache
from typing import Protocol

import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.host import ACQUIRE_TIMEOUT_NS
from barrierlab.lowering.images import image_description
from barrierlab.lowering.objects import IMAGE_TRANSFER
from barrierlab.lowering.values import FOREVER, Array, Struct, const, counted, flags, info, struct
from barrierlab.path.model import SWAPCHAIN
from barrierlab.path.resources import SWAPCHAIN_FORMAT, swapchain_image
from barrierlab.runtime.gpu.arena import address, number
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.resources import Resources
from barrierlab.runtime.gpu.surfaces import Surface
from barrierlab.spec.enums import ImageUsage

_IMAGES = 3


class Images(Protocol):
    images: list[int]

    def acquire(self, semaphore: int, binary: bool, wait: bool) -> int: ...

    def present(self, queue: int, semaphores: tuple[int, ...], image: int) -> None: ...

    def forget(self) -> None:
        """Between two runs, whose semaphores differ. The device is idle."""

    def close(self) -> None: ...


def surface_extent(device: Device, surface: Surface, wished: tuple[int, int]) -> tuple[int, int]:
    query = "vkGetPhysicalDeviceSurfaceCapabilitiesKHR"
    capabilities = device.instance.api.get(query, device.physical.handle, surface.handle)
    width, height = capabilities.currentExtent.width, capabilities.currentExtent.height
    return wished if width == 0xFFFFFFFF else (width, height)


def can_present(device: Device, surface: Surface, families: Collection[int]) -> bool:
    query = "vkGetPhysicalDeviceSurfaceSupportKHR"
    return all(device.instance.api.get(query, device.physical.handle, f, surface.handle)[0] for f in families)


class Swapchain:
    def __init__(self, device: Device, surface: Surface, extent: tuple[int, int], usage: ImageUsage) -> None:
        """Raises `Unavailable` where the surface cannot give such images."""
        api, about = device.instance.api, (device.physical.handle, surface.handle)
        capabilities = api.get("vkGetPhysicalDeviceSurfaceCapabilitiesKHR", *about)
        formats = api.enumerate("vkGetPhysicalDeviceSurfaceFormatsKHR", *about)
        if usage & ~capabilities.supportedUsageFlags or all(
            f.format != number(SWAPCHAIN_FORMAT) for f in formats
        ):
            raise Unavailable(f"The surface has no {SWAPCHAIN_FORMAT} images for these uses.")
        modes = list(api.enumerate("vkGetPhysicalDeviceSurfacePresentModesKHR", *about))
        unbound = (vulkan.VK_PRESENT_MODE_MAILBOX_KHR, vulkan.VK_PRESENT_MODE_IMMEDIATE_KHR)
        mode = next((mode for mode in unbound if mode in modes), vulkan.VK_PRESENT_MODE_FIFO_KHR)
        alpha = capabilities.supportedCompositeAlpha
        description = info(
            "VkSwapchainCreateInfoKHR",
            surface=surface.handle,
            minImageCount=min(max(_IMAGES, capabilities.minImageCount), capabilities.maxImageCount or 64),
            imageFormat=SWAPCHAIN_FORMAT,
            imageExtent=struct("VkExtent2D", width=extent[0], height=extent[1]),
            imageArrayLayers=1,
            imageUsage=flags(usage),
            preTransform=capabilities.currentTransform,
            compositeAlpha=alpha & -alpha,  # the lowest bit, which is OPAQUE where there is that
            presentMode=mode,
            clipped=True,
        )
        self._device = device
        self._resources = Resources(device)
        self._handle = self._resources.make("VkSwapchainKHR", description)
        self._fence = self._resources.make("VkFence", info("VkFenceCreateInfo"))
        self._index = ffi.new("uint32_t *")
        self._acquiring = cache(self._prepare_acquire)
        self._presenting = cache(self._prepare_present)
        self.images = list(
            map(address, device.api.enumerate("vkGetSwapchainImagesKHR", device.handle, self._handle))
        )

    def _prepare_acquire(self, semaphore: int, fence: int) -> Callable[[], int]:
        arguments = self._device.handle, self._handle, ACQUIRE_TIMEOUT_NS, semaphore, fence, self._index
        return self._device.api.prepare("vkAcquireNextImageKHR", *arguments)

    def acquire(self, semaphore: int, binary: bool, wait: bool) -> int:
        self._acquiring(semaphore, self._fence if wait else 0)()
        if wait:
            _wait_and_reset(self._device, self._fence)()
        return int(self._index[0])

    def _prepare_present(self, queue: int, semaphores: tuple[int, ...], image: int) -> Callable[[], int]:
        description = info(
            "VkPresentInfoKHR",
            **counted("waitSemaphoreCount", "pWaitSemaphores", "VkSemaphore", semaphores),
            **counted("swapchainCount", "pSwapchains", "VkSwapchainKHR", [self._handle]),
            pImageIndices=Array("uint32_t", (image,)),
        )
        return self._device.api.prepare("vkQueuePresentKHR", queue, description)

    def present(self, queue: int, semaphores: tuple[int, ...], image: int) -> None:
        self._presenting(queue, semaphores, image)()

    def forget(self) -> None:
        self._acquiring.cache_clear()
        self._presenting.cache_clear()

    def close(self) -> None:
        self._resources.close()


def _wait_and_reset(device: Device, fence: int) -> Callable[[], object]:
    fences = Array("VkFence", (fence,))
    wait = device.api.prepare("vkWaitForFences", device.handle, 1, fences, True, FOREVER)
    reset = device.api.prepare("vkResetFences", device.handle, 1, fences)
    return lambda: (wait(), reset())


class StandIn:
    """Plain images, taken in turn. Empty submits signal and wait, at no stage, so that they order nothing."""

    def __init__(
        self, device: Device, queue: int, count: int, extent: tuple[int, int], usage: ImageUsage
    ) -> None:
        self._device, self._queue = device, queue
        self._resources = Resources(device)
        description = image_description(swapchain_image(extent), usage | IMAGE_TRANSFER)
        try:
            self.images = [self._resources.image(SWAPCHAIN, description) for _ in range(count)]
        except Unavailable:
            self.close()
            raise
        self._fences = [self._resources.make("VkFence", info("VkFenceCreateInfo")) for _ in range(count)]
        self._waits = [_wait_and_reset(device, fence) for fence in self._fences]
        self._presented: set[int] = set()
        self._submitting = cache(self._prepare_submit)
        self.next = 0

    def _prepare_submit(
        self, queue: int, verb: str, semaphores: tuple[int, ...], fence: int
    ) -> Callable[[], int]:
        type = "VkSemaphoreSubmitInfo"
        uses: list[Struct] = [info(type, semaphore=semaphore, stageMask=const()) for semaphore in semaphores]
        batch = info(
            "VkSubmitInfo2",
            **counted(f"{verb}SemaphoreInfoCount", f"p{verb.title()}SemaphoreInfos", type, uses),
        )
        return self._device.api.prepare("vkQueueSubmit2", queue, 1, batch, fence)

    def acquire(self, semaphore: int, binary: bool, wait: bool) -> int:
        image, self.next = self.next, (self.next + 1) % len(self.images)
        if image in self._presented:
            self._presented.remove(image)
            self._waits[image]()
        if binary:
            self._submitting(self._queue, "signal", (semaphore,), 0)()
        return image

    def present(self, queue: int, semaphores: tuple[int, ...], image: int) -> None:
        self._submitting(queue, "wait", semaphores, self._fences[image])()
        self._presented.add(image)

    def forget(self) -> None:
        while self._presented:
            self._waits[self._presented.pop()]()
        self._submitting.cache_clear()
        self.next = 0

    def close(self) -> None:
        self._resources.close()
