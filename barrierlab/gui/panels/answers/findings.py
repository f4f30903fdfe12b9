"""What the analysis found, with its repairs, and why the selected steps are safe."""

from collections import Counter
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QMenu, QToolButton, QToolTip, QVBoxLayout

from barrierlab.analysis.advice import follow
from barrierlab.analysis.findings import Finding, Kind, Report
from barrierlab.gui.panels.answers import commands
from barrierlab.gui.panels.answers.cards import Card, CardList, Link
from barrierlab.gui.panels.answers.section import Heading, detail_label, show_detail, subject_links
from barrierlab.gui.panels.answers.why import Chain, chains
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, icon, kind_icon, kind_tone
from barrierlab.path.wording import capitalized
from barrierlab.repair.result import Repair
from barrierlab.words import plural

_PREVIEWED_STEPS = 500  # past this, a repair takes too long to start on a mere hover


def _headline(report: Report) -> tuple[str, Tone]:
    kinds = Counter(finding.kind for finding in report.faults)
    hazards = sum(count for kind, count in kinds.items() if kind.is_hazard)
    faults = [plural(hazards, "hazard")] * bool(hazards)
    faults += [f"{kinds[kind]:,} {kind}" for kind in (Kind.INVALID, Kind.UNDEFINED) if kinds[kind]]
    if faults:
        return ", ".join(faults), Tone.BAD
    if report.possible_faults:
        return plural(len(report.possible_faults), "possible fault"), Tone.WARN
    if not report.complete:
        return "Not wholly checked", Tone.WARN
    return "Safe, with waste" if report.of_kind(Kind.WASTE) else "No fault", Tone.GOOD


