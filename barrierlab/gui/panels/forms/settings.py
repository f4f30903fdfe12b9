"""What a path says of itself, how it runs, and its own GLSL."""

from functools import partial

from PySide6.QtWidgets import QPlainTextEdit, QTabWidget, QVBoxLayout, QWidget

from barrierlab.gui.panels.forms.glsl import GlslPage
from barrierlab.gui.panels.forms.step import document_form
from barrierlab.gui.panels.forms.typing_delay import TypingDelay
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import scrolled
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path.features import features


class SettingsPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.form = document_form(lab)
        self.about = QPlainTextEdit(placeholderText="What this path shows, in Markdown", tabChangesFocus=True)
        self.about.setAccessibleName("About")
        self.about.setMinimumHeight(90)
        self._typing = TypingDelay(lab, self.about, self._enter_about)
        self._features = Latest(lab.jobs, "features")
        self.glsl = GlslPage(lab)
        page = QWidget()
        fields = QVBoxLayout(page)
        fields.setContentsMargins(6, 6, 6, 6)
        fields.setSpacing(3)
        fields.addWidget(self.form)
        self.implied = PlainLabel(tone=Tone.MUTED, wrap=True, verbatim=True)
        fields.addWidget(self.implied)
        fields.addWidget(PlainLabel("About", Tone.MUTED))
        fields.addWidget(self.about, 1)
        self.tabs = QTabWidget(documentMode=True, tabPosition=QTabWidget.TabPosition.South)
        self.tabs.addTab(scrolled(page), "Settings")
        self.tabs.addTab(self.glsl, "Own GLSL")
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.tabs)
        self.follow(lab.document.changed)

    def refresh(self) -> None:
        self.form.show_record("path", lambda path: ())
        self._features.request(partial(features, self.lab.path), self._show_implied, wait=True)
        self._typing.show(self.lab.path.about)

    def _show_implied(self, needed: frozenset[str]) -> None:
        implied = sorted(needed - set(self.lab.path.features))
        self.implied.show_text(f"Features that the steps imply: {', '.join(implied)}.")
        self.implied.setVisible(bool(implied))

    def _enter_about(self, text: str) -> bool:
        return self.lab.edit("Edit the explanation", lambda path: path.but(about=text), merge="about")
