import random
from itertools import pairwise

import pytest
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from barrierlab.gui.panels.text import sheet
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.editor_text import EditorFiller, exact_text, replace_text
from barrierlab.path import edits
from barrierlab.path.steps import new_id
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Stage
from tests.panels.driving import click, press, select, settle, show, until
from tests.support import CASES, case


@pytest.fixture
def text(window):
    panel = show(window, "text")
    panel.editor.setFocus()
    return panel


def retype(panel, old, new):
    panel.editor.go_to(0)
    panel.editor.setTextCursor(panel.editor.document().find(old))
    assert panel.editor.textCursor().hasSelection()
    QTest.keyClicks(panel.editor, new)


def test_typing_edits_the_path_keeps_ids_and_is_not_reformatted(qtbot, window, text):
    before = window.lab.path
    retype(text, 'src_stage = "CLEAR"', 'SRC_STAGE="copy"')
    until(qtbot, lambda: text.draft is None)
    settle()
    assert window.lab.path.steps[3].barriers[0].src_stage == Stage.COPY
    assert [step.id for step in window.lab.path.steps] == [step.id for step in before.steps]
    assert 'SRC_STAGE="copy"' in text.editor.toPlainText()
    window.lab.document.undo()
    settle()
    assert text.editor.toPlainText() == dumps(before)


def test_text_with_an_error_stays_and_names_its_line(qtbot, window, text):
    before = window.lab.path
    retype(text, 'src_stage = "CLEAR"', 'src_stage = "CLEER"')
    line = text.editor.textCursor().blockNumber()
    until(qtbot, lambda: text.editor.error_line == line)
    assert f"Line {line + 1}: step 4" in text.status.text() and "Did you mean CLEAR?" in text.status.text()
    assert window.lab.path is before and "CLEER" in text.draft
    warning = window.panel("answers").unapplied
    until(qtbot, warning.isVisible)
    click(text.revert)
    assert text.draft is None and text.editor.toPlainText() == dumps(before) and not warning.isVisible()


def test_an_edit_elsewhere_loses_neither_side(window, text):
    lab = window.lab
    retype(text, "0x11223344", "0x")
    text.flush()
    lab.edit("Delete", lambda path: edits.delete(path, [path.steps[2].id]))
    elsewhere = lab.path
    QTest.keyClicks(text.editor, "9")
    text.flush()
    assert lab.path is elsewhere and "value = 0x9 " in text.draft
    click(text.keep)
    assert (lab.path.steps[1].value, len(lab.path.steps)) == (9, len(elsewhere.steps) + 1)
    lab.document.undo()
    assert lab.path is elsewhere


def test_the_selection_is_shared_both_ways(window, text):
    text.editor.setTextCursor(text.editor.document().find('resource = "swapchain"'))
    assert (window.lab.selection.step, window.lab.selection.keys) == (
        window.lab.path.steps[7].id,
        ("barriers", 0),
    )
    select(window, 5)
    lines = text.editor.toPlainText().split("\n")
    assert [line for n, line in enumerate(lines) if text.editor.is_marked(n)] == [
        '  { op = "copy", src = "a", dst = "mid" },'
    ]


def test_undo_in_the_editor_reaches_the_document_when_nothing_was_typed(window, text):
    before = window.lab.path
    window.lab.edit("Title", lambda path: path.but(title="x"))
    settle()
    press(text.editor, "Ctrl+Z")
    assert window.lab.path is before


def test_a_long_path_is_written_and_read_in_the_background(qtbot, window, text):
    path = window.lab.path
    long = path.but(steps=tuple(step.but(id=new_id()) for _ in range(200) for step in path.steps[1:5]))
    window.lab.document.replace(long)
    until(qtbot, lambda: text.editor.blockCount() > 800 and not text.editor.isReadOnly())
    assert text.draft is None and text.editor.toPlainText() == dumps(long)
    window.lab.edit("Title", lambda path: path.but(title="x"))
    text.refresh()
    assert text.editor.isReadOnly()
    window.lab.document.undo()
    until(qtbot, lambda: not text.editor.isReadOnly())
    assert text.editor.toPlainText() == dumps(long)
    retype(text, "0x11223344", "1")
    until(qtbot, lambda: text.draft is None)
    assert window.lab.path.steps[0].value == 1 and window.lab.path.steps[1:] == long.steps[1:]


def test_reading_back_the_written_text_changes_nothing():
    for name in CASES:
        path = case(name)
        assert sheet.typed(sheet.written(path).text, path).path.steps == path.steps
        assert dumps(sheet.typed(dumps(path), path).path) == dumps(path)


def test_lines_of_steps_in_array_tables():
    read = sheet.typed(
        'format = 1\n\n[[steps]]\n# why\nop = "submit"\n\n[[steps]]\nop = "host_wait"', case("ping_pong")
    )
    first, second = (step.id for step in read.path.steps)
    assert [read.at(line).step for line in (0, 2, 4, 6, 7)] == [None, first, first, second, second]
    assert ("step", first) in read.path.comments


def test_replacing_part_of_a_text_gives_that_text_and_nothing_to_undo(qtbot):
    dice, editor, lines = random.Random(0), CodeEditor("toml"), []
    qtbot.addWidget(editor)
    for _ in range(300):
        at = dice.randint(0, len(lines))
        lines[at : at + dice.randint(0, 2)] = dice.choices(
            ["", "a", "\U0001f600 b", "c\xa0"], k=dice.randint(0, 2)
        )
        replace_text(editor, "\n".join(lines))
        assert exact_text(editor) == "\n".join(lines) and not editor.document().isUndoAvailable()


def test_a_long_text_comes_in_slices_and_may_be_overtaken(qtbot):
    editor, finished, counts = CodeEditor("toml"), [], []
    qtbot.addWidget(editor)
    filler = EditorFiller(editor)
    editor.blockCountChanged.connect(counts.append)
    sizes = [("a", 4_500), ("b", 4_500), ("b", 1_001), ("c", 3_000), ("c", 0), ("d", 2_002), ("e", 1)]
    for word, lines in sizes:
        text = "\n".join(["head", *(f"{word} {n}" for n in range(lines)), "tail"])
        filler.fill(text, lambda text=text: finished.append(text))
        assert filler.busy
        until(qtbot, lambda: not filler.busy)
        assert exact_text(editor) == finished.pop() == text and not editor.document().isUndoAvailable()
    assert max(abs(after - before) for before, after in pairwise([1, *counts])) <= 1_000
    filler.fill("long\n" * 20_000, lambda: finished.append("long"))
    while editor.blockCount() < 2_000:
        QApplication.processEvents()
    filler.fill("short")
    until(qtbot, lambda: not filler.busy)
    assert exact_text(editor) == "short" and finished == []


def test_a_paragraph_separator_does_not_shift_the_slices(qtbot):
    editor = CodeEditor("toml")
    qtbot.addWidget(editor)
    for word in "ab":
        text = "".join(f"{word}\u2029{n}\n" for n in range(2_500))
        replace_text(editor, text)
        assert exact_text(editor) == text.replace("\u2029", "\n")
