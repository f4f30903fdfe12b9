"""Plays the host and the queues against each other: the order of execution, and the semaphore rules.

Order is kept as vector clocks over whole batches. Whether stages suffice is a matter for hazard analysis,
and between two signals for `signals`.
"""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from barrierlab.analysis.compile.merging import Item, Stream
from barrierlab.analysis.compile.scopes import Form
from barrierlab.analysis.validity.log import SETUP, Log, Problem, note
from barrierlab.analysis.validity.signals import Operations, SignalOrder, rest_on_stages
from barrierlab.errors import BadInput
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse

Clock = dict[str, int]  # for each queue, how many of its batches are known to be complete

UNCHAINED = "signals-not-chained"
SIGNALLED_TWICE = "signalled-twice-in-one-submit"
_NO_CHAIN = (
    "No chain leads from the one to the other: each wait on the way must be for a signal that follows "
    "the first, and share a stage with the next signal."
)
_ACQUIRES = ""  # the presentation engine's acquires count as the batches of a queue with this name


@dataclass(eq=False)
class Batch:
    """One run of a submit with its commands, or of another host step, which has number 0."""

    step: ops.Step
    frame: int
    items: Stream
    queue: str = ops.MAIN_QUEUE
    number: int = 0
    after: Clock = field(default_factory=dict)
    done: bool = False
    image: int = 0  # the number of the latest acquire when it was submitted
    waited_by_host: Operations = 0  # when it was submitted
    sources: list[tuple[SemaphoreUse, "Batch"]] = field(default_factory=list)  # its waits, with their signals
    values_awaited: list[tuple[SemaphoreUse, int]] = field(default_factory=list)
    resignals: list[tuple[str, "Batch"]] = field(default_factory=list)  # with the wait to follow

    def follows(self, other: "Batch") -> bool:
        """Whether `other` is complete before this one starts."""
        return self.after.get(other.queue, 0) >= other.number

    def signals_after(self, other: "Batch") -> bool:
        """A signal also covers every earlier batch of its own queue."""
        return self.queue == other.queue or self.follows(other)


def _join(clock: Clock, batch: Batch) -> None:
    for queue, number in (*batch.after.items(), (batch.queue, batch.number)):
        if number > clock.get(queue, 0):
            clock[queue] = number


@dataclass
class _Binary:
    signal: Batch | None = None  # not yet waited for
    wait: Batch | None = None  # the latest
    acquire: Batch | None = None  # of the image whose copy was signalled


