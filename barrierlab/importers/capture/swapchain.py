"""Acquires and presents. A path holds one image at a time, so a program's next acquire is put off."""

from dataclasses import dataclass

from barrierlab.importers.capture.draft import Draft, PastLimit
from barrierlab.importers.capture.objects import Resource
from barrierlab.importers.capture.records import Record, chained, each, number
from barrierlab.importers.capture.semaphores import Semaphores
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import SWAPCHAIN, Queue, Semaphore
from barrierlab.path.parts import Entry, Ref, SemaphoreUse
from barrierlab.spec.tables import Access, Layout, Stage

_CAME_BACK = (
    "A present's semaphore is used again after its image came back. That is safe for images in the captured "
    "order. Other orders are not checked."
)
_FENCED = "The lab has no present fences, so the reuse of a present's semaphores is not checked."
_KEPT = "what the image kept from its last present"


@dataclass(eq=False)
class _Acquired:
    image: Resource
    semaphore: int
    fence: int
    is_early: bool  # before the chosen frames
    index: int | None = None  # of its step, once it has one
    is_fenced: bool = False  # the host has waited for its fence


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
        draft.accessed_images.discard(image)
        self._out.append(_Acquired(image, semaphore, number(args["fence"]), not is_chosen))
        if is_chosen:
            self.add_waiting_acquire()

    def _drop(self, acquired: _Acquired) -> None:
        """An acquire that nothing follows up has no step."""
        draft = self._draft
        self._out.remove(acquired)
        is_unwaited = not acquired.semaphore or self._semaphores.is_pending(acquired.semaphore)
        if acquired.index is not None and acquired.image not in draft.accessed_images and is_unwaited:
            draft.steps[acquired.index], draft.acquired = None, None
            self._semaphores.signal_outside(acquired.semaphore)

    def add_waiting_acquire(self) -> None:
        draft, semaphores = self._draft, self._semaphores
        waiting = (
            a
            for a in self._out
            if a.image not in draft.accessed_images
            and (a.is_early or not a.semaphore or semaphores.is_pending(a.semaphore))
        )
        if draft.acquired or (acquired := next(waiting, None)) is None:
            return
        signal = semaphores.signal_by_acquire(acquired.semaphore)
        step = ops.Acquire(signal=signal, host_wait=signal is None and acquired.is_early)
        if step.host_wait and acquired.semaphore and not acquired.is_fenced:
            draft.guess("The host stands in for an earlier frame's wait for an acquire's semaphore.")
        acquired.index, draft.acquired, draft.acquire_step = draft.add(step), acquired.image, step.id

    def fence_waited(self, fence: int, is_sure: bool) -> None:
        """`is_sure` is false for a wait that may end before the fence is signalled."""
        draft = self._draft
        for acquired in self._out:
            if acquired.fence == fence:
                acquired.fence, acquired.is_fenced = 0, is_sure or not acquired.semaphore
                if acquired.index is None:
                    acquired.is_early = True
                elif step := draft.steps[acquired.index]:
                    draft.steps[acquired.index] = step.but(host_wait=True)
                    if acquired.image in draft.accessed_images or not acquired.is_fenced:
                        draft.assume(acquired.index)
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
        waits = tuple(use for use in map(semaphores.wait, handles) if use.value != 0)
        queue, image = draft.queue_name(number(call.args["queue"])), draft.acquired
        if images != [image]:
            draft.guess(
                "The lab holds one acquired image at a time. The acquires and presents of others are "
                "left out."
            )
        if image and image in images:
            draft.share_swapchain(queue)
            draft.old_layout(image, Layout.PRESENT_SRC_KHR)  # it may be presented again untouched
            draft.add(ops.Present(wait=tuple(use.semaphore for use in waits), queue=queue))
            draft.acquired, self._presented_with[image] = None, handles
        else:
            draft.add(ops.Submit(wait=waits, queue=queue, label="vkQueuePresentKHR"))
        if chained(info, "SWAPCHAIN_PRESENT_FENCE_INFO"):
            for handle in handles:
                semaphores.renew(handle, _FENCED)
        self.add_waiting_acquire()

    def finish(self) -> None:
        draft = self._draft
        for acquired in list(self._out):
            self._drop(acquired)
        if not draft.kept:
            return
        if len(draft.queues) + 1 == limits.QUEUES or len(draft.steps) + 5 * len(draft.kept) > limits.STEPS:
            raise PastLimit(f"{limits.QUEUES} queues or {limits.STEPS:,} steps")
        queue = draft.unused("presentation", draft.queues)
        draft.queues[queue] = Queue()
        draft.tell(
            "The program keeps what an acquired image held. The lab's holds nothing, so a stand-in queue "
            "fills it before the acquire's semaphore or fence is signalled.",
            queue,
        )
        draft.steps = [
            new
            for step in draft.steps
            for new in (
                self._filled(step, queue)
                if isinstance(step, ops.Acquire) and step.id in draft.kept
                else [step]
            )
        ]

    def _filled(self, acquire: ops.Acquire, queue: str) -> list[ops.Step]:
        """On a queue of its own, this orders none of the program's work, and only its signal orders it."""
        image, fills = Ref(name=SWAPCHAIN), Layout.TRANSFER_DST_OPTIMAL
        ready = self._semaphores.declare("presented", Semaphore(per="path"))
        stage, access = Stage.CLEAR, Access.TRANSFER_WRITE
        before = Entry(resource=image, new_layout=fills, src_stage=stage, dst_stage=stage, dst_access=access)
        after = Entry(
            resource=image,
            old_layout=fills,
            new_layout=self._draft.kept[acquire.id],
            src_stage=stage,
            src_access=access,
        )
        signals = [SemaphoreUse(semaphore=acquire.signal, stage=Stage.ALL_COMMANDS)] if acquire.signal else []
        fence = f"{ready} fence" if acquire.host_wait else None
        steps: list[ops.Step] = [
            ops.Barrier(barriers=(before,), api="sync2"),
            ops.ClearImage(dst=image),
            ops.Barrier(barriers=(after,), api="sync2"),
            ops.Submit(
                queue=queue,
                wait=(SemaphoreUse(semaphore=ready, stage=stage),),
                signal=tuple(signals),
                fence=fence,
                api="sync2",
            ),
            *([ops.HostWait(fence=fence)] if fence else []),
        ]
        labelled = (step.but(label=_KEPT, assumed=acquire.assumed) for step in steps)
        return [acquire.but(signal=ready, host_wait=False), *labelled]
