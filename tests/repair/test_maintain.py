"""Maintained barriers, and the templates and excerpts that they serve."""

from itertools import pairwise

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import changes
from barrierlab.gui.panels.forms.layout import Layout as FormLayout
from barrierlab.gui.panels.forms.layout import Unfolded
from barrierlab.path import edits
from barrierlab.path.excerpts import excerpt, paste
from barrierlab.path.legacy import converted
from barrierlab.path.model import Path
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.path.starters import add_step
from barrierlab.path.steps import is_maintained
from barrierlab.path.templates import add_template, templates
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.repair.maintain import maintained, needs_update, with_edited_barriers_released
from tests.support import ROOT, path_of, preset
from tools.comparison.generate import generate

PATTERNS = {file.stem for file in (ROOT / "presets" / "patterns").glob("*.toml")}


def built(*names, **settings):
    path = Path(**settings)
    for name in names:
        path, _ = add_template(path, name, len(path.steps))
    return maintained(path)


def calls_in_a_row(path):
    return sum(a.op == b.op == "barrier" for steps in (path.setup, path.steps) for a, b in pairwise(steps))


def without_barriers(path):
    return edits.delete(path, [step.id for step in path.all_steps if step.op == "barrier"])


def users_part(path):
    return edits.delete(path, [step.id for step in path.all_steps if is_maintained(step)])


def test_fix_repairs_every_right_pattern_without_its_barriers():
    right = [p for p in library() if p.name in PATTERNS and not analyze(p.path, waste=False).faults]
    assert len(right) > 60
    for each in right:
        repair = fix(without_barriers(each.path))
        assert (repair.remaining, calls_in_a_row(repair.path)) == ((), 0), each.name


def test_a_right_preset_gets_no_barrier():
    for each in library():
        if each.name in PATTERNS and each.path.expect.verdict == "clean":
            assert maintained(each.path) is each.path, each.name


@pytest.mark.parametrize("name", templates())
def test_each_template_is_clean_by_itself(name):
    path = built(name, frames_in_flight=2)
    assert (analyze(path).findings, calls_in_a_row(path)) == ((), 0)
    assert dumps(parse(dumps(path))) == dumps(path) and not path.shaders


@pytest.mark.parametrize("api", ["sync2", "legacy"])
def test_all_templates_together_satisfy_the_layer(api, checker):
    path = built(*templates(), api=api, frames_in_flight=2)
    assert analyze(path, waste=False).findings == ()
    assert checker.validate(path, 3).messages == ()


def test_a_template_finds_its_inputs_under_any_name():
    path = edits.rename(built("gbuffer", "shadow"), "images", "albedo", "paint")
    path, ids = add_template(path, "lighting", len(path.steps))
    assert [ref.name for ref in path.step(ids[1]).fragment.sampled] == ["paint", "normal", "depth", "shadow"]


def test_a_pass_that_is_added_late_is_presented():
    path = built("lighting", "present", "bloom")
    assert list(dict.fromkeys(step.label for step in path.steps)) == [
        "G-buffer",
        "Lighting",
        "Bloom",
        "Present",
    ]
    assert [s for s in path.steps if s.op == "draw"][-1].fragment.sampled[0].name == "bloomed"
    assert [ref.name for ref in path.readback] == ["swapchain"] and analyze(path).findings == ()
    with pytest.raises(BadInput, match="already"):
        add_template(path, "present", 0)


def test_a_template_leaves_a_path_with_barriers_to_its_user():
    assert not add_template(preset("stage_miss"), "forward", 0)[0].maintain_barriers


def test_barriers_that_stay_right_stay_the_same_steps():
    path = built("forward", "fullscreen")
    assert maintained(path) is path
    longer = maintained(add_template(path, "bloom", len(path.steps))[0])
    assert longer.steps[: len(path.steps)] == path.steps


def test_an_image_that_the_setup_fills_gets_its_layout_there():
    path = path_of("""
setup = [{ op = "clear_image", dst = "table" }]
steps = [{ op = "dispatch", sampled = ["table"] }]
images.table = { extent = [8, 8] }
""")
    path = maintained(path)
    assert analyze(path).findings == () and [step.op for step in path.steps] == ["dispatch"]


