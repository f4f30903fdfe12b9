"""The device addresses of a capture's live buffers."""

from bisect import bisect_right
from collections.abc import Callable

from barrierlab.importers.capture.objects import Objects, Resource, Span
from barrierlab.importers.capture.records import WHOLE_SIZE, Json, Record, bits_named, mask, number

_USAGE = bits_named(SHADER_DEVICE_ADDRESS=0x20000)


class Addresses:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._taken: dict[Resource, int] = {}
        self._sorted: list[tuple[int, int, Resource]] = []  # the start, the furthest end so far, the buffer
        self.handlers: dict[str, Callable[[Record], None]] = {"vkGetBufferDeviceAddress": self._take}

    def _take(self, call: Record) -> None:
        if buffer := self._objects.resources.get(number(call.args["pInfo"]["buffer"])):
            self._taken[buffer], self._sorted = number(call.result), []

    def buffers(self) -> list[Resource]:
        """All that an address can lead to. Not every capture shows the addresses being taken."""
        if self._taken:
            return [buffer for buffer in self._taken if buffer.died is None]
        live = (resource for resource in self._objects.resources.values() if not resource.is_image)
        return [buffer for buffer in live if mask(buffer.usage, _USAGE) & 0x20000]

    def span(self, address: Json, size: int = WHOLE_SIZE) -> Span | None:
        """The bytes at an address, as far as their buffer goes."""
        if not self._sorted:
            self._taken = {buffer: start for buffer, start in self._taken.items() if buffer.died is None}
            furthest = 0
            for buffer, start in sorted(self._taken.items(), key=lambda item: item[1]):
                furthest = max(furthest, start + buffer.bytes)
                self._sorted.append((start, furthest, buffer))
        at = number(address)
        index = bisect_right(self._sorted, at, key=lambda item: item[0])
        while index and self._sorted[index - 1][1] > at:
            index -= 1
            start, _, buffer = self._sorted[index]
            if buffer.died is None and at < start + buffer.bytes:
                return Span(buffer.handle, at - start, min(size, start + buffer.bytes - at))
        return None
