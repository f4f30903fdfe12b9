"""Shows whether the readback had the right bytes, in the normal order and in a forced one."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QHBoxLayout, QVBoxLayout

from barrierlab.gui.panels.answers.section import Heading, detail_label, not_said_above, show_detail
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.results import Tally
from barrierlab.gui.widgets.labels import PlainLabel, action_button, tooltip
from barrierlab.gui.widgets.theme import Tone, mono_font
from barrierlab.path.memory import part_text, region
from barrierlab.path.model import Path
from barrierlab.runtime.worker.messages import Hashes

_MOST_NAMED = 3


def hashed_text(path: Path) -> str:
    """What the hash is of, such as "of out, picture"."""
    names = [part_text(path, region(path, ref)) for ref in path.readback[:_MOST_NAMED]]
    more = len(path.readback) - len(names)
    return f"of {', '.join(names)}{f' and {more} more' if more else ''}" if names else ""


class DataSection(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.witness = action_button(lab.actions["witness"], with_text=True)
        self.witness.setAutoRaise(False)
        meaning = "A hash of what `readback` names, against the same steps run fully serialized."
        self.heading = Heading("Data", meaning, self.witness)
        self.hash = PlainLabel()
        self.hash.setFont(mono_font())
        self.hash.setContentsMargins(6, 0, 4, 1)
        self.hash.setContextMenuPolicy(Qt.ContextMenuPolicy.ActionsContextMenu)
        self.hash.addAction("Copy", self._copy)
        self.hashed = PlainLabel(tone=Tone.MUTED, verbatim=True)
        self.hashed.setContentsMargins(2, 0, 4, 1)
        self.detail = detail_label()
        self.forced = detail_label()
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        line = QHBoxLayout()
        line.addWidget(self.hash)
        line.addWidget(self.hashed, 1)
        column.addWidget(self.heading)
        column.addLayout(line)
        column.addWidget(self.detail)
        column.addWidget(self.forced)
        results = lab.results
        self.follow(results.hashes.changed, results.tally.changed, results.witness.changed)

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.hash.text())

    def refresh(self) -> None:
        results = self.lab.results
        hashes, tally = results.hashes.value, results.tally.value
        shown, detail = "", results.hashes.problem or ""
        if hashes is None or tally is None:
            self.heading.show_state(*(("Not run", Tone.WARN) if detail else ("Running…", Tone.MUTED)))
            if detail in (results.machine_problem, results.verdict.problem):
                detail = ""  # it stands above already
        elif hashes.no_reference or not hashes.right:
            self.heading.show_state("No reference", Tone.WARN)
            shown, detail = "".join(hashes.hashes[:1]), hashes.no_reference or ""
        else:
            lucky = results.report.value and results.report.value.faults_as_stated
            # The notes tell of races that the run could not have: its queues shared, or its frames in turn.
            tone = Tone.BAD if not tally.all_matched else Tone.WARN if lucky or hashes.notes else Tone.GOOD
            self.heading.show_state(f"Matches {tally.matched:,}/{tally.frames:,}", tone)
            wrong = (got for got, right in zip(hashes.hashes, hashes.right, strict=False) if got != right)
            shown, detail = next(wrong, hashes.hashes[0]), self._remarks(hashes, tally)
        self.hash.show_text(shown)
        self.hash.setMinimumWidth(self.hash.fontMetrics().horizontalAdvance(shown) + 12)
        self.hashed.show_text(hashed_text(self.lab.path) if shown else "")
        self.hashed.setToolTip(
            tooltip(f"The hash is {self.hashed.text()}. The Path panel chooses that.", True)
        )
        for label in (self.hash, self.hashed):
            label.setVisible(bool(shown) or results.hashes.pending)
        show_detail(self.detail, detail, 200)
        self._show_witness()

    def _remarks(self, hashes: Hashes, tally: Tally) -> str:
        document, report, remarks = self.lab.document, self.lab.results.report.value, []
        if not tally.all_matched:
            remarks.append("That is the hash of a wrong frame: see Bytes.")
        elif report and report.faults:
            remarks.append("Right bytes prove nothing: this device hid the fault.")
        elif report and report.possible_faults:
            remarks.append("Right bytes prove nothing: a device can hide the possible fault.")
        if tally.as_opened and document.path is not document.opened:
            if tally.as_opened == hashes.right[0]:
                remarks.append("Same result as when opened.")
            elif document.path.readback == document.opened.readback:
                remarks.append(f"Differs from {tally.as_opened}, as opened.")
            else:
                remarks.append("It now reads back other resources than when it was opened.")
        return " ".join([*remarks, *not_said_above(self.lab, hashes.notes)])

    def _show_witness(self) -> None:
        result = self.lab.results.witness
        text, self.forced.tone = result.problem or "", Tone.WARN
        if result.value and (hashes := result.value.hashes):
            wrong = hashes.matched < len(hashes.right)
            text = f"Forced order: {'WRONG bytes' if wrong else 'the same bytes'}, {hashes.hashes[0]}."
            self.forced.tone = Tone.BAD if wrong else Tone.TEXT
        show_detail(self.forced, text, 200)
