"""Works the window as a user does, with the mouse and the keys."""

from PySide6.QtCore import QPoint, Qt, QTimer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractItemView, QApplication, QFileDialog, QLineEdit, QMessageBox

from tests.support import preset

LEFT = Qt.MouseButton.LeftButton
PATIENCE_MS = 90_000


def until(qtbot, condition):
    qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)


def analyzed(qtbot, window):
    """The report with its waste, once the analysis and the panels have caught up with the last edit."""
    notes = window.lab.results.annotations
    until(qtbot, lambda: not window.lab.jobs.running and notes.value and notes.value.has_safe_arcs)
    QApplication.processEvents()
    return notes.value.report


def show(qtbot, window, path):
    """Opens a path, or a preset by its name, without asking about unsaved work."""
    name = path if isinstance(path, str) else None
    window.lab.document.replace(preset(name) if name else path, preset=name)
    return analyzed(qtbot, window)


def press(window, keys):
    window.windowHandle().requestActivate()
    QTest.keySequence(window.focusWidget() or window, QKeySequence(keys))
    QApplication.processEvents()


def step_point(window, number):
    view = window.panel("stream").view
    area = view.row_rect(view.state.rows.index_of(window.lab.path.steps[number - 1].id))
    return QPoint(area.center().x(), area.top() + 9)


def click_step(window, number, modifier=Qt.KeyboardModifier.NoModifier):
    view = window.panel("stream").view
    view.setFocus()
    QTest.mouseClick(view.viewport(), LEFT, modifier, step_point(window, number))
    QApplication.processEvents()


def find_row(grid, member):
    """Types the name of a row that is out of sight."""
    if member not in grid.rows:
        grid.setFocus()
        QTest.keyClick(grid, Qt.Key.Key_Escape)
        QTest.keyClicks(grid, member.name.lower())


def tick(grid, column, member):
    find_row(grid, member)
    point = grid.box_center(column, member)
    scroller = grid.window().panel("step").scroller
    scroller.ensureVisible(0, grid.mapTo(scroller.widget(), point).y(), 0, 30)
    QTest.mouseClick(grid, LEFT, pos=point)


def answer_next_question(button_text, asked=None):
    """Clicks a button of the next modal message box, and adds its text to `asked`."""

    def answer():
        box = QApplication.activeModalWidget()
        if not isinstance(box, QMessageBox):
            QTimer.singleShot(10, answer)
            return
        if asked is not None:
            asked.append(box.text())
        next(button for button in box.buttons() if button.text().replace("&", "") == button_text).click()

    QTimer.singleShot(0, answer)


def choose_next_file(file, then=lambda: None):
    """Types a name into the next file dialog and confirms it."""

    def choose():
        dialog = QApplication.activeModalWidget()
        if not isinstance(dialog, QFileDialog):
            QTimer.singleShot(10, choose)
            return
        dialog.setDirectory(str(file.parent))
        for view in dialog.findChildren(QAbstractItemView):
            view.clearSelection()  # Qt would prefer the suggested file to the typed name
        dialog.findChild(QLineEdit, "fileNameEdit").setText(file.name)
        then()
        dialog.accept()

    QTimer.singleShot(0, choose)


def shown_error(window):
    """The text of the error dialog that is open, which is then closed."""
    (box,) = (box for box in window.findChildren(QMessageBox) if box.isVisible())
    text = box.text()
    box.accept()
    return text


def ops_of(window):
    return [step.op for step in window.lab.path.steps]
