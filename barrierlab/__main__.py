"""The program's entry point. It takes over Ctrl+C before anything slow is imported."""

import os
import signal
import sys
from typing import NoReturn

from barrierlab.errors import INTERRUPTED


def _leave_at_once(*_: object) -> NoReturn:
    os._exit(INTERRUPTED)


def _unwind(*_: object) -> NoReturn:
    """Exits through `finally` blocks, so that workers end and drafts are removed.

    A finalizer may swallow the exception, and an extension module's import may turn it into another. Those
    end in the hooks. A second Ctrl+C waits for nothing.
    """
    signal.signal(signal.SIGINT, _leave_at_once)
    sys.excepthook = sys.unraisablehook = _leave_at_once
    sys.exit(INTERRUPTED)


def main() -> None:
    signal.signal(signal.SIGINT, _unwind)
    from barrierlab.cli.main import main as run_command

    run_command()


if __name__ == "__main__":
    main()
