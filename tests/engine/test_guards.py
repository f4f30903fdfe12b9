"""What must never reach a driver, and what happens when the worker dies."""

import logging
import math
import os
import re
import signal

import psutil
import pytest

from barrierlab.analysis import validity
from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.errors import BadInput, Refused, Unavailable
from barrierlab.lowering.program import lower
from barrierlab.lowering.shaders.declared import compare_declared
from barrierlab.path import edits
from barrierlab.path.presets import by_name
from barrierlab.runtime.worker import client
from barrierlab.runtime.worker.client import Worker, WorkerLost
from barrierlab.runtime.worker.messages import Validation
from barrierlab.runtime.worker.witness import witness
from tests.support import case, path_of, preset
from tests.validity.test_any_path import scrambled

BUFFER = "\nbuffers.a = { size = 256 }\n"


def without(name, op):
    return edits.delete(preset(name), {step.id for step in preset(name).steps if step.op == op})


@pytest.mark.parametrize(
    "path",
    [
        without("ok", "submit"),
        without("ok", "present"),
        without("ok", "acquire"),
        without("ok", "end_rendering"),
        path_of(
            'steps = [{ op = "fill_buffer", dst = { name = "a", offset = 1000000000, size = 4 } }]' + BUFFER
        ),
        path_of(
            'steps = [{ op = "host_wait", semaphore = "t", value = 1 }]\nsemaphores.t = { type = "timeline" }'
        ),
    ],
)
def test_what_would_hang_or_crash_is_not_submitted(path, checker):
    pid = checker.pid
    with pytest.raises(Refused, match=r"Not submitted: .*[Ss]tep \d"):
        checker.validate(path, 5)
    assert checker.pid == pid


def test_an_invalid_path_runs_only_under_the_layer(checker, runner):
    assert checker.validate(case("wrong_old_layout"), 1).messages
    for run in (runner.hash, runner.time):
        with pytest.raises(Refused, match="only under the layer"):
            run(case("wrong_old_layout"), 1)


def test_an_object_that_is_invalid_is_reported_in_every_run(checker):
    path = path_of(
        'steps = [{ op = "begin_render_pass", attachments = "i", dependencies = [{ src_stage = '
        '"VERTEX_SHADER", src_access = "TRANSFER_WRITE", dst_stage = "ALL_GRAPHICS" }] }, '
        '{ op = "end_render_pass" }]\n'
        "images.i = { extent = [4, 4] }"
    )
    first, second = ([m.id for m in checker.validate(path, 1).messages if not m.hazard] for _ in range(2))
    assert first == second != []


def test_an_invalid_pipeline_is_reported_although_a_hash_made_it_first(checker):
    vertex = "#version 450\\nvoid main() { gl_Position = vec4(0); }"
    fragment = "#version 450\\nlayout(location = 3) in vec4 a; layout(location = 0) out vec4 b;"
    path = path_of(f"""
        readback = "i"
        steps = [
          {{ op = "begin_rendering", color = [{{ name = "i" }}] }},
          {{ op = "draw", vertex = {{ shader = "a.vert" }}, fragment = {{ shader = "a.frag" }} }},
          {{ op = "end_rendering" }},
        ]
        images.i = {{ extent = [2, 2], layout = "COLOR_ATTACHMENT_OPTIMAL" }}
        shaders = {{ "a.vert" = "{vertex}", "a.frag" = "{fragment} void main() {{ b = a; }}" }}
    """)
    checker.hash(path, 1)
    assert "VUID-RuntimeSpirv-OpEntryPoint-08743" in [m.id for m in checker.validate(path, 1).messages]


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ('steps = [{ op = "dispatch", groups = [65535, 65535, 65535] }]', "shader iterations"),
        (
            'steps = [{ op = "dispatch", groups = 4096, work = 1000000, storage = "a" }]'
            "\nbuffers.a.size = 1048576",
            "shader iterations",
        ),
        (
            'frames_in_flight = 8\nsteps = [{ op = "fill_buffer", dst = "a" }]\n'
            "buffers.a = { size = 1073741824, per_frame = true }",
            "bytes of resources",
        ),
        (
            'steps = [{ op = "begin_rendering" }, '
            + '{ op = "draw", count = 100000 }, ' * 3
            + '{ op = "end_rendering" }]',
            "draw calls",
        ),
        (
            "steps = [" + '{ op = "fill_buffer", dst = "a" }, ' * 200 + "]\nbuffers.a.size = 1073741824",
            "Up to step 129, .* bytes of fills",
        ),
        (
            'steps = [{ op = "dispatch", shader = "x.comp", storage_write = "a" }, '
            '{ op = "dispatch", indirect = "a" }]' + BUFFER + 'shaders."x.comp" = "#version 450"',
            "feeds indirect arguments",
        ),
    ],
)
def test_a_run_past_the_limits_is_refused(text, told, checker):
    with pytest.raises(BadInput, match=told):
        checker.validate(path_of(text), 1)


