"""From batches to a ratio, on made-up times with drift, outliers and a rhythm of the program's own."""

import random

import pytest

from barrierlab.trying import timing
from barrierlab.trying.bisection import fewest
from barrierlab.trying.notes import Batch, Variant


def run(rng, gain, presents=False, reused=False):
    """A long batch and a short one take turns. Only the long one gains."""
    batches, clock = [], rng.uniform(0.8, 1.2)
    for pair in range(100):
        for turn, variant in enumerate(rng.sample([*Variant], 2)):
            clock *= rng.lognormvariate(0, 0.005)
            noise = clock * rng.lognormvariate(0, 0.05) * (20 if rng.random() < 0.01 else 1)
            times = 900 * (gain if variant is Variant.WITH else 1), 100
            for kind in (0, 1) if presents else (turn,):
                batches.append(
                    Batch((2 * pair + turn) * presents, 0, variant, reused, kind, True, times[kind] * noise)
                )
    return list(timing.samples(batches, 200 * presents))


def ratio(rng, gain, presents=False):
    runs = [run(rng, gain, presents) for _ in range(6)]
    return timing.of_turns([timing.in_turns(one) for one in runs], timing.tick(runs))


@pytest.mark.parametrize("presents", [False, True])
def test_the_ratio_is_that_of_the_whole_time(presents):
    found = ratio(random.Random(1), 0.5, presents)
    assert found.separated and found.value == pytest.approx(0.55, rel=0.02)


def test_a_program_is_seldom_different_from_itself():
    rng = random.Random(2)
    assert sum(ratio(rng, 1).separated for _ in range(40)) <= 2


def test_resubmitted_command_buffers_cannot_alternate():
    assert timing.in_turns(run(random.Random(3), 0.5, reused=True)) is None


@pytest.mark.parametrize("needed", [{0}, {11}, {3, 4}, {0, 6, 11}])
def test_bisection_keeps_just_the_sites_that_are_needed_together(needed):
    assert set(fewest(range(12), lambda chosen: needed <= set(chosen))) == needed
