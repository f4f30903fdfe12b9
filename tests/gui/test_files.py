"""No saved work, and no other program's, is destroyed without a question."""

import json
import os
import random
import threading

import pytest
from PySide6.QtCore import QTimer
from PySide6.QtGui import QAction
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QFileDialog

from barrierlab.gui.panels.compare.panel import CURRENT, SAVED
from barrierlab.gui.state import path_file
from barrierlab.path.model import Path
from barrierlab.path.reader import load
from barrierlab.path.starters import add_step
from barrierlab.path.writer import dumps
from tests.gui.driving import answer_next_question, choose_next_file, press, shown_error, until
from tests.gui.file_storm import FileStorm
from tests.support import ROOT, preset

STORM_ACTS = int(os.environ.get("STORM_EDITS", "150"))


def write(file, title, padding=0):
    file.write_text(dumps(preset("ok").but(title=title, about="x" * padding)))
    return file


def retitle(window, title):
    assert window.lab.edit("Retitle", lambda path: path.but(title=title))


def opened(qtbot, window, file):
    before = window.lab.document.opened
    window.lab.open_file(file)
    until(qtbot, lambda: window.lab.document.opened is not before)


def test_a_storm_of_saves_outside_changes_and_recoveries_destroys_nothing(window, tmp_path):
    storm = FileStorm(window, random.Random(int(os.environ.get("STORM_SEED", "1"))), tmp_path)
    for _ in range(STORM_ACTS):
        storm.act(presets=False)
    for _ in range(STORM_ACTS // 2):
        storm.act()
    assert len(+storm.seen) == 6, storm.seen


@pytest.mark.parametrize(
    ("name", "padding"),
    [("p.toml", 0), ("p.toml", 120_000), ("p.txt", 0)],
    ids=["small", "large", "imported"],
)
def test_reopening_with_save_keeps_the_edit(window, qtbot, tmp_path, name, padding):
    file = write(tmp_path / name, "old", padding)
    opened(qtbot, window, file)
    window.lab.settings.remove("recent")  # or the file would not go through the importer again
    retitle(window, "edited")
    answer_next_question("Save")
    opened(qtbot, window, file)
    assert window.lab.path.title == "edited" and not window.lab.document.dirty
    assert window.lab.save() and load(file).title == "edited"


def test_a_change_while_the_question_is_open_is_read(window, qtbot, tmp_path):
    file = write(tmp_path / "p.toml", "old")
    opened(qtbot, window, file)
    retitle(window, "edited")
    QTimer.singleShot(0, lambda: write(file, "theirs"))
    answer_next_question("Discard")
    opened(qtbot, window, file)
    assert window.lab.path.title == "theirs" and not window.lab.document.changed_on_disk


@pytest.mark.parametrize("change", ["before the end", "after the end", "old record", "none"])
def test_a_save_after_recovery_asks_about_an_outside_change(make_window, qtbot, tmp_path, change):
    first, file = make_window(), write(tmp_path / "p.toml", "old")
    opened(qtbot, first, file)
    retitle(first, "mine")
    if change in ("before the end", "old record"):
        write(file, "theirs")
    first.autosave.write_now()
    first.shut_down()
    if change == "after the end":
        write(file, "theirs")
    if change == "old record":
        origin = {"file": str(file), "preset": None, "folder": str(tmp_path), "typed": None}
        first.autosave.copy.write_text(f"# {json.dumps(origin)}\n{dumps(first.lab.path)}")
    second, asked = make_window(), []
    answer_next_question("Recover")
    assert second.autosave.offer() and second.lab.document.file == file
    assert second.lab.document.last_saved.title == load(file).title
    if change != "none":
        answer_next_question("Cancel", asked)
        assert not second.lab.save() and load(file).title == "theirs"
        assert "changed p.toml" in asked[0] and ("may have" in asked[0]) == (change == "old record")
        answer_next_question("Save")
    assert second.lab.save() and load(file).title == "mine"


def test_two_windows_on_one_file_ask_even_if_the_timestamp_stays(make_window, qtbot, tmp_path):
    file, windows = write(tmp_path / "p.toml", "old"), (make_window(), make_window())
    times = file.stat()
    for window, title in zip(windows, ("one", "two"), strict=True):
        opened(qtbot, window, file)
        retitle(window, title)
    assert windows[0].lab.save()
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    choose_next_file(tmp_path / "other")
    answer_next_question("Save As…")
    assert windows[1].lab.save()
    assert (load(file).title, load(tmp_path / "other.toml").title) == ("one", "two")


def test_a_file_that_became_a_link_to_another_is_a_change(window, qtbot, tmp_path):
    opened(qtbot, window, file := write(tmp_path / "p.toml", "old"))
    file.unlink()
    file.symlink_to(write(tmp_path / "theirs.toml", "theirs"))
    answer_next_question("Cancel")
    assert not window.lab.save() and load(file).title == "theirs"


def test_coming_back_to_the_window_tells_of_an_outside_change(make_window, qtbot, tmp_path):
    window = make_window()
    opened(qtbot, window, file := write(tmp_path / "p.toml", "old"))
    make_window()
    write(file, "theirs")
    window.activateWindow()
    until(qtbot, lambda: "has changed p.toml" in window.status.notice.text())


def test_a_touched_file_is_no_change(window, qtbot, tmp_path):
    opened(qtbot, window, file := write(tmp_path / "p.toml", "old"))
    os.utime(file, (0, 0))
    assert not window.lab.document.changed_on_disk


def test_save_as_asks_about_a_file_that_the_added_suffix_names(window, tmp_path):
    file, asked = write(tmp_path / "p.toml", "theirs"), []
    choose_next_file(tmp_path / "p", then=lambda: answer_next_question("Cancel", asked))
    assert not window.lab.save_as()
    assert load(file).title == "theirs" and asked == ["p.toml already exists. Replace it?"]


def test_the_only_copy_of_a_deleted_file_is_not_dropped_unasked(window, qtbot, tmp_path):
    opened(qtbot, window, file := write(tmp_path / "p.toml", "mine"))
    file.unlink()
    assert window.autosave.write_now() and "mine" in window.autosave.copy.read_text()
    answer_next_question("Save")
    assert window.close() and load(file).title == "mine"


def test_a_slow_file_waits_for_a_question_and_yields_to_a_later_choice(window, qtbot, tmp_path, monkeypatch):
    lab, gate, real = window.lab, threading.Event(), path_file.load
    mine, slow = write(tmp_path / "mine.toml", "old"), write(tmp_path / "slow.toml", "slow", 120_000)
    opened(qtbot, window, mine)
    write(mine, "theirs")
    monkeypatch.setattr(path_file, "load", lambda file: (gate.wait(), real(file))[1])
    lab.open_file(slow)

    def let_it_finish_and_agree():
        gate.set()
        for thread in threading.enumerate():
            if thread.name == "barrierlab Open slow.toml":
                thread.join()
        QApplication.processEvents()
        answer_next_question("Save")

    QTimer.singleShot(0, let_it_finish_and_agree)
    assert lab.save() and load(mine).title == "old"
    until(qtbot, lambda: lab.path.title == "slow")
    gate.clear()
    lab.open_file(slow)
    lab.open_preset("fused")
    gate.set()
    until(qtbot, lambda: not lab.jobs.running)
    assert lab.document.preset == "fused"


def test_glsl_that_went_along_outlives_its_old_file(window, qtbot, tmp_path):
    for folder in ("old", "new"):
        (tmp_path / folder).mkdir()
    shader, source = tmp_path / "old/own.frag", (ROOT / "shaders/petals.frag").read_text()
    shader.write_text(source)
    (tmp_path / "old/p.toml").write_text(dumps(preset("ok")).replace("petals.frag", "own.frag"))
    opened(qtbot, window, tmp_path / "old/p.toml")
    assert window.lab.save_to(tmp_path / "new/p.toml") and not window.lab.document.dirty
    shader.unlink()
    retitle(window, "later")
    assert window.lab.save() and load(tmp_path / "new/p.toml").shaders == {"own.frag": source}


def test_what_is_being_typed_in_a_form_reaches_the_last_copy(window):
    panel = window.panel("path")
    panel.refresh()
    QTest.keyClicks(panel.form.editors["title",].box, "typed ")
    QTest.keyClicks(panel.about, "explained ")
    assert window.autosave.write_now()
    assert all(word in window.autosave.copy.read_text() for word in ("typed ", "explained "))


def test_compare_and_measure_take_the_path_as_saved(window, qtbot, tmp_path):
    lab = window.lab
    press(window, "Ctrl+N")
    assert lab.path == Path()
    lab.edit("Build", lambda path: add_step(path, "fill_buffer", 0)[0])
    lab.save_to(tmp_path / "p.toml")
    saved = lab.path
    lab.edit("Add", lambda path: add_step(path, "barrier", 1)[0])
    panel = window.panel("compare")
    until(qtbot, lambda: panel.status.text() == "1 added")
    assert (panel.old.currentText(), panel.new.currentText()) == (SAVED, CURRENT)
    press(window, "F10")
    measure = next(each for each in QApplication.topLevelWidgets() if each.windowTitle() == "Measure")
    assert measure.chooser.plan().paths == (("p (as saved)", saved), ("p (edited)", lab.path))
    lab.save()
    until(qtbot, lambda: panel.status.text() == "They are the same.")


def test_dialogs_from_measure_belong_to_it(window, qtbot, tmp_path):
    press(window, "F10")
    measure = next(each for each in QApplication.topLevelWidgets() if each.windowTitle() == "Measure")
    until(qtbot, measure.isActiveWindow)
    parents = []

    def look_and_cancel():
        dialog = QApplication.activeModalWidget()
        parents.append((type(dialog), dialog.parent()))
        dialog.reject()

    QTimer.singleShot(0, look_and_cancel)
    next(a for a in measure.chooser.findChildren(QAction) if a.text() == "File…").trigger()
    assert parents == [(QFileDialog, measure)]
    measure.activateWindow()
    until(qtbot, measure.isActiveWindow)
    measure.chooser.add_file(tmp_path / "missing.toml")
    assert QApplication.activeModalWidget().parent() is measure
    assert "missing.toml" in shown_error(window)
