"""Lowers what the host does between command buffers: submits, waits, acquire, present and mapped access."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.stream import Placed
from barrierlab.lowering import swapchains
from barrierlab.lowering.objects import Objects, queue_handle
from barrierlab.lowering.values import (
    DEVICE,
    FOREVER,
    Array,
    Call,
    Handle,
    Legacy,
    Struct,
    TimelineValue,
    Value,
    array,
    call,
    counted,
    info,
)
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.memory import BufferRange
from barrierlab.path.parts import SemaphoreUse

ACQUIRE_TIMEOUT_NS = 20_000_000_000  # some drivers spin in an acquire, which would pass for work
HOST_STEPS = (
    ops.HostWait,
    ops.WaitIdle,
    ops.Acquire,
    ops.Present,
    ops.HostSignal,
    ops.HostSetEvent,
    ops.HostResetEvent,
)
IDLE = call("vkDeviceWaitIdle", device=DEVICE)


def wait_for(fences: Iterable[Handle]) -> Iterator[Call]:
    if listed := counted("fenceCount", "pFences", "VkFence", fences):
        yield call("vkWaitForFences", device=DEVICE, **listed, waitAll=True, timeout=FOREVER)


def submit2(
    queue: str,
    commands: Handle | None,
    fence: Handle | None,
    waits: Iterable[Struct] = (),
    signals: Iterable[Struct] = (),
) -> Call:
    buffers = [info("VkCommandBufferSubmitInfo", commandBuffer=commands)] if commands else []
    batch = info(
        "VkSubmitInfo2",
        **counted("waitSemaphoreInfoCount", "pWaitSemaphoreInfos", "VkSemaphoreSubmitInfo", waits),
        **counted("commandBufferInfoCount", "pCommandBufferInfos", "VkCommandBufferSubmitInfo", buffers),
        **counted("signalSemaphoreInfoCount", "pSignalSemaphoreInfos", "VkSemaphoreSubmitInfo", signals),
    )
    return call("vkQueueSubmit2", queue=queue_handle(queue), submitCount=1, pSubmits=batch, fence=fence)


def _highest_signals(steps: Sequence[ops.Step]) -> defaultdict[str, int]:
    highest = defaultdict[str, int](int)
    for step in (step for step in steps if not step.recorded and not step.disabled):
        if isinstance(step, ops.HostSignal):
            highest[step.semaphore] = max(highest[step.semaphore], step.value)
        for use in step.signal if isinstance(step, ops.Submit) else ():
            highest[use.semaphore] = max(highest[use.semaphore], use.value or 0)
    return highest


class Host:
    """Lowers the host steps of the setup, or of the frame, in order. `fences` are all so far."""

    def __init__(self, objects: Objects, in_frame: bool) -> None:
        self.fences: list[Handle] = []
        self._of_submits: list[Handle] = []
        self._objects = objects
        self.in_frame = in_frame
        self._named: defaultdict[str | None, list[Handle]] = defaultdict(list)
        self._stride = _highest_signals(objects.path.steps if in_frame else ())
        self._base = _highest_signals(objects.path.setup if in_frame else ())

    def _value(self, semaphore: str, value: int | None) -> TimelineValue | None:
        if self._objects.path.semaphores[semaphore].type != "timeline":
            return None
        return TimelineValue(self._stride[semaphore], self._base[semaphore] + (value or 0))

    def _semaphore_info(self, use: SemaphoreUse) -> Struct:
        semaphore, value = self._objects.semaphore(use.semaphore), self._value(use.semaphore, use.value)
        return info("VkSemaphoreSubmitInfo", semaphore=semaphore, value=value, stageMask=use.stage)

    def _legacy_batch(self, step: ops.Submit, commands: Handle | None) -> Struct:
        def handles(uses: tuple[SemaphoreUse, ...]) -> list[Handle]:
            return [self._objects.semaphore(use.semaphore) for use in uses]

        waits, signals = (
            [self._value(u.semaphore, u.value) or 0 for u in uses] for uses in (step.wait, step.signal)
        )
        values = info(
            "VkTimelineSemaphoreSubmitInfo",
            **counted("waitSemaphoreValueCount", "pWaitSemaphoreValues", "uint64_t", waits),
            **counted("signalSemaphoreValueCount", "pSignalSemaphoreValues", "uint64_t", signals),
        )
        return info(
            "VkSubmitInfo",
            pNext=values if any(waits + signals) else None,
            **counted("waitSemaphoreCount", "pWaitSemaphores", "VkSemaphore", handles(step.wait)),
            pWaitDstStageMask=array("VkPipelineStageFlags", (Legacy(use.stage) for use in step.wait)),
            **counted("commandBufferCount", "pCommandBuffers", "VkCommandBuffer", filter(None, [commands])),
            **counted("signalSemaphoreCount", "pSignalSemaphores", "VkSemaphore", handles(step.signal)),
        )

    def new_fence(self, step: ops.Submit | ops.Acquire) -> Handle:
        name = f"{'' if self.in_frame else 'setup '}fence {len(self.fences) + 1}"
        fence = self._objects.fence(name, self.in_frame)
        self.fences.append(fence)
        self._of_submits += [fence] * isinstance(step, ops.Submit)
        self._named[step.fence].append(fence)
        return fence

    def submit(self, placed: Placed, commands: Handle | None, fence: Handle) -> Call:
        step = placed.step
        assert isinstance(step, ops.Submit)
        if is_legacy(self._objects.path, step):
            batch = self._legacy_batch(step, commands)
            return call(
                "vkQueueSubmit", queue=queue_handle(step.queue), submitCount=1, pSubmits=batch, fence=fence
            )
        waits, signals = (map(self._semaphore_info, uses) for uses in (step.wait, step.signal))
        return submit2(step.queue, commands, fence, waits, signals)

    def _wait(self, step: ops.HostWait) -> Iterator[Call]:
        if step.event:
            yield call(
                "vkGetEventStatus", device=DEVICE, event=self._objects.event(step.event, self.in_frame)
            )
            return
        if step.semaphore is None:
            yield from wait_for(self._named[step.fence][-1:] if step.fence else self._of_submits)
            return
        wanted = info(
            "VkSemaphoreWaitInfo",
            **counted(
                "semaphoreCount", "pSemaphores", "VkSemaphore", [self._objects.semaphore(step.semaphore)]
            ),
            pValues=Array("uint64_t", (self._value(step.semaphore, step.value) or 0,)),
        )
        yield call("vkWaitSemaphores", device=DEVICE, pWaitInfo=wanted, timeout=FOREVER)

    def lower(self, step: ops.Step) -> Iterator[Call]:
        objects = self._objects
        match step:
            case ops.HostWait():
                yield from self._wait(step)
            case ops.WaitIdle():
                yield call("vkQueueWaitIdle", queue=queue_handle(step.queue)) if step.queue else IDLE
            case ops.Acquire():
                semaphore = objects.semaphore(step.signal) if step.signal else None
                is_binary = bool(step.signal and objects.path.semaphores[step.signal].type == "binary")
                image, fence = objects.resource(step.image.name), self.new_fence(step) if step.fence else None
                yield swapchains.acquire(image, semaphore, is_binary, fence, step.host_wait)
            case ops.Present():
                images, waits = map(objects.resource, step.images), [*map(objects.semaphore, step.wait)]
                yield swapchains.present(step.queue, images, waits)
            case ops.HostSignal():
                semaphore, value = objects.semaphore(step.semaphore), self._value(step.semaphore, step.value)
                signal = info("VkSemaphoreSignalInfo", semaphore=semaphore, value=value)
                yield call("vkSignalSemaphore", device=DEVICE, pSignalInfo=signal)
            case ops.HostSetEvent() | ops.HostResetEvent():
                function = "vkSetEvent" if isinstance(step, ops.HostSetEvent) else "vkResetEvent"
                yield call(function, device=DEVICE, event=objects.event(step.event, self.in_frame))


def _mapped(objects: Objects, found: Accesses) -> dict[str, Value]:
    part = found[0].part
    assert isinstance(part, BufferRange)
    return {"buffer": objects.resource(part.name), "offset": part.offset, "size": part.size}


def lower_host_read(objects: Objects, found: Accesses, word: int) -> Call:
    return call("labHostRead", **_mapped(objects, found))


def lower_host_write(objects: Objects, found: Accesses, word: int) -> Call:
    return call("labHostWrite", **_mapped(objects, found), word=word)
