"""A capture in the window: its layout, its groups by call site, and their source."""

import os

import pytest
from PySide6.QtWidgets import QApplication

from barrierlab.gui.panels.stream.rows import STEPS, Folds, build_rows
from barrierlab.path import steps as ops
from barrierlab.path.call_sites import CallSite, CallStack
from barrierlab.spec.tables import Stage
from tests.gui.driving import analyzed, show, tick, until
from tests.support import preset
from tests.trying.conftest import racy  # noqa: F401
from tests.trying.programs import line_of

# ruff: noqa: F811


def marked_line(qtbot, panel):
    until(qtbot, lambda: panel.pages.currentWidget() is panel.code)
    lines = panel.code.toPlainText().split("\n")
    return next(
        (panel.code.first_number + n, line) for n, line in enumerate(lines) if panel.code.is_marked(n)
    )


def test_a_capture_opens_folded_on_its_groups_and_presets_come_back(qtbot, window, racy):
    docks, state = window.docks.widgets, window.panel("stream").view.state
    assert docks["source"].isHidden()
    show(qtbot, window, racy.captured("stage"))
    assert docks["presets"].isHidden() and not docks["source"].visibleRegion().isEmpty()
    assert [row.text for row in state.rows if row.fold] == [f"Submit {n} to main" for n in (1, 2, 3, 4)]
    assert not any(row.step and row.step.recorded for row in state.rows)
    card = window.panel("answers").analysis.cards.card(0)
    assert f"record (racy.c:{line_of('wrong')})" in card.place
    card.choose()
    assert [row.step.op for row in state.rows if row.step and row.step.recorded][:2] == [
        "fill_buffer",
        "barrier",
    ]
    show(qtbot, window, "stage_miss")
    assert docks["presets"].isVisible() and docks["source"].isHidden() and not state.is_folded(state.rows[0])


def test_the_layout_of_a_capture_is_not_what_the_next_start_has(qtbot, make_window, racy):
    window = make_window()
    show(qtbot, window, racy.captured("stage"))
    window.docks.arrange()
    assert window.docks.widgets["presets"].isHidden()
    window.close()
    docks = make_window().docks.widgets
    assert docks["presets"].isVisible() and all(
        docks[key].isHidden() for key in ("source", "changes", "output")
    )


def test_frames_hold_their_submits():
    path = preset("shadow_map")
    frame = [step for step in path.steps if step.recorded] + [ops.Submit(), ops.Present()]
    steps = [step.but(id=ops.new_id()) for step in (*frame, *frame, ops.WaitIdle())]
    path = path.but(setup=(), steps=tuple(steps), sites={"s": CallStack()})
    folded = build_rows(path, Folds(frozenset({STEPS}), all_but=True))
    assert [row.text for row in folded] == ["Frame 1", "Frame 2", "Afterwards"]
    assert None not in [folded.index_of(step.id) for step in steps]
    rows = build_rows(path)
    assert [row.step for row in rows if row.step] == steps
    assert [(row.text, row.depth) for row in rows[:2]] == [("Frame 1", 0), ("Submit 1 to main", 1)]


def test_a_group_shows_its_source_copies_its_repair_and_repairs_all_uses(qtbot, window, racy):
    show(qtbot, window, racy.captured("stage"))
    panel = window.panel("source")
    number, line = marked_line(qtbot, panel)
    assert number == line_of("wrong") and "/* wrong */" in line
    titles = [panel.tree.topLevelItem(n).text(0) for n in range(panel.tree.topLevelItemCount())]
    assert [title.partition(":")[0] for title in titles] == [
        "Change",
        "The repaired code",
        "Earlier",
        "Later",
    ]
    panel.tree.setCurrentItem(panel.tree.topLevelItem(2))
    assert "vkCmdFillBuffer" in marked_line(qtbot, panel)[1]
    QApplication.clipboard().clear()
    panel.copy.click()
    until(qtbot, lambda: "VK_ACCESS_TRANSFER_WRITE_BIT" in QApplication.clipboard().text())
    assert panel.repair.text() == "Repair All 4 Uses"
    panel.repair.click()
    assert not analyzed(qtbot, window).faults
    stack = panel.tree.topLevelItem(0)  # of the step that stays selected
    assert [stack.child(n).text(0).partition(" ")[0] for n in range(3)] == ["barrier", "record", "main"]


def test_a_tick_edits_every_use_of_its_site_but_no_other_caller_of_the_helper(qtbot, window, racy):
    show(qtbot, window, racy.captured("stage"))
    panel, before = window.panel("step"), window.lab.path

    def edited():
        return [new for old, new in zip(before.steps, window.lab.path.steps, strict=True) if new != old]

    assert panel.site.all_uses.text() == "All 4 uses"
    tick(panel.grids.stages, 0, Stage.ALL_TRANSFER)
    assert len(edited()) == 4 and len({step.site for step in edited()}) == 1
    window.lab.document.undo()
    panel.site.all_uses.click()
    tick(panel.grids.stages, 0, Stage.ALL_TRANSFER)
    assert len(edited()) == 1


@pytest.mark.parametrize("kind", ["pipe", "binary", "missing", "short"])
def test_a_file_that_is_no_source_is_not_shown(qtbot, window, tmp_path, kind):
    file = tmp_path / "<b>source.c"
    if kind == "pipe":
        os.mkfifo(file)
    elif kind != "missing":
        file.write_bytes(b"\0\n\n\n" if kind == "binary" else b"one line")
    path, frame = preset("stage_miss"), CallSite(function="<i>f", file=str(file), line=2)
    steps = tuple(step.but(site="s") for step in path.steps)
    show(qtbot, window, path.but(steps=steps, sites={"s": CallStack(stack=(frame,))}))
    panel = window.panel("source")
    until(qtbot, lambda: "The file is not here" in panel.absence.text())
    assert panel.pages.currentWidget() is panel.absence and "<i>f" in panel.absence.text()
