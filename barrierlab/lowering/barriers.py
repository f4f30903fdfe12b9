"""Pipeline barriers and events, through the sync2 or the legacy calls."""

from functools import reduce
from operator import or_

from barrierlab.lowering.images import subresource_range
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.values import (
    Array,
    Call,
    Const,
    Family,
    Handle,
    IfSplit,
    Legacy,
    Struct,
    Value,
    array,
    command,
    const,
    counted,
    info,
)
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy, legacy_entries
from barrierlab.path.memory import BufferRange, Region, region
from barrierlab.path.model import Path
from barrierlab.path.parts import FULL, Entry, Masks
from barrierlab.spec.tables import Stage

_KINDS = ("Memory", "BufferMemory", "ImageMemory")


def dependency_flags(by_region: bool) -> Const:
    return const("VK_DEPENDENCY_BY_REGION_BIT") if by_region else const()


def mask_fields(masks: Masks, legacy: bool = False) -> dict[str, Value]:
    if legacy:
        return {"srcAccessMask": Legacy(masks.src_access), "dstAccessMask": Legacy(masks.dst_access)}
    return {
        "srcStageMask": masks.src_stage,
        "srcAccessMask": masks.src_access,
        "dstStageMask": masks.dst_stage,
        "dstAccessMask": masks.dst_access,
    }


def _old_layout(path: Path, entry: Entry, queue: str) -> Value:
    """Where a device folds the two families into one, the release alone makes the transition."""
    if entry.transitions and entry.src_queue and entry.dst_queue:
        src, dst = path.family(entry.src_queue), path.family(entry.dst_queue)
        if src != dst == path.family(queue):
            return IfSplit((entry.src_queue, entry.dst_queue), entry.old_layout, entry.new_layout)
    return entry.old_layout


def _open_ended(entry: Entry) -> dict[str, Const]:
    """The counts that a reference leaves out. A release and its acquire must match, so they spell theirs."""
    ref = entry.resource
    if ref is None or entry.src_queue:
        return {}
    counts = (
        ("size", "VK_WHOLE_SIZE", ref.size is None),
        ("levelCount", "VK_REMAINING_MIP_LEVELS", ref.mip is None and ref.mips is None),
        ("layerCount", "VK_REMAINING_ARRAY_LAYERS", ref.layer is None and ref.layers is None),
    )
    return {field: const(name) for field, name, is_open in counts if is_open}


def memory_barrier(
    path: Path, entry: Entry, queue: str, target: tuple[Handle, Region] | None, legacy: bool = False
) -> Struct:
    suffix, fields = "" if legacy else "2", mask_fields(entry, legacy)
    if target is None:
        return info(f"VkMemoryBarrier{suffix}", **fields)
    handle, part = target
    families = {
        field: Family(name) if name else const("VK_QUEUE_FAMILY_IGNORED")
        for field, name in (
            ("srcQueueFamilyIndex", entry.src_queue),
            ("dstQueueFamilyIndex", entry.dst_queue),
        )
    }
    open_ended = _open_ended(entry)
    if isinstance(part, BufferRange):
        range_: dict[str, Value] = {
            "buffer": handle,
            "offset": part.offset,
            "size": open_ended.get("size", part.size),
        }
        return info(f"VkBufferMemoryBarrier{suffix}", **fields, **families, **range_)
    exact = subresource_range(path, part)
    return info(
        f"VkImageMemoryBarrier{suffix}",
        **fields,
        oldLayout=_old_layout(path, entry, queue),
        newLayout=entry.new_layout,
        **families,
        image=handle,
        subresourceRange=Struct(exact.type, tuple((k, open_ended.get(k, v)) for k, v in exact.fields)),
    )


def _lists(barriers: list[Struct], legacy: bool) -> dict[str, Value]:
    fields: dict[str, Value] = {}
    for kind in _KINDS:
        type = f"Vk{kind}Barrier{'' if legacy else '2'}"
        count, pointer = f"{kind[0].lower()}{kind[1:]}BarrierCount", f"p{kind}Barriers"
        chosen = [barrier for barrier in barriers if barrier.type == type]
        fields |= {count: len(chosen), pointer: array(type, chosen)} if legacy else {}
        fields |= counted(count, pointer, type, chosen)
    return fields


def dependency_info(barriers: list[Struct], by_region: bool = False) -> Struct:
    flags = dependency_flags(True) if by_region else None
    return info("VkDependencyInfo", dependencyFlags=flags, **_lists(barriers, legacy=False))


FULL_BARRIER = command(
    "vkCmdPipelineBarrier2", pDependencyInfo=dependency_info([info("VkMemoryBarrier2", **mask_fields(FULL))])
)


def _stage_pair(entries: tuple[Entry, ...]) -> dict[str, Value]:
    src = reduce(or_, (entry.src_stage for entry in entries), Stage.NONE) or Stage.TOP_OF_PIPE
    dst = reduce(or_, (entry.dst_stage for entry in entries), Stage.NONE) or Stage.BOTTOM_OF_PIPE
    return {"srcStageMask": Legacy(src), "dstStageMask": Legacy(dst)}


def lower_barrier(
    objects: Objects,
    step: ops.Barrier | ops.SetEvent | ops.WaitEvent | ops.ResetEvent,
    queue: str,
    entries: tuple[Entry, ...],
    in_frame: bool,
) -> Call:
    """`entries` are the step's own or, for a wait, those of the set."""
    path, legacy = objects.path, is_legacy(objects.path, step)
    entries = legacy_entries(entries) if legacy else entries

    def target(entry: Entry) -> tuple[Handle, Region] | None:
        ref = entry.resource
        return (objects.resource(ref.name), region(path, ref)) if ref else None

    barriers = [memory_barrier(path, entry, queue, target(entry), legacy) for entry in entries]
    pair = _stage_pair(entries)
    if isinstance(step, ops.Barrier):
        if not legacy:
            dependency = dependency_info(barriers, step.by_region)
            return command("vkCmdPipelineBarrier2", pDependencyInfo=dependency)
        rest = {**pair, "dependencyFlags": dependency_flags(step.by_region), **_lists(barriers, legacy)}
        return command("vkCmdPipelineBarrier", **rest)
    event = objects.event(step.event, in_frame)
    if isinstance(step, ops.WaitEvent):
        events: dict[str, Value] = {"eventCount": 1, "pEvents": Array("VkEvent", (event,))}
        if legacy:
            return command("vkCmdWaitEvents", **events, **pair, **_lists(barriers, legacy))
        dependencies = Array("VkDependencyInfo", (dependency_info(barriers),))
        return command("vkCmdWaitEvents2", **events, pDependencyInfos=dependencies)
    if isinstance(step, ops.ResetEvent):
        function, stage = (
            ("vkCmdResetEvent", Legacy(step.stage)) if legacy else ("vkCmdResetEvent2", step.stage)
        )
        return command(function, event=event, stageMask=stage)
    if legacy:
        return command("vkCmdSetEvent", event=event, stageMask=pair["srcStageMask"])
    return command("vkCmdSetEvent2", event=event, pDependencyInfo=dependency_info(barriers))
