import json

import pytest
from click.testing import CliRunner

from barrierlab.cli.main import main
from barrierlab.path.reader import load, parse
from tests.importers.script import Script
from tests.importers.test_messages import OLD_RECORD, PROSE
from tests.importers.test_source import DESIGNATED
from tests.importers.tools import faults
from tests.support import preset


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(content, *arguments):
        (tmp_path / "given").write_bytes(content.encode() if isinstance(content, str) else content)
        return CliRunner().invoke(main, ["import", "given", *arguments], catch_exceptions=False)

    return invoke


def ten_frames():
    s = Script()
    a = s.buffer("a")
    for _ in range(10):
        s.fill(a)
        s.submit()
        s.end_frame()
    return s.text


def test_a_capture_takes_the_first_frames_and_says_so(run, tmp_path):
    result = run(ten_frames(), "-o", "out.toml")
    assert result.exit_code == 0
    assert "Frames 9 to 10 are left out" in result.stdout and "not the pixels or the timing" in result.stdout
    assert len(load(tmp_path / "out.toml").steps) == 16


def test_json_has_all_that_is_told_under_left_out_too(run):
    facts = json.loads(run(ten_frames(), "--json").stdout)
    assert facts["left_out"] == facts["approximated"] and "Frames 9 to 10" in facts["left_out"][0]
    assert not parse(facts["path"]).has_gaps


@pytest.mark.parametrize(
    "content",
    [b"RDOC\0\0\0\0\x02\x01\xff\xfe", '<?xml version="1.0"?>\n<rdc>\n<chunk name="vkCmdPipelineBarrier">'],
)
def test_a_broken_renderdoc_capture_is_not_taken_for_text(run, content):
    piped = CliRunner().invoke(main, ["import", "-"], input=content)
    said = (
        ("renderdoccmd could not", "Name the file") if isinstance(content, bytes) else ("XML is cut off",) * 2
    )
    for result, words in zip((run(content), piped), said, strict=True):
        assert result.exit_code == 2 and words in result.stderr and "UTF-8" not in result.stderr


def test_frames_are_listed_and_chosen(run):
    assert [
        frame["submits"] for frame in json.loads(run(ten_frames(), "--list", "--json").stdout)["frames"]
    ] == [1] * 10
    assert faults(parse(run(ten_frames(), "--frames", "9-10").stdout)) == {("WAW", "a")}
    assert faults(parse(json.loads(run(ten_frames(), "--frames", "10", "--json").stdout)["path"])) == set()


def test_a_log_lists_its_hazards_and_writes_the_chosen_one(run):
    log = f"{OLD_RECORD}\n{PROSE}\n{PROSE}"
    listed = run(log, "--list").stdout
    assert "2. RAW on counts" in listed and "×2" in listed and "CLEAR" in listed.splitlines()[3]
    assert faults(parse(run(log).stdout)) == {("RAW", "sparks")}
    assert faults(parse(run(log, "--hazard", "2").stdout)) == {("RAW", "counts")}
    assert faults(parse(run(log, "--hazard", "2", "--repaired").stdout)) == set()


def test_barriers_go_into_a_path_at_a_step(run):
    path = parse(run(DESIGNATED, "--into", "ok", "--at", "2").stdout)
    assert (len(path.steps), path.steps[1].barriers[0].resource.name) == (
        len(preset("ok").steps) + 1,
        "albedo",
    )


def test_standard_input_is_a_paste():
    result = CliRunner().invoke(main, ["import", "-"], input="\ufeff" + PROSE.replace("\n", "\r\n"))
    assert faults(parse(result.stdout)) == {("RAW", "counts")}


@pytest.mark.parametrize(
    ("content", "arguments", "said"),
    [
        ("", [], "given:1: it is empty"),
        ("Dear diary,\n", [], "given:1: this is not a GFXReconstruct capture"),
        ('{"name": "package"}', [], "given:1: this is not a GFXReconstruct capture"),
        (b"\x89PNG\r\n\x1a\n\xff", [], "given:1: this is not a GFXReconstruct capture"),
        (b"GFXR", [], "cut off"),
        ("format = 1\n", [], "a path file already"),
        ("```toml\nformat = 1\n```", [], "given:1: the path is inside a Markdown code fence"),
        (DESIGNATED, ["--answer", "line3=1"], "has no question 'line3'"),
        (DESIGNATED, ["--answer", "line3"], "expected KEY=ANSWER"),
        (PROSE, ["--code"], "--code is not for given"),
        (
            "\nValidation Error: [ VUID-vkCmdDraw-None-09600 ] oldLayout",
            [],
            "given:2: VUID-vkCmdDraw-None-09600",
        ),
        (ten_frames()[:-20], [], "the capture is cut off"),
        (ten_frames(), ["--frames", "11"], "has 10 frames"),
        (ten_frames(), ["--frames", "two"], "expected one frame"),
        (ten_frames(), ["--hazard", "1"], "--hazard is not for given"),
        (PROSE, ["--hazard", "2"], "has 1 distinct hazard"),
        (DESIGNATED, ["--into", "ok", "--at", "99"], "--at can be at most"),
        (DESIGNATED, ["-o", "given"], "would lose it"),
    ],
    ids=range(18),
)
def test_bad_input_is_named_and_nothing_is_lost(run, tmp_path, content, arguments, said):
    (tmp_path / "out.toml").write_text("earlier work")
    result = run(content, "-o", "out.toml", *arguments)
    assert (result.exit_code, said in result.stderr) == (2, True), result.stderr
    assert (tmp_path / "out.toml").read_text() == "earlier work"


def test_a_cut_message_before_a_whole_one_is_listed(run):
    result = run("Validation Error: [ SYNC-HAZARD-WRITE-RACING-WRITE ] Object 0\n" + OLD_RECORD, "--list")
    assert "WAW: not understood (line 1" in result.stdout


def test_list_does_not_ignore_an_output_file(run):
    result = run(OLD_RECORD, "--list", "-o", "out.toml")
    assert result.exit_code == 2 and "--list writes no file" in result.stderr
