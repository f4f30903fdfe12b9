"""Defines findings and the report that holds them."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from barrierlab.analysis.advice import Edit
from barrierlab.analysis.sites import SiteAdvice
from barrierlab.path.memory import Region
from barrierlab.path.mentions import Keys
from barrierlab.spec.tables import Access, Stage


class Kind(StrEnum):
    RAW = "RAW"
    WAR = "WAR"
    WAW = "WAW"
    INVALID = "invalid"
    UNDEFINED = "undefined"
    WASTE = "waste"
    NOTE = "note"

    @property
    def is_hazard(self) -> bool:
        return self in _HAZARDS

    @property
    def is_fault(self) -> bool:
        return self not in _REMARKS


_HAZARDS, _REMARKS = (Kind.RAW, Kind.WAR, Kind.WAW), (Kind.WASTE, Kind.NOTE)


class Operation(StrEnum):
    """The accesses that happen in no pipeline stage."""

    TRANSITION = "layout transition"
    RELEASE = "ownership release"
    ACQUIRE = "ownership acquire"
    PRESENT = "present"
    SCANOUT = "presentation engine"  # still reading the image that an acquire step returns


class StepAccess(NamedTuple):
    """One access of one step. `queue` is None for the host and the presentation engine."""

    step: int
    stage: Stage
    access: Access
    role: str  # an `accesses.Role` or an `Operation`
    writes: bool
    part: Region
    queue: str | None

    @property
    def is_transition(self) -> bool:
        return self.role in (Operation.TRANSITION, Operation.RELEASE, Operation.ACQUIRE)


@dataclass(slots=True, unsafe_hash=True)  # never changed, but a frozen one takes five times as long to make
class Finding:
    """`first` and `second` are step ids. A finding about one step has it as `second`."""

    kind: Kind
    text: str
    resource: str | None = None
    first: int | None = None
    second: int | None = None
    frames_apart: int = 0  # how many frames before `second` the step `first` ran
    vuid: str | None = None
    blocks: bool = False  # it could hang or crash a driver, or cannot be lowered: never submit it
    when_run: bool = False  # it lies in the order of execution, so each step can still be lowered
    earlier: StepAccess | None = None
    later: StepAccess | None = None
    culprit: int | None = None  # the step to change
    keys: Keys = ()  # the culprit's part, such as ("barriers", 0)
    advice: tuple[Edit, ...] = field(default=(), compare=False)  # the edits that the text advises
    certain: bool = True  # False where it rests on a guess, and so is only possible
    rule: str = ""  # a stable id. By default the VUID, or else the kind in lower case
    at: SiteAdvice | None = field(default=None, compare=False)  # in a capture: the code to change, and how

    def __post_init__(self) -> None:
        if not self.rule:
            self.rule = self.vuid or self.kind.lower()

    @property
    def is_fault(self) -> bool:
        return self.certain and self.kind.is_fault

    @property
    def title(self) -> str:
        """Such as "RAW" or "possible invalid"."""
        return self.kind if self.certain else f"possible {self.kind}"


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]
    unchecked: tuple[str, ...] = ()  # a sentence for each thing that analysis could not decide

    @cached_property
    def faults(self) -> tuple[Finding, ...]:
        """Those that hold however the unknown parts of the frame turn out."""
        return tuple(finding for finding in self.faults_as_stated if finding.certain)

    @cached_property
    def possible_faults(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.faults_as_stated if not finding.certain)

    @cached_property
    def faults_as_stated(self) -> tuple[Finding, ...]:
        """Certain and possible: the faults of the steps as they stand, which is what a run executes."""
        return tuple(finding for finding in self.findings if finding.kind not in _REMARKS)

    @property
    def complete(self) -> bool:
        return not self.unchecked

    def of_kind(self, kind: Kind) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.kind == kind)
