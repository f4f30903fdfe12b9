"""What resources hold before a frame: the initial pattern, poison, and bounded indirect arguments."""

import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.memory import BufferRange, ImageRange, Region, image_of, regions_of, spans
from barrierlab.path.model import COPY_MARK, Path
from barrierlab.spec.tables import Layout

POISON_WORD = 0xDEADBEEF
POISON_COLOR = (1.0, 0.0, 1.0, 1.0)
POISON_DEPTH, POISON_STENCIL = 0.0625, 0xEF
INITIAL_COLOR = (0.25, 0.5, 0.75, 1.0)  # of multisampled images, which no copy can fill
INITIAL_DEPTH, INITIAL_STENCIL = 0.875, 1  # draws write this stencil, and test for it
SMALL_INITIAL, SMALL_POISON, SMALL_MOST = 4, 2, 6  # for indirect arguments and indices

# Word i of the pattern is x ^ (x >> 15), masked, where x = (i + 1) * PATTERN_FACTOR modulo 2^32.
# The mask keeps every 16- and 32-bit float in it finite and below 1.
PATTERN_FACTOR, PATTERN_MASK = 2654435761, 0x3B7F3B7F

Used = Sequence[tuple[Placed, tuple[MemoryAccess, ...]]]
Span = tuple[int, int]


def pattern_offset(name: str) -> int:
    """The byte of the pattern at which a resource's initial contents start."""
    return 16 * (zlib.crc32(name.partition(COPY_MARK)[0].encode()) % 4096)


def _cover(edges: list[int], run: Span) -> list[Span]:
    """Adds a run to those that `edges` lists by their starts and ends. Returns the parts that are new."""
    first, last = bisect_left(edges, run[0]), bisect_right(edges, run[1])
    opening, closing = [run[0]] * (1 - first % 2), [run[1]] * (1 - last % 2)
    gaps = opening + edges[first:last] + closing
    edges[first:last] = opening + closing
    return [(start, end) for start, end in zip(gaps[::2], gaps[1::2], strict=True) if start < end]


@dataclass(frozen=True)
class Flow:
    produced: tuple[Region, ...]  # what is written before it is read, or read back; images by single mips
    steady: bool  # it reads nothing that an earlier frame wrote, so every frame gives the same bytes


def flow(path: Path, frame: Used) -> Flow:
    """A write to part of a subresource keeps the rest, so it counts as a read as well.

    Aliases that read their memory alike are followed as one. Poison in any other would destroy what a frame
    takes over in its rivals.
    """
    reads_first, aliasing = attrgetter("writes"), Aliasing(path)
    accesses = dict.fromkeys(chain.from_iterable(sorted(found, key=reads_first) for _, found in frame))
    changed = {use.part.name for use in accesses if use.writes}
    destroyed = {rival for name in changed & aliasing.overlapping.keys() for rival in aliasing.rivals(name)}
    changed = set(map(aliasing.space, changed | destroyed))
    seen, produced, written = (defaultdict[str, list[int]](list) for _ in range(3))
    taken: list[tuple[str, Span]] = []
    for use in accesses:
        part = use.part
        if (space := aliasing.space(part.name)) not in changed:
            continue
        is_whole = use.writes and not (isinstance(part, ImageRange) and (part.box or _keeps_contents(use)))
        for run in use.spans if isinstance(part, BufferRange) else spans(path, part):
            for fresh in _cover(seen[space], run):
                if is_whole:
                    _cover(produced[part.name], fresh)
                else:
                    taken.append((part.name, fresh))
            if use.writes:
                _cover(written[space], run)
    read = {use.part.name for use in accesses if not use.writes} | {ref.name for ref in path.readback}
    read, kept = set(map(aliasing.space, read)), {name for name, _ in taken}
    parts = (
        part
        for name, edges in produced.items()
        if aliasing.space(name) in read and kept.isdisjoint(aliasing.rivals(name))
        for part in _parts(path, name, zip(edges[::2], edges[1::2], strict=True))
    )
    is_steady = all(_cover(written[aliasing.space(name)], run) == [run] for name, run in taken)
    return Flow(tuple(parts), is_steady and kept.isdisjoint(destroyed))


def _keeps_contents(use: MemoryAccess) -> bool:
    return bool(use.usage and use.usage.new_layout and use.old_layout != Layout.UNDEFINED)


def _parts(path: Path, name: str, runs: Iterable[Span]) -> Iterator[Region]:
    for found in regions_of(path, name, runs):
        if isinstance(found, BufferRange):
            yield found
            continue
        for part in (mip for aspect in found.each_aspect() for mip in aspect.each_mip()):
            yield part._replace(
                layers=min(part.layers, image_of(path, name).mip_layers(part.mip) - part.layer)
            )
