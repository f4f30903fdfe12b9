"""Colours, fonts and icons, for light and dark."""

from enum import Enum
from functools import cache
from typing import TypeVar

import qtawesome
from PySide6.QtCore import QObject, QSize, Qt, Signal
from PySide6.QtGui import QColor, QFont, QFontDatabase, QGuiApplication, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QAbstractItemView, QApplication, QToolBar, QToolTip

from barrierlab.analysis.findings import Kind

W = TypeVar("W", bound=QAbstractButton | QAbstractItemView | QToolBar)

MODES = ("system", "light", "dark")

ZOOMS = (80, 90, 100, 110, 125, 150, 175, 200)  # of the text, in per cent


class Tone(Enum):
    """A meaning, with its colour on light and on dark. Always pair it with a word or a shape."""

    TEXT = "#1f2328", "#dfe3e8"
    MUTED = "#636c76", "#939ca7"
    BASE = "#ffffff", "#1b1e23"
    WINDOW = "#f1f2f4", "#25292f"
    LINE = "#d3d7dc", "#3b414a"
    SELECTED = "#d6e6fb", "#27405f"
    ACCENT = "#0b62c9", "#6cb0ff"
    GOOD = "#19743a", "#5fc77c"
    BAD = "#c4232f", "#ff7b72"
    WARN = "#8f5f00", "#e0b04a"
    SYNC = "#7446c9", "#bf9cf7"  # barriers, events and semaphores

    __hash__ = object.__hash__  # every stroke looks a tone up, and `Enum` hashes in Python


# Icons keep their colour once they are made, so these read on both backgrounds.
_ICON_COLORS = {
    Tone.ACCENT: "#3b87e0",
    Tone.GOOD: "#34a056",
    Tone.BAD: "#e5504b",
    Tone.WARN: "#c28b16",
    Tone.SYNC: "#986ee2",
}
_PLAIN_ICON = "#7b8591"
_ICON_SIDES = (16, 32, 64)


@cache
def is_dark() -> bool:
    """Cached, as every stroke asks. `Theme` clears the cache."""
    return QGuiApplication.palette().base().color().lightness() < 128


def color(tone: Tone, alpha: int = 255) -> QColor:
    """Ask again when painting, or when `Theme.changed` is emitted."""
    return QColor.fromRgba(_rgb(tone, is_dark()) | alpha << 24)


@cache
def _rgb(tone: Tone, dark: bool) -> int:
    return int(tone.value[dark].removeprefix("#"), 16)


@cache
def icon(name: str, tone: Tone = Tone.TEXT) -> QIcon:
    """A Material Design icon, such as "play". It suits both themes."""
    shade = _ICON_COLORS.get(tone, _PLAIN_ICON)
    faded = QColor(_PLAIN_ICON)
    faded.setAlpha(80)
    glyph: QIcon = qtawesome.icon(f"mdi6.{name}", color=shade, color_disabled=faded)
    # Drawn once: the glyph's own engine would run Python at every paint, and even while Qt shuts down.
    made = QIcon()
    for mode in (QIcon.Mode.Normal, QIcon.Mode.Disabled):
        for side in _ICON_SIDES:
            made.addPixmap(glyph.pixmap(QSize(side, side), 1.0, mode), mode)
    for side in _ICON_SIDES:
        made.addPixmap(made.pixmap(QSize(side, side), 1.0), QIcon.Mode.Selected)
    return made


@cache
def icon_side(at_normal_size: int = 16) -> int:
    """Icons grow with the text. Cached, as every row asks. Zooming clears the cache."""
    app = QApplication.instance()
    return round(at_normal_size * int((app and app.property("zoom")) or 100) / 100)


def zoomed(widget: W) -> W:
    """Gives a button, toolbar or list icons of the size that goes with the text."""
    widget.setIconSize(QSize(icon_side(), icon_side()))
    return widget


def kind_tone(kind: Kind, certain: bool = True) -> Tone:
    """A fault that is only possible is amber."""
    if kind.is_fault and not certain:
        return Tone.WARN
    return Tone.BAD if kind.is_fault else Tone.WARN if kind == Kind.WASTE else Tone.MUTED


