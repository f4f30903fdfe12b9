"""From a fault to a saved repair, with the device's frames in the view."""

import sys

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication

from barrierlab.path.reader import load
from barrierlab.spec.tables import Stage
from tests.gui.conftest import live_window, make_window  # noqa: F401
from tests.gui.driving import analyzed, choose_next_file, click_step, press, show, tick, until

if sys.platform == "win32":
    QApplication.setDesktopSettingsAware(False)  # Wine 8 lacks the classes that Qt would ask for the theme
    QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)  # which no test can drive


def test_a_fault_is_repaired_run_and_saved(live_window, qtbot, tmp_path):  # noqa: F811
    window, results, file = live_window, live_window.lab.results, tmp_path / "Größe 影.toml"
    show(qtbot, window, "stage_miss")
    assert results.analysis.value.report(waste=False).faults
    click_step(window, 4)
    tick(window.panel("step").grids.stages, 0, Stage.CLEAR)
    analyzed(qtbot, window)
    assert not results.analysis.value.report(waste=False).faults
    until(qtbot, lambda: results.hashes.value and results.hashes.value.hashes[0] == "373aea8d1e1b3b83")
    until(qtbot, lambda: results.live.value and window.presenter.frames)
    choose_next_file(file)
    press(window, "Ctrl+S")
    assert Stage.CLEAR in load(file).steps[3].barriers[0].src_stage
