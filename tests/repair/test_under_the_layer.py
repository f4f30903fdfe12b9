import pytest

from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenarios import SCENARIOS
from tests.support import CASES, case, preset


@pytest.mark.parametrize("name", [*CASES, *SCENARIOS])
def test_syncval_has_nothing_to_say_of_a_repaired_or_tightened_path(checker, name):
    fixed = fix(case(name) if name in CASES else SCENARIOS[name].wrong)
    for repair in (fixed, tighten(fixed.path)):
        if repair.changes:
            assert not checker.validate(repair.path, repair.path.frames_in_flight + 1).messages


@pytest.mark.parametrize("name", ["conservative", "widemask", "sem_ok", "stage_miss"])
def test_the_bytes_stay(runner, name):
    tight = tighten(fix(preset(name)).path).path
    assert runner.hash(tight, 2).hashes == runner.hash(preset("ok"), 2).hashes
