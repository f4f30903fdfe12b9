"""The main window."""

import pathlib

from PySide6.QtGui import QCloseEvent
from PySide6.QtWidgets import QMainWindow, QWidget

from barrierlab.gui.docks import Docks
from barrierlab.gui.lab import Lab
from barrierlab.gui.panel import Bars
from barrierlab.gui.registry import DOCKS, EXTENSIONS


class MainWindow(QMainWindow):
    def __init__(self, home: pathlib.Path, device: bool = True) -> None:
        super().__init__()
        self.lab = Lab(self, home)
        self.resize(1366, 768)
        self.docks = Docks(self, self.lab, DOCKS)
        menus = [self.menuBar().addMenu(name) for name in ("&File", "&Edit", "&Run", "&View", "&Help")]
        bars = Bars(*menus, self.addToolBar("Tools"), self.panel, self.add_strip)
        self._extensions = [extend(self.lab, bars) for extend in EXTENSIONS]
        self.docks.arrange()

    def panel(self, key: str) -> QWidget:
        return self.docks.reveal(key)

    def add_strip(self, widget: QWidget) -> None:
        self.statusBar().addWidget(widget)

    def closeEvent(self, event: QCloseEvent) -> None:
        if self.lab.may_discard():
            self.shut_down()
        else:
            event.ignore()

    def shut_down(self) -> None:
        self.lab.jobs.close()
