"""The command stream list."""

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest

from barrierlab.analysis.findings import Kind
from barrierlab.gui.panels.stream.rows import build_rows, unrelated
from barrierlab.spec.tables import Stage
from tests.gui.driving import LEFT, analyzed, click_step, ops_of, press, show, step_point, until
from tests.support import path_of, preset

LABELLED = """
steps = [
  { op = "fill_buffer", dst = "a", label = "Upload" },
  { op = "fill_buffer", dst = "b", label = "Scene/Shadows" },
  { op = "begin_rendering", color = ["i"], label = "Scene/Shadows" },
  { op = "draw", label = "Scene/Shadows/Trees" },
  { op = "draw", label = "Scene/Shadows/Trees" },
  { op = "end_rendering", label = "Scene/Shadows" },
  { op = "copy", src = "a", dst = "b", label = "Scene" },
]
buffers = { a = { size = 256 }, b = { size = 256 } }
images = { i = { extent = [8, 8], layout = "COLOR_ATTACHMENT_OPTIMAL" } }
"""


def outline(rows):
    return [f"{'.' * max(0, row.depth)}{row.step.op if row.step else row.text}" for row in rows]


def test_labels_and_passes_nest():
    assert outline(build_rows(path_of(LABELLED))) == [
        *("fill_buffer", "Scene", ".Shadows", "..fill_buffer", "..begin_rendering"),
        *("...Trees", "....draw", "....draw", "..end_rendering", ".copy"),
    ]


def test_a_folded_label_shows_its_hazard_and_opens_for_a_finding(window, qtbot):
    report = show(qtbot, window, path_of(LABELLED))
    view = window.panel("stream").view
    click_step(window, 1)
    press(window, "-")
    assert outline(view.state.rows) == ["fill_buffer", "Scene"]
    assert view.state.findings(view.state.rows[1])[0].kind.is_hazard
    window.lab.selection.select_subject(report.faults[0])
    assert ".copy" in outline(view.state.rows)


def test_the_filter_keeps_what_touches_or_orders_a_resource(window, qtbot):
    path = window.lab.path
    kept = [n for id, n in path.numbers().items() if id not in unrelated(path, "mid")]
    assert kept == [4, 5, 6, 7, 13]
    panel = window.panel("stream")
    panel.filter.setFocus()
    QTest.keyClicks(panel.filter, "m")
    until(qtbot, lambda: [row.at + 1 for row in panel.view.state.rows] == kept)


def test_keys_duplicate_disable_move_and_delete_and_undo_covers_them(window, qtbot):
    lab, opened = window.lab, window.lab.path
    click_step(window, 2)
    press(window, "Ctrl+D")
    assert ops_of(window)[1:4] == ["fill_buffer"] * 3 and lab.selection.step == lab.path.steps[2].id
    press(window, "Space")
    assert lab.path.steps[2].disabled
    press(window, "Alt+Down")
    assert [step.disabled for step in lab.path.steps[1:4]] == [False, False, True]
    press(window, "Del")
    assert lab.path.steps == opened.steps
    for _ in range(4):
        press(window, "Ctrl+Z")
    assert lab.path is opened


def test_dragging_a_barrier_behind_its_reader_breaks_the_path(window, qtbot):
    viewport = window.panel("stream").view.viewport()
    start, end = step_point(window, 4), step_point(window, 5) + QPoint(0, 8)
    QTest.mousePress(viewport, LEFT, pos=start)
    QTest.mouseMove(viewport, end)
    QTest.mouseRelease(viewport, LEFT, pos=end)
    assert ops_of(window)[3:6] == ["copy", "barrier", "barrier"]
    assert [(f.kind, f.resource) for f in analyzed(qtbot, window).faults] == [(Kind.RAW, "a")]


def test_calls_merge_and_split(window):
    click_step(window, 4)
    click_step(window, 8, Qt.KeyboardModifier.ControlModifier)
    press(window, "Ctrl+M")
    assert len(window.lab.path.steps[3].barriers) == 2 and ops_of(window).count("barrier") == 3
    press(window, "Ctrl+Shift+M")
    assert ops_of(window)[3:5] == ["barrier", "barrier"]


def test_an_inserted_barrier_has_the_right_masks(window, qtbot):
    assert show(qtbot, window, "dep_raw_miss").faults
    click_step(window, 3)
    press(window, "Ctrl+B")
    assert not analyzed(qtbot, window).faults
    (entry,) = window.lab.path.step(window.lab.selection.step).barriers
    assert (entry.src_stage, entry.dst_stage) == (Stage.CLEAR, Stage.COPY)


def test_steps_move_to_the_setup_and_back(window):
    click_step(window, 2)
    window.lab.actions["section"].trigger()
    assert outline(window.panel("stream").view.state.rows)[:3] == [
        "Setup, once",
        "fill_buffer",
        "Every frame",
    ]
    press(window, "Alt+Down")
    assert window.lab.path.setup == () and ops_of(window)[0] == "fill_buffer"


def test_clicking_a_broken_arc_selects_its_finding(window, qtbot):
    (hazard,) = show(qtbot, window, "stage_miss").faults
    view = window.panel("stream").view
    window.lab.selection.clear()
    view.viewport().repaint()
    (broken,) = (placed for placed in view.state.arcs(view.state.rows, set()) if placed.arc.finding)
    QTest.mouseClick(view.viewport(), LEFT, pos=QPoint(int(broken.x), step_point(window, 3).y()))
    assert window.lab.selection.subject is hazard


def test_conversion_to_legacy_widens_and_is_one_undo(window, qtbot):
    window.lab.actions["legacy"].trigger()
    assert window.lab.path.steps[3].barriers[0].src_stage == Stage.ALL_TRANSFER
    assert not analyzed(qtbot, window).faults
    press(window, "Ctrl+Z")
    assert window.lab.path is preset("ok")


def test_a_badge_says_when_the_earlier_step_is_in_another_frame(window, qtbot):
    state = window.panel("stream").view.state
    for name, number, earlier in (
        ("stage_miss", 5, "2"),
        ("depth_three_in_flight_no_access", 2, "4, last frame"),
    ):
        show(qtbot, window, name)
        row = state.rows[state.rows.index_of(window.lab.path.steps[number - 1].id)]
        assert state.look(row, set()).earlier == earlier
