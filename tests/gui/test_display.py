"""What the panels draw is true of the open path, fits a small screen, and keeps users' text as text."""

import logging
import subprocess
import sys

import pytest
from PySide6.QtGui import QFontInfo, QImage, QTextDocument

from barrierlab.gui.panels.dependencies.chart import fault_sign
from barrierlab.gui.widgets import code_spans
from barrierlab.gui.widgets.labels import PlainLabel, message_box, tooltip
from barrierlab.gui.widgets.theme import Tone, color, mono_font
from barrierlab.path import edits
from barrierlab.runtime.worker import client
from barrierlab.spec.tables import Layout, Stage
from tests.gui.driving import analyzed, click_step, press, show, tick, until
from tests.support import ROOT, preset


def test_the_hint_under_the_grids_does_not_outlive_its_edit(window, qtbot):
    show(qtbot, window, "ok")
    click_step(window, 4)
    panel = window.panel("step")
    for leave in (lambda: press(window, "Ctrl+Z"), lambda: show(qtbot, window, "fused")):
        tick(panel.grids.stages, 0, Stage.COPY)
        analyzed(qtbot, window)
        until(qtbot, lambda: (0, Stage.COPY) in panel.grids.stages.marks)
        for key in ("Down", "Up"):
            press(window, key)
        assert panel.meaning.text().startswith("COPY (src ")
        leave()
        analyzed(qtbot, window)
        assert panel.meaning.text().endswith("struck out: impossible")


def scene_of(qtbot, window, path, resource):
    show(qtbot, window, path)
    window.lab.selection.select_resource(resource)
    view = window.panel("dependencies").view
    until(qtbot, lambda: view.scene and view.scene.history.resource == resource)
    until(qtbot, lambda: tuple(column.step for column in view.scene.chart.columns) == path.all_steps)
    return view.scene


def test_the_layout_lane_shows_the_real_layout_and_marks_the_steps_that_assume_another(window, qtbot):
    ok = preset("ok")
    wrong = edits.set_value(ok, ok.steps[7].id, ("barriers", 0, "new_layout"), Layout.GENERAL)
    for path, layout, marked in ((wrong, "GENERAL", [9, 12]), (ok, "COLOR_ATTACHMENT", [])):
        scene = scene_of(qtbot, window, path, "swapchain")
        runs = [(run.column + 1, run.text) for run in scene.history.runs]
        assert runs == [(1, "UNDEFINED"), (8, layout), (12, "PRESENT_SRC_KHR")]
        assert [n + 1 for n in range(14) if fault_sign(scene.chart.faults_at(n, "swapchain"))] == marked


def test_the_layout_lane_names_each_layout_of_an_image_whose_mips_differ(window, qtbot):
    path = preset("mip_chain")
    name = next(name for name, image in path.images.items() if image.mips > 1)
    runs = scene_of(qtbot, window, path, name).history.runs
    assert {Layout.TRANSFER_SRC_OPTIMAL, Layout.TRANSFER_DST_OPTIMAL} in [set(run.layouts) for run in runs]


@pytest.mark.parametrize("assumed", [False, True])
def test_only_a_certain_hazard_is_red(window, qtbot, assumed):
    path = preset("dep_raw_miss")
    path = edits.set_value(path, path.steps[3].id, ("assumed",), assumed)
    assert fault_sign(scene_of(qtbot, window, path, "a").chart.faults_at(3, "a")) == ("?" if assumed else "!")
    for key in ("stream", "dependencies"):
        image = window.panel(key).view.grab().toImage().convertToFormat(QImage.Format.Format_RGB32)
        shades = set(memoryview(image.constBits()).cast("I"))
        assert (color(Tone.BAD).rgb() in shades) == (not assumed), key


def test_the_progress_that_a_worker_logs_reaches_the_status_bar(window, qtbot):
    log = logging.getLogger(client.__name__)
    window.lab.jobs.spawn("lane", lambda: log.info("Hashing for %d s.", 20))
    until(qtbot, lambda: window.status.notice.text() == "Hashing for 20 s.")


def code_and_text(html):
    document = QTextDocument()
    document.setHtml(html)
    family = [QFontInfo(mono_font()).family()]
    ranges = [each for each in document.begin().textFormats() if each.format.fontFamilies() == family]
    text = document.toPlainText()
    return [text[each.start : each.start + each.length] for each in ranges], text


@pytest.mark.parametrize(
    ("message", "code", "shown"),
    [
        (
            "Its `readback` is empty (see `a <b>`).",
            ["readback", "a <b>"],
            "Its readback is empty (see a <b>).",
        ),
        ("<i>x</i> &amp; `usage`", ["usage"], "<i>x</i> &amp; usage"),
        ("Cut at `barrierlab imp…", ["barrierlab imp…"], "Cut at barrierlab imp…"),
        ("No buffer '`a`', a`b`c or `d`.toml in `steps`", ["steps"], None),
    ],
)
def test_backticks_are_code_style_and_nothing_else_is_markup(window, message, code, shown):
    shown = shown or message.replace("`steps`", "steps")
    assert code_and_text(tooltip(message)) == (code, shown)
    assert code_and_text(message_box(window, "Title", message).text()) == (code, shown)
    layout = code_spans.laid_out(message, window.font(), 500)
    assert layout.text() == shown
    assert [shown[each.start : each.start + each.length] for each in layout.formats()] == code
    assert code_and_text(tooltip(message, verbatim=True)) == ([], message)


def test_a_label_makes_room_for_its_code_and_elides_it(window):
    text = "Run " + "`illicit` " * 12
    wrapped = PlainLabel(text, wrap=True)
    assert (
        wrapped.heightForWidth(150) >= code_spans.laid_out(text, wrapped.font(), 150).boundingRect().height()
    )
    short = code_spans.elided(text, wrapped.font(), 150)
    assert short.endswith("…") and 120 < code_spans.natural_width(short, wrapped.font()) <= 150
    assert PlainLabel(text).grab().toImage() != PlainLabel(text, verbatim=True).grab().toImage()


def test_the_first_start_fits_a_small_screen(tmp_path):
    """A desktop's panel takes 40 rows of the 768, and the title bar about 30."""
    script = ROOT / "tests/gui/first_start.py"
    command = ["xvfb-run", "-a", "-s", "-screen 0 1366x728x24", sys.executable, script, tmp_path]
    sizes = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    width, height = map(int, sizes)
    assert 1300 <= width <= 1366 and 640 <= height <= 728 - 30


@pytest.mark.parametrize("zoom", [100, 150])
def test_headings_and_the_pictures_summary_are_whole_on_a_small_screen(window, qtbot, zoom):
    window.resize(1366, 738)
    window.docks.arrange()
    show(qtbot, window, "conservative")
    answers, frame = window.panel("answers"), window.panel("frame")
    until(qtbot, lambda: "saves" in frame.summary.text())
    window.lab.theme.set_zoom(zoom)
    try:
        answers.cost.heading.show_state("GPU cannot be told apart from compute_to_compute", Tone.WARN)
        labels = [each.heading.state for each in (answers.syncval, answers.analysis, answers.cost)]
        labels.append(frame.summary)
        until(qtbot, lambda: all(each.heightForWidth(each.width()) <= each.height() for each in labels))
        assert all(each.wordWrap() for each in labels)
        add = window.panel("stream").add
        until(qtbot, lambda: add.shows_words == (zoom == 100))
        assert answers.analysis.cards.height() >= 5 * answers.fontMetrics().height()
        assert add.iconSize().width() == 16 * zoom // 100
    finally:
        window.lab.theme.set_zoom(100)
