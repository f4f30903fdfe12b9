import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QGuiApplication
from PySide6.QtWidgets import QApplication, QLabel

from barrierlab.gui.dialogs.importing.banner import GapsDialog, ImportBanner
from barrierlab.gui.dialogs.importing.barriers import BarriersDialog
from barrierlab.gui.dialogs.importing.dialog import ImportDialog
from barrierlab.gui.dialogs.importing.frames import FramesDialog
from barrierlab.gui.dialogs.importing.hazards import HazardsDialog
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.path.presets import by_name
from barrierlab.spec.tables import Stage
from tests.gui.driving import answer_next_question, shown_error
from tests.importers.script import Script
from tests.panels.driving import LEFT, activate, choose, click, dialog, faults, press, select, show, until
from tests.support import ROOT, preset

BARRIER = """VkBufferMemoryBarrier2 barrier = {
    .srcStageMask = VK_PIPELINE_STAGE_2_CLEAR_BIT, .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
    .dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT, .dstAccessMask = VK_ACCESS_2_TRANSFER_READ_BIT,
    .buffer = staging, .size = VK_WHOLE_SIZE,
};"""


def paste(window, text):
    QGuiApplication.clipboard().setText(text)
    view = show(window, "stream").view
    view.setFocus()
    press(view, "Ctrl+V")


def drop(window, file):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(file))])
    how = (Qt.DropAction.CopyAction, data, LEFT, Qt.KeyboardModifier.NoModifier)
    QApplication.sendEvent(window, QDragEnterEvent(QPointF(window.rect().center()), *how))
    QApplication.sendEvent(window, QDropEvent(QPointF(window.rect().center()), *how))


def test_a_pasted_barrier_goes_in_at_the_selection_on_a_resource_of_the_path(qtbot, window):
    window.lab.open_preset("dep_raw_miss")
    select(window, 3)
    paste(window, BARRIER)
    asked = dialog(qtbot, window, BarriersDialog)
    choose(asked.names["staging"], "a")
    click(asked.insert)
    step = window.lab.path.steps[3]
    assert (step.barriers[0].resource.name, step.barriers[0].src_stage) == ("a", Stage.CLEAR)
    assert window.lab.selection.steps == (step.id,) and faults(qtbot, window) == []
    window.lab.document.undo()
    assert window.lab.path is preset("dep_raw_miss")


def test_a_pastes_questions_are_answered_in_its_dialog(qtbot, window):
    text = BARRIER.replace("VK_PIPELINE_STAGE_2_COPY_BIT", "stage") + "\nif (part) barrier.size = bytes;"
    paste(window, text)
    asked = dialog(qtbot, window, BarriersDialog)
    rows = dict(asked.questions.rows)
    assert list(rows) == ["stage", "line6", "bytes"] and "dstStageMask is open" in asked.reading.toPlainText()
    choose(rows["line6"].field, "otherwise")
    assert list(asked.questions.rows) == ["stage", "line6"]
    qtbot.keyClicks(rows["stage"].field, "CPOY")
    click(asked.new_path)
    assert asked.isVisible() and "Did you mean COPY?" in asked.error.text()
    rows["stage"].field.setText("FRAGMENT_SHADER")
    rows["stage"].field.editingFinished.emit()
    assert "Invalid" in asked.reading.toPlainText() and not asked.error.isVisible()
    rows["stage"].field.setText("COPY")
    click(asked.new_path)
    (step,) = (step for step in window.lab.path.steps if step.op == "barrier")
    assert (step.barriers[0].dst_stage, step.assumed, window.lab.path.left_out) == (Stage.COPY, False, ())


def test_a_post_offers_its_message_and_its_code(qtbot, window):
    paste(window, (ROOT / "tests/importers/pastes/forum_post.txt").read_text())
    hazards = dialog(qtbot, window, HazardsDialog)
    assert hazards.hazard.kind == "RAW"
    click(next(button for button in hazards.buttons.buttons() if "code" in button.text()))
    assert "shadow" in dialog(qtbot, window, BarriersDialog).reading.toPlainText()


def test_a_paste_that_cannot_be_read_is_put_right_in_place_and_its_stand_ins_are_told(qtbot, window):
    before = window.lab.path
    paste(window, BARRIER.replace("COPY_BIT", "CPOY_BIT"))
    asked = dialog(qtbot, window, ImportDialog)
    assert ":3:" in asked.error.text() and "CPOY" in asked.error.text() and window.lab.path is before
    asked.findChild(CodeEditor).setPlainText(BARRIER)
    click(asked.buttons.buttons()[0])
    click(dialog(qtbot, window, BarriersDialog).new_path)
    banner = window.findChild(ImportBanner)
    assert window.lab.document.dirty and "2 steps assumed" in banner.title.text()
    assert "not the pixels or the timing" in banner.text.text()
    click(banner.details)
    gaps = dialog(qtbot, window, GapsDialog)
    gaps.list.setCurrentRow(gaps.list.count() - 1)
    assert window.lab.path.step(window.lab.selection.step).assumed
    window.lab.document.replace(before)
    assert not banner.isVisible()


