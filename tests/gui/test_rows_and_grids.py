"""The stream's rows and the grids fit a small screen, and nothing moves under the pointer."""

import weakref

import pytest
from PySide6.QtCore import QEvent, QPoint, QRect, QSignalBlocker
from PySide6.QtGui import QFontMetrics
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from barrierlab.analysis.check import Analysis
from barrierlab.gui.panels.stream.look import content_left, title_left
from barrierlab.gui.widgets.mask_grid import Mark
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.path.short_form import short_form
from barrierlab.spec.names import core
from barrierlab.spec.tables import Access, Layout, Stage
from benchmarks import frames
from tests.gui.driving import LEFT, analyzed, click_step, press, show, tick, until


@pytest.fixture
def small(window):
    window.resize(1366, 700)
    window.docks.arrange()
    QApplication.processEvents()
    return window


def test_no_row_of_a_preset_is_cut(small):
    view = small.panel("stream").view
    for each in library():
        with QSignalBlocker(small.lab.document):  # nothing needs to be analyzed
            small.lab.document.replace(each.path)
        view.state.set_filter(None)
        for index, row in enumerate(view.state.rows):
            pieces, left = view.row_text(index).pieces, content_left(row, view._number_right) + title_left()
            for piece in pieces:
                right = left + piece.x + QFontMetrics(piece.font).horizontalAdvance(piece.text)
                assert right <= view.viewport().width() and "…" not in piece.text, each.name
            shown = "".join(piece.text for piece in pieces).replace(" ", "")
            for line in short_form(each.path, row.step).lines if row.step else ():
                assert line.text.replace(" ", "") in shown


@pytest.mark.parametrize("name", ["shadow_map", "mip_chain", "transfer_queue_image", "ok"])
def test_stages_accesses_and_layouts_are_in_sight_together(small, qtbot, name):
    show(qtbot, small, name)
    panel = small.panel("step")
    for step in (step for step in small.lab.path.steps if step.op == "barrier"):
        small.lab.selection.select_steps([step.id])
        panel.refresh()
        for _ in range(3):
            QApplication.processEvents()
        for grid in (panel.grids.stages, panel.grids.accesses, panel.grids.layouts):
            if grid.isVisible():
                area = QRect(grid.mapTo(panel.scroller.viewport(), QPoint()), grid.size())
                assert panel.scroller.viewport().rect().contains(area)
                assert all(grid.name_as_drawn(row)[1] == row.name for row in grid.rows)


def test_the_grids_open_with_what_the_steps_around_need(window, qtbot):
    show(qtbot, window, "shadow_map_early_only")
    grids = window.panel("step").grids
    window.lab.selection.clear()
    window.panel("step").refresh()
    window.lab.selection.select_steps([window.lab.path.steps[4].id])
    window.panel("step")._show_part(hints=False)
    assert grids.stages.rows == (Stage.EARLY_FRAGMENT_TESTS, Stage.FRAGMENT_SHADER, Stage.LATE_FRAGMENT_TESTS)
    assert Access.SHADER_SAMPLED_READ in grids.accesses.rows and len(grids.layouts.rows) == 3


def places(grid):
    QApplication.processEvents()
    return {row: grid.mapTo(grid.window(), grid.box_center(0, row)) for row in grid.rows}


def test_no_row_moves_under_the_pointer(window, qtbot):
    show(qtbot, window, "shadow_map")
    click_step(window, 5)
    grids = window.panel("step").grids
    stages, layouts = grids.stages, grids.layouts
    before = places(stages)
    tick(stages, 1, Stage.FRAGMENT_SHADER)
    analyzed(qtbot, window)
    stages.set_values(stages.values, {(0, Stage.TOP_OF_PIPE): Mark.REPAIRS})
    assert Stage.TOP_OF_PIPE in stages.rows and before.items() <= places(stages).items()

    before = places(layouts)
    tick(layouts, 0, Layout.UNDEFINED)
    analyzed(qtbot, window)
    stages.set_values(stages.values, {(0, Stage.BLIT): Mark.REPAIRS})
    assert before.items() <= places(layouts).items() and stages.more_text.endswith("1 to see")
    QApplication.sendEvent(grids, QEvent(QEvent.Type.Leave))
    assert (stages.rows[0], stages.rows[-1]) == (Stage.TOP_OF_PIPE, Stage.BLIT)


def test_the_other_rows_are_a_click_or_a_few_letters_away(window, qtbot):
    click_step(window, 4)
    stages = window.panel("step").grids.stages
    first, before = stages.rows, places(stages)
    more = QPoint(stages.width() // 2, stages.height() - 8)
    QTest.mouseClick(stages, LEFT, pos=more)
    assert set(stages.rows) == set(core(Stage)) and before.items() <= places(stages).items()
    QTest.mouseClick(stages, LEFT, pos=more)
    assert stages.rows == first
    QTest.keyClicks(stages, "comp")
    for keys in ("Right", "Space"):
        press(window, keys)
    assert window.lab.path.steps[3].barriers[0].dst_stage == Stage.COPY | Stage.COMPUTE_SHADER
    assert set(stages.rows) == {*first, Stage.COMPUTE_SHADER}


def test_a_click_on_an_entrys_line_shows_its_grids(window, qtbot):
    show(qtbot, window, "shadow_map")
    view = window.panel("stream").view
    line = view.row_text(5).pieces[-1]
    QTest.mouseClick(view.viewport(), LEFT, pos=view.row_rect(5).topLeft() + QPoint(120, line.y + 4))
    until(qtbot, lambda: window.panel("step").part.title == "depth")


def test_safe_arcs_of_a_long_list_never_overlap_and_the_selected_steps_all_show(window, qtbot):
    show(qtbot, window, parse(frames.network(80), "network"))
    state, notes = window.panel("stream").view.state, window.lab.results.annotations.value
    placed = state.arcs(state.rows, set())
    lines = [(p.column, row) for p in placed for row in range(*sorted((p.source, p.target)))]
    assert lines and len(lines) == len(set(lines)) and {p.column for p in placed} <= {0, 1}
    near = [arc for arcs in notes.arcs.values() for arc in arcs if not arc.frames_apart]
    far = max(near, key=lambda arc: state.rows.index_of(arc.second) - state.rows.index_of(arc.first))
    assert (far.first, far.second) in {
        (p.arc.first, p.arc.second) for p in state.arcs(state.rows, {far.second})
    }


def test_an_analysis_that_is_freed_in_pieces_goes_and_spares_what_is_shared(qtbot, window):
    path = parse(frames.renderer(1_100), "renderer")
    analysis = window.lab.jobs.freed_in_pieces(Analysis(path), path)
    report, model = analysis.report(waste=False), weakref.ref(analysis._model)
    del analysis
    until(qtbot, lambda: model() is None)
    assert Analysis(path).report(waste=False) == report


def test_the_window_lets_go_of_a_large_paths_analysis_and_picture(window, qtbot):
    show(qtbot, window, parse(frames.renderer(1_100), "renderer"))
    view = window.panel("frame").view
    until(qtbot, lambda: view.picture and view.picture.path is window.lab.path)
    models = weakref.ref(view.picture.model), weakref.ref(window.lab.results.analysis.value._model)
    show(qtbot, window, "ok")
    until(qtbot, lambda: not any(model() for model in models))
