"""Analysis that follows edits, and analysis of merged draws, answer as a fresh and whole analysis does."""

import gc
from random import Random

import pytest

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.records import Dependency, MaskSite
from barrierlab.analysis.hazards.model import Model
from barrierlab.collector import collecting_rarely
from tests.analysis.scenes import scene, step
from tests.analysis.wild_paths import wild_path
from tests.analysis.wrecks import clicked, crowded, wrecked
from tools.comparison.generate import synchronized


def drawn(seed):
    random = Random(seed)
    return wild_path(seed) if seed % 3 == 0 else crowded(synchronized(random), random), random


def follow_edits(seed, count=8):
    """Returns how many of the edits were followed in place."""
    path, random = drawn(seed)
    start, analysis, in_place = path, Analysis(path), 0
    for _ in range(count):
        analysis.report(waste=random.random() < 0.3)
        edit = random.choice([clicked] * 5 + [wrecked, lambda *_: start])
        earlier, path = analysis, edit(path, random)
        analysis = earlier.edited(path)
        in_place += analysis.follows_edit
        waste = random.random() < 0.3
        assert analysis.report(waste) == Analysis(path).report(waste)
    assert earlier.report() == Analysis(earlier.path).report()
    assert analysis.arcs() == Analysis(path).arcs()
    return in_place


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_incremental_and_fresh_analysis_agree(first):
    assert sum(map(follow_edits, range(first, first + 30))) > 60


def test_merged_draws_have_the_hazards_of_all_draws():
    merged_away = hazards = 0
    for seed in range(150):
        random = Random(seed)
        path = clicked(clicked(crowded(synchronized(random), random), random), random)
        merged, whole = Model(path), Model(path, merge=False)
        assert {pair.key for pair in merged.spread(merged.broken)} == {pair.key for pair in whole.broken}
        merged_away += len(whole.parts) - len(merged.parts)
        hazards += len(whole.broken)
    assert merged_away > 20
    assert hazards > 100


def test_a_merged_read_races_on_its_own_bytes_where_a_later_read_splits_them():
    def reading(offset):
        return step("draw", f'vertex = {{ uniform = [{{ name = "a", offset = {offset}, size = 16 }}] }}')

    begin, end = step("begin_rendering"), step("end_rendering")
    writing = step("draw", 'fragment = { storage_write = ["a"] }')
    path = scene(begin, reading(48), reading(64), end, begin, reading(16), writing, end)
    numbers = path.numbers()
    races = [f for f in Analysis(path).report().faults if f.kind == "WAR"]
    assert sorted(numbers[finding.first] for finding in races) == [2, 3, 6]


def test_a_dropped_analysis_leaves_no_cycle_for_the_collector():
    paths = [drawn(seed)[0] for seed in range(12)]

    def alive():
        return sum(type(each) in (Dependency, MaskSite) for each in gc.get_objects())

    with collecting_rarely():
        before = alive()
        for path in paths:
            Analysis(path).report()
        assert alive() <= before
