"""What the selected step reads and writes, in the words of the grids: a barrier must name just these."""

from functools import partial

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.validity.log import part_text
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.spec.names import mask_text
from barrierlab.words import plural

_MOST_LINES = 24


def _text(analysis: Analysis, step: int) -> str:
    lines = [
        f"{'Writes' if side.writes else 'Reads'} {part_text(analysis.path, side.part)} "
        + (f"in {mask_text(side.stage)}, as {mask_text(side.access)}" if side.stage else f"({side.role})")
        for side in analysis.sides(step)
    ]
    lines = list(dict.fromkeys(lines))
    more = [f"and {plural(len(lines) - _MOST_LINES, 'more line')}"] if lines[_MOST_LINES:] else []
    return "\n".join([*lines[:_MOST_LINES], *more])


class AccessList(PlainLabel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(tone=Tone.SYNC, wrap=True)
        self._lab = lab
        self._asked: object = None
        self._background = Latest(lab.jobs, "accesses")  # the analysis may be busy with another question
        self.setFont(small_font())
        self.setContentsMargins(6, 4, 6, 4)
        self.setAccessibleName("Accesses of the step")
        self.hide()

    def show_step(self, step: int | None) -> None:
        analysis = self._lab.results.analysis.value
        asked = (self._lab.document.revision, step) if analysis else None
        if asked != self._asked:
            self._asked = asked
            self._background.cancel()
            self._show("")
            if analysis and step is not None:
                self._background.request(partial(_text, analysis, step), self._show)

    def _show(self, text: str) -> None:
        self.show_text(text)
        self.setVisible(bool(text))
