"""Rules for events. Each starts a frame unsignalled. See #synchronization-events."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count
from operator import or_

from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.chains import Chains
from barrierlab.analysis.validity.log import Log, Problem, note
from barrierlab.analysis.validity.pass_barriers import forbidden_in_pass
from barrierlab.analysis.validity.queues import Issued
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.commands.synchronization import events_in
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.path.parts import Entry
from barrierlab.spec.names import mask_text
from barrierlab.spec.scopes import first_scope, second_scope
from barrierlab.spec.tables import Stage

# Event operations run in no stage. Only a mask that means every command holds them, which this bit marks.
_NO_STAGE = int(Stage.ALL_COMMANDS)
STEPS = ops.SetEvent, ops.WaitEvent, ops.ResetEvent
EVENT_ON_OTHER_QUEUE = "event-on-other-queue"
OTHER_STAGES = "wait-stages-differ"


@cache
def _waits_for(mask: Stage) -> int:
    return int(first_scope(mask)) | (_NO_STAGE if mask & (Stage.ALL_COMMANDS | Stage.BOTTOM_OF_PIPE) else 0)


@cache
def _holds_back(mask: Stage) -> int:
    return int(second_scope(mask))


@dataclass(eq=False)
class _Operation:
    step: ops.Step
    batch: Issued
    stages: int  # of later commands, which it holds back by itself
    number: int
    seen: bool = False  # the host has found the event set by it


def _is_of_event(step: ops.Step) -> bool:
    return bool(events_in(step)) and not step.disabled


def _of_events(path: Path) -> list[ops.Step]:
    return path.steps_where(_is_of_event, ops.SetEvent, ops.WaitEvent, ops.ResetEvent, ops.HostStep)


def has_events(path: Path) -> bool:
    return bool(_of_events(path))


def rest_on_masks(path: Path) -> bool:
    """Masks order a reset with the other operations, and tell sets and waits of one event apart."""
    steps = _of_events(path)
    sets = [step.event for step in steps if type(step) is ops.SetEvent]
    return len(set(sets)) < len(sets) or any(
        type(step) is ops.ResetEvent or (type(step) is ops.WaitEvent and step.barriers) for step in steps
    )


def _sources(entries: Iterable[Entry]) -> Stage:
    return reduce(or_, (entry.src_stage for entry in entries), Stage.NONE)


def _set_too_late(name: str, wait: str) -> Problem:
    text = f"sets {name} while {wait}, which waits for it, may be pending. Set it before that is submitted."
    return Problem("vkSetEvent-event-09543", text, blocks=True)


class Events:
    def __init__(self, path: Path, log: Log) -> None:
        self._path, self._log = path, log
        self.asked_barriers = False  # whether some answer rests on their masks
        self._sets: dict[str, ops.SetEvent | ops.HostSetEvent] = {}  # the signal in force
        self._repeated: dict[str, ops.SetEvent] = {}  # the latest set, whose barriers a wait repeats
        self._set_on: dict[str, Issued] = {}
        self._host_resets: dict[str, Issued] = {}
        self._last: dict[str, _Operation] = {}
        self._waits: defaultdict[str, list[_Operation]] = defaultdict(list)
        self._chains: defaultdict[str, Chains] = defaultdict(Chains)  # by queue
        self._unfollowed: defaultdict[str, list[_Operation | ops.Barrier]] = defaultdict(list)
        self._numbers = count(1)

    def run(self, executed: Iterable[Issued]) -> None:
        for batch in executed:
            unfollowed = self._unfollowed[batch.queue]
            if type(batch.step) is ops.HostSetEvent:
                self._host_set(batch, batch.step)
            elif type(batch.step) is ops.HostResetEvent:
                self._host_reset(batch, batch.step)
            elif type(batch.step) is ops.HostWait and batch.step.event:
                self._host_wait(batch.step, batch.step.event)
            for placed, _ in batch.scheduled.commands:
                step = placed.step
                if type(step) is ops.Barrier:
                    unfollowed.append(step)
                elif type(step) is ops.SetEvent:
                    self._set(batch, step)
                elif type(step) is ops.WaitEvent:
                    self._wait(batch, placed, step)
                elif type(step) is ops.ResetEvent:
                    self._reset(batch, step)

    def _record(self, batch: Issued, step: ops.Step, name: str, before: int = 0) -> _Operation:
        earlier = self._last.get(name)
        if earlier and earlier.batch.queue != batch.queue and not isinstance(step, ops.WaitEvent):
            legacy = is_legacy(self._path, batch.step)
            rule = "vkQueueSubmit-pCommandBuffers-00065" if legacy else "vkQueueSubmit2-commandBuffer-03867"
            if not batch.follows(earlier.batch):
                text = f"uses the event {name} while {earlier.batch.queue} may be. Give each queue its own."
                self._log.add(step.id, Problem(rule, text, blocks=True), earlier.step.id)
        stages = before | _NO_STAGE
        operation = self._last[name] = _Operation(step, batch, stages, next(self._numbers))
        self._unfollowed[batch.queue].append(operation)
        return operation

    def _ordered(self, earlier: _Operation, batch: Issued, stages: Iterable[Stage]) -> bool:
        if earlier.batch is not batch and batch.follows(earlier.batch):
            return True
        if earlier.batch.queue != batch.queue:
            return False
        awaited = reduce(or_, map(_waits_for, stages), 0)
        if earlier.stages & awaited:
            return True
        return self._followed(batch.queue).before(awaited).get(earlier.stages, 0) >= earlier.number

    def _followed(self, queue: str) -> Chains:
        """A queue's chains up to now. Most paths never need them."""
        chains, self.asked_barriers = self._chains[queue], True
        for each in self._unfollowed[queue]:
            if isinstance(each, _Operation):
                chains.add([(each.stages, {each.stages: each.number})])
            else:
                chains.cross([(_waits_for(e.src_stage), _holds_back(e.dst_stage)) for e in each.barriers])
        self._unfollowed[queue].clear()
        return chains

    def _set_twice(self, step: ops.SetEvent | ops.HostSetEvent, signal: ops.Step) -> None:
        text = f"sets {step.event}, which {self._log.place(signal.id)} has set already, so it does nothing."
        remedy = "Reset the event first, or use another."
        self._log.add(step.id, note("event-set-twice", f"{text} {remedy}"), signal.id)

    def _set(self, batch: Issued, step: ops.SetEvent) -> None:
        name, earlier = step.event, self._last.get(step.event)
        if signal := self._sets.get(name):
            self._set_twice(step, signal)
        else:
            if earlier and not self._ordered(earlier, batch, (entry.src_stage for entry in step.barriers)):
                text = (
                    f"sets {name}, but {self._log.place(earlier.step.id)} may reset it afterwards, and "
                    "a wait would "
                    "never end. Put an ALL_COMMANDS barrier between them."
                )
                if isinstance(earlier.step, ops.ResetEvent):
                    self._log.add(
                        step.id,
                        Problem("event-set-races-reset", text, blocks=True),
                        earlier.step.id,
                    )
            self._sets[name], self._set_on[name] = step, batch
        self._repeated[name] = step
        self._record(batch, step, name)

    def _wait(self, batch: Issued, placed: Placed, step: ops.WaitEvent) -> None:
        path, log = self._path, self._log
        signals = {name: signal for name in step.events if (signal := self._signal(batch, step, name))}
        on_device = {name: signal for name, signal in signals.items() if isinstance(signal, ops.SetEvent)}
        for signal in on_device.values():
            self._match(batch, step, signal)
        if step.barriers and len(signals) == len(step.events):
            self._own_barriers(step, signals)
        before = 0
        for entry in step.entries(on_device):
            before |= _holds_back(entry.dst_stage)
            for problem in forbidden_in_pass(path, command(path, placed), entry) if placed.inside else ():
                log.add(step.id, problem, next((signal.id for signal in signals.values()), None))
        for name in signals:
            self._waits[name].append(self._record(batch, step, name, before))

    def _signal(self, batch: Issued, step: ops.WaitEvent, name: str) -> ops.Step | None:
        """The set that a wait finds. A wait that semaphores held back may find one that came too late."""
        log, signal = self._log, self._sets.get(name)
        if (reset := self._host_resets.get(name)) and reset.index > batch.index and not signal:
            self._reset_too_early(reset.step, step)
        elif signal is None and _sources(step.barriers) == Stage.HOST:
            text = f"waits forever for the event {name}. The host must set it before this is submitted."
            legacy = is_legacy(self._path, step)
            rule = "vkCmdWaitEvents-srcStageMask-01158" if legacy else "vkCmdWaitEvents2-pEvents-03840"
            log.add(step.id, Problem(rule, text, blocks=True))
        elif signal is None:
            text = (
                f"waits forever for the event {name}, which is not set at that point. Set it earlier in the "
                "frame: each frame has its own events, and so has setup."
            )
            # After a reset, the masks are still those of an earlier set, which is all that these rules ask.
            rule = "event-not-set" if name in self._repeated else self._unmatched(step)
            log.add(step.id, Problem(rule, text, blocks=True))
        elif isinstance(signal, ops.HostSetEvent) and self._set_on[name].index > batch.index:
            log.add(signal.id, _set_too_late(name, log.place(step.id)), step.id)
        return signal

    def _unmatched(self, wait: ops.WaitEvent) -> str:
        legacy = is_legacy(self._path, wait)
        return "vkCmdWaitEvents-srcStageMask-01158" if legacy else "vkCmdWaitEvents2-pEvents-03841"

    def _match(self, batch: Issued, step: ops.WaitEvent, signal: ops.SetEvent) -> None:
        path, log, name = self._path, self._log, signal.event
        legacy, rule = is_legacy(path, step), self._unmatched(step)
        if self._set_on[name].queue != batch.queue:
            text = (
                f"waits for {name}, which is set on {self._set_on[name].queue}. "
                "An event cannot link two queues: use a semaphore."
            )
            # #synchronization-events forbids it in prose. Only the sync2 wait has a VUID that does too.
            log.add(step.id, Problem(EVENT_ON_OTHER_QUEUE if legacy else rule, text, blocks=True), signal.id)
        if is_legacy(path, signal) != legacy:
            mixed = "vkCmdWaitEvents-pEvents-03847" if legacy else "vkCmdWaitEvents2-pEvents-03837"
            versions = ("legacy", "sync2") if legacy else ("sync2", "legacy")
            text = (
                f"is a {versions[0]} wait for {name}, which a {versions[1]} command sets. Use the same API "
                "for both."
            )
            log.add(step.id, Problem(mixed, text), signal.id)
        elif not step.barriers and self._repeated[name].barriers != signal.barriers:
            text = f"repeats other barriers than those of {log.place(signal.id)}, which is what set {name}."
            log.add(step.id, Problem(rule if legacy else "vkCmdWaitEvents2-pEvents-10788", text), signal.id)

    def _own_barriers(self, step: ops.WaitEvent, signals: dict[str, ops.Step]) -> None:
        """A legacy wait's source stages answer to all its sets together, and a sync2 one's to each."""
        log, own = self._log, _sources(step.barriers)
        set_at = {
            signal.id: _sources(signal.barriers) if isinstance(signal, ops.SetEvent) else Stage.HOST
            for signal in signals.values()
        }

        def other_stages(rule: str, wanted: Stage, signal: ops.Step) -> None:
            text = (
                f"has the source stages {mask_text(own)}, but waits for what is set at {mask_text(wanted)}. "
                "The two must be equal."
            )
            log.add(step.id, Problem(rule, text, name=OTHER_STAGES), signal.id)

        if is_legacy(self._path, step):
            if own != (wanted := reduce(or_, (stages or Stage.TOP_OF_PIPE for stages in set_at.values()))):
                other_stages(self._unmatched(step), wanted, signals[step.event])
            return
        if step.also and any(entry.transitions for entry in step.barriers):
            text = "makes its transitions once for each event, in no order. Wait for the others separately."
            log.add(step.id, Problem("two-transitions", text))
        for name, signal in signals.items():
            if not isinstance(signal, ops.SetEvent):
                if own & ~(Stage.HOST | Stage.TOP_OF_PIPE):
                    other_stages("vkCmdWaitEvents2-pEvents-03839", Stage.HOST, signal)
            elif signal.asymmetric:
                if own != set_at[signal.id]:
                    other_stages("vkCmdWaitEvents2-pEvents-10790", set_at[signal.id], signal)
            elif step.barriers != signal.barriers and not is_legacy(self._path, signal):
                text = (
                    f"has other barriers than {log.place(signal.id)}, which sets {name}. Leave them out, so "
                    "that it repeats those, or make the set `asymmetric`."
                )
                log.add(step.id, Problem("vkCmdWaitEvents2-pEvents-10788", text), signal.id)

    def _reset(self, batch: Issued, step: ops.ResetEvent) -> None:
        path, name, earlier = self._path, step.event, self._last.get(step.event)
        for wait in self._waits.pop(name, ()):
            if not self._ordered(wait, batch, [step.stage]):
                numbers = ("03835", "03834") if is_legacy(path, step) else ("03832", "03831")
                call = "vkCmdResetEvent" if is_legacy(path, step) else "vkCmdResetEvent2"
                text = (
                    f"may reset {name} before {self._log.place(wait.step.id)} has seen it, which then waits "
                    "forever. Reset at a stage that the wait holds back."
                )
                rule = f"{call}-event-{numbers[is_legacy(path, wait.step)]}"
                self._log.add(step.id, Problem(rule, text, blocks=True), wait.step.id)
        if (
            earlier
            and isinstance(earlier.step, ops.SetEvent)
            and not self._ordered(earlier, batch, [step.stage])
        ):
            text = f"may reset {name} before {self._log.place(earlier.step.id)} sets it, which leaves it set."
            self._log.add(
                step.id, note("event-reset-races-set", f"{text} Reset at ALL_COMMANDS."), earlier.step.id
            )
        self._sets.pop(name, None)
        self._record(batch, step, name)

    def _pending(self, name: str, batch: Issued) -> list[_Operation]:
        """The waits for an event, and its last other operation, that the host does not know to be done."""
        known = dict.fromkeys([*self._waits[name], *filter(None, [self._last.get(name)])])
        return [each for each in known if not each.seen and not batch.follows(each.batch)]

    def _host_set(self, batch: Issued, step: ops.HostSetEvent) -> None:
        name, log = step.event, self._log
        for other in self._pending(name, batch):
            if isinstance(other.step, ops.WaitEvent):
                log.add(step.id, _set_too_late(name, log.place(other.step.id)), other.step.id)
            elif isinstance(other.step, ops.ResetEvent):
                text = (
                    f"sets {name}, but {log.place(other.step.id)} may reset it afterwards, and a wait would "
                    "never end. Let the host wait for that submit first."
                )
                log.add(step.id, Problem("event-set-races-reset", text, blocks=True), other.step.id)
        if signal := self._sets.get(name):
            self._set_twice(step, signal)
        else:
            self._sets[name], self._set_on[name] = step, batch
            self._repeated.pop(name, None)
            self._last.pop(name, None)

    def _host_reset(self, batch: Issued, step: ops.HostResetEvent) -> None:
        name, log = step.event, self._log
        for other in self._pending(name, batch):
            if isinstance(other.step, ops.WaitEvent):
                self._reset_too_early(step, other.step)
            elif isinstance(other.step, ops.SetEvent):
                text = f"may reset {name} before {log.place(other.step.id)} sets it, which leaves it set."
                log.add(step.id, note("event-reset-races-set", f"{text} Wait for it first."), other.step.id)
        for table in (self._sets, self._last, self._waits):
            table.pop(name, None)
        self._host_resets[name] = batch

    def _reset_too_early(self, reset: ops.Step, wait: ops.WaitEvent) -> None:
        text = (
            f"may reset {events_in(reset)[0]} before {self._log.place(wait.id)} has seen it, which then "
            "waits forever. Let the host wait for that submit first."
        )
        rule = f"vkResetEvent-event-{'03821' if is_legacy(self._path, wait) else '03822'}"
        self._log.add(reset.id, Problem(rule, text, blocks=True), wait.id)

    def _host_wait(self, step: ops.HostWait, name: str) -> None:
        if name not in self._sets:
            text = (
                f"waits forever for the event {name}: nothing submitted before it leaves it set. Each frame "
                "has its own events, and so has setup."
            )
            self._log.add(step.id, Problem("event-not-set", text, blocks=True))
        elif (last := self._last.get(name)) and last.step is self._sets[name]:
            last.seen = True
