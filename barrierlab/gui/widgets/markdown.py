"""Shows a path's Markdown. It may come from a stranger, so HTML stays text and nothing is loaded."""

from collections.abc import Sequence
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token
from PySide6.QtCore import QSize, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QFontInfo
from PySide6.QtWidgets import QTextBrowser

from barrierlab.gui.widgets.theme import Tone, color, mono_font
from barrierlab.path.model import Path
from barrierlab.path.step_numbers import named_steps

OWN_SCHEME = "lab"
_LONGEST = 50_000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable("table").disable("image")


def own_link(command: str, text: str) -> str:
    return f"<a href='{OWN_SCHEME}:{command}'>{escape(text)}</a>"


def with_step_links(text: str, path: Path) -> str:
    """Plain text as HTML. Each step number is a link whose command is the step's id."""
    parts, at = list[str](), 0
    for start, end, id in named_steps(text, path):
        parts += escape(text[at:start]), own_link(str(id), text[start:end])
        at = end
    return "".join(parts) + escape(text[at:])


def _link_steps(tokens: Sequence[Token], path: Path) -> list[Token]:
    """Joins the lines of a paragraph first, as a line may end between "step" and its number."""
    joined: list[Token] = []
    in_link = False
    for token in tokens:
        in_link = token.type == "link_open" or (in_link and token.type != "link_close")
        if in_link or token.type not in ("text", "softbreak"):
            joined.append(token)
            continue
        if not joined or joined[-1].type != "html_inline":
            joined.append(Token("html_inline", "", 0))
        joined[-1].content += token.content if token.type == "text" else " "
    for token in joined:
        if token.type == "html_inline":
            token.content = with_step_links(token.content, path)
    return joined


def markdown_html(text: str, path: Path | None = None) -> str:
    """With a `path`, the numbers of its steps become links."""
    tokens = _MARKDOWN.parse(text if len(text) <= _LONGEST else text[:_LONGEST] + " …")
    for token in tokens:
        if path and token.children:
            token.children = _link_steps(token.children, path)
    rendered: str = _MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {})
    return rendered


class MarkdownView(QTextBrowser):
    """A web link opens the browser. Links of `OWN_SCHEME`, which no Markdown can hold, are reported."""

    commanded = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.setOpenLinks(False)
        self.setFrameShape(QTextBrowser.Shape.NoFrame)
        self.document().setDocumentMargin(6)
        self.anchorClicked.connect(self._follow)
        self.highlighted.connect(lambda url: self.setToolTip(url.host()))
        self._html = ""

    def minimumSizeHint(self) -> QSize:
        return QSize(80, 40)

    def loadResource(self, type: int, name: QUrl | str) -> Any:
        return b""

    def set_html(self, html: str) -> None:
        """For `markdown_html`, and what the lab builds around it from escaped text."""
        style = f"""<style>
            p, ul, ol, pre, table {{ margin-top: 0; margin-bottom: 6px }}
            ul, ol {{ -qt-list-indent: 0; margin-left: 14px }}
            h1, h2, h3, h4 {{ font-size: medium; margin: 0 0 4px 0 }}
            code, pre {{ font-family: '{QFontInfo(mono_font()).family()}'; white-space: pre-wrap }}
            code {{ color: {color(Tone.SYNC).name()} }}
            a {{ color: {color(Tone.ACCENT).name()} }}
            .muted {{ color: {color(Tone.MUTED).name()} }}
        </style>"""
        if style + html != self._html:
            self._html = style + html
            self.setHtml(self._html)

    def _follow(self, url: QUrl) -> None:
        if url.scheme() == OWN_SCHEME:
            self.commanded.emit(url.path())
        else:
            QDesktopServices.openUrl(url)
