"""Runs a program frame by frame, and starts it again on the same resources."""

import itertools
import operator
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import vulkan
from vulkan import ffi

from barrierlab.errors import BadInput
from barrierlab.lowering.memo import Memo
from barrierlab.lowering.plumbing import READBACK
from barrierlab.lowering.program import Program
from barrierlab.lowering.recording import QUERIES
from barrierlab.lowering.values import Array, Call, Handle, Tag, within
from barrierlab.path.steps import MAIN_QUEUE
from barrierlab.runtime.gpu.api import DEVICE_LOST, TIMEOUT, VulkanError
from barrierlab.runtime.gpu.creation import Made
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.replay import Row, Table
from barrierlab.runtime.gpu.swapchain import Swapchains

_POLL = "vkGetEventStatus"
_POLL_SECONDS = 1e-5


class Measured(NamedTuple):
    frame: int
    record_ns: int
    ticks: list[int] | None  # by query; None where a queue has no timestamps


class _Copies(dict[object, Row]):
    """The rows of one tuple of arguments, by frame in flight and swapchain image."""

    def __init__(self, made: Call, objects: Made) -> None:
        handles = [value for value in within(made) if isinstance(value, Handle)]
        self.arguments = made.arguments  # kept alive, as its identity is a key
        self.per_frame = any(handle.per_frame for handle in handles)
        self.images = frozenset(handle.per_image for handle in handles) - {0}
        self.is_for_one_run = any(map(objects.is_for_one_run, handles))


class _Segment:
    """Calls that are replayed from one table, or one call that the lab makes itself."""

    def __init__(self, calls: Iterable[Call], copies: Callable[[Call], _Copies], by_step: bool) -> None:
        self.calls = tuple(calls)
        self.copies = [*map(copies, self.calls)]
        self.is_own = _is_own(self.calls[0])
        self.images = frozenset[int]().union(*(each.images for each in self.copies))
        self.is_for_one_run = any(each.is_for_one_run for each in self.copies)
        self.prepared: dict[object, Any] = {}
        steps = [made.step if by_step else None for made in self.calls]
        counts = [(step, len(list(same))) for step, same in itertools.groupby(steps)]
        firsts = itertools.accumulate((count for _, count in counts), initial=0)
        self.steps = [(step, first, count) for (step, count), first in zip(counts, firsts, strict=False)]


def _is_own(made: Call) -> bool:
    return (made.function.startswith("lab") and made.function != "labClock") or made.function == _POLL


def _picked(indices: Sequence[int], numbers: Collection[int]) -> tuple[int, ...]:
    """Of the indices of the swapchain images, those that some calls go by."""
    return tuple(index if n in numbers else 0 for n, index in enumerate(indices)) if numbers else (0,)


