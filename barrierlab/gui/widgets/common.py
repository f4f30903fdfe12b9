"""Pieces that several panels are built from."""

from collections.abc import Callable, Iterable

from PySide6.QtCore import QEvent, QObject, Qt, QTimer
from PySide6.QtWidgets import QComboBox, QHBoxLayout, QMenu, QScrollArea, QToolButton, QVBoxLayout, QWidget

from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.theme import Tone, small_font


class Combo(QComboBox):
    """It asks for the width of so many `characters`, or else of its items, and can shrink far below that."""

    def __init__(self, name: str, characters: int = 0) -> None:
        super().__init__()
        policy = QComboBox.SizeAdjustPolicy
        self.setAccessibleName(name)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(
            policy.AdjustToMinimumContentsLengthWithIcon if characters else policy.AdjustToContents
        )
        self.setMinimumContentsLength(characters)
        self.setMinimumWidth(48)
        self.setMaxVisibleItems(24)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(min(self.view().sizeHintForColumn(0) + 24, 600))
        super().showPopup()

    def wheelEvent(self, event: QEvent) -> None:
        """Scrolling a form must not edit it."""
        event.ignore()


def with_menu(button: QToolButton, menu: QMenu) -> QToolButton:
    button.setMenu(menu)
    button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    return button


def add_button(text: str, tip: str, choices: Iterable[tuple[str, Callable[[], object]]]) -> QToolButton:
    """A plus that opens a menu."""
    button = tool_button("plus", tip, lambda: None, text)
    menu = QMenu(button)
    for title, callback in choices:
        menu.addAction(title, callback)
    return with_menu(button, menu)


class _FontWatcher(QObject):
    def __init__(self, widget: QWidget, callback: Callable[[], object]) -> None:
        super().__init__(widget)
        self._soon = QTimer(self, singleShot=True, interval=0)  # size hints are stale until the event is over
        self._soon.timeout.connect(callback)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FontChange:
            self._soon.start()
        return False


def on_font_change(widget: QWidget, callback: Callable[[], object]) -> None:
    """For sizes that come from the font. Calls back now, and whenever the text is zoomed."""
    widget.installEventFilter(_FontWatcher(widget, callback))
    callback()


def bar_caption() -> PlainLabel:
    """The text at the end of a row of controls. It keeps room for a second line."""
    label = PlainLabel(tone=Tone.MUTED, wrap=True, verbatim=True)
    label.setFont(small_font())
    on_font_change(label, lambda: label.setMinimumHeight(2 * label.fontMetrics().height()))
    return label


def scrolled(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setFrameShape(QScrollArea.Shape.NoFrame)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setWidget(widget)
    return area


def lay_out_with_bar(panel: QWidget, bar: Iterable[QWidget], *body: QWidget) -> None:
    """A row of controls over a body. The last widget of each takes the room that is left."""
    row, column = QHBoxLayout(), QVBoxLayout(panel)
    row.setContentsMargins(4, 2, 4, 2)
    row.setSpacing(6)
    column.setContentsMargins(0, 0, 0, 0)
    column.setSpacing(0)
    column.addLayout(row)
    for layout, widgets in ((row, bar), (column, body)):
        for widget in widgets:
            layout.addWidget(widget)
        layout.setStretch(layout.count() - 1, 1)
