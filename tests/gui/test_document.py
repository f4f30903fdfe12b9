"""Undo, results that belong to an edit, files, and unsaved work."""

import contextlib
import os
import pathlib
import tempfile
import threading

import pytest
from PySide6.QtGui import QAction, QTextCursor

from barrierlab.errors import BadInput
from barrierlab.gui.state import path_file
from barrierlab.gui.state.jobs import Latest
from barrierlab.path import edits
from barrierlab.path.reader import load
from barrierlab.path.steps import FillBuffer
from barrierlab.path.writer import dumps
from tests.gui.driving import analyzed, answer_next_question, press, shown_error, until
from tests.support import preset


def drop_first_step(lab):
    assert lab.edit("Delete", lambda path: edits.delete(path, {path.steps[0].id}))


def test_undo_back_to_the_saved_path_leaves_nothing_to_save(window):
    lab, opened = window.lab, window.lab.path
    assert window.windowTitle().startswith("ok") and "barrierlab" in window.windowTitle()
    drop_first_step(lab)
    edited = lab.path
    assert window.isWindowModified()
    press(window, "Ctrl+Z")
    assert lab.path is opened and not window.isWindowModified()
    press(window, "Ctrl+Shift+Z")
    assert lab.path is edited


def test_edits_with_one_key_undo_together_but_not_across_a_save(window, tmp_path):
    lab = window.lab
    for title in ("a", "ab"):
        lab.edit("Type", lambda path, title=title: path.but(title=title), merge="title")
    lab.save_to(tmp_path / "p.toml")
    lab.edit("Type", lambda path: path.but(title="abc"), merge="title")
    lab.document.undo()
    assert lab.path.title == "ab" and not lab.document.dirty
    lab.document.undo()
    assert lab.path is lab.document.opened


def test_an_edit_that_could_not_be_read_back_is_refused(window):
    lab, before = window.lab, window.lab.path
    assert not lab.edit("Add", lambda path: edits.insert(path, 0, [FillBuffer(dst="nowhere")]))
    assert lab.path is before and "no buffer is named 'nowhere'" in window.status.notice.text()


def test_a_result_for_an_older_edit_is_never_handed_out(window):
    lab, result = window.lab, window.lab.results.witness
    revision = lab.document.revision
    result.set(revision, "old")
    assert result.value == "old"
    drop_first_step(lab)
    result.set(revision, "late")
    assert result.pending and result.value is None
    lab.document.undo()
    assert result.value is None


def test_a_background_edit_does_not_overwrite_a_newer_one(window):
    lab, old = window.lab, window.lab.path
    drop_first_step(lab)
    edited = lab.path
    assert not lab.edit_from("Fix", old, old.but(title="fixed"))
    assert lab.path is edited


def test_only_the_newest_request_is_answered(window, qtbot):
    latest, gate, ran, answers = Latest(window.lab.jobs, "test"), threading.Event(), [], []
    for n in range(4):
        latest.request(lambda n=n: (gate.wait(), ran.append(n), n)[-1], answers.append)
    gate.set()
    until(qtbot, lambda: answers)
    assert (ran, answers) == ([0, 3], [3])


def test_a_job_is_cancelled_from_the_status_bar(window, qtbot):
    stop, answers = threading.Event(), []

    def work(job):
        job.on_cancel(stop.set)
        job.progress(0.5, "half")
        stop.wait()

    window.lab.jobs.start("Long", work, answers.append)
    until(qtbot, lambda: window.status.job.text() == "Long: half")
    window.status.cancel.click()
    until(qtbot, lambda: not window.lab.jobs.running)
    assert answers == [] and window.status.cancel.isHidden()


def test_saving_keeps_comments_and_lists_the_file_as_recent(window, tmp_path):
    lab, file = window.lab, tmp_path / "mine.toml"
    file.write_text("# my note\n" + dumps(preset("ok")))
    lab.open_file(file)
    drop_first_step(lab)
    press(window, "Ctrl+S")
    assert "# my note" in file.read_text() and len(load(file).steps) == len(lab.path.steps)
    assert not lab.document.dirty and lab.recent_files() == [str(file)]


def test_saving_asks_before_it_overwrites_another_programs_change(window, tmp_path):
    file = tmp_path / "mine.toml"
    window.lab.save_to(file)
    file.write_text("theirs")
    os.utime(file, ns=(0, file.stat().st_mtime_ns + 10**9))
    answer_next_question("Cancel")
    assert not window.lab.save() and file.read_text() == "theirs"
    answer_next_question("Save")
    assert window.lab.save() and not window.lab.document.changed_on_disk


def test_a_full_disk_or_a_missing_folder_is_told_and_the_work_stays(window, tmp_path):
    drop_first_step(window.lab)
    for file, cause in (
        (pathlib.Path("/dev/full"), "No space left"),
        (tmp_path / "no/p.toml", "No such file"),
    ):
        assert not window.lab.save_to(file)
        assert cause in shown_error(window)
        assert window.lab.document.dirty and window.lab.document.file is None


