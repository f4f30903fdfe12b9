"""The open path, with its history and its file."""

import pathlib
from collections.abc import Callable
from itertools import chain, compress, repeat
from operator import is_not
from typing import NamedTuple

from PySide6.QtCore import QObject, Signal

from barrierlab.errors import BadInput
from barrierlab.gui.state.path_file import Loaded, digest_of
from barrierlab.path import limits
from barrierlab.path.alignment import with_ids_of
from barrierlab.path.edits import Section, locate
from barrierlab.path.model import Path
from barrierlab.path.reader import describe_place
from barrierlab.path.steps import Barrier, Step
from barrierlab.path.wellformed import problems

UNDO_DEPTH = 1_000
HIDDEN = "Hidden in this exercise until you press Check."


class _Change(NamedTuple):
    text: str
    path: Path  # the path on the far side of the change


class Document(QObject):
    """`revision` rises with every edit, undo and opening. Results are tagged with it."""

    changed = Signal()  # `path` is another
    settled = Signal()  # all have heard of `changed`, so background work no longer slows them
    replaced = Signal()  # another document was opened; `changed` follows
    saved = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.path = self.opened = Path()
        self.revision = 0
        self.last_change = ""  # what made `path` what it is, for labels
        self.file: pathlib.Path | None = None
        self.preset: str | None = None
        self.last_saved: Path | None = None  # what the file holds, unless that is `opened`
        self.digest: str | None = None  # of the file as this window last read or wrote it
        self.kept: pathlib.Path | None = None  # the kept edits of the preset that `path` came from
        self.prepare: Callable[[Path, Path, object], Path] = lambda old, new, merge: new  # may add to an edit
        # By identity, the paths that wait for `amend`. Undo can return to one that a quick edit overtook.
        self.incomplete: dict[int, Path] = {}
        self.checked: Path | None = None  # the edit of an exercise that Check was last pressed on
        self._stored: Path | None = self.path
        self._undo: list[_Change] = []
        self._redo: list[_Change] = []
        self._merge: object = None

    @property
    def name(self) -> str:
        return self.file.name if self.file else self.preset or "untitled"

    @property
    def dirty(self) -> bool:
        return self.path is not self._stored

    @property
    def is_incomplete(self) -> bool:
        """The last edit is still being worked out, so `path` is not worth judging."""
        return id(self.path) in self.incomplete

    @property
    def is_preset(self) -> bool:
        """A preset that was not saved as a file. Its edits stay with it."""
        return self.preset is not None and self.file is None

    @property
    def is_edited_preset(self) -> bool:
        return self.is_preset and self.path != self.opened

    @property
    def answers_hidden(self) -> bool:
        """In an exercise, but for the edit that Check was last pressed on. No result is handed out then."""
        return self.path.exercise is not None and self.path is not self.checked

    def reveal_answers(self) -> None:
        if self.answers_hidden:
            self.checked = self.path
            self._become("Check", self.path, None)

    @property
    def changed_on_disk(self) -> bool:
        """Whether another program has written the file since it was opened or saved."""
        return digest_of(self.file) not in (None, self.digest)

    @property
    def file_is_gone(self) -> bool:
        """The file was deleted or moved, so the window may hold the only copy."""
        return self.file is not None and digest_of(self.file) is None

    @property
    def undo_text(self) -> str | None:
        return self._undo[-1].text if self._undo else None

    @property
    def redo_text(self) -> str | None:
        return self._redo[-1].text if self._redo else None

    def locate(self, id: int) -> tuple[Section, int] | None:
        return locate(self.path, id) if id in self.path.positions() else None

    def step(self, id: int | None) -> Step | None:
        return None if id is None else self.path.step(id)

    def replace(
        self,
        path: Path,
        file: pathlib.Path | None = None,
        preset: str | None = None,
        unsaved: bool = False,
        digest: str | None = None,
        saved: Path | None = None,
        original: Path | None = None,
        kept: pathlib.Path | None = None,
    ) -> None:
        """Starts over with another path. `unsaved` is for one that no file holds, such as an import.

        `digest` is that of the file when the path was read from it. For recovered work, `saved` is
        what the file holds. For a preset with edits, `original` is the preset without them.
        """
        if original:  # a step keeps its identity across the edits
            original = original.but(
                setup=with_ids_of(path.setup, original.setup), steps=with_ids_of(path.steps, original.steps)
            )
        self.path, self.opened, self.kept, self.checked = path, original or path, kept, None
        self.file, self.preset, self.digest, self.last_saved = file, preset, digest, saved
        self._stored = None if unsaved else self.opened
        self._undo, self._redo, self._merge = [], [], None
        self.last_change = ""
        self.revision += 1
        self.replaced.emit()
        self.changed.emit()
        self.settled.emit()

    def apply(self, text: str, path: Path, merge: object = None) -> None:
        """One undoable edit. Edits in a row with an equal `merge` key undo as one.

        Raises `BadInput` for a path that could not be opened again once it was saved.
        """
        if path == self.path:
            return
        _require_well_formed(self.path, path.following(self.path))
        path = self.prepare(self.path, path, merge)
        if merge is None or merge != self._merge:
            self._undo = [*self._undo[1 - UNDO_DEPTH :], _Change(text, self.path)]
        self._redo = []
        self._become(text, path, merge)

    def amend(self, path: Path) -> None:
        """Completes the last edit, with no undo step of its own."""
        _require_well_formed(self.path, path)
        del self.incomplete[id(self.path)]
        self._become(self.last_change, path, self._merge)

    def undo(self) -> None:
        self._travel("Undo", self._undo, self._redo)

    def redo(self) -> None:
        self._travel("Redo", self._redo, self._undo)

    def mark_saved(self, path: Path, saved: Loaded) -> None:
        """`path` was written. Edits since then stay unsaved."""
        self.file, self.digest = saved.file, saved.digest
        if self.path is path:
            self.apply("Take the GLSL along", saved.path)
            path = self.path
        elif saved.path is not path:
            shaders = {**saved.path.shaders, **self.path.shaders}
            self.apply("Take the GLSL along", self.path.but(shaders=shaders, folder=saved.path.folder))
        self._stored = self.last_saved = path
        self._merge = None
        self.saved.emit()

    def _travel(self, verb: str, source: list[_Change], target: list[_Change]) -> None:
        if source:
            change = source.pop()
            target.append(_Change(change.text, self.path))
            self._become(f"{verb} {change.text}", change.path, None)

    def _become(self, text: str, path: Path, merge: object) -> None:
        self.path, self._merge, self.last_change = path, merge, text
        self.revision += 1
        self.changed.emit()
        if not self.is_incomplete:
            self.settled.emit()


def _require_well_formed(old: Path, new: Path) -> None:
    if max(len(new.steps), len(new.setup)) > limits.STEPS:
        raise BadInput(f"A path holds at most {limits.STEPS:,} steps.")
    touched = None
    tables = ("buffers", "images", "semaphores", "queues")
    only_grew = all(getattr(old, table).items() <= getattr(new, table).items() for table in tables)
    if only_grew and old.frames_in_flight == new.frames_in_flight:
        moved = tuple(compress(new.steps, map(is_not, new.steps, chain(old.steps, repeat(None)))))
        known = set(map(id, old.steps)) if len(moved) > 1 else ()
        touched = new.setup + tuple(step for step in moved if id(step) not in known)
    is_declared = all(getattr(old, table) is getattr(new, table) for table in (*tables, "features"))
    of_masks = (
        is_declared
        and touched is not None
        and all(type(step) is Barrier for step in touched[len(new.setup) :])
    )
    for keys, text in problems(new, touched, declarations=not (of_masks and old.setup is new.setup)):
        place = describe_place(keys)
        raise BadInput(f"{place[:1].upper()}{place[1:]}: {text}")
