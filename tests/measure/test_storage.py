import csv
import html.parser
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from barrierlab.errors import BadInput
from barrierlab.measure import history, plot, storage
from barrierlab.measure.report import Report
from barrierlab.measure.results import Bar, Samples, Time, Timeline
from barrierlab.measure.terminal import print_report
from tests.measure.made_up import TEXT, results, series

NASTY = '=1+1 "</pre><script>[bold]&amp;'
BAR = Bar(step=1, text=NASTY, submit=1, queue=NASTY, start_us=0, end_us=2)
TIMELINE = Timeline(bars=(BAR,), gpu=Samples(values=(60.0,) * 5))
HERE = results(
    series("a", timeline=TIMELINE),
    series(NASTY, gpu=100, title=NASTY, notes=(NASTY,), faults=("RAW",), text=f"{TEXT}# {NASTY}\n"),
    device=NASTY,
    layer="1.4.341",
)
THERE = results(series("a", gpu=None), device="Another GPU")


@pytest.mark.parametrize("name", ["r.json", "R.HTML"])
def test_results_reopen_as_they_were(tmp_path, name):
    storage.save(Report([HERE, THERE]), tmp_path / name)
    assert storage.load(tmp_path / name) == [HERE, THERE]


def test_the_json_has_the_promised_keys():
    first, second = storage.as_json(Report([HERE]))["paths"]
    assert first["name"] == "a"
    assert second["gpu_us"] == pytest.approx({"min": 99, "mean": 100, "max": 101})
    assert first["separated"] == {"record_us": False, "gpu_us": False, "frame_us": False}
    assert second["separated"] == {"record_us": False, "gpu_us": True, "frame_us": False}


def test_csv_holds_everything_and_no_formula():
    _, line = csv.DictReader(io.StringIO(storage.as_csv(Report([HERE])), newline=""))
    assert line["name"] == line["title"] == line["device"] == f"'{NASTY}"
    assert (line["driver"], line["layer"], line["path"]) == ("Driver 1.2", "1.4.341", HERE.paths[1].text)
    assert (float(line["gpu_us_mean"]), line["gpu_us_separated"]) == (100, "True")


def test_the_page_loads_nothing_and_keeps_text_as_text(tmp_path):
    tags, attributes, texts = set(), set(), []

    class Reader(html.parser.HTMLParser):
        def handle_starttag(self, tag, attrs):
            tags.add(tag)
            attributes.update(name for name, _ in attrs)

        def handle_data(self, data):
            texts.append(data.strip())

    storage.save(Report([HERE]), tmp_path / "r.html")
    Reader().feed((tmp_path / "r.html").read_text())
    assert "svg" in tags
    assert not tags & {"script", "link", "img"}
    assert not attributes & {"src", "href"}
    assert {NASTY, HERE.paths[1].text.strip(), "slower: by a factor of 2.0"} <= set(texts)


def test_the_terminal_gets_no_markup_and_no_escape():
    console = Console(file=io.StringIO(), width=40)
    print_report(Report([HERE, results(series("\x1b[2J"))]), console)
    text = console.file.getvalue()
    assert any(line.startswith(f"A: {NASTY}") and "hazardous" in line for line in text.splitlines())
    assert "\x1b" not in text


def changed(change):
    table = storage.as_json(Report([HERE]))
    change(table)
    return json.dumps(table)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "not valid JSON"),
        (changed(lambda _: None)[:300], "line 1 column"),
        ("[" * 100_000, "not valid JSON"),
        ("[1]", "does not hold barrierlab results"),
        ("<html></html>", "not a page of barrierlab results"),
        (changed(lambda t: t.update(barrierlab_results=2)), "newer barrierlab"),
        (changed(lambda t: t.pop("machine")), "machine: Field required"),
        (changed(lambda t: t.update(runs=4)), "a has 5 samples, not 4"),
        (changed(lambda t: t["paths"].append(t["paths"][0])), "must appear once"),
        (
            changed(lambda t: t["paths"][1]["samples"]["gpu_us"].update(values=[float("nan")] * 5)),
            r"paths\[1\].samples.gpu_us.values\[0\]",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_gets_its_cause(tmp_path, text, words):
    (tmp_path / "r.json").write_text(text)
    with pytest.raises(BadInput, match=rf"r\.json.*{words}"):
        storage.load(tmp_path / "r.json")


def test_an_edited_verdict_is_not_believed(tmp_path):
    (tmp_path / "r.json").write_text(changed(lambda t: t["paths"][1]["separated"].update(record_us=True)))
    assert not Report(storage.load(tmp_path / "r.json")).rows[1].cells[Time.RECORD].separated


@settings(max_examples=60)
@given(st.lists(st.floats(0, 1e12), min_size=10, max_size=10), st.floats(0, 1e12))
def test_any_figures_that_load_can_be_shown(values, tick):
    a, b = ({Time.GPU: Samples(values=half, tick=tick)} for half in (values[:5], values[5:]))
    report = Report([results(series("a", samples=a), series("b", samples=b))])
    assert json.dumps(storage.as_json(report), allow_nan=False)
    assert all(0 <= mark.at <= 1 for mark in plot.panel(report, Time.GPU).marks if mark)


def test_the_latest_campaigns_are_kept(tmp_path):
    for second in range(22):
        history.keep(
            tmp_path / "kept", HERE.model_copy(update={"started": f"2026-01-02 03:04:{second:02} UTC"})
        )
    kept = history.kept(tmp_path / "kept")
    assert len(kept) == 20
    assert storage.load(kept[0])[0].started.endswith(":21 UTC")
