"""Makes background work wait while the GUI thread is busy.

The GUI thread gives up the GIL in most calls into Qt, and must win it back each time. Beside a few working
threads, a repaint of 10 ms would last 100. A timer on the GUI thread beats while there is work, and a late
beat means that the thread is busy.
"""

import gc
import threading
import time

from PySide6.QtCore import QObject, Qt, QTimer

_BEAT_MS = 3
_LATE_SECONDS = 0.006
_STUCK_SECONDS = 0.08  # the GUI thread may be waiting for the work


class GuiPriority(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._threads: list[threading.Thread] = []
        self._last_beat = 0.0
        self._beats = QTimer(self, interval=_BEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        self._beats.timeout.connect(self._beat)

    def add(self, thread: threading.Thread) -> None:
        """It gives way at each report of progress, and at each young collection.

        The latter is the only place where compiled code, such as the TOML parser, lets go of the GIL.
        """
        if not self._threads:
            gc.callbacks.append(self._collecting)
            self._last_beat = time.monotonic()
            self._beats.start()
        self._threads = [*self._threads, thread]

    def stop(self) -> None:
        if self._threads:
            gc.callbacks.remove(self._collecting)
        self._threads = []
        self._beats.stop()

    def give_way(self) -> None:
        """Returns at once on a thread that was not added."""
        while _LATE_SECONDS < time.monotonic() - self._last_beat < _STUCK_SECONDS and any(
            thread.ident == threading.get_ident() for thread in self._threads
        ):
            time.sleep(_BEAT_MS / 1000)

    def _collecting(self, phase: str, info: dict[str, int]) -> None:
        self.give_way()

    def _beat(self) -> None:
        self._last_beat = time.monotonic()
        if alive := [thread for thread in self._threads if thread.is_alive()]:
            self._threads = alive
        else:
            self.stop()
