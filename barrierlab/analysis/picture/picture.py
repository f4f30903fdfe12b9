"""Builds the picture of a frame: its bars in rows, its waits, its hazards and its critical path."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from heapq import heappop, heappush
from itertools import accumulate
from operator import attrgetter

from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.records import SETUP
from barrierlab.analysis.findings import Finding, StepAccess
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.picture.bars import DISPLAY, HOST, Bar, Hazard, Piece, Row, Track, Via, Wait
from barrierlab.analysis.picture.schedule import Scheduler
from barrierlab.path.commands.base import Role
from barrierlab.path.describe import step_title
from barrierlab.path.model import Path
from barrierlab.path.swapchains import acquired_images
from barrierlab.progress import tracked

_MOST_ROWS = 16  # of one track
_ONE_ROW = Track.CALLS, Track.TRANSITION


def _packed(bars: list[Bar], most: int) -> tuple[list[list[Bar]], int]:
    """Puts each bar into the first row that is free. Also returns how many rows were folded into the last."""
    rows: list[list[Bar]] = []
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    for bar in sorted(bars, key=attrgetter("start")):
        while busy and busy[0][0] <= bar.start + 1e-9:
            heappush(free, heappop(busy)[1])
        index = heappop(free) if free else len(busy)
        heappush(busy, (bar.end, index))
        if len(rows) <= index < most:
            rows.append([])
        rows[min(index, most - 1)].append(bar)
    return rows, len(busy) + len(free) - len(rows)


class Picture:
    """Times count in steps of equal weight, or in microseconds if `times` holds steps' measured lengths.

    It shows the hazards among `findings`. It has two frames where two are in flight, and setup and further
    frames only where a hazard needs them.
    """

    def __init__(
        self, source: Path | Frame, findings: Iterable[Finding] = (), times: Mapping[int, float] | None = None
    ) -> None:
        self.compiled = source if isinstance(source, Frame) else Frame(source)
        self.path = path = self.compiled.path
        self.times = times or {}
        self._setup = {step.id for step in path.setup}
        hazards = [finding for finding in findings if finding.kind.is_hazard]
        self.frames = max([min(path.frames_in_flight, 2), *(abs(f.frames_apart) + 1 for f in hazards)])
        self.frames = self.frames if path.repeat else 1
        self.with_setup = any(f.first in self._setup or f.second in self._setup for f in hazards)
        self.with_setup = self.with_setup or not path.steps
        self.model = Model(self.compiled, self.frames)
        scheduler = Scheduler(self.model, self.times, self.with_setup)
        self.bars = [bar for bar in scheduler.bars if self.shows(bar.frame)]
        shown = [name for name in acquired_images(path) if name not in path.images]
        # Those that have a band. A buffer on one queue has neither a layout nor a change of owner.
        self.resources = [*path.images, *shown, *(path.buffers if len(path.queue_names) > 1 else ())]
        self.length = max((bar.end for bar in self.bars), default=0)
        self.rows = list(self._rows())
        self.waits = [
            wait
            for wait in scheduler.waits.values()
            if self.shows(wait.source.frame) and self.shows(wait.target.frame)
            if wait.via is not Via.SUBMIT or wait.source.end
        ]
        self.deciding = scheduler.deciding
        self.waits.sort(key=attrgetter("target.start"))
        self.queue_waits = [wait for wait in self.waits if wait.via is not Via.BARRIER]
        self.waits_of = defaultdict[int, list[Wait]](list)  # by the step that holds the dependency
        for wait in self.waits:
            for step in wait.steps:
                self.waits_of[step].append(wait)
        self._bars_of: dict[int, list[Bar]] = {}
        self._names: dict[int, str] = {}
        self._index: dict[int, int] = {}
        for bar in tracked([bar for bar in self.bars if bar.steps], "Indexing the picture"):
            if (own := self._bars_of.get(bar.steps[0])) is None:
                self._bars_of.update(dict.fromkeys(bar.steps, own := []))
                self._index.update((step, index) for index, step in enumerate(bar.steps))
            own.append(bar)
        self.hazards = sorted(self._hazards(hazards), key=lambda hazard: hazard.second.start)
        last = max(reversed(self.bars), key=attrgetter("end"), default=None)
        while last:
            last.critical, last = True, last.after

    def shows(self, frame: int) -> bool:
        return self.with_setup if frame == SETUP else frame < self.frames

    def _rows(self) -> Iterator[Row]:
        tracks = defaultdict[tuple[str, Track], list[Bar]](list)
        for bar in self.bars:
            tracks[bar.lane, bar.track].append(bar)
        count = 0
        for lane in (HOST, *self.path.queue_names, DISPLAY):
            for track in (track for track in Track if (lane, track) in tracks):
                rows, hidden = _packed(tracks[lane, track], 1 if track in _ONE_ROW else _MOST_ROWS)
                for bars in rows:
                    for bar in bars:
                        bar.row = count
                    count += 1
                    starts, reached = [bar.start for bar in bars], accumulate((bar.end for bar in bars), max)
                    folded = hidden if bars is rows[-1] and track not in _ONE_ROW else 0
                    yield Row(lane, track, bars, starts, list(reached), folded)

    def name_of(self, step: int) -> str:
        """Its label, or else what it works on. A call of the host has its title, to tell it from the next."""
        if step not in self._names:
            own = self.compiled.items[step][0].step
            self._names[step] = ((own.recorded or own.is_work) and (own.label or own.detail())) or step_title(
                own
            )
        return self._names[step]

    def pieces(self, step: int) -> list[Piece]:
        return [Piece(bar, *bar.span(self._index[step])) for bar in self._bars_of.get(step, ())]

    def piece_of(self, access: StepAccess, frame: int) -> Piece | None:
        """Where an access is made."""
        frame, stage = SETUP if access.step in self._setup else frame, int(access.stage)
        for bar in self._bars_of.get(access.step, ()):
            if bar.frame == frame and (bar.role == access.role if bar.role else bar.stages & stage):  # noqa: SIM102
                if not bar.parts or access.part in bar.parts:
                    return Piece(bar, *bar.span(self._index[access.step]))
        if access.role == Role.RESOLVE:  # that of depth is drawn with the load ops and the store ops
            bars = (bar for bar in self._bars_of.get(access.step, ()) if bar.frame == frame)
            return next((Piece(bar, *bar.span(self._index[access.step])) for bar in bars), None)
        return None

    def _hazards(self, findings: list[Finding]) -> Iterator[Hazard]:
        for finding in tracked(findings, "Placing hazards"):
            if finding.earlier and finding.later:
                frame = max(0, -finding.frames_apart)
                first = self.piece_of(finding.earlier, frame)
                second = self.piece_of(finding.later, frame + finding.frames_apart)
                if first and second:
                    yield Hazard(first, second, finding)

    def saving(self, other: Path) -> float:
        """The share of the critical path that another path with the same work would save."""
        compiled = Frame(other, self.compiled)
        bars = Scheduler(Model(compiled, self.frames), self.times, self.with_setup).bars
        length = max((bar.end for bar in bars if self.shows(bar.frame)), default=0)
        return 1 - length / self.length if self.length else 0
