"""Names the swapchain images that a captured program holds.

A name stands for whichever image its acquire gives, so acquires share one where they can. It takes another
for each swapchain, for each image that is held at the same time, and for images whose layout and contents
the program counts on.
"""

from collections.abc import Callable

from barrierlab.importers.capture.objects import Resource
from barrierlab.path.model import SWAPCHAIN, Image
from barrierlab.path.parts import Ref
from barrierlab.path.steps import Step
from barrierlab.spec.tables import Layout


class AcquiredImages:
    def __init__(
        self,
        steps: list[Step | None],
        images: dict[str, Image],
        declaration: Callable[[Resource], Image],
        declare: Callable[[str, Image], str],
    ) -> None:
        self._steps, self._images, self._declaration, self._declare = steps, images, declaration, declare
        self._acquires: dict[Resource, int] = {}  # for each that is held, the index of its step
        self._names: dict[Resource, str] = {}
        self._swapchains: dict[int, str] = {}
        self._free: dict[str, int] = {}  # the names that are not held, and the index from which they are not

    def __contains__(self, image: Resource) -> bool:
        return image in self._acquires

    def hold(self, image: Resource, index: int) -> None:
        self._acquires[image] = index

    def is_used(self, image: Resource) -> bool:
        return image in self._names

    def name(self, image: Resource, layout: Layout = Layout.UNDEFINED) -> str:
        """`layout` is the one that its first use finds it in."""
        if image not in self._names:
            index = self._acquires[image]
            name = self._names[image] = self._unheld(image, layout, index)
            step = self._steps[index]
            self._steps[index] = step and step.but(image=Ref(name=name))
        return self._names[image]

    def _unheld(self, image: Resource, layout: Layout, index: int) -> str:
        own = f"{SWAPCHAIN}_{len(self._swapchains) + 1}" if self._swapchains else SWAPCHAIN
        is_first, swapchain = (
            image.swapchain not in self._swapchains,
            self._swapchains.setdefault(image.swapchain, own),
        )
        sharing = "concurrent" if image.is_concurrent else "exclusive"
        wanted = self._declaration(image).but(swapchain=swapchain, layout=layout, sharing=sharing)
        for name, since in self._free.items():
            if since <= index and self._images[name] == wanted:
                del self._free[name]
                return name
        if is_first and swapchain == SWAPCHAIN:
            self._images[SWAPCHAIN] = wanted
            return SWAPCHAIN
        kind = "" if is_first else "_image" if layout == Layout.UNDEFINED else "_presented"
        return self._declare(swapchain + kind, wanted)

    def release(self, image: Resource) -> None:
        """After its present."""
        self._free[self.name(image)] = len(self._steps)
        self.forget(image)

    def forget(self, image: Resource) -> None:
        self._acquires.pop(image, None)
        self._names.pop(image, None)
