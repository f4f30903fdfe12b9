"""The window puts full collections off, so what it makes at each edit must go without one."""

import gc

import pytest

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.picture.picture import Picture
from barrierlab.exporters import render
from barrierlab.path.reader import parse
from benchmarks.frames import SHAPES

WORK = {
    "analysis": lambda path: (Analysis(path).report(), Analysis(path).arcs()),
    "picture": lambda path: Picture(Frame(path), (), {}),
    "code": lambda path: render(path, "c"),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("work", WORK)
def test_nothing_is_left_for_the_collector(work, shape):
    path = parse(SHAPES[shape](300))
    WORK[work](path)
    gc.collect()
    WORK[work](path)
    assert gc.collect() < 100
