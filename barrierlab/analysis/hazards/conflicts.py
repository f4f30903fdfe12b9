"""Pairs each access with its nearest conflicts, cell by cell, and judges each pair.

Reads that differ only in time form a run. What protects the first of a run from a write protects the
rest, and what protects a write from the last protects it from all, so most reads need no search.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from barrierlab.analysis.hazards import scopes
from barrierlab.analysis.hazards.graph import Graph
from barrierlab.analysis.hazards.parts import Copy, Pair, Span, Touch
from barrierlab.analysis.hazards.search import find_chain, inherently_ordered

# Many reads of a whole buffer and many writes of its parts make a number of pairs that nobody can read.
# Each read of a run is held against this many writes and the other way round; the ends of a run against all.
_MOST_PARTNERS = 16
_BEYOND = 1 << 62


@dataclass(eq=False, slots=True)
class _Run:
    stale: list[Span]  # where the next read meets a write that no earlier one is safe from
    reads: list[Touch] = field(default_factory=list)
    walked: int = 0  # how many writes were held against `reads[:extent]`, one by one
    extent: int = 0


@dataclass(slots=True)
class _Reading:
    """`run.reads[start:]` came after the cell's last write, and `saw` is the first to see it safely."""

    start: int
    saw: Touch | None = None


@dataclass(slots=True)
class _Cell:
    writes: tuple[Touch, ...] = ()  # several where one step writes in several stages
    readings: dict[_Run, _Reading] = field(default_factory=dict)
    behind: tuple[Touch, ...] = ()  # where `writes` is a layout transition, what it safely follows


class _Cells:
    """One resource, cut into spans whose bytes or subresources share a history."""

    def __init__(self) -> None:
        self.edges = [0, _BEYOND]
        self.cells = [_Cell()]

    def _cut(self, edge: int) -> int:
        index = bisect_left(self.edges, edge)
        if self.edges[index] != edge:
            cell = self.cells[index - 1]
            readings = {run: _Reading(r.start, r.saw) for run, r in cell.readings.items()}
            self.edges.insert(index, edge)
            self.cells.insert(index, _Cell(cell.writes, readings, cell.behind))
        return index

    def over(self, span: Span) -> list[tuple[Span, _Cell]]:
        lo, hi = self._cut(span[0]), self._cut(span[1])
        return [((self.edges[n], self.edges[n + 1]), self.cells[n]) for n in range(lo, hi)]

    def replace(self, span: Span, cell: _Cell) -> None:
        lo, hi = bisect_left(self.edges, span[0]), bisect_right(self.edges, span[1]) - 1
        self.edges[lo + 1 : hi] = []
        self.cells[lo:hi] = [cell]


