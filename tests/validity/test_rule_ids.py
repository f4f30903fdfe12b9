"""Each finding names its rule, and the manual lists the rules that have no VUID."""

import re
from random import Random

from barrierlab.analysis.check import analyze
from barrierlab.analysis.groups import grouped
from barrierlab.analysis.validity import check
from tests.analysis.wrecks import wrecked
from tests.support import CASES, ROOT, case, path_of
from tests.validity.test_any_path import scrambled
from tests.validity.twins import BLOCKING, RUNNING, UNDEFINED, UNSEEN
from tools.comparison.generate import synchronized

MANUAL = (ROOT / "docs" / "validity.md").read_text().partition("## Rule ids")[2].partition("\n## ")[0]
LISTED = set(
    re.findall(r"`([a-z-]+)`", " ".join(row.split("|")[2] for row in MANUAL.splitlines() if "|" in row))
)


def test_a_finding_of_valid_usage_has_its_vuid_or_a_listed_id():
    paths = [
        *map(case, CASES),
        *(pair.path(wrong=True) for pair in RUNNING + UNSEEN + BLOCKING + UNDEFINED),
        *(wrecked(synchronized(Random(seed)), Random(seed)) for seed in range(30)),
        *map(scrambled, range(10)),
    ]
    own = {finding.rule for path in paths for finding in check(path) if finding.rule != finding.vuid}
    assert own <= LISTED
    assert own >= {"endless-wait", "never-written", "event-set-races-reset"}


def test_only_hazards_are_named_by_their_kind():
    wrecks = (wrecked(synchronized(Random(seed)), Random(seed)) for seed in range(30, 45))
    findings = [finding for path in (*map(case, CASES), *wrecks) for finding in analyze(path, False).findings]
    assert {finding.rule for finding in findings if finding.rule == finding.kind.lower()} == {
        "raw",
        "war",
        "waw",
    }


def test_different_causes_of_undefined_contents_do_not_fold():
    path = path_of("""
        steps = [
          { op = "barrier", barriers = [{ resource = "a", new_layout = "GENERAL" }] },
          { op = "barrier", barriers = [{ resource = "b", new_layout = "GENERAL" }] },
          { op = "dispatch", storage_read = ["a"] },
          { op = "dispatch", storage_read = ["b"] },
          { op = "dispatch", storage_read = ["b"] },
        ]
        images = { a = { extent = [4, 4] }, b = { extent = [4, 4], layout = "GENERAL" } }
        repeat = false
    """)
    groups = [(group.rule, group.count) for group in grouped(check(path))]
    assert groups == [("never-written", 1), ("discarded-by-transition", 2)]
