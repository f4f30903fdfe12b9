"""What the stream list shows: its rows, and how they relate to the selection and the findings."""

from collections.abc import Iterable
from itertools import islice

from PySide6.QtCore import QObject, Signal

from barrierlab.analysis.findings import Finding
from barrierlab.gui.panels.stream import arcs
from barrierlab.gui.panels.stream.look import Look
from barrierlab.gui.panels.stream.rows import STEPS, Fold, Folds, Row, Rows, build_rows, unrelated
from barrierlab.gui.state.annotations import gravity
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.site_edits import is_capture
from barrierlab.path.describe import step_lines
from barrierlab.path.edits import Section
from barrierlab.path.mentions import mentions
from barrierlab.path.short_form import set_of
from barrierlab.path.steps import Step, WaitEvent

_ARCS_PER_ROW = 12
_TIP_LINES = 8


class StreamState(QObject):
    changed = Signal()

    def __init__(self, lab: Lab, parent: QObject) -> None:
        super().__init__(parent)
        self._lab = lab
        self.resource: str | None = None  # the filter
        self._folded = self._first_folds()
        self._hidden: set[int] = set()
        self._built: Rows | None = None
        self._filtering = Latest(lab.jobs, "filter")
        self._faults_of: dict[Fold, list[Finding]] = {}
        lab.document.replaced.connect(self._forget)
        lab.document.changed.connect(self._edited)
        lab.results.annotations.changed.connect(self._faults_of.clear)

    @property
    def rows(self) -> Rows:
        if self._built is None or not self._built.follow(self._lab.path):
            self._built = build_rows(self._lab.path, self._folded, self._hidden)
        return self._built

    def _rebuild(self) -> None:
        self._built = None
        self._faults_of.clear()
        self.changed.emit()

    def _first_folds(self) -> Folds:
        return Folds(frozenset({STEPS}), all_but=True) if is_capture(self._lab.path) else Folds()

    def _forget(self) -> None:
        self._folded, self._built, self.resource = self._first_folds(), None, None

    def set_filter(self, resource: str | None) -> None:
        self.resource = resource
        self._refilter()

    def _edited(self) -> None:
        if self.resource or self._hidden:
            self._refilter()
        else:
            self.changed.emit()

    def _refilter(self) -> None:
        path, name = self._lab.path, self.resource
        self._filtering.cancel()
        if name and (name in path.buffers or path.image(name)):
            self._filtering.request(lambda: unrelated(path, name), self._hide)
        else:
            self.resource, self._hidden = None, set()
        self._rebuild()

    def _hide(self, ids: set[int]) -> None:
        self._hidden = ids - set(self._lab.selection.steps)  # a step that was just added must not vanish
        self._rebuild()

    def is_folded(self, row: Row) -> bool:
        return row.fold in self._folded

    def set_folded(self, row: Row, folded: bool) -> None:
        if row.fold:
            self._folded = self._folded.having(row.fold, folded)
            self._rebuild()

    def fold_all(self, folded: bool) -> None:
        rows = build_rows(self._lab.path) if folded else []
        self._folded = Folds(frozenset(row.fold for row in rows if row.fold and row.depth >= 0))
        self._rebuild()

    def uncover(self, id: int) -> int | None:
        """Gives a step a row of its own, whatever folds or filters hide it."""
        if id in self._hidden:
            self._hidden.discard(id)
            self._rebuild()
        while (index := self.rows.index_of(id)) is not None:
            row = self.rows[index]
            if row.step and row.step.id == id:
                return index
            self.set_folded(row, False)
        return None

    def _span(self, row: Row) -> tuple[Step, ...]:
        span = self.rows.span(row)
        steps: tuple[Step, ...] = getattr(self._lab.path, row.section)
        return steps[span.start : span.stop]

    def steps_of(self, row: Row) -> list[int]:
        """What choosing a row selects. Its own step comes last, so that editors show it."""
        if row.step and not self.is_folded(row):
            return [row.step.id]
        return [step.id for step in reversed(self._span(row)) if step.id not in self._hidden]

    def place_before(self, index: int) -> tuple[Section, int]:
        if index >= len(self.rows):
            return "steps", len(self._lab.path.steps)
        row = self.rows[index]
        if row.depth < 0 and row.section == "steps":
            return "setup", len(self._lab.path.setup)
        return row.section, row.at

    def findings(self, row: Row) -> list[Finding]:
        notes = self._lab.results.annotations.value
        if notes is None:
            return []
        if not (row.fold and self.is_folded(row)):
            return notes.findings.get(row.step.id, []) if row.step else []
        if row.fold not in self._faults_of:
            inside = (found for step in self._span(row) for found in notes.findings.get(step.id, ()))
            self._faults_of[row.fold] = sorted(inside, key=gravity)
        return self._faults_of[row.fold]

    def look(self, row: Row, selected: set[int]) -> Look:
        findings, notes = self.findings(row), self._lab.results.annotations.value
        folded, resource = self.is_folded(row), self._lab.selection.resource
        earlier = ""
        if notes and findings and not folded and findings[0].kind.is_hazard and findings[0].first:
            earlier = notes.places.get(findings[0].first, "").removeprefix("step ").replace(" step", "")
            if back := findings[0].frames_apart:
                earlier += ", last frame" if back == 1 else f", {back} frames ago"
        names_resource = bool(
            resource and row.step and any(m.ref and m.name == resource for m in mentions(row.step))
        )
        if row.step:
            chosen = row.step.id in selected
        else:
            chosen = bool(inside := self._span(row)) and {inside[0].id, inside[-1].id} <= selected
        return Look(row, chosen, folded, findings, earlier, names_resource)

    def arcs(self, rows: Iterable[Row], selected: set[int]) -> list[arcs.Placed]:
        """Those with an end in `rows`."""
        notes = self._lab.results.annotations.value
        if notes is None:
            return []
        near = (
            arc
            for row in rows
            for step in (self._span(row)[:_ARCS_PER_ROW] if self.is_folded(row) else filter(None, [row.step]))
            for arc in islice(notes.arcs.get(step.id, ()), _ARCS_PER_ROW)
            if self.resource in (None, arc.resource)
        )
        return arcs.place(near, self.rows.index_of, selected, len(self.rows))

    def tip(self, row: Row) -> str:
        lines = step_lines(row.step) if row.step else [row.text]
        if (
            isinstance(row.step, WaitEvent)
            and not row.step.barriers
            and (first := set_of(self._lab.path, row.step))
        ):
            lines += step_lines(first)[1:]
        lines += [row.step.label] if row.step and row.step.label else []
        return "\n".join(lines + [f"{f.title}: {f.text}" for f in self.findings(row)[:_TIP_LINES]])
