"""The toolbar rows above the docks, which also hold banners."""

from PySide6.QtCore import QEvent, QObject, QRect, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolBar, QVBoxLayout, QWidget

from barrierlab.gui.widgets.theme import Tone, color, zoomed


class FlatBar(QToolBar):
    """Fusion would draw it with bright edges, whatever the palette."""

    def __init__(self, name: str) -> None:
        super().__init__(movable=False)
        zoomed(self).setObjectName(name)
        self.toggleViewAction().setVisible(False)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(QRect(0, self.height() - 1, self.width(), 1), color(Tone.LINE))


class _Holder(QWidget):
    """A toolbar shows and hides its own children as it sees fit, and knows nothing of wrapped text."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self._column = QVBoxLayout(self)
        self._column.setContentsMargins(0, 0, 0, 0)
        self._column.addWidget(widget)

    def event(self, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.Resize, QEvent.Type.LayoutRequest):
            height = self._column.heightForWidth(self.width())
            if height > 0:
                self.setFixedHeight(height)
        return super().event(event)


class StripBar(FlatBar):
    """It is there for as long as its widget is not hidden."""

    def __init__(self, widget: QWidget) -> None:
        super().__init__(f"strip {type(widget).__name__}")
        self._hidden = (
            widget.testAttribute(Qt.WidgetAttribute.WA_WState_ExplicitShowHide) and widget.isHidden()
        )
        self.addWidget(_Holder(widget))
        widget.installEventFilter(self)
        self.follow()

    def follow(self) -> None:
        self.setVisible(not self._hidden)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.ShowToParent, QEvent.Type.HideToParent):
            self._hidden = event.type() == QEvent.Type.HideToParent
            self.follow()
        return False
