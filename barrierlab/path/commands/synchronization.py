"""Barriers and events, and what the host does with queues, semaphores and the swapchain."""

from typing import Annotated, Any, Literal

from barrierlab.path.commands.base import Control, Group, Step
from barrierlab.path.fields import (
    Api,
    EventName,
    FenceName,
    Many,
    QueueName,
    SemaphoreName,
    StageMask,
    TimelineValue,
)
from barrierlab.path.parts import Entry, SemaphoreUse
from barrierlab.spec.tables import Stage

MAIN_QUEUE = "main"


class HostStep(Control):
    recorded, group = False, Group.QUEUE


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
