"""What the validation layer said, and where that differs from the analysis."""

import re
from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QMenu, QVBoxLayout, QWidget

from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.syncval import Difference, compare
from barrierlab.gui.panels.answers.cards import Card, CardLink, CardList
from barrierlab.gui.panels.answers.dialogs import show_raw
from barrierlab.gui.panels.answers.section import Heading, detail_label, show_detail, subject_links
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.actions import add_choices
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.results import message_key
from barrierlab.gui.state.site_edits import is_capture
from barrierlab.gui.widgets.common import with_menu
from barrierlab.gui.widgets.labels import action_button, tool_button
from barrierlab.gui.widgets.theme import Tone, icon, kind_icon
from barrierlab.runtime.worker.messages import Message, Validation, Verdict
from barrierlab.words import plural

CHECKS = {
    Validation.CORE: "Core validation",
    Validation.SYNC: "Core and synchronization validation",
    Validation.BEST: "Core validation and best practices",
}
_STAND_IN = "Of the lab's stand-in run, and not of your program."
_GIST = 150
_MOST_HEIGHT = 150


def check_choices(lab: Lab) -> list[tuple[str, bool, Callable[[], object]]]:
    controls = lab.controls
    return [
        (text, controls.validation == v, partial(controls.set_validation, v)) for v, text in CHECKS.items()
    ]


def gist(message: Message) -> str:
    """The layer's first sentence that says more than the card's heading."""
    text = re.sub(r"^\w+\(\): *(\w+ hazard detected\.)?", "", message.text.strip())
    text = re.sub(r" \(from VkCommandBuffer [^)]*\)", "", text)
    text = re.sub(r"Vk\w+ 0x[0-9a-f]+\[(.*?)\]", r"\1", text)  # a handle means nothing beside its name
    text = re.sub(r"\bVK_(?:SHADER_STAGE|PIPELINE_STAGE(?:_2)?|ACCESS(?:_2)?)_(\w+)_BIT\b", r"\1", text)
    text = text.replace("VK_IMAGE_LAYOUT_", "")
    sentence = " ".join(re.split(r"(?<=\.)\s", text.strip(), maxsplit=1)[0].split())
    return sentence if len(sentence) <= _GIST else f"{sentence[:_GIST].rpartition(' ')[0]}…"


def _headline(verdict: Verdict) -> tuple[str, Tone]:
    hazards = sum(message.hazard is not None for message in verdict.messages)
    others = len(verdict.messages) - hazards
    found = [plural(hazards, "hazard")] * bool(hazards) + [plural(others, "message")] * bool(others)
    if found:
        grave = hazards or any(message.severity == "error" for message in verdict.messages)
        return f"{', '.join(found)} · {plural(verdict.frames, 'frame')}", Tone.BAD if grave else Tone.WARN
    if verdict.unchecked:
        return "Silent, but not all was checked", Tone.WARN
    return f"Silent for {plural(verdict.frames, 'frame')}", Tone.GOOD


def message_card(lab: Lab, places: Mapping[int, str], message: Message) -> Card:
    kind = message.hazard or (Kind.INVALID if message.severity == "error" else Kind.NOTE)
    raw = partial(show_raw, lab, message.id, message.text)
    return Card(
        kind_icon(kind),
        message.hazard or message.severity.capitalize(),
        Tone.BAD if kind.is_fault else Tone.WARN,
        gist(message) if message.hazard else f"{message.id}\n{gist(message)}",
        subject_links(lab, places, [message.resource], message.prior_step, message.step),
        (CardLink(f"×{message.count:,}"), CardLink("text", raw)),
        partial(lab.selection.select_subject, message),
        (CardLink("Show the Raw Text", raw),),
    )


