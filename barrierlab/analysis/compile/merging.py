"""Merges the draws of a pass, and drops the accesses that cannot change a verdict.

Two kinds go. Nothing can conflict with a read of a resource that no step writes and no barrier names. And
the draws between two synchronization commands meet the same dependencies, so the first draw to make an
access stands for the later ones. Reads of a buffer count as the same access if no write and no barrier tells
their bytes apart, as with the slices of one uniform buffer.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain

from barrierlab.analysis.compile import ranges
from barrierlab.analysis.compile.memory_access import MemoryAccess
from barrierlab.analysis.compile.ownership import has_other_families
from barrierlab.analysis.compile.stream import Placed
from barrierlab.path.aliasing import Aliasing
from barrierlab.path.commands.base import Role
from barrierlab.path.memory import Span, buffer_range
from barrierlab.path.model import Path
from barrierlab.path.steps import WITH_ENTRIES
from barrierlab.progress import tracked
from barrierlab.spec.tables import Layout

Item = tuple[Placed, tuple[MemoryAccess, ...]]
Stream = Sequence[Item]

_IN_RASTERIZATION_ORDER = (Role.OUTPUT, Role.TEST, Role.CLEAR)


def _shared_by_families(path: Path, items: Sequence[Item]) -> set[str]:
    by_family: defaultdict[str, set[MemoryAccess]] = defaultdict(set)
    for placed, accesses in items if has_other_families(path) else ():
        by_family[path.family_id(placed.queue)].update(accesses)
    seen, shared = set[str](), set[str]()
    for names in ({access.part.name for access in accesses} for accesses in by_family.values()):
        seen, shared = seen | names, shared | seen & names
    return shared


def _changing(path: Path, items: Sequence[Item], distinct: Collection[MemoryAccess]) -> dict[str, set[int]]:
    """The resources whose contents, layout or owner matter, with the cells where writes and barriers end."""
    edges: defaultdict[str, set[int]] = defaultdict(set, {name: set() for name in path.swapchain_images})
    for access in distinct:
        if access.writes:
            edges[access.part.name].update(*access.spans)
        elif access.layout and access.part.name not in edges:  # what valid usage may find fault with
            declared = path.images[access.part.name].layout
            if access.layout != declared or declared == Layout.UNDEFINED or access.role == Role.INPUT:
                edges[access.part.name] = set()
    for placed, _ in items:
        step = placed.step
        if type(step).is_work:
            continue
        for entry in step.barriers if isinstance(step, WITH_ENTRIES) else ():
            if ref := entry.resource:
                part = buffer_range(path, ref) if ref.name in path.buffers else None
                edges[ref.name].update((part.offset, part.end) if part else ())
        for slot in placed.inside.slots if placed.inside and step is placed.inside.begin else ():
            edges.setdefault(slot.part.name, set())
    return edges


class Merger:
    def __init__(self, path: Path, streams: Sequence[Stream], aliasing: Aliasing) -> None:
        items = [*chain.from_iterable(streams)]
        self.distinct = dict.fromkeys(chain.from_iterable([accesses for _, accesses in items]))
        self.runs: dict[int, Stream] = {}  # by each draw that stands for others: the draws around it
        shared = _shared_by_families(path, items)  # each read of these may change the owner of its bytes
        shared |= aliasing.overlapping.keys()  # and each of these may meet the writes of another resource
        self._in_doubt = {step.id for step in path.steps_in_doubt}
        self._overlapping = aliasing.overlapping
        self._changing = {name: set[int]() for name in shared} | _changing(path, items, self.distinct)
        self._stood_for: dict[int, dict[MemoryAccess, list[tuple[int, MemoryAccess]]]] = {}  # by id of run
        self._racing: dict[int, set[str]] = {}  # likewise: the resources whose accesses all stay
        self._edges = {
            name: sorted({0, path.buffers[name].size, *edges})
            for name, edges in self._changing.items()
            if name in path.buffers and name not in shared and not path.buffers[name].memory_offset
        }
        self._with_gaps: dict[MemoryAccess, MemoryAccess] = {}  # each with the stand-in that it is a copy of
        self._widened: dict[object, MemoryAccess] = {}
        # Each access that matters, and the one that stands for it among draws.
        self._stand_ins: dict[MemoryAccess, MemoryAccess | None] = {
            access: None for access in self.distinct if access.part.name in self._changing
        }

    def _stand_in(self, access: MemoryAccess) -> MemoryAccess:
        """A buffer's read is widened to the nearest cells where a write or a barrier begins or ends."""
        if access.writes or not (edges := self._edges.get(access.part[0])) or len(access.spans) != 1:
            return access
        lo, hi = access.spans[0]
        span = edges[bisect_right(edges, lo) - 1], edges[bisect_left(edges, hi)]
        key = access.part[0], span, access.usage, access.accessed
        return self._widened.get(key) or self._widened.setdefault(key, access.over((span,)))

    def _as_read(self, stand_in: MemoryAccess, spans: list[Span]) -> MemoryAccess:
        """A read excuses the next write only on the bytes that it really read."""
        if (really_read := tuple(ranges.merged(spans))) == stand_in.spans:
            return stand_in
        with_gaps = stand_in.over(stand_in.spans, really_read)
        self._with_gaps[with_gaps] = stand_in
        return with_gaps

    def _merged_run(self, run: Stream) -> Iterator[Item]:
        """Of what is written in rasterization order, the first and the last access stay."""
        stand_ins, first, last = self._stand_ins, dict[MemoryAccess, int](), dict[MemoryAccess, int]()
        matters, read = stand_ins.__contains__, defaultdict[MemoryAccess, list[Span]](list)
        for index, (_, accesses) in enumerate(run):
            for access in filter(matters, accesses):
                if (stand_in := stand_ins[access]) is None:
                    stand_in = stand_ins[access] = self._stand_in(access)
                if stand_in not in last:
                    first[stand_in] = index
                if stand_in is not access:
                    read[stand_in] += access.spans
                last[stand_in] = index
        written = {access.part for access in first if access.writes}
        names = {part.name for part in written}
        racing = {
            a.part.name for a in first if a.part.name in names and a.role not in _IN_RASTERIZATION_ORDER
        }
        for name in names & self._overlapping.keys():
            others = {access.part.name for access in first}.intersection(self._overlapping[name])
            racing |= others and {name, *others}
        self._racing[id(run)] = racing
        kept = {*first.values(), *(index for access, index in last.items() if access.part in written)}
        # The rules of valid usage must meet each way of drawing, and advice each step that is in doubt.
        doubtful = self._in_doubt
        ways = {(placed.drawing, placed.id in doubtful): index for index, (placed, _) in enumerate(run)}
        kept.update(ways.values())
        for index in range(len(run)) if racing else sorted(kept):
            placed, accesses = run[index]
            own = []
            for access in accesses:
                if access.part.name in racing:
                    own.append(access)
                elif (merged := stand_ins.get(access)) and merged not in own:
                    ends = first[merged], last[merged] if access.part in written else -1
                    own += [merged] * (index in ends)
            own = [self._as_read(access, read[access]) if access in read else access for access in own]
            if own or index in kept:
                self.runs[placed.id] = run
                yield placed, tuple(own)

    def merged(self, stream: Stream) -> Stream:
        found: list[Item] = []
        run: list[Item] = []
        matters = self._stand_ins.__contains__
        for item in tracked(stream, "Merging draws"):
            placed, accesses = item
            if placed.inside and type(placed.step).in_pass:
                run.append(item)
                continue
            if run:
                found += self._merged_run(run)
                run = []
            found.append((placed, tuple(filter(matters, accesses))) if accesses else item)
        return found  # a stream ends in a submit, so no run is left

    def stood_for(self, step: int, stand_in: MemoryAccess) -> list[tuple[int, MemoryAccess]]:
        """The steps and accesses that an access of the merged stream stands for, its own among them."""
        run = self.runs[step]
        if id(run) not in self._stood_for:
            found = self._stood_for[id(run)] = defaultdict(list)
            racing = self._racing[id(run)]
            written = {access.part for _, own in run for access in own if access.writes}
            for placed, own in run:
                for access in own:
                    merged = self._stand_ins.get(access)
                    if merged and merged.part not in written and merged.part.name not in racing:
                        found[merged].append((placed.id, access))
        accesses = self._stood_for[id(run)].get(self._with_gaps.get(stand_in, stand_in))
        return accesses if accesses and accesses[0][0] == step else [(step, stand_in)]
