"""The baseline, the Cost answer and the graphs."""

from statistics import median

from PySide6.QtTest import QTest

from barrierlab.gui.widgets.theme import Tone
from barrierlab.measure.results import Time
from barrierlab.path.model import Path
from barrierlab.runtime.worker.client import Worker
from barrierlab.spec.tables import Access
from tests.gui.driving import LEFT, analyzed, click_step, press, show, tick, until
from tests.measure.made_up import fills
from tests.measure.test_turns import INVALID
from tests.support import preset


def state(window):
    return window.panel("answers").cost.heading.state


def test_the_baseline_is_a_presets_own_or_the_path_as_opened_until_one_is_pinned(window, qtbot):
    lab, baseline, timing = window.lab, window.lab.results.baseline, window.panel("timing")
    show(qtbot, window, "conservative")
    assert (baseline.path, baseline.name) == (preset("ok"), "ok")
    show(qtbot, window, preset("conservative"))  # as from a file of the user's
    click_step(window, 4)
    press(window, "Del")
    assert baseline.path is lab.document.opened and baseline.name == "untitled as opened"

    edited = lab.path
    assert analyzed(qtbot, window).faults and not baseline.faulty
    QTest.mouseClick(window.panel("answers").cost.pin, LEFT)
    show(qtbot, window, "batched")
    assert baseline.path is edited and baseline.faulty
    until(qtbot, lambda: timing.unpin.isVisible() and "pinned untitled" in timing.note.text())
    QTest.mouseClick(timing.unpin, LEFT)
    assert (baseline.path, baseline.faulty) == (preset("ok"), False)


def test_a_new_path_has_no_baseline_until_it_is_saved(window, tmp_path):
    lab, baseline = window.lab, window.lab.results.baseline
    lab.document.replace(Path())
    lab.edit("Build", lambda _: fills(64))
    assert baseline.path is None
    lab.save_to(tmp_path / "mine.toml")
    assert baseline.path is lab.path and baseline.name == "mine.toml as saved"


def test_the_cost_follows_edits_and_pins_and_is_never_stale(live_window, qtbot):
    window, lab, results = live_window, live_window.lab, live_window.lab.results
    timing, history = window.panel("timing"), live_window.lab.results.history
    show(qtbot, window, fills(64))
    until(qtbot, lambda: results.live.value and state(window).text().startswith("Paused"))
    assert window.presenter.timing.bursts == 0
    press(window, "F5")
    until(qtbot, lambda: history.count)
    lab.edit("Grow <a>", lambda path: path.but(buffers=fills(1 << 23).buffers))
    until(qtbot, lambda: state(window).text().startswith("GPU +"))
    assert state(window).text().endswith("% against untitled as opened") and state(window).tone == Tone.WARN
    until(qtbot, lambda: timing.verdicts[Time.GPU].text() == state(window).text())
    assert all("nothing about GPUs" in at.text() for at in (timing.note, window.panel("answers").cost.detail))

    press(window, "F5")
    until(qtbot, lambda: not window.presenter.lane.busy)
    bursts, points, graph = window.presenter.timing.bursts, history.count, timing.graphs[Time.GPU]
    timing.refresh()
    assert median(graph.own.yData) > median(graph.baseline.yData) > 0  # one point can be an outlier
    assert len(graph.baseline.yData) == points
    assert graph.labels[0].toPlainText().strip("◂▸ ") == "Grow <a>" and state(window).text().startswith(
        "GPU +"
    )
    QTest.mouseClick(timing.pin, LEFT)
    assert results.cost.value is None and "%" not in timing.verdicts[Time.GPU].text()
    press(window, "Ctrl+Z")
    frames = window.presenter.frames
    until(qtbot, lambda: results.live.value and results.hashes.value and not window.presenter.lane.busy)
    press(window, "F6")
    until(qtbot, lambda: window.presenter.frames >= frames + 2 and not window.presenter.lane.busy)
    assert (window.presenter.timing.bursts, history.count) == (bursts, points)
    assert state(window).text().startswith("Paused") and timing.times[Time.GPU].text() == ""
    assert list(history.marks)[-1] == (points, "Undo Grow <a>", 2)

    press(window, "F5")
    until(qtbot, lambda: state(window).text().startswith("GPU −"))
    assert state(window).text().endswith("against pinned untitled")
    lab.edit("Grow again", lambda path: path.but(buffers=fills(128).buffers))
    assert results.cost.value is None and "%" not in timing.verdicts[Time.GPU].text()


def test_timing_keeps_the_campaigns_extent_and_the_view_makes_no_mark(live_window, qtbot, monkeypatch):
    window, results = live_window, live_window.lab.results
    loaded, load = [], Worker.load_timed
    monkeypatch.setattr(Worker, "load_timed", lambda *given: (loaded.append(given[1]), load(*given)))
    show(qtbot, window, "conservative")
    press(window, "F5")
    until(qtbot, lambda: results.history.count)
    before = results.live.value.extent
    window.resize(1300, 700)
    until(qtbot, lambda: results.live.value and results.live.value.extent != before)
    window.lab.actions["read-back"].trigger()
    points = results.history.count
    until(qtbot, lambda: results.live.value and results.live.value.picture and results.history.count > points)
    assert not results.history.marks and loaded == [preset("conservative"), preset("ok")]
    assert results.live.value.picture.width <= window.lab.controls.target.extent[0] < 960

    click_step(window, 4)
    tick(window.panel("step").grids.accesses, 1, Access.SHADER_READ)
    assert [mark.label for mark in results.history.marks] == [window.lab.document.undo_text]


def test_a_mended_path_is_timed_without_its_invalid_baseline(live_window, qtbot):
    window, cost = live_window, live_window.panel("answers").cost
    show(qtbot, window, INVALID)
    press(window, "F5")
    until(qtbot, lambda: state(window).text() == "Not timed")
    assert window.presenter.timing.bursts == 0
    window.lab.edit("Mend", lambda _: fills(64))
    until(qtbot, lambda: state(window).text() == "Not compared")
    assert "untitled as opened, is not run. An invalid path" in cost.detail.text()
    assert window.lab.results.history.points[-1][Time.GPU].baseline is None
