"""The findings that a project knows of, stored so that they are recognized after a rebuild or an edit.

Lines and offsets shift, so none is stored. A call is known by its scope, which is its function or else its
module, and by its place in that scope's outline: the list of its captured calls, in the order of the code.
The old outline is aligned with the new, as two texts are in a diff. A path without call sites has one
outline, of its steps.
"""

import json
import os
import pathlib
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from itertools import islice, takewhile
from operator import eq
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from barrierlab.analysis import certainty
from barrierlab.analysis.findings import Finding, Kind, Report, StepAccess
from barrierlab.analysis.groups import calls_in
from barrierlab.api.results import CheckResult
from barrierlab.errors import BadInput
from barrierlab.files import write_atomically
from barrierlab.path.call_sites import CallSite, base_name
from barrierlab.path.describe import masks_text
from barrierlab.path.mentions import references
from barrierlab.path.steps import Step
from barrierlab.spec.names import mask_text

FORMAT = 1
_STEPS = "steps"
_GAPS = ("left-out", "assumed", "incomplete", "glsl-unread")  # what was not checked cannot be accepted
_VARIANT = re.compile(r" \[clone [^]]*\]|\.(isra|constprop|part|cold|llvm|lto_priv)\b[.\d]*")
_VERSION = re.compile(r"(?<=\.so)(\.\d+)+$|-[0-9a-f]{16}\b")
_HANDLE = re.compile(r"\b(buffer|image|swapchain_image)_\d+\b")
_PLAIN_LIST = re.compile(r'\[\n(?: *["\d].*\n)+ *\]')
_DETAILS = 4
_MOST_COMPARISONS = 250_000

Item = Annotated[tuple[str, ...], Field(min_length=1)]  # what is called, then details that only break ties
Place = tuple[str, NonNegativeInt]  # a scope, and an index in its outline


class Known(NamedTuple):
    """What tells a finding from every other mistake."""

    rule: str
    certain: bool
    about: str  # its kinds of access, and without call sites its resource
    places: tuple[tuple[str, tuple[Place, ...]], ...]  # by role


def scope_of(frame: CallSite) -> str:
    return (
        _VARIANT.sub("", frame.function)
        if frame.function
        else _VERSION.sub("", base_name(frame.module or ""))
    )


def _access_text(side: StepAccess | None) -> str:
    return f"{side.role} {mask_text(side.stage)}/{mask_text(side.access)}" if side else ""


def _item(kind: str, step: Step) -> Item:
    masks = dict.fromkeys(map(masks_text, vars(step).get("barriers", ())))
    names = dict.fromkeys(ref.name for ref in references(step))
    return kind, " ".join(islice(names, _DETAILS)), "; ".join(islice(masks, _DETAILS)), step.label


def _step_item(step: Step) -> Item:
    item = _item("", step)
    return _HANDLE.sub(r"\1", f"{step.op} {item[1]}"), *item[1:]


class Outlines:
    """Those of one checked path."""

    def __init__(self, result: CheckResult) -> None:
        self._sites, self._path = result._sites, result.path
        calls: defaultdict[str, dict[tuple[str | None, int | None], Item]] = defaultdict(dict)
        firsts = {
            vars(step).get(f): step for step in self._path.all_steps[::-1] for f in ("site", "created_at")
        }
        for name, held in self._path.sites.items():
            if step := firsts.get(name):
                callee, *details = _item(step.op, step)
                for frame in held.stack:
                    calls[scope_of(frame)].setdefault(frame.key, (callee, *details))
                    callee = scope_of(frame) if frame.function else step.op
        self.scopes: dict[str, tuple[Item, ...]] = {}
        self._index: dict[tuple[str, Hashable], int] = {}
        for scope, own in calls.items():
            keys = sorted(own, key=lambda key: (base_name(key[0] or ""), key[1] or 0))
            self.scopes[scope] = tuple(own[key] for key in keys)
            self._index.update(((scope, key), index) for index, key in enumerate(keys))
        self._place = cache(lambda frame: (scope := scope_of(frame), self._index[scope, frame.key]))

    def outline(self, scope: str) -> tuple[Item, ...]:
        return tuple(map(_step_item, self._path.all_steps)) if scope == _STEPS else self.scopes.get(scope, ())

    def known(self, finding: Finding) -> Known:
        about = [_access_text(finding.earlier), _access_text(finding.later)]
        places = [
            (call.role, tuple(map(self._place, call.frames))) for call in calls_in(self._sites, finding)
        ]
        if not places:
            positions = self._path.positions()
            steps = {"earlier": finding.first, "later": finding.second}
            places = [(role, ((_STEPS, positions[id]),)) for role, id in steps.items() if id in positions]
            about.append(_HANDLE.sub(r"\1", finding.resource or "") if places else finding.resource or "")
        return Known(finding.rule, finding.certain, ", ".join(filter(None, about)), tuple(places))


def _best_matches(old: Sequence[Item], new: Sequence[Item]) -> Iterator[tuple[int, int]]:
    """As many as can be. Of equal ways, the one in which most details and neighbours agree."""
    match = 8 * len(old)
    best = [[0] * (len(new) + 1) for _ in range(len(old) + 1)]
    for a, item in enumerate(old):
        for b, other in enumerate(new):
            score = 0
            if item[0] == other[0]:
                near = sum(old[(a + n) % len(old)][0] == new[(b + n) % len(new)][0] for n in (-1, 1))
                score = best[a][b] + match + near + 2 * sum(map(eq, item[1:4], other[1:4]))
            best[a + 1][b + 1] = max(score, best[a][b + 1], best[a + 1][b])
    a, b = len(old), len(new)
    while a and b:
        if best[a][b] == best[a][b - 1]:
            b -= 1
        elif best[a][b] == best[a - 1][b]:
            a -= 1
        else:
            a, b = a - 1, b - 1
            yield a, b


