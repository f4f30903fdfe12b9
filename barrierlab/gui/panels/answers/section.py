"""The heading and the links to steps that the sections of the side panel share."""

from collections.abc import Iterable, Mapping
from functools import partial

from PySide6.QtCore import QSize
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QHBoxLayout, QLabel, QWidget

from barrierlab.gui.panels.answers.cards import CardLink
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import on_font_change
from barrierlab.gui.widgets.labels import PlainLabel, tooltip
from barrierlab.gui.widgets.theme import Tone, icon, icon_side, small_font

_UNBROKEN = 10  # letters of a word, for which a heading's buttons make room
_STATE_ICONS = {
    Tone.GOOD: "check-circle-outline",
    Tone.BAD: "alert",
    Tone.WARN: "help-circle-outline",
    Tone.MUTED: "dots-horizontal",
    Tone.TEXT: "information-outline",
}


class Heading(QWidget):
    def __init__(self, name: str, meaning: str, *tools: QWidget) -> None:
        super().__init__()
        self.name = PlainLabel(name, Tone.MUTED)
        self.name.setFont(small_font(bold=True))
        self.name.setToolTip(tooltip(meaning))
        self._picture = QLabel()
        self._icon = QIcon()
        self.state = PlainLabel(wrap=True)
        row = QHBoxLayout(self)
        row.setContentsMargins(6, 0, 2, 0)
        row.setSpacing(3)
        for widget in (self.name, self._picture, self.state, *tools):
            row.addWidget(widget, int(widget is self.state))
        on_font_change(self.name, self._fit)

    def _fit(self) -> None:
        self.name.setFixedWidth(self.name.fontMetrics().horizontalAdvance("Analysis") + 3)
        self.state.setMinimumHeight(2 * self.fontMetrics().height())  # so that a second line moves nothing
        words = self.state.text().split() or [""]
        widest = max(self.state.fontMetrics().horizontalAdvance(word[:_UNBROKEN]) for word in words)
        self.state.setMinimumWidth(widest + 1)
        self._picture.setPixmap(self._icon.pixmap(QSize(icon_side(), icon_side()), self.devicePixelRatioF()))

    def show_state(self, text: str, tone: Tone, picture: QIcon | None = None) -> None:
        self._icon = picture or icon(_STATE_ICONS[tone], tone)
        self.state.show_text(text, tone)
        self._fit()


def not_said_above(lab: Lab, notes: Iterable[str]) -> list[str]:
    """The Syncval section has the notes that hold for every run."""
    verdict = lab.results.verdict.value
    return [note for note in notes if not (verdict and note in (*verdict.unchecked, *verdict.notes))]


def detail_label() -> PlainLabel:
    label = PlainLabel(tone=Tone.MUTED, wrap=True)
    label.setFont(small_font())
    label.setContentsMargins(6, 0, 4, 3)
    return label


def show_detail(label: PlainLabel, text: str, most: int = 260) -> None:
    label.show_text(text if len(text) <= most else f"{text[: most - 1]}…")
    label.setToolTip(tooltip(text) if len(text) > most else "")
    label.setVisible(bool(text))


def subject_links(
    lab: Lab,
    places: Mapping[int, str],
    resources: Iterable[str | None],
    first: int | None,
    second: int | None,
) -> tuple[CardLink, ...]:
    links = []
    for resource in dict.fromkeys(filter(None, resources)):
        short = resource if len(resource) <= 16 else f"{resource[:15]}…"
        links.append(CardLink(short, partial(lab.selection.select_resource, resource)))
    steps = [
        CardLink(places[id], partial(lab.selection.select_steps, [id]))
        for id in (first, second)
        if id and id in places
    ]
    if len(steps) == 2:
        steps.insert(1, CardLink("→"))
    return (*links, *([CardLink("·")] if links and steps else []), *steps)
