"""One run of a program, from fresh resources."""

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import vulkan
from vulkan import ffi

from barrierlab.errors import BadInput
from barrierlab.lowering.plumbing import READBACK
from barrierlab.lowering.program import Program
from barrierlab.lowering.recording import QUERIES
from barrierlab.lowering.values import Array, Call, Handle, Tag, copies
from barrierlab.path.steps import MAIN_QUEUE
from barrierlab.runtime.gpu.api import DEVICE_LOST, TIMEOUT, VulkanError
from barrierlab.runtime.gpu.arena import Arena
from barrierlab.runtime.gpu.creation import Made
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.replay import Table
from barrierlab.runtime.gpu.swapchain import Images, StandIn


class Measured(NamedTuple):
    frame: int
    record_ns: int
    ticks: list[int] | None  # by query; None where a queue has no timestamps


class _Segment:
    """Calls that are replayed in one go, or one call that the lab makes itself."""

    def __init__(self, calls: Iterable[Call]) -> None:
        self.calls = tuple(calls)
        self.step = self.calls[0].step
        self.is_own = _is_own(self.calls[0])
        per_frame, per_image = zip(*map(copies, self.calls), strict=True)
        self.per_frame, self.per_image = any(per_frame), any(per_image)
        self.prepared: dict[tuple[int, int], Any] = {}


def _is_own(made: Call) -> bool:
    return made.function.startswith("lab") and made.function != "labClock"


