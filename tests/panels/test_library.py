from PySide6.QtCore import QUrl
from PySide6.QtTest import QTest

from barrierlab.gui.panels.tour.bar import TourBar, stops
from barrierlab.gui.state.catalog import badge_of
from barrierlab.gui.widgets.markdown import markdown_html
from barrierlab.gui.widgets.mask_grid import Mark
from barrierlab.path.presets import Preset, by_name
from barrierlab.spec.tables import Stage
from tests.panels.driving import activate, choose, click, faults, press, settle, show, type_in, until
from tests.support import path_of


def shown_names(panel):
    return [name for name, item in panel.items.items() if not item.isHidden()]


def test_a_badge_comes_from_analysis_whatever_the_file_expects(tmp_path):
    file = tmp_path / "liar.toml"
    file.write_text(by_name()["stage_miss"].file.read_text().replace('verdict = "RAW"', 'verdict = "clean"'))
    liar = Preset("liar", "myths", file)
    assert (liar.path.expect.verdict, badge_of(liar).word) == ("clean", "RAW")


def test_search_and_open_by_keys_and_mouse(qtbot, window):
    panel = show(window, "presets")
    until(qtbot, lambda: "stage_miss" in panel.badges)
    assert set(panel.items) == set(by_name())
    assert panel.badges["stage_miss"].word == "RAW"
    press(window, "Ctrl+P")
    assert panel.search.hasFocus()
    type_in(panel.search, "thirteen raw", then=None)
    settle()
    assert shown_names(panel) == ["dep_raw_miss", "stage_miss"]
    press(panel.search, "Return")
    assert window.lab.document.preset == "dep_raw_miss"
    click(panel.tree.viewport(), panel.tree.visualItemRect(panel.items["stage_miss"]).center())
    assert window.lab.document.preset == "stage_miss"
    type_in(panel.search, "zzzz", then="Return")
    assert panel.status.isVisible() and window.lab.document.preset == "stage_miss"


def test_about_tells_the_difference_and_leads_to_the_twin(qtbot, window):
    window.lab.open_preset("stage_miss")
    view = show(window, "about").view
    until(qtbot, lambda: "Step 4, source stages: COPY in place of CLEAR." in view.toPlainText())
    view.anchorClicked.emit(QUrl("lab:twin"))
    assert window.lab.document.preset == "ok"


def test_markdown_holds_no_html_and_loads_nothing(window):
    about = "<img src='a.png'> ![x](a.png) [y](file:///a) [z](lab:twin) **bold** [web](https://example.org)"
    assert markdown_html(about).count("href") == 1
    window.lab.document.replace(path_of(f'title = "<i>t</i>"\nabout = "{about}"'))
    view = show(window, "about").view
    assert "<i>t</i>" in view.toPlainText() and "<img src='a.png'>" in view.toPlainText()
    assert "**" not in view.toPlainText() and "<img" not in view.toHtml()


def test_compare_marks_the_bits_and_takes_any_two_paths(qtbot, window, tmp_path):
    window.lab.open_preset("stage_miss")
    panel = show(window, "compare")

    def marked():
        return [
            s.text for line in panel.view.lines for cell in line.cells for s in cell if s.style == "marked"
        ]

    until(qtbot, lambda: marked() == ["CLEAR", "COPY"])
    row = next(n for n, line in enumerate(panel.view.lines) if line.indented)
    click(panel.view.viewport(), panel.view.visualRect(panel.view.model().index(row, 1)).center())
    assert window.lab.selection.steps == (window.lab.path.steps[3].id,)
    choose(panel.old, "This path as opened")
    until(qtbot, lambda: panel.status.text() == "They are the same.")
    panel.add_file(0, by_name()["dep_raw_miss"].file)
    until(qtbot, lambda: panel.status.text() == "1 added")


def test_the_tour_leads_from_the_bug_to_its_repair_and_runs_once(qtbot, window):
    lab, tour = window.lab, window.findChild(TourBar)
    lab.started.emit(False)
    assert not tour.isVisible()
    lab.started.emit(True)
    assert lab.document.preset == "ok"
    click(tour.next)
    assert faults(qtbot, window) == [("RAW", "a")]
    while not stops()[tour.index].until_repaired:
        click(tour.next)
    waiting, grid = tour.index, show(window, "step").grids.stages
    click(grid, grid.box_center(0, Stage.CLEAR))
    until(qtbot, lambda: tour.index == waiting + 1)
    assert faults(qtbot, window) == []
    until(qtbot, lambda: grid.marks.get((0, Stage.COPY)) == Mark.SURPLUS)  # as that stop says
    while tour.isVisible():
        click(tour.next)
    lab.started.emit(True)
    assert not tour.isVisible()
    lab.document.undo()
    activate(qtbot, window)
    QTest.keySequence(window, "F1")
    assert tour.isVisible() and tour.index == 0
    lab.open_preset("ok")
    assert not tour.isVisible()


def test_the_explanation_of_an_edited_preset_says_that_it_is_older(qtbot, window):
    window.lab.open_preset("stage_miss")
    about = show(window, "about")
    window.lab.edit("Shorten", lambda path: path.but(steps=path.steps[1:]))
    until(qtbot, lambda: "before your edits" in about.view.toPlainText())
    window.lab.document.undo()
    until(qtbot, lambda: "before your edits" not in about.view.toPlainText())
