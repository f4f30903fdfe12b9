"""Sums a picture up: its critical path, what the tightened path would save, and that it is a model."""

from collections.abc import Collection

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.findings import Report
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters.picture import words
from barrierlab.exporters.picture.svg import sheet, svg
from barrierlab.path.model import Path
from barrierlab.repair.tighten import tighten
from barrierlab.words import plural


def tightened_saving(picture: Picture, unread: Collection[int] | None) -> float:
    tight = tighten(picture.path, unread).path
    return 0 if tight is picture.path else picture.saving(tight)


def summary(picture: Picture, report: Report, saving: float | None) -> str:
    """`saving` is None while it is not known."""
    parts = [words.model_text(picture), words.length_text(picture)]
    if report.faults:
        parts.append(f"The path has {plural(len(report.faults), 'fault')}.")
    elif saving is not None:
        parts.append(words.saving_text(saving))
    if not report.complete:
        parts.append("Not all was checked.")
    return " ".join(parts)


def picture_svg(path: Path, unread: Collection[int] | None) -> tuple[str, Report]:
    """The picture with its summary, and the verdict that it shows."""
    compiled = Frame(path)
    report = Analysis(path, unread=unread, earlier=compiled).report(waste=False)
    picture = Picture(compiled, report.findings)
    saving = None if report.faults else tightened_saving(picture, unread)
    return svg(sheet(picture, summary(picture, report, saving))), report
