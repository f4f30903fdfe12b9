"""The forms' logic, without widgets."""

import random

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import changes, own_shaders
from barrierlab.gui.panels.forms.layout import Layout, Unfolded, page_of
from barrierlab.gui.panels.forms.relevance import details_of
from barrierlab.gui.panels.forms.shapes import Sort
from barrierlab.path.commands.base import Group
from barrierlab.path.compare import compare
from barrierlab.path.mentions import value_at
from barrierlab.path.model import Path
from barrierlab.path.reader import parse
from barrierlab.path.starters import NEW, add_step
from barrierlab.path.steps import OPS
from barrierlab.path.wellformed import problems
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.spec.names import members
from tests.support import case, path_of, preset

NEED_AN_EARLIER_STEP = {"end_rendering", "next_subpass", "end_render_pass", "wait_event", "present"}
ONLY_ANALYZED = {"command", "write_buffer_marker"}  # the latter, as lavapipe lacks it


def lines_of(path, base):
    unfolded = Unfolded(more=True)
    unfolded.opened = {("attachments",), ("subpasses",)}
    unfolded.opened |= {line.folds for line in Layout(path, base, unfolded).lines}
    return Layout(path, base, unfolded).lines


def assert_saves(path):
    assert not list(problems(path))
    assert compare(path, parse(dumps(path))).sentences() == []


@pytest.mark.parametrize("op", sorted(set(OPS) - NEED_AN_EARLIER_STEP - {"acquire"}))
def test_a_starter_alone_is_valid(op, checker):
    path, id = add_step(Path(), op, 0)
    assert path.step(id).op == op
    assert_saves(path)
    if OPS[op].group == Group.RAY_TRACING:  # it comes behind a build, and needs a barrier
        path = fix(path).path
    assert [f.text for f in analyze(path).faults] == []
    if op not in ONLY_ANALYZED:
        assert [message.text for message in checker.validate(path, 2).messages] == []


def test_the_templates_of_own_shaders_run(checker):
    path = add_step(add_step(Path(), "draw", 0)[0], "dispatch", 0)[0]
    for suffix, keys in ((".comp", (0,)), (".vert", (2, "vertex")), (".frag", (2, "fragment"))):
        path = own_shaders.with_shader(path, f"own{suffix}", own_shaders.template(suffix))
        path = changes.entered(path, ("steps", *keys, "shader"), f"own{suffix}")
    assert checker.validate(path, 1).messages == ()


@pytest.mark.parametrize(
    ("op", "fields"),
    [
        (
            "draw",
            {"vertex": ".vert", "tess_control": ".tesc", "tess_evaluation": ".tese", "geometry": ".geom"},
        ),
        ("draw_mesh", {"task": ".task", "mesh": ".mesh"}),
        ("trace_rays", {"shader": ".rgen", "miss": ".rmiss", "closest_hit": ".rchit"}),
    ],
)
def test_the_templates_of_further_stages_run(op, fields, checker):
    path, id = add_step(Path(), op, 0)
    base = ("steps", path.positions()[id])
    for field, suffix in fields.items():
        if op != "trace_rays" and getattr(path.step(id), field) is None:
            path = changes.added(path, (*base, field))
        path = own_shaders.with_shader(path, f"own{suffix}", own_shaders.template(suffix))
        line = next(each for each in lines_of(path, base) if each.suffix == suffix)
        path = changes.entered(path, (*base, *line.keys), f"own{suffix}")
    assert checker.validate(fix(path).path, 1).messages == ()


def test_a_long_list_folds_into_pages():
    path = path_of(f'buffers.a.size = 4\nsteps = [{{ op = "dispatch", uniform = {["a"] * 45} }}]')
    unfolded = Unfolded(opened={page_of(("uniform", 44))})
    titles = [line.title for line in Layout(path, ("steps", 0), unfolded).lines if line.keys[0] == "uniform"]
    assert titles[:4] == [
        "Uniform 1 to uniform 20",
        "Uniform 21 to uniform 40",
        "Uniform 41 to uniform 45",
        "Uniform 41",
    ]
    assert len(titles) == 3 + 5


def test_starters_use_what_is_declared_and_link_up():
    path = path_of("buffers = { a = { size = 64 }, b = { size = 64 } }")
    for op in ("acquire", "fill_buffer", "copy", "draw", "submit", "present"):
        path, _ = add_step(path, op, len(path.steps))
    acquire, fill, copy, begin, _, _, submit, present = path.steps
    assert (fill.dst.name, copy.src.name, copy.dst.name, begin.color[0].name) == ("a", "a", "b", "swapchain")
    assert submit.wait[0].semaphore == acquire.signal
    assert present.wait == (submit.signal[0].semaphore,)
    assert list(path.buffers) == ["a", "b"]


@pytest.mark.parametrize("op", OPS)
def test_every_field_of_a_step_has_a_line_or_a_grid(op):
    path, id = add_step(Path(), op, 0)
    base = ("steps", [step.id for step in path.steps].index(id))
    if op == "host_wait":
        path = changes.declared(path, "semaphores", "s")
        path = changes.entered(path, (*base, "semaphore"), "s")
    lines = lines_of(path, base)
    details = {name for field in OPS[op].model_fields for name in details_of(field)}
    reached = (
        details
        | {line.keys[0] for line in lines}
        | {offer.keys[0] for line in lines for offer in line.offers}
    )
    assert set(OPS[op].model_fields) - reached <= {
        "id",
        "op",
        "site",
        "created_at",  # a call site too: a capture gives it, and the inspector shows it above the form
        "pipeline",
        "stage",
        "barriers",
        "incomplete",
        "poll",
    }


