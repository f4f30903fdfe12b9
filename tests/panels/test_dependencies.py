from barrierlab.analysis.check import Analysis
from barrierlab.gui.panels.dependencies.chart import TRANSITION, chart_of, history_of, letters, reach_of
from barrierlab.path.steps import new_id
from barrierlab.spec.tables import Stage
from tests.panels.driving import choose, click, press, select, show, until
from tests.support import CASES, case, preset


def charted(path):
    analysis = Analysis(path)
    return analysis, chart_of(analysis, analysis.report())


def test_the_wrong_stage_leaves_the_fill_outside_the_first_scope():
    for name, expected in (("ok", True), ("stage_miss", None)):
        analysis, chart = charted(preset(name))
        reach = reach_of(analysis, chart, preset(name).steps[3].id, ())
        assert (reach.cells.get((1, Stage.CLEAR)), reach.cells[4, Stage.COPY]) == (expected, True)
        assert set(chart.hazards) == (set() if expected else {1, 4})


def test_a_covered_write_does_not_hide_the_racing_read_of_the_same_step():
    for name, covered in (("compute_in_place", True), ("myth_silent_layer", False)):
        analysis, chart = charted(preset(name))
        cells = reach_of(analysis, chart, preset(name).steps[1].id, ()).cells
        assert (cells[0, Stage.COMPUTE_SHADER], cells[2, Stage.COMPUTE_SHADER]) == (True, covered)


def test_cells_and_layouts():
    analysis, chart = charted(preset("ok"))
    assert [
        letters(chart.columns[n].cells[lane])
        for n, lane in ((1, Stage.CLEAR), (4, Stage.COPY), (7, TRANSITION))
    ] == ["W", "RW", "T"]
    runs = history_of(analysis, chart, "swapchain").runs
    assert [(run.column, *run.layouts) for run in runs[-2:]] == [
        (7, "COLOR_ATTACHMENT_OPTIMAL"),
        (11, "PRESENT_SRC_KHR"),
    ]


def test_pointing_and_keys_share_the_selection(qtbot, window):
    window.lab.open_preset("stage_miss")
    panel, selection, steps = show(window, "dependencies"), window.lab.selection, window.lab.path.steps
    scene = until(qtbot, lambda: panel.view.scene)
    assert scene.history.resource == "a"
    point = panel.view.grid.cell(2, scene.chart.lanes.index(Stage.CLEAR)).center()
    assert "RAW" in panel.view.words_at(panel.view.grid.cell(4, 0).center())
    panel.view.verticalScrollBar().setValue(point.y() - panel.view.grid.height * 2)
    click(panel.view.viewport(), panel.view.grid.cell(2, scene.chart.lanes.index(Stage.CLEAR)).center())
    assert (selection.steps, selection.resource) == ((steps[2].id,), "b")
    until(qtbot, lambda: panel.view.scene.history.resource == "b")
    press(panel.view, "Right")
    until(qtbot, lambda: panel.view.scene.reach)
    assert selection.step == steps[3].id and "Scopes of step 4" in panel.legend.text()
    choose(panel.resource, "a")
    until(qtbot, lambda: panel.view.scene.history.resource == "a")
    panel.as_list.click()
    until(qtbot, lambda: panel.table.model().rowCount())
    rows = [[panel.table.model().index(row, n).data() for n in range(3)] for row in range(2)]
    assert rows == [["2", "Writes: target", "CLEAR"], ["5", "! Reads: source", "COPY"]]


def test_the_history_list_scrolls_and_does_not_cut_off_a_layout(qtbot, window):
    window.lab.open_preset("gbuffer_barrier_forgotten")
    panel = show(window, "dependencies")
    panel.as_list.setChecked(True)
    panel.table.setFixedWidth(500)
    until(qtbot, lambda: panel.table.model().rowCount() == 5)
    layouts = panel.table.model().index(0, 5).data()
    assert layouts == "UNDEFINED > COLOR_ATTACHMENT_OPTIMAL"
    assert panel.table.columnWidth(5) > panel.table.fontMetrics().horizontalAdvance(layouts)


def test_every_case_can_be_drawn_with_any_step_selected(qtbot, window):
    panel = show(window, "dependencies")
    for name in list(CASES)[::4]:
        window.lab.document.replace(case(name))
        for number, step in enumerate(window.lab.path.steps, 1):
            select(window, number)
            until(qtbot, lambda id=step.id: panel.view.scene and panel.view.scene.selected == {id})
            assert not panel.view.grab().isNull()


def test_the_selected_step_of_a_long_frame_comes_into_sight(qtbot, window):
    path = preset("ok")
    window.lab.document.replace(
        path.but(steps=tuple(s.but(id=new_id()) for _ in range(100) for s in path.steps[1:6]))
    )
    view = show(window, "dependencies").view
    select(window, 400)
    until(qtbot, lambda: view.scene and view.scene.selected)
    assert view.grid.titles <= view.grid.x(399) < view.viewport().width()
