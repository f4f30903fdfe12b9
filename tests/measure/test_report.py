import pytest

from barrierlab.measure import plot
from barrierlab.measure.report import Report
from barrierlab.measure.results import Bar, Samples, Time, Timeline
from barrierlab.runtime.worker.messages import Validation
from tests.measure.made_up import results, series


def test_verdicts():
    paths = (
        series("a"),
        series("b", record=12, gpu=50.1, frame=90),
        series("c", record=80, gpu=None, frame=25),
    )
    a, b, c = ([row.verdict(time) for time in Time] for row in Report([results(*paths)]).rows)
    assert a == ["baseline"] * 3
    assert b == ["slower: 20% more time", "cannot be told apart (could detect 2%)", "faster: 10% less time"]
    assert c == ["slower: by a factor of 8.0", "not measured", "faster: by a factor of 4.0"]


def test_what_limits_the_figures_is_said():
    paths = (
        series("a", notes=("A stand-in image.",), wrong_hashes=None),
        series("b", faults=("RAW",), wrong_hashes=3, notes=("A stand-in image.", "Folded.")),
    )
    report = Report([results(*paths, device_kind="software", compiled_loop=False)])
    assert [row.checks for row in report.rows] == [
        "hash not checked",
        "WRONG HASH in 3 of 10, hazardous (RAW)",
    ]
    cautions = " ".join(report.sources[0].cautions)
    assert all(words in cautions for words in ("Wrong bytes", "nothing about GPUs", "includes Python"))
    assert report.sources[0].notes[:2] == ("A stand-in image.", "b: Folded.")

    (guessed,) = Report([results(series("a", possible_faults=("WAW",)))]).rows
    assert (guessed.checks, guessed.faulty) == ("possible fault (WAW), hash right", False)

    clean = Report([results(series("a"), series("b"))])
    assert (clean.sources[0].cautions, clean.sources[0].notes, clean.rows[1].checks) == ((), (), "hash right")


def test_two_runs_say_that_they_can_show_nothing():
    report = Report([results(series("a", runs=2), series("b", gpu=5000, runs=2), runs=2)])
    assert report.rows[1].verdict(Time.GPU) == "cannot be told apart (too few runs)"
    assert "however large" in report.sources[0].cautions[0]


def test_under_the_layer_a_path_is_set_against_itself_without():
    sync = {"validation": Validation.SYNC}
    paths = (
        series("a"),
        series("a", record=30, **sync),
        series("b", record=20),
        series("b", record=100, **sync),
    )
    ratios = {row.label: row.cells[Time.RECORD].ratio for row in Report([results(*paths)]).rows[1:]}
    assert {label: ratio.value for label, ratio in ratios.items()} == pytest.approx(
        {"a, core + syncval": 3, "b, layer off": 2, "b, core + syncval": 5}
    )


def test_another_machine_is_judged_against_its_own_run_of_the_same_baseline():
    here = results(series("a"), series("b", gpu=100))
    there = results(series("b", gpu=1500, digest="other"), series("a", gpu=500), series("c"), device="Far")
    rows = Report([here, there]).rows
    assert [row.label for row in rows] == ["A: a", "B: a", "A: b", "B: b", "B: c"]
    assert rows[1].verdict(Time.GPU) == "baseline"
    assert rows[3].cells[Time.GPU].ratio.value == pytest.approx(3)
    assert [row.against_first(Time.GPU) for row in rows] == pytest.approx([None, 10, None, 15, None])
    assert [row.warnings for row in rows[1:4]] == [[], [], ["not the same path as in A"]]


@pytest.mark.parametrize("gpu", [0.0, 1e-6, 5.0, 50.0, 50.5, 90.0, 400.0, 1e11])
def test_the_plot_holds_any_ratio(gpu):
    panel = plot.panel(Report([results(series("a"), series("b", gpu=gpu))]), Time.GPU)
    assert (panel.one, "1×") in panel.ticks
    assert len(panel.ticks) <= 5
    base, mark = panel.marks
    assert (base.shape, base.at) == ("baseline", panel.one)
    assert (mark is None) == (gpu == 0)
    if mark:
        assert 0 < mark.runs[0] <= mark.at <= mark.runs[1] < 1
        assert (mark.at > panel.one) == (gpu > 50)


def test_each_submit_of_a_timeline_has_its_own_zero():
    bars = (
        Bar(step=1, text="Fill", submit=1, queue="main", start_us=0, end_us=10),
        Bar(step=3, text="Copy", submit=2, queue="copier", start_us=0, end_us=5),
    )
    timeline = Timeline(bars=bars, gpu=Samples(values=(75.0,) * 5))
    lanes = [(lane.heading, lane.bars[0][1:]) for lane in plot.lanes(timeline)]
    assert lanes == [("Submit 1, queue main", (0, 1)), ("Submit 2, queue copier", (0, 0.5))]
    assert Report([results(series("a", timeline=timeline))]).rows[0].overhead_text == (
        "Timestamps can slow the frame: GPU time is 75.00 µs with these timestamps, 50.00 µs without "
        "(+50.0%)."
    )
