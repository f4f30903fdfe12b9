"""Shows live frames: presented by the worker where it can, and read back where it cannot."""

from PySide6.QtCore import Qt, QTimer
from PySide6.QtGui import QHideEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QHBoxLayout, QSizePolicy, QStackedWidget, QVBoxLayout, QWidget

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.view.chooser import ViewChooser
from barrierlab.gui.panels.view.surface import NativeSurface, PictureView, can_embed
from barrierlab.gui.state.controls import ViewTarget
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font

_LEAST_SIDE = 16


class ViewPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.message = PlainLabel(tone=Tone.MUTED, wrap=True)
        self.message.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.message.setContentsMargins(12, 4, 12, 4)
        self.picture = PictureView()
        self.pages = QStackedWidget()
        self.pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.pages.addWidget(self.message)
        self.pages.addWidget(self.picture)
        self.surface = NativeSurface() if can_embed() else None
        self.container: QWidget | None = None
        self._refused = False  # the worker could not present to the surface
        self._aim_soon = QTimer(self, singleShot=True, interval=0)
        self._aim_soon.timeout.connect(self._aim)
        if self.surface:
            self.container = QWidget.createWindowContainer(self.surface)
            self.container.setFocusPolicy(Qt.FocusPolicy.NoFocus)
            self.pages.addWidget(self.container)
            self.surface.disturbed.connect(self._aim_soon.start)
        self.chooser = ViewChooser(lab)
        self.caption = PlainLabel(tone=Tone.MUTED, wrap=True)
        self.caption.setFont(small_font())
        self._lay_out()
        self.follow(lab.results.live.changed, lab.results.machine_changed, lab.controls.changed)
        lab.results.live.changed.connect(self._note_refusal)
        lab.results.machine_changed.connect(self._forget_refusal)
        lab.document.replaced.connect(self._forget_refusal)

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        row.setContentsMargins(2, 2, 4, 2)
        row.setSpacing(6)
        row.addWidget(self.chooser)
        row.addWidget(self.caption, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addWidget(self.pages, 1)
        column.addLayout(row)

    def refresh(self) -> None:
        results, controls = self.lab.results, self.lab.controls
        shown, page = results.live.value, self.container
        if results.live.problem or results.machine is None:
            self.message.show_text(results.live.problem or results.machine_problem or "Starting the device…")
            page = self.message
        elif page is None or controls.read_back or self._refused:
            page = self.picture
        if page is not self.pages.currentWidget():
            self.pages.setCurrentWidget(page)
            self._aim_soon.start()
        if shown and shown.picture:
            self.picture.set_picture(shown.picture)
        parts = []
        if page is not self.message:
            state = "Held for a measurement" if controls.held else "" if controls.running else "Paused"
            parts = [state, "Read-back frames" if page is self.picture else ""]
            parts.append(shown.caption if shown else "Waiting for this edit")
        text = " · ".join(filter(None, parts))
        if text != self.caption.text():
            self.caption.show_text(text)
            self.caption.setToolTip(tooltip(text))

    def _note_refusal(self) -> None:
        shown, target = self.lab.results.live.value, self.lab.controls.target
        if shown and shown.picture and target and target.window is not None:
            self._refused = True

    def _forget_refusal(self) -> None:
        """A window that kept changing size is refused too, and may do now."""
        if self._refused:
            self._refused = False
            self.invalidate()

    def _aim(self) -> None:
        """Out of sight, frames and timing go on, but not into a window that may be gone."""
        controls, surface, scale = self.lab.controls, self.surface, self.devicePixelRatioF()
        width, height = (
            max(_LEAST_SIDE, round(side * scale)) for side in (self.pages.width(), self.pages.height())
        )
        if self.lab.window.isMinimized() or not self.lab.window.isVisible():
            controls.set_target(None)
        elif not self.in_sight or self.pages.currentWidget() is self.picture:
            controls.set_target(ViewTarget(None, (width, height)))
        elif surface and surface.isExposed() and self.pages.currentWidget() is self.container:
            controls.set_target(ViewTarget(int(surface.winId()), (width, height)))
            controls.frame_requested.emit()
        else:
            controls.set_target(None)

    def set_uncovered(self, uncovered: bool) -> None:
        super().set_uncovered(uncovered)
        self._aim_soon.start()

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._forget_refusal()
        self._aim_soon.start()

    def hideEvent(self, event: QHideEvent) -> None:
        self.lab.controls.set_target(None)
        self._aim_soon.start()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._forget_refusal()
        self._aim_soon.start()
