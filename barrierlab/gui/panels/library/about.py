"""The open path's task and explanation, how it differs from its baseline, and the way to its twin."""

from functools import partial
from html import escape

from PySide6.QtWidgets import QVBoxLayout

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.catalog import baseline_of, twin_of
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.markdown import MarkdownView, markdown_html, own_link, with_step_links
from barrierlab.path.compare import compare
from barrierlab.path.model import Path
from barrierlab.path.presets import by_name
from barrierlab.words import plural

_MOST_DIFFERENCES = 6
_NOTHING = "This path has no explanation. The Path panel takes one."
_EDITED = "This describes the preset, before your edits."
_HIDDEN = "The explanation is hidden until you press Check."


def _differences(baseline: str, path: Path) -> list[str]:
    """As HTML. A step that only the baseline has gets no link."""
    comparison = compare(by_name()[baseline].path, path)
    ours = {f"{row.text}." for row in comparison.rows if row.new and not row.same}
    return [with_step_links(text, path) if text in ours else escape(text) for text in comparison.sentences()]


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
        self.follow(lab.document.changed, lab.document.saved, lab.theme.changed)

    def refresh(self) -> None:
        baseline = None if self.lab.document.answers_hidden else baseline_of(self.lab.document)
        self._background.cancel()
        if baseline is None or self._opened is not self.lab.document.opened:
            self._show(None)
        if baseline:
            self._background.request(partial(_differences, baseline, self.lab.path), self._show)

    def _show(self, differences: list[str] | None) -> None:
        document, bar = self.lab.document, self.view.verticalScrollBar()
        path, twin, baseline = document.path, twin_of(document), baseline_of(document)
        parts = [f"<p><b>{escape(path.title or document.name)}</b></p>"]
        parts += self._edits()
        if path.exercise:
            parts.append(self._linked(path.exercise.task, (document.opened.exercise or path.exercise).task))
        if document.answers_hidden:
            parts += [f"<p class='muted'>{_HIDDEN}</p>"] * bool(path.about.strip())
        else:
            parts += [f"<p>Repaired in {own_link('twin', twin)}</p>"] if twin else []
            parts.append(self._linked(path.about, document.opened.about))
            parts += [f"<p class='muted'>{_NOTHING}</p>"] * (not path.about.strip() and not path.exercise)
        if baseline and differences is not None:
            parts.append(
                f"<p><b>Against {own_link('baseline', baseline)}</b> ({own_link('compare', 'compare')})</p>"
            )
            more = len(differences) - _MOST_DIFFERENCES
            told = differences[:_MOST_DIFFERENCES] + [f"And {more:,} more."] * (more > 0)
            parts += [f"<p>{sentence}</p>" for sentence in told or ["No difference."]]
        top = bar.value() if self._opened is document.opened else 0
        self._opened = document.opened
        self.view.set_html("".join(parts))
        bar.setValue(top)

    def _linked(self, text: str, as_opened: str) -> str:
        """A text that is as it was opened numbers the steps as they were then, wherever they have moved."""
        document = self.lab.document
        return markdown_html(text, document.opened if text == as_opened else document.path)

    def _edits(self) -> list[str]:
        document, parts = self.lab.document, []
        if not document.is_preset:
            return []
        if document.is_edited_preset:
            older = f" {_EDITED}" * (document.path.about == document.opened.about)
            parts.append(f"<p class='muted'>✎ Edited ({own_link('revert', 'revert')}).{older}</p>")
        if others := len(set(self.lab.kept_edits.versions(document.name)) - {document.kept}):
            link = own_link("version", plural(others, "other version"))
            parts.append(f"<p class='muted'>✎ Also kept: {link} with your edits.</p>")
        return parts

    def _command(self, command: str) -> None:
        if command.isdecimal():
            if self.lab.document.step(int(command)):
                self.lab.selection.select_steps([int(command)])
            else:
                self.lab.notify("That step has been deleted.")
        elif command == "revert":
            self.lab.revert_preset()
        elif command == "version":
            self.lab.open_preset(self.lab.document.name)
        elif command == "compare":
            self.lab.reveal("compare")
            self.lab.comparison_requested.emit(baseline_of(self.lab.document))
        elif name := (twin_of if command == "twin" else baseline_of)(self.lab.document):
            self.lab.open_preset(name)
