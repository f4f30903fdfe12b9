"""Keeps a copy of unsaved work, and offers what an earlier run left behind."""

import json
import pathlib
import secrets
import threading
import time
from collections.abc import Iterator
from functools import partial

from PySide6.QtCore import QLockFile, QObject, QTimer
from PySide6.QtWidgets import QMessageBox

from barrierlab.errors import BadInput, LabError
from barrierlab.files import read_text, write_atomically
from barrierlab.gui.state.jobs import Latest
from barrierlab.gui.state.lab import Lab, Unapplied
from barrierlab.gui.state.path_file import UNKNOWN, digest_of
from barrierlab.path import limits, reader, writer
from barrierlab.path.model import Path
from barrierlab.path.presets import by_name
from barrierlab.progress import reporting_to

_DELAY_MS = 300
# Painting takes twice as long while a large path is being written, so that waits for a lull in the edits.
_LULL_MS = 800
_LARGE_DELAY_MS = 3_000
_COPY_CHARACTERS = 14 * limits.FILE_BYTES  # JSON takes up to 12 for one that was typed
_Role = QMessageBox.ButtonRole


def _lock(copy: pathlib.Path) -> QLockFile:
    """Held by the window that writes the copy. Qt frees the lock of a process that has died."""
    lock = QLockFile(str(copy.with_suffix(".lock")))
    lock.setStaleLockTime(0)
    return lock


def _saved(file: pathlib.Path | None) -> Path | None:
    """What recovered work is compared with. It is recovered whatever has become of the file."""
    try:
        return reader.load(file) if file and file.is_file() else None
    except BadInput:
        return None


class Autosave(QObject):
    """A copy is a path file whose first line is a comment: where the work came from, and unapplied text.

    It holds the digest of the file that the edits started from, so that a save after a recovery
    notices every outside change that a save before it would have.
    """

    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self._lab = lab
        self._folder = lab.home / "unsaved"
        self.copy = self._folder / f"{secrets.token_hex(8)}.toml"
        self._held = _lock(self.copy)
        self._disk = threading.Lock()
        self._era = 0  # rises when the copy is removed, so that a write under way cannot bring it back
        self._writer = Latest(lab.jobs, "autosave")
        self._due = QTimer(self, singleShot=True)
        self._due.timeout.connect(self._write_behind)
        self._deadline = 0.0  # for the oldest edit that is in no copy
        lab.document.changed.connect(self._changed)
        lab.document.saved.connect(self._changed)
        lab.unapplied_changed.connect(self._changed)

    @property
    def _unsaved(self) -> bool:
        return self._lab.document.dirty or self._lab.unapplied() is not None

    def _changed(self) -> None:
        if not self._unsaved:
            self.remove()
            return
        large, now = self._lab.jobs.large_path, 1000 * time.monotonic()
        if not self._due.isActive():
            self._deadline = now + (_LARGE_DELAY_MS if large else _DELAY_MS)
        self._due.start(int(min(_LULL_MS, max(0.0, self._deadline - now))))

    def _prepared_write(self) -> partial[None]:
        document, typed = self._lab.document, self._lab.unapplied()
        origin = {
            "file": document.file,
            "digest": document.digest,
            "preset": document.preset,
            "kept": document.kept,
            "folder": document.path.folder,
            "typed": typed if typed and len(typed.text) <= limits.FILE_BYTES else None,
        }
        return partial(self._write, self._era, json.dumps(origin, default=str), document.path)

    def _write_behind(self) -> None:
        self._writer.request(self._prepared_write(), lambda _: None, self._not_written)

    def write_now(self) -> bool:
        """Whether the work is safe, in its file or in the copy."""
        try:
            self._lab.flush_typing()
            if self._unsaved or self._lab.document.file_is_gone:
                self._era += 1
                self._prepared_write()()
        except LabError as error:
            self._not_written(error)
            return False
        return True

    def _write(self, era: int, origin: str, path: Path) -> None:
        with reporting_to(lambda *_: None):  # or edits in a row could cancel every copy
            text = f"# {origin}\n{writer.dumps(path)}"
        with self._disk:
            if era == self._era:
                try:
                    self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                except OSError as error:
                    raise BadInput(f"Cannot make {self._folder}: {error.strerror}.") from error
                if not self._held.isLocked():
                    self._held.tryLock(0)
                write_atomically(self.copy, text)

    def _not_written(self, error: LabError) -> None:
        self._lab.noticed.emit(f"No recovery copy of your unsaved work is being kept. {error}", True)

    def remove(self) -> None:
        self._due.stop()
        with self._disk:
            self._era += 1
            if self._held.isLocked():
                self.copy.unlink(missing_ok=True)
                self._held.unlock()

    def release(self) -> None:
        """Leaves the copy, if there is one, for the next start."""
        self._due.stop()
        with self._disk:
            self._era += 1
            self._held.unlock()

    def _abandoned(self) -> Iterator[pathlib.Path]:
        for copy in self._folder.glob("*.toml"):
            lock = _lock(copy)
            if lock.tryLock(0):
                try:
                    yield copy
                finally:
                    lock.unlock()

    def offer(self) -> bool:
        """Asks about each copy that no running window owns, until one is recovered."""
        for copy in self._abandoned():
            try:
                if self._offer(copy):
                    return True
            except (LabError, ValueError, KeyError) as error:
                kept = copy.rename(copy.with_suffix(".unreadable"))
                self._lab.fail("Unsaved work", f"Unsaved work could not be read. It is in {kept}.\n\n{error}")
        return False

    def _offer(self, copy: pathlib.Path) -> bool:
        head, _, text = read_text(copy, _COPY_CHARACTERS).partition("\n")
        origin = json.loads(head.removeprefix("#"))
        file, folder = (origin[key] and pathlib.Path(origin[key]) for key in ("file", "folder"))
        question = f"barrierlab ended with unsaved changes to {file or origin['preset'] or 'a new path'}."
        digest = origin.get("digest", UNKNOWN)  # older copies have none
        if digest != UNKNOWN and digest_of(file) not in (None, digest):
            question += " Another program has changed that file since you opened it."
        answer = self._lab.ask(
            "Unsaved work",
            question,
            "recover",
            recover=("&Recover", _Role.AcceptRole),
            discard=("&Discard", _Role.DestructiveRole),
            later=("Ask &Next Time", _Role.RejectRole),
        )
        if answer == "discard":
            copy.unlink()
        if answer != "recover":
            return False
        path = reader.parse(text, str(copy)).but(folder=folder)
        if not self._lab.may_discard():
            return False
        document, preset = self._lab.document, by_name().get(origin["preset"])
        if preset and not file:
            kept = pathlib.Path(origin["kept"]) if origin.get("kept") else None
            document.replace(path, preset=preset.name, original=preset.path, kept=kept)
        else:
            document.replace(path, file, preset.name if preset else None, True, digest, _saved(file))
        if file:
            self._lab.remember(file)
        if origin.get("typed"):
            self._lab.reveal("text")
            self._lab.unapplied_recovered.emit(Unapplied(*origin["typed"]))
        if self.write_now():
            copy.unlink()
        return True
