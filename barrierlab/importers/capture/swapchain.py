"""Acquires and presents. A path holds one image at a time, so a program's next acquire waits its turn."""

from dataclasses import dataclass

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import Record, chained, each, number
from barrierlab.importers.capture.semaphores import Semaphores
from barrierlab.path import steps as ops

_CAME_BACK = (
    "A present's semaphore is used again after its image came back. That is safe for images in the captured "
    "order. Other orders are not checked."
)
_FENCED = "Present fences are left out, so the reuse of a present's semaphores is not checked."


@dataclass(eq=False)
class _Acquired:
    image: Resource
    semaphore: int
    fence: int
    is_early: bool  # before the chosen frames
    index: int | None = None  # of its step, once it has one


class Swapchain:
    def __init__(self, draft: Draft, semaphores: Semaphores) -> None:
        self._draft, self._semaphores = draft, semaphores
        self._out: list[_Acquired] = []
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
        draft.touched.discard(image)
        self._out.append(_Acquired(image, semaphore, number(args["fence"]), not is_chosen))
        if is_chosen:
            self.take_turn()

    def _drop(self, acquired: _Acquired) -> None:
        """An acquire that nothing follows up has no step."""
        draft = self._draft
        self._out.remove(acquired)
        is_unwaited = not acquired.semaphore or self._semaphores.is_pending(acquired.semaphore)
        if acquired.index is not None and acquired.image not in draft.touched and is_unwaited:
            draft.steps[acquired.index], draft.acquired = None, None
            self._semaphores.signal_outside(acquired.semaphore)

    def take_turn(self) -> None:
        draft, semaphores = self._draft, self._semaphores
        waiting = (
            a
            for a in self._out
            if a.image not in draft.touched
            and (a.is_early or not a.semaphore or semaphores.is_pending(a.semaphore))
        )
        if draft.acquired or (acquired := next(waiting, None)) is None:
            return
        signal = semaphores.signal_by_acquire(acquired.semaphore)
        step = ops.Acquire(signal=signal, host_wait=signal is None and acquired.is_early)
        acquired.index, draft.acquired, draft.keeps_swapchain = draft.add(step), acquired.image, False

    def fence_waited(self, fence: int) -> None:
        draft = self._draft
        for acquired in self._out:
            if acquired.fence == fence:
                acquired.fence = 0
                if acquired.index is None:
                    acquired.is_early = True
                elif step := draft.steps[acquired.index]:
                    draft.steps[acquired.index] = step.but(host_wait=True)
                    if acquired.image in draft.touched:
                        draft.tell(
                            "The host waits for an acquire's fence at once here, but later in the program."
                        )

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
        waits = tuple(filter(None, map(semaphores.wait, handles)))
        queue, image = draft.queue_name(number(call.args["queue"])), draft.acquired
        if image and image in images:
            if image.is_concurrent and draft.queues:
                draft.doubt("Queue families share this swapchain's images. Here they are exclusive to one.")
            draft.add(ops.Present(wait=tuple(use.semaphore for use in waits), queue=queue))
            draft.acquired, self._presented_with[image] = None, handles
        elif waits:
            draft.add(ops.Submit(wait=waits, queue=queue))
        if images != [image]:
            draft.tell(
                "The lab holds one acquired image at a time. The acquires and presents of others are "
                "left out."
            )
        if chained(info, "SWAPCHAIN_PRESENT_FENCE_INFO"):
            for handle in handles:
                semaphores.renew(handle, _FENCED)
        self.take_turn()

    def finish(self) -> None:
        for acquired in list(self._out):
            self._drop(acquired)
