"""Pairs each access to one resource with its nearest conflicts, span by span, and judges each pair.

A read is held against the last write of its bytes. A write is held against the reads since then, and against
that write. Reads of one kind, which have the same queue, stage and access, differ only in time: what shows a
write to one of them shows it to all later ones, and what orders the last before a write orders them all. So
most reads need no search.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.ranges import RangeMap, clipped, merged, uncovered
from barrierlab.analysis.compile.records import FrameAccess, Pair
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.other_aspect import other_aspect_pairs
from barrierlab.analysis.hazards.search import find_chain, inherently_ordered
from barrierlab.path.commands.base import DESCRIPTOR_ROLES
from barrierlab.path.memory import Span, shared_spans
from barrierlab.progress import tracked

# Many reads of a whole buffer and many writes of its parts make a number of pairs that nobody can read.
# Beyond the pairs that decide the verdict, each read is listed with this many earlier and later writes.
_MOST_PARTNERS = 16

Writes = tuple[FrameAccess, ...]  # several where one step writes in several stages
Followed = list[tuple[FrameAccess, Span]]


@dataclass(eq=False, slots=True)
class _Read:
    """The latest read of one kind on some cells, with those of its kind before it since their last write."""

    access: FrameAccess
    saw: bool  # the last write is visible to it
    earlier: Sequence[tuple[Span, "_Read | None"]] = ()
    listed: int = 0  # with how many writes, beside the latest read

    def seen_within(self, whole: Span) -> list[Span]:
        """The bytes whose last write it saw. Where merged reads leave gaps, those before them count too."""
        seen: list[Span] = []
        pending = [(whole, self)]
        while pending:
            span, read = pending.pop()
            if read.saw and (really_read := read.access.memory.really_read) is None:
                seen.append(span)
            elif read.saw and really_read:
                seen += shared_spans(really_read, [span])
                parts = ((clipped(held, span), earlier) for held, earlier in read.earlier)
                pending += ((part, earlier) for part, earlier in parts if earlier and part[0] < part[1])
        return seen


class _Reads(RangeMap[_Read | None]):
    """The reads of one kind."""

    __slots__ = ("hi", "lo", "time")

    def __init__(self, span: Span) -> None:
        super().__init__(None)
        self.lo, self.hi = span  # nothing lies outside
        self.time = 0  # of the latest


class Conflicts:
    """`pairs` holds all that must stay safe. If `thorough`, it also holds those that others answer for."""

    def __init__(self, graph: Graph, accesses: Sequence[FrameAccess], thorough: bool = False) -> None:
        """`accesses` are those of one copy of a resource, in the order of their times."""
        self.pairs: list[Pair] = []
        self.cut_short = False  # there are more hazards than `pairs` holds
        self._graph, self._thorough = graph, thorough
        self._writes: RangeMap[Writes] = RangeMap(())
        self._reads: dict[object, _Reads] = {}
        self._behind: dict[FrameAccess, Followed] = {}  # for each layout transition, what it safely follows
        self._seen_behind: defaultdict[FrameAccess, Followed] = defaultdict(list)  # writes that reads excuse
        writes: list[FrameAccess] = []
        for access in tracked(accesses, "Judging accesses"):
            if writes and writes[0].time != access.time:
                self._write(writes)
                writes = []
            if access.memory.writes:
                writes.append(access)
            else:
                self._read(access)
        self._write(writes)
        if not thorough:
            self.pairs += other_aspect_pairs(graph, accesses)

    def _unsafe(self, a: FrameAccess, b: FrameAccess, span: Span) -> list[Span]:
        """The pieces of a span on which two accesses race. Barriers may protect some and not others."""
        if inherently_ordered(a, b) or (b.memory.shielded and a.memory.writes and a.phase != b.phase):
            return []
        if chain := find_chain(self._graph, a, b, span):
            self.pairs.append(Pair(a, b, span, (chain,)))
            return []
        if a.memory.writes and len(pieces := self._graph.pieces(a.copy, span, a.time, b.time)) > 1:
            return [racing for piece in pieces for racing in self._unsafe(a, b, piece)]
        chain = find_chain(self._graph, a, b, span, unclear=True)
        self.pairs.append(Pair(a, b, span, (chain,) if chain else None, unclear=bool(chain)))
        return [] if chain else [span]

    def _racing(self, a: FrameAccess, b: FrameAccess, span: Span) -> list[Span]:
        """A transition may do nothing, so subpasses with no dependency of their own must chain without it."""
        pieces = self._unsafe(a, b, span)
        if a.bridges and not pieces and b.runs_on.parent and b.frame == a.frame:
            for before, held in self._behind[a] + ([] if b.writes else self._seen_behind[a]):
                if (before.writes or b.writes) and (part := clipped(held, span))[0] < part[1]:
                    pieces += self._unsafe(before, b, part)
        return pieces

    def _read(self, access: FrameAccess) -> None:
        memory = access.memory
        kind: object = access
        if access.follows is None:
            kind = (
                access.runs_on,
                memory.pair,
                memory.slot is not None and (access.phase, memory.role),
                memory.accessed,
            )
        for whole in memory.spans:
            reads = self._reads.get(kind)
            if reads is None:
                reads = self._reads[kind] = _Reads(whole)
            if whole[0] < reads.lo or reads.hi < whole[1]:
                reads.lo, reads.hi = min(reads.lo, whole[0]), max(reads.hi, whole[1])
            reads.time = access.time
            earlier = reads.over(whole)
            unseen: list[Span] = []
            for span, read in earlier:
                if read is None:
                    for piece, writes in self._writes.over(span):
                        for write in writes:
                            unseen += self._racing(write, access, piece)
                elif self._thorough or not read.saw:
                    unseen += self._read_again(access, span, read.saw)
            reads.put(whole, _Read(access, True, earlier))
            for span in merged(unseen) if unseen else ():
                reads.put(span, _Read(access, False, earlier))

    def _read_again(self, access: FrameAccess, span: Span, seen: bool) -> list[Span]:
        """Of bytes that an earlier read of the same kind was held against."""
        listed, unseen = self._writes.last(span, _MOST_PARTNERS), list[Span]()
        if listed != span and not seen:
            self.cut_short = True
            unseen.append((span[0], listed[0]))
        for piece, writes in self._writes.over(listed):
            for write in writes:
                if write.time != access.time:
                    unseen += self._racing(write, access, piece)
        return unseen

    def _write(self, accesses: list[FrameAccess]) -> None:
        """One step's accesses do not conflict with each other, so all are checked before any is noted."""
        for access in accesses:
            self._check_write(access)
        for access in accesses:
            self._note_write(access, len(accesses) > 1)

    def _check_write(self, access: FrameAccess) -> None:
        followed: Followed = []
        verdicts: dict[FrameAccess, bool] = {}  # on reads, which hold for every byte alike
        for whole in access.memory.spans:
            excused: list[Span] = []
            for reads in self._reads.values():
                if reads.lo < whole[1] and whole[0] < reads.hi:
                    for span, read in reads.over(whole):
                        if read is not None:
                            self._check_reads(read, access, span, verdicts, followed, excused)
            if excused and (access.bridges or self._thorough):
                self._note_excused(access, excused)
            for rest in (whole,) if not excused else () if whole in excused else uncovered(whole, excused):
                for span, writes in self._writes.over(rest):
                    for write in writes:
                        self._check_overwrite(write, access, span, followed)
        if access.memory.old_layout:
            self._behind[access] = followed
            access.after_fragments = any(a.memory.stage_bit & scopes.FRAMEBUFFER for a, _ in followed)

    def _check_reads(
        self,
        latest: _Read,
        access: FrameAccess,
        whole: Span,
        verdicts: dict[FrameAccess, bool],
        followed: Followed,
        excused: list[Span],
    ) -> None:
        """Goes back from the latest read until one is ordered before the write.

        If that one saw the earlier write, that is available, and the two writes need nothing more.
        """
        pending = [(whole, latest, True)]
        while pending:
            span, read, is_latest = pending.pop()
            before, is_safe = read.access, False
            if before.time < access.time:
                if not is_latest and read.listed == _MOST_PARTNERS:
                    self.cut_short = True
                    continue
                read.listed += not is_latest
                if before not in verdicts:
                    verdicts[before] = not self._racing(before, access, span)
                is_safe = verdicts[before]
                if is_safe and is_latest:
                    followed.append((before, span))
                if is_safe and not before.memory.shielded and not before.inexact:
                    excused += read.seen_within(span)
                is_latest = False
            for held, earlier in reversed(read.earlier) if self._thorough or not is_safe else ():
                if earlier is not None and held[0] < span[1] and span[0] < held[1]:
                    pending.append((clipped(held, span), earlier, is_latest))

    def _note_excused(self, access: FrameAccess, excused: list[Span]) -> None:
        for span, writes in (piece for whole in merged(excused) for piece in self._writes.over(whole)):
            if access.bridges:
                self._seen_behind[access] += ((write, span) for write in writes)
            for write in writes if self._thorough else ():
                if not inherently_ordered(write, access):
                    self.pairs.append(Pair(write, access, span, ()))

    def _check_overwrite(
        self, write: FrameAccess, access: FrameAccess, span: Span, followed: Followed
    ) -> None:
        earlier = [(write, span)]
        if write.memory.old_layout and inherently_ordered(write, access):
            # A transition may do nothing, and then it orders nothing: what it followed must be followed anew.
            earlier = [(a, clipped(held, span)) for a, held in self._behind[write]]
        for a, part in earlier:
            if part[0] < part[1]:
                racing = self._racing(a, access, part)
                followed += [(a, piece) for piece in uncovered(part, racing)] if racing else [(a, part)]

    def _note_write(self, access: FrameAccess, among_others: bool) -> None:
        for whole in access.memory.spans:
            for kind, reads in list(self._reads.items()):
                if reads.lo < whole[1] and whole[0] < reads.hi:
                    self._forget(kind, reads, access, whole)
            own = (
                [(s, ws) for s, ws in self._writes.over(whole) if ws and ws[0].time == access.time]
                if among_others
                else ()
            )
            self._writes.put(whole, (access,))
            for span, writes in own:
                self._writes.put(span, (*writes, access))

    def _forget(self, kind: object, reads: _Reads, write: FrameAccess, whole: Span) -> None:
        """A read of the writing step itself stays, unless what follows the write also follows the read."""
        kept = [
            (span, _Read(read.access, False))
            for span, read in (reads.over(whole) if reads.time == write.time else ())
            if read and read.access.time == write.time and not _implies(write, read.access)
        ]
        if not kept and whole[0] <= reads.lo and reads.hi <= whole[1]:
            del self._reads[kind]
            return
        reads.put(whole, None)
        for span, read in kept:
            reads.put(span, read)


def _implies(write: FrameAccess, read: FrameAccess) -> bool:
    """Whether what follows a write also follows a read of the same step.

    A write to an attachment may be followed by rasterization order alone. That covers the reads of tests
    and of blending, but none that a shader makes, not even of an input attachment: #primsrast-order.
    """
    in_scope = read.memory.stage_bit & scopes.earlier(write.memory.stage_bit)
    in_raster_order = read.memory.attached and read.memory.role not in DESCRIPTOR_ROLES
    return bool(in_scope) and (in_raster_order or not write.memory.attached)
