"""Each preset on the real driver: under the layer against its `[expect]`, and read back."""

import pytest

from barrierlab.analysis.compile.accesses import uses
from barrierlab.analysis.compile.stream import walk
from barrierlab.analysis.syncval.reason import RunGap
from barrierlab.path.commands.base import Role
from barrierlab.path.presets import by_name
from barrierlab.path.steps import Acquire
from barrierlab.runtime.worker.witness import witness
from tests.presets.lessons import NAMES, RIGHT, TRIES, tried
from tests.support import preset

HAZARD_NEEDS_TWO_QUEUES = {"myth_full_barrier_queue"}  # on one queue, its barrier does the job
VUIDS = {
    "final_layout_twice": "oldLayout-01197",
    "gbuffer_barrier_forgotten": "imageLayout-00344",
    "legacy_event_mixed": "pEvents-10788",
    "multiview_one_layer": "imageLayout-00344",
    "myth_full_barrier_layout": "imageLayout-00344",
    "myth_present_semaphore_per_frame": "semaphore-03868",
    "swapchain_no_transition": "pImageIndices-01430",
    "timeline_acquire": "semaphore-03265",
}
SWAPCHAIN_IMAGES = 3


def frames(path):
    """Enough for each frame's resources, and each swapchain image, to be used again."""
    presents = any(isinstance(step, Acquire) for step in path.steps)
    return 1 + (SWAPCHAIN_IMAGES if presents else path.frames_in_flight)


@pytest.mark.parametrize("name", NAMES)
def test_the_layer_says_what_is_expected(checker, name):
    path = preset(name)
    expect, verdict = path.expect, checker.validate(path, frames(path))
    hazards = [message for message in verdict.messages if message.hazard]
    others = {message.id for message in verdict.messages if not message.hazard}
    if expect.verdict == "invalid":
        assert any(VUIDS[name] in id for id in others), others
        return
    assert not others
    folded = name in HAZARD_NEEDS_TWO_QUEUES and RunGap.FOLDED in verdict.unchecked
    if expect.syncval == "false alarm":
        assert hazards
    elif expect.verdict in ("RAW", "WAR", "WAW") and expect.syncval != "misses" and not folded:
        # At submit time, the layer does not say which attachment a render pass transitions.
        assert any(m.hazard == expect.verdict and m.resource in (expect.resource, None) for m in hazards)
    else:
        assert not hazards


@pytest.mark.parametrize("name", [name for name, edit in TRIES.items() if edit["gives"] == "clean"])
def test_an_edit_that_promises_a_clean_path_leaves_the_layer_silent(checker, name):
    path = tried(name)
    assert not checker.validate(path, frames(path)).messages


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_preset_gives_the_right_bytes(runner, name):
    hashes = runner.hash(preset(name), 2, contents=True)
    assert hashes.no_reference is None
    assert hashes.matched == 2
    for contents in hashes.contents:
        if contents.format:
            assert len(set(memoryview(contents.data).cast("I"))) > 4, "the picture is blank"


@pytest.mark.parametrize("name", [name for name in RIGHT if by_name()[name].group != "thirteen"])
def test_a_right_preset_reads_back_what_it_produces(name):
    """Whatever a step writes is read by a later step, or read back. The thirteen hash `out` alone."""
    path = preset(name)
    unread = set()
    for placed in walk(path, path.steps):
        found = uses(path, placed)
        unread -= {use.part.name for use in found if not use.writes}
        unread |= {use.part.name for use in found if use.writes and use.role != Role.SCRATCH}
        unread -= {use.part.name for use in found if use.discards}
    assert path.readback
    assert unread <= {ref.name for ref in path.readback}


@pytest.mark.parametrize("name", [name for name in NAMES if "Press Witness" in preset(name).about])
def test_a_promised_witness_shows_wrong_bytes(runner, name):
    hashes = witness(runner, preset(name)).hashes
    assert hashes.right and hashes.matched < len(hashes.hashes)
