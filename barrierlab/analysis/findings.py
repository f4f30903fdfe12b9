"""What analysis returns."""

from dataclasses import dataclass
from enum import StrEnum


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
        return self in (Kind.RAW, Kind.WAR, Kind.WAW)

    @property
    def is_fault(self) -> bool:
        return self not in (Kind.WASTE, Kind.NOTE)


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...]

    @property
    def faults(self) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.kind.is_fault)

    def of_kind(self, kind: Kind) -> tuple[Finding, ...]:
        return tuple(finding for finding in self.findings if finding.kind == kind)
