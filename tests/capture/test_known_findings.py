"""`check --accept`, `--save-accepted` and `--sarif`."""

import json
import pathlib

import pytest

import barrierlab
from barrierlab import Accepted
from tests.capture.sited import Build
from tests.support import lab, path_of

SHIFTED = [
    ("/* top of the file */", "int added(int n) { return 3 * n; }\n\n\n"),
    ("/* top of racy */", "fill(4);\nbarrier(TRANSFER, WRITE, TRANSFER, WRITE);\nfill(4);\n"),
    ("/* end of racy */", "fill(5);"),
]
MENDED = ("COMPUTE, 0, TRANSFER, READ); /* first", "TRANSFER, WRITE, TRANSFER, READ); /* first")
BROKEN = (
    "barrier(TRANSFER, WRITE, TRANSFER, READ); /* second",
    "barrier(COMPUTE, 0, TRANSFER, READ); /* second",
)
COPIED = ("/* top of racy */", "fill(4);\nbarrier(COMPUTE, 0, TRANSFER, READ); /* new */\ncopy(4, 5);")


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    build = Build(tmp_path_factory.mktemp("old"), "-g")
    barrierlab.save(build.capture("racy"), build.folder / "racy.toml")
    return build


def saved(path):
    return Accepted.of([("old.toml", barrierlab.check(path))])


def left(known, path):
    return known.applied_to(barrierlab.check(path), "new.toml")


def test_known_faults_pass_and_are_counted(old, tmp_path):
    capture, known = old.folder / "racy.toml", tmp_path / "known.json"
    assert lab("check", capture, "--save-accepted", known).returncode == 1
    ran = lab("check", capture, "--accept", known, "--save-accepted", tmp_path / "again.json")
    assert ran.returncode == 0 and "0 faults, 1 remark, 3 accepted" in ran.stdout
    assert (tmp_path / "again.json").read_text() == known.read_text()
    assert str(old.folder) not in json.dumps(json.loads(known.read_text())["paths"][0]["outlines"])


@pytest.mark.parametrize("options", [("-g",), (), ("-s",)])
def test_they_stay_known_when_the_code_around_them_changes(tmp_path, options):
    known = saved(Build(tmp_path / "a", *options).capture("racy"))
    result = left(known, Build(tmp_path / "b", *options, edits=SHIFTED).capture("racy"))
    assert not result.faults and result.accepted == 3


def test_they_stay_known_in_an_optimized_build(old, tmp_path):
    path = Build(tmp_path, "-g", "-O2", "-fno-optimize-sibling-calls").capture("racy")
    assert left(saved(old.folder / "racy.toml"), path).accepted == 3


@pytest.mark.parametrize("edits", [[BROKEN], [BROKEN, MENDED], [BROKEN, MENDED, *SHIFTED], [COPIED]])
def test_the_same_mistake_on_another_line_is_new(old, tmp_path, edits):
    build = Build(tmp_path, "-g", edits=edits)
    result = left(saved(old.folder / "racy.toml"), build.capture("racy"))
    (group,) = (group for group in result.groups if group.kind == "RAW")
    culprits = [site.line for site in group.sites if (site.role, site.depth) == ("culprit", 1)]
    assert culprits == [build.line("new" if COPIED in edits else "second barrier")] and group.count == 3


def written(*steps, head=""):
    tables = {"f": '{{ op = "fill_buffer", dst = "{}" }}', "c": '{{ op = "copy", src = "{}", dst = "{}" }}'}
    buffers = "".join(f"buffers.{name}.size = 16\n" for name in "abcde")
    return path_of(f"{head}\n{buffers}steps = [{', '.join(tables[s[0]].format(*s[1:]) for s in steps)}]")


def test_a_path_without_sites_is_aligned_by_its_steps():
    known = saved(written("fa", "cab"))
    assert not left(known, written("fe", "fa", "cab", "fd")).faults
    assert [f.resource for f in left(known, written("fc", "ccd", "fa", "cab")).faults] == ["c"]
    assert [f.second for f in left(known, written("fa", "cab", "cac")).faults] == [3]


def test_what_was_not_checked_cannot_be_accepted():
    path = written("fa", "cab", head='left_out = ["A call."]')
    result = left(saved(path), path)
    assert not result.faults and not result.complete


def test_a_file_of_format_1_keeps_its_meaning(old):
    known = Accepted.load(pathlib.Path(__file__).with_name("accepted-1.json"))
    assert left(known, old.folder / "racy.toml").accepted == 3


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (None, "Cannot read"),
        ("[", "Invalid JSON"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1}', "paths"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, said):
    if text:
        (tmp_path / "known.json").write_text(text)
    with pytest.raises(barrierlab.BadInput, match=said):
        Accepted.load(tmp_path / "known.json")


def line_in(location):
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_sarif_points_into_the_repository(old, tmp_path):
    ran = lab("check", "--sarif", "--source-root", old.folder, old.folder / "racy.toml")
    log = json.loads(ran.stdout)
    (run,), file = log["runs"], "src/scenes.c"
    fault, note = run["results"]
    assert (ran.returncode, log["version"], fault["level"], note["level"]) == (1, "2.1.0", "error", "note")
    assert run["tool"]["driver"]["rules"][fault["ruleIndex"]]["id"] == fault["ruleId"] == "raw"
    assert line_in(fault["locations"][0]) == (file, old.line("first barrier"))
    related = set(map(line_in, fault["relatedLocations"]))
    assert {(file, old.line("first write")), (file, old.line("first read"))} <= related
    assert line_in(note["locations"][0]) == ("racy.toml", 1)

    new = Build(tmp_path, "-g", edits=SHIFTED)
    result = barrierlab.check(new.capture("racy"))
    (tmp_path / "src").rename(tmp_path / "moved")  # as if it were built on another machine
    again = barrierlab.sarif([("other.toml", result)], old.folder)["runs"][0]["results"][0]
    assert again["partialFingerprints"] == fault["partialFingerprints"]
    assert line_in(again["locations"][0]) == (file, new.line("first barrier"))


def test_sarif_says_what_was_not_checked():
    result = barrierlab.check(written("fa", "cab", "fa", head='left_out = ["A [call](x)."]'))
    (run,) = barrierlab.sarif([("a.toml", result)])["runs"]
    assert "A \\[call\\](x)." in run["invocations"][0]["toolExecutionNotifications"][0]["message"]["text"]
    assert len({each["partialFingerprints"]["barrierlab/v1"] for each in run["results"]}) == len(
        result.groups
    )