def test_the_limits_come_before_anything_slow(monkeypatch):
    path = path_of(
        'steps = [{ op = "begin_rendering", color = [{ name = "i" }] }, '
        + "".join(f'{{ op = "draw", work = {10_000 + n} }}, ' for n in range(50))
        + '{ op = "end_rendering" }]\nimages.i = { extent = [1000, 1000] }'
    )
    monkeypatch.setattr(validity.Validity, "findings", lambda *_: pytest.fail("the frame was analyzed first"))
    with pytest.raises(BadInput, match=r"Up to step 3, this path needs 20,0.* shader iterations"):
        lower(path)


def test_the_limits_are_measured_of_any_invalid_path():
    endless = path_of(
        'steps = [{ op = "begin_rendering", color = [{ name = "i", mips = 1000000000000 }] }, '
        '{ op = "draw" }, { op = "end_rendering" }]\nimages.i = { extent = [4, 4] }'
    )
    with pytest.raises(Refused):
        lower(endless)
    for path in map(scrambled, range(40)):
        if any(finding.blocks for finding in validity.check(path)):
            with pytest.raises(Refused):
                lower(path)


def test_a_frame_that_outlasts_the_patience_runs_and_shows_progress(monkeypatch, caplog):
    """The work grows until one frame is too long for a worker that keeps silent."""
    monkeypatch.setattr(client, "PROGRESS_SECONDS", 0)
    caplog.set_level(logging.INFO, "barrierlab")
    with Worker(Validation.OFF, "lavapipe") as worker:
        worker.machine()
        worker.silence_seconds, groups, seconds = 2, 256, 0
        while seconds <= worker.silence_seconds:
            step = f'{{ op = "dispatch", storage_write = "a", work = 50000, groups = {groups} }}'
            path = path_of(f"repeat = false\nsteps = [{step}]\nbuffers.a.size = {256 * groups}")
            seconds = worker.time(path, 1).frame_us[0] / 1e6
            groups = math.ceil(groups * 2.5 / seconds)
    assert re.search(r"Timing for \d+ s: frame 1 of 1\.", caplog.text)


def test_what_a_device_cannot_do_is_not_blamed_on_the_path():
    blit = path_of(
        'steps = [{ op = "blit", src = "a", dst = "b" }]\n'
        'images.a = { extent = [4, 4], layout = "TRANSFER_SRC_OPTIMAL" }\n'
        'images.b = { extent = [4, 4], layout = "TRANSFER_DST_OPTIMAL", format = "B10G11R11_UFLOAT_PACK32" }'
    )
    bound = path_of('steps = [{ op = "dispatch", storage = { name = "a", offset = 4 } }]' + BUFFER)
    with Worker(Validation.OFF, "lavapipe") as worker:
        for path, told in ((blit, "lacks BLIT_DST for B10G11R11"), (bound, "must be a multiple of 16")):
            with pytest.raises(Unavailable, match=told):
                worker.time(path, 1)


def own_glsl(body, uses='storage_write = "a"', head=""):
    source = f"#version 450\n{head}layout(binding = 0) buffer A {{ uint a[]; }};\nvoid main() {{\n{body}\n}}"
    step = f'{{ op = "dispatch", shader = "mine.comp", groups = 1, {uses} }}'
    return path_of(f'readback = "a"\nsteps = [{step}]{BUFFER}shaders."mine.comp" = """\n{source}"""')


