"""One widget for each sort of value. An editor shows a value and reports input: it never changes a path."""

from dataclasses import dataclass
from enum import IntFlag
from functools import partial
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QCompleter,
    QLineEdit,
    QMenu,
    QPushButton,
    QSizePolicy,
    QWidget,
)

from barrierlab.files import shipped
from barrierlab.gui.panels.forms.layout import Line
from barrierlab.gui.panels.forms.shapes import Shape, Sort
from barrierlab.gui.widgets.common import Combo
from barrierlab.path import limits
from barrierlab.path import steps as ops
from barrierlab.path.edits import Table
from barrierlab.path.model import OUTSIDE, SWAPCHAIN, Path
from barrierlab.path.parts import Ref
from barrierlab.spec.features import known_names
from barrierlab.spec.names import mask_text, members

# What it means to leave a field empty, where that is not plainly "none".
_WHEN_ABSENT = {
    "size": "to the end",
    "mip": "all",
    "layer": "all",
    "mips": "1, or all",
    "layers": "1, or all",
    "aspect": "all",
    "layout": "the usual one",
    "final_layout": "as in its last subpass",
    "groups": "enough to cover its resources",
    "vertices": "from its buffers, or 3",
    "usage": "from the commands",
    "api": "as the path",
    "shader": "generated from its uses",
    "resource": "global: all memory",
    "src_queue": "ignored",
    "dst_queue": "ignored",
    "queue": "the whole device",
    "depth": "off",
    "stencil": "off",
    "origin": "0, 0",
    "extent": "all",
    "format": "the resource's own",
    "memory": "its own",
    "memory_size": "that of its texels",
    "stride": "packed",
    "row_length": "packed",
    "image_height": "packed",
    "draws": "1, or all that fit",
    "stencil_initial_layout": "as for depth",
    "stencil_final_layout": "as for depth",
}
_TABLES: dict[str | None, tuple[Table, ...]] = {
    "buffer": ("buffers",),
    "image": ("images",),
    "resource": ("buffers", "images"),
    "semaphore": ("semaphores",),
    "queue": ("queues",),
}
_WITH_FREE_NAMES = ops.HostStep, ops.SetEvent, ops.WaitEvent, ops.ResetEvent


@dataclass(frozen=True)
class Declare:
    """Entered in place of a name, when the user wants a new one."""

    table: Table


class Editor(QObject):
    entered = Signal(object)
    widget: QWidget

    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__()
        self.line, self.shape = line, shape
        self.absent = _WHEN_ABSENT.get(str(line.keys[-1]), "none")

    def show(self, path: Path, value: Any) -> None:
        raise NotImplementedError

    def typed(self) -> str | None:
        """Text that the path does not hold yet."""
        return None


class Flag(Editor):
    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__(line, shape)
        self.widget = self._box = QCheckBox()
        self._box.clicked.connect(self._clicked)

    def _clicked(self) -> None:
        self.entered.emit(self._box.isChecked())

    def show(self, path: Path, value: Any) -> None:
        self._box.setChecked(value)


class Typed(Editor):
    """Numbers and text. Return or leaving enters it, and Escape goes back to the path's value."""

    reverted = Signal()

    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__(line, shape)
        self.widget = self.box = QLineEdit(maxLength=limits.FILE_BYTES)
        self._shown = ""
        self.box.setPlaceholderText(self.absent if shape.optional else "")
        self.box.editingFinished.connect(self._finish)
        self.box.installEventFilter(self)

    def _text(self, value: Any) -> str:
        if isinstance(value, tuple):
            return (", " if self.line.keys[-1] in ("origin", "strides") else " × ").join(map(str, value))
        if self.line.keys[-1] == "view_mask" and value:
            return f"{value:#b}"
        if self.line.keys[-1] == "value" and value is not None and value > 0xFFFF:
            return f"{value:#010x}"
        return "" if value is None else str(value)

    def show(self, path: Path, value: Any) -> None:
        text = self._text(value)
        if text != self._shown or self.typed() is None:
            self.settle(text)

    def settle(self, text: str | None = None) -> None:
        self._shown = self._shown if text is None else text
        if self.box.text() != self._shown:
            self.box.setText(self._shown)
            self.box.setCursorPosition(0)
            if self.box.hasFocus():  # it was reached by Tab before it had its value: typing replaces that
                self.box.selectAll()

    def typed(self) -> str | None:
        return None if self.box.text() == self._shown else self.box.text()

    def _finish(self) -> None:
        if (text := self.typed()) is None:
            self.reverted.emit()
        else:
            self.entered.emit(text)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        pressed = isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress and event.key()
        if pressed == Qt.Key.Key_Escape and self.typed() is not None:
            self.settle()
            self.reverted.emit()
            return True
        return False


