"""An incomplete path: only certain faults count, and advice is safe however its gaps turn out."""

from collections import Counter
from random import Random
from typing import Literal

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import Analysis, analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Stage
from tests.analysis.imports import blurred, cut, unrolled
from tests.analysis.render_graphs import render_graph
from tests.analysis.scenes import barrier, copy, dispatch, fill, scene, semaphore, step, submit
from tests.analysis.wild_paths import wild_path
from tools.comparison.generate import synchronized

CAPTURE = "repeat = false"
WIDE = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
IDLE = step("submit"), step("wait_idle")
UNSEEN = step("dispatch", "incomplete = true")


def advised(path):
    """The numbers of the steps that advice would change. Tighten must change no others."""
    numbers, tight = path.numbers(), tighten(path).path
    steps = {edit.step for finding in analyze(path).of_kind(Kind.WASTE) for edit in finding.advice}
    assert {step.id for step in path.steps if tight.step(step.id) != step} <= steps
    return sorted(numbers[id] for id in steps)


def verdict(path):
    return [finding.title for finding in analyze(path).faults_as_stated]


def test_an_unseen_access_may_need_a_barrier():
    between = fill("a"), barrier("CLEAR/TW > CS/SR")
    assert advised(scene(*between, dispatch())) == [2]
    assert advised(scene(*between, UNSEEN)) == []
    assert advised(scene(*between, dispatch(), head='left_out = ["vkCmdTraceRaysKHR"]')) == []


def test_advice_goes_on_beyond_a_wait_that_leaves_the_device_idle():
    seen = fill("b"), WIDE, copy("b", "c")
    assert advised(scene(UNSEEN, *IDLE, *seen, *IDLE, head=CAPTURE)) == [5]
    assert advised(scene(UNSEEN, *IDLE, *seen, head=CAPTURE)) == []  # the next frame begins with it
    poll = step("submit"), step("host_wait", "poll = true")
    assert advised(scene(UNSEEN, *poll, *seen, *IDLE, head=CAPTURE)) == []


def test_the_grids_do_not_call_surplus_what_an_unseen_access_may_need():
    path = scene(fill("a"), barrier("CLEAR/TW > CS/SR"), UNSEEN)
    hints = Analysis(path).hints(path.steps[1].id, ("barriers", 0, "dst_stage"))
    assert (hints.unknown, hints.surplus, hints.needed) == (Stage.COMPUTE_SHADER, Stage.NONE, Stage.NONE)


def test_a_barrier_in_the_middle_of_a_capture_may_be_what_protects_the_next_frame():
    work = dispatch(writes="a"), barrier("CS/SW > CS/SR|SW"), dispatch("a", "b")
    assert advised(scene(*work)) == [2]
    assert advised(scene(*work, head=CAPTURE)) == []
    assert advised(scene(*work, *IDLE, head=CAPTURE)) == [2]


@pytest.mark.parametrize("named", [(), ('resource = "a"',)])
def test_a_barrier_at_the_edge_of_a_capture_may_serve_other_frames(named):
    upload = fill("a"), barrier("CLEAR/TW > VS/SR", *named), *IDLE
    first_use = barrier("CLEAR/TW > CS/SR", *named), dispatch("a"), *IDLE
    assert (advised(scene(*upload)), advised(scene(*first_use))) == ([2], [1])
    assert advised(scene(*upload, head=CAPTURE)) == advised(scene(*first_use, head=CAPTURE)) == []


def test_the_host_may_read_what_a_chain_of_barriers_shows_it():
    def chain(name):
        return fill(name), barrier("CLEAR/TW > COPY"), copy("b", "c"), barrier("COPY > HOST/HOST_READ"), *IDLE

    assert 2 not in advised(scene(*chain("a"), head=CAPTURE))
    assert 2 in advised(scene(*chain("big"), head=CAPTURE))  # it is not mapped
    assert 4 not in advised(scene(*chain("big"), head=CAPTURE))


