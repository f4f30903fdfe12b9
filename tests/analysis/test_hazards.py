import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind, Operation
from barrierlab.path import edits
from barrierlab.path.presets import library
from barrierlab.spec.tables import Access, Stage
from tests.analysis.oracle import Oracle
from tests.analysis.scenarios import ON_COLOR, SCENARIOS, presenting
from tests.analysis.scenes import (
    barrier,
    call,
    copy,
    entry,
    faults,
    fill,
    layouts,
    render_pass,
    rendering,
    scene,
    step,
    submit,
    texts,
)
from tests.analysis.wild_paths import wild_path
from tests.support import CASES, case, preset

THIRTEEN = [p.name for p in library() if p.group == "thirteen"]


def meets_its_expect(path):
    report, expect = analyze(path), path.expect
    if expect.verdict == "clean":
        return not report.faults
    return any(f.kind == expect.verdict and expect.resource in (None, f.resource) for f in report.findings)


@pytest.mark.parametrize("name", CASES)
def test_a_case_gets_its_verdict(name):
    assert meets_its_expect(case(name))


def test_three_of_the_thirteen_have_one_fault_and_ten_have_none():
    assert {name: found for name in THIRTEEN if (found := faults(preset(name)))} == {
        "dep_raw_miss": ["RAW a 2>4"],
        "dep_waw_miss": ["WAW a 2>3"],
        "stage_miss": ["RAW a 2>5"],
    }


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_has_its_hazards_and_its_twin_has_none(name):
    wrong, right, hazards = SCENARIOS[name]
    assert faults(wrong) == hazards
    assert faults(right) == []
    assert analyze(right, waste=False).findings == ()


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in (0, 50, 100, 150)], ids=str)
def test_random_paths_have_the_hazards_that_the_definitions_give(seeds):
    count = 0
    for seed in seeds:
        path = wild_path(seed)
        found = {
            (
                "WAR" if not f.earlier.writes else "WAW" if f.later.writes else "RAW",
                f.resource,
                f.first,
                f.second,
            )
            for f in analyze(path, waste=False).findings
            if f.earlier  # the oracle takes an unclear chain for none
        }
        assert found == Oracle(path).hazards(), seed
        count += len(found)
    assert count > len(seeds)


def test_a_hazard_names_the_bit_and_the_step_at_fault():
    path = preset("stage_miss")
    (finding,) = analyze(path).findings
    assert finding.text.endswith(
        "Step 4 waits for COPY, but the fill in step 2 writes in CLEAR. Add CLEAR to its source stages."
    )
    assert (finding.culprit, finding.keys) == (path.steps[3].id, ("barriers", 0))
    assert (finding.earlier.stage, finding.earlier.access) == (Stage.CLEAR, Access.TRANSFER_WRITE)
    assert (finding.later.stage, finding.later.access) == (Stage.COPY, Access.TRANSFER_READ)


def test_the_presentation_engine_is_a_reader_and_a_transition_a_write():
    (finding,) = analyze(presenting(first="NONE > COLOR/CW")).findings
    assert (finding.kind, finding.earlier.role, finding.later.is_transition) == (
        "WAR",
        Operation.SCANOUT,
        True,
    )


def test_a_barrier_on_too_few_bytes_is_named():
    short = barrier("CLEAR/TW > COPY/TR", 'resource = { name = "a", size = 64 }')
    (text,) = texts(scene(fill("a"), short, copy("a", "b")), Kind.RAW)
    assert "read a[64..256]" in text
    assert "Step 2 covers only a[0..64]. Make it cover all of a." in text


@pytest.mark.parametrize("stages", [("NONE", "ALL"), ("ALL", "NONE"), ("BOTTOM_OF_PIPE", "BOTTOM_OF_PIPE")])
def test_a_chain_through_no_real_stage_is_a_note(stages):
    chain = barrier(f"CLEAR/TW > {stages[0]}"), barrier(f"{stages[1]} > COPY/TR")
    path = scene(fill("a"), *chain, copy("a", "b"))
    assert faults(path) == []
    assert "step 2 chains with step 3" in texts(path, Kind.NOTE)[0]


def test_a_wait_at_all_commands_holds_back_a_transition_with_no_source():
    path = presenting(first="NONE > COLOR/CW")
    path = edits.set_value(path, path.steps[6].id, ("wait", 0, "stage"), Stage.ALL_COMMANDS)
    assert analyze(path, waste=False).findings == ()


