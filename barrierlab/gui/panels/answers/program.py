"""The side panel's sections for the user's program, which take the place of those for the stand-in run."""

from dataclasses import replace
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QVBoxLayout

from barrierlab.gui.panels.answers.cards import Card, CardLink, CardList
from barrierlab.gui.panels.answers.section import Heading, detail_label, show_detail
from barrierlab.gui.panels.answers.syncval import fit_cards, message_card
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.timing.words import times_text
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.program import words
from barrierlab.gui.state.program.session import session_of
from barrierlab.runtime.worker.messages import Message


class _Section(Panel):
    def __init__(self, lab: Lab, name: str, meaning: str) -> None:
        super().__init__(lab)
        self.session = session_of(lab)
        self.heading, self.detail = Heading(name, meaning), detail_label()
        self.column = QVBoxLayout(self)
        self.column.setContentsMargins(0, 0, 0, 0)
        self.column.setSpacing(0)
        self.column.addWidget(self.heading)
        self.column.addWidget(self.detail)
        self.follow(self.session.changed, lab.results.report.changed)

    def say(self, said: words.Said, *details: str) -> None:
        name = self.session.launch.name if self.session.launch else ""
        self.heading.show_state(said.text, said.tone)
        show_detail(self.detail, " ".join(filter(None, [f"Your program, {name}.", *details, said.detail])))


class ProgramSyncval(_Section):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab, "Syncval", "What the Khronos validation layer reports of your own program.")
        self.cards = CardList("Messages of the layer in your program")
        self.column.addWidget(self.cards)

    def refresh(self) -> None:
        self.say(words.syncval(self.lab))
        self.cards.set_cards([partial(self._card, one) for one in words.heard(self.session)])
        fit_cards(self.cards, self)

    def _card(self, message: Message) -> Card:
        """It names the program's handles, and so no step to select."""
        before, made = self.session.without_edits.messages, self.session.plan.value
        remarks = []
        if before is not None and made and made.changes:
            is_old = any(one.id == message.id for one in before)
            remarks.append(CardLink("also without your edits" if is_old else "new with your edits"))
        return replace(message_card(self.lab, {}, message), links=tuple(remarks), choose=None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        if event.size().width() != event.oldSize().width():
            self.invalidate()


class ProgramCost(_Section):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab, "Cost", "Your program's GPU time, with your edits against without them.")

    def refresh(self) -> None:
        figure = words.figure(self.session)
        self.say(words.cost(self.session), f"{times_text(figure)}." if figure else "")
