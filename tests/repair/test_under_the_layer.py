import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.syncval import compare
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenarios import SCENARIOS
from tests.support import CASES, case, preset

FALSE_ALARMS = {"parallel_subpasses_read_one_attachment": {"parallel-readers"}}


@pytest.mark.parametrize("name", [*CASES, *SCENARIOS])
def test_syncval_has_nothing_to_say_of_a_repaired_or_tightened_path(checker, name):
    fixed = fix(case(name) if name in CASES else SCENARIOS[name].wrong)
    for repair in (fixed, tighten(fixed.path)):
        if repair.changes:
            messages = checker.validate(repair.path, repair.path.frames_in_flight + 1).messages
            found = compare(repair.path, analyze(repair.path), messages, checker.machine().layer).differences
            assert {each.reason and each.reason.name for each in found} == FALSE_ALARMS.get(name, set())


@pytest.mark.parametrize("name", ["conservative", "widemask", "sem_ok", "stage_miss"])
def test_the_bytes_stay(runner, name):
    tight = tighten(fix(preset(name)).path).path
    assert runner.hash(tight, 2).hashes == runner.hash(preset("ok"), 2).hashes
