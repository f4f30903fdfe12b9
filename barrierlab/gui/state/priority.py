"""Schedules background threads: one runs at a time, and none while the GUI thread is busy.

The GUI thread gives up the GIL in most calls into Qt, and must win it back each time. Beside a few working
threads, a repaint of 10 ms would last 100. So a timer on the GUI thread beats while there is work, and a late
beat means that the thread is busy. Of the others, an urgent one goes first, and then the one that has run
least, so that a short question never waits for a long one.

A thread waits at its reports of progress. One that is not heard from for a while is taken to be blocked,
perhaps by a lock that a waiting thread holds, and is passed over.
"""

import gc
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, QTimer

_BEAT_MS = 2
_LATE_SECONDS = 0.004
_STALLING_SECONDS = 0.012
_STUCK_SECONDS = 0.2  # the GUI thread may be waiting for the work
_GRACE_SECONDS = 0.2
_BLOCKED_SECONDS = 0.025
_TURN_SECONDS = 0.1
_NAP_SECONDS = 0.005
_MOST_YOUNG = 8_000  # objects, which one collection searches in a few milliseconds


@dataclass(eq=False)
class _Share:
    urgent: bool
    began: float
    seen: float  # at a report or a collection
    waiting: bool = False
    ran: float = 0.0
    waited: float = 0.0  # for the GUI thread

    @property
    def rank(self) -> tuple[bool, float, float]:
        return not self.urgent, self.ran // _TURN_SECONDS, -self.began


class GuiPriority(QObject):
    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._watched: set[Callable[[], bool]] = set()
        self._shares: dict[int, _Share] = {}  # by thread
        self._last_beat = 0.0
        self._beats = QTimer(self, interval=_BEAT_MS, timerType=Qt.TimerType.PreciseTimer)
        self._beats.timeout.connect(self._beat)

    def watch(self, is_working: Callable[[], bool]) -> None:
        """Call it on the GUI thread before work is `taking_turns`."""
        if not self._watched:
            gc.callbacks.append(self._collected)
            self._last_beat = max(self._last_beat, time.monotonic() - _LATE_SECONDS)  # it is busy now
            self._beats.start()
        self._watched.add(is_working)

    @contextmanager
    def taking_turns(self, urgent: bool) -> Iterator[None]:
        now = time.monotonic()
        self._shares[threading.get_ident()] = _Share(urgent, now, now)
        try:
            self.give_way()
            yield
        finally:
            del self._shares[threading.get_ident()]

    def stop(self) -> None:
        if self._watched:
            gc.callbacks.remove(self._collected)
        self._watched = set()
        self._beats.stop()

    @contextmanager
    def gui_waiting(self) -> Iterator[None]:
        """While the GUI thread waits for some work, it is not busy."""
        self._last_beat = math.inf
        try:
            yield
        finally:
            self._last_beat = time.monotonic() - _LATE_SECONDS

    def give_way(self, collecting: bool = False) -> None:
        """Returns at once on a thread that is not taking turns."""
        share = self._shares.get(threading.get_ident())
        if share is None or share.waiting:
            return
        now = time.monotonic()
        share.ran, share.seen, share.waiting = share.ran + now - share.seen, now, True
        while self._must_wait(share, collecting):
            time.sleep(_NAP_SECONDS)
            now = time.monotonic()
            share.waited += (now - share.seen) * self._gui_is_first(share)
            share.seen = now
        share.waiting = False

    def _must_wait(self, share: _Share, collecting: bool) -> bool:
        if share.seen - self._last_beat > _STUCK_SECONDS:
            return False
        if collecting:  # no thread can collect meanwhile, and the next collection must not grow long
            return self._gui_is_first(share) and gc.get_count()[0] < _MOST_YOUNG
        others = (each for each in self._shares.copy().values() if share.seen - each.seen < _BLOCKED_SECONDS)
        return self._gui_is_first(share) or any(each.rank < share.rank for each in others)

    def _gui_is_first(self, share: _Share) -> bool:
        """Work that has waited for half its time goes on beside the GUI thread, until that would stall."""
        is_patient = share.waited < _GRACE_SECONDS + (share.seen - share.began) / 2
        return share.seen - self._last_beat > (_LATE_SECONDS if is_patient else _STALLING_SECONDS)

    def _collected(self, phase: str, info: dict[str, int]) -> None:
        """Young collections come far more often than reports, and in compiled code too."""
        if phase == "stop":
            self.give_way(collecting=True)

    def _beat(self) -> None:
        self._last_beat = time.monotonic()
        if alive := {is_working for is_working in self._watched if is_working()}:
            self._watched = alive
        else:
            self.stop()
