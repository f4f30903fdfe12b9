"""`barrierlab capture` on real programs, under the real loader."""

import os
import shutil
import subprocess
import time

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.capture.library import library
from barrierlab.capture.program import Program
from barrierlab.machine.environment import vulkan_environment
from tests.capture.programs import SOURCE, built, captured, line_of, on_lavapipe
from tests.importers.tools import tells

# An older vkcube has a present semaphore for each frame in flight. That shows only in some runs.
VKCUBE_FAULTS = {"VUID-vkQueueSubmit-pSignalSemaphores-00067"}


def rules(path):
    return {fault.rule for fault in analyze(path, waste=False).faults}


def count(path, op):
    return sum(step.op == op for step in path.steps)


def kinds(path):
    return {str(fault.kind) for fault in analyze(path, waste=False).faults}


@pytest.mark.parametrize(("words", "expected"), [(["racy"], {"RAW"}), ([], set())])
def test_a_program_keeps_its_output_and_gets_its_verdict(app, tmp_path, words, expected):
    path, ran = captured(tmp_path, app, *words)
    assert ran.stdout == "10\n" and "frames 1 to 4" in ran.stderr
    assert (count(path, "copy"), kinds(path)) == (4, expected)
    assert analyze(path).complete and tells(path, "each of its submits counts as a frame")


@pytest.mark.parametrize(
    ("word", "output", "copies"),
    [("threads", 30, 12), ("devices", 20, 8), ("fork", 10, 4), ("garbage", 10, 4), ("exit", 10, 4)],
)
def test_what_programs_do_changes_nothing(app, tmp_path, word, output, copies):
    path, ran = captured(tmp_path, app, word)
    assert (ran.stdout, count(path, "copy"), kinds(path)) == (f"{output}\n", copies, set())


def test_a_crash_loses_no_frame(app, tmp_path):
    path, ran = captured(tmp_path, app, "racy", "crash")
    assert (count(path, "copy"), kinds(path)) == (2, {"RAW"})
    assert "ended by a signal: Killed" in ran.stderr


def test_a_launcher_may_end_before_its_child_begins(app, tmp_path):
    path, _ = captured(tmp_path, "sh", "-c", '(sleep 0.3; exec "$0") &', app)
    assert count(path, "copy") == 4


def test_a_process_that_is_left_out_does_not_look_clean(app, tmp_path):
    path, ran = captured(tmp_path, "sh", "-c", '"$0" racy; "$0" threads', app)
    assert (kinds(path), analyze(path).complete, "Of 2 processes" in ran.stderr) == (set(), False, True)


def test_frames_are_chosen_by_range(app, tmp_path):
    path, _ = captured(tmp_path, app, options=("--frames", "2-3"))
    assert [step.value for step in path.steps if step.op == "fill_buffer"] == [2, 3]


def test_vkcube_has_no_hazard_and_can_be_stopped(tmp_path):
    path, _ = captured(tmp_path, "vkcube", options=("--stop",))
    assert (count(path, "present"), rules(path) - VKCUBE_FAULTS) == (8, set())


def test_frames_are_taken_on_request_and_the_program_goes_on(tmp_path):
    with Program(["vkcube"], on_request=True, environment=vulkan_environment("off", tmp_path)) as program:
        try:
            while program.frames_so_far < 5:
                assert not program.poll()
                time.sleep(0.02)
            program.request()
            while not program.poll():
                time.sleep(0.02)
            path = program.path()
            assert (count(path, "present"), count(path, "draw"), rules(path) - VKCUBE_FAULTS) == (8, 8, set())
            assert "frames 1 " not in path.title and program.process.poll() is None
        finally:
            program.process.kill()
            program.process.wait()
    assert not program.folder.exists()


def stacks(path):
    return [path.sites[step.site].stack for step in path.steps[:3]]


def test_steps_know_their_lines_through_a_helper(app, tmp_path):
    write, barrier, read = stacks(captured(tmp_path, app)[0])
    assert [(s.function, s.file, s.line) for s in (write[0], *barrier[:2], read[0])] == [
        ("record", str(SOURCE), line_of("the write")),
        ("barrier", str(SOURCE), line_of("in the helper")),
        ("record", str(SOURCE), line_of("the barrier")),
        ("record", str(SOURCE), line_of("the read")),
    ]


