"""Reads what the layer tells of a program while it follows edits. layer/orders.h has the form of a note."""

import pathlib
from collections import deque
from dataclasses import dataclass, field, replace
from enum import IntFlag
from typing import NamedTuple

from barrierlab.path.call_sites import CallSite
from barrierlab.runtime.worker.messages import Message

_KEPT_BATCHES = 200_000
_ERROR, _PERFORMANCE, _CPU = 0x1000, 0x4, 4


class Variant(IntFlag):
    """How the command buffers of a batch were recorded."""

    WITHOUT = 1
    WITH = 2


class Device(NamedTuple):
    name: str
    is_software: bool
    is_proven: bool  # a known hazard was reported on it, and its clean twin was not
    below: str  # the library that stands next below the layer


@dataclass(slots=True)
class Batch:
    presents: int  # before it
    edition: int  # of the oldest orders that it was recorded under
    variant: Variant
    is_reused: bool  # it has a command buffer that was submitted before
    shape: int
    is_timed: bool
    microseconds: float | None = None


@dataclass
class Process:
    batches: deque[Batch] = field(default_factory=lambda: deque(maxlen=_KEPT_BATCHES))
    pending: dict[int, Batch] = field(default_factory=dict)  # those that await their time
    presents: int = 0
    submitted: int = 0
    read: int = 0  # bytes of its file


class Notes:
    def __init__(self, folder: pathlib.Path) -> None:
        self._folder = folder
        self._processes: dict[pathlib.Path, Process] = {}
        self.devices: list[Device] = []
        self.applied: set[tuple[int, int]] = set()  # editions and keys
        self.messages: dict[tuple[int, str], Message] = {}  # by edition and id, each with its first text
        self.last_heard: dict[tuple[int, str], int] = {}  # the count of batches at each one's latest
        self.sites: dict[
            int, tuple[str, dict[int, CallSite]]
        ] = {}  # that got full barriers: command and stack
        self.outwaited = False  # with full barriers, the host gave up waiting for a submit

    @property
    def busiest(self) -> Process:
        return max(self._processes.values(), key=lambda one: (one.presents, one.submitted), default=Process())

    def follow(self) -> None:
        for file in self._folder.glob("*.notes"):
            process = self._processes.setdefault(file, Process())
            with file.open("rb") as stream:
                stream.seek(process.read)
                whole, _, _ = (data := stream.read()).rpartition(b"\0")
            process.read += data.rfind(b"\0") + 1
            for note in whole.decode(errors="replace").split("\0"):
                self._take(process, note.split("\t", 5))

    def _take(self, process: Process, fields: list[str]) -> None:
        match fields:
            case ["present"]:
                process.presents += 1
            case ["batch", number, edition, variant, is_reused, rest]:
                shape, is_timed = map(int, rest.split())
                batch = Batch(
                    process.presents,
                    int(edition),
                    Variant(int(variant)),
                    is_reused == "1",
                    shape,
                    bool(is_timed),
                )
                process.batches.append(batch)
                process.submitted += 1
                if is_timed:
                    process.pending[int(number)] = batch
            case ["time", number, nanoseconds] if int(number) in process.pending:
                process.pending.pop(int(number)).microseconds = int(nanoseconds) / 1000
            case ["applied", edition, key]:
                self.applied.add((int(edition), int(key)))
            case ["message", edition, severity, types, id, text]:
                kind = (
                    "error"
                    if int(severity) & _ERROR
                    else "performance"
                    if int(types) & _PERFORMANCE
                    else "warning"
                )
                known = self.messages.get((int(edition), id)) or Message(id, 0, kind, None, None, None, text)
                self.messages[int(edition), id] = replace(known, count=known.count + 1)
                self.last_heard[int(edition), id] = process.submitted
            case ["device", is_proven, kind, name, below, *_]:
                self.devices.append(Device(name, int(kind) == _CPU, is_proven == "1", below))
            case ["site", key, command]:
                self.sites.setdefault(int(key), (command, {}))
            case ["frame", key, depth, offset, module, *_]:
                frames = self.sites[int(key)][1]
                frames.setdefault(int(depth), CallSite(module=module or None, offset=int(offset)))
            case ["outwaited"]:
                self.outwaited = True
