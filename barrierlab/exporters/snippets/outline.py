"""The functions of a snippet, in no language yet: the lab's own calls are gone, or are the real ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from barrierlab.exporters.names import ACQUIRE_FENCE, image_index
from barrierlab.exporters.remarks import Remarks
from barrierlab.lowering.program import Program
from barrierlab.lowering.steps import NOTE
from barrierlab.lowering.values import (
    DEVICE,
    FOREVER,
    Array,
    Call,
    Handle,
    IfSplit,
    Out,
    Tag,
    Value,
    call,
    counted,
    info,
    within,
)
from barrierlab.path.memory import image_of
from barrierlab.path.model import Path

_SHOWN = Tag.STEP, Tag.FRAME
_SUBMITS = ("vkQueueSubmit", "vkQueueSubmit2")


class Block(NamedTuple):
    """One step, or what lies between two."""

    step: int | None
    comments: tuple[str, ...]
    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Function:
    name: str
    purpose: str
    blocks: tuple[Block, ...]
    creates: bool = False  # it stores handles


def _real(path: Path, made: Call) -> Iterator[Call]:
    """The Vulkan calls for an acquire or a present."""
    given: dict[str, Any] = dict(made.arguments)

    def swapchain(number: int) -> Handle:
        name = image_of(path, path.swapchain_images[number - 1]).swapchain
        return Handle("VkSwapchainKHR", name or "", declared=True)

    if made.function == "labAcquire":
        number, fence = given["number"], ACQUIRE_FENCE if given["wait"] else given["fence"]
        where: dict[str, Value] = {"device": DEVICE, "swapchain": swapchain(number), "timeout": FOREVER}
        signals = {"semaphore": given["semaphore"], "fence": fence}
        yield call("vkAcquireNextImageKHR", **where, **signals, pImageIndex=Out(image_index(number)))
        if given["wait"]:
            fences = counted("fenceCount", "pFences", "VkFence", [fence])
            yield call("vkWaitForFences", device=DEVICE, **fences, waitAll=True, timeout=FOREVER)
            yield call("vkResetFences", device=DEVICE, **fences)
    else:
        numbers = given["pNumbers"].items
        present = info(
            "VkPresentInfoKHR",
            waitSemaphoreCount=given["waitSemaphoreCount"] or None,
            pWaitSemaphores=given["pWaitSemaphores"],
            **counted("swapchainCount", "pSwapchains", "VkSwapchainKHR", map(swapchain, numbers)),
            pImageIndices=Array("uint32_t", tuple(map(image_index, numbers))),
        )
        yield call("vkQueuePresentKHR", queue=given["queue"], pPresentInfo=present)


def _folding(calls: Iterable[Call]) -> Iterator[str]:
    barriers = (made for made in calls if "Barrier" in made.function or "Event" in made.function)
    if any(isinstance(value, IfSplit) for made in barriers for value in within(made)):
        yield "If the two families are one, make the old layout the new one: the release has changed it."


def _blocks(calls: Iterable[Call], remarks: Remarks, transfers: bool = False) -> tuple[Block, ...]:
    blocks = []
    for step, same in groupby(calls, key=attrgetter("step")):
        own = tuple(same)
        own = tuple(_real(remarks.path, own[0])) if own[0].function in ("labAcquire", "labPresent") else own
        comments = (*remarks.of_step(step), *(_folding(own) if transfers else ())) if step else ()
        if own and own[0].function == NOTE:
            comments, own = (*comments, str(own[0].arguments[0][1])), ()
        blocks.append(Block(step, comments, own))
    return tuple(blocks)


def _kept(calls: Sequence[Call], selected: Collection[int] | None) -> Iterator[Call]:
    """A command buffer is begun and ended only where its submit, and something in it, is selected."""
    batch: list[Call] = []
    for made in calls:
        if made.tag not in _SHOWN:
            continue
        if selected is None:
            yield made
        elif made.tag == Tag.FRAME or made.function.startswith(("vkCmd", NOTE)):
            batch += [made] if made.tag == Tag.FRAME or made.step in selected else []
        else:
            steps = [each for each in batch if each.step]
            yield from batch if steps and made.function in _SUBMITS and made.step in selected else steps
            yield from [made] if made.step in selected else []
            batch = []


def _render_passes(program: Program, calls: Iterable[Call]) -> Iterator[Call]:
    """A render pass object holds dependencies and transitions, so it belongs to the step that begins it."""
    users: dict[Value, int | None] = {}
    for made in calls:
        if made.function.startswith("vkCmdBeginRenderPass"):
            handle = next(v for v in within(made) if isinstance(v, Handle) and v.type == "VkRenderPass")
            users.setdefault(Out(handle), made.step)
    for made in program.create if users else ():
        if made.function.startswith("vkCreateRenderPass") and (out := made.arguments[-1][1]) in users:
            yield made.of(users[out])


def outline(program: Program, remarks: Remarks, selected: Collection[int] | None) -> list[Function]:
    path = program.path
    setup, frame = (list(_kept(calls, selected)) for calls in (program.setup, program.frame))
    transfers = len(path.queue_names) > 1
    passes = _blocks(_render_passes(program, setup + frame), remarks)
    functions = [
        Function(
            "create_render_passes", "Call once, before making framebuffers and pipelines.", passes, True
        ),
        Function("run_setup", "Call once, before the first frame.", _blocks(setup, remarks, transfers)),
    ]
    if selected is not None:
        functions.append(Function("run_steps", "", _blocks(frame, remarks, transfers)))
        return [function for function in functions if function.blocks]
    again = "between frames" if path.frames_in_flight == 1 else "before a frame's Handles are used again"
    functions += [
        Function("run_frame", "", _blocks(frame, remarks, transfers)),
        Function(
            "wait_for_setup", "Call once, before the first wait_for_frame.", _blocks(program.retire, remarks)
        ),
        Function(
            "wait_for_frame",
            f"Call {again}. The frame's synchronization depends on this wait.",
            _blocks(program.recycle, remarks),
        ),
    ]
    return [function for function in functions if function.blocks]
