import random

import pytest

from barrierlab.path import edits
from barrierlab.path.alignment import align, with_ids_of
from barrierlab.path.compare import compare
from barrierlab.path.parts import Entry, Ref
from barrierlab.path.reader import parse
from barrierlab.path.steps import Barrier, FillBuffer, new_id
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Stage
from tests.support import CASES, case, path_of, preset


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("stage_miss", ["Step 4, source stages: COPY in place of CLEAR."]),
        ("layout_full", ["Step 8, source accesses: with MEMORY_READ|MEMORY_WRITE."]),
        ("dep_raw_miss", ["Without step 4 of the other: Barrier CLEAR > COPY."]),
        ("ok", []),
    ],
)
def test_a_preset_against_ok(name, expected):
    assert compare(preset("ok"), preset(name)).sentences() == expected


def test_a_path_equals_itself_read_again():
    for name in CASES:
        assert compare(case(name), parse(dumps(case(name)))).same, name


def test_declarations_and_settings_are_compared_but_not_the_explanation():
    old = path_of("buffers = { a = { size = 4 }, b = { size = 4 } }")
    new = path_of('title = "x"\nframes_in_flight = 2\nbuffers = { a = { size = 8 }, c = { size = 4 } }')
    assert compare(old, new).sentences() == [
        "Frames in flight: 2 in place of 1.",
        "Buffer a size: 8 in place of 4.",
        "Without buffer b (size 4).",
        "With buffer c (size 4).",
    ]


def test_a_disabled_step_and_a_range_are_differences():
    old = case("ranges_disjoint")
    first = old.steps[0]
    new = edits.replace_step(old, first.but(disabled=True, dst=first.dst.but(offset=4)))
    assert {change.keys for change in compare(old, new).rows[0].changes} == {("disabled",), ("dst",)}


def test_entries_pair_up_by_their_resource():
    a, b = (Entry(resource=Ref(name=name), src_stage=Stage.COPY) for name in "ab")
    assert align([a, b], [b.but(src_stage=Stage.CLEAR)]) == [(0, None), (1, 0)]


@pytest.mark.parametrize("distinct", [3, 10_000])
def test_long_streams_align_with_or_without_landmarks(distinct):
    dice = random.Random(1)
    old = [FillBuffer(dst=Ref(name="a"), value=n % distinct) for n in range(2_000)]
    new = [step.but(id=new_id()) for step in old]
    for _ in range(10):
        new.insert(dice.randrange(len(new)), Barrier())
    pairs = align(old, new)
    assert [i for i, _ in pairs if i is not None] == list(range(len(old)))
    assert [j for _, j in pairs if j is not None] == list(range(len(new)))
    assert [new[j].op for i, j in pairs if i is None] == ["barrier"] * 10


def test_ids_follow_edited_and_moved_steps():
    old = preset("ok").steps
    again = list(parse(dumps(preset("ok"))).steps)
    again[1] = again[1].but(value=7)
    again.insert(0, again.pop())
    kept = with_ids_of(old, [*again, Barrier()])
    assert [step.id for step in kept[:-1]] == [old[-1].id, *(step.id for step in old[:-1])]
    assert kept[-1].id not in {step.id for step in old}
    assert kept[2].value == 7
