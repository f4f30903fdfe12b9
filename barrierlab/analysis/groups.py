"""Folds the findings that repeat one mistake into a group.

Findings repeat a mistake if they break the same rule with the same kinds of access, and the same edit mends
them, whichever steps and resources they are about.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from barrierlab.analysis.advice import AddBits, Edit, SetValue
from barrierlab.analysis.findings import Finding, Kind, StepAccess


class CallSite(NamedTuple):
    """Where a program recorded a step. What is unknown is None."""

    module: str | None = None
    offset: int | None = None
    function: str | None = None
    file: str | None = None
    line: int | None = None


@dataclass(frozen=True)
class Group:
    findings: tuple[Finding, ...]
    sites: tuple[CallSite, ...] = ()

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
        return self.findings[0].text


def _kind_of_access(side: StepAccess | None) -> object:
    return side and (side.role, side.stage, side.access)


def _kind_of_edit(edit: Edit) -> object:
    if isinstance(edit, AddBits):
        return edit.keys[-1], edit.bits
    if isinstance(edit, SetValue):
        return edit.keys[-1], edit.value if isinstance(edit.value, Enum) else None
    return type(edit)


def _mistake(finding: Finding) -> object:
    if finding.second is None:  # it is about the path as a whole, or about a declaration
        return finding.rule, finding.resource is None and id(finding)
    sides = _kind_of_access(finding.earlier), _kind_of_access(finding.later)
    return finding.rule, finding.kind, finding.certain, sides, frozenset(map(_kind_of_edit, finding.advice))


def grouped(findings: Iterable[Finding]) -> tuple[Group, ...]:
    """In the order of their first findings."""
    found: dict[object, list[Finding]] = {}
    for finding in findings:
        found.setdefault(_mistake(finding), []).append(finding)
    return tuple(Group(tuple(alike)) for alike in found.values())