def test_a_poll_counts_for_the_verdict_and_not_for_advice():
    def path(poll, *between):
        return scene(fill("a"), step("submit"), step("host_wait", f"poll = {poll}"), *between, copy("a", "b"))

    assert verdict(path("true")) == []
    assert advised(path("false", barrier("CLEAR/TW > COPY/TR"))) == [4]
    assert advised(path("true", barrier("CLEAR/TW > COPY/TR"))) == []


def test_a_barrier_may_carry_on_a_wait_for_an_earlier_frame():
    work = dispatch("b"), barrier("CS > COPY/TR"), copy("a", "c")
    assert advised(scene(*work, submit(), step("wait_idle"), head=CAPTURE)) == [2]
    assert advised(scene(*work, submit(wait=("line", "CS", 0)), step("wait_idle"), head=CAPTURE)) == []


def test_a_barrier_may_lead_to_a_signal_that_a_later_frame_waits_for():
    work = fill("a"), barrier("CLEAR/TW > CS"), dispatch("b")
    assert advised(scene(*work, submit(signal=("line", "ALL", 1)), step("wait_idle"), head=CAPTURE)) == [2]
    assert advised(scene(*work, submit(signal=("line", "CS", 1)), step("wait_idle"), head=CAPTURE)) == []


def test_a_read_that_may_not_happen_does_not_stand_in_for_a_destination_access():
    def path(accessed):
        read = step("dispatch", f'storage_read = [{{ name = "a"{accessed} }}]')
        return scene(fill("a"), barrier("CLEAR/TW > CS/SR"), read, barrier("CS > CLEAR/TW"), fill("a"))

    assert (advised(path("")), advised(path(', accessed = "possibly"'))) == ([4], [])


@pytest.mark.parametrize(
    ("first", "second", "title"),
    [
        ("", "", "WAW"),
        (', accessed = "partly"', "", "WAW"),
        (', accessed = "partly"', ", size = 64", "possible WAW"),
        (', accessed = "partly"', ', accessed = "partly"', "possible WAW"),
        ("", ', accessed = "possibly"', "possible WAW"),
    ],
)
def test_a_hazard_is_certain_only_if_its_accesses_are_sure_to_meet(first, second, title):
    assert verdict(scene(fill(f'{{ name = "a"{first} }}'), fill(f'{{ name = "a"{second} }}'))) == [title]


@pytest.mark.parametrize(
    ("between", "title"),
    [
        (UNSEEN, "RAW"),
        (step("dispatch", "assumed = true"), "RAW"),
        (step("barrier", "assumed = true"), "possible RAW"),
        (step("submit", "assumed = true"), "possible RAW"),
    ],
)
def test_only_unseen_synchronization_can_cure_a_hazard_between_known_steps(between, title):
    assert verdict(scene(fill("a"), between, copy("a", "b"))) == [title]


def test_a_guessed_wait_cannot_cure_a_hazard_within_its_batch():
    guessed = step("submit", f"wait = [{semaphore('line', 'ALL', 0)}]", "assumed = true")
    assert verdict(scene(fill("a"), copy("a", "b"), guessed)) == ["RAW"]


def test_an_impossible_mask_is_certain_even_in_a_guessed_barrier():
    wrong = step(
        "barrier", 'barriers = [{ src_stage = "COPY", src_access = "SHADER_WRITE" }]', "assumed = true"
    )
    assert verdict(scene(wrong)) == ["invalid"]


def test_a_possible_fault_blocks_neither_tighten_nor_advice_elsewhere():
    guess = step("dispatch", 'storage_read = ["a"]', "assumed = true")
    path = scene(fill("a"), guess, *IDLE, fill("b"), WIDE, copy("b", "c"))
    assert (verdict(path), advised(path)) == (["possible RAW"], [6])
    repair = tighten(path)
    assert (len(repair.changes), repair.remaining, len(repair.possible)) == (1, (), 1)


