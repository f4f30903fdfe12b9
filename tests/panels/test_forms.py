from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from barrierlab.gui.panels.forms.declare import DeclareDialog
from barrierlab.path.compare import compare
from barrierlab.path.model import Path
from barrierlab.path.starters import add_step
from barrierlab.spec.enums import LoadOp
from barrierlab.spec.tables import Access, Stage
from tests.gui.driving import find_row
from tests.panels.driving import (
    activate,
    answer_file_dialog,
    choose,
    click,
    dialog,
    faults,
    pick,
    press,
    select,
    settle,
    show,
    type_in,
    until,
)
from tests.support import path_of


def form_of_step(window, number):
    select(window, number)
    return show(window, "step").form.form


def test_a_frame_is_built_from_nothing_broken_repaired_saved_and_reopened(qtbot, live_window, tmp_path):
    window, lab = live_window, live_window.lab
    stream, inspector = show(window, "stream"), show(window, "step")
    form, grids = inspector.form.form, inspector.grids

    def syncval():
        return [(m.hazard, m.resource) for m in until(qtbot, lambda: lab.results.verdict.value).messages]

    def toggle(grid, column, member):
        find_row(grid, member)
        click(grid, grid.box_center(column, member))

    press(window, "Ctrl+N")
    assert lab.path.steps == ()
    pick(stream.add, "Dispatch")
    activate(qtbot, window)
    choose(form.editors["storage_write", 0].widget, "New buffer…")
    declare = dialog(qtbot, window, DeclareDialog)
    type_in(declare.name.box, "particles", then=None)
    type_in(declare.form.editors["size",].widget, "4 KiB")
    activate(qtbot, window)
    pick(stream.add, "Barrier")
    pick(stream.add, "Draw")
    pick(form.buttons["add", ("fragment",)], "Storage read")
    activate(qtbot, window)
    assert form.editors["fragment", "storage_read", 0].widget.currentText() == "particles"
    assert [step.op for step in lab.path.steps] == [
        "dispatch",
        "barrier",
        "begin_rendering",
        "draw",
        "end_rendering",
    ]
    assert faults(qtbot, window) == [("RAW", "particles")]

    stream.view.setFocus()
    press(stream.view, "Home")
    press(stream.view, "Down")
    toggle(grids.stages, 0, Stage.COMPUTE_SHADER)
    toggle(grids.accesses, 0, Access.SHADER_STORAGE_WRITE)
    toggle(grids.stages, 1, Stage.FRAGMENT_SHADER)
    toggle(grids.accesses, 1, Access.SHADER_STORAGE_READ)
    assert (faults(qtbot, window), syncval()) == ([], [])

    toggle(grids.accesses, 0, Access.SHADER_STORAGE_WRITE)
    assert faults(qtbot, window) == syncval() == [("RAW", "particles")]
    press(grids.accesses, "Space")
    assert (faults(qtbot, window), syncval()) == ([], [])

    built, file = lab.path, tmp_path / "mine.toml"
    answer_file_dialog(file)
    press(window, "Ctrl+S")
    assert not lab.document.dirty
    activate(qtbot, window)
    press(window, "Ctrl+N")
    assert lab.path.steps == ()
    answer_file_dialog(file)
    press(window, "Ctrl+O")
    assert lab.document.file == file and compare(built, lab.path).same
    assert lab.path.buffers["particles"].size == 4096
    assert (faults(qtbot, window), syncval()) == ([], [])


def test_a_bad_value_is_refused_in_place_and_kept(window):
    form, before = form_of_step(window, 2), window.lab.path
    type_in(form.editors["value",].widget, "0x1122334455")
    assert window.lab.path is before
    assert form.errors["value",].isVisible() and "4,294,967,295" in form.errors["value",].text()
    form_of_step(window, 5)
    box = form_of_step(window, 2).editors["value",].widget
    assert box.text() == "0x1122334455" and form.errors["value",].isVisible()
    press(box, "Escape")
    assert box.text() == "0x11223344" and not form.errors["value",].isVisible()
    type_in(box, "7")
    assert window.lab.path.steps[1].value == 7
    window.lab.document.undo()
    settle()
    assert window.lab.path is before and box.text() == "0x11223344"


def test_unconfirmed_text_goes_to_its_own_step_and_is_saved(window, tmp_path):
    type_in(form_of_step(window, 2).editors["value",].widget, "5", then=None)
    type_in(form_of_step(window, 3).editors["value",].widget, "6", then=None)
    assert window.lab.save_to(tmp_path / "a.toml")
    assert [step.value for step in window.lab.path.steps[1:3]] == [5, 6]
    assert 'dst = "b", value = 6' in (tmp_path / "a.toml").read_text()


