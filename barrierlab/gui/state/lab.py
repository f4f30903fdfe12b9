"""Holds the state that the panels share, and opens, saves and asks the user on their behalf."""

import pathlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, Protocol

from PySide6.QtCore import QObject, QSettings, Qt, Signal
from PySide6.QtGui import QAction
from PySide6.QtWidgets import (
    QApplication,
    QDialog,
    QDockWidget,
    QFileDialog,
    QMessageBox,
    QProgressDialog,
    QWidget,
)

from barrierlab.errors import BadInput, LabError
from barrierlab.gui.state import path_file
from barrierlab.gui.state.controls import Controls
from barrierlab.gui.state.document import HIDDEN, Document
from barrierlab.gui.state.jobs import Job, Jobs
from barrierlab.gui.state.kept_edits import KeptEdits
from barrierlab.gui.state.results import LabResults
from barrierlab.gui.state.selection import Selection
from barrierlab.gui.widgets.labels import message_box
from barrierlab.gui.widgets.theme import Theme
from barrierlab.path import presets, reader
from barrierlab.path.model import Path
from barrierlab.progress import Cancelled, reporting_to

_RECENT_FILES = 10
_QUICK_BYTES = 100_000  # a smaller file is read within a few display frames
_QUICK_MS = 300
_Role = QMessageBox.ButtonRole
_SAVE, _CANCEL = ("&Save", _Role.AcceptRole), ("Cancel", _Role.RejectRole)


class Drafter(Protocol):
    """An editor that may hold typed text which is not in the document yet."""

    @property
    def draft(self) -> str | None: ...

    def flush(self) -> None:
        """Applies what was typed, if it can be applied."""

    def parent(self) -> QObject | None: ...


class Unapplied(NamedTuple):
    """A whole path file as it was typed, which did not become the path."""

    text: str
    behind: bool  # the path was edited elsewhere since the typing began


