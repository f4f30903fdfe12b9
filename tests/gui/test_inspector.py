"""The grids."""

from PySide6.QtTest import QTest

from barrierlab.analysis.findings import Kind
from barrierlab.gui.widgets.mask_grid import Mark
from barrierlab.spec.tables import Access, Layout, Stage
from tests.gui.driving import LEFT, analyzed, click_step, press, show, tick, until
from tests.support import case, path_of


def test_the_grid_shows_the_repair_before_the_click(window, qtbot):
    show(qtbot, window, "stage_miss")
    grids = window.panel("step").grids
    assert window.lab.selection.step == window.lab.path.steps[3].id
    until(qtbot, lambda: grids.stages.marks.get((0, Stage.CLEAR)) == Mark.REPAIRS)
    assert grids.stages.marks[0, Stage.ALL_COMMANDS] == Mark.WIDER
    assert grids.accesses.marks[0, Access.SHADER_WRITE] == Mark.IMPOSSIBLE
    tick(grids.stages, 0, Stage.CLEAR)
    until(qtbot, lambda: grids.stages.marks.get((0, Stage.CLEAR)) == Mark.NEEDED)
    assert grids.stages.marks[0, Stage.COPY] == Mark.SURPLUS


def test_two_quick_clicks_both_count(window, qtbot):
    click_step(window, 4)
    stages = window.panel("step").grids.stages
    tick(stages, 0, Stage.BLIT)
    tick(stages, 0, Stage.RESOLVE)
    assert window.lab.path.steps[3].barriers[0].src_stage == Stage.CLEAR | Stage.BLIT | Stage.RESOLVE


def test_the_keyboard_alone_repairs_a_path(window, qtbot):
    show(qtbot, window, "stage_miss")
    for keys in ("Ctrl+1", "Home", "Down", "Down", "Down", "Return", "C", "L"):
        press(window, keys)
    assert "vkCmdFillBuffer" in window.panel("step").meaning.text()
    press(window, "Space")
    assert not analyzed(qtbot, window).faults


def test_an_impossible_pair_is_marked_and_found_invalid(window, qtbot):
    click_step(window, 4)
    accesses = window.panel("step").grids.accesses
    tick(accesses, 1, Access.UNIFORM_READ)
    assert analyzed(qtbot, window).of_kind(Kind.INVALID)
    assert accesses.is_ticked(1, Access.UNIFORM_READ)
    assert accesses.marks[1, Access.UNIFORM_READ] == Mark.IMPOSSIBLE


def test_entries_are_added_chosen_and_removed(window, qtbot):
    click_step(window, 8)
    panel = window.panel("step")
    assert panel.grids.layouts.isVisible()
    tick(panel.grids.layouts, 1, Layout.GENERAL)
    panel.add_entry.click()
    analyzed(qtbot, window)
    assert panel.tabs.currentIndex() == 1 and not panel.grids.layouts.isVisible()
    tick(panel.grids.stages, 0, Stage.COPY)
    first, second = window.lab.path.steps[7].barriers
    assert (first.new_layout, second.src_stage) == (Layout.GENERAL, Stage.COPY)
    QTest.mouseClick(panel.tabs, LEFT, pos=panel.tabs.tabRect(0).center())
    panel.remove_entry.click()
    assert window.lab.path.steps[7].barriers == (second,)


def test_a_semaphore_wait_has_the_same_grid(window, qtbot):
    click_step(window, 13)
    stages = window.panel("step").grids.stages
    assert stages.columns == ("wait",)
    tick(stages, 0, Stage.COLOR_ATTACHMENT_OUTPUT)
    assert [fault.resource for fault in analyzed(qtbot, window).faults] == ["swapchain"]


def test_a_wait_event_edits_the_masks_of_its_set(window, qtbot):
    show(qtbot, window, case("event_covers_before"))
    ops = [step.op for step in window.lab.path.steps]
    click_step(window, ops.index("wait_event") + 1)
    tick(window.panel("step").grids.stages, 1, Stage.BLIT)
    assert window.lab.path.steps[ops.index("set_event")].barriers[0].dst_stage & Stage.BLIT


def test_a_subpass_dependency_has_the_same_grids(window, qtbot):
    text = """
    steps = [
      { op = "begin_render_pass", attachments = ["i"], dependencies = [{}] }, { op = "end_render_pass" },
    ]
    images = { i = { extent = [8, 8] } }
    """
    show(qtbot, window, path_of(text))
    click_step(window, 1)
    grids = window.panel("step").grids
    tick(grids.stages, 1, Stage.COLOR_ATTACHMENT_OUTPUT)
    tick(grids.accesses, 1, Access.COLOR_ATTACHMENT_WRITE)
    (dependency,) = window.lab.path.steps[0].dependencies
    assert dependency.dst_stage == Stage.COLOR_ATTACHMENT_OUTPUT
    assert dependency.dst_access == Access.COLOR_ATTACHMENT_WRITE


def test_no_name_is_elided_on_a_small_screen(window, qtbot):
    window.resize(1366, 768)
    window.docks.arrange()
    show(qtbot, window, "shadow_map")
    grids = window.panel("step").grids
    for grid in (grids.stages, grids.accesses, grids.layouts):
        assert [grid.name_as_drawn(row)[1] for row in grid.rows] == [row.name for row in grid.rows]


def test_a_step_lists_the_stage_and_access_that_a_barrier_must_name(window, qtbot):
    show(qtbot, window, "ok")
    accesses = window.panel("step").accesses
    click_step(window, 5)
    until(qtbot, accesses.text)
    assert accesses.text() == "Reads a in COPY, as TRANSFER_READ\nWrites mid in COPY, as TRANSFER_WRITE"
    click_step(window, 4)
    until(qtbot, accesses.isHidden)
