"""The Help window. The list of keys is read from the window's own actions, so it cannot fall behind."""

import pathlib
import tomllib
from collections.abc import Iterable, Iterator
from html import escape
from itertools import groupby
from typing import NamedTuple

from PySide6.QtCore import Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QDialog, QDockWidget, QLineEdit, QMenu, QMenuBar, QTabBar, QVBoxLayout, QWidget

from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.state.actions import make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.markdown import MarkdownView, markdown_html

KEYS, GLOSSARY = range(2)


class Entry(NamedTuple):
    heading: str
    term: str
    meaning: str  # in Markdown


def glossary() -> list[Entry]:
    terms = tomllib.loads(pathlib.Path(__file__).with_name("glossary.toml").read_text(encoding="utf-8"))
    return [Entry("", term, terms[term]) for term in sorted(terms, key=str.casefold)]


def _actions(menu: QMenu, menus: dict[QAction, QMenu]) -> Iterator[QAction]:
    for action in menu.actions():
        yield from _actions(menus[action], menus) if action in menus else [action]


def _key_text(keys: list[QKeySequence]) -> str:
    return " or ".join(key.toString(QKeySequence.SequenceFormat.NativeText) for key in keys)


def keys(window: QWidget) -> list[Entry]:
    """Those of each menu, and then those that each panel has of its own."""
    bar = window.findChild(QMenuBar)
    assert bar
    found: dict[QAction | QShortcut, Entry] = {}

    def add(place: str, actions: Iterable[QAction]) -> None:
        for action in (action for action in actions if action.shortcuts()):
            found.setdefault(action, Entry(place, _key_text(action.shortcuts()), action.iconText()))

    menus = {menu.menuAction(): menu for menu in window.findChildren(QMenu)}
    for title in bar.actions():
        add(title.iconText(), _actions(menus[title], menus))
    for dock in window.findChildren(QDockWidget):
        place = f"In {dock.windowTitle()}"
        add(place, (action for widget in dock.findChildren(QWidget) for action in widget.actions()))
        for key in (key for key in dock.findChildren(QShortcut) if key.whatsThis()):
            found[key] = Entry(place, _key_text(key.keys()), key.whatsThis())
    return list(found.values())


class HelpWindow(QDialog):
    def __init__(self, lab: Lab, page: int) -> None:
        super().__init__(lab.window)
        self.setWindowTitle("Help")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._pages = keys(lab.window), glossary()
        self.tabs = QTabBar(expanding=False)
        for title in ("&Keys", "&Glossary"):
            self.tabs.addTab(title)
        self.tabs.setCurrentIndex(page)
        self.search = QLineEdit(placeholderText="Search", clearButtonEnabled=True)
        self.search.setAccessibleName("Search")
        self.view = MarkdownView()
        column = QVBoxLayout(self)
        for widget in (self.tabs, self.search, self.view):
            column.addWidget(widget)
        for signal in (self.tabs.currentChanged, self.search.textChanged, lab.theme.changed):
            signal.connect(self._fill)
        self._fill()
        self.search.setFocus()
        self.resize(
            min(self.fontMetrics().averageCharWidth() * 110, lab.window.width()), lab.window.height() * 4 // 5
        )

    def _fill(self) -> None:
        words, parts = self.search.text().casefold().split(), []
        entries = self._pages[self.tabs.currentIndex()]
        shown = (entry for entry in entries if all(word in " ".join(entry).casefold() for word in words))
        for heading, group in groupby(shown, lambda entry: entry.heading):
            parts.append(f"<tr><td colspan='2' class='muted'><br>{escape(heading)}</td></tr>" * bool(heading))
            for _, term, meaning in group:
                text = markdown_html(meaning).strip().removeprefix("<p>").removesuffix("</p>")
                parts.append(f"<tr><td width='28%'><b>{escape(term)}</b></td><td>{text}</td></tr>")
        table = f"<table width='100%' cellpadding='3'>{''.join(parts)}</table>"
        self.view.set_html(table if parts else "<p class='muted'>Nothing matches.</p>")


def add_help(lab: Lab, bars: Bars) -> None:
    def show(page: int) -> None:
        for old in lab.window.findChildren(HelpWindow):
            old.close()
        HelpWindow(lab, page).show()

    bars.help.addAction(make_action(lab, "keys", "&Keys", lambda: show(KEYS), "Ctrl+/"))
    bars.help.addAction(make_action(lab, "glossary", "&Glossary", lambda: show(GLOSSARY), "Shift+F1"))
