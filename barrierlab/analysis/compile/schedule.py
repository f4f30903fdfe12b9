"""Unrolls the host's steps over frames, matches waits with signals, and puts batches in a legal order."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import itemgetter

from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.merging import Item, Stream
from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.stream import Placed
from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.model import Path

Semaphores = Sequence[tuple[str, int | None]]  # each with its value
HostCall = tuple[Item, Stream, Semaphores, Semaphores]  # with a submit's commands, its waits and its signals


@dataclass(eq=False, slots=True)
class Batch:
    """One host step in one frame. Without `placed`, it is the lab's wait for an earlier frame."""

    placed: Placed | None
    frame: int
    images: Mapping[str, int]  # how often each swapchain image was acquired so far
    accesses: Accesses = ()  # the host's own
    commands: Stream = ()
    signals: list[tuple[int, "Batch", int]] = field(default_factory=list)  # own index, signaller, its index
    fences: Sequence["Batch"] = ()  # submits and acquires
    setter: "Batch | None" = None  # the submit that sets the event which the host waits for
    needs: list["Batch"] = field(default_factory=list)  # those that must have run when it is issued
    stalled: Sequence["Batch"] = ()  # of those, the ones that could not run by themselves
    forced_by: "Batch | None" = None  # the wait for whose sake it ran without its signals
    starved: bool = False  # it waits for a timeline value that no unrolled frame signals
    done: bool = False

    @property
    def step(self) -> ops.Step | None:
        return self.placed.step if self.placed else None

    @property
    def ready(self) -> bool:
        return not self.starved and all(batch.done for _, batch, _ in self.signals)


def _semaphores(step: ops.Step) -> tuple[Semaphores, Semaphores]:
    """Those that a host step waits for, and those that it signals."""
    if isinstance(step, ops.Submit):
        return [(u.semaphore, u.value) for u in step.wait], [(u.semaphore, u.value) for u in step.signal]
    if isinstance(step, ops.Present):
        return [(name, None) for name in step.wait], ()
    if isinstance(step, ops.HostWait):
        return [(step.semaphore, step.value)] if step.semaphore else (), ()
    if isinstance(step, ops.Acquire):
        return (), [(step.signal, None)] if step.signal else ()
    if isinstance(step, ops.HostSignal):
        return (), [(step.semaphore, step.value)]
    if not step.is_work and not isinstance(step, ops.WaitIdle | ops.HostSetEvent | ops.HostResetEvent):
        raise BadInput(f"Analysis does not know what a `{step.op}` step waits for.")
    return (), ()


def _host_calls(stream: Stream) -> list[HostCall]:
    calls: list[HostCall] = []
    recorded: list[Item] = []
    for item in stream:
        step = item[0].step
        if type(step).recorded:
            recorded.append(item)
        elif type(step) is ops.Submit:
            calls.append((item, recorded, *_semaphores(step)))
            recorded = []
        else:
            calls.append((item, (), *_semaphores(step)))
    return calls


def _sets(submit: Batch, event: str) -> bool:
    return any(
        type(placed.step) is ops.SetEvent and placed.step.event == event for placed, _ in submit.commands
    )


def _highest_signals(calls: Iterable[HostCall]) -> Counter[str]:
    highest = Counter[str]()
    for *_, signals in calls:
        for name, value in signals:
            highest[name] = max(highest[name], value or 0)
    return highest


