"""Descriptor buffers. A capture does not show their bytes, only the descriptors that the program gets.

Where it gets each of a type straight into a mapped buffer, their places are known. Otherwise any
descriptor of that type may be in any place.
"""

from collections import defaultdict
from collections.abc import Callable

from barrierlab.importers.capture.addresses import Addresses
from barrierlab.importers.capture.descriptors import (
    DescriptorInfo,
    DescriptorSet,
    SetLayout,
    descriptor,
    type_of,
)
from barrierlab.importers.capture.objects import Objects, Span, format_of
from barrierlab.importers.capture.records import Json, Record, bits_named, mask, number

_WRITABLE = bits_named(TRANSFER_DST=0x2, STORAGE_TEXEL_BUFFER=0x8, STORAGE_BUFFER=0x20)
_MEMBERS = {"INPUT_ATTACHMENT": "pInputAttachmentImage", "ACCELERATION_STRUCTURE": "accelerationStructure"}


class DescriptorBuffers:
    def __init__(self, objects: Objects, addresses: Addresses) -> None:
        self._objects, self._addresses = objects, addresses
        self._made: dict[DescriptorInfo, None] = {}
        self._placed: defaultdict[int, dict[int, DescriptorInfo]] = defaultdict(dict)  # by memory and offset
        self._sizes: dict[str, int] = {}  # of the types whose descriptors are all in place, and else 0
        self.handlers: dict[str, Callable[[Record], None]] = {"vkGetDescriptor": self._get}

    def _described(self, type: str, data: Json) -> DescriptorInfo | None:
        """None where it is not known what the descriptor is of."""
        found = data.get(_MEMBERS.get(type) or f"p{type.title().replace('_', '')}")
        if type == "ACCELERATION_STRUCTURE" and number(found):
            return (
                DescriptorInfo(type, view=handle)
                if (handle := self._objects.structure_at(number(found)))
                else None
            )
        if not isinstance(found, dict):  # a sampler, or a null descriptor
            return DescriptorInfo(type)
        if "address" not in found:
            return descriptor(type, found)
        span = self._addresses.span(found["address"], number(found["range"]))
        return span and DescriptorInfo(
            type, span, format=format_of(found["format"]) if "TEXEL" in type else None
        )

    def _get(self, call: Record) -> None:
        type = type_of(call.args["pDescriptorInfo"]["type"])
        info = self._described(type, call.args["pDescriptorInfo"]["data"]) or DescriptorInfo(
            type, Span(-1, 0, 1)
        )
        self._made[info] = None
        place = self._objects.mapped_at(number(call.args.get("pDescriptor")))
        self._sizes[type] = number(call.args["dataSize"]) if place and self._sizes.get(type) != 0 else 0
        if place:
            self._placed[place[0]][place[1]] = info

    def writable(self, address: int) -> Span | None:
        """The bytes from an address on, if the device can write them."""
        span = self._addresses.span(address)
        return span if span and mask(self._objects.resources[span.buffer].usage, _WRITABLE) & 0x2A else None

    def set_at(self, address: int, layout: SetLayout) -> DescriptorSet:
        found, span = DescriptorSet(layout, unplaced=self._made), self._addresses.span(address)
        place = span and not self.writable(address) and self._objects.resources[span.buffer].memory
        for binding, slot in layout.items() if span and place else ():
            assert span and place
            if slot.offset is not None and (size := self._sizes.get(slot.type)):
                placed, start = self._placed[place[0]], place[1] + span.offset + slot.offset
                offsets = range(start, start + size * slot.length, size)
                for offset in offsets if len(offsets) < len(placed) else placed:
                    if offset in offsets and offset in placed:
                        found.descriptors[binding][offsets.index(offset)] = placed[offset]
        return found
