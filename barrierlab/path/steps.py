"""The steps that order work or structure it, and the names of all steps, for `ops.Draw` and the like."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field

from barrierlab.path import limits
from barrierlab.path.commands.base import OPS, Group, Operand, Step, Work, new_id, use_other_ids
from barrierlab.path.commands.shaders import Dispatch, Draw, Shaded
from barrierlab.path.commands.transfers import (
    Blit,
    ClearImage,
    Copy,
    FillBuffer,
    HostRead,
    HostWrite,
    Resolve,
    Transfer,
    UpdateBuffer,
)
from barrierlab.path.fields import (
    Api,
    EventName,
    FenceName,
    Many,
    Names,
    QueueName,
    SemaphoreName,
    StageMask,
    TimelineValue,
)
from barrierlab.path.memory import Resources
from barrierlab.path.parts import Attachment, Entry, SemaphoreUse, Subpass, SubpassDependency, Target
from barrierlab.spec.tables import Stage

__all__ = [
    "OPS", "Blit", "ClearImage", "Copy", "Dispatch", "Draw", "FillBuffer", "HostRead", "HostWrite", "Resolve",
    "Shaded", "Step", "Transfer", "UpdateBuffer", "Work", "new_id", "use_other_ids",
]  # fmt: skip

MAIN_QUEUE = "main"


class Control(Step):
    """A step with no operands. Those of a pass access its attachments."""

    group = Group.SYNCHRONIZATION

    def operands(self, path: Resources) -> Iterable[Operand]:
        return ()


class HostStep(Control):
    recorded, group = False, Group.QUEUE


class PassStep(Control):
    group = Group.PASS


TargetRef = Annotated[Target, Names("image")]


class BeginRendering(PassStep):
    """Begins a dynamic rendering pass, and runs its load ops."""

    op: Literal["begin_rendering"] = "begin_rendering"
    color: Annotated[tuple[TargetRef, ...], Many, Field(max_length=8)] = ()
    depth: TargetRef | None = None
    stencil: TargetRef | None = None


class EndRendering(PassStep):
    """Ends a dynamic rendering pass, and runs its resolves and store ops."""

    op: Literal["end_rendering"] = "end_rendering"


class BeginRenderPass(PassStep):
    """Begins a render pass object. Without `subpasses`, one subpass draws to every attachment."""

    op: Literal["begin_render_pass"] = "begin_render_pass"
    attachments: Annotated[tuple[Annotated[Attachment, Names("image")], ...], Many, Field(max_length=64)] = ()
    subpasses: Annotated[tuple[Subpass, ...], Many, Field(max_length=limits.SUBPASSES)] = ()
    dependencies: Annotated[tuple[SubpassDependency, ...], Many] = ()
    api: Api | None = None


class NextSubpass(PassStep):
    """Moves on to the next subpass."""

    op: Literal["next_subpass"] = "next_subpass"


class EndRenderPass(PassStep):
    """Ends a render pass object."""

    op: Literal["end_render_pass"] = "end_render_pass"


Entries = Annotated[tuple[Entry, ...], Many]


class Barrier(Control):
    """One pipeline barrier call."""

    op: Literal["barrier"] = "barrier"
    barriers: Entries = ()
    by_region: bool = False
    api: Api | None = None
    maintained: bool = False  # the lab made it, and may change or remove it


def is_maintained(step: Step) -> bool:
    return type(step) is Barrier and step.maintained


class SetEvent(Control):
    """The first half of a split barrier."""

    op: Literal["set_event"] = "set_event"
    event: EventName
    barriers: Entries = ()
    api: Api | None = None


class WaitEvent(Control):
    """The second half of a split barrier. It repeats the barriers of the set."""

    op: Literal["wait_event"] = "wait_event"
    event: EventName
    api: Api | None = None


class ResetEvent(Control):
    """Unsignals an event once `stage` of earlier commands is done."""

    op: Literal["reset_event"] = "reset_event"
    event: EventName
    stage: StageMask = Stage.NONE
    api: Api | None = None


class Submit(HostStep):
    """Submits what was recorded since the last submit, to `queue`."""

    op: Literal["submit"] = "submit"
    queue: QueueName = MAIN_QUEUE
    wait: Annotated[tuple[SemaphoreUse, ...], Many] = ()
    signal: Annotated[tuple[SemaphoreUse, ...], Many] = ()
    fence: FenceName | None = None
    api: Api | None = None


class Acquire(HostStep):
    """Acquires the image that `swapchain` names. With `host_wait`, the host waits on a fence for it."""

    op: Literal["acquire"] = "acquire"
    signal: SemaphoreName | None = None
    host_wait: bool = False

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        signal = table.get("signal") if isinstance(table, dict) else None
        if isinstance(signal, list) and len(signal) == 1:
            table = {**table, "signal": signal[0]}
        return super()._from_file(table)


class Present(HostStep):
    """Presents the acquired image."""

    op: Literal["present"] = "present"
    wait: Annotated[tuple[SemaphoreName, ...], Many] = ()
    queue: QueueName = MAIN_QUEUE


class HostWait(HostStep):
    """The host waits for a timeline value, for one submit's `fence`, or else for the frame's submits."""

    group = Group.HOST
    op: Literal["host_wait"] = "host_wait"
    semaphore: SemaphoreName | None = None
    value: TimelineValue | None = None
    fence: FenceName | None = None
    poll: bool = False  # the program only looked, and next time the work may not be done


class WaitIdle(HostStep):
    """The host waits until one queue, or else the device, is idle."""

    group = Group.HOST
    op: Literal["wait_idle"] = "wait_idle"
    queue: QueueName | None = None
