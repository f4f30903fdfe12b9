import pytest

from barrierlab.analysis.advice import Move, follow
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.findings import Kind
from barrierlab.path.mentions import value_at
from barrierlab.path.presets import by_name
from barrierlab.path.reader import parse
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from benchmarks import frames
from tests.analysis.scenarios import DRAW, FRAGMENT_READS, ON_COLOR, SCENARIOS
from tests.analysis.scenes import (
    barrier,
    call,
    copy,
    dependency,
    dispatch,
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
from tests.analysis.wrecks import mask_places
from tests.support import case, preset

NEEDED = barrier("CLEAR/TW > COPY/TR")


def waste(path):
    """The sentences, once each piece of advice has proved harmless."""
    found = analyze(path).of_kind(Kind.WASTE)
    for finding in found:
        followed = follow(path, finding.advice)
        assert followed != path
        assert faults(followed) == [], finding.text
    return [finding.text for finding in found]


@pytest.mark.parametrize("name", ["ok", "batched", "fused", "dep_war", "dep_waw"])
def test_a_precise_path_has_none(name):
    assert waste(preset(name)) == []


def test_blanket_masks_are_told_what_would_do():
    found = waste(preset("conservative"))
    assert len(found) == 4
    assert "CLEAR/TRANSFER_WRITE > COPY/TRANSFER_READ is enough" in found[0]


def test_surplus_bits_are_named():
    (text,) = waste(preset("widemask"))
    assert "Drop COLOR_ATTACHMENT_OUTPUT from its destination stages and COLOR_ATTACHMENT_WRITE" in text


def test_a_barrier_after_a_semaphore_is_needless():
    assert waste(preset("sem_ok"))[0].startswith("Nothing needs the barrier in step 5")


def test_of_two_equal_barriers_only_one_is_needless():
    (text,) = waste(scene(fill("a"), NEEDED, NEEDED, copy("a", "b")))
    assert "step 3" in text


def test_an_empty_call_is_needless():
    assert "has no entry" in waste(scene(fill("a"), call()))[0]


def test_a_needless_event_goes_with_its_wait_and_reset():
    (event, *_) = waste(fix(case("event_skips_between")).path)
    assert "Nothing needs the event filled" in event
    assert "Delete step 2 and step 4" in event


def test_a_transition_that_nothing_uses_is_needless():
    there = barrier("NONE > CS/SW", *layouts("plain", "UNDEFINED", "GENERAL"))
    (text,) = waste(scene(there, dispatch(writes="plain")))
    assert "Nothing needs the layout transition in step 1" in text


def test_a_dependency_that_the_implicit_one_equals_is_needless():
    path = scene(render_pass('"color"', "", [dependency("external", 0, "NONE > COLOR/CW")], DRAW))
    assert "Nothing needs dependency 1 of step 1" in waste(path)[0]


def test_a_dependency_stays_where_a_second_one_keeps_the_implicit_one_away():
    both = [dependency("external", 0, "NONE > COLOR/CW"), dependency("external", 0, "NONE > VS")]
    (text,) = waste(scene(render_pass('"color"', "", both, DRAW)))
    assert "dependency 2" in text


def test_the_barrier_that_orders_an_events_reset_stays():
    def use(written):
        entries = f"barriers = [{NEEDED.split('[')[1].split(']')[0]}]"
        return fill(written), step("set_event", 'event = "e"', entries), step("wait_event", 'event = "e"')

    reset = step("reset_event", 'event = "e"', 'stage = "ALL_COMMANDS"')
    path = scene(*use("a"), copy("a", "b"), reset, barrier("ALL > ALL"), *use("c"), copy("c", "big"))
    assert faults(path) == []
    assert not any("Nothing needs" in text for text in waste(path))


def test_independent_work_behind_a_barrier_is_told_to_move():
    between = barrier("CS/SW > CS/SR")
    (text,) = waste(scene(dispatch(writes="a"), between, dispatch("a", "b"), dispatch(writes="c")))
    assert text.endswith("though the two are independent. Move step 4 before step 2.")


def test_merged_masks_that_tie_independent_work_are_told_to_split():
    merged = barrier("CLEAR|CS/TW|SW > COPY|FS/TR|SR")
    steps = fill("b"), dispatch(writes="a"), merged, copy("b", "c"), rendering(ON_COLOR, FRAGMENT_READS)
    assert "Split it into" in waste(scene(*steps))[0]


def test_naming_both_test_stages_is_no_waste():
    assert waste(case("shared_depth_fixed")) == []


def test_a_path_with_a_fault_gets_no_advice_to_remove_anything():
    assert texts(preset("stage_miss"), Kind.WASTE) == []


def test_looking_for_waste_changes_no_later_answer():
    path = preset("conservative")
    fresh, used = Analysis(path), Analysis(path)
    used.report()
    ends = path.steps[1].id, path.steps[4].id
    assert used.why(*ends) == fresh.why(*ends) != ()
    assert used.arcs() == fresh.arcs()


def test_no_advice_on_the_scenarios_or_on_random_paths_brings_a_fault():
    paths = [scenario.right for scenario in SCENARIOS.values()]
    paths += (repair.path for seed in range(60) if not (repair := fix(wild_path(seed))).remaining)
    assert sum(len(waste(path)) for path in paths) > 150


def reusing_semaphores(stage, count):
    wide = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
    parts = [f'{{ name = "big", offset = {256 * n}, size = 16 }}' for n in range(count)]
    work = [
        each for part in parts for each in (fill(part), wide, step("dispatch", f"storage_read = [{part}]"))
    ]
    again = submit(wait=("once", "ALL"), signal=("once", stage))
    path = scene(*work, submit(signal=("once", stage)), again, submit(wait=("once", "ALL")))
    return analyze(path.but(buffers={"big": path.buffers["big"].but(size=256 * count)}))


def test_every_wide_barrier_is_named_though_a_semaphore_is_reused():
    found = reusing_semaphores("ALL", 200)
    assert (
        len({f.second for f in found.findings if f.rule == "mask-too-wide" and f.keys[0] == "barriers"})
        == 200
    )
    assert found.of_kind(Kind.NOTE) == ()


def test_the_search_goes_on_where_any_barrier_may_order_two_signals():
    found = reusing_semaphores("CS", 60)
    assert len({f.second for f in found.of_kind(Kind.WASTE) if f.keys[:1] == ("barriers",)}) == 60
    assert found.of_kind(Kind.NOTE) == ()


def followed(path):
    """With all advice but to move work, which tighten leaves to the user."""
    advice = (edit for finding in analyze(path).of_kind(Kind.WASTE) for edit in finding.advice)
    return follow(path, (edit for edit in advice if not isinstance(edit, Move)))


def test_on_every_preset_the_findings_the_grids_and_tighten_give_one_answer():
    for name in by_name():
        path = preset(name)
        analysis = Analysis(path)
        if analysis.report().faults:
            continue
        advised = followed(path)
        assert tighten(path).path.all_steps == followed(advised).all_steps, name
        for id, keys in mask_places(path):
            hints, after = analysis.hints(id, keys), advised.step(id)
            if after and len(getattr(after, keys[0])) == len(getattr(path.step(id), keys[0])):
                marked = value_at(path.step(id), keys) & ~hints.surplus & ~hints.too_wide | hints.narrower
                assert marked == value_at(after, keys), (name, keys)


def test_queues_that_take_turns_with_narrow_signals_need_no_check_of_the_whole_path_for_each_barrier():
    def guarded(signal):
        steps = []
        for n in range(4):
            wait, done = (
                f'[{{ semaphore = "s", stage = "{stage}", value = {value} }}]'
                for stage, value in (("COMPUTE_SHADER", n), (signal, n + 1))
            )
            steps += [
                frames.barrier(frames.entry(frames.ANYTHING, frames.ANYTHING)),
                f'{{ op = "submit", queue = "{("main", "other")[n % 2]}", wait = {wait}, signal = {done} }}',
            ]
        text = frames.file("", steps, semaphores={"s": 'type = "timeline"'}, queues={"other": ""})
        trials = Analysis(parse(text)).advice_trials
        return {site in trials.guarded for part in trials.model.parts.values() for site in part.sites}

    assert guarded("COMPUTE_SHADER") == {False}
    assert guarded("COPY") == {True}  # only the barriers join each wait to the signal
