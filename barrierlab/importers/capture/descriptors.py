"""Descriptor sets and what they hold, however they were written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

from barrierlab.importers.capture.objects import Span, span_of
from barrierlab.importers.capture.records import (
    Json,
    Record,
    bits_named,
    chained,
    each,
    loaded,
    mask,
    number,
    plain,
)
from barrierlab.spec.tables import Format

SHADER_BITS = bits_named(
    ALL_GRAPHICS=0x1F,
    ALL=0x7FFFFFFF,
    VERTEX=0x1,
    TESSELLATION_CONTROL=0x2,
    TESSELLATION_EVALUATION=0x4,
    GEOMETRY=0x8,
    FRAGMENT=0x10,
    COMPUTE=0x20,
    TASK=0x40,
    MESH=0x80,
    RAYGEN=0x100,
    ANY_HIT=0x200,
    CLOSEST_HIT=0x400,
    MISS=0x800,
    INTERSECTION=0x1000,
    CALLABLE=0x2000,
)
_BINDING_FLAGS = bits_named(PARTIALLY_BOUND=0x4)
_LONGEST_UPDATE = 1 << 20
_IN_A_WRITE = "pImageInfo", "pBufferInfo", "pTexelBufferView", "pAccelerationStructures"
_IN_A_TEMPLATE = "imageInfos", "bufferInfos", "bufferViews", "accelerationStructures"
_IMAGE_TYPES = ("SAMPLER", "COMBINED_IMAGE_SAMPLER", "SAMPLED_IMAGE", "STORAGE_IMAGE", "INPUT_ATTACHMENT")


@dataclass
class Slot:
    """One binding of a set layout."""

    type: str  # without its prefix and its vendor
    length: int
    stages: int
    may_be_unbound: bool = False
    offset: int | None = field(default=None, compare=False)  # in a descriptor buffer


SetLayout = dict[int, Slot]


class DescriptorInfo(NamedTuple):
    """One descriptor: a buffer range, an image view with its layout, a buffer view or a structure."""

    type: str
    span: Span | None = None
    view: int = 0
    layout: Json = None
    format: Format | None = None  # of a texel buffer that has no view


@dataclass(eq=False)
class DescriptorSet:
    layout: SetLayout
    descriptors: defaultdict[int, dict[int, DescriptorInfo]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    # The bindings that a template has written, whose data the capture does not show.
    unreadable: set[int] = field(default_factory=set)
    updates: int = 0  # how often it has been written
    unplaced: Iterable[DescriptorInfo] | None = None  # in a descriptor buffer: what any other place may hold

    def copy(self) -> "DescriptorSet":
        descriptors = defaultdict(dict, {binding: {**held} for binding, held in self.descriptors.items()})
        return DescriptorSet(self.layout, descriptors, {*self.unreadable})

    @cached_property
    def dynamic_places(self) -> dict[tuple[int, int], int]:
        """By binding and element: its position among the set's dynamic offsets."""
        slots = sorted(
            (item for item in self.layout.items() if item[1].type.endswith("_DYNAMIC")), key=itemgetter(0)
        )
        places = (
            (binding, index) for binding, slot in slots for index in range(min(slot.length, _LONGEST_UPDATE))
        )
        return {place: position for position, place in enumerate(places)}

    def places(self, binding: int, element: int) -> Iterator[tuple[int, int]]:
        """An update runs on into the next bindings: #descriptorsets-updates-consecutive."""
        for current in sorted(b for b in self.layout if b >= binding):
            length = self.layout[current].length
            yield from ((current, index) for index in range(element, length))
            element = max(0, element - length)

    def put(self, binding: Json, element: Json, descriptors: Iterable[DescriptorInfo | None]) -> None:
        """None stands for a descriptor that is not known."""
        self.updates += 1
        for descriptor, (at, index) in zip(
            descriptors, self.places(number(binding), number(element)), strict=False
        ):
            if descriptor:
                self.descriptors[at][index] = descriptor
            else:
                self.descriptors[at].pop(index, None)
                self.unreadable.add(at)

    def write(self, write: Json) -> None:
        type = type_of(write["descriptorType"])
        holder = chained(write, "WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE") or {}
        infos = each((write | holder).get(_source(type, _IN_A_WRITE)))
        self.put(write["dstBinding"], write["dstArrayElement"], (descriptor(type, info) for info in infos))

    def write_by_template(self, template: Json, data: Json) -> None:
        """The capture lists the descriptors by kind, and within a kind in the order of the entries."""
        if not template:
            self.updates += 1
            self.descriptors.clear()
            self.unreadable.update(self.layout)
            return
        if not (data := loaded(data)):
            for entry in each(template["pDescriptorUpdateEntries"]):
                unknown = repeat(None, min(number(entry["descriptorCount"]), _LONGEST_UPDATE))
                self.put(entry["dstBinding"], entry["dstArrayElement"], unknown)
            return
        left = {key: iter(each(data.get(key))) for key in _IN_A_TEMPLATE}
        for entry in each(template["pDescriptorUpdateEntries"]):
            if key := _source(type := type_of(entry["descriptorType"]), _IN_A_TEMPLATE):
                infos = [
                    info for _, info in zip(range(number(entry["descriptorCount"])), left[key], strict=False)
                ]
                self.put(
                    entry["dstBinding"], entry["dstArrayElement"], (descriptor(type, info) for info in infos)
                )