class Schedule:
    """Yields each batch when the host issues it (False), and a submit or present again when it runs (True).

    What can never run is invalid. It is run all the same, without the wait, so that the rest can be judged.
    `strict` is for valid usage: each frame must finish by itself, and the signal of a binary semaphore must
    be able to run by the time that a wait for it is issued.
    """

    def __init__(self, path: Path, streams: Sequence[Stream], frames: int, strict: bool = False) -> None:
        self._path, self.frames, self._strict = path, frames, strict
        setup, frame = map(_host_calls, streams)
        self._in_setup, self._in_frame = _highest_signals(setup), _highest_signals(frame)
        self._issued: list[tuple[Batch, Semaphores, Semaphores]] = []
        self._last: dict[str, Batch] = {}
        self._pending: defaultdict[str, deque[Batch]] = defaultdict(deque)
        self._order: list[tuple[Batch, bool]] = []
        self._images = Counter[str]()  # it is replaced, and never changed
        ended = {SETUP: self._unroll(setup, SETUP)}
        for number in range(frames if strict else frames + self._lookahead(frame)):
            if (due := number - path.frames_in_flight) >= 0:
                fences = {**ended[SETUP], **ended[due]} if due == 0 else ended[due]
                self._issued.append((Batch(None, number, self._images, fences=[*fences.values()]), (), ()))
            ended[number] = self._unroll(frame, number)
        self._match()
        self._play()

    def __iter__(self) -> Iterator[tuple[Batch, bool]]:
        return iter(self._order)

    def of_frame(self, frame: int) -> list[tuple[Batch, bool]]:
        return [event for event in self._order if event[0].frame == frame]

    def value(self, name: str, value: int | None, frame: int) -> int:
        """What a timeline reaches. Each frame counts on from the highest signal before it."""
        return (value or 0) + (0 if frame == SETUP else self._in_setup[name] + frame * self._in_frame[name])

    def copy_of(self, name: str, frame: int) -> tuple[str, int]:
        """Of a binary semaphore. Images come in any order, so one stands for all that are per image."""
        per_frame = self._path.semaphores[name].per == "frame"
        return name, max(frame, 0) % self._path.frames_in_flight if per_frame else 0

    def _lookahead(self, frame: Iterable[HostCall]) -> int:
        """How many frames later the furthest signal comes that a frame waits for."""
        waits = (wait for _, _, own, _ in frame for wait in own)
        ahead = [((value or 0) - 1) // high for name, value in waits if (high := self._in_frame[name])]
        return min(max([0, *ahead]), self._path.frames_in_flight - 1) if self._path.repeat else 0

    def _unroll(self, calls: Iterable[HostCall], frame: int) -> dict[str, Batch]:
        """Returns the last submit to each queue."""
        last: dict[str, Batch] = {}
        fenced: dict[str, Batch] = {}
        submits: list[Batch] = []
        for (placed, accesses), commands, waits, signals in calls:
            step = placed.step
            if type(step) is ops.Acquire:
                self._images = self._images + Counter([step.image.name])
            batch = Batch(placed, frame, self._images, accesses, commands)
            self._issued.append((batch, waits, signals))
            if type(step) is ops.Submit:
                last[step.queue] = self._last[step.queue] = batch
                if step.fence:
                    fenced[step.fence] = batch
                submits.append(batch)
            elif type(step) is ops.Acquire and step.fence:
                fenced[step.fence] = batch
            elif type(step) is ops.HostWait and step.event:
                batch.setter = next((each for each in reversed(submits) if _sets(each, step.event)), None)
            elif type(step) is ops.WaitIdle:
                batch.fences = [submit for queue, submit in self._last.items() if step.queue in (None, queue)]
            elif type(step) is ops.HostWait and step.fence:
                batch.fences = [fenced[step.fence]] if step.fence in fenced else []
            elif type(step) is ops.HostWait and not step.semaphore:
                batch.fences = list(last.values())
        return last

    def _match(self) -> None:
        """A timeline wait can count only on the lowest signal that satisfies it."""
        semaphores, acquired = self._path.semaphores, set[str]()
        timelines: defaultdict[str, list[tuple[int, Batch, int]]] = defaultdict(list)
        for batch, _, signals in self._issued:
            for index, (name, value) in enumerate(signals):
                if type(batch.step) is ops.Acquire:
                    acquired.add(name)
                elif semaphores[name].type == "timeline" and value is not None:
                    timelines[name].append((self.value(name, value, batch.frame), batch, index))
        for made in timelines.values():
            made.sort(key=_VALUE)
        pending: dict[tuple[str, int], tuple[Batch, int]] = {}
        for batch, waits, signals in self._issued:
            for index, (name, value) in enumerate(waits):
                if semaphores[name].type == "binary" or value is None or name in acquired:
                    if signal := pending.pop(self.copy_of(name, batch.frame), None):
                        batch.signals.append((index, *signal))
                        batch.needs += [signal[0]] * self._strict
                elif (total := self.value(name, value, batch.frame)) > 0:
                    at = bisect_left(timelines[name], total, key=_VALUE)
                    if at < len(timelines[name]):
                        batch.signals.append((index, *timelines[name][at][1:]))
                    else:
                        batch.starved = self._strict or batch.frame >= self.frames
            for index, (name, _) in enumerate(signals if type(batch.step) is not ops.HostSignal else ()):
                pending[self.copy_of(name, batch.frame)] = batch, index

    def _play(self) -> None:
        frame, submitted = SETUP, set[Batch]()
        for batch, _, _ in self._issued:
            if self._strict and batch.frame != frame:
                self._finish()
            frame, step = batch.frame, batch.step
            queue = step.queue if type(step) is ops.Submit or type(step) is ops.Present else None
            if queue is None:
                batch.needs = [*batch.fences, *(source for _, source, _ in batch.signals)]
                batch.needs += [batch.setter] if batch.setter else []
                if frame >= self.frames and (batch.starved or not all(other.done for other in batch.needs)):
                    break
            for other in batch.needs:
                if other.placed and not other.done and other in submitted:
                    batch.stalled = (*batch.stalled, other)
                    while not other.done:
                        self._run(self._pending[other.placed.queue], batch)
            self._order.append((batch, False))
            if queue is None:
                batch.done = True
            else:
                submitted.add(batch)
                self._pending[queue].append(batch)
            self._run()
        self._finish()

    def _run(self, forced: deque[Batch] | None = None, by: Batch | None = None) -> None:
        """Runs the first batch of the queue `forced`, and then all that can run."""
        if forced:
            forced[0].forced_by = by
        while queue := forced or next((q for q in self._pending.values() if q and q[0].ready), None):
            batch, forced = queue.popleft(), None
            batch.done = True
            self._order.append((batch, True))

    def _finish(self) -> None:
        while queue := next((q for q in self._pending.values() if q and q[0].frame < self.frames), None):
            self._run(queue)


_VALUE = itemgetter(0)


def signals_first(path: Path, steps: Iterable[Placed]) -> list[Placed]:
    """Holds each submit back, with all that follows it on its queue, until its waits have their signals.

    One queue, or a host that idles after each submit, can run this order. `steps` are setup's or the frame's.
    """
    ordered: list[Placed] = []
    for batch, runs in Schedule(path, ([(placed, ()) for placed in steps], ()), 0):
        if batch.placed and runs == isinstance(batch.step, ops.Submit | ops.Present):
            ordered += (*(placed for placed, _ in batch.commands), batch.placed)
    return ordered
