"""Building a frame in the window: templates, maintained barriers, copy and paste."""

from itertools import pairwise

import numpy as np
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QLineEdit, QTabBar

from barrierlab.path import edits
from barrierlab.path.model import Exercise, Path
from barrierlab.path.parts import Entry
from barrierlab.path.reader import load
from barrierlab.path.steps import is_maintained
from barrierlab.spec.tables import Access
from tests.gui.driving import LEFT, analyzed, click_step, ops_of, press, show, until
from tests.panels.driving import pick, settle


class Counter(QObject):
    """Counts the presses of buttons and keys. One that is passed on to a parent counts once."""

    def __init__(self):
        super().__init__()
        self.count, self._down = 0, False

    def eventFilter(self, watched, event):
        if event.type() in (QEvent.Type.MouseButtonPress, QEvent.Type.KeyPress, QEvent.Type.Shortcut):
            self.count, self._down = self.count + (not self._down), True
        elif event.type() in (QEvent.Type.MouseButtonRelease, QEvent.Type.KeyRelease):
            self._down = False
        return False


def settled(qtbot, window):
    until(qtbot, lambda: not window.lab.jobs.running and not window.lab.document.is_incomplete)
    return analyzed(qtbot, window)


def build(qtbot, window, *passes):
    show(qtbot, window, Path())
    for name in passes:
        pick(window.panel("stream").add_pass, name)
    return settled(qtbot, window)


def labels(window):
    return list(dict.fromkeys(step.label for step in window.lab.path.steps))