def kind_icon(kind: Kind | None, certain: bool = True) -> QIcon:
    """None is for clean."""
    if kind is None:
        return icon("check-circle-outline", Tone.GOOD)
    if kind.is_fault and not certain:
        return icon("help-circle-outline", Tone.WARN)
    names = {
        Kind.INVALID: "close-octagon",
        Kind.UNDEFINED: "help-rhombus",
        Kind.WASTE: "timer-sand",
        Kind.NOTE: "information-outline",
    }
    return icon(names.get(kind, "alert"), kind_tone(kind))


def mono_font() -> QFont:
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setStyleHint(QFont.StyleHint.Monospace)
    font.setPointSizeF(QApplication.font().pointSizeF())
    return font


def small_font(bold: bool = False) -> QFont:
    font = QApplication.font()
    font.setPointSizeF(font.pointSizeF() * 0.88)
    font.setBold(bold)
    return font


def _palette(dark: bool) -> QPalette:
    def shade(tone: Tone) -> QColor:
        return QColor(tone.value[dark])

    role = QPalette.ColorRole
    palette = QPalette(QColor("#30353d" if dark else "#f6f7f8"), shade(Tone.WINDOW))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    tones = {
        **dict.fromkeys(texts, Tone.TEXT),
        **dict.fromkeys((role.Base, role.ToolTipBase), Tone.BASE),
        **dict.fromkeys((role.Link, role.LinkVisited, role.Accent), Tone.ACCENT),
        role.AlternateBase: Tone.WINDOW,
        role.Highlight: Tone.SELECTED,
        role.PlaceholderText: Tone.MUTED,
        role.Mid: Tone.LINE,
    }
    for each, tone in tones.items():
        palette.setColor(each, shade(tone))
    for each in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, each, QColor("#6b737d" if dark else "#9aa1a9"))
    return palette


def _zoom_text(zoom: int) -> None:
    """Scales the application's font, and the font of each widget that has one of its own."""
    app = QApplication.instance()
    assert app
    factor = zoom / (app.property("zoom") or 100)
    if factor == 1:
        return
    app.setProperty("zoom", zoom)
    icon_side.cache_clear()
    for each in QApplication.allWidgets():
        if isinstance(each, QAbstractButton | QAbstractItemView | QToolBar):
            zoomed(each)

    def scaled(font: QFont) -> QFont:
        font.setPointSizeF(font.pointSizeF() * factor)
        return font

    widgets = (w for w in QApplication.allWidgets() if w.testAttribute(Qt.WidgetAttribute.WA_SetFont))
    own = [(widget, scaled(widget.font())) for widget in widgets]
    QApplication.setFont(scaled(QApplication.font()))
    QToolTip.setFont(QApplication.font())
    for widget, font in own:
        widget.setFont(font)


class Theme(QObject):
    changed = Signal()  # the colours or the size of the text

    def __init__(self, mode: str, zoom: str = "") -> None:
        """Both are as the settings hold them."""
        super().__init__()
        self.zoom = next((each for each in ZOOMS if str(each) == zoom), 100)
        _zoom_text(self.zoom)
        self.mode = mode if mode in MODES else MODES[0]
        if QApplication.style().name() != "fusion":
            QApplication.setStyle("fusion")
        QGuiApplication.styleHints().colorSchemeChanged.connect(self._apply)
        self._apply()

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self._apply()

    def set_zoom(self, zoom: int) -> None:
        self.zoom = zoom
        _zoom_text(zoom)
        self.changed.emit()

    def _apply(self) -> None:
        system_is_dark = QGuiApplication.styleHints().colorScheme() == Qt.ColorScheme.Dark
        dark = self.mode == "dark" or (self.mode == "system" and system_is_dark)
        QApplication.setPalette(_palette(dark))
        # Fusion outlines a checkbox in a darker shade of the window, which on dark cannot be seen.
        boxes = _palette(dark)
        if dark:
            boxes.setColor(QPalette.ColorRole.Window, QColor(Tone.MUTED.value[dark]))
        QApplication.setPalette(boxes, "QCheckBox")  # type: ignore[arg-type]
        is_dark.cache_clear()
        self.changed.emit()
