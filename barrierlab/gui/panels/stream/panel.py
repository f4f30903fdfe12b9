"""The stream list with its buttons, its filter and its menu."""

from functools import partial

from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence, QShortcut
from PySide6.QtWidgets import QHBoxLayout, QMenu, QVBoxLayout

from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.panels.stream.actions import LIST_ONLY, MENU
from barrierlab.gui.panels.stream.view import StreamView
from barrierlab.gui.state.actions import add_key, add_named
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.maintainer import Maintainer
from barrierlab.gui.widgets.common import Combo, with_menu
from barrierlab.gui.widgets.labels import action_button, described, tool_button
from barrierlab.path.model import SWAPCHAIN


class StreamPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.view = StreamView(lab)
        self.view.addActions([lab.actions[name] for name in LIST_ONLY])
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.customContextMenuRequested.connect(self._show_menu)
        self.view.activated.connect(partial(lab.reveal, "step", True))
        self.setFocusProxy(self.view)
        self.add = tool_button("plus", "Add a step after the selection (Insert)", lambda: None, "Add")
        with_menu(self.add, QMenu.menuInAction(lab.actions["add"]))
        self.add_pass = tool_button(
            "layers-plus", "Add a whole pass after the selection (P)", lambda: None, "Pass"
        )
        with_menu(self.add_pass, QMenu.menuInAction(lab.actions["pass"]))
        self.filter = described(Combo("Filter", 3), "Show only the steps that affect one resource (Ctrl+F)")
        self.filter.activated.connect(lambda: self.view.state.set_filter(self.filter.currentData()))
        self._names: list[str] | None = None
        self._folding = [QAction("Fold All", self), QAction("Unfold All", self)]
        for action, key, folded in zip(self._folding, "-+", (True, False), strict=True):
            action.setShortcut(QKeySequence(key))
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
            action.triggered.connect(lambda _=False, folded=folded: self.view.state.fold_all(folded))
        self.view.addActions(self._folding)
        add_key(self.view, "Ins", self.add.showMenu, "Add a step")
        add_key(self.view, "P", self.add_pass.showMenu, "Add a pass")
        add_key(self.view, "Ctrl+A", self._select_all, "Select all steps")
        QShortcut(QKeySequence("Ctrl+F"), self, self._open_filter).setWhatsThis(
            "Filter the steps by resource"
        )
        for name in ("up", "down", "section"):
            lab.actions[name].triggered.connect(self.view.show_selection)
        for maintainer in lab.findChildren(Maintainer):
            maintainer.updated.connect(self.view.show_selection)
        self._lay_out()
        self.follow(self.view.state.changed)

    def _lay_out(self) -> None:
        row = QHBoxLayout()
        row.setContentsMargins(2, 2, 2, 2)
        row.setSpacing(0)
        row.addWidget(self.add_pass)
        row.addWidget(self.add)
        for name in ("barrier", "maintain", "duplicate", "disable", "delete"):
            row.addWidget(action_button(self.lab.actions[name]))
        row.addSpacing(4)
        row.addWidget(self.filter, 1)
        column = QVBoxLayout(self)
        column.setContentsMargins(0, 0, 0, 0)
        column.setSpacing(0)
        column.addLayout(row)
        column.addWidget(self.view)

    def refresh(self) -> None:
        names = list(dict.fromkeys((*self.lab.path.buffers, *self.lab.path.images, SWAPCHAIN)))
        if names != self._names:
            self._names = names
            self.filter.clear()
            self.filter.addItem("All", None)
            for name in names:
                self.filter.addItem(name, name)
        resource = self.view.state.resource
        self.filter.setCurrentIndex(names.index(resource) + 1 if resource in names else 0)

    def _open_filter(self) -> None:
        self.filter.setFocus()
        self.filter.showPopup()

    def _select_all(self) -> None:
        state = self.view.state
        self.lab.selection.select_steps(id for row in state.rows for id in state.steps_of(row))

    def _show_menu(self, point: QPoint) -> None:
        menu = QMenu(self)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        add_named(menu, self.lab, f"{MENU} - why -")
        menu.addActions(self._folding)
        menu.popup(self.view.viewport().mapToGlobal(point))
