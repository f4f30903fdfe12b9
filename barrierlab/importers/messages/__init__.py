"""A syncval message, or a whole log, as a list of distinct hazards."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from barrierlab.analysis import findings
from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.importers import limits
from barrierlab.importers.messages.parse import REUSED_SEMAPHORE, Raw, Said, Side, Unreadable, messages, said
from barrierlab.importers.messages.presents import Repaired, after_present
from barrierlab.importers.messages.scenes import minimal_path
from barrierlab.importers.naming import printable
from barrierlab.importers.standins import StageAccess
from barrierlab.path.model import Path
from barrierlab.repair.fix import fix
from barrierlab.spec.tables import Access

_ABOUT = """\
A stand-in for the two accesses that this message names. Of your program's barriers, the path has only
what the message says of them. Look in your program for the one that should do what the repair does.

{quoted}
"""
_VARYING = re.compile(r"(?<=0x)[0-9a-f]+|(?<=[:=])\d+(?=[,)a-z])")  # handles and counters
_NEAREST = "The hazard is of the same kind, but another access of the same pass or frame meets it first."
_STORE_NONE = (
    "If the pass only reads the attachment, use store op NONE instead: STORE and DONT_CARE both count as "
    "writes. That is the cure where a draw of the same pass samples it."
)
_GUESSED = "The message does not say which access {command} made. {what} is assumed."


@dataclass(frozen=True)
class Hazard:
    """`text` and `line` are those of the first of `count` messages that say the same."""

    kind: Kind
    count: int
    line: int
    text: str
    said: Said | None
    unreadable: str | None

    @property
    def summary(self) -> str:
        if self.said is None:
            return f"{self.kind}: not understood"
        first, second = (_side_text(side) for side in (self.said.first, self.said.second))
        return (
            f"{self.kind}{' on ' + self.said.resource if self.said.resource else ''}: {first}, then {second}"
        )

    @cached_property
    def _own(self) -> Repaired | None:
        return self.said and after_present(self.said)

    def _raised(self, path: Path) -> list[findings.Finding]:
        return [f for f in analyze(path, waste=False).faults_as_stated if self._own or f.kind == self.kind]

    @cached_property
    def _built(self) -> Path | str:
        if self.said is None:
            return self.unreadable or ""
        try:
            path = self._own.path if self._own else minimal_path(self.said)
            if self.said.allowed and not self._own and not self._raised(path):
                path = minimal_path(self.said._replace(allowed=()))  # the layer and the spec differ on them
        except Unreadable as error:
            return str(error)
        quoted = "\n".join("    " + printable(line, 2000) for line in self.text.split("\n"))
        guesses = (
            _GUESSED.format(**side._asdict()) for side in (self.said.first, self.said.second) if side.guessed
        )
        if not (found := self._raised(path)):
            return "the lab has no two commands that raise this hazard."
        nearest = []
        if not self._own and not any(
            _is(f.earlier, self.said.first) and _is(f.later, self.said.second) for f in found
        ):
            nearest = [_NEAREST]
        return path.but(
            title=self.summary,
            about=_ABOUT.format(quoted=quoted),
            left_out=tuple(dict.fromkeys((*guesses, *nearest, *path.left_out))),
        )

    @property
    def path(self) -> Path | None:
        return self._built if isinstance(self._built, Path) else None

    @property
    def problem(self) -> str | None:
        """Why there is no path."""
        return self._built[0].upper() + self._built[1:] if isinstance(self._built, str) else None

    @cached_property
    def _repair(self) -> tuple[Path | None, str]:
        if self.path and self._own:
            return self._own.repaired.but(title=self.path.title, about=self.path.about), self._own.advice
        if self.path is None or self.said is None:
            return None, ""
        repair = fix(self.path)
        said = self.said
        is_sampled = self.kind == Kind.WAR and "Draw" in said.first.command
        allows_tests = any(access & Access.DEPTH_STENCIL_ATTACHMENT_READ for _, access in said.allowed)
        is_read_only = said.is_store and (is_sampled or allows_tests)
        return repair.path, " ".join((*repair.changes, *[_STORE_NONE] * is_read_only))

    @property
    def repaired(self) -> Path | None:
        return self._repair[0]

    @property
    def repair(self) -> str:
        return self._repair[1]


def _side_text(side: Side) -> str:
    return f"{side.command} ({side.what})" if side.command else str(side.what)


def _is(found: findings.StepAccess | None, named: Side) -> bool:
    """Older layers call a sampled read a storage read."""
    if found is None or not isinstance(named.what, StageAccess):
        return found is not None and not found.stage
    reads = Access.SHADER_SAMPLED_READ, Access.SHADER_STORAGE_READ
    is_alike = named.what.access == found.access or (found.access, named.what.access) == reads
    return named.what.stage == found.stage and is_alike


def _kind(hazard: str) -> Kind:
    """A present counts as a read of the image, and a race as what it would be in order."""
    if hazard == REUSED_SEMAPHORE:
        return Kind.INVALID
    later, _, earlier = (word == "WRITE" for word in hazard.split("_"))
    return Kind.WAW if later and earlier else Kind.WAR if later or not earlier else Kind.RAW


def _read(raw: Raw) -> Said | str:
    try:
        return said(raw)
    except Unreadable as error:
        return str(error)


def read_log(text: str, source: str = "paste") -> tuple[Hazard, ...]:
    """In order of first appearance. Handles and counters do not tell messages apart, but debug names do."""
    if len(text) > limits.LOG_BYTES:
        raise BadInput(f"{source} is larger than the limit of {limits.LOG_BYTES:,} bytes for a log.")
    if max(text.count("\n"), text.count("\r")) > limits.LOG_LINES:
        raise BadInput(f"{source} is longer than the limit of {limits.LOG_LINES:,} lines for a log.")
    read: dict[tuple[str, str], Said | str] = {}
    firsts: dict[tuple[str, Said | str], tuple[Raw, Said | str]] = {}
    counts: Counter[tuple[str, Said | str]] = Counter()
    for number, raw in enumerate(messages(text), 1):
        wording = raw.hazard, _VARYING.sub("", raw.before[-160:] + raw.after)
        if wording not in read:
            read[wording] = _read(raw)
        what = read[wording]
        key = raw.hazard, what if isinstance(what, str) else what._replace(allowed=())
        firsts.setdefault(key, (raw, what))
        counts[key] += 1
        if len(firsts) > limits.LOG_HAZARDS or number > limits.LOG_MESSAGES:
            most = f"{limits.LOG_MESSAGES:,} messages and {limits.LOG_HAZARDS:,} distinct hazards"
            raise BadInput(f"{source}:{raw.line}: the limit is {most}. Import a part of the log.")
    hazards = tuple(
        Hazard(
            _kind(raw.hazard),
            counts[key],
            raw.line,
            raw.text,
            *((None, what) if isinstance(what, str) else (what, None)),
        )
        for key, (raw, what) in firsts.items()
    )
    if not hazards:
        raise BadInput(
            f"{source}:1: no syncval message is here. One starts with an id such as "
            "SYNC-HAZARD-READ-AFTER-WRITE."
        )
    if not any(hazard.path for hazard in hazards):
        raise BadInput(f"{source}:{hazards[0].line}: {hazards[0].problem}")
    return hazards
