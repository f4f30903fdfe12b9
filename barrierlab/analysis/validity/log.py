"""Collects problems as findings, each once, and holds the wording that all rules share."""

from functools import cached_property
from typing import NamedTuple

from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.regions import BufferRange, Region, image_of
from barrierlab.analysis.stream import IMPLIED_SUBMIT
from barrierlab.path.model import Path
from barrierlab.spec.formats import aspects
from barrierlab.spec.names import mask_text

SETUP = -1  # the frame number of a path's setup


class Problem(NamedTuple):
    """`text` goes on from the step's name, as in "Step 3 waits for ...". `rule` is a VUID without prefix."""

    rule: str | None
    text: str
    resource: str | None = None
    blocks: bool = False
    kind: Kind = Kind.INVALID


def note(text: str, resource: str | None = None) -> Problem:
    return Problem(None, text, resource, kind=Kind.NOTE)


class Log:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._seen: dict[object, int] = {}
        self.findings: list[Finding] = []
        self.frame = SETUP

    @cached_property
    def _places(self) -> dict[int, str]:
        return self._path.places() | {IMPLIED_SUBMIT: "the submit of the last commands"}

    def place(self, step: int) -> str:
        return self._places[step]

    def add(
        self, step: int | None, problem: Problem, first: int | None = None, frames_apart: int = 0
    ) -> None:
        """A problem of no step is a whole sentence. What an earlier frame showed is not told again."""
        topic = step, problem.kind, problem.rule, problem.resource, problem.blocks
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
                problem.rule and f"VUID-{problem.rule}",
                problem.blocks,
            )
        )


def part_text(path: Path, part: Region) -> str:
    """The resource's name, and the part of it where that is not the whole."""
    if isinstance(part, BufferRange):
        whole = part.offset == 0 and part.size == path.buffers[part.name].size
        return part.name if whole else f"{part.name}[{part.offset}..{part.end}]"
    image = image_of(path, part.name)
    words = [
        f"{noun} {first}" if count == 1 else f"{noun}s {first}–{first + count - 1}"
        for noun, first, count, total in (
            ("mip", part.mip, part.mips, image.mips),
            ("layer", part.layer, part.layers, image.layers),
        )
        if (first, count) != (0, total)
    ]
    if part.aspects != aspects(image.format):
        words.append(mask_text(part.aspects).lower())
    return f"{part.name}[{', '.join(words)}]" if words else part.name


def either(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} or {words[-1]}" if len(words) > 1 else words[0]
