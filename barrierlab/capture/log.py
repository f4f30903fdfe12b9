"""Reads the log that the capture layer writes for one process, while it grows and afterwards."""

import json
import pathlib
import re
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

from barrierlab.capture.library import NAME
from barrierlab.importers.capture import records
from barrierlab.importers.capture.frames import SUBMITS
from barrierlab.importers.capture.records import Broken, Progress, Record, ReturnAddress, plain

_MARKS = re.compile(rb'^\["vk(QueuePresent|QueueSubmit|CreateSwapchain)', re.MULTILINE)
_CHUNK = 4 << 20


def _bytes_in(table: dict[str, Any]) -> Any:
    return partial(bytes.fromhex, table["hex"]) if "hex" in table else table


_decode, _decode_with_bytes = json.JSONDecoder().decode, json.JSONDecoder(object_hook=_bytes_in).decode


class Log:
    """A frame ends with a present. In a log that has none, each submit is one."""

    def __init__(self, file: pathlib.Path) -> None:
        self.file, self.process = file, int(file.stem)
        self.found_at = time.time()
        self.size = self.calls = 0  # of the whole lines that `follow` has seen
        self.has_swapchain = False
        self.presents: list[int] = []  # the count of calls at each
        self.submits: list[int] = []

    def follow(self) -> None:
        with self.file.open("rb") as stream:
            stream.seek(self.size)
            while lines := stream.readlines(_CHUNK):
                chunk, counted = b"".join(lines[: None if lines[-1].endswith(b"\n") else -1]), 0
                for mark in _MARKS.finditer(chunk):
                    self.calls, counted = self.calls + chunk.count(b"\n", counted, mark.start()), mark.start()
                    if mark[1] == b"CreateSwapchain":
                        self.has_swapchain = True
                    else:
                        (self.presents if mark[1] == b"QueuePresent" else self.submits).append(self.calls)
                self.calls, self.size = self.calls + chunk.count(b"\n", counted), self.size + len(chunk)
                if not lines[-1].endswith(b"\n"):
                    return

    @property
    def frame_ends(self) -> list[int]:
        """The count of calls at the end of each frame. Submits after the last present are a frame too."""
        if not self.presents:
            return self.submits
        return self.presents + [last for last in self.submits[-1:] if last > self.presents[-1]]

    @property
    def program(self) -> str:
        """The process's own name, which a launcher's differs from. It stands in the first line."""
        with self.file.open(encoding="utf-8", errors="replace") as stream:
            return pathlib.PurePath(_decode(stream.readline())[1] or "").name

    def place(self, line: int) -> str:
        return f"Call {line:,} of process {self.process}"

    def records(self, reached: Progress) -> Iterator[Record]:
        stacks: dict[int, tuple[ReturnAddress, ...]] = {0: ()}
        done, cuts, has_submitted = 0, not self.presents, False
        with self.file.open("rb") as stream:
            for line, data in zip(range(1, self.calls + 1), stream, strict=False):
                done += len(data)
                if line % 4096 == 0:
                    reached(done, self.size)
                text = data.decode(errors="replace")
                try:
                    name, args, *rest = _decode_with_bytes(text) if '{"hex":' in text else _decode(text)
                except ValueError as error:
                    raise Broken(line, f"{NAME} wrote what cannot be read: {error}.") from None
                if name == "stack":
                    stacks[rest[0]] = tuple(map(ReturnAddress, args[::2], args[1::2]))
                elif name == "unknown":
                    yield _unknown(args, line)
                elif name != "program":
                    name = plain(name)
                    if cuts and name in SUBMITS:
                        yield from [Record(records.FRAME_END, {}, line)] * has_submitted
                        has_submitted = True
                    yield Record(name, args, line, rest[0], stacks.get(rest[1], ()), rest[2])
                    if name == "vkBeginCommandBuffer" and "thin" in args:
                        yield Record("vkCmdRecordedBeforeTheCapture", args, line)


def _unknown(command: str, line: int) -> Record:
    text = f"The program has {command}, which the capture layer does not know. Any calls of it are missing."
    does_work = command.startswith(("vkCmd", "vkQueue"))
    return Record(records.LEFT_OUT if does_work else records.NOTE, {"text": text}, line)
