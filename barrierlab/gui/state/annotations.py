"""The analysis, indexed by step, so that views pay only for the rows that they show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.analysis.groups import Group, grouped
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized


class StreamArc(NamedTuple):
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
    """They come in three editions: with the verdict, with waste too, and with the safe arcs too."""

    report: Report
    groups: tuple[Group, ...]
    places: Mapping[int, str]
    findings: dict[int, list[Finding]]  # by the step that each is about, gravest first
    arcs: dict[int, list[StreamArc]]  # by either end, broken ones first
    has_waste: bool  # it was looked for, or there is a fault, beside which nothing counts as waste
    has_safe_arcs: bool = False


def gravity(finding: Finding) -> tuple[bool, ...]:
    return not finding.is_fault, not finding.blocks, not finding.kind.is_fault, finding.kind == Kind.NOTE


def _by_end(arcs: Iterable[StreamArc]) -> dict[int, list[StreamArc]]:
    found: defaultdict[int, list[StreamArc]] = defaultdict(list)
    for arc in arcs:
        for end in {arc.first, arc.second}:
            found[end].append(arc)
    return dict(found)


def annotate(path: Path, verdict: Report, waste: Iterable[Finding] | None = None) -> Annotations:
    report = verdict if waste is None else replace(verdict, findings=(*verdict.findings, *waste))
    findings: defaultdict[int, list[Finding]] = defaultdict(list)
    broken: list[StreamArc] = []
    for finding in sorted(report.findings, key=gravity):
        step = (finding.culprit if finding.kind == Kind.WASTE else None) or finding.second
        if step is None:
            continue
        findings[step].append(finding)
        if finding.kind.is_hazard and finding.first is not None:
            broken.append(
                StreamArc(finding.first, step, finding.frames_apart, finding.resource, finding.kind, finding)
            )
    has_waste = bool(report.faults) or waste is not None
    return Annotations(
        report, grouped(report.findings), path.places(), dict(findings), _by_end(broken), has_waste
    )


def with_safe_arcs(notes: Annotations, analysis: Analysis) -> Annotations:
    arcs = _by_end(
        StreamArc(a.first, a.second, a.frames_apart, a.resource, a.kind) for a in analysis.arcs() if a.safe
    )
    arcs |= {step: broken + arcs.get(step, []) for step, broken in notes.arcs.items()}
    return replace(notes, arcs=arcs, has_safe_arcs=True)
