"""Shortcuts reach one thing each, wherever the panels are, and typing after Tab replaces a field's value."""

from collections import Counter

import pytest
from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QWidget

from tests.gui.driving import analyzed, click_step, ops_of, press, show, until


class Interceptor(QObject):
    """Swallows every key and shortcut, and notes the shortcuts that had several takers."""

    def __init__(self):
        super().__init__()
        self.taken, self.ambiguous = set(), set()

    def eventFilter(self, watched, event):
        if event.type() == QEvent.Type.Shortcut:
            (self.ambiguous if event.isAmbiguous() else self.taken).add(event.key().toString())
        return event.type() in (QEvent.Type.Shortcut, QEvent.Type.KeyPress, QEvent.Type.KeyRelease)


def contested_keys(window):
    """Only a key with two owners can be ambiguous."""
    keys = [key for each in window.findChildren(QShortcut) for key in each.keys()]  # noqa: SIM118
    keys += [key for each in window.findChildren(QAction) for key in each.shortcuts()]
    keys += [each.shortcut() for each in window.findChildren(QAbstractButton)]
    keys += [QKeySequence.mnemonic(each.text()) for each in window.menuBar().actions()]
    return [key for key, count in Counter(key.toString() for key in keys).items() if key and count > 1]


@pytest.mark.parametrize("arrangement", ["tabs", "side by side", "floating"])
def test_no_shortcut_is_ambiguous(window, qtbot, arrangement):
    show(qtbot, window, "stage_miss")
    press(window, "F1")
    for key, dock in window.docks.widgets.items():
        window.panel(key)
        if arrangement == "side by side":
            window.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
        dock.setFloating(arrangement == "floating" and key in ("resources", "step", "bytes"))
    analyzed(qtbot, window)
    keys, interceptor = contested_keys(window), Interceptor()
    for key, dock in window.docks.widgets.items():
        window.docks.reveal(key, focus=True)
        until(qtbot, lambda dock=dock: QApplication.activeWindow() is dock.window())
        stops = [w for w in dock.findChildren(QWidget) if w.focusPolicy() & Qt.FocusPolicy.TabFocus]
        for widget in {type(w): w for w in stops if w.isVisible() and w.isEnabled()}.values():
            widget.setFocus()
            QApplication.instance().installEventFilter(interceptor)
            for each in keys:
                QTest.keySequence(widget, QKeySequence(each))
            QApplication.instance().removeEventFilter(interceptor)
    assert interceptor.ambiguous == set() and "Del" in interceptor.taken


def test_delete_and_duplicate_work_after_resources_was_shown(window, qtbot):
    before = len(ops_of(window))
    press(window, "Ctrl+5")
    press(window, "Ctrl+2")
    click_step(window, 2)
    press(window, "Ctrl+D")
    assert len(ops_of(window)) == before + 1
    press(window, "Del")
    assert len(ops_of(window)) == before


@pytest.mark.parametrize("name", ["mine", None])
def test_typing_after_tab_replaces_a_number(window, name):
    panel = window.panel("resources")
    panel.add.menu().actions()[0].trigger()
    QTest.keyClicks(window.focusWidget(), name or "")
    press(window, "Tab")
    QTest.keyClicks(window.focusWidget(), "256")
    press(window, "Return")
    assert window.lab.path.buffers[name or "buffer"].size == 256


def test_a_refusal_goes_with_the_next_edit(window):
    panel = window.panel("resources")
    panel.refresh()
    panel.delete.click()
    assert "step 2" in panel.name.error.text()
    click_step(window, 2)
    press(window, "Del")
    assert panel.name.error.isHidden()
