"""Groups of findings, the stages in which analysis answers, and cancelling long work."""

import pickle
import threading

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QProgressDialog, QPushButton

from barrierlab import progress
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.gui.panels.answers import commands
from barrierlab.gui.state import path_file
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path.reader import load
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.tables import Stage
from benchmarks.frames import renderer
from tests.cli.test_python_api import unsynchronized
from tests.gui.driving import LEFT, analyzed, click_step, press, show, tick, until
from tests.support import preset


class Gate:
    """Holds the real work back, reporting progress, until it is opened or the work is cancelled."""

    def __init__(self):
        self.reached, self.open, self.cancelled = threading.Event(), threading.Event(), threading.Event()

    def wait(self):
        self.reached.set()
        try:
            while not self.open.wait(0.002):
                progress.report("Waiting", 1, 4)
        except progress.Cancelled:
            self.cancelled.set()
            raise


@pytest.fixture
def slow_waste(qtbot, window, monkeypatch):
    analyzed(qtbot, window)
    gate, report = Gate(), Analysis.report

    def held(self, waste=True):
        if waste and self.path is window.lab.path:
            gate.wait()
        return report(self, waste)

    monkeypatch.setattr(Analysis, "report", held)
    yield gate
    gate.open.set()


def click_link(qtbot, cards, row, text):
    until(qtbot, lambda: cards.card_rect(cards.count - 1).isValid())
    cards.scrollTo(cards.model().index(row, 0))
    count = cards.count
    QTest.mouseClick(cards.viewport(), LEFT, pos=cards.link_rect(row, text).center())
    until(qtbot, lambda: cards.count != count)


def test_one_mistake_is_one_card_that_unfolds(qtbot, window, tmp_path):
    report = show(qtbot, window, load(unsynchronized(tmp_path / "path.toml", 120)))
    section = window.panel("answers").analysis
    cards = section.cards
    assert (section.heading.state.text(), cards.count) == ("120 hazards", 1)
    assert (
        cards.card(0).body == f"{report.faults[0].text}\nAlso at step 122, step 123, step 124 and 116 more."
    )
    click_link(qtbot, cards, 0, "▸ ×120")
    assert (cards.count, cards.card(99).body) == (101, report.faults[99].text)
    assert cards.card(100).title == "20 more repeats"
    click_link(qtbot, cards, 100, "show more")
    until(qtbot, lambda: cards.count == 120 and cards.card_rect(119).isValid())
    assert cards.viewport().rect().intersects(cards.card_rect(99))
    click_link(qtbot, cards, 0, "▾ ×120")
    until(qtbot, lambda: cards.count == 1)
    window.lab.selection.select_subject(report.faults[110])
    until(qtbot, lambda: cards.count == 2)
    assert cards.card(cards.currentIndex().row()).body == report.faults[110].text
    press(window, "F8")
    assert window.lab.selection.subject is report.faults[0]


def test_a_click_is_judged_in_place_and_as_a_fresh_analysis_would(qtbot, window):
    show(qtbot, window, "stage_miss")
    click_step(window, 4)
    for stage in (Stage.CLEAR, Stage.COPY, Stage.CLEAR, Stage.ALL_COMMANDS):
        tick(window.panel("step").grids.stages, 0, stage)
        assert analyzed(qtbot, window) == analyze(window.lab.path)
        assert window.analyst._kept.follows_edit


def test_the_verdict_comes_first_and_does_not_pass_for_no_waste(qtbot, window, slow_waste):
    section = window.panel("answers").analysis
    window.lab.document.replace(preset("conservative"))
    until(qtbot, lambda: section.detail.text() == "Looking for waste…")
    assert (section.heading.state.text(), section.heading.state.tone) == ("No fault; waste…", Tone.MUTED)
    slow_waste.open.set()
    analyzed(qtbot, window)
    assert section.heading.state.text() == "Safe, with waste"


def test_an_edit_cancels_the_analysis_of_the_one_before(qtbot, window, slow_waste):
    window.lab.document.replace(preset("conservative"))
    until(qtbot, slow_waste.reached.is_set)
    assert show(qtbot, window, "stage_miss").faults
    assert slow_waste.cancelled.is_set()


def test_slow_analysis_can_be_cancelled_and_taken_up_again(qtbot, window, slow_waste):
    section = window.panel("answers").analysis
    window.lab.document.replace(preset("conservative"))
    until(qtbot, lambda: window.status.job.text() == "Analysis: Waiting" and window.status.cancel.isVisible())
    assert window.status.progress.value() == 250
    QTest.mouseClick(window.status.cancel, LEFT)
    until(qtbot, lambda: section.detail.text().startswith("Analysis was cancelled."))
    assert (section.heading.state.text(), section.heading.state.tone) == (
        "No fault, waste unknown",
        Tone.WARN,
    )
    slow_waste.open.set()
    window.lab.controls.restart()
    analyzed(qtbot, window)
    assert section.heading.state.text() == "Safe, with waste"


