"""Shows a path's Markdown. It may come from a stranger, so HTML stays text and nothing is loaded."""

from typing import Any

from markdown_it import MarkdownIt
from PySide6.QtCore import QSize, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QFontInfo
from PySide6.QtWidgets import QTextBrowser

from barrierlab.gui.widgets.theme import Tone, color, mono_font

OWN_SCHEME = "lab"
_LONGEST = 50_000


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("https://", "http://"))


_MARKDOWN = _Markdown("commonmark", {"html": False}).enable("table").disable("image")


def markdown_html(text: str) -> str:
    rendered: str = _MARKDOWN.render(text if len(text) <= _LONGEST else text[:_LONGEST] + " …")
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
