"""The menus and the toolbar."""

import pathlib
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QKeySequence
from PySide6.QtWidgets import QMainWindow, QMenu, QMessageBox, QToolBar, QToolButton

from barrierlab import __version__
from barrierlab.gui.panels.answers.commands import make_answer_actions
from barrierlab.gui.panels.answers.syncval import check_choices
from barrierlab.gui.panels.stream.actions import MENU, make_stream_actions
from barrierlab.gui.shell.bars import FlatBar
from barrierlab.gui.shell.docks import Docks
from barrierlab.gui.state.actions import add_choices, add_named, make_action
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import Combo, on_font_change
from barrierlab.gui.widgets.labels import menu_text, message_box, tooltip
from barrierlab.gui.widgets.theme import MODES, ZOOMS, icon
from barrierlab.path.fields import Api
from barrierlab.path.legacy import converted
from barrierlab.path.model import Path

_OPENABLE = (
    "Paths, captures and results (*.toml *.gfxr *.rdc *.xml *.json *.jsonl *.txt *.log *.html);;All files (*)"
)
_NUMBERED_PANELS = 9

Choices = list[tuple[str, bool, Callable[[], object]]]


def _open(lab: Lab) -> None:
    if file := lab.ask_open_file("Open a path, or import a capture or log", _OPENABLE):
        lab.open_file(file)


def _convert(lab: Lab, api: Api) -> None:
    if lab.edit(f"Convert to {api}", lambda path: converted(path, api)) and api == "legacy":
        lab.notify("Converted. Where legacy flags are coarser, the masks have widened.")


def _single_frame(lab: Lab) -> None:
    lab.controls.set_running(False)
    lab.controls.frame_requested.emit()


def _zoom(lab: Lab, by: int) -> None:
    """By so many sizes. 0 goes back to the normal one."""
    at = min(max(ZOOMS.index(lab.theme.zoom) + by, 0), len(ZOOMS) - 1)
    lab.theme.set_zoom(ZOOMS[at] if by else 100)
    lab.settings.setValue("zoom", lab.theme.zoom)
    lab.notify(f"Text at {lab.theme.zoom}%. Ctrl+0 sets it back." if by else "Text at 100%.")


def _about(lab: Lab) -> None:
    text = (
        f"barrierlab {__version__}\nA lab for Vulkan synchronization.\n\n"
        "Syncval is the Khronos layer on a real run. Analysis is the lab's model of the spec. "
        "Data is a hash of what was read back. Cost is timed against a baseline, with the layer off."
    )
    box = message_box(lab.window, "About barrierlab", text, QMessageBox.Icon.NoIcon)
    box.setIconPixmap(lab.window.windowIcon().pixmap(64))
    box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    box.open()


def make_actions(lab: Lab) -> None:
    make, document, controls = partial(make_action, lab), lab.document, lab.controls
    make("new", "&New", lambda: lab.open(Path()), "Ctrl+N", "file-outline")
    make("open", "&Open…", partial(_open, lab), "Ctrl+O", "folder-open-outline")
    make("save", "&Save", partial(lab.save, wait=False), "Ctrl+S", "content-save-outline")
    make("save-as", "Save &As…", partial(lab.save_as, wait=False), "Ctrl+Shift+S")
    make("revert", "Re&vert the Preset", lab.revert_preset, tip="Take back all your edits to this preset")
    make("zoom-in", "Larger Text", partial(_zoom, lab, 1), "Ctrl++ Ctrl+=")
    make("zoom-out", "Smaller Text", partial(_zoom, lab, -1), "Ctrl+-")
    make("zoom-reset", "Normal Text Size", partial(_zoom, lab, 0), "Ctrl+0")
    make("quit", "&Quit", lab.window.close, "Ctrl+Q")
    make("undo", "&Undo", document.undo, "Ctrl+Z", "undo")
    make("redo", "&Redo", document.redo, "Ctrl+Shift+Z Ctrl+Y", "redo")
    make("legacy", "Convert to Legacy Barriers", partial(_convert, lab, "legacy"))
    make("sync2", "Convert to Synchronization2", partial(_convert, lab, "sync2"))
    make("run", "&Run", lambda: controls.set_running(not controls.running), "F5", "play", "Run or pause")
    make("frame", "Single &Frame", partial(_single_frame, lab), "F6", "skip-next")
    make("restart", "Res&tart", controls.restart, "Ctrl+Shift+F5", "restart", "Start both workers afresh")
    make("read-back", "Read-&back View", lambda: controls.set_read_back(not controls.read_back)).setCheckable(
        True
    )
    make("about", "&About barrierlab", partial(_about, lab))
    make_stream_actions(lab)
    make_answer_actions(lab)
    for signal in (document.changed, document.saved, controls.changed, lab.results.machine_changed):
        signal.connect(partial(_update, lab))
    _update(lab)


