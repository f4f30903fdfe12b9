"""The strip above an exercise: its Check button, and the mark that the checked edit gets."""

from functools import partial

from PySide6.QtWidgets import QPushButton

from barrierlab.api.exercises import Grade, grade
from barrierlab.errors import LabError
from barrierlab.gui.panels.exercise.saving import save_as_exercise
from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.actions import make_action
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.strip import Strip
from barrierlab.gui.widgets.theme import Tone

_UNCHECKED = (
    "Findings, marks and repairs are hidden, so this path may have faults. Edit it, then press Check."
)
_HIDES_AGAIN = "The next edit hides the answers again."
_MARKS = {
    "pass": ("Passed", Tone.GOOD),
    "fail": ("Not passed", Tone.BAD),
    "incomplete": ("Not decided", Tone.WARN),
}


class ExerciseBar(Strip):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(Tone.WARN)
        self._lab = lab
        self._given = lab.path  # what an answer's work is held against
        self._grading = Latest(lab.jobs, "grade")
        tip = "Mark this answer, and show the findings"
        self._action = make_action(lab, "check", "&Check the Exercise", self._check, "Ctrl+Return", tip=tip)
        self.check = QPushButton("Check")
        self.check.setToolTip(self._action.toolTip())
        self.check.clicked.connect(self._action.trigger)
        self.add_widgets(self.check)
        bars.run.addAction(self._action)
        saving = make_action(lab, "save-exercise", "Save as E&xercise…", partial(save_as_exercise, lab))
        bars.file.addAction(saving)
        bars.add_strip(self)
        lab.document.replaced.connect(self._opened)
        lab.results.annotations.changed.connect(self._refresh)
        lab.results.analysis.changed.connect(self._refresh)
        lab.unapplied_changed.connect(self._refresh)
        self._refresh()

    def _opened(self) -> None:
        self._given = self._lab.document.last_saved or self._lab.document.opened

    def _check(self) -> None:
        try:
            self._lab.apply_typing()
        except LabError as error:
            self._lab.fail("Not checked", str(error))
        else:
            self._lab.document.reveal_answers()

    def _refresh(self) -> None:
        lab, hidden = self._lab, self._lab.document.answers_hidden
        is_exercise, notes = lab.path.exercise is not None, lab.results.annotations.value
        self.setVisible(is_exercise)
        self._action.setEnabled(is_exercise)
        self._grading.cancel()
        if not is_exercise:
            return
        if hidden or lab.unapplied():
            self.say("Exercise: not checked", _UNCHECKED, Tone.WARN)
        elif notes and notes.has_waste:
            given = self._given.but(exercise=self._given.exercise or lab.path.exercise)
            self._grading.request(
                partial(grade, given, lab.path, notes.report), self._show, self._failed, wait=True
            )
        else:
            self.say("Exercise: not checked", lab.results.analysis.problem or "Checking…", Tone.WARN)

    def _show(self, graded: Grade) -> None:
        word, tone = _MARKS[graded.mark]
        self.say(f"{word}: {graded.summary}", " ".join([*graded.differences[:2], _HIDES_AGAIN]), tone)

    def _failed(self, error: LabError) -> None:
        self.say("Exercise: not checked", str(error), Tone.WARN)
