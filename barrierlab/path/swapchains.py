"""Which swapchain image chooses the copy of each semaphore that is per image."""

from barrierlab.path.model import SWAPCHAIN, Path
from barrierlab.path.steps import Acquire, Present, Step


def _uses_swapchain(step: Step) -> bool:
    return type(step) in (Acquire, Present) and not step.disabled


def acquired_images(path: Path) -> list[str]:
    """In the order of their first acquires."""
    steps = path.steps_where(_uses_swapchain, Acquire, Present)
    return list(dict.fromkeys(step.image.name for step in steps if isinstance(step, Acquire)))


def images_of_semaphores(path: Path) -> dict[str, str]:
    """It is that of the first present that waits for the semaphore, or else the first that is acquired."""
    first = next(iter(acquired_images(path)), SWAPCHAIN)
    presents = (
        step
        for step in reversed(path.steps_where(_uses_swapchain, Acquire, Present))
        if isinstance(step, Present)
    )
    awaited = {name: step.image.name for step in presents for name in step.wait}
    return {name: awaited.get(name, first) for name, each in path.semaphores.items() if each.per == "image"}