def test_a_deferred_frame_takes_a_few_clicks(live_window, qtbot, checker):
    window, counter = live_window, Counter()
    show(qtbot, window, Path())
    QApplication.instance().installEventFilter(counter)
    for name in ("G-buffer", "Light culling", "Lighting", "Bloom", "Present"):
        pick(window.panel("stream").add_pass, name)
    bars = (bar for bar in window.findChildren(QTabBar) if bar.isVisible())
    bar, tab = next((bar, n) for bar in bars for n in range(bar.count()) if bar.tabText(n) == "Path")
    QTest.mouseClick(bar, LEFT, pos=bar.tabRect(tab).center())
    settle()
    boxes = window.panel("path").findChildren(QLineEdit)
    box = next(box for box in boxes if box.accessibleName() == "Frames in flight")
    QTest.mouseClick(box, LEFT)
    for key in (Qt.Key.Key_End, Qt.Key.Key_Backspace, Qt.Key.Key_2, Qt.Key.Key_Return):
        QTest.keyClick(box, key)
    QApplication.instance().removeEventFilter(counter)
    assert 16 <= counter.count <= 25

    assert settled(qtbot, window).findings == ()
    path = window.lab.path
    assert labels(window) == ["G-buffer", "Light culling", "Lighting", "Bloom", "Present"]
    assert (path.frames_in_flight, ops_of(window)[-1]) == (2, "present")
    assert ("barrier", "barrier") not in pairwise(ops_of(window))
    assert checker.validate(path, 4).messages == ()

    window.lab.controls.set_read_back(True)
    window.lab.controls.frame_requested.emit()
    live = window.lab.results.live
    until(qtbot, lambda: live.value and live.value.picture)
    picture = live.value.picture
    pixels = np.frombuffer(picture.rgba, np.uint8).reshape(picture.height, picture.width, 4)[..., :3]
    colors = len(np.unique(pixels.reshape(-1, 3) // 32, axis=0))
    roughness = np.abs(np.diff(pixels.astype(int), axis=1)).mean()
    assert colors > 40 and roughness < 8  # a flat picture has a few colours, and static a roughness of 85


def test_the_keys_of_the_pass_menu_differ_from_each_other_and_from_the_key_that_opens_it(window):
    keys = [
        QKeySequence.mnemonic(a.text()).toString() for a in window.panel("stream").add_pass.menu().actions()
    ]
    assert len({*keys, "Alt+P", ""}) == len(keys) + 2


def test_barriers_come_and_go_in_the_undo_step_of_their_work(window, qtbot):
    build(qtbot, window, "Forward")
    first = window.lab.path
    pick(window.panel("stream").add_pass, "Bloom")
    assert settled(qtbot, window).findings == ()
    second = window.lab.path
    press(window, "Ctrl+Z")
    assert window.lab.path is first
    press(window, "Ctrl+Y")
    assert window.lab.path is second


def test_undo_to_an_edit_that_was_overtaken_gets_its_barriers(window, qtbot):
    show(qtbot, window, Path())
    actions = window.panel("stream").add_pass.menu().actions()
    actions[0].trigger()
    actions[3].trigger()
    settled(qtbot, window)
    press(window, "Ctrl+Z")
    assert settled(qtbot, window).findings == () and labels(window) == ["G-buffer"]
    assert window.lab.document.redo_text == "Add pass Lighting"


def test_an_edited_barrier_is_the_users_after_saving_too(window, qtbot, tmp_path):
    build(qtbot, window, "Forward", "Full-screen")
    lab = window.lab
    call = lab.path.steps[4]
    index = next(n for n, entry in enumerate(call.barriers) if entry.src_access)
    lab.edit("Untick", lambda p: edits.set_value(p, call.id, ("barriers", index, "src_access"), Access.NONE))
    assert settled(qtbot, window).faults
    assert lab.save_to(tmp_path / "mine.toml")
    show(qtbot, window, load(tmp_path / "mine.toml"))
    assert [is_maintained(step) for step in lab.path.steps if step.op == "barrier"] == [True, False]
    mine = lab.path.steps[4]
    pick(window.panel("stream").add_pass, "Present")
    assert not settled(qtbot, window).faults
    assert lab.path.step(mine.id) is mine


def test_a_pass_moves_past_a_whole_pass_and_its_barriers_follow(window, qtbot):
    build(qtbot, window, "G-buffer", "Shadow map", "Lighting")
    window.lab.selection.select_steps(s.id for s in window.lab.path.steps if s.label == "Shadow map")
    window.panel("stream").view.setFocus()
    for key, order in (("Alt+Up", ["Shadow map", "G-buffer"]), ("Alt+Down", ["G-buffer", "Shadow map"])):
        press(window, key)
        assert settled(qtbot, window).findings == ()
        assert labels(window) == [*order, "Lighting"]


def test_turned_off_or_in_an_exercise_no_barrier_is_added(window, qtbot):
    build(qtbot, window, "Forward")
    press(window, "Ctrl+K")
    pick(window.panel("stream").add_pass, "Full-screen")
    assert settled(qtbot, window).faults and ops_of(window).count("barrier") == 1
    press(window, "Ctrl+K")
    assert settled(qtbot, window).findings == ()
    window.lab.document.replace(Path(exercise=Exercise()))
    pick(window.panel("stream").add_pass, "Forward")
    assert not window.lab.document.is_incomplete and "barrier" not in ops_of(window)
    press(window, "Ctrl+B")
    assert window.lab.path.step(window.lab.selection.step).barriers == (Entry(),)


def test_no_verdict_is_given_on_work_that_waits_for_its_barriers(window, qtbot):
    show(qtbot, window, Path())
    report, faults = window.lab.results.report, []
    report.changed.connect(lambda: faults.extend(report.value.faults if report.value else ()))
    pick(window.panel("stream").add_pass, "Present")
    settled(qtbot, window)
    assert faults == []


def test_steps_are_copied_to_another_path_with_their_resources(window, qtbot):
    show(qtbot, window, "shadow_map")
    source = window.lab.path
    click_step(window, 1)
    press(window, "Ctrl+A")
    press(window, "Ctrl+C")
    show(qtbot, window, Path())
    press(window, "Ctrl+V")
    assert not settled(qtbot, window).faults
    assert ops_of(window) == [step.op for step in source.steps] and window.lab.path.images == source.images
    click_step(window, 1)
    press(window, "Ctrl+X")
    assert settled(qtbot, window).faults
    click_step(window, 4)
    press(window, "Ctrl+V")
    settled(qtbot, window)
    assert window.lab.path.steps[4].barriers == source.steps[0].barriers
