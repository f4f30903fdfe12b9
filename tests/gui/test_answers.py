"""Syncval, analysis and data in the real window, with the real layer."""

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QPlainTextEdit

from barrierlab.analysis.findings import Kind
from barrierlab.gui.widgets.labels import tooltip
from barrierlab.gui.widgets.theme import Tone
from barrierlab.machine import discovery
from barrierlab.path import edits
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.tables import Stage
from tests.gui.driving import LEFT, analyzed, click_step, press, show, tick, until
from tests.support import case, path_of, preset

RIGHT_HASH = "373aea8d1e1b3b83"


def state(section):
    return section.heading.state.text()


def titles(section):
    return [section.cards.card(row).title for row in range(section.cards.count)]


def test_a_hazard_goes_with_a_tick_and_returns_with_undo(live_window, qtbot):
    window = live_window
    show(qtbot, window, "stage_miss")
    answers = window.panel("answers")
    until(qtbot, lambda: state(answers.syncval).startswith("1 hazard"))
    assert titles(answers.syncval) == titles(answers.analysis) == ["RAW"]
    until(qtbot, lambda: answers.data.hash.text() == RIGHT_HASH)
    assert "prove nothing" in answers.data.detail.text() and answers.data.heading.state.tone == Tone.WARN

    tick(window.panel("step").grids.stages, 0, Stage.CLEAR)
    assert window.lab.results.verdict.pending and window.lab.results.hashes.pending
    until(qtbot, lambda: state(answers.syncval).startswith("Silent for"))
    assert titles(answers.syncval) == [] and "RAW" not in titles(answers.analysis)

    press(window, "Ctrl+Z")
    assert not state(answers.syncval).startswith("Silent")
    until(qtbot, lambda: state(answers.syncval).startswith("1 hazard"))

    cards, steps = answers.syncval.cards, window.lab.path.steps
    until(qtbot, lambda: cards.card_rect(0).isValid())
    QTest.mouseClick(cards.viewport(), LEFT, pos=cards.card_rect(0).bottomLeft())
    assert window.lab.selection.steps == (steps[1].id, steps[4].id) and window.lab.selection.resource == "a"
    QTest.mouseClick(cards.viewport(), LEFT, pos=cards.link_rect(0, "text").center())
    (raw,) = (dialog for dialog in window.findChildren(QDialog) if dialog.isVisible())
    assert "[Extra properties]" in raw.findChild(QPlainTextEdit).toPlainText()
    raw.close()

    window.lab.controls.set_validation(Validation.CORE)
    until(qtbot, lambda: window.lab.results.verdict.value and "0 messages" in answers.syncval.detail.text())
    assert state(answers.syncval) == "Synchronization not checked"


def test_data_disagreements_and_the_witness(live_window, qtbot):
    window, answers = live_window, live_window.panel("answers")
    fill = window.lab.path.steps[1].id
    window.lab.edit("Set", lambda path: edits.set_value(path, fill, ("value",), 7))
    until(qtbot, lambda: f"Differs from {RIGHT_HASH}" in answers.data.detail.text())
    assert state(answers.data) == "Matches 4/4" and answers.data.heading.state.tone == Tone.GOOD

    missed = case("host_readback")
    assert missed.expect.syncval == "misses"
    show(qtbot, window, missed)
    until(qtbot, lambda: titles(answers.syncval) == ["Missed"])
    assert answers.syncval.heading.state.tone == Tone.WARN

    show(qtbot, window, "stage_miss")
    answers.data.witness.click()
    until(qtbot, lambda: answers.data.forced.text().startswith("Forced order: WRONG"))
    assert window.docks.widgets["bytes"].panel().in_sight


def test_without_the_layer_there_is_a_remedy_and_no_verdict(make_window, qtbot, monkeypatch):
    monkeypatch.setattr(discovery, "find_layer", lambda: None)
    window = make_window(device=True)
    answers = window.panel("answers")
    until(qtbot, lambda: answers.data.hash.text() == RIGHT_HASH)
    assert state(answers.syncval) == "Syncval unavailable" and window.lab.results.verdict.value is None
    assert "setup" in answers.syncval.detail.text() and answers.syncval.set_up.isVisible()


