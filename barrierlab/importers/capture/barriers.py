"""Pipeline barriers and events of a capture, legacy and sync2."""

from collections import Counter
from collections.abc import Callable

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.objects import Resource, span_of
from barrierlab.importers.capture.passes import Passes
from barrierlab.importers.capture.records import IGNORED, Json, Record, by_region, each, number
from barrierlab.path import steps as ops
from barrierlab.path.fields import Api
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Layout, Stage

# With these, a barrier may stand inside dynamic rendering.
_LOCAL_READ = {"VK_KHR_dynamic_rendering_local_read", "VK_EXT_shader_tile_image"}


def _api(command: Record) -> Api:
    return "sync2" if command.name.endswith("2") else "legacy"


class Barriers:
    def __init__(self, draft: Draft, passes: Passes, guesses: Guesses) -> None:
        self.from_the_start = True  # no work of the program comes before the chosen frames
        self._draft, self._passes, self._guesses = draft, passes, guesses
        self._releases: Counter[tuple[Resource, int, int]] = Counter()
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._sets: dict[int, tuple[int, Json]] = {}  # by event: the step's index, and its dependency info
        self._waited: set[int] = set()  # the indices of legacy sets that have their barriers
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
                stages = barrier if "srcStageMask" in barrier else info
                masks = self._draft.masks(
                    stages["srcStageMask"],
                    barrier["srcAccessMask"],
                    stages["dstStageMask"],
                    barrier["dstAccessMask"],
                )
                entries.append(
                    Entry(**masks) if key == "pMemoryBarriers" else self._on_resource(barrier, Entry(**masks))
                )
        if not entries and "srcStageMask" in info:
            return (Entry(**self._draft.masks(info["srcStageMask"], 0, info["dstStageMask"], 0)),)
        return tuple(entries)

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
            ref = draft.image_ref(resource, resource.cells(barrier["subresourceRange"]), old)
        elif resource:
            ref = draft.buffer_ref(span_of(barrier))
        if resource is None or ref is None:
            return Entry(src_stage=entry.src_stage, dst_stage=entry.dst_stage)
        return self._with_owners(barrier, resource, entry.but(resource=ref, old_layout=old, new_layout=new))

    def _with_owners(self, barrier: Json, resource: Resource, entry: Entry) -> Entry:
        draft = self._draft
        src, dst = (
            number(barrier.get(key, IGNORED)) for key in ("srcQueueFamilyIndex", "dstQueueFamilyIndex")
        )
        if src == dst or IGNORED in (src, dst) or resource.is_concurrent:
            return entry
        assert entry.resource
        name, acquires = entry.resource.name, dst == draft.family
        queues = draft.queue_of_family(src), draft.queue_of_family(dst)
        if None in queues:
            draft.tell(
                "A transfer of ownership to or from outside the program is a plain barrier here.", name
            )
            return entry
        # Both halves name the transition, but it happens once.
        plain = entry.but(old_layout=entry.new_layout) if acquires else entry
        if draft.objects.family_kind(src) == draft.objects.family_kind(dst):
            draft.tell(
                "A transfer of ownership between two families of one kind is a plain barrier here.", name
            )
            return plain
        if acquires and not self._releases[resource, src, dst] and not self.from_the_start:
            draft.tell(
                "An acquire of ownership whose release precedes the chosen frames is a plain barrier.", name
            )
            return plain if not resource.is_older or resource.layouts or resource.restored else entry
        self._releases[resource, src, dst] += -1 if acquires else 1
        return entry.but(src_queue=queues[0], dst_queue=queues[1])

    def _took_effect(self, entries: tuple[Entry, ...]) -> None:
        self._draft.barriers += 1
        self._guesses.barrier(entries)

    def _barrier(self, command: Record) -> None:
        draft, info = self._draft, command.args.get("pDependencyInfo", command.args)
        if self._passes.is_dynamic and (draft.objects.extensions & _LOCAL_READ or draft.objects.is_1_4):
            draft.tell("Barriers inside dynamic rendering are left out: the lab has no local read.")
            return
        entries = self._entries(info)
        draft.add(ops.Barrier(barriers=entries, by_region=by_region(info), api=_api(command)))
        self._took_effect(entries)

    def _event(self, handle: int) -> str:
        if handle not in self._names:
            self._names[handle] = self._draft.name(handle, "event", self._taken)
            self._taken.add(self._names[handle])
        return self._names[handle]

    def host_reset(self, call: Record) -> None:
        """A path's events are never reset by its host, so from here on it is another one."""
        self._names.pop(number(call.args["event"]), None)
        self._sets.pop(number(call.args["event"]), None)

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
        self._draft.doubt(f"A wait for an event {why} is a pipeline barrier here, which waits for more.")
        self._draft.add(ops.Barrier(barriers=entries, api=_api(command)))
        self._took_effect(entries)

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
            if given is None:
                step = draft.steps[index] = step.but(barriers=self._entries(info))
            elif given != info:
                draft.doubt(
                    "A wait names other barriers than its event's set, which is invalid. Those of the "
                    "set are used.",
                    step.event,
                )
            draft.add(ops.WaitEvent(event=step.event, api="sync2"))
            self._took_effect(step.barriers)

    def _wait_legacy(self, command: Record) -> None:
        """A legacy wait carries the barriers. In a path they belong to the set, so they are put there."""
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
            draft.doubt(
                "A legacy wait's source stages differ from those of a set. Here the set has the wait's.",
                sets[-1].event,
            )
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
            draft.steps[index] = step.but(barriers=kept)
            draft.add(ops.WaitEvent(event=step.event, api="legacy"))
        self._waited.update(indices)
        self._took_effect(entries)