class Run:
    """`step` is the step being issued, in a run with labels. `measured` grows as timed frames finish."""

    def __init__(
        self, device: Device, program: Program, extras: Collection[Tag], images: Images | None = None
    ) -> None:
        """`extras` may hold LABEL and TIMING. The run owns `images`; without them it makes stand-ins."""
        self.program, self.images = program, images
        self.queues = device.queues(program.path)
        self.step: int | None = None
        self.frames = 0
        self.measured: list[Measured] = []
        self.made: Made | None = None
        self._device = device
        self._left_out = {Tag.LABEL, Tag.TIMING} - set(extras)
        self._slot = self._image = self._animation = 0
        self._segments: dict[int, list[_Segment]] = {}
        self._pending: dict[int, tuple[int, int]] = {}
        self._has_ticks = all(self.queues[stamps.queue].timestamp_bits for stamps in program.stamps)
        self._ticks = ffi.new("uint64_t[]", 2 * sum(1 + len(stamps.steps) for stamps in program.stamps))
        self._reading: dict[int, Callable[[], int]] = {}
        device.trim()
        device.runs += 1

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not (isinstance(error, VulkanError) and error.result in (TIMEOUT, DEVICE_LOST)):
            self.close()

    def start(self, alive: Callable[[], None]) -> None:
        """`alive` is called now and then."""
        program, path = self.program, self.program.path
        if program.refusal:
            raise BadInput(program.refusal)
        if self.images is None and program.swapchain_usage is not None:
            shape = program.stand_in_images, path.swapchain_extent, program.swapchain_usage
            self.images = StandIn(self._device, self.queues[MAIN_QUEUE].handle, *shape)
        self.made = Made(
            self._device, self.queues, path.frames_in_flight, self.images.images if self.images else []
        )
        for made in program.create:
            self.step = made.step
            self.made.create(made)
            alive()
        for self._slot in reversed(range(path.frames_in_flight)):
            self._execute(program.prime)
        self._execute(program.setup)

    def prepare(self) -> None:
        """Builds the frame's tables ahead of time, so that no timed frame pays for them."""
        slots, images = (
            range(self.program.path.frames_in_flight),
            range(len(self.images.images) if self.images else 1),
        )
        for segment in (*self._split(self.program.recycle), *self._split(self.program.frame)):
            for slot, image in itertools.product(slots, images):
                self._prepared(segment, slot, image)

    def frame(self, animation: int = 0, poison: bool = False) -> None:
        program, in_flight = self.program, self.program.path.frames_in_flight
        self._slot, self._animation = self.frames % in_flight, animation
        if self.frames == in_flight:
            self._execute(program.retire)
        if self.frames >= in_flight:
            self._execute(program.recycle)
            self._collect(self._slot)
            if Tag.LABEL not in self._left_out:
                self._renew_events()
        if poison:
            self._image = self.images.next if isinstance(self.images, StandIn) else self._image
            self._execute(program.poison)
        record_ns = self._execute(program.frame)
        if Tag.TIMING not in self._left_out:
            self._pending[self._slot] = self.frames, record_ns
        self.frames += 1

    def read_back(self) -> list[bytes]:
        """The bytes of each `readback` entry, once the last frame has finished."""
        assert self.made
        self._execute(self.program.readback)
        memory = self.made.resources.mapped[self.made.get(READBACK, 0, 0)]
        for offset, size in (run for entry in self.program.hashed for run in entry.padded):
            memory[offset + 3 : offset + size : 4] = 0
        return [memory[entry.offset : entry.offset + entry.size].tobytes() for entry in self.program.hashed]

    def finish(self) -> None:
        """Waits for every frame."""
        self.step = None
        self._device.wait_idle()
        for slot in sorted(self._pending, key=self._pending.__getitem__):
            self._collect(slot)

    def close(self) -> None:
        self._device.runs -= 1
        self._device.wait_idle()
        self._segments.clear()
        if self.made:
            self.made.resources.close()
        if self.images:
            self.images.close()

    def _renew_events(self) -> None:
        """Syncval before 1.4.357 does not see the host reset an event, and would raise false alarms."""
        assert self.made
        events = [made.arguments[-1][1] for made in self.program.recycle if made.function == "vkResetEvent"]
        if not events:
            return
        for event in events:
            assert isinstance(event, Handle)
            self.made.renew_event(event, self._slot)
        for segment in (*self._split(self.program.recycle), *self._split(self.program.frame)):
            if any("Event" in made.function for made in segment.calls):
                segment.prepared.clear()

    def _collect(self, slot: int) -> None:
        if slot not in self._pending:
            return
        ticks, device = self._ticks, self._device
        if self._has_ticks and len(ticks):
            if slot not in self._reading:
                assert self.made
                where = self.made.get(QUERIES, slot, 0), 0, len(ticks), 8 * len(ticks), ticks, 8
                flags = vulkan.VK_QUERY_RESULT_64_BIT | vulkan.VK_QUERY_RESULT_WAIT_BIT
                self._reading[slot] = device.api.prepare(
                    "vkGetQueryPoolResults", device.handle, *where, flags
                )
            self._reading[slot]()
        self.measured.append(Measured(*self._pending.pop(slot), list(ticks) if self._has_ticks else None))

    def _split(self, calls: Sequence[Call]) -> list[_Segment]:
        def is_wanted(made: Call) -> bool:
            return made.tag not in self._left_out and (
                self._has_ticks or made.function != "vkCmdWriteTimestamp2"
            )

        def group(made: Call) -> object:
            return object() if _is_own(made) else None if Tag.LABEL in self._left_out else made.step

        if id(calls) not in self._segments:
            groups = itertools.groupby(filter(is_wanted, calls), group)
            self._segments[id(calls)] = [_Segment(members) for _, members in groups]
        return self._segments[id(calls)]

    def _prepared(self, segment: _Segment, slot: int, image: int) -> Any:
        key = slot * segment.per_frame, image * segment.per_image
        if key not in segment.prepared:
            assert self.made
            resolve = self.made.resolver(*key)
            segment.prepared[key] = (
                {
                    name: tuple(map(resolve, value.items)) if isinstance(value, Array) else resolve(value)
                    for name, value in segment.calls[0].arguments
                }
                if segment.is_own
                else Table(self._device.api, Arena(resolve), segment.calls)
            )
        return segment.prepared[key]

    def _execute(self, calls: Sequence[Call]) -> int:
        record_ns = 0
        for segment in self._split(calls):
            self.step = segment.step
            prepared = self._prepared(segment, self._slot, self._image)
            if segment.is_own:
                self._own(segment.calls[0].function, prepared)
            else:
                prepared.arena.set_frame(self.frames, self._animation)
                record_ns += prepared.replay()
        return record_ns

    def _own(self, function: str, given: dict[str, Any]) -> None:
        assert self.made
        if function in ("labHostRead", "labHostWrite"):
            memory = self.made.resources.mapped[given["buffer"]][given["offset"] :][: given["size"]]
            if function == "labHostRead":
                memory.tobytes()
            else:
                memory[:] = np.full(-(-len(memory) // 4), given["word"], "<u4").view(np.uint8)[: len(memory)]
            return
        assert self.images
        if function == "labAcquire":
            self._image = self.images.acquire(given["semaphore"] or 0, given["binary"], given["wait"])
        else:
            self.images.present(given["queue"], given["pWaitSemaphores"] or (), self._image)
