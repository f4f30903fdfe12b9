"""Short campaigns on the real driver."""

import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from barrierlab.cli.main import main
from barrierlab.errors import Refused, Unavailable
from barrierlab.measure import storage
from barrierlab.measure.campaign import Campaign
from barrierlab.measure.plan import Plan
from barrierlab.measure.report import Report
from barrierlab.measure.results import Time
from barrierlab.runtime.worker.messages import Validation
from tests.measure.made_up import FILLS, fills
from tests.support import path_of

WRONG_ACCESS = """
steps = [{ op = "barrier", barriers = [{ src_stage = "COPY", src_access = "SHADER_WRITE" }] }]
"""
OUT_OF_RANGE = """
steps = [{ op = "fill_buffer", dst = { name = "a", offset = 1024, size = 4096 }, value = 1 }]
[buffers]
a = { size = 16 }
"""


def bench(*arguments):
    return CliRunner().invoke(main, ["bench", *map(str, arguments)], catch_exceptions=False)


def test_a_heavy_path_is_told_from_a_light_one():
    told = []
    plan = Plan((("light", fills(64)), ("heavy", fills(32 << 20))), runs=5, frames=6)
    children = set(psutil.Process().children())
    light, heavy = Report([Campaign(plan).run(told.append)]).rows
    assert heavy.verdict(Time.GPU).startswith("slower")
    assert light.checks == heavy.checks == "hash right"
    assert [progress.done for progress in told[2:]] == list(range(10))
    assert told[-1].seconds_left > 0
    assert set(psutil.Process().children()) <= children


def test_the_command_prints_the_promised_json_and_saves(tmp_path):
    files = [tmp_path / f"r.{suffix}" for suffix in ("json", "csv", "html")]
    outputs = [word for file in files for word in ("-o", file)]
    run = bench("ok", "ok", "stage_miss", "--runs", 1, "--frames", 3, "--json", *outputs)
    assert run.exit_code == 1
    paths = json.loads(run.stdout)["paths"]
    assert [(p["name"], p["label"], p["faults"]) for p in paths] == [
        ("ok", "ok", []),
        ("ok", "ok (2)", []),
        ("stage_miss", "stage_miss", ["RAW"]),
    ]
    for path in paths:
        assert all(0 < path[time]["min"] <= path[time]["mean"] <= path[time]["max"] for time in Time)
        assert path["separated"] == dict.fromkeys(Time, False)
        assert list(path["hashes"]) == ["373aea8d1e1b3b83"]
    assert "stage_miss" in files[1].read_text()

    again = bench("--load", files[0], "--load", files[2])
    assert again.exit_code == 0
    assert all(words in again.stdout for words in ("B: stage_miss", "hazardous (RAW)", "too few runs"))


def test_the_cost_of_validation_and_a_timeline():
    levels = (Validation.OFF, Validation.SYNC)
    results = Campaign(Plan((("p", fills(64)),), runs=1, frames=8, validation=levels, timeline=True)).run()
    plain, checked = Report([results]).rows
    assert results.machine.layer
    assert (checked.label, checked.baseline) == ("p, core + syncval", plain.series)
    bars = plain.series.timeline.bars
    assert [(bar.step, bar.submit) for bar in bars] == [(1, 1), (2, 1), (4, 2)]
    assert plain.overhead_text.startswith("Timestamps can slow the frame: GPU time is")


def test_cancelling_keeps_whole_runs_only():
    campaign = Campaign(Plan((("a", fills(64)), ("b", fills(64))), runs=3, frames=4))
    results = campaign.run(lambda progress: progress.done == 7 and campaign.cancel())
    assert (results.runs, results.planned_runs, results.parts) == (1, 3, 2)
    assert "Cancelled after 1 of 3 runs." in Report([results]).sources[0].cautions


def stopping_the_worker_after(campaign, samples):
    def tell(progress):
        if progress.done == samples:
            (worker,) = campaign._workers.values()
            os.kill(worker.pid, signal.SIGSTOP)  # a dead worker would just be started again
            worker.silence_seconds = 0.2

    return tell


def test_a_lost_worker_keeps_the_finished_runs_and_tells_why(tmp_path):
    plan = Plan((("a", fills(64)), ("b", fills(64))), runs=3, frames=4)
    campaign = Campaign(plan)
    results = campaign.run(stopping_the_worker_after(campaign, 5))
    storage.save(Report([results]), tmp_path / "kept.json")
    cautions = " ".join(Report(storage.load(tmp_path / "kept.json")).sources[0].cautions)
    assert (
        results.runs == 1 and "Stopped after 1 of 3 runs." in cautions and "worker process hung" in cautions
    )
    campaign = Campaign(plan)
    with pytest.raises(Unavailable, match="worker process hung"):
        campaign.run(stopping_the_worker_after(campaign, 1))


def test_an_invalid_path_runs_only_under_the_layer():
    paths = (("fine", fills(64)), ("wrong", path_of(WRONG_ACCESS)))
    with pytest.raises(Refused, match="wrong is invalid, so it never runs without the layer"):
        Campaign(Plan(paths, validation=(Validation.CORE, Validation.OFF))).run()
    with pytest.raises(Refused, match="could hang or crash"):
        Campaign(Plan((("far", path_of(OUT_OF_RANGE)),), validation=(Validation.CORE,))).run()
    results = Campaign(Plan(paths, runs=1, frames=2, validation=(Validation.CORE,))).run()
    assert [series.faults for series in results.paths] == [(), ("invalid",)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "Name the paths"),
        (("ok", "--runs", 0), "--runs"),
        (("ok", "okk"), "Did you mean ok"),
        (("ok", "--validation", "off,all"), "syncval"),
        (("--set", "no such set"), "--list-sets"),
        (("ok", "-o", "r.txt"), ".json, .csv or .html"),
        (("ok", "-o", "no/such/folder/r.json"), "no such folder"),
        (("--load", "missing.json"), "Cannot read missing.json"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(arguments, words):
    run = bench(*arguments)
    assert (run.exit_code, run.stdout) == (2, "")
    assert words in run.stderr


def test_the_command_runs_without_qt(tmp_path):
    (tmp_path / "p.toml").write_text("format = 1\n" + FILLS.format(size=64))
    code = "import sys; sys.modules['PySide6'] = None; from barrierlab.cli.main import main; main()"
    arguments = ["bench", "p.toml", "--runs", "1", "--frames", "1", "-o", "r.json"]
    subprocess.run([sys.executable, "-c", code, *arguments], cwd=tmp_path, check=True, capture_output=True)
    assert storage.load(tmp_path / "r.json")[0].paths[0].name == "p"
