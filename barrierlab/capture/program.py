"""Runs a program under the capture layer, and decides when it has recorded enough."""

import contextlib
import os
import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, Self

from barrierlab.capture.library import with_layer
from barrierlab.capture.log import Log
from barrierlab.capture.orders import Flag, Orders, packed
from barrierlab.capture.original import with_original
from barrierlab.capture.symbols import rebuilt_since, symbolized
from barrierlab.errors import BadInput
from barrierlab.files import write_atomically
from barrierlab.importers.capture import Capture
from barrierlab.machine.discovery import is_elevated, prefix
from barrierlab.path.model import Path

if sys.platform != "win32":
    import fcntl

Frames = tuple[int, int]  # the first and the last, counted from 1

# More frames than a swapchain has images show every hazard between frames. Large ones are cut to the least.
_USUAL_FRAMES, _LEAST_FRAMES, _USUAL_CALLS = 8, 3, 200_000
_LEAD = 3  # frames by which a command buffer may be recorded ahead of its submit
_PATIENCE = 10.0  # seconds of submits without a swapchain, after which a program is taken never to present
_HANDOVER = 2.0  # seconds in which the child of a launcher that has ended may still begin
_LOG_BYTES = 8 << 30
_NEVER = (1 << 64) - 1


def _is_running(process: int) -> bool:
    """Of a program's child, which is not ours to wait for. It is known on Linux alone."""
    with contextlib.suppress(OSError):
        return pathlib.Path(f"/proc/{process}/stat").read_bytes().rpartition(b") ")[2][:1] != b"Z"
    return False


