"""The grids keep the rows of extensions out of sight until they are wanted."""

from barrierlab.spec.names import core
from barrierlab.spec.tables import Stage
from tests.gui.driving import analyzed, click_step, press, tick, until


def test_an_extensions_row_shows_while_it_is_unfolded_or_ticked(window, qtbot):
    click_step(window, 4)
    grid = window.panel("step").grids.stages
    first = grid.rows
    assert set(first) < set(core(Stage))
    grid.setFocus()
    for keys in ("End", "Space"):
        press(window, keys)
    assert set(grid.rows) == set(core(Stage))
    tick(grid, 0, Stage.MESH_SHADER_EXT)
    analyzed(qtbot, window)
    assert window.lab.path.steps[3].barriers[0].src_stage == Stage.CLEAR | Stage.MESH_SHADER_EXT
    assert {Stage.TASK_SHADER_EXT, Stage.MESH_SHADER_EXT} == set(grid.rows) - set(core(Stage))
    for keys in ("Home", *["Down"] * len(first), "Space"):
        press(window, keys)
    assert set(grid.rows) == {*first, Stage.MESH_SHADER_EXT}


def test_a_device_says_what_it_lacks_and_the_path_is_still_analyzed(live_window, qtbot):
    results = live_window.lab.results
    click_step(live_window, 4)
    until(qtbot, lambda: results.verdict.value)
    grid = live_window.panel("step").grids.stages
    tick(grid, 0, Stage.SUBPASS_SHADER_HUAWEI)
    answers = live_window.panel("answers")
    until(qtbot, lambda: "lacks subpassShading" in answers.syncval.detail.text())
    assert not analyzed(qtbot, live_window).faults
    assert answers.syncval.heading.state.text() == "Not run, so not checked"
