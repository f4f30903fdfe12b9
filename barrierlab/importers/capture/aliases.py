"""Gives a `memory` to the resources that overlap another while both exist.

Memory that passes from a destroyed resource to a new one is not shared: the host has waited in between.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import bits_named, mask

_IMAGE_FLAGS = bits_named(ALIAS=0x400)


def _groups(resources: Iterable[Resource]) -> Iterator[list[Resource]]:
    """Those that overlap while they exist, directly or through others."""
    placed = sorted(((r.memory, r) for r in resources if r.memory), key=lambda item: item[0])
    met: defaultdict[Resource, list[Resource]] = defaultdict(list)
    open: list[tuple[tuple[int, int], Resource]] = []  # each with its memory and its end there
    for (memory, start), resource in placed:
        open = [(end, other) for end, other in open if end > (memory, start)]
        for _, other in open:
            if other.existed_with(resource):
                met[resource].append(other)
                met[other].append(resource)
        open.append(((memory, start + resource.bytes), resource))
    while met:
        group = [next(iter(met))]
        for resource in group:
            group += met.pop(resource, ())
        yield list(dict.fromkeys(group))


def place_in_memory(draft: Draft) -> None:
    memories: set[str] = set()
    for group in _groups(resource for resource in draft.declared if not resource.swapchain):
        places = [resource.memory for resource in group if resource.memory]
        memory = draft.name(places[0][0], "memory", memories)
        memories.add(memory)
        for resource, (_, offset) in zip(group, places, strict=True):
            name = draft.declared[resource].name
            if resource.is_image:
                draft.images[name] = draft.images[name].but(
                    memory=memory,
                    memory_offset=offset,
                    memory_size=resource.needs or None,
                    alias=bool(mask(resource.info.get("flags"), _IMAGE_FLAGS) & 0x400),
                )
            else:
                draft.buffers[name] = draft.buffers[name].but(memory=memory, memory_offset=offset)
