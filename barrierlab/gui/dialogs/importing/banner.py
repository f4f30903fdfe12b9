"""Says what an import left out or assumed, for as long as the path carries that."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QListWidget,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
)

from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program.session import session_of
from barrierlab.gui.widgets.code_spans import without_backticks
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.strip import Strip
from barrierlab.gui.widgets.theme import Tone, icon
from barrierlab.importers.capture import STAND_IN_NOTICE
from barrierlab.path.describe import step_text
from barrierlab.path.model import Path
from barrierlab.path.wording import capitalized
from barrierlab.words import plural

_STEP = Qt.ItemDataRole.UserRole
_LONGEST = 110
_OF_A_MESSAGE = "It has the two accesses that the message names, and of your barriers only what it says."


class GapsDialog(QDialog):
    """It stays open beside the window. Choosing an assumed step selects it."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab.window)
        self._lab = lab
        self.setWindowTitle("Left out and assumed")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.resize(680, 380)
        self.list = QListWidget()
        self.list.setWordWrap(True)
        self.list.setAccessibleName(self.windowTitle())
        self.list.setLayoutMode(QListWidget.LayoutMode.Batched)
        self.list.currentItemChanged.connect(self._select)
        buttons = QDialogButtonBox(QDialogButtonBox.StandardButton.Close)
        buttons.rejected.connect(self.reject)
        hint = "No verdict covers what was left out. Choose an assumed step to check and edit its accesses."
        column = QVBoxLayout(self)
        for widget in (PlainLabel(hint, Tone.MUTED, wrap=True), self.list, buttons):
            column.addWidget(widget)
        lab.document.replaced.connect(self.reject)
        self._fill(lab.path)

    def _fill(self, path: Path) -> None:
        places = path.places()
        for sentence in map(without_backticks, path.left_out):
            QListWidgetItem(icon("eye-off-outline", Tone.WARN), f"Left out: {sentence}", self.list)
        for sentence in map(without_backticks, path.approximated):
            QListWidgetItem(icon("approximately-equal"), f"Approximated: {sentence}", self.list)
        for step in path.steps_in_doubt:
            text = f"{'Assumed' if step.assumed else 'Incomplete'}: {places[step.id]}, {step_text(step)}"
            QListWidgetItem(icon("help-circle-outline"), text, self.list).setData(_STEP, step.id)

    def _select(self, item: QListWidgetItem | None) -> None:
        if item is not None and item.data(_STEP) is not None:
            self._lab.selection.select_steps([item.data(_STEP)])


class ImportBanner(Strip):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(Tone.WARN)
        self._lab = lab
        self._imported: Path | None = None
        self._dismissed = self._from_message = False
        self.details = QPushButton("Show all")
        self.details.clicked.connect(lambda: GapsDialog(lab).show())
        self.dismiss = tool_button("close", "Hide this until another path is opened", self._dismiss)
        self.add_widgets(self.details, self.dismiss)
        bars.add_strip(self)
        self.hide()
        lab.document.replaced.connect(self._replaced)
        lab.document.changed.connect(self._refresh)
        self._session, self._was_tied = session_of(lab), False
        self._session.changed.connect(self._program_changed)

    def announce(self, from_message: bool = False) -> None:
        """The open path has just been imported: it has stand-ins, even if nothing was left out."""
        self._imported, self._from_message = self._lab.document.opened, from_message
        self._refresh()

    def _replaced(self) -> None:
        self._imported, self._dismissed, self._from_message = None, False, False

    def _program_changed(self) -> None:
        if self._session.is_tied != self._was_tied:
            self._refresh()

    def _dismiss(self) -> None:
        self._dismissed = True
        self.hide()

    def _refresh(self) -> None:
        path = self._lab.path
        sentences = path.left_out + path.approximated
        assumed = sum(step.assumed for step in path.steps_in_doubt)
        incomplete = len(path.steps_in_doubt) - assumed
        gaps = [f"{plural(len(path.left_out), 'thing')} left out"] * bool(path.left_out)
        gaps += [f"the accesses of {plural(assumed, 'step')} assumed"] * bool(assumed)
        gaps += [f"{plural(incomplete, 'step')} incomplete"] * bool(incomplete)
        self._was_tied = self._session.is_tied  # no stand-in runs then, and a finding tells of approximations
        if not (gaps or self._was_tied):
            gaps = [plural(len(path.approximated), "approximation")] * bool(path.approximated)
        first = " ".join(sentences[0].split()) if sentences else ""
        first = first if len(first) <= _LONGEST else first[:_LONGEST] + "…"
        if self._from_message:
            self.say("A stand-in for the message, not your frame", f"{_OF_A_MESSAGE} {capitalized(first)}")
        else:
            self.say(
                f"Imported, with {' and '.join(gaps) or 'nothing left out'}",
                f"{STAND_IN_NOTICE} " * (not self._was_tied) + capitalized(first),
            )
        self.details.setVisible(bool(gaps))
        self.setVisible(not self._dismissed and (bool(gaps) or self._imported is not None))
