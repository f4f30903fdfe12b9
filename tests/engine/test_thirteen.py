"""The article's experiment, and the sample cases, on the real driver and layer."""

import pytest

from barrierlab.analysis.findings import Kind
from barrierlab.errors import Refused
from barrierlab.runtime.worker.witness import witness
from tests.support import CASES, case, preset

HASH = "373aea8d1e1b3b83"
RAW, WAW = "SYNC-HAZARD-READ-AFTER-WRITE", "SYNC-HAZARD-WRITE-AFTER-WRITE"
THIRTEEN = {
    "ok": (4, 4, None),
    "conservative": (4, 4, None),
    "batched": (3, 4, None),
    "widemask": (3, 4, None),
    "fused": (3, 3, None),
    "layout_full": (4, 4, None),
    "dep_war": (5, 5, None),
    "dep_waw": (5, 5, None),
    "dep_raw_miss": (3, 3, RAW),
    "dep_waw_miss": (4, 4, WAW),
    "stage_miss": (4, 4, RAW),
    "sem_ok": (4, 4, None),
    "sem_nobarrier": (3, 3, None),
}


@pytest.mark.parametrize("name", THIRTEEN)
def test_counts_messages_and_hash_over_100_frames(name, checker, runner):
    calls, barriers, hazard = THIRTEEN[name]
    verdict = checker.validate(preset(name), 100)
    assert (verdict.barrier_calls, verdict.barriers, verdict.unchecked) == (calls, barriers, ())
    assert [(m.id, m.count, m.resource) for m in verdict.messages] == [(hazard, 100, "a")] * bool(hazard)
    hashes = runner.hash(preset(name), 100)
    assert hashes.hashes == hashes.right == (HASH,) * 100


@pytest.mark.parametrize("name", THIRTEEN)
def test_a_forced_order_changes_the_bytes_of_the_wrong_paths_alone(name, checker):
    seen = witness(checker, preset(name))
    assert seen.caption.startswith("Forced order:")
    assert seen.hashes.right == (HASH,)
    assert (seen.hashes.hashes == (HASH,)) == (THIRTEEN[name][2] is None)


@pytest.mark.parametrize("name", CASES)
def test_a_case_gives_the_syncval_result_that_it_expects(name, checker):
    path = case(name)
    expect = path.expect
    try:
        messages = checker.validate(path, 6).messages
    except Refused:
        assert expect.verdict == "invalid"
        return
    if expect.syncval == "false alarm":
        assert messages and all(message.hazard for message in messages)
    elif expect.syncval == "misses" or expect.verdict == "clean":
        assert messages == ()
    elif expect.verdict == "invalid":
        assert any(message.id.startswith("VUID-") for message in messages)
    else:
        assert all(message.hazard and message.step and message.prior_step for message in messages)
        assert (Kind(expect.verdict), expect.resource) in {(m.hazard, m.resource) for m in messages}


def test_a_message_names_both_steps(checker):
    path = preset("stage_miss")
    (message,) = checker.validate(path, 1).messages
    assert (path.numbers()[message.prior_step], path.numbers()[message.step]) == (2, 5)


def test_a_render_pass_transition_gets_its_image(checker):
    (message,) = checker.validate(preset("swapchain_render_pass_implicit"), 1).messages
    assert message.resource == "swapchain"
