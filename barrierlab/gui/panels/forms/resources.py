"""The path's buffers, images, semaphores and queues: a list, and the form of the chosen one."""

from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QSplitter,
    QTreeWidget,
    QTreeWidgetItem,
    QVBoxLayout,
    QWidget,
)

from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import changes
from barrierlab.gui.panels.forms.name_field import NameField
from barrierlab.gui.panels.forms.step import document_form
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.actions import add_key
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import add_button, lay_out_with_bar, scrolled
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.theme import Tone, icon
from barrierlab.path import edits
from barrierlab.path.mentions import Keys
from barrierlab.path.model import Buffer, Image, Path, Semaphore
from barrierlab.path.starters import NEW, Declaration, taken_names, unused

Chosen = tuple[edits.Table, str]
_ICONS = {"buffers": "memory", "images": "image-outline", "semaphores": "flag-outline", "queues": "tray-full"}


def _summary(declared: Declaration) -> str:
    if isinstance(declared, Buffer):
        words = [f"buffer, {declared.size:,} bytes", *["host visible"] * declared.host_visible]
    elif isinstance(declared, Image):
        extent = " × ".join(map(str, (*declared.extent, *[declared.layers] * declared.is_3d)))
        words = [f"{'swapchain ' * bool(declared.swapchain)}image, {extent} {declared.format}"]
        nouns = ("mips", "samples") if declared.is_3d else ("mips", "layers", "samples")
        words += [f"{n} {noun}" for noun in nouns if (n := getattr(declared, noun)) > 1]
    elif isinstance(declared, Semaphore):
        return (
            "timeline semaphore" if declared.type == "timeline" else f"binary semaphore, per {declared.per}"
        )
    else:
        return f"{declared.family.replace('_', ' ')} queue"
    if declared.memory:
        words.insert(1, f"in {declared.memory} at {declared.memory_offset:,}")
    return ", ".join(words + ["per frame"] * declared.per_frame)


def _keys_of(chosen: Chosen | None, path: Path) -> Keys | None:
    return chosen if chosen and chosen[1] in getattr(path, chosen[0]) else None


class ResourcesPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.chosen: Chosen | None = None
        self._listed: list[tuple[edits.Table, str, Declaration]] = []
        self._followed: str | None = None
        tables = [(f"&{table[:-1].capitalize()}", partial(self._declare, table)) for table in NEW]
        tables.insert(2, ("S&wapchain Image", partial(self._declare_acquired)))
        self.add = add_button("Add", "Declare a buffer, image, semaphore or queue", tables)
        self.delete = tool_button(
            "trash-can-outline", "Delete it, if no step uses it", self._delete, "Delete"
        )
        self.search = QLineEdit(placeholderText="Filter", clearButtonEnabled=True)
        self.list = QTreeWidget(columnCount=2)
        self.list.setHeaderHidden(True)
        self.list.setRootIsDecorated(False)
        self.list.setUniformRowHeights(True)
        self.list.setAccessibleName("Declarations")
        self.list.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Fixed)
        self.list.setColumnWidth(0, 140)
        self.list.currentItemChanged.connect(self._choose)
        add_key(self.list, "Del", self._delete, "Delete the selected resource")
        self.name = NameField()
        self.name.box.editingFinished.connect(self._rename)
        self.form = document_form(lab)
        self._hint = PlainLabel("", Tone.MUTED, wrap=True)
        self._arrange()
        lab.drafters.append(self)
        lab.document.changed.connect(self.name.forget_refusal)
        lab.document.replaced.connect(self._forget)
        self.follow(lab.document.changed, lab.selection.changed, self.search.textChanged)

    def _arrange(self) -> None:
        details = QWidget()
        fields = QVBoxLayout(details)
        fields.setContentsMargins(6, 6, 6, 4)
        fields.setSpacing(3)
        for field in (self._hint, self.name, self.form):
            fields.addWidget(field)
        fields.addStretch()
        split = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        split.addWidget(self.list)
        split.addWidget(scrolled(details))
        split.setSizes([350, 650])
        lay_out_with_bar(self, (self.add, self.delete, self.search), split)

    @property
    def draft(self) -> str | None:
        return self.name.typed

    def flush(self) -> None:
        self._rename()

    def refresh(self) -> None:
        path, word, resource = self.lab.path, self.search.text().casefold(), self.lab.selection.resource
        if resource != self._followed and (resource in path.buffers or resource in path.images):
            self.chosen = ("buffers" if resource in path.buffers else "images", str(resource))
        self._followed = resource
        listed = [
            (t, name, each) for t in NEW for name, each in getattr(path, t).items() if word in name.casefold()
        ]
        keys = [(table, name) for table, name, _ in listed]
        if self.chosen not in keys:
            row = min(max(self.list.currentIndex().row(), 0), len(keys) - 1)
            self.chosen = keys[row] if keys else None
        self.list.blockSignals(True)
        if listed != self._listed:
            self._listed = listed
            self.list.clear()
            self.list.addTopLevelItems([self._item(*each) for each in listed])
        if self.chosen and (item := self.list.topLevelItem(keys.index(self.chosen))):
            self.list.setCurrentItem(item)
        self.list.blockSignals(False)
        self._hint.show_text(
            "Nothing matches." if word else "Nothing is declared yet. Add a buffer or an image."
        )
        self._hint.setVisible(self.chosen is None)
        self.delete.setEnabled(self.chosen is not None)
        self.name.setVisible(self.chosen is not None)
        self.name.show_name(self.chosen[1] if self.chosen else None)
        self.form.show_record(self.chosen, partial(_keys_of, self.chosen))

    @staticmethod
    def _item(table: edits.Table, name: str, declared: Declaration) -> QTreeWidgetItem:
        item = QTreeWidgetItem([name, _summary(declared)])
        item.setIcon(0, icon(_ICONS[table]))
        return item

    def _forget(self) -> None:
        self.chosen = None
        self.name.show_name(None)
        self.list.setCurrentIndex(self.list.rootIndex())

    def _select(self, chosen: Chosen) -> None:
        self.chosen = chosen
        if chosen[0] in ("buffers", "images"):
            self.lab.selection.select_resource(chosen[1])
        self.invalidate()

    def _choose(self, item: QTreeWidgetItem | None) -> None:
        if item is not None:
            self._select(self._listed[self.list.indexOfTopLevelItem(item)][:2])

    def _declare(self, table: edits.Table) -> None:
        name = unused(table[:-1], taken_names(self.lab.path, table))
        if self.lab.edit(f"Declare {name}", lambda path: changes.declared(path, table, name)):
            self.search.clear()
            self._select((table, name))
            self.refresh()
            self.name.box.setFocus()
            self.name.box.selectAll()

    def _declare_acquired(self) -> None:
        if self.lab.edit("Declare a swapchain image", changes.with_swapchain_image):
            self.search.clear()
            self._select(("images", list(self.lab.path.images)[-1]))

    def _rename(self) -> None:
        if (
            self.chosen is None
            or not _keys_of(self.chosen, self.lab.path)
            or self.name.name != self.chosen[1]
        ):
            return
        (table, old), new = self.chosen, self.name.box.text().strip()
        if self.draft is None or new == old:
            self.name.box.setText(old)
            return
        self.form.flush()
        try:
            self.lab.document.apply(f"Rename {old}", changes.renamed(self.lab.path, table, old, new))
        except BadInput as error:
            self.name.refuse(str(error))
        else:
            self._select((table, new))
            self.refresh()

    def _delete(self) -> None:
        if self.chosen:
            table, name = self.chosen
            try:
                self.lab.document.apply(f"Delete {name}", edits.undeclare(self.lab.path, table, name))
            except BadInput as error:
                self.name.refuse(str(error))