def test_fix_moves_no_barrier_that_an_unseen_access_may_need():
    steps = fill("b"), barrier("CLEAR/TW > COPY/TR"), fill("a"), copy("a", "c")
    assert fix(scene(*steps, dispatch())).changes[0].startswith("Moved step 2")
    assert fix(scene(*steps, UNSEEN)).changes[0].startswith("Added before step 4")


def test_a_step_that_analysis_does_not_know_is_an_error(monkeypatch):
    monkeypatch.setitem(ops.OPS, "trace_rays", None)  # so that it goes again

    class TraceRays(ops.Step):
        op: Literal["trace_rays"] = "trace_rays"

    with pytest.raises(BadInput, match="does not know what a `trace_rays` step accesses"):
        analyze(scene().but(steps=(TraceRays(),)))


@pytest.mark.parametrize(
    ("bound", "title"), [("", "undefined"), (', accessed = "possibly"', "possible undefined")]
)
def test_an_upper_bound_on_another_family_takes_no_certain_ownership(bound, title):
    writing = (
        step("dispatch", f'storage_write = [{{ name = "b"{bound} }}]'),
        step("submit", 'queue = "compute"'),
    )
    path = scene(*writing, step("wait_idle"), dispatch("c"), copy("b", "big"), head=CAPTURE)
    assert [f.title for f in analyze(path).findings if f.rule == "no-ownership-transfer"] == [title]


def test_an_upper_bound_between_a_release_and_its_acquire_brings_no_certain_fault():
    assert check_seed(5429)["possible"]


def right_path(seed):
    random = Random(seed)
    path = synchronized(random) if seed % 2 else fix(wild_path(seed)).path
    path = tighten(path).path if random.random() < 0.3 else path
    return None if analyze(path, waste=False).faults_as_stated else path


def right_graph(seed):
    return fix(render_graph(seed)).path


def imported(seed, make):
    """The whole run, and what an import saw of it."""
    random, path = Random(-seed), make(seed)
    if path is None:
        return None, None
    if path.setup or not path.repeat or random.random() < 0.25:
        return path, blurred(path, random)
    run, frames = unrolled(path, path.frames_in_flight + 4)
    seen = cut(run, frames, random.choice([0, path.frames_in_flight]), random.choice([1, 1, 2]))
    return run, seen and blurred(seen, random)


def with_masks_of(run, seen, changed):
    """The run with the barriers, dependencies and semaphore stages that a repair left of the import's."""
    was, now = ({step.id: step for step in path.all_steps} for path in (seen, changed))

    def edited(step):
        if step.id not in was or was[step.id] == now.get(step.id):
            return (step,)
        if step.id not in now or not isinstance(step, ops.Submit):
            return filter(None, [now.get(step.id)])
        pairs = {
            key: zip(getattr(step, key), getattr(now[step.id], key), strict=True)
            for key in ("wait", "signal")
        }
        return (
            step.but(**{key: tuple(a.but(stage=b.stage) for a, b in uses) for key, uses in pairs.items()}),
        )

    return edits.rewrite(run, edited)


def check_seed(seed, make=right_path):
    run, seen = imported(seed, make)
    if seen is None:
        return Counter()
    assert analyze(run, waste=False).faults_as_stated == (), seed
    report = analyze(seen)
    assert report.faults == (), seed
    advice = report.of_kind(Kind.WASTE)
    for finding in advice:
        assert analyze(follow(run, finding.advice), waste=False).faults == (), (seed, finding.text)
    tight = with_masks_of(run, seen, tighten(seen).path)
    assert analyze(tight, waste=False).faults == (), seed
    return Counter(
        imports=1, advice=len(advice), possible=len(report.possible_faults), incomplete=not report.complete
    )


def test_on_random_imports_no_fault_is_certain_and_no_advice_brings_one():
    total = sum(map(check_seed, range(1, 121)), Counter())
    assert total["imports"] > 80
    assert min(total["advice"], total["possible"], total["incomplete"]) > 15


def test_the_same_holds_of_render_graphs_with_aliases_and_regions():
    total = sum((check_seed(seed, right_graph) for seed in range(178, 188)), Counter())
    assert total["imports"] > 7 and total["possible"]
