"""Captures of a program's calls. Each tool has a reader of `records`, of which `replay` makes a path."""

import contextlib
import pathlib
import tempfile
from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Self

from barrierlab.errors import BadInput
from barrierlab.importers import detect
from barrierlab.importers.capture.draft import PastLimit
from barrierlab.importers.capture.frames import SUBMITS, Census, Frame, default_frames, numbered
from barrierlab.importers.capture.gfxr import Binary
from barrierlab.importers.capture.gfxr_json import JsonReader
from barrierlab.importers.capture.records import Broken, Reader, Record, handle_call
from barrierlab.importers.capture.renderdoc import RenderDocReader, converted
from barrierlab.importers.capture.replay import Replay
from barrierlab.importers.naming import printable
from barrierlab.path import edits
from barrierlab.path.model import Path
from barrierlab.progress import report

__all__ = ["STAND_IN_NOTICE", "Capture", "Frame", "default_frames", "open_capture"]

STAND_IN_NOTICE = "Stand-in shaders reproduce the synchronization, not the pixels or the timing."
_ABOUT = f"""\
Imported from a capture, in the order of submission. {STAND_IN_NOTICE}

The path does not repeat: import several frames to see the hazards between them.
"""


class Capture:
    """Each method reads the capture anew, from its start. Use `open_capture` to make one."""

    def __init__(self, name: str, reader: Reader, close: Callable[[], None] = lambda: None) -> None:
        self._name, self._reader, self.close = name, reader, close
        self._progress = "", 0, 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _reading(self, doing: str) -> Iterator[Iterator[tuple[int, Record]]]:
        whole = 0

        def reached(done: int, size: int) -> None:
            self._progress = doing, done, size
            report(*self._progress)

        def counted() -> Generator[tuple[int, Record], None, None]:
            nonlocal whole
            for frame, record in numbered(self._reader.records(reached)):
                whole = max(whole, frame - 1 + (record.name == "vkQueuePresent"))
                yield frame, record

        try:
            with contextlib.closing(counted()) as stream:
                yield stream
        except OSError as error:
            raise BadInput(f"Cannot read {self._name}: {error.strerror}.") from error
        except Broken as broken:
            before = (
                f" It is complete up to frame {whole}, which `barrierlab import --frames` can take."
                if whole
                else ""
            )
            raise BadInput(f"{self._reader.place(broken.line)}: {broken}{before}") from None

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
            raise BadInput(f"{first}-{last} is not a range of frames. They count from 1.")
        frames = f"frame {first}" if first == last else f"frames {first} to {last}"
        reached = 0
        replay = Replay(lambda: report(*self._progress))
        with self._reading("Reading the frames") as stream:
            for frame, record in stream:
                if frame > last:
                    break
                try:
                    handle_call(partial(replay.see, is_chosen=frame >= first), record)
                except PastLimit as limit:
                    raise BadInput(
                        f"{self._reader.place(record.line)}: the limit of {limit} is exceeded in frame "
                        f"{frame}. Choose fewer frames."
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
            raise BadInput(f"{self._name}: the limit of {limit} is exceeded. Choose fewer frames.") from None


def _reader(file: pathlib.Path, scratch: Callable[[], pathlib.Path]) -> Reader:
    name = str(file)
    with file.open("rb") as stream:
        head = stream.read(256)
    if head.startswith(detect.GFXR_MAGIC):
        binary = Binary(file, scratch())
        return JsonReader(name, binary.converted(), binary)
    if head.startswith(detect.RDC_MAGIC):
        return RenderDocReader(name, converted(file, scratch()))
    if detect.RENDERDOC_XML.match(head.decode(errors="replace")):
        return RenderDocReader(name, file)
    return JsonReader(name, file)


def open_capture(source: pathlib.Path | str) -> Capture:
    """`source` is a file, or pasted text. A binary file is converted into a folder that `close` removes."""
    if isinstance(source, str):
        is_xml = detect.RENDERDOC_XML.match(source)
        return Capture("paste", RenderDocReader("paste", source) if is_xml else JsonReader("paste", source))
    with contextlib.ExitStack() as stack:

        def scratch() -> pathlib.Path:
            return pathlib.Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="barrierlab-")))

        try:
            return Capture(str(source), _reader(source, scratch), stack.pop_all().close)
        except OSError as error:
            raise BadInput(f"Cannot read {source}: {error.strerror}.") from error
