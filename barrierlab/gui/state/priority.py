"""Makes background work wait while the GUI thread is busy.

The GUI thread gives up the GIL in most calls into Qt, and must win it back each time. Beside a few working
threads, a repaint of 10 ms would last 100. A timer on the GUI thread beats while there is work, and a late
beat means that the thread is busy.
"""

import gc
import threading
import time
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, QTimer

_BEAT_MS = 3
_LATE_SECONDS = 0.006
_STUCK_SECONDS = 0.08  # the GUI thread may be waiting for the work
_GRACE_SECONDS = 0.2


@dataclass
class _Share:
    began: float
    waited: float = 0.0


class GuiPriority(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._threads: dict[threading.Thread, _Share] = {}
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
        self._threads = {**self._threads, thread: _Share(time.monotonic())}

    def stop(self) -> None:
        if self._threads:
            gc.callbacks.remove(self._collecting)
        self._threads = {}
        self._beats.stop()

    def expect_wait(self, seconds: float) -> None:
        """The GUI thread is about to wait so long for some work."""
        self._last_beat = time.monotonic() + seconds

    def give_way(self) -> None:
        """Returns at once on a thread that was not added. No work waits for more than about half its time."""
        own = threading.get_ident()
        share = next((share for thread, share in self._threads.items() if thread.ident == own), None)
        while share and _LATE_SECONDS < (now := time.monotonic()) - self._last_beat < _STUCK_SECONDS:
            if share.waited > _GRACE_SECONDS + (now - share.began) / 2:
                return
            time.sleep(_BEAT_MS / 1000)
            share.waited += time.monotonic() - now

    def _collecting(self, phase: str, info: dict[str, int]) -> None:
        self.give_way()

    def _beat(self) -> None:
        self._last_beat = time.monotonic()
        if alive := {thread: share for thread, share in self._threads.items() if thread.is_alive()}:
            self._threads = alive
        else:
            self.stop()
