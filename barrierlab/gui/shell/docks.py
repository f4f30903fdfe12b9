"""The docks of the main window: their first arrangement, and the one that the user left."""

from collections.abc import Sequence

from PySide6.QtCore import QByteArray, QObject, Qt, QTimer, Signal
from PySide6.QtWidgets import QDockWidget, QMainWindow, QTabWidget, QVBoxLayout, QWidget

from barrierlab.gui.panels.panel import Area, Dock, Panel
from barrierlab.gui.shell.bars import StripBar
from barrierlab.gui.shell.cover import Cover
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone, small_font

_ACROSS, _DOWN = Qt.Orientation.Horizontal, Qt.Orientation.Vertical
_LAYOUT_VERSION = 3
# Each area in turn is split off an earlier one.
_SPLITS: tuple[tuple[Area, Area, Qt.Orientation], ...] = (
    ("stream", "library", _ACROSS),
    ("view", "stream", _ACROSS),
    ("about", "library", _DOWN),
    ("answers", "view", _DOWN),
    ("bottom", "stream", _DOWN),
    ("editor", "stream", _ACROSS),
)
_WIDTHS: dict[Area, float] = {
    "library": 0.145,
    "stream": 0.25,
    "editor": 0.37,
    "bottom": 0.62,
    "view": 0.235,
}
_HEIGHTS: dict[Area, float] = {
    "library": 0.55,
    "about": 0.45,
    "stream": 0.69,
    "editor": 0.69,
    "bottom": 0.31,
    "view": 0.33,
    "answers": 0.67,
}
_LOW_BOTTOM, _TALL_BOTTOM = 0.25, 0.55  # of the window's height


def _takes_focus(widget: QWidget) -> bool:
    return widget.isVisible() and widget.isEnabled() and bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus)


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
        self.slim_title = PlainLabel(dock.title, Tone.MUTED)
        self.slim_title.setFont(small_font(bold=True))
        self.slim_title.setContentsMargins(6, 4, 4, 2)
        self.no_title = QWidget()
        QVBoxLayout(self.no_title).setContentsMargins(0, 0, 0, 0)
        self.visibilityChanged.connect(self._seen)

    def set_title_bar(self, bar: QWidget | None) -> None:
        """None gives Qt's own, with its buttons."""
        if bar is not self.titleBarWidget():
            self.setTitleBarWidget(bar)  # type: ignore[arg-type]
            for own in (self.slim_title, self.no_title):
                own.setVisible(own is bar)

    def panel(self) -> QWidget:
        if self._panel is None:
            self._panel = self.dock.build(self._lab)
            cover = Cover(self._panel, self._lab.document, self.dock.is_covered)
            self._layout.addWidget(self._panel)
            self._layout.addWidget(cover)
            cover.follow()
        return self._panel

    def _seen(self, seen: bool) -> None:
        if self._lab.jobs.closed:
            return
        panel = self.panel() if seen else self._panel
        if isinstance(panel, Panel):
            panel.set_uncovered(seen)


class Docks(QObject):
    arranged = Signal()  # every dock is shown, and in its first place

    def __init__(self, window: QMainWindow, lab: Lab, docks: Sequence[Dock]) -> None:
        super().__init__(window)
        self._window = window
        self._lab = lab
        self.widgets = {dock.key: _DockWidget(window, lab, dock) for dock in docks}
        window.setDockNestingEnabled(True)
        window.setAnimated(False)
        window.setTabPosition(Qt.DockWidgetArea.AllDockWidgetAreas, QTabWidget.TabPosition.North)
        self.arranging = False
        self._retitle_soon = QTimer(window, singleShot=True, interval=0)
        self._retitle_soon.timeout.connect(self._retitle)
        for widget in self.widgets.values():
            for signal in (widget.dockLocationChanged, widget.topLevelChanged, widget.visibilityChanged):
                signal.connect(lambda: self._retitle_soon.start())
        lab.reveal_requested.connect(self.reveal)

    def set_arranging(self, arranging: bool) -> None:
        self.arranging = arranging
        self._retitle()

    def _retitle(self) -> None:
        """A tab names its dock already, so the title bar is there only while panels are being arranged."""
        for widget in self.widgets.values():
            tabbed = any(not other.isHidden() for other in self._window.tabifiedDockWidgets(widget))
            plain = self.arranging or widget.isFloating()
            named = tabbed or widget.dock.has_headings
            widget.set_title_bar(None if plain else widget.no_title if named else widget.slim_title)

    def reveal(self, key: str, focus: bool = False) -> QWidget:
        widget = self.widgets[key]
        widget.show()
        widget.raise_()
        panel = widget.panel()
        if focus:
            widget.activateWindow()
            inside = (w for w in panel.findChildren(QWidget) if _takes_focus(w))
            own = panel.focusProxy() or panel.focusPolicy() != Qt.FocusPolicy.NoFocus
            (panel if own else next(inside, panel)).setFocus(Qt.FocusReason.ShortcutFocusReason)
        return panel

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
        self._retitle()
        for shares, whole, direction in (
            (_WIDTHS, window.width(), _ACROSS),
            (_HEIGHTS, window.height(), _DOWN),
        ):
            areas = [area for area in shares if area in fronts]
            window.resizeDocks([fronts[a] for a in areas], [int(shares[a] * whole) for a in areas], direction)
        self.arranged.emit()

    def toggle_bottom_height(self) -> None:
        window = self._window
        docked = (w for w in self.widgets.values() if w.dock.area == "bottom" and not w.isFloating())
        for widget in (w for w in docked if not w.visibleRegion().isEmpty()):
            tall = widget.height() < (_LOW_BOTTOM + _TALL_BOTTOM) / 2 * window.height()
            share = _TALL_BOTTOM if tall else _LOW_BOTTOM
            height = int(share * window.height())
            above = next(w for w in self.widgets.values() if w.dock.area == "stream")
            window.resizeDocks([widget, above], [height, above.height() + widget.height() - height], _DOWN)

    def state(self) -> QByteArray:
        return self._window.saveState(_LAYOUT_VERSION)

    def restore(self, state: object) -> None:
        """The strips stay as they are: Qt's state holds whether each was shown."""
        if isinstance(state, QByteArray):
            self._window.restoreState(state, _LAYOUT_VERSION)
            for strip in self._window.findChildren(StripBar):
                strip.follow()
            self._retitle()
