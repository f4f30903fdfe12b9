"""The window on a driver that crashes on every surface."""

from barrierlab.analysis.syncval.reason import RunGap
from tests.engine.fragile import crash_in
from tests.gui.driving import show, until


def test_each_worker_crashes_once_and_every_answer_is_there(make_window, qtbot, tmp_path, monkeypatch):
    crashes = crash_in("vkGetPhysicalDeviceSurfaceCapabilitiesKHR", tmp_path, monkeypatch)
    window = make_window(device=True)
    results, view = window.lab.results, window.panel("view")
    for name, messages in (("ok", 0), ("stage_miss", 1)):
        show(qtbot, window, name)
        until(qtbot, lambda: results.verdict.value and results.hashes.value and results.live.value)
        assert len(results.verdict.value.messages) == messages
        assert RunGap.NO_SURFACE in results.verdict.value.unchecked
        assert results.hashes.value.right[0] == "373aea8d1e1b3b83"
        assert len(set(results.live.value.picture.rgba)) > 100
        until(qtbot, lambda: "the driver crashed on a surface" in view.caption.text())
    assert crashes() == 2
