"""The edits of a capture by call site: what the program gets, the code to paste, and what is skipped."""

import pathlib
from functools import partial

from PySide6.QtWidgets import QApplication, QCheckBox, QSplitter

from barrierlab.errors import LabError
from barrierlab.files import write_atomically
from barrierlab.gui.panels.answers.cards import Card, CardLink, CardList
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.call_stacks import chain
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.common import bar_caption, lay_out_with_bar
from barrierlab.gui.widgets.labels import tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, icon
from barrierlab.trying.changes import Change
from barrierlab.trying.differences import Skipped
from barrierlab.trying.live import State
from barrierlab.trying.page import page
from barrierlab.trying.results import Result, place
from barrierlab.words import plural

_NOT_CAPTURED = "Only a path from Capture can be tried on its program."
_NO_EDITS = "No edits yet. Tick a box, or choose Fix or Tighten."
_FULL_TRIAL = "Run the program several times, without and with the edits: checked, captured again and timed"
_FORCES = "Also apply edits that cause a hazard, to see what it does. Invalid usage is never applied."
_MOST_WRITTEN = 200  # changes whose code is shown


def _as_code(change: Change) -> str:
    return f"// {place(change.stack)}\n{change.code}"


class ChangesPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        session = self._session = session_of(lab)
        self.run = tool_button(
            "play", "Run your program with these edits", lab.actions["try"].trigger, "Try…"
        )
        self.trial = tool_button("flask-outline", _FULL_TRIAL, session.run_full_trial, "Full Trial")
        self.copy = tool_button("content-copy", "Copy the code of all changes", self._copy_all, "Copy")
        self.save = tool_button("content-save-outline", "Save the list as one page", self._save, "Save HTML…")
        self.forces = QCheckBox("Allow hazards")
        self.forces.setChecked(session.forces)
        self.forces.setToolTip(tooltip(_FORCES))
        self.forces.toggled.connect(session.set_forces)
        self.caption = bar_caption()
        self.cards, self.code = CardList("Changes by call site"), CodeEditor("c", read_only=True)
        self.code.setAccessibleName("The code to paste")
        self._listed: object = None
        self._changes: tuple[Change, ...] = ()
        body = QSplitter(childrenCollapsible=False)
        body.addWidget(self.cards)
        body.addWidget(self.code)
        body.setSizes([500, 500])
        lay_out_with_bar(self, (self.run, self.trial, self.copy, self.save, self.forces, self.caption), body)
        self.follow(session.changed, lab.document.settled)

    def refresh(self) -> None:
        session, is_captured = self._session, self.lab.path.captured is not None
        if is_captured:
            session.want_plan()
        result = session.result()
        self.run.setVisible(not session.is_tied)
        self.run.setEnabled(is_captured)
        self.trial.setVisible(session.is_tied)
        self.trial.setEnabled(bool(result) and not (session.is_busy or session.is_starting))
        self.copy.setEnabled(bool(result and result.applied))
        self.save.setEnabled(result is not None)
        if result is None:
            waiting = session.plan.problem or "Proving the edits…"
            self._say(
                waiting if is_captured else _NOT_CAPTURED, Tone.WARN if session.plan.problem else Tone.MUTED
            )
        elif result.applied or result.skipped or session.full_trial:
            self._say(self._summary(result), Tone.TEXT, *result.notes)
        else:
            self._say(_NO_EDITS, Tone.MUTED)
        self._list(result)

    def _say(self, text: str, tone: Tone, *more: str) -> None:
        self.caption.show_text(text, tone)
        self.caption.setToolTip(tooltip("\n".join([text, *more]), verbatim=True))

    @staticmethod
    def _summary(result: Result) -> str:
        counts = f"{plural(len(result.applied), 'change')} at {plural(len(result.by_site), 'site')}"
        return (
            f"{counts}{f', {len(result.skipped):,} skipped' * bool(result.skipped)}. GPU time: {result.gain}"
        )

    def _state(self, change: Change) -> State | None:
        session = self._session
        if session.full_trial:
            return State.APPLIED
        if not session.is_tied or session.is_starting:
            return None
        return session.status.states.get(change, None if session.status.is_running else State.NEEDS_RESTART)

    def _list(self, result: Result | None) -> None:
        changes, skipped = (result.applied, result.skipped) if result else ((), ())
        states, tried = list(map(self._state, changes)), self._session.full_trial
        if (changes, skipped, states, tried) == self._listed:
            return
        self._listed = changes, skipped, states, tried
        makers = [partial(self._trial_card, tried)] if tried else []
        makers += (partial(self._skipped_card, one) for one in skipped)
        self.cards.set_cards([*makers, *map(partial(partial, self._change_card), changes, states)])
        if changes != self._changes:
            self._changes = changes
            self.code.setPlainText("\n\n".join(map(_as_code, changes[:_MOST_WRITTEN])))

    def _show(self, change: Change) -> None:
        """Marks its code, and selects a step of its call site."""
        before = self._changes[: self._changes.index(change)]
        first = sum(_as_code(one).count("\n") + 2 for one in before)
        lines = range(first, first + _as_code(change).count("\n") + 1)
        self.code.mark(lines.__contains__)
        self.code.verticalScrollBar().setValue(first)
        steps = (step.id for step in self.lab.path.steps if step.site == change.step.site)
        if id := next(steps, None):
            self.lab.selection.select_steps([id])

    def _change_card(self, change: Change, state: State | None) -> Card:
        tone = {State.APPLIED: Tone.GOOD, None: Tone.TEXT}.get(state, Tone.WARN)
        copy = partial(self._copy, change.code)
        return Card(
            icon("check" if state is State.APPLIED else "clock-outline" if state else "pencil-outline", tone),
            (state or "Not tried").capitalize(),
            tone,
            "\n".join(f"{line}." for line in change.lines),
            (CardLink(plural(change.uses, "use")),),
            (CardLink("copy code", copy),),
            partial(self._show, change),
            (CardLink("Copy the Code", copy),),
            chain(change.stack),
        )

    @staticmethod
    def _skipped_card(one: Skipped) -> Card:
        body = f"{one.reason}\n{one.text}."
        count = (CardLink(f"×{one.count:,}"),) * (one.count > 1)
        return Card(icon("cancel", Tone.WARN), "Skipped", Tone.WARN, body, count, place=chain(one.stack))

    @staticmethod
    def _trial_card(result: Result) -> Card:
        lines = [f"Syncval before: {result.before.text}", f"Syncval after: {result.after.text}"]
        lines += [f"Second capture: {result.fault_lines[0]}", f"GPU time: {result.gain}", *result.notes]
        tone = {0: Tone.GOOD, 1: Tone.BAD}.get(result.status, Tone.WARN)
        return Card(icon("flask-outline", tone), "Full trial", tone, "\n".join(lines))

    def _copy(self, code: str) -> None:
        QApplication.clipboard().setText(code)
        self.lab.notify("Copied the code.")

    def _copy_all(self) -> None:
        self._copy("\n\n".join(map(_as_code, self._changes)))

    def _save(self) -> None:
        result, name = self._session.result(), f"{pathlib.Path(self.lab.document.name).stem}-changes.html"
        if result and (file := self.lab.ask_save_file("Save the changes", name)):
            try:
                write_atomically(file, page(result))
            except LabError as error:
                self.lab.fail("Not saved", str(error))
            else:
                self.lab.notify(f"Wrote {file}")
