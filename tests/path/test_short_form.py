"""The short forms that the stream list shows."""

import itertools
import random

import pytest

from barrierlab.path.presets import library
from barrierlab.path.short_form import layout_word, scope_words, short_form
from barrierlab.spec.names import core, members
from barrierlab.spec.tables import Access, Layout, Stage
from tests.support import path_of, preset


def words(path, number):
    form = short_form(path, path.steps[number - 1])
    return [form.subject, *(line.text for line in form.lines)]


def test_a_barrier_reads_as_a_programmer_would_say_it():
    assert words(preset("shadow_map"), 5) == [
        "shadow",
        "depth write > fragment sampled read",
        "DEPTH_STENCIL_ATTACHMENT > SHADER_READ_ONLY",
    ]


def masks(kind):
    """Every bit alone, every pair of core bits, and random larger masks."""
    choose = random.Random(1)
    found = [kind(0), *members(kind), *(a | b for a, b in itertools.combinations(core(kind), 2))]
    return {*found, *(kind(sum(choose.sample(members(kind), choose.randint(2, 5)))) for _ in range(30))}


def test_no_two_masks_or_layouts_read_alike():
    pairs = list(itertools.product(masks(Stage), masks(Access)))
    assert len({scope_words(*pair) for pair in pairs}) == len(pairs)
    assert len(set(map(layout_word, Layout))) == len(Layout)


def test_no_mistake_in_a_mask_reads_like_its_repair():
    presets = {each.name: each.path for each in library()}
    compared = 0
    for path in presets.values():
        right = presets.get(path.lesson.repaired) if path.lesson else None
        for number, (a, b) in enumerate(zip(path.steps, right.steps if right else (), strict=False), 1):
            if a.op == b.op == "barrier" and a.barriers != b.barriers and path.api == right.api == "sync2":
                assert words(path, number) != words(right, number)
                compared += 1
    assert compared > 10


TRANSFER = """
steps = [
  { op = "barrier", barriers = [{ resource = "a", src_queue = "async", dst_queue = "main" }] },
  { op = "submit", queue = "%s" },
]
buffers = { a = { size = 256, sharing = "%s" } }
queues = { async = { family = "compute" }, dma = { family = "transfer" } }
"""


@pytest.mark.parametrize(
    ("queue", "sharing", "said"),
    [
        ("async", "exclusive", "a: release to main"),
        ("main", "exclusive", "a: acquire from async"),
        ("dma", "exclusive", "a: queue async > main, but run on neither"),
        ("main", "concurrent", "a: queue async > main, no transfer"),
    ],
)
def test_a_transfer_says_which_half_it_is(queue, sharing, said):
    assert words(path_of(TRANSFER % (queue, sharing)), 1)[0] == said


def test_events_submits_and_subpass_dependencies_have_short_forms():
    entry = '{ src_stage = "CLEAR", src_access = "TRANSFER_WRITE", '
    entry += 'dst_stage = "COPY", dst_access = "MEMORY_READ" }'
    path = path_of(f"""
    steps = [
      {{ op = "set_event", event = "e", barriers = [{entry}] }},
      {{ op = "wait_event", event = "e" }},
      {{ op = "barrier", api = "legacy", barriers = [{entry}] }},
    ]
    """)
    assert words(path, 1) == words(path, 2) == ["e: global", "clear write > copy: memory read"]
    assert words(path, 3) == ["global (legacy)", "all transfer write > all transfer: memory read"]
    assert words(preset("async_compute"), 3) == ["to compute", "signal placed after all commands"]
    assert words(preset("gbuffer_subpass"), 1)[-2:] == [
        "subpass 0 > subpass 1, by region",
        "colour write > fragment input attachment read",
    ]
