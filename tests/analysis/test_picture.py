"""The picture of a frame: it agrees with analysis, and shows what a GPU shows."""

from itertools import combinations

import pytest

from barrierlab.analysis.check import Analysis
from barrierlab.analysis.picture.picture import Picture
from barrierlab.path.presets import library
from tests.analysis.wild_paths import wild_path
from tools.comparison.generate import generate


def ordered_pairs_drawn_in_order(path):
    """How many there are. It fails at one that is not."""
    findings = Analysis(path).report(waste=False).findings
    picture = Picture(path, findings)
    analysis = Analysis(path, picture.frames)
    shown = [access for access in analysis.accesses if picture.shows(access.frame)]
    pieces = {access: picture.piece_of(access.side, access.frame) for access in shown}
    assert all(pieces.values()), path.title
    assert len(picture.hazards) == sum(finding.kind.is_hazard for finding in findings), path.title
    count = 0
    for (a, first), (b, second) in combinations(pieces.items(), 2):
        if first == second:
            continue
        if second.start < first.end - 1e-9:
            assert not analysis.ordered(a, b), (path.title, a.side, a.frame, b.side, b.frame)
        else:
            count += 1
    return count


def test_no_preset_is_drawn_ahead_of_what_analysis_orders_before_it():
    assert sum(ordered_pairs_drawn_in_order(preset.path) for preset in library()) > 10_000


@pytest.mark.parametrize("make", [wild_path, lambda seed: generate(13, seed)], ids=["wild", "valid"])
def test_no_random_path_is_drawn_ahead_of_what_analysis_orders_before_it(make):
    assert sum(ordered_pairs_drawn_in_order(make(seed)) for seed in range(60)) > 1_000