def _update(lab: Lab) -> None:
    actions, running = lab.actions, lab.controls.running
    for name, text in (("undo", lab.document.undo_text), ("redo", lab.document.redo_text)):
        actions[name].setEnabled(text is not None)
        actions[name].setText(f"&{name.capitalize()} {menu_text(text or '')[:60]}".rstrip())
        actions[name].setToolTip(tooltip(f"{name.capitalize()} {text or ''}"))
    actions["revert"].setEnabled(lab.document.is_edited_preset)
    actions["run"].setText("&Pause" if running else "&Run")
    actions["run"].setIcon(icon("pause" if running else "play"))
    actions["read-back"].setChecked(lab.controls.read_back)
    for name in ("run", "frame"):
        actions[name].setEnabled(lab.results.machine_problem is None)


class DevicePicker(Combo):
    def __init__(self, lab: Lab) -> None:
        super().__init__("Device", 26)
        self._lab = lab
        self.activated.connect(self._choose)
        lab.results.machine_changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        """The list stays while a chosen device starts or fails, so that another can be chosen."""
        machine = self._lab.results.machine
        if machine:
            self.clear()
            for row, device in enumerate(machine.devices):
                self.addItem(f"{device.name} (unfit)" if device.unfit else device.name, device.index)
                self.setItemData(row, tooltip(device.unfit or device.driver), Qt.ItemDataRole.ToolTipRole)
            self.setCurrentIndex(self.findData(machine.device.index))
        self.setPlaceholderText(
            "No Vulkan device" if self._lab.results.machine_problem else "Starting the device…"
        )

    def _choose(self) -> None:
        machine = self._lab.results.machine
        if machine is None or machine.device.index != self.currentData():
            self._lab.controls.set_device(str(self.currentData()))


def _recent(lab: Lab, menu: QMenu) -> None:
    menu.clear()
    for name in lab.recent_files():
        menu.addAction(menu_text(name), partial(lab.open_file, pathlib.Path(name)))
    if menu.isEmpty():
        menu.addAction("No files yet").setEnabled(False)


def _themes(lab: Lab) -> Choices:
    def choose(mode: str) -> None:
        lab.theme.set_mode(mode)
        lab.settings.setValue("theme", mode)

    return [(mode.capitalize(), lab.theme.mode == mode, partial(choose, mode)) for mode in MODES]


def _fit_pause(button: QToolButton) -> None:
    button.setMinimumWidth(button.fontMetrics().horizontalAdvance("Pause") + 38)


class Menus:
    """Extensions add to the menus between the constructor and `finish`."""

    def __init__(self, window: QMainWindow, lab: Lab, docks: Docks) -> None:
        self._lab = lab
        titles = ("&File", "&Edit", "&Run", "&View", "&Help")
        self.file, self.edit, self.run, self.view, self.help = (QMenu(title, window) for title in titles)
        for menu in (self.file, self.edit, self.run, self.view, self.help):
            window.menuBar().addMenu(menu)
        add_named(self.file, lab, "new open")
        recent = self.file.addMenu("Open &Recent")
        recent.aboutToShow.connect(partial(_recent, lab, recent))
        add_named(self.file, lab, "save save-as revert -")
        add_named(
            self.edit,
            lab,
            f"undo redo - {MENU} - fix preview-fix tighten preview-tighten reduce - legacy sync2 -",
        )
        add_named(self.run, lab, "run frame witness - pin unpin -")
        add_choices(self.run.addMenu("&Validation"), partial(check_choices, lab))
        add_named(self.run, lab, "restart setup -")
        self._fill_view(docks)
        self.device = DevicePicker(lab)
        self.toolbar = self._toolbar()
        window.addToolBar(self.toolbar)

    def _fill_view(self, docks: Docks) -> None:
        add_named(self.view, self._lab, "next previous why -")
        for number, (key, widget) in enumerate(docks.widgets.items(), 1):
            action = self.view.addAction(menu_text(widget.dock.title), partial(docks.reveal, key, True))
            if number <= _NUMBERED_PANELS:
                action.setShortcut(QKeySequence(f"Ctrl+{number}"))
        self.view.addSeparator()
        self.view.addAction("Taller or Lower &Bottom Panel", QKeySequence("F4"), docks.toggle_bottom_height)
        arrange = self.view.addAction("&Arrange Panels")
        arrange.setCheckable(True)
        arrange.toggled.connect(docks.set_arranging)
        self.view.addAction("Reset the &Layout", docks.arrange)
        self.view.addSeparator()
        add_named(self.view, self._lab, "zoom-in zoom-out zoom-reset -")
        add_choices(self.view.addMenu("&Theme"), partial(_themes, self._lab))
        add_named(self.view, self._lab, "read-back")

    def _toolbar(self) -> QToolBar:
        toolbar = FlatBar("tools")
        toolbar.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        for group in (("new", "open", "save"), ("undo", "redo"), ("run", "frame")):
            for name in group:
                toolbar.addAction(action := self._lab.actions[name])
                button = toolbar.widgetForAction(action)
                assert isinstance(button, QToolButton)
                if name == "run":
                    on_font_change(button, partial(_fit_pause, button))
                elif name != "frame":
                    button.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonIconOnly)
            toolbar.addSeparator()
        toolbar.addWidget(self.device)
        toolbar.addSeparator()
        return toolbar

    def finish(self) -> None:
        add_named(self.file, self._lab, "- quit")
        add_named(self.help, self._lab, "- about")
