"""Seeded random use of the whole window, with a shadow of its history to catch a lost edit."""

import contextlib
import os
import random
import signal

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from barrierlab.gui.state.document import UNDO_DEPTH
from barrierlab.path.presets import library
from tests.gui.driving import LEFT, tick
from tests.gui.file_storm import FileStorm

_COMMANDS = (
    *("barrier", "duplicate", "delete", "disable", "up", "down", "section", "merge", "split"),
    *("fix", "tighten", "reduce", "legacy", "sync2", "next", "why", "run", "frame", "read-back"),
)
_MODIFIERS = (
    *[Qt.KeyboardModifier.NoModifier] * 3,
    Qt.KeyboardModifier.ControlModifier,
    Qt.KeyboardModifier.ShiftModifier,
)


class Storm:
    def __init__(self, window, seed, folder):
        self.window, self.lab, self.random = window, window.lab, random.Random(seed)
        self.past, self.future = [self.lab.path], []
        self.files = FileStorm(window, self.random, folder)
        self.changes = 0
        self._travelling = False
        self.lab.document.replaced.connect(self._replaced)
        self.lab.document.changed.connect(self._changed)

    def _replaced(self):
        self.past, self.future = [], []

    def _changed(self):
        self.changes += 1
        if not self._travelling:
            self.past, self.future = [*self.past[-UNDO_DEPTH:], self.lab.path], []

    def act(self):
        acts = {
            self.click: 8,
            self.tick: 35,
            self.command: 20,
            self.add: 5,
            self.undo: 10,
            self.redo: 4,
            self.switch: 3,
            self.resize: 2,
            self.reveal: 3,
            self.files.act: 12,
        }
        self.random.choices(list(acts), list(acts.values()))[0]()

    def click(self):
        viewport = self.window.panel("stream").view.viewport()
        point = QPoint(
            self.random.randrange(viewport.width()), self.random.randrange(min(320, viewport.height()))
        )
        QTest.mouseClick(viewport, LEFT, self.random.choice(_MODIFIERS), point)

    def tick(self):
        panel = self.window.panel("step")
        grids, calls = panel.grids, [step.id for step in self.lab.path.steps if step.op == "barrier"]
        if calls and panel.part is None:
            self.lab.selection.select_steps([self.random.choice(calls)])
            panel.refresh()
        if shown := [grid for grid in (grids.stages, grids.accesses, grids.layouts) if grid.isVisible()]:
            grid = self.random.choice(shown)
            if not grid.rows:  # nothing is ticked, and no step around suggests a row
                grid.set_unfolded(True)
            tick(grid, self.random.randrange(len(grid.columns)), self.random.choice(grid.rows))

    def command(self):
        self.lab.actions[self.random.choice(_COMMANDS)].trigger()

    def add(self):
        self.random.choice(self.window.panel("stream").add.menu().actions()).trigger()

    def undo(self):
        if len(self.past) > 1:
            self.future.append(self.past.pop())
        self._travel("undo")

    def redo(self):
        if self.future:
            self.past.append(self.future.pop())
        self._travel("redo")

    def _travel(self, action):
        self._travelling = True
        self.lab.actions[action].trigger()
        self._travelling = False

    def switch(self):
        self.files.act(lambda: self.files.open_preset(self.random.choice(library()).name))

    def resize(self):
        self.window.resize(self.random.randrange(1000, 1500), self.random.randrange(600, 900))

    def reveal(self):
        self.window.panel(self.random.choice(list(self.window.docks.widgets)))

    def strike(self):
        """Only the window's own two workers."""
        if pid := self.random.choice((self.window.checker, self.window.presenter)).lane.pid:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, self.random.choice((signal.SIGKILL, signal.SIGSTOP)))
