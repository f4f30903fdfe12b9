"""Small forms of faults that the random comparison found."""

import pathlib

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path.edits import set_value
from barrierlab.path.reader import load
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Stage

HERE = pathlib.Path(__file__).parent


@pytest.mark.parametrize("beside", [Stage.NONE, Stage.COMPUTE_SHADER | Stage.COPY])
def test_a_wait_is_narrowed_where_a_host_wait_also_holds_back_the_barrier(beside):
    path = load(HERE / "wide-wait.toml")
    path = set_value(path, path.steps[3].id, ("wait", 0, "stage"), Stage.ALL_COMMANDS | beside)
    assert tighten(path).path.steps[3].wait[0].stage == Stage.COMPUTE_SHADER


def test_it_stays_where_nothing_else_does():
    path = load(HERE / "wide-wait.toml")
    tight = tighten(path.but(steps=tuple(step for step in path.steps if step.op != "host_wait"))).path
    assert tight.steps[3].wait[0].stage == Stage.ALL_COMMANDS
    assert analyze(tight).faults == ()
