"""Pipeline barriers and events, through the sync2 or the legacy calls."""

from collections.abc import Iterable, Mapping
from functools import reduce
from operator import or_

from barrierlab.analysis.compile.ownership import Half, crosses_outside, half_of
from barrierlab.lowering.images import subresource_range
from barrierlab.lowering.objects import Objects
from barrierlab.lowering.values import (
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
from barrierlab.path.memory import BufferRange, Region, image_of, region
from barrierlab.path.model import Path
from barrierlab.path.parts import FULL, Entry, Masks, Ref
from barrierlab.path.records import Model
from barrierlab.spec.tables import Stage

_KINDS = ("Memory", "BufferMemory", "ImageMemory")


_FLAGS = {
    "by_region": "VK_DEPENDENCY_BY_REGION_BIT",
    "view_local": "VK_DEPENDENCY_VIEW_LOCAL_BIT",
    "feedback_loop": "VK_DEPENDENCY_FEEDBACK_LOOP_BIT_EXT",
    "all_stages": "VK_DEPENDENCY_QUEUE_FAMILY_OWNERSHIP_TRANSFER_USE_ALL_STAGES_BIT_KHR",
    "asymmetric": "VK_DEPENDENCY_ASYMMETRIC_EVENT_BIT_KHR",
}
_OUTSIDE = {"external": "VK_QUEUE_FAMILY_EXTERNAL", "foreign": "VK_QUEUE_FAMILY_FOREIGN_EXT"}


def dependency_flags(holder: Model) -> Const:
    """Of a barrier, an event's set or a subpass dependency."""
    return const(*(name for field, name in _FLAGS.items() if holder.__dict__.get(field)))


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
    is_half = entry.transitions and half_of(path, entry, queue) == Half.ACQUIRE
    if is_half and entry.src_queue and entry.dst_queue and not crosses_outside(path, entry):
        return IfSplit((entry.src_queue, entry.dst_queue), entry.old_layout, entry.new_layout)
    return entry.old_layout


def _family(path: Path, queue: str | None) -> Value:
    if queue is None:
        return const("VK_QUEUE_FAMILY_IGNORED")
    return const(_OUTSIDE[queue]) if path.is_outside(queue) else Family(queue)


def _open_ended(path: Path, entry: Entry) -> dict[str, Const]:
    """The counts that a reference leaves out. A release and its acquire must match, so they spell theirs."""
    ref = entry.resource
    if ref is None or entry.src_queue:
        return {}
    is_sliced = (ref.layer, ref.layers) != (None, None) and image_of(path, ref.name).is_3d  # of one mip
    counts = (
        ("size", "VK_WHOLE_SIZE", ref.size is None),
        ("levelCount", "VK_REMAINING_MIP_LEVELS", ref.mip is None and ref.mips is None and not is_sliced),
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
        "srcQueueFamilyIndex": _family(path, entry.src_queue),
        "dstQueueFamilyIndex": _family(path, entry.dst_queue),
    }
    open_ended = _open_ended(path, entry)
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


def dependency_info(barriers: list[Struct], holder: Model | None = None) -> Struct:
    flags = dependency_flags(holder) if holder else const()
    return info("VkDependencyInfo", dependencyFlags=flags if flags.names else None, **_lists(barriers, False))


FULL_BARRIER = command(
    "vkCmdPipelineBarrier2", pDependencyInfo=dependency_info([info("VkMemoryBarrier2", **mask_fields(FULL))])
)


def _sources(entries: Iterable[Entry]) -> Stage:
    return reduce(or_, (entry.src_stage for entry in entries), Stage.NONE)


def _stage_pair(entries: tuple[Entry, ...], no_source: Stage = Stage.TOP_OF_PIPE) -> dict[str, Value]:
    dst = reduce(or_, (entry.dst_stage for entry in entries), Stage.NONE) or Stage.BOTTOM_OF_PIPE
    return {"srcStageMask": Legacy(_sources(entries) or no_source), "dstStageMask": Legacy(dst)}


def _structs(objects: Objects, entries: Iterable[Entry], queue: str, legacy: bool) -> list[Struct]:
    def target(ref: Ref | None) -> tuple[Handle, Region] | None:
        return (objects.resource(ref.name), region(objects.path, ref)) if ref else None

    return [memory_barrier(objects.path, entry, queue, target(entry.resource), legacy) for entry in entries]


def lower_barrier(objects: Objects, step: ops.Barrier, queue: str) -> Call:
    legacy = is_legacy(objects.path, step)
    barriers = _structs(objects, step.barriers, queue, legacy)
    if not legacy:
        return command("vkCmdPipelineBarrier2", pDependencyInfo=dependency_info(barriers, step))
    rest = {**_stage_pair(step.barriers), "dependencyFlags": dependency_flags(step), **_lists(barriers, True)}
    return command("vkCmdPipelineBarrier", **rest)


def lower_event(objects: Objects, step: ops.SetEvent | ops.ResetEvent, queue: str, in_frame: bool) -> Call:
    event, legacy = objects.event(step.event, in_frame), is_legacy(objects.path, step)
    if isinstance(step, ops.ResetEvent):
        stage = Legacy(step.stage) if legacy else step.stage
        return command("vkCmdResetEvent" if legacy else "vkCmdResetEvent2", event=event, stageMask=stage)
    if legacy:
        return command("vkCmdSetEvent", event=event, stageMask=_stage_pair(step.barriers)["srcStageMask"])
    entries = (Entry(src_stage=_sources(step.barriers)),) if step.asymmetric else step.barriers
    dependency = dependency_info(_structs(objects, entries, queue, False), step)
    return command("vkCmdSetEvent2", event=event, pDependencyInfo=dependency)


def lower_wait(
    objects: Objects, step: ops.WaitEvent, sets: Mapping[str, ops.SetEvent], queue: str, in_frame: bool
) -> Call:
    """`sets` lacks the events that the host sets."""
    events = counted("eventCount", "pEvents", "VkEvent", (objects.event(e, in_frame) for e in step.events))
    if is_legacy(objects.path, step):
        entries = legacy_entries(step.entries(sets))
        pair = _stage_pair(entries, Stage.TOP_OF_PIPE if sets else Stage.HOST)
        barriers = _structs(objects, entries, queue, True)
        return command("vkCmdWaitEvents", **events, **pair, **_lists(barriers, True))
    dependencies = (
        dependency_info(_structs(objects, step.barriers or (s.barriers if s else ()), queue, False), s)
        for s in map(sets.get, step.events)
    )
    return command("vkCmdWaitEvents2", **events, pDependencyInfos=array("VkDependencyInfo", dependencies))
