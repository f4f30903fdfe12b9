"""An identifier for each handle, and the few handles that only exported code has."""

from collections import Counter
from functools import cache

from barrierlab.exporters.text import identifier, snake_case
from barrierlab.lowering.values import DEVICE, Handle
from barrierlab.path.model import Path

FAMILY, MAPPED, COPY, TEXELS = (
    "family",
    "mapped",
    "copy",
    "texels",
)  # as a handle's type: an index, and pointers
ACQUIRE_FENCE = Handle("VkFence", "acquire fence")
INDEX = "uint32_t"  # as a handle's type: the index of an acquired image

_OF_RESOURCES = "VkImageView", "VkAccelerationStructureKHR", "VkDeviceAddress"
_SUFFIXES = {"VkQueue": "queue", FAMILY: FAMILY, MAPPED: MAPPED, COPY: COPY, TEXELS: TEXELS}


def family(queue: str) -> Handle:
    return Handle(FAMILY, queue, declared=True)


def image_index(number: int) -> Handle:
    return Handle(INDEX, f"image_index_{number}".removesuffix("_1"), per_image=number)


def bytes_of(buffer: Handle, type: str) -> Handle:
    return Handle(type, buffer.name, buffer.per_frame, declared=buffer.declared)


@cache
def noun(type: str) -> str:
    return snake_case(type.removeprefix("Vk").removesuffix("KHR"))


class Names:
    """Distinct handles get distinct identifiers. A name that is one already keeps it."""

    def __init__(self, path: Path) -> None:
        self._given: dict[object, str] = {}
        self._by_handle: dict[Handle, str] = {}
        self._taken: set[str] = set()
        self._clashes = Counter[str]()
        acquired = set(path.swapchain_images)
        tables = {"VkBuffer": path.buffers, "VkImage": path.images, "VkSemaphore": path.semaphores}
        declared = [Handle(type, name, declared=True) for type, table in tables.items() for name in table]
        declared = [h for h in declared if h.type != "VkImage" or h.name not in acquired]
        # The device comes first: the program's runtime knows it by name.
        for handle in (DEVICE, *sorted(declared, key=lambda h: identifier(h.name, "") != h.name)):
            self[handle]

    def __getitem__(self, handle: Handle) -> str:
        if handle in self._by_handle:
            return self._by_handle[handle]
        # Two views can share a name: the second view of "a", and the first of an image named "a view 2".
        # So can the lab's numbered objects, in two orders of one path.
        detail = handle.type in _OF_RESOURCES and handle.resource
        key = handle.type, handle.name, detail if handle.declared else (handle.per_frame, handle.per_image)
        if key not in self._given:
            self._given[key] = self._fresh(handle)
        return self._by_handle.setdefault(handle, self._given[key])

    def _fresh(self, handle: Handle) -> str:
        is_numbered = not handle.declared and handle.name[-1].isdigit()  # the lab's own plain words
        name = wanted = (
            handle.name.replace(" ", "_") if is_numbered else identifier(handle.name, noun(handle.type))
        )
        if handle.type == "VkImage" and handle.per_image:
            name = wanted = identifier(f"{handle.name}_images", "images")
        elif suffix := _SUFFIXES.get(handle.type):
            name = wanted = identifier(handle.name, suffix).removesuffix(f"_{suffix}") + f"_{suffix}"
        while name in self._taken:
            self._clashes[wanted] += 1
            name = f"{wanted}_{self._clashes[wanted] + 1}"
        self._taken.add(name)
        return name