def test_a_broken_file_names_its_line_and_leaves_the_document(window, tmp_path):
    before, file = window.lab.path, tmp_path / "broken.toml"
    file.write_text('format = 1\nsteps = [{ op = "barier" }]\n')
    window.lab.open_file(file)
    text = shown_error(window)
    assert "2" in text.replace(str(file), "") and "barrier" in text.replace(str(file), "")
    assert window.lab.path is before


def test_closing_asks_about_unsaved_work(window, tmp_path):
    file = tmp_path / "p.toml"
    window.lab.save_to(file)
    drop_first_step(window.lab)
    answer_next_question("Cancel")
    assert not window.close() and window.isVisible()
    answer_next_question("Save")
    assert window.close()
    assert len(load(file).steps) == len(window.lab.path.steps)
    assert not window.autosave.copy.exists()


def test_unsaved_work_is_offered_once_its_window_is_gone(make_window, qtbot):
    first = make_window()
    drop_first_step(first.lab)
    until(qtbot, first.autosave.copy.exists)
    second = make_window()
    assert not second.autosave.offer()
    first.shut_down()
    answer_next_question("Ask Next Time")
    assert not second.autosave.offer()
    answer_next_question("Recover")
    assert second.autosave.offer()
    assert dumps(second.lab.path) == dumps(first.lab.path) and second.lab.document.dirty
    assert list(second.autosave.copy.parent.glob("*.toml")) == [second.autosave.copy]


def test_the_layout_and_the_theme_are_remembered(make_window, qtbot):
    first = make_window()
    first.docks.widgets["timing"].close()
    first.lab.settings.setValue("theme", "dark")
    first.close()
    second = make_window()
    analyzed(qtbot, second)
    assert second.docks.widgets["timing"].isHidden() and second.lab.theme.mode == "dark"
    second.docks.arrange()
    assert second.docks.widgets["timing"].isVisible()


def type_at_the_end(window, text):
    panel = window.panel("text")
    panel.refresh()
    panel.editor.moveCursor(QTextCursor.MoveOperation.End)
    panel.editor.insertPlainText(text)
    panel.flush()
    return panel


def test_saving_and_exporting_name_and_show_the_panel_with_unapplied_text(window, tmp_path):
    panel = type_at_the_end(window, "oops [")
    export = next(action for action in window.findChildren(QAction) if action.text() == "C…")
    for attempt in (lambda: window.lab.save_to(tmp_path / "p.toml"), window.lab.save_as, export.trigger):
        window.panel("step")
        assert not attempt()
        assert "in the Text panel" in shown_error(window) and panel.in_sight
    assert not (tmp_path / "p.toml").exists()


@pytest.mark.parametrize("edited_elsewhere", [False, True])
def test_text_that_does_not_parse_is_recovered(make_window, qtbot, edited_elsewhere):
    first = make_window()
    typed = type_at_the_end(first, "# größer\noops [").draft
    if edited_elsewhere:
        drop_first_step(first.lab)
        first.autosave.write_now()
    until(qtbot, first.autosave.copy.exists)
    first.shut_down()
    second = make_window()
    answer_next_question("Recover")
    assert second.autosave.offer()
    panel = second.panel("text")
    assert panel.draft == typed and dumps(second.lab.path) == dumps(first.lab.path)
    assert ("edited elsewhere" if edited_elsewhere else "Not applied") in panel.status.text()
    assert "oops [" in second.autosave.copy.read_text()


def test_reverted_text_leaves_no_copy(window, qtbot):
    panel = type_at_the_end(window, "oops [")
    until(qtbot, window.autosave.copy.exists)
    assert window.isWindowModified()
    panel.revert.click()
    assert not window.autosave.copy.exists() and not window.isWindowModified()


def test_the_error_does_not_cover_the_line_that_is_being_typed(window, qtbot):
    editor = type_at_the_end(window, "\n" * 80 + "oops [").editor
    analyzed(qtbot, window)
    until(qtbot, lambda: editor.viewport().rect().contains(editor.cursorRect()))


@contextlib.contextmanager
def bound_by_permissions():
    """Root writes anywhere, so for a moment the process is another user."""
    user = os.geteuid()
    os.seteuid(user or 65534)
    try:
        yield
    finally:
        os.seteuid(user)


def test_a_read_only_folder_is_told_and_the_file_and_the_work_stay(window, qtbot):
    lab = window.lab
    with tempfile.TemporaryDirectory() as name:  # other users cannot enter pytest's own folder
        folder = pathlib.Path(name)
        lab.save_to(folder / "p.toml")
        saved = (folder / "p.toml").read_text()
        drop_first_step(lab)
        analyzed(qtbot, window)
        folder.chmod(0o555)
        with bound_by_permissions(), pytest.raises(BadInput, match=r"p\.toml: Permission denied"):
            path_file.save(lab.path, folder / "p.toml")
        assert lab.document.dirty
        assert [file.read_text() for file in folder.iterdir()] == [saved]


def test_a_step_is_found_wherever_edits_move_it(window):
    document, id = window.lab.document, window.lab.path.steps[-1].id
    last = len(document.path.steps) - 1
    assert document.locate(id) == ("steps", last)
    drop_first_step(window.lab)
    assert document.locate(id) == ("steps", last - 1) and document.step(id).id == id
    window.lab.edit("Delete", lambda path: edits.delete(path, {id}))
    assert document.locate(id) is None
