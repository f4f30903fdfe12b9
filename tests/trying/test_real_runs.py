"""Edits reach a real program, under the real loader and validation layer."""

import json
import shlex
import shutil

import pytest

import barrierlab
from barrierlab.capture.orders import Orders
from barrierlab.capture.program import Program
from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path.writer import dumps
from barrierlab.trying import bisection, trial
from barrierlab.trying.calls import Kind
from barrierlab.trying.page import page
from barrierlab.trying.runs import Run
from tests.export.tools import LAB_HEADERS, tool
from tests.support import lab
from tests.trying.programs import SOURCE, ids, line_of, until

RAW = "SYNC-HAZARD-READ-AFTER-WRITE"
APIS = pytest.mark.parametrize("api", ["", "sync2"])


@APIS
@pytest.mark.parametrize(
    ("mistake", "kinds", "output"),
    [
        ("stage", {Kind.BARRIER}, 10),
        ("missing", {Kind.BEFORE}, 10),
        ("image", {Kind.BARRIER}, 1020),
        ("event", {Kind.SET_EVENT, Kind.WAIT_EVENT}, 10),
        ("semaphore", {Kind.SUBMIT}, 10),
        ("pass", {Kind.PASS}, 1020),
    ],
)
def test_a_fix_silences_syncval(racy, capfd, mistake, kinds, output, api):
    result = racy.tried(barrierlab.fix(racy.captured(words := f"{mistake} {api}")).path, words)
    assert any(message.hazard for message in result.before.messages)
    assert (result.after.messages, result.skipped, result.status) == ((), (), 0)
    assert {change.call.kind for change in result.applied} == kinds
    assert result.faults.gone and not result.faults.left and not result.faults.new
    assert capfd.readouterr().out == f"{output}\n"


@APIS
def test_tightening_narrows_and_drops(racy, api):
    result = racy.tried(barrierlab.tighten(racy.captured(f"wide {api}")).path, f"wide {api}")
    assert (result.before.messages, result.after.messages, result.skipped) == ((), (), ())
    assert sorted(len(change.rule) for change in result.applied) == [0, 1]


@pytest.mark.parametrize(
    "words",
    ["missing", "image sync2", "event", "semaphore", "semaphore sync2", "pass", "pass sync2", "suspended"],
)
def test_full_barriers_silence_every_mistake(racy, words):
    result = racy.tried(racy.captured(words), words, full_barriers=True)
    assert any(message.hazard for message in result.before.messages)
    assert (result.after.messages, result.faults.left, result.faults.new) == ((), {}, {})


def without_barriers(path):
    return edits.delete(path, [s.id for s in path.steps if s.op == "barrier" and "HOST" not in repr(s)])


def test_a_forced_edit_shows_its_hazard(racy):
    result = racy.tried(without_barriers(racy.captured("wide")), "wide", force=True)
    assert (result.before.messages, ids(result.new_messages), result.status) == ((), {RAW}, 1)
    assert result.faults.new.total() == 4


@pytest.mark.parametrize(
    ("words", "cause"), [("stage other", "other contents"), ("missing", "no call with this stack")]
)
def test_an_edit_that_matches_nothing_is_listed(racy, words, cause):
    result = racy.tried(barrierlab.fix(racy.captured("stage")).path, words)
    (skipped,) = result.skipped
    assert (result.applied, cause in skipped.reason, ids(result.after.messages)) == ((), True, {RAW})


def test_neither_the_program_nor_the_users_settings_can_switch_syncval_off(racy, tmp_path, monkeypatch):
    settings = ["validate_sync = false", f"message_id_filter = {RAW}", "enable_message_limit = true"]
    (tmp_path / "vk_layer_settings.txt").write_text("".join(f"khronos_validation.{s}\n" for s in settings))
    monkeypatch.chdir(tmp_path)
    hostile = {"VK_LAYER_MESSAGE_ID_FILTER": RAW, "VK_LOADER_LAYERS_DISABLE": "*validation"}
    result = racy.tried(racy.captured("stage"), "stage strict", environment=racy.environment | hostile)
    assert ([(m.id, m.count) for m in result.after.messages], result.after.status) == ([(RAW, 4)], 0)


def test_a_program_that_turns_syncval_off_is_not_silent(racy):
    command = ["env", "VK_KHRONOS_VALIDATION_VALIDATE_SYNC=0", *racy.command("wide")]
    result = trial.run(racy.captured("wide"), command, trial.Options(0, environment=racy.environment))
    assert (result.as_json()["messages"], result.status) == ({"before": None, "after": None}, 4)
    assert "Syncval after:  NOT CHECKED" in "\n".join(result.lines())


@pytest.mark.parametrize(
    ("words", "method"), [("wide forever", "frames"), ("wide sync2 once forever", "runs")]
)
def test_a_program_that_never_ends_is_timed_and_ended(racy, words, method):
    """Each run lasts at least until the captured frames, so it has enough to time however slow it is."""
    with Run(racy.command(words), Orders(), (41, 44), environment=racy.environment) as run:
        until(lambda: run.notes.busiest.submitted > 44, run)
        run.end()
        run.program.poll()
        path = barrierlab.tighten(run.program.path()).path
    result = racy.tried(path, words, runs=5, seconds=0.01)
    low, high = result.gpu.ratio.interval
    assert (result.gpu.method, len(result.applied), result.after.status) == (method, 2, None)
    assert 0 < low < result.gpu.ratio.value < high and any("software device" in note for note in result.notes)