def fit_cards(cards: CardList, section: QWidget) -> None:
    """The list takes the room that it needs, up to a share, and leaves the rest to the analysis."""
    needed = sum(cards.card_height(row, section.width()) for row in range(min(cards.count, 5)))
    parent = section.parentWidget()
    in_sight = parent and parent.parentWidget()  # the viewport that the sections scroll in
    most = max(_MOST_HEIGHT // 2, in_sight.height() * 3 // 10) if in_sight else _MOST_HEIGHT
    cards.setVisible(needed > 0)
    cards.setMaximumHeight(max(24, min(needed + 1, most)))


class SyncvalSection(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.set_up = action_button(lab.actions["setup"], with_text=True)
        self.set_up.setAutoRaise(False)
        self.checks = tool_button("tune", "Choose what the layer checks", lambda: None)
        with_menu(self.checks, menu := QMenu(self.checks))
        add_choices(menu, partial(check_choices, lab))
        self.heading = Heading(
            "Syncval", "What the Khronos validation layer reports of a real run.", self.set_up, self.checks
        )
        self.detail = detail_label()
        self.cards = CardList("Messages of the layer")
        self._comparing = Latest(lab.jobs, "comparison")
        self._compared: object = None
        self._differences: tuple[Difference, ...] = ()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in (self.heading, self.detail, self.cards):
            column.addWidget(widget)
        results = lab.results
        self.follow(results.verdict.changed, results.machine_changed, lab.controls.changed)
        lab.selection.changed.connect(self._mark)

    def refresh(self) -> None:
        results, validation = self.lab.results, self.lab.controls.validation
        verdict, machine = results.verdict.value, results.machine
        lacking = results.machine_problem or (machine and machine.layer_problem)
        self.heading.name.show_text("Syncval" if validation == Validation.SYNC else "Layer")
        self.set_up.setVisible(bool(lacking))
        self.checks.setVisible(not lacking)
        self._compare()
        details = [*verdict.unchecked, *verdict.notes] if verdict else []
        if lacking:
            state, details = ("Syncval unavailable", Tone.WARN), [lacking]
        elif results.verdict.problem:
            state, details = ("Not run, so not checked", Tone.WARN), [results.verdict.problem]
        elif validation != Validation.SYNC:
            state = "Synchronization not checked", Tone.WARN
            if verdict:
                said = f"{plural(len(verdict.messages), 'message')} in {plural(verdict.frames, 'frame')}"
                details.insert(0, f"{CHECKS[validation]}: {said}.")
        elif verdict is None:
            state = "Held for a measurement" if self.lab.controls.held else "Checking…", Tone.MUTED
        else:
            state = _headline(verdict)
            if self._differences and state[1] == Tone.GOOD:
                state = "Silent, but analysis disagrees", Tone.WARN
            elif state[1] == Tone.GOOD and self.lab.path.has_gaps:
                state = "Silent, on an incomplete import", Tone.WARN
        self.heading.show_state(*state)
        said_already = re.compile(f"^{re.escape(state[0])}: (.)", re.IGNORECASE)
        details = [said_already.sub(lambda match: match[1].upper(), text) for text in details]
        details = [_STAND_IN] * bool(verdict and is_capture(self.lab.path)) + details
        show_detail(self.detail, " ".join(details), 400 if lacking else 200)
        places = results.annotations.value.places if results.annotations.value else {}
        makers = [
            partial(message_card, self.lab, places, message)
            for message in (verdict.messages if verdict else ())
        ]
        self.cards.set_cards(makers + [partial(self._difference_card, places, d) for d in self._differences])
        fit_cards(self.cards, self)
        self._mark()

    def _compare(self) -> None:
        results, path = self.lab.results, self.lab.path
        verdict, report, layer = (
            results.verdict.value,
            results.report.value,
            results.machine and results.machine.layer,
        )
        if not (verdict and report and layer and verdict.validation == Validation.SYNC):
            self._compared, self._differences = None, ()
            self._comparing.cancel()
            return
        inputs = (self.lab.document.revision, list(map(message_key, verdict.messages)), verdict.unchecked)
        if inputs != self._compared:
            self._compared, self._differences = inputs, ()
            work = partial(compare, path, report, verdict.messages, layer, verdict.unchecked)
            self._comparing.request(lambda: work().differences, self._differ, wait=True)

    def _differ(self, differences: tuple[Difference, ...]) -> None:
        self._differences = differences
        if differences:
            self.invalidate()

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.invalidate()

    def _mark(self) -> None:
        subject, verdict = self.lab.selection.subject, self.lab.results.verdict.value
        keys = list(map(message_key, verdict.messages[: self.cards.count])) if verdict else []
        chosen = message_key(subject) if isinstance(subject, Message) else None
        self.cards.mark(keys.index(chosen) if chosen in keys else None)

    def _difference_card(self, places: Mapping[int, str], difference: Difference) -> Card:
        finding, subject = difference.finding, difference.finding or difference.message
        assert isinstance(subject, Finding | Message)
        return Card(
            icon("not-equal-variant", Tone.WARN),
            ("Missed" if finding else "Only syncval") if difference.reason else "Unknown disagreement",
            Tone.WARN,
            difference.summary,
            subject_links(self.lab, places, [subject.resource], finding.first, finding.second)
            if finding
            else (),
            choose=partial(self.lab.selection.select_subject, subject),
        )
