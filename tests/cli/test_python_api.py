"""The Python API, and that the command line says the same."""

import importlib
import json
import os
import pkgutil
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner

import barrierlab
from barrierlab.cli.common import print_json
from barrierlab.cli.main import main
from tests.support import cancelling_after

FILL = '{{ op = "fill_buffer", dst = "a{n}" }}'
COPY = '{{ op = "copy", src = "a{n}", dst = "b{n}" }}'


def unsynchronized(file, pairs):
    fills, copies = (", ".join(step.format(n=n) for n in range(pairs)) for step in (FILL, COPY))
    steps = f"steps = [{fills}, {copies}]"
    buffers = "".join(f"{name}{n} = {{ size = 64 }}\n" for n in range(pairs) for name in "ab")
    file.write_text(f"format = 1\nrepeat = false\n{steps}\n[buffers]\n{buffers}")
    return file


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_importing_loads_nothing_and_using_loads_neither_qt_nor_vulkan():
    code = """import sys, barrierlab
assert [name for name in sys.modules if name.startswith(("barrierlab.", "pydantic"))] == []
fixed = barrierlab.tighten(barrierlab.fix("stage_miss").path).path
assert barrierlab.export(fixed, to="c") == barrierlab.export(fixed, to="C")
assert not {"vulkan", "PySide6"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_module_can_take_the_place_of_a_function():
    assert {module.name for module in pkgutil.iter_modules(barrierlab.__path__)}.isdisjoint(
        barrierlab.__all__
    )
    assert all(getattr(barrierlab, name) for name in barrierlab.__all__)
    importlib.import_module("barrierlab.exporters")
    assert barrierlab.export("ok", to="ash") == run("export", "ok", "--to", "ash").stdout
    assert barrierlab.export("ok", steps=range(2, 5)) == run("export", "ok", "--steps", "2-4").stdout


@pytest.mark.parametrize("command", ["check", "fix", "tighten"])
@pytest.mark.parametrize("name", ["stage_miss", "conservative", "file"])
def test_results_have_the_values_of_the_json(command, name, tmp_path):
    source = unsynchronized(tmp_path / "path.toml", 3) if name == "file" else name
    result = getattr(barrierlab, command)(barrierlab.load(source))
    printed = json.loads(run(command, source, "--json").stdout)
    assert result.as_json().items() <= printed.items()
    for finding, fields in zip(result.findings, printed["findings"], strict=True):
        assert {key: getattr(finding, key) for key in fields} == fields
    indices = [index for group in printed["groups"] for index in group["findings"]]
    assert sorted(indices) == list(range(len(result.findings)))


def test_a_setup_step_has_its_number_under_another_name(tmp_path):
    path = barrierlab.load(unsynchronized(tmp_path / "path.toml", 1))
    (fault,) = barrierlab.check(path.but(setup=path.steps, steps=())).faults
    assert (fault.first, fault.first_setup, fault.second, fault.second_setup) == (None, 1, None, 2)
    assert fault.place == "setup step 1 > setup step 2 (a0)"


def test_one_mistake_is_one_entry(tmp_path):
    file = unsynchronized(tmp_path / "path.toml", 6)
    report = barrierlab.check(file)
    (group,) = report.groups
    assert (group.rule, group.kind, group.count, group.findings) == ("raw", "RAW", 6, report.faults)
    assert run("check", file).stdout.splitlines() == [
        f"RAW, 6 times: {report.faults[0].text}",
        "  Also at step 2 > step 8 (a1), step 3 > step 9 (a2), step 4 > step 10 (a3) and 2 more.",
        "Repeats of a mistake are grouped. --all lists each.",
        f"{file}: 6 faults",
    ]
    assert run("check", file, "--all").stdout.splitlines()[:-1] == [f"RAW: {f.text}" for f in report.faults]
    assert repr(report) == f"<6 faults <RAW, 6 times: {group.text}>>"
    assert str(report).endswith("and 2 more.\n6 faults")


def test_json_is_indented_as_usual_and_long_lists_take_a_line_an_item(capsys):
    value = {"a": [{"b": (1, "é\n"), "c": {}}, []], "d": None}
    print_json(value)
    assert capsys.readouterr().out == json.dumps(value, indent=2) + "\n"
    print_json([value] * 101)
    printed = capsys.readouterr().out
    assert (printed.count("\n"), json.loads(printed)) == (103, json.loads(json.dumps([value] * 101)))


def test_an_earlier_result_changes_no_answer_and_stays_usable():
    first = report = barrierlab.check("stage_miss")
    for masks in (
        {"step": 4, "src_stage": "clear"},
        {"step": 6, "dst_stage": "ALL_COMMANDS", "dst_access": "MEMORY_READ"},
        {"step": 13, "part": "wait", "stage": "NONE"},
    ):
        edited = barrierlab.with_masks(report.path, **masks)
        before, report = report, barrierlab.check(edited, earlier=report)
        assert before.findings != report.findings == barrierlab.check(edited).findings
    assert barrierlab.check(first.path, earlier=first).findings == first.findings
    assert barrierlab.check("ok", earlier=report).findings == barrierlab.check("ok").findings


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda path: barrierlab.load("stage_mis"), "Did you mean stage_miss?"),
        (lambda path: barrierlab.export(path, to="cobol"), "The targets are c, "),
        (lambda path: barrierlab.export(path, steps=[0]), "There is no step 0"),
        (lambda path: barrierlab.export(path, steps=[]), "No step was chosen"),
        (
            lambda path: barrierlab.with_masks(path, 2, src_stage="COPY"),
            r"Step 2 \(fill_buffer\) has no masks",
        ),
        (lambda path: barrierlab.with_masks(path, 14, part="wait", stage="COPY"), "has no masks at wait"),
        (lambda path: barrierlab.with_masks(path, 4, src_stages="COPY"), "Did you mean src_stage?"),
        (lambda path: barrierlab.with_masks(path, 4, src_stage="CLAER"), "Did you mean CLEAR?"),
        (lambda path: barrierlab.save(path, os.path.join(os.devnull, "path.toml")), "Cannot write"),
    ],
)
def test_bad_input_says_what_is_wrong(call, said):
    with pytest.raises(barrierlab.BadInput, match=said):
        call(barrierlab.load("stage_miss"))


@pytest.mark.parametrize("name", ["check", "fix", "tighten", "export"])
def test_work_can_be_cancelled_at_any_report(name, tmp_path):
    work, path = getattr(barrierlab, name), barrierlab.load(unsynchronized(tmp_path / "path.toml", 70))
    path = barrierlab.fix(path).path if name == "tighten" else path
    reports = []
    expected = str(work(path, progress=lambda *report: reports.append(report)))
    assert reports
    for allowed in range(0, len(reports), len(reports) // 8 + 1):
        with pytest.raises(barrierlab.Cancelled):
            work(path, progress=cancelling_after(allowed))
    assert str(work(path)) == expected


@pytest.mark.posix
def test_a_terminal_shows_progress_and_ctrl_c_writes_nothing(tmp_path):
    """The path file is a pipe that stays open, so the command waits however fast the machine is."""
    os.mkfifo(source := tmp_path / "path.toml")
    terminal, stderr = os.openpty()
    command = [sys.executable, "-m", "barrierlab", "fix", source, "-o", tmp_path / "fixed.toml"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=stderr) as process:
        try:
            shown = os.read(terminal, 1000)
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.stdout.read(), process.wait()) == (b"", 130)
    os.write(stderr, b"end")
    while not shown.endswith(b"end"):
        shown += os.read(terminal, 1000)
    os.close(terminal), os.close(stderr)
    assert shown.startswith(b"\rReading") and shown.endswith(b"\r" + b" " * len("Reading (1 s)") + b"\rend")
    assert list(tmp_path.iterdir()) == [source]
