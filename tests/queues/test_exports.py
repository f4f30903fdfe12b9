"""The host's signals and events, dependency flags and several swapchains in exported code."""

from collections import Counter

import pytest

from barrierlab.exporters import render
from barrierlab.path.parts import Ref
from tests.export import tools
from tests.queues.scenes import BLOCKING, HAZARDS, UNDEFINED
from tests.validity.twins import build

FRAMES = 3
TWINS = [scene.path(wrong=False) for scene in HAZARDS + UNDEFINED + BLOCKING]


def with_op(op, **fields):
    steps = ((path, step) for path in TWINS for step in path.steps if step.op == op)
    return next(path for path, step in steps if all(getattr(step, key) for key in fields))


def test_snippets_compile():
    """`tests/export` compiles their Vulkan-Hpp form."""
    snippets = {f"scene {n}": render(path, "c").text for n, path in enumerate(TWINS)}
    tools.check_c(tools.one_file(snippets), *tools.LAB_HEADERS)


def test_an_asymmetric_set_has_only_stages_and_its_wait_the_barriers():
    path = build(
        """set_event event = "e", asymmetric = true, barriers = [{ src_stage = "COPY", dst_stage = "BLIT" }];
        wait_event event = "e" """
    )
    setting, waiting = render(path, "c").text.split("vkCmdSetEvent2(")
    assert "ASYMMETRIC_EVENT" in setting and "ASYMMETRIC_EVENT" in waiting
    assert "STAGE_2_BLIT" not in setting and "STAGE_2_BLIT" in waiting


def test_each_acquired_image_has_an_index_of_its_own():
    text = render(with_op("present", also=True), "ash").text
    assert "new_images[image_index_2 as usize]" in text and "other_images[image_index_3 as usize]" in text


@pytest.mark.parametrize(
    "path",
    [
        with_op("present", also=True),
        with_op("acquire", fence=True),
        with_op("host_wait", event=True),
        HAZARDS[2].path(wrong=False),
        UNDEFINED[0].path(wrong=False),
    ],
    ids=["two swapchains", "acquire fence", "host waits for an event", "host signal", "kept image"],
)
def test_a_program_agrees_with_the_lab(path, checker, tmp_path):
    path = path.but(
        readback=path.readback or tuple(Ref(name=name) for name in [*path.buffers, *path.images][:1])
    )
    verdict, hashes = checker.validate(path, FRAMES), checker.hash(path, FRAMES)
    assert not verdict.messages and hashes.matched == FRAMES
    program = tools.build(render(path, "program").text, tmp_path, *tools.LAB_HEADERS)
    ran = tools.run(program, "--frames", FRAMES, "--only", "verdict,hash")
    assert ran.returncode == 0 and not tools.printed_messages(ran.stdout), ran.stdout + ran.stderr
    assert "stand-in" not in ran.stdout
    assert tools.printed_hashes(ran.stdout) == Counter(hashes.hashes)
