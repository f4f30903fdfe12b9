"""Analyzes each edit off the GUI thread: first the verdict, then waste, then the arcs of safe dependencies.

The verdict comes from one analysis that lives across edits, and that nothing else asks. So a click never
waits for a panel's question. The rest comes from a second one, which the next edit cancels and drops.
"""

from collections.abc import Collection
from functools import partial

from PySide6.QtCore import QObject, QTimer

from barrierlab.analysis.check import Analysis
from barrierlab.api import unread_glsl
from barrierlab.errors import LabError
from barrierlab.gui.state.annotations import Annotations, annotate, with_safe_arcs
from barrierlab.gui.state.jobs import Jobs, Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.path.model import Path

_PAUSE_MS = 250  # between stages on a large path, so that painting and the grids' hints go first


def _with_waste(
    jobs: Jobs, path: Path, unread: Collection[int] | None, notes: Annotations
) -> tuple[Analysis, Annotations]:
    analysis = jobs.freed_in_pieces(Analysis(path, unread=unread), path)
    if notes.has_waste:
        return analysis, notes
    waste = analysis.report().findings[len(analysis.report(waste=False).findings) :]
    return analysis, annotate(path, notes.report, waste)


class Analyst(QObject):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self._verdict = Latest(lab.jobs, "verdict", "Analysis", urgent=True)
        self._rest = Latest(lab.jobs, "waste and arcs", "Analysis")
        self._kept: Analysis | None = None  # only the verdict's thread uses it
        self._unread: Collection[int] | None = None
        self._restarts = self._step_count = 0
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._go_on)
        lab.document.changed.connect(self._stop)
        lab.document.settled.connect(self._analyze)
        lab.controls.changed.connect(self._restart)

    def _stop(self) -> None:
        self._pause.stop()
        self._rest.cancel()
        self._verdict.cancel()

    def _analyze(self) -> None:
        """On a large path, only an edit that keeps the steps can be answered soon enough to wait for it."""
        path, count = self._lab.path, self._step_count
        self._step_count = len(path.all_steps)
        wait = count == self._step_count or not self._lab.jobs.large_path
        self._verdict.request(partial(self._judge, path), self._judged, self._not_judged, wait=wait)

    def _restart(self) -> None:
        """Run > Restart takes up an analysis that was cancelled."""
        results, seen, self._restarts = self._lab.results, self._restarts, self._lab.controls.restarts
        if seen != self._restarts and results.analysis.problem:
            for result in (results.analysis, results.annotations, results.report):
                result.reset()
            self._analyze()

    def _judge(self, path: Path) -> Annotations:
        unread = self._unread = unread_glsl(path)
        analysis = self._kept.edited(path, unread) if self._kept else Analysis(path, unread=unread)
        self._kept = self._lab.jobs.freed_in_pieces(analysis, path)
        return annotate(path, self._kept.report(waste=False))

    def _judged(self, notes: Annotations) -> None:
        results, revision = self._lab.results, self._lab.document.revision
        results.annotations.set(revision, notes)
        results.report.set(revision, notes.report)
        if self._lab.jobs.large_path:
            self._verdict.request(self._prepare_for_edits, lambda _: None, lambda _: None)
        self._go_on_soon()

    def _prepare_for_edits(self) -> None:
        """An edit that changes nothing builds the index which the first click would wait for."""
        if self._kept and not self._kept.follows_edit:
            self._kept = self._lab.jobs.freed_in_pieces(self._kept.edited(self._kept.path), self._kept.path)

    def _go_on_soon(self) -> None:
        if self._lab.jobs.large_path:
            self._pause.start()
        else:
            self._go_on()

    def _go_on(self) -> None:
        results = self._lab.results
        notes, analysis = results.annotations.value, results.analysis.value
        if notes and analysis:
            done = partial(results.annotations.set, self._lab.document.revision)
            self._rest.request(partial(with_safe_arcs, notes, analysis), done, self._not_finished, wait=True)
        elif notes:
            work = partial(_with_waste, self._lab.jobs, self._lab.path, self._unread, notes)
            self._rest.request(work, self._found_waste, self._not_finished, wait=True)

    def _found_waste(self, found: tuple[Analysis, Annotations]) -> None:
        results, revision = self._lab.results, self._lab.document.revision
        results.annotations.set(revision, found[1])
        results.analysis.set(revision, found[0])
        self._go_on_soon()

    def _not_judged(self, error: LabError) -> None:
        self._not_finished(error)
        for result in (self._lab.results.annotations, self._lab.results.report):
            result.set(self._lab.document.revision, None, self._lab.results.analysis.problem)

    def _not_finished(self, error: LabError) -> None:
        problem = f"{error} Edit the path, or choose Run > Restart."
        self._lab.results.analysis.set(self._lab.document.revision, None, problem)
