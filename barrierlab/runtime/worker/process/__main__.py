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
from collections.abc import Callable
from typing import IO, Any

from barrierlab.collector import collect_rarely
from barrierlab.errors import LabError, Unavailable
from barrierlab.path.steps import use_other_ids
from barrierlab.runtime.worker.client import HOME_PREFIX, NO_SURFACES, WorkerLost
from barrierlab.runtime.worker.process.channel import Channel

_REST_AFTER_SECONDS = 0.05


def _listen(pipe: IO[bytes], requests: "queue.SimpleQueue[Any]") -> None:
    """Ends the process when the client goes, even if the driver hangs on the main thread."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError), pipe:
        while (request := pickle.load(pipe))[0] != "close":
            requests.put(request)
    requests.put(("close", ()))
    time.sleep(2)
    _leave()


def _next(requests: "queue.SimpleQueue[Any]", rest: Callable[[], None], channel: Channel) -> Any:
    """A failure in `rest` ends the process, and the next request finds a crashed worker."""
    with contextlib.suppress(queue.Empty):
        return requests.get(timeout=_REST_AFTER_SECONDS)
    with channel.working():
        rest()
    return requests.get()


def _leave() -> None:
    home = pathlib.Path.cwd()
    if home.name.startswith(HOME_PREFIX):
        os.chdir(home.parent)  # Windows removes no working directory
        shutil.rmtree(home, ignore_errors=True)
    os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the client
    collect_rarely()
    use_other_ids()
    channel = Channel(os.fdopen(os.dup(1), "wb"), surfaces=NO_SURFACES not in sys.argv)
    os.dup2(2, 1)  # drivers and layers print
    # On Windows, a library that so much as looks at descriptor 0 would wait for the listener's read to end.
    pipe = os.fdopen(os.dup(0), "rb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(pipe, requests), daemon=True).start()
    threading.Thread(target=channel.watch, daemon=True).start()
    try:
        from barrierlab.runtime.worker.process.service import Service
    except OSError:  # the `vulkan` package opens the loader when it is imported
        channel.send(
            Unavailable("No Vulkan loader was found. Run `barrierlab setup`, or install your GPU's driver.")
        )
        return
    service = Service(channel)
    while (request := _next(requests, service.rest, channel))[0] != "close":
        try:
            with channel.working():
                answer = service.answer(*request)
            channel.send(answer)
        except LabError as error:
            channel.send(error)
        except Exception as error:
            traceback.print_exc()
            where = traceback.extract_tb(sys.exc_info()[2])[-1]
            channel.send(
                WorkerLost(
                    f"The Vulkan worker process failed in {where.name}, line {where.lineno}: {error!r}"
                )
            )
    service.close()


main()
_leave()
