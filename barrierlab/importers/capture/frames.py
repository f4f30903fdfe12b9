"""Where a capture's frames end, and how much is in each."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from barrierlab.importers.capture import records
from barrierlab.importers.capture.records import Json, Record, each, number

SUBMITS = ("vkQueueSubmit", "vkQueueSubmit2")
_DEFAULT_FRAMES = 8
_DEFAULT_COMMANDS = 20_000


class Frame(NamedTuple):
    number: int  # from 1, whatever the program's own count was
    submits: int
    draws: int
    dispatches: int
    barriers: int
    presents: bool


def numbered(stream: Iterable[Record]) -> Iterator[tuple[int, Record]]:
    """Each record with its frame's number, which is 0 for the calls that rebuild a trimmed capture's state.

    A frame ends with a present, or with a frame marker that follows a submit.
    """
    frame, rebuilding, has_work = 1, False, False
    for record in stream:
        name = record.name
        rebuilding = name == records.STATE_BEGIN or (rebuilding and name != records.STATE_END)
        yield 0 if rebuilding else frame, record
        if not rebuilding:
            has_work = has_work or name in SUBMITS
            if name == "vkQueuePresent" or (name == records.FRAME_END and has_work):
                frame, has_work = frame + 1, False


def command_buffers(batch: Json) -> list[int]:
    if "pCommandBufferInfos" in batch:
        return [number(info["commandBuffer"]) for info in each(batch["pCommandBufferInfos"])]
    return [number(handle) for handle in each(batch.get("pCommandBuffers"))]


def _counted_as(name: str) -> str | None:
    if name.startswith("vkCmdDraw"):
        return "draws"
    if name.startswith(("vkCmdDispatch", "vkCmdTraceRays")):
        return "dispatches"
    return "barriers" if name.startswith(("vkCmdPipelineBarrier", "vkCmdWaitEvents")) else None


class Census:
    """Counts the commands that each frame submits, whenever they were recorded."""

    def __init__(self) -> None:
        self._recorded: dict[int, Counter[str]] = {}
        self._frames: list[Frame] = []
        self._current: Counter[str] = Counter()

    def see(self, frame: int, record: Record) -> None:
        name, args = record.name, record.args
        if frame > len(self._frames) + 1:
            self._frames.append(self._frame())
            self._current = Counter()
        if name == "vkBeginCommandBuffer":
            self._recorded[number(args["commandBuffer"])] = Counter()
        elif name == "vkFreeCommandBuffers":
            for handle in command_buffers(args):
                self._recorded.pop(handle, None)
        elif name == "vkCmdExecuteCommands":
            self._add(self._recorded.get(number(args["commandBuffer"]), Counter()), args)
        elif kind := _counted_as(name):
            self._recorded.setdefault(number(args["commandBuffer"]), Counter())[kind] += 1
        elif frame and name in SUBMITS:
            self._current["submits"] += 1
            for batch in each(args["pSubmits"]):
                self._add(self._current, batch)
        elif frame and name == "vkQueuePresent":
            self._current["presents"] += 1

    def _add(self, total: Counter[str], batch: Json) -> None:
        for handle in command_buffers(batch):
            total.update(dict(self._recorded.get(handle, {})))

    def _frame(self) -> Frame:
        c = self._current
        return Frame(
            len(self._frames) + 1,
            c["submits"],
            c["draws"],
            c["dispatches"],
            c["barriers"],
            bool(c["presents"]),
        )

    @property
    def frames(self) -> tuple[Frame, ...]:
        """What follows the last present is a frame only if it submits something."""
        return (
            (*self._frames, self._frame())
            if self._current["submits"] or self._current["presents"]
            else tuple(self._frames)
        )


def default_frames(frames: Sequence[Frame]) -> tuple[int, int]:
    """The first frames, as many as are quick to work with. Several show the hazards between frames too."""
    last = commands = 0
    for frame in frames[:_DEFAULT_FRAMES]:
        commands += frame.submits + frame.draws + frame.dispatches + frame.barriers
        if last and commands > _DEFAULT_COMMANDS:
            break
        last = frame.number
    return 1, last