def test_on_random_frames_nothing_of_the_users_changes():
    mended = 0
    for number in range(40):
        path = generate(11, number)
        calls = [step.id for step in path.all_steps if step.op == "barrier" and not step.by_region]
        half = edits.delete(path, calls[::2])
        assert users_part(maintained(half)) == half, number
        if not path.queues and not any(s.op in ("set_event", "begin_render_pass") for s in path.steps):
            bare = edits.delete(path, calls)
            if users_part_of_fix(bare) == bare.all_steps:
                kept = maintained(bare)
                assert (analyze(kept, waste=False).faults, calls_in_a_row(kept)) == ((), 0), number
                mended += 1
    assert mended > 10


def users_part_of_fix(path):
    """Equal to the path's steps where new barriers are all that it takes."""
    steps = fix(path).path.all_steps
    return tuple(step for step in steps if step.op != "barrier" or step.id in path.positions())


@pytest.mark.parametrize(
    ("edit", "released", "updates"),
    [
        (lambda path, call: edits.set_disabled(path, [call], True), 1, False),
        (lambda path, call: edits.split_barrier(path, call), 2, False),
        (lambda path, call: edits.move(path, [call], 0), 1, True),
        (lambda path, call: edits.rename(path, "images", "scene", "other"), 0, True),
        (lambda path, call: converted(path, "legacy"), 0, True),
        (lambda path, call: edits.delete(path, [call]), 0, False),
        (lambda path, call: edits.duplicate(path, [step.id for step in path.steps[4:]]), 0, True),
    ],
)
def test_which_edits_make_a_barrier_the_users(edit, released, updates):
    old = built("forward", "fullscreen")
    new = with_edited_barriers_released(old, edit(old, old.steps[4].id))
    assert sum(step.op == "barrier" and not step.maintained for step in new.steps) == released
    assert needs_update(old, new) == updates


def test_a_paste_shares_what_is_alike_and_renames_what_differs():
    def path(size, body):
        return path_of(f"""
steps = [{{ op = "dispatch", storage_read = ["a"], storage_write = ["b"], shader = "own.comp" }}]
buffers = {{ a = {{ size = 64 }}, b = {{ size = {size} }}, unused = {{ size = 4 }} }}
shaders = {{ "own.comp" = "{body}" }}
""")

    source, target = path(128, "new"), path(64, "old")
    part = parse(dumps(excerpt(source, [source.steps[0].id])))
    assert list(part.buffers) == ["a", "b"]
    pasted, _ = paste(target, part, 1)
    step = pasted.steps[1]
    assert (step.storage_read[0].name, step.storage_write[0].name, step.shader) == ("a", "b2", "own2.comp")
    assert (pasted.buffers["b2"].size, pasted.shaders) == (128, {"own.comp": "old", "own2.comp": "new"})
    assert paste(source, part, 1)[0].buffers == source.buffers


def test_new_steps_suit_their_place():
    path = built("forward")
    assert [step.op for step in add_step(path, "dispatch", 3)[0].steps[3:]] == ["end_rendering", "dispatch"]
    path, id = add_step(path, "draw", 3)
    assert path.step(id).depth == "write"
    path = changes.added(path, ("steps", 3, "fragment", "sampled"))
    assert path.step(id).fragment.sampled[0].name not in ("scene", "scene_depth")


def test_draws_follow_the_depth_attachment_of_their_pass():
    path, id = add_step(Path(), "draw", 0)
    assert path.step(id).depth is None
    path = changes.added(path, ("steps", 0, "depth"))
    assert path.step(id).depth == "write"
    assert changes.removed(path, ("steps", 0, "depth")).step(id).depth is None


def test_a_new_blit_goes_on_down_the_mips_and_shows_them():
    path = path_of('steps = [{ op = "blit", src = "a", dst = "b" }]\n[images]\n'
                   "a = { extent = [8, 8] }\nb = { extent = [8, 8], mips = 3 }")  # fmt: skip
    shown = [line.keys for line in FormLayout(path, ("steps", 0), Unfolded()).lines]
    assert ("dst", "mip") in shown and ("src", "mip") not in shown
    path = edits.set_value(path, path.steps[0].id, ("dst", "mip"), 0)
    for index in (1, 2):
        path, id = add_step(path, "blit", index)
        assert (path.step(id).src.mip, path.step(id).dst.mip) == (index - 1, index)


def test_maintained_barriers_do_not_tie_colour_and_depth_together():
    path, _ = add_template(Path(maintain_barriers=True), "gbuffer", 0)
    twice = edits.duplicate(path, [step.id for step in path.steps if step.op != "barrier"])
    assert analyze(maintained(twice)).findings == ()
