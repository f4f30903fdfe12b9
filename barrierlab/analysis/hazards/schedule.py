"""Unrolls the host's steps over frames, matches waits with signals, and puts batches in a legal order."""

from bisect import bisect_left
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path import steps as ops
from barrierlab.path.model import Path


@dataclass(eq=False, slots=True)
class Batch:
    """One host step in one frame. Without `placed`, it is the lab's wait for an earlier frame."""

    placed: Placed | None
    frame: int
    image: int  # how many images were acquired so far
    commands: Sequence[Placed] = ()
    signals: list[tuple[int, "Batch", int]] = field(default_factory=list)  # own index, signaller, its index
    fences: list["Batch"] = field(default_factory=list)
    starved: bool = False  # it waits for a timeline value that no unrolled frame signals
    done: bool = False

    @property
    def step(self) -> ops.Step | None:
        return self.placed.step if self.placed else None

    @property
    def ready(self) -> bool:
        return not self.starved and all(batch.done for _, batch, _ in self.signals)


def _highest_signals(path: Path, stream: Sequence[Placed]) -> dict[str, int]:
    highest: dict[str, int] = {}
    for placed in stream:
        if isinstance(placed.step, ops.Submit):
            for use in placed.step.signal:
                if path.semaphores[use.semaphore].type == "timeline":
                    highest[use.semaphore] = max(highest.get(use.semaphore, 0), use.value or 0)
    return highest


def _waits(step: ops.Step | None) -> list[tuple[str, int | None]]:
    if isinstance(step, ops.Submit):
        return [(use.semaphore, use.value) for use in step.wait]
    if isinstance(step, ops.Present):
        return [(name, None) for name in step.wait]
    return [(step.semaphore, step.value)] if isinstance(step, ops.HostWait) and step.semaphore else []


def _signals(step: ops.Step | None) -> list[tuple[str, int | None]]:
    if isinstance(step, ops.Submit):
        return [(use.semaphore, use.value) for use in step.signal]
    return [(step.signal, None)] if isinstance(step, ops.Acquire) and step.signal else []


class Schedule:
    def __init__(self, path: Path, setup: Sequence[Placed], frame: Sequence[Placed], frames: int) -> None:
        self._path, self._frames = path, frames
        self._in_setup, self._in_frame = _highest_signals(path, setup), _highest_signals(path, frame)
        self._batches: list[Batch] = []
        self._last: dict[str, Batch] = {}
        self._image = 0
        ended = {SETUP: self._unroll(setup, SETUP)}
        for number in range(frames + self._lookahead(frame)):
            if (due := number - path.frames_in_flight) >= 0:
                fences = {**ended[SETUP], **ended[due]} if due == 0 else ended[due]
                self._batches.append(Batch(None, number, self._image, fences=list(fences.values())))
            ended[number] = self._unroll(frame, number)
        self._match()

    def _lookahead(self, frame: Sequence[Placed]) -> int:
        """How many frames later the furthest signal comes that a frame waits for."""
        waits = (wait for placed in frame for wait in _waits(placed.step))
        ahead = [((value or 0) - 1) // high for name, value in waits if (high := self._in_frame.get(name))]
        return min(max([0, *ahead]), self._path.frames_in_flight - 1) if self._path.repeat else 0

    def _unroll(self, stream: Sequence[Placed], frame: int) -> dict[str, Batch]:
        """Returns the last submit to each queue."""
        recorded: list[Placed] = []
        last: dict[str, Batch] = {}
        fenced: dict[str, Batch] = {}
        for placed in stream:
            step = placed.step
            if step.recorded:
                recorded.append(placed)
                continue
            self._image += isinstance(step, ops.Acquire)
            issued_batch = Batch(placed, frame, self._image)
            self._batches.append(issued_batch)
            if isinstance(step, ops.Submit):
                issued_batch.commands, recorded = recorded, []
                last[step.queue] = self._last[step.queue] = issued_batch
                if step.fence:
                    fenced[step.fence] = issued_batch
            elif isinstance(step, ops.WaitIdle):
                issued_batch.fences = [
                    batch for queue, batch in self._last.items() if step.queue in (None, queue)
                ]
            elif isinstance(step, ops.HostWait) and step.fence:
                issued_batch.fences = [fenced[step.fence]] if step.fence in fenced else []
            elif isinstance(step, ops.HostWait) and not step.semaphore:
                issued_batch.fences = list(last.values())
        return last

    def _total(self, name: str, value: int, frame: int) -> int:
        if frame == SETUP:
            return value
        return self._in_setup.get(name, 0) + frame * self._in_frame.get(name, 0) + value

    def _match(self) -> None:
        """A timeline wait can count only on the lowest signal that satisfies it."""
        path = self._path
        timelines: dict[str, list[tuple[int, Batch, int]]] = {}
        for batch in self._batches:
            for index, (name, value) in enumerate(_signals(batch.step)):
                if path.semaphores[name].type == "timeline" and value is not None:
                    timelines.setdefault(name, []).append(
                        (self._total(name, value, batch.frame), batch, index)
                    )
        for signals in timelines.values():
            signals.sort(key=lambda signal: signal[0])
        pending: dict[tuple[str, int], tuple[Batch, int]] = {}
        acquired = {batch.step.signal for batch in self._batches if isinstance(batch.step, ops.Acquire)}

        def binary(name: str, batch: Batch) -> tuple[str, int]:
            per_frame = path.semaphores[name].per == "frame"
            return name, max(batch.frame, 0) % path.frames_in_flight if per_frame else 0

        for batch in self._batches:
            for index, (name, value) in enumerate(_waits(batch.step)):
                if path.semaphores[name].type == "binary" or value is None or name in acquired:
                    if signal := pending.pop(binary(name, batch), None):
                        batch.signals.append((index, *signal))
                elif (total := self._total(name, value, batch.frame)) > 0:
                    signals = timelines.get(name, [])
                    at = bisect_left(signals, total, key=lambda signal: signal[0])
                    if at < len(signals):
                        batch.signals.append((index, *signals[at][1:]))
                    else:
                        batch.starved = batch.frame >= self._frames
            for index, (name, _) in enumerate(_signals(batch.step)):
                pending[binary(name, batch)] = batch, index

    def __iter__(self) -> Iterator[tuple[Batch, bool]]:
        """Each turn when the host takes it (False), and each submit and present again when it runs (True).

        What can never run is invalid. It is run all the same, without the wait, so its hazards are found.
        """
        queues: dict[str, deque[Batch]] = {}

        def run(forced: bool) -> Iterator[tuple[Batch, bool]]:
            while True:
                heads = [waiting for waiting in queues.values() if waiting]
                ready = [waiting for waiting in heads if waiting[0].ready]
                if forced and not ready:
                    ready = [waiting for waiting in heads if waiting[0].frame < self._frames][:1]
                if not ready:
                    return
                issued_batch = ready[0].popleft()
                yield issued_batch, True
                issued_batch.done = True

        for issued_batch in self._batches:
            step = issued_batch.step
            if isinstance(step, ops.Submit | ops.Present):
                yield issued_batch, False
                queues.setdefault(step.queue, deque()).append(issued_batch)
            else:
                if not issued_batch.ready or not all(batch.done for batch in issued_batch.fences):
                    if issued_batch.frame >= self._frames:
                        break
                    yield from run(forced=True)
                yield issued_batch, False
                issued_batch.done = True
            yield from run(forced=False)
        yield from run(forced=True)
