"""The exported program's options, and what it says when it cannot check."""

import os
import re
import subprocess

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.syncval import REASONS
from barrierlab.errors import BadInput
from barrierlab.exporters import render
from barrierlab.exporters.program.facts import UNDER_THE_LABS_LAYER
from barrierlab.machine.discovery import prefix
from barrierlab.path.reader import load
from tests.engine.test_guards import looping_draw
from tests.export import tools
from tests.export.paths import named
from tests.machine.loader_settings import force_the_layer
from tests.support import ROOT, path_of, preset

WAW = "SYNC-HAZARD-WRITE-AFTER-WRITE"
INVALID = """
readback = ["a"]
steps = [{ op = "barrier", barriers = [{ src_stage = "COPY", src_access = "INDEX_READ" }] }]
buffers.a = { size = 16 }
"""


def altered(name, folder, old, new):
    source = render(preset(name), "program").text
    assert old in source
    return tools.build(source.replace(old, new, 1), folder)


@pytest.fixture(scope="module")
def hazardous(tmp_path_factory):
    """Built against the system's headers, as the other test builds against the lab's."""
    return tools.build(
        render(preset("dep_waw_miss"), "program").text, tmp_path_factory.mktemp("c"), "-std=c99"
    )


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return tools.build(render(preset("ok"), "program").text, tmp_path_factory.mktemp("c"))


def test_a_fault_that_only_the_lab_sees_gives_status_1(tmp_path, clean):
    ran = tools.run(tools.build(render(preset("uniform_shared"), "program").text, tmp_path), "--frames", 4)
    assert (ran.returncode, tools.printed_messages(ran.stdout)) == (1, {})
    assert re.search(r"result: FAULT; .*the lab's analysis found 1", ran.stdout)
    ran = tools.run(clean, "--frames", 2)
    assert (ran.returncode, ran.stdout.splitlines()[-1]) == (0, "result: no fault seen")


def test_a_path_with_gaps_is_not_called_wholly_checked(tmp_path):
    source = render(path_of('left_out = ["vkCmdTraceRaysKHR"]'), "program").text
    ran = tools.run(tools.build(source, tmp_path), "--frames", 1, "--only", "verdict")
    assert ran.returncode == 0 and "only partly checked" in ran.stdout.splitlines()[-1]


def test_loader_settings_force_no_layer_into_the_times(clean, tmp_path):
    force_the_layer(tmp_path / "config")
    (tmp_path / "tmp").mkdir()
    arguments = "--frames", 1, "--only", "time"
    variables = {"XDG_CONFIG_HOME": str(tmp_path / "config"), "TMPDIR": str(tmp_path / "tmp")}
    ran = tools.run(clean, *arguments, **variables)
    assert ran.returncode == 0 and "forced" not in ran.stdout and not os.listdir(tmp_path / "tmp")
    ran = tools.run(clean, *arguments, **variables | {"TMPDIR": str(tmp_path / "none")})
    assert "the loader forced VK_LAYER_KHRONOS_validation on" in ran.stdout


def test_it_switches_syncval_on_and_reports_every_frame(hazardous):
    ran = tools.run(hazardous, "--frames=12")
    assert ran.returncode == 1
    assert f"error: {WAW} x12 at step 3 after step 2\n" in ran.stdout
    assert re.search(r"\| vkCmdFillBuffer\(\).*\[a\]", ran.stdout)
    assert tools.printed_hashes(ran.stdout) == {"373aea8d1e1b3b83": 12}
    times = dict(re.findall(r"^(\w+)_us: trimmed mean ([\d.]+)", ran.stdout, re.MULTILINE))
    assert set(times) == {"record", "gpu", "frame"}
    assert all(0 < float(time) < 60e6 for time in times.values())
    assert ran.stdout.endswith("result: FAULT\n")


def test_users_settings_cannot_hide_a_hazard(hazardous, tmp_path):
    settings = tmp_path / "vulkan/settings.d/vk_layer_settings.txt"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        f"khronos_validation.message_id_filter = {WAW}\nkhronos_validation.validate_sync = false\n"
    )
    variables = {"VK_LAYER_MESSAGE_ID_FILTER": WAW, "VK_KHRONOS_VALIDATION_VALIDATE_SYNC": "0"}
    ran = tools.run(hazardous, "--frames", 2, "--only", "verdict", XDG_DATA_HOME=str(tmp_path), **variables)
    assert tools.printed_messages(ran.stdout) == {WAW: 2}


def test_without_a_layer_it_never_looks_clean(hazardous, clean, tmp_path):
    ran = tools.run(hazardous, "--frames", 1, VK_LAYER_PATH=str(tmp_path))
    assert ran.returncode == 1  # the lab knew of the fault
    assert "synchronization not checked: no validation layer was found" in ran.stdout
    assert "barrierlab setup" in ran.stdout
    assert re.search("result: .*synchronization not checked.*analysis found 1", ran.stdout)
    assert tools.printed_hashes(ran.stdout) == {"373aea8d1e1b3b83": 1}
    assert tools.run(clean, "--only", "verdict", VK_LAYER_PATH=str(tmp_path)).returncode == 3


@pytest.mark.parametrize(
    "arguments", [["--no-layer", "--frames", "1"], ["--plain"], ["--only=time", "--frames=1"]]
)
def test_runs_that_leave_the_layer_out_say_so(hazardous, clean, arguments):
    assert tools.run(clean, *arguments).returncode == 0
    ran = tools.run(hazardous, *arguments)
    assert ran.returncode == int(arguments != ["--plain"])
    assert "synchronization not checked" in ran.stdout.splitlines()[-1]
    assert "SYNC-HAZARD" not in ran.stdout


