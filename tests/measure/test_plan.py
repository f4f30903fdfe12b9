import random

import pytest

from barrierlab.errors import BadInput
from barrierlab.measure.plan import Plan, find_set, rounds, sets
from barrierlab.measure.results import Time
from barrierlab.measure.tally import Tally, text_and_digest
from barrierlab.path.presets import library
from barrierlab.path.reader import load, parse
from barrierlab.runtime.worker.messages import Timings, Validation
from tests.support import path_of, preset

PATHS = (("empty", path_of("")),)


def test_the_defaults():
    plan = Plan(PATHS)
    assert (plan.runs, plan.parts, plan.part_frames, plan.dropped) == (5, 1, 600, 60)
    assert plan.validation == (Validation.OFF,)


@pytest.mark.parametrize(("frames", "dropped"), [(1, 0), (2, 1), (30, 3), (100, 10), (5000, 60)])
def test_short_runs_drop_less(frames, dropped):
    assert Plan(PATHS, frames=frames).dropped == dropped


@pytest.mark.parametrize("changes", [{"paths": ()}, {"runs": 0}, {"frames": 10**9}, {"validation": ()}])
def test_an_impossible_plan_is_refused(changes):
    with pytest.raises(BadInput):
        Plan(**{"paths": PATHS} | changes)


def test_rounds_are_shuffled_and_mirrored():
    orders = list(rounds(range(13), 5, random.Random(1)))
    assert all(sorted(order) == list(range(13)) for order in orders)
    assert (orders[1], orders[3]) == (orders[0][::-1], orders[2][::-1])
    assert len({tuple(order) for order in orders}) == 5


def test_the_sets_are_the_thirteen_and_every_cost_preset():
    thirteen, *costs = sets().values()
    assert (len(thirteen), thirteen[0].name) == (13, "ok")
    assert {p.name for each in costs for p in each} == {p.name for p in library() if p.group == "costs"}
    assert all(len(each) > 1 for each in costs)
    for name, presets in sets().items():
        assert find_set(name.upper()) == presets
    assert find_set("thirt") == find_set("stage_miss") == thirteen
    with pytest.raises(BadInput, match="Did you mean thirteen"):
        find_set("thriteen")


def test_a_tally_drops_the_first_frames_and_adds_up_the_hashes():
    tally = Tally(path_of(""), dropped=2)
    frames = (900.0, 900.0, 4.0)
    tally.add(Timings(frames, (), frames, hashes={"aa": 2}, wrong_hashes=0, notes=("folded",)))
    tally.add(Timings(frames, (), frames, hashes={"aa": 1, "bb": 1}, wrong_hashes=1, notes=("folded",)))
    assert {time: s.values for time, s in tally.samples(2, 0.001).items()} == {
        Time.RECORD: (4, 4),
        Time.FRAME: (4, 4),
    }
    assert (tally.hashes, tally.wrong_hashes, tally.notes) == ({"aa": 3, "bb": 1}, 1, ("folded",))


def test_a_kept_path_holds_its_glsl_and_its_digest_ignores_prose(tmp_path):
    text, digest = text_and_digest(preset("ok"))
    assert set(parse(text).shaders) == {"petals.vert", "petals.frag"}
    assert text_and_digest(preset("ok").but(title="Another"))[1] == digest
    (tmp_path / "petals.frag").write_text("// mine")
    (tmp_path / "mine.toml").write_text(library()[0].file.read_text())
    text, other = text_and_digest(load(tmp_path / "mine.toml"))
    assert parse(text).shaders["petals.frag"] == "// mine"
    assert other != digest
