"""A program that keeps running while its path is edited."""

import os
from collections import deque
from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import islice
from typing import Any, NamedTuple

from barrierlab.capture.orders import Flag, Orders
from barrierlab.capture.program import Frames, Program
from barrierlab.measure import cost, stats
from barrierlab.runtime.worker.messages import Message
from barrierlab.trying import timing, validation
from barrierlab.trying.calls import Kind
from barrierlab.trying.changes import Change
from barrierlab.trying.notes import Batch, Variant
from barrierlab.trying.plan import Plan
from barrierlab.trying.runs import Run

_SETTLING = 8  # frames after an edit, in which command buffers from before it may still be submitted
_RECENT_BATCHES, _BATCHES_IN_FLIGHT, _KEPT_TIMES = 4000, 256, 2000
_MOST_RUNS = 10  # that the frames since an edit are cut into


class State(StrEnum):
    APPLIED = "applied"
    WAITING = "waiting for the program to record it"
    NEEDS_RESTART = "needs a restart"


class FrameTime(NamedTuple):
    frame: int
    microseconds: float
    edited: bool
    edition: int  # it rises with each `apply`


def _passes(changes: Sequence[Change]) -> set[object]:
    return {(change.call, change.rule) for change in changes if change.call.kind is Kind.PASS}


