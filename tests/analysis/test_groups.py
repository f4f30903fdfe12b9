"""One mistake is one group, however often an engine's frame repeats it."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.groups import grouped
from barrierlab.path.reader import parse
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from benchmarks.frames import SHAPES, renderer, with_mistakes


def test_a_repeated_mistake_is_one_group_and_another_mistake_another():
    text = renderer(600)
    unseen = text.replace('dst_access = "SHADER_SAMPLED_READ"', 'dst_access = "NONE"')
    faults = analyze(parse(unseen)).faults
    assert len(faults) > 50
    assert [(group.rule, group.count) for group in grouped(faults)] == [("raw", len(faults))]
    both = unseen.replace('src_access = "DEPTH_STENCIL_ATTACHMENT_WRITE"', 'src_access = "NONE"')
    assert [group.rule for group in grouped(analyze(parse(both)).faults)] == ["waw", "raw"]


@pytest.mark.parametrize("shape", SHAPES)
def test_engine_frames_are_clean_and_their_mistakes_are_repaired(shape):
    text = SHAPES[shape](600)
    assert analyze(parse(text)).faults == ()
    assert analyze(tighten(parse(text)).path).faults == ()
    broken = parse(with_mistakes(text, every=3))
    assert analyze(broken).faults
    assert analyze(fix(broken).path).faults == ()
