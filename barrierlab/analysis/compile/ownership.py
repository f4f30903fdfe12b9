"""Which barrier entries transfer queue family ownership. See #synchronization-queue-transfers."""

from enum import StrEnum
from operator import attrgetter

from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.path.steps import Barrier, Step

_SOURCE_QUEUE = attrgetter("src_queue")


class Half(StrEnum):
    RELEASE = "release"
    ACQUIRE = "acquire"
    NEITHER = "neither"  # recorded on a third family, which is invalid


def has_other_families(path: Path) -> bool:
    return any(path.family_id(name) != "graphics" for name in path.queues)


def _names_queues(step: Step) -> bool:
    return any(map(_SOURCE_QUEUE, step.__dict__["barriers"]))


def barriers_naming_queues(path: Path) -> list[Step]:
    return path.steps_where(_names_queues, Barrier)


def crosses_outside(path: Path, entry: Entry) -> bool:
    """Whether the other half of a transfer is another API's or device's, and so is not in the path."""
    return path.is_outside(entry.src_queue) or path.is_outside(entry.dst_queue)


def half_of(path: Path, entry: Entry, queue: str) -> Half | None:
    """None for a plain barrier: between queues of one family, or of one device on a concurrent resource."""
    if not (entry.resource and entry.src_queue and entry.dst_queue):
        return None
    src, dst = path.family_id(entry.src_queue), path.family_id(entry.dst_queue)
    is_shared = path.resource(entry.resource.name).sharing == "concurrent"
    if src == dst or (is_shared and not crosses_outside(path, entry)):
        return None
    return {src: Half.RELEASE, dst: Half.ACQUIRE}.get(path.family_id(queue), Half.NEITHER)
