"""Finds invalid usage, waits that can never end, and reads of undefined contents.

The rules are put to the merged frame, and to every step only if they find fault with a draw there.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from itertools import chain

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.merging import Item, Stream
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity import (
    attachments,
    barriers,
    declarations,
    draws,
    operands,
    structure,
    subpasses,
    transfers,
)
from barrierlab.analysis.validity.contents import Contents
from barrierlab.analysis.validity.events import Events
from barrierlab.analysis.validity.log import SETUP, Log, Problem
from barrierlab.analysis.validity.queues import Queues
from barrierlab.path.model import Path

_WORK_RULES = transfers.problems, draws.problems
_OTHER_RULES = barriers.problems, attachments.problems, subpasses.problems


def in_order_of_execution(path: Path, streams: tuple[Stream, Stream], contents: bool) -> list[Finding]:
    """What the rules for layouts, owners and `contents` find, or else those for semaphores and events.

    The second frame starts as every later one does, but semaphores come round only after a full flight.
    """
    log, other = Log(path), Log(path)
    queues, state = Queues(path, *streams, other if contents else log), Contents(path, log)
    for number in range(SETUP, (2 if contents else path.frames_in_flight + 1) if path.repeat else 1):
        log.frame = number
        executed = queues.run(number)
        if contents:
            state.run(executed)
            if number >= 0:
                state.read_back()
        elif number <= 0:
            Events(path, log).run(executed)
    return [replace(finding, when_run=True) for finding in log.findings]


class Validity:
    """Keeps what no mask can change, for the question after an edit."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self._of_step: dict[int, list[Problem]] = {}  # of those that have any

    def _check(self, items: Iterable[Item]) -> None:
        path = self._frame.path
        for placed, accesses in items:
            step, found = placed.step, list[Problem]()
            for rule in _WORK_RULES if step.is_work else _OTHER_RULES:
                found += rule(path, placed, accesses)
            if found:
                self._of_step[step.id] = found

    def _whole_steps(self, streams: tuple[Stream, Stream]) -> tuple[list[Finding], list[Finding]]:
        path, log = self._frame.path, Log(self._frame.path)
        for problem in declarations.problems(path, streams[1]):
            log.add(None, problem)
        for stream, repeats in zip(streams, (True, path.repeat), strict=True):
            structure.check(path, stream, repeats, log)
            self._check(self._frame.items[placed.step.id] for placed, _ in stream)
        return log.findings, in_order_of_execution(path, streams, contents=True)

    @cached_property
    def _of_operands(self) -> dict[int, list[Problem]]:
        frame, path = self._frame, self._frame.path
        wrong = {access for access in frame.merger.distinct if any(operands.problems(path, "", access))}
        return {
            placed.step.id: [
                problem
                for access in accesses
                if access in wrong
                for problem in operands.problems(path, structure.command(path, placed), access)
            ]
            for placed, accesses in (chain(*frame.streams) if wrong else ())
            if not wrong.isdisjoint(accesses)
        }

    @cached_property
    def _lasting(self) -> tuple[list[Finding], list[Finding]]:
        """The findings on structure and declarations, and those on layouts, owners and contents."""
        found = self._whole_steps(self._frame.merged)
        steps = {*self._of_step, *(finding.second for finding in chain(*found))}
        return found if steps.isdisjoint(self._frame.merger.runs) else self._whole_steps(self._frame.streams)

    def forget(self, steps: Iterable[int]) -> None:
        """After an edit of these steps' masks. A barrier in a pass is held against its dependencies."""
        if "_lasting" in self.__dict__:
            items = [self._frame.items[step] for step in steps if step in self._frame.items]
            passes = {placed.inside for placed, _ in items if placed.inside}
            items += (item for item in chain(*self._frame.merged) if passes and item[0].inside in passes)
            items = [item for item in items if not item[0].step.is_work]
            for placed, _ in items:
                self._of_step.pop(placed.step.id, None)
            self._check(items)

    def of_masks(self) -> list[Finding]:
        """Only what masks have a say in, for a path of nothing but synchronization."""
        frame, log = self._frame, Log(self._frame.path)
        self._check(chain(*frame.streams))
        for step, problems in self._of_step.items():
            for problem in problems:
                log.add(step, problem)
        return [*log.findings, *in_order_of_execution(frame.path, frame.streams, False)]

    def findings(self) -> list[Finding]:
        frame, log = self._frame, Log(self._frame.path)
        (structural, contents), of_operands = self._lasting, self._of_operands
        for step in sorted({*of_operands, *self._of_step}, key=lambda step: frame.order.get(step, 0)):
            for problem in (*of_operands.get(step, ()), *self._of_step.get(step, ())):
                log.add(step, problem)
        return [
            *structural,
            *log.findings,
            *in_order_of_execution(frame.path, frame.merged, False),
            *contents,
        ]


def check(source: Path | Frame) -> list[Finding]:
    return Validity(source if isinstance(source, Frame) else Frame(source)).findings()
