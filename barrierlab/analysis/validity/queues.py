"""Rules for semaphores, fences and the host's waits, put to the batches of a schedule.

Order is kept as vector clocks over whole batches. Whether stages suffice is a matter for hazard analysis,
and between two signals for `signals`.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from operator import itemgetter

from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.schedule import Batch, Schedule
from barrierlab.analysis.validity.chains import Clock, join
from barrierlab.analysis.validity.log import Log, Problem, note
from barrierlab.analysis.validity.signals import signal_order
from barrierlab.path import steps as ops
from barrierlab.path.commands.synchronization import events_in
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import SemaphoreUse
from barrierlab.path.swapchains import images_of_semaphores

UNCHAINED = "signals-not-chained"
SIGNALLED_TWICE = "signalled-twice-in-one-submit"
_NO_CHAIN = (
    "No dependency chain leads from the first signal to the second. In a chain, each wait is for a signal "
    "that follows the first, and shares a stage with the next signal."
)
_ACQUIRES = "\0"  # the acquires of a swapchain image count as the batches of a queue: this, then its name


@dataclass(eq=False, slots=True)
class Issued:
    """A scheduled batch with what is known to precede it. The host's own steps have number 0."""

    scheduled: Batch
    step: ops.Step
    frame: int
    index: int  # in the order of issue
    queue: str = ops.MAIN_QUEUE
    number: int = 0  # on its queue
    after: Clock = field(default_factory=dict)  # for each queue, how many of its batches are complete
    sources: list[tuple[SemaphoreUse, "Issued"]] = field(default_factory=list)  # waits, with their signals
    resignals: list[tuple[str, "Issued"]] = field(default_factory=list)  # with the wait to follow
    idled: bool = False  # the host has since waited for this present's queue to be idle

    def follows(self, other: "Issued") -> bool:
        """Whether `other` is complete before this one starts."""
        return self.after.get(other.queue, 0) >= other.number

    def signals_after(self, other: "Issued") -> bool:
        """A signal also covers every earlier batch of its own queue."""
        return self.queue == other.queue or self.follows(other)


def _join(clock: Clock, batch: Issued) -> None:
    if batch.number > join(clock, batch.after).get(batch.queue, 0):
        clock[batch.queue] = batch.number


@dataclass
class _Binary:
    signal: Issued | None = None  # not yet waited for
    wait: Issued | None = None  # the latest
    acquire: Issued | None = None  # of the image whose copy was signalled


