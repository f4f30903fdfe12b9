import random

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import Analysis
from barrierlab.analysis.findings import Operation
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.repair.fix import fix
from barrierlab.repair.insert import barrier_at, barrier_between
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Layout, Stage
from tests.analysis.scenarios import SCENARIOS
from tests.analysis.scenes import barrier, dispatch, fill, scene
from tests.analysis.wrecks import layout_places, mask_places, wrecked
from tests.support import case, preset


def arcs(path):
    numbers = path.numbers()
    return [(numbers[arc.first], numbers[arc.second], arc.kind, arc.safe) for arc in Analysis(path).arcs()]


def why(path, first, second):
    numbers, ids = path.numbers(), [path.steps[number - 1].id for number in (first, second)]
    return [(numbers.get(reason.step), reason.text) for reason in Analysis(path).why(*ids)]


def test_arcs_join_conflicting_steps_whether_safe_or_broken():
    assert arcs(preset("stage_miss"))[:2] == [(2, 5, "RAW", False), (5, 7, "RAW", True)]


def test_every_reader_has_its_arcs():
    readers = dispatch("a", "b"), dispatch("a", "c")
    path = scene(fill("a"), barrier("CLEAR/TW > CS/SR"), *readers, barrier("CS > CLEAR"), fill("a"))
    assert [arc[:3] for arc in arcs(path)] == [
        (1, 3, "RAW"),
        (1, 4, "RAW"),
        (1, 6, "WAW"),
        (3, 6, "WAR"),
        (4, 6, "WAR"),
    ]


def test_why_follows_a_chain_link_by_link():
    reasons = why(case("two_calls_chain"), 1, 5)
    assert [number for number, _ in reasons] == [1, 2, 3, 5]
    assert reasons[1][1] == "Step 2 makes COMPUTE_SHADER wait for COPY. That makes the write available."
    assert reasons[2][1].endswith("It makes the write visible to SHADER_STORAGE_READ in VERTEX_SHADER.")


def test_why_names_the_fence_and_the_host_barrier():
    assert [number for number, _ in why(case("host_readback_fixed"), 1, 5)] == [1, 2, 4, 5]


def test_why_leads_through_the_read_between_two_writes():
    assert [number for number, _ in why(case("ping_pong"), 1, 5)] == [1, 2, 3, 4, 5]


def test_why_names_the_wait_between_frames():
    reasons = why(preset("ok"), 5, 2)
    assert reasons[0][1].startswith("The copy in step 5 of the previous frame reads a")
    assert reasons[1][1].startswith("Before it starts the frame, the host waits for a fence")


def test_a_broken_pair_has_no_why():
    assert why(preset("stage_miss"), 2, 5) == []


@pytest.mark.parametrize("name", SCENARIOS)
def test_every_safe_arc_has_a_why(name):
    analysis = Analysis(SCENARIOS[name].right)
    for arc in analysis.arcs():
        assert arc.safe
        assert len(analysis.why(arc.first, arc.second, arc.resource, arc.frames_apart)) > 2


def test_a_history_has_the_accesses_and_layouts_in_order():
    visits = Analysis(case("acquire_chain")).history("swapchain")
    assert [visit.side.role for visit in visits] == [
        *(Operation.SCANOUT, Operation.TRANSITION, "load op", "colour output", "store op"),
        *(Operation.TRANSITION, Operation.PRESENT),
    ]
    assert visits[1][1:] == (Layout.COLOR_ATTACHMENT_OPTIMAL, Layout.UNDEFINED, True)
    assert not any(visit.broken for visit in visits[2:])


def test_a_barriers_scopes_hold_the_accesses_in_its_stages():
    path = case("war_other_buffer")
    scopes = Analysis(path).scopes(path.steps[1].id)
    assert (scopes.first_stages, scopes.second_stages) == (Stage.COPY, Stage.CLEAR)
    assert {side.step for side in scopes.first} == {path.steps[0].id}
    assert {side.step for side in scopes.second} == {path.steps[2].id}
    assert scopes.available == scopes.visible == ()


def test_an_events_first_scope_ends_at_its_set():
    path = case("event_skips_between")
    for half in (path.steps[1], path.steps[3]):
        assert [side.step for side in Analysis(path).scopes(half.id).available] == [path.steps[0].id]


@pytest.mark.parametrize(("name", "ordered"), [("ok", True), ("stage_miss", False)])
def test_steps_are_ordered_only_by_a_dependency(name, ordered):
    path = preset(name)
    analysis, ids = Analysis(path, frames=2), [step.id for step in path.steps]
    assert analysis.steps_ordered(ids[1], ids[4]) == ordered
    assert not analysis.steps_ordered(ids[1], ids[2])
    assert analysis.steps_ordered(ids[4], ids[1], frames_apart=1)


@pytest.mark.parametrize("name", SCENARIOS)
def test_any_edit_leaves_a_path_that_every_question_can_be_asked_of(name):
    chance = random.Random(name)
    for _ in range(3):
        path = wrecked(SCENARIOS[name].right, chance)
        analysis, ids = Analysis(path), [step.id for step in path.all_steps]
        edited = [follow(path, finding.advice) for finding in analysis.report().findings]
        assert all(len(analysis.hints(*place)) == 8 for place in mask_places(path))
        assert all(len(analysis.layout_hints(*place)) == 2 for place in layout_places(path))
        assert all(
            analysis.why(*arc[:2], arc.resource, arc.frames_apart) for arc in analysis.arcs() if arc.safe
        )
        assert all(scopes.first_stages is not None for step in ids if (scopes := analysis.scopes(step)))
        assert barrier_at(path, chance.randint(0, len(path.steps))).barriers
        assert barrier_between(path, chance.choice(ids), chance.choice(ids))[1].barriers
        fixed = fix(path)
        assert tighten(fixed.path).remaining == fixed.remaining
        for other in (fixed.path, *edited[:1]):
            assert dumps(parse(dumps(other))) == dumps(other)


@pytest.mark.parametrize(
    ("name", "steps", "sentence"),
    [
        (
            "a_legacy_release_still_orders_its_stages",
            (0, 2),
            "Step 2 makes COMPUTE_SHADER wait for COMPUTE_SHADER.",
        ),
        (
            "only_all_commands_orders_the_transition_of_an_unused_attachment",
            (4, 6),
            "No subpass uses the attachment",
        ),
    ],
)
def test_a_link_that_no_entry_states_is_told_for_what_it_is(name, steps, sentence):
    path = SCENARIOS[name].right
    assert Analysis(path).why(*(path.steps[n].id for n in steps))[1].text.startswith(sentence)
