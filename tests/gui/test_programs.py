"""Capture in the window, and edits on the program while it runs."""

import pytest
from PySide6.QtWidgets import QApplication

from barrierlab.errors import BadInput
from barrierlab.gui.state.program.launch import Output, read_launch
from barrierlab.gui.widgets.theme import Tone
from barrierlab.path import edits
from barrierlab.spec.tables import Access, Stage
from tests.capture.conftest import app  # noqa: F401
from tests.capture.programs import line_of
from tests.gui.driving import analyzed, answer_next_question, choose_next_file, show, tick
from tests.gui.programs import user  # noqa: F401
from tests.trying.conftest import racy  # noqa: F401

# ruff: noqa: F811


def test_a_tick_takes_the_hazard_from_a_running_program(user, app, tmp_path):
    window, lab = user.window, user.lab
    assert len(user.capture(app, "racy forever").faults) == 4
    assert user.syncval_says("1 hazard") == ["RAW"]
    assert "Your program, app" in user.answers.program_syncval.detail.text()
    assert not any(each.isVisible() for each in (user.answers.syncval, user.answers.data, user.answers.cost))
    process, grids = user.process, window.panel("step").grids

    tick(grids.stages, 0, Stage.ALL_TRANSFER)
    user.until(lambda: user.session.is_settled)
    assert user.syncval_says("1 hazard") == ["RAW"]  # the write is waited for, but not made available
    tick(grids.accesses, 0, Access.TRANSFER_WRITE)
    assert user.syncval_says("Silent for") == []
    assert not analyzed(user.qtbot, window).faults and user.process is process and process.poll() is None

    (card,) = user.changes()
    assert (card.title, card.links[0].text) == ("Applied", "4 uses")
    assert f"record (app.c:{line_of('the barrier')})" in card.place
    window.panel("changes").copy.click()
    assert "VK_ACCESS_TRANSFER_WRITE_BIT" in QApplication.clipboard().text()

    timing = window.panel("timing")
    user.until(lambda: timing.graphs[next(iter(timing.graphs))].own.getData()[0].size)
    user.bar.mode.activated.emit(1)
    assert user.syncval_says("Not checked") == [] and process.poll() is not None
    user.until(lambda: "no edits" in user.answers.program_cost.heading.state.text())
    assert next(iter(timing.verdicts.values())).text().startswith("Your program, app")
    choose_next_file(tmp_path / "changes.html")
    window.panel("changes").save.click()
    page = (tmp_path / "changes.html").read_text()
    result = user.session.result()
    assert (len(result.before.messages), result.after.messages, result.gpu.method) == (1, (), "frames")
    assert all(words in page for words in (result.before.text, result.after.text, result.gain, "app.c"))

    user.bar.mode.activated.emit(0)
    user.syncval_says("Silent for")
    lab.document.undo()
    assert user.syncval_says("1 hazard") == ["RAW"]

    process = user.process
    assert lab.save_to(tmp_path / "capture.toml")
    answer_next_question("End It")
    assert window.close() and process.poll() is not None


def test_a_hazard_counts_for_the_report_at_once_and_silence_only_later(user, app, monkeypatch):
    monkeypatch.setattr("barrierlab.gui.state.program.session._SETTLED_FRAMES", 10**9)
    user.capture(app, "racy forever")
    user.syncval_says("1 hazard")
    user.lab.actions["fix"].trigger()
    user.until(lambda: user.session.status.states and user.session.has_edits)
    result = user.session.result()
    assert (len(result.before.messages), result.after.messages) == (1, None)
    user.session.let_go()


def test_a_program_that_records_once_gets_the_repair_by_a_restart(user, racy):
    user.capture(racy.file, "stage once forever")
    user.window.panel("source").repair.click()
    assert user.syncval_says("Your edits are not checked") == []
    assert [card.title for card in user.changes()] == ["Needs a restart"]
    user.bar.restart.click()
    user.syncval_says("Silent for")

    show(user.qtbot, user.window, "stage_miss")
    assert user.answers.syncval.isVisible() and not user.answers.program_syncval.isVisible()
    assert "gets no edits" in user.bar.text.text() and not user.lab.controls.held

    process = user.process
    answer_next_question("Cancel")
    assert not user.window.close()
    answer_next_question("Leave It Running")
    try:
        assert user.window.close() and process.poll() is None
    finally:
        process.kill()
        process.wait()