def test_the_documented_command_finds_the_layer_and_driver_of_setup(hazardous, runner):
    command = f"lab='{prefix()}'; {UNDER_THE_LABS_LAYER[1]} --frames 1 --only verdict"
    plain = {key: value for key, value in os.environ.items() if not key.startswith("VK_LAYER")}
    ran = subprocess.run(command, shell=True, cwd=hazardous.parent, env=plain, capture_output=True, text=True)
    assert tools.printed_messages(ran.stdout) == {WAW: 1}
    assert f"device: {runner.machine().device.name}" in ran.stdout


@pytest.mark.parametrize(
    ("setting", "told"), [("VALIDATE_SYNC", "every time"), ("SUBMIT_TIME_VALIDATION", "between two submits")]
)
def test_a_layer_that_misses_a_known_hazard_is_not_trusted(tmp_path, setting, told):
    source = re.sub(rf'({setting}|FULL_VALIDATION)", "1"', r'\1", "0"', render(preset("ok"), "program").text)
    ran = tools.run(tools.build(source, tmp_path), "--only", "verdict")
    assert ran.returncode == 3
    assert re.search(rf"not checked: layer [\d.]+ does not report a known hazard {told}", ran.stdout)
    assert "messages: none" not in ran.stdout


def test_a_lost_copy_is_a_wrong_hash(tmp_path):
    program = altered(
        "ok",
        tmp_path,
        "vkCmdCopyBuffer(cmd, h.mid, h.out,",
        "if (frame != 1) vkCmdCopyBuffer(cmd, h.mid, h.out,",
    )
    ran = tools.run(program, "--frames", 3, "--only", "hash")
    assert ran.returncode == 1
    assert "right bytes: 2 of 3 frames match" in ran.stdout
    assert re.search("frame 1 gave [0-9a-f]{16}, and its right hash is 373aea8d1e1b3b83", ran.stdout)


def test_without_a_surface_acquire_and_present_are_not_checked(tmp_path):
    program = altered("ok", tmp_path, "has_headless_surface = lists(", "has_headless_surface = 0 && lists(")
    ran = tools.run(program, "--frames", 5, "--only", "verdict")
    assert (ran.returncode, tools.printed_messages(ran.stdout)) == (0, {})
    assert "not checked: acquire and present" in ran.stdout
    assert ran.stdout.endswith("synchronization only partly checked\n")


def test_an_invalid_path_runs_only_under_the_layer(tmp_path):
    program = tools.build(render(path_of(INVALID), "program").text, tmp_path)
    for arguments, variables in (
        (["--no-layer"], {}),
        (["--plain", "--no-layer"], {}),
        (["--only", "hash"], {"VK_LAYER_PATH": "/nowhere"}),
    ):
        ran = tools.run(program, *arguments, **variables)
        assert ran.returncode == 3
        assert "An invalid path runs only under the layer" in ran.stderr
    ran = tools.run(program, "--frames", 1)
    assert ran.returncode == 1
    assert "error: VUID-" in ran.stdout
    assert "times: not taken" in ran.stdout


@pytest.mark.parametrize("name", ["afresh", "odds and ends", "empty"])
def test_timed_runs_are_valid(name, tmp_path):
    """With the layer forced under them, which prints what it finds."""
    source = render(named(name), "program").text.replace("create_instance(false)", "create_instance(true)")
    ran = tools.run(tools.build(source, tmp_path), "--frames", 3, "--only", "time")
    assert (ran.returncode, ran.stderr) == (int(bool(analyze(named(name)).faults)), "")
    assert "VUID" not in ran.stdout
    assert "frame_us: trimmed mean" in ran.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--frames", "0"], "--frames takes a number"),
        (["--frames", "3x"], '"3x"'),
        (["--frames"], "needs a value"),
        (["--only", "hashes"], '"hashes"'),
        (["--fast"], 'Unknown argument "--fast"'),
        (["--no-layer", "--device", "no such"], "device 0: "),
    ],
)
def test_bad_arguments(hazardous, arguments, cause):
    ran = tools.run(hazardous, *arguments)
    assert ran.returncode == 2
    assert cause in ran.stderr


def test_a_path_past_the_run_limits_has_a_snippet_but_no_program():
    path = path_of('steps = [{ op = "dispatch", storage = "a", work = 1000000 }]\nbuffers.a.size = 100000000')
    assert "vkCmdDispatch" in render(path, "c").text
    with pytest.raises(BadInput, match="a run may have"):
        render(path, "program")


@pytest.mark.parametrize("name", ["semaphore-scope", "chain-through-pass"])
def test_a_known_false_alarm_is_called_one_and_is_no_fault(tmp_path, name):
    source = render(load(ROOT / "tests" / "syncval" / f"{name}.toml"), "program").text
    ran = tools.run(tools.build(source, tmp_path), "--frames", 2, "--only", "verdict")
    assert ran.returncode == 0 and tools.printed_messages(ran.stdout)
    assert f"known false alarm: {REASONS[name].text}" in ran.stdout


@pytest.mark.parametrize(("rounds", "status"), [(1000, 0), (9_000_000, 3)])
def test_a_loop_that_would_be_cut_short_stops_the_program(tmp_path, rounds, status):
    source = render(looping_draw("frag", "450", rounds), "program").text
    ran = tools.run(tools.build(source, tmp_path), "--frames", 1, "--only", "time")
    assert ran.returncode == status
    assert ("mine.frag of step 2 loops more than 8,388,608 times" in ran.stderr) == bool(status)
