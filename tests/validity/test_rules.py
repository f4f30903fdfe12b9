import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.analysis.syncval.pairing import WRONG_LAYOUT, number
from barrierlab.analysis.validity import check
from barrierlab.errors import Refused
from barrierlab.exporters import render
from tests.support import CASES, case, path_of
from tests.validity import twins
from tests.validity.twins import BLOCKING, RUNNING, UNDEFINED, UNSEEN, build


def each(cases):
    return pytest.mark.parametrize("pair", cases, ids=[pair.rule for pair in cases])


def faults(path):
    return [finding for finding in check(path) if finding.is_fault]


def named(pair):
    return [f for f in faults(pair.path(wrong=True)) if f.vuid == f"VUID-{pair.rule}" or pair.rule in f.text]


def vuids(verdict):
    return {message.id for message in verdict.messages if message.id.startswith("VUID-")}


@each(RUNNING + UNSEEN + BLOCKING + UNDEFINED)
def test_the_twin_has_no_fault(pair):
    assert faults(pair.path(wrong=False)) == []


@each(RUNNING + UNSEEN)
def test_invalid_usage_that_is_safe_to_run_does_not_block(pair):
    assert {finding.kind for finding in named(pair)} == {Kind.INVALID}
    assert not any(finding.blocks for finding in check(pair.path(wrong=True)))


@each(RUNNING)
def test_the_layer_names_the_same_rule(pair, checker):
    raised = vuids(checker.validate(pair.path(wrong=True), 4))
    # The layer has one VUID for every wrong layout that it finds at submit time.
    at_submit = number(pair.rule) in WRONG_LAYOUT and "VUID-vkCmdDraw-None-09600" in raised
    assert f"VUID-{pair.rule}" in raised or at_submit
    assert vuids(checker.validate(pair.path(wrong=False), 4)) == set()


@each(BLOCKING)
def test_what_could_hang_or_crash_is_refused_and_its_twin_runs(pair, checker):
    assert any(finding.kind == Kind.INVALID and finding.blocks for finding in named(pair))
    with pytest.raises(Refused):
        checker.validate(pair.path(wrong=True), 1)
    assert vuids(checker.validate(pair.path(wrong=False), 3)) == set()


@each(UNDEFINED)
def test_a_read_of_undefined_contents_is_the_only_fault(pair):
    assert named(pair)
    assert {finding.kind for finding in faults(pair.path(wrong=True))} == {Kind.UNDEFINED}


@pytest.mark.parametrize("name", CASES)
def test_cases_get_their_verdict_and_none_is_refused(name):
    path = case(name)
    found = faults(path)
    assert {finding.kind for finding in found} == {path.expect.verdict} & {"invalid", "undefined"}
    assert not any(finding.blocks for finding in found)


def test_a_finding_names_both_steps_and_the_remedy():
    path = case("discarded_contents")
    (finding,) = check(path)
    assert (finding.first, finding.second, finding.resource) == (path.steps[2].id, path.steps[3].id, "tex")
    assert finding.text == (
        "Step 4 reads tex, whose contents are undefined. "
        "The transition from UNDEFINED in step 3 discards them. "
        "Name the real old layout, or write it first."
    )


def test_a_fault_of_later_frames_says_so_once():
    path = build(twins.transition("p", "GENERAL", "TRANSFER_SRC_OPTIMAL"), "frames_in_flight = 3")
    (finding,) = check(path)
    assert finding.text.startswith("Once the frame repeats, step 1 expects p in GENERAL")
    assert (finding.first, finding.frames_apart) == (path.steps[0].id, 1)


def test_layouts_follow_execution_when_a_wait_is_submitted_before_its_signal():
    late = f'copy src = "p", dst = "a"; {twins.submit(wait="t=1")}'
    early = (
        f"{twins.transition('p', 'GENERAL', 'TRANSFER_SRC_OPTIMAL')}; {twins.submit('second', signal='t=1')}"
    )
    assert check(build(f"{late}; {early}", "repeat = false")) == []


def test_a_finding_names_only_the_subresources_at_fault():
    discard = twins.transition('{ name = "mips", mip = 1 }', "UNDEFINED", "GENERAL")
    (finding,) = check(build(f'{discard}; copy src = {twins.general("mips")}, dst = "big"'))
    assert finding.text.startswith("Step 2 reads mips[mip 1], whose contents are undefined.")


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ('fill_buffer dst = "a"; host_wait', "submitted nothing yet"),
        ('submit wait = [{ semaphore = "t", value = 0, stage = "HOST" }]', "holds back no command"),
        ('dispatch storage_write = { name = "a", offset = 64 }', "multiple of 256"),
    ],
)
def test_what_is_valid_but_unlikely_to_be_meant_is_a_note(steps, words):
    (finding,) = check(build(steps))
    assert finding.kind == Kind.NOTE and words in finding.text


