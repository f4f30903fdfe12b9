"""Works the window with mouse and keys."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog, QLineEdit

from tests.gui import driving
from tests.gui.driving import LEFT


def until(qtbot, condition):
    """Waits for the condition, and returns its value."""
    driving.until(qtbot, condition)
    return condition()


def settle():
    """Lets panels catch up: a refresh may ask for another."""
    for _ in range(4):
        QApplication.processEvents()


def click(widget, at=None):
    assert widget.isVisible() and widget.isEnabled()
    QTest.mouseClick(widget, LEFT, pos=at or widget.rect().center())
    settle()


def press(widget, keys):
    QTest.keySequence(widget, keys)
    settle()


def type_in(box, text, then="Return"):
    box.setFocus()
    QTest.keySequence(box, "Ctrl+A")
    QTest.keyClicks(box, text)
    if then:
        press(box, then)


def choose(combo, text):
    """Opens the list, and walks to the item."""
    row = combo.findText(text)
    assert row >= 0, [combo.itemText(n) for n in range(combo.count())]
    press(combo, "F4")
    view = combo.view()
    QTest.keyClick(view, Qt.Key.Key_Home)
    for _ in range(combo.count()):
        if view.currentIndex().row() != row:
            QTest.keyClick(view, Qt.Key.Key_Down)
    QTest.keyClick(view, Qt.Key.Key_Return)
    settle()


def pick(button, text):
    """A button's menu runs its own event loop, so the item is clicked from inside that."""
    menu = button.menu()
    action = next(action for action in menu.actions() if action.text().replace("&", "") == text)
    QTimer.singleShot(0, lambda: QTest.mouseClick(menu, LEFT, pos=menu.actionGeometry(action).center()))
    QTest.mouseClick(button, LEFT)
    settle()


def dialog(qtbot, window, kind):
    return until(qtbot, lambda: next((each for each in window.findChildren(kind) if each.isVisible()), None))


def activate(qtbot, window):
    """With no window manager, nothing else gives the focus back after a dialog."""
    window.activateWindow()
    until(qtbot, window.isActiveWindow)


def show(window, key):
    panel = window.panel(key)
    settle()
    return panel


def select(window, number):
    window.lab.selection.select_steps([window.lab.path.steps[number - 1].id])
    settle()


def faults(qtbot, window):
    report = until(qtbot, lambda: window.lab.results.report.value)
    return [(str(finding.kind), finding.resource) for finding in report.faults]


def answer_file_dialog(file):
    """Puts a name into the next file dialog. One that stays open is cancelled, so that no test hangs."""

    def answer():
        chooser = QApplication.activeModalWidget()
        if not isinstance(chooser, QFileDialog):
            QTimer.singleShot(10, answer)
            return
        box = chooser.findChild(QLineEdit, "fileNameEdit")
        box.selectAll()
        # Pasted: key by key, a dialog that lacks the focus selects each folder on the way.
        QApplication.clipboard().setText(str(file))
        QTest.keyClick(box, Qt.Key.Key_V, Qt.KeyboardModifier.ControlModifier)
        QTest.keyClick(box, Qt.Key.Key_Return)
        if chooser.isVisible():
            chooser.reject()

    QTimer.singleShot(0, answer)
