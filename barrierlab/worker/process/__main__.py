"""Answers the client's requests, which come pickled on standard input."""

import contextlib
import os
import pathlib
import pickle
import queue
import shutil
import signal
import sys
import threading
import time
import traceback
from typing import IO, Any

from barrierlab.errors import LabError, Unavailable
from barrierlab.path.steps import use_other_ids
from barrierlab.worker.client import ALIVE, HOME_PREFIX, WorkerLost

_HEARTBEAT_SECONDS = 0.5


def _listen(requests: "queue.SimpleQueue[Any]") -> None:
    """Ends the process when the client goes, even if the driver hangs on the main thread."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError), open(os.dup(0), "rb") as pipe:
        while (request := pickle.load(pipe))[0] != "close":
            requests.put(request)
    requests.put(("close", ()))
    time.sleep(2)
    _leave()


def _leave() -> None:
    home = pathlib.Path.cwd()
    if home.name.startswith(HOME_PREFIX):
        shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


class _Replies:
    def __init__(self, pipe: IO[bytes]) -> None:
        self._pipe = pipe
        self._last = time.monotonic()

    def send(self, reply: object) -> None:
        with contextlib.suppress(BrokenPipeError):  # the client has gone, which `_listen` sees too
            self._pipe.write(pickle.dumps(reply))
            self._pipe.flush()
        self._last = time.monotonic()

    def alive(self) -> None:
        if time.monotonic() - self._last > _HEARTBEAT_SECONDS:
            self.send(ALIVE)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the client
    use_other_ids()
    replies = _Replies(os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # drivers and layers print
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests,), daemon=True).start()
    try:
        from barrierlab.worker.process.service import Service
    except OSError:  # the `vulkan` package opens the loader when it is imported
        replies.send(
            Unavailable("No Vulkan loader was found. Run `barrierlab setup`, or install your GPU's driver.")
        )
        return
    service = Service(replies.alive)
    while (request := requests.get())[0] != "close":
        try:
            replies.send(service.answer(*request))
        except LabError as error:
            replies.send(error)
        except Exception as error:
            traceback.print_exc()
            where = traceback.extract_tb(sys.exc_info()[2])[-1]
            replies.send(WorkerLost(f"The worker failed in {where.name}, line {where.lineno}: {error!r}"))
    service.close()


main()
_leave()
