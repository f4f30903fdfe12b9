# ruff: noqa: E501
"""Each file of `pastes`, as a user would import it."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

import barrierlab
from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.cli.main import main
from barrierlab.importers import detect
from barrierlab.path.reader import parse
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Access, Stage
from tests.importers.test_messages import FORMS, assert_raises_again
from tests.support import ROOT, path_of

PASTES = ROOT / "tests/importers/pastes"
DRAWN = "COLOR_ATTACHMENT_OUTPUT/COLOR_ATTACHMENT_WRITE"
SAMPLED = "FRAGMENT_SHADER/SHADER_SAMPLED_READ"
SHOWN = "COLOR_ATTACHMENT_OPTIMAL > SHADER_READ_ONLY_OPTIMAL"
COPIED = "COLOR_ATTACHMENT_OPTIMAL > TRANSFER_SRC_OPTIMAL"
TESTS = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS/DEPTH_STENCIL_ATTACHMENT_WRITE"
IMG = f"img: {DRAWN} > {SAMPLED}, {SHOWN}"
UNWRITTEN = f"img: COLOR_ATTACHMENT_OUTPUT/NONE > {SAMPLED}, {SHOWN}"
SHADOW = f"shadow: {TESTS} > {SAMPLED}, DEPTH_STENCIL_ATTACHMENT_OPTIMAL > SHADER_READ_ONLY_OPTIMAL"
MIP = "ALL_TRANSFER/TRANSFER_WRITE > ALL_TRANSFER/TRANSFER_READ, TRANSFER_DST_OPTIMAL > TRANSFER_SRC_OPTIMAL"
READ = "COMPUTE_SHADER/SHADER_STORAGE_READ"
INDIRECT = "DRAW_INDIRECT/INDIRECT_COMMAND_READ"

# What each is read as, and the words of its first mistake.
CODE = {
    "and_not.cpp": ([f"img: {DRAWN} > FRAGMENT_SHADER/NONE, {SHOWN}"], ""),
    "bare_block_dropped.cpp": (
        [
            "global: ALL_TRANSFER/TRANSFER_WRITE > COMPUTE_SHADER/SHADER_READ",
            f"global: COMPUTE_SHADER/SHADER_WRITE > {INDIRECT}",
        ],
        "",
    ),
    "brace_designator.cpp": (
        [
            f"bloom[mip 2]: COMPUTE_SHADER/SHADER_STORAGE_WRITE > {SAMPLED}, GENERAL > SHADER_READ_ONLY_OPTIMAL"
        ],
        "",
    ),
    "call_commented_out.cpp": ([IMG], "Line 13: the call is commented out"),
    "comment_hazard.cpp": ([SHADOW], ""),
    "elided_dependency_info.c": (
        [
            f"global: COPY/TRANSFER_WRITE > {READ}",
            f"global: COMPUTE_SHADER/SHADER_STORAGE_WRITE > {INDIRECT}",
        ],
        "",
    ),
    "forum_post.txt": ([SHADOW], ""),
    "helper_and_its_call.cpp": ([f"scene: {DRAWN} > COPY/TRANSFER_READ, {COPIED}"], ""),
    "if_else_in_sequence.c": ([f"hdr: {DRAWN} > ALL_TRANSFER/TRANSFER_READ, {COPIED}"], ""),
    "legacy_64bit_access.cpp": (
        ["buf: COMPUTE_SHADER/NONE > COMPUTE_SHADER/NONE"],
        "SHADER_STORAGE_WRITE becomes 0",
    ),
    "loop_state.cpp": (
        [f"data: COMPUTE_SHADER/SHADER_STORAGE_WRITE > {READ}", *[f"data: COMPUTE_SHADER/NONE > {READ}"] * 3],
        "",
    ),
    "mip_loop.c": ([f"albedo[mip 0]: {MIP}", f"albedo[mip 1]: {MIP}"], ""),
    "no_image.cpp": ([IMG.replace("img", "image")], "names no image"),
    "only_helper_calls.cpp": ([f"gbuffer: {DRAWN} > COMPUTE_SHADER/SHADER_READ, {SHOWN}"], ""),
    "range_for_ref.cpp": ([UNWRITTEN], ""),
    "shadowed_variable.cpp": ([UNWRITTEN], ""),
    "standin_loads_depth.c": (
        [f"shadowMap: {TESTS.partition('|')[2]} > {TESTS}, UNDEFINED > DEPTH_ATTACHMENT_OPTIMAL"],
        "",
    ),
    "submit.c": (["submit"], ""),
    "subpass_dependency.c": ([f"dependency external > 0: FRAGMENT_SHADER/NONE > {DRAWN}"], ""),
    "table_of_layouts.c": (
        [
            "image: COMPUTE_SHADER/SHADER_WRITE > FRAGMENT_SHADER/SHADER_READ, GENERAL > SHADER_READ_ONLY_OPTIMAL"
        ],
        "",
    ),
    "told_to_delete_needed_barrier.c": (
        [
            "keys: ALL_TRANSFER/TRANSFER_WRITE > COMPUTE_SHADER/SHADER_READ|SHADER_WRITE",
            "keys: COMPUTE_SHADER/SHADER_WRITE > ALL_TRANSFER/TRANSFER_READ",
        ],
        "",
    ),
    "typed_empty_slice.rs": (["global: ALL_TRANSFER/TRANSFER_WRITE > VERTEX_INPUT/INDEX_READ"], ""),
    "uninitialised.cpp": (
        [
            "img: COLOR_ATTACHMENT_OUTPUT/MEMORY_READ|MEMORY_WRITE > FRAGMENT_SHADER/SHADER_STORAGE_WRITE, UNDEFINED > GENERAL"
        ],
        "srcAccessMask may hold anything",
    ),
    "wrong_list.cpp": ([IMG], "pBufferMemoryBarriers takes VkBufferMemoryBarrier2"),
    "wrong_stype.cpp": ([IMG], "the sType of a VkImageMemoryBarrier2 is"),
}


def run(name, *arguments):
    return CliRunner().invoke(main, ["import", str(PASTES / name), *arguments], catch_exceptions=False)


def facts(name, *arguments):
    return json.loads(run(name, "--json", *arguments).stdout)


def hazard_of(name):
    (hazard,) = barrierlab.read_messages(detect.text_of(PASTES / name))
    return hazard


@pytest.mark.parametrize("name", CODE)
def test_code_is_read_and_its_stand_ins_bring_no_fault_and_no_advice(name):
    subjects, mistake = CODE[name]
    found = facts(name, "--code")
    assert [judgement["subject"] for judgement in found["judgements"]] == subjects
    assert not any(judgement["invalid"] for judgement in found["judgements"])
    assert mistake in found["mistakes"][0] if mistake else not found["mistakes"]
    path = parse(found["path"])
    report = analyze(path)
    assert (report.faults_as_stated, report.of_kind(Kind.WASTE), report.complete) == ((), (), False)
    assert tighten(path).changes == () and not any(
        step.op == "barrier" and step.by_region for step in path.steps
    )


def test_a_whole_range_in_braces_needs_no_remark():
    assert facts("brace_designator.cpp")["left_out"] == []


def test_a_helpers_barrier_is_assumed():
    pasted = barrierlab.read_paste((PASTES / "only_helper_calls.cpp").read_text())
    assert pasted.steps[0].assumed and "`gfx::imageBarrier` is not in the paste" in pasted.remarks[0]


@pytest.mark.parametrize(
    ("name", "key"), [("table_of_layouts.c", "line5"), ("if_else_in_sequence.c", "line2")]
)
def test_the_other_branch_is_listed_and_can_be_chosen(name, key):
    (other,) = facts(name, "--list")["alternatives"]
    chosen = facts(name, "--answer", f"{key}=2")
    assert other["key"] == key and other["judgements"] == chosen["judgements"] != facts(name)["judgements"]
    assert not analyze(parse(chosen["path"])).faults_as_stated
    assert f"With {key}=2" in run(name, "--list").stdout


def test_a_submit_keeps_its_semaphores():
    (step,) = (step for step in parse(facts("submit.c")["path"]).steps if not step.assumed)
    assert [(use.semaphore, use.stage) for use in step.wait] == [("imageReady", Stage.ALL_TRANSFER)]
    assert ([use.semaphore for use in step.signal], step.fence) == (["blitDone"], "fence")


def test_a_sync2_submit_counts_its_timeline_anew():
    pasted = barrierlab.read_paste("""
        let wait = [vk::SemaphoreSubmitInfo::default().semaphore(clock).value(n)
            .stage_mask(vk::PipelineStageFlags2::COPY)];
        let signal = [wait[0].value(n + 1).stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER)];
        let info = vk::SubmitInfo2::default().wait_semaphore_infos(&wait).signal_semaphore_infos(&signal);
        device.queue_submit2(queue, &[info], vk::Fence::null());""")
    (step,) = pasted.steps
    uses = [(use.semaphore, use.stage, use.value) for use in step.wait + step.signal]
    assert uses == [("clock", Stage.COPY, 0), ("clock", Stage.COMPUTE_SHADER, 1)] and step.fence is None
    assert not analyze(pasted.as_path()).faults_as_stated


def test_a_subpass_dependency_joins_the_pass_that_it_is_put_at():
    steps = '{ op = "begin_render_pass", attachments = [{ name = "a" }] }, { op = "end_render_pass" }'
    frame = path_of(f"steps = [{steps}]\n[images]\na = {{ extent = [4, 4] }}")
    begin, _ = barrierlab.read_paste((PASTES / "subpass_dependency.c").read_text()).into(frame, 0).steps
    assert [(each.src, each.dst, each.src_stage) for each in begin.dependencies] == [
        ("external", 0, Stage.FRAGMENT_SHADER)
    ]


def test_an_invalid_dependency_is_judged_so():
    text = (PASTES / "subpass_dependency.c").read_text().replace("COLOR_ATTACHMENT_WRITE", "TRANSFER_WRITE")
    assert "00869" in barrierlab.read_paste(text).judgements()[0].invalid[0]


def test_another_language_is_named():
    result = run("other_binding.zig")
    assert result.exit_code == 2 and "Zig, which is not read" in result.stderr


def test_a_post_gives_its_message_and_its_code():
    found = facts("forum_post.txt")
    assert [hazard["kind"] for hazard in found["hazards"]] == ["RAW"]
    assert [judgement["subject"] for judgement in found["code"]["judgements"]] == [SHADOW]


@pytest.mark.parametrize("name", ["utf16", "cp1252", "format_line", "markdown_escaped"])
def test_logs_as_people_save_them(name):
    piped = CliRunner().invoke(
        main, ["import", "-", "--json"], input=(PASTES / f"log_{name}.log").read_bytes()
    )
    for found in (facts(f"log_{name}.log"), json.loads(piped.stdout)):
        assert [hazard["summary"][:13] for hazard in found["hazards"]] == ["RAW on lights"]


def test_a_repair_adds_the_stage_that_the_message_shows_to_be_missing(checker):
    hazard = hazard_of("message_lacks_stage.log")
    (dependency,) = hazard.repaired.steps[0].dependencies
    assert dependency.dst_stage == Stage.FRAGMENT_SHADER | Stage.EARLY_FRAGMENT_TESTS
    assert dependency.dst_access == Access.SHADER_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE
    assert_raises_again(hazard, checker)


def test_without_word_of_the_dependency_a_repair_names_stage_and_access():
    (hazard,) = barrierlab.read_messages(FORMS["old, load op"][0])
    assert "EARLY_FRAGMENT_TESTS to" in hazard.repair and "DEPTH_STENCIL_ATTACHMENT_WRITE to" in hazard.repair


def test_a_present_after_a_present_lacks_its_acquire():
    (hazard,) = barrierlab.read_messages(
        "WRITE_AFTER_PRESENT hazard detected. vkQueuePresentKHR presents swapchain image 1, which was "
        "previously written by another vkQueuePresentKHR command."
    )
    assert [step.op for step in hazard.path.steps[-2:]] == ["present"] * 2
    assert analyze(hazard.path).faults and not analyze(hazard.repaired).faults_as_stated


def test_a_hint_decides_the_earlier_stage():
    hazard = hazard_of("message_with_hint.log")
    assert hazard.repair == "Step 4: added VERTEX_SHADER to source stages." and not hazard.path.left_out


def test_a_store_after_sampling_names_store_op_none():
    assert "store op NONE" in hazard_of("store_of_sampled_depth.log").repair


def test_a_write_after_a_present_comes_after_it(checker):
    hazard = hazard_of("write_after_present.log")
    ops = [step.op for step in hazard.path.steps]
    assert ops[ops.index("present") + 1] == "barrier"
    assert "no image is acquired" in analyze(hazard.path).faults[0].text
    assert not analyze(hazard.repaired).faults_as_stated and not checker.validate(hazard.repaired, 8).messages


def test_a_reused_present_semaphore_gets_one_for_each_image(checker):
    hazard = hazard_of("present_semaphore_message.log")
    (fault,) = analyze(hazard.path).faults
    assert fault.vuid.endswith("03868") and hazard.repaired.semaphores["rendered"].per == "image"
    assert not analyze(hazard.repaired).faults_as_stated and not checker.validate(hazard.repaired, 8).messages


def test_the_parsers_load_only_for_a_paste():
    code = "import sys, barrierlab.gui.dialogs.importing.importer; print('tree_sitter' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
