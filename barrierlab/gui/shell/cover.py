"""Stands in for a panel while an exercise hides its answers."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QSizePolicy, QWidget

from barrierlab.gui.state.document import HIDDEN, Document
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone


class Cover(PlainLabel):
    """The panel itself is hidden, so neither the keys nor a screen reader reach what it showed last."""

    def __init__(self, panel: QWidget, document: Document, covers: Callable[[Document], bool]) -> None:
        super().__init__(HIDDEN, Tone.WARN, wrap=True)
        self._panel, self._document, self._covers = panel, document, covers
        self.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.setContentsMargins(12, 4, 12, 4)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        document.changed.connect(self.follow)

    def follow(self) -> None:
        covered = self._covers(self._document)
        self._panel.setVisible(not covered)
        self.setVisible(covered)