class Conflicts:
    """`pairs` holds all that must stay safe. If `thorough`, it also holds those that others answer for."""

    def __init__(self, graph: Graph, touches: list[Touch], thorough: bool = False) -> None:
        self.pairs: list[Pair] = []
        self._graph, self._thorough = graph, thorough
        self._resources: dict[Copy, _Cells] = {}
        self._runs: dict[Any, _Run] = {}
        for _, group in groupby(touches, lambda touch: touch.time):
            writes = []
            for touch in group:
                if touch.copy not in self._resources:
                    self._resources[touch.copy] = _Cells()
                if touch.act.side.writes:
                    writes.append(touch)
                else:
                    self._read(touch)
            # One step's accesses do not conflict with each other, so all are checked before any is noted.
            behind = [self._check_write(touch) for touch in writes]
            for touch, earlier in zip(writes, behind, strict=True):
                self._note_write(touch, earlier)

    def _judge(self, a: Touch, b: Touch, span: Span) -> bool:
        if inherently_ordered(a, b) or (b.act.shielded and a.writes and a.phase != b.phase):
            return True
        pair = Pair(a, b, span)
        if chain := find_chain(self._graph, a, b, span):
            pair.chains = (chain,)
        elif a.writes and len(pieces := self._graph.pieces(a.copy, span)) > 1:
            return all([self._judge(a, b, piece) for piece in pieces])  # noqa: C419  (each must be judged)
        elif chain := find_chain(self._graph, a, b, span, unclear=True):
            pair.chains, pair.unclear = (chain,), True
        self.pairs.append(pair)
        return pair.chains is not None

    def _read(self, touch: Touch) -> None:
        act = touch.act
        key: Any = touch
        if touch.follows is None:
            key = touch.copy, act.spans, touch.lane, act.pair, act.attached and (touch.phase, act.side.role)
        run = self._runs.get(key)
        if run is None:
            run = self._runs[key] = _Run(list(act.spans))
        stale, again = run.stale, []
        for part in _merged(stale) if len(stale) > 1 else stale:
            for span, cell in self._resources[touch.copy].over(part):
                reading = cell.readings.setdefault(run, _Reading(len(run.reads)))
                safe = all([self._judge(write, touch, span) for write in cell.writes])  # noqa: C419
                if safe and reading.saw is None and not act.shielded:
                    reading.saw = touch
                if cell.writes and (self._thorough or not safe):
                    again.append((cell.writes[0].time, span))
        run.stale = [span for _, span in sorted(again)[-_MOST_PARTNERS:]]
        run.reads.append(touch)

    def _check_write(self, touch: Touch) -> dict[Span, tuple[Touch, ...]]:
        """For a layout transition, returns the accesses that it safely follows in each span."""
        behind = {}
        verdicts: dict[Touch, bool] = {}  # on reads, which hold for every byte alike
        for whole in touch.act.spans:
            for span, cell in self._resources[touch.copy].over(whole):
                followed, through = [], None
                for run, reading in cell.readings.items():
                    last = self._check_reads(run, reading.start, touch, span, verdicts)
                    if last:
                        followed.append(last)
                    saw = reading.saw
                    if saw and saw.time < touch.time and (last or self._follows(saw, touch, span)):
                        through = through or saw
                for write in cell.writes:
                    if through is None:
                        followed += self._check_overwrite(write, touch, span, cell)
                    elif self._thorough and not inherently_ordered(write, touch):
                        self.pairs.append(Pair(write, touch, span, (), through=through))
                if touch.act.old_layout:
                    behind[span] = tuple(followed)
        return behind

    def _check_overwrite(self, write: Touch, touch: Touch, span: Span, cell: _Cell) -> list[Touch]:
        if write.act.old_layout and inherently_ordered(write, touch):
            # A transition may do nothing, and then it orders nothing: what it followed must be followed anew.
            return [earlier for earlier in cell.behind if self._judge(earlier, touch, span)]
        return [write] if self._judge(write, touch, span) else []

    def _follows(self, read: Touch, touch: Touch, span: Span) -> bool:
        return inherently_ordered(read, touch) or bool(find_chain(self._graph, read, touch, span, True))

    def _check_reads(
        self, run: _Run, start: int, touch: Touch, span: Span, verdicts: dict[Touch, bool]
    ) -> Touch | None:
        """Returns the last of the reads if the write safely follows them all."""
        last = None
        for count, read in enumerate(_backwards(run.reads, start, touch.time)):
            if count == 1:
                if run.extent != len(run.reads):
                    run.extent, run.walked = len(run.reads), 0
                run.walked += 1
            if count and run.walked > _MOST_PARTNERS:
                break
            if read not in verdicts:
                verdicts[read] = self._judge(read, touch, span)
            if verdicts[read]:
                last = last if count else read
                if not self._thorough:
                    break
        return last

    def _note_write(self, touch: Touch, behind: dict[Span, tuple[Touch, ...]]) -> None:
        cells = self._resources[touch.copy]
        covered = scopes.earlier(touch.act.stage)
        for whole in touch.act.spans:
            fresh = []
            for span, cell in cells.over(whole):
                new = _Cell((*(w for w in cell.writes if w.time == touch.time), touch))
                for run in cell.readings:
                    run.stale.append(span)
                    read = run.reads[-1]
                    # Waiting for the write also waits for its own step's reads of earlier stages. But
                    # rasterization order does so only for those made through an attachment.
                    implied = read.act.stage & covered and (read.act.attached or not touch.act.attached)
                    if read.time == touch.time and not implied:
                        new.readings[run] = _Reading(len(run.reads) - 1)
                new.behind = behind.get(span, ())
                fresh.append((span, new))
            for _, group in groupby(
                fresh, lambda item: (item[1].writes, [*item[1].readings], item[1].behind)
            ):
                same = list(group)
                cells.replace((same[0][0][0], same[-1][0][1]), same[0][1])


def _backwards(reads: list[Touch], start: int, before: int) -> Iterator[Touch]:
    return (reads[n] for n in range(len(reads) - 1, start - 1, -1) if reads[n].time < before)


def _merged(spans: list[Span]) -> list[Span]:
    merged: list[Span] = []
    for lo, hi in sorted(spans):
        if merged and lo <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(hi, merged[-1][1])
        else:
            merged.append((lo, hi))
    return merged
