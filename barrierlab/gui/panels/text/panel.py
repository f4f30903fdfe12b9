"""The open path as text. What is typed becomes an edit as soon as it can be read, and stays until then."""

import re
from functools import partial

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtGui import QKeyEvent, QKeySequence
from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from barrierlab.errors import BadInput, LabError
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.text import sheet
from barrierlab.gui.panels.text.sheet import Sheet
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab, Unapplied
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.editor_text import EditorFiller, exact_text, replace_text
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path.model import Path
from barrierlab.path.reader import Malformed
from barrierlab.words import plural

_PAUSE_MS = 400
_QUICK_STEPS = 200  # a shorter path is written, or read, within a few display frames
_QUICK_CHARACTERS = 30_000
_MOST_LINES = 3
_CONFLICT = "The path was edited elsewhere since you typed this. Keep mine replaces those edits."


class TextPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._sheet: Sheet | None = None  # what the editor holds, but for a draft
        self._typed = False
        self._writing: Path | None = None  # the path whose text is on its way
        self._followed: int | None = None
        self._background = Latest(lab.jobs, "text")
        self._pause = QTimer(self, singleShot=True, interval=_PAUSE_MS)
        self._pause.timeout.connect(self._read)
        self.editor = CodeEditor("toml")
        self.editor.setAccessibleName("The path as text")
        self.editor.setLineWrapMode(CodeEditor.LineWrapMode.WidgetWidth)
        self._filler = EditorFiller(self.editor)
        self.editor.textChanged.connect(self._changed)
        self.editor.cursorPositionChanged.connect(self._select)
        self.editor.installEventFilter(self)
        self.status = PlainLabel(wrap=True)
        self.to_error = tool_button("arrow-right", "Go to the line of the problem", self._go_to_error, "Show")
        self.keep = tool_button(
            "check", "Make this text the path. Undo brings the other back", self._keep, "Keep mine"
        )
        self.revert = tool_button(
            "undo-variant", "Drop what you typed, and show the path", self._revert, "Revert"
        )
        bar = QHBoxLayout()
        bar.setContentsMargins(6, 2, 2, 2)
        bar.addWidget(self.status, 1)
        for button in (self.to_error, self.keep, self.revert):
            bar.addWidget(button)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.editor, 1)
        column.addLayout(bar)
        self._say("")
        lab.drafters.append(self)
        lab.unapplied = self._unapplied
        lab.unapplied_recovered.connect(self._recover)
        lab.document.replaced.connect(self._revert)
        self.follow(lab.document.changed, lab.selection.changed)

    @property
    def draft(self) -> str | None:
        return exact_text(self.editor) if self._typed else None

    @property
    def _current(self) -> bool:
        return self._sheet is not None and self._sheet.path == self.lab.path

    def _unapplied(self) -> Unapplied | None:
        return Unapplied(exact_text(self.editor), not self._current) if self._typed else None

    def _recover(self, typed: Unapplied) -> None:
        self._stop_writing()
        self._sheet = None if typed.behind else sheet.written(self.lab.path)
        self.editor.setReadOnly(False)
        replace_text(self.editor, typed.text)
        self._changed()
        self._read()
        if self.editor.error_line is not None:
            self._go_to_error()

    def flush(self) -> None:
        self._read(at_once=True)

    def refresh(self) -> None:
        path = self.lab.path
        if self._typed:
            if not self._current:
                self._say(_CONFLICT, Tone.WARN)
        elif self._current:
            self._mark()
        elif path is not self._writing:
            self._write(path)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """With no typing of its own to undo or redo, the editor leaves those keys to the document."""
        if event.type() == QEvent.Type.FocusOut and self._pause.isActive():
            self.flush()
        if event.type() == QEvent.Type.Resize and self._typed:  # a long error would cover the last line
            QTimer.singleShot(0, self.editor, self.editor.ensureCursorVisible)
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.ShortcutOverride:
            text = self.editor.document()
            keys = QKeySequence.StandardKey
            return (event.matches(keys.Undo) and not text.isUndoAvailable()) or (
                event.matches(keys.Redo) and not text.isRedoAvailable()
            )
        return False

    def _write(self, path: Path) -> None:
        self._stop_writing()
        self._sheet, self._writing = None, path
        if len(path.all_steps) <= _QUICK_STEPS:
            self._show(sheet.written(path))
        else:
            self._background.request(partial(sheet.written, path), self._show)
        if self._writing is not None:
            self.editor.setReadOnly(True)
            self._say("Writing the text…")

    def _stop_writing(self) -> None:
        self._background.cancel()
        self._filler.cancel()
        self._writing = None

    def _show(self, written: Sheet) -> None:
        self._filler.fill(written.text, partial(self._shown, written))

    def _shown(self, written: Sheet) -> None:
        self._sheet, self._writing = written, None
        self.editor.setReadOnly(False)
        self._say("")
        self._mark()

    def _say(self, text: str, tone: Tone = Tone.MUTED, line: int | None = None) -> None:
        lines = text.split("\n")
        more = [f"and {plural(len(lines) - _MOST_LINES, 'more problem')}"] if lines[_MOST_LINES:] else []
        told = "\n".join([*lines[:_MOST_LINES], *more])
        self.status.show_text(told or "Edits apply as you type.", tone)
        self.status.setToolTip(tooltip(text) if more else "")
        self.to_error.setVisible(line is not None)
        self.keep.setVisible(text == _CONFLICT)
        self.revert.setVisible(tone != Tone.MUTED)
        self.editor.mark(self.editor.is_marked, line)

    def _mark(self) -> None:
        shown, selection = self._sheet, self.lab.selection
        if shown is None:
            return
        steps, resource = set(selection.steps), selection.resource

        def is_marked(line: int) -> bool:
            spot = shown.at(line)
            return spot.step in steps or (resource is not None and spot.resource == resource)

        self.editor.mark(is_marked)
        line = shown.line_of(selection.step) if selection.step not in (None, self._followed) else None
        if line is not None and not self.editor.hasFocus():
            self.editor.bring_into_sight(line)
        self._followed = selection.step

    def _select(self) -> None:
        if self._typed or self._sheet is None or not self.editor.hasFocus():
            return
        spots = [self._sheet.at(line) for line in self.editor.selected_lines()]
        if steps := [spot.step for spot in spots if spot.step is not None]:
            self.lab.selection.select_steps(steps, spots[-1].keys)
        elif spots[0].resource:
            self.lab.selection.select_resource(spots[0].resource)

    def _changed(self) -> None:
        if not self._filler.busy:
            self._typed = True
            self._background.cancel()
            self.editor.mark(lambda line: False, self.editor.error_line)
            self._pause.start()
            self.lab.unapplied_changed.emit()

    def _read(self, at_once: bool = False, overwrite: bool = False) -> None:
        self._pause.stop()
        text, path = self.draft, self.lab.path
        if text is None:
            return
        if not self._current and not overwrite:
            self._say(_CONFLICT, Tone.WARN)
        elif at_once or len(text) <= _QUICK_CHARACTERS:
            self._background.cancel()
            try:
                self._apply(self.lab.document.revision, sheet.typed(text, path))
            except BadInput as error:
                self._refuse(error)
        else:
            self._say("Reading the text…")
            done = partial(self._apply, self.lab.document.revision)
            self._background.request(partial(sheet.typed, text, path), done, self._refuse)

    def _apply(self, revision: int, read: Sheet) -> None:
        if revision != self.lab.document.revision:
            self._say(_CONFLICT, Tone.WARN)
            return
        self.lab.document.apply("Edit the text", read.path, merge="text")
        self._sheet, self._typed = read, False
        self.lab.unapplied_changed.emit()
        self._say("")
        self._select()
        self._mark()

    def _refuse(self, error: LabError) -> None:
        line = error.line if isinstance(error, Malformed) else None
        told = re.sub(
            rf"(?m)^{sheet.SOURCE}(?::(\d+))?:? ", lambda at: f"Line {at[1]}: " if at[1] else "", str(error)
        )
        self._say(f"⚠ Not applied. {told}", Tone.BAD, None if line is None else line - 1)

    def _go_to_error(self) -> None:
        self.editor.go_to(self.editor.error_line or 0)
        self.editor.setFocus()

    def _keep(self) -> None:
        self._read(at_once=True, overwrite=True)

    def _revert(self) -> None:
        self._pause.stop()
        self._stop_writing()
        self._sheet, self._typed = None, False
        self.lab.unapplied_changed.emit()
        self.invalidate()
