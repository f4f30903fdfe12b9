"""Takes files and text by File > Open, drop and paste. The document changes only on a final yes."""

import pathlib
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

from PySide6.QtCore import QEvent, QMimeData, QObject, QTimer
from PySide6.QtGui import QDropEvent, QGuiApplication, QKeySequence

from barrierlab.errors import LabError
from barrierlab.gui.dialogs.importing.banner import ImportBanner
from barrierlab.gui.dialogs.importing.barriers import BarriersDialog
from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.dialogs.importing.frames import FramesDialog
from barrierlab.gui.dialogs.importing.hazards import HazardsDialog
from barrierlab.gui.panels.panel import Bars
from barrierlab.gui.panels.stream import clipboard
from barrierlab.gui.state import path_file
from barrierlab.gui.state.jobs import Job
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.editor_text import exact_text
from barrierlab.importers import detect
from barrierlab.importers.capture import Capture, Frame, open_capture
from barrierlab.importers.detect import Content
from barrierlab.importers.messages import Hazard, read_log
from barrierlab.importers.source import Pasted, code_beside_messages, read_barriers
from barrierlab.measure.storage import holds_results
from barrierlab.path import reader
from barrierlab.path.model import Path

PASTE = "paste"
_EDITABLE_CHARACTERS = 200_000
_ASK = "Paste barrier source (C, Vulkan-Hpp, ash or api_dump), syncval messages, a capture or a path file."

Source = pathlib.Path | str
Next = Callable[[], object]  # what the GUI thread does with the outcome of a job


class Importer(QObject):
    def __init__(self, lab: Lab, bars: Bars) -> None:
        super().__init__(lab.window)
        self._lab = lab
        self._log: tuple[str, tuple[Hazard, ...]] = ("", ())
        self._code: Pasted | None = None  # that was posted with the log
        self.banner = ImportBanner(lab, bars)
        bars.file.addAction("&Import Text…", "Ctrl+I", self.ask_for_text)
        self.last_log = bars.file.addAction("Imported &Hazards…", "Ctrl+Shift+I", self._show_log)
        self.last_log.setEnabled(False)
        bars.edit.addAction(
            "&Paste Steps, a Barrier or a Message", QKeySequence.StandardKey.Paste, self.paste
        )
        lab.import_requested.connect(self.bring)
        lab.window.setAcceptDrops(True)
        lab.window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QDropEvent) or event.source() is not None:
            return False
        source = _source_in(event.mimeData())
        if source is None:
            return False
        event.acceptProposedAction()
        if event.type() == QEvent.Type.Drop:
            # Later, as the program that the drag came from waits until this event is over.
            QTimer.singleShot(0, self, partial(self._take, source))
        return True

    def paste(self) -> None:
        if clipboard.paste(self._lab):
            return
        source = _source_in(QGuiApplication.clipboard().mimeData())
        if source is None:
            self.ask_for_text()
        else:
            self._take(source)

    def ask_for_text(self, text: str = "", problem: str = "") -> None:
        """Also where a paste that could not be read is put right."""
        editor = CodeEditor("c")
        editor.setFrameShape(CodeEditor.Shape.StyledPanel)
        editor.setPlainText(text)
        dialog = ImportDialog(self._lab.window, "Import text", _ASK, editor)
        dialog.add_choice("&Import", lambda: self.bring(exact_text(editor)) is not None)
        if problem:
            dialog.refuse(problem)
        dialog.resize(760, 420)
        dialog.open()
        editor.setFocus()

    def bring(self, source: Source) -> Job:
        name = source.name if isinstance(source, pathlib.Path) else "the paste"
        held = ExitStack()
        job = self._lab.jobs.start(
            f"Import {name}",
            partial(self._read, source, name, held),
            lambda then: then(),
            partial(self._failed, source),
        )
        job.finished.connect(lambda: held.close())
        return job

    def _take(self, source: Source) -> None:
        if isinstance(source, pathlib.Path):
            self._lab.open_file(source)
        else:
            self.bring(source)

    def _read(self, source: Source, name: str, held: ExitStack, job: Job) -> Next:
        """On the job's thread."""
        if isinstance(source, pathlib.Path) and holds_results(source):
            return partial(self._lab.measurements_requested.emit, source)
        is_text = isinstance(source, str)
        content = detect.of_text(source, PASTE) if isinstance(source, str) else detect.of_file(source)
        if content == Content.CAPTURE:
            capture = held.enter_context(open_capture(source))
            frames = capture.frames()
            return lambda: self._ask_frames(name, capture, frames, held.pop_all())
        if content == Content.PATH and isinstance(source, pathlib.Path):
            return partial(self._lab.open_loaded, path_file.load(source))
        text = source if isinstance(source, str) else detect.text_of(source)
        place = PASTE if is_text else str(source)
        if content == Content.PATH:
            return partial(self._lab.open, reader.parse(text, place), unsaved=True)
        if content == Content.BARRIERS:
            return partial(self._ask_place, read_barriers(text, place))
        return partial(self._keep_log, name, read_log(text, place), code_beside_messages(text, place))

    def _failed(self, source: Source, error: LabError) -> None:
        if isinstance(source, str) and len(source) <= _EDITABLE_CHARACTERS:
            self.ask_for_text(source, str(error))
        else:
            self._lab.fail("Not imported", f"{error}\n\nThe open path is as it was.")

    def _open(self, path: Path) -> bool:
        opened = self._lab.open(path, unsaved=True)
        if opened:
            self.banner.announce()
        return opened

    def _ask_place(self, pasted: Pasted) -> bool:
        BarriersDialog(self._lab, pasted, self._open).open()
        return True

    def _keep_log(self, name: str, hazards: tuple[Hazard, ...], code: Pasted | None) -> None:
        self._log, self._code = (name, hazards), code
        self.last_log.setEnabled(True)
        self._show_log()

    def _show_log(self) -> None:
        dialog = HazardsDialog(self._lab.window, *self._log, self._open_hazard)
        if self._code:
            dialog.add_choice("Read its &code…", partial(self._ask_place, self._code))
        dialog.open()

    def _open_hazard(self, path: Path) -> bool:
        """The log can give an unedited stand-in again, so the next one takes its place without asking."""
        document = self._lab.document
        stand_ins = [each for hazard in self._log[1] for each in (hazard.path, hazard.repaired)]
        if self._lab.flush_typing() is None and any(document.path is each for each in stand_ins):
            document.replace(path, unsaved=True)
        elif not self._lab.open(path, unsaved=True):
            return False
        self.banner.announce(from_message=True)
        return True

    def _ask_frames(self, name: str, capture: Capture, frames: tuple[Frame, ...], held: ExitStack) -> None:
        def load(first: int, last: int) -> None:
            mine = held.pop_all()
            job = self._lab.jobs.start(
                f"Import {name}",
                lambda _: capture.load(first, last),
                self._open,
                partial(self._failed, pathlib.Path(name)),
            )
            job.finished.connect(lambda: mine.close())

        dialog = FramesDialog(self._lab.window, name, frames, load)
        dialog.finished.connect(lambda: held.close())
        dialog.open()


def _source_in(data: QMimeData | None) -> Source | None:
    """The first local file, or else the text."""
    if data is None:
        return None
    files = [pathlib.Path(url.toLocalFile()) for url in data.urls() if url.isLocalFile()]
    return files[0] if files else data.text() if data.text().strip() else None
