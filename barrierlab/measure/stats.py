"""From frames to runs, and from two sets of runs to a verdict. docs/measuring.md explains the method.

Frames of one run share a clock speed, a core and an allocation, so they are not independent. The unit
of evidence is the sample: one start from fresh resources, reduced to one number.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

FEWEST_RUNS = 3
FEWEST_SAMPLES = 5
_TRIMMED = 0.2
_FALSE_CALLS_PER_CAMPAIGN = 0.05
_FALSE_CALLS_PER_TIME = 0.005


@dataclass(frozen=True)
class Spread:
    min: float
    mean: float
    max: float


@dataclass(frozen=True)
class Ratio:
    """A mean over the baseline's. With too few runs there is no interval, and nothing is separated."""

    value: float
    interval: tuple[float, float] | None = None
    separated: bool = False
    detectable: float | None = None  # the least change, in the direction seen, that would have separated


def parts_per_run(runs: int) -> int:
    """Where a machine has a fast and a slow state, three samples a side fall apart by chance once in 32
    tries, however tight each side is. No test on so few can tell, so such runs are taken in halves."""
    return 2 if FEWEST_RUNS <= runs < FEWEST_SAMPLES else 1


def typical(frames: Sequence[float], block: int = 1) -> float:
    """A trimmed mean. A mean would follow one stall; a median would stick to a tick of the timer.

    Frames in flight can finish in bursts, so frame times are first averaged in blocks of that many.
    """
    block = min(block, len(frames))
    whole = np.asarray(frames[: len(frames) // block * block], dtype=float)
    ordered = np.sort(whole.reshape(-1, block).mean(axis=1))
    cut = int(len(ordered) * _TRIMMED)
    return float(ordered[cut : len(ordered) - cut].mean())


def tick_of(frames: Sequence[float]) -> float | None:
    """The finest step that the timer was seen to take. Some GPUs step far wider than their period."""
    steps = np.diff(np.unique(np.round(frames, 4)))
    return float(steps.min()) if len(steps) else None


def runs_of(samples: Sequence[float], parts: int) -> list[float]:
    return [math.fsum(samples[i : i + parts]) / parts for i in range(0, len(samples), parts)]


def spread(runs: Sequence[float]) -> Spread:
    low, high = min(runs), max(runs)
    return Spread(low, min(max(math.fsum(runs) / len(runs), low), high), high)


def confidence(comparisons: int) -> float:
    """The level of each interval, such that the three times of all the comparisons share 5% (Bonferroni)."""
    return 1 - min(_FALSE_CALLS_PER_TIME, _FALSE_CALLS_PER_CAMPAIGN / (3 * max(comparisons, 1)))


@lru_cache(maxsize=1024)
def student(level: float, freedom: int) -> float:
    """The t whose two tails hold 1 - `level`. With t = sqrt(n) tan(a), the density is cos(a) ** (n - 1)."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.concatenate([[0], np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))])
    return math.sqrt(freedom) * math.tan(np.interp(level * mass[-1], mass, edges))


def compare(
    baseline: Sequence[float], samples: Sequence[float], parts: int, level: float, tick: float = 0.0
) -> Ratio | None:
    """None where either side was too short to time."""
    base, own = spread(runs_of(baseline, parts)), spread(runs_of(samples, parts))
    if min(base.min, own.min) <= 0:
        return None
    value = own.mean / base.mean
    if min(len(baseline), len(samples)) < max(FEWEST_SAMPLES, FEWEST_RUNS * parts):
        return Ratio(value)
    # Rounding to the timer's tick can bias each side by half a tick, and repeating does not remove that.
    # The extra thousandth keeps exactly one tick inside the interval.
    margin = _welch_margin(baseline, samples, level) + math.log1p(1.001 * tick / min(base.mean, own.mean))
    low, high = value * math.exp(-margin), value * math.exp(margin)
    apart = own.min > base.max or own.max < base.min
    if value >= 1:
        detectable = max(math.exp(margin), value * base.max / own.min) - 1
    else:
        detectable = 1 - min(math.exp(-margin), value * base.min / own.max)
    return Ratio(value, (low, high), apart and not low <= 1 <= high, detectable)


def ratio_of_turns(turns: Sequence[tuple[float, float]]) -> Ratio | None:
    """One run's ratio, from pairs of the baseline's time and the path's that were taken side by side.

    Both times of a pair saw the same clock speed, so drift cancels. None where they were too short to time.
    """
    logs = [math.log(own / baseline) for baseline, own in turns if min(baseline, own) > 0]
    return Ratio(math.exp(typical(logs))) if logs else None


def compare_in_turns(ratios: Sequence[float], level: float, tick: float = 0.0) -> Ratio | None:
    """`compare`, for runs that are ratios already. `tick` is a share of the baseline's time.

    The baseline is then 1 in every run, which makes Welch's interval the paired one. As soon as there are
    enough runs, each is merged with its mirror image: neighbours are alike, and the order's effect cancels.
    """
    if len(ratios) >= 2 * FEWEST_SAMPLES:
        ratios = runs_of(ratios[: len(ratios) // 2 * 2], 2)
    return compare([1.0] * len(ratios), ratios, 1, level, tick)


def _welch_margin(baseline: Sequence[float], samples: Sequence[float], level: float) -> float:
    """Half of Welch's interval on the logarithm of the ratio of means."""
    sides = [(float(np.var(np.divide(s, np.mean(s)), ddof=1)) / len(s), len(s)) for s in (baseline, samples)]
    variance = sum(part for part, _ in sides)
    if variance == 0:
        return 0.0
    freedom = 1 / sum((part / variance) ** 2 / (count - 1) for part, count in sides)
    return student(level, int(freedom + 1e-9)) * math.sqrt(variance)
