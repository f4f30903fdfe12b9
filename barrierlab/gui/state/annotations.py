"""The analysis, indexed by step, so that views pay only for the rows that they show."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.path.wording import capitalized


class Arc(NamedTuple):
    """A dependency between two steps. It is broken if it has a finding."""

    first: int
    second: int
    frames_apart: int
    resource: str | None
    kind: Kind
    finding: Finding | None = None

    @property
    def text(self) -> str:
        if self.finding:
            return f"{capitalized(self.finding.title)} hazard: {self.finding.text}"
        later = ", into a later frame" if self.frames_apart else ""
        return f"Safe {self.kind} on {self.resource}{later}. Click to see why."


@dataclass(frozen=True)
class Annotations:
    places: dict[int, str]
    findings: dict[int, list[Finding]]  # by the step that each is about, gravest first
    arcs: dict[int, list[Arc]]  # by either end, broken ones first


def gravity(finding: Finding) -> tuple[bool, ...]:
    return not finding.is_fault, not finding.blocks, not finding.kind.is_fault, finding.kind == Kind.NOTE


def annotate(analysis: Analysis, report: Report) -> Annotations:
    findings: defaultdict[int, list[Finding]] = defaultdict(list)
    found: list[Arc] = []
    for finding in sorted(report.findings, key=gravity):
        if (
            step := finding.second if finding.kind != Kind.WASTE else finding.culprit or finding.second
        ) is None:
            continue
        findings[step].append(finding)
        if finding.kind.is_hazard and finding.first is not None:
            found.append(
                Arc(finding.first, step, finding.frames_apart, finding.resource, finding.kind, finding)
            )
    found += (Arc(a.first, a.second, a.frames_apart, a.resource, a.kind) for a in analysis.arcs() if a.safe)
    arcs: defaultdict[int, list[Arc]] = defaultdict(list)
    for arc in found:
        for end in {arc.first, arc.second}:
            arcs[end].append(arc)
    return Annotations(analysis.path.places(), dict(findings), dict(arcs))
