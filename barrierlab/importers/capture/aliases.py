"""Resources that share memory. Buffers become ranges of one buffer, and steps on the rest are marked."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import bits_named, mask
from barrierlab.importers.naming import printable
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.mentions import mentions, with_value

_IMAGE_FLAGS = bits_named(ALIAS=0x400)
_SYNCHRONIZES = ops.Barrier | ops.SetEvent | ops.WaitEvent | ops.ResetEvent | ops.BeginRenderPass
_ALIGNMENT = 16  # what the lab's commands need of an offset


class _Bound(NamedTuple):
    start: int
    end: int
    resource: Resource


def _clusters(resources: list[Resource]) -> Iterator[list[_Bound]]:
    """Those whose ranges of one memory object overlap, directly or through others."""
    by_memory: defaultdict[int, list[_Bound]] = defaultdict(list)
    for resource in resources:
        if resource.memory:
            memory, offset = resource.memory
            by_memory[memory].append(_Bound(offset, offset + resource.bytes, resource))
    for placed in by_memory.values():
        cluster, end = list[_Bound](), 0
        for bound in sorted(placed, key=lambda bound: bound.start):
            if cluster and bound.start >= end:
                yield cluster
                cluster = []
            cluster.append(bound)
            end = max(end, bound.end)
        yield cluster


def _sharing(cluster: list[_Bound]) -> list[_Bound]:
    """Memory that passes from a destroyed resource to a new one is not shared."""
    alive: list[_Bound] = []
    found: dict[_Bound, None] = {}
    for bound in sorted(cluster, key=lambda bound: bound.resource.born):
        born = bound.resource.born
        alive = [other for other in alive if other.resource.died is None or other.resource.died > born]
        if met := [other for other in alive if other.start < bound.end and bound.start < other.end]:
            found |= dict.fromkeys((*met, bound))
        alive.append(bound)
    return list(found)


def _can_merge(group: list[_Bound]) -> bool:
    start = min(bound.start for bound in group)
    return len({bound.resource.is_concurrent for bound in group}) == 1 and all(
        not b.resource.is_image
        and b.end - start <= limits.BUFFER_BYTES
        and (b.start - start) % _ALIGNMENT == 0
        for b in group
    )


def _marked(steps: tuple[ops.Step, ...], marks: dict[str, str]) -> Iterator[ops.Step]:
    """What a step synchronizes is not in doubt, so `incomplete` goes to the work that follows it."""
    pending = False
    for step in steps:
        own = {marks[m.name] for m in mentions(step) if m.ref and m.name in marks}
        pending |= "incomplete" in own
        if "assumed" in own:
            yield step.but(assumed=True)
        elif pending and step.recorded and not isinstance(step, _SYNCHRONIZES):
            pending = False
            yield step.but(incomplete=True)
        else:
            yield step


def with_aliases(draft: Draft, steps: tuple[ops.Step, ...]) -> tuple[ops.Step, ...]:
    moved: dict[str, tuple[str, int]] = {}  # by buffer: the one that now holds it, and its offset there
    marked: dict[str, str] = {}  # by resource: the mark of the steps that name it
    for group in filter(None, map(_sharing, _clusters(list(draft.declared)))):
        names = [draft.declared[bound.resource].name for bound in group]
        if _can_merge(group) and len(draft.buffers) < limits.RESOURCES:
            start = min(bound.start for bound in group)
            size = max(b.start - start + draft.buffers[n].size for b, n in zip(group, names, strict=True))
            whole = draft.declare(printable("+".join(names[:4])), draft.buffers[names[0]].but(size=size))
            moved |= {name: (whole, b.start - start) for b, name in zip(group, names, strict=True)}
            draft.tell("Buffers that share memory are ranges of one buffer here.", whole)
            continue
        # Images that are made to alias share their layouts too.
        share_layouts = any(mask(b.resource.info.get("flags"), _IMAGE_FLAGS) & 0x400 for b in group)
        for name in names:
            marked[name] = "assumed" if share_layouts else "incomplete"
            draft.tell(
                "Resources that share memory are separate here, so hazards between them are not seen.", name
            )

    def rewritten(step: ops.Step) -> ops.Step:
        for keys, _, name, ref in list(mentions(step)):
            if ref and name in moved:
                whole, offset = moved[name]
                size = ref.size or draft.buffers[name].size - ref.offset
                step = with_value(step, keys, ref.but(name=whole, offset=ref.offset + offset, size=size))
        return step

    steps = tuple(map(rewritten, steps)) if moved else steps
    return tuple(_marked(steps, marked)) if marked else steps
