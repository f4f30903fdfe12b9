"""Captures the tests' own programs through the window's dialog."""

import shlex

import pytest

from barrierlab.gui.dialogs.capturing.bar import ProgramBar
from barrierlab.gui.dialogs.capturing.dialog import ProgramDialog
from barrierlab.gui.state.program.session import session_of
from barrierlab.machine.environment import vulkan_environment
from tests.gui.driving import analyzed, until


class User:
    def __init__(self, qtbot, window, folder):
        self.qtbot, self.window, self.lab = qtbot, window, window.lab
        self.session, self.bar = session_of(window.lab), window.findChild(ProgramBar)
        self.answers = window.panel("answers")
        own = vulkan_environment("off", folder)
        names = "VK_ADD_DRIVER_FILES", "VK_LOADER_DRIVERS_DISABLE", "LD_LIBRARY_PATH"
        self._lavapipe = [f"{name}={own[name]}" for name in names if name in own]

    def until(self, condition):
        until(self.qtbot, condition)

    def dialog(self, action="capture"):
        self.lab.actions[action].trigger()
        (dialog,) = (one for one in self.window.findChildren(ProgramDialog) if one.isVisible())
        return dialog

    def start(self, program, words, action="capture", prepare=lambda dialog: None):
        dialog = self.dialog(action)
        dialog.command.setEditText(shlex.join([*self._lavapipe, str(program), *words.split()]))
        prepare(dialog)
        dialog.start.click()
        assert not dialog.isVisible(), dialog.error.text()

    def capture(self, program, words):
        """Four frames. A program that goes on is not waited for."""

        def four_frames(dialog):
            dialog.first.setValue(1)
            dialog.last.setValue(4)

        self.start(program, words, prepare=four_frames)
        if "forever" in words:
            self.until(lambda: self.session.status.frames > 4)
            self.bar.finish.click()
        self.until(lambda: self.session.is_tied)
        return analyzed(self.qtbot, self.window)

    def syncval_says(self, words):
        section = self.answers.program_syncval
        self.until(lambda: section.isVisible() and words in section.heading.state.text())
        return [section.cards.card(row).title for row in range(section.cards.count)]

    def changes(self):
        panel = self.window.panel("changes")
        self.until(lambda: self.session.plan.value)
        panel.refresh()
        return [panel.cards.card(row) for row in range(panel.cards.count)]

    @property
    def process(self):
        return self.session._supervisor._run.program.process


@pytest.fixture
def user(qtbot, window, tmp_path):
    return User(qtbot, window, tmp_path)
