"""What a snippet says of each handle that the engine must supply."""

from collections.abc import Sequence
from typing import Any

from barrierlab.exporters.names import COPY, FAMILY, MAPPED, TEXELS, noun
from barrierlab.lowering.program import Program
from barrierlab.lowering.values import Handle, within
from barrierlab.path.model import Path
from barrierlab.words import plural

_ORDER = (
    *("VkDevice", "VkQueue", FAMILY, "VkSwapchainKHR", "VkBuffer", MAPPED, COPY, "VkImage", "VkImageView"),
    *("VkAccelerationStructureKHR", "VkDeviceAddress", TEXELS, "VkQueryPool"),
    *("VkSemaphore", "VkEvent", "VkFence", "VkCommandPool", "VkCommandBuffer"),
    *("VkRenderPass", "VkFramebuffer", "VkPipeline", "VkPipelineLayout", "VkDescriptorSet"),
)
_FIXED = {
    MAPPED: "in host-coherent memory",
    COPY: "receives what the host reads",
    TEXELS: "the host's side of a copy, tightly packed",
    "VkQueryPool": "whose queries have ended",
    "VkFence": "created unsignalled",
}


def rank(handle: Handle) -> int:
    return _ORDER.index(handle.type)


def _facts(path: Path, handle: Handle) -> list[str | bool]:
    name = handle.name
    if handle.type == "VkBuffer":
        return [plural(path.buffers[name].size, "byte")]
    if handle.type == "VkImage" and name in path.images:
        image = path.images[name]
        counts = (
            (image.mips, "mip"),
            (image.layers, "slice" if image.is_3d else "layer"),
            (image.samples, "sample"),
        )
        return [
            f"{image.format} {image.extent[0]}x{image.extent[1]}",
            *(count > 1 and plural(count, unit) for count, unit in counts),
        ]
    if handle.type == "VkDeviceAddress" and not handle.declared:
        return ["of a record with one of the pipeline's group handles"]
    if handle.type == "VkQueryPool" and name.startswith("compacted size"):
        return ["with one query for a compacted size"]
    if handle.type == "VkSemaphore":
        return [path.semaphores[name].type == "timeline" and "timeline, starts at 0"]
    if handle.type in ("VkQueue", FAMILY):
        return [len(path.queue_names) > 1 and f"the {path.family(name)} family"]
    return [_FIXED.get(handle.type, False)]


def resources_in(program: Program) -> dict[Handle, list[str]]:
    """The resources in each framebuffer and descriptor set, in the order of their attachments or bindings."""
    found: dict[Handle, list[str]] = {}
    for made in program.create:
        if (holder := made.creates) and holder.type == "VkDescriptorSet":
            descriptors: Any = dict(made.arguments)["pDescriptors"]
            found[holder] = [each.fields[1][1].resource for each in descriptors.items]
        elif holder and holder.type == "VkFramebuffer":
            found[holder] = [v.resource for v in within(made) if isinstance(v, Handle) and v.resource]
    return found


def note(path: Path, handle: Handle, identifier: str, held: Sequence[str]) -> str:
    spelt = (
        handle.name.replace(" ", "_") if handle.resource != handle.name and handle.resource else handle.name
    )
    is_renamed = handle.declared and identifier not in (
        spelt,
        f"{spelt}_{noun(handle.type)}",
        f"{spelt}_images",
    )
    facts = [
        is_renamed and f'"{handle.name}"',
        bool(held) and f"of {', '.join(held)}",
        *_facts(path, handle),
        handle.per_frame and path.frames_in_flight > 1 and "per frame in flight",
        handle.per_image > 0 and "per swapchain image",
    ]
    return ", ".join([fact for fact in facts if isinstance(fact, str)])