def test_own_glsl_runs_with_its_loops_whole(runner):
    path = own_glsl("uint n = 0; for (uint i = 0; i < 64; i++) { do n++; while (n % 4 != 0); a[i] = n; }")
    data = runner.hash(path, 1, contents=True).contents[0].data
    assert list(data[::4]) == [4 * n % 256 for n in range(1, 65)]


@pytest.mark.parametrize(
    "loop", ["for (;;) n++;", "while (true) n++;", "do n++; while (n > 0);", "LOOP (;;) n++;"]
)
def test_an_endless_loop_in_own_glsl_is_refused(loop, runner):
    path = own_glsl(f"uint n = 1; {loop} a[0] = n;", head="#define LOOP fo##r\n")
    with pytest.raises(BadInput, match=r"mine\.comp of step 1 loops more than 8,388,608 times"):
        runner.hash(path, 1)


def test_a_loop_that_a_race_makes_endless_is_witnessed_and_not_refused(runner):
    source = (
        "#version 450\\nlayout(binding = 0) readonly buffer N { uint n; }; "
        "layout(binding = 1) writeonly buffer A { uint a; }; "
        "void main() { uint x = 1; for (uint i = 0; i != n; i += 8) x = x * 3 + 1; a = x; }"
    )
    path = path_of(f"""
        readback = "a"
        steps = [
          {{ op = "fill_buffer", dst = "n", value = 8 }},
          {{ op = "dispatch", storage_read = "n", storage_write = "a", groups = 1, shader = "a.comp" }},
        ]
        buffers = {{ n = {{ size = 4 }}, a = {{ size = 4 }} }}
        shaders."a.comp" = "{source}"
    """)
    assert witness(runner, path).caption.endswith("The bytes came out wrong.")


def looping_draw(stage, version, rounds):
    result = "gl_Position = vec4(x)" if stage == "vert" else "color = vec4(x)"
    head = "" if stage == "vert" else "layout(location = 0) out highp vec4 color;"
    body = f"highp float x = 0.0; for (int i = 0; i < {rounds}; i++) x = x * 0.5 + 0.25; {result};"
    uses = f'{"vertex" if stage == "vert" else "fragment"} = {{ shader = "mine.{stage}" }}'
    return path_of(f"""
        steps = [
          {{ op = "begin_rendering", color = [{{ name = "i" }}] }},
          {{ op = "draw", {uses} }},
          {{ op = "end_rendering" }},
        ]
        images.i = {{ extent = [2, 2], layout = "COLOR_ATTACHMENT_OPTIMAL" }}
        shaders."mine.{stage}" = "#version {version}\\n{head}\\nvoid main() {{ {body} }}"
    """)


@pytest.mark.parametrize(("stage", "version"), [("vert", "450"), ("frag", "330"), ("frag", "310 es")])
def test_a_draw_whose_loops_would_be_cut_short_is_refused(stage, version, checker):
    assert checker.validate(looping_draw(stage, version, 1000), 2).messages == ()
    with pytest.raises(BadInput, match=rf"mine\.{stage} of step 2 loops more than 8,388,608 times"):
        checker.validate(looping_draw(stage, version, 9_000_000), 2)


@pytest.mark.parametrize(
    ("path", "told"),
    [
        (
            own_glsl("a[0] += 1;"),
            "binding 0 is read and written as storage buffer, but the step declares it written",
        ),
        (
            own_glsl("a[0] = 1;", uses='storage_read = "a"'),
            "binding 0 is written as storage buffer, but the step declares it read",
        ),
        (own_glsl(""), "binding 0 is not accessed"),
        (own_glsl("a[0] = oops;"), "mine.comp of step 1 does not compile: line 4: 'oops'"),
        (
            own_glsl("a[0] = 1;", head="#extension GL_GOOGLE_include_directive : require\n"),
            "may not use #include",
        ),
        (
            path_of('steps = [{ op = "dispatch", shader = "absent.comp" }]'),
            "absent.comp, of step 1, is not in",
        ),
    ],
)
def test_own_glsl_must_compile_and_match_its_step(path, told, checker):
    with pytest.raises(BadInput, match=told):
        checker.validate(path, 1)
    with pytest.raises(BadInput, match=told):
        compare_declared(path)


