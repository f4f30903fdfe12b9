"""The stage, access and layout grids of one barrier entry, subpass dependency or semaphore."""

from collections.abc import Callable
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QPoint, Qt, Signal
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from barrierlab.analysis.check import Analysis
from barrierlab.gui.panels.inspector.marks import Marks, fields_of, impossible_pairs, layout_marks, mask_marks
from barrierlab.gui.panels.inspector.nearby import nearby_rows
from barrierlab.gui.panels.inspector.parts import Part
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.site_edits import with_fields
from barrierlab.gui.widgets.mask_grid import Mark, MaskGrid
from barrierlab.path.commands.generic import DeclaredAccess
from barrierlab.path.features import features
from barrierlab.path.mentions import value_at
from barrierlab.path.steps import Step
from barrierlab.spec.features import offered
from barrierlab.spec.names import bits, core, mask_text, members
from barrierlab.spec.scopes import can_occur, spelled_out
from barrierlab.spec.tables import Access, Layout, Stage

_SPACING = 4


def _identity(part: Part) -> object:
    return part.owner.id, part.keys, part.title


def _possible(declared: DeclaredAccess, edited: str) -> DeclaredAccess:
    """A declared access must be able to occur, so the other mask follows the `edited` one."""
    stray = Access(sum(bit for bit in bits(declared.access) if not can_occur(bit, declared.stage)))
    if edited == "stage":
        return declared.but(access=declared.access & ~stray or Access.MEMORY_READ | Access.MEMORY_WRITE)
    own = (
        next((each for each in members(Stage) if spelled_out(each) == each and can_occur(bit, each)), 0)
        for bit in bits(stray)
    )
    return declared.but(stage=declared.stage | Stage(sum(set(own))))


