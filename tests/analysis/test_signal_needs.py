"""Advice keeps the signals of a timeline in order where several queues take turns with it."""

from random import Random

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import analyze
from barrierlab.repair.tighten import tighten
from tests.analysis.scenes import barrier, fill, step
from tests.support import path_of

STAGES = ["ALL_COMMANDS", "COMPUTE_SHADER", "CLEAR|COMPUTE_SHADER", "ALL_TRANSFER|COMPUTE_SHADER", "CLEAR"]


def turns(seed):
    random, steps, count = Random(seed), [], 5
    for n in range(count):
        steps += [fill(f"b{n}")] * random.randrange(2)
        steps += [barrier(" > ".join(random.choices(STAGES, k=2))) for _ in range(random.randrange(3))]
        wait, signal = (
            f'[{{ semaphore = "order", stage = "{random.choice(STAGES)}", value = {value} }}]'
            for value in (n, n + 1)
        )
        queue = random.choice(["main", "other", "third"])
        steps.append(step("submit", f'queue = "{queue}", wait = {wait}, signal = {signal}'))
        steps += [step("host_wait", f'semaphore = "order", value = {n + 1}')] * (random.random() < 0.15)
    buffers = "\n".join(f"b{n} = {{ size = 16, per_frame = true }}" for n in range(count))
    return path_of(
        f"frames_in_flight = {random.randint(1, 2)}\nsteps = [{', '.join(steps)}]\n[buffers]\n{buffers}\n"
        '[semaphores]\norder = { type = "timeline" }\n[queues]\nother = {}\nthird = {}'
    )


@pytest.mark.parametrize("first", [0, 40])
def test_each_piece_of_advice_and_all_together_keep_signals_in_order(first):
    reports = [(path, analyze(path)) for path in map(turns, range(first, first + 40))]
    valid = [(path, report) for path, report in reports if not report.faults]
    assert 5 < len(valid) < len(reports)
    for path, report in valid:
        for advised in (tighten(path).path, *(follow(path, finding.advice) for finding in report.findings)):
            assert not analyze(advised, waste=False).faults
