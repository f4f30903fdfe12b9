"""What the API returns: findings and their groups with step numbers, as objects, as JSON and as text."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.analysis.groups import Group, calls_of, grouped
from barrierlab.analysis.sites import Sites
from barrierlab.api.exercises import Grade, grade
from barrierlab.api.source import SiteInfo, call_lines, site_infos
from barrierlab.path.model import Path
from barrierlab.words import plural

_PLACES_SHOWN = 3
_GROUPS_IN_REPR = 5


class StepNumbers:
    """Turns step ids into the numbers that users see. The frame and the setup each count from 1."""

    def __init__(self, path: Path) -> None:
        self.frame = path.numbers()
        self.setup = {step.id: number for number, step in enumerate(path.setup, 1)}

    def fields(self, key: str, id: int | None) -> dict[str, int | None]:
        """For JSON. A setup step has null under the key, and its number under `KEY_setup`."""
        if id in self.setup:
            return {key: None, f"{key}_setup": self.setup[id]}
        return {key: self.frame.get(id or 0)}


class FindingInfo(NamedTuple):
    """One finding, with the fields of the JSON. A finding about one step has it as `second`."""

    kind: str
    rule: str
    certain: bool
    resource: str | None
    first: int | None
    second: int | None
    first_label: str | None
    second_label: str | None
    frames_apart: int
    culprit: int | None
    vuid: str | None
    text: str
    first_setup: int | None
    second_setup: int | None
    culprit_setup: int | None

    @property
    def is_fault(self) -> bool:
        return self.certain and Kind(self.kind).is_fault

    @property
    def place(self) -> str:
        """Such as "step 2 > step 5 (a)"."""
        ends = ((self.first, self.first_setup), (self.second, self.second_setup))
        steps = [f"step {step}" if step else f"setup step {setup}" for step, setup in ends if step or setup]
        if steps and self.resource:
            return f"{' > '.join(steps)} ({self.resource})"
        return " > ".join(steps) or self.resource or "the path"

    def as_json(self) -> dict[str, Any]:
        fields = self._asdict()
        for key in ("first_setup", "second_setup", "culprit_setup"):
            if fields[key] is None:
                del fields[key]
        return fields

    def line(self, times: int = 1) -> str:
        title = "possible " * (not self.certain) + self.kind + f", {times:,} times" * (times > 1)
        return f"{title}: {self.text}" + (f" [{self.vuid}]" if self.vuid else "")

    def __str__(self) -> str:
        return self.line()

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True, repr=False)
class GroupInfo:
    """The findings that repeat one mistake. The first of them speaks for all."""

    rule: str
    kind: str
    count: int
    text: str
    sites: list[SiteInfo]
    certain: bool
    findings: list[FindingInfo]
    _calls: tuple[str, ...] = ()

    @property
    def _headline(self) -> str:
        return self.findings[0]._replace(text=self.text).line(self.count)

    def __str__(self) -> str:
        lines, others = [self._headline, *self._calls], self.findings[1 : 1 + _PLACES_SHOWN]
        if others:
            more = f" and {self.count - 1 - len(others):,} more" * (self.count > 1 + len(others))
            lines.append(f"Also at {', '.join(each.place for each in others)}{more}.")
        return "\n  ".join(lines)

    def __repr__(self) -> str:
        return f"<{self._headline}>"


def _describer(path: Path) -> Callable[[Finding], FindingInfo]:
    numbers = StepNumbers(path)
    frame, setup = numbers.frame.get, numbers.setup.get
    label = path.labels().get

    def described(found: Finding) -> FindingInfo:
        first, second, culprit = found.first or 0, found.second or 0, found.culprit or 0
        return FindingInfo(
            *(str(found.kind), found.rule, found.certain, found.resource),
            *(frame(first), frame(second), label(first), label(second)),
            *(found.frames_apart, frame(culprit), found.vuid, found.text),
            *(setup(first), setup(second), setup(culprit)),
        )

    return described


class CheckResult:
    """What analysis found in `path`. As text, it is what `barrierlab check` prints.

    `accepted` counts the findings that are left out as known.
    """

    def __init__(
        self, path: Path, report: Report, analysis: Analysis | None = None, accepted: int = 0
    ) -> None:
        self.path, self._report, self._analysis, self.accepted = path, report, analysis, accepted

    @cached_property
    def _described(self) -> Callable[[Finding], FindingInfo]:
        return _describer(self.path)

    @cached_property
    def findings(self) -> list[FindingInfo]:
        return list(map(self._described, self._report.findings))

    @cached_property
    def faults(self) -> list[FindingInfo]:
        """The findings that are certain, and neither waste nor notes."""
        return list(map(self._described, self._report.faults))

    @cached_property
    def possible_faults(self) -> list[FindingInfo]:
        """The faults that rest on a guess."""
        return list(map(self._described, self._report.possible_faults))

    @cached_property
    def _groups(self) -> tuple[Group, ...]:
        return grouped(self._report.findings)

    @cached_property
    def _sites(self) -> Sites:
        return Sites(self.path)

    def _group_info(self, group: Group, findings: list[FindingInfo]) -> GroupInfo:
        calls = calls_of(self._sites, group.findings)
        lines = tuple(call_lines(calls, bool(group.advice or group.findings[0].advice)))
        about = group.rule, str(group.kind), group.count, group.text
        return GroupInfo(*about, site_infos(calls), findings[0].certain, findings, lines)

    @cached_property
    def groups(self) -> list[GroupInfo]:
        info = dict(zip(map(id, self._report.findings), self.findings, strict=True))
        return [self._group_info(group, [info[id(f)] for f in group.findings]) for group in self._groups]

    @property
    def complete(self) -> bool:
        """False if not all could be checked. Having no `faults` then proves nothing."""
        return self._report.complete

    @property
    def unchecked(self) -> list[str]:
        """A sentence for each gap."""
        return list(self._report.unchecked)

    def graded(self, exercise: Path) -> Grade:
        """The path as an answer to `exercise`. It must have been checked with its waste."""
        return grade(exercise, self.path, self._report)

    @property
    def summary(self) -> str:
        """Such as "0 faults, 2 possible, 1 remark; not wholly checked"."""
        faults, possible = len(self._report.faults), len(self._report.possible_faults)
        remarks = len(self._report.findings) - faults - possible
        counts = [plural(faults, "fault"), *[f"{possible:,} possible"] * bool(possible)]
        counts += [plural(remarks, "remark")] * bool(remarks)
        counts += [f"{self.accepted:,} accepted"] * bool(self.accepted)
        return ", ".join(counts) + ("" if self.complete else "; not wholly checked")

    def _with_calls(self, finding: Finding, info: FindingInfo) -> str:
        if not self.path.sites:
            return str(info)
        return "\n  ".join([str(info), *call_lines(calls_of(self._sites, [finding]), bool(finding.advice))])

    def lines(self, each: bool = False) -> Iterator[str]:
        """The groups as text, or with `each` the findings one by one."""
        if each:
            return map(self._with_calls, self._report.findings, self.findings)
        shown = ([*map(self._described, group.findings[: 1 + _PLACES_SHOWN])] for group in self._groups)
        return map(str, map(self._group_info, self._groups, shown))

    @property
    def has_repeats(self) -> bool:
        """Whether some group holds several findings."""
        return len(self._groups) < len(self._report.findings)

    def groups_json(self) -> list[dict[str, Any]]:
        """A group's `findings` are indices into the list of findings."""
        index = {id(finding): at for at, finding in enumerate(self.findings)}
        return [
            {key: value for key, value in vars(group).items() if not key.startswith("_")}
            | {
                "sites": [dict(site) for site in group.sites],
                "findings": [index[id(finding)] for finding in group.findings],
            }
            for group in self.groups
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "findings": [finding.as_json() for finding in self.findings],
            "groups": self.groups_json(),
            "complete": self.complete,
            "unchecked": self.unchecked,
            **({"accepted": self.accepted} if self.accepted else {}),
        }

    def __str__(self) -> str:
        return "\n".join([*self.lines(), self.summary])

    def __repr__(self) -> str:
        groups = [*map(repr, self.groups[:_GROUPS_IN_REPR]), *["..."] * (len(self.groups) > _GROUPS_IN_REPR)]
        return f"<{' '.join([self.summary, *groups])}>"


class RepairResult(CheckResult):
    """The repaired `path`, a sentence for each of the `changes`, and the faults and gaps that are left."""

    def __init__(self, path: Path, report: Report, changes: Iterable[str]) -> None:
        super().__init__(path, report)
        self.changes = list(changes)

    def as_json(self) -> dict[str, Any]:
        return {"changes": self.changes, **super().as_json()}

    def __str__(self) -> str:
        return "\n".join([*self.changes, super().__str__()])

    def __repr__(self) -> str:
        return f"<{plural(len(self.changes), 'change')}, leaving {super().__repr__()[1:]}"
