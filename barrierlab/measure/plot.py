"""The geometry of the interval plot and the timeline, shared by the window, the page and the terminal.

Positions run from 0 at the left edge to 1 at the right.
"""

import itertools
import math
from dataclasses import dataclass

from barrierlab.measure.report import Cell, Report
from barrierlab.measure.results import Bar, Time, Timeline

LEGEND = "◆ different    ○ cannot be told apart    ■ baseline    line: interval    band: range of the runs"
SUBMITS_APART = "Each submit counts from its own start. Times are never compared across submits or queues."
OWN_ZERO = "counted from its own start"
_STEPS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
_MOST_TICKS = 5
_OVERHANG = math.log(1.5)


@dataclass(frozen=True)
class Mark:
    at: float
    runs: tuple[float, float]
    interval: tuple[float, float] | None  # an end at 0 or 1 runs off the plot
    shape: str  # "baseline", "different" or "same"


@dataclass(frozen=True)
class Panel:
    """One time's ratios on a logarithmic axis."""

    time: Time
    one: float
    ticks: tuple[tuple[float, str], ...]
    marks: tuple[Mark | None, ...]  # one for each row of the report


def panel(report: Report, time: Time) -> Panel:
    cells = [_drawable(row.cells.get(time)) for row in report.rows]
    ranges = [0.0, *(math.log(end) for cell in cells if cell for end in _range(cell))]
    ends = [
        math.log(end) for c in cells if c and c.ratio and c.ratio.interval for end in c.ratio.interval if end
    ]
    # One very wide interval must not squeeze all the other rows into a point.
    low = max(min(ranges + ends), min(ranges) - _OVERHANG)
    high = min(max(ranges + ends), max(ranges) + _OVERHANG)
    pad = max((high - low) * 0.06, 0.002)
    low, high = low - pad, high + pad

    def place(ratio: float) -> float:
        return min(1.0, max(0.0, (math.log(ratio) - low) / (high - low))) if ratio else 0.0

    def mark(cell: Cell) -> Mark:
        ratio, (least, most) = cell.ratio, _range(cell)
        interval = (place(ratio.interval[0]), place(ratio.interval[1])) if ratio and ratio.interval else None
        shape = "baseline" if cell.is_baseline else "different" if cell.separated else "same"
        return Mark(place(ratio.value if ratio else 1), (place(least), place(most)), interval, shape)

    ticks = tuple((place(tick), f"{tick:g}×") for tick in _ticks(math.exp(low), math.exp(high)))
    return Panel(time, place(1), ticks, tuple(mark(cell) if cell else None for cell in cells))


def _drawable(cell: Cell | None) -> Cell | None:
    return cell if cell and (cell.ratio or (cell.is_baseline and cell.spread.min > 0)) else None


def _range(cell: Cell) -> tuple[float, float]:
    assert cell.baseline
    return cell.spread.min / cell.baseline.mean, cell.spread.max / cell.baseline.mean


def _ticks(low: float, high: float) -> list[float]:
    """Round ratios, 1 always among them."""
    if high / low < 3:
        for step in _STEPS:
            counts = range(math.ceil((low - 1) / step), math.floor((high - 1) / step) + 1)
            if len(counts) <= _MOST_TICKS:
                return [1 + count * step for count in counts]
    for base in itertools.chain((2, 4), (10**power for power in itertools.count(1))):
        powers = range(math.ceil(math.log(low, base)), math.floor(math.log(high, base)) + 1)
        if len(powers) <= _MOST_TICKS:
            break
    return [float(base) ** power for power in powers]


@dataclass(frozen=True)
class Lane:
    """The steps of one submit, each with where it starts and ends."""

    heading: str
    bars: tuple[tuple[Bar, float, float], ...]


def lanes(timeline: Timeline) -> list[Lane]:
    """All share one scale, so lengths compare, but each has its own zero."""
    longest = max((max(bar.start_us, bar.end_us) for bar in timeline.bars), default=0) or 1
    return [
        Lane(
            f"Submit {submit}, queue {queue}",
            tuple((bar, bar.start_us / longest, bar.end_us / longest) for bar in bars),
        )
        for (submit, queue), bars in itertools.groupby(timeline.bars, lambda bar: (bar.submit, bar.queue))
    ]
