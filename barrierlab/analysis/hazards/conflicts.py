"""Pairs each access with its nearest conflicts, span by span, and judges each pair.

Reads that differ only in time form a run. What protects the first of a run from a write protects the
rest, and what protects a write from the last protects it from all, so most reads need no search.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from barrierlab.analysis.accesses import Role
from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.other_aspect import other_aspect_pairs
from barrierlab.analysis.hazards.parts import Copy, Pair, Span, Touch
from barrierlab.analysis.hazards.ranges import Pile, Tiling, clipped, merged, uncovered
from barrierlab.analysis.hazards.search import find_chain, inherently_ordered

# Many reads of a whole buffer and many writes of its parts make a number of pairs that nobody can read.
# Each read of a run is held against this many writes and the other way round; the ends of a run against all.
_MOST_PARTNERS = 16

Writes = tuple[Touch, ...]  # several where one step writes in several stages
Followed = list[tuple[Touch, Span]]


@dataclass(eq=False, slots=True)
class _Run:
    fresh: list[Span]  # written since the run's last read
    again: list[tuple[Span, Writes, bool]] = field(default_factory=list)  # and whether a read saw them
    reads: list[Touch] = field(default_factory=list)
    walked: int = 0  # how many writes were held against `reads[:extent]`, one by one
    extent: int = 0
    cut_short: bool = False  # `again` has lost some writes


class _Reading(NamedTuple):
    """`run.reads[start:]` came after the last write of a span. The first of them safely `saw` these."""

    run: _Run
    start: int
    saw: Writes


class Conflicts:
    """`pairs` holds all that must stay safe. If `thorough`, it also holds those that others answer for."""

    def __init__(self, graph: Graph, touches: list[Touch], thorough: bool = False) -> None:
        self.pairs: list[Pair] = []
        self._graph, self._thorough = graph, thorough
        self._writes: dict[Copy, Tiling[Writes]] = {}
        self._readings: dict[Copy, Pile[_Reading]] = {}
        self._runs: dict[Any, _Run] = {}
        self._behind: dict[Touch, Followed] = {}  # for each layout transition, what it safely follows
        self._seen_behind: defaultdict[Touch, Followed] = defaultdict(list)  # writes that reads excuse
        for _, group in groupby(touches, lambda touch: touch.time):
            writes = []
            for touch in group:
                if touch.copy not in self._writes:
                    self._writes[touch.copy], self._readings[touch.copy] = Tiling(()), Pile()
                if touch.act.side.writes:
                    writes.append(touch)
                else:
                    self._read(touch)
            # One step's accesses do not conflict with each other, so all are checked before any is noted.
            for touch in writes:
                self._check_write(touch)
            for touch in writes:
                self._note_write(touch)
        if not thorough:
            self.pairs += other_aspect_pairs(graph, touches)

    def _judge(self, a: Touch, b: Touch, span: Span) -> Iterator[tuple[Span, bool]]:
        """Whether each piece of a span is safe. Barriers may protect some pieces and not others."""
        if inherently_ordered(a, b) or (b.act.shielded and a.writes and a.phase != b.phase):
            yield span, True
            return
        pair = Pair(a, b, span)
        if chain := find_chain(self._graph, a, b, span):
            pair.chains = (chain,)
        elif a.writes and len(pieces := self._graph.pieces(a.copy, span, a.time, b.time)) > 1:
            for piece in pieces:
                yield from self._judge(a, b, piece)
            return
        elif chain := find_chain(self._graph, a, b, span, unclear=True):
            pair.chains, pair.unclear = (chain,), True
        self.pairs.append(pair)
        yield span, pair.chains is not None

    def _unsafe(self, earlier: Writes, touch: Touch, span: Span) -> list[Span]:
        return [piece for a in earlier for piece, safe in self._across(a, touch, span) if not safe]

    def _across(self, a: Touch, b: Touch, span: Span) -> list[tuple[Span, bool]]:
        """A transition may do nothing, so subpasses with no dependency of their own must chain without it."""
        pieces = list(self._judge(a, b, span))
        if a.bridges and b.lane.parent and b.frame == a.frame and all(safe for _, safe in pieces):
            for before, held in self._behind[a] + ([] if b.writes else self._seen_behind[a]):
                if (before.writes or b.writes) and (part := clipped(held, span))[0] < part[1]:
                    pieces += (piece for piece in self._judge(before, b, part) if not piece[1])
        return pieces

    def _read(self, touch: Touch) -> None:
        act, tiling = touch.act, self._writes[touch.copy]
        key: Any = touch
        if touch.follows is None:
            attached = act.attached and (touch.phase, act.side.role)
            key = touch.copy, act.spans, touch.lane, act.pair, attached, touch.inexact
        run = self._runs.get(key)
        if run is None:
            run = self._runs[key] = _Run(list(act.spans))
        again, run.again = run.again, []
        touch.unlisted |= run.cut_short and not self._thorough
        for whole, known, seen in again:
            for span, writes in tiling.over(whole):
                if writes == known:
                    self._meet(run, touch, span, writes, seen)
        for whole in merged(run.fresh):
            for span, writes in tiling.over(whole):
                self._meet(run, touch, span, writes, None)
        run.fresh = []
        if len(run.again) > _MOST_PARTNERS:
            run.cut_short = True
            run.again = sorted(run.again, key=lambda item: item[1][0].time)[-_MOST_PARTNERS:]
        run.reads.append(touch)

    def _meet(self, run: _Run, touch: Touch, span: Span, writes: Writes, seen: bool | None) -> None:
        """`seen` is None for the run's first read of these writes."""
        unsafe = merged(self._unsafe(writes, touch, span))
        readings, start = self._readings[touch.copy], len(run.reads)
        for piece in uncovered(span, unsafe):
            if not seen:
                readings.add(
                    piece, _Reading(run, start, () if touch.act.shielded or touch.inexact else writes)
                )
            if self._thorough and writes:
                run.again.append((piece, writes, True))
        for piece in unsafe:
            if seen is None:
                readings.add(piece, _Reading(run, start, ()))
            run.again.append((piece, writes, False))

    def _check_write(self, touch: Touch) -> None:
        followed: Followed = []
        verdicts: dict[Touch, bool] = {}  # on reads, which hold for every byte alike
        for whole in touch.act.spans:
            excused = []
            for span, (run, start, saw) in self._readings[touch.copy].over(whole):
                if last := self._check_reads(run, start, touch, span, verdicts):
                    followed.append((last, span))
                read = run.reads[start]
                if saw and read.time < touch.time and (last or self._follows(read, touch, span)):
                    # The earlier write is available, and this one comes after a read of it.
                    excused.append(span)
                    if touch.bridges:
                        self._seen_behind[touch] += ((write, span) for write in saw)
                    for write in saw if self._thorough else ():
                        if not inherently_ordered(write, touch):
                            self.pairs.append(Pair(write, touch, span, ()))
            for rest in uncovered(whole, excused):
                for span, writes in self._writes[touch.copy].over(rest):
                    for write in writes:
                        followed += self._check_overwrite(write, touch, span)
        if touch.act.old_layout:
            self._behind[touch] = followed
            touch.after_fragments = any(a.act.stage & scopes.FRAMEBUFFER for a, _ in followed)

    def _check_overwrite(self, write: Touch, touch: Touch, span: Span) -> Followed:
        earlier = [(write, span)]
        if write.act.old_layout and inherently_ordered(write, touch):
            # A transition may do nothing, and then it orders nothing: what it followed must be followed anew.
            earlier = [(a, clipped(held, span)) for a, held in self._behind[write]]
        return [
            (a, piece)
            for a, part in earlier
            if part[0] < part[1]
            for piece, safe in self._across(a, touch, part)
            if safe
        ]

    def _follows(self, read: Touch, touch: Touch, span: Span) -> bool:
        return inherently_ordered(read, touch) or bool(find_chain(self._graph, read, touch, span, True))

    def _check_reads(
        self, run: _Run, start: int, touch: Touch, span: Span, verdicts: dict[Touch, bool]
    ) -> Touch | None:
        """Returns the last of the reads if the write safely follows them all."""
        last = None
        backwards = (run.reads[n] for n in range(len(run.reads) - 1, start - 1, -1))
        for count, read in enumerate(read for read in backwards if read.time < touch.time):
            if count == 1:
                if run.extent != len(run.reads):
                    run.extent, run.walked = len(run.reads), 0
                run.walked += 1
            if count and run.walked > _MOST_PARTNERS:
                touch.unlisted |= not self._thorough
                break
            if read not in verdicts:
                verdicts[read] = not self._unsafe((read,), touch, span)
            if verdicts[read]:
                last = last if count else read
                if not self._thorough:
                    break
        return last

    def _note_write(self, touch: Touch) -> None:
        tiling, readings = self._writes[touch.copy], self._readings[touch.copy]
        for whole in touch.act.spans:
            for span, (run, _, _) in readings.take(whole):
                run.fresh.append(span)
                if run.reads[-1].time == touch.time and not _implies(touch, run.reads[-1]):
                    readings.add(span, _Reading(run, len(run.reads) - 1, ()))
            own = [(span, ws) for span, ws in tiling.over(whole) if ws and ws[0].time == touch.time]
            tiling.put(whole, (touch,))
            for span, writes in own:
                tiling.put(span, (*writes, touch))


def _implies(write: Touch, read: Touch) -> bool:
    """Whether what follows a write also follows a read of the same step.

    A write to an attachment may be followed by rasterization order alone. That covers the reads of tests
    and of blending, but none that a shader makes, not even of an input attachment: #primsrast-order.
    """
    in_scope = read.act.stage & scopes.earlier(write.act.stage)
    in_raster_order = read.act.attached and read.side.role != Role.INPUT
    return bool(in_scope) and (in_raster_order or not write.act.attached)
