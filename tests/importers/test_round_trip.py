"""What the lab exports, imported again."""

import re
import subprocess

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import Refused
from barrierlab.exporters import render
from barrierlab.importers.source import read_barriers
from barrierlab.machine.discovery import prefix
from barrierlab.path.describe import masks_text
from barrierlab.path.legacy import as_issued, converted
from barrierlab.path.memory import region
from barrierlab.path.presets import by_name
from barrierlab.path.steps import Barrier, HostRead, HostWrite
from tests.importers.tools import captured, imported, tells
from tests.support import CASES, EVERYTHING, case, preset

LANGUAGES = ["c", "c-legacy", "hpp", "ash"]
EVERY = [*by_name(), *(f"cases/{name}" for name in CASES)]
BEYOND_GFXRECONSTRUCT = "whose acceleration structure the capture does not name", "Unhandled VkImageLayout"
SAMPLE = [
    "stage_miss",
    "event_reset",
    "timeline_acquire",
    "cases/shared_depth",
    "cases/event_skips_between",
    "cases/timeline_wait_stage",
    "cases/indirect_args_fixed",
    "cases/acquire_chain",
    "local_read",
    "tlas_rebuild_wrong_read",
]


def named(name):
    return case(name.removeprefix("cases/")) if name.startswith("cases/") else preset(name)


def calls(path, steps):
    """A call lists its global barriers, then those on buffers, then those on images."""

    def meaning(entry):
        part = entry.resource and region(path, entry.resource)
        queues = (entry.src_queue, entry.dst_queue) if entry.src_queue != entry.dst_queue else None
        return f"{masks_text(entry)} {entry.old_layout} {entry.new_layout} {part} {queues}"

    issued = (as_issued(path, step) for step in steps if isinstance(step, Barrier) and not step.disabled)
    return [(sorted(map(meaning, step.barriers)), step.by_region) for step in issued]


@pytest.mark.parametrize("target", LANGUAGES)
def test_snippets_pasted_back_give_the_same_barriers(target):
    compared = 0
    for name in EVERY if EVERYTHING else EVERY[LANGUAGES.index(target) :: 4]:
        path = named(name)
        issued = converted(path, "legacy") if target == "c-legacy" else path
        expected = calls(issued, issued.all_steps)
        if expected and not any(finding.blocks for finding in analyze(path, waste=False).findings):
            pasted = read_barriers(render(path, target).text, name)
            back = pasted.into(path, 0)
            assert calls(back, back.steps[: len(back.steps) - len(path.steps)]) == expected, name
            assert (back.buffers, back.images) == (path.buffers, path.images), name
            compared += 1
    assert compared > 20


def findings(path, place, possible=False):
    report = analyze(path, waste=False)
    found = report.possible_faults if possible else report.faults
    return {
        (f.kind.value, re.sub(r"\[\d\]$", "", f.resource or ""), place(f.first), place(f.second))
        for f in found
    }


@pytest.mark.parametrize("name", EVERY if EVERYTHING else SAMPLE)
def test_an_exported_program_captured_and_imported_has_the_same_findings(name, tmp_path, checker):
    path = named(name)
    try:
        (tmp_path / "program.c").write_text(render(path, "program").text, "utf-8")
    except Refused:
        assert path.expect.verdict == "invalid"
        return
    subprocess.run(
        ["cc", "-isystem", prefix() / "include", "program.c", "-lvulkan"], cwd=tmp_path, check=True
    )
    frames = path.frames_in_flight + 1 if path.repeat else 1
    back = imported(captured(["./a.out", "--plain", "--frames", str(frames)], tmp_path))

    # Only commands have labels, and a capture does not show what the host does with mapped memory.
    places = {id: place for id, place in path.places().items() if path.step(id).recorded}
    labels = {step.id: step.label for step in back.steps if step.recorded}
    mapped = {step.id for step in path.all_steps if isinstance(step, HostRead | HostWrite)}
    expected = {
        f
        for f in findings(path, lambda id: "mapped" if id in mapped else places.get(id))
        if "mapped" not in f
    }
    found = findings(back, labels.get)
    if any(tells(back, words) for words in BEYOND_GFXRECONSTRUCT):
        assert found <= expected and analyze(back, waste=False).unchecked
        return
    found |= expected & {f for f in findings(back, labels.get, possible=True) if f[0] == "undefined"}
    # A capture shows one run: on the queues that the device has, with images in the order that they came.
    if len(back.queues) < len(path.queues):
        assert found <= expected
    elif any("in the captured order" in line for line in back.approximated):
        assert expected - {("invalid", "", None, None)} <= found <= expected
    else:
        assert found == expected, back.approximated
    checker.validate(back, 1)
