from xml.etree import ElementTree

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from barrierlab.analysis.picture.bars import Hazard
from barrierlab.path import edits
from barrierlab.spec.tables import Stage
from tests.gui import driving
from tests.panels.driving import answer_file_dialog, choose, click, pick, press, select, show, until


def pictured(qtbot, window, name=None):
    if name:
        driving.show(qtbot, window, name)
    panel = show(window, "frame")
    view = panel.view
    until(qtbot, lambda: view.picture and view.picture.path is window.lab.path and not view.outdated)
    return panel


def middle(box):
    return QPoint(int(box.x + box.width / 2), int(box.y + box.height / 2))


def box_of(panel, number):
    return panel.view.drawing.box(panel.view.picture.pieces(panel.lab.path.steps[number - 1].id)[0])


def selected(window):
    return [window.lab.path.places()[step] for step in window.lab.selection.steps]


def test_it_is_the_front_tab_and_an_edit_moves_a_hazards_bars_apart(qtbot, window):
    assert window.docks.widgets["frame"].panel().in_sight
    panel, lab = pictured(qtbot, window, "stage_miss"), window.lab
    assert box_of(panel, 5).x == box_of(panel, 2).x and "1 fault" in panel.summary.text()
    label, hazard = next(each for each in panel.view.drawing.targets if isinstance(each[1], Hazard))
    lab.selection.clear()
    click(panel.view.viewport(), middle(label))
    assert lab.selection.subject is hazard.finding is lab.results.report.value.faults[0]

    keys = "barriers", 0, "src_stage"
    with qtbot.waitSignal(panel.view.moving.finished, timeout=driving.PATIENCE_MS):
        lab.edit("Tick", lambda path: edits.set_value(path, path.steps[3].id, keys, Stage.ALL_TRANSFER))
        assert not panel.save.isEnabled() or panel.view.picture.path is not lab.path
    assert box_of(panel, 5).x > box_of(panel, 2).x + box_of(panel, 2).width
    assert not panel.view.picture.hazards


def test_tightening_saves_what_the_summary_said_and_keeps_the_scale(qtbot, window):
    panel = pictured(qtbot, window, "deferred_all_commands")
    until(qtbot, lambda: "Tightening saves 22%" in panel.summary.text())
    before, span = panel.view.picture.length, panel.view.span
    window.lab.actions["tighten"].trigger()
    until(qtbot, lambda: "saves none" in panel.summary.text())
    assert panel.view.picture.length / before == pytest.approx(0.78, abs=0.005)
    assert panel.view.span == span


def test_mouse_and_keys_select_zoom_and_pan(qtbot, window):
    panel = pictured(qtbot, window, "chains_per_pair")
    view = panel.view
    click(view.viewport(), middle(box_of(panel, 3)))
    assert selected(window) == ["step 3"] and view.hasFocus()
    for key, step in (("Right", 6), ("Down", 7), ("End", 22), ("Home", 4), ("Backspace", 1), ("Right", 3)):
        press(view, key)
        assert selected(window) == [f"step {step}"], key
    press(view, "Return")
    assert selected(window) == ["step 2"]
    for _ in range(3):
        QTest.keyClick(view, Qt.Key.Key_Plus)
    assert view.span < 3
    select(window, 24)
    assert view.start <= 8 < view.start + view.span
    start, at = view.start, middle(box_of(panel, 24))
    QTest.mousePress(view.viewport(), driving.LEFT, pos=at - QPoint(200, 0))
    QTest.mouseMove(view.viewport(), at - QPoint(100, 0))
    QTest.mouseRelease(view.viewport(), driving.LEFT, pos=at - QPoint(100, 0))
    assert view.start == pytest.approx(start - 100 / view.drawing.scale) and selected(window) == ["step 24"]
    press(view, "0")
    assert (view.start, view.span) == (0, 9)


def test_the_band_follows_the_selected_resource_and_is_exported(qtbot, window, tmp_path):
    panel = pictured(qtbot, window, "mip_chain")
    choose(panel.resource, "texture")
    until(qtbot, lambda: panel.view.band)
    assert window.lab.selection.resource == "texture" and len(panel.view.band.strips) == 4
    for item, file in (("As SVG…", tmp_path / "a.svg"), ("As PNG…", tmp_path / "a.png")):
        answer_file_dialog(file)
        pick(panel.save, item)
        until(qtbot, file.exists)
    root, image = ElementTree.parse(tmp_path / "a.svg").getroot(), QImage(str(tmp_path / "a.png"))
    assert {"mip 3", "TRANSFER_SRC"} <= {element.text for element in root.iter()}
    assert (image.width(), image.height()) == (2 * int(root.get("width")), 2 * int(root.get("height")))
    assert len({image.pixel(x, y) for x in range(0, image.width(), 40) for y in range(0, 300, 10)}) > 5
    window.lab.selection.select_resource(None)
    until(qtbot, lambda: panel.view.band is None)


def test_measured_lengths_outlast_an_edit_of_a_barrier_but_not_of_the_work(qtbot, window):
    lab = window.lab
    driving.show(qtbot, window, "compute_to_compute")
    timeline = show(window, "timeline")
    timeline.frames = 4
    click(timeline.button)
    times = until(qtbot, lambda: lab.results.step_times.value)
    panel = pictured(qtbot, window)
    until(qtbot, lambda: "measured lengths" in panel.summary.text())
    assert panel.view.picture.length == pytest.approx(sum(times.values()))
    lab.edit("Delete", lambda path: edits.delete(path, {path.steps[1].id}))
    assert pictured(qtbot, window).view.picture.length == pytest.approx(max(times.values()))
    lab.edit("More", lambda path: edits.set_value(path, path.steps[0].id, ("value",), 77))
    assert pictured(qtbot, window).view.picture.length == 1
