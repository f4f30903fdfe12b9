"""A path that was not wholly checked is not clean, and a command that fails leaves no file behind."""

import json

import pytest
from click.testing import CliRunner

from barrierlab.cli.main import main
from tests.support import ROOT

LEFT_OUT = ROOT / "tests/analysis/paths/left_out.toml"
RACY = """format = 1
steps = [
  { op = "fill_buffer", dst = "a", label = "upload/mesh" },
  { op = "dispatch", storage_read = ["a"], storage_write = ["b"], label = "skin", assumed = ASSUMED },
]
[buffers]
a = { size = 256 }
b = { size = 256 }
"""
CHECK_AND_RUN = ("check",), pytest.param(("run", "--frames", 1), marks=pytest.mark.layer)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def racy(folder, assumed):
    file = folder / f"racy_{assumed}.toml"
    file.write_text(RACY.replace("ASSUMED", assumed))
    return file


@pytest.mark.parametrize("command", CHECK_AND_RUN, ids=str)
def test_what_was_left_out_gives_status_4_in_text_and_json_alike(command):
    text, data = run(*command, LEFT_OUT), run(*command, LEFT_OUT, "--json")
    assert (text.exit_code, data.exit_code) == (4, 4)
    assert "not wholly checked" in text.stdout
    result = json.loads(data.stdout)
    assert result["complete"] is False
    assert "vkCmdTraceRaysKHR" in result["unchecked"][0]
    assert all(gap in text.stdout for gap in result["unchecked"])
    assert command[0] == "check" or set(result["unchecked"]) <= set(result["not_checked"])
    assert run(*command, LEFT_OUT, "--allow-incomplete").exit_code == 0
    whole = json.loads(run(*command, "ok", "--json").stdout)
    assert (whole["complete"], whole["unchecked"]) == (True, [])


@pytest.mark.parametrize("command", CHECK_AND_RUN, ids=str)
def test_a_fault_that_rests_on_a_guess_gives_4_and_a_certain_one_1(command, tmp_path):
    guessed, known = run(*command, racy(tmp_path, "true")), run(*command, racy(tmp_path, "false"))
    assert (guessed.exit_code, known.exit_code) == (4, 1)
    assert "possible RAW: " in guessed.stdout
    assert run(*command, racy(tmp_path, "false"), "--allow-incomplete").exit_code == 1


def test_a_finding_gives_the_labels_of_its_steps(tmp_path):
    finding = json.loads(run("check", racy(tmp_path, "false"), "--json").stdout)["findings"][0]
    assert (finding["first_label"], finding["second_label"]) == ("upload/mesh", "skin")
    assert (finding["rule"], finding["certain"]) == ("raw", True)
    assert 'step 1 is "upload/mesh", step 2 is "skin"' in finding["text"]


def test_of_several_paths_the_gravest_status_wins_and_findings_stand_below_their_name():
    assert run("check", "ok", LEFT_OUT).exit_code == 4
    result = run("check", "stage_miss", LEFT_OUT, "ok")
    lines = result.stdout.splitlines()
    assert (result.exit_code, lines[0], lines[1][:4], lines[-1]) == (
        1,
        "stage_miss: 1 fault",
        "RAW:",
        "ok: 0 faults",
    )


@pytest.mark.parametrize("command", ["check", "fix", "tighten", "run"])
@pytest.mark.layer
def test_glsl_that_writes_what_it_does_not_declare_is_refused(command):
    result = run(command, ROOT / "tests/analysis/paths/glsl_undeclared_write.toml")
    assert (result.exit_code, "binding 0 is written" in result.stderr) == (2, True)


def test_a_repair_that_fails_leaves_the_output_file_alone(tmp_path):
    other, hopeless = tmp_path / "other.toml", tmp_path / "hopeless.toml"
    other.write_text("my work")
    hopeless.write_text('format = 1\nsteps = [{ op = "end_rendering" }]')
    for arguments in (("tighten", "stage_miss"), ("fix", hopeless)):
        result = run(*arguments, "-o", other)
        assert (result.exit_code, other.read_text()) == (1, "my work")
        assert "was not written" in result.stdout
    assert (run("tighten", "ok", "-o", other).exit_code, other.read_text()[:6]) == (0, "format")
