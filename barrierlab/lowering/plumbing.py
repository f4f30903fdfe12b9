"""Lowers the lab's own work around frames: initial contents, poison and readback.

Each stands between full barriers. Where those cannot order it, across queues or against the host, the host
waits too. That is done no more than needed: on a GPU a wait takes longer than a small frame.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import lcm

from barrierlab.analysis.validity.final_state import RangeState
from barrierlab.lowering import contents, swapchains, transfers
from barrierlab.lowering.barriers import FULL_BARRIER, dependency_info, memory_barrier
from barrierlab.lowering.guards import Guards
from barrierlab.lowering.host import IDLE, submit2
from barrierlab.lowering.images import has_all_slices
from barrierlab.lowering.objects import BUFFER_TRANSFER, Objects, Purpose, queue_handle
from barrierlab.lowering.recording import BEGIN, END, END_LABEL, begin_label, reset_pool
from barrierlab.lowering.values import Call, Handle, Struct, Tag, call, command
from barrierlab.path.features import features
from barrierlab.path.memory import (
    BufferRange,
    ImageRange,
    Region,
    byte_size,
    image_of,
    image_range,
    overlap,
    packed,
    region,
)
from barrierlab.path.model import Image, Path
from barrierlab.path.parts import FULL, Ref
from barrierlab.path.steps import MAIN_QUEUE
from barrierlab.spec.enums import Aspect
from barrierlab.spec.formats import can_clear, is_color, texel_bytes
from barrierlab.spec.tables import Layout

PLUMBING_LABEL = "barrierlab plumbing"
READBACK = Handle("VkBuffer", "readback")
_PATTERN = Handle("VkBuffer", "pattern")
_POISON = Handle("VkBuffer", "poison")
_UNREACHABLE = (Layout.UNDEFINED, Layout.PREINITIALIZED)  # no barrier leads into these

Job = Iterable[Call]  # recorded only when it is iterated


@dataclass(frozen=True)
class Hashed:
    """Where one `readback` entry lies in the readback buffer."""

    part: Region
    offset: int
    size: int
    # Runs of D24 texels, as (offset, size). A copy leaves their top byte undefined, so it is zeroed first.
    padded: tuple[tuple[int, int], ...] = ()


def _clipped(part: Region, to: Region) -> Region:
    if isinstance(part, BufferRange):
        assert isinstance(to, BufferRange)
        offset = max(part.offset, to.offset)
        return BufferRange(part.name, offset, min(part.end, to.end) - offset)
    assert isinstance(to, ImageRange)
    mip, layer = max(part.mip, to.mip), max(part.layer, to.layer)
    mips = min(part.mip + part.mips, to.mip + to.mips) - mip
    layers = min(part.layer + part.layers, to.layer + to.layers) - layer
    return ImageRange(part.name, part.aspects & to.aspects, mip, mips, layer, layers, part.box)


def _clear_value(
    path: Path, part: ImageRange, color: tuple[float, ...], depth: float, stencil: int
) -> Struct:
    if part.aspects == Aspect.COLOR:
        return transfers.color_value(image_of(path, part.name).format, color, contents.POISON_WORD)
    return transfers.depth_value(depth, stencil)


def _takes_bytes(image: Image) -> bool:
    """Whether a copy can give it any bytes, on any queue."""
    return is_color(image.format) and image.samples == 1


def _aligned(path: Path, part: Region, offset: int) -> int:
    """The next offset in a buffer at which a copy of `part` can start."""
    unit = (
        16
        if isinstance(part, BufferRange)
        else lcm(16, texel_bytes(image_of(path, part.name).format, part.aspects))
    )
    return -(-offset // unit) * unit


class Plumbing:
    def __init__(self, objects: Objects, first_queues: dict[str, str], guards: Guards) -> None:
        """`first_queues` holds each used resource's first queue, whose family then owns it."""
        self._objects, self._path = objects, objects.path
        self._first_queues = first_queues
        self._guards = guards
        self._poison_size = 0

    def _queue(self, part: Region, owner: str | None, clears: bool) -> str:
        """The owner's, unless that queue cannot do the job."""
        queue = owner or self._first_queues.get(part.name, MAIN_QUEUE)
        if isinstance(part, BufferRange):
            return queue
        is_plain = _takes_bytes(image_of(self._path, part.name))
        return queue if is_plain and not (clears and self._path.family(queue) == "transfer") else MAIN_QUEUE

    def _barrier(self, target: tuple[Handle, ImageRange], old: Layout, new: Layout) -> Call:
        target = target[0], self._objects.images.with_one_layout(target[1])
        barrier = memory_barrier(self._path, FULL.but(old_layout=old, new_layout=new), MAIN_QUEUE, target)
        return command("vkCmdPipelineBarrier2", pDependencyInfo=dependency_info([barrier]))

    def _run(
        self, jobs: Sequence[tuple[str, Job]], purpose: Purpose, host_waits: bool = True
    ) -> tuple[Call, ...]:
        several = len(self._path.queue_names) > 1
        wait = [IDLE] if several else [call("vkQueueWaitIdle", queue=queue_handle(MAIN_QUEUE))] * host_waits
        calls = [IDLE] if jobs and several else []
        for queue in dict.fromkeys(queue for queue, _ in jobs):
            pool = self._objects.command_pool(queue, purpose)
            commands = self._objects.command_buffer(pool.name.replace("pool", "commands"), pool)
            work = [made for at, job in jobs if at == queue for made in job]
            recorded = BEGIN, begin_label(PLUMBING_LABEL), FULL_BARRIER, *work, FULL_BARRIER, END_LABEL, END
            calls += [reset_pool(pool), *(made.of(None, commands) for made in recorded)]
            calls += [submit2(queue, commands, None), *wait]
        return tuple(made if made.tag == Tag.LABEL else made.tagged(Tag.PLUMBING) for made in calls)

    def _overwrite(self, part: ImageRange, layout: Layout | None, *write: Call) -> Job:
        """What shares its layout, such as the other slices of a 3D image, keeps its contents."""
        target, is_all = (
            (self._objects.resource(part.name), part),
            self._objects.images.with_one_layout(part) == part,
        )
        yield self._barrier(target, Layout.UNDEFINED if is_all or not layout else layout, Layout.GENERAL)
        yield from write
        if layout and layout not in _UNREACHABLE:
            yield self._barrier(target, Layout.GENERAL, layout)

    def _clear(self, part: ImageRange, layout: Layout | None, value: Struct) -> Job:
        image = self._objects.resource(part.name)
        return self._overwrite(part, layout, transfers.clear(self._path, image, part, Layout.GENERAL, value))

    def _fill(self, part: BufferRange, word: int) -> Job:
        start = -(-part.offset // 4) * 4
        words = BufferRange(part.name, start, (part.end - start) & ~3)
        buffer = self._objects.resource(part.name)
        return [transfers.fill(buffer, words, word)] if words.size > 0 else []

    def _initial(self, part: Region) -> tuple[Job, int]:
        """With the size of the pattern that the job needs."""
        path, objects, offset = self._path, self._objects, contents.pattern_offset(part.name)
        offset = _aligned(path, part, offset)
        size, target = byte_size(path, part), objects.resource(part.name)
        if isinstance(part, BufferRange):
            if guard := self._guards.get(part.name):
                return self._fill(part, guard.initial), 0
            return [transfers.copy_buffer(_PATTERN, target, (offset, 0), size)], offset + size
        image = image_of(path, part.name)
        if not objects.can_plumb(part.name):
            return self._overwrite(part, image.layout), 0
        if not _takes_bytes(image):
            value = _clear_value(
                path, part, contents.INITIAL_COLOR, contents.INITIAL_DEPTH, contents.INITIAL_STENCIL
            )
            return self._clear(part, image.layout, value), 0
        upload = transfers.upload(path, (_PATTERN, offset), target, part, Layout.GENERAL)
        return self._overwrite(part, image.layout, upload), offset + size

    def _alone(self, name: str, job: Job) -> Job:
        """Jobs on resources that share memory must not overlap."""
        return chain([FULL_BARRIER], job) if self._path.resource(name).memory else job

    def prime(self, names: Iterable[str], also: Job) -> tuple[Call, ...]:
        """`also` runs on the main queue. Of aliases, images come last, as their layouts must survive."""
        jobs: list[tuple[str, Job]] = [(MAIN_QUEUE, calls)] if (calls := list(also)) else []
        pattern_size = 0
        for name in sorted(
            names, key=lambda name: name in self._path.images and bool(self._path.images[name].memory)
        ):
            image = self._path.image(name)
            if image.layout not in _UNREACHABLE if image else self._objects.can_plumb(name):
                part = region(self._path, Ref(name=name))
                job, needed = self._initial(part)
                jobs.append((self._queue(part, None, clears=False), self._alone(name, job)))
                pattern_size = max(pattern_size, -(-needed // 4) * 4)
        if pattern_size:
            self._objects.buffer(_PATTERN, pattern_size, BUFFER_TRANSFER, mapped=True, shared=True)
            self._objects.add(call("labWritePattern", buffer=_PATTERN, size=pattern_size))
        return self._run(jobs, "prime")

    def then(self, job: Job) -> tuple[Call, ...]:
        """More of `prime`, which needs the rest done."""
        calls = list(job)
        return self._run([(MAIN_QUEUE, calls)], "prime") if calls else ()

    def present_once(self, chain: swapchains.Chain) -> tuple[Call, ...]:
        """Clears and presents each image of a swapchain."""
        image, value = (
            chain.handles[0],
            (contents.INITIAL_COLOR, contents.INITIAL_DEPTH, contents.INITIAL_STENCIL),
        )
        part = image_range(self._path, Ref(name=image.name))
        clear = self._clear(part, Layout.PRESENT_SRC_KHR, _clear_value(self._path, part, *value))
        acquire, present = (
            swapchains.acquire(image, None, False, None, True),
            swapchains.present(MAIN_QUEUE, [image], []),
        )
        return (acquire, *self._run([(MAIN_QUEUE, clear)], "prime"), present) * max(
            chain.stand_ins, swapchains.MOST_KEPT
        )

    def _by_name(self, state: Iterable[RangeState]) -> defaultdict[str, list[RangeState]]:
        found = defaultdict[str, list[RangeState]](list)
        wholes = (image_range(self._path, Ref(name=name)) for name in self._path.swapchain_images)
        presented = (RangeState(part, Layout.PRESENT_SRC_KHR, MAIN_QUEUE, True, None) for part in wholes)
        for held in (*state, *presented):
            found[held.part.name].append(held)
        return found

    def _poison_image(self, part: ImageRange, layout: Layout | None) -> Job:
        """What no clear can write gets the poison of buffers, by a copy."""
        path, image = self._path, image_of(self._path, part.name)
        if can_clear(image.format) and (not image.is_3d or has_all_slices(image, part)):
            poisons = contents.POISON_COLOR, contents.POISON_DEPTH, contents.POISON_STENCIL
            return self._clear(part, layout, _clear_value(path, part, *poisons))
        if not _takes_bytes(image):
            return ()
        size = -(-byte_size(path, part) // 4) * 4
        self._poison_size = max(self._poison_size, size)
        fill = transfers.fill(_POISON, BufferRange(_POISON.name, 0, size), contents.POISON_WORD)
        upload = transfers.upload(path, (_POISON, 0), self._objects.resource(part.name), part, Layout.GENERAL)
        return self._overwrite(part, layout, fill, FULL_BARRIER, upload)

    def poison(self, produced: Sequence[Region], state: Iterable[RangeState]) -> tuple[Call, ...]:
        """`state` is what the frame starts from. What is between two owners is left alone."""
        jobs, pieces, names = [], self._by_name(state), {part.name for part in produced}
        for whole in produced:
            for held in pieces[whole.name] if self._objects.can_plumb(whole.name) else ():
                if held.released_to or held.layout == Layout.PREINITIALIZED or not overlap(held.part, whole):
                    continue
                part = _clipped(whole, held.part)
                if isinstance(part, BufferRange):
                    guard = self._guards.get(part.name)
                    word = guard.poison if guard else contents.POISON_WORD
                    job = () if word is None else self._fill(part, word)
                else:
                    job = self._poison_image(part, held.layout)
                jobs.append((self._queue(part, held.queue, clears=True), self._alone(part.name, job)))
        if self._poison_size:
            self._objects.buffer(_POISON, self._poison_size, BUFFER_TRANSFER, mapped=False, shared=True)
        is_mapped = any(self._path.buffers[name].host_visible for name in names & self._path.buffers.keys())
        return self._run(jobs, "poison", host_waits=is_mapped or "hostImageCopy" in features(self._path))

    def _download(self, part: ImageRange, layout: Layout | None, offset: int) -> Job:
        """`part` is one aspect of one mip."""
        own, general = self._objects.resource(part.name), Layout.GENERAL
        yield self._barrier((own, part), layout or Layout.UNDEFINED, general)
        yield transfers.download(self._path, own, part, general, (READBACK, offset))
        if layout and layout not in _UNREACHABLE:
            yield self._barrier((own, part), general, layout)

    def _fetch(self, part: Region, layout: Layout | None, whole: Region, offset: int) -> Job:
        """Reads `part` of `whole`, which is a buffer range or one plane, and lies at `offset`."""
        if isinstance(part, ImageRange):
            assert isinstance(whole, ImageRange)
            skipped = byte_size(self._path, whole) // whole.layers * (part.layer - whole.layer)
            return self._download(part, layout, offset + skipped)
        assert isinstance(whole, BufferRange)
        buffer, offsets = (
            self._objects.resource(part.name),
            (part.offset, offset + part.offset - whole.offset),
        )
        return [transfers.copy_buffer(buffer, READBACK, offsets, part.size)]

    def readback(self, state: Iterable[RangeState]) -> tuple[tuple[Call, ...], tuple[Hashed, ...]]:
        path, pieces = self._path, self._by_name(state)
        jobs, hashed, offset = [], [], 0
        for entry in (region(path, ref) for ref in path.readback):
            offset = _aligned(path, entry, offset)
            planes = packed(path, entry) if isinstance(entry, ImageRange) else []
            wholes: list[tuple[Region, int]] = [(plane.part, plane.offset) for plane in planes] or [
                (entry, 0)
            ]
            for whole, start in wholes:
                for held in (held for held in pieces[entry.name] if overlap(held.part, whole)):
                    part = _clipped(whole, held.part)
                    job = self._fetch(part, held.layout, whole, offset + start)
                    jobs.append((self._queue(part, held.queue, clears=False), job))
            is_padded = bool(planes) and "D24" in image_of(path, entry.name).format
            padded = (
                (offset + p.offset, p.size) for p in planes if is_padded and p.part.aspects == Aspect.DEPTH
            )
            hashed.append(Hashed(entry, offset, byte_size(path, entry), tuple(padded)))
            offset += -(-hashed[-1].size // 4) * 4
        if offset:
            self._objects.buffer(READBACK, offset, BUFFER_TRANSFER, mapped=True, shared=True)
        return self._run(jobs, "readback"), tuple(hashed)


def unreadable(objects: Objects) -> str | None:
    """Why the lab cannot read the path's `readback`, if it cannot."""
    for ref in objects.path.readback:
        if not objects.can_plumb(ref.name):
            return f"The declared usage of {ref.name!r} lacks a transfer bit that the path needs."
    return None
