from collections import Counter

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QApplication, QLabel, QWidget

from barrierlab import api
from barrierlab.analysis.findings import Kind
from barrierlab.api.exercises import as_exercise
from barrierlab.gui.panels.course.bar import CourseBar, lessons
from barrierlab.gui.panels.exercise.bar import ExerciseBar
from barrierlab.gui.panels.exercise.saving import ExerciseDialog
from barrierlab.gui.panels.help.pages import HelpWindow, glossary, keys
from barrierlab.gui.state.catalog import taught_step
from barrierlab.gui.state.document import HIDDEN
from barrierlab.gui.state.results import Result
from barrierlab.gui.widgets.markdown import markdown_html
from barrierlab.path import edits
from barrierlab.path.model import Exercise
from barrierlab.path.presets import by_name, library
from barrierlab.path.reader import load
from barrierlab.path.step_numbers import named_steps
from barrierlab.path.writer import dumps
from tests.gui.driving import analyzed, answer_next_question, shown_error
from tests.gui.driving import press as press_key
from tests.panels.driving import (
    activate,
    answer_file_dialog,
    click,
    dialog,
    faults,
    settle,
    show,
    type_in,
    until,
)
from tests.support import preset


def selected_number(lab):
    return lab.path.numbers()[lab.selection.step]


def retitle(lab, title):
    assert lab.edit("Retitle", lambda path: path.but(title=title))


def follow(view, text):
    """Follows the first link that reads so."""
    cursor = view.document().find(text)
    assert cursor.charFormat().anchorHref(), view.toPlainText()
    view.anchorClicked.emit(QUrl(cursor.charFormat().anchorHref()))
    settle()


def test_a_preset_opens_on_the_step_that_it_teaches(qtbot, window):
    taught = {"shadow_map_early_only": 5, "layout_full": 8, "dep_war": 7, "shadow_map": 5, "sem_ok": 5}
    taught["deferred_all_commands"] = 5  # step 1 is too wide as well, but the lesson is not about it
    for name, number in taught.items():
        window.lab.open_preset(name)
        analyzed(qtbot, window)
        assert selected_number(window.lab) == number, name
    assert all(by_name()[lesson.preset].path.step(taught_step(preset(lesson.preset))) for lesson in lessons())


def test_step_numbers_are_found_in_lists_and_across_lines_but_not_in_code():
    path = preset("ok")

    def linked(text):
        return [(text[start:end], path.numbers()[id]) for start, end, id in named_steps(text, path)]

    assert linked("Steps 1, 2 and 13, step 4 and 5 more") == [
        ("Steps 1", 1),
        ("2", 2),
        ("13", 13),
        ("step 4", 4),
    ]
    assert not linked("step 0, step 15, setup step 1, footstep 2, step 1,000, step " + "9" * 5000)
    html = markdown_html("a step\n4 <b> `step 5` [step 6](https://example.org) **step 7**", path)
    assert html.count("lab:") == 2 and "<b>" not in html


def test_every_step_that_a_lesson_names_exists():
    longer = preset("ok").but(steps=preset("ok").steps * 100, setup=preset("ok").steps * 100)
    for each in library():
        about = each.path.about
        assert len(list(named_steps(about, each.path))) == len(list(named_steps(about, longer))), each.name


def test_a_link_follows_its_step_across_edits_and_a_change_of_preset(qtbot, window):
    lab, view = window.lab, show(window, "about").view
    lab.open_preset("stage_miss")
    lab.edit("Delete", lambda path: edits.delete(path, {path.steps[2].id}))
    lab.open_preset("ok")
    lab.open_preset("stage_miss")
    lab.selection.clear()
    settle()
    follow(view, "step 4")
    assert selected_number(lab) == 3
    lab.edit("Delete", lambda path: edits.delete(path, set(lab.selection.steps)))
    settle()
    follow(view, "step 4")
    assert "deleted" in window.status.notice.text()


def test_edits_stay_with_their_preset_are_marked_and_can_be_reverted(qtbot, make_window):
    first = make_window()
    retitle(first.lab, "mine")
    assert first.lab.open_preset("fused") and not first.lab.document.dirty
    retitle(first.lab, "also mine")
    assert first.close()
    window = make_window()
    lab, panel = window.lab, show(window, "presets")
    assert lab.path.title == "mine" and not window.autosave.offer()
    until(qtbot, lambda: panel.items)
    type_in(panel.search, "edited", then=None)
    settle()
    assert [name for name, item in panel.items.items() if not item.isHidden()] == ["ok", "fused"]
    follow(show(window, "about").view, "revert")
    assert dumps(lab.path) == dumps(preset("ok")) and panel.items["ok"].isHidden()
    lab.document.undo()
    assert lab.path.title == "mine"
    lab.actions["revert"].trigger()
    lab.open_preset("fused")
    assert lab.path.title == "also mine" and lab.kept_edits.presets() == {"fused"}


