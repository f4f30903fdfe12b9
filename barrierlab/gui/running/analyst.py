"""Analyzes each edit. A small path is answered before the next paint, and a large one behind it."""

from functools import partial

from PySide6.QtCore import QObject

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Report
from barrierlab.errors import LabError
from barrierlab.gui.annotations import Annotations, annotate
from barrierlab.gui.jobs import Latest
from barrierlab.gui.lab import Lab
from barrierlab.path.model import Path


def _analyzed(path: Path) -> tuple[Analysis, Report, Annotations]:
    analysis = Analysis(path)
    report = analysis.report()
    return analysis, report, annotate(analysis, report)


class Analyst(QObject):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self._latest = Latest(lab.jobs, "analysis")
        lab.document.changed.connect(self._analyze)

    def _analyze(self) -> None:
        self._latest.request(partial(_analyzed, self._lab.path), self._done, self._failed, wait=True)

    def _done(self, outcome: tuple[Analysis, Report, Annotations]) -> None:
        results, revision = self._lab.results, self._lab.document.revision
        analysis, report, annotations = outcome
        results.analysis.set(revision, analysis)
        results.annotations.set(revision, annotations)
        results.report.set(revision, report)

    def _failed(self, error: LabError) -> None:
        results = self._lab.results
        for result in (results.analysis, results.annotations, results.report):
            result.set(self._lab.document.revision, None, str(error))
