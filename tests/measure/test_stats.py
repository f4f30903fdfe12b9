import random

import numpy as np
import pytest

from barrierlab.measure import stats
from barrierlab.measure.plan import rounds

LEVEL = stats.confidence(1)

# Each gives the time of every slot of a campaign, whichever path stands in it.
NOISES = {
    "normal": lambda rng, n: 100 + rng.normal(size=n),
    "skewed": lambda rng, n: 100 * rng.lognormal(sigma=0.7, size=n),
    "outliers": lambda rng, n: 100 + rng.normal(size=n) + 500 * (rng.random(n) < 0.2),
    "two states": lambda rng, n: 100 + 0.01 * rng.normal(size=n) + 50 * (rng.random(n) < 0.5),
    "warming up": lambda rng, n: 100 + 0.1 * rng.normal(size=n) + 5 * np.arange(n),
    "wandering": lambda rng, n: 100 + np.cumsum(rng.normal(size=n)),
    "going first costs": lambda rng, n: 100 + 0.01 * rng.normal(size=n) + 20 * (np.arange(n) % 2 == 0),
    "quantized": lambda rng, n: np.round(100.5 + 0.1 * rng.normal(size=n)),
}


def called_different(noise, runs, rng, shuffler):
    """One campaign of a path against itself. Its three times are independent, which is the worst case."""
    parts = stats.parts_per_run(runs)
    slots = np.concatenate(list(rounds([False, True], runs * parts, shuffler)))
    times = (noise(rng, len(slots)) for _ in range(3))
    return any(stats.compare(t[slots].tolist(), t[~slots].tolist(), parts, LEVEL).separated for t in times)


@pytest.mark.parametrize("runs", [3, 4, 5, 8])
@pytest.mark.parametrize("noise", NOISES)
def test_a_path_is_seldom_called_different_from_itself(noise, runs):
    rng, shuffler = np.random.default_rng(runs), random.Random(runs)
    assert sum(called_different(NOISES[noise], runs, rng, shuffler) for _ in range(200)) <= 200 / 20


@pytest.mark.parametrize("runs", [3, 4, 5, 8])
def test_a_real_difference_is_found(runs):
    rng, parts = np.random.default_rng(1), stats.parts_per_run(runs)
    tries = [rng.normal([[100], [106]], 1, size=(2, runs * parts)) for _ in range(100)]
    ratios = [stats.compare(a, b, parts, LEVEL) for a, b in tries]
    assert sum(ratio.separated for ratio in ratios) >= 95
    assert sum(ratio.interval[0] < 1.06 < ratio.interval[1] for ratio in ratios) >= 97


@pytest.mark.parametrize("runs", [1, 2])
def test_one_or_two_runs_separate_nothing(runs):
    ratio = stats.compare([1.0] * runs, [1000.0] * runs, stats.parts_per_run(runs), LEVEL)
    assert ratio == stats.Ratio(1000.0, None, False, None)


def test_both_conditions_are_needed():
    apart_but_wide = stats.compare([10, 10, 10, 10, 10], [10.1, 10.1, 10.1, 10.1, 30], 1, LEVEL)
    assert apart_but_wide.interval[0] < 1
    assert not apart_but_wide.separated
    narrow_but_overlapping = stats.compare([10] * 30 + [12], [11] * 31, 1, LEVEL)
    assert narrow_but_overlapping.interval[0] > 1
    assert not narrow_but_overlapping.separated


def test_one_tick_of_the_timer_is_no_difference():
    assert not stats.compare([4.096] * 5, [5.12] * 5, 1, LEVEL, tick=1.03).separated
    assert not stats.compare([4.0] * 5, [5.0] * 5, 1, LEVEL, tick=1.0).separated
    assert not stats.compare([3.072] * 5, [2.048] * 5, 1, LEVEL, tick=1.024).separated
    assert stats.compare([4.096] * 5, [8.192] * 5, 1, LEVEL, tick=1.024).separated
    assert stats.tick_of([4.096, 5.12, 4.096 + 1e-12, 8.192]) == pytest.approx(1.024)
    assert stats.tick_of([4.096] * 9) is None


@pytest.mark.parametrize("sign", [1, -1])
def test_the_detectable_difference_is_where_the_verdict_turns(sign):
    rng = np.random.default_rng(2)
    for _ in range(20):
        base, own = rng.normal(100, 3, size=(2, 5))
        own *= base.mean() / own.mean()
        least = stats.compare(base, own * (1 + sign * 1e-6), 1, LEVEL).detectable
        assert stats.compare(base, own * (1 + sign * least * 1.01), 1, LEVEL).separated
        assert not stats.compare(base, own * (1 + sign * least * 0.99), 1, LEVEL).separated


@pytest.mark.parametrize(
    ("level", "freedom", "t"), [(0.95, 1, 12.706), (0.99, 4, 4.604), (0.995, 8, 3.833), (0.999, 120, 3.373)]
)
def test_students_t_matches_the_tables(level, freedom, t):
    assert stats.student(level, freedom) == pytest.approx(t, abs=1e-3)


def test_more_comparisons_widen_each_interval():
    assert stats.confidence(1) == 0.995
    assert (1 - stats.confidence(12)) * 36 == pytest.approx(0.05)


def test_a_run_is_not_moved_by_stalls_nor_stuck_to_a_tick():
    assert stats.typical([10.0] * 90 + [5000.0] * 10) == 10
    assert 10 < stats.typical([10.0] * 60 + [11.0] * 40) < 10.5
    assert stats.typical([1.0, 1.0, 28.0] * 20, block=3) == 10
    assert stats.typical([7.0], block=3) == 7


def test_nothing_is_divided_by_a_time_of_zero():
    assert stats.compare([0.0] * 5, [1.0] * 5, 1, LEVEL) is None
