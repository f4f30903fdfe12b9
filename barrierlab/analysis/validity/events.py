"""Rules for events. Each starts a frame unsignalled. See #synchronization-events."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, reduce
from itertools import count
from operator import or_

from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.validity.barriers import forbidden_in_pass
from barrierlab.analysis.validity.chains import Chains
from barrierlab.analysis.validity.log import Log, Problem, note
from barrierlab.analysis.validity.queues import Issued
from barrierlab.analysis.validity.structure import command
from barrierlab.path import steps as ops
from barrierlab.path.legacy import is_legacy
from barrierlab.path.model import Path
from barrierlab.spec.scopes import first_scope, second_scope
from barrierlab.spec.tables import Stage

# Event operations run in no stage. Only a mask that means every command holds them, which this bit marks.
_NO_STAGE = int(Stage.ALL_COMMANDS)
STEPS = ops.SetEvent, ops.WaitEvent, ops.ResetEvent
EVENT_ON_OTHER_QUEUE = "event-on-other-queue"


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


def _is_of_event(step: ops.Step) -> bool:
    return type(step) in STEPS and not step.disabled


def has_events(path: Path) -> bool:
    return bool(path.steps_where(_is_of_event))


def rest_on_masks(path: Path) -> bool:
    """Masks order a reset with the other operations, and tell two sets of one event apart."""
    steps = path.steps_where(_is_of_event)
    sets = [step.event for step in steps if type(step) is ops.SetEvent]
    return len(set(sets)) < len(sets) or any(type(step) is ops.ResetEvent for step in steps)


class Events:
    def __init__(self, path: Path, log: Log) -> None:
        self._path, self._log = path, log
        self.asked_barriers = False  # whether some answer rests on their masks
        self._sets: dict[str, ops.SetEvent] = {}  # the signal in force
        self._repeated: dict[str, ops.SetEvent] = {}  # the latest set, whose barriers a wait repeats
        self._set_on: dict[str, Issued] = {}
        self._last: dict[str, _Operation] = {}
        self._waits: defaultdict[str, list[_Operation]] = defaultdict(list)
        self._chains: defaultdict[str, Chains] = defaultdict(Chains)  # by queue
        self._unfollowed: defaultdict[str, list[_Operation | ops.Barrier]] = defaultdict(list)
        self._numbers = count(1)

    def run(self, executed: Iterable[Issued]) -> None:
        for batch in executed:
            unfollowed = self._unfollowed[batch.queue]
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

    def _record(
        self, batch: Issued, step: ops.SetEvent | ops.WaitEvent | ops.ResetEvent, before: int = 0
    ) -> _Operation:
        earlier = self._last.get(step.event)
        if earlier and earlier.batch.queue != batch.queue and not isinstance(step, ops.WaitEvent):
            legacy = is_legacy(self._path, batch.step)
            rule = "vkQueueSubmit-pCommandBuffers-00065" if legacy else "vkQueueSubmit2-commandBuffer-03867"
            if not batch.follows(earlier.batch):
                text = (
                    f"uses the event {step.event} while {earlier.batch.queue} may be. "
                    "Give each queue its own."
                )
                self._log.add(step.id, Problem(rule, text, blocks=True), earlier.step.id)
        stages = before | _NO_STAGE
        operation = self._last[step.event] = _Operation(step, batch, stages, next(self._numbers))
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

    def _set(self, batch: Issued, step: ops.SetEvent) -> None:
        name, earlier = step.event, self._last.get(step.event)
        if signal := self._sets.get(name):
            text = f"sets {name}, which {self._log.place(signal.id)} has set already, so it does nothing."
            self._log.add(
                step.id, note("event-set-twice", f"{text} Reset the event first, or use another."), signal.id
            )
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
        self._record(batch, step)

    def _wait(self, batch: Issued, placed: Placed, step: ops.WaitEvent) -> None:
        path, log, name = self._path, self._log, step.event
        legacy, signal = is_legacy(path, step), self._sets.get(name)
        rule = "vkCmdWaitEvents-srcStageMask-01158" if legacy else "vkCmdWaitEvents2-pEvents-03841"
        if signal is None:
            text = (
                f"waits for ever for the event {name}, which is not set at that point. "
                "Set it earlier in the frame: each frame has its own events, and so has setup."
            )
            # After a reset, the masks are still those of an earlier set, which is all that these rules ask.
            log.add(step.id, Problem("event-not-set" if name in self._repeated else rule, text, blocks=True))
            return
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
                f"is a {versions[0]} wait for {name}, which a {versions[1]} command sets. "
                "Use one version for both."
            )
            log.add(step.id, Problem(mixed, text), signal.id)
        elif self._repeated[name].barriers != signal.barriers:
            text = f"repeats other barriers than those of {log.place(signal.id)}, which is what set {name}."
            log.add(step.id, Problem(rule if legacy else "vkCmdWaitEvents2-pEvents-10788", text), signal.id)
        before = 0
        for entry in signal.barriers:
            before |= _holds_back(entry.dst_stage)
            for problem in forbidden_in_pass(path, command(path, placed), entry) if placed.inside else ():
                log.add(step.id, problem, signal.id)
        self._waits[name].append(self._record(batch, step, before))

    def _reset(self, batch: Issued, step: ops.ResetEvent) -> None:
        path, name, earlier = self._path, step.event, self._last.get(step.event)
        for wait in self._waits.pop(name, ()):
            if not self._ordered(wait, batch, [step.stage]):
                numbers = ("03835", "03834") if is_legacy(path, step) else ("03832", "03831")
                call = "vkCmdResetEvent" if is_legacy(path, step) else "vkCmdResetEvent2"
                text = (
                    f"may reset {name} before {self._log.place(wait.step.id)} has seen it, which "
                    "then waits for "
                    "ever. Reset at a stage that the wait holds back."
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
        self._record(batch, step)
