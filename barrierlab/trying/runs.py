"""One run of a user's program under orders."""

import contextlib
import os
import pathlib
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

from barrierlab.capture.orders import Flag, Orders
from barrierlab.capture.program import Frames, Program
from barrierlab.trying.notes import Notes
from barrierlab.trying.validation import with_validation

_GRACE_SECONDS = 3
_HURRIED_SECONDS = 0.5  # after Ctrl+C, the lab itself has only two


class Run:
    """It starts at once, in a session of its own. Closing leaves it running, without the edits."""

    def __init__(
        self,
        command: Sequence[str],
        orders: Orders,
        frames: Frames | None = None,
        on_request: bool = False,
        environment: Mapping[str, str] = os.environ,
        **options: Any,
    ) -> None:
        self._flags, self.was_ended = Flag.EDITS | orders.flags & ~(Flag.ADDS | Flag.ALTERNATES), False
        with contextlib.ExitStack() as stack:
            if Flag.CHECKS in orders.flags:
                folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="barrierlab-"))
                environment = with_validation(environment, pathlib.Path(folder).absolute())
            orders = orders._replace(flags=orders.flags | Flag.EDITS)
            self.program = stack.enter_context(
                Program(command, frames, on_request, environment, orders, start_new_session=True, **options)
            )
            self.notes = Notes(self.program.folder)
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        try:
            self.end(_HURRIED_SECONDS if error else _GRACE_SECONDS)
        finally:
            self.close()

    def give(self, orders: Orders) -> None:
        """The run keeps what it began with: whether it is checked, timed or serialized."""
        self.program.give(orders._replace(flags=orders.flags | self._flags))

    def poll(self) -> bool:
        """Reads what is new, and says whether the program has ended."""
        has_ended = self.program.has_ended()
        self.notes.follow()
        return has_ended

    @property
    def status(self) -> int | None:
        """None while it runs, and if the lab ended it."""
        return None if self.was_ended else self.program.process.poll()

    def _signal(self, forcibly: bool) -> None:
        if sys.platform == "win32":
            subprocess.run(
                ["taskkill", "/T", "/F", "/PID", str(self.program.process.pid)], capture_output=True
            )
            return
        session = self.program.process.pid
        groups = {session}
        for user in self.program.users:  # a launcher such as `timeout` makes a group of its own
            with contextlib.suppress(OSError):
                groups |= {os.getpgid(user)} if os.getsid(user) == session else set()
        for group in groups:
            with contextlib.suppress(OSError):
                os.killpg(group, signal.SIGKILL if forcibly else signal.SIGTERM)

    def end(self, grace: float = _GRACE_SECONDS) -> None:
        """Ends the program with its children. What it says while it goes down is not heard."""
        if self.was_ended or self.poll():
            return
        self.program.stop()
        self.was_ended, deadline = True, time.monotonic() + grace
        try:
            self._signal(forcibly=False)
            while not self.program.has_ended() and time.monotonic() < deadline:
                time.sleep(0.01)
        finally:
            if not self.program.has_ended():
                self._signal(forcibly=True)
        self.program.process.wait()
