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
_POLL_NS = 1_000_000_000  # a program that waits no longer than this may well carry on after a timeout
# After these, the host or another program may know that some work is done.
_MAY_WAIT = (
    "vkWaitForPresent",
    "vkWaitForPresent2",
    "vkReleaseSwapchainImages",
    "vkGetFenceFd",
    "vkGetFenceWin32Handle",
)
_LEFT_OUT = "Calls of the host that a path cannot make are left out."
_ANY = "A wait for any one of several fences or values counts as a wait for them all."


def _is_poll(call: Record) -> bool:
    return number(call.args.get("timeout", 0 if call.name.startswith("vkGet") else 1 << 63)) <= _POLL_NS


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
        self._fence_names: set[str] = set()
        self.swapchain = Swapchain(draft, self.semaphores, self._fence_names)
        self._draft, self._commands = draft, commands
        self._fences: dict[int, int] = {}  # by each that is not yet waited for: its submit's index
        self._signallers: dict[int, int] = {}  # by semaphore: the index of the last submit that signals it
        self._present_fences: dict[int, list[int]] = {}  # the submits that each one's present waits for
        self._devices: set[int] = set()  # those that the chosen frames submit to
        self._reached: dict[int, int] = {}  # the timeline values that the host has waited for
        self._polled: dict[int, int] = {}  # and those that it has only happened to see
        self.handlers: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(("vkQueueSubmit", "vkQueueSubmit2", "vkQueueBindSparse"), self._submit),
            **dict.fromkeys(("vkAcquireNextImage", "vkAcquireNextImage2"), self._acquire),
            **dict.fromkeys(("vkWaitForFences", "vkGetFenceStatus"), self._wait_for_fences),
            **dict.fromkeys(("vkWaitSemaphores", "vkGetSemaphoreCounterValue"), self._wait_for_values),
            **dict.fromkeys(("vkQueueWaitIdle", "vkDeviceWaitIdle"), self._wait_idle),
            **dict.fromkeys(("vkQueueBeginDebugUtilsLabel", "vkQueueEndDebugUtilsLabel"), self._label),
            **{
                f"vk{verb}Semaphore{as_}": self._share
                for verb in ("Import", "Get")
                for as_ in ("Fd", "Win32Handle")
            },
            **dict.fromkeys(_MAY_WAIT, self._may_wait),
            "vkBuildAccelerationStructures": self._access_unseen,
            "vkResetFences": self._reset_fences,
            **commands.barriers.events.host_handlers,
            "vkQueuePresent": self._present,
            "vkSignalSemaphore": self._signal,
        }

    def _access_unseen(self, call: Record) -> None:
        if self._draft.steps:
            self._draft.unseen(_LEFT_OUT, call.name)
            self._draft.stand_in(call.name)
            self._draft.host_call(call.name)

    def _may_wait(self, call: Record) -> None:
        if self._draft.steps:
            self._draft.guess(_LEFT_OUT, call.name)
            self._draft.host_call(call.name)

    def _share(self, call: Record) -> None:
        info = next(value for value in call.args.values() if isinstance(value, dict) and "semaphore" in value)
        self.semaphores.share(number(info["semaphore"]))
        if call.name.startswith("vkGet"):
            self._may_wait(call)
        else:
            self.semaphores.signal_outside(number(info["semaphore"]))

    def _acquire(self, call: Record) -> None:
        self.swapchain.acquire(call, self.is_chosen)

    def _present(self, call: Record) -> None:
        info = call.args["pPresentInfo"]
        submits = [self._signallers.pop(number(handle), None) for handle in each(info["pWaitSemaphores"])]
        for fence in each((chained(info, "SWAPCHAIN_PRESENT_FENCE_INFO") or {}).get("pFences")):
            self._present_fences[number(fence)] = [index for index in submits if index is not None]
        self.swapchain.present(call, self.is_chosen)

    def _on_queue(self, call: Record) -> None:
        draft, handle = self._draft, number(call.args["queue"])
        draft.queue, draft.family = draft.queue_name(handle), draft.objects.queues.get(handle, 0)
        self._devices.add(draft.objects.devices.get(handle, 0))

    def _label(self, call: Record) -> None:
        if self.is_chosen:
            self._on_queue(call)
            self._commands.label(call)
            self._draft.label = ""

    def _skip(self, batch: Json) -> None:
        self._draft.from_the_start = False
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
            for handle in command_buffers(batch):
                self._commands.execute(handle)
            waits = [
                semaphores.wait(use.handle, draft.stages(use.stage), use.value)
                for use in _uses(batch, "Wait")
            ]
            signals = [
                semaphores.signal(use.handle, draft.stages(use.stage), use.value)
                for use in _uses(batch, "Signal")
            ]
            if is_sparse:
                draft.guess("A sparse bind is imported as an empty submit. What it binds is left out.")
            step = ops.Submit(queue=draft.queue, api="sync2" if call.name.endswith("2") else "legacy")
            index = draft.add(step.but(wait=tuple(waits), signal=tuple(signals)))
            self._signallers |= {use.handle: index for use in _uses(batch, "Signal")}
        if fence := number(call.args["fence"]):
            self._fences[fence] = index

    def _reset_fences(self, call: Record) -> None:
        for handle in each(call.args["pFences"]):
            self._fences.pop(number(handle), None)
            self._present_fences.pop(number(handle), None)
            self.swapchain.fence_reset(number(handle))

    def _wait_for_submit(self, index: int, fence: int, is_poll: bool, is_any: bool) -> None:
        draft, submit = self._draft, self._draft.steps[index]
        assert isinstance(submit, ops.Submit)
        if submit.fence and (is_poll or is_any):  # it tells the host nothing new
            return
        name = submit.fence or draft.name(fence, "fence", self._fence_names)
        self._fence_names.add(name)
        draft.steps[index] = submit.but(fence=name)
        if is_any:
            draft.guess(_ANY)
        draft.add(ops.HostWait(fence=name, poll=is_poll))

    def _wait_for_present(self, index: int, fence: int, is_any: bool) -> None:
        """A present's fence follows the signals that the present waits for. No advice rests on that."""
        submit = self._draft.steps[index]
        assert isinstance(submit, ops.Submit)
        if not submit.fence and any(use.stage != Stage.ALL_COMMANDS for use in submit.signal):
            self._draft.guess(
                "A wait for a present's fence is imported as a wait for the whole submit before it."
            )
        self._wait_for_submit(index, fence, True, is_any)

    def _wait_for_fences(self, call: Record) -> None:
        """A fence that was only polled keeps its submit, so that a later wait for it counts."""
        args = call.args
        handles = [number(handle) for handle in each(args.get("pFences", [args.get("fence")]))]
        is_any, is_poll = len(handles) > 1 and not args["waitAll"], _is_poll(call)
        is_sure = not is_any and not is_poll
        for handle in handles:
            self.swapchain.fence_waited(handle, is_poll, is_any)
            for index in self._present_fences.get(handle, ()):
                self._wait_for_present(index, handle, is_any)
            if handle in self._fences:
                index = self._fences.pop(handle) if is_sure else self._fences[handle]
                self._wait_for_submit(index, handle, is_poll, is_any)

    def _wait_for_values(self, call: Record) -> None:
        args = call.args
        info = args.get("pWaitInfo") or {"pSemaphores": [args["semaphore"]], "pValues": [args["pValue"]]}
        pairs = [
            (number(h), number(v))
            for h, v in zip(each(info["pSemaphores"]), each(info["pValues"]), strict=True)
        ]
        draft, is_poll = self._draft, _is_poll(call)
        is_any = len(pairs) > 1 and bool(mask(info.get("flags"), _WAIT))
        seen = self._polled if is_any or is_poll else self._reached
        for handle, value in pairs if self.is_chosen else ():
            known = (
                draft.objects.timelines.get(handle, value),
                self._reached.get(handle, 0),
                seen.get(handle, 0),
            )
            if value > max(known):
                seen[handle] = value
                if is_any:
                    draft.guess(_ANY)
                draft.add(ops.HostWait(semaphore=self.semaphores.name(handle), poll=is_poll).but(value=value))

    def _signal(self, call: Record) -> None:
        handle, value = (number(call.args["pSignalInfo"][key]) for key in ("semaphore", "value"))
        if self.is_chosen:
            self.semaphores.signal_by_host(handle, value)
        else:
            self.semaphores.signal_outside(handle, value)

    def _wait_idle(self, call: Record) -> None:
        draft = self._draft
        if self.is_chosen and draft.steps:
            queue = draft.queue_name(number(call.args["queue"])) if "queue" in call.args else None
            if queue is None and len(self._devices) > 1:
                draft.guess(
                    "The queues of several devices are imported as those of one device, and are all "
                    "waited for."
                )
            draft.add(ops.WaitIdle(queue=queue))
