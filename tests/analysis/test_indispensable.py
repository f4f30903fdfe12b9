"""The barriers that are known to be needed with no trial are those that a trial would keep."""

import pytest

from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.waste.indispensable import Indispensable
from barrierlab.analysis.waste.trials import Trials
from barrierlab.path.reader import parse
from benchmarks.frames import network


@pytest.mark.parametrize("flight", [1, 2])
def test_a_barrier_is_known_to_be_needed_once_those_behind_it_are_dropped(flight):
    model = Model(parse(f"frames_in_flight = {flight}\n{network(200)}"))
    trials, at_first, followed = Trials(model), Indispensable(model), Indispensable(model)
    known = {at_first: 0, followed: 0}
    for site in reversed([site for part in model.parts.values() for site in part.sites]):
        for each in known:
            known[each] += each.is_needed(site)
        is_needed = followed.is_needed(site)
        if trials.holds({site: None}, keep=True):
            assert not is_needed
            followed.note_dropped(site)
    assert 0 < known[at_first] < known[followed]