def test_glsl_is_compared_with_its_step_unless_that_needs_a_missing_compiler(tmp_path, monkeypatch):
    assert not compare_declared(own_glsl("a[0] = 1;"))
    for name in ("BARRIERLAB_VULKAN", "VULKAN_SDK", "PATH", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    path = own_glsl("a[0] = 12345;")
    assert compare_declared(path) == {path.steps[0].id}
    assert not any(compare_declared(each.path) for each in by_name().values())


def test_a_wait_before_its_signal_runs_on_a_device_with_one_queue():
    path = path_of(
        """readback = "b"
        steps = [
          { op = "copy", src = "a", dst = "b" },
          { op = "submit", wait = [{ semaphore = "t", stage = "COPY", value = 1 }] },
          { op = "fill_buffer", dst = "a", value = 5 },
          { op = "submit", queue = "other", signal = [{ semaphore = "t", stage = "CLEAR", value = 1 }] },
        ]
        buffers = { a = { size = 4 }, b = { size = 4 } }
        queues.other = {}
        semaphores.t = { type = "timeline" }"""
    )
    with Worker(device="lavapipe") as worker:
        verdict = worker.validate(path, 3)
        assert verdict.messages == () and verdict.unchecked[0].startswith(RunGap.FOLDED)
        assert worker.hash(path, 3, contents=True).contents[0].data == bytes([5, 0, 0, 0])


@pytest.mark.parametrize(("how", "told"), [(signal.SIGSEGV, "crashed"), (signal.SIGSTOP, "hung")])
def test_a_lost_worker_costs_a_message_and_is_restarted(how, told):
    with Worker(Validation.OFF) as worker:
        worker.machine()
        first = worker.pid
        os.kill(first, how)
        worker.silence_seconds, patience = 1, worker.silence_seconds
        with pytest.raises(WorkerLost, match=told):
            worker.hash(preset("ok"), 1)
        worker.silence_seconds = patience
        assert worker.hash(preset("ok"), 1).matched == 1
        second = worker.pid
    assert not psutil.pid_exists(first) and not psutil.pid_exists(second)


def test_no_vulkan_object_is_left_at_exit():
    """The layer reports each object that outlives its device or instance."""
    with Worker() as worker:
        for name in ("ok", "gbuffer_subpass", "event_split", "msaa_resolve", "async_compute"):
            worker.validate(preset(name), 2)
            worker.hash(preset(name), 2)
            worker.time(preset(name), 2)
            worker.show(preset(name), None, (64, 64))
        assert worker.leaks() == ()


def test_the_plumbing_itself_is_valid():
    with Worker() as worker:
        for name in (
            "ok",
            "shadow_map",
            "mip_chain",
            "stencil_mask",
            "msaa_resolve_command",
            "transfer_queue_image",
        ):
            assert worker.hash(preset(name), 2).matched == 2
            assert worker.time(preset(name), 2, per_step=True).wrong_hashes == 0
        assert worker.leaks() == ()


def test_the_labs_reset_of_an_event_raises_no_false_alarm(checker):
    entry = 'src_stage = "CLEAR", src_access = "MEMORY_WRITE", dst_stage = "COPY", dst_access = "MEMORY_READ"'
    path = path_of(
        f"""steps = [
          {{ op = "fill_buffer", dst = "a" }},
          {{ op = "set_event", event = "e", barriers = [{{ {entry} }}] }},
          {{ op = "submit" }},
          {{ op = "wait_event", event = "e" }},
          {{ op = "copy", src = "a", dst = "b" }},
        ]
        buffers = {{ a.size = 4, b.size = 4 }}"""
    )
    assert checker.validate(path, 5).messages == ()
    assert checker.validate(edits.delete(path, {path.steps[3].id}), 5).messages[0].count == 5
