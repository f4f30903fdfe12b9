"""GFXReconstruct captures: the JSON of `gfxrecon-convert`, old and current, and .gfxr files."""

import contextlib
import io
import pathlib
import tempfile
from collections.abc import Iterator
from functools import partial
from typing import IO, Self

from barrierlab.errors import BadInput
from barrierlab.importers.capture import gfxr
from barrierlab.importers.capture.draft import PastLimit
from barrierlab.importers.capture.frames import SUBMITS, Census, Frame, default_frames, numbered
from barrierlab.importers.capture.records import Broken, Record, handle_call, read_records
from barrierlab.importers.capture.replay import Replay
from barrierlab.importers.detect import GFXR_MAGIC
from barrierlab.importers.naming import printable
from barrierlab.path import edits
from barrierlab.path.model import Path
from barrierlab.progress import report

__all__ = ["STAND_IN_NOTICE", "Capture", "Frame", "default_frames", "open_capture"]

STAND_IN_NOTICE = "Stand-in shaders reproduce the synchronization, not the pixels or the timing."
_ABOUT = f"""\
Imported from a capture, in the order of submission. {STAND_IN_NOTICE}

The path does not follow itself: import several frames to see the hazards between them.
"""


class Capture:
    """Each method reads the capture anew, from its start. Use `open_capture` to make one."""

    def __init__(
        self, name: str, calls: pathlib.Path | str, scratch: tempfile.TemporaryDirectory[str] | None
    ) -> None:
        self._name, self._calls, self._scratch = name, calls, scratch
        self._progress = "", 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._scratch:
            self._scratch.cleanup()

    def _open(self) -> tuple[IO[str], int]:
        if isinstance(self._calls, str):
            return io.StringIO(self._calls), len(self._calls)
        return self._calls.open(encoding="utf-8", errors="replace"), self._calls.stat().st_size

    @contextlib.contextmanager
    def _reading(self, doing: str) -> Iterator[Iterator[tuple[int, Record]]]:
        whole = 0

        def reached(size: int, done: int) -> None:
            self._progress = doing, done, size
            report(*self._progress)

        def counted(stream: IO[str], size: int) -> Iterator[tuple[int, Record]]:
            nonlocal whole
            for frame, record in numbered(read_records(stream, partial(reached, size))):
                whole = max(whole, frame - 1 + (record.name == "vkQueuePresent"))
                yield frame, record

        try:
            stream, size = self._open()
            with stream:
                yield counted(stream, size)
        except OSError as error:
            raise BadInput(f"Cannot read {self._name}: {error.strerror}.") from error
        except Broken as broken:
            place = (
                f"{self._name}, line {broken.line} of its JSON"
                if self._scratch
                else f"{self._name}:{broken.line}"
            )
            before = (
                f" It is whole up to frame {whole}, which `barrierlab import --frames` can take."
                if whole
                else ""
            )
            raise BadInput(f"{place}: {broken}{before}") from None

    def frames(self) -> tuple[Frame, ...]:
        census, line = Census(), 1
        with self._reading("Finding the frames") as stream:
            for frame, record in stream:
                handle_call(partial(census.see, frame), record)
                line = record.line
            if not census.frames:
                raise Broken(line, "the capture ends here, before any work is submitted.")
        return census.frames

    def load(self, first: int, last: int) -> Path:
        """The frames from `first` to `last` as one stream. Reading stops at their end."""
        if not 1 <= first <= last:
            raise BadInput(f"{first}-{last} is no range of frames. They count from 1.")
        frames = f"frame {first}" if first == last else f"frames {first} to {last}"
        reached = 0
        folder = self._calls.resolve().parent if isinstance(self._calls, pathlib.Path) else None
        replay = Replay(folder, self._scratch is not None, lambda: report(*self._progress))
        with self._reading("Reading the frames") as stream:
            for frame, record in stream:
                if frame > last:
                    break
                try:
                    handle_call(partial(replay.see, is_chosen=frame >= first), record)
                except PastLimit as limit:
                    raise BadInput(
                        f"{self._name}:{record.line}: the limit of {limit} is passed in frame {frame}. "
                        "Choose fewer frames."
                    ) from None
                reached = frame if record.name in (*SUBMITS, "vkQueuePresent") else reached
                if frame == last and record.name == "vkQueuePresent":
                    break
        if reached < last:
            raise BadInput(
                f"{self._name} has {reached} frame{'s' * (reached != 1)}, so it has no frame {last}."
            )
        title = f"{printable(pathlib.PurePath(self._name).name)}, {frames}"
        try:
            return edits.without_unused(replay.path()).but(title=title, about=_ABOUT)
        except PastLimit as limit:
            raise BadInput(f"{self._name}: the limit of {limit} is passed. Choose fewer frames.") from None


def open_capture(source: pathlib.Path | str) -> Capture:
    """`source` is a file, or pasted text. A .gfxr is converted into a folder that `close` removes."""
    if isinstance(source, str):
        return Capture("paste", source, None)
    try:
        with source.open("rb") as stream:
            if stream.read(len(GFXR_MAGIC)) != GFXR_MAGIC:
                return Capture(str(source), source, None)
        with contextlib.ExitStack() as stack:
            scratch = tempfile.TemporaryDirectory(prefix="barrierlab-")
            stack.callback(scratch.cleanup)
            calls = gfxr.convert(source, pathlib.Path(scratch.name))
            stack.pop_all()
    except OSError as error:
        raise BadInput(f"Cannot read {source}: {error.strerror}.") from error
    return Capture(str(source), calls, scratch)
