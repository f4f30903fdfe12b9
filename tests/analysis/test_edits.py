"""Analysis that follows edits, and analysis of merged draws, answer as a fresh and whole analysis does."""

import gc
from random import Random

import pytest

from barrierlab import progress
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.compile.records import Dependency, MaskSite
from barrierlab.analysis.hazards.model import Model
from barrierlab.collector import collecting_rarely
from barrierlab.path import edits
from barrierlab.path.reader import parse
from barrierlab.spec.tables import Access
from benchmarks import frames
from tests.analysis.scenes import barrier, faults, fill, rendering, scene, step
from tests.analysis.wild_paths import wild_path
from tests.analysis.wrecks import clicked, crowded, wrecked
from tests.support import cancelling_after, path_of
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


def slices(*offsets):
    uniform = 'vertex = {{ uniform = [{{ name = "b", offset = {}, size = 128 }}] }}'
    draws = (step("draw", uniform.format(offset)) for offset in offsets)
    return step("begin_rendering"), *draws, step("end_rendering")


@pytest.mark.parametrize(
    ("passes", "rules"), [([[0]], ["waw"]), ([[128], [128]], ["waw"]), ([[0, 128]], []), ([[0], [128]], [])]
)
def test_merged_reads_excuse_a_second_write_only_on_the_bytes_that_they_read(passes, rules):
    drawn = [each for offsets in passes for each in slices(*offsets)]
    path = scene(fill("b"), barrier("CLEAR/TW > VS/UNIFORM_READ"), *drawn, barrier("VS > CLEAR"), fill("b"))
    assert [finding.rule for finding in Analysis(path).report().faults] == rules


def test_every_merged_read_takes_ownership_of_its_own_bytes():
    computing = step("dispatch", 'uniform = [{ name = "b", offset = 128, size = 128 }]')
    path = scene(computing, step("submit", 'queue = "compute"'), step("wait_idle"), *slices(0, 128))
    faults = Analysis(path).report().faults
    assert 6 in [path.numbers()[f.second] for f in faults if f.rule == "no-ownership-transfer"]


def sliced(seed):
    """Passes that read slices of one buffer, between writes and barriers that often fall a little short."""
    random, steps = Random(seed), []
    sources = ["CLEAR/TW", "CLEAR/TW", "VS", "FS", "ALL/MEMORY_WRITE"]
    targets = ["VS/UNIFORM_READ", "VS|FS/UNIFORM_READ", "CLEAR", "CLEAR/TW", "ALL/MEMORY_READ"]

    def part(whole=0.15):
        offset = random.randrange(0, 256, 64)
        return '"b"' if random.random() < whole else f'{{ name = "b", offset = {offset}, size = 64 }}'

    for _ in range(random.randint(3, 7)):
        if random.random() < 0.4:
            steps.append(step("fill_buffer", f"dst = {part(0.6)}"))
        else:
            stages = random.choices(["vertex", "vertex", "fragment"], k=random.randint(1, 4))
            draws = [step("draw", f"{stage} = {{ uniform = [{part()}] }}") for stage in stages]
            steps += step("begin_rendering"), *draws, step("end_rendering")
        count = random.choice([0, 1, 1, 2])
        steps += (barrier(f"{random.choice(sources)} > {random.choice(targets)}") for _ in range(count))
    return scene(*steps, head=f"frames_in_flight = {random.randint(1, 2)}")


def test_merged_slices_have_the_hazards_of_all_slices():
    for seed in range(400):
        merged = Model(sliced(seed))
        whole = Model(merged.path, merge=False)
        assert {pair.key for pair in merged.hazards} == {pair.key for pair in whole.broken}, seed


def test_a_read_behind_a_write_in_one_pass_does_not_race_as_one_before_it():
    reading = step("draw", 'vertex = { uniform = [{ name = "p", size = 16 }] }')
    draws = reading, step("draw", 'fragment = { storage_write = ["p"] }'), reading
    path = path_of(f"""
        steps = [{rendering("color = []", *draws)}]
        buffers.p = {{ size = 64, memory = "heap" }}
        buffers.q = {{ size = 64, memory = "heap" }}
    """)
    assert faults(path) == ["RAW p 3>4", "WAR p 2>3"]


def follow_cancelled(before, after, most=10):
    """Cancels the verdict of `before` at reports from first to last, and each time goes on to `after`."""
    reports, expected = [], Analysis(after).report(waste=False)
    analysis = Analysis(before)
    with progress.reporting_to(lambda *report: reports.append(report)):
        analysis.report(waste=False)
    for allowed in range(0, len(reports), len(reports) // most + 1):
        analysis = Analysis(before)
        with progress.reporting_to(cancelling_after(allowed)), pytest.raises(progress.Cancelled):
            analysis.report(waste=False)
        assert analysis.edited(after).report(waste=False) == expected


def test_a_barrier_mended_during_a_cancelled_verdict_is_not_still_invalid():
    valid = parse(frames.network(150))
    invalid = edits.set_value(valid, valid.steps[1].id, ("barriers", 0, "src_access"), Access.HOST_WRITE)
    assert Analysis(invalid).report(waste=False).faults
    follow_cancelled(invalid, valid, most=100)


@pytest.mark.parametrize("seed", range(20))
def test_a_cancelled_verdict_leaves_nothing_stale_to_the_next_edit(seed, monkeypatch):
    monkeypatch.setattr(progress, "_WORTH_REPORTING", 0)
    monkeypatch.setattr(progress, "_BETWEEN_REPORTS", 2)
    path, random = drawn(seed)
    follow_cancelled(clicked(clicked(path, random), random), path)
