"""Transfers of queue family ownership in a capture's barriers."""

from collections import Counter

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import IGNORED, Json, number
from barrierlab.path.parts import Entry, Masks, Ref
from barrierlab.spec.tables import Access, Stage

_OUTSIDE = {
    IGNORED - 1: "external",
    IGNORED - 2: "foreign",
}  # VK_QUEUE_FAMILY_EXTERNAL and VK_QUEUE_FAMILY_FOREIGN_EXT
_ONE_IGNORED = (
    "Invalid usage: of a barrier's two queue families, only {}QueueFamilyIndex is IGNORED, which an "
    "exclusive resource does not allow (VUID {}). What it does is a guess. Ignore both, or name both."
)


def _without_transfer(entry: Entry, acquires: bool) -> Entry:
    """The masks that a transfer ignores may hold anything. A plain barrier needs valid ones."""
    if acquires:
        return entry.but(src_stage=Stage.ALL_COMMANDS, src_access=Access.NONE)
    return entry.but(dst_stage=Stage.ALL_COMMANDS, dst_access=Access.NONE)


class Ownership:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._releases: Counter[tuple[Ref, int, int]] = Counter()  # those that await their acquire

    def entry(self, barrier: Json, resource: Resource, entry: Entry) -> Entry:
        draft = self._draft
        src, dst = (
            number(barrier.get(key, IGNORED)) for key in ("srcQueueFamilyIndex", "dstQueueFamilyIndex")
        )
        if src == dst:
            return entry
        assert entry.resource
        name, acquires = entry.resource.name, dst == draft.family
        if IGNORED in (src, dst) and not resource.is_concurrent:
            rules = ("09117", "09118") if resource.is_image else ("09095", "09096")
            side = "dst" if dst == IGNORED else "src"
            draft.guess(_ONE_IGNORED.format(side, rules[dst == IGNORED]), name)
        if src in _OUTSIDE or dst in _OUTSIDE:
            # For a concurrent resource the own side may be ignored.
            ends = [_OUTSIDE.get(f) or draft.queue_of_family(f) or draft.queue for f in (src, dst)]
            return entry.but(src_queue=ends[0], dst_queue=ends[1])
        if resource.is_concurrent or IGNORED in (src, dst):
            return entry
        queues = draft.queue_of_family(src), draft.queue_of_family(dst)
        # Both halves name the transition, but it happens once.
        done = entry.but(old_layout=entry.new_layout) if acquires else entry
        key = entry.resource, src, dst
        is_early = acquires and key not in self._releases and not draft.from_the_start
        if None in queues or (is_early and resource.swapchain):
            draft.guess(
                "A transfer of ownership whose other half the capture lacks is imported as a plain barrier.",
                name,
            )
            return _without_transfer(done, acquires)
        if is_early:
            draft.tell("A release of ownership that precedes the chosen frames is made in `setup`.", name)
            has_layouts = not resource.is_older or resource.layouts or resource.restored
            entry = (done if has_layouts else entry).but(src_queue=queues[0], dst_queue=queues[1])
            draft.early_releases.append(entry.but(**vars(Masks())))
            self._releases[key] = 0
            return entry
        self._releases[key] += -1 if acquires else 1
        return entry.but(src_queue=queues[0], dst_queue=queues[1])
