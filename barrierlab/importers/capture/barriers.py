"""Pipeline barriers and events of a capture, legacy and sync2."""

from collections.abc import Callable
from functools import lru_cache

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import span_of
from barrierlab.importers.capture.ownership import Ownership
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.records import (
    ASYMMETRIC_EVENT,
    BY_REGION,
    IGNORED,
    USE_ALL_STAGES,
    Json,
    Record,
    chain_types,
    dependency_flags,
    each,
    number,
)
from barrierlab.importers.naming import printable
from barrierlab.path import steps as ops
from barrierlab.path.fields import Api
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout, Stage

# With these, a barrier may stand inside dynamic rendering.
_LOCAL_READ = {"VK_KHR_dynamic_rendering_local_read", "VK_EXT_shader_tile_image"}
_ORDER_NOTHING = {"SAMPLE_LOCATIONS_INFO"}  # of the structures in a barrier's pNext chain
_shared_entry = lru_cache(1 << 10)(Entry)


def _api(command: Record) -> Api:
    return "sync2" if command.name.endswith("2") else "legacy"


class Barriers:
    def __init__(self, draft: Draft, passes: Passes, guesses: Guesses) -> None:
        self._draft, self._passes, self._guesses = draft, passes, guesses
        self._ownership = Ownership(draft)
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._sets: dict[int, tuple[int, Json]] = {}  # by event: the step's index, and its dependency info
        self._waited: set[int] = set()  # the indices of the sets that have their barriers from a wait
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdWaitEvents": self._wait_legacy,
            "vkCmdWaitEvents2": self._wait,
        }
        for name, handler in (
            ("PipelineBarrier", self._barrier),
            ("SetEvent", self._set),
            ("ResetEvent", self._reset),
        ):
            self.handlers |= {f"vkCmd{name}": handler, f"vkCmd{name}2": handler}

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
        flags = dependency_flags(info) & ~BY_REGION
        if flags & ~USE_ALL_STAGES or (flags and any(entry.src_queue for entry in entries)):
            self._draft.guess("Dependency flags other than BY_REGION are left out.")
        if not entries and "srcStageMask" in info:
            return (Entry(**self._draft.masks(info["srcStageMask"], 0, info["dstStageMask"], 0)),)
        return tuple(entries)

    def _check_chain(self, struct: Json) -> None:
        for type in chain_types(struct):
            if type not in _ORDER_NOTHING:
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
            slices = number(part["baseArrayLayer"]), number(part["layerCount"])
            if ref and resource.extent()[2] > 1 and slices not in ((0, 1), (0, IGNORED)):
                draft.guess("A barrier on slices of a 3D image is one on all of them here.", ref.name)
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
        if self._passes.is_dynamic and (draft.objects.extensions & _LOCAL_READ or draft.objects.is_1_4):
            self._passes.guess("Barriers inside dynamic rendering are left out: the lab has no local read.")
            return
        entries = self._entries(info)
        by_region = bool(dependency_flags(info) & BY_REGION)
        draft.add(ops.Barrier(barriers=entries, by_region=by_region, api=_api(command)))
        self._guesses.barrier(entries)

    def _event(self, handle: int) -> str:
        if handle not in self._names:
            self._names[handle] = self._draft.name(handle, "event", self._taken)
            self._taken.add(self._names[handle])
        return self._names[handle]

    def host_reset(self, call: Record) -> None:
        """A path's events are never reset by its host, so from here on it is another one."""
        self._names.pop(number(call.args["event"]), None)
        self._sets.pop(number(call.args["event"]), None)

    def host_look(self, call: Record) -> None:
        """The host finds an event set, and so knows that the commands before the set are done."""
        if (handle := number(call.args["event"])) in self._sets:
            self._draft.assume(self._sets[handle][0])
            self._draft.guess("The host's waits for events are left out.", self._event(handle))
            self._draft.host_call(call.name)

    def _set(self, command: Record) -> None:
        args, handle = command.args, number(command.args["event"])
        info = args.get("pDependencyInfo")
        entries = self._entries(info) if info else (Entry(src_stage=self._draft.stages(args["stageMask"])),)
        index = self._draft.add(ops.SetEvent(event=self._event(handle), barriers=entries, api=_api(command)))
        self._sets.setdefault(handle, (index, info))

    def _reset(self, command: Record) -> None:
        handle, stage = number(command.args["event"]), self._draft.stages(command.args["stageMask"])
        self._draft.add(ops.ResetEvent(event=self._event(handle), stage=stage, api=_api(command)))
        self._sets.pop(handle, None)

    def _as_barrier(self, command: Record, entries: tuple[Entry, ...], why: str) -> None:
        self._draft.guess(f"A wait for an event {why} is a pipeline barrier here, which waits for more.")
        self._draft.add(ops.Barrier(barriers=entries, api=_api(command)))
        self._guesses.barrier(entries)

    def _give_to_set(self, index: int, entries: tuple[Entry, ...], marks: dict[str, bool]) -> None:
        """In a path, barriers belong to the set. A legacy wait and an asymmetric one carry them."""
        step = self._draft.steps[index]
        assert step
        self._draft.steps[index] = step.but(barriers=entries, **marks)
        self._waited.add(index)

    def _wait(self, command: Record) -> None:
        draft = self._draft
        for event, info in zip(
            each(command.args["pEvents"]), each(command.args["pDependencyInfos"]), strict=True
        ):
            if number(event) not in self._sets:
                self._as_barrier(command, self._entries(info), "that the host or an earlier frame sets")
                continue
            index, given = self._sets[number(event)]
            step = draft.steps[index]
            assert isinstance(step, ops.SetEvent)
            entries, marks = step.barriers, {}
            if given is None or dependency_flags(given) & ASYMMETRIC_EVENT:
                entries = self._entries(info)
                if index in self._waited and entries != step.barriers:
                    self._as_barrier(command, entries, "that is waited for twice, with other barriers,")
                    continue
                marks = draft.take_marks()
                self._give_to_set(index, entries, marks)
            elif given != info:
                draft.guess(
                    "A wait names other barriers than its event's set, which is invalid. Those of the "
                    "set are used.",
                    step.event,
                )
            draft.add(ops.WaitEvent(event=step.event, api="sync2", assumed=step.assumed).but(**marks))
            self._guesses.barrier(entries)

    def _wait_legacy(self, command: Record) -> None:
        draft, entries = self._draft, self._entries(command.args)
        handles = [number(event) for event in each(command.args["pEvents"])]
        if not handles or any(handle not in self._sets for handle in handles):
            self._as_barrier(command, entries, "that the host or an earlier frame sets")
            return
        indices = sorted({self._sets[handle][0] for handle in handles})
        sets = [step for index in indices if isinstance(step := draft.steps[index], ops.SetEvent)]
        if self._waited.intersection(indices) and sets[-1].barriers != entries:
            self._as_barrier(command, entries, "that is waited for twice, with other barriers,")
            return
        set_at = Stage(0)
        for step in sets:
            set_at |= step.barriers[0].src_stage if step.barriers else Stage.NONE
        if len(sets) > 1 or set_at != entries[0].src_stage:
            draft.guess(
                "A legacy wait's source stages differ from those of a set. Here the set has the wait's.",
                sets[-1].event,
            )
        marks = draft.take_marks()
        for index, step in zip(indices, sets, strict=True):
            kept = (
                entries
                if index == indices[-1]
                else (
                    Entry(
                        src_stage=step.barriers[0].src_stage if step.barriers else Stage.NONE,
                        dst_stage=entries[0].dst_stage,
                    ),
                )
            )
            self._give_to_set(index, kept, marks)
            draft.add(ops.WaitEvent(event=step.event, api="legacy").but(**marks))
        self._guesses.barrier(entries)
