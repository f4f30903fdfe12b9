"""Analysis says of each preset what the preset says of itself, before and after the edit that it suggests."""

import re

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.path.presets import by_name
from tests.presets.lessons import NAMES, RIGHT, TRIES, tried
from tests.support import preset


@pytest.mark.parametrize("name", NAMES)
def test_analysis_gives_the_expected_verdict(name):
    expect, report = preset(name).expect, analyze(preset(name))
    if expect.verdict in ("clean", "waste", "note"):
        assert not report.faults
    if expect.verdict != "clean":
        found = report.of_kind(Kind(expect.verdict))
        assert found
        assert expect.resource is None or expect.resource in {finding.resource for finding in found}


@pytest.mark.parametrize("name", [name for name in RIGHT if by_name()[name].group in ("patterns", "costs")])
def test_a_pattern_has_no_waste_unless_that_is_its_lesson(name):
    assert bool(analyze(preset(name)).findings) == (preset(name).expect.verdict != "clean")


@pytest.mark.parametrize("name", TRIES)
def test_the_suggested_edit_does_what_the_text_says(name):
    edit = TRIES[name]
    edited = {*map(str, edit.get("move", ())), *re.findall(r"steps\.(\d+)", " ".join(edit.get("set", ())))}
    assert edited <= set(re.findall(r"\d+", preset(name).about.partition("**Try:**")[2]))
    faults = {finding.kind for finding in analyze(tried(name), waste=False).faults}
    assert not faults if edit["gives"] == "clean" else Kind(edit["gives"]) in faults
    assert (Kind.INVALID in faults) == (edit["gives"] == "invalid")


def test_every_lesson_has_its_edit_tested():
    assert {name for name in NAMES if by_name()[name].group != "thirteen"} <= set(TRIES)