def test_an_edit_that_brings_a_hazard_is_skipped_unless_it_is_allowed(user, app):
    user.capture(app, "")
    user.syncval_says("Silent for 4 frames")
    user.lab.selection.select_steps([next(step.id for step in user.lab.path.steps if step.op == "barrier")])
    analyzed(user.qtbot, user.window)
    tick(user.window.panel("step").grids.accesses, 0, Access.TRANSFER_WRITE)
    (card,) = user.changes()
    assert card.title == "Skipped" and "causes a RAW hazard" in card.body
    user.syncval_says("Silent, with 1 edit skipped")
    assert user.answers.program_syncval.heading.state.tone is Tone.WARN
    user.window.panel("changes").forces.click()
    user.syncval_says("Your edits are not checked")
    assert user.bar.restart.text() == "Run Again"
    user.bar.restart.click()
    assert user.syncval_says("1 hazard") == ["RAW"]
    assert user.answers.program_syncval.cards.card(0).links[0].text == "new with your edits"


def test_a_saved_capture_is_tried_on_the_program_that_the_user_names(user, racy):
    show(user.qtbot, user.window, racy.captured("stage"))
    assert user.session.launch is None
    user.lab.actions["fix"].trigger()
    analyzed(user.qtbot, user.window)
    assert [card.title for card in user.changes()] == ["Not tried"]
    user.start(racy.file, "stage", "try")
    user.syncval_says("Silent for 4 frames")
    user.window.panel("changes").trial.click()
    user.until(lambda: user.session.full_trial)
    trial, change = user.changes()
    assert "4 faults gone" in trial.body and change.title == "Applied"
    assert user.session.full_trial.gpu.method == "runs" and user.session.full_trial.gain in trial.body


def test_frames_are_taken_on_request_and_unsaved_work_is_kept(user, app):
    def by_button(dialog):
        dialog.on_request.click()
        dialog.keeps.click()

    user.lab.document.replace(edits.delete(user.lab.path, [user.lab.path.steps[0].id]), unsaved=True)
    own = user.lab.path
    user.start(app, "racy forever", prepare=by_button)
    user.until(lambda: user.session.status.frames > 5)
    process = user.process
    user.bar.take.click()
    user.until(user.bar.finish.isVisible)
    asked = user.session.status.frames
    user.until(lambda: user.session.status.frames > asked + 3)
    answer_next_question("Cancel")
    user.bar.finish.click()
    user.until(user.bar.open.isVisible)
    assert user.lab.path is own and process.poll() is not None
    answer_next_question("Discard")
    user.bar.open.click()
    assert user.lab.path.captured.frames[0] > 5
    assert user.syncval_says("Not checked") == []
    dialog = user.dialog()
    assert dialog.command.currentText().endswith("app racy forever")
    assert dialog.on_request.isChecked() and not dialog.keeps.isChecked()
    dialog.reject()


def test_a_program_without_vulkan_shows_its_output_and_the_cause(user, tmp_path):
    before, dialog = user.lab.path, user.dialog()
    dialog.command.setEditText("./missing")
    dialog.folder.setText(str(tmp_path))
    dialog.start.click()
    assert f"There is no file {tmp_path / 'missing'}" in dialog.error.text()
    dialog.command.setEditText("WORD='<b>a b' sh -c 'pwd; echo $WORD >&2; exit 3'")
    dialog.start.click()
    user.until(user.bar.retry.isVisible)
    assert "made no Vulkan device" in user.bar.text.text() and "status 3" in user.bar.text.text()
    output = user.window.panel("output").toPlainText()
    assert (
        output.startswith(f"{tmp_path}\n<b>a b\nbarrierlab: Nothing is captured") and user.lab.path is before
    )


@pytest.mark.parametrize(
    ("line", "folder", "cause"),
    [
        ("A=1", "", "Name the program"),
        ("sh 'a", "", "no closing quotation"),
        ("sh > log", "", "No shell"),
        ("sh", "/no/such", "no folder /no/such"),
        ("barrierlab-no-such", "", "not on the PATH"),
        ("./test_programs.py", "tests/gui", "not an executable file"),
    ],
)
def test_a_command_that_cannot_run_is_refused_with_its_cause(line, folder, cause):
    with pytest.raises(BadInput, match=cause):
        read_launch(line, folder)


def test_of_a_flood_of_output_the_end_is_shown_as_plain_text():
    output = Output()
    stream = output.popen_options(read_launch("sh", ""))["stdout"]
    stream.write(b"x" * 100_000 + b"\x1b[31mred\x1b[0m\0\xff\xc3")
    first = output.news()
    stream.write(b"\xa9")
    assert "bytes are not shown" in first and first.endswith("xred\ufffd") and output.news() == "é"
    output.close()