class Grids(QWidget):
    described = Signal(str)
    marked = Signal()  # `marks_in_use` may be others
    pointed = Signal(QWidget, QPoint)  # a box that should be in sight

    def __init__(self, lab: Lab, edited_with: Callable[[Part], list[Step]]) -> None:
        """`edited_with` gives the other steps that a tick in a part is meant for."""
        super().__init__()
        self._lab, self._edited_with = lab, edited_with
        self._part: Part | None = None
        self._revision = 0
        self._fields: dict[type, tuple[str, ...]] = {}
        self._hints = Latest(lab.jobs, "hints")
        self._features = Latest(lab.jobs, "features")
        self._answers_hidden = False
        self._pointed_at: MaskGrid | None = None
        self._wide: bool | None = None
        self.stages = MaskGrid("Stages", Stage, ("src", "dst"))
        self.accesses = MaskGrid("Accesses", Access, ("src", "dst"))
        self.layouts = MaskGrid("Layouts", Layout, ("old", "new"))
        self._grids: dict[type, MaskGrid] = {Stage: self.stages, Access: self.accesses, Layout: self.layouts}
        self._cells = QGridLayout(self)
        self._cells.setContentsMargins(0, 0, 0, 0)
        self._cells.setSpacing(_SPACING)
        self._cells.setSizeConstraint(QGridLayout.SizeConstraint.SetNoConstraint)
        for kind, grid in self._grids.items():
            grid.edited.connect(partial(self._edit, kind))
            grid.described.connect(self.described)
            grid.cursor_moved.connect(partial(self.pointed.emit, grid))
            grid.entered.connect(partial(self._hold, grid))
        self._arrange()
        lab.document.replaced.connect(lambda: self.show_part(None, hints=False))

    @property
    def marks_in_use(self) -> set[Mark]:
        grids = (self._grids[kind] for kind in self._fields)
        return {mark for grid in grids for mark in grid.marks_shown}

    def _hold(self, pointed_at: MaskGrid | None) -> None:
        """No row moves under the pointer: all keep their order, and the grids above it their height too."""
        self._pointed_at = pointed_at
        for grid in self._grids.values():
            above = pointed_at is not None and grid.y() < pointed_at.y()
            grid.hold(order=pointed_at is not None, height=above)

    def leaveEvent(self, event: QEvent) -> None:
        self._hold(None)

    def _arrange(self) -> None:
        """Stages stand beside accesses where the names fit, if need be condensed."""
        room, pair = self.width() - _SPACING, {Stage: self.stages, Access: self.accesses}.items()
        whole = [grid.width_for(core(kind), narrow=False) for kind, grid in pair]
        shown = [grid.width_for(grid.rows, narrow=True) for _, grid in pair]
        wide = Access in self._fields and sum(shown) <= room
        if self._pointed_at and self._wide is not None:  # a scroll bar came or went
            wide = self._wide
        for grid in self._grids.values():
            grid.set_narrow((sum(whole) if wide else max(whole)) > room)
        if wide != self._wide:
            self._wide = wide
            cells = (
                ((0, 0, 1, 1), (0, 1, 1, 1), (1, 0, 1, 2))
                if wide
                else ((0, 0, 1, 2), (1, 0, 1, 2), (2, 0, 1, 2))
            )
            for grid, cell in zip(self._grids.values(), cells, strict=True):
                self._cells.removeWidget(grid)
                self._cells.addWidget(grid, *cell, Qt.AlignmentFlag.AlignTop)
        if not self._pointed_at:
            left = max(1, min(max(room * whole[0] // sum(whole), shown[0]), room - shown[1]))
            self._cells.setColumnStretch(0, left)
            self._cells.setColumnStretch(1, max(1, room - left))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def show_part(self, part: Part | None, hints: bool) -> None:
        old, self._part, self._revision = self._part, part, self._lab.document.revision
        self._hints.cancel()
        self.setVisible(part is not None)
        if part is None:
            return
        fields, self._fields = self._fields, fields_of(self._lab.path, part)
        was_hidden, hidden = self._answers_hidden, self._lab.document.answers_hidden
        self._answers_hidden = hidden  # the steps around would give an exercise's answer away
        is_new = not old or (_identity(old), fields, was_hidden) != (_identity(part), self._fields, hidden)
        if is_new:
            self._pointed_at, nearby = None, {} if hidden else nearby_rows(self._lab.path, part)
            for kind, grid in self._grids.items():
                columns = (
                    (part.column,) if part.column else ("old", "new") if kind is Layout else ("src", "dst")
                )
                columns = ("as",) if part.column and kind is Access else columns
                grid.setVisible(kind in self._fields)
                if kind in self._fields:
                    grid.start(columns, nearby.get(kind, ()))
        if hints:
            self._features.request(partial(features, self._lab.path), self._offer, wait=True)
        self._fill({})
        if is_new:
            self._arrange()
            self._hold(next((grid for grid in self._grids.values() if grid.underMouse()), None))
        if hints and (analysis := self._lab.results.analysis.value):
            then = partial(self._masks_hinted, analysis, part)
            self._hints.request(partial(mask_marks, analysis, part), then, wait=True)

    def _offer(self, enabled: frozenset[str]) -> None:
        for kind, grid in self._grids.items():
            grid.offer(offered(kind, enabled))

    def _masks_hinted(self, analysis: Analysis, part: Part, masks: Marks) -> None:
        """The layouts' marks take far longer on a large path, so they follow."""
        if Layout not in self._fields:
            self._hinted(masks)
        elif self._revision == self._lab.document.revision:
            self._fill(masks)
            self._hints.request(lambda: masks | layout_marks(analysis, part), self._hinted, wait=True)

    def _hinted(self, hints: Marks) -> None:
        if self._revision == self._lab.document.revision:
            self._fill(hints)

    def _fill(self, hints: Marks) -> None:
        assert self._part
        record = value_at(self._part.owner, self._part.keys)
        # An advised access may be impossible only until the advised stage is ticked too.
        advised = {box: mark for box, mark in hints.items() if mark == Mark.REPAIRS}
        marks = {} if self._answers_hidden else hints | impossible_pairs(self._lab.path, self._part) | advised
        for kind, fields in self._fields.items():
            own = {
                (fields.index(field), row): mark for (field, row), mark in marks.items() if field in fields
            }
            self._grids[kind].set_values([getattr(record, field) for field in fields], own)
        self.marked.emit()

    def _edit(self, kind: type, column: int, value: Any) -> None:
        part, field = self._part, self._fields[kind][column]
        if part is None or self._revision != self._lab.document.revision:
            return
        old = value_at(part.owner, (*part.keys, field))
        if kind is Layout:
            text = f"Set {field} to {value}"
        else:
            text = f"{'Tick' if value & ~old else 'Untick'} {mask_text(old ^ value)} in {field}"
        fields = {field: value}
        if isinstance(record := value_at(part.owner, part.keys), DeclaredAccess):
            record = _possible(record.but(**fields), field)
            fields = {"stage": record.stage, "access": record.access}
        steps = [part.owner, *self._edited_with(part)]
        text += f" at {len(steps):,} uses" * (len(steps) > 1)
        self._lab.edit(text, lambda path: with_fields(path, steps, part.keys, fields))