def shader_names(path: Path, suffix: str) -> list[str]:
    """In the order that a name is looked up."""
    folders = [folder for folder in (path.folder, shipped("shaders")) if folder]
    files = [file.name for folder in folders for file in sorted(folder.glob(f"*{suffix}"))]
    return [name for name in dict.fromkeys([*path.shaders, *files]) if name.endswith(suffix)]


class Choice(Editor):
    """A value of an enumeration, or the name of something in the path."""

    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__(line, shape)
        self.widget = self._box = Combo(line.title, 6)
        self._values: list[Any] = []
        self._box.activated.connect(lambda index: self.entered.emit(self._values[index]))

    def _names(self, path: Path) -> list[Any]:
        kind = self.shape.names
        if kind == "shader":
            return shader_names(path, self.line.suffix)
        if kind == "queue":
            outside = OUTSIDE if self.line.keys[-1] in ("src_queue", "dst_queue") else ()
            return list(dict.fromkeys((*path.queue_names, *outside)))
        names = [name for table in _TABLES[kind] for name in getattr(path, table)]
        return list(dict.fromkeys((*names, SWAPCHAIN))) if "images" in _TABLES[kind] else names

    def show(self, path: Path, value: Any) -> None:
        value = value.name if isinstance(value, Ref) else value
        values = [None] * self.shape.optional + list(self.shape.options or self._names(path))
        values += [] if value in values else [value]
        values += [Declare(table) for table in _TABLES.get(self.shape.names, ())]
        if values != self._values:
            self._values = values
            self._box.clear()
            self._box.addItems([each if type(each) is str else self._text(each) for each in values])
        self._box.setCurrentIndex(values.index(value))

    def _text(self, value: Any) -> str:
        if isinstance(value, Declare):
            return f"New {value.table[:-1]}…"
        return f"({self.absent})" if value is None else str(value)


def _free_names(path: Path, kind: str) -> list[str]:
    if kind == "features":
        return sorted(known_names(), key=lambda name: (name.startswith("VK_"), name))
    resources = (*path.buffers.values(), *path.images.values())
    holders = resources if kind == "memory" else path.steps_where(bool, *_WITH_FREE_NAMES)
    return list(dict.fromkeys(filter(None, (each.__dict__.get(kind) for each in holders))))


class FreeName(Typed):
    """Events, fences and memory need no declaration, so any name will do. The known ones are offered."""

    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__(line, shape)
        self.widget = self._combo = Combo(line.title, 6)
        self._combo.setLineEdit(self.box)
        self._combo.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self._names: list[str] = []
        self._combo.setCompleter(None)  # type: ignore[arg-type]
        if shape.names == "features":
            completer = QCompleter(self._combo.model(), self._combo, filterMode=Qt.MatchFlag.MatchContains)
            completer.setCaseSensitivity(Qt.CaseSensitivity.CaseInsensitive)
            self._combo.setCompleter(completer)
        self._combo.activated.connect(self._finish)
        self._combo.installEventFilter(self)

    def show(self, path: Path, value: Any) -> None:
        names, text = _free_names(path, str(self.shape.names)), self.box.text()
        if names != self._names:
            self._names = names
            self._combo.clear()
            self._combo.addItems(names)
            self._combo.setCurrentIndex(self._combo.findText(text))
            self.box.setText(text)
        super().show(path, value)


class Bits(Editor):
    """Aspects and usage flags. With no bit ticked, the lab works them out."""

    def __init__(self, line: Line, shape: Shape) -> None:
        super().__init__(line, shape)
        self.widget = self._button = QPushButton()
        self._button.setAutoDefault(False)
        self._button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self._value: IntFlag = shape.type(0)
        menu = QMenu(self._button)
        self._actions = {bit: menu.addAction(str(bit.name)) for bit in members(shape.type)}
        for bit, action in self._actions.items():
            action.setCheckable(True)
            action.triggered.connect(partial(self._toggle, bit))
        self._button.setMenu(menu)

    def _toggle(self, bit: IntFlag, *_: object) -> None:
        self.entered.emit((self._value ^ bit) or None)

    def show(self, path: Path, value: Any) -> None:
        self._value = value or self.shape.type(0)
        self._button.setText(f"({self.absent})" if value is None else mask_text(value, " | "))
        for bit, action in self._actions.items():
            action.setChecked(bool(self._value & bit))


def editor_for(line: Line) -> Editor:
    shape = line.shape
    assert shape is not None
    kinds: dict[Sort, type[Editor]] = {
        Sort.FLAG: Flag,
        Sort.MASK: Bits,
        Sort.CHOICE: Choice,
        Sort.RECORD: Choice,
        Sort.NAME: Choice if shape.names in (*_TABLES, "shader") else FreeName,
    }
    editor = kinds.get(shape.sort, Typed)(line, shape)
    editor.setParent(editor.widget)
    editor.widget.setAccessibleName(line.title)
    return editor