class Queues:
    def __init__(self, path: Path, schedule: Schedule, log: Log) -> None:
        self._path, self._schedule, self._log = path, schedule, log
        self.order = signal_order(path)
        self._issued: dict[Batch, Issued] = {}
        self._host: Clock = {}
        self._counts: Counter[str] = Counter()
        self._last_run: dict[str, Issued] = {}
        self._binaries: defaultdict[tuple[str, int], _Binary] = defaultdict(_Binary)
        self._timelines: defaultdict[str, list[tuple[int, Issued]]] = defaultdict(list)
        self._promised: defaultdict[str, list[tuple[int, Issued]]] = defaultdict(list)  # by submits
        self._image_of = images_of_semaphores(path)
        self._acquires: dict[str, Issued] = {}  # by image, the frame's latest
        self._presented: defaultdict[tuple[str, int], Clock] = defaultdict(dict)  # what each present follows
        self._presents: defaultdict[str, list[Issued]] = defaultdict(list)  # by queue, since it was last idle

    def run(self, frame: int) -> list[Issued]:
        """Checks the setup or one frame. Returns its submits, and the host's steps on events, as they ran."""
        self._acquires, executed = {}, []
        for scheduled, runs in self._schedule.of_frame(frame):
            step = scheduled.step
            if runs:
                if type(step) is ops.Submit:
                    executed.append(self._issued[scheduled])
                    self._execute(executed[-1], step)
                continue
            for awaited in scheduled.fences:
                self._host_sees(self._issued[awaited])
            if step is None or step.is_work:
                continue
            batch = self._issued[scheduled] = Issued(scheduled, step, frame, len(self._issued))
            if type(step) is ops.Submit:
                self._submit(batch, step)
            elif type(step) is ops.Acquire:
                self._acquire_image(batch, step)
            elif type(step) is ops.Present:
                self._present(batch, step)
            elif events_in(step):
                batch.after = dict(self._host)
                executed.append(batch)
            elif type(step) is ops.HostSignal:
                self._host_signal(batch, step)
            elif type(step) is ops.HostWait:
                self._host_wait(batch, step)
            elif type(step) is ops.WaitIdle:
                for queue in [step.queue] if step.queue else [*self._presents]:
                    for present in self._presents.pop(queue, ()):
                        present.idled = True
        return executed

    def _host_sees(self, batch: Issued, timeline: str | None = None) -> None:
        _join(self._host, batch)
        if self.order:
            self.order.host_waits(batch.scheduled, timeline)

    def _report(self, batch: Issued, problem: Problem, earlier: Issued | None = None) -> None:
        if earlier is None:
            self._log.add(batch.step.id, problem)
        else:
            self._log.add(
                batch.step.id,
                problem,
                earlier.step.id,
                batch.frame - max(earlier.frame, 0) if batch.frame > 0 else 0,
            )

    def _place(self, earlier: Issued, now: Issued) -> str:
        is_earlier = SETUP < earlier.frame < now.frame
        return self._log.place(earlier.step.id) + (" of an earlier frame" if is_earlier else "")

    def _rule(self, batch: Issued, modern: str, legacy: str) -> str:
        return legacy if is_legacy(self._path, batch.step) else modern

    def _is_timeline(self, name: str) -> bool:
        return self._path.semaphores[name].type == "timeline"

    def _acquire_of(self, name: str) -> Issued | None:
        """That which chose the copy of a semaphore that is per image."""
        return self._acquires.get(self._image_of.get(name, ""))

    def _binary(self, batch: Issued, name: str) -> _Binary:
        if name in self._image_of and self._acquire_of(name) is None:
            text = f"uses {name}, which is per image, before an acquire has chosen one. Make it per frame."
            self._report(batch, Problem("per-image-before-acquire", text, blocks=True))
        return self._binaries[self._schedule.copy_of(name, batch.frame)]

    def _wait_binary(self, batch: Issued, name: str, rule: str) -> Issued | None:
        """Returns the batch that signals it."""
        state = self._binary(batch, name)
        signal, state.signal, state.wait = state.signal, None, batch
        if state.acquire is not self._acquire_of(name):
            signal = None
        if signal is None:
            text = f"waits forever for {name}: each of its submitted signals is used up by an earlier wait."
            self._report(batch, Problem(rule, f"{text} Signal it first, or drop the wait.", blocks=True))
        elif signal.scheduled in batch.scheduled.stalled and all(signal is not s for _, s in batch.sources):
            text = f"waits for {name} while {self._place(signal, batch)}, which signals it, still waits for a"
            self._report(
                batch, Problem(rule, f"{text} value that nothing submitted signals.", blocks=True), signal
            )
        return signal

    def _signal_binary(self, batch: Issued, name: str, rule: str) -> Issued | None:
        """Returns the wait that must have ended by the time of this signal."""
        state = self._binary(batch, name)
        earlier, state.signal, state.acquire = state.signal, batch, self._acquire_of(name)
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

    def _submit(self, batch: Issued, step: ops.Submit) -> None:
        self._counts[step.queue] += 1
        batch.queue, batch.number, batch.after = step.queue, self._counts[step.queue], dict(self._host)
        if self.order:
            self.order.submit(batch.scheduled)
        for use in step.wait:
            if not self._is_timeline(use.semaphore):
                rule = self._rule(
                    batch, "vkQueueSubmit2-semaphore-03873", "vkQueueSubmit-pWaitSemaphores-03238"
                )
                if signal := self._wait_binary(batch, use.semaphore, rule):
                    batch.sources.append((use, signal))
        for use in step.signal:
            name = use.semaphore
            if self._is_timeline(name):
                self._promised[name].append((self._schedule.value(name, use.value, batch.frame), batch))
            elif wait := self._signal_binary(batch, name, self._signal_rule(batch)):
                batch.resignals.append((name, wait))

    def _signal_rule(self, batch: Issued) -> str:
        return self._rule(batch, "vkQueueSubmit2-semaphore-03868", "vkQueueSubmit-pSignalSemaphores-00067")

    def _reaching(self, name: str, total: int) -> Issued | None:
        """The batch that has taken a timeline to a value, if one has run."""
        made = self._timelines[name]
        index = bisect_left(made, total, key=itemgetter(0))
        return made[index][1] if index < len(made) else None

    def _waits_for_ever(self, batch: Issued, name: str) -> None:
        host = batch.scheduled.forced_by and batch.scheduled.forced_by.step
        if isinstance(host, ops.Submit | ops.Present):  # that step's wait has the finding
            return
        before = f"before the host waits in {self._log.place(host.id)}" if host else "in its frame"
        text = (
            f"waits forever for {name}: nothing that can run {before} signals the value. A signal must come "
            "from an earlier submit, from another queue or from the host."
        )
        if batch.frame != SETUP and self._schedule.value(name, 0, 0):
            text += " Values count within the frame: to wait for setup's last, wait for 0."
        self._report(batch, Problem("endless-wait", text, blocks=True))

    def _execute(self, batch: Issued, step: ops.Submit) -> None:
        if previous := self._last_run.get(batch.queue):  # a wait holds back later batches too
            join(batch.after, previous.after)
        missing = []
        for use in step.wait:
            name = use.semaphore
            if self._is_timeline(name) and (total := self._schedule.value(name, use.value, batch.frame)) > 0:
                if signal := self._reaching(name, total):
                    batch.sources.append((use, signal))
                else:
                    missing.append(name)
        if missing:
            self._waits_for_ever(batch, missing[0])
        for _, signal in batch.sources:
            _join(batch.after, signal)
        if self.order:
            self.order.play(batch.scheduled, {use: signal.scheduled for use, signal in batch.sources})
        for name, wait in batch.resignals:
            self._check_reuse(batch, name, wait)
        for use in step.signal:
            if self._is_timeline(use.semaphore):
                self._signal_timeline(batch, use)
        self._last_run[batch.queue] = batch

    def _check_stages(self, batch: Issued, name: str, earlier: Issued, rule: str, text: str) -> None:
        """Of a signal that follows an earlier batch as long as waits hold back whole batches."""
        signaller = batch.scheduled if type(batch.step) is ops.Submit else None
        if self.order and not self.order.follows(signaller, name, earlier.scheduled, self._is_timeline(name)):
            self._report(batch, Problem(rule, f"{text} {_NO_CHAIN}", name=UNCHAINED), earlier)

    def _acquired_again(self, batch: Issued, name: str, wait: Issued) -> bool:
        """Whether a batch follows a later acquire than that which chose the copy of a wait's semaphore."""
        image = self._image_of[name]
        return batch.after.get(_ACQUIRES + image, 0) > wait.scheduled.images.get(image, 0)

    def _came_round(self, batch: Issued, name: str, wait: Issued) -> bool:
        """Whether the image of a wait was presented after it, and acquired again before a batch."""
        image = self._image_of[name]
        presented = self._presented[image, wait.scheduled.images.get(image, 0)]
        return presented.get(wait.queue, 0) >= wait.number and self._acquired_again(batch, name, wait)

    def _check_reuse(self, batch: Issued, name: str, wait: Issued) -> None:
        text = f"signals {name} while {self._place(wait, batch)} may still be waiting for it."
        if not isinstance(wait.step, ops.Present):
            if self._path.semaphores[name].per == "image" and self._came_round(batch, name, wait):
                return
            if not batch.signals_after(wait):
                problem = Problem(self._signal_rule(batch), f"{text} Use another semaphore.", blocks=True)
                self._report(batch, problem, wait)
            else:
                self._check_stages(batch, name, wait, self._signal_rule(batch), text)
        elif self._path.semaphores[name].per == "image":
            if not self._acquired_again(batch, name, wait):
                problem = Problem(self._signal_rule(batch), f"{text} Wait for the image's acquire first.")
                self._report(batch, problem, wait)
        elif wait.idled:
            remedy = "Waiting for idle is enough in practice, but the spec does not promise it for a present."
            self._report(
                batch, note("present-semaphore-after-idle", f'{text} {remedy} `per = "image"` is safe.'), wait
            )
        else:
            remedy = (
                "No fence covers a present: only acquiring the same image again does. "
                'Use one semaphore for each swapchain image (`per = "image"`).'
            )
            self._report(batch, Problem(self._signal_rule(batch), f"{text} {remedy}"), wait)

    def _signal_timeline(self, batch: Issued, use: SemaphoreUse) -> None:
        """Drivers lose the device, or the value, over a timeline that does not rise."""
        name, value = use.semaphore, use.value
        total, made = self._schedule.value(name, value, batch.frame), self._timelines[name]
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

    def _acquire_image(self, batch: Issued, step: ops.Acquire) -> None:
        image = step.image.name
        batch.queue, batch.number = _ACQUIRES + image, batch.scheduled.images[image]
        name, rule = step.signal, "vkAcquireNextImageKHR-semaphore-"
        if name is None:
            if not step.host_wait and not step.fence:
                text = "signals nothing, so nothing can tell when the image is ready. Give it a `signal`."
                self._report(batch, Problem(rule + "01780", text))
        elif self._is_timeline(name):
            text = f"signals {name}, a timeline semaphore. Acquire takes only a binary one."
            self._report(batch, Problem(rule + "03265", text))
        else:
            self._acquires.pop(image, None)
            wait = self._signal_binary(batch, name, rule + "01286")
            if wait:
                self._check_acquire_reuse(batch, name, wait, rule + "01779")
        self._acquires[image] = batch
        if step.host_wait:
            _join(self._host, batch)

    def _check_acquire_reuse(self, batch: Issued, name: str, wait: Issued, rule: str) -> None:
        text = f"signals {name} while {self._place(wait, batch)} may still be waiting for it."
        if isinstance(wait.step, ops.Present) or self._host.get(wait.queue, 0) < wait.number:
            remedy = "It needs a semaphore of its own for each frame in flight, which a submit waits for."
            self._report(batch, Problem(rule, f"{text} {remedy}"), wait)
        else:
            self._check_stages(batch, name, wait, rule, text)

    def _present(self, batch: Issued, step: ops.Present) -> None:
        batch.queue = step.queue
        self._presents[step.queue].append(batch)
        for name in step.wait:
            if self._is_timeline(name):
                text = f"waits for {name}, a timeline semaphore. Present takes only binary ones."
                self._report(batch, Problem("vkQueuePresentKHR-pWaitSemaphores-03267", text, blocks=True))
            elif signal := self._wait_binary(batch, name, "vkQueuePresentKHR-pWaitSemaphores-03268"):
                for image in step.images:
                    _join(self._presented[image, batch.scheduled.images.get(image, 0)], signal)

    def _host_signal(self, batch: Issued, step: ops.HostSignal) -> None:
        name, rule, batch.after = step.semaphore, "VkSemaphoreSignalInfo-", dict(self._host)
        if not self._is_timeline(name):
            text = f"signals {name}, a binary semaphore. The host can signal only a timeline."
            self._report(batch, Problem(rule + "semaphore-03257", text, blocks=True))
            return
        total, made = self._schedule.value(name, step.value, batch.frame), self._timelines[name]
        current, earlier = made[-1] if made else (0, None)
        pending = [(v, by) for v, by in self._promised[name] if self._host.get(by.queue, 0) < by.number]
        self._promised[name] = pending
        if total <= current:
            text = f"signals {name} = {step.value}, which is not above the value that it may have by then."
            self._report(
                batch, Problem(rule + "value-03258", f"{text} Values must rise.", blocks=True), earlier
            )
            return
        if lower := next((by for value, by in pending if value <= total), None):
            text = (
                f"signals {name} = {step.value} while {self._place(lower, batch)}, which signals no more "
                "than that, may still be pending. Let the host wait for that value first."
            )
            self._report(batch, Problem(rule + "value-03259", text, blocks=True), lower)
        elif earlier:
            text = f"signals {name}, but {self._place(earlier, batch)} may signal a lower value after it."
            self._check_stages(batch, name, earlier, rule + "value-03259", text)
        if self.order:
            self.order.host_signals(batch.scheduled, name)
        made.append((total, batch))

    def _host_wait(self, batch: Issued, step: ops.HostWait) -> None:
        name = step.semaphore
        if name and not self._is_timeline(name):
            text = f"waits for {name}, a binary semaphore. The host can wait only for a timeline or a fence."
            self._report(batch, Problem("VkSemaphoreWaitInfo-pSemaphores-03256", text, blocks=True))
        elif name:
            total = self._schedule.value(name, step.value, batch.frame)
            if total > 0 and (signal := self._reaching(name, total)):
                self._host_sees(signal, name)
            elif total > 0:
                text = (
                    f"waits forever for {name} = {step.value}: nothing submitted before it can signal that."
                )
                self._report(batch, Problem("endless-wait", text, blocks=True))
        elif not batch.scheduled.fences and step.fence is None:
            text = "waits for nothing, as the frame has submitted nothing yet. Put a submit before it."
            self._report(batch, note("wait-for-nothing", text))
        elif not batch.scheduled.fences:
            text = f"waits forever for the fence {step.fence}, which no earlier submit of the frame has."
            self._report(batch, Problem("fence-not-submitted", text, blocks=True))
