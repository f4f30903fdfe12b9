"""The form that makes a plan: which paths, how many runs, under which settings of the layer."""

import pathlib
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QHBoxLayout,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QSpinBox,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from barrierlab.errors import LabError
from barrierlab.gui.state.actions import add_key
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, menu_text, tool_button, tooltip
from barrierlab.gui.widgets.theme import Tone
from barrierlab.measure import plan
from barrierlab.measure.report import LAYER_WORDS
from barrierlab.path import presets, reader
from barrierlab.path.model import Path
from barrierlab.runtime.worker.messages import Validation

_OPEN_PATH = 0
_KEY = Qt.ItemDataRole.UserRole


def set_title(name: str) -> str:
    return name[:1].upper() + name[1:]


def open_path_name(lab: Lab) -> str:
    document = lab.document
    name = document.file.stem if document.file else document.name
    return f"{name} (edited)" if document.dirty and document.path is not document.opened else name


def _spin(value: int, most: int, step: int) -> QSpinBox:
    box = QSpinBox(minimum=1, maximum=most, singleStep=step)
    box.setValue(value)
    return box


class PlanForm(QWidget):
    def __init__(self, lab: Lab) -> None:
        super().__init__()
        self._lab = lab
        self._paths: list[tuple[str, Path]] = []  # the list's items hold indices into this
        self.sets = QComboBox(placeholderText="Your own choice", maxVisibleItems=30)
        self.sets.setAccessibleName("Set")
        self.sets.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.sets.addItem("The open path")
        for name in plan.sets():
            self.sets.addItem(set_title(name), name)
        self.sets.view().setMinimumWidth(self.sets.view().sizeHintForColumn(0) + 24)
        self.list = QListWidget()
        self.list.setAccessibleName("Paths to time")
        self.list.setDragDropMode(QListWidget.DragDropMode.InternalMove)
        self.list.setSelectionMode(QListWidget.SelectionMode.ExtendedSelection)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.runs = _spin(plan.RUNS, plan.MOST_RUNS, 1)
        self.frames = _spin(plan.FRAMES, plan.MOST_FRAMES, 100)
        levels = (Validation.OFF, Validation.CORE, Validation.SYNC)
        self.levels = {level: QCheckBox(LAYER_WORDS[level].removeprefix("layer ")) for level in levels}
        self.levels[Validation.OFF].setChecked(True)
        self._lay_out()

        self.sets.currentIndexChanged.connect(self._fill)
        self.list.model().rowsMoved.connect(self._customized)
        add_key(self.list, "Del", self._remove)
        lab.document.changed.connect(self._follow)
        lab.document.saved.connect(self._follow)
        self.sets.setCurrentIndex(_OPEN_PATH)

    def _lay_out(self) -> None:
        add = tool_button("plus", "Add a path", lambda: None, "Add")
        add.setMenu(self._add_menu())
        add.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        self.remove = tool_button("minus", "Remove the selected paths (Del)", self._remove)
        self.promote = tool_button("arrow-collapse-up", "Make it the baseline", self._promote, "Baseline")
        buttons = QHBoxLayout()
        buttons.setSpacing(0)
        for button in (add, self.remove, self.promote):
            buttons.addWidget(button)
        buttons.addStretch()
        form = QFormLayout()
        form.setVerticalSpacing(3)
        form.addRow("&Runs", self.runs)
        form.addRow("&Frames", self.frames)
        for index, box in enumerate(self.levels.values()):
            box.setToolTip(tooltip("Tick several to see what validation costs."))
            form.addRow("" if index else "Layer", box)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.sets)
        layout.addWidget(PlainLabel("The first is the baseline.", Tone.MUTED))
        layout.addWidget(self.list, 1)
        layout.addLayout(buttons)
        layout.addLayout(form)

    def plan(self) -> plan.Plan:
        """Raises `BadInput` if there is nothing to time."""
        paths = tuple(self._paths[self.list.item(row).data(_KEY)] for row in range(self.list.count()))
        levels = tuple(level for level, box in self.levels.items() if box.isChecked())
        return plan.Plan(paths, self.runs.value(), self.frames.value(), levels)

    def choose_set(self, name: str) -> None:
        self.sets.setCurrentIndex(self.sets.findData(name))

    def add(self, name: str, path: Path) -> None:
        self._append(name, path)
        self._customized()

    def add_file(self, file: pathlib.Path) -> None:
        try:
            self.add(file.stem, reader.load(file))
        except LabError as error:
            self._lab.fail("Not added", str(error))

    def _add_menu(self) -> QMenu:
        menu = QMenu(self)
        menu.addAction(
            "The Open Path, As It Is Now", lambda: self.add(open_path_name(self._lab), self._lab.path)
        )
        menu.addAction("File…", self._ask_file)
        menu.addSeparator()
        groups: dict[str, QMenu] = {}
        for preset in presets.library():
            if preset.group not in groups:
                groups[preset.group] = menu.addMenu(preset.group.capitalize())
            groups[preset.group].addAction(menu_text(preset.name), partial(self._add_preset, preset.name))
        return menu

    def _add_preset(self, name: str) -> None:
        self.add(name, presets.by_name()[name].path)

    def _ask_file(self) -> None:
        if file := self._lab.ask_open_file("Add a path", "Path files (*.toml)"):
            self.add_file(file)

    def _follow(self) -> None:
        if self.sets.currentIndex() == _OPEN_PATH:
            self._fill()

    def _fill(self) -> None:
        if self.sets.currentIndex() < 0:
            return
        self.list.clear()
        self._paths = []
        name = self.sets.currentData()
        for entry in [(p.name, p.path) for p in plan.sets()[name]] if name else self._around_open_path():
            self._append(*entry)

    def _around_open_path(self) -> list[tuple[str, Path]]:
        """An edited path is set against itself as saved or opened, and a preset against its baseline."""
        document, name = self._lab.document, open_path_name(self._lab)
        for state, earlier in (("as saved", document.last_saved), ("as opened", document.opened)):
            if earlier and earlier.steps and earlier is not document.path:
                return [(f"{name.removesuffix(' (edited)')} ({state})", earlier), (name, document.path)]
        baseline = baseline_of(document.preset, document.path)
        return [*([(baseline.name, baseline.path)] if baseline else []), (name, document.path)]

    def _append(self, name: str, path: Path) -> None:
        item = QListWidgetItem(name, self.list)
        item.setData(_KEY, len(self._paths))
        item.setToolTip(tooltip(path.title, verbatim=True))
        self._paths.append((name, path))

    def _remove(self) -> None:
        for item in self.list.selectedItems():
            self.list.takeItem(self.list.row(item))
            self._customized()

    def _promote(self) -> None:
        if self.list.currentRow() > 0:
            self.list.insertItem(0, self.list.takeItem(self.list.currentRow()))
            self.list.clearSelection()
            self.list.setCurrentRow(0)
            self._customized()

    def _customized(self) -> None:
        self.sets.setCurrentIndex(-1)


def baseline_of(preset: str | None, path: Path) -> presets.Preset | None:
    named = presets.by_name().get(path.lesson.baseline or "") if path.lesson else None
    firsts = (first for first, *rest in plan.sets().values() if any(p.name == preset for p in rest))
    return named or next(firsts, None)
