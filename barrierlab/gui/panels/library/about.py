"""The open path's explanation, how it differs from its baseline, and the way to its repaired twin."""

from functools import partial
from html import escape

from PySide6.QtWidgets import QVBoxLayout

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.catalog import baseline_of, twin_of
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.markdown import OWN_SCHEME, MarkdownView, markdown_html
from barrierlab.path.compare import compare
from barrierlab.path.model import Path
from barrierlab.path.presets import by_name

_MOST_DIFFERENCES = 6
_NOTHING = "This path has no explanation. The Path panel takes one."
_EDITED = "This describes the preset, before your edits."


def _differences(baseline: str, path: Path) -> list[str]:
    return compare(by_name()[baseline].path, path).sentences()


def _link(command: str, text: str) -> str:
    return f"<a href='{OWN_SCHEME}:{command}'>{escape(text)}</a>"


class AboutPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.view = MarkdownView()
        self.view.setAccessibleName("About this path")
        self.view.commanded.connect(self._command)
        self._background = Latest(lab.jobs, "about")
        self._opened: Path | None = None
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.view)
        self.follow(lab.document.changed, lab.theme.changed)

    def refresh(self) -> None:
        baseline = baseline_of(self.lab.document)
        self._background.cancel()
        if baseline is None or self._opened is not self.lab.document.opened:
            self._show(None)
        if baseline:
            self._background.request(partial(_differences, baseline, self.lab.path), self._show)

    def _show(self, differences: list[str] | None) -> None:
        document, bar = self.lab.document, self.view.verticalScrollBar()
        path, twin, baseline = document.path, twin_of(document), baseline_of(document)
        parts = [f"<p><b>{escape(path.title or document.name)}</b></p>"]
        if document.preset and path.about == document.opened.about and path.steps != document.opened.steps:
            parts.append(f"<p class='muted'>{_EDITED}</p>")
        if twin:
            parts.append(f"<p>Repaired in {_link('twin', twin)}</p>")
        parts.append(markdown_html(path.about) if path.about.strip() else f"<p class='muted'>{_NOTHING}</p>")
        if baseline and differences is not None:
            parts.append(
                f"<p><b>Against {_link('baseline', baseline)}</b> ({_link('compare', 'compare')})</p>"
            )
            more = len(differences) - _MOST_DIFFERENCES
            told = differences[:_MOST_DIFFERENCES] + [f"And {more:,} more."] * (more > 0)
            parts += [f"<p>{escape(sentence)}</p>" for sentence in told or ["No difference."]]
        top = bar.value() if self._opened is document.opened else 0
        self._opened = document.opened
        self.view.set_html("".join(parts))
        bar.setValue(top)

    def _command(self, command: str) -> None:
        if command == "compare":
            self.lab.reveal("compare")
            self.lab.comparison_requested.emit(baseline_of(self.lab.document))
        elif name := (twin_of if command == "twin" else baseline_of)(self.lab.document):
            self.lab.open_preset(name)
