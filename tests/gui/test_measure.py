import pytest
from PySide6.QtCore import Qt
from PySide6.QtGui import QAction
from PySide6.QtWidgets import QLabel, QMenu

from barrierlab.gui.panels.measure.dialog import MeasureDialog
from barrierlab.measure import history, storage
from barrierlab.measure.report import Report
from barrierlab.path.reader import parse
from tests.measure.made_up import TEXT, fills, results, series

WAIT = 120_000
LEFT = Qt.MouseButton.LeftButton


@pytest.fixture
def dialog(window):
    window.findChild(QAction, "measure").trigger()
    return window.findChild(MeasureDialog)


def names(dialog):
    return [name for name, _ in dialog.chooser.plan().paths]


def click(qtbot, grid, row, column):
    qtbot.mouseClick(grid.viewport(), LEFT, pos=grid.visualRect(grid.model().index(row, column)).center())


def test_the_plan_follows_the_open_path_until_the_user_chooses(window, dialog, qtbot):
    lab, chooser = window.lab, dialog.chooser
    lab.open_preset("fused")
    assert names(dialog) == ["ok", "fused"]
    lab.edit("Two in flight", lambda path: path.but(frames_in_flight=2))
    assert names(dialog) == ["fused (as opened)", "fused (edited)"]
    chooser.list.setCurrentRow(1)
    qtbot.mouseClick(chooser.promote, LEFT)
    lab.document.undo()
    assert [path.frames_in_flight for _, path in chooser.plan().paths] == [2, 1]
    chooser.list.selectAll()
    qtbot.mouseClick(chooser.remove, LEFT)
    qtbot.mouseClick(dialog.button, LEFT)
    assert "paths, not 0" in dialog.status.text()


def test_one_click_starts_a_set_and_another_cancels_it(window, dialog, qtbot):
    menu = window.findChild(QMenu, "measure_sets")
    menu.aboutToShow.emit()
    menu.actions()[0].trigger()
    assert len(names(dialog)) == 13
    assert window.lab.controls.held
    qtbot.waitUntil(lambda: "Run 1 of 5" in dialog.status.text(), timeout=WAIT)
    qtbot.mouseClick(dialog.button, LEFT)
    qtbot.waitUntil(lambda: not window.lab.controls.held, timeout=WAIT)
    assert (dialog.view.report, dialog.button.text()) == (None, "&Start")
    assert dialog.status.text().startswith("Cancelled")


def test_a_campaign_is_shown_and_kept(window, dialog, qtbot):
    window.lab.document.replace(fills(64))
    dialog.chooser.add("second", fills(128))
    dialog.chooser.frames.setValue(4)
    with qtbot.waitSignal(dialog.runner.measured, timeout=WAIT):
        qtbot.mouseClick(dialog.button, LEFT)
    rows = dialog.view.table.rows
    assert [(row[0].text, row[-1].text) for row in rows] == [
        ("untitled", "hash right"),
        ("second", "hash right"),
    ]
    (kept,) = history.kept(window.lab.home / "campaigns")
    assert tuple(storage.load(kept)) == dialog.view.report.campaigns
    assert not window.lab.controls.held


def test_saved_results_open_compare_and_survive_a_broken_file(window, dialog, qtbot, tmp_path):
    here = results(series("a"), series("<b>b</b>", record=30), device="<i>GPU</i>")
    storage.save(Report([here]), tmp_path / "here.json")
    storage.save(Report([results(series("a", gpu=500))]), tmp_path / "there.html")
    (tmp_path / "broken.json").write_text("{")
    dialog.load(tmp_path / "here.json")
    dialog.load(tmp_path / "there.html", beside=True)
    dialog.load(tmp_path / "broken.json")
    view = dialog.view
    assert "not valid JSON" in dialog.status.text()
    assert [row[0].text for row in view.table.rows] == ["A: a", "B: a", "A: <b>b</b>"]
    assert all(label.textFormat() == Qt.TextFormat.PlainText for label in view.findChildren(QLabel))

    qtbot.waitExposed(view.plot)
    click(qtbot, view.plot, 2, 1)
    assert view.table.currentIndex().row() == 2
    assert view.table.rows[2][-2].text == "slower: by a factor of 3.0"
    qtbot.keyClick(view.table, Qt.Key.Key_Return)
    assert window.lab.path.buffers == parse(TEXT).buffers
    dialog.save(tmp_path / "both.json")
    assert len(storage.load(tmp_path / "both.json")) == 2


def test_the_timeline_shares_the_selection_and_never_outlives_an_edit(window, qtbot):
    lab = window.lab
    lab.document.replace(fills(64))
    panel = window.panel("timeline")
    panel.frames = 4
    qtbot.mouseClick(panel.button, LEFT)
    qtbot.waitUntil(lambda: bool(panel.grid.rows), timeout=WAIT)
    assert [row[0].text[:8] for row in panel.grid.rows] == [
        "Submit 1",
        "1  Fill ",
        "2  Fill ",
        "Submit 2",
        "4  Fill ",
    ]
    assert panel.status.text().startswith("Timestamps can slow the frame: GPU time is")

    click(qtbot, panel.grid, 1, 3)
    assert lab.selection.steps == (lab.path.steps[0].id,)
    lab.selection.select_steps([lab.path.steps[3].id])
    qtbot.waitUntil(lambda: [index.row() for index in panel.grid.selectionModel().selectedRows()] == [4])
    lab.edit("Drop a step", lambda path: path.but(steps=path.steps[1:]))
    qtbot.waitUntil(lambda: not panel.grid.rows)
    assert panel.status.text().startswith("Not taken")


@pytest.mark.parametrize("name", ["kept.json", "kept.html"])
def test_saved_results_open_like_any_other_file(window, qtbot, tmp_path, name):
    before = window.lab.path
    storage.save(Report([results(series("a"))]), tmp_path / name)
    window.lab.open_file(tmp_path / name)
    qtbot.waitUntil(lambda: window.findChild(MeasureDialog) is not None, timeout=WAIT)
    assert window.findChild(MeasureDialog).view.report and window.lab.path is before
