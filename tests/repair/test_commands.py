import json
import subprocess
import sys

from click.testing import CliRunner

from barrierlab.cli.main import main
from barrierlab.path.reader import parse
from tests.support import CASES


def run(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments])


def test_check_prints_the_findings_as_the_contract_has_them():
    result = run("check", CASES["shared_depth"], "--json")
    (finding,) = json.loads(result.stdout)["findings"]
    wanted = {"kind": "WAW", "resource": "depth", "first": 4, "second": 1, "frames_apart": 1, "vuid": None}
    assert result.exit_code == 1
    assert wanted.items() <= finding.items()


def test_check_gives_the_vuid_of_invalid_usage():
    assert "-03914]" in run("check", CASES["access_without_stage"]).stdout


def test_waste_is_no_fault():
    result = run("check", "conservative")
    assert (result.exit_code, result.stdout.splitlines()[-1]) == (0, "conservative: 0 faults, 4 remarks")
    assert run("check", "conservative", "--no-waste").stdout == "conservative: 0 faults\n"


def test_check_takes_several_paths():
    result = run("check", "ok", "stage_miss", "--json")
    counts = [(item["path"], len(item["findings"])) for item in json.loads(result.stdout)]
    assert (result.exit_code, counts) == (1, [("ok", 0), ("stage_miss", 1)])


def test_an_unknown_path_is_bad_input():
    assert [run(command, "stage_mis").exit_code for command in ("check", "fix", "tighten")] == [2, 2, 2]


def test_fix_and_then_tighten_write_a_path_with_no_finding(tmp_path):
    file = tmp_path / "path.toml"
    fixed = run("fix", "stage_miss", "-o", file)
    assert (fixed.exit_code, fixed.stdout) == (0, "Step 4: added CLEAR to source stages.\n")
    tight = run("tighten", file, "-o", file, "--json")
    assert json.loads(tight.stdout) == {
        "changes": ["Step 4: dropped COPY from source stages."],
        "findings": [],
        "groups": [],
        "complete": True,
        "unchecked": [],
    }
    assert run("check", file).stdout == f"{file}: 0 faults\n"


def test_without_a_file_the_path_alone_goes_to_standard_output():
    result = run("fix", "dep_raw_miss")
    assert parse(result.stdout).steps[3].op == "barrier"
    assert result.stderr.startswith("Added before step 4")


def test_tighten_says_why_it_leaves_a_faulty_path(tmp_path):
    result = run("tighten", "stage_miss", "-o", tmp_path / "path.toml")
    assert result.exit_code == 1
    assert "Run `barrierlab fix` first" in result.stdout


def test_the_commands_load_neither_vulkan_nor_qt():
    code = (
        "import sys, barrierlab.cli.check, barrierlab.cli.fix, barrierlab.cli.tighten;"
        "print([m for m in ('vulkan', 'PySide6', 'barrierlab.runtime.worker') if m in sys.modules])"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "[]\n"
    )
