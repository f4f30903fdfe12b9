"""Every step and declaration of the format can be built in the window."""

import pytest
from PySide6.QtWidgets import QCheckBox, QComboBox

from barrierlab.exporters.picture.words import state_text
from barrierlab.gui.panels.forms import changes
from barrierlab.path.compare import compare
from barrierlab.path.describe import step_title
from barrierlab.path.excerpts import excerpt, paste
from barrierlab.path.model import Path
from barrierlab.path.reader import parse
from barrierlab.path.short_form import short_form
from barrierlab.path.starters import add_step
from barrierlab.path.steps import OPS, Step
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Access, Stage
from tests.gui.driving import analyzed, tick
from tests.panels.driving import click, pick, select, settle, show, type_in, until
from tests.panels.test_changes import lines_of
from tests.support import path_of


def add_from_menu(window, op):
    top = window.lab.actions["add"].menu()
    menus = (top, *filter(None, (action.menu() for action in top.actions())))
    title = step_title(Step(op=op))
    next(action for menu in menus for action in menu.actions() if action.text() == title).trigger()
    settle()


def change(editor):
    """Gives an editor another value, as a user would."""
    if isinstance(editor.widget, QCheckBox):
        editor.widget.click()
    elif hasattr(editor, "box"):
        type_in(editor.box, {"numbers": "2 2", "number": "4"}.get(editor.shape.sort, "other"))
    elif isinstance(editor.widget, QComboBox):
        texts = map(editor.widget.itemText, range(editor.widget.count()))
        others = [text for text in texts if text != editor.widget.currentText() and text[-1] != "…"]
        if others:
            editor.widget.activated.emit(editor.widget.findText(others[0]))
    settle()


def test_every_op_is_added_from_the_menu_and_edited_in_its_form(window, qtbot):
    lab, form = window.lab, show(window, "step").form.form
    for op in OPS:
        lab.document.replace(Path())
        add_from_menu(window, op)
        added, id = lab.path, lab.selection.step
        assert added.step(id).op == op
        if ("label",) not in form.editors:
            click(form.more)
        for keys in list(form.editors):  # the first that has another value to take
            change(form.editors[keys])
            if lab.path.step(id) != added.step(id):
                break
        assert lab.path.step(id) != added.step(id), op
        assert compare(lab.path, parse(dumps(lab.path))).sentences() == []
        analyzed(qtbot, window)


@pytest.mark.parametrize("op", OPS)
def test_all_that_a_form_offers_can_be_added_and_removed(op):
    path, id = add_step(Path(), op, 0)
    base, done = ("steps", path.positions()[id]), {("byte_count",)}  # it excludes indices and arguments
    while offers := [o.keys for line in lines_of(path, base) for o in line.offers if o.keys not in done]:
        done.add(offers[0])
        path = changes.added(path, (*base, *offers[0]))
        assert short_form(path, path.step(id))
    assert compare(path, parse(dumps(path))).sentences() == []
    for field in ("indirect", "transform_feedback", "vertices"):
        if line := next(
            (each for each in lines_of(path, base) if each.removable and each.keys[0] == field), None
        ):
            path = changes.removed(path, (*base, *line.removable))
            assert not getattr(path.step(id), field)


def test_a_generic_commands_accesses_are_ticked_in_the_grids(window, qtbot):
    window.lab.document.replace(Path())
    add_from_menu(window, "command")
    panel = show(window, "step")
    type_in(panel.form.form.editors["name",].box, "vkCmdDecodeVideoKHR")
    tick(panel.grids.accesses, 0, Access.VIDEO_DECODE_WRITE_KHR)
    tick(panel.grids.stages, 0, Stage.COPY)
    (declared,) = window.lab.path.steps[0].accesses
    assert (declared.stage, declared.access) == (Stage.VIDEO_DECODE_KHR, Access.VIDEO_DECODE_WRITE_KHR)
    click(panel.form.form.buttons["add", ()])
    assert (panel.tabs.count(), panel.tabs.currentIndex()) == (2, 1)


def test_two_images_are_placed_in_one_memory_and_their_hazard_names_both(window, qtbot):
    lab = window.lab
    lab.document.replace(add_step(add_step(Path(repeat=False), "clear_image", 0)[0], "clear_image", 1)[0])
    assert not analyzed(qtbot, window).faults
    form = show(window, "resources").form
    for name in lab.path.images:
        lab.selection.select_resource(name)
        settle()
        assert ("memory_offset",) not in form.editors
        type_in(form.editors["memory",].box, "heap")
        assert ("memory_offset",) in form.editors
    assert any(finding.kind.is_hazard for finding in analyzed(qtbot, window).faults)
    cards = show(window, "answers").analysis.cards
    linked = [{link.text for link in cards.card(row).links} for row in range(cards.count)]
    assert any({"image", "image2"} <= each for each in linked)


