"""What outside scripts rely on."""

import json
import subprocess
import sys

import pytest

from barrierlab import __version__
from tests.support import CASES, ROOT, lab


def test_list():
    listed = {each["name"]: each for each in json.loads(lab("list", "--json").stdout)}
    assert len(listed) >= 80 and sum(each["group"] == "thirteen" for each in listed.values()) == 13
    assert listed["stage_miss"]["expect"]["verdict"] == "RAW" and listed["stage_miss"]["title"]


@pytest.mark.layer
def test_run():
    ran = lab("run", "stage_miss", "--frames", 12, "--json")
    told = json.loads(ran.stdout)
    assert (ran.returncode, told["frames"], told["barrier_calls"], told["barriers"]) == (1, 12, 4, 4)
    assert told["device"] and told["layer"] == "1.4.341" and told["hashes"] == {"373aea8d1e1b3b83": 12}
    (message,) = told["messages"]
    assert [message[key] for key in ("id", "count", "prior_step", "step", "resource")] == [
        "SYNC-HAZARD-READ-AFTER-WRITE",
        12,
        2,
        5,
        "a",
    ]


@pytest.mark.layer
def test_run_with_a_forced_order_shows_the_wrong_bytes_beside_the_right():
    ran = lab("run", "dep_raw_miss", "--frames", 2, "--witness")
    assert ran.returncode == 1 and "Forced order" in ran.stdout
    assert "got   efbeadde" in ran.stdout and "right 44332211" in ran.stdout


@pytest.mark.parametrize(("name", "status", "messages"), [("compute_waw", 1, 0), ("wait_at_top", 0, 1)])
@pytest.mark.layer
def test_the_spec_decides_the_status_where_syncval_is_wrong(name, status, messages):
    ran = lab("run", CASES[name], "--frames", 2, "--json")
    told = json.loads(ran.stdout)
    assert (ran.returncode, len(told["messages"])) == (status, messages)
    assert told["differences"] and all(each["reason"] for each in told["differences"])


@pytest.mark.parametrize("name", ["event-race", "wait-at-host"])
@pytest.mark.layer
def test_check_and_run_agree_on_valid_usage_that_the_layer_rejects(name):
    file = ROOT / "tests" / "syncval" / f"{name}.toml"
    ran = lab("run", file, "--frames", 2)
    assert (lab("check", file).returncode, ran.returncode) == (0, 0)
    assert "Analysis has a note on it." in ran.stdout


@pytest.mark.layer
def test_doctor():
    ran = lab("doctor")
    assert ran.returncode == 0
    assert all(words in ran.stdout for words in ("synchronization2", "timestamp bits", "1.4.341", "Ready."))


@pytest.mark.parametrize(
    "arguments",
    [("run", "no_such"), ("run", "ok", "--frames", "0"), ("check", ROOT), ("export", "ok", "--to", "cobol")],
)
def test_bad_input_is_status_2(arguments):
    ran = lab(*arguments)
    assert (ran.returncode, ran.stdout) == (2, "") and "Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(("chek", "ok"), "Did you mean check?"), (("--json", "check", "ok"), "The command comes first")],
)
def test_a_mistyped_command_is_not_taken_for_a_path(arguments, words):
    ran = lab(*arguments)
    assert ran.returncode == 2 and words in ran.stderr


def test_version():
    assert __version__ in lab("--version").stdout


def test_no_command_but_the_window_imports_qt():
    code = (
        "import sys; from barrierlab.cli.main import main\n"
        "[main.get_command(None, name) for name in main.list_commands(None)]\n"
        "print([name for name in ('PySide6', 'vulkan') if name in sys.modules])"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
