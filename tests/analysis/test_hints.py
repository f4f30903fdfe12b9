import pytest

from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.validity.masks import valid_accesses
from barrierlab.path import edits
from barrierlab.path.mentions import value_at
from barrierlab.spec.names import bits
from barrierlab.spec.tables import Access, Layout, Stage
from tests.analysis.scenarios import SCENARIOS
from tests.analysis.scenes import faults
from tests.analysis.wrecks import mask_places, toggled
from tests.support import case, preset


def hints(path, number, *keys):
    return Analysis(path).hints(path.steps[number - 1].id, keys)


def layout_hints(path, number, key):
    return Analysis(path).layout_hints(path.steps[number - 1].id, ("barriers", 0, key))


def without(path, step, keys, bit):
    """A stage goes with the accesses that only it allows."""
    path = toggled(path, step, keys, bit)
    if keys[-1] in ("src_stage", "dst_stage"):
        beside, stated = (*keys[:-1], keys[-1].replace("stage", "access")), path.step(step)
        left = value_at(stated, beside) & valid_accesses(value_at(stated, keys))
        path = edits.set_value(path, step, beside, left)
    return path


def test_the_box_that_repairs_stage_miss_is_marked():
    found = hints(preset("stage_miss"), 4, "barriers", 0, "src_stage")
    assert found.advised == Stage.CLEAR
    assert found.repairs == Stage.CLEAR | Stage.ALL_TRANSFER | Stage.ALL_COMMANDS


def test_the_bits_that_a_repair_builds_on_are_needed():
    found = hints(preset("stage_miss"), 4, "barriers", 0, "dst_access")
    assert (found.needed, found.surplus) == (Access.TRANSFER_READ, Access.NONE)


def test_two_boxes_that_repair_only_together_are_both_advised():
    stage, access = (
        hints(case("indirect_args"), 2, "barriers", 0, key) for key in ("dst_stage", "dst_access")
    )
    assert (stage.advised, access.advised) == (Stage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ)
    assert not stage.repairs


def test_a_wait_stage_has_hints_too():
    assert hints(case("timeline_wait_stage"), 4, "wait", 0, "stage").advised == Stage.COPY


def test_a_surplus_access_and_its_stage_are_both_marked():
    stage, access = (hints(preset("widemask"), 4, "barriers", 0, key) for key in ("dst_stage", "dst_access"))
    assert (access.needed, access.surplus) == (Access.TRANSFER_READ, Access.COLOR_ATTACHMENT_WRITE)
    assert (stage.needed, stage.surplus) == (Stage.COPY, Stage.COLOR_ATTACHMENT_OUTPUT)


def test_a_shorthand_is_too_wide_and_shows_what_would_do():
    found = hints(preset("conservative"), 4, "barriers", 0, "src_stage")
    assert (found.needed, found.too_wide, found.narrower) == (Stage.NONE, Stage.ALL_COMMANDS, Stage.CLEAR)
    found = hints(preset("conservative"), 4, "barriers", 0, "dst_access")
    assert (found.too_wide, found.surplus) == (Access.MEMORY_READ, Access.MEMORY_WRITE)


def test_the_test_stage_that_a_lesson_teaches_is_spare_and_not_surplus():
    found = hints(preset("shadow_map"), 5, "barriers", 0, "src_stage")
    assert (found.needed, found.spare) == (Stage.LATE_FRAGMENT_TESTS, Stage.EARLY_FRAGMENT_TESTS)


def test_a_disabled_step_has_no_hints():
    path = preset("ok")
    assert not any(hints(edits.set_disabled(path, [path.steps[3].id], True), 4, "barriers", 0, "src_stage"))


@pytest.mark.parametrize("name", SCENARIOS)
def test_each_hint_holds_when_its_box_is_clicked(name):
    wrong, right, hazards = SCENARIOS[name]
    analysis = Analysis(right)
    for step, keys in mask_places(right) if right.api == "sync2" else ():
        found = analysis.hints(step, keys)
        for bit in bits(value_at(right.step(step), keys)):
            fine = not analyze(without(right, step, keys, bit), waste=False).findings
            assert bit & (found.surplus | found.spare if fine else found.needed | found.too_wide), (keys, bit)
    analysis = Analysis(wrong)
    for step, keys in mask_places(wrong):
        for bit in bits(analysis.hints(step, keys).repairs):
            assert set(faults(toggled(wrong, step, keys, bit))) < set(hazards), (keys, bit)


def test_a_wrong_old_layout_is_told_the_current_one():
    found = layout_hints(case("wrong_old_layout"), 3, "old_layout")
    assert found == ({Layout.TRANSFER_DST_OPTIMAL}, Layout.TRANSFER_DST_OPTIMAL)


def test_undefined_is_right_only_where_the_contents_are_not_needed():
    path = case("discarded_contents")
    assert layout_hints(path, 1, "old_layout") == ({Layout.UNDEFINED}, None)
    assert layout_hints(path, 3, "old_layout").advised == Layout.TRANSFER_DST_OPTIMAL


def test_the_new_layout_is_the_one_that_the_next_access_expects():
    found = layout_hints(preset("ok"), 8, "new_layout")
    assert found == ({Layout.COLOR_ATTACHMENT_OPTIMAL, Layout.ATTACHMENT_OPTIMAL}, None)