def test_a_range_unfolds_and_the_focus_stays_through_an_edit(window):
    form = form_of_step(window, 5)
    click(form.buttons["range", ("src",)])
    type_in(form.editors["src", "offset"].widget, "64", then="Tab")
    assert window.lab.path.steps[4].src.offset == 64
    assert form.editors["src", "size"].widget.hasFocus()
    form.editors["dst",].widget.setFocus()
    choose(form.editors["dst",].widget, "swapchain")
    assert window.lab.path.steps[4].dst.name == "swapchain"


def test_tab_walks_the_form_in_order(window):
    form = form_of_step(window, 5)
    form.editors["src",].widget.setFocus()
    stops = [
        form.buttons["range", ("src",)],
        form.editors["dst",].widget,
        form.buttons["range", ("dst",)],
        form.more,
    ]
    for stop in stops:
        press(QApplication.focusWidget(), "Tab")
        assert stop.hasFocus()


def test_a_declaration_on_the_spot_is_one_edit_and_a_taken_name_is_refused(qtbot, window):
    form, before = form_of_step(window, 13), window.lab.path
    choose(form.editors["queue",].widget, "New queue…")
    declare = dialog(qtbot, window, DeclareDialog)
    type_in(declare.name.box, "main")
    assert declare.isVisible() and "taken" in declare.name.error.text() and window.lab.path is before
    type_in(declare.name.box, "async")
    assert window.lab.path.steps[12].queue == "async" and window.lab.path.family("async") == "compute"
    window.lab.document.undo()
    assert window.lab.path is before


def test_resources_are_added_renamed_and_deleted_unless_used(qtbot, window):
    panel, lab = show(window, "resources"), window.lab
    type_in(panel.name.box, "<b>first</b>")
    assert lab.path.steps[1].dst.name == "<b>first</b>" == panel.list.currentItem().text(0)
    click(panel.delete)
    assert "still used by step 2" in panel.name.error.text()
    pick(panel.add, "Image")
    activate(qtbot, window)
    type_in(panel.name.box, "depth")
    choose(panel.form.editors["format",].widget, "D32_SFLOAT")
    assert lab.path.images["depth"].format == "D32_SFLOAT"
    click(panel.delete)
    assert not lab.path.images


def test_settings_and_own_glsl(qtbot, window):
    panel, lab = show(window, "path"), window.lab
    type_in(panel.form.editors["frames_in_flight",].widget, "2")
    choose(panel.form.editors["api",].widget, "legacy")
    pick(panel.form.buttons["add", ()], "Readback")
    type_in(panel.about, "Mine", then=None)
    until(qtbot, lambda: lab.path.about == "Mine")
    assert (lab.path.frames_in_flight, lab.path.api, len(lab.path.readback)) == (2, "legacy", 2)
    panel.tabs.setCurrentWidget(panel.glsl)
    settle()
    shipped = panel.glsl.editor.toPlainText()
    QTest.keyClicks(panel.glsl.editor, " ")
    until(qtbot, lambda: lab.path.shaders and panel.glsl.delete.isEnabled())
    assert lab.path.shaders == {"petals.vert": " " + shipped}
    click(panel.glsl.delete)
    assert not lab.path.shaders and panel.glsl.editor.toPlainText() == shipped


def test_a_render_pass_gets_a_subpass_and_a_dependency_that_the_grids_go_to(qtbot, window):
    path, _ = add_step(Path(), "begin_render_pass", 0)
    window.lab.document.replace(path)
    form = form_of_step(window, 1)
    for title in ("Subpass", "Subpass", "Dependency"):
        pick(form.buttons["add", ()], title)
    click(form.buttons["add", ()])
    assert window.lab.selection.keys == ("dependencies", 1)
    choose(form.editors["dependencies", 1, "dst"].widget, "1")
    assert [(d.src, d.dst) for d in window.lab.path.steps[0].dependencies] == [
        ("external", 0),
        ("external", 1),
    ]
    assert ("attachments", 0) not in form.editors
    click(form.buttons["section", ("attachments",)])
    choose(form.editors["attachments", 0, "load"].widget, "LOAD")
    assert window.lab.path.steps[0].attachments[0].load is LoadOp.LOAD
    click(form.buttons["remove", ("dependencies", 1)])
    assert ("dependencies", 0, "dst") in form.editors


def test_odd_text_from_a_file_is_not_changed_by_being_shown(window):
    path = path_of(f'title = "two\\nlines {"x" * 40_000}"\nabout = "a\\r\\u00a0b"\nbuffers." a ".size = 4')
    window.lab.document.replace(path)
    for key in ("resources", "path", "text"):
        show(window, key)
    for drafter in window.lab.drafters:
        drafter.flush()
        assert drafter.draft is None
    assert window.lab.path is path