class Run:
    """`step` is the step being issued, in a run with labels. `measured` grows as timed frames finish."""

    def __init__(
        self, device: Device, program: Program, extras: Collection[Tag], images: Swapchains | None = None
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
        self._slot = self._animation = 0
        self._is_primed = self._is_used = False
        self._is_idle = True
        self._segments: dict[int, tuple[Sequence[Call], list[_Segment]]] = {}  # by the id of the calls
        self._rows: dict[int, _Copies] = {}  # by the id of the arguments
        self._rows_for_one_run: dict[int, _Copies] = {}
        self._pending: dict[int, tuple[int, int]] = {}
        self._has_ticks = all(self.queues[stamps.queue].timestamp_bits for stamps in program.stamps)
        self._ticks = ffi.new("uint64_t[]", 2 * sum(1 + len(stamps.steps) for stamps in program.stamps))
        self._reading: dict[int, Callable[[], int]] = {}
        device.trim()
        device.runs += 1

    @property
    def presents(self) -> bool:
        """Whether its swapchains are real."""
        return self.images is not None and self.images.are_real

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if not (isinstance(error, VulkanError) and error.result in (TIMEOUT, DEVICE_LOST)):
            self.close()

    def start(self, alive: Callable[[], None]) -> None:
        """Runs the setup. A run that has started before starts again. `alive` is called now and then."""
        self.prime(alive)
        self._is_primed, self._is_used = False, True
        self._execute(self.program.setup)

    def prime(self, alive: Callable[[], None]) -> None:
        """The part of `start` that no mask has a say in: making objects, and initial contents and layouts."""
        if self._is_primed:
            return
        self.rewind()
        program, path = self.program, self.program.path
        if program.refusal:
            raise BadInput(program.refusal)
        if self.images is None and program.swapchains:
            self.images = Swapchains.stand_ins(
                self._device, self.queues[MAIN_QUEUE].handle, program.swapchains
            )
        is_fresh = self.made is None
        has_swapchain = self.presents or bool(self.made and self.made.has_swapchain)
        objects = self.made = self.made or Made(self._device, self.queues, path.frames_in_flight)
        if self.images and (is_fresh or has_swapchain):
            objects.take_images(self.images.images, has_swapchain)
        for made in program.create:
            if is_fresh or (made.creates and objects.is_for_one_run(made.creates)):
                self.step = made.step
                objects.create(made)
                alive()
        for self._slot in reversed(range(path.frames_in_flight)):
            self._execute(program.prime)
        self._is_primed = True

    def rewind(self) -> None:
        """Ends the frames of a `restartable` program. A real swapchain may then be closed and replaced."""
        if not self._is_used:
            return
        assert self.made
        self.finish()
        self._is_used = False
        self.made.reset()
        if self.images:
            self.images.forget()
        self.frames = self._slot = 0
        self._forget_renewed()

    def edit(self, program: Program) -> None:
        """Takes the same program with other masks, for the next start. What the two share stays prepared."""
        old, self.program = self.program, program
        for was, now in ((old.setup, program.setup), (old.frame, program.frame)):
            if was is not now:
                self._segments.pop(id(was), None)
                for made in itertools.compress(was, map(operator.is_not, was, now)):
                    self._rows.pop(id(made.arguments), None)
                    self._rows_for_one_run.pop(id(made.arguments), None)

    def _forget_renewed(self) -> None:
        """Drops what was prepared with the handles of objects that are for one run."""
        for segment in (s for _, split in self._segments.values() for s in split if s.is_for_one_run):
            segment.prepared.clear()
        for copies in self._rows_for_one_run.values():
            copies.clear()

    def prepare(self) -> None:
        """Builds the frame's tables ahead of time, so that no timed frame pays for them."""
        slots, counts = range(self.program.path.frames_in_flight), self.images.counts if self.images else [1]
        for segment in (*self._split(self.program.recycle), *self._split(self.program.frame)):
            each = (range(count if n in segment.images else 1) for n, count in enumerate(counts))
            for slot, indices in itertools.product(slots, itertools.product(*each)):
                self._prepared(segment, slot, indices)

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
            if self.images:
                self.images.look_ahead()
            self._execute(program.poison)
        record_ns = self._execute(program.frame)
        if Tag.TIMING not in self._left_out:
            self._pending[self._slot] = self.frames, record_ns
        self.frames += 1

    def read_back(self) -> list[bytes]:
        """The bytes of each `readback` entry, once the last frame has finished."""
        assert self.made
        self._execute(self.program.readback)
        self._is_idle = not self.presents  # that ends with a wait
        memory = self.made.resources.mapped[self.made.get(READBACK, 0, 0)]
        for offset, size in (run for entry in self.program.hashed for run in entry.padded):
            memory[offset + 3 : offset + size : 4] = 0
        return [memory[entry.offset : entry.offset + entry.size].tobytes() for entry in self.program.hashed]

    def finish(self) -> None:
        """Waits for every frame."""
        self.step = None
        if not self._is_idle:
            (queue, *others), device = self.queues.values(), self._device
            is_plain = not others and not self.presents  # one queue's wait is far quicker
            device.api.call("vkQueueWaitIdle", queue.handle) if is_plain else device.wait_idle()
        self._is_idle = True
        for slot in sorted(self._pending, key=self._pending.__getitem__):
            self._collect(slot)

    def close(self) -> None:
        self._device.runs -= 1
        self._device.wait_idle()
        self._segments.clear()
        if self.made:
            self.made.close()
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
        self._forget_renewed()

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

    def _copies(self, made: Call) -> _Copies:
        if (found := self._rows.get(id(made.arguments))) is None:
            assert self.made
            found = self._rows[id(made.arguments)] = _Copies(made, self.made)
            if found.is_for_one_run:
                self._rows_for_one_run[id(made.arguments)] = found
        return found

    def _split(self, calls: Sequence[Call]) -> list[_Segment]:
        if id(calls) not in self._segments:
            left_out = None if self._has_ticks else "vkCmdWriteTimestamp2"
            wanted = (made for made in calls if made.tag not in self._left_out and made.function != left_out)
            groups = itertools.groupby(wanted, lambda made: _is_own(made) and object())
            by_step = Tag.LABEL not in self._left_out
            self._segments[id(calls)] = calls, [_Segment(each, self._copies, by_step) for _, each in groups]
        return self._segments[id(calls)][1]

    def _prepared(self, segment: _Segment, slot: int, indices: Sequence[int]) -> Any:
        key = slot, _picked(indices, segment.images)
        if key not in segment.prepared:
            assert self.made
            resolve = self.made.resolver(*key)
            if segment.is_own:
                segment.prepared[key] = {
                    name: tuple(map(resolve, value.items)) if isinstance(value, Array) else resolve(value)
                    for name, value in segment.calls[0].arguments
                }
            else:
                rows = []
                for made, copies in zip(segment.calls, segment.copies, strict=True):
                    own = slot * copies.per_frame, _picked(indices, copies.images)
                    rows.append(
                        copies.get(own) or copies.setdefault(own, Row(self._device.api, resolve, made))
                    )
                segment.prepared[key] = Table(segment.calls, rows, Memo(resolve).__getitem__)
        return segment.prepared[key]

    def _execute(self, calls: Sequence[Call]) -> int:
        record_ns, self._is_idle = 0, False
        for segment in self._split(calls):
            prepared = self._prepared(segment, self._slot, self.images.indices if self.images else ())
            if segment.is_own:
                self.step = segment.calls[0].step
                self._own(segment.calls[0].function, prepared)
            else:
                prepared.set_frame(self.frames, self._animation)
                for self.step, first, count in segment.steps:
                    record_ns += prepared.replay(first, count)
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
        if function == _POLL:
            while self._device.api.call(function, *given.values()) != vulkan.VK_EVENT_SET:
                time.sleep(_POLL_SECONDS)
            return
        assert self.images
        if function == "labAcquire":
            signals = given["semaphore"] or 0, given["binary"], given["fence"] or 0, given["wait"]
            self.made.rename_image(*self.images.acquire(given["number"], *signals))
        else:
            self.images.present(given["queue"], given["pWaitSemaphores"] or (), given["pNumbers"])
