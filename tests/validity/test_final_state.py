from barrierlab.analysis.compile.stream import walk
from barrierlab.analysis.validity.final_state import RangeState, final_state
from barrierlab.analysis.validity.masks import masks_valid
from barrierlab.path.memory import BufferRange, ImageRange
from barrierlab.spec.enums import Aspect
from barrierlab.spec.tables import Layout, Stage
from tests.support import case
from tests.validity.twins import build, handover, transition


def color(name, mip, mips, layer, layers):
    return ImageRange(name, Aspect.COLOR, mip, mips, layer, layers)


def test_a_mip_chain_rests_in_two_layouts():
    state = final_state(case("mip_targets"))
    assert state.after_setup == [
        RangeState(BufferRange("staging", 0, 16384), None, None, True, None),
        RangeState(color("tex", 0, 3, 0, 1), Layout.UNDEFINED, None, False, None),
    ]
    assert state.after_frame == state.after_frames
    assert state.after_frame[1:] == [
        RangeState(color("tex", 0, 2, 0, 1), Layout.TRANSFER_SRC_OPTIMAL, "main", True, None),
        RangeState(color("tex", 2, 1, 0, 1), Layout.TRANSFER_DST_OPTIMAL, "main", True, None),
    ]


def test_pieces_cover_each_subresource_once():
    path = build(transition('{ name = "mips", mip = 0, layer = 1 }', "UNDEFINED", "GENERAL"))
    assert [(held.part, held.defined) for held in final_state(path).after_frame] == [
        (color("mips", 0, 1, 0, 1), True),
        (color("mips", 0, 1, 1, 1), False),
        (color("mips", 1, 1, 0, 2), True),
    ]


def test_aspects_are_apart_only_while_they_differ():
    path = build(transition('{ name = "ds", aspect = "STENCIL" }', "UNDEFINED", "STENCIL_READ_ONLY_OPTIMAL"))
    state = final_state(path)
    assert [held.part.aspects for held in state.after_setup] == [Aspect.DEPTH | Aspect.STENCIL]
    assert [held.layout for held in state.after_frame] == [Layout.GENERAL, Layout.STENCIL_READ_ONLY_OPTIMAL]


def test_a_released_range_names_its_next_owner_and_a_concurrent_one_has_none():
    release = handover('{ name = "a", size = 64 }', "main", "compute")
    path = build(f'fill_buffer dst = "a"; fill_buffer dst = "shared"; {release}')
    assert final_state(path).after_frame == [
        RangeState(BufferRange("a", 0, 64), None, "main", True, "compute"),
        RangeState(BufferRange("a", 64, 192), None, "main", True, None),
        RangeState(BufferRange("shared", 0, 256), None, None, True, None),
    ]


def test_one_edited_entry_can_be_asked_about():
    path = case("access_without_stage")
    placed = walk(path, path.steps)[1]
    (wrong,) = placed.step.barriers
    right = wrong.but(dst_stage=Stage.COPY | Stage.VERTEX_SHADER)
    assert not masks_valid(wrong)
    assert (masks_valid(right), masks_valid(right, "compute")) == (True, False)
