import subprocess
import sys

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.path.steps import OPS
from barrierlab.path.writer import dumps
from tests.support import EVERYTHING, ROOT, preset
from tools.comparison.draft import FRAME_THEMES
from tools.comparison.extended import THEMES
from tools.comparison.generate import generate
from tools.comparison.shrink import shrink
from tools.comparison.tally import Tally
from tools.comparison.trial import Outcome, Trial

SEED = 1
PART = 1 if EVERYTHING else 4  # by default, the first quarter of each range of paths
NOT_RUN = {"command", "write_buffer_marker"}  # on lavapipe


def judged(trial, numbers, extended=False):
    tally, failures = Tally(), []
    for number in numbers[: len(numbers) // PART]:
        outcome = trial.judge(generate(SEED, number, extended))
        tally.add(outcome)
        failures += [(number, failure) for failure in outcome.failures]
    assert (failures, tally.refused) == ([], 0)
    return tally


def test_analysis_and_syncval_agree_on_random_paths(checker):
    tally = judged(Trial(checker, thorough=False), range(300))
    assert tally.checks["hash"] > 90 / PART
    assert all(tally.kinds[kind] for kind in ("clean", Kind.RAW, Kind.WAR, Kind.WAW))
    if EVERYTHING:  # a part is too small to show shares
        assert tally.shortfalls() == []


def test_they_agree_beyond_the_core(checker):
    tally = judged(Trial(checker, thorough=False), range(60), extended=True)
    assert min(tally.kinds[kind] for kind in ("clean", Kind.RAW, Kind.WAR, Kind.WAW)) >= 3 / PART


def test_paths_beyond_the_core_are_fixed_tightened_and_reordered(checker):
    assert judged(Trial(checker), range(60, 70), extended=True).checks["tighten"] >= 8 / PART


def test_random_paths_are_fixed_tightened_and_reordered(checker):
    tally = judged(Trial(checker), range(300, 340))
    assert tally.checks["tighten"] == 40 / PART
    assert min(tally.checks[check] for check in ("fix", "hash", "witness")) >= 5 / PART


def test_tighten_keeps_the_whole_chain_that_makes_an_atomic_visible_to_the_next(checker):
    outcome = Trial(checker).judge(generate(22, 224, extended=True))
    assert (outcome.failures, "tighten" in outcome.checks) == ((), True)


def test_a_seed_gives_the_same_paths_and_they_use_every_op():
    paths = [generate(SEED, number, extended=True) for number in range(200)]
    assert dumps(generate(SEED, 7, True)) == dumps(paths[7]) != dumps(generate(SEED + 1, 7, True))
    assert {theme for path in paths for theme in path.about.split(", ")} == {*THEMES, *FRAME_THEMES}
    assert set(OPS) - {step.op for path in paths for step in path.all_steps} == NOT_RUN


def test_what_a_run_could_not_show_is_counted_apart_from_known_differences():
    tally = Tally()
    for excuses in ({"stand-in"}, {"stand-in", "hidden"}, {"shared-queues"}, set()):
        tally.add(Outcome(frozenset(), frozenset(excuses), ()))
    rows = [line.rsplit(maxsplit=2)[:2] for line in tally.lines()[4:9]]
    assert rows == [
        ["known difference", "1"],
        ["  hidden", "1"],
        ["not checked by the run", "3"],
        ["  stand-in", "2"],
        ["  shared-queues", "1"],
    ]


def test_shrinking_keeps_only_what_shows_the_failure():
    small = shrink(preset("stage_miss"), lambda path: bool(analyze(path).of_kind(Kind.RAW)))
    assert [step.op for step in small.steps if step.recorded] == ["fill_buffer", "copy"]


def test_the_command_prints_the_shares_without_loading_qt(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "tools.comparison", "--paths", "3"]
    command += ["--out", tmp_path / "unexplained"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert ["unexplained", "0", "0.0%"] in [line.split() for line in done.stdout.splitlines()]
    assert "PySide6" not in done.stderr
    assert list(tmp_path.iterdir()) == []
