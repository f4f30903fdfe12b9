"""Makes the window's named actions."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QActionGroup, QKeySequence, QShortcut
from PySide6.QtWidgets import QMenu, QWidget

from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import menu_text, tooltip
from barrierlab.gui.widgets.theme import icon


def make_action(
    lab: Lab,
    name: str,
    text: str,
    callback: Callable[[], object],
    keys: str = "",
    picture: str = "",
    tip: str = "",
) -> QAction:
    """`keys` holds shortcuts with spaces between them. The action is kept in `lab.actions`."""
    action = lab.actions[name] = QAction(text, lab.window)
    action.setShortcuts([QKeySequence(key) for key in keys.split()])
    if picture:
        action.setIcon(icon(picture))
    shortcut = f" ({action.shortcut().toString(QKeySequence.SequenceFormat.NativeText)})" if keys else ""
    action.setToolTip(tooltip(f"{tip or action.iconText()}{shortcut}"))
    action.triggered.connect(lambda: callback())
    return action


def add_key(widget: QWidget, keys: str, callback: Callable[[], object], meaning: str = "") -> None:
    """A shortcut that works while the focus is in `widget`. Help lists it with its `meaning`.

    PySide6 ignores a context that is given to the constructor together with a callable.
    """
    shortcut = QShortcut(QKeySequence(keys), widget, callback)
    shortcut.setContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
    shortcut.setWhatsThis(meaning)


def add_named(menu: QMenu, lab: Lab, names: str) -> None:
    """A dash among the names is a separator."""
    for name in names.split():
        if name == "-":
            menu.addSeparator()
        else:
            menu.addAction(lab.actions[name])


def add_choices(menu: QMenu, choices: Callable[[], Sequence[tuple[str, bool, Callable[[], object]]]]) -> None:
    """Fills the menu whenever it opens. A choice is its text, whether it is current, and its callback."""
    group = QActionGroup(menu)

    def fill() -> None:
        menu.clear()
        for text, current, callback in choices():
            action = menu.addAction(menu_text(text), callback)
            action.setCheckable(True)
            action.setChecked(current)
            group.addAction(action)

    menu.aboutToShow.connect(fill)
