"""The turns of live timing, on a real worker."""

import itertools
import os
import signal

import psutil
import pytest

from barrierlab.errors import Refused
from barrierlab.measure.cost import typical_figures
from barrierlab.measure.results import Time
from barrierlab.measure.tally import stand_in_notes
from barrierlab.measure.turns import BASELINE, OWN, Turns
from barrierlab.runtime.worker.client import Worker, WorkerLost
from barrierlab.runtime.worker.messages import Validation
from tests.measure.made_up import fills
from tests.support import path_of, preset

INVALID = path_of("""
steps = [{ op = "barrier", barriers = [{ src_stage = "COPY", src_access = "SHADER_WRITE" }] }]
""")


@pytest.fixture(scope="module")
def worker():
    with Worker(Validation.OFF) as worker:
        yield worker


def bursts_of(turns, worker):
    while True:
        yield from turns.take(worker, 0.01)


def first_runs(turns, worker, count):
    return list(itertools.takewhile(lambda burst: burst.run < count, bursts_of(turns, worker)))


def test_paths_take_shuffled_turns_at_running_and_at_being_allocated(worker, monkeypatch):
    started, start = [], worker.start_timed
    monkeypatch.setattr(worker, "start_timed", lambda slot: (started.append(slot), start(slot)))
    bursts = list(itertools.islice(bursts_of(Turns(fills(1 << 22), fills(64)), worker), 120))
    slots = [burst.slot for burst in bursts]
    mirrored = {(OWN, BASELINE, BASELINE, OWN), (BASELINE, OWN, OWN, BASELINE)}
    assert set(zip(*[iter(slots)] * 4, strict=True)) == mirrored
    assert len(started) >= 4 and set(zip(*[iter(started)] * 4, strict=False)) <= mirrored
    assert len(started) // 2 >= len({burst.run for burst in bursts})
    figure = typical_figures([{a.slot: a, b.slot: b} for a, b in zip(*[iter(bursts)] * 2, strict=True)])
    assert figure[Time.GPU].own > figure[Time.GPU].baseline


def test_bursts_that_are_not_counted_give_nothing_and_end_no_run(worker):
    turns = Turns(fills(64), None)
    assert not any(turns.take(worker, 0.02, counted=False) for _ in range(10))
    assert next(bursts_of(turns, worker)).run == 0


@pytest.mark.parametrize(
    ("changes", "frames"), [({}, 1), ({"frames_in_flight": 3}, 3), ({"repeat": False}, 1)]
)
def test_a_frame_that_outlasts_a_burst_runs_as_few_times_as_it_can(worker, changes, frames):
    worker.load_timed(fills(64).but(**changes), OWN)
    worker.start_timed(OWN)
    for _ in range(2):
        timings = worker.burst(OWN, 0)
        assert len(timings.gpu_us) == len(timings.record_us) == len(timings.frame_us) == frames


def test_runs_that_have_ended_hold_no_memory():
    with Worker(Validation.OFF) as worker:
        worker.load_timed(preset("ok"), OWN)

        def memory_after(runs):
            for _ in range(runs):
                worker.start_timed(OWN)
                worker.burst(OWN, 0)
            return psutil.Process(worker.pid).memory_info().rss

        warm = memory_after(100)
        assert memory_after(400) - warm < 3 << 20  # cycles that wait for the collector would hold 7 MB


def test_an_invalid_baseline_is_not_run_and_the_path_is_timed_alone(worker):
    turns = Turns(fills(64), INVALID)
    assert {burst.slot for burst in first_runs(turns, worker, 1)} == {OWN}
    assert "only under the layer" in turns.baseline_problem
    with pytest.raises(Refused):
        first_runs(Turns(INVALID, fills(64)), worker, 1)


def test_turns_go_on_with_a_new_worker(worker):
    turns = Turns(fills(64), fills(64))
    first_runs(turns, worker, 1)
    os.kill(worker.pid, signal.SIGKILL)
    with pytest.raises(WorkerLost):
        turns.take(worker, 0)
    assert {burst.slot for burst in first_runs(turns, worker, 3)} == {OWN, BASELINE}


def test_bursts_are_valid_vulkan_and_leave_nothing_behind():
    with Worker(Validation.CORE) as checked:
        assert first_runs(Turns(preset("async_compute_in_flight"), preset("event_split")), checked, 2)
        assert checked.leaks() == ()


def test_work_that_stands_for_a_program_is_noted():
    generated = preset("compute_to_compute")
    assert stand_in_notes(generated) == stand_in_notes(fills(64)) == ()
    assert "Stand-in shaders" in stand_in_notes(generated.but(lesson=None))[0]
    assert "An import" in stand_in_notes(fills(64).but(approximated=("A format.",)))[0]
