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
        self._signalled: dict[
            int, bool
        ] = {}  # binary ones that await their wait: whether the path signals it
        self._values: defaultdict[str, dict[int, bool]] = defaultdict(dict)  # whether the path signals each

    def name(self, handle: int) -> str:
        if handle not in self._names:
            if len(self.declared) == limits.RESOURCES:
                raise PastLimit(f"{limits.RESOURCES:,} semaphores")
            name = self._names[handle] = self._draft.name(handle, "semaphore", self.declared)
            is_timeline = handle in self._draft.objects.timelines
            self.declared[name] = Semaphore(type="timeline") if is_timeline else Semaphore(per="path")
        return self._names[handle]

    def renew(self, handle: int) -> None:
        """From here on it has another name, as a path cannot say why it is safe to use again."""
        if handle not in self._signalled:
            self._names.pop(handle, None)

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
        return handle in self._signalled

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
        if handle in objects.timelines:
            return (
                None
                if value <= objects.timelines[handle]
                else SemaphoreUse(semaphore=self.name(handle), stage=stage).but(value=value)
            )
        if not self._signalled.pop(handle, not objects.trimmed):
            return None
        return SemaphoreUse(semaphore=self.name(handle), stage=stage)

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
            ranked = ((use, use.value is None or rank(use.semaphore, use.value)) for use in listed)
            return tuple(use if use.value is None else use.but(value=value) for use, value in ranked if value)

        found: list[ops.Step] = []
        for step in steps:
            if isinstance(step, ops.Submit):
                found.append(step.but(wait=uses(step.wait), signal=uses(step.signal)))
            elif not (isinstance(step, ops.HostWait) and step.semaphore):
                found.append(step)
            elif value := rank(step.semaphore, step.value or 0):
                found.append(step.but(value=value))
        return found
