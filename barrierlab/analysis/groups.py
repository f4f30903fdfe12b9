"""Folds the findings that repeat one mistake into a group.

Findings repeat a mistake if they break the same rule with the same kinds of access, and the same edit mends
them, whichever steps and resources they are about. In a capture, they repeat it if they break the same rule
and the same call site is at fault.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from operator import attrgetter
from typing import NamedTuple

from barrierlab.analysis.advice import AddBits, Edit, SetValue
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.sites import Frames, Sites
from barrierlab.path.steps import Step


@dataclass(frozen=True)
class Group:
    findings: tuple[Finding, ...]

    @property
    def rule(self) -> str:
        return self.findings[0].rule

    @property
    def kind(self) -> Kind:
        return self.findings[0].kind

    @property
    def count(self) -> int:
        return len(self.findings)

    @property
    def text(self) -> str:
        """The first finding speaks for all."""
        first = self.findings[0]
        return f"{first.text} {first.at.text}" if first.at and first.at.text else first.text

    @property
    def advice(self) -> tuple[Edit, ...]:
        """In a capture, the edits of all uses of the site, if one change serves them. Else the first's."""
        first = self.findings[0]
        return first.at.edits if first.at else first.advice


_KIND_OF_ACCESS = attrgetter("role", "stage", "access")


def _kind_of_edit(edit: Edit) -> object:
    if type(edit) is AddBits:
        return edit.keys[-1], edit.bits
    if type(edit) is SetValue:
        return edit.keys[-1], edit.value if isinstance(edit.value, Enum) else None
    return type(edit)


def _mistake(finding: Finding) -> object:
    if finding.at:
        return finding.rule, finding.kind, finding.certain, finding.at.site
    if finding.second is None:  # it is about the path as a whole, or about a declaration
        return finding.rule, finding.resource is None and id(finding)
    earlier, later = finding.earlier, finding.later
    sides = earlier and _KIND_OF_ACCESS(earlier), later and _KIND_OF_ACCESS(later)
    return finding.rule, finding.kind, finding.certain, sides, frozenset(map(_kind_of_edit, finding.advice))


def grouped(findings: Iterable[Finding]) -> tuple[Group, ...]:
    """In the order of their first findings."""
    found: dict[object, list[Finding]] = {}
    for finding in findings:
        found.setdefault(_mistake(finding), []).append(finding)
    return tuple(Group(tuple(alike)) for alike in found.values())


class Call(NamedTuple):
    """A call that takes part in a finding. `frames` tell it from other calls, and begin its `stack`."""

    role: str  # "culprit" is the code to change. "earlier" and "later" are the steps of a pair
    step: Step
    frames: Frames
    stack: Frames
    created: bool  # the stack is the one that made the step's render pass object


def calls_in(sites: Sites, finding: Finding) -> Iterator[Call]:
    """Where a barrier is missing, the culprit is the call that it belongs beside."""
    roles: list[tuple[str, int | None, bool]] = []
    if finding.at:
        edited = (getattr(edit, "step", None) for edit in finding.advice)
        site, steps = finding.at.site, (finding.culprit, *edited, finding.second)
        own = (step for step in steps if sites.of(step, site.created) == site)
        roles.append(("culprit", next(own, finding.second), site.created))
    if finding.first or (finding.second and (not roles or roles[0][1] != finding.second)):
        roles += ("earlier", finding.first, False), ("later", finding.second, False)
    for role, id, created in roles:
        if (step := sites.path.step(id or 0)) and (found := sites.stack(step, created)):
            stack, depth = found
            yield Call(role, step, stack[:depth], stack, created)


def calls_of(sites: Sites, findings: Iterable[Finding]) -> list[Call]:
    """Each call once for each role, the culprits first."""
    found: dict[object, Call] = {}
    for finding in findings if sites.path.sites else ():
        for call in calls_in(sites, finding):
            found.setdefault((call.role, *(frame.key for frame in call.frames)), call)
    return sorted(found.values(), key=lambda call: call.role)