def test_bisection_finds_the_site_that_the_test_needs(racy):
    """The test is syncval, as lavapipe shows no race."""
    layer = 'VK_INSTANCE_LAYERS="$VK_INSTANCE_LAYERS:VK_LAYER_KHRONOS_validation"'
    layer += " VK_KHRONOS_VALIDATION_VALIDATE_SYNC=1"

    def bisected(words, then=f"| grep {RAW}"):
        test = ["sh", "-c", f"! {layer} {shlex.join(racy.command(words))} {then}"]
        return bisection.bisect(
            racy.captured("missing"), test, trial.Options(1, environment=racy.environment), print
        )

    found = bisected("missing")
    assert [culprit.stack[0].function for culprit in found.culprits] == ["record"] and found.status == 0
    assert "passes without" in bisected("wide").verdict and "fails with" in bisected("wide", "").verdict


def test_the_command_line_finds_edits_by_hand_in_a_moved_program(racy, tmp_path):
    text = dumps(racy.captured("stage")).replace(
        '"COMPUTE_SHADER", src_access = "NONE"', '"TRANSFER", src_access = "TRANSFER_WRITE"'
    )
    (tmp_path / "edited.toml").write_text(text.replace("racy, frames", "<b>racy, frames"))
    moved = shutil.copy(racy.file, tmp_path)
    files = "--report", tmp_path / "out.json", "--html", tmp_path / "out.html"
    ran = lab(
        "try", tmp_path / "edited.toml", *files, "--runs", "0", "--", moved, "stage", env=racy.environment
    )
    assert (ran.returncode, ran.stdout) == (0, "10\n"), ran.stderr
    report, html = json.loads((tmp_path / "out.json").read_text()), (tmp_path / "out.html").read_text()
    assert [(m["id"], m["count"]) for m in report["messages"]["before"]] == [(RAW, 4)]
    assert (report["messages"]["after"], report["skipped"], report["gpu"]["ratio"]) == ([], [], None)
    assert report["applied"][0]["sites"][1]["line"] == line_of("wrong")
    assert (
        "VK_ACCESS_TRANSFER_WRITE_BIT" in html and f"racy.c:{line_of('wrong')}" in html and "<b>" not in html
    )


@APIS
def test_the_code_of_an_added_barrier_compiles(racy, tmp_path, api):
    result = racy.tried(barrierlab.fix(racy.captured(f"missing {api}")).path, f"missing {api}")
    (change,) = result.applied
    (tmp_path / "a.c").write_text(
        f"#include <vulkan/vulkan.h>\nvoid f(VkCommandBuffer cmd) {{\n{change.code}\n}}\n"
    )
    tool("cc", "-Wall", "-Werror", "-fsyntax-only", *LAB_HEADERS, tmp_path / "a.c")
    assert f"{SOURCE}:{line_of('the read')}" in page(result)


@pytest.mark.parametrize(
    ("command", "cause"),
    [(["no-such-program"], "Cannot run"), (["sh", "-c", "echo why; exit 3"], "status 3.* It said:\nwhy")],
)
def test_a_program_that_does_not_run_is_told(racy, command, cause):
    with pytest.raises(BadInput, match=cause):
        trial.run(racy.captured("stage"), command)


def test_without_edits_the_layer_raises_no_message_of_its_own(racy, tmp_path):
    layer = {
        "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
        "VK_KHRONOS_VALIDATION_REPORT_FLAGS": "error,warn",
    }
    arguments = "capture", "-o", tmp_path / "out.toml", "--", *racy.command("wide")
    assert lab(*arguments, env=racy.environment | layer).stdout == "10\n"


def test_a_program_that_does_not_start_under_validation_is_tried_without(racy):
    script = 'case $VK_INSTANCE_LAYERS in *validation*) exit 5;; esac; exec "$@"'
    command, path = ["sh", "-c", script, "sh", *racy.command("stage")], racy.captured("stage")
    result = trial.run(barrierlab.fix(path).path, command, trial.Options(0, environment=racy.environment))
    assert (len(result.applied), result.faults.gone.total(), result.after.messages, result.status) == (
        1,
        4,
        None,
        4,
    )


def test_an_exported_program_is_captured_and_tightened(racy, tmp_path):
    (tmp_path / "frame.c").write_text(barrierlab.export("conservative", to="program"))
    tool("cc", *LAB_HEADERS, tmp_path / "frame.c", "-o", tmp_path / "frame", "-lvulkan")
    command = [str(tmp_path / "frame"), "--frames", "6"]
    with Program(command, environment=racy.environment) as program:
        until(program.poll)
        tight = barrierlab.tighten(program.path()).path
    result = trial.run(tight, command, trial.Options(0, environment=racy.environment))
    assert result.applied and (result.after.messages, result.skipped, result.status) == ((), (), 0)


def test_a_fault_that_the_program_no_longer_shows_is_not_gone(racy):
    result = racy.tried(barrierlab.fix(racy.captured("stage")).path, "wide")
    assert (result.applied, result.faults.gone, result.faults.unseen.total()) == ((), {}, 4)
    assert "4 faults not reproduced" in result.fault_lines[0]


def test_a_run_that_breaks_off_before_the_captured_frames_is_not_clean(racy):
    path = racy.captured("wide")
    longer = path.but(captured=path.captured.but(frames=(1, 12)))
    command = ["sh", "-c", '"$@"; exit 3', "sh", *racy.command("wide")]
    result = trial.run(longer, command, trial.Options(0, environment=racy.environment))
    assert result.status == 4 and "past frame 4 of 12" in result.as_json()["unchecked"][0]


def test_advice_for_an_event_names_its_wait_too(racy):
    texts = {
        words: [group.text for group in barrierlab.check(racy.captured(words)).groups if group.kind == "RAW"]
        for words in ("event ", "stage ")
    }
    assert ["wait to match" in text for text in (*texts["event "], *texts["stage "])] == [True, False]
