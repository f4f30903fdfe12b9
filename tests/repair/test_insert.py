import pytest

from barrierlab.path import edits
from barrierlab.path.describe import entry_text
from barrierlab.repair.insert import barrier_at, barrier_between
from tests.analysis.scenarios import FRAGMENT_READS, HOST_READ, HOST_WAIT, ON_COLOR
from tests.analysis.scenes import copy, dispatch, faults, fill, rendering, scene, submit
from tests.support import case, preset


def entries(barrier):
    return [entry_text(entry) for entry in barrier.barriers]


@pytest.mark.parametrize("index", [3, 5, 7, 11])
def test_each_barrier_of_ok_comes_back_as_it_was(index):
    path = preset("ok")
    assert (
        barrier_at(edits.delete(path, [path.steps[index].id]), index).barriers == path.steps[index].barriers
    )


def test_one_mip_gets_its_own_transition():
    path = case("mip_targets_fixed")
    assert barrier_at(edits.delete(path, [path.steps[4].id]), 4).barriers == path.steps[4].barriers


def test_a_transition_waits_for_the_frame_before():
    path = case("shared_depth_fixed")
    path = edits.delete(path, [path.steps[0].id])
    assert faults(edits.insert(path, 0, [barrier_at(path, 0)])) == []


def test_hazards_of_different_stages_get_an_entry_each():
    path = scene(fill("a"), dispatch(writes="b"), copy("a", "c"), dispatch("b", "big"))
    assert entries(barrier_at(path, 2)) == [
        "global: CLEAR/TRANSFER_WRITE > COPY/TRANSFER_READ",
        "global: COMPUTE_SHADER/SHADER_STORAGE_WRITE > COMPUTE_SHADER/SHADER_STORAGE_READ",
    ]


def test_steps_with_no_conflict_get_an_execution_dependency():
    assert entries(barrier_at(scene(fill("a"), dispatch(writes="b")), 1)) == [
        "global: CLEAR/NONE > COMPUTE_SHADER/NONE"
    ]


def test_a_barrier_for_a_draw_goes_before_its_pass():
    path = scene(fill("a"), fill("b"), rendering(ON_COLOR, FRAGMENT_READS))
    index, barrier = barrier_between(path, path.steps[0].id, path.steps[3].id)
    assert (index, entries(barrier)) == (
        2,
        ["global: CLEAR/TRANSFER_WRITE > FRAGMENT_SHADER/SHADER_STORAGE_READ"],
    )


def test_a_barrier_for_the_host_goes_before_the_submit():
    path = scene(fill("a"), submit(), HOST_WAIT, HOST_READ)
    index, barrier = barrier_between(path, path.steps[0].id, path.steps[3].id)
    assert (index, entries(barrier)) == (1, ["global: CLEAR/TRANSFER_WRITE > HOST/HOST_READ"])