def random_input(dice, path, line):
    shape = line.shape
    if shape.optional and shape.sort in (Sort.CHOICE, Sort.RECORD, Sort.MASK) and dice.random() < 0.2:
        return None
    names = {
        "semaphore": list(path.semaphores),
        "queue": path.queue_names,
        "shader": ["x.comp"],
        "event": ["e", " "],
        "fence": ["f", ""],
        "memory": ["heap", ""],
        "swapchain": ["second", ""],
        "features": ["maintenance9", "none such"],
        "image": list(path.images),
    }
    choices = {
        Sort.FLAG: [True, False],
        Sort.NUMBER: ["", "1", "2", "0x10", "-1", "many", "9" * 30],
        Sort.NUMBERS: ["", "4", "8 × 8", "4 4 4", "1 2 3 4", "x"],
        Sort.TEXT: ["", 'a "b" */', "\x01"],
        Sort.CHOICE: shape.options,
        Sort.MASK: members(shape.type) if shape.sort == Sort.MASK else (),
        Sort.NAME: names.get(shape.names),
        Sort.RECORD: [*path.buffers, *path.images, "swapchain"],
    }
    return dice.choice(choices[shape.sort])


@pytest.mark.parametrize("seed", range(4))
def test_no_use_of_the_forms_gives_a_path_that_would_not_open_again(seed):
    dice, path, accepted = random.Random(seed), Path(), 0
    for table in NEW:
        path = changes.declared(path, table, f"my {table}")
    for op in dice.sample(sorted(OPS), len(OPS)):
        section = dice.choice(["steps", "steps", "setup"])
        path, _ = add_step(path, op, len(getattr(path, section)), section)
    for _ in range(500):
        steps = [(s, n) for s in ("steps", "setup") for n in range(len(getattr(path, s)))]
        base = dice.choice([(), *steps, *steps, *((t, name) for t in NEW for name in getattr(path, t))])
        line = dice.choice(lines_of(path, base))
        try:
            if line.offers:
                path = changes.added(path, (*base, *dice.choice(line.offers).keys))
            elif line.removable and (line.shape is None or dice.random() < 0.3):
                path = changes.removed(path, (*base, *line.removable))
            elif line.shape:
                path = changes.entered(path, (*base, *line.keys), random_input(dice, path, line))
        except BadInput:
            continue
        accepted += 1
        assert not list(problems(path))
    assert accepted > 250
    assert_saves(path)


@pytest.mark.parametrize(
    ("text", "value"),
    [(" 256 ", 256), ("0xFF", 255), ("0x1b", 27), ("4 KiB", 4096), ("1,024", 1024), ("010", 10)],
)
def test_numbers_as_people_type_them(text, value):
    assert changes.read_number(text) == value


@pytest.mark.parametrize("text", ["", "1.5", "1,5", "4 KB", "0x", "_"])
def test_doubtful_numbers_are_refused(text):
    with pytest.raises(BadInput, match="whole number"):
        changes.read_number(text)


@pytest.mark.parametrize("text", ["640x480", "640 × 480", "[640, 480]", "640,480", "0x280 X 480"])
def test_extents_as_people_type_them(text):
    path = changes.entered(changes.declared(Path(), "images", "i"), ("images", "i", "extent"), text)
    assert path.images["i"].extent == (640, 480)


def test_a_semaphore_that_becomes_a_timeline_gets_its_values():
    path = changes.entered(preset("sem_ok"), ("semaphores", "filled", "type"), "timeline")
    uses = [
        u for s in path.steps if s.op == "submit" for u in (*s.wait, *s.signal) if u.semaphore == "filled"
    ]
    assert [use.value for use in uses] == [1, 1]
    assert compare(preset("sem_ok"), changes.entered(path, ("semaphores", "filled", "type"), "binary")).same


def test_an_entry_keeps_its_paired_fields_together():
    entry = ("steps", 7, "barriers", 0)
    path = changes.declared(preset("ok"), "queues", "async")
    path = changes.entered(path, (*entry, "dst_queue"), "async")
    assert (value_at(path, entry).src_queue, value_at(path, entry).transitions) == ("main", True)
    plain = value_at(changes.entered(path, (*entry, "resource"), None), entry)
    assert (plain.src_queue, plain.new_layout) == (None, "UNDEFINED")


def test_dependencies_follow_their_subpasses():
    path = path_of(
        'steps = [{ op = "begin_render_pass", subpasses = [{}, {}, {}],'
        " dependencies = [{ src = 0, dst = 1 }, { src = 0, dst = 2 }] }]"
    )
    step = changes.removed(path, ("steps", 0, "subpasses", 1)).steps[0]
    assert [(d.src, d.dst) for d in step.dependencies] == [(0, 1)]


@pytest.mark.parametrize("name", ["b", "swapchain", " ", "x" * 201])
def test_a_name_that_cannot_be_had(name):
    with pytest.raises(BadInput):
        changes.renamed(preset("ok"), "buffers", "a", name)


def test_an_own_shader_is_renamed_with_its_uses_and_not_deleted_while_used():
    path = own_shaders.with_shader(case("compute_waw"), "mine.comp", own_shaders.template(".comp"))
    path = own_shaders.with_shader_renamed(
        changes.entered(path, ("steps", 0, "shader"), "mine.comp"), "mine.comp", "new"
    )
    assert (list(path.shaders), path.steps[0].shader) == (["new.comp"], "new.comp")
    with pytest.raises(BadInput, match="still used by step 1"):
        own_shaders.without_shader(path, "new.comp")
