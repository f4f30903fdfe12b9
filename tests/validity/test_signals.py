"""Queues that take turns with one semaphore need stages that chain."""

import pytest

from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import analyze
from barrierlab.analysis.syncval import compare
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from tests.analysis.scenes import (
    barrier,
    dependency,
    dispatch,
    faults,
    fill,
    render_pass,
    scene,
    semaphore,
    step,
    submit,
)


def shared_timeline(wait, signal, *between):
    first = dispatch(writes="a"), submit("other", signal=("line", "CS", 1))
    return scene(*first, fill("b"), *between, submit("main", ("line", wait, 1), ("line", signal, 2)))


def rules(path):
    return [finding.vuid for finding in analyze(path).faults]


@pytest.mark.parametrize(
    ("wait", "signal"),
    [("CS", "CLEAR"), ("NONE", "ALL"), ("BOTTOM_OF_PIPE", "ALL"), ("ALL", "NONE"), ("FS", "VS")],
)
def test_a_signal_that_its_wait_does_not_hold_back_may_overtake(wait, signal):
    path = shared_timeline(wait, signal)
    assert rules(path) == ["VUID-VkSubmitInfo2-semaphore-03882"]
    assert fix(path).remaining == ()


@pytest.mark.parametrize(
    "path",
    [
        shared_timeline("CS", "CS"),
        shared_timeline("VS", "FS"),
        shared_timeline("CS", "ALL"),
        shared_timeline("CS", "CLEAR", barrier("CS > CLEAR")),
        shared_timeline("NONE", "CLEAR", submit(wait=("line", "CLEAR", 1))),
        shared_timeline(
            "NONE",
            "CLEAR",
            submit(wait=("line", "CS", 1), signal=("once", "CS")),
            submit(wait=("once", "NONE")),
        ),
        shared_timeline("NONE", "NONE", step("host_wait")),
    ],
    ids=["same", "later", "all", "barrier", "earlier wait", "earlier signal", "host"],
)
def test_a_chain_keeps_the_values_rising_and_is_not_waste(path):
    assert faults(path) == []
    assert faults(tighten(path).path) == []
    assert all(faults(follow(path, finding.advice)) == [] for finding in analyze(path).findings)


@pytest.mark.parametrize(("stage", "found"), [("COPY", ["VUID-vkQueueSubmit2-semaphore-03868"]), ("CS", [])])
def test_a_binary_semaphore_is_free_again_only_behind_a_chain(stage, found):
    there = submit("other", signal=("once", "ALL")), submit("main", ("once", "CS"), ("line", "CS", 1))
    back = submit("other", ("line", "CS", 1), ("once", stage)), submit("main", ("once", "ALL"))
    assert rules(scene(*there, *back)) == found


def test_the_layer_is_known_to_miss_it(checker):
    path = shared_timeline("CS", "CLEAR")
    verdict = checker.validate(path, 2)
    (difference,) = compare(path, analyze(path), verdict.messages, checker.machine().layer).differences
    assert difference.reason.name == "unchecked-rule"


def test_a_binary_wait_behind_a_late_timeline_signal_is_one_fault():
    early = submit("other", ("line", "ALL", 1), ("once", "ALL")), submit("main", ("once", "ALL"))
    path = scene(*early, submit("compute", signal=("line", "ALL", 1)))
    assert rules(path) == ["VUID-vkQueueSubmit2-semaphore-03873"]


def test_the_signals_of_one_batch_have_no_order():
    one, other = semaphore("line", "ALL", 1), semaphore("once", "ALL")
    onward = submit("other", ("once", "ALL"), ("line", "ALL", 2))
    together = step("submit", f"signal = [{one}, {other}]")
    assert rules(scene(together, onward)) == ["VUID-VkSubmitInfo2-semaphore-03882"]
    assert rules(scene(submit(signal=("line", "ALL", 1)), submit(signal=("once", "ALL")), onward)) == []


@pytest.mark.parametrize(("stage", "count"), [("CLEAR", 1), ("CS", 0)])
def test_a_host_wait_for_a_timeline_covers_only_what_its_signal_does(stage, count):
    first = submit("other", signal=("line", "CS", 1)), submit("main", ("line", "CS", 1), ("relay", stage, 1))
    wait = step("host_wait", 'semaphore = "relay"', "value = 1")
    path = scene(*first, wait, submit("compute", signal=("line", "CS", 2)))
    assert len(rules(path)) == count
    assert faults(tighten(fix(path).path).path) == []


@pytest.mark.parametrize(
    ("dependencies", "count"),
    [
        ([dependency("external", 0, "CS > FS"), dependency(0, "external", "FS > CLEAR")], 0),
        ([dependency("external", 0, "CS > FS"), dependency(0, "external", "VS > CLEAR")], 1),
    ],
)
def test_subpass_dependencies_chain_between_a_wait_and_a_signal(dependencies, count):
    assert len(rules(shared_timeline("CS", "CLEAR", render_pass("", "{}", dependencies)))) == count


@pytest.mark.parametrize(
    ("between", "count"), [([], 1), ([dependency(0, 1, "FS > FS")], 0)], ids=["apart", "joined"]
)
def test_subpasses_pass_a_chain_on_only_by_a_dependency(between, count):
    dependencies = [dependency("external", 0, "CS > FS"), *between, dependency(1, "external", "FS > CLEAR")]
    drawn = render_pass("", "{}, {}", dependencies, step("next_subpass"))
    assert len(rules(shared_timeline("CS", "CLEAR", drawn))) == count


@pytest.mark.parametrize(("per", "count"), [("image", 0), ("path", 1)])
def test_a_semaphore_per_image_may_lead_to_a_separate_present_queue(per, count):
    drawn = render_pass('{ name = "swapchain", final_layout = "PRESENT_SRC_KHR" }', "", [], step("draw"))
    onward = (
        submit("main", ("acquired", "ALL"), ("once", "ALL")),
        submit("other", ("once", "ALL"), ("rendered", "ALL")),
    )
    present = step("present", 'wait = ["rendered"]', 'queue = "other"')
    path = scene(step("acquire", 'signal = "acquired"'), drawn, *onward, present, head="frames_in_flight = 2")
    path = path.but(semaphores={**path.semaphores, "once": path.semaphores["once"].but(per=per)})
    assert rules(path) == ["VUID-vkQueueSubmit2-semaphore-03868"] * count