class RepairButton(QToolButton):
    """Fix while there is a fault, and Tighten when there is none. Pointing at it previews the change."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._name = ""
        self._preview = Latest(lab.jobs, "preview")
        self._menu = QMenu(self)
        self.setMenu(self._menu)
        self.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.clicked.connect(lambda: lab.actions[self._name].trigger())

    def offer(self, name: str, enabled: bool) -> None:
        action = self._lab.actions[name]
        self.setEnabled(enabled)
        self.setToolTip(action.toolTip())
        self._preview.cancel()
        if name != self._name:
            self._name = name
            self.setText(action.iconText())
            self.setIcon(action.icon())
            self._menu.clear()
            self._menu.addAction(self._lab.actions[f"preview-{name}"])

    def enterEvent(self, event: QEnterEvent) -> None:
        super().enterEvent(event)
        if self.isEnabled() and len(self._lab.path.all_steps) <= _PREVIEWED_STEPS:
            self._preview.request(partial(commands.REPAIRS[self.text()], self._lab.path), self._show_preview)

    def leaveEvent(self, event: QEvent) -> None:
        super().leaveEvent(event)
        self._preview.cancel()

    def _show_preview(self, repair: Repair) -> None:
        self.setToolTip(tooltip(commands.summary(repair)))
        QToolTip.showText(self.mapToGlobal(self.rect().bottomLeft()), self.toolTip(), self, self.rect())


class FindingsSection(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.repair = RepairButton(lab)
        self.heading = Heading(
            "Analysis", "The lab's own model of the spec. It needs no device.", self.repair
        )
        self.detail = detail_label()
        self.cards = CardList("Findings of the analysis")
        self._why = Latest(lab.jobs, "why")
        self._asked: object = None
        self._chains: list[Chain] = []
        self._listed: object = None
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in (self.heading, self.detail, self.cards):
            column.addWidget(widget, int(widget is self.cards))
        self.follow(lab.results.report.changed, lab.selection.changed)
        lab.actions["why"].triggered.connect(self._go_to_chains)

    def refresh(self) -> None:
        results, path = self.lab.results, self.lab.path
        report = results.report.value
        self._ask_why()
        detail = results.report.problem or ""
        if report is None:
            self.heading.show_state(*(("Not analyzed", Tone.WARN) if detail else ("Analyzing…", Tone.MUTED)))
            self.repair.offer(self.repair.text().lower() or "fix", False)
        else:
            self.heading.show_state(*_headline(report))
            mendable = report.faults or any(finding.advice for finding in report.possible_faults)
            self.repair.offer("fix" if mendable else "tighten", True)
            if not report.findings and not self._chains and path.all_steps:
                detail = self._hint()
        show_detail(self.detail, detail)
        self._list(report.findings if report else ())

    def _hint(self) -> str:
        notes = self.lab.results.annotations.value
        if notes and not any(notes.arcs.values()):
            return "No step of the frame depends on another."
        return "Select a step that has an arc, or click the arc, to see why it is safe."

    def _list(self, findings: tuple[Finding, ...]) -> None:
        notes, subject = self.lab.results.annotations.value, self.lab.selection.subject
        listed = (self.lab.document.revision, notes is None, self._chains)
        if listed != self._listed:
            self._listed, places = listed, notes.places if notes else {}
            makers = [partial(self._finding_card, places, finding) for finding in findings]
            self.cards.set_cards(
                makers + [partial(self._chain_card, places, chain) for chain in self._chains]
            )
        self.cards.mark(next((row for row, found in enumerate(findings) if found is subject), None))

    def _ask_why(self) -> None:
        results, ids = self.lab.results, self.lab.selection.steps
        analysis, notes = results.analysis.value, results.annotations.value
        asked = (self.lab.document.revision, notes is None, ids, self.lab.selection.subject is None)
        if asked != self._asked:
            self._asked, self._chains = asked, []
            self._why.cancel()
            if analysis and notes and len(ids) in (1, 2) and self.lab.selection.subject is None:
                self._why.request(partial(chains, analysis, notes, ids), self._explained, wait=True)

    def _explained(self, found: list[Chain]) -> None:
        self._chains = found
        self.invalidate()

    def _go_to_chains(self) -> None:
        self.refresh()
        if self._chains:
            self.cards.doItemsLayout()
            self.cards.setCurrentIndex(self.cards.model().index(self.cards.count - len(self._chains), 0))
            self.cards.setFocus()
        elif not self._why.busy:
            self.lab.notify(
                "No safe dependency ends at the selection or rests on it. Select one step, or two."
            )

    def _finding_card(self, places: dict[int, str], finding: Finding) -> Card:
        lab, path = self.lab, self.lab.path

        def take_advice() -> None:
            lab.edit_from("Follow the advice", path, follow(path, finding.advice))

        offered = [Link("Follow This Advice", take_advice)] if finding.advice else []
        if finding.kind.is_fault:
            offered.append(Link("Reduce to This Finding", partial(commands.reduce_to, lab, finding)))
        apart = (Link(f"{plural(finding.frames_apart, 'frame')} later"),) if finding.frames_apart else ()
        return Card(
            kind_icon(finding.kind, finding.certain),
            capitalized(finding.title),
            kind_tone(finding.kind, finding.certain),
            f"{finding.text}\n{finding.vuid}" if finding.vuid else finding.text,
            subject_links(lab, places, finding.resource, finding.first, finding.second) + apart,
            (Link("apply", take_advice),) if finding.advice else (),
            partial(lab.selection.select_subject, finding, finding.culprit, finding.keys),
            tuple(offered),
        )

    def _chain_card(self, places: dict[int, str], chain: Chain) -> Card:
        arc = chain.arc
        apart = (Link("next frame" if arc.frames_apart == 1 else "later frame"),) if arc.frames_apart else ()
        return Card(
            icon("link-variant", Tone.GOOD),
            f"Safe {arc.kind}",
            Tone.GOOD,
            "\n".join(f"› {reason.text}" for reason in chain.reasons),
            subject_links(self.lab, places, arc.resource, arc.first, arc.second) + apart,
        )
