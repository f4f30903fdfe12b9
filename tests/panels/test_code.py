from PySide6.QtGui import QGuiApplication

from barrierlab.exporters import TARGETS, render
from barrierlab.path import edits
from barrierlab.path.steps import new_id
from barrierlab.spec.tables import Stage
from tests.panels.driving import answer_file_dialog, choose, click, select, show, until


def test_the_code_follows_edits_and_an_older_one_cannot_be_copied(qtbot, window):
    panel, lab = show(window, "code"), window.lab
    until(qtbot, lambda: panel.code)
    assert "VK_PIPELINE_STAGE_2_BLIT_BIT" not in panel.editor.toPlainText()
    lab.edit(
        "Blit", lambda path: edits.set_value(path, path.steps[3].id, ("barriers", 0, "src_stage"), Stage.BLIT)
    )
    assert not panel.copy.isEnabled()
    until(qtbot, lambda: panel.code)
    click(panel.copy)
    assert QGuiApplication.clipboard().text() == render(lab.path, "c").text == panel.editor.toPlainText()
    assert "VK_PIPELINE_STAGE_2_BLIT_BIT" in panel.editor.toPlainText()
    assert panel.editor.firstVisibleBlock().layout().formats()


def test_lines_share_the_selection_and_selected_steps_can_be_saved(qtbot, window, tmp_path):
    panel, lab = show(window, "code"), window.lab
    until(qtbot, lambda: panel.code)
    panel.editor.setTextCursor(panel.editor.document().find("vkCmdCopyBuffer"))
    assert lab.selection.steps == (lab.path.steps[4].id,)
    select(window, 4)
    marked = [line for n, line in enumerate(panel.code.text.splitlines()) if panel.editor.is_marked(n)]
    assert (
        sum("vkCmd" in line for line in marked)
        == sum("vkCmdPipelineBarrier2" in line for line in marked)
        == 1
    )
    choose(panel.target, TARGETS["ash"].title)
    panel.only_selected.click()
    until(qtbot, lambda: panel.code and panel.status.text().startswith("1 step"))
    answer_file_dialog(tmp_path / "one.rs")
    click(panel.save)
    assert (tmp_path / "one.rs").read_text() == render(lab.path, "ash", lab.selection.steps).text


def test_a_path_that_cannot_be_exported_says_why_and_shows_no_code(qtbot, window):
    panel = show(window, "code")
    window.lab.edit("Far", lambda path: edits.set_value(path, path.steps[1].id, ("dst", "offset"), 1 << 20))
    until(qtbot, panel.problem.isVisible)
    assert panel.editor.toPlainText() == "" and not panel.save.isEnabled()


def test_the_export_menu_writes_a_file(qtbot, window, tmp_path, monkeypatch):
    file = tmp_path / "out.c"
    monkeypatch.setattr(window.lab, "ask_save_file", lambda title, name: file)
    menu = next(m for m in window.menuBar().actions()[0].menu().actions() if m.text() == "&Export").menu()
    menu.actions()[list(TARGETS).index("c-legacy")].trigger()
    until(qtbot, file.exists)
    assert file.read_text() == render(window.lab.path, "c-legacy").text


def test_the_selected_step_stays_in_sight_when_its_lines_move(qtbot, window):
    panel, lab = show(window, "code"), window.lab
    select(window, 12)
    until(qtbot, lambda: panel.code)
    lab.edit("Delete", lambda path: edits.delete(path, {step.id for step in path.steps[1:7]}))
    until(qtbot, lambda: panel.code)
    in_sight = [block.blockNumber() for block, _ in panel.editor.blocks_in_sight()]
    assert panel.code.steps.index(lab.selection.step) in in_sight


def test_long_code_is_offered_only_once_all_of_it_is_shown(qtbot, window):
    panel, lab = show(window, "code"), window.lab
    steps = tuple(step.but(id=new_id()) for _ in range(100) for step in lab.path.steps[1:7])
    lab.document.replace(lab.path.but(steps=steps))
    until(qtbot, lambda: panel.editor.blockCount() > 1_000)
    lab.edit("Delete", lambda path: edits.delete(path, {steps[1].id}))
    until(qtbot, lambda: panel.code)
    assert panel.editor.toPlainText() == panel.code.text == render(lab.path, "c").text
