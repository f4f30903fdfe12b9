"""Copies and pastes steps. The clipboard holds a path file of them, which other programs get as text."""

from functools import partial

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QGuiApplication

from barrierlab.errors import LabError
from barrierlab.gui.panels.stream import commands
from barrierlab.gui.state.lab import Lab
from barrierlab.path import excerpts, reader, writer
from barrierlab.path.model import Path
from barrierlab.words import plural

STEPS_TYPE = "application/x-barrierlab-steps"


def copy(lab: Lab) -> bool:
    ids = set(lab.selection.steps)
    try:
        text = writer.dumps(excerpts.excerpt(lab.path, ids))
    except LabError as error:
        lab.noticed.emit(f"Not copied: {error}", True)
        return False
    data = QMimeData()
    data.setText(text)
    data.setData(STEPS_TYPE, text.encode())
    QGuiApplication.clipboard().setMimeData(data)
    lab.notify(f"Copied {plural(len(ids), 'step')}.")
    return True


def cut(lab: Lab) -> None:
    if copy(lab):
        commands.delete(lab)


def paste(lab: Lab) -> bool:
    """False if the clipboard holds something other than copied steps."""
    data = QGuiApplication.clipboard().mimeData()
    if data is None or not data.hasFormat(STEPS_TYPE):
        return False
    text = bytes(data.data(STEPS_TYPE).data()).decode(errors="replace")
    lab.jobs.start("Paste", lambda _: reader.parse(text, "the clipboard"), partial(_insert, lab))
    return True


def _insert(lab: Lab, part: Path) -> None:
    section, index = commands.behind_selection(lab)
    ids: list[int] = []

    def pasted(path: Path) -> Path:
        path, ids[:] = excerpts.paste(path, part, index, section)
        return path

    if lab.edit(f"Paste {plural(len(part.all_steps), 'step')}", pasted):
        lab.selection.select_steps(reversed(ids))
