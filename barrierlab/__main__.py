"""The program's entry point. It takes over Ctrl+C before anything slow is imported."""

import atexit
import gc
import io
import os
import signal
import sys
import threading
from typing import NoReturn

from barrierlab.cli import ONLY_ANALYZING
from barrierlab.collector import collect_rarely
from barrierlab.errors import INTERRUPTED

_UNWINDING_SECONDS = 2


def _leave_at_once(*_: object) -> NoReturn:
    os._exit(INTERRUPTED)


def _unwind(*_: object) -> NoReturn:
    """Exits through `finally` blocks, so that workers end and drafts are removed.

    Finalizers and extension modules may swallow the exception, or turn it into another. So every other way
    out gives the same status, and the process ends after a short while in any case, or at a second Ctrl+C.
    """
    signal.signal(signal.SIGINT, _leave_at_once)
    sys.excepthook = sys.unraisablehook = _leave_at_once
    atexit.register(_leave_at_once)
    deadline = threading.Timer(_UNWINDING_SECONDS, _leave_at_once)
    deadline.daemon = True
    deadline.start()
    sys.exit(INTERRUPTED)


def _skip_teardown(endings: list[SystemExit]) -> None:
    """Python would free each module, and each object of a large frame, one by one."""
    if endings and isinstance(status := endings[0].code or 0, int):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(status)


def main() -> None:
    signal.signal(signal.SIGINT, _unwind)
    for stream in (sys.stdout, sys.stderr):  # as in the lab's files, whatever the locale or code page
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    only_analyzes = len(sys.argv) > 1 and sys.argv[1] in ONLY_ANALYZING
    collect_rarely(short_lived=only_analyzes)
    endings: list[SystemExit] = []  # it keeps the command's variables alive
    if only_analyzes:
        atexit.register(_skip_teardown, endings)  # first, so that it runs last
    from barrierlab.cli.main import main as run_command

    try:
        run_command()
    except SystemExit as ending:
        endings.append(ending)
        raise
    finally:
        gc.freeze()  # else Python searches the whole heap for cycles on its way out


if __name__ == "__main__":
    main()