class Queues:
    def __init__(self, path: Path, setup: Stream, frame: Stream, log: Log) -> None:
        self._path, self._log = path, log
        self._calls = {True: _host_calls(setup), False: _host_calls(frame)}
        self._highest = {True: _highest_signals(setup), False: _highest_signals(frame)}
        self._host: Clock = {}
        self._pending: defaultdict[str, deque[Batch]] = defaultdict(deque)
        self._counts: Counter[str] = Counter()
        self._last_run: dict[str, Batch] = {}
        self._order = SignalOrder(path) if rest_on_stages(path) else None
        self._submitted: defaultdict[int, dict[str, Batch]] = defaultdict(dict)  # by frame, each queue's last
        self._fences: dict[str, Batch] = {}
        self._binaries: defaultdict[tuple[str, int], _Binary] = defaultdict(_Binary)
        self._timelines: defaultdict[str, list[tuple[int, Batch]]] = defaultdict(list)
        self._acquire: Batch | None = None
        self._presented: defaultdict[int, Clock] = defaultdict(dict)  # what each image's present follows
        self._presents: defaultdict[str, list[Batch]] = defaultdict(list)  # by queue, since it was last idle
        self._executed: list[Batch] = []

    def run(self, frame: int) -> list[Batch]:
        """Issues the setup or one frame. Returns its host steps in an order in which they can execute."""
        self._executed, self._fences, self._acquire = [], {}, None
        oldest = frame - self._path.frames_in_flight
        for earlier in (oldest, SETUP) if oldest >= 0 else ():
            for batch in self._submitted.pop(earlier, {}).values():
                self._host_sees(batch)
        for items in self._calls[frame == SETUP]:
            batch = Batch(items[-1][0].step, frame, items)
            match step := batch.step:
                case ops.Submit():
                    self._submit(batch, step)
                    continue
                case ops.Acquire():
                    self._acquire_image(batch, step)
                case ops.Present():
                    self._present(batch, step)
                case ops.HostWait():
                    self._host_wait(batch, step)
                case ops.WaitIdle():
                    self._wait_idle(batch, step)
                case _ if not step.is_work:
                    raise BadInput(f"Analysis does not know what a `{step.op}` step waits for.")
            self._executed.append(batch)
        while stalled := next((queue[0] for queue in self._pending.values() if queue), None):
            self._break_deadlock(stalled)
        return self._executed

    def _host_sees(self, batch: Batch, timeline: str | None = None) -> None:
        _join(self._host, batch)
        if self._order:
            self._order.host_waits(batch, timeline)

    def _report(self, batch: Batch, problem: Problem, earlier: Batch | None = None) -> None:
        if earlier is None:
            self._log.add(batch.step.id, problem)
        else:
            self._log.add(
                batch.step.id,
                problem,
                earlier.step.id,
                batch.frame - max(earlier.frame, 0) if batch.frame > 0 else 0,
            )

    def _place(self, earlier: Batch, now: Batch) -> str:
        is_earlier = SETUP < earlier.frame < now.frame
        return self._log.place(earlier.step.id) + (" of an earlier frame" if is_earlier else "")

    def _rule(self, batch: Batch, modern: str, legacy: str) -> str:
        return legacy if is_legacy(self._path, batch.step) else modern

    def _is_timeline(self, name: str) -> bool:
        return self._path.semaphores[name].type == "timeline"

    def _total(self, name: str, value: int | None, frame: int) -> int:
        base = 0 if frame == SETUP else self._highest[True][name] + frame * self._highest[False][name]
        return base + (value or 0)

    def _binary(self, batch: Batch, name: str) -> _Binary:
        """Images come in any order, so one state stands for all copies of a semaphore per image."""
        per = self._path.semaphores[name].per
        if per == "image" and self._acquire is None:
            text = f"uses {name}, which is per image, before an acquire has chosen one. Make it per frame."
            self._report(batch, Problem("per-image-before-acquire", text, blocks=True))
        return self._binaries[
            name, max(batch.frame, 0) % self._path.frames_in_flight if per == "frame" else 0
        ]

    def _wait_binary(self, batch: Batch, name: str, rule: str) -> Batch | None:
        """Returns the batch that signals it."""
        state = self._binary(batch, name)
        signal, state.signal, state.wait = state.signal, None, batch
        if self._path.semaphores[name].per == "image" and state.acquire is not self._acquire:
            signal = None
        if signal is None:
            text = (
                f"waits for ever for {name}: no signal of it is submitted that an earlier wait has not taken."
            )
            self._report(batch, Problem(rule, f"{text} Signal it first, or drop the wait.", blocks=True))
        elif not signal.done:
            text = f"waits for {name} while {self._place(signal, batch)}, which signals it, still waits for a"
            self._report(
                batch, Problem(rule, f"{text} value that nothing submitted signals.", blocks=True), signal
            )
            while not signal.done:
                self._execute(self._pending[signal.queue].popleft())
                self._drain()
        return signal

    def _signal_binary(self, batch: Batch, name: str, rule: str) -> Batch | None:
        """Returns the wait that must have ended by the time of this signal."""
        state = self._binary(batch, name)
        earlier, state.signal, state.acquire = state.signal, batch, self._acquire
        if earlier is batch:
            text = f"signals {name} twice, and no wait can come between the two. Signal it once."
            self._report(batch, Problem(rule, text, name=SIGNALLED_TWICE))
        elif earlier:
            text = (
                f"signals {name}, which {self._place(earlier, batch)} has signalled and nothing "
                "has waited for."
            )
            self._report(batch, Problem(rule, f"{text} Each signal needs one wait."), earlier)
        return None if earlier else state.wait

    def _submit(self, batch: Batch, step: ops.Submit) -> None:
        self._counts[step.queue] += 1
        batch.queue, batch.number, batch.after = step.queue, self._counts[step.queue], dict(self._host)
        batch.image = self._counts[_ACQUIRES]
        batch.waited_by_host = self._order.host if self._order else 0
        for use in step.wait:
            if self._is_timeline(use.semaphore):
                batch.values_awaited.append((use, self._total(use.semaphore, use.value, batch.frame)))
            else:
                rule = self._rule(
                    batch, "vkQueueSubmit2-semaphore-03873", "vkQueueSubmit-pWaitSemaphores-03238"
                )
                if signal := self._wait_binary(batch, use.semaphore, rule):
                    batch.sources.append((use, signal))
        for use in step.signal:
            name = use.semaphore
            if not self._is_timeline(name) and (
                wait := self._signal_binary(batch, name, self._signal_rule(batch))
            ):
                batch.resignals.append((name, wait))
        self._submitted[batch.frame][step.queue] = batch
        if step.fence:
            self._fences[step.fence] = batch
        self._pending[step.queue].append(batch)
        self._drain()

    def _signal_rule(self, batch: Batch) -> str:
        return self._rule(batch, "vkQueueSubmit2-semaphore-03868", "vkQueueSubmit-pSignalSemaphores-00067")

    def _reaching(self, name: str, value: int) -> Batch | None:
        made = self._timelines[name]
        index = bisect_left(made, value, key=lambda signal: signal[0])
        return made[index][1] if index < len(made) else None

    def _missing(self, batch: Batch) -> str | None:
        """A timeline semaphore that holds the batch back."""
        awaited = ((use.semaphore, value) for use, value in batch.values_awaited)
        return next((name for name, value in awaited if value > 0 and not self._reaching(name, value)), None)

    def _drain(self) -> None:
        while ready := next((q for q in self._pending.values() if q and not self._missing(q[0])), None):
            self._execute(ready.popleft())

    def _break_deadlock(self, batch: Batch, host: Batch | None = None) -> None:
        """Reports the batch at the head of a queue, and lets it run so that the rest can be checked."""
        before = f"before the host waits in {self._log.place(host.step.id)}" if host else "in its frame"
        text = (
            f"waits for ever for {self._missing(batch)}: nothing that can run {before} signals the value. "
            "A signal must come from an earlier submit, or from another queue."
        )
        if batch.frame != SETUP and self._highest[True][self._missing(batch) or ""]:
            text += " Values count within the frame: to wait for setup's last, wait for 0."
        self._report(batch, Problem("endless-wait", text, blocks=True))
        self._execute(self._pending[batch.queue].popleft())
        self._drain()

    def _execute(self, batch: Batch) -> None:
        assert isinstance(batch.step, ops.Submit)
        if previous := self._last_run.get(batch.queue):  # a wait holds back later batches too
            for queue, number in previous.after.items():
                batch.after[queue] = max(number, batch.after.get(queue, 0))
        for use, value in batch.values_awaited:
            if value > 0 and (signal := self._reaching(use.semaphore, value)):
                batch.sources.append((use, signal))
        for _, signal in batch.sources:
            _join(batch.after, signal)
        if self._order:
            commands = (placed for placed, _ in batch.items)
            self._order.play(batch, batch.step, commands, batch.waited_by_host, batch.sources)
        for name, wait in batch.resignals:
            self._check_reuse(batch, name, wait)
        for use in batch.step.signal:
            if self._is_timeline(use.semaphore):
                self._signal_timeline(batch, use)
        batch.done, self._last_run[batch.queue] = True, batch
        self._executed.append(batch)

    def _check_stages(self, batch: Batch, name: str, earlier: Batch, rule: str, text: str) -> None:
        """Of a signal that follows an earlier batch as long as waits hold back whole batches."""
        form = Form.SIGNAL if self._is_timeline(name) else Form.WAIT
        signaller = batch if isinstance(batch.step, ops.Submit) else None
        if self._order and not self._order.follows(signaller, name, earlier, form):
            self._report(batch, Problem(rule, f"{text} {_NO_CHAIN}", name=UNCHAINED), earlier)

    def _came_round(self, batch: Batch, wait: Batch) -> bool:
        """Whether the image of a wait was presented after it, and acquired again before a batch."""
        presented = self._presented[wait.image].get(wait.queue, 0) >= wait.number
        return presented and batch.after.get(_ACQUIRES, 0) > wait.image

    def _check_reuse(self, batch: Batch, name: str, wait: Batch) -> None:
        text = f"signals {name} while {self._place(wait, batch)} may still be waiting for it."
        if not isinstance(wait.step, ops.Present):
            if self._path.semaphores[name].per == "image" and self._came_round(batch, wait):
                return
            if not batch.signals_after(wait):
                problem = Problem(self._signal_rule(batch), f"{text} Use another semaphore.", blocks=True)
                self._report(batch, problem, wait)
            else:
                self._check_stages(batch, name, wait, self._signal_rule(batch), text)
        elif self._path.semaphores[name].per == "image":
            if not batch.after.get(_ACQUIRES, 0) > wait.number:
                problem = Problem(self._signal_rule(batch), f"{text} Wait for the image's acquire first.")
                self._report(batch, problem, wait)
        elif wait.done:
            remedy = "Waiting for idle is enough in practice, but the spec does not promise it for a present."
            self._report(
                batch, note("present-semaphore-after-idle", f'{text} {remedy} `per = "image"` is safe.'), wait
            )
        else:
            remedy = (
                "No fence covers a present: only acquiring the same image again does. "
                'Give it `per = "image"`.'
            )
            self._report(batch, Problem(self._signal_rule(batch), f"{text} {remedy}"), wait)

    def _signal_timeline(self, batch: Batch, use: SemaphoreUse) -> None:
        """Drivers lose the device, or the value, over a timeline that does not rise."""
        name, value = use.semaphore, use.value
        total, made = self._total(name, value, batch.frame), self._timelines[name]
        current, earlier = made[-1] if made else (0, None)
        rule = self._rule(batch, "VkSubmitInfo2-semaphore-03882", "VkSubmitInfo-pSignalSemaphores-03242")
        if earlier is batch:
            low, high = sorted((value or 0, current - total + (value or 0)))
            text = (
                f"signals {name} twice, with {low} and {high}. The signals of one submit have no order, so "
                f"the value may not rise. Signal only {high}, which also ends every wait for less."
            )
            self._report(batch, Problem(rule, text, blocks=total <= current, name=SIGNALLED_TWICE))
            made += [(total, batch)] * (total > current)
            return
        if total <= current:
            text = (
                f"signals {name} = {value}, which is not above the value that it has by then. "
                "Values must rise."
            )
            self._report(batch, Problem(rule, text, blocks=True), earlier)
            return
        if earlier:
            text = (
                f"signals {name} = {value}, but {self._place(earlier, batch)} may signal a lower "
                "value after it."
            )
            remedy = "Wait for that value first, or give each queue a timeline of its own."
            if not batch.signals_after(earlier):
                self._report(batch, Problem(rule, f"{text} {remedy}", blocks=True), earlier)
            else:
                self._check_stages(batch, name, earlier, rule, text)
        made.append((total, batch))

    def _acquire_image(self, batch: Batch, step: ops.Acquire) -> None:
        self._counts[_ACQUIRES] += 1
        batch.queue, batch.number, batch.done = _ACQUIRES, self._counts[_ACQUIRES], True
        name, rule = step.signal, "vkAcquireNextImageKHR-semaphore-"
        if name is None:
            if not step.host_wait:
                text = "signals nothing, so nothing can tell when the image is ready. Give it a `signal`."
                self._report(batch, Problem(rule + "01780", text))
        elif self._is_timeline(name):
            text = f"signals {name}, a timeline semaphore. Acquire takes only a binary one."
            self._report(batch, Problem(rule + "03265", text))
        else:
            self._acquire = None
            wait = self._signal_binary(batch, name, rule + "01286")
            if wait:
                self._check_acquire_reuse(batch, name, wait, rule + "01779")
        self._acquire = batch
        if step.host_wait:
            _join(self._host, batch)

    def _check_acquire_reuse(self, batch: Batch, name: str, wait: Batch, rule: str) -> None:
        text = f"signals {name} while {self._place(wait, batch)} may still be waiting for it."
        if isinstance(wait.step, ops.Present) or self._host.get(wait.queue, 0) < wait.number:
            remedy = "It needs a semaphore of its own for each frame in flight, which a submit waits for."
            self._report(batch, Problem(rule, f"{text} {remedy}"), wait)
        else:
            self._check_stages(batch, name, wait, rule, text)

    def _present(self, batch: Batch, step: ops.Present) -> None:
        batch.queue, batch.number = step.queue, self._counts[_ACQUIRES]  # numbered after its acquire
        self._presents[step.queue].append(batch)
        for name in step.wait:
            if self._is_timeline(name):
                text = f"waits for {name}, a timeline semaphore. Present takes only binary ones."
                self._report(batch, Problem("vkQueuePresentKHR-pWaitSemaphores-03267", text, blocks=True))
            elif signal := self._wait_binary(batch, name, "vkQueuePresentKHR-pWaitSemaphores-03268"):
                _join(self._presented[batch.number], signal)

    def _await(self, host: Batch, batches: Iterable[Batch], timeline: str | None = None) -> None:
        for batch in batches:
            while not batch.done:
                self._break_deadlock(self._pending[batch.queue][0], host)
            self._host_sees(batch, timeline)

    def _host_wait(self, batch: Batch, step: ops.HostWait) -> None:
        name = step.semaphore
        if name and not self._is_timeline(name):
            text = f"waits for {name}, a binary semaphore. The host can wait only for a timeline or a fence."
            self._report(batch, Problem("VkSemaphoreWaitInfo-pSemaphores-03256", text, blocks=True))
        elif name:
            total = self._total(name, step.value, batch.frame)
            if total > 0 and (signal := self._reaching(name, total)):
                self._await(batch, [signal], name)
            elif total > 0:
                text = (
                    f"waits for ever for {name} = {step.value}: nothing submitted before it can signal that."
                )
                self._report(batch, Problem("endless-wait", text, blocks=True))
        elif step.fence is None:
            if not self._submitted[batch.frame]:
                text = "waits for nothing, as the frame has submitted nothing yet. Put a submit before it."
                self._report(batch, note("wait-for-nothing", text))
            self._await(batch, self._submitted[batch.frame].values())
        elif step.fence in self._fences:
            self._await(batch, [self._fences[step.fence]])
        else:
            text = f"waits for ever for the fence {step.fence}, which no earlier submit of the frame has."
            self._report(batch, Problem("fence-not-submitted", text, blocks=True))

    def _wait_idle(self, batch: Batch, step: ops.WaitIdle) -> None:
        for queue in [step.queue] if step.queue else self._path.queue_names:
            self._await(batch, [*self._pending[queue]][-1:] or filter(None, [self._last_run.get(queue)]))
            for present in self._presents.pop(queue, ()):
                present.done = True


def _host_calls(stream: Stream) -> list[list[Item]]:
    """Each host step, last in a list that for a submit starts with its commands."""
    calls: list[list[Item]] = []
    recorded: list[Item] = []
    for item in stream:
        step = item[0].step
        if step.recorded:
            recorded.append(item)
        elif isinstance(step, ops.Submit):
            calls.append([*recorded, item])
            recorded = []
        else:
            calls.append([item])
    return calls


def _highest_signals(stream: Stream) -> Counter[str]:
    highest: Counter[str] = Counter()
    for placed, _ in stream:
        for use in placed.step.signal if type(placed.step) is ops.Submit else ():
            highest[use.semaphore] = max(highest[use.semaphore], use.value or 0)
    return highest
