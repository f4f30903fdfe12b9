"""Which edits of a captured path the layer gets, and why it does not get the others."""

import pytest

import barrierlab
from barrierlab.capture.original import original
from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.legacy import converted
from barrierlab.path.parts import FULL, Entry, Ref
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Access, Layout, Stage
from barrierlab.trying.calls import Kind
from barrierlab.trying.plan import plan
from tests.support import preset


def of(path, op):
    return [step for step in path.steps if step.op == op]


def changed(path, steps, index=0, **fields):
    for step in steps:
        path = edits.set_value(path, step.id, ("barriers", index), step.barriers[index].but(**fields))
    return path


def refusal(path, **options):
    made = plan(path, **options)
    assert not made.changes
    (skipped,) = made.skipped
    return skipped.reason


@pytest.mark.parametrize("words", ["stage", "image", "event", "event sync2", "semaphore sync2", "pass"])
def test_what_changes_no_call_is_no_edit(racy, words):
    path = racy.captured(words)
    renamed = edits.rename(path, "buffers", next(iter(path.buffers)), "mine")
    labelled = path.with_steps(step.but(label="mine") for step in path.steps).but(title="mine")
    for same in (path, parse(dumps(renamed)), labelled, converted(path, "sync2")):
        assert plan(same)[:2] == ((), ())


def test_edits_add_up_over_saves_and_can_be_taken_back(racy):
    path = racy.captured("stage sync2")
    for fields in ({"src_stage": Stage.CLEAR}, {"src_access": Access.TRANSFER_WRITE}):
        path = parse(dumps(changed(path, of(path, "barrier")[::2], **fields)))
    (change,) = plan(path).changes
    assert (change.rule[0].masks[:2], change.uses) == ((Stage.CLEAR, Access.TRANSFER_WRITE), 4)
    back = changed(path, of(path, "barrier")[::2], src_stage=Stage.COMPUTE_SHADER, src_access=Access.NONE)
    assert plan(back)[:2] == ((), ())


def test_a_repair_of_one_use_reaches_all(racy):
    path = racy.captured("stage")
    path = changed(
        path, of(path, "barrier")[2:3], src_stage=Stage.ALL_TRANSFER, src_access=Access.TRANSFER_WRITE
    )
    made = plan(path)
    assert [(c.edited, c.uses) for c in made.changes] == [(1, 4)] and not barrierlab.check(made.path).faults


def test_a_narrowing_of_one_use_reaches_all_that_can_do_with_it(racy):
    path = racy.captured("wide")
    made = plan(changed(path, of(path, "barrier")[3:4], src_stage=Stage.ALL_TRANSFER))
    assert ([(c.edited, c.uses) for c in made.changes], made.skipped, made.can_alternate) == (
        [(1, 4)],
        (),
        True,
    )


def test_an_edit_that_another_use_of_its_site_cannot_bear_is_skipped(racy):
    path = racy.captured("twice")
    edited = edits.delete(path, [step.id for step in of(path, "barrier")[::3]])
    assert not barrierlab.check(edited).faults
    assert "4 of the site's 8 captured uses" in refusal(edited)


def test_of_several_edits_only_the_harmful_one_is_skipped(racy):
    path = racy.captured("wide")
    barriers = of(path, "barrier")
    path = changed(
        edits.set_disabled(path, [s.id for s in barriers[1::3]], True), barriers[::3], src_access=Access.NONE
    )
    made = plan(path)
    assert [change.rule for change in made.changes] == [()]
    assert ["a RAW hazard" in one.reason for one in made.skipped] == [True]
    assert len(plan(path, force=True).changes) == 2


def test_invalid_usage_is_never_forced(racy):
    path = racy.captured("stage")
    assert "VUID" in refusal(
        changed(path, of(path, "barrier")[::2], src_access=Access.INDEX_READ), force=True
    )


def test_layouts_stay(racy):
    path = racy.captured("image")
    second = of(path, "barrier")[1::3]
    assert "layouts" in refusal(changed(path, second, 1, new_layout=Layout.GENERAL))
    made = plan(edits.delete(path, [step.id for step in second]))
    assert [[row.source for row in change.rule] for change in made.changes] == [[1]]
    assert ["layouts" in one.reason for one in made.skipped] == [True]
    entry = Entry(resource=Ref(name=next(iter(path.images))), new_layout=Layout.GENERAL)
    assert "layouts" in refusal(edits.insert(path, 0, [ops.Barrier(barriers=(entry,))]))


def test_commands_stay(racy):
    path = racy.captured("wide")
    fill = of(path, "fill_buffer")[1]
    assert "never adds, drops or moves" in refusal(edits.delete(path, [fill.id]))
    assert "never adds, drops or moves" in refusal(edits.duplicate(path, [fill.id]))
    assert "changes only masks" in refusal(edits.replace_step(path, fill.but(value=9)))
    moved = plan(edits.move(path, [of(path, "copy")[0].id], 0))
    assert moved.skipped and [s.op for s in moved.path.steps if s.is_work] == ["fill_buffer", "copy"] * 4


def test_a_legacy_call_that_is_split_becomes_two(racy):
    path = racy.captured("image")
    second = of(path, "barrier")[1::3]
    path = changed(path, second, 1, src_stage=Stage.ALL_TRANSFER, src_access=Access.TRANSFER_WRITE)
    for step in second:
        path = edits.split_barrier(path, step.id)
    result = racy.tried(path, "image")
    assert [[row.part for row in change.rule] for change in result.applied] == [[0, 1]]
    assert (result.after.messages, result.skipped) == ((), ())


def test_a_barrier_before_a_submit_goes_behind_the_last_command(racy):
    path = racy.captured("wide unseen")
    path = edits.insert(path, path.positions()[of(path, "submit")[0].id], [ops.Barrier(barriers=(FULL,))])
    result = racy.tried(path, "wide unseen")
    assert ([change.call.kind for change in result.applied], result.after.messages) == ([Kind.AFTER], ())


def test_frames_do_not_alternate_where_a_mixture_could_race(racy):
    path = racy.captured("wide")
    barriers = of(path, "barrier")
    widened = changed(path, barriers[1::3], src_access=Access.TRANSFER_WRITE, dst_access=Access.TRANSFER_READ)
    both = edits.delete(widened, [step.id for step in barriers[::3]])
    assert (plan(widened).can_alternate, len(plan(both).changes), plan(both).can_alternate) == (
        True,
        2,
        False,
    )


def test_a_path_without_its_capture_is_refused(racy):
    with pytest.raises(BadInput, match="barrierlab capture"):
        plan(preset("chains_full"))
    path = racy.captured("stage")
    for text in ("", "not base 64", path.captured.path[:200]):
        with pytest.raises(BadInput, match="damaged"):
            original(path.but(captured=path.captured.but(path=text)))


def test_an_edit_must_hold_in_the_run_without_edits_too(racy):
    path = racy.captured("wide idle")
    path = edits.delete(path, [step.id for step in of(path, "barrier")[::3]])
    assert len(racy.tried(path, "wide idle").applied) == 1
    result = racy.tried(path, "wide")
    assert (result.applied, result.after.messages) == ((), ())
    assert ["the program varies" in one.reason for one in result.skipped] == [True]
