"""What the captured program's host does: submits, and its waits for them."""

from collections.abc import Callable
from typing import NamedTuple

from barrierlab.importers.capture.commands import Commands
from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.frames import command_buffers
from barrierlab.importers.capture.records import Json, Record, bits_named, chained, each, mask, number
from barrierlab.importers.capture.semaphores import Semaphores
from barrierlab.importers.capture.swapchain import Swapchain
from barrierlab.path import steps as ops
from barrierlab.spec.tables import Stage

_WAIT = bits_named(ANY=1)
_UNSEEN = (
    "vkCopyMemoryToImage",
    "vkCopyImageToMemory",
    "vkCopyImageToImage",
    "vkTransitionImageLayout",
    "vkBuildAccelerationStructures",
    "vkReleaseSwapchainImages",
    "vkWaitForPresent",
    "vkSetEvent",
    "vkGetEventStatus",
)
_ANY = "A wait for any one of several fences or values counts as a wait for them all."


class _Use(NamedTuple):
    handle: int
    stage: Json
    value: int


def _uses(batch: Json, side: str) -> list[_Use]:
    """`side` is "Wait" or "Signal"."""
    if f"p{side}SemaphoreInfos" in batch:
        return [
            _Use(number(i["semaphore"]), i["stageMask"], number(i["value"]))
            for i in each(batch[f"p{side}SemaphoreInfos"])
        ]
    handles = each(batch.get(f"p{side}Semaphores"))
    stages = each(batch.get("pWaitDstStageMask")) if side == "Wait" else []
    values = each((chained(batch, "TIMELINE_SEMAPHORE_SUBMIT_INFO") or {}).get(f"p{side}SemaphoreValues"))
    return [
        _Use(
            number(handle),
            stages[n] if stages else int(Stage.ALL_COMMANDS),
            number(values[n]) if n < len(values) else 0,
        )
        for n, handle in enumerate(handles)
    ]


