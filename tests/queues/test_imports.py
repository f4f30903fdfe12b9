"""Captures keep their host events, waits, swapchains and queue families."""

import pytest

from barrierlab.analysis.check import analyze
from tests.importers.script import FULL, Script, masks
from tests.importers.tools import imported
from tests.importers.verdicts import status

COPY_STAGE, COMPUTE_STAGE, HOST_STAGE = "0x1000", "0x800", "0x4000"
WRITE_TO_READ = {"srcAccessMask": "0x1000", "dstAccessMask": "0x800"}


@pytest.fixture
def s():
    return Script()


def ops(path):
    return [step.op for step in path.steps]


def wait_legacy(s, events, stages, barriers=(WRITE_TO_READ,)):
    s.cmd(
        "WaitEvents",
        pEvents=events,
        srcStageMask=stages,
        dstStageMask=COPY_STAGE,
        pMemoryBarriers=[*barriers],
    )


@pytest.mark.parametrize("frames", [(1, 2), (2, 2)])
def test_the_host_sets_and_resets_an_event(s, frames):
    event = s.new("Event")
    s.call("SetEvent", event=event)
    s.submit()
    s.end_frame()
    s.cmd(
        "WaitEvents2", pEvents=[event], pDependencyInfos=[{"pMemoryBarriers": [masks("HOST", "HOST_WRITE")]}]
    )
    s.submit()
    s.call("DeviceWaitIdle")
    s.call("ResetEvent", event=event)
    path = imported(s.text, frames)
    assert [op for op in ops(path) if "event" in op] == ["host_set_event", "wait_event", "host_reset_event"]
    assert status(path) == 0


@pytest.mark.parametrize(("fills_first", "expected"), [(True, 0), (False, 1)])
def test_a_legacy_wait_for_two_events_reaches_as_far_as_each_set(s, fills_first, expected):
    a, first, second = s.buffer("a"), s.new("Event"), s.new("Event")
    calls = [lambda: s.fill(a), lambda: s.cmd("SetEvent", event=first, stageMask=COPY_STAGE)]
    for call in calls if fills_first else reversed(calls):
        call()
    s.cmd("SetEvent", event=second, stageMask=COMPUTE_STAGE)
    wait_legacy(s, [first, second], "0x1800")
    s.copy(a, s.buffer("b"))
    s.submit()
    path = imported(s.text)
    assert (ops(path).count("wait_event"), status(path), path.has_gaps) == (1, expected, False)


def test_a_second_wait_has_barriers_of_its_own(s):
    a, event = s.buffer("a"), s.new("Event")
    s.fill(a)
    s.cmd("SetEvent", event=event, stageMask=COPY_STAGE)
    wait_legacy(s, [event], COPY_STAGE, ())
    wait_legacy(s, [event], COPY_STAGE)
    s.copy(a, s.buffer("b"))
    s.submit()
    path = imported(s.text)
    assert [len(step.barriers) for step in path.steps if step.op == "wait_event"] == [0, 1]
    assert status(path) == 0


def test_a_wait_that_differs_from_its_set_is_invalid(s):
    event = s.new("Event")
    s.cmd("SetEvent2", event=event, pDependencyInfo={"pMemoryBarriers": [FULL]})
    s.cmd("WaitEvents2", pEvents=[event], pDependencyInfos=[{"pMemoryBarriers": [masks("COPY")]}])
    s.submit()
    assert [f.vuid for f in analyze(imported(s.text)).faults] == ["VUID-vkCmdWaitEvents2-pEvents-10788"]


def test_flags_and_empty_third_access_masks_lose_nothing(s):
    more = {"sType": "VK_STRUCTURE_TYPE_MEMORY_BARRIER_ACCESS_FLAGS_3_KHR", "srcAccessMask3": 0}
    flags = "VK_DEPENDENCY_FEEDBACK_LOOP_BIT_EXT|VK_DEPENDENCY_BY_REGION_BIT"
    s.cmd(
        "PipelineBarrier2",
        pDependencyInfo={"dependencyFlags": flags, "pMemoryBarriers": [FULL | {"pNext": more}]},
    )
    s.submit()
    path = imported(s.text)
    assert path.steps[0].feedback_loop and path.steps[0].by_region and not path.approximated


@pytest.mark.parametrize(("waits_for_both", "expected"), [(True, 0), (False, 1)])
def test_two_images_are_held_at_once(s, waits_for_both, expected):
    images, acquired = s.swapchain(), [s.new("Semaphore") for _ in range(2)]
    for index in (0, 1):
        s.acquire(index, acquired[index])
        s.transition(images[index], "UNDEFINED", "TRANSFER_DST_OPTIMAL")
        s.clear(images[index])
        s.transition(images[index], "TRANSFER_DST_OPTIMAL", "PRESENT_SRC_KHR")
    rendered = [s.new("Semaphore") for _ in range(2)]
    s.submit(wait=acquired[: 1 + waits_for_both], signal=rendered)
    for index in (1, 0):
        s.present(index, rendered[index])
    path = imported(s.text, (1, 2))
    assert ops(path)[:2] == ["acquire", "acquire"] and len(path.images) == 2
    assert (status(path), path.has_gaps) == (expected, False)