def test_a_semaphore_makes_writes_visible_to_stages_that_it_only_implies():
    steps = fill("a"), submit(signal=("once", "ALL")), step("dispatch", 'storage_read = ["a"]')
    assert faults(scene(*steps, submit("other", ("once", "DRAW_INDIRECT")))) == []


@pytest.mark.parametrize(("count", "hazards"), [(1, []), (2, ["WAW a 2>2"])])
def test_the_calls_of_one_draw_step_race_each_other(count, hazards):
    draw = step("draw", f"count = {count}", 'fragment = { storage_write = ["a"] }')
    assert faults(scene(rendering(ON_COLOR, draw))) == hazards


def test_what_an_import_did_not_know_is_said():
    path = scene(step("fill_buffer", 'dst = "a"', "assumed = true"), head='left_out = ["vkCmdTraceRaysKHR"]')
    left_out, assumed = texts(path, Kind.NOTE)
    assert left_out.endswith("not checked: vkCmdTraceRaysKHR")
    assert "step 1 does is a guess" in assumed
    assert analyze(path).unchecked == (left_out, assumed)


def test_an_invalid_path_still_gets_its_hazards():
    never = submit(wait=("once", "COPY"))
    found = faults(scene(fill('{ name = "a", size = 4096 }'), step("next_subpass"), copy("a", "b"), never))
    assert "RAW a 1>3" in found
    assert len(found) > 3


def test_a_draw_that_samples_its_own_attachment_races_the_store_op():
    part = 'name = "plain", layout = "GENERAL"'
    draw = step("draw", f"fragment = {{ sampled = [{{ {part} }}] }}")
    assert "WAR plain 2>3" in faults(scene(rendering(f'color = [{{ {part}, load = "LOAD" }}]', draw)))


def test_one_finding_advises_every_stage_that_its_two_steps_meet_in():
    path = SCENARIOS["between_subpasses_depth_is_written_in_both_test_stages"].wrong
    finding = analyze(path).findings[0]
    assert finding.text.endswith("Add EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS to its source stages.")
    assert faults(follow(path, finding.advice)) == []


def test_by_region_changes_nothing_after_a_transfer():
    transition = entry("ALL/TW > FS/SAMPLED", *layouts("plain", "GENERAL", "SHADER_READ_ONLY_OPTIMAL"))
    clear = step("clear_image", 'dst = { name = "plain", layout = "GENERAL" }')
    draw = rendering(ON_COLOR, step("draw", 'fragment = { sampled = ["plain"] }'))
    assert (
        faults(scene(clear, call(transition, more=["by_region = true"]), draw, head="repeat = false")) == []
    )


@pytest.mark.parametrize(("beside", "told"), [("CLEAR/TW > CS/SR", True), ("CLEAR > CS", False)])
def test_a_legacy_entry_says_so_where_its_neighbour_has_what_it_lacks(beside, told):
    entries = entry("CLEAR > CS/SR", *layouts("plain", "GENERAL", "SHADER_READ_ONLY_OPTIMAL")), entry(beside)
    clear = step("clear_image", 'dst = { name = "plain", layout = "GENERAL" }')
    (text,) = texts(scene(clear, call(*entries), head='api = "legacy"\nrepeat = false'), Kind.WAW)
    assert ("The spec can be read to merge the entries" in text) == told


def test_own_glsl_is_said_to_be_unread():
    path = scene(step("dispatch", 'storage_read = ["a"]', 'shader = "mine.comp"'))
    (gap,) = analyze(path).unchecked
    assert gap.startswith("Analysis reads the declared accesses of step 1, and not the GLSL.")
    assert analyze(path, unread=()).complete
    assert texts(preset("ok"), Kind.NOTE) == []


def test_a_wait_at_top_of_pipe_is_no_wider_than_one_at_all_commands():
    drawn = render_pass('{ name = "swapchain", final_layout = "PRESENT_SRC_KHR" }', "", [], step("draw"))
    both = submit(wait=("acquired", "TOP_OF_PIPE"), signal=("rendered", "ALL"))
    path = scene(step("acquire", 'signal = "acquired"'), drawn, both, step("present", 'wait = ["rendered"]'))
    assert analyze(path).findings == ()
