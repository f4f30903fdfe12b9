"""Rules for swapchain images: each is used, and presented, only while it is acquired."""

from collections.abc import Iterable

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.merging import Stream
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.log import Log, Problem
from barrierlab.path import steps as ops
from barrierlab.path.memory import image_of
from barrierlab.path.model import SWAPCHAIN, Path


def _named(placed: Placed, found: tuple[MemoryAccess, ...]) -> Iterable[str]:
    step = placed.step
    if not step.is_work and isinstance(step, ops.WITH_ENTRIES):
        return [entry.resource.name for entry in step.barriers if entry.resource]
    if placed.inside and step is placed.inside.begin:
        return [slot.part.name for slot in placed.inside.slots]
    return [use.part.name for use in found if use.slot is None]


def check(path: Path, stream: Stream, repeats: bool, log: Log) -> None:
    """A command must know its image when it is recorded, and be submitted before the image is presented.

    `repeats` is false where nothing runs after the stream, which may then keep its acquired images.
    """
    images = set(path.swapchain_images)
    held: dict[str, int] = {}  # each with its acquire
    unsubmitted: dict[str, int] = {}  # each with the first recorded step that uses it
    for placed, found in stream:
        step = placed.step
        if type(step) is ops.Acquire:
            if (name := step.image.name) in held:
                text = (
                    f"acquires while the image of {log.place(held[name])} is still held. Present that one "
                    "first, or acquire another `image`."
                )
                log.add(step.id, Problem("acquired-twice", text, name, True), held[name])
            held[name] = step.id
        elif type(step) is ops.Present:
            _present(path, step, held, unsubmitted, log)
        elif type(step) is ops.Submit:
            unsubmitted.clear()
        elif not images.isdisjoint(names := _named(placed, found)):
            for name in sorted(images.intersection(names)):
                if step.recorded:
                    unsubmitted.setdefault(name, step.id)
                if name not in held:
                    what = "the swapchain while no image" if name == SWAPCHAIN else f"{name} while none"
                    text = f"uses {what} is acquired. Put it between acquire and present."
                    log.add(step.id, Problem("swapchain-not-acquired", text, name, True))
    for name, acquire in held.items() if repeats else ():
        text = "acquires an image that is never presented, so the images run out and it waits forever."
        log.add(acquire, Problem("vkAcquireNextImageKHR-surface-07783", text, name, True))


def _present(
    path: Path, step: ops.Present, held: dict[str, int], unsubmitted: dict[str, int], log: Log
) -> None:
    swapchains = [image_of(path, name).swapchain for name in step.images]
    if len(set(swapchains)) < len(swapchains):
        text = "presents two images of one swapchain. Give each a present of its own."
        log.add(step.id, Problem("VkPresentInfoKHR-pSwapchain-09231", text, step.image.name, True))
    for name in dict.fromkeys(step.images):
        user = unsubmitted.pop(name, None)
        if held.pop(name, None) is None:
            what = "no image is" if name == SWAPCHAIN else f"{name} is not"
            text = f"presents, but {what} acquired. Acquire one before it."
            log.add(step.id, Problem("VkPresentInfoKHR-pImageIndices-01430", text, name, True))
        elif user is not None:
            text = f"presents before {log.place(user)}, which uses the image, is submitted."
            log.add(step.id, Problem("present-before-submit", f"{text} Add a submit before it.", name), user)
