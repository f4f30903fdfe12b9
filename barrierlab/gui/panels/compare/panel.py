"""Compares any two paths: the open one, as it is or as it was opened or saved, presets and files."""

import pathlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from PySide6.QtWidgets import QCheckBox

from barrierlab.errors import LabError
from barrierlab.gui.panels.compare.view import DiffLine, DiffView, diff_lines
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.catalog import baseline_of
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.common import Combo, lay_out_with_bar
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path import presets, reader
from barrierlab.path.compare import Comparison, Row, compare
from barrierlab.path.model import Path
from barrierlab.words import plural

CURRENT, OPENED, SAVED, FILE = "This path", "This path as opened", "This path as saved", "A file…"


@dataclass(frozen=True)
class _Source:
    title: str
    load: Callable[[], Path]  # for any thread


def _compared(old: _Source, new: _Source, only_changes: bool) -> tuple[Comparison, list[DiffLine]]:
    comparison = compare(old.load(), new.load())
    return comparison, diff_lines(comparison, only_changes)


def _summary(comparison: Comparison) -> str:
    if comparison.same:
        return "They are the same."
    counts = {
        "changed": sum(bool(row.changes) for row in comparison.rows),
        "added": sum(row.old is None for row in comparison.rows),
        "removed": sum(row.new is None for row in comparison.rows),
    }
    words = [f"{count:,} {word}" for word, count in counts.items() if count]
    return ", ".join(words + [plural(len(comparison.settings), "setting")] * bool(comparison.settings))


class ComparePanel(Panel):
    """Until the user chooses, a path is compared with itself as saved, its baseline or itself as opened."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._background = Latest(lab.jobs, "compare")
        self._files: dict[str, Path] = {}
        self._chosen: tuple[str, str] | None = None
        self._shown = (OPENED, CURRENT)
        self.old, self.new = Combo("Old path", 14), Combo("New path", 14)
        self.only_changes = QCheckBox("Only changes")
        self.only_changes.setChecked(True)
        self.status = PlainLabel(tone=Tone.MUTED)
        self.view = DiffView()
        self.view.setFrameShape(DiffView.Shape.NoFrame)
        self.view.row_chosen.connect(self._select)
        for side, box in enumerate((self.old, self.new)):
            box.addItems([CURRENT, OPENED, SAVED, FILE])
            box.insertSeparator(box.count())
            box.addItems(sorted(presets.by_name()))
            box.textActivated.connect(partial(self._choose, side))
        swap = tool_button(
            "swap-horizontal", "Swap the two sides", lambda: self.show_pair(*self._shown[::-1])
        )
        lay_out_with_bar(self, (self.old, swap, self.new, self.only_changes, self.status), self.view)
        lab.document.replaced.connect(self._forget)
        lab.selection.changed.connect(self._show_selection)
        lab.comparison_requested.connect(lambda preset: self.show_pair(preset, CURRENT))
        self.follow(lab.document.changed, lab.document.saved, self.only_changes.toggled)

    def show_pair(self, old: str, new: str) -> None:
        self._chosen = old, new
        self.invalidate()

    def add_file(self, side: int, file: pathlib.Path) -> None:
        def loaded(path: Path) -> None:
            for box in (self.old, self.new) if str(file) not in self._files else ():
                box.insertItem(box.findText(FILE), str(file))
            self._files[str(file)] = path
            self._choose(side, str(file))

        self.lab.jobs.start(f"Read {file.name}", lambda _: reader.load(file), loaded)

    def refresh(self) -> None:
        document = self.lab.document
        usual = SAVED if document.last_saved else baseline_of(document) or OPENED
        self._shown = self._chosen or (usual, CURRENT)
        for box, name in zip((self.old, self.new), self._shown, strict=True):
            box.setCurrentText(name)
        old, new = map(self._source, self._shown)
        self.status.show_text("Comparing…", Tone.MUTED)
        work = partial(_compared, old, new, self.only_changes.isChecked())
        self._background.request(work, partial(self._show, old.title, new.title), self._failed, wait=True)

    def _source(self, name: str) -> _Source:
        document = self.lab.document
        held = {**self._files, CURRENT: document.path, OPENED: document.opened}
        held[SAVED] = document.last_saved or document.opened
        states = {
            CURRENT: "now",
            OPENED: "as opened",
            SAVED: "as saved" if document.last_saved else "as opened",
        }
        titles = {key: f"{document.name} ({state})" for key, state in states.items()}
        return _Source(
            titles.get(name, name), lambda: held[name] if name in held else presets.by_name()[name].path
        )

    def _show(self, old_title: str, new_title: str, found: tuple[Comparison, list[DiffLine]]) -> None:
        self.view.set_lines(found[1], old_title, new_title)
        self.status.show_text(_summary(found[0]), Tone.MUTED)
        self._show_selection()

    def _failed(self, error: LabError) -> None:
        self.view.set_lines([], "", "")
        self.status.show_text(f"⚠ {error}", Tone.BAD)

    def _show_selection(self) -> None:
        self.view.show_chosen(frozenset(self.lab.selection.steps))

    def _choose(self, side: int, name: str) -> None:
        if name != FILE:
            self.show_pair(*((name, self._shown[1]), (self._shown[0], name))[side])
            return
        self.invalidate()
        if file := self.lab.ask_open_file("Compare with a path file", "Path files (*.toml);;All files (*)"):
            self.add_file(side, file)

    def _select(self, row: Row) -> None:
        if ids := [step.id for step in (row.old, row.new) if step and self.lab.path.step(step.id)]:
            self.lab.selection.select_steps(ids)

    def _forget(self) -> None:
        if self._chosen and {CURRENT, OPENED, SAVED} & set(self._chosen):
            self._chosen = None