def test_a_box_a_third_dimension_and_a_feature_are_typed(window):
    lab = window.lab
    lab.document.replace(add_step(Path(), "blit", 0)[0])
    select(window, 1)
    form = show(window, "step").form.form
    assert ("dst", "origin") not in form.editors
    click(form.buttons["range", ("dst",)])
    type_in(form.editors["dst", "origin"].box, "8, 4")
    type_in(form.editors["dst", "extent"].box, "16 x 16")
    assert short_form(lab.path, lab.path.steps[0]).subject == "image > image2[16×16 at 8,4]"
    form = show(window, "resources").form
    type_in(form.editors["extent",].box, "32 x 32 x 8")
    assert "extent = [32, 32, 8]" in dumps(lab.path)
    form = show(window, "path").form
    pick(form.buttons["add", ()], "Feature")
    type_in(form.editors["features", 0].box, "meshShadr")
    assert "meshShader" in form.errors["features", 0].text()
    type_in(form.editors["features", 0].box, "meshShader")
    assert lab.path.features == ("meshShader",)


def test_a_wait_takes_barriers_of_its_own(window):
    window.lab.document.replace(add_step(add_step(Path(), "set_event", 0)[0], "wait_event", 1)[0])
    select(window, 2)
    panel = show(window, "step")
    assert not panel.remove_entry.isEnabled()
    click(panel.add_entry)
    tick(panel.grids.stages, 1, Stage.COPY)
    first, wait = window.lab.path.steps
    assert [entry.dst_stage for entry in (*first.barriers, *wait.barriers)] == [0, 0, Stage.COPY]


def test_blending_is_narrowed_to_one_target(window):
    window.lab.document.replace(add_step(Path(), "draw", 0)[0])
    select(window, 2)
    form = show(window, "step").form.form
    click(form.more)
    pick(form.buttons["add", ()], "Blend for one target")
    assert window.lab.path.steps[1].blend == ("image",)
    click(form.buttons["remove", ("blend", 0)])
    assert window.lab.path.steps[1].blend is False


def test_a_bottom_level_follows_its_name_and_is_not_deleted(window):
    text = 'buffers = { tlas = { size = 64, bottom_levels = ["blas"] }, blas = { size = 64 } }'
    window.lab.document.replace(path_of(text))
    window.lab.selection.select_resource("blas")
    panel = show(window, "resources")
    type_in(panel.name.box, "mesh")
    click(panel.delete)
    assert [ref.name for ref in window.lab.path.buffers["tlas"].bottom_levels] == ["mesh"]
    assert "bottom level" in panel.name.error.text() and "mesh" in window.lab.path.buffers


def test_pasted_resources_keep_to_their_own_memory_and_bottom_levels():
    def frame(size):
        return path_of(f"""
            buffers.tlas = {{ size = {size}, memory = "heap", bottom_levels = ["blas"] }}
            buffers.blas = {{ size = {size} }}
            steps = [{{ op = "dispatch", acceleration_structure = ["tlas"] }}]
        """)

    first, second = frame(64), frame(128)
    part = excerpt(second, {second.steps[0].id})
    pasted = paste(first, part, 1)[0].buffers
    assert (pasted["tlas2"].memory, pasted["tlas2"].bottom_levels[0].name) == ("heap2", "blas2")
    assert pasted["tlas"] == first.buffers["tlas"]
    assert paste(second, part, 1)[0].buffers == second.buffers


def test_the_band_shows_where_an_alias_takes_an_images_memory(window, qtbot):
    window.lab.document.replace(
        path_of("""
        repeat = false
        images.a = { extent = [8, 8], memory = "heap", layout = "GENERAL" }
        buffers.b = { size = 64, memory = "heap" }
        steps = [
          { op = "clear_image", dst = { name = "a", layout = "GENERAL" } },
          { op = "barrier", barriers = [{ src_stage = "CLEAR", dst_stage = "CLEAR" }] },
          { op = "fill_buffer", dst = "b" },
        ]
    """)
    )
    window.lab.selection.select_resource("a")
    view = show(window, "frame").view
    (strip,) = until(qtbot, lambda: view.band).strips
    assert [state_text(state, False) for state in strip.states] == [
        "GENERAL",
        "UNDEFINED, as b has its memory",
    ]