def test_two_windows_keep_a_version_each(make_window):
    first, second = make_window(), make_window()
    for window, title in ((first, "one"), (second, "two")):
        retitle(window.lab, title)
    first.close()
    second.lab.open_preset("fused")
    second.lab.open_preset("ok")
    titles = {second.lab.path.title}
    follow(show(second, "about").view, "1 other version")
    assert titles | {second.lab.path.title} == {"one", "two"}


def test_recovered_edits_replace_the_version_that_they_came_from(qtbot, make_window):
    first = make_window()
    retitle(first.lab, "older")
    first.lab.open_preset("fused")
    first.lab.open_preset("ok")
    retitle(first.lab, "newer")
    assert first.autosave.write_now()
    first.shut_down()
    lab = (second := make_window()).lab
    answer_next_question("Recover")
    assert second.autosave.offer()
    assert lab.path.title == "newer" and dumps(lab.document.opened) == dumps(preset("ok"))
    lab.open_preset("fused")
    assert [load(file).title for file in lab.kept_edits.versions("ok")] == ["newer"]


def test_edits_that_cannot_be_kept_or_read_are_not_dropped_silently(window):
    lab, folder = window.lab, window.lab.kept_edits.folder
    folder.parent.mkdir(exist_ok=True)
    folder.write_text("in the way")
    retitle(lab, "mine")
    answer_next_question("Cancel", asked := [])
    assert not lab.open_preset("fused") and asked and lab.path.title == "mine"
    folder.unlink()
    lab.open_preset("fused")
    (file,) = lab.kept_edits.versions("ok")
    file.write_text("broken [")
    assert lab.open_preset("ok") and not lab.document.dirty
    assert str(file.with_suffix(".unreadable")) in shown_error(window)
    assert file.with_suffix(".unreadable").read_text() == "broken ["


def test_the_course_leads_through_its_presets_and_is_taken_up_again(qtbot, make_window):
    window = make_window()
    lab, course = window.lab, window.findChild(CourseBar)
    press_key(window, "Ctrl+F1")
    visited = []
    while course.isVisible():
        visited.append(lab.document.preset)
        retitle(lab, "tried")
        click(course.next)
    assert visited == [lesson.preset for lesson in lessons()] and len(set(visited)) == 15
    press_key(window, "Ctrl+F1")
    press_key(window, "Alt+Left")
    assert (lab.document.preset, lab.path.title) == (visited[-2], "tried")
    lab.open_preset("ok")
    click(course.resume)
    assert lab.document.preset == visited[-2] and not course.resume.isVisible()
    window.close()
    window = make_window()
    press_key(window, "Ctrl+F1")
    assert window.lab.document.preset == visited[-2]


def test_help_lists_each_key_once_and_finds_a_term(qtbot, window):
    listed = keys(window)
    in_menus = [
        key for entry in listed if not entry.heading.startswith("In ") for key in entry.term.split(" or ")
    ]
    assert [key for key, count in Counter(in_menus).items() if count > 1] == []
    assert {("File", "Ctrl+S", "Save"), ("Help", "Alt+Right", "Next Lesson")} <= set(listed)
    assert {Kind.RAW, Kind.WAR, Kind.WAW} <= {entry.term for entry in glossary()}
    press_key(window, "Shift+F1")
    pages = dialog(qtbot, window, HelpWindow)
    type_in(pages.search, "overtake", then=None)
    assert "WAR" in pages.view.toPlainText() and "Fence" not in pages.view.toPlainText()
    pages.close()


def visible_text(window):
    widgets = [widget for widget in window.findChildren(QWidget) if widget.isVisible()]
    texts = [widget.text() for widget in widgets if isinstance(widget, QLabel)]
    return "\n".join(texts + [widget.toPlainText() for widget in widgets if hasattr(widget, "toPlainText")])


