"""Texel regions, slices and planes: accesses conflict, and contents are defined, texel by texel."""

from itertools import product
from random import Random

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.ranges import overlaps
from barrierlab.analysis.validity.final_state import final_state
from barrierlab.path.memory import overlap
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from tests.analysis.scenes import barrier, faults, layouts, step, texts
from tests.support import path_of, plain

DECLARED = """
[buffers]
data = { size = 65536 }
out = { size = 65536 }
[images]
atlas = { extent = [16, 16], mips = 2, layout = "GENERAL" }
fresh = { extent = [16, 16] }
volume = { extent = [8, 8, 4], mips = 3, layout = "GENERAL" }
video = { format = "G8_B8R8_2PLANE_420_UNORM", extent = [16, 16], layout = "GENERAL" }
"""


def frame(*steps, head=""):
    return path_of(f"{head}\nsteps = [{', '.join(steps)}]\n{DECLARED}")


def part(name, box=None, more="", layout="GENERAL"):
    texels = f"origin = {list(box[:2])}, extent = {list(box[2:])}" if box else ""
    return "{ " + ", ".join(filter(None, [f'name = "{name}"', texels, more, f'layout = "{layout}"'])) + " }"


def upload(*target, **more):
    return step("copy", 'src = "data"', f"dst = {part(*target, **more)}")


def download(*source, **more):
    return step("copy", f"src = {part(*source, **more)}", 'dst = "out"')


@pytest.mark.parametrize(
    ("first", "meets", "apart"),
    [
        (("atlas", (0, 0, 8, 8)), ("atlas", (7, 7, 2, 2)), ("atlas", (8, 0, 8, 8))),
        (("atlas", (2, 2, 4, 4)), ("atlas", (0, 5, 16, 1)), ("atlas", (0, 6, 16, 1))),
        (("atlas", (4, 4, 4, 4), "mip = 1"), ("atlas", None, "mip = 1"), ("atlas", (4, 4, 4, 4))),
        (
            ("volume", None, "mip = 0, layer = 1"),
            ("volume", (1, 1, 1, 1)),
            ("volume", None, "mip = 0, layer = 2"),
        ),
        (("volume", None, "mip = 1"), ("volume", None, "mip = 1, layer = 1"), ("volume", None, "mip = 2")),
        (
            ("video", None, 'aspect = "PLANE_1"'),
            ("video", (4, 4, 4, 4), 'aspect = "PLANE_1"'),
            ("video", None, 'aspect = "PLANE_0"'),
        ),
    ],
)
def test_copies_conflict_only_on_the_texels_that_both_access(first, meets, apart):
    racing = frame(upload(*first), download(*meets))
    assert faults(racing) == [f"RAW {first[0]} 1>2"]
    assert faults(fix(racing).path) == []
    assert faults(frame(upload(*first), download(*apart))) == []
    assert plain(parse(dumps(racing))) == plain(racing)


def test_a_hazard_names_the_texels():
    path = frame(upload("atlas", (0, 0, 8, 8)), upload("atlas", (6, 4, 8, 8)))
    assert "atlas[mip 0, 2×4 at 6,4]" in texts(path, "WAW")[0]


def test_a_write_of_some_texels_does_not_answer_for_the_others():
    ordered = barrier("COPY/TW > BLIT/TW")
    blit = step("blit", f"src = {part('atlas', None, 'mip = 1')}", f"dst = {part('atlas', (0, 0, 8, 16))}")
    steps = upload("atlas", None, "mip = 0"), ordered, blit, barrier("BLIT/TW > CS/SAMPLED")
    sample = step("dispatch", f"sampled = [{part('atlas')}]")
    assert faults(frame(*steps, sample)) == []
    steps = upload("atlas", (8, 0, 8, 16)), blit, barrier("BLIT/TW > CS/SAMPLED")
    assert faults(frame(*steps, sample)) == ["RAW atlas 1>4"]


