"""The stream's commands as actions, enabled as the selection allows."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMenu

from barrierlab.gui.panels.stream import clipboard, commands
from barrierlab.gui.panels.stream.look import GROUP_ICONS, op_icon
from barrierlab.gui.state.actions import make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.state.maintainer import Maintainer
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import icon
from barrierlab.path.commands.base import Group
from barrierlab.path.steps import OPS, Barrier
from barrierlab.path.templates import templates

# In a text field these keys mean something else, so they act only while the list has the focus.
LIST_ONLY = ("copy", "cut", "delete", "disable", "up", "down")
MENU = "pass add barrier maintain - cut copy duplicate delete disable - up down section - merge split"
_SUBMENUS = {Group.RAY_TRACING: "Ray tracing", Group.HOST: "Host"}  # so that the menu fits a small screen


def add_menu(lab: Lab) -> QMenu:
    menu = QMenu("&Add Step", lab.window)
    menu.setIcon(icon("plus"))
    menu.setToolTipsVisible(True)
    for group in Group:
        menu.addSeparator()
        own = menu.addMenu(icon(GROUP_ICONS[group]), _SUBMENUS[group]) if group in _SUBMENUS else menu
        own.setToolTipsVisible(True)
        for op, kind in OPS.items():
            if kind.group == group:
                text = op.replace("_", " ").capitalize()
                action = own.addAction(op_icon(op), text, partial(commands.add, lab, op))
                action.setToolTip(tooltip(kind.__doc__ or ""))
    return menu


def pass_menu(lab: Lab) -> QMenu:
    menu = QMenu("Add Pass", lab.window)
    menu.setIcon(icon("layers-plus"))
    menu.setToolTipsVisible(True)
    for name, template in templates().items():
        action = menu.addAction(template.menu_text, partial(commands.add_pass, lab, name))
        action.setToolTip(tooltip(template.about))
    return menu


def make_stream_actions(lab: Lab) -> None:
    Maintainer(lab)
    lab.actions["pass"] = pass_menu(lab).menuAction()
    lab.actions["add"] = add_menu(lab).menuAction()
    keep = "Keep barriers up to date as work is added and moved. One that you edit becomes yours"
    between = "Insert a barrier after the selected step, or between two, with its masks filled in"
    for name, text, act, keys, picture, tip in (
        ("barrier", "Insert &Barrier", commands.insert_barrier, "Ctrl+B", "boom-gate-outline", between),
        ("maintain", "&Keep Barriers Up to Date", commands.toggle_maintaining, "Ctrl+K", "autorenew", keep),
        ("cut", "Cut Steps", clipboard.cut, "Ctrl+X", "content-cut", ""),
        ("copy", "Copy Steps", clipboard.copy, "Ctrl+C", "content-copy", ""),
        ("duplicate", "D&uplicate", commands.duplicate, "Ctrl+D", "content-duplicate", ""),
        ("delete", "&Delete", commands.delete, "Del", "delete-outline", ""),
        ("disable", "Di&sable", commands.toggle_disabled, "Space", "eye-off-outline", "Disable or enable"),
        ("up", "Move U&p", partial(commands.move_by, direction=-1), "Alt+Up", "arrow-up", ""),
        ("down", "Move Do&wn", partial(commands.move_by, direction=1), "Alt+Down", "arrow-down", ""),
        ("section", "Move &to Setup", commands.move_to_other_section, "", "", ""),
        ("merge", "&Merge Barriers", commands.merge, "Ctrl+M", "call-merge", "Merge barriers into one call"),
        (
            "split",
            "Sp&lit Barrier",
            commands.split,
            "Ctrl+Shift+M",
            "call-split",
            "Split the call into one call for each entry",
        ),
    ):
        action = make_action(lab, name, text, partial(act, lab), keys, picture, tip)
        if name in LIST_ONLY:
            action.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
    lab.actions["maintain"].setCheckable(True)
    for signal in (lab.selection.changed, lab.document.changed):
        signal.connect(partial(_enable, lab))
    _enable(lab)


def _enable(lab: Lab) -> None:
    steps, actions = commands.chosen(lab), lab.actions
    for name in ("duplicate", "section", *LIST_ONLY):
        actions[name].setEnabled(bool(steps))
    actions["maintain"].setEnabled(lab.path.exercise is None)
    actions["maintain"].setChecked(lab.path.maintain_barriers and lab.path.exercise is None)
    calls = [step for step in steps if isinstance(step, Barrier)]
    actions["merge"].setEnabled(bool(calls) and len(calls) == len(steps))
    actions["split"].setEnabled(len(steps) == len(calls) == 1 and len(calls[0].barriers) > 1)
    actions["disable"].setText("&Enable" if steps and all(step.disabled for step in steps) else "Di&sable")
    in_setup = bool(steps) and lab.path.positions()[steps[0].id] < len(lab.path.setup)
    actions["section"].setText("Move &to the Frame" if in_setup else "Move &to Setup")
