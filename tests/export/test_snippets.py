"""What snippets say."""

import re

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from pygments.lexers import get_lexer_by_name

from barrierlab.cli.main import main
from barrierlab.errors import BadInput, Refused
from barrierlab.exporters import TARGETS, render
from barrierlab.exporters.text import c_string, float_text
from tests.export import tools
from tests.export.paths import HOSTILE, named, with_names
from tests.support import path_of, preset

SNIPPETS = [name for name, target in TARGETS.items() if target.snippet]


def comments(text):
    return " ".join(line.strip()[3:] for line in text.splitlines() if line.strip().startswith("// "))


def of_step(code, step):
    return "\n".join(
        line for line, id in zip(code.text.splitlines(), code.steps, strict=True) if id == step.id
    )


@pytest.mark.parametrize("target", TARGETS)
def test_each_line_knows_its_step(target):
    path = preset("ok")
    code = render(path, target)
    for number, step in enumerate(path.steps, 1):
        assert of_step(code, step).startswith(f"    // Step {number}: ")
    assert re.search("(?i)pipeline_?barrier", of_step(code, path.steps[3]))
    assert get_lexer_by_name(TARGETS[target].lexer)


@pytest.mark.parametrize("target", TARGETS)
def test_a_fault_is_told_and_its_twin_is_silent(target):
    path = preset("dep_raw_miss")
    code = render(path, target)
    assert "WARNING: analysis finds 1 fault" in comments(code.text)
    assert "FAULT (RAW)" in of_step(code, path.steps[3])
    assert not re.search(r"WARNING:|FAULT \(", render(preset("ok"), target).text)


def test_a_fault_outside_the_selection_is_told():
    path = preset("stage_miss")
    assert "FAULT (RAW)" in render(path, "c", [path.steps[3].id]).text


def test_a_fault_that_legacy_flags_cover_is_told():
    text = render(preset("stage_miss"), "c-legacy").text
    assert "The path as written has a fault" in text
    assert "WARNING" not in text


def test_what_an_import_left_out_is_told():
    path = preset("ok").but(left_out=("vkCmdTraceRaysKHR",))
    assert "left out and not checked: - vkCmdTraceRaysKHR" in comments(render(path, "ash").text)


def test_a_hang_has_a_snippet_and_a_broken_range_has_none():
    hang = path_of(
        'steps = [{ op = "submit", wait = [{ semaphore = "s", stage = "COPY" }] }]\nsemaphores.s = {}'
    )
    assert "FAULT (invalid): Step 1 waits forever" in render(hang, "c").text
    broken = path_of(
        'steps = [{ op = "fill_buffer", dst = { name = "a", offset = 64 } }]\nbuffers.a.size = 16'
    )
    with pytest.raises(Refused):
        render(broken, "c")


@pytest.mark.parametrize(
    ("step", "said"),
    [
        ('op = "barrier", barriers = [{ src_stage = "COPY" }]', "widen COPY to TRANSFER"),
        (
            'op = "barrier", barriers = [{ src_access = "SHADER_STORAGE_WRITE" }]',
            "widen SHADER_STORAGE_WRITE to SHADER_WRITE",
        ),
        (
            'op = "barrier", barriers = [{ src_stage = "VERTEX_SHADER" }, { src_stage = "COMPUTE_SHADER" }]',
            "one pair of stage masks",
        ),
        (
            'op = "submit", signal = [{ semaphore = "s", value = 1, stage = "COMPUTE_SHADER" }]',
            "no signal stage",
        ),
        ('op = "submit", wait = [{ semaphore = "s", value = 0, stage = "INDEX_INPUT" }]', "to VERTEX_INPUT"),
        ('op = "barrier", barriers = [{ src_stage = "ALL_TRANSFER", dst_stage = "NONE" }]', None),
        ('op = "submit", signal = [{ semaphore = "s", value = 1, stage = "ALL_COMMANDS" }]', None),
    ],
)
def test_widening_is_told(step, said):
    path = path_of(f'steps = [{{ {step} }}]\nsemaphores.s.type = "timeline"')
    for text in (render(path, "c-legacy").text, render(path.but(api="legacy"), "hpp").text):
        assert said in comments(text) if said else "widen" not in text
    assert "widen" not in render(path, "c").text


def test_a_selected_barrier_needs_only_a_command_buffer():
    path = preset("ok")
    text = render(path, "c", [path.steps[3].id]).text
    assert "void run_steps(VkCommandBuffer cmd) {" in text
    assert re.findall(r"\bvk\w+", text) == ["vkCmdPipelineBarrier2"]
    with pytest.raises(BadInput, match="whole path"):
        render(path, "program", [path.steps[3].id])


