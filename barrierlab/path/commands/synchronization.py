"""Barriers and events, and what the host does with queues, semaphores and the swapchain."""

from collections.abc import Iterable, Mapping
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
from barrierlab.path.memory import Resources
from barrierlab.path.mentions import Keys
from barrierlab.path.parts import Entry, ImageRef, ImageRefs, Ref, SemaphoreUse
from barrierlab.path.resources import SWAPCHAIN
from barrierlab.spec.tables import Stage

MAIN_QUEUE = "main"
_ACQUIRED = Ref(name=SWAPCHAIN)


class HostStep(Control):
    recorded, group = False, Group.QUEUE


Entries = Annotated[tuple[Entry, ...], Many]


def _foreign(path: Any, entries: Iterable[Entry]) -> list[str]:
    named = any("foreign" in (entry.src_queue, entry.dst_queue) for entry in entries)
    return ["VK_EXT_queue_family_foreign"] * (named and path.is_outside("foreign"))


class Barrier(Control):
    """One pipeline barrier call."""

    seldom = ("view_local", "feedback_loop", "all_stages")
    op: Literal["barrier"] = "barrier"
    barriers: Entries = ()
    by_region: bool = False
    view_local: bool = False  # in a multiview pass, each view depends only on itself
    feedback_loop: bool = False  # for an attachment that the pass also samples
    all_stages: bool = False  # a release heeds its destination stages, and an acquire its source stages
    api: Api | None = None
    maintained: bool = False  # the lab made it, and may change or remove it

    def features(self, path: Resources) -> Iterable[str]:
        if self.view_local:
            yield "multiview"
        if self.feedback_loop:
            yield "attachmentFeedbackLoopLayout"
        if self.all_stages:
            yield "maintenance8"
        yield from _foreign(path, self.barriers)


def is_maintained(step: Step) -> bool:
    return type(step) is Barrier and step.maintained


class SetEvent(Control):
    """The first half of a split barrier."""

    seldom = ("asymmetric",)
    op: Literal["set_event"] = "set_event"
    event: EventName
    barriers: Entries = ()
    asymmetric: bool = False  # as in the legacy calls, it takes only the source stages, and the wait the rest
    api: Api | None = None

    def features(self, path: Resources) -> Iterable[str]:
        return ["maintenance9"] * self.asymmetric + _foreign(path, self.barriers)


class WaitEvent(Control):
    """The second half of a split barrier. Without barriers of its own, it repeats those of the set."""

    seldom = ("also",)
    op: Literal["wait_event"] = "wait_event"
    event: EventName
    also: Annotated[tuple[EventName, ...], Many] = ()  # more events that the same call waits for
    barriers: Entries = ()
    api: Api | None = None

    @property
    def events(self) -> tuple[str, ...]:
        return self.event, *self.also

    def entries(self, sets: Mapping[str, SetEvent]) -> tuple[Entry, ...]:
        """The barriers that it executes. `sets` has the latest set of each event."""
        return self.barriers or tuple(e for name in self.events if name in sets for e in sets[name].barriers)

    def features(self, path: Resources) -> Iterable[str]:
        return _foreign(path, self.barriers)

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        if len(set(self.events)) < len(self.events):
            yield ("also",), "an event is named twice."
        if self.also and not self.barriers and (self.api or path.api) == "legacy":
            yield ("also",), "a legacy wait has one set of barriers for all its events. Give it `barriers`."


WITH_ENTRIES = Barrier | SetEvent | WaitEvent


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


def _swapchain_problems(path: Any, keys: Keys, ref: Ref) -> Iterable[tuple[Keys, str]]:
    if (image := path.image(ref.name)) and not image.swapchain:
        yield keys, f"{ref.name!r} is not a swapchain image. Give it a `swapchain`."
    if ref != Ref(name=ref.name):
        yield keys, "a swapchain image is acquired and presented whole. Give only its name."


class Acquire(HostStep):
    """Acquires a swapchain image. With `host_wait`, the host waits on a fence for it."""

    op: Literal["acquire"] = "acquire"
    image: ImageRef = _ACQUIRED
    signal: SemaphoreName | None = None
    fence: FenceName | None = None  # for a later `host_wait`
    host_wait: bool = False

    @classmethod
    def _from_file(cls, table: Any) -> Any:
        signal = table.get("signal") if isinstance(table, dict) else None
        if isinstance(signal, list) and len(signal) == 1:
            table = {**table, "signal": signal[0]}
        return super()._from_file(table)

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        yield from _swapchain_problems(path, ("image",), self.image)
        if self.fence and self.host_wait:
            yield ("fence",), "an acquire has one fence. Wait at once with `host_wait`, or later for `fence`."


class Present(HostStep):
    """Presents an acquired image."""

    seldom = ("also",)
    op: Literal["present"] = "present"
    image: ImageRef = _ACQUIRED
    also: ImageRefs = ()  # images of other swapchains that the same call presents
    wait: Annotated[tuple[SemaphoreName, ...], Many] = ()
    queue: QueueName = MAIN_QUEUE

    @property
    def images(self) -> tuple[str, ...]:
        return tuple(ref.name for ref in (self.image, *self.also))

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        yield from _swapchain_problems(path, ("image",), self.image)
        for index, ref in enumerate(self.also):
            yield from _swapchain_problems(path, ("also", index), ref)


class HostWait(HostStep):
    """The host waits for a timeline value, a `fence`, an `event`, or else the frame's submits."""

    group = Group.HOST
    op: Literal["host_wait"] = "host_wait"
    semaphore: SemaphoreName | None = None
    value: TimelineValue | None = None
    fence: FenceName | None = None
    event: EventName | None = None  # it calls vkGetEventStatus until the event is set
    poll: bool = False  # the program only looked, and next time the work may not be done

    def problems(self, path: Any) -> Iterable[tuple[Keys, str]]:
        if self.event and (self.semaphore or self.fence):
            yield (), "wait for an event, a semaphore or a fence, and only one of them."


class HostSignal(HostStep):
    """The host raises a timeline semaphore to `value`."""

    group = Group.HOST
    op: Literal["host_signal"] = "host_signal"
    semaphore: SemaphoreName
    value: TimelineValue = 1


class HostSetEvent(HostStep):
    """The host sets an event, before it submits the wait for it."""

    group = Group.HOST
    op: Literal["host_set_event"] = "host_set_event"
    event: EventName


class HostResetEvent(HostStep):
    """The host resets an event."""

    group = Group.HOST
    op: Literal["host_reset_event"] = "host_reset_event"
    event: EventName


class WaitIdle(HostStep):
    """The host waits until one queue, or else the device, is idle."""

    group = Group.HOST
    op: Literal["wait_idle"] = "wait_idle"
    queue: QueueName | None = None


def events_in(step: Step) -> tuple[str, ...]:
    """The events that a command, or the host, sets, resets or waits for."""
    if type(step) is WaitEvent:
        return step.events
    return (event,) if (event := step.__dict__.get("event")) else ()
