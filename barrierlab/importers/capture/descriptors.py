"""Descriptor sets and what they hold, however they were written."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import repeat
from typing import NamedTuple

from barrierlab.importers.capture.objects import Span, span_of
from barrierlab.importers.capture.records import Json, Record, bits_named, each, loaded, mask, number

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
_LONGEST_UPDATE = 1 << 20
_IMAGE_TYPES = ("SAMPLER", "COMBINED_IMAGE_SAMPLER", "SAMPLED_IMAGE", "STORAGE_IMAGE", "INPUT_ATTACHMENT")


class Slot(NamedTuple):
    """One binding of a set layout."""

    type: str  # without its prefix
    length: int
    stages: int


SetLayout = dict[int, Slot]


class DescriptorInfo(NamedTuple):
    """One descriptor: a buffer range, an image view with its layout, or a buffer view."""

    type: str
    span: Span | None = None
    view: int = 0
    layout: Json = None


@dataclass(eq=False)
class DescriptorSet:
    layout: SetLayout
    descriptors: defaultdict[int, dict[int, DescriptorInfo]] = field(
        default_factory=lambda: defaultdict(dict)
    )
    # The bindings that a template has written, whose data the converter did not print.
    unreadable: set[int] = field(default_factory=set)

    def places(self, binding: int, element: int) -> Iterator[tuple[int, int]]:
        """An update runs on into the next bindings: #descriptorsets-updates-consecutive."""
        for current in sorted(b for b in self.layout if b >= binding):
            length = self.layout[current].length
            yield from ((current, index) for index in range(element, length))
            element = max(0, element - length)

    def put(self, binding: Json, element: Json, descriptors: Iterable[DescriptorInfo | None]) -> None:
        """None stands for a descriptor that is not known."""
        for descriptor, (at, index) in zip(
            descriptors, self.places(number(binding), number(element)), strict=False
        ):
            if descriptor:
                self.descriptors[at][index] = descriptor
            else:
                self.descriptors[at].pop(index, None)
                self.unreadable.add(at)

    def write(self, write: Json) -> None:
        type = _type(write)
        infos = each(write.get(_source(type, ("pImageInfo", "pBufferInfo", "pTexelBufferView"))))
        self.put(write["dstBinding"], write["dstArrayElement"], (_descriptor(type, info) for info in infos))

    def write_by_template(self, template: Json, data: Json) -> None:
        """The capture lists the descriptors by kind, and within a kind in the order of the entries."""
        if not template:
            self.descriptors.clear()
            self.unreadable.update(self.layout)
            return
        if not (data := loaded(data)):
            for entry in each(template["pDescriptorUpdateEntries"]):
                unknown = repeat(None, min(number(entry["descriptorCount"]), _LONGEST_UPDATE))
                self.put(entry["dstBinding"], entry["dstArrayElement"], unknown)
            return
        keys = ("imageInfos", "bufferInfos", "bufferViews")
        left = {key: iter(each(data.get(key))) for key in keys}
        for entry in each(template["pDescriptorUpdateEntries"]):
            if key := _source(type := _type(entry), keys):
                infos = [
                    info for _, info in zip(range(number(entry["descriptorCount"])), left[key], strict=False)
                ]
                self.put(
                    entry["dstBinding"], entry["dstArrayElement"], (_descriptor(type, info) for info in infos)
                )

    def dynamic_places(self) -> Iterator[tuple[int, int]]:
        """In the order of a bind's dynamic offsets."""
        for binding, slot in sorted(self.layout.items()):
            if slot.type.endswith("_DYNAMIC"):
                yield from ((binding, index) for index in range(slot.length))


def _type(struct: Json) -> str:
    return str(struct["descriptorType"]).removeprefix("VK_DESCRIPTOR_TYPE_")


def _source(type: str, keys: tuple[str, str, str]) -> str | None:
    if type in _IMAGE_TYPES:
        return keys[0]
    return keys[2] if "TEXEL" in type else keys[1] if "_BUFFER" in type else None


def _descriptor(type: str, info: Json) -> DescriptorInfo:
    if type in _IMAGE_TYPES:
        return DescriptorInfo(type, view=number(info["imageView"]), layout=info["imageLayout"])
    return DescriptorInfo(type, view=number(info)) if "TEXEL" in type else DescriptorInfo(type, span_of(info))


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
        self._set_layouts[number(call.args["pSetLayout"])] = {
            number(b["binding"]): Slot(
                _type(b), number(b["descriptorCount"]), mask(b["stageFlags"], SHADER_BITS)
            )
            for b in each(call.args["pCreateInfo"]["pBindings"])
        }

    def _destroy_set_layout(self, call: Record) -> None:
        self._set_layouts.pop(number(call.args["descriptorSetLayout"]), None)

    def _layouts(self, info: Json) -> list[SetLayout]:
        return [self._set_layouts.get(number(handle), {}) for handle in each(info["pSetLayouts"])]

    def _pipeline_layout(self, call: Record) -> None:
        self.pipeline_layouts[number(call.args["pPipelineLayout"])] = self._layouts(call.args["pCreateInfo"])

    def _template(self, call: Record) -> None:
        self.templates[number(call.args["pDescriptorUpdateTemplate"])] = call.args["pCreateInfo"]

    def _allocate(self, call: Record) -> None:
        info = call.args["pAllocateInfo"]
        for handle, layout in zip(each(call.args["pDescriptorSets"]), self._layouts(info), strict=False):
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
            target.write_by_template(
                self.templates.get(number(call.args["descriptorUpdateTemplate"])), call.args["pData"]
            )