class Program:
    """It starts at once. Call `poll` until that is true, then `path`. Closing leaves the program running.

    Without `frames`, it takes the first. With `on_request`, it takes those that follow a call of `request`.
    `orders` hold from its first call. With `Flag.STOP` among them, it records nothing. `options` go to
    `subprocess.Popen`.
    """

    def __init__(
        self,
        command: Sequence[str],
        frames: Frames | None = None,
        on_request: bool = False,
        environment: Mapping[str, str] = os.environ,
        orders: Orders = Orders(),  # noqa: B008
        **options: Any,
    ) -> None:
        self.command, self._last = tuple(command), frames and frames[1]
        self._first = None if on_request else frames[0] if frames else 1
        self._logs: dict[pathlib.Path, Log] = {}
        self._orders, self._serial, self._stopped = orders, 0, Flag.STOP in orders.flags
        self._submitting_since: float | None = None
        self._ended_at: float | None = None
        with contextlib.ExitStack() as stack:
            self.folder = pathlib.Path(tempfile.mkdtemp(prefix="barrierlab-")).absolute()
            stack.callback(shutil.rmtree, self.folder, ignore_errors=True)
            alive = stack.enter_context((self.folder / "alive").open("w"))  # the layer stops without it
            if sys.platform != "win32":
                fcntl.flock(alive, fcntl.LOCK_EX)
            self._order()
            with_capture = with_layer(environment, self.folder)
            try:
                self.process = subprocess.Popen(self.command, env=with_capture, **options)
            except OSError as error:
                raise BadInput(
                    f"Cannot run {error.filename or self.command[0]}: {error.strerror}."
                ) from error
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _order(self) -> None:
        draws_from = _NEVER if self._first is None else max(self._first - 1 - _LEAD, 0)
        flags = self._orders.flags | (Flag.STOP if self._stopped else 0)
        self._serial += 1
        write_atomically(
            self.folder / "orders", packed(self._orders._replace(flags=flags), self._serial, draws_from)
        )

    def give(self, orders: Orders) -> None:
        """The layer reads them at the program's next recording or submit."""
        self._orders = orders
        self._order()

    @property
    def log(self) -> Log | None:
        """That of the process that presents most, or else submits most."""
        working = (log for log in self._logs.values() if log.frame_ends)
        return max(working, key=lambda log: (len(log.presents), len(log.submits)), default=None)

    @property
    def frames_so_far(self) -> int:
        return len(self.log.frame_ends) if self.log else 0

    def request(self) -> None:
        """Takes the next frames."""
        self._first = self.frames_so_far + 1 + (_LEAD + 1 if self.log and self.log.presents else 0)
        self._order()

    @property
    def users(self) -> set[int]:
        """The processes that have used Vulkan under the layer."""
        return {int(file.stem) for file in self.folder.glob("[0-9]*.*")}

    def has_ended(self) -> bool:
        """With its children that use Vulkan."""
        if self.process.poll() is None:
            return False
        if any(map(_is_running, users := self.users)):
            return False
        self._ended_at = self._ended_at or time.monotonic()
        return bool(users or self.process.returncode) or time.monotonic() > self._ended_at + _HANDOVER

    def terminate(self, forcibly: bool = False) -> None:
        """With its children that use Vulkan. Their ids are checked, as a sandbox has ids of its own."""
        (self.process.kill if forcibly else self.process.terminate)()
        mark = b"BARRIERLAB_CAPTURE=" + os.fsencode(self.folder)
        for user in self.users - {self.process.pid}:
            with contextlib.suppress(OSError):
                variables = pathlib.Path(f"/proc/{user}/environ").read_bytes().split(b"\0")
                if sys.platform != "win32" and mark in variables:
                    os.kill(user, signal.SIGKILL if forcibly else signal.SIGTERM)

    def _wanted(self, log: Log) -> Frames:
        """The last frame may still lie ahead."""
        first, ends = self._first or 1, log.frame_ends
        if self._last:
            return first, self._last
        before = ends[first - 2] if 1 < first <= len(ends) + 1 else 0
        fitting = bisect_right(ends, before + _USUAL_CALLS)
        last = max(fitting + (fitting == len(ends)), first + _LEAST_FRAMES - 1)
        return first, min(last, first + _USUAL_FRAMES - 1) if log.presents else last

    def _has_enough(self, log: Log) -> bool:
        if self._first is None:
            return False
        if log.presents or log.has_swapchain:
            return bool(log.presents) and len(log.presents) >= self._wanted(log)[1]
        self._submitting_since = self._submitting_since or time.monotonic()
        if time.monotonic() < self._submitting_since + _PATIENCE:
            return False
        return len(log.submits) > (self._last or self._first + _USUAL_FRAMES)

    def poll(self) -> bool:
        """Whether the capture is done: the frames are recorded, or the program has ended."""
        has_ended = self.has_ended()
        self._follow()
        log = self.log
        is_full = sum(log.size for log in self._logs.values()) > _LOG_BYTES
        if not self._stopped and (has_ended or is_full or (log and self._has_enough(log))):
            self.stop()
        return self._stopped

    def _follow(self) -> None:
        for file in () if self._stopped else self.folder.glob("*.calls"):
            self._logs.setdefault(file, Log(file)).follow()

    def stop(self) -> None:
        """Ends the recording, but not the program."""
        self._follow()
        was_stopped, self._stopped = self._stopped, True
        if not was_stopped and self.folder.is_dir():
            self._order()

    @property
    def hint(self) -> str:
        """Why a program may have made no device under the layer, with a leading space."""
        if is_elevated():
            return " In an administrator's terminal, the loader ignores the lab's layer."
        drivers = sorted(prefix().glob("share/vulkan/icd.d/lvp_icd*.json"))
        lavapipe = (f" If it found no driver, set VK_ADD_DRIVER_FILES={file}." for file in drivers[:1])
        return " It must leave VK_INSTANCE_LAYERS as it is." + "".join(lavapipe)

    def path(self, bare: bool = False) -> Path:
        """The frames that were wanted, or as many as there are. A `bare` one serves only for analysis."""
        name, log = pathlib.PurePath(self.command[0]).name, self.log
        if log is None:
            did = "submitted no work" if self._logs else "made no Vulkan device through the loader"
            status = f", and ended with status {self.process.returncode}" * bool(self.process.returncode)
            raise BadInput(f"Nothing is captured: {name} {did}{status}.{'' if self._logs else self.hint}")
        (first, last), count = self._wanted(log), len(log.frame_ends)
        if self._first is None:
            raise BadInput(f"Nothing is captured: {name} ended before any frames were asked for.")
        if first > count:
            raise BadInput(f"Nothing is captured: {name} reached only frame {count}, and not frame {first}.")
        path = Capture(log.program or name, log).load(first, min(last, count))
        notes = []
        if not log.presents:
            notes.append("The program did not present, so each of its submits counts as a frame.")
        if self._last and count < last:
            notes.append(f"The program reached only frame {count}.")
        if others := sum(other is not log and bool(other.frame_ends) for other in self._logs.values()):
            lost = f"Of {others + 1} processes that submitted work, only the busiest is captured."
            path = path.but(left_out=(*path.left_out, lost))
        rebuilt = [] if bare else rebuilt_since(log.found_at, path.sites)
        notes += (
            f"{module} was written while the program ran, so its calls have no names." for module in rebuilt
        )
        path = path.but(approximated=(*path.approximated, *notes))
        if bare:
            return path
        return with_original(path.but(sites=symbolized(path.sites, rebuilt)), (first, min(last, count)))
