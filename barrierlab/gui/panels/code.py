"""The open path as code, kept up to date, and the Export menu."""

import pathlib
from collections.abc import Collection
from functools import partial

from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QCheckBox, QMenu

from barrierlab.analysis.findings import Report
from barrierlab.errors import LabError
from barrierlab.exporters import TARGETS, Code, render
from barrierlab.files import write_atomically
from barrierlab.gui.panels.panel import Bars, Panel
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.common import Combo, lay_out_with_bar, with_menu
from barrierlab.gui.widgets.editor_text import EditorFiller
from barrierlab.gui.widgets.labels import PlainLabel, menu_text, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path.model import Path
from barrierlab.words import plural


def _save(lab: Lab, target: str, code: Code) -> None:
    name = pathlib.Path(lab.document.name).stem + TARGETS[target].suffix
    if file := lab.ask_save_file(f"Export: {TARGETS[target].title}", name):
        try:
            write_atomically(file, code.text)
        except LabError as error:
            lab.fail("Not exported", str(error))
        else:
            lab.notify(f"Wrote {file}")


def _copy(lab: Lab, code: Code) -> None:
    QGuiApplication.clipboard().setText(code.text)
    lab.notify(f"Copied {plural(len(code.steps), 'line')}.")


def _rendered(path: Path, target: str, selected: Collection[int], report: Report | None) -> Code:
    code = render(path, target, selected, report)
    _ = code.steps  # not on the GUI thread
    return code


class CodePanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.code: Code | None = None  # None unless it is that of the current edit
        self._asked: object = None
        self._followed: int | None = None
        self._background = Latest(lab.jobs, "code")
        self.target = Combo("Language")
        for target in TARGETS.values():
            self.target.addItem(target.title, target.name)
        self.target.setCurrentIndex(max(0, self.target.findData(lab.settings.value("code/target"))))
        self.target.activated.connect(lambda: lab.settings.setValue("code/target", self.target.currentData()))
        self.only_selected = QCheckBox("Selected steps")
        self.only_selected.setToolTip(tooltip("Only the steps that are selected in the stream"))
        self.copy = tool_button("content-copy", "Copy all of the code", self._copy, "Copy")
        self.save = tool_button("content-save-outline", "Write the code to a file", self._save, "Save…")
        self.status = PlainLabel(tone=Tone.MUTED)
        self.problem = PlainLabel(tone=Tone.BAD, wrap=True)
        self.problem.setContentsMargins(6, 2, 6, 2)
        self.problem.hide()
        self.editor = CodeEditor("c", read_only=True)
        self.editor.setAccessibleName("Code")
        self._filler = EditorFiller(self.editor)
        self.editor.cursorPositionChanged.connect(self._select)
        bar = (self.target, self.only_selected, self.copy, self.save, self.status)
        lay_out_with_bar(self, bar, self.problem, self.editor)
        lab.document.changed.connect(self._outdate)
        self.follow(lab.document.changed, lab.results.report.changed, lab.selection.changed)
        self.follow(self.target.currentIndexChanged, self.only_selected.toggled)

    def refresh(self) -> None:
        lab, target = self.lab, TARGETS[self.target.currentData()]
        self.only_selected.setEnabled(target.snippet)
        selected = frozenset(lab.selection.steps if target.snippet and self.only_selected.isChecked() else ())
        asked = (lab.document.revision, target.name, selected)
        if asked == self._asked:
            self._mark()
            return
        self._outdate()
        if not lab.results.report.pending:  # the code needs the analysis, which is not worth running twice
            self._asked = asked
            work = partial(_rendered, lab.path, target.name, selected, lab.results.report.value)
            self._background.request(
                work, partial(self._show, target.lexer, len(selected)), self._failed, wait=True
            )

    def _outdate(self) -> None:
        self._background.cancel()
        self._filler.cancel()
        self._asked = None
        self._offer(None, "Updating…")

    def _offer(self, code: Code | None, status: str) -> None:
        self.code = code
        self.copy.setEnabled(code is not None)
        self.save.setEnabled(code is not None)
        self.status.show_text(status)

    def _show(self, lexer: str, steps: int, code: Code) -> None:
        self.editor.language = lexer
        self._filler.fill(code.text, partial(self._shown, steps, code))

    def _shown(self, steps: int, code: Code) -> None:
        self._offer(
            code,
            f"{plural(steps, 'step') if steps else 'The whole path'}, {plural(len(code.steps), 'line')}",
        )
        self.problem.hide()
        self._followed = None  # the selected step may stand on other lines now
        self._mark()

    def _failed(self, error: LabError) -> None:
        self._filler.fill("")
        self._offer(None, "")
        self.problem.show_text(f"⚠ {error}")
        self.problem.show()

    def _mark(self) -> None:
        if self.code is None:
            return
        selection, lines = self.lab.selection, self.code.steps
        steps = set(selection.steps)
        self.editor.mark(lambda line: line < len(lines) and lines[line] in steps)
        if (
            selection.step not in (None, self._followed)
            and selection.step in lines
            and not self.editor.hasFocus()
        ):
            self.editor.bring_into_sight(lines.index(selection.step))
        self._followed = selection.step

    def _select(self) -> None:
        """With only the selected steps shown, selecting one would take the others' code away."""
        if self.code and not (self.only_selected.isChecked() and self.only_selected.isEnabled()):
            lines = self.editor.selected_lines()
            if steps := [step for step in self.code.steps[lines.start : lines.stop] if step]:
                self.lab.selection.select_steps(steps)

    def _copy(self) -> None:
        if self.code:
            _copy(self.lab, self.code)

    def _save(self) -> None:
        if self.code:
            _save(self.lab, self.target.currentData(), self.code)


def add_export_menu(lab: Lab, bars: Bars) -> QMenu:
    def export(target: str, to_file: bool, only_selected: bool = False) -> None:
        try:
            lab.apply_typing()
            lab.require_answers()
        except LabError as error:
            lab.fail("Not exported", str(error))
            return
        work = partial(
            render, lab.path, target, lab.selection.steps * only_selected, lab.results.report.value
        )
        lab.jobs.start(
            "Export", lambda _: work(), partial(_save, lab, target) if to_file else partial(_copy, lab)
        )

    menu = bars.file.addMenu("&Export")
    for target in TARGETS.values():
        menu.addAction(f"{menu_text(target.title)}…", partial(export, target.name, True))
    menu.addSeparator()
    whole, part = menu.addMenu("&Copy the Path as"), menu.addMenu("Copy the &Selected Steps as")
    for target in TARGETS.values():
        if target.snippet:
            whole.addAction(menu_text(target.title), partial(export, target.name, False))
            part.addAction(menu_text(target.title), partial(export, target.name, False, True))
    menu.aboutToShow.connect(lambda: part.setEnabled(bool(lab.selection.steps)))
    menu.addAction("Show the C&ode", "Ctrl+E", lambda: lab.reveal("code"))
    button = tool_button(
        "export-variant", "The path as a snippet, or as a whole program", lambda: None, "Export"
    )
    bars.toolbar.addWidget(with_menu(button, menu))
    return menu