def filled(*boxes, head=""):
    begin = barrier("NONE > COPY/TW", *layouts("fresh", "UNDEFINED", "GENERAL"))
    sample = step("dispatch", f"sampled = [{part('fresh')}]")
    return frame(
        begin, *(upload("fresh", box) for box in boxes), barrier("COPY/TW > CS/SAMPLED"), sample, head=head
    )


def test_regions_that_tile_an_image_define_it():
    tiles = (0, 0, 16, 5), (0, 5, 3, 11), (3, 5, 13, 4), (3, 9, 13, 7)
    assert faults(filled(*tiles)) == []
    (fault,) = faults(filled(*tiles[:3], (3, 9, 13, 6)))
    assert "undefined" in fault and "Only part of it is written" in fault
    states = [state for state in final_state(filled(*tiles[:3])).after_frame if state.part.name == "fresh"]
    assert [(state.part.box, state.defined) for state in states] == [(None, False)]


def test_a_captured_shader_may_read_just_the_written_part():
    assert faults(filled((0, 0, 4, 4), head="repeat = false")) == []
    assert analyze(filled(head="repeat = false")).faults


@pytest.mark.parametrize(("old", "possible"), [("UNDEFINED", 1), ("GENERAL", 0)])
def test_a_captured_shader_may_want_the_texels_that_a_barrier_discards(old, possible):
    path = frame(
        barrier("NONE > COPY/TW", *layouts("fresh", "UNDEFINED", "GENERAL")),
        upload("fresh", (0, 0, 4, 4)),
        barrier("COPY/TW > COPY/TW", *layouts("fresh", old, "GENERAL")),
        upload("fresh", (4, 0, 4, 4)),
        barrier("COPY/TW > CS/SAMPLED"),
        step("dispatch", f"sampled = [{part('fresh')}]"),
        head="repeat = false",
    )
    report = analyze(path)
    assert not report.faults
    assert [fault.rule for fault in report.possible_faults] == ["discarded-by-transition"] * possible


def test_an_edit_may_bring_new_regions():
    path = frame(upload("atlas", (0, 0, 4, 8)), download("atlas", (4, 0, 4, 8)))
    earlier = Frame(path)
    before = [access.spans for _, accesses in earlier.streams[1] for access in accesses]
    moved = path.steps[1].but(src=path.steps[1].src.but(origin=(3, 5)))
    (_, (_, write)), (_, (read, _)), _ = Frame(path.with_steps([moved]), earlier).streams[1]
    assert overlaps(write.spans, read.spans)
    assert before == [access.spans for _, accesses in earlier.streams[1] for access in accesses]


def test_cells_are_shared_just_where_texels_are():
    chance = Random(1)
    for _ in range(40):
        boxes = []
        for _ in range(6):
            mip = chance.randrange(2)
            x, y = chance.randrange(16 >> mip), chance.randrange(16 >> mip)
            boxes.append((mip, x, y, chance.randint(1, (16 >> mip) - x), chance.randint(1, (16 >> mip) - y)))
        path = frame(*(upload("atlas", box[1:], f"mip = {box[0]}") for box in boxes))
        writes = [accesses[1] for _, accesses in Frame(path).streams[1][:-1]]
        texels = [{*product([m], range(x, x + w), range(y, y + h))} for m, x, y, w, h in boxes]
        for (a, of_a), (b, of_b) in product(zip(writes, texels, strict=True), repeat=2):
            assert overlaps(a.spans, b.spans) == overlap(a.part, b.part) == bool(of_a & of_b)


def test_multiview_needs_the_layout_of_the_whole_view():
    def rendered(layers):
        named = f'resource = {{ name = "eyes", layers = {layers} }}'
        ready = barrier("NONE > COLOR/CW", named, *layouts("", "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL")[1:])
        steps = ready, step("begin_rendering", 'color = "eyes"', "view_mask = 1"), step("end_rendering")
        return path_of(f"steps = [{', '.join(steps)}]\n[images]\neyes = {{ extent = [8, 8], layers = 2 }}")

    (fault,) = faults(rendered(1))
    assert "eyes[layer 1]" in fault
    assert faults(rendered(2)) == faults(fix(rendered(1)).path) == []
