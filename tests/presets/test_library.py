"""The library as data: its lessons, its links and the pages that point into it."""

import re
from collections import defaultdict

import pytest

from barrierlab.files import shipped
from barrierlab.path.mentions import mentions
from barrierlab.path.presets import by_name, library
from barrierlab.path.steps import Barrier
from tests.presets.lessons import BROKEN, NAMES, RIGHT
from tests.support import ROOT, preset
from tools.compile_shaders import template_frames

PAGES = ("presets.md", "legacy-to-sync2.md", "self-check.md")
LINK = re.compile(r"\[`(\w+)`\]\(\.\./presets/(\w+)/(\w+)\.toml\)")


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def test_there_are_enough_and_no_file_hides_another():
    assert len(list(shipped("presets").glob("*/*.toml"))) == len(NAMES) >= 80


def test_each_has_its_own_title_and_place():
    assert len({p.path.title for p in library()} - {""}) == len(NAMES)
    assert len({(p.group, p.lesson.order) for p in library()}) == len(NAMES)
    assert all(p.lesson.topic for p in library() if p.group != "thirteen")


@pytest.mark.parametrize("name", NAMES)
def test_the_text_names_what_is_there(name):
    path = preset(name)
    assert path.about.count("**Try:**") == 1
    numbers = re.findall(r"(?<!setup )\bsteps?\s+(\d+)", path.about, re.IGNORECASE)
    assert all(1 <= int(number) <= len(path.steps) for number in numbers)
    assert path.expect.resource in (None, "swapchain", *path.buffers, *path.images)


@pytest.mark.parametrize("name", NAMES)
def test_links_resolve(name):
    lesson = by_name()[name].lesson
    assert lesson.baseline in (None, *NAMES) and lesson.baseline != name
    assert lesson.repaired in RIGHT if name in BROKEN else lesson.repaired is None


def test_a_cost_set_is_right_and_is_timed_against_its_first():
    sets = defaultdict(list)
    for p in library():
        if p.group == "costs":
            sets[p.lesson.topic].append(p)
    for first, *others in sets.values():
        assert others and all(p.lesson.baseline == first.name for p in others)
        assert all(p.name in RIGHT for p in (first, *others))


def test_every_shader_is_used():
    paths = [*map(preset, NAMES), *template_frames()]
    used = {m.name for path in paths for s in path.all_steps for m in mentions(s) if m.kind == "shader"}
    assert used == {f.name for f in shipped("shaders").iterdir() if f.is_file()}


def test_ownership_moves_between_distinct_families():
    moves = [
        (path.family(entry.src_queue), path.family(entry.dst_queue))
        for path in map(preset, NAMES)
        for step in path.all_steps
        if isinstance(step, Barrier)
        for entry in step.barriers
        if entry.src_queue
    ]
    assert set(moves) == {("compute", "graphics"), ("transfer", "graphics"), ("graphics", "compute")}


@pytest.mark.parametrize("name", PAGES)
def test_pages_link_to_real_presets(name):
    text = page(name)
    links = LINK.findall(text)
    assert len(links) == text.count("](../presets/") > 10
    for label, group, stem in links:
        assert label == stem and by_name()[stem].group == group


def test_each_example_of_the_guide_has_a_right_preset():
    rows = re.findall(r"^\| (\d+) \|.*?\| (\[.*)$", page("presets.md"), re.MULTILINE)
    assert [int(number) for number, _ in rows] == list(range(1, 29))
    firsts = {LINK.match(links)[1] for _, links in rows}
    assert len(firsts) == 28 and firsts <= set(RIGHT)


def test_the_page_lists_every_cost_and_myth():
    linked = {label for label, _, _ in LINK.findall(page("presets.md"))}
    assert {p.name for p in library() if p.group in ("costs", "myths")} <= linked
