"""Prints the size of a window that starts with no settings, on a path with a fault, with the tour open."""

import pathlib
import sys

from PySide6.QtWidgets import QApplication

from barrierlab.gui.shell.app import dispose, prepare
from barrierlab.gui.shell.main_window import MainWindow

app = QApplication([])
prepare(app)
window = MainWindow(pathlib.Path(sys.argv[1]), device=False)
window.lab.open_preset("stage_miss")
window.show()
window.lab.started.emit(True)
for key in window.docks.widgets:
    window.panel(key)
    app.processEvents()
print(window.width(), window.height())
dispose(window)
