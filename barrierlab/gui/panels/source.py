"""The call stacks of the selected finding or step, beside the source of the chosen frame."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSplitter, QStackedWidget, QTreeWidget, QTreeWidgetItem

from barrierlab.analysis.groups import Group
from barrierlab.api.source import Excerpt, excerpt, repaired_code
from barrierlab.errors import LabError
from barrierlab.exporters import TARGETS
from barrierlab.gui.panels.answers.commands import NO_CODE, copy_repair, follow_advice
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state import call_stacks
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.common import Combo, bar_caption, lay_out_with_bar
from barrierlab.gui.widgets.labels import PlainLabel, described, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, icon, small_font, zoomed
from barrierlab.path.call_sites import CallSite
from barrierlab.words import plural

_FRAME = Qt.ItemDataRole.UserRole
_AROUND = 200  # lines
_LANGUAGES = {"rs": "rust", "py": "python", "zig": "zig", "go": "go"}
_NO_SELECTION = "Select a finding or a step of a capture to see the code that recorded it."
_NO_STACK = "The capture has no call stack for this."
_NO_LINE = "This module has no line numbers. Build it with -g, and capture it again."


class SourcePanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._group: Group | None = None
        self._asked: object = None
        self._finding, self._reading = Latest(lab.jobs, "call sites"), Latest(lab.jobs, "source")
        self.repair = tool_button("wrench-outline", "Follow the advice at every use", self._repair, "Repair")
        self.copy = tool_button("content-copy", "Copy the repaired call", self._copy, "Copy Repaired Code")
        self.target = described(Combo("Language"), "The language of the repaired code")
        for target in (target for target in TARGETS.values() if target.snippet):
            self.target.addItem(target.title, target.name)
        self.target.setCurrentIndex(max(0, self.target.findData(lab.settings.value("code/target"))))
        self.target.activated.connect(self._choose_target)
        self.caption = bar_caption()
        self.tree = zoomed(QTreeWidget())
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(14)
        self.tree.setUniformRowHeights(True)
        self.tree.setAccessibleName("Call stacks")
        self.tree.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.tree.setFont(small_font())
        self.tree.currentItemChanged.connect(self._chosen)
        self.code = CodeEditor("cpp", read_only=True)
        self.code.setAccessibleName("Source")
        self.absence = PlainLabel(tone=Tone.MUTED, wrap=True, verbatim=True)
        self.absence.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.pages = QStackedWidget()
        self.pages.addWidget(self.absence)
        self.pages.addWidget(self.code)
        body = QSplitter(childrenCollapsible=False)
        body.addWidget(self.tree)
        body.addWidget(self.pages)
        body.setSizes([400, 600])
        lay_out_with_bar(self, (self.repair, self.copy, self.target, self.caption), body)
        self.follow(lab.selection.changed, lab.results.annotations.changed)

    def refresh(self) -> None:
        lab, path, notes = self.lab, self.lab.path, self.lab.results.annotations.value
        subject, step = lab.selection.subject, lab.document.step(lab.selection.step)
        groups = notes.groups if notes and subject else ()
        group = self._group = next((g for g in groups if any(f is subject for f in g.findings)), None)
        at = group and group.findings[0].at
        for control in (self.repair, self.copy, self.target):
            control.setEnabled(bool(group and group.advice))
        uses = len(at.site.uses) if at and at.edits else 1
        self.repair.setText(f"Repair All {plural(uses, 'Use')}" if uses > 1 else "Repair")
        stacks = call_stacks.of_step(path, step) if step and not group else ()
        asked = (lab.document.revision, id(subject)) if group else stacks
        if asked == self._asked:
            return
        self._asked = asked
        self._finding.cancel()
        self._show(stacks)
        if group:
            self._say("")
            self._finding.request(
                partial(call_stacks.of_group, path, group), self._show, self._failed, wait=True
            )

    def _choose_target(self) -> None:
        self.lab.settings.setValue("code/target", self.target.currentData())
        self._chosen(self.tree.currentItem())

    def _failed(self, error: LabError) -> None:
        self._say(str(error))

    def _say(self, text: str) -> None:
        self.absence.show_text(text)
        self.pages.setCurrentWidget(self.absence)

    def _caption(self, text: str) -> None:
        self.caption.show_text(text)
        self.caption.setToolTip(tooltip(text, verbatim=True))

    def _show(self, stacks: tuple[call_stacks.Stack, ...]) -> None:
        self._reading.cancel()
        self.tree.clear()
        self._caption("")
        self._say(_NO_STACK if self.lab.selection.steps and self.lab.path.sites else _NO_SELECTION)
        for number, stack in enumerate(stacks):
            head = self._item(self.tree, stack.title, stack.title, stack.frames[stack.telling])
            head.setFont(0, small_font(bold=True))
            for frame in stack.frames:
                self._item(head, call_stacks.short(frame), str(frame), frame)
            head.setExpanded(len(stacks) == 1 or self._group is None)
            if number == 0 and self._group and self._group.advice:
                self._item(self.tree, "The repaired code", "", None).setIcon(0, icon("wrench-outline"))
        if first := self.tree.topLevelItem(0):
            self.tree.setCurrentItem(first)

    @staticmethod
    def _item(
        parent: QTreeWidget | QTreeWidgetItem, text: str, tip: str, frame: CallSite | None
    ) -> QTreeWidgetItem:
        item = QTreeWidgetItem(parent, [text])
        item.setToolTip(0, tooltip(tip, verbatim=True))
        item.setData(0, _FRAME, frame)
        return item

    def _chosen(self, item: QTreeWidgetItem | None) -> None:
        self._reading.cancel()
        if item is None:
            return
        self._say("")
        if frame := item.data(0, _FRAME):
            self._caption(str(frame))
            self._reading.request(partial(excerpt, frame, _AROUND), partial(self._read, frame), wait=True)
        elif self._group and self.lab.results.annotations.value:
            self._caption("The lab's names stand for your handles.")
            work = partial(repaired_code, self.lab.path, self._group, self.target.currentData())
            self._reading.request(work, self._repaired, self._failed, wait=True)

    def _repaired(self, code: str | None) -> None:
        if code:
            self._set_code(code, TARGETS[self.target.currentData()].lexer)
        else:
            self._say(NO_CODE)

    def _read(self, frame: CallSite, found: Excerpt | None) -> None:
        if found is None or not frame.line:
            absent = f"{frame}\nThe file is not here, or it has no such line."
            self._say(absent if frame.file and frame.line else f"{frame}\n{_NO_LINE}")
            return
        language = _LANGUAGES.get((frame.file or "").rpartition(".")[2], "cpp")
        self._set_code("\n".join(found.lines), language, found.first, frame.line - found.first)

    def _set_code(self, text: str, language: str, first: int = 1, marked: int | None = None) -> None:
        code = self.code
        code.language, code.first_number = language, first
        code.setPlainText(text)
        code.mark(lambda line: line == marked)
        self.pages.setCurrentWidget(code)
        in_sight = self.pages.height() // code.fontMetrics().lineSpacing()
        code.verticalScrollBar().setValue((marked or 0) - max(1, (in_sight - 2) // 2))

    def _repair(self) -> None:
        self.refresh()
        if self._group:
            follow_advice(self.lab, self.lab.path, self._group.advice)

    def _copy(self) -> None:
        self.refresh()
        if self._group:
            copy_repair(self.lab, self._group)
