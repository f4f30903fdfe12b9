import json

import pytest

from barrierlab import api
from barrierlab.api.exercises import as_exercise
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.model import Exercise
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.path.work import work_differences
from barrierlab.path.writer import dumps
from tests.support import lab, plain, preset


def edited(name, old, new):
    text = dumps(preset(name))
    assert old in text
    return parse(text.replace(old, new))


def reordered(name, *numbers):
    path = preset(name)
    return path.but(steps=tuple(path.steps[number - 1] for number in numbers))


@pytest.mark.parametrize("exercise", [Exercise(), Exercise(task='Mend\n"step 4"', max_waste=0)])
def test_an_exercise_holds_no_answer_and_reads_back(exercise):
    path = parse("# the bug is in step 4\n" + dumps(preset("stage_miss")))
    text = dumps(as_exercise(path, "Task", exercise))
    assert not any(word in text for word in ("bug", "wrong stage", "runs in CLEAR", "RAW", "repaired"))
    assert parse(text).exercise == exercise and plain(parse(text).but(exercise=None, title="")) == plain(
        path.but(title="", about="", expect=None, lesson=None, comments={})
    )


def test_a_repair_keeps_the_work():
    broken = [each for each in library() if each.lesson.repaired]
    for each in broken[::3]:
        assert work_differences(each.path, api.fix(each.path).path) == [], each.name


@pytest.mark.parametrize(
    ("given", "answer"),
    [
        ("chains_full", "chains_grouped"),
        ("ok", "sem_nobarrier"),
        ("layouts_optimal", "layouts_general"),
        ("uniform_shared", "uniform_per_frame"),
        ("async_compute_no_transfer", "async_compute_concurrent"),
        ("store_op_dont_care", "load_op"),
        ("split_barrier", "split_event"),
        ("readback_no_wait", "readback_to_host"),
    ],
)
def test_other_synchronization_is_the_same_work(given, answer):
    assert work_differences(preset(given), preset(answer)) == []


@pytest.mark.parametrize(
    ("given", "answer", "told"),
    [
        ("compute_war_miss", lambda: reordered("compute_war_miss", 1), "step 2 is missing"),
        ("compute_war", lambda: reordered("compute_war", 3, 2, 1), "data is in another order"),
        ("compute_war", lambda: reordered("compute_war", 1, 2, 3, 3), "is not in the exercise"),
        ("stage_miss", lambda: edited("stage_miss", 'dst = "a",', 'dst = "a", disabled = true,'), "missing"),
        ("stage_miss", lambda: edited("stage_miss", 'src = "a"', 'src = "b"'), "step 5 is missing"),
        ("stage_miss", lambda: edited("stage_miss", "size = 256", "size = 4"), "declared differently"),
        ("stage_miss", lambda: edited("stage_miss", 'dst = "a",', 'dst = "a", assumed = true,'), "changed"),
        ("depth_in_flight_miss", lambda: preset("depth_in_flight_miss").but(frames_in_flight=1), "in_flight"),
        ("uniform_update_war", lambda: preset("uniform_update_war").but(repeat=False), "repeat"),
        ("load_op", lambda: preset("store_op_dont_care"), "no longer stores"),
        ("load_op_no_read", lambda: edited("load_op_no_read", '"LOAD"', '"CLEAR"'), "changed"),
        (
            "async_compute",
            lambda: edited("async_compute", 'family = "compute"', 'family = "graphics"'),
            "queue",
        ),
    ],
)
def test_dodging_the_problem_is_other_work(given, answer, told):
    assert told in " ".join(work_differences(preset(given), answer()))


def test_a_class_is_marked(tmp_path):
    task = as_exercise(preset("stage_miss"), "Task", Exercise(max_waste=0))
    right = api.with_masks(task, 4, src_stage="CLEAR")
    answers = {
        "task": task,
        "right": right,
        "wide": api.with_masks(task, 4, src_stage="ALL_COMMANDS").but(exercise=Exercise()),
        "cut": edits.delete(right, {right.steps[2].id}),
        "idle": right.but(steps=(*right.steps, ops.WaitIdle())),
    }
    files = [tmp_path / f"{name}.toml" for name in (*answers, "broken")]
    for file, path in zip(files, answers.values(), strict=False):
        api.save(path, file)
    files[-1].write_text("oops [")
    ran = lab("check", "--against", files[0], *files, "--json")
    told = json.loads(ran.stdout)
    assert [[item.get(key) for key in ("mark", "same_work", "faults", "waste")] for item in told[:4]] == [
        ["fail", True, 1, None],
        ["pass", True, 0, 0],
        ["fail", True, 0, 1],
        ["fail", False, 0, 0],
    ]
    assert told[0]["findings"][0]["kind"] == "RAW" and told[4]["added_host_waits"] == 1
    assert (ran.returncode, told[-1]["mark"]) == (2, "unreadable") and "broken.toml" in ran.stderr
    ran = lab("check", "--against", "stage_miss", *files[:3])
    assert ran.returncode == 1 and ran.stdout.endswith("2 of 3 answers pass.\n")
    assert "wide.toml: pass: same work, no fault, 1 waste finding\n" in ran.stdout


def test_an_answer_that_is_not_wholly_checked_does_not_pass(tmp_path):
    api.save(preset("ok").but(left_out=("a call",)), file := tmp_path / "gap.toml")
    ran = lab("check", "--against", file, file)
    assert ran.returncode == 4 and "gap.toml: incomplete" in ran.stdout
    assert lab("check", "--against", file, file, "--allow-incomplete").returncode == 0
