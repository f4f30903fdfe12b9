"""The presets as a searchable tree. Files are read, and then analyzed, in the background."""

from functools import partial

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QLineEdit, QTreeWidget, QTreeWidgetItem, QVBoxLayout

from barrierlab.errors import LabError
from barrierlab.gui.panels.library.rows import NAME, PresetRows
from barrierlab.gui.panels.panel import Bars, Panel
from barrierlab.gui.state.catalog import Badge, badge_of, group_title, matches
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.labels import PlainLabel, tooltip
from barrierlab.gui.widgets.theme import Tone, small_font
from barrierlab.path.presets import Preset, library


class LibraryPanel(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.items: dict[str, QTreeWidgetItem] = {}
        self.badges: dict[str, Badge] = {}
        self._presets: list[Preset] = []
        self._branches: dict[tuple[str, str], QTreeWidgetItem] = {}
        self._shown: tuple[str | None, str] | None = None
        self.search = QLineEdit(placeholderText="Search (Ctrl+P)", clearButtonEnabled=True)
        self.search.setAccessibleName("Search presets")
        self.search.setToolTip(
            tooltip("Searches names and explanations, or badges such as RAW, waste or edited.")
        )
        self.search.installEventFilter(self)
        self.tree = QTreeWidget()
        self.tree.setHeaderHidden(True)
        self.tree.setIndentation(10)
        self.tree.setAccessibleName("Presets")
        self.tree.setFrameShape(QTreeWidget.Shape.NoFrame)
        self.tree.setExpandsOnDoubleClick(False)
        self._rows = PresetRows(self.tree, self.badges)
        self.tree.setItemDelegate(self._rows)
        self.tree.itemClicked.connect(self._open)
        self.tree.installEventFilter(self)
        self.status = PlainLabel("Reading the presets…", Tone.MUTED, wrap=True)
        self.status.setContentsMargins(6, 2, 6, 2)
        column = QVBoxLayout(self)
        column.setContentsMargins(2, 2, 0, 0)
        column.setSpacing(2)
        for widget in (self.search, self.status, self.tree):
            column.addWidget(widget)
        self._background = Latest(lab.jobs, "presets")
        self._background.request(library, self._fill, self._failed)
        self._edited = False
        self.follow(lab.document.replaced, lab.document.saved, self.search.textChanged)
        lab.document.changed.connect(self._note_edit)

    def _note_edit(self) -> None:
        if self._edited != self.lab.document.is_edited_preset:
            self._edited = not self._edited
            self.invalidate()

    def _edited_presets(self) -> set[str]:
        document, kept = self.lab.document, self.lab.kept_edits
        names = kept.presets()
        if document.is_edited_preset:
            names.add(document.name)
        elif document.is_preset and kept.versions(document.name) == [document.kept]:  # it was reverted
            names.discard(document.name)
        return names

    def refresh(self) -> None:
        if not self._presets:
            return
        opened, query = self.lab.document.preset, self.search.text().strip()
        edited = self._rows.edited = self._edited_presets()
        found = [
            p.name
            for p in self._presets
            if not query or matches(p, self.badges.get(p.name), query, p.name in edited)
        ]
        wanted = set(found)
        for name, item in self.items.items():
            item.setHidden(name not in wanted)
        self._rows.opened = opened
        self.tree.viewport().update()
        for (_, topic), branch in reversed(self._branches.items()):
            if not topic:
                branch.setFont(0, small_font(bold=True))
            children = (branch.child(n) for n in range(branch.childCount()))
            branch.setHidden(all(child is None or child.isHidden() for child in children))
            if query or (self._shown and self._shown[1]):
                branch.setExpanded(bool(query))
        self.status.show_text("No preset matches.")
        self.status.setVisible(not found)
        if (opened, query) != self._shown:
            searching = query and (self._shown is None or query != self._shown[1])
            self._point_at(next(iter(found), None) if searching else opened)
            self._shown = opened, query

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        key = event.key() if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress else None
        if key in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.refresh()
            self._open(self.tree.currentItem())
        elif key == Qt.Key.Key_Down and watched is self.search:
            self.tree.setFocus()
        elif key == Qt.Key.Key_Escape:
            self.search.clear()
        else:
            return False
        return True

    def _point_at(self, name: str | None) -> None:
        if item := self.items.get(name or ""):
            self.tree.scrollToItem(item)  # which also unfolds its branches
            self.tree.setCurrentItem(item)
        else:
            self.tree.setCurrentIndex(self.tree.rootIndex())

    def _branch(self, group: str, topic: str) -> QTreeWidgetItem:
        if (group, topic) not in self._branches:
            parent = self._branch(group, "") if topic else self.tree.invisibleRootItem()
            branch = self._branches[group, topic] = QTreeWidgetItem(parent, [topic or group_title(group)])
            branch.setToolTip(0, tooltip(topic))
        return self._branches[group, topic]

    def _fill(self, presets: list[Preset]) -> None:
        self._presets = presets
        for preset in presets:
            item = QTreeWidgetItem(self._branch(preset.group, preset.lesson.topic), [preset.name])
            item.setData(0, NAME, preset.name)
            self.items[preset.name] = item
        self.invalidate()
        self._analyze(0)

    def _analyze(self, index: int) -> None:
        """One preset at a time, so that closing the window never waits for the rest."""
        if index < len(self._presets):
            work = partial(badge_of, self._presets[index])
            self._background.request(work, partial(self._analyzed, index), self._failed)

    def _analyzed(self, index: int, badge: Badge) -> None:
        preset = self._presets[index]
        self.badges[preset.name] = badge
        item = self.items[preset.name]
        item.setToolTip(0, tooltip(f"{preset.name}: {preset.path.title}\n\n{badge.word}: {badge.text}"))
        item.setData(0, Qt.ItemDataRole.AccessibleDescriptionRole, badge.word)
        if self.search.text():
            self.invalidate()
        self._analyze(index + 1)

    def _failed(self, error: LabError) -> None:
        self.status.show_text(str(error), Tone.BAD)
        self.status.show()

    def _open(self, item: QTreeWidgetItem | None) -> None:
        if item is None:
            return
        name, document = item.data(0, NAME), self.lab.document
        if name is None:
            item.setExpanded(not item.isExpanded())
        elif not (name == document.preset and document.is_preset) and not self.lab.open_preset(name):
            self._point_at(document.preset)


def add_preset_search(lab: Lab, bars: Bars) -> None:
    def search() -> None:
        panel = bars.panel("presets")
        assert isinstance(panel, LibraryPanel)
        panel.search.setFocus()
        panel.search.selectAll()

    bars.file.addAction("Find a &Preset", "Ctrl+P", search)
