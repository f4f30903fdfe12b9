"""Measure in the Run menu and the toolbar."""

import pathlib
from functools import cached_property, partial

from PySide6.QtGui import QAction
from PySide6.QtWidgets import QMenu, QToolButton

from barrierlab.gui.panels.measure.chooser import set_title
from barrierlab.gui.panels.measure.dialog import MeasureDialog
from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import menu_text
from barrierlab.gui.widgets.theme import icon
from barrierlab.measure.plan import sets


class MeasureActions:
    def __init__(self, lab: Lab, bars: Bars) -> None:
        self._lab = lab
        self.action = QAction(icon("timer-outline"), "&Measure…", lab.window)
        self.action.setObjectName("measure")
        self.action.setIconText("Measure")
        self.action.setShortcut("F10")
        self.action.setToolTip("Time paths against each other (F10). The arrow starts a whole set.")
        self.action.triggered.connect(lambda: self.dialog.present())
        self.sets = QMenu("Measure a &Set", lab.window)
        self.sets.setObjectName("measure_sets")
        self.sets.aboutToShow.connect(self._list_sets)
        lab.measurements_requested.connect(self._load)
        bars.run.addSeparator()
        bars.run.addAction(self.action)
        bars.run.addMenu(self.sets)
        bars.toolbar.addAction(self.action)
        button = bars.toolbar.widgetForAction(self.action)
        assert isinstance(button, QToolButton)
        button.setMenu(self.sets)
        button.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)

    @cached_property
    def dialog(self) -> MeasureDialog:
        return MeasureDialog(self._lab)

    def _list_sets(self) -> None:
        if self.sets.isEmpty():
            for name in sets():
                self.sets.addAction(menu_text(set_title(name)), partial(self._measure, name))

    def _load(self, file: pathlib.Path) -> None:
        self.dialog.present()
        self.dialog.load(file)

    def _measure(self, name: str) -> None:
        self.dialog.measure_set(name)