def test_without_a_driver_the_window_still_edits_and_analyzes(make_window, qtbot, monkeypatch, tmp_path):
    monkeypatch.setenv("VK_DRIVER_FILES", str(tmp_path / "none.json"))
    monkeypatch.setattr(discovery, "installed_lavapipe", lambda: None)
    window = make_window(device=True)
    answers = window.panel("answers")
    until(qtbot, lambda: state(answers.syncval) == "Syncval unavailable")
    click_step(window, 4)
    press(window, "Del")
    analyzed(qtbot, window)
    assert (state(answers.analysis), state(answers.data)) == ("1 hazard", "Not run")


def test_fix_and_tighten_are_one_undoable_click_each(window, qtbot):
    show(qtbot, window, "stage_miss")
    button = window.panel("answers").analysis.repair
    button.click()
    assert not analyzed(qtbot, window).faults and button.text() == "Tighten"
    assert window.status.notice.text() == "Fix: Step 4: added CLEAR to source stages."
    press(window, "Ctrl+Z")
    assert window.lab.path is preset("stage_miss") and window.status.notice.text() == ""
    assert show(qtbot, window, "conservative").of_kind(Kind.WASTE)
    button.click()
    assert not analyzed(qtbot, window).of_kind(Kind.WASTE)
    assert window.status.notice.text() == "Tighten: 4 changes."


def test_a_preview_changes_nothing_until_it_is_accepted(window, qtbot):
    show(qtbot, window, "stage_miss")
    window.lab.actions["preview-fix"].trigger()
    analyzed(qtbot, window)
    (preview,) = (dialog for dialog in window.findChildren(QDialog) if dialog.isVisible())
    assert window.lab.path is preset("stage_miss")
    preview.accept()
    assert not analyzed(qtbot, window).faults


def test_a_barrier_tells_what_it_keeps_safe(window, qtbot):
    section = window.panel("answers").analysis
    click_step(window, 4)
    until(qtbot, lambda: "Safe RAW" in titles(section))
    card = section.cards.card(titles(section).index("Safe RAW"))
    assert [link.text for link in card.links if link.callback] == ["a", "step 2", "step 5"]
    assert "step 4" in card.body.lower()


def test_reducing_keeps_the_finding(window, qtbot):
    show(qtbot, window, "stage_miss")
    window.lab.actions["reduce"].trigger()
    assert [(f.kind, f.resource) for f in analyzed(qtbot, window).faults] == [(Kind.RAW, "a")]
    assert len(window.lab.path.steps) <= 3


def test_an_incomplete_import_is_not_called_clean(window, qtbot):
    show(qtbot, window, path_of('left_out = ["vkCmdTraceRaysKHR"]'))
    assert window.panel("answers").analysis.heading.state.tone == Tone.WARN


def test_silence_on_an_incomplete_import_is_not_green(live_window, qtbot):
    syncval = live_window.panel("answers").syncval
    show(qtbot, live_window, preset("ok").but(left_out=("vkCmdTraceRaysKHR",)))
    until(qtbot, lambda: state(syncval).startswith("Silent"))
    assert (state(syncval), syncval.heading.state.tone) == ("Silent, on an incomplete import", Tone.WARN)


def test_a_match_of_serialized_frames_is_not_green(live_window, qtbot):
    data = live_window.panel("answers").data
    show(qtbot, live_window, "in_flight_two")
    until(qtbot, lambda: state(data).startswith("Matches"))
    assert data.heading.state.tone == Tone.WARN and live_window.lab.results.hashes.value.notes


def test_empty_graphs_say_that_frames_are_paused(window, qtbot):
    note = window.panel("timing").note
    window.lab.results.live.reset()
    window.panel("timing").refresh()
    assert note.text().startswith("Paused")


def test_markup_in_a_name_stays_text():
    assert "<b>" not in tooltip("<b>x</b>") and "&lt;b&gt;" in tooltip("<b>x</b>")


def test_a_path_that_reads_nothing_back_has_a_witness_too(live_window, qtbot):
    data = live_window.panel("answers").data
    show(qtbot, live_window, preset("stage_miss").but(readback=()))
    until(qtbot, data.witness.isEnabled)
    data.witness.click()
    until(qtbot, data.forced.text)
    assert data.forced.text().startswith("Forced order: WRONG") and not live_window.lab.path.readback
