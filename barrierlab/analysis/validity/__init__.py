"""Finds invalid usage, waits that can never end, and reads of undefined contents.

The rules are put to the merged frame, and to every step only if they find fault with a draw there.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from itertools import chain
from operator import attrgetter

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.memory_access import Accesses
from barrierlab.analysis.compile.merging import Item, Stream
from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.schedule import Schedule
from barrierlab.analysis.compile.stream import Placed
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.validity import (
    acceleration_structures,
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
from barrierlab.analysis.validity.contents import ContentsTracker, plain_buffers
from barrierlab.analysis.validity.log import Log, Problem
from barrierlab.analysis.validity.queues import UNCHAINED, Queues
from barrierlab.path import steps as ops
from barrierlab.path.model import Path
from barrierlab.progress import tracked

_NAME = attrgetter("part.name")
_WORK_RULES = transfers.problems, draws.problems, operands.stride_problems, acceleration_structures.problems
_OTHER_RULES = barriers.problems, attachments.problems, subpasses.problems


def of_contents(path: Path, streams: Sequence[Stream]) -> list[Finding]:
    """What the rules for layouts, owners and contents find. The second frame starts as all later ones do."""
    log = Log(path, when_run=True)
    contents, schedule = ContentsTracker(path, log), Schedule(path, streams, 1 + path.repeat, strict=True)
    for log.frame in range(SETUP, schedule.frames):
        contents.run(schedule, log.frame)
        if log.frame >= 0:
            contents.read_back()
    return log.findings


class Validity:
    """Keeps its findings, so that after an edit of masks only the rules that they have a say in run again."""

    def __init__(self, frame: Frame) -> None:
        self._frame, self._plain = frame, plain_buffers(frame.path)
        self._of_step: dict[int, list[Finding]] = {}  # of those that have any
        self._streams: Sequence[Stream] = frame.streams  # with all that semaphores and events rest on
        self._ordering: tuple[type[ops.Step], ...] = ()  # the steps whose masks `_of_order` rests on
        self._signal_order: signals.SignalOrder | None = None

    def _logged(self, step: int, problems: Iterable[Problem]) -> list[Finding]:
        log = Log(self._frame.path)
        for problem in problems:
            log.add(step, problem)
        return log.findings

    def _problems(self, placed: Placed, accesses: Accesses) -> list[Problem]:
        rules = _WORK_RULES if placed.step.is_work else _OTHER_RULES
        return [problem for rule in rules for problem in rule(self._frame.path, placed, accesses)]

    def _check(self, items: Iterable[Item]) -> Stream:
        """Puts the rules for one step to each. Equal barriers outside passes are judged once.

        Returns the items without those that the rules on structure and contents have no say in: dispatches
        and barriers that name nothing but buffers, unless another queue family could take those.
        """
        stated, whole = self._frame.stated, self._frame.items
        plain, judged_as = self._plain, partial(barriers.judged_as, self._frame.path)
        by_identity: dict[object, tuple[list[Problem], bool]] = {}
        by_value: dict[object, tuple[list[Problem], bool]] = {}
        notable = []
        for item in items:
            placed, step = item[0], item[0].step
            if placed.inside is None and type(step) is ops.Barrier:
                call, entries = (
                    (step.api, placed.queue, step.all_stages, step.view_local, step.feedback_loop),
                    vars(stated[step.id])["barriers"],
                )
                if (known := by_identity.get(key := (call, *map(id, entries)))) is None:
                    if (known := by_value.get(alike := (call, *map(judged_as, entries)))) is None:
                        names = (entry.resource.name for entry in entries if entry.resource)
                        known = by_value[alike] = self._problems(*item), plain.issuperset(names)
                    by_identity[key] = known
                found, is_plain = known
            elif placed.inside is None and plain and type(step) is ops.Dispatch:
                found, is_plain = [], plain.issuperset(map(_NAME, item[1]))
            else:
                found, is_plain = self._problems(placed, whole[step.id][1]), False
            if found:
                self._of_step[step.id] = self._logged(step.id, found)
            if not is_plain:
                notable.append(item)
        return notable

    def _whole_steps(self, streams: Sequence[Stream]) -> tuple[list[Finding], list[Finding]]:
        path, log = self._frame.path, Log(self._frame.path)
        setup, frame = (self._check(tracked(stream, "Checking valid usage")) for stream in streams)
        self._streams = streams if self._has_chains else (setup, frame)
        for problem in declarations.problems(path, frame):
            log.add(None, problem)
        structure.check(path, setup, True, log)
        structure.check(path, frame, path.repeat, log)
        acceleration_structures.check(self._frame, log)
        return log.findings, of_contents(path, (setup, frame))

    @cached_property
    def _of_operands(self) -> dict[int, list[Finding]]:
        frame, path = self._frame, self._frame.path
        wrong = operands.faulty(path, frame.merger.distinct)
        return {
            placed.id: self._logged(
                placed.id,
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
        self._of_step.clear()  # what a cancelled check left may be of masks that have been edited since
        found = self._whole_steps(self._frame.merged)
        steps = {*self._of_step, *(finding.second for finding in chain(*found))}
        return found if steps.isdisjoint(self._frame.merger.runs) else self._whole_steps(self._frame.streams)

    @cached_property
    def _has_chains(self) -> bool:
        """Whether masks can have a say in the rules for semaphores and events."""
        return events.rest_on_masks(self._frame.path) or signals.rest_on_stages(self._frame.path)

    @cached_property
    def _schedule(self) -> Schedule:
        """Semaphores come round only after a full flight of frames."""
        path = self._frame.path
        return Schedule(path, self._streams, path.frames_in_flight + 1 if path.repeat else 1, strict=True)

    @cached_property
    def _of_order(self) -> list[Finding]:
        """What the rules for semaphores and events find."""
        path, schedule = self._frame.path, self._schedule
        log, has_events = Log(path, when_run=True), events.has_events(path)
        queues = Queues(path, schedule, log)
        ordering: list[type[ops.Step]] = [*events.STEPS] if events.rest_on_masks(path) else []
        if queues.order:
            ordering.append(ops.Step if queues.order.follows_barriers else ops.Submit)
        for log.frame in range(SETUP, schedule.frames):
            executed = queues.run(log.frame)
            if has_events and log.frame <= 0:
                rules = events.Events(path, log)
                rules.run(executed)
                ordering += [ops.Barrier] * rules.asked_barriers
        self._ordering, self._signal_order = tuple(ordering), queues.order
        return log.findings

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
            self._of_step.pop(placed.id, None)
        self._check(items)

    def of_masks(self) -> list[Finding]:
        """For a path of nothing but synchronization: what masks have a say in, but the order of signals."""
        self._check(chain(*self._frame.streams))
        of_events = self._of_order if events.rest_on_masks(self._frame.path) else ()
        return [*chain(*self._of_step.values()), *(found for found in of_events if found.rule != UNCHAINED)]

    def signal_order(self) -> signals.SignalOrder | None:
        self.findings()
        return self._signal_order

    def findings(self) -> list[Finding]:
        (structural, contents), of_operands, of_step = self._lasting, self._of_operands, self._of_step
        steps = sorted({*of_operands, *of_step}, key=lambda step: self._frame.order.get(step, 0))
        own = [found for step in steps for found in (*of_operands.get(step, ()), *of_step.get(step, ()))]
        return [*structural, *own, *self._of_order, *contents]


def check(source: Path | Frame) -> list[Finding]:
    return Validity(source if isinstance(source, Frame) else Frame(source)).findings()
