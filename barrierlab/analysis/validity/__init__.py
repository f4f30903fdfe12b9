"""Finds invalid usage, waits that can never end, and reads of undefined contents.

The rules are put to the merged frame, and to every step only if they find fault with a draw there.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import chain

from barrierlab.analysis.compile.accesses import Accesses
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.merging import Item, Stream
from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.schedule import Schedule
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity import (
    attachments,
    barriers,
    declarations,
    draws,
    events,
    operands,
    signals,
    structure,
    subpasses,
    transfers,
)
from barrierlab.analysis.validity.contents import Contents
from barrierlab.analysis.validity.log import Log, Problem
from barrierlab.analysis.validity.queues import Queues
from barrierlab.path import steps as ops
from barrierlab.path.model import Path

_WORK_RULES = transfers.problems, draws.problems
_OTHER_RULES = barriers.problems, attachments.problems, subpasses.problems


def _schedule(path: Path, streams: tuple[Stream, Stream]) -> Schedule:
    """Semaphores come round only after a full flight of frames."""
    return Schedule(path, streams, path.frames_in_flight + 1 if path.repeat else 1, strict=True)


def _of_contents(path: Path, schedule: Schedule) -> list[Finding]:
    """What the rules for layouts, owners and contents find. The second frame starts as all later ones do."""
    log = Log(path, when_run=True)
    contents = Contents(path, log)
    for log.frame in range(SETUP, 2 if path.repeat else 1):
        contents.run(schedule, log.frame)
        if log.frame >= 0:
            contents.read_back()
    return log.findings


class Validity:
    """Keeps its findings, so that after an edit of masks only the rules that they have a say in run again."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._of_step: dict[int, list[Finding]] = {}  # of those that have any
        self._ordering: tuple[type[ops.Step], ...] = ()  # the steps whose masks `_of_order` rests on

    def _logged(self, step: int, problems: Iterable[Problem]) -> list[Finding]:
        log = Log(self._frame.path)
        for problem in problems:
            log.add(step, problem)
        return log.findings

    def _problems(self, placed: Placed, accesses: Accesses) -> list[Problem]:
        rules = _WORK_RULES if placed.step.is_work else _OTHER_RULES
        return [problem for rule in rules for problem in rule(self._frame.path, placed, accesses)]

    def _check(self, items: Iterable[Item]) -> None:
        """Outside passes, equal barriers are judged once, and of work only transfers have rules."""
        stated = self._frame.stated
        by_identity, by_value = dict[object, list[Problem]](), dict[object, list[Problem]]()
        for placed, accesses in items:
            step = placed.step
            if placed.inside is None and step.is_work and type(step) not in transfers.STEPS:
                continue
            if placed.inside is None and (type(step) is ops.Barrier or type(step) is ops.SetEvent):
                call, entries = (type(step), step.api, placed.queue), vars(stated[step.id])["barriers"]
                if (found := by_identity.get(key := (call, *map(id, entries)))) is None:
                    if (found := by_value.get((call, entries))) is None:
                        found = by_value[call, entries] = self._problems(placed, accesses)
                    by_identity[key] = found
            else:
                found = self._problems(placed, accesses)
            if found:
                self._of_step[step.id] = self._logged(step.id, found)

    @cached_property
    def _merged_schedule(self) -> Schedule:
        return _schedule(self._frame.path, self._frame.merged)

    def _whole_steps(
        self, streams: tuple[Stream, Stream], schedule: Schedule
    ) -> tuple[list[Finding], list[Finding]]:
        path, log, items = self._frame.path, Log(self._frame.path), self._frame.items
        for problem in declarations.problems(path, streams[1]):
            log.add(None, problem)
        for stream, repeats in zip(streams, (True, path.repeat), strict=True):
            structure.check(path, stream, repeats, log)
        self._check([items[placed.step.id] for placed, _ in chain(*streams)])
        return log.findings, _of_contents(path, schedule)

    @cached_property
    def _of_operands(self) -> dict[int, list[Finding]]:
        frame, path = self._frame, self._frame.path
        wrong = operands.faulty(path, frame.merger.distinct)
        return {
            placed.step.id: self._logged(
                placed.step.id,
                chain.from_iterable(
                    operands.problems(path, structure.command(path, placed), access)
                    for access in accesses
                    if access in wrong
                ),
            )
            for placed, accesses in (chain(*frame.streams) if wrong else ())
            if not wrong.isdisjoint(accesses)
        }

    @cached_property
    def _lasting(self) -> tuple[list[Finding], list[Finding]]:
        """The findings on structure and declarations, and those on layouts, owners and contents."""
        frame = self._frame
        found = self._whole_steps(frame.merged, self._merged_schedule)
        if {*self._of_step, *(finding.second for finding in chain(*found))}.isdisjoint(frame.merger.runs):
            return found
        return self._whole_steps(frame.streams, _schedule(frame.path, frame.streams))

    def _ordered(self, schedule: Schedule) -> list[Finding]:
        """What the rules for semaphores and events find."""
        path = self._frame.path
        log, has_events = Log(path, when_run=True), events.has_events(path)
        queues = Queues(path, schedule, log)
        for log.frame in range(SETUP, schedule.frames):
            executed = queues.run(log.frame)
            if has_events and log.frame <= 0:
                events.Events(path, log).run(executed)
        self._ordering = (ops.Submit,) if queues.order else ()
        if events.rest_on_masks(path) or (queues.order and queues.order.follows_barriers):
            self._ordering = (ops.Step,)
        return log.findings

    @cached_property
    def _of_order(self) -> list[Finding]:
        return self._ordered(self._merged_schedule)

    def forget(self, steps: Iterable[int]) -> None:
        """After an edit of these steps' masks. A barrier in a pass is held against its dependencies."""
        if "_lasting" not in self.__dict__:
            return
        items = [self._frame.items[step] for step in steps if step in self._frame.items]
        if any(isinstance(placed.step, self._ordering) for placed, _ in items):
            self.__dict__.pop("_of_order", None)
        if passes := {placed.inside for placed, _ in items if type(placed.step) is ops.BeginRenderPass}:
            inside = (item for item in chain(*self._frame.merged) if item[0].inside in passes)
            items += (item for item in inside if type(item[0].step) is ops.Barrier)
        for placed, _ in items:
            self._of_step.pop(placed.step.id, None)
        self._check(items)

    def of_masks(self) -> list[Finding]:
        """Only what masks have a say in, for a path of nothing but synchronization."""
        frame, path = self._frame, self._frame.path
        self._check(chain(*frame.streams))
        has_order = events.rest_on_masks(path) or signals.rest_on_stages(path)
        ordered = self._ordered(_schedule(path, frame.streams)) if has_order else []
        return [*chain(*self._of_step.values()), *ordered]

    def findings(self) -> list[Finding]:
        (structural, contents), of_operands, of_step = self._lasting, self._of_operands, self._of_step
        steps = sorted({*of_operands, *of_step}, key=lambda step: self._frame.order.get(step, 0))
        own = [found for step in steps for found in (*of_operands.get(step, ()), *of_step.get(step, ()))]
        return [*structural, *own, *self._of_order, *contents]


def check(source: Path | Frame) -> list[Finding]:
    return Validity(source if isinstance(source, Frame) else Frame(source)).findings()
