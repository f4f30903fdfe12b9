"""Capture in the menus and the toolbar, and the strip that shows and controls the user's program."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QPushButton

from barrierlab.gui.dialogs.capturing.dialog import ProgramDialog
from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.actions import add_named, make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program import words
from barrierlab.gui.state.program.launch import Launch
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.state.program.supervisor import Phase
from barrierlab.gui.widgets.common import Combo, on_font_change
from barrierlab.gui.widgets.labels import described, tool_button, tooltip
from barrierlab.gui.widgets.strip import Strip
from barrierlab.gui.widgets.theme import Tone

_LONGEST = 600
_MODES = "Validation slows a program, so it is either checked or timed. Choosing the other restarts it."


def _button(text: str, tip: str, clicked: Callable[[], object]) -> QPushButton:
    button = QPushButton(text)
    button.setToolTip(tooltip(tip))
    button.clicked.connect(lambda: clicked())
    return button


class ProgramBar(Strip):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(Tone.ACCENT)
        self._lab, self._session = lab, session_of(lab)
        session, make = self._session, partial(make_action, lab)
        tip = "Run your own program, and open its frames"
        make(
            "capture", "&Capture a Program…", partial(self._ask, True), "Ctrl+R", "record-circle-outline", tip
        )
        make("try", "Tr&y the Edits on a Program…", partial(self._ask, False))
        make("take-frames", "Capture &Now", session.request_frames, "F12")
        make("restart-program", "Restart the Pro&gram", session.restart, "Ctrl+Shift+R")
        make("end-program", "&End the Program", session.end)
        lab.actions["capture"].setIconText("Capture")
        add_named(bars.run, lab, "capture take-frames try restart-program end-program")
        bars.toolbar.addAction(lab.actions["capture"])
        self.take = _button("Capture Now", "Take the next frames (F12)", session.request_frames)
        self.finish = _button("Finish Now", "Take the frames so far", session.finish_recording)
        self.open = _button("Open the Capture", "In place of the open path", session.open_capture)
        self.retry = _button("Try Again…", "Change the command", lambda: self._ask(not session.is_tied))
        self.changes = _button("Changes", "The edits by call site", partial(lab.reveal, "changes"))
        self.mode = described(Combo("Mode"), _MODES)
        self.mode.addItems(["Checked by syncval", "Timed"])
        self.mode.activated.connect(self._choose_mode)
        self.restart = _button("Restart", "Start it again, with your edits (Ctrl+Shift+R)", session.restart)
        self.end = _button("End", "End the program", session.end)
        self.dismiss = tool_button("close", "Let the program go", self._dismiss)
        self.add_widgets(self.take, self.finish, self.open, self.retry, self.changes, self.mode)
        self.add_widgets(self.restart, self.end, self.dismiss)
        self.text.setWordWrap(False)  # a strip that grew would move the grids under the pointer
        on_font_change(self, lambda: self.setMinimumHeight(2 * self.fontMetrics().height() + 10))
        bars.add_strip(self)
        session.changed.connect(self._refresh)
        session.began.connect(partial(lab.reveal, "output"))
        self._refresh()

    def _ask(self, captures: bool) -> None:
        def start(launch: Launch) -> bool:
            agreed = self._session.may_end("Another program")
            if agreed:
                (self._session.capture if captures else self._session.try_on)(launch)
            return agreed

        ProgramDialog(self._lab, captures, start).open()

    def _choose_mode(self, index: int) -> None:
        if bool(index) != self._session.status.timed:
            self._session.restart(timed=bool(index))
            if index:
                self._lab.reveal("timing")

    def _dismiss(self) -> None:
        if self._session.may_end("Let the program go"):
            self._session.let_go()

    def _refresh(self) -> None:
        session, actions = self._session, self._lab.actions
        status, tied = session.status, session.is_tied
        can_restart = tied and not (session.is_busy or session.is_starting)
        offered = {
            self.take: status.is_running and status.phase is Phase.AWAITING,
            self.finish: status.is_running and status.phase is Phase.RECORDING,
            self.open: session.unopened,
            self.retry: session.problem,
            self.end: status.is_running,
            **dict.fromkeys((self.changes, self.mode, self.restart), tied),
        }
        for widget, is_offered in offered.items():
            widget.setVisible(bool(is_offered))
        for control in (self.mode, self.restart, actions["restart-program"]):
            control.setEnabled(can_restart)
        actions["try"].setEnabled(self._lab.path.captured is not None)
        actions["take-frames"].setEnabled(bool(offered[self.take]))
        actions["end-program"].setEnabled(status.is_running)
        self.restart.setText("Restart" if status.is_running or session.is_starting else "Run Again")
        self.restart.setDefault(session.needs_restart)
        self.mode.setCurrentIndex(status.timed)
        if session.launch:
            said = words.state(session)
            self.say(said.text, " ".join(said.detail.split())[:_LONGEST], said.tone)
            self.text.setWordWrap(bool(session.problem))
            self.setToolTip(tooltip(f"{session.launch.line}\n{said.detail}", verbatim=True))
        self.setVisible(session.launch is not None)
