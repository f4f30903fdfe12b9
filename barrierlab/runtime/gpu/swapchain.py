"""The images that a path acquires and presents: those of real swapchains, or stand-ins."""

from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack, closing
from functools import cache, partial
from typing import Self

import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.host import ACQUIRE_TIMEOUT_NS
from barrierlab.lowering.images import image_description
from barrierlab.lowering.objects import IMAGE_TRANSFER
from barrierlab.lowering.program import Program
from barrierlab.lowering.swapchains import LEAST_IMAGES, MOST_KEPT, Chain
from barrierlab.lowering.values import FOREVER, Array, Handle, Struct, const, counted, flags, info, struct
from barrierlab.path.model import Path
from barrierlab.path.steps import MAIN_QUEUE, Present
from barrierlab.runtime.gpu.arena import address, number
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.resources import Resources
from barrierlab.runtime.gpu.surfaces import Surface


def surface_extent(device: Device, surface: Surface, wished: tuple[int, int]) -> tuple[int, int]:
    query = "vkGetPhysicalDeviceSurfaceCapabilitiesKHR"
    capabilities = device.instance.api.get(query, device.physical.handle, surface.handle)
    width, height = capabilities.currentExtent.width, capabilities.currentExtent.height
    return wished if width == 0xFFFFFFFF else (width, height)


def can_present(device: Device, surface: Surface, families: Collection[int]) -> bool:
    query = "vkGetPhysicalDeviceSurfaceSupportKHR"
    return all(device.instance.api.get(query, device.physical.handle, f, surface.handle)[0] for f in families)


class _Swapchain:
    def __init__(self, device: Device, surface: Surface, chain: Chain, families: Collection[int]) -> None:
        """Raises `Unavailable` where the surface cannot give such images."""
        api, about, image = device.instance.api, (device.physical.handle, surface.handle), chain.image
        capabilities = api.get("vkGetPhysicalDeviceSurfaceCapabilitiesKHR", *about)
        formats = api.enumerate("vkGetPhysicalDeviceSurfaceFormatsKHR", *about)
        needed = capabilities.minImageCount + len(chain.handles) - 1  # #swapchain-acquire-forward-progress
        most = capabilities.maxImageCount or 64
        if (
            chain.usage & ~capabilities.supportedUsageFlags
            or all(f.format != number(image.format) for f in formats)
            or needed > most
            or image.layers > capabilities.maxImageArrayLayers
        ):
            raise Unavailable(f"The surface has no {image.format} images for these uses.")
        modes = list(api.enumerate("vkGetPhysicalDeviceSurfacePresentModesKHR", *about))
        unbound = (vulkan.VK_PRESENT_MODE_MAILBOX_KHR, vulkan.VK_PRESENT_MODE_IMMEDIATE_KHR)
        mode = next((mode for mode in unbound if mode in modes), vulkan.VK_PRESENT_MODE_FIFO_KHR)
        alpha = capabilities.supportedCompositeAlpha
        shared = sorted(families) if image.sharing == "concurrent" and len(families) > 1 else []
        description = info(
            "VkSwapchainCreateInfoKHR",
            surface=surface.handle,
            minImageCount=min(max(LEAST_IMAGES, needed), most),
            imageFormat=image.format,
            imageExtent=struct("VkExtent2D", width=image.extent[0], height=image.extent[1]),
            imageArrayLayers=image.layers,
            imageUsage=flags(chain.usage),
            imageSharingMode=const("VK_SHARING_MODE_CONCURRENT") if shared else None,
            **counted("queueFamilyIndexCount", "pQueueFamilyIndices", "uint32_t", shared),
            preTransform=capabilities.currentTransform,
            compositeAlpha=alpha & -alpha,  # the lowest bit, which is OPAQUE where there is that
            presentMode=mode,
            clipped=not chain.keeps,
        )
        self._device = device
        self._resources = Resources(device)
        self.handle = self._resources.make("VkSwapchainKHR", description)
        self._fence = self._resources.make("VkFence", info("VkFenceCreateInfo"))
        self._index = ffi.new("uint32_t *")
        first = "vkAcquireNextImageKHR", device.handle, self.handle, ACQUIRE_TIMEOUT_NS
        self._acquiring = cache(partial(device.api.prepare, *first))
        self.images = list(
            map(address, device.api.enumerate("vkGetSwapchainImagesKHR", device.handle, self.handle))
        )
        self.unseen = set(range(len(self.images)) if chain.keeps else ())
        if len(self.unseen) > MOST_KEPT:
            self.close()
            raise Unavailable("The swapchain has too many images to present each once.")

    def acquire(self, semaphore: int, binary: bool, fence: int, wait: bool) -> int:
        self._acquiring(semaphore, self._fence if wait else fence, self._index)()
        if wait:
            _wait_and_reset(self._device, self._fence)()
        return int(self._index[0])

    def forget(self) -> None:
        self._acquiring.cache_clear()

    def close(self) -> None:
        self._resources.close()


def _wait_and_reset(device: Device, fence: int) -> Callable[[], object]:
    fences = Array("VkFence", (fence,))
    wait = device.api.prepare("vkWaitForFences", device.handle, 1, fences, True, FOREVER)
    reset = device.api.prepare("vkResetFences", device.handle, 1, fences)
    return lambda: (wait(), reset())


