"""The worker's end of the line to its client: replies, signs of life, and word of risky calls."""

import contextlib
import pickle
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import IO

from barrierlab.runtime.worker.client import Alive, SurfaceCall

_BEAT_SECONDS = 0.5
_BUSY_SHARE = 0.02  # of one core. An idle process uses far less, and a starved one more


class Channel:
    """Calling it tells the client that the work goes on. `watch` does that during long steps."""

    def __init__(self, pipe: IO[bytes], surfaces: bool) -> None:
        self.surfaces = surfaces  # false once the driver has crashed on one
        self.software = False  # the device computes inside this process
        self._pipe = pipe
        self._lock = threading.Lock()
        self._last = time.monotonic()
        self._working = False
        self._progress: Callable[[], str] = str
        self._survived: set[str] = set()

    def send(self, reply: object) -> None:
        data = pickle.dumps(reply)
        with self._lock, contextlib.suppress(OSError):  # the client has gone, as the listener sees
            self._pipe.write(data)
            self._pipe.flush()
        self._last = time.monotonic()

    def __call__(self) -> None:
        if time.monotonic() - self._last > _BEAT_SECONDS:
            self.send(Alive(self._progress()))

    def report(self, progress: Callable[[], str]) -> None:
        """Each sign of life of this request carries what `progress` then returns."""
        self._progress = progress

    @contextlib.contextmanager
    def working(self) -> Iterator[None]:
        self._working, self._progress = True, str
        try:
            yield
        finally:
            self._working, self._progress = False, str

    @contextlib.contextmanager
    def surface_call(self, function: str) -> Iterator[None]:
        """Announces the first call of each function, so that the client knows where a crash happened."""
        if function in self._survived:
            yield
            return
        self.send(SurfaceCall(function))
        try:
            yield
        finally:
            self._survived.add(function)
            self.send(SurfaceCall(None))

    def watch(self) -> None:
        """Runs on a thread of its own, and tells a slow request from one that hangs.

        A request goes on while its Python code moves, or while a software device uses the processor. A GPU's
        driver may spin in a wait that never ends, so processor time proves nothing there.
        """
        main, place, used = threading.main_thread().ident or 0, None, time.process_time()
        while True:
            time.sleep(_BEAT_SECONDS)
            frame = sys._current_frames()[main]
            last_place, place = place, (id(frame), frame.f_lasti)
            last_used, used = used, time.process_time()
            del frame
            is_computing = self.software and used - last_used > _BUSY_SHARE * _BEAT_SECONDS
            if self._working and (place != last_place or is_computing):
                self()
