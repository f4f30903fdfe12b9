"""Pipeline barriers and events of a capture, legacy and sync2."""

from collections.abc import Callable
from functools import lru_cache

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.events import Events, api_of
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import span_of
from barrierlab.importers.capture.ownership import Ownership
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.records import (
    ASYMMETRIC_EVENT,
    BY_REGION,
    FEEDBACK_LOOP,
    USE_ALL_STAGES,
    VIEW_LOCAL,
    Json,
    Record,
    chain_types,
    chained,
    dependency_flags,
    each,
    mask,
)
from barrierlab.importers.naming import printable
from barrierlab.path import steps as ops
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout

_ORDER_NOTHING = "SAMPLE_LOCATIONS_INFO", "EXTERNAL_MEMORY_ACQUIRE_UNMODIFIED"  # in a barrier's pNext chain
_FLAGS = {
    "by_region": BY_REGION,
    "view_local": VIEW_LOCAL,
    "feedback_loop": FEEDBACK_LOOP,
    "all_stages": USE_ALL_STAGES,
}
_KNOWN_FLAGS = sum(_FLAGS.values()) | ASYMMETRIC_EVENT
_shared_entry = lru_cache(1 << 10)(Entry)


def _access_3(name: str) -> int:
    """VkAccessFlagBits3KHR has no bit so far."""
    return int("_NONE" not in name)


class Barriers:
    def __init__(self, draft: Draft, passes: Passes, guesses: Guesses) -> None:
        self._draft, self._passes, self._guesses = draft, passes, guesses
        self._ownership = Ownership(draft)
        self.events = Events(draft, self._entries, guesses)
        self.handlers: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(("vkCmdPipelineBarrier", "vkCmdPipelineBarrier2"), self._barrier),
            **self.events.handlers,
        }

    def _entries(self, info: Json) -> tuple[Entry, ...]:
        """Of a VkDependencyInfo, or of a legacy call's arguments, whose stages all its barriers share."""
        entries = []
        for key in ("pMemoryBarriers", "pBufferMemoryBarriers", "pImageMemoryBarriers"):
            for barrier in each(info.get(key)):
                self._check_chain(barrier)
                stages = barrier if "srcStageMask" in barrier else info
                masks = self._draft.masks(
                    stages["srcStageMask"],
                    barrier["srcAccessMask"],
                    stages["dstStageMask"],
                    barrier["dstAccessMask"],
                )
                entry = _shared_entry(**masks)
                entries.append(entry if key == "pMemoryBarriers" else self._on_resource(barrier, entry))
        self._check_chain(info)
        if dependency_flags(info) & ~_KNOWN_FLAGS:
            self._draft.guess("Dependency flags that the lab does not know are left out.")
        if not entries and "srcStageMask" in info:
            return (Entry(**self._draft.masks(info["srcStageMask"], 0, info["dstStageMask"], 0)),)
        return tuple(entries)

    def _check_chain(self, struct: Json) -> None:
        for type in chain_types(struct):
            more = chained(struct, type) if type.startswith("MEMORY_BARRIER_ACCESS_FLAGS_3") else None
            adds_nothing = more and not any(
                mask(more.get(f"{side}AccessMask3"), _access_3) for side in ("src", "dst")
            )
            if not adds_nothing and not type.startswith(_ORDER_NOTHING):
                self._draft.guess("Structures in a barrier's pNext chain are left out.", type)

    def _on_resource(self, barrier: Json, entry: Entry) -> Entry:
        """Where the resource is left out, the execution dependency stays: it is global."""
        draft, is_image = self._draft, "image" in barrier
        resource, ref = draft.resource(barrier["image" if is_image else "buffer"], is_image), None
        old = new = Layout.UNDEFINED
        if resource and is_image:
            old, new = (
                draft.old_layout(resource, draft.layout(barrier["oldLayout"])),
                draft.layout(barrier["newLayout"]),
            )
            part = barrier["subresourceRange"]
            ref = draft.image_ref(resource, resource.cells(part), old)
            if ref and old == new and barrier["oldLayout"] != barrier["newLayout"]:
                draft.guess("A transition is lost, as GENERAL stands in for its layouts.", ref.name)
        elif resource:
            ref = draft.buffer_ref(span_of(barrier))
        if resource is None or ref is None:
            draft.guess("A barrier on something that the path lacks keeps only its execution dependency.")
            return Entry(src_stage=entry.src_stage, dst_stage=entry.dst_stage)
        return self._ownership.entry(
            barrier, resource, entry.but(resource=ref, old_layout=old, new_layout=new)
        )

    def unknown(self, sentence: str, subject: str) -> None:
        """Marks the place of something that may synchronize. No barrier fits inside a pass."""
        if self._passes.is_open:
            self._passes.guess(sentence, subject)
        else:
            self._draft.guess(sentence, subject)
            self._draft.add(ops.Barrier(label=printable(subject), api="sync2"))

    def _barrier(self, command: Record) -> None:
        draft, info = self._draft, command.args.get("pDependencyInfo", command.args)
        entries, flags = self._entries(info), dependency_flags(info)
        set_flags = {field: True for field, bit in _FLAGS.items() if flags & bit}
        draft.add(ops.Barrier(barriers=entries, api=api_of(command)).but(**set_flags))
        self._guesses.barrier(entries)
