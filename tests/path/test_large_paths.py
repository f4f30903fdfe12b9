"""What makes large paths quick (shared parts, the index of steps, skipped text) changes no result."""

import pickle
import random
from typing import Literal

import pytest

from barrierlab.errors import BadInput
from barrierlab.path import edits, glsl, limits
from barrierlab.path.commands.base import OPS, Work
from barrierlab.path.mentions import distinct_mentions, mentions
from barrierlab.path.model import Path
from barrierlab.path.outline import outline
from barrierlab.path.parts import BufferRef
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.progress import Cancelled, reporting_to
from benchmarks.frames import network, renderer
from tests.support import path_of, plain, preset

BUFFER = "\n[buffers]\na = { size = 64 }"


def test_equal_parts_are_one_object_and_equal_steps_are_not():
    step = '{ op = "dispatch", storage = [{ name = "a", size = 4 }] }'
    first, second = path_of(f"steps = [{step}, {step}]{BUFFER}").steps
    assert first.storage[0] is second.storage[0]
    assert first.id != second.id


@pytest.mark.parametrize("size", ["true", "1.0", '"1"'])
def test_a_wrong_value_does_not_pass_for_an_equal_one_before_it(size):
    steps = (f'{{ op = "host_read", src = {{ name = "a", size = {each} }} }}' for each in ("1", size))
    with pytest.raises(BadInput, match=r"step 2, src\.size: expected a valid integer"):
        path_of(f"steps = [{', '.join(steps)}]{BUFFER}")


def test_a_shared_reference_is_checked_for_each_kind_and_told_at_each_place():
    steps = '{ op = "host_read", src = "a" },\n' + '{ op = "clear_image", dst = "a" },\n' * 2
    with pytest.raises(BadInput) as caught:
        path_of(f"steps = [\n{steps}]{BUFFER}")
    assert str(caught.value).splitlines() == [
        f"text:{n + 2}: step {n}, dst: 'a' is a buffer, but an image is needed here." for n in (2, 3)
    ]


def test_a_command_that_is_defined_later_is_read_checked_and_saved():
    text = f'steps = [{{ op = "checksum", src = "a" }}]{BUFFER}'
    with pytest.raises(BadInput, match="unknown op 'checksum'"):
        path_of(text)

    class Checksum(Work):
        op: Literal["checksum"] = "checksum"
        src: BufferRef

    try:
        path = path_of(text)
        assert isinstance(path.steps[0], Checksum)
        assert plain(parse(dumps(path))) == plain(path)
        assert plain(path)["steps"][0]["src"]["name"] == "a"
        with pytest.raises(BadInput, match="no buffer is named 'b'"):
            path_of(text.replace('"a"', '"b"'))
    finally:
        del OPS["checksum"]


def but_for_bytes(mention):
    ref = mention.ref
    return mention.kind, mention.name, ref and ref.but(offset=bool(ref.offset), size=bool(ref.size))


def test_the_quick_search_finds_every_name():
    for each in library():
        steps = each.path.all_steps
        assert {*map(but_for_bytes, distinct_mentions(steps))} == {*map(but_for_bytes, mentions(steps))}


def test_skipping_values_without_comments_moves_no_comment():
    chance = random.Random(1)
    for each in library()[::4]:
        ends = ["\n"] * 6 + ["  # beside [ {\n", "\n# above ' \"\n"]
        text = "".join(line + chance.choice(ends) for line in dumps(each.path).splitlines())
        whole, quick = outline(text), outline(text, lambda keys: False)
        assert (quick.above, quick.beside) == (whole.above, whole.beside)
        assert quick.lines.items() <= whole.lines.items()


def test_a_mistake_at_the_end_of_a_long_file_gets_its_line():
    lines = network(400).splitlines()
    lines[401] = lines[401].replace("storage_write", "storage_wrote")
    with pytest.raises(BadInput, match=r"^text:402: step 399, storage_wrote: unknown key"):
        parse("\n".join(lines))


def known(path):
    ids = [step.id for step in path.setup + path.steps]
    steps = [path.step(id) for id in ids]
    return path.all_steps, steps, path.places(), path.numbers(), path.has_gaps, list(glsl.own_stages(path))


def test_the_index_of_steps_follows_every_edit():
    chance, path = random.Random(1), parse(network(12))
    path = path.but(setup=path.steps[:3], steps=path.steps[3:])
    for _ in range(300):
        step = chance.choice(path.all_steps)
        flag, ids = chance.random() < 0.3, {step.id, chance.choice(path.all_steps).id}
        shader = {"shader": "own.comp" if flag else None} if step.op == "dispatch" else {}
        path = chance.choice(
            [
                edits.set_value(path, step.id, ("assumed",), flag),
                edits.replace_step(path, step.but(**shader)),
                edits.set_disabled(path, ids, flag),
                edits.move(path, ids, 1, "setup" if flag else "steps"),
                edits.delete(edits.duplicate(path, ids), ids),
                path.but(title="other"),
            ]
        )
        assert known(path) == known(Path(setup=path.setup, steps=path.steps))
    assert known(pickle.loads(pickle.dumps(path))) == known(path)


def test_an_edit_leaves_all_else_the_same_objects():
    path = preset("ok")
    edited = edits.set_value(path, path.steps[3].id, ("label",), "x")
    assert [n for n, step in enumerate(edited.steps) if step is not path.steps[n]] == [3]
    assert [name for name, value in vars(edited).items() if value is not vars(path)[name]] == ["steps"]


def test_reading_reports_progress_and_can_be_cancelled():
    def listen(what, done, total):
        if done > total / 2:
            raise Cancelled

    with reporting_to(listen), pytest.raises(Cancelled):
        parse(renderer(300))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (lambda: "steps = [" + "{}," * (limits.PUNCTUATION // 2) + "]", "commas and brackets"),
        (lambda: "steps = [" + "{}," * 100_000 + "]", "step 12: a step is a table.*\nThere are more"),
        (lambda: 'steps = [{ op = "host_read", src' + ".a" * 990 + " = 1 }]", "too deeply|unknown key"),
        (lambda: "a" + ".a" * 100_000 + " = 1", "too deeply"),
    ],
    ids=["values", "problems", "depth", "dotted key"],
)
def test_an_absurd_file_is_refused(text, told):
    with pytest.raises(BadInput, match=told):
        path_of(text())


def test_an_edited_path_takes_over_only_what_still_holds():
    dice, path = random.Random(1), parse(network(60))
    for _ in range(100):
        step = dice.choice(path.steps)
        edited = dice.choice(
            [
                edits.delete(path, {step.id}),
                edits.duplicate(path, {step.id}),
                path.with_steps([step.but(label=dice.choice(["", "named"]))]),
            ]
        )
        path, fresh = edited.following(path), Path(steps=edited.steps)
        assert (path.labels(), path.positions()) == (fresh.labels(), fresh.positions())
        assert path.steps_where(bool, OPS["barrier"]) == fresh.steps_where(bool, OPS["barrier"])


def test_edits_far_apart_do_not_have_all_steps_tested_again():
    tested, path = [], parse(network(1000))
    path.steps_where(test := tested.append)
    path = path.with_steps([path.steps[0].but(label="named")])
    tested.clear()
    edits.delete(path, {path.steps[-3].id}).following(path).steps_where(test)
    assert len(tested) < 10
