"""Copies and layout transitions that the host makes."""

from collections.abc import Iterator

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering.images import subresource_range
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.transfers import image_region, regions_between
from barrierlab.lowering.values import DEVICE, Call, HostMemory, Value, call, counted, info
from barrierlab.path.commands.transfers import HostCopy, HostTransition
from barrierlab.path.memory import ImageRange, packed


def lower_host_copy(objects: Objects, placed: Placed, found: Accesses) -> Iterator[Call]:
    step, path, (first, last) = placed.step, objects.path, (found[0].part, found[-1].part)
    assert isinstance(step, HostCopy) and isinstance(first, ImageRange) and isinstance(last, ImageRange)
    name = step.command(path).removeprefix("vk")
    if step.src and step.dst:
        regions = [info("VkImageCopy2", **fields) for fields in regions_between(path, first, last)]
    else:
        regions = []
        for number, plane in enumerate(packed(path, first)):
            words = step.value * bool(step.dst), -(-plane.size // 4)
            memory = HostMemory(*words, first.name + f" {number}" * bool(number))
            fields = image_region(path, plane.part)
            regions.append(info(f"Vk{name.removeprefix('Copy')}CopyEXT", pHostPointer=memory, **fields))
    images: dict[str, Value] = {}
    for use in found:
        side = "dst" if use.writes else "src"
        images |= {f"{side}Image": objects.resource(use.part.name), f"{side}ImageLayout": use.layout}
    description = info(
        f"Vk{name}InfoEXT", **images, **counted("regionCount", "pRegions", regions[0].type, regions)
    )
    yield call(f"vk{name}EXT", device=DEVICE, **{f"p{name}Info": description})


def lower_host_transition(objects: Objects, placed: Placed, found: Accesses) -> Iterator[Call]:
    step, part = placed.step, found[0].part
    assert isinstance(step, HostTransition) and isinstance(part, ImageRange)
    transition = info(
        "VkHostImageLayoutTransitionInfoEXT",
        image=objects.resource(part.name),
        oldLayout=step.old_layout,
        newLayout=step.new_layout,
        subresourceRange=subresource_range(objects.path, part),
    )
    listed = counted("transitionCount", "pTransitions", transition.type, [transition])
    yield call("vkTransitionImageLayoutEXT", device=DEVICE, **listed)
