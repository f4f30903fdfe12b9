"""The base class of panels, and what the main window needs to know to place one."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal

from PySide6.QtCore import QEvent, QTimer, SignalInstance
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QMenu, QToolBar, QWidget

from barrierlab.gui.state.document import Document
from barrierlab.gui.state.lab import Lab

_SLOW_SECONDS = 0.008
_BREAK_MS = 2


class Panel(QWidget):
    """It is refreshed once for any burst of signals, and only while it can be seen."""

    _break_until: ClassVar[float] = 0.0

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self.lab = lab
        self._outdated = True
        self._covered = False
        self._soon = QTimer(self, singleShot=True)
        self._soon.timeout.connect(self._take_turn)

    def follow(self, *signals: SignalInstance) -> None:
        for signal in signals:
            signal.connect(self.invalidate)

    def refresh(self) -> None:
        """Subclasses show the shared state here."""

    def invalidate(self) -> None:
        """On a large path, input is taken between the change and the refresh."""
        self._outdated = True
        self._soon.start(_BREAK_MS * self.lab.jobs.large_path)

    def set_uncovered(self, uncovered: bool) -> None:
        """To Qt, a dock behind another's tab is still visible."""
        self._covered = not uncovered
        self._catch_up()

    @property
    def in_sight(self) -> bool:
        return self.isVisible() and not self._covered

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._catch_up()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.FontChange:
            self.invalidate()

    def _take_turn(self) -> None:
        """On a large path, input is taken between one panel's slow refresh and the next panel's."""
        began = time.monotonic()
        if began < Panel._break_until:
            self._soon.start(_BREAK_MS)
            return
        self._catch_up()
        if self.lab.jobs.large_path and (now := time.monotonic()) - began > _SLOW_SECONDS:
            Panel._break_until = now + _BREAK_MS / 1000

    def _catch_up(self) -> None:
        if self._outdated and self.in_sight and not self.lab.jobs.closed:
            self._outdated = False
            self.refresh()


Area = Literal["library", "about", "stream", "editor", "view", "answers", "bottom"]


@dataclass(frozen=True)
class Dock:
    """Docks of one area start as tabs. A panel is built when it is first seen."""

    key: str
    title: str
    area: Area
    build: Callable[[Lab], QWidget]
    has_headings: bool = False  # then it needs no title above it
    quotes_file: bool = False  # it shows the path's explanation and its expected verdict

    def is_covered(self, document: Document) -> bool:
        """Whether it could give away the answer to the open exercise, if only by what it showed before."""
        opened = document.opened
        tells = (
            self.quotes_file and not document.checked and bool(opened.about or opened.expect or opened.lesson)
        )
        return document.answers_hidden and (tells or self.area in ("answers", "bottom"))


@dataclass(frozen=True)
class Bars:
    """Where an extension may add its actions."""

    file: QMenu  # ends up between Save As and Quit
    edit: QMenu
    run: QMenu
    view: QMenu
    help: QMenu
    toolbar: QToolBar
    panel: Callable[[str], QWidget]  # for pointing at a panel, as the tour does
    add_strip: Callable[[QWidget], None]  # a full-width row above the docks, for as long as it is not hidden