class Lab(QObject):
    noticed = Signal(str, bool)  # a line for the user, and whether it tells of a failure
    started = Signal(bool)  # the application is up; True if it was given nothing to open
    reveal_requested = Signal(str, bool)
    import_requested = Signal(object)  # a pathlib.Path that is not a path file
    measurements_requested = Signal(object)  # a pathlib.Path of saved results
    comparison_requested = Signal(str)  # a preset to set the open path against
    unapplied_changed = Signal()
    unapplied_recovered = Signal(object)

    def __init__(self, window: QWidget, home: pathlib.Path) -> None:
        """`home` holds the settings and the unsaved work."""
        super().__init__(window)
        self.window = window
        self.home = home
        self.settings = QSettings(str(home / "window.ini"), QSettings.Format.IniFormat, self)
        self.theme = Theme(str(self.settings.value("theme")), str(self.settings.value("zoom")))
        self.document = Document()
        self.kept_edits = KeptEdits(home / "edited")
        self.document.saved.connect(self._drop_kept_edits)
        self.jobs = Jobs()
        self.document.changed.connect(lambda: self.jobs.note_edit(len(self.path.all_steps)))
        self.selection = Selection(self.document)
        self.results = LabResults(self.document)
        self.controls = Controls()
        self.actions: dict[str, QAction] = {}  # the menus' commands, for panels that offer them too
        self.drafters: list[Drafter] = []
        self.unapplied: Callable[[], Unapplied | None] = lambda: None  # the Text panel supplies it
        self.finish_saving: Callable[[], None] = lambda: None  # waits for a save in the background
        self._loading: Job | None = None
        self.jobs.failed.connect(self.fail)
        self.document.replaced.connect(lambda: self.controls.set_view(None))
        self.document.replaced.connect(self._stop_loading)

    @property
    def path(self) -> Path:
        return self.document.path

    def edit(self, text: str, change: Callable[[Path], Path], merge: object = None) -> bool:
        """One undoable edit. If it is refused, the user is told why and the document stays as it was."""
        try:
            self.document.apply(text, change(self.path), merge)
        except LabError as error:
            self.noticed.emit(str(error), True)
            return False
        return True

    def edit_from(self, text: str, old: Path, new: Path) -> bool:
        """For an edit that was worked out in the background. It must not overwrite one made meanwhile."""
        if self.path is not old:
            self.noticed.emit(f"{text} was not applied: the path changed in the meantime.", True)
            return False
        return self.edit(text, lambda _: new)

    def notify(self, text: str) -> None:
        self.noticed.emit(text, False)

    @property
    def front_window(self) -> QWidget:
        """The parent for a dialog. With any other, closing it would bury the window that opened it."""
        front = QApplication.activeModalWidget() or QApplication.activeWindow()
        owner: QObject | None = front
        while owner is not None and owner is not self.window:
            owner = owner.parent()
        return front if front and owner and front.isVisible() else self.window

    def fail(self, title: str, text: str) -> None:
        """An error dialog. It returns at once."""
        box = message_box(self.front_window, title, text)
        box.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        box.open()

    def ask(self, title: str, question: str, default: str, **answers: tuple[str, _Role]) -> str | None:
        """Waits for one of the answers, each a button's text and role, and returns its keyword."""
        box = message_box(self.front_window, title, question, QMessageBox.Icon.Question)
        buttons = {name: box.addButton(*answer) for name, answer in answers.items()}
        box.setDefaultButton(buttons[default])
        self._wait_for(box)
        return next((name for name, button in buttons.items() if button is box.clickedButton()), None)

    def _wait_for(self, dialog: QDialog) -> bool:
        with self.jobs.held():
            accepted = dialog.exec()
        dialog.deleteLater()
        return bool(accepted)

    @contextmanager
    def _modal_progress(self, title: str) -> Iterator[None]:
        """For work on the GUI thread that no edit may overtake. The dialog appears only if it is slow."""
        dialog = QProgressDialog(f"{title}…", "Cancel", 0, 100, self.front_window)
        dialog.setWindowTitle(title)
        dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
        dialog.setMinimumDuration(_QUICK_MS)

        def show(what: str, done: int, total: int) -> None:
            dialog.setValue(99 * done // max(total, 1))  # it runs the event loop once the dialog is shown
            if dialog.wasCanceled():
                raise Cancelled

        try:
            with self.jobs.held(), reporting_to(show):
                yield
        finally:
            dialog.reset()
            dialog.deleteLater()

    def reveal(self, panel: str, focus: bool = False) -> None:
        self.reveal_requested.emit(panel, focus)

    def open(self, path: Path, preset: str | None = None, unsaved: bool = False) -> bool:
        """Asks about unsaved work first. False if the user kept what was open."""
        if not self.may_discard():
            return False
        self.document.replace(path, preset=preset, unsaved=unsaved)
        return True

    def open_loaded(self, loaded: path_file.Loaded) -> None:
        """The file is read again if it has changed since, as when the answer to the question saved to it."""
        if not self.may_discard():
            return
        try:
            if path_file.digest_of(loaded.file) not in (None, loaded.digest):
                loaded = path_file.load(loaded.file)
        except LabError as error:
            self.fail(f"Open {loaded.file.name}", str(error))
            return
        self.document.replace(loaded.path, loaded.file, digest=loaded.digest)
        self.remember(loaded.file)

    def open_preset(self, name: str, with_edits: bool = True) -> bool:
        """With its latest edits. If it is open already, with the next version that is kept of it."""
        document, original = self.document, presets.by_name()[name].path
        if not self.may_discard():
            return False
        versions = self.kept_edits.versions(name) if with_edits else []
        if versions:
            file = versions[0 if document.is_preset and document.preset == name else -1]
            try:
                edited = reader.load(file).but(folder=None)
            except LabError as error:
                place = self.kept_edits.set_aside(file)
                self.fail(
                    "Your edits", f"Your edits to {name} could not be read. They are in {place}.\n\n{error}"
                )
            else:
                document.replace(edited, preset=name, original=original, kept=file)
                return True
        document.replace(original, preset=name)
        return True

    def revert_preset(self) -> None:
        if self.document.is_edited_preset and self.edit("Revert", lambda _: self.document.opened):
            self.notify(f"{self.document.name} is as it was shipped. Undo brings your edits back.")

    def _keep_edits(self) -> bool:
        """Whether the open preset can be left without loss."""
        document, file = self.document, None
        try:
            if document.is_edited_preset:
                file = self.kept_edits.keep(document.name, self.path)
        except LabError as error:
            self.noticed.emit(f"Your edits cannot be kept with the preset. {error}", True)
            return False
        if file != document.kept:
            self._drop_kept_edits()
        document.kept = file
        return True

    def _drop_kept_edits(self) -> None:
        self.kept_edits.drop(self.document.kept)
        self.document.kept = None

    def require_answers(self) -> None:
        """For what analyzes or runs the path on its own. Raises `BadInput` while an exercise forbids that."""
        if self.document.answers_hidden:
            raise BadInput(f"That would show the answers. {HIDDEN}")

    def open_file(self, file: pathlib.Path) -> None:
        """A path file is opened, and anything else is imported."""
        if file.suffix.lower() != ".toml" and str(file.resolve()) not in self.recent_files():
            self.import_requested.emit(file)
            return
        title = f"Open {file.name}"
        self._stop_loading()
        try:
            if file.is_file() and file.stat().st_size > _QUICK_BYTES:
                self._loading = self.jobs.start(title, lambda _: path_file.load(file), self.open_loaded)
            else:
                self.open_loaded(path_file.load(file))
        except LabError as error:
            self.fail(title, str(error))

    def _stop_loading(self) -> None:
        """A slow file must not take the place of what the user opened after it."""
        if self._loading:
            self._loading.cancel()

    def may_discard(self) -> bool:
        """Whether the open path may go. Edits to a preset are kept, and other unsaved work is asked about."""
        self.finish_saving()
        name, typed = self.document.name, self.flush_typing() is not None
        if self.document.is_preset and not typed and self._keep_edits():
            return True
        if typed or self.document.dirty:
            question = f"Save your changes to {name}?"
        elif self.document.file_is_gone:
            question = f"{name} is no longer on disk. Save it again?"
        else:
            return True
        discard = ("&Discard", _Role.DestructiveRole)
        answer = self.ask("Unsaved work", question, "save", save=_SAVE, discard=discard, cancel=_CANCEL)
        return self.save() if answer == "save" else answer == "discard"

    def apply_typing(self) -> None:
        """Raises `BadInput`, and shows the panel, if typed text is left that the path does not hold."""
        holder: Drafter | QObject | None = self.flush_typing()
        if holder is None:
            return
        while holder is not None and not isinstance(holder, QDockWidget):
            holder = holder.parent()
        assert holder is not None
        self.reveal(holder.objectName())
        raise BadInput(
            f"What you typed in the {holder.windowTitle()} panel is not applied yet."
            " Correct it or take it back first."
        )

    def save(self, wait: bool = True) -> bool:
        return self.save_as(wait) if self.document.file is None else self.save_to(self.document.file, wait)

    def save_as(self, wait: bool = True) -> bool:
        try:
            self.apply_typing()
        except LabError as error:
            return self._not_saved(error)
        file = self.ask_save_file("Save the path", pathlib.Path(self.document.name).stem + ".toml")
        return file is not None and self.save_to(file, wait)

    def save_to(self, file: pathlib.Path, wait: bool = True) -> bool:
        """Without `wait`, a large path is written in the background, and True means that this has begun."""
        self.finish_saving()
        try:
            self.apply_typing()
            own = self.document.file
            if own and own.resolve() == file.resolve() and self.document.changed_on_disk:
                answer = self._ask_about_change()
                if answer != "save":
                    return answer == "elsewhere" and self.save_as(wait)
            write, done = partial(path_file.save, self.path, file), partial(self._saved, self.path)
            if self.jobs.large_path and not wait:
                self.notify(f"Saving {file}…")
                self.finish_saving = self.jobs.promise("save", write, done, self._not_saved)
                return True
            with self._modal_progress("Saving"):
                saved = write()
            done(saved)
        except Cancelled:
            self.noticed.emit(f"Not saved: you cancelled it. {file.name} is as it was.", True)
            return False
        except LabError as error:
            return self._not_saved(error)
        return True

    def _saved(self, path: Path, saved: path_file.Loaded) -> None:
        self.document.mark_saved(path, saved)
        self.remember(saved.file)
        self.notify(f"Saved {saved.file}")

    def tell_of_outside_change(self) -> None:
        self.finish_saving()
        if self.document.digest != path_file.UNKNOWN and self.document.changed_on_disk:
            self.notify(f"Another program has changed {self.document.name}. Open it again to see that.")

    def _ask_about_change(self) -> str | None:
        has = "may have" if self.document.digest == path_file.UNKNOWN else "has"
        question = f"Another program {has} changed {self.document.name} since it was opened. Save over that?"
        elsewhere = ("Save &As…", _Role.ActionRole)
        return self.ask(
            "Changed on disk", question, "cancel", save=_SAVE, elsewhere=elsewhere, cancel=_CANCEL
        )

    def _not_saved(self, error: LabError) -> bool:
        self.fail("Not saved", f"{error}\n\nYour work is still open.")
        return False

    def ask_save_file(self, title: str, name: str) -> pathlib.Path | None:
        """`name` is the suggestion. Its suffix is added to a name that is typed without one."""
        suffix = pathlib.Path(name).suffix
        dialog = QFileDialog(self.front_window, title, self._folder(), f"*{suffix};;All files (*)")
        dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
        dialog.selectFile(name)
        file = self._chosen(dialog)
        if file is None or file.suffix:
            return file
        file = file.with_suffix(suffix)  # the dialog has asked only about the name as typed
        if not file.exists():
            return file
        question, replace = f"{file.name} already exists. Replace it?", ("&Replace", _Role.AcceptRole)
        return (
            file
            if self.ask(title, question, "cancel", replace=replace, cancel=_CANCEL) == "replace"
            else None
        )

    def ask_open_file(self, title: str, filters: str) -> pathlib.Path | None:
        dialog = QFileDialog(self.front_window, title, self._folder(), filters)
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        return self._chosen(dialog)

    def recent_files(self) -> list[str]:
        stored = self.settings.value("recent", [], list)
        return [str(name) for name in stored] if isinstance(stored, list) else []

    def remember(self, file: pathlib.Path) -> None:
        self.settings.setValue(
            "recent", list(dict.fromkeys([str(file), *self.recent_files()]))[:_RECENT_FILES]
        )

    def flush_typing(self) -> Drafter | None:
        """Returns an editor with typed text that could not be applied."""
        for drafter in self.drafters:
            drafter.flush()
        return next((drafter for drafter in self.drafters if drafter.draft is not None), None)

    def _folder(self) -> str:
        file = self.document.file
        return str(file.parent if file else self.settings.value("folder", str(pathlib.Path.cwd())))

    def _chosen(self, dialog: QFileDialog) -> pathlib.Path | None:
        file = pathlib.Path(dialog.selectedFiles()[0]) if self._wait_for(dialog) else None
        if file:
            self.settings.setValue("folder", str(file.parent))
        return file