def test_a_teacher_saves_an_exercise_and_a_student_solves_it(qtbot, live_window, tmp_path):
    window, lab, file = live_window, live_window.lab, tmp_path / "task.toml"
    lab.open_preset("stage_miss")
    for key in window.docks.widgets:  # each panel has shown the answer, and may still hold it
        show(window, key)
    lab.actions["save-exercise"].trigger()
    saving = dialog(qtbot, window, ExerciseDialog)
    for box in (saving.keep_about, saving.no_waste):
        box.click()
    answer_file_dialog(file)
    saving.buttons.accepted.emit()
    activate(qtbot, window)
    assert (
        lab.path.exercise is None
        and "[expect]" not in file.read_text()
        and "[lesson]" not in file.read_text()
    )

    lab.open_file(file)
    bar = window.findChild(ExerciseBar)
    lab.selection.select_steps([lab.path.steps[3].id])
    until(qtbot, lambda: lab.results.machine and not window.checker.lane.busy)
    results = [result for result in vars(lab.results).values() if isinstance(result, Result)]
    assert results and {(result.value, result.problem) for result in results} == {(None, HIDDEN)}
    for key, dock in window.docks.widgets.items():
        panel = show(window, key)
        assert panel.isVisible() == (key in ("stream", "step", "presets", "resources", "about", "view")), key
        assert panel.isVisible() or HIDDEN in visible_text(dock)
        assert not any(
            word in visible_text(window) for word in ("runs in CLEAR", "FAULT", "No fault", "Silent")
        )
    grids = show(window, "step").grids
    assert not (grids.stages.marks or grids.accesses.marks)
    assert not any(lab.actions[name].isEnabled() for name in ("fix", "tighten", "witness", "next", "reduce"))
    with pytest.raises(api.BadInput):
        lab.require_answers()

    def checked():
        assert bar.title.text() == "Exercise: not checked"
        click(bar.check)
        until(qtbot, lambda: bar.title.text() != "Exercise: not checked")
        return bar.title.text()

    assert checked() == "Not passed: same work, 1 fault"
    assert (
        faults(qtbot, window) == [("RAW", "a")] and until(qtbot, lambda: lab.results.verdict.value).messages
    )
    assert "runs in CLEAR" in show(window, "about").view.toPlainText()
    lab.edit("Tick", lambda path: api.with_masks(path, 4, src_stage="CLEAR|COPY"))
    assert lab.results.report.value is None
    assert checked() == "Not passed: same work, no fault, 1 waste finding (none allowed)"
    lab.edit("Untick", lambda path: api.with_masks(path, 4, src_stage="CLEAR"))
    assert checked() == "Passed: same work, no fault, no waste"
    lab.edit("Delete", lambda path: edits.delete(path, {path.steps[2].id}))
    assert checked().startswith("Not passed: other work")
    lab.document.replace(preset("ok"))
    assert not bar.isVisible() and faults(qtbot, window) == []


def test_an_exercise_without_an_explanation_can_be_answered_as_text(window):
    window.lab.document.replace(as_exercise(preset("stage_miss"), "Task", Exercise()))
    panel = show(window, "text")
    assert panel.isVisible() and "[exercise]" in panel.editor.toPlainText()
    assert "wrong stage" not in visible_text(window)


def test_zoom_reaches_every_widget_is_remembered_and_goes_back(make_window):
    window = make_window()
    for key in window.docks.widgets:
        show(window, key)
    widgets = window.findChildren(QWidget)
    normal, status = QApplication.font().pointSizeF(), window.status.height()
    sizes = {widget: widget.font().pointSizeF() for widget in widgets}
    try:
        for key in ("Ctrl++", "Ctrl+=", "Ctrl++", "Ctrl++", "Ctrl+-"):
            press_key(window, key)
        settle()
        for widget in set(window.findChildren(QWidget)) & set(sizes):
            assert widget.font().pointSizeF() == pytest.approx(1.5 * sizes[widget]), widget
        assert window.status.height() > status
        diff = show(window, "compare").view
        assert diff.verticalHeader().defaultSectionSize() > diff.fontMetrics().height()
        window.lab.settings.sync()
        window.lab.theme.set_zoom(100)
        window = make_window()
        assert QApplication.font().pointSizeF() == pytest.approx(1.5 * normal)
        press_key(window, "Ctrl+0")
        settle()
        assert QApplication.font().pointSizeF() == pytest.approx(normal) and window.status.height() == status
    finally:
        window.lab.theme.set_zoom(100)
