"""Semaphores of a capture. Work before the chosen frames is complete, so waits for it are dropped."""

from bisect import bisect_left
from collections import defaultdict

from barrierlab.importers.capture.draft import Draft, PastLimit
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.model import Semaphore
from barrierlab.path.parts import SemaphoreUse
from barrierlab.spec.tables import Stage


class Semaphores:
    def __init__(self, draft: Draft) -> None:
        self.declared: dict[str, Semaphore] = {}
        self._draft = draft
        self._names: dict[int, str] = {}
        self._renewed: dict[int, str] = {}
        self._signalled: dict[
            int, bool
        ] = {}  # binary ones that await their wait: whether the path signals it
        self._values: defaultdict[str, dict[int, bool]] = defaultdict(dict)  # whether the path signals each

    def name(self, handle: int) -> str:
        if handle not in self._names:
            if len(self.declared) == limits.RESOURCES:
                raise PastLimit(f"{limits.RESOURCES:,} semaphores")
            name = self._names[handle] = self._draft.name(handle, "semaphore", self.declared)
            if why := self._renewed.pop(handle, None):
                self._draft.tell(why, name)
            is_timeline = handle in self._draft.objects.timelines
            self.declared[name] = Semaphore(type="timeline") if is_timeline else Semaphore(per="path")
        return self._names[handle]

    def renew(self, handle: int, why: str) -> None:
        """From here on it has another name, as a path cannot say why it is safe to use again."""
        if handle not in self._signalled:
            self._names.pop(handle, None)
            self._renewed[handle] = why

    def signal_outside(self, handle: int, value: int = 0) -> None:
        timelines = self._draft.objects.timelines
        if handle in timelines:
            timelines[handle] = max(timelines[handle], value)
        else:
            self._signalled[handle] = False

    def signal_by_host(self, handle: int, value: int) -> None:
        self._values[self.name(handle)][value] = False

    def wait_outside(self, handle: int) -> None:
        self._signalled.pop(handle, None)

    def is_pending(self, handle: int) -> bool:
        return handle in self._signalled or handle in self._draft.objects.timelines

    def signal_by_acquire(self, handle: int) -> str | None:
        """A timeline semaphore is invalid here, which is for analysis to say."""
        if not self.is_pending(handle):
            return None
        self._signalled[handle] = True
        return self.name(handle)

    def signal(self, handle: int, stage: Stage, value: int) -> SemaphoreUse:
        """A timeline's value is the capture's until `settled` renumbers it."""
        use = SemaphoreUse(semaphore=self.name(handle), stage=stage)
        if handle not in self._draft.objects.timelines:
            self._signalled[handle] = True
            return use
        self._values[use.semaphore][value] = True
        return use.but(value=value)

    def wait(self, handle: int, stage: Stage = Stage.NONE, value: int = 0) -> SemaphoreUse | None:
        objects = self._draft.objects
        is_timeline = handle in objects.timelines
        is_signalled = self._signalled.pop(handle, not is_timeline and not objects.trimmed)
        if is_timeline and value > objects.timelines[handle]:
            return SemaphoreUse(semaphore=self.name(handle), stage=stage).but(value=value)
        if is_signalled:
            return SemaphoreUse(semaphore=self.name(handle), stage=stage, value=0 if is_timeline else None)
        return None

    def settled(self, steps: list[ops.Step]) -> list[ops.Step]:
        """Timeline values become 1, 2, 3 and so on, in the same order."""
        ordered = {name: sorted(values) for name, values in self._values.items()}

        def rank(name: str, value: int) -> int | None:
            values = ordered.get(name, [])
            at = bisect_left(values, value)
            if at < len(values) and self._values[name][values[at]]:
                return at + 1
            self._draft.tell(
                "A wait for a timeline value that the host, or a later frame, signals is left out.", name
            )
            return None

        def uses(listed: tuple[SemaphoreUse, ...]) -> tuple[SemaphoreUse, ...]:
            ranked = ((use, not use.value or rank(use.semaphore, use.value)) for use in listed)
            return tuple(use.but(value=value) if use.value else use for use, value in ranked if value)

        found: list[ops.Step] = []
        for step in steps:
            if isinstance(step, ops.Submit):
                found.append(step.but(wait=uses(step.wait), signal=uses(step.signal)))
            elif not (isinstance(step, ops.HostWait) and step.semaphore):
                found.append(step)
            elif value := rank(step.semaphore, step.value or 0):
                found.append(step.but(value=value))
        return found
