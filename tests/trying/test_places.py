"""What `try` lists is a place in the program's code, however many stacks lead there."""

from dataclasses import replace

import barrierlab
from barrierlab.analysis.sites import without_runtime
from barrierlab.machine import discovery
from barrierlab.machine.environment import vulkan_environment
from barrierlab.path.call_sites import CallSite
from barrierlab.spec.tables import Stage
from barrierlab.trying import trial
from barrierlab.trying.calls import Calls
from barrierlab.trying.changes import Change, folded
from barrierlab.trying.page import page
from barrierlab.trying.plan import plan
from barrierlab.trying.results import place
from tests.capture.programs import built, captured, line_of
from tests.capture.sited import Build, with_sites
from tests.support import path_of


def test_a_line_that_threads_share_is_listed_once(tmp_path):
    command = [str(built(tmp_path, "-g")), "threads", "racy"]
    path = barrierlab.fix(captured(tmp_path, *command)[0]).path
    path = path.with_steps(step.but(value=99) for step in path.steps if step.op == "fill_buffer")
    result = trial.run(path, command, trial.Options(runs=0, environment=vulkan_environment("off", tmp_path)))
    report, text = result.as_json(), "\n".join(result.lines())
    ((applied,), (skipped,)) = report["applied"], report["skipped"]
    assert (applied["uses"], skipped["count"], result.after.messages) == (12, 12, ())
    assert [site["function"] for site in applied["sites"]] == ["barrier", "record", "frames"]
    assert "1 change at 1 site" in text and text.count(f"app.c:{line_of('in the helper')})") == 1
    assert "libc.so" not in text + page(result)
    (unmatched,) = replace(result, skipped=result.skipped * 2).listed_skips
    assert unmatched.count == 24


def test_equal_changes_at_two_callers_of_a_helper_stay_two(tmp_path):
    build = Build(tmp_path, "-g")
    path = build.capture("missing")
    changes = folded(plan(barrierlab.fix(path).path).changes, path)
    lines = [build.line("one unguarded read"), build.line("another unguarded read")]
    assert [change.stack[1].line for change in changes] == lines


def test_a_change_is_shown_with_the_caller_that_it_is_for(tmp_path):
    deep = ("    full_barrier(); /* needless */", "    deeper(); /* needless */")
    needed = ("    full_barrier(); /* needed */", "    deeper(); /* needed */")
    helper = ("static void fill(", "static void deeper(void) { full_barrier(); }\nstatic void fill(")
    build = Build(tmp_path, "-g", edits=[deep, needed, helper])
    path = build.capture("needless")
    (dropped,) = (c for c in folded(plan(barrierlab.tighten(path).path).changes, path) if not c.rule)
    assert place(dropped.stack, dropped.depth).endswith(f"scenes.c:{build.line('needless')})")


def test_barriers_of_one_call_that_change_alike_are_one_line():
    entry = '{ src_stage = "COPY", dst_stage = "COPY", resource = "%s" }'
    entries, buffers = ", ".join(entry % name for name in "abc"), "".join(f"{n}.size = 4\n" for n in "abc")
    path = path_of(f'steps = [{{ op = "barrier", barriers = [{entries}] }}]\n[buffers]\n{buffers}')
    (step,) = (path := with_sites(path, lambda step: 1)).steps
    call = Calls(path).of(step)
    stages = Stage.CLEAR, Stage.BLIT, Stage.CLEAR
    rule = tuple(row._replace(masks=(s, *row.masks[1:])) for row, s in zip(call.rows, stages, strict=True))
    assert Change(call, rule, step, (), 1, 1).lines == [
        "Barriers 1, 3: CLEAR/NONE > COPY/NONE, in place of COPY/NONE > COPY/NONE",
        "Barrier 2: BLIT/NONE > COPY/NONE, in place of COPY/NONE > COPY/NONE",
    ]


def test_only_the_code_that_starts_a_thread_is_left_out():
    own = tuple(CallSite(module="/app", function=name) for name in ("clone_image", "_start_frame"))
    own += (CallSite(module="/lib/libcairo.so.2"),)
    runtime = CallSite(module="/lib/libc.so.6"), CallSite(module="/app", function="_start")
    assert without_runtime(own + runtime) == own


def test_the_layer_may_be_installed_in_a_folder_with_a_space(racy, tmp_path, monkeypatch, capfd):
    (tmp_path / "a b").symlink_to(discovery.prefix())
    monkeypatch.setenv(discovery.PREFIX_VARIABLE, str(tmp_path / "a b"))
    assert racy.tried(barrierlab.fix(racy.captured("stage")).path, "stage").status == 0
    assert capfd.readouterr().err == ""
