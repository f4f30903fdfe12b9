"""Vulkan's functions through the raw pointers of `vulkan`, whose wrappers are slow and free data early."""

import re
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.runtime.gpu.arena import Arena, address
from barrierlab.runtime.gpu.declarations import c_type

TIMEOUT = 2
DEVICE_LOST, SURFACE_LOST, OUT_OF_DATE = -4, -1000000000, -1000001004

_SURFACE_CALL = re.compile("Surface|Swapchain|AcquireNextImage|QueuePresent")

# Is given a function's name, and surrounds each call of it that concerns a surface or a swapchain.
SurfaceGuard = Callable[[str], AbstractContextManager[object]]


class VulkanError(Unavailable):
    def __init__(self, function: str, result: int) -> None:
        super().__init__(f"{function} returned {ffi.string(ffi.cast('VkResult', result))}.")
        self.result = result


def text(characters: Any) -> str:
    return str(ffi.string(characters).decode(errors="replace")) if characters else ""


class Api:
    """The functions of one instance or device. A call's memory lives as long as the call."""

    def __init__(self, get_address: Callable[[bytes], Any], guard: SurfaceGuard = nullcontext) -> None:
        self.guard = guard
        self._get_address = get_address
        self._functions: dict[str, Any] = {}

    def function(self, name: str) -> Any:
        if name not in self._functions:
            pointer = self._get_address(name.encode())
            if not pointer:
                raise Unavailable(f"This Vulkan driver has no {name}.")
            self._functions[name] = ffi.cast(c_type(f"PFN_{name}"), pointer)
        return self._functions[name]

    def arguments(self, arena: Arena, name: str, values: tuple[Any, ...]) -> list[Any]:
        types = ffi.typeof(self.function(name)).args
        return [arena.convert(type, value) for type, value in zip(types, values, strict=True)]

    def prepare(self, name: str, *values: Any, arena: Arena | None = None) -> Callable[[], int]:
        """The call, ready to be made again and again. It raises for an error or a timeout."""
        owner = arena or Arena()
        function, arguments = self.function(name), self.arguments(owner, name, values)

        def make(_: Arena = owner) -> int:
            result: int = function(*arguments) or 0
            if result < 0 or result == TIMEOUT:
                raise VulkanError(name, result)
            return result

        def guarded() -> int:
            with self.guard(name):
                return make()

        return guarded if _SURFACE_CALL.search(name) else make

    def call(self, name: str, *values: Any, arena: Arena | None = None) -> int:
        return self.prepare(name, *values, arena=arena)()

    def value(self, name: str, *values: Any) -> Any:
        """For a function that returns something other than a VkResult."""
        arena = Arena()
        return self.function(name)(*self.arguments(arena, name, values))

    def get(self, name: str, *values: Any, arena: Arena | None = None) -> Any:
        """Supplies the last parameter, and returns it: a pointer that owns what the call stored there."""
        result = ffi.new(ffi.typeof(self.function(name)).args[-1])
        self.call(name, *values, result, arena=arena)
        return result

    def create(self, name: str, *values: Any, arena: Arena | None = None) -> int:
        return address(self.get(name, *values, arena=arena)[0])

    def enumerate(self, name: str, *values: Any) -> Any:
        """Supplies the count and the array, and returns the array."""
        count = ffi.new("uint32_t *")
        self.call(name, *values, count, None)
        items = ffi.new(f"{ffi.typeof(self.function(name)).args[-1].item.cname}[]", count[0])
        self.call(name, *values, count, items)
        return items
