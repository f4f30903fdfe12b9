"""Above a step's grids: where the program makes the call, and whether a tick reaches all its uses."""

from functools import partial

from PySide6.QtWidgets import QCheckBox, QHBoxLayout, QWidget

from barrierlab.analysis.sites import Sites
from barrierlab.gui.panels.inspector.parts import Part
from barrierlab.gui.state.call_stacks import about, chain
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.site_edits import other_uses
from barrierlab.gui.widgets.labels import PlainLabel, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.path.steps import Step

_ALL_USES = "One line of code makes all these calls, so a tick edits each that has the same masks."


class SiteRow(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab, self._sites = lab, Sites(lab.document.opened)
        self.place = PlainLabel(tone=Tone.MUTED, verbatim=True)
        self.all_uses = QCheckBox()
        self.all_uses.setChecked(True)
        self.all_uses.setToolTip(tooltip(_ALL_USES))
        stack = tool_button("code-braces", "Show the call stack", partial(lab.reveal, "source"))
        row = QHBoxLayout(self)
        row.setContentsMargins(2, 0, 4, 0)
        row.setSpacing(2)
        for widget in (stack, self.place, self.all_uses):
            widget.setFont(small_font())
            row.addWidget(widget, int(widget is self.place))
        self.hide()

    def _others(self, part: Part) -> list[Step]:
        opened = self._lab.document.opened
        if self._sites.path is not opened:
            self._sites = Sites(opened)
        return other_uses(self._sites, self._lab.path, part.owner, part.keys) if opened.sites else []

    def edited_with(self, part: Part) -> list[Step]:
        """The other steps that a tick in the part's grids is meant for."""
        return self._others(part) if self.all_uses.isChecked() else []

    def show_step(self, step: Step | None, part: Part | None) -> None:
        sites, is_made = self._lab.path.sites, part is not None and part.keys[:1] == ("dependencies",)
        name = step and ((is_made and vars(step).get("created_at")) or step.site)
        stack = sites[name].stack if name and name in sites else ()
        self.setVisible(bool(stack))
        if step and stack:
            self.place.show_text(" · ".join(filter(None, [chain(stack), about(step)])))
            self.place.setToolTip(tooltip("\n".join(map(str, stack[:32])), verbatim=True))
            others = len(self._others(part)) if part else 0
            self.all_uses.setText(f"All {others + 1:,} uses")
            self.all_uses.setVisible(others > 0)