class Live:
    """Use it from one thread. Starting and restarting take a second or two; nothing else waits.

    With `timed`, validation is off and every other frame is without the edits. Otherwise syncval is on.
    The rest is as for `Program`.
    """

    def __init__(
        self,
        command: Sequence[str],
        timed: bool = False,
        frames: Frames | None = None,
        on_request: bool = False,
        environment: Mapping[str, str] = os.environ,
        plan: Plan | None = None,
        **options: Any,
    ) -> None:
        self.command, self.timed, self.plan, self.edition = tuple(command), timed, plan, 0
        self._environment, self._options = validation.without_validation(environment), options
        self._start(frames, on_request)

    def _start(self, frames: Frames | None, on_request: bool) -> None:
        self._problem = (
            "Validation is off while the program is timed." if self.timed else validation.layer_problem()
        )
        self._first_passes, self._first_edition = _passes(self._changes), self.edition
        self._edited_at = self._submitted_at = 0  # the frame, and the count of batches, at the last edit
        self._settled_at: int | None = None
        self._has_ended = False
        self.times: deque[FrameTime] = deque(maxlen=_KEPT_TIMES)
        orders = self._orders
        flags = orders.flags | Flag.TIMES | (0 if self._problem else Flag.CHECKS)
        self._run = Run(
            self.command, orders._replace(flags=flags), frames, on_request, self._environment, **self._options
        )

    @property
    def _changes(self) -> tuple[Change, ...]:
        return self.plan.changes if self.plan else ()

    @property
    def _orders(self) -> Orders:
        orders = self.plan.orders if self.plan else Orders()
        alternates = self.timed and (self.plan is None or self.plan.can_alternate)
        return orders._replace(
            flags=orders.flags | (Flag.ALTERNATES if alternates else 0), edition=self.edition
        )

    @property
    def program(self) -> Program:
        """To capture with. Its own `poll` must be called until the capture is done."""
        return self._run.program

    @property
    def is_running(self) -> bool:
        return not self._has_ended

    @property
    def status(self) -> int | None:
        return self._run.status

    @property
    def device(self) -> str | None:
        return next((device.name for device in self._run.notes.devices), None)

    @property
    def is_software(self) -> bool:
        return any(device.is_software for device in self._run.notes.devices)

    @property
    def frames(self) -> int:
        process = self._run.notes.busiest
        return process.presents or process.submitted

    def apply(self, plan: Plan) -> None:
        """A plan with the same changes as the last is no new edition."""
        before, self.plan = self._orders.rules, plan
        if self._orders.rules != before:
            self.poll()
            self.edition += 1
            self._edited_at, self._submitted_at, self._settled_at = (
                self.frames,
                self._run.notes.busiest.submitted,
                None,
            )
            self._run.give(self._orders)

    def _recent(self, most: int) -> list[Batch]:
        return list(islice(reversed(self._run.notes.busiest.batches), most))[::-1]

    def _samples(self, most: int = _RECENT_BATCHES) -> list[timing.Sample]:
        process, recent = self._run.notes.busiest, self._recent(most)
        skipped = 0 if process.presents else process.submitted - len(recent)
        found = [one._replace(frame=one.frame + skipped) for one in timing.samples(recent, process.presents)]
        return found[len(recent) == most :]  # the first may lack a batch

    def poll(self) -> None:
        known = self._run.notes.busiest.submitted
        self._has_ended = self._has_ended or self._run.poll()
        news = self._run.notes.busiest.submitted - known
        if self._settled_at is None and self.frames >= self._edited_at + _SETTLING:
            self._settled_at = self._run.notes.busiest.submitted
        last = self.times[-1].frame if self.times else 0
        self.times += (
            FrameTime(one.frame, one.microseconds, one.variant == Variant.WITH, one.edition)
            for one in self._samples(min(max(news, 0) + _BATCHES_IN_FLIGHT, _RECENT_BATCHES))
            if one.frame > last
        )

    @property
    def _oldest_edition(self) -> int:
        """That the program still submits command buffers of."""
        since = self._run.notes.busiest.submitted - (self._settled_at or self._run.notes.busiest.submitted)
        return min(
            (batch.edition for batch in self._recent(min(max(since, 1), 64))), default=self._first_edition
        )

    @property
    def _resubmits(self) -> bool:
        """Whether the program goes on with what it recorded before the last edit."""
        return self._settled_at is not None and self._oldest_edition < self.edition

    def states(self) -> dict[Change, State]:
        def state(change: Change) -> State:
            if change.call.kind is Kind.PASS:
                if (change.call, change.rule) not in self._first_passes:
                    return State.NEEDS_RESTART
                edition = self._first_edition
            else:
                edition = self.edition
            if (edition, change.call.key) in self._run.notes.applied:
                return State.APPLIED
            return State.NEEDS_RESTART if self._has_ended or self._resubmits else State.WAITING

        return {change: state(change) for change in self._changes}

    @property
    def needs_restart(self) -> bool:
        """Also where an edit was taken back that the program still has."""
        is_behind = self._resubmits or (self._has_ended and self._oldest_edition < self.edition)
        return is_behind or _passes(self._changes) != self._first_passes

    @property
    def unchecked(self) -> str | None:
        """Why `messages` is None."""
        return self._problem or validation.unchecked(self._run.notes)

    def messages(self) -> tuple[Message, ...] | None:
        """Of the command buffers that the program submits now.

        A hazard may lie between a frame from before an edit and the next. So a message that came only in
        the first frames after an edit goes, unless the program does not record each frame.
        """
        if self.unchecked:
            return None
        notes, oldest = self._run.notes, self._oldest_edition
        settled = self._settled_at if self.edition > self._first_edition else None
        if (
            settled is None
            or notes.busiest.submitted <= settled + _SETTLING
            or any(b.is_reused for b in self._recent(64))
        ):
            settled = -1
        return validation.folded(
            message
            for key, message in notes.messages.items()
            if (key[0] >= oldest and (notes.last_heard[key] >= settled or not message.hazard))
        )

    def ratio(self) -> stats.Ratio | None:
        """Of the frames since the last edit, which are cut into runs. None until there are enough."""
        own = [one for one in self._samples() if one.edition == self.edition] if self.timed else []
        for count in (_MOST_RUNS, stats.FEWEST_SAMPLES, 1):
            size = len(own) // count
            turns = [timing.in_turns(own[n * size : (n + 1) * size]) for n in range(count)]
            if all(turns):
                return timing.of_turns(list(filter(None, turns)), timing.tick([own]), cost.LEVEL)
        return None

    def restart(self, timed: bool | None = None) -> None:
        """With the edits from its first call on. It captures again only on request."""
        self.end()
        self.close()
        self.timed = self.timed if timed is None else timed
        self._start(None, on_request=True)

    def end(self) -> None:
        self._run.end()
        self._has_ended = True

    def close(self) -> None:
        """A program that still runs goes on without the edits."""
        self._run.close()
