"""Semaphores of a capture.

Work before the chosen frames is complete. A wait for it is one for value 0 of a timeline, which holds at
once, and tells analysis that its stages matter to other frames.
"""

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
        self._stand_ins: dict[int, str] = {}  # the timelines for binary ones that are signalled outside
        self._external: set[int] = set()  # another program may signal them or wait for them
        self._signalled: dict[
            int, bool
        ] = {}  # binary ones that await their wait: whether the path signals it
        self._values: defaultdict[str, dict[int, bool]] = defaultdict(dict)  # whether the path signals each

    def declare(self, name: str, semaphore: Semaphore) -> str:
        if len(self.declared) == limits.RESOURCES:
            raise PastLimit(f"{limits.RESOURCES:,} semaphores")
        name = self._draft.unused(name, self.declared)
        self.declared[name] = semaphore
        return name

    def name(self, handle: int) -> str:
        if handle not in self._names:
            is_timeline = handle in self._draft.objects.timelines
            self._names[handle] = self.declare(
                self._draft.name(handle, "semaphore"),
                Semaphore(type="timeline") if is_timeline else Semaphore(per="path"),
            )
            if why := self._renewed.pop(handle, None):
                self._draft.tell(why, self._names[handle])
        return self._names[handle]

    def share(self, handle: int) -> None:
        """It is imported or exported, which may signal it, or take its signal as a wait does."""
        self._external.add(handle)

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
        """The value is the capture's until `settled` renumbers it."""
        self._values[name := self.name(handle)][value] = True
        self._draft.add(ops.HostSignal(semaphore=name).but(value=value))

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
        is_binary = handle not in self._draft.objects.timelines
        if is_binary and handle in self._external and handle in self._names:
            self.wait_outside(handle)
            self.renew(handle, "The reuse of a semaphore that is imported or exported is not checked.")
        use = SemaphoreUse(semaphore=self.name(handle), stage=stage)
        if is_binary:
            self._signalled[handle] = True
            return use
        self._values[use.semaphore][value] = True
        return use.but(value=value)

    def wait(self, handle: int, stage: Stage = Stage.NONE, value: int = 0) -> SemaphoreUse:
        """The value is 0 where the signal is not the path's."""
        objects = self._draft.objects
        if handle in objects.timelines:
            value = value if value > objects.timelines[handle] else 0
            if value and handle in self._external:  # another program gives it, unless a submit does
                self._values[self.name(handle)].setdefault(value, False)
            return SemaphoreUse(semaphore=self.name(handle), stage=stage).but(value=value)
        if self._signalled.pop(handle, not objects.trimmed and handle not in self._external):
            return SemaphoreUse(semaphore=self.name(handle), stage=stage)
        if handle not in self._stand_ins:
            name = f"{self._draft.name(handle, 'semaphore')}_earlier"
            self._stand_ins[handle] = self.declare(name, Semaphore(type="timeline"))
        return SemaphoreUse(semaphore=self._stand_ins[handle], stage=stage, value=0)

    def settled(self, steps: list[ops.Step]) -> list[ops.Step]:
        """Timeline values become 1, 2, 3 and so on, in the same order."""
        ordered = {name: sorted(values) for name, values in self._values.items()}

        def rank(name: str, value: int) -> int:
            """0 where no step of the path gives the value."""
            values = ordered.get(name, [])
            at = bisect_left(values, value)
            if at < len(values) and self._values[name][values[at]]:
                return at + 1
            self._draft.tell(
                "A wait for a timeline value of another program, or of a later frame, is imported as "
                "already satisfied.",
                name,
            )
            return 0

        def ranked(listed: tuple[SemaphoreUse, ...]) -> tuple[SemaphoreUse, ...]:
            return tuple(u.but(value=rank(u.semaphore, u.value)) if u.value else u for u in listed)

        def renumbered(step: ops.Step) -> ops.Step:
            if isinstance(step, ops.Submit):
                waits = ranked(step.wait)
                is_lost = any(old.value and not new.value for old, new in zip(step.wait, waits, strict=True))
                return step.but(wait=waits, signal=ranked(step.signal), assumed=step.assumed or is_lost)
            if isinstance(step, ops.HostWait | ops.HostSignal) and step.semaphore:
                value = rank(step.semaphore, step.value or 0)
                return step.but(value=value, assumed=step.assumed or not value)
            return step

        return list(map(renumbered, steps))