def type_of(name: str) -> str:
    return plain(name).rstrip("_").removeprefix("VK_DESCRIPTOR_TYPE_")


def _source(type: str, keys: tuple[str, ...]) -> str | None:
    has = (
        type in _IMAGE_TYPES,
        "_BUFFER" in type and "TEXEL" not in type,
        "TEXEL" in type,
        "STRUCTURE" in type,
    )
    return keys[has.index(True)] if any(has) else None


def descriptor(type: str, info: Json) -> DescriptorInfo:
    if type in _IMAGE_TYPES:
        return DescriptorInfo(type, view=number(info.get("imageView")), layout=info.get("imageLayout"))
    return (
        DescriptorInfo(type, span_of(info))
        if isinstance(info, dict)
        else DescriptorInfo(type, view=number(info))
    )


class Descriptors:
    def __init__(self) -> None:
        self.sets: dict[int, DescriptorSet] = {}
        self.pipeline_layouts: dict[int, list[SetLayout]] = {}
        self.templates: dict[int, Json] = {}
        self._set_layouts: dict[int, SetLayout] = {}
        self._pools: defaultdict[int, set[int]] = defaultdict(set)
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCreateDescriptorSetLayout": self._set_layout,
            "vkDestroyDescriptorSetLayout": self._destroy_set_layout,
            "vkGetDescriptorSetLayoutBindingOffset": self._binding_offset,
            "vkCreatePipelineLayout": self._pipeline_layout,
            "vkCreateDescriptorUpdateTemplate": self._template,
            "vkAllocateDescriptorSets": self._allocate,
            "vkFreeDescriptorSets": self._free,
            "vkResetDescriptorPool": self._free,
            "vkDestroyDescriptorPool": self._free,
            "vkUpdateDescriptorSets": self._update,
            "vkUpdateDescriptorSetWithTemplate": self._update_by_template,
        }

    def _set_layout(self, call: Record) -> None:
        info = call.args["pCreateInfo"]
        flags = each(
            (chained(info, "DESCRIPTOR_SET_LAYOUT_BINDING_FLAGS_CREATE_INFO") or {}).get("pBindingFlags")
        )
        self._set_layouts[number(call.args["pSetLayout"])] = {
            number(b["binding"]): Slot(
                type_of(b["descriptorType"]),
                number(b["descriptorCount"]),
                mask(b["stageFlags"], SHADER_BITS),
                bool(flags and mask(flags[n], _BINDING_FLAGS) & 0x4),
            )
            for n, b in enumerate(each(info["pBindings"]))
        }

    def _binding_offset(self, call: Record) -> None:
        if slot := self._set_layouts.get(number(call.args["layout"]), {}).get(number(call.args["binding"])):
            slot.offset = number(call.args["pOffset"])

    def _destroy_set_layout(self, call: Record) -> None:
        self._set_layouts.pop(number(call.args["descriptorSetLayout"]), None)

    def layouts(self, info: Json) -> list[SetLayout]:
        return [self._set_layouts.get(number(handle), {}) for handle in each(info["pSetLayouts"])]

    def _pipeline_layout(self, call: Record) -> None:
        self.pipeline_layouts[number(call.args["pPipelineLayout"])] = self.layouts(call.args["pCreateInfo"])

    def _template(self, call: Record) -> None:
        self.templates[number(call.args["pDescriptorUpdateTemplate"])] = call.args["pCreateInfo"]

    def _allocate(self, call: Record) -> None:
        info = call.args["pAllocateInfo"]
        for handle, layout in zip(each(call.args["pDescriptorSets"]), self.layouts(info), strict=False):
            self.sets[number(handle)] = DescriptorSet(layout)
            self._pools[number(info.get("descriptorPool"))].add(number(handle))

    def _free(self, call: Record) -> None:
        pool = self._pools[number(call.args["descriptorPool"])]
        for handle in each(call.args.get("pDescriptorSets", list(pool))):
            self.sets.pop(number(handle), None)
            pool.discard(number(handle))

    def _update(self, call: Record) -> None:
        for write in each(call.args["pDescriptorWrites"]):
            if target := self.sets.get(number(write["dstSet"])):
                target.write(write)
        for copy in each(call.args.get("pDescriptorCopies")):
            source, target = (self.sets.get(number(copy[key])) for key in ("srcSet", "dstSet"))
            if source and target:
                first, count = (
                    number(copy["srcBinding"]),
                    min(number(copy["descriptorCount"]), _LONGEST_UPDATE),
                )
                places = zip(
                    range(count), source.places(first, number(copy["srcArrayElement"])), strict=False
                )
                target.put(
                    copy["dstBinding"],
                    copy["dstArrayElement"],
                    [source.descriptors[b].get(i) for _, (b, i) in places],
                )

    def _update_by_template(self, call: Record) -> None:
        if target := self.sets.get(number(call.args["descriptorSet"])):
            self.apply(target, call.args)

    def apply(self, target: DescriptorSet, args: Json) -> None:
        """The writes of a push, or of an update by a template."""
        if "pDescriptorWrites" in args:
            for write in each(args["pDescriptorWrites"]):
                target.write(write)
        else:
            target.write_by_template(
                self.templates.get(number(args["descriptorUpdateTemplate"])), args["pData"]
            )
