"""The Vulkan view, the graphs, and the workers behind them."""

import os
import signal

import numpy as np
import psutil
import pytest
from PySide6.QtCore import QPoint
from PySide6.QtGui import QImage
from PySide6.QtTest import QTest

from barrierlab.measure.results import Time
from barrierlab.spec.tables import Access
from tests.gui.driving import click_step, press, show, tick, until


def colours_on_screen(window):
    """How many colours the screen shows where the view is. The sunflower has hundreds, and black one."""
    pages = window.docks.widgets["view"].panel().pages
    corner = pages.mapToGlobal(QPoint())
    shot = window.screen().grabWindow(0, corner.x(), corner.y(), pages.width(), pages.height())
    image = shot.toImage().convertToFormat(QImage.Format.Format_RGB32)
    pixels = np.frombuffer(image.constBits(), np.uint32)
    is_dark = np.median(pixels & 0xFF) < 128  # the clear colour, as against the panels' text on white
    return len(np.unique(pixels)) if is_dark else 0


def until_presented(qtbot, window):
    view, live = window.docks.widgets["view"].panel(), window.lab.results.live
    until(
        qtbot,
        lambda: live.value and live.value.extent == view.pages.size().toTuple() and not live.value.picture,
    )
    until(qtbot, lambda: view.pages.currentWidget() is view.container and colours_on_screen(window) > 100)


def test_presented_pixels_survive_resizing_hiding_and_docking(live_window, qtbot):
    window, dock = live_window, live_window.docks.widgets["view"]
    until_presented(qtbot, window)
    window.resize(1300, 740)
    until_presented(qtbot, window)
    for change in (dock.close, lambda: dock.setFloating(True), dock.close, lambda: dock.setFloating(False)):
        frames = window.presenter.frames
        change()
        dock.show()
        until(qtbot, lambda frames=frames: window.presenter.frames > frames)
        until_presented(qtbot, window)

    view = window.panel("view")
    window.lab.actions["read-back"].trigger()
    until(qtbot, lambda: not view.picture.image.isNull() and "Read-back" in view.caption.text())
    until(qtbot, lambda: colours_on_screen(window) > 100)
    QTest.keyClicks(view.chooser.resource, "m")
    until(qtbot, lambda: "mid" in view.caption.text())


def test_frames_feed_the_graphs_and_an_invalid_path_gets_none(live_window, qtbot):
    window, results = live_window, live_window.lab.results
    history, view = results.history, window.panel("view")
    press(window, "F5")
    until(qtbot, lambda: history.count >= 2)
    assert all(point[Time.GPU].own > 0 for point in history.points)
    click_step(window, 4)
    tick(window.panel("step").grids.accesses, 1, Access.UNIFORM_READ)
    assert history.marks[-1].at == history.count
    frames, bursts = window.presenter.frames, window.presenter.timing.bursts
    until(qtbot, lambda: results.verdict.value and results.verdict.value.messages)
    assert results.verdict.value.messages[0].id.startswith("VUID-")
    until(qtbot, lambda: view.pages.currentWidget() is view.message)  # the verdict may come first
    assert window.presenter.frames == frames and view.pages.currentWidget() is view.message
    cost = window.panel("answers").cost
    assert window.presenter.timing.bursts == bursts and not window.lab.actions["pin"].isEnabled()
    assert cost.heading.state.text() == "Not timed" and "invalid path" in cost.detail.text()
    press(window, "Ctrl+Z")
    until_presented(qtbot, window)

    window.lab.controls.hold("a measurement")
    until(qtbot, lambda: not window.presenter.lane.busy and not window.checker.lane.busy)
    frames, requests = window.presenter.frames, window.checker.requests
    show(qtbot, window, "stage_miss")
    assert (window.presenter.frames, window.checker.requests) == (frames, requests)
    window.lab.controls.release("a measurement")
    until(qtbot, lambda: results.verdict.value and window.presenter.frames > frames)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_lab_recovers_from_the_loss_of_both_workers(live_window, qtbot, blow):
    window, results = live_window, live_window.lab.results
    until(qtbot, lambda: results.hashes.value and results.live.value)
    lanes = (window.checker.lane, window.presenter.lane)
    lost = [lane.pid for lane in lanes]
    for pid in lost:
        os.kill(pid, blow)
    show(qtbot, window, "stage_miss")
    if blow == signal.SIGSTOP:  # a stopped worker is given up as soon as its answer is stale
        until(qtbot, lambda: all(lane.working for lane in lanes))
        click_step(window, 3)
        press(window, "Del")
    else:
        until(qtbot, lambda: "crashed" in window.status.notice.text())
    until(qtbot, lambda: results.verdict.value)
    assert [message.resource for message in results.verdict.value.messages] == ["a"]
    until_presented(qtbot, window)
    assert not any(map(psutil.pid_exists, lost))
    pids = [lane.pid for lane in lanes]
    window.shut_down()
    assert not any(map(psutil.pid_exists, pids))


def test_a_software_device_leaves_the_cores_to_the_window(live_window, qtbot):
    window, results, own = live_window, live_window.lab.results, os.nice(0)
    until(qtbot, lambda: results.hashes.value and results.live.value)
    workers = [psutil.Process(lane.pid) for lane in (window.checker.lane, window.presenter.lane)]
    found = {os.getpriority(os.PRIO_PROCESS, thread.id) for each in workers for thread in each.threads()}
    assert found == {min(own + 10, 19) if results.machine.device.software else own}
    assert os.nice(0) == own
