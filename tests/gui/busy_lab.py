"""The real application, editing the file that it is given without end. With `save`, it saves each edit."""

import itertools
import pathlib
import sys

from PySide6.QtCore import QTimer

from barrierlab.gui.shell import app


class BusyWindow(app.MainWindow):
    def show(self):
        super().show()
        self._counts = itertools.count(1)
        self._timer = QTimer(self, interval=1 if "save" in sys.argv else 20)
        self._timer.timeout.connect(self._edit)
        self._timer.start()

    def _edit(self):
        if self.lab.document.file and self.lab.results.machine:
            count = next(self._counts)
            self.lab.edit("Retitle", lambda path: path.but(title=f"edit {count}"))
            if "save" in sys.argv:
                self.lab.save()
            print(count, flush=True)


app.MainWindow = BusyWindow
sys.exit(app.run(None, pathlib.Path(sys.argv[1])))
