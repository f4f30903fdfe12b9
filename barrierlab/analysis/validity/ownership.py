"""Which barrier entries transfer queue family ownership. See #synchronization-queue-transfers."""

from enum import StrEnum

from barrierlab.path.model import Path
from barrierlab.path.parts import Entry


class Half(StrEnum):
    RELEASE = "release"
    ACQUIRE = "acquire"
    NEITHER = "neither"  # recorded on a third family, which is invalid


def half_of(path: Path, entry: Entry, queue: str) -> Half | None:
    """None for a plain barrier, as an entry is between queues of one family or on a concurrent resource."""
    if not (entry.resource and entry.src_queue and entry.dst_queue):
        return None
    src, dst = path.family(entry.src_queue), path.family(entry.dst_queue)
    if src == dst or path.resource(entry.resource.name).sharing == "concurrent":
        return None
    return {src: Half.RELEASE, dst: Half.ACQUIRE}.get(path.family(queue), Half.NEITHER)
