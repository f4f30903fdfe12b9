"""While a capture is open, the panels about presets give their room to those about the program."""

from PySide6.QtCore import QByteArray, QObject, Qt
from PySide6.QtWidgets import QMainWindow

from barrierlab.gui.shell.docks import Docks
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.state.site_edits import is_capture

_OF_PRESETS = ("presets", "about", "view")
_OF_CAPTURES = ("source", "changes")
_WIDTHS = {"stream": 0.29, "step": 0.39, "answers": 0.32}


class CaptureLayout(QObject):
    """What the user shows or hides meanwhile stays so until another kind of path is opened."""

    def __init__(self, window: QMainWindow, lab: Lab, docks: Docks) -> None:
        super().__init__(window)
        self._window, self._lab, self._docks = window, lab, docks
        self._before: QByteArray | None = None  # the arrangement for presets, while a capture is open
        lab.document.replaced.connect(self._follow)
        docks.arranged.connect(self._arranged)
        self._tidy()

    def _tidy(self) -> None:
        for key in _OF_CAPTURES:
            self._docks.widgets[key].setVisible(self._before is not None)
        self._docks.widgets["output"].setVisible(session_of(self._lab).launch is not None)

    def _arranged(self) -> None:
        self._before = None
        self._tidy()
        self._follow()

    def _follow(self) -> None:
        window, widgets = self._window, self._docks.widgets
        if not is_capture(self._lab.path):
            self.leave()
            return
        if self._before is None:
            self._before = self._docks.state()
            for key in _OF_PRESETS:
                widgets[key].hide()
            self._tidy()
            sizes = [int(share * window.width()) for share in _WIDTHS.values()]
            window.resizeDocks([widgets[key] for key in _WIDTHS], sizes, Qt.Orientation.Horizontal)
        for key in ("answers", "source"):
            self._docks.reveal(key)

    def leave(self) -> None:
        if self._before is not None:
            before, self._before = self._before, None
            self._docks.restore(before)
            had_output = not self._docks.widgets["output"].isHidden()
            self._tidy()
            if had_output:  # it was in front while the program started
                self._docks.widgets["frame"].raise_()
