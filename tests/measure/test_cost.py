"""The window's verdict on made-up bursts, looked at after every round."""

import random

import numpy as np
import pytest

from barrierlab.measure.cost import Estimate, Figure
from barrierlab.measure.plan import rounds
from barrierlab.measure.results import Time
from barrierlab.measure.stats import Ratio
from barrierlab.measure.turns import BASELINE, OWN, Burst

RUNS, ROUNDS = 70, 6  # a minute's runs, though with few rounds in each
BURSTS = 2 * RUNS * ROUNDS


def wandering(rng, count, step):
    return np.exp(np.cumsum(rng.normal(0, step, count)))


# Each gives the device's slowness during every burst, whichever path it is of.
CLOCKS = {
    "steady": lambda rng: np.ones(BURSTS),
    "wandering": lambda rng: wandering(rng, BURSTS, 0.003),
    "sawtooth": lambda rng: 1 + 2 * ((np.arange(BURSTS) + rng.integers(251)) % 251) / 251,
    "two states": lambda rng: 1 + 2 * (np.cumsum(rng.random(BURSTS) < 0.01) % 2),
    "stalls": lambda rng: 1 + 4 * (rng.random(BURSTS) < 0.01),
    "going first costs": lambda rng: 1 + 0.005 * (np.arange(BURSTS) % 2 == 0),
}


def minute(clock, seed, ratio=1.0, first_allocated=1.0):
    """The GPU figure after each run that has a verdict. Each allocation is also a little lucky or unlucky."""
    rng, shuffler, estimate = np.random.default_rng(seed), random.Random(seed), Estimate()
    slowness = iter(clock(rng) * rng.normal(1, 0.002, BURSTS))
    for run, allocated in enumerate(rounds([OWN, BASELINE], RUNS, shuffler)):
        cost = {OWN: 60 * ratio * rng.normal(1, 0.001), BASELINE: 60 * rng.normal(1, 0.001)}
        cost[allocated[0]] *= first_allocated
        for number, order in enumerate(rounds([OWN, BASELINE], ROUNDS, shuffler), run * ROUNDS):
            bursts = [Burst(s, run, number, {Time.GPU: cost[s] * next(slowness)}, {}, ()) for s in order]
            estimate.add(bursts, 2)
        if estimate.figures[Time.GPU].verdict():
            yield estimate.figures[Time.GPU]


def share_called_different(figures):
    return np.mean([figure.ratio.separated for figure in figures])


@pytest.mark.parametrize("clock", CLOCKS)
def test_equal_paths_are_seldom_called_different(clock):
    assert np.mean([share_called_different(minute(CLOCKS[clock], seed)) for seed in range(4)]) <= 0.02


@pytest.mark.parametrize("clock", CLOCKS)
def test_two_percent_show_through_drift(clock):
    figures = list(minute(CLOCKS[clock], 7, ratio=1.02))
    assert share_called_different(figures) >= 0.9
    assert np.mean([f.ratio.interval[0] < 1.02 < f.ratio.interval[1] for f in figures]) >= 0.95


def test_the_luck_of_being_allocated_first_is_no_difference_and_hides_none():
    assert share_called_different(minute(CLOCKS["steady"], 1, first_allocated=1.05)) <= 0.05
    assert share_called_different(minute(CLOCKS["steady"], 1, ratio=1.02, first_allocated=1.05)) >= 0.9


def burst(slot, number, value, run=0, tick=None):
    return Burst(slot, run, number, {Time.GPU: value}, {Time.GPU: tick}, ())


def test_only_bursts_of_one_undisturbed_round_are_paired():
    estimate = Estimate()
    assert estimate.add([burst(OWN, 0, 500), burst(BASELINE, 1, 500)], 2) == []
    estimate.interrupt()
    assert estimate.add([burst(OWN, 1, 500)], 2) == []
    assert len(estimate.add([burst(OWN, 2, 12), burst(BASELINE, 2, 10)], 2)) == 1
    assert estimate.figures == {Time.GPU: Figure(12, 10)}


@pytest.mark.parametrize(("own", "separated"), [(11, False), (13, True)])
def test_one_tick_of_the_timer_is_no_difference(own, separated):
    estimate = Estimate(period_us=1.0)
    for run in range(6):
        assert not estimate.figures or estimate.figures[Time.GPU].verdict() is None
        estimate.add([burst(OWN, run, own, run), burst(BASELINE, run, 10, run)], 2)
    assert estimate.figures[Time.GPU].ratio.separated == separated


@pytest.mark.parametrize(
    ("value", "high", "separated", "words"),
    [
        (1.21, 1.222, True, "+21% ± 2% against ok"),
        (1.2162, 1.2163, True, "+21.6% ± 0.1% against ok"),
        (0.981, 0.9844, True, "−1.9% ± 0.4% against ok"),
        (1.0004, 1.0005, True, "+0.04% ± 0.01% against ok"),
        (1.21, 1.5, False, "cannot be told apart from ok"),
    ],
)
def test_the_margin_is_never_rounded_down(value, high, separated, words):
    assert Figure(1, 1, Ratio(value, (value**2 / high, high), separated, 0.1)).verdict("ok") == words