def _common_start(a: Sequence[object], b: Sequence[object]) -> int:
    return sum(takewhile(bool, map(eq, a, b)))


def _aligned(old: Sequence[Item], new: Sequence[Item]) -> dict[int, int]:
    """For each index of `old` that is still there, its index in `new`."""
    calls = [item[0] for item in old], [item[0] for item in new]
    if calls[0] == calls[1]:
        return {index: index for index in range(len(old))}
    if len(old) * len(new) <= _MOST_COMPARISONS:
        return dict(_best_matches(old, new))
    head = _common_start(old, new)  # difflib passes over calls that are frequent
    tail = _common_start(calls[0][head:][::-1], calls[1][head:][::-1])
    before, after = (each[head : len(each) - tail] for each in calls)
    blocks = [
        (a + head, b + head, n) for a, b, n in SequenceMatcher(None, before, after).get_matching_blocks()
    ]
    blocks += (0, 0, head), (len(old) - tail, len(new) - tail, tail)
    return {a + n: b + n for a, b, size in blocks for n in range(size)}


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class _Entry(_Stored):
    rule: str
    certain: bool
    about: str
    places: Mapping[str, tuple[Place, ...]]
    text: str = ""  # for people alone


class _Section(_Stored):
    path: str
    findings: tuple[_Entry, ...]
    outlines: Mapping[str, tuple[Item, ...]]


def _can_be_accepted(finding: Finding) -> bool:
    return finding.rule not in _GAPS and (finding.kind != Kind.NOTE or finding.second is not None)


def _section(name: str, result: CheckResult) -> _Section:
    outlines, entries = Outlines(result), dict[Known, _Entry]()
    for finding in filter(_can_be_accepted, result._report.findings):
        if (known := outlines.known(finding)) not in entries:
            entries[known] = _Entry(
                rule=known.rule,
                certain=known.certain,
                about=known.about,
                places=dict(known.places),
                text=finding.text,
            )
    scopes = sorted({scope for known in entries for _, own in known.places for scope, _ in own})
    held = {scope: outlines.outline(scope) for scope in scopes}
    return _Section(path=base_name(name), findings=tuple(entries.values()), outlines=held)


class Accepted(_Stored):
    """Known findings, by the name of the path that each was found in."""

    format: Literal[1]
    paths: tuple[_Section, ...]

    @classmethod
    def of(cls, results: Iterable[tuple[str, CheckResult]]) -> Self:
        return cls(format=1, paths=tuple(_section(name, result) for name, result in results))

    @classmethod
    def load(cls, file: str | os.PathLike[str]) -> Self:
        try:
            return cls.model_validate_json(pathlib.Path(file).read_bytes())
        except OSError as error:
            raise BadInput(f"Cannot read {file}: {error.strerror}.") from error
        except ValidationError as error:
            errors = error.errors()
            if other := [e["input"] for e in errors if e["loc"] == ("format",) and e["type"] != "missing"]:
                raise BadInput(
                    f"{file} has format {other[0]!r:.20}, and this barrierlab reads {FORMAT}."
                ) from None
            cause = ": ".join(filter(None, (".".join(map(str, errors[0]["loc"])), errors[0]["msg"])))
            raise BadInput(f"{file} is not a file that --save-accepted wrote. {cause}.") from None

    def save(self, file: str | os.PathLike[str]) -> None:
        """A list of plain values takes one line, so that changes are easy to review."""
        text = json.dumps(self.model_dump(), indent=1)
        write_atomically(
            pathlib.Path(file), _PLAIN_LIST.sub(lambda m: json.dumps(json.loads(m[0])), text) + "\n"
        )

    def _known_in(self, outlines: Outlines, name: str, has_sites: bool) -> set[Known]:
        """Code is the same in any capture of it. Steps belong to one path, unless the file has no other."""
        named = [section for section in self.paths if section.path == base_name(name)]
        found = set()
        for section in named or (self.paths if has_sites or len(self.paths) == 1 else ()):
            moved = {scope: _aligned(old, outlines.outline(scope)) for scope, old in section.outlines.items()}
            for entry in section.findings:
                places = tuple(
                    (role, tuple((scope, moved.get(scope, {}).get(index, -1)) for scope, index in own))
                    for role, own in entry.places.items()
                )
                found.add(Known(entry.rule, entry.certain, entry.about, tuple(sorted(places))))
        return found

    def applied_to(self, result: CheckResult, name: str = "") -> CheckResult:
        """The result without the known findings. `name` is the path's, if the file has several."""
        outlines, findings = Outlines(result), result._report.findings
        known = self._known_in(outlines, name, bool(result.path.sites))
        left = tuple(f for f in findings if not (_can_be_accepted(f) and outlines.known(f) in known))
        gaps = (finding for finding in left if finding.rule in _GAPS)
        report = Report(left, certainty.unchecked(gaps, sum(not finding.certain for finding in left)))
        return CheckResult(result.path, report, result._analysis, len(findings) - len(left))