class Host:
    def __init__(self, draft: Draft, commands: Commands) -> None:
        self.is_chosen = False  # whether the calls are those of the chosen frames
        self.semaphores = Semaphores(draft)
        self.swapchain = Swapchain(draft, self.semaphores)
        self._draft, self._commands = draft, commands
        self._fences: dict[int, int] = {}  # by each that is not yet waited for: its submit's index
        self._fence_names: set[str] = set()
        self._reached: dict[int, int] = {}  # the timeline values that the host has seen
        self.handlers: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(("vkQueueSubmit", "vkQueueSubmit2", "vkQueueBindSparse"), self._submit),
            **dict.fromkeys(("vkAcquireNextImage", "vkAcquireNextImage2"), self._acquire),
            **dict.fromkeys(("vkWaitForFences", "vkGetFenceStatus"), self._wait_for_fences),
            **dict.fromkeys(("vkWaitSemaphores", "vkGetSemaphoreCounterValue"), self._wait_for_values),
            **dict.fromkeys(("vkQueueWaitIdle", "vkDeviceWaitIdle"), self._wait_idle),
            **dict.fromkeys(("vkQueueBeginDebugUtilsLabel", "vkQueueEndDebugUtilsLabel"), self._label),
            **dict.fromkeys(("vkImportSemaphoreFd", "vkImportSemaphoreWin32Handle"), self._import),
            **dict.fromkeys(_UNSEEN, self._unseen),
            "vkQueuePresent": self._present,
            "vkSignalSemaphore": self._signal,
            "vkResetEvent": commands.barriers.host_reset,
        }

    def _unseen(self, call: Record) -> None:
        if self.is_chosen:
            self._draft.tell("Calls of the host that a path cannot make are left out.", call.name)

    def _import(self, call: Record) -> None:
        info = next(value for key, value in call.args.items() if key.startswith("pImport"))
        self.semaphores.signal_outside(number(info["semaphore"]))
        self._unseen(call)

    def _acquire(self, call: Record) -> None:
        self.swapchain.acquire(call, self.is_chosen)

    def _present(self, call: Record) -> None:
        self.swapchain.present(call, self.is_chosen)

    def _on_queue(self, call: Record) -> None:
        draft, handle = self._draft, number(call.args["queue"])
        draft.queue, draft.family = draft.queue_name(handle), draft.objects.queues.get(handle, 0)

    def _label(self, call: Record) -> None:
        if self.is_chosen:
            self._on_queue(call)
            self._commands.label(call)
            self._draft.label = ""

    def _skip(self, batch: Json) -> None:
        self._commands.barriers.from_the_start = False
        for use in _uses(batch, "Wait"):
            self.semaphores.wait_outside(use.handle)
        for handle in command_buffers(batch):
            self._commands.skip(handle)
        for use in _uses(batch, "Signal"):
            self.semaphores.signal_outside(use.handle, use.value)

    def _submit(self, call: Record) -> None:
        """Each batch is a submit of its own, and the call's fence goes with the last."""
        draft, semaphores, is_sparse = self._draft, self.semaphores, call.name == "vkQueueBindSparse"
        batches = each(call.args["pBindInfo" if is_sparse else "pSubmits"])
        if not self.is_chosen:
            for batch in batches:
                self._skip(batch)
            return
        self._on_queue(call)
        for batch in batches or [{}]:
            waits = [
                semaphores.wait(use.handle, draft.stages(use.stage), use.value)
                for use in _uses(batch, "Wait")
            ]
            draft.barriers += bool(waits)
            for handle in command_buffers(batch):
                self._commands.execute(handle)
            signals = [
                semaphores.signal(use.handle, draft.stages(use.stage), use.value)
                for use in _uses(batch, "Signal")
            ]
            if is_sparse:
                draft.doubt("A sparse bind is an empty submit here. What it binds is left out.")
            step = ops.Submit(queue=draft.queue, api="sync2" if call.name.endswith("2") else "legacy")
            index = draft.add(step.but(wait=tuple(filter(None, waits)), signal=tuple(signals)))
        if fence := number(call.args["fence"]):
            self._fences[fence] = index

    def _wait_for_fences(self, call: Record) -> None:
        draft, args = self._draft, call.args
        handles = [number(handle) for handle in each(args.get("pFences", [args.get("fence")]))]
        for handle in handles:
            self.swapchain.fence_waited(handle)
            if (index := self._fences.pop(handle, None)) is not None and (submit := draft.steps[index]):
                if len(handles) > 1 and not args["waitAll"]:
                    draft.doubt(_ANY)
                name = draft.name(handle, "fence", self._fence_names)
                self._fence_names.add(name)
                draft.steps[index] = submit.but(fence=name)
                self._add_wait(ops.HostWait(fence=name))

    def _wait_for_values(self, call: Record) -> None:
        args = call.args
        info = args.get("pWaitInfo") or {"pSemaphores": [args["semaphore"]], "pValues": [args["pValue"]]}
        pairs = [
            (number(h), number(v))
            for h, v in zip(each(info["pSemaphores"]), each(info["pValues"]), strict=True)
        ]
        for handle, value in pairs if self.is_chosen else ():
            if (
                value > self._reached.get(handle, 0)
                and handle in self._draft.objects.timelines
                and (use := self.semaphores.wait(handle, value=value))
            ):
                self._reached[handle] = value
                if len(pairs) > 1 and mask(info.get("flags"), _WAIT):
                    self._draft.doubt(_ANY)
                self._add_wait(ops.HostWait(semaphore=use.semaphore).but(value=value))

    def _signal(self, call: Record) -> None:
        handle, value = (number(call.args["pSignalInfo"][key]) for key in ("semaphore", "value"))
        if self.is_chosen:
            self.semaphores.signal_by_host(handle, value)
        else:
            self.semaphores.signal_outside(handle, value)

    def _wait_idle(self, call: Record) -> None:
        if self.is_chosen and self._draft.steps:
            queue = self._draft.queue_name(number(call.args["queue"])) if "queue" in call.args else None
            self._add_wait(ops.WaitIdle(queue=queue))

    def _add_wait(self, step: ops.Step) -> None:
        self._draft.add(step)
        self._draft.barriers += 1
