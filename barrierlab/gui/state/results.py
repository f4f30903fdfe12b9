"""The lab's answers. Each is tagged with its edit, and is handed out only while that edit is current."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from PySide6.QtCore import QObject, Signal

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.gui.state.annotations import Annotations
from barrierlab.gui.state.baseline import Baseline
from barrierlab.gui.state.document import HIDDEN, Document
from barrierlab.gui.state.history import History
from barrierlab.measure.cost import Figure
from barrierlab.measure.results import Time
from barrierlab.runtime.worker.messages import Hashes, Machine, Message, Shown, Verdict
from barrierlab.runtime.worker.witness import Witnessed

T = TypeVar("T")

NOT_BARE = "An invalid path is not run without the layer."


class _Notifier(QObject):
    changed = Signal()


class Result(Generic[T]):
    """In one of three states: it has a `value`, it has a `problem`, or it is `pending`.

    While an exercise hides its answers, each result has that as its problem. Work that waits for a value,
    such as the search for waste or a live frame, then does not start.
    """

    def __init__(self, document: Document) -> None:
        self._document = document
        self._notifier = _Notifier()
        self.changed = self._notifier.changed  # also emitted when an edit makes it pending
        self._revision: int | None = None
        self._value: T | None = None
        self._problem: str | None = None
        document.changed.connect(self.changed)

    @property
    def pending(self) -> bool:
        return self._revision != self._document.revision and not self._document.answers_hidden

    @property
    def value(self) -> T | None:
        return None if self.pending or self._document.answers_hidden else self._value

    @property
    def problem(self) -> str | None:
        """Why the current edit has no value, in a sentence for the user."""
        if self._document.answers_hidden:
            return HIDDEN
        return None if self.pending else self._problem

    def set(self, revision: int, value: T | None, problem: str | None = None) -> None:
        if revision == self._document.revision:
            self._revision, self._value, self._problem = revision, value, problem
            self.changed.emit()

    def reset(self) -> None:
        self._revision = self._value = self._problem = None
        self.changed.emit()


@dataclass(frozen=True)
class Tally:
    """Of all the frames that were read back since the edit, how many had the right bytes."""

    matched: int
    frames: int
    as_opened: str | None = None  # the right hash of the first frame of the path as it was opened

    @property
    def all_matched(self) -> bool:
        return self.matched == self.frames


@dataclass(frozen=True)
class Cost:
    """The times of the current edit against the current baseline."""

    figures: dict[Time, Figure]  # empty until both paths have run
    runs: int  # that have ended
    no_baseline: str | None  # why the path is timed alone
    stand_ins: tuple[str, ...]  # notes on work that only stands for a program's
    notes: tuple[str, ...]  # on what the run had to change


def message_key(message: Message) -> tuple[object, ...]:
    """What stays the same while a message's count rises."""
    return message.id, message.step, message.prior_step, message.resource


class LabResults(QObject):
    machine_changed = Signal()

    def __init__(self, document: Document) -> None:
        super().__init__()
        self.analysis: Result[Analysis] = Result(document)  # it locks: ask it things through `Latest`
        self.annotations: Result[Annotations] = Result(document)
        self.report: Result[Report] = Result(document)  # the verdict. Waste joins `annotations` later
        self.verdict: Result[Verdict] = Result(document)
        self.hashes: Result[Hashes] = Result(document)  # with contents
        self.tally: Result[Tally] = Result(document)
        self.witness: Result[Witnessed] = Result(document)  # pending until the user asks for one
        self.live: Result[Shown] = Result(document)  # the latest live frame
        self.cost: Result[Cost] = Result(document)
        self.step_times: Result[dict[int, float]] = Result(document)  # in µs by step id, if asked for
        self.baseline = Baseline(document)
        self.report.changed.connect(lambda: self.baseline.note_report(self.report.value))
        self.history = History()  # of the times, across edits
        self.machine: Machine | None = None
        self.machine_problem: str | None = None  # why there is no device, and the remedy

    def set_machine(self, machine: Machine | None, problem: str | None = None) -> None:
        if (machine, problem) != (self.machine, self.machine_problem):
            self.machine, self.machine_problem = machine, problem
            self.machine_changed.emit()

    @property
    def invalid(self) -> Finding | None:
        """The first invalid usage in the current edit."""
        groups = self.annotations.value.groups if self.annotations.value else ()
        return next((group.findings[0] for group in groups if group.kind == Kind.INVALID), None)

    def why_not_bare(self) -> str | None:
        """Why the path must not run without the layer, where invalid usage is undefined behaviour."""
        if self.report.value is None:
            return "This path is not run without the layer until it has been analyzed."
        return f"{NOT_BARE} {self.invalid.text}" if self.invalid else None
