import random

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path import edits
from barrierlab.path.legacy import converted
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.spec.tables import Layout, Stage
from tests.analysis.scenarios import ATTACHED, NEXT, ON_COLOR, SCENARIOS, presenting
from tests.analysis.scenes import (
    barrier,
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
)
from tests.analysis.wild_paths import wild_path
from tests.analysis.wrecks import clicked
from tests.support import CASES, case, preset


def changes(path):
    repair = fix(path)
    assert repair.remaining == ()
    assert analyze(repair.path, waste=False).findings == ()
    assert {step.id for step in path.all_steps} <= {step.id for step in repair.path.all_steps}
    return list(repair.changes)


def wrong(name):
    return SCENARIOS[name].wrong


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_repaired_and_a_clean_one_left_alone(name):
    assert bool(changes(case(name))) == (case(name).expect.verdict != "clean")


@pytest.mark.parametrize("name", SCENARIOS)
def test_a_scenario_is_repaired(name):
    assert changes(wrong(name))


def test_the_barrier_at_fault_gets_its_bit():
    assert changes(preset("stage_miss")) == ["Step 4: added CLEAR to source stages."]


def test_the_semaphore_stage_at_fault_gets_its_bit():
    assert changes(case("timeline_wait_stage")) == ["Step 4: added COPY to wait stages."]


def test_one_new_barrier_serves_several_hazards():
    assert changes(scene(fill("a"), fill("b"), copy("a", "c"), copy("b", "big"))) == [
        "Added before step 3: Barrier global: CLEAR/TRANSFER_WRITE > COPY/TRANSFER_READ."
    ]


def test_what_the_host_rewrites_each_frame_gets_a_copy_for_each():
    assert fix(wrong("the_host_needs_a_copy_for_each_frame_in_flight")).path.buffers["a"].per_frame


def test_what_carries_over_between_frames_gets_a_host_wait_instead():
    steps = step("host_write", 'dst = { name = "a", size = 16 }'), step("dispatch", 'storage = ["a"]')
    fixed = fix(scene(*steps, head="frames_in_flight = 2")).path
    assert faults(fixed) == []
    assert not fixed.buffers["a"].per_frame
    assert [step.op for step in fixed.steps[-2:]] == ["submit", "host_wait"]


def test_two_queues_get_a_semaphore():
    fixed = fix(wrong("no_barrier_reaches_another_queue")).path
    (signal,), (wait,) = fixed.steps[1].signal, fixed.steps[4].wait
    assert (signal.semaphore, signal.stage, wait.stage) == (wait.semaphore, Stage.CLEAR, Stage.COPY)


def test_a_wait_for_a_stale_value_is_raised():
    signals = submit(signal=("line", "ALL", 1)), fill("a"), submit(signal=("line", "ALL", 2))
    path = scene(*signals, copy("a", "b"), submit("other", ("line", "COPY", 1)))
    assert changes(path) == ["Step 5: changed wait value from 1 to 2."]


def test_a_present_that_waits_for_nothing_gets_the_submits_signal():
    path = presenting()
    assert changes(edits.set_value(path, path.steps[7].id, ("wait",), ())) == [
        "Step 8: changed wait from none to rendered."
    ]


def test_an_acquire_that_nothing_waits_for_gets_its_wait():
    path = presenting()
    fixed = fix(edits.set_value(path, path.steps[6].id, ("wait",), ())).path
    assert fixed.steps == path.steps


def test_a_pass_is_split_where_no_barrier_may_stand():
    fixed = fix(wrong("rasterization_order_covers_no_storage")).path
    assert [step.op for step in fixed.steps].count("begin_rendering") == 2
    assert fixed.steps[4].color[0].load == "LOAD"


def test_a_subpass_is_split_where_no_barrier_may_stand():
    fixed = fix(wrong("storage_within_one_of_two_subpasses"))
    assert fixed.remaining == ()
    assert [step.op for step in fixed.path.steps[1:5]] == ["draw", "next_subpass", "draw", "next_subpass"]
    ends = [(each.src, each.dst) for each in fixed.path.steps[0].dependencies]
    assert sorted(ends) == [(0, 1), (0, 1), (1, 2)]


