"""A driver that crashes on surfaces costs one worker, and then gives every answer without them."""

import json

import pytest

from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.runtime.worker.client import Worker, WorkerLost
from tests.engine.fragile import crash_in
from tests.support import lab, preset


def test_run_gives_the_verdict_and_the_hash_and_says_why_it_had_no_surface(tmp_path, monkeypatch):
    crashes = crash_in("vkGetPhysicalDeviceSurfaceSupportKHR", tmp_path, monkeypatch)
    ran = lab("run", "stage_miss", "--frames", 3, "--json")
    result = json.loads(ran.stdout)
    assert (ran.returncode, crashes(), result["hashes"]) == (1, 1, {"373aea8d1e1b3b83": 3})
    assert [(m["id"], m["count"]) for m in result["messages"]] == [("SYNC-HAZARD-READ-AFTER-WRITE", 3)]
    assert RunGap.NO_SURFACE in result["not_checked"]
    assert "crashed in vkGetPhysicalDeviceSurfaceSupportKHR" in " ".join(result["not_checked"])


def test_a_worker_that_is_started_again_does_not_crash_again(tmp_path, monkeypatch):
    crashes = crash_in("vkQueuePresentKHR", tmp_path, monkeypatch)
    with Worker() as worker:
        for _ in range(2):
            verdict = worker.validate(preset("ok"), 2)
            assert verdict.messages == () and RunGap.NO_SURFACE in verdict.unchecked
            worker.close()
    assert crashes() == 1


def test_another_crash_is_not_blamed_on_surfaces(tmp_path, monkeypatch):
    crashes = crash_in("vkCmdDraw", tmp_path, monkeypatch)
    with Worker() as worker, pytest.raises(WorkerLost, match="crashed"):
        worker.validate(preset("ok"), 1)
    assert (crashes(), worker.surface_crash) == (1, None)
