"""Shows on a terminal how far long work is."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from barrierlab.progress import reporting_to

_DELAY_SECONDS, _REDRAW_SECONDS = 0.5, 0.2


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line on standard error, which is erased at the end. Quick work, and work in a pipe, shows none.

    A thread draws it, so that the seconds count on through work that reports nothing.
    """
    if not sys.stderr.isatty():
        yield
        return
    state, began, over = ("Reading", 0, 0), time.monotonic(), threading.Event()

    def note(what: str, done: int, total: int) -> None:
        nonlocal state
        state = what, done, total

    def draw() -> None:
        if over.wait(_DELAY_SECONDS):
            return
        line = ""  # spaces erase it, as Windows's older console prints escape codes as they are
        while not over.is_set():
            what, done, total = state
            share = f": {done / total:.0%}" if total else ""
            line = f"{what}{share} ({time.monotonic() - began:.0f} s)".ljust(len(line))
            click.echo(f"\r{line}", nl=False, err=True)
            over.wait(_REDRAW_SECONDS)
        click.echo(f"\r{' ' * len(line)}\r", nl=False, err=True)

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        with reporting_to(note):
            yield
    finally:
        over.set()
        drawer.join()
