"""The docks of the main window: their first arrangement, and the one that the user left."""

from collections.abc import Sequence

from PySide6.QtCore import QByteArray, Qt
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QVBoxLayout, QWidget

from barrierlab.gui.lab import Lab
from barrierlab.gui.panel import Area, Dock, Panel

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_LAYOUT_VERSION = 1
# Each area in turn is split off an earlier one.
_SPLITS: tuple[tuple[Area, Area, Qt.Orientation], ...] = (
    ("stream", "library", _ACROSS),
    ("view", "stream", _ACROSS),
    ("about", "library", _DOWN),
    ("answers", "view", _DOWN),
    ("bottom", "stream", _DOWN),
    ("editor", "stream", _ACROSS),
)
_WIDTHS: dict[Area, float] = {"library": 0.15, "stream": 0.25, "editor": 0.35, "bottom": 0.6, "view": 0.25}
_HEIGHTS: dict[Area, float] = {
    "library": 0.55,
    "about": 0.45,
    "stream": 0.72,
    "editor": 0.72,
    "bottom": 0.28,
    "view": 0.33,
    "answers": 0.67,
}


class _DockWidget(QDockWidget):
    def __init__(self, window: QMainWindow, lab: Lab, dock: Dock) -> None:
        super().__init__(dock.title, window)
        self.setObjectName(dock.key)
        self.dock = dock
        self._lab = lab
        self._panel: QWidget | None = None
        holder = QWidget()
        self._layout = QVBoxLayout(holder)
        self._layout.setContentsMargins(0, 0, 0, 0)
        holder.setMinimumSize(120, 60)
        self.setWidget(holder)
        self.visibilityChanged.connect(self._seen)

    def panel(self) -> QWidget:
        if self._panel is None:
            self._panel = self.dock.build(self._lab)
            self._layout.addWidget(self._panel)
            self._panel.show()
        return self._panel

    def _seen(self, seen: bool) -> None:
        if self._lab.jobs.closed:
            return
        panel = self.panel() if seen else self._panel
        if isinstance(panel, Panel):
            panel.set_uncovered(seen)


class Docks:
    def __init__(self, window: QMainWindow, lab: Lab, docks: Sequence[Dock]) -> None:
        self._window = window
        self._lab = lab
        self.widgets = {dock.key: _DockWidget(window, lab, dock) for dock in docks}
        window.setDockNestingEnabled(True)
        window.setAnimated(False)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        lab.reveal_requested.connect(self.reveal)

    def reveal(self, key: str) -> QWidget:
        widget = self.widgets[key]
        widget.show()
        widget.raise_()
        return widget.panel()

    def arrange(self) -> None:
        window, side = self._window, Qt.DockWidgetArea.LeftDockWidgetArea
        fronts: dict[Area, _DockWidget] = {}
        for widget in self.widgets.values():
            widget.setFloating(False)
            window.removeDockWidget(widget)
            fronts.setdefault(widget.dock.area, widget)
        placed: set[Area] = set()
        for area, beside, direction in (("library", "library", _ACROSS), *_SPLITS):
            if area in fronts:
                window.addDockWidget(side, fronts[area], _ACROSS)
                if beside in placed:
                    window.splitDockWidget(fronts[beside], fronts[area], direction)
                fronts[area].show()
                placed.add(area)
        for widget in self.widgets.values():
            if widget is not fronts[widget.dock.area]:
                window.tabifyDockWidget(fronts[widget.dock.area], widget)
                widget.show()
        for widget in fronts.values():
            widget.raise_()
        for shares, whole, direction in (
            (_WIDTHS, window.width(), _ACROSS),
            (_HEIGHTS, window.height(), _DOWN),
        ):
            areas = [area for area in shares if area in fronts]
            window.resizeDocks([fronts[a] for a in areas], [int(shares[a] * whole) for a in areas], direction)

    def restore(self) -> None:
        state = self._lab.settings.value("layout")
        if isinstance(state, QByteArray):
            self._window.restoreState(state, _LAYOUT_VERSION)

    def store(self) -> None:
        self._lab.settings.setValue("layout", self._window.saveState(_LAYOUT_VERSION))