def _prepare_submit(
    device: Device, queue: int, verb: str, semaphores: tuple[int, ...], fence: int
) -> Callable[[], int]:
    type = "VkSemaphoreSubmitInfo"
    uses: list[Struct] = [info(type, semaphore=semaphore, stageMask=const()) for semaphore in semaphores]
    batch = info(
        "VkSubmitInfo2",
        **counted(f"{verb}SemaphoreInfoCount", f"p{verb.title()}SemaphoreInfos", type, uses),
    )
    return device.api.prepare("vkQueueSubmit2", queue, 1, batch, fence)


class _StandIn:
    """Plain images, taken in turn. Empty submits signal and wait, at no stage, so that they order nothing."""

    def __init__(self, device: Device, queue: int, chain: Chain) -> None:
        self._device, self._queue, count = device, queue, chain.stand_ins
        self._resources = Resources(device)
        description = image_description(chain.image, chain.usage | IMAGE_TRANSFER)
        try:
            self.images = [self._resources.image(chain.handles[0].name, description) for _ in range(count)]
        except Unavailable:
            self.close()
            raise
        self._fences = [self._resources.make("VkFence", info("VkFenceCreateInfo")) for _ in range(count)]
        self._waits = [_wait_and_reset(device, fence) for fence in self._fences]
        self._presented: set[int] = set()
        self._submitting = cache(partial(_prepare_submit, device))
        self.next = 0

    def acquire(self, semaphore: int, binary: bool, fence: int, wait: bool) -> int:
        image, self.next = self.next, (self.next + 1) % len(self.images)
        if image in self._presented:
            self._presented.remove(image)
            self._waits[image]()
        if binary or fence:
            self._submitting(self._queue, "signal", (semaphore,) * binary, fence)()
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


def _prepare_present(
    device: Device,
    queue: int,
    semaphores: tuple[int, ...],
    swapchains: tuple[int, ...],
    indices: tuple[int, ...],
) -> Callable[[], int]:
    description = info(
        "VkPresentInfoKHR",
        **counted("waitSemaphoreCount", "pWaitSemaphores", "VkSemaphore", semaphores),
        **counted("swapchainCount", "pSwapchains", "VkSwapchainKHR", swapchains),
        pImageIndices=Array("uint32_t", indices),
    )
    return device.api.prepare("vkQueuePresentKHR", queue, description)


class Swapchains:
    """All those of one program. `indices` has, by the number of each swapchain image, the acquired one."""

    def __init__(
        self, device: Device, chains: Sequence[Chain], make: Callable[[Chain], _Swapchain | _StandIn]
    ) -> None:
        self._device, self._chains, self._queue = device, chains, device.queues(Path())[MAIN_QUEUE].handle
        with ExitStack() as stack:
            self._all = [stack.enter_context(closing(make(chain))) for chain in chains]
            self.close = stack.pop_all().close
        pairs = [
            (image, own) for chain, own in zip(chains, self._all, strict=True) for image in chain.handles
        ]
        self._of = {image.per_image: own for image, own in pairs}
        self._handles = {image.per_image: image for image, _ in pairs}
        self.images = {image: own.images for image, own in pairs}
        self.counts = [len(self._of[n].images) if n in self._of else 1 for n in range(max(self._of) + 1)]
        self.indices = [0] * len(self.counts)
        self.are_real = isinstance(self._all[0], _Swapchain)
        self._presenting = cache(partial(_prepare_present, device))

    @classmethod
    def stand_ins(cls, device: Device, queue: int, chains: Sequence[Chain]) -> Self:
        return cls(device, chains, lambda chain: _StandIn(device, queue, chain))

    @classmethod
    def on(cls, device: Device, surfaces: Sequence[Surface], program: Program) -> Self:
        """One on each surface. Raises `Unavailable` where that cannot be."""
        queues = device.queues(program.path)
        presents = (step for step in program.path.all_steps if isinstance(step, Present))
        presenting = {queues[step.queue].family for step in presents}
        if not all(can_present(device, surface, presenting) for surface in surfaces):
            raise Unavailable("The path presents on a queue that cannot present to this surface.")
        unused, families = iter(surfaces), {queue.family for queue in queues.values()}
        return cls(
            device, program.swapchains, lambda chain: _Swapchain(device, next(unused), chain, families)
        )

    def acquire(self, image: int, semaphore: int, binary: bool, fence: int, wait: bool) -> tuple[Handle, int]:
        own, held = self._of[image], []
        index = own.acquire(semaphore, binary, fence, wait)
        if isinstance(own, _Swapchain) and own.unseen:  # to get another image, it holds those that it has had
            while index not in own.unseen:
                held.append(index)
                index = own.acquire(0, False, 0, True)
            own.unseen.remove(index)
            for other in held:
                self._presenting(self._queue, (), (own.handle,), (other,))()
        self.indices[image] = index
        return self._handles[image], index

    def look_ahead(self) -> None:
        """Makes `indices` those that the next acquires will give. Only stand-ins can tell."""
        for chain, own in zip(self._chains, self._all, strict=True):
            if isinstance(own, _StandIn):
                for turn, image in enumerate(chain.handles):
                    self.indices[image.per_image] = (own.next + turn) % len(own.images)

    def present(self, queue: int, semaphores: tuple[int, ...], images: tuple[int, ...]) -> None:
        real = []
        for image in images:
            if isinstance(own := self._of[image], _Swapchain):
                real.append(own.handle)
            else:
                own.present(queue, semaphores if image == images[0] else (), self.indices[image])
        if real:
            self._presenting(queue, semaphores, tuple(real), tuple(self.indices[n] for n in images))()

    def forget(self) -> None:
        """Between two runs, whose semaphores differ. The device is idle."""
        self._presenting.cache_clear()
        self.indices = [0] * len(self.counts)
        for own in self._all:
            own.forget()
