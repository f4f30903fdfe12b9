import pytest

from barrierlab.analysis.check import analyze
from barrierlab.path import edits
from barrierlab.path.legacy import converted
from barrierlab.path.mentions import value_at
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.spec.names import bits
from barrierlab.spec.scopes import FRAGMENT_TESTS
from barrierlab.spec.tables import Access, Stage
from tests.analysis.scenarios import FRAGMENT_READS, ON_COLOR, SCENARIOS, VERTEX_READS
from tests.analysis.scenes import (
    barrier,
    copy,
    dependency,
    dispatch,
    entry,
    faults,
    fill,
    render_pass,
    rendering,
    scene,
    step,
    submit,
)
from tests.analysis.wild_paths import wild_path
from tests.analysis.wrecks import mask_places, toggled
from tests.support import preset

ATTACHMENT_ACCESSES = [
    Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE,
    Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
]


def is_habit(mask, field, bit):
    """Both test stages, an attachment's read beside its write, and a mere spelling of no stage."""
    partners = [FRAGMENT_TESTS] if field.endswith("stage") else ATTACHMENT_ACCESSES * (field == "dst_access")
    nothing = Stage.BOTTOM_OF_PIPE if field in ("dst_stage", "wait") else Stage.TOP_OF_PIPE
    return bit is nothing or any(bit & both and mask & both == both for both in partners)


def lighter(path):
    """The path without each bit that is no habit, and without each entry."""
    for id, keys in mask_places(path):
        mask = value_at(path.step(id), keys)
        if keys[0] != "signal" or not mask & (Stage.ALL_COMMANDS | Stage.BOTTOM_OF_PIPE):
            field = keys[0] if keys[-1] == "stage" else keys[-1]
            yield from (toggled(path, id, keys, b) for b in bits(mask) if not is_habit(mask, field, b))
        if keys[-1] == "src_stage":
            items = value_at(path.step(id), keys[:1])
            yield edits.set_value(path, id, keys[:1], items[: keys[1]] + items[keys[1] + 1 :])


def assert_tight(path):
    tight = tighten(path).path
    assert faults(tight) == []
    assert all(analyze(other, waste=False).faults for other in lighter(tight))
    assert tighten(tight).changes == ()


@pytest.mark.parametrize("name", ["conservative", "layout_full"])
def test_wide_masks_become_those_of_ok(name):
    tight, ok = tighten(preset(name)).path, preset("ok")
    assert [step.but(id=0) for step in tight.steps] == [step.but(id=0) for step in ok.steps]
    assert [step.id for step in tight.steps] == [step.id for step in preset(name).steps]


def test_a_barrier_that_a_semaphore_makes_needless_goes():
    assert "Removed step 5: Barrier CLEAR > COPY." in tighten(preset("sem_ok")).changes


@pytest.mark.parametrize(
    "name", [name for name, scenario in SCENARIOS.items() if scenario.right.api == "sync2"]
)
def test_nothing_more_can_go_from_a_scenario(name):
    assert_tight(SCENARIOS[name].right)


def test_nothing_more_can_go_from_random_paths():
    repairs = [fix(wild_path(seed)) for seed in range(200, 240)]
    clean = [repair.path for repair in repairs if not analyze(repair.path, waste=False).findings]
    assert len(clean) >= 15
    for path in clean:
        assert_tight(path)


def test_a_legacy_path_keeps_legacy_masks():
    tight = tighten(converted(preset("conservative"), "legacy")).path
    entry = tight.steps[3].barriers[0]
    assert (tight.api, entry.src_stage, entry.dst_stage) == ("legacy", Stage.ALL_TRANSFER, Stage.ALL_TRANSFER)


def test_a_wait_goes_on_naming_every_stage_that_reads():
    """VERTEX_SHADER alone would do by the spec, but syncval raises a false alarm over it."""
    draws = rendering(ON_COLOR, VERTEX_READS, FRAGMENT_READS)
    path = scene(fill("a"), submit(signal=("once", "ALL")), draws, submit("other", ("once", "ALL")))
    assert tighten(path).path.steps[-1].wait[0].stage == Stage.ALL_GRAPHICS


def test_a_path_with_a_fault_stays_as_it_is():
    repair = tighten(preset("stage_miss"))
    assert (repair.path, repair.changes, len(repair.remaining)) == (preset("stage_miss"), (), 1)


@pytest.mark.parametrize("stages", [("BOTTOM_OF_PIPE", "ALL"), ("ALL", "TOP_OF_PIPE")])
def test_an_unclear_chain_comes_out_clear(stages):
    chain = barrier(f"CLEAR/TW > {stages[0]}"), barrier(f"{stages[1]} > COPY/TR")
    assert analyze(tighten(scene(fill("a"), *chain, copy("a", "b"))).path).findings == ()


@pytest.mark.parametrize("second", ["CLEAR/TW > COPY/TR", "CLEAR > COPY/TR"])
def test_no_barrier_is_left_to_chain_with_all_commands_in_a_subpass(second):
    into = dependency("external", 0, "CLEAR/TW > ALL")
    target = '{ name = "color", initial_layout = "COLOR_ATTACHMENT_OPTIMAL" }'
    drawn = render_pass(target, '{ color = ["color"] }', [into], step("draw"))
    path = scene(fill("a"), drawn, barrier(second), copy("a", "b"))
    assert_tight(path)
    assert "ALL_" not in dumps(tighten(path).path)


def test_merged_masks_are_split():
    merged = barrier("CLEAR|CS/TW|SW > COPY|FS/TR|SR")
    path = scene(fill("b"), dispatch(writes="a"), merged, copy("b", "c"), rendering(ON_COLOR, FRAGMENT_READS))
    assert analyze(tighten(path).path).findings == ()


def test_two_sets_of_one_event_stay_equal():
    setting = step("set_event", 'event = "e"', f"barriers = [{entry('ALL/TW > ALL/TR')}]")
    path = scene(fill("a"), setting, setting, step("wait_event", 'event = "e"'), copy("a", "b"))
    assert faults(tighten(path).path) == []


def test_a_legacy_call_narrows_where_it_needs_a_stage_that_it_only_implies():
    """ALL_GRAPHICS holds back the dispatch. To name COMPUTE_SHADER would widen the access scope."""
    draws = rendering(ON_COLOR, FRAGMENT_READS)
    wide = barrier("ALL/TW > ALL_GRAPHICS/SR")
    path = scene(fill("a"), dispatch(reads="b"), wide, draws, dispatch(writes="b"), head='api = "legacy"')
    (tight,) = tighten(path).path.steps[2].barriers
    assert tight.src_stage == Stage.ALL_TRANSFER | Stage.COMPUTE_SHADER
    assert tight.dst_stage == Stage.DRAW_INDIRECT | Stage.FRAGMENT_SHADER
