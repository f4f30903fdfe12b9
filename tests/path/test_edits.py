import pytest

from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path.legacy import converted
from barrierlab.path.mentions import mentions
from barrierlab.spec.scopes import can_occur, first_scope, second_scope
from barrierlab.spec.tables import Access, Stage
from tests.support import plain, preset


def ids(path):
    return [step.id for step in path.steps]


def test_moving_and_duplicating_keep_ids_apart():
    path = preset("ok")
    a, b, c, *rest = ids(path)
    assert ids(edits.move(path, {a}, 3)) == [b, c, a, *rest]
    copied = edits.duplicate(path, {b, c})
    assert len(set(ids(copied))) == len(path.steps) + 2
    assert [step.op for step in copied.steps[1:5]] == ["fill_buffer"] * 4


def test_splitting_and_merging_undo_each_other():
    path = preset("batched")
    call = next(step for step in path.steps if step.op == "barrier" and len(step.barriers) == 2)
    split = edits.split_barrier(path, call.id)
    assert len(split.steps) == len(path.steps) + 1
    assert edits.merge_barriers(split, {call.id, *set(ids(split)) - set(ids(path))}) == path


def test_only_barriers_merge():
    with pytest.raises(BadInput, match="barrier steps"):
        edits.merge_barriers(preset("ok"), set(ids(preset("ok"))[:4]))


def test_renaming_reaches_every_mention():
    path = edits.rename(preset("ok"), "buffers", "out", "result")
    names = {mention.name for mention in mentions(path)}
    assert "result" in names and "out" not in {*names, *path.buffers}


def test_a_used_declaration_cannot_go():
    with pytest.raises(BadInput, match="still used by step 2"):
        edits.undeclare(preset("ok"), "buffers", "a")


def test_legacy_conversion_widens_and_comes_back_the_same():
    legacy = converted(preset("stage_miss"), "legacy")
    assert legacy.steps[3].barriers[0].src_stage == Stage.ALL_TRANSFER
    assert plain(converted(converted(legacy, "sync2"), "legacy")) == plain(legacy)


def test_scopes_extend_along_the_pipeline_only():
    assert first_scope(Stage.FRAGMENT_SHADER) & Stage.VERTEX_SHADER
    assert not second_scope(Stage.FRAGMENT_SHADER) & Stage.VERTEX_SHADER
    assert first_scope(Stage.COMPUTE_SHADER) == Stage.COMPUTE_SHADER | Stage.DRAW_INDIRECT
    assert first_scope(Stage.COPY) == Stage.COPY_INDIRECT_KHR | Stage.COPY


def test_a_clear_never_reads():
    assert not can_occur(Access.TRANSFER_READ, Stage.CLEAR)
    assert can_occur(Access.TRANSFER_READ, Stage.ALL_TRANSFER) and can_occur(
        Access.TRANSFER_WRITE, Stage.CLEAR
    )