def test_a_real_log_lists_its_hazards_and_each_opens_broken_or_repaired(qtbot, window, checker, tmp_path):
    texts = [checker.validate(preset(name), 1).messages[0].text for name in ("stage_miss", "dep_waw_miss")]
    log = tmp_path / "engine.log"
    log.write_text("\n".join([*texts, texts[0]]))
    drop(window, log)
    asked = dialog(qtbot, window, HazardsDialog)
    cells = asked.table.model()
    assert [[cells.index(row, n).data() for n in (0, 1)] for row in range(cells.rowCount())] == [
        ["RAW", "2"],
        ["WAW", "1"],
    ]
    press(asked.table, "Down")
    click(asked.open_broken)
    assert [kind for kind, _ in faults(qtbot, window)] == ["WAW"]
    told = [label.text() for label in window.findChild(ImportBanner).findChildren(QLabel)]
    assert "A stand-in for the message, not your frame" in told
    activate(qtbot, window)
    press(window, "Ctrl+Shift+I")
    click(dialog(qtbot, window, HazardsDialog).open_repaired)
    assert faults(qtbot, window) == []


def test_a_dropped_path_file_opens(qtbot, window):
    drop(window, by_name()["fused"].file)
    until(qtbot, lambda: window.lab.document.name == "fused.toml")
    assert not window.findChild(ImportBanner).isVisible()


@pytest.mark.parametrize("content", [b"", b"Dear diary", b"\x89PNG\r\n\x1a\n\0\0"])
def test_a_file_that_cannot_be_imported_leaves_the_document_alone(qtbot, window, tmp_path, content):
    before, file = window.lab.path, tmp_path / "odd.txt"
    file.write_bytes(content)
    window.lab.open_file(file)
    until(qtbot, lambda: not window.lab.jobs.running)
    assert "odd.txt" in shown_error(window) and window.lab.path is before


def capture(tmp_path):
    """Three frames. The last lacks its barrier, and traces rays, which the lab cannot."""
    script = Script()
    for frame in range(3):
        a, b = script.buffer(f"a{frame}"), script.buffer(f"b{frame}")
        script.fill(a)
        script.barrier() if frame < 2 else script.cmd("TraceRaysKHR")
        script.copy(a, b)
        script.submit()
        script.end_frame()
    file = tmp_path / "game.jsonl"
    file.write_text(script.text)
    return file


def test_frames_of_a_capture_are_chosen_and_what_was_left_out_is_told(qtbot, window, tmp_path):
    window.lab.open_file(capture(tmp_path))
    asked = dialog(qtbot, window, FramesDialog)
    click(asked.table.viewport(), asked.table.visualRect(asked.table.model().index(1, 0)).center())
    press(asked.table, "Shift+Down")
    assert asked.accept_button.text() == "Import frames 2–3"
    click(asked.accept_button)
    banner = window.findChild(ImportBanner)
    until(qtbot, banner.isVisible)
    assert set(window.lab.path.buffers) == {"a1", "b1", "a2", "b2"}
    assert faults(qtbot, window) == [("RAW", "a2")]
    assert "1 step incomplete" in banner.title.text() and "binding table" in banner.text.text()


@pytest.mark.parametrize("how", ["cancel the job", "keep the unsaved work", "cut the file"])
def test_an_import_that_does_not_go_through_leaves_the_document_alone(qtbot, window, tmp_path, how):
    lab, file = window.lab, capture(tmp_path)
    lab.open(lab.path.but(title="Mine"), unsaved=True)
    before = lab.path
    lab.open_file(file)
    asked = dialog(qtbot, window, FramesDialog)
    if how == "cut the file":
        file.write_text(file.read_text()[:300])
    elif how == "keep the unsaved work":
        answer_next_question("Cancel")
    asked.accept_button.click()
    if how == "cancel the job":
        lab.jobs.running[0].cancel()
    until(qtbot, lambda: not lab.jobs.running)
    assert how != "cut the file" or "game.jsonl:" in shown_error(window)
    assert lab.path is before and not window.findChild(ImportBanner).isVisible()
