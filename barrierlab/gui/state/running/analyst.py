"""Analyzes each edit. A small path is answered before the next paint, and a large one behind it."""

from functools import partial

from PySide6.QtCore import QObject, QTimer

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Report
from barrierlab.errors import BadInput, LabError
from barrierlab.gui.state.annotations import Annotations, annotate
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path.model import Path

_LARGE_STEPS = 1000
_PAUSE_MS = 250  # before a large path is analyzed: painting takes several times as long meanwhile


def unread_glsl(path: Path) -> frozenset[int] | None:
    """As `Analysis` takes it. GLSL that does not compile or fit stays unread, and the run says why."""
    try:
        return compare_declared(path)
    except BadInput:
        return None


def _analyzed(path: Path) -> tuple[Analysis, Report, Annotations]:
    analysis = Analysis(path, unread=unread_glsl(path))
    report = analysis.report()
    return analysis, report, annotate(analysis, report)


class Analyst(QObject):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self._latest = Latest(lab.jobs, "analysis")
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._analyze)
        lab.document.changed.connect(self._changed)

    def _changed(self) -> None:
        self._latest.cancel()
        if len(self._lab.path.all_steps) > _LARGE_STEPS:
            self._pause.start()
        else:
            self._pause.stop()
            self._analyze()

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
