"""Acquires and presents. Each acquire gets its name when its image is first used: see `AcquiredImages`."""

from dataclasses import dataclass

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import Record, chained, each, number
from barrierlab.importers.capture.semaphores import Semaphores
from barrierlab.path import steps as ops
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Layout

_CAME_BACK = (
    "A present's semaphore is used again after its image came back. That is safe for images in the captured "
    "order. Other orders are not checked."
)
_FENCED = "The lab has no present fences, so the reuse of a present's semaphores is not checked."


@dataclass(eq=False)
class _Acquired:
    image: Resource
    semaphore: int
    fence: int
    is_early: bool  # before the chosen frames
    index: int | None = None  # of its step, once it has one
    is_fenced: bool = False  # the host has waited for its fence


class Swapchain:
    def __init__(self, draft: Draft, semaphores: Semaphores, fence_names: set[str]) -> None:
        self._draft, self._semaphores, self._fence_names = draft, semaphores, fence_names
        self._out: list[_Acquired] = []
        self._by_fence: dict[int, _Acquired] = {}  # until the host is sure to have waited
        self._presented_with: dict[Resource, list[int]] = {}

    def acquire(self, call: Record, is_chosen: bool) -> None:
        draft, args = self._draft, call.args.get("pAcquireInfo", call.args)
        image = draft.objects.swapchain_image(args["swapchain"], call.args["pImageIndex"])
        semaphore = number(args["semaphore"])
        if semaphore:
            self._semaphores.signal_outside(semaphore)
        if image is None:
            draft.tell("Acquires from a swapchain that the capture does not create are left out.")
            return
        # Only this shows that the semaphores of its last present are free: #swapchain-semaphore-reuse.
        for handle in self._presented_with.pop(image, []):
            self._semaphores.renew(handle, _CAME_BACK)
        for stale in [
            a for a in self._out if a.image.handle not in draft.objects.resources or a.image is image
        ]:
            self._drop(stale)
        self._out.append(acquired := _Acquired(image, semaphore, number(args["fence"]), not is_chosen))
        if acquired.fence:
            self._by_fence[acquired.fence] = acquired
        if is_chosen:
            self._add(acquired)

    def _drop(self, acquired: _Acquired) -> None:
        """Of an image that is not presented. An acquire that nothing follows up has no step."""
        draft, image = self._draft, acquired.image
        self._out.remove(acquired)
        if acquired.index is None:
            return
        is_unwaited = not acquired.semaphore or self._semaphores.is_pending(acquired.semaphore)
        is_awaited = not is_unwaited or (acquired.is_fenced and not acquired.is_early)
        if is_awaited or draft.acquired.is_used(image):
            draft.acquired.name(image)
        else:
            draft.steps[acquired.index], acquired.index = None, None
            self._semaphores.signal_outside(acquired.semaphore)
        draft.acquired.forget(image)

    def add_early_acquires(self) -> None:
        """Those of the images that are held as the chosen frames begin."""
        for acquired in self._out:
            if acquired.index is None:
                self._add(acquired)

    def _add(self, acquired: _Acquired) -> None:
        draft, signal = self._draft, self._semaphores.signal_by_acquire(acquired.semaphore)
        step = ops.Acquire(signal=signal, host_wait=acquired.is_early and (acquired.is_fenced or not signal))
        if step.host_wait and acquired.semaphore and not acquired.is_fenced:
            draft.guess(
                "An earlier frame's wait for an acquire's semaphore is imported as a wait of the host."
            )
        if acquired.fence and not step.host_wait:
            step = step.but(fence=draft.name(acquired.fence, "fence", self._fence_names))
            self._fence_names.add(step.fence or "")
        acquired.index = draft.add(step)
        draft.acquired.hold(acquired.image, acquired.index)

    def fence_waited(self, fence: int, is_poll: bool, is_any: bool) -> None:
        draft, acquired = self._draft, self._by_fence.get(fence)
        if acquired is None:
            return
        step = None if acquired.index is None else draft.steps[acquired.index]
        if not is_poll and not is_any:
            del self._by_fence[fence]
        elif acquired.is_fenced:  # it tells the host nothing new
            return
        acquired.is_fenced = True
        if isinstance(step, ops.Acquire) and step.fence:
            draft.add(ops.HostWait(fence=step.fence, poll=is_poll, assumed=is_any))

    def fence_reset(self, fence: int) -> None:
        self._by_fence.pop(fence, None)

    def present(self, call: Record, is_chosen: bool) -> None:
        draft, semaphores, info = self._draft, self._semaphores, call.args["pPresentInfo"]
        pairs = zip(each(info["pSwapchains"]), each(info["pImageIndices"]), strict=True)
        images = [draft.objects.swapchain_image(*pair) for pair in pairs]
        handles = [number(handle) for handle in each(info["pWaitSemaphores"])]
        self._out = [acquired for acquired in self._out if acquired.image not in images]
        if not is_chosen:
            for handle in handles:
                semaphores.wait_outside(handle)
            return
        waits = tuple(use for use in map(semaphores.wait, handles) if use.value != 0)
        queue = draft.queue_name(number(call.args["queue"]))
        held = [image for image in dict.fromkeys(images) if image and image in draft.acquired]
        if held != images:
            draft.guess("The present of an image whose acquire the capture does not show is left out.")
        for image in held:
            draft.old_layout(image, Layout.PRESENT_SRC_KHR)  # it may be presented again untouched
            self._presented_with[image] = handles
        if refs := [Ref(name=draft.acquired.name(image)) for image in held]:
            step = ops.Present(image=refs[0], also=tuple(refs[1:]), queue=queue)
            draft.add(step.but(wait=tuple(use.semaphore for use in waits)))
        else:
            draft.add(ops.Submit(wait=waits, queue=queue, label="vkQueuePresentKHR"))
        for image in held:
            draft.acquired.release(image)
        if chained(info, "SWAPCHAIN_PRESENT_FENCE_INFO"):
            for handle in handles:
                semaphores.renew(handle, _FENCED)

    def finish(self) -> None:
        for acquired in list(self._out):
            self._drop(acquired)
