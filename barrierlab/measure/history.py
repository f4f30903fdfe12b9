"""The latest campaigns, kept in a folder so that starting another or closing the window loses none."""

import pathlib
import re

from barrierlab.errors import BadInput
from barrierlab.measure import storage
from barrierlab.measure.report import Report
from barrierlab.measure.results import Results

_KEPT = 20


def kept(folder: pathlib.Path) -> list[pathlib.Path]:
    """Newest first."""
    return sorted(folder.glob("*.json"), reverse=True)


def keep(folder: pathlib.Path, results: Results) -> None:
    labels = ", ".join(dict.fromkeys(series.label for series in results.paths))
    name = re.sub(r"[^\w ,().-]", "_", f"{results.started.replace(':', '.')} {labels[:50]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        storage.save(Report([results]), folder / f"{name}.json")
        for old in kept(folder)[_KEPT:]:
            old.unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"Cannot write in {folder}: {error.strerror}.") from error
