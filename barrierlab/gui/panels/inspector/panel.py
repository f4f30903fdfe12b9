"""The selected step: its form, and the grids of one of its parts."""

from PySide6.QtCore import QEvent, QPoint, Qt, QTimer
from PySide6.QtGui import QFocusEvent, QKeySequence, QShortcut
from PySide6.QtWidgets import (
    QApplication,
    QHBoxLayout,
    QSizePolicy,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from barrierlab.gui.panels.forms.step import StepForm
from barrierlab.gui.panels.inspector.accesses import AccessList
from barrierlab.gui.panels.inspector.grids import Grids
from barrierlab.gui.panels.inspector.parts import Part, parts_of
from barrierlab.gui.panels.inspector.site_row import SiteRow
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import on_font_change, scrolled
from barrierlab.gui.widgets.labels import PlainLabel, menu_text, tool_button
from barrierlab.gui.widgets.mask_grid import Mark
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.describe import masks_text, step_title
from barrierlab.path.legacy import as_issued
from barrierlab.path.mentions import value_at
from barrierlab.path.parts import Entry
from barrierlab.spec.names import mask_text

_USUAL_MARKS = (Mark.NEEDED, Mark.SURPLUS, Mark.REPAIRS)
_MOST_TABS = 40


def _legend(in_use: set[Mark]) -> str:
    """The marks on show, or the usual ones while there is none."""
    shown = sorted(in_use - {Mark.IMPOSSIBLE} or _USUAL_MARKS, key=list(Mark).index)
    return "    ".join([*(f"{mark.sign} {mark.words}" for mark in shown), "struck out: impossible"])


class StepPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._step: ops.Step | None = None
        self._parts: list[Part] = []
        self._first_tab = 0
        self._shown: object = None
        self.part: Part | None = None
        self.title = PlainLabel(verbatim=True)
        self.title.setFont(small_font(bold=True))
        self.tabs = QTabBar(expanding=False, drawBase=False)
        self.tabs.setAccessibleName("Parts of the step")
        self.tabs.setFont(small_font())
        self.tabs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.tabs.currentChanged.connect(self._choose_part)
        self.tabs.tabBarClicked.connect(self._choose_part)
        self.add_entry = tool_button("playlist-plus", "Add an entry to this call", self._add_entry)
        self.remove_entry = tool_button("playlist-minus", "Remove this entry", self._remove_entry)
        self.remark = PlainLabel(tone=Tone.MUTED, wrap=True)
        self.remark.setContentsMargins(6, 2, 6, 2)
        self.issued = PlainLabel(tone=Tone.MUTED, wrap=True)  # beneath the grids, as a tick can bring it
        self.issued.setContentsMargins(6, 2, 6, 2)
        self.form = StepForm(lab)
        self.site = SiteRow(lab)
        self.grids = Grids(lab, self.site.edited_with)
        self.accesses = AccessList(lab)
        self.meaning = PlainLabel(wrap=True)
        self._said = ""  # of the row under the pointer or the cursor
        self.meaning.setFont(small_font())
        self.meaning.setContentsMargins(6, 1, 4, 1)
        on_font_change(
            self.meaning, lambda: self.meaning.setFixedHeight(2 * self.meaning.fontMetrics().height() + 3)
        )
        self._content = QWidget()
        self._body = QVBoxLayout(self._content)  # a scroll area takes its widget with the layout on it
        self.scroller = scrolled(self._content)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._lay_out()
        self._wanted: list[tuple[QWidget, QPoint | None]] = []
        self._scroll_soon = QTimer(self, singleShot=True, interval=0)
        self._scroll_soon.timeout.connect(self._scroll)
        self.grids.described.connect(self._describe)
        self.grids.marked.connect(lambda: self._describe(self._said))
        self.scroller.verticalScrollBar().valueChanged.connect(lambda: self.grids.update())
        self.grids.pointed.connect(self._point_at)
        for key, by, which in (("Ctrl+PgDown", 1, "Next"), ("Ctrl+PgUp", -1, "Previous")):
            shortcut = QShortcut(
                QKeySequence(key), self, lambda by=by: self._choose_part(self.tabs.currentIndex() + by)
            )
            shortcut.setWhatsThis(f"{which} entry of the step")
        self.follow(lab.results.analysis.changed, lab.selection.changed)
        lab.document.changed.connect(self._edited)
        lab.selection.changed.connect(lambda: self._describe(""))

    def _lay_out(self) -> None:
        head = QHBoxLayout()
        head.setContentsMargins(6, 2, 2, 0)
        head.setSpacing(2)
        head.addWidget(self.title)
        head.addSpacing(6)
        head.addWidget(self.tabs, 1)
        for button in (self.add_entry, self.remove_entry):
            head.addWidget(button)
        self.title.setMinimumHeight(self.add_entry.sizeHint().height())
        body = self._body
        body.setContentsMargins(0, 0, 0, 0)
        body.setSpacing(0)
        for widget in (self.remark, self.form, self.grids, self.issued, self.accesses):
            body.addWidget(widget)
        body.addStretch()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(head)
        column.addWidget(self.site)
        column.addWidget(self.scroller, 1)
        column.addWidget(self.meaning)

    def focusInEvent(self, event: QFocusEvent) -> None:
        if event.reason() != Qt.FocusReason.ShortcutFocusReason:
            return
        self.refresh()
        if self.part:
            self.grids.stages.setFocus(Qt.FocusReason.TabFocusReason)
        else:
            self.focusNextChild()

    def _edited(self) -> None:
        """A second click may come before the event loop does, and must act on the new masks."""
        self._describe("")  # what was said of a row's marks is no longer known to hold
        if self.part and self.in_sight:
            self._show_part(hints=False)

    def refresh(self) -> None:
        self._show_part(hints=True)
        step, part = self._step, self.part
        named = part is not None and part.keys == self.lab.selection.keys[:2]
        shown = (step.id, part.keys if part and named else None) if step else None
        if shown != self._shown:
            self._shown = shown
            self.scroller.verticalScrollBar().setValue(0)
            if named:  # a submit or a render pass has a long form above its grids
                self._point_at(self.grids, None)
        self.title.show_text(self._title())
        self.site.show_step(step, part)
        self._fill_tabs()
        has_entries = isinstance(step, ops.WITH_ENTRIES)
        self.add_entry.setVisible(has_entries)
        self.remove_entry.setVisible(has_entries)
        self.remove_entry.setEnabled(part is not None and part.owner is step)
        self.meaning.setVisible(part is not None)
        self.remark.show_text(self._remark())
        self.remark.setVisible(bool(self.remark.text()))
        self.issued.show_text(self._issued())
        self.issued.setVisible(bool(self.issued.text()))
        self.accesses.show_step(step.id if step and not has_entries else None)
        self.form.show_step(step.id if step else None, part.keys if part and has_entries else None)

    def _title(self) -> str:
        found = self._step and self.lab.document.locate(self._step.id)
        if not (self._step and found):
            return ""
        return f"{'Setup step' if found[0] == 'setup' else 'Step'} {found[1] + 1}: {step_title(self._step)}"

    def _show_part(self, hints: bool) -> None:
        path, selection = self.lab.path, self.lab.selection
        self._step = self.lab.document.step(selection.step)
        self._parts = parts_of(path, self._step)
        chosen = (part for part in self._parts if part.keys == selection.keys[:2])
        self.part = next(chosen, self._parts[0] if self._parts else None)
        self.grids.show_part(self.part, hints)

    def _fill_tabs(self) -> None:
        """An imported call may hold thousands of entries, so only those near the chosen one get a tab."""
        at = self._parts.index(self.part) if self.part else 0
        self._first_tab = max(0, min(at - _MOST_TABS // 2, len(self._parts) - _MOST_TABS))
        titles = [menu_text(part.title[:40]) for part in self._parts[self._first_tab :][:_MOST_TABS]]
        self.tabs.blockSignals(True)
        if titles != [self.tabs.tabText(index) for index in range(self.tabs.count())]:
            while self.tabs.count():
                self.tabs.removeTab(self.tabs.count() - 1)
            for title in titles:
                self.tabs.addTab(title)
        self.tabs.setCurrentIndex(at - self._first_tab)
        self.tabs.blockSignals(False)
        self.tabs.setFocusPolicy(Qt.FocusPolicy.TabFocus if len(titles) > 1 else Qt.FocusPolicy.NoFocus)

    def _remark(self) -> str:
        path, step, part = self.lab.path, self._step, self.part
        if step is None:
            return "Select a step in the command stream to edit it."
        if part is None:
            if isinstance(step, ops.WITH_ENTRIES):
                return "This call has no entries. Add one with the button above."
            return " ".join((type(step).__doc__ or "").split())
        remarks = ["This step is disabled."] if step.disabled else []
        if part.owner is not step:
            remarks.append(f"These masks belong to {path.places()[part.owner.id]}. The wait repeats them.")
        return " ".join(remarks)

    def _issued(self) -> str:
        if (part := self.part) is None:
            return ""
        given, issued = (
            value_at(each, part.keys) for each in (part.owner, as_issued(self.lab.path, part.owner))
        )
        if issued == given:
            return ""
        return f"The legacy call gets {mask_text(issued.stage) if part.column else masks_text(issued)}."

    def _describe(self, text: str) -> None:
        self._said = text
        hidden = self.lab.document.answers_hidden
        legend = "Marks are hidden until you press Check." if hidden else _legend(self.grids.marks_in_use)
        legend = "" if self._step and self._step.is_work else legend
        self.meaning.show_text(text or legend, Tone.TEXT if text else Tone.MUTED)

    def _point_at(self, grid: QWidget, point: QPoint | None) -> None:
        """Later, when the form above the grids has its height. With no point, all of it is wanted."""
        self._wanted.append((grid, point))
        self._scroll_soon.start()

    def _scroll(self) -> None:
        QApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
        wanted, self._wanted = self._wanted, []
        for grid, inside in wanted:
            for point in [inside] if inside is not None else [grid.rect().bottomLeft(), QPoint()]:
                self.scroller.ensureVisible(0, grid.mapTo(self._content, point).y(), 0, 28 if inside else 0)

    def _choose_part(self, tab: int) -> None:
        if self._step and 0 <= self._first_tab + tab < len(self._parts):
            self.lab.selection.select_steps([self._step.id], self._parts[self._first_tab + tab].keys)

    def _set_entries(self, text: str, entries: tuple[Entry, ...], chosen: int) -> None:
        assert self._step
        id = self._step.id
        if self.lab.edit(text, lambda path: edits.set_value(path, id, ("barriers",), entries)):
            self.lab.selection.select_steps([id], ("barriers", chosen))

    def _add_entry(self) -> None:
        self._show_part(hints=False)
        if isinstance(self._step, ops.WITH_ENTRIES):  # a wait that repeated its set's now has its own
            entries = tuple(value_at(part.owner, part.keys) for part in self._parts)
            self._set_entries("Add entry", (*entries, Entry()), len(entries))

    def _remove_entry(self) -> None:
        self._show_part(hints=False)
        if isinstance(self._step, ops.WITH_ENTRIES) and self.part:
            at, entries = int(self.part.keys[1]), self._step.barriers
            self._set_entries("Remove entry", entries[:at] + entries[at + 1 :], max(0, at - 1))