def test_a_guessed_read_of_undefined_contents_is_only_possible():
    path = build(f'{twins.transition("p", "UNDEFINED", "GENERAL")}; dispatch storage = "p", assumed = true')
    report = analyze(path)
    assert (report.faults, [finding.kind for finding in report.possible_faults]) == ((), [Kind.UNDEFINED])


@pytest.mark.parametrize(
    ("declaration", "words"),
    [
        ("extent = [8, 8], mips = 5", "at most 4"),
        ("extent = [8, 8], mips = 2, samples = 4", "only one mip"),
        ('extent = [8, 8], format = "D16_UNORM", usage = "COLOR_ATTACHMENT"', "cannot have"),
        ('extent = [8, 8], layout = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL"', "cannot have"),
    ],
)
def test_an_image_that_cannot_be_made_blocks(declaration, words):
    (finding,) = check(path_of(f"[images]\nx = {{ {declaration} }}"))
    assert finding.blocks and words in finding.text and finding.resource == "x"


@pytest.mark.parametrize(
    ("load", "layer", "notes"), [("DONT_CARE", 1, 1), ("DONT_CARE", 0, 0), ("CLEAR", 1, 0)]
)
def test_a_draw_may_leave_the_further_layers_undefined(load, layer, notes):
    target, source = (
        twins.general("mips", f"mip = 0, {more}") for more in (f'load = "{load}"', f"layer = {layer}")
    )
    found = check(
        build(f'begin_rendering color = [{target}]; draw; end_rendering; copy src = {source}, dst = "a"')
    )
    assert [(f.kind, f.certain) for f in found] == [(Kind.UNDEFINED, False)] * notes


@pytest.mark.parametrize(
    ("layout", "api", "notes"),
    [
        ("UNDEFINED", "legacy", 1),
        ("TRANSFER_DST_OPTIMAL", "legacy", 1),
        ("GENERAL", "legacy", 0),
        ("UNDEFINED", "sync2", 0),
    ],
)
def test_equal_layouts_of_a_legacy_barrier_are_ignored_only_with_sync2(layout, api, notes):
    path = build(twins.transition("p", layout, layout), f'api = "{api}"')
    assert [finding.kind for finding in check(path)] == [Kind.NOTE] * notes
    if api == "legacy":
        assert ("Device features: synchronization2" in render(path, "c").text) == bool(notes)


def test_a_doubtful_layer_hides_no_undefined_mip():
    discard = twins.transition("mips", "UNDEFINED", "GENERAL")
    target = twins.general("mips", 'mip = 0, load = "DONT_CARE"')
    drawn = f"begin_rendering color = [{target}]; draw; end_rendering"
    (fault,) = faults(build(f"{discard}; {drawn}; dispatch sampled = {twins.general('mips')}"))
    assert fault.text.startswith("Step 5 samples mips[mip 1], whose contents are undefined.")


@pytest.mark.parametrize(("layer", "count"), [(0, 0), (1, 1)])
def test_a_render_pass_transitions_only_the_layers_of_its_framebuffer(layer, count):
    layered = '{ name = "mips", initial_layout = "GENERAL", final_layout = "SHADER_READ_ONLY_OPTIMAL" }'
    sampled = f'dispatch sampled = {{ name = "mips", mip = 0, layer = {layer} }}'
    path = build(f"{twins.render_pass(layered + ', ' + repr('target'))}; {sampled}", "repeat = false")
    assert [finding.vuid for finding in faults(path)] == ["VUID-vkCmdDispatch-None-09600"] * count


@pytest.mark.parametrize(
    ("api", "layout", "vuid"),
    [
        (
            "sync2",
            "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL",
            "VUID-VkRenderPassCreateInfo2-pAttachments-02522",
        ),
        (
            "legacy",
            "DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL",
            "VUID-VkRenderPassCreateInfo-pAttachments-01566",
        ),
        ("sync2", "READ_ONLY_OPTIMAL", None),
    ],
)
def test_a_clear_in_a_read_only_layout_cites_a_rule_that_lists_the_layout(api, layout, vuid):
    subpasses = f'subpasses = [{{ depth = {{ name = "ds", layout = "{layout}" }} }}]'
    path = build(f'begin_render_pass attachments = ["ds"], {subpasses}; end_render_pass', f'api = "{api}"')
    assert [finding.vuid for finding in faults(path)] == [vuid]


def test_a_wait_after_a_reset_cites_no_rule_about_a_missing_set():
    steps = 'set_event event = "e"; reset_event event = "e", stage = "ALL_COMMANDS"; wait_event event = "e"'
    assert [(f.rule, f.vuid, f.blocks) for f in faults(build(steps))] == [("event-not-set", None, True)]


def test_a_draw_may_blend_beside_an_integer_target():
    targets = f"color = [{twins.general('p')}, {twins.general('words')}]"
    assert faults(build(f"begin_rendering {targets}; draw blend = true; end_rendering")) == []