@pytest.mark.parametrize(("options", "function"), [((), "record"), (("-s", "-rdynamic"), None)])
def test_without_lines_a_name_is_right_or_missing(tmp_path, options, function):
    program = built(tmp_path, *options)
    (site, *_), *_ = stacks(captured(tmp_path, program)[0])
    assert (site.module, site.function, site.line) == (str(program), function, None) and site.offset


def test_a_program_that_is_rebuilt_while_it_runs_gets_no_wrong_names(app, tmp_path):
    own = shutil.copy(app, tmp_path / "own")
    with Program([str(own)], environment=vulkan_environment("off", tmp_path)) as program:
        while not program.poll():
            time.sleep(0.02)
        built(tmp_path, "-g", "-O1").replace(own)
        path = program.path()
    (site, *_), *_ = stacks(path)
    assert (site.module, site.function, site.line) == (str(own), None, None) and tells(path, "no names")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--", "no-such-program"], "Cannot run no-such-program"),
        (["--", "false"], "made no Vulkan device through the loader, and ended with status 1"),
        (["--frames", "9", "--", None], "reached only frame 4"),
        (["--frames", "3-2", "--", None], "not a range of frames"),
    ],
)
def test_what_cannot_be_captured_is_told_and_writes_nothing(app, tmp_path, arguments, cause):
    ran = on_lavapipe(tmp_path, "capture", "-o", tmp_path / "out.toml", *(word or app for word in arguments))
    assert (ran.returncode, cause in ran.stderr, (tmp_path / "out.toml").exists()) == (2, True, False), (
        ran.stderr
    )


@pytest.mark.parametrize("name", [".", 'a b;c,"\\é日\udcff'])
def test_the_labs_folders_may_have_any_name(app, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (cache := tmp_path / name / "cache/barrierlab").mkdir(parents=True)
    shutil.copy(library(), cache)
    command = "capture", "-o", tmp_path / "out.toml", "--", "sh", "-c", 'cd /; exec "$0"', app
    ran = on_lavapipe(tmp_path, *command, TMPDIR=name, XDG_CACHE_HOME=str(cache.parent))
    assert ran.returncode == 0, ran.stderr


def test_a_temporary_folder_with_a_colon_is_named_as_the_cause(app, tmp_path):
    captured(tmp_path, app)
    (folder := tmp_path / "a:b").mkdir()
    for command in (("capture", "-o"), ("try",)):
        ran = on_lavapipe(tmp_path, *command, tmp_path / "capture.toml", "--", app, TMPDIR=str(folder))
        assert (ran.returncode, ran.stdout, list(folder.iterdir())) == (3, "", [])
        assert f"{folder}, as it splits paths at `:`. Set TMPDIR" in ran.stderr
    assert "Set TMPDIR" in on_lavapipe(tmp_path, "run", "ok", TMPDIR=str(folder)).stderr


def test_without_a_compiler_it_says_what_to_install(app, tmp_path):
    bare = {"PATH": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    ran = on_lavapipe(tmp_path, "capture", "-o", tmp_path / "out.toml", "--", app, **bare)
    assert ran.returncode == 3 and "apt-get install gcc" in ran.stderr


def test_the_layer_stops_recording_once_the_lab_is_gone(app, tmp_path):
    environment = vulkan_environment("off", tmp_path)
    with Program([str(app), "forever"], environment=environment, stdout=subprocess.DEVNULL) as program:
        try:
            while program.frames_so_far < 2:
                program.poll()
                time.sleep(0.02)
            os.remove(program.folder / "alive")
            sizes = [-1]
            while sizes[-1] != (size := program.log.file.stat().st_size):
                sizes.append(size)
                time.sleep(0.3)
                assert len(sizes) < 10
            assert program.process.poll() is None
        finally:
            program.process.kill()
            program.process.wait()
