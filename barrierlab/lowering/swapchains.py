"""The swapchains that a program needs, and the calls that acquire and present their images.

Each name of a swapchain image has a number, from 1. It says which acquire picks the copy of a handle.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from operator import or_
from typing import NamedTuple

from barrierlab.lowering.objects import Objects, queue_handle
from barrierlab.lowering.values import Array, Call, Handle, array, call
from barrierlab.path.memory import image_of
from barrierlab.path.model import Image
from barrierlab.path.swapchains import acquired_images
from barrierlab.spec.enums import ImageUsage
from barrierlab.spec.tables import Layout

LEAST_IMAGES = 3
MOST_KEPT = 8  # images of a real swapchain that the lab presents once, before a path counts on that


class Chain(NamedTuple):
    """One swapchain."""

    image: Image  # its format, extent, layers and sharing
    usage: ImageUsage
    handles: tuple[Handle, ...]  # of the names that it is acquired under, in the order of their acquires
    stand_ins: int  # so many that a frame's fence has passed before its image comes round again
    keeps: bool  # some name counts on its images having been presented before


def chains(objects: Objects, acquires: int) -> Iterator[Chain]:
    """`acquires` is their count in one frame."""
    path = objects.path
    images = {name: image_of(path, name) for name in acquired_images(path)}
    for swapchain in dict.fromkeys(image.swapchain for image in images.values()):
        names = [name for name, image in images.items() if image.swapchain == swapchain]
        keeps = any(images[name].layout != Layout.UNDEFINED for name in names)
        usage = reduce(or_, map(objects.usages.of_image, names)) | (ImageUsage.TRANSFER_DST if keeps else 0)
        stand_ins = max(LEAST_IMAGES, len(names), path.frames_in_flight * acquires + 1)
        yield Chain(images[names[0]], usage, tuple(map(objects.resource, names)), stand_ins, keeps)


def acquire(
    image: Handle, semaphore: Handle | None, is_binary: bool, fence: Handle | None, host_waits: bool
) -> Call:
    signals = {"semaphore": semaphore, "binary": is_binary, "fence": fence, "wait": host_waits}
    return call("labAcquire", number=image.per_image, **signals)


def present(queue: str, images: Iterable[Handle], semaphores: list[Handle]) -> Call:
    numbers = tuple(image.per_image for image in images)
    return call(
        "labPresent",
        queue=queue_handle(queue),
        waitSemaphoreCount=len(semaphores),
        pWaitSemaphores=array("VkSemaphore", semaphores),
        count=len(numbers),
        pNumbers=Array("uint32_t", numbers),
    )
