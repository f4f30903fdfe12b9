"""The strip that leads through the course, and remembers how far the user has come."""

import pathlib
import tomllib
from functools import cache, partial
from typing import NamedTuple

from PySide6.QtWidgets import QPushButton

from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.actions import add_choices, make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import tool_button
from barrierlab.gui.widgets.strip import Strip
from barrierlab.gui.widgets.theme import Tone

_REACHED = "course/preset"
_ELSEWHERE = "Another path is open. Resume goes back to this lesson."


class CourseLesson(NamedTuple):
    preset: str
    title: str
    text: str


@cache
def lessons() -> list[CourseLesson]:
    course = tomllib.loads(pathlib.Path(__file__).with_name("course.toml").read_text(encoding="utf-8"))
    return [CourseLesson(**lesson) for lesson in course["lessons"]]


class CourseBar(Strip):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(Tone.ACCENT)
        self._lab = lab
        reached = lab.settings.value(_REACHED)
        self.index = next((n for n, lesson in enumerate(lessons()) if lesson.preset == reached), 0)
        self.resume, self.previous, self.next = map(QPushButton, ("Resume", "Previous", "Next"))
        self.end = tool_button("close", "Leave the course. Help > Course resumes it here", self.hide)
        self.add_widgets(self.resume, self.previous, self.next, self.end)
        menu = bars.help.addMenu("&Course")
        for name, text, keys, by, button in (
            ("course", "&Start or Resume the Course", "Ctrl+F1", 0, self.resume),
            ("previous-lesson", "&Previous Lesson", "Alt+Left", -1, self.previous),
            ("next-lesson", "&Next Lesson", "Alt+Right", 1, self.next),
        ):
            action = make_action(lab, name, text, partial(self._move, by), keys)
            menu.addAction(action)
            button.setToolTip(action.toolTip())
            button.clicked.connect(action.trigger)
        add_choices(menu.addMenu("&Lessons"), self._choices)
        bars.add_strip(self)
        self.hide()
        lab.document.changed.connect(self._show_lesson)
        lab.document.saved.connect(self._show_lesson)

    def _choices(self) -> list[tuple[str, bool, partial[None]]]:
        return [
            (f"{n + 1}. {lesson.title}", n == self.index, partial(self.go_to, n))
            for n, lesson in enumerate(lessons())
        ]

    def _is_open(self, index: int) -> bool:
        return self._lab.document.is_preset and self._lab.document.preset == lessons()[index].preset

    def _move(self, by: int) -> None:
        """While the course is closed, each of its keys takes it up where it was left."""
        index = self.index + by * self.isVisible()
        if index == len(lessons()):
            self.hide()
        else:
            self.go_to(max(index, 0))

    def go_to(self, index: int) -> None:
        preset = lessons()[index].preset
        if self._is_open(index) or self._lab.open_preset(preset):
            self.index = index
            self._lab.settings.setValue(_REACHED, preset)
            self._lab.reveal("about")
            self._show_lesson()
            self.show()

    def _show_lesson(self) -> None:
        lesson, here, count = lessons()[self.index], self._is_open(self.index), len(lessons())
        self.say(f"Lesson {self.index + 1} of {count}: {lesson.title}", lesson.text if here else _ELSEWHERE)
        self.resume.setVisible(not here)
        self.previous.setEnabled(self.index > 0)
        self.next.setText("Next" if self.index + 1 < count else "Done")
