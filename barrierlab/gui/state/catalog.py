"""What the library shows of each preset. Badges come from analysis, never from `[expect]`."""

from functools import cache
from typing import NamedTuple

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.gui.state.document import Document
from barrierlab.path.compare import compare
from barrierlab.path.model import Path
from barrierlab.path.presets import Preset, by_name
from barrierlab.path.step_numbers import named_steps
from barrierlab.path.steps import BeginRendering, EndRendering, Work

GROUP_TITLES = {"thirteen": "The thirteen"}


class Badge(NamedTuple):
    kind: Kind | None  # None for clean
    text: str

    @property
    def word(self) -> str:
        return str(self.kind or "clean")


@cache
def badge_of(preset: Preset) -> Badge:
    """The first fault, else waste, else a note."""
    report = analyze(preset.path)
    first = next(iter((*report.faults, *report.of_kind(Kind.WASTE), *report.findings)), None)
    return Badge(first.kind, first.text) if first else Badge(None, "Analysis finds nothing wrong.")


def group_title(group: str) -> str:
    return GROUP_TITLES.get(group, group.capitalize())


def matches(preset: Preset, badge: Badge | None, query: str, edited: bool = False) -> bool:
    """Every word of the query must occur. A badge's word finds that badge alone: "raw" is also in "draw"."""
    path = preset.path
    words = [
        preset.name,
        preset.name.replace("_", " "),
        preset.group,
        preset.lesson.topic,
        path.title,
        path.about,
        "edited" * edited,
    ]
    text = "\n".join(words).casefold()
    return all(
        badge is not None and badge.word.casefold() == word if word in _BADGE_WORDS else word in text
        for word in query.casefold().split()
    )


_BADGE_WORDS = {
    "clean",
    *(kind.casefold() for kind in (Kind.RAW, Kind.WAR, Kind.WAW, Kind.INVALID, Kind.WASTE)),
}


def taught_step(preset: Path) -> int | None:
    """The id of the step that a preset is about.

    That is the culprit of a fault or of waste, or the only step that differs from the baseline. Else it is
    one that the lesson names, above all in its last paragraph (the edit to try), or one that differs.
    Of those, a step that synchronizes goes first.
    """
    report = analyze(preset)
    culprits = [found.culprit or found.second for found in (*report.faults, *report.of_kind(Kind.WASTE))]
    baseline = by_name().get(preset.lesson.baseline or "") if preset.lesson else None
    rows = [row for row in compare(baseline.path, preset).rows if not row.same] if baseline else []
    differing = [row.new.id for row in rows if row.new]
    texts = (preset.about.strip().rpartition("\n\n")[2], preset.about)
    to_try = {step.id for step in named_steps(texts[0], preset)}
    culprits.sort(key=lambda id: id not in to_try)
    others = [*(step.id for text in texts for step in named_steps(text, preset)), *differing]
    others.sort(key=lambda id: isinstance(preset.step(id), Work | BeginRendering | EndRendering))
    return next(filter(None, [*culprits, *differing * (len(rows) == 1), *others]), None)


def _other_preset(document: Document, name: str | None) -> str | None:
    return name if name in by_name() and name != document.preset else None


def baseline_of(document: Document) -> str | None:
    """The preset that the open path is meant to be compared with."""
    return _other_preset(document, document.path.lesson.baseline if document.path.lesson else None)


def twin_of(document: Document) -> str | None:
    """The preset that repairs the open path."""
    return _other_preset(document, document.path.lesson.repaired if document.path.lesson else None)
