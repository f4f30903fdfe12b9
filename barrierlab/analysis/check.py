"""The analysis of a path."""

import threading

from barrierlab.analysis import validity
from barrierlab.analysis.findings import Finding, Report
from barrierlab.analysis.hazards import verdicts
from barrierlab.analysis.hazards.model import Model
from barrierlab.path.model import Path


class Analysis:
    def __init__(self, path: Path, frames: int = 1) -> None:
        self.path = path
        self._model = Model(path, frames)
        self._lock = threading.RLock()

    def report(self, waste: bool = True) -> Report:
        model = self._model
        found: list[Finding] = validity.check(self.path, model.streams)
        found += verdicts.hazards(model) + verdicts.unclear_chains(model) + verdicts.unchecked(self.path)
        return Report(tuple(sorted(found, key=lambda finding: not finding.kind.is_fault)))


def analyze(path: Path, waste: bool = True) -> Report:
    return Analysis(path).report(waste)
