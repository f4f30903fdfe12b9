"""What the analysis found, with its repairs, and why the selected steps are safe."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from PySide6.QtCore import QEvent, Qt
from PySide6.QtGui import QEnterEvent
from PySide6.QtWidgets import QMenu, QToolButton, QToolTip, QVBoxLayout

from barrierlab.analysis.findings import Finding, Kind
from barrierlab.analysis.groups import Group
from barrierlab.gui.panels.answers import commands
from barrierlab.gui.panels.answers.cards import Card, CardLink, CardList
from barrierlab.gui.panels.answers.section import Heading, detail_label, show_detail, subject_links
from barrierlab.gui.panels.answers.why import Chain, chains
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.annotations import Annotations
from barrierlab.gui.state.call_stacks import site_line
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone, icon, kind_icon, kind_tone, zoomed
from barrierlab.path.wording import capitalized
from barrierlab.repair.result import Repair
from barrierlab.words import plural

_PREVIEWED_STEPS = 500  # past this, a repair takes too long to start on a mere hover
_PLACES_SHOWN = 3
_REPEATS_AT_ONCE = 100


def _key(group: Group) -> object:
    """What stays the same when the findings are made anew."""
    return group.rule, group.findings[0].first, group.findings[0].second, group.findings[0].resource


def _headline(notes: Annotations, stopped: bool) -> tuple[str, Tone]:
    report, kinds = notes.report, Counter[Kind]()
    for group in notes.groups:
        kinds[group.kind] += group.count * group.findings[0].certain
    hazards = sum(count for kind, count in kinds.items() if kind.is_hazard)
    faults = [plural(hazards, "hazard")] * bool(hazards)
    faults += [f"{kinds[kind]:,} {kind}" for kind in (Kind.INVALID, Kind.UNDEFINED) if kinds[kind]]
    if faults:
        return ", ".join(faults), Tone.BAD
    if report.possible_faults:
        return plural(len(report.possible_faults), "possible fault"), Tone.WARN
    if not report.complete:
        return "Not wholly checked", Tone.WARN
    if not notes.has_waste:
        return ("No fault, waste unknown", Tone.WARN) if stopped else ("No fault; waste…", Tone.MUTED)
    return "Safe, with waste" if kinds[Kind.WASTE] else "No fault", Tone.GOOD


class RepairButton(QToolButton):
    """Fix while there is a fault, and Tighten when there is none. Pointing at it previews the change."""

    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._name = ""
        self._preview = Latest(lab.jobs, "preview")
        self._menu = QMenu(self)
        zoomed(self).setMenu(self._menu)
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
        self.cards = CardList("Findings of the analysis", lines=5)
        self._why = Latest(lab.jobs, "why")
        self._asked: object = None
        self._chains: list[Chain] = []
        self._listed: object = None
        self._rows: list[Finding | None] = []
        self._unfolded: dict[object, int] = {}  # how many findings of a group have a card
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        for widget in (self.heading, self.detail, self.cards):
            column.addWidget(widget, int(widget is self.cards))
        self.follow(lab.results.annotations.changed, lab.results.analysis.changed, lab.selection.changed)
        lab.document.replaced.connect(self._unfolded.clear)
        lab.actions["why"].triggered.connect(self._go_to_chains)

    def refresh(self) -> None:
        results, path = self.lab.results, self.lab.path
        notes = results.annotations.value
        self._ask_why()
        detail = results.analysis.problem or ""
        if notes is None:
            self.heading.show_state(*(("Not analyzed", Tone.WARN) if detail else ("Analyzing…", Tone.MUTED)))
            self.repair.offer(self.repair.text().lower() or "fix", False)
        else:
            report = notes.report
            self.heading.show_state(*_headline(notes, stopped=bool(detail)))
            mendable = report.faults or any(finding.advice for finding in report.possible_faults)
            self.repair.offer("fix" if mendable else "tighten", True)
            if not (report.findings or self._chains or detail) and path.all_steps:
                detail = self._hint(notes)
        show_detail(self.detail, detail)
        self._list(notes)

    def _hint(self, notes: Annotations) -> str:
        if not notes.has_safe_arcs:
            return "Tracing the dependencies…" if notes.has_waste else "Looking for waste…"
        if not notes.arcs:
            return "No step of the frame depends on another."
        return "Select a step that has an arc, or click the arc, to see why it is safe."

    def _list(self, notes: Annotations | None) -> None:
        subject, places = self.lab.selection.subject, notes.places if notes else {}
        listed = (self.lab.document.revision, notes and notes.has_waste, self._chains)
        if listed != self._listed or (isinstance(subject, Finding) and self._row_of(subject) is None):
            rows = [row for group in (notes.groups if notes else ()) for row in self._rows_of(places, group)]
            self._listed, self._rows = listed, [finding for finding, _ in rows]
            chain_cards = [partial(self._chain_card, places, chain) for chain in self._chains]
            self.cards.set_cards([*(maker for _, maker in rows), *chain_cards])
        self.cards.mark(self._row_of(subject) if subject else None)

    def _row_of(self, subject: object) -> int | None:
        return next((row for row, finding in enumerate(self._rows) if finding is subject), None)

    def _rows_of(
        self, places: Mapping[int, str], group: Group
    ) -> Iterator[tuple[Finding | None, Callable[[], Card]]]:
        """A repeat that is selected has a card even while its group is folded."""
        shown, subject = self._unfolded.get(_key(group), 1), self.lab.selection.subject
        yield group.findings[0], partial(self._group_card, places, group, shown)
        for finding in (*group.findings[1:shown], *(f for f in group.findings[shown:] if f is subject)):
            yield finding, partial(self._finding_card, places, finding)
        if 1 < shown < group.count:
            more = partial(self._unfold, group, shown + _REPEATS_AT_ONCE)
            title, link = plural(group.count - shown, "more repeat"), CardLink("show more", more)
            commands = (CardLink("Show More Repeats", more),)
            yield (
                None,
                lambda: Card(icon("dots-horizontal"), title, Tone.MUTED, "", (link,), commands=commands),
            )

    def _unfold(self, group: Group, shown: int) -> None:
        self._unfolded[_key(group)], self._listed = shown, None
        self.invalidate()

    def _group_card(self, places: Mapping[int, str], group: Group, shown: int) -> Card:
        """In a capture, its text and its advice are those for all uses of the call site."""
        card = self._finding_card(places, group.findings[0], group)
        if site := site_line(self.lab.path, group):
            card = self._with_site(card, group, site)
        if group.count == 1:
            return card
        toggle = partial(self._unfold, group, 1 if shown > 1 else _REPEATS_AT_ONCE)
        others = group.findings[1 : 1 + _PLACES_SHOWN]
        own = group.findings[0].second
        names = dict.fromkeys(
            (f.second == own and f.resource) or places.get(f.second or 0) or f.resource or "the path"
            for f in others
        )
        named, rest = ", ".join(names), group.count - 1 - len(names)
        more = f" and {rest:,} more" * bool(rest)
        return replace(
            card,
            body=card.body if shown > 1 else f"{card.body}\nAlso at {named}{more}.",
            trailing=(CardLink(f"{'▾' if shown > 1 else '▸'} ×{group.count:,}", toggle), *card.trailing),
            commands=(
                *card.commands,
                CardLink("Hide the Repeats" if shown > 1 else "Show the Repeats", toggle),
            ),
        )

    def _with_site(self, card: Card, group: Group, site: str) -> Card:
        def show_source() -> None:
            assert card.choose
            card.choose()
            self.lab.reveal("source")

        offered = [CardLink("Show the Source", show_source)]
        if group.advice:
            offered.append(CardLink("Copy the Repaired Code", partial(commands.copy_repair, self.lab, group)))
        return replace(
            card,
            place=site,
            trailing=(CardLink("source", show_source), *card.trailing),
            commands=(*card.commands, *offered),
        )

    def _ask_why(self) -> None:
        results, ids = self.lab.results, self.lab.selection.steps
        analysis, notes = results.analysis.value, results.annotations.value
        wanted = bool(notes and notes.has_safe_arcs) and self.lab.selection.subject is None
        asked = (self.lab.document.revision, ids, wanted)
        if asked != self._asked:
            self._asked, self._chains = asked, []
            self._why.cancel()
            if analysis and notes and wanted and len(ids) in (1, 2):
                self._why.request(partial(chains, analysis, notes, ids), self._explained, wait=True)

    def _explained(self, found: list[Chain]) -> None:
        self._chains = found
        self.invalidate()

    def _go_to_chains(self) -> None:
        self.refresh()
        notes = self.lab.results.annotations.value
        if self._chains:
            self.cards.doItemsLayout()
            self.cards.setCurrentIndex(self.cards.model().index(self.cards.count - len(self._chains), 0))
            self.cards.setFocus()
        elif self._why.busy or not (notes and notes.has_safe_arcs):
            self.lab.notify(self.lab.results.analysis.problem or "The dependencies are still being traced.")
        else:
            self.lab.notify(
                "No safe dependency ends at the selection or relies on it. Select one step, or two."
            )

    def _finding_card(self, places: Mapping[int, str], finding: Finding, group: Group | None = None) -> Card:
        lab, path = self.lab, self.lab.path
        text, advice = (group.text, group.advice) if group else (finding.text, finding.advice)
        take_advice = partial(commands.follow_advice, lab, path, advice)
        offered = [CardLink("Follow This Advice", take_advice)] if advice else []
        if finding.kind.is_fault:
            offered.append(CardLink("Reduce to This Finding", partial(commands.reduce_to, lab, finding)))
        apart = (CardLink(f"{plural(finding.frames_apart, 'frame')} later"),) if finding.frames_apart else ()
        resources = [*(side.part.name for side in (finding.earlier, finding.later) if side), finding.resource]
        return Card(
            kind_icon(finding.kind, finding.certain),
            capitalized(finding.title),
            kind_tone(finding.kind, finding.certain),
            f"{text}\n{finding.vuid}" if finding.vuid else text,
            subject_links(lab, places, resources, finding.first, finding.second) + apart,
            (CardLink("apply", take_advice),) if advice else (),
            partial(lab.selection.select_subject, finding, finding.culprit, finding.keys),
            tuple(offered),
        )

    def _chain_card(self, places: Mapping[int, str], chain: Chain) -> Card:
        arc = chain.arc
        apart = (
            (CardLink("next frame" if arc.frames_apart == 1 else "later frame"),) if arc.frames_apart else ()
        )
        return Card(
            icon("link-variant", Tone.GOOD),
            f"Safe {arc.kind}",
            Tone.GOOD,
            "\n".join(f"› {reason.text}" for reason in chain.reasons),
            subject_links(self.lab, places, [arc.resource], arc.first, arc.second) + apart,
        )