def test_a_cancelled_fix_changes_nothing(qtbot, window, monkeypatch):
    show(qtbot, window, "stage_miss")
    gate, fix = Gate(), commands.REPAIRS["Fix"]
    monkeypatch.setitem(commands.REPAIRS, "Fix", lambda path: gate.wait() or fix(path))
    press(window, "Ctrl+.")
    until(qtbot, lambda: window.status.job.text() == "Fix: Waiting")
    QTest.mouseClick(window.status.cancel, LEFT)
    assert analyzed(qtbot, window).faults
    assert gate.cancelled.is_set() and not window.lab.document.dirty


def test_a_cancelled_save_leaves_the_file_and_the_work(qtbot, window, tmp_path, monkeypatch):
    (file := tmp_path / "path.toml").write_text("old")
    window.lab.document.replace(load(unsynchronized(tmp_path / "long.toml", 100)), unsaved=True)
    save = path_file.save

    def cancel_and_save(path, file):
        window.findChild(QProgressDialog).findChild(QPushButton).click()
        return save(path, file)

    monkeypatch.setattr(path_file, "save", cancel_and_save)
    assert not window.lab.save_to(file)
    assert (file.read_text(), window.lab.document.dirty) == ("old", True)
    assert "Not saved" in window.status.notice.text()


@pytest.fixture
def slow_save(window, tmp_path, monkeypatch):
    lab, gate, save = window.lab, Gate(), path_file.save
    (file := tmp_path / "path.toml").write_text("format = 1\nsteps = [" + '{ op = "wait_idle" },' * 300 + "]")
    lab.open_file(file)
    lab.edit("Retitle", lambda path: path.but(title="saved"))
    monkeypatch.setattr(path_file, "save", lambda *given: gate.wait() or save(*given))
    press(window, "Ctrl+S")
    yield gate
    gate.open.set()


def test_an_edit_while_a_large_path_is_being_saved_stays_unsaved(qtbot, window, slow_save):
    lab, document = window.lab, window.lab.document
    lab.edit("Retitle", lambda path: path.but(title="later"))
    slow_save.open.set()
    until(qtbot, lambda: document.last_saved is not None)
    assert (load(document.file).title, lab.path.title, document.dirty) == ("saved", "later", True)
    assert not document.changed_on_disk
    document.undo()
    assert not document.dirty


def test_leaving_a_path_waits_for_its_save_and_asks_nothing(window, slow_save):
    file = window.lab.document.file
    threading.Timer(0.05, slow_save.open.set).start()
    assert window.lab.open_preset("ok")
    assert (load(file).title, window.lab.document.file) == ("saved", None)


def test_work_that_is_passed_over_does_not_deadlock_on_a_lock(qtbot, window):
    jobs, lock, held, order = window.lab.jobs, threading.Lock(), threading.Event(), []

    def holder():
        with lock:
            held.set()
            while "asked" not in order:
                jobs.priority.give_way()
            jobs.priority.give_way()
            order.append("released")

    def urgent():
        held.wait()
        order.append("asked")
        with lock:
            order.append("got it")

    jobs.spawn("holder", holder, takes_turns=True)
    jobs.spawn("urgent", urgent, takes_turns=True, urgent=True)
    until(qtbot, lambda: len(order) == 3)
    assert order == ["asked", "released", "got it"]


def test_a_long_form_fills_in_slices_and_ends_as_a_whole_one(qtbot, window, tmp_path):
    (file := tmp_path / "path.toml").write_text(renderer(300))
    show(qtbot, window, load(file))
    form = window.panel("step").form.form
    for number in (10, 2, 11):
        step = window.lab.path.steps[number]
        window.lab.selection.select_steps([step.id])
    last = ("fragment", "sampled", 5)
    until(qtbot, lambda: last in form.editors and ("depth",) in form.editors)
    assert form.editors[last].widget.currentText() == step.fragment.sampled[5].name


def test_sending_a_large_path_pauses_for_the_window(tmp_path):
    (file := tmp_path / "path.toml").write_text(renderer(1000))
    path, pauses = load(file), []
    with Worker(Validation.OFF, pause=lambda: pauses.append(None)) as worker:
        worker.load_timed(path, 0)
    assert len(pauses) >= len(pickle.dumps(path)) // 100_000 > 1