def test_a_selected_pass_brings_its_dependencies():
    path = preset("external_dependency")
    begin = next(step for step in path.steps if step.op == "begin_render_pass")
    assert "VK_SUBPASS_EXTERNAL" in of_step(render(path, "c", [begin.id]), begin)


@pytest.mark.parametrize("target", SNIPPETS)
def test_no_plumbing(target):
    text = render(preset("ok"), target).text
    assert not re.search(r"(?i)\blab[A-Z]|timestamp|query|label|pattern|readback|wait_?idle", text)


def test_what_no_call_shows_is_told():
    said = comments(render(named("odds and ends"), "c").text)
    assert "Images start in these layouts: target in GENERAL." in said
    assert "A copy for each frame in flight: staging." in said
    assert "Concurrent sharing: a." in render(named("wait before signal"), "c").text
    assert "synchronization2" in render(preset("generic_layouts"), "c-legacy").text
    assert "synchronization2" not in render(preset("ok"), "c-legacy").text


def test_timeline_values_count_on_from_frame_to_frame():
    text = render(named("odds and ends"), "c").text
    assert "= frame * 2 + 3;" in text
    assert "= frame * 2 > 4 ? frame * 2 - 4 : 0;" in text
    assert "u64::saturating_sub(frame * 2, 4)" in render(named("odds and ends"), "ash").text


def test_a_name_that_is_an_identifier_keeps_it():
    text = render(named("hostile names"), "c").text
    filled = dict(zip(HOSTILE, re.findall(r"vkCmdFillBuffer\(\s*cmd, h->(\w+)", text), strict=False))
    assert len(set(filled.values())) == len(HOSTILE)
    assert all(filled[name] == name for name in ("e", "a_b", "a_b_2", "fence_1", "h"))
    assert re.search(rf'{filled["缓冲区"]}; +// "缓冲区"', text)


_NAMES = st.sampled_from(HOSTILE[:21]) | st.text(
    st.characters(exclude_categories=["Cc", "Cs"]), min_size=1, max_size=8
)


@settings(max_examples=25)
@given(st.lists(_NAMES, min_size=1, max_size=6, unique=True), _NAMES, st.text(max_size=200))
def test_any_names_stay_text_and_stay_distinct(buffers, other, title):
    path = with_names(buffers, other, title)
    codes = {target: render(path, target) for target in ("c", "ash")}
    tools.check_c(codes["c"].text, "-std=c11")
    for code in codes.values():
        assert len(code.text.splitlines()) == len(code.steps)
        assert all(line.partition("//")[0].isascii() for line in code.text.splitlines())
        assert len(set(re.findall(r"(?i)fill_?buffer\(\s*cmd, h\W+(\w+)", code.text))) == len(buffers)


def test_string_literals_hold_the_same_bytes(tmp_path):
    body = "".join(f"puts({c_string(name)});" for name in HOSTILE)
    program = tools.build(f"#include <stdio.h>\nint main(void) {{{body}}}\n", tmp_path, "-std=c11")
    assert tools.run(program).stdout == "".join(f"{name}\n" for name in HOSTILE)


def test_floats_are_short_and_exact():
    assert [float_text(v) for v in (0.1, 1.0, 960.0, 1 / 255, 1 / 65535)] == [
        *("0.1", "1.0", "960.0", "0.003921569", "1.5259022e-05")
    ]


def export(*arguments):
    return CliRunner().invoke(main, ["export", *map(str, arguments)])


def test_the_command_writes_the_chosen_steps(tmp_path):
    result = export("ok", "--to", "HPP", "--steps", "2, 4-5", "-o", tmp_path / "a.cpp")
    assert (result.exit_code, result.output) == (0, "")
    assert re.findall(r"// Step (\d+)", (tmp_path / "a.cpp").read_text()) == ["2", "4", "5"]
    assert re.findall(r"// (.*tep \d+):", export("static_data", "--setup-steps", "1").stdout) == [
        "Setup step 1"
    ]


def test_the_command_exports_a_fault_and_warns():
    result = export("stage_miss", "--to", "program")
    assert (result.exit_code, result.stdout) == (0, render(preset("stage_miss"), "program").text)
    assert "1 fault" in result.stderr


@pytest.mark.parametrize("steps", ["0", "99", "5-3", "x", "", "1,,2", "1-" + "9" * 5000])
def test_the_command_refuses_bad_step_numbers(steps):
    result = export("ok", "--steps", steps)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--steps" in result.stderr


def test_the_command_keeps_the_path_file(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text("format = 1\n")
    assert export(file, "-o", file).exit_code == 2
    assert file.read_text() == "format = 1\n"