def test_a_deleted_transition_comes_back_as_it_was():
    path = preset("ok")
    fixed = fix(edits.delete(path, [path.steps[7].id])).path
    assert fixed.steps[7].barriers == path.steps[7].barriers


@pytest.mark.parametrize("key", ["old_layout", "new_layout"])
@pytest.mark.parametrize("layout", [Layout.UNDEFINED, Layout.GENERAL, Layout.TRANSFER_SRC_OPTIMAL])
def test_a_wrong_layout_is_put_right(key, layout):
    path = case("available_then_transition")
    assert fix(edits.set_value(path, path.steps[3].id, ("barriers", 0, key), layout)).path.steps == path.steps


@pytest.mark.parametrize("name", SCENARIOS)
def test_any_one_click_can_be_repaired(name):
    chance = random.Random(name)
    for _ in range(4):
        assert fix(clicked(SCENARIOS[name].right, chance)).remaining == ()


def test_a_legacy_path_gets_legacy_names():
    fixed = fix(converted(preset("dep_raw_miss"), "legacy")).path
    assert (fixed.api, fixed.steps[3].barriers[0].src_stage) == ("legacy", Stage.ALL_TRANSFER)


def test_comments_stay_and_an_expect_that_no_longer_holds_goes():
    text = dumps(preset("stage_miss")).replace(
        '  { op = "copy", src = "a"', '  # mine\n  { op = "copy", src = "a"'
    )
    fixed = fix(parse(text)).path
    assert '# mine\n  { op = "copy", src = "a"' in dumps(fixed)
    assert fixed.expect is None


def test_what_cannot_be_repaired_remains_and_the_rest_is():
    racing = rendering(ON_COLOR, step("draw", "count = 2", 'fragment = { storage_write = ["c"] }'))
    repair = fix(scene(fill("a"), barrier("COPY/TW > COPY/TR"), copy("a", "b"), racing))
    assert repair.changes == ("Step 2: added CLEAR to source stages.",)
    assert [(finding.kind, finding.resource) for finding in repair.remaining] == [("WAW", "c")]


def test_random_paths_lose_all_their_hazards():
    for seed in range(100, 180):
        assert not any(finding.kind.is_hazard for finding in fix(wild_path(seed)).remaining), seed


@pytest.mark.parametrize("index", [0, 2])
def test_the_right_barrier_in_the_wrong_place_is_moved(index):
    steps = [fill("a"), copy("a", "b")]
    steps.insert(index, barrier("CLEAR/TW > COPY/TR"))
    assert [step.op for step in fix(scene(*steps)).path.steps] == ["fill_buffer", "barrier", "copy"]


@pytest.mark.parametrize("late", ["", step("wait_event", 'event = "e"')])
def test_an_event_gets_its_wait_in_time(late):
    setting = step("set_event", 'event = "e"', f"barriers = [{entry('CLEAR/TW > COPY/TR')}]")
    fixed = fix(scene(fill("a"), setting, copy("a", "b"), late)).path
    assert [step.op for step in fixed.steps] == ["fill_buffer", "set_event", "wait_event", "copy"]


def test_what_setup_writes_gets_its_barrier_in_setup():
    fixed = fix(wrong("nothing_waits_for_setup")).path
    assert ([step.op for step in fixed.setup], len(fixed.steps)) == (["fill_buffer", "barrier"], 1)


def test_many_missing_transitions_are_added_at_once():
    repair = fix(scene(*[step("clear_image", 'dst = "plain"'), copy("plain", "big")] * 100))
    assert repair.remaining == ()
    assert sum(step.op == "barrier" for step in repair.path.steps) >= 200


def test_a_second_wait_that_repeats_an_events_transition_goes():
    transition = entry("NONE > CS/SW", *layouts("plain", "UNDEFINED", "GENERAL"))
    waits = [step("wait_event", 'event = "e"')] * 2
    path = scene(step("set_event", 'event = "e"', f"barriers = [{transition}]"), *waits)
    assert fix(path).changes == ("Removed step 3: Wait event e.",)


def test_a_move_is_told_as_one():
    assert changes(scene(fill("a"), copy("a", "b"), barrier("CLEAR/TW > COPY/TR"))) == [
        "Moved step 3 before step 2."
    ]


