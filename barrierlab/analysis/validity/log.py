"""Collects problems as findings, each once, and holds the wording that all rules share."""

from typing import NamedTuple

from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.compile.stream import IMPLIED_SUBMIT
from barrierlab.analysis.findings import Finding, Kind
from barrierlab.path.memory import part_text as part_text
from barrierlab.path.model import Path


class Problem(NamedTuple):
    """`text` goes on from the step's name, as in "Step 3 waits for ...".

    `rule` is a VUID without its prefix or, all in lower case, an id that docs/validity.md lists.
    """

    rule: str
    text: str
    resource: str | None = None
    blocks: bool = False
    kind: Kind = Kind.INVALID
    name: str = ""  # the finding's `rule`, where the VUID does not tell this mistake from others
    certain: bool = True

    @property
    def vuid(self) -> str | None:
        return None if self.rule.islower() else f"VUID-{self.rule}"


def note(rule: str, text: str, resource: str | None = None) -> Problem:
    return Problem(rule, text, resource, kind=Kind.NOTE)


class Log:
    def __init__(self, path: Path, when_run: bool = False) -> None:
        self._path, self._when_run = path, when_run
        self._seen: dict[object, int] = {}
        self.findings: list[Finding] = []
        self.frame = SETUP

    def place(self, step: int) -> str:
        return "the submit of the last commands" if step == IMPLIED_SUBMIT else self._path.places()[step]

    def add(
        self, step: int | None, problem: Problem, first: int | None = None, frames_apart: int = 0
    ) -> None:
        """A problem of no step is a whole sentence. What an earlier frame showed is not told again."""
        topic = step, problem.kind, problem.vuid, problem.resource, problem.blocks, problem.certain
        if self._seen.setdefault(topic, self.frame) != self.frame or (step, problem.text) in self._seen:
            return
        self._seen[step, problem.text] = self.frame
        text = problem.text if step is None else f"{self.place(step)} {problem.text}"
        if self.frame > 0:
            text = f"once the frame repeats, {text}"
        self.findings.append(
            Finding(
                problem.kind,
                text[0].upper() + text[1:],
                problem.resource,
                first or None,
                step or None,
                frames_apart if first else 0,
                problem.vuid,
                problem.blocks,
                self._when_run,
                certain=problem.certain,
                rule=problem.name or problem.vuid or problem.rule,
            )
        )


def either(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]
