"""The advice for a read by the host mends it at once."""

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import analyze
from tests.analysis.scenes import dispatch, faults, scene, step, submit


def wait(value):
    return step("host_wait", 'semaphore = "line"', f"value = {value}")


@pytest.mark.parametrize(
    "between",
    [
        (submit(signal=("line", "CS", 2)), wait(2)),  # the barrier must lead on to the signal
        (submit(signal=("line", "ALL", 2)), wait(1), wait(2)),  # the first wait is not what falls short
    ],
)
def test_the_advice_shows_a_write_to_the_host(between):
    path = scene(
        submit(signal=("line", "ALL", 1)), dispatch(writes="a"), *between, step("host_read", 'src = "a"')
    )
    (fault,) = analyze(path).faults
    assert faults(follow(path, fault.advice)) == []