@pytest.mark.parametrize("spoiled", ["set twice", "reset"])
def test_an_event_that_a_wait_would_not_help_gets_a_barrier(spoiled):
    setting = step("set_event", 'event = "e"', f"barriers = [{entry('CLEAR/TW > COPY/TR')}]")
    reset = step("reset_event", 'event = "e"', 'stage = "ALL_COMMANDS"')
    steps = (fill("a"), setting, reset) if spoiled == "reset" else (setting, fill("a"), setting)
    repair = fix(scene(*steps, copy("a", "b")))
    assert repair.remaining == ()
    assert [step.op for step in repair.path.steps[3:]] == ["barrier", "copy"]


def test_a_widening_that_would_be_invalid_gives_way_to_a_new_barrier():
    setting = step("set_event", 'event = "e"', f"barriers = [{entry('COPY/TW > COPY/TR')}]")
    repair = fix(scene(fill("a"), setting, setting, step("wait_event", 'event = "e"'), copy("a", "b")))
    assert (repair.remaining, repair.path.steps[4].op) == ((), "barrier")


@pytest.mark.parametrize("per_frame", [False, True])
def test_an_image_gets_the_transition_back_that_the_next_frame_needs(per_frame):
    away = barrier(
        "CS > CLEAR/TW", 'resource = "plain"', 'old_layout = "GENERAL"', 'new_layout = "TRANSFER_DST_OPTIMAL"'
    )
    path = scene(
        step("dispatch", "storage_read = ['plain']"),
        away,
        step("clear_image", 'dst = "plain"'),
        head="frames_in_flight = 3",
    )
    path = path.but(images={"plain": path.images["plain"].but(per_frame=per_frame)})
    assert fix(path).remaining == ()


@pytest.mark.parametrize(
    ("name", "use", "stage"),
    [
        ("color", "{ color = [%s] }", "COLOR_ATTACHMENT_OUTPUT"),
        ("depth", "{ depth = %s }", "LATE_FRAGMENT_TESTS"),
    ],
)
@pytest.mark.parametrize("reads_first", [True, False])
def test_a_barrier_meets_an_implicit_dependency_in_the_stage_of_the_attachment(name, use, stage, reads_first):
    """The pass only reads, so its one write is the transition at its end, or that at its start."""
    initial, final = (
        ("GENERAL", "TRANSFER_DST_OPTIMAL") if reads_first else ("TRANSFER_DST_OPTIMAL", "GENERAL")
    )
    general = f'{{ name = "{name}", layout = "GENERAL" }}'
    ends = f'initial_layout = "{initial}", final_layout = "{final}"'
    reading = render_pass(f'{{ name = "{name}", load = "LOAD", store = "NONE", {ends} }}', use % general, [])
    read = step("dispatch", f"sampled = [{general}]")
    path = scene(*((read, reading) if reads_first else (reading, read)), head="repeat = false")
    path = path.but(images={name: path.images[name].but(layout=Layout[initial])})
    (change,) = changes(path)
    before, after = (
        f"COMPUTE_SHADER/NONE > {stage}/NONE",
        f"{stage}/NONE > COMPUTE_SHADER/SHADER_SAMPLED_READ",
    )
    assert change.endswith(f"Barrier global: {before if reads_first else after}.")


def two_readers():
    same = f'initial_layout = "{ATTACHED}", final_layout = "{ATTACHED}"'
    attachment = f'{{ name = "color", load = "LOAD", store = "NONE", {same} }}'
    reads, subpasses = (
        step("draw", 'fragment.input = "color"'),
        '{ input = ["color"] }, { input = ["color"] }',
    )
    return scene(render_pass(attachment, subpasses, [], reads, NEXT, reads), head="repeat = false")


def test_a_second_reader_gets_its_own_external_dependencies():
    repair = fix(two_readers())
    assert repair.remaining == ()
    assert [(each.src, each.dst) for each in repair.path.steps[0].dependencies] == [
        ("external", 1),
        (0, "external"),
    ]


def test_a_semaphore_that_a_later_one_makes_needless_goes_again():
    readers = step("dispatch", 'storage_read = ["a"]'), submit("other"), copy("a", "b"), submit("other")
    repair = fix(scene(*readers, fill("a"), submit()))
    assert repair.remaining == ()
    assert all(use.stage for s in repair.path.steps if s.op == "submit" for use in (*s.wait, *s.signal))
