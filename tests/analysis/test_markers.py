"""Buffer markers, which a device may write in their own stage, and other commands that keep their place."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenes import barrier, dispatch, fill, full, scene, step, submit


def marker(stage):
    return step("write_buffer_marker", 'dst = "a"', f'stage = "{full(stage)}"')


def verdict(path):
    return [(finding.title, finding.rule) for finding in analyze(path).faults_as_stated]


@pytest.mark.parametrize(
    ("stage", "wrong", "right"),
    [
        ("FS", "VS|COPY", "FS|ALL_TRANSFER"),
        ("ALL", "ALL_GRAPHICS|CS|ALL_TRANSFER", "ALL"),
        ("ALL_GRAPHICS", "FS|COPY", "COLOR|COPY"),
    ],
)
def test_a_barrier_after_a_marker_waits_for_its_stage_too(stage, wrong, right):
    racing, safe = (
        scene(marker(stage), barrier(f"{src}/TW > CS/SR"), dispatch("a")) for src in (wrong, right)
    )
    assert verdict(racing) == [("possible RAW", "marker-stage")]
    assert verdict(safe) == verdict(tighten(safe).path) == verdict(fix(racing).path) == []
    assert verdict(fix(scene(marker(stage), dispatch("a"))).path) == []


@pytest.mark.parametrize(
    ("stage", "races"), [("VS", True), ("TOP_OF_PIPE", True), ("CS", False), ("ALL", False)]
)
def test_a_barrier_before_a_marker_holds_back_its_stage_too(stage, races):
    path = scene(dispatch("a"), barrier("CS > COPY"), marker(stage))
    assert verdict(path) == [("possible WAR", "marker-stage")] * races
    assert verdict(fix(path).path) == []


def test_a_semaphore_after_a_marker_waits_for_its_stage_too():
    def signalled(stage):
        reader = dispatch("a"), submit("other", wait=("line", "CS", 1))
        return scene(marker("FS"), submit(signal=("line", stage, 1)), *reader)

    assert verdict(signalled("COPY")) == [("possible RAW", "marker-stage")]
    assert verdict(signalled("ALL")) == verdict(fix(signalled("COPY")).path) == []


def test_a_marker_follows_those_of_no_later_stage():
    assert verdict(scene(marker("VS"), marker("FS"), marker("FS"), marker("ALL"))) == []
    assert verdict(scene(marker("FS"), marker("VS"))) == [("possible WAW", "marker-stage")]


@pytest.mark.parametrize(
    ("held", "moves"),
    [
        (fill("a"), True),
        (marker("ALL"), False),
        (step("copy_query_results", 'dst = "a"'), False),
        (step("command", 'name = "vkCmdEndQuery"') + ", " + fill("a"), False),
    ],
)
def test_advice_moves_nothing_whose_order_matters_beyond_memory(held, moves):
    path = scene(dispatch(writes="b"), barrier("CS/SW > ALL/MEMORY_READ"), held, dispatch("b"))
    assert any(finding.rule == "held-back" for finding in analyze(path).findings) == moves
