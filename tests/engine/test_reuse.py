"""After an edit of masks, a worker keeps what it made. Its answers must be those of a fresh run."""

import pickle
from collections import Counter
from operator import is_not
from random import Random

import pytest

from barrierlab.errors import Refused
from barrierlab.lowering.program import Lowering, lower
from barrierlab.path import edits
from barrierlab.path.mentions import value_at
from barrierlab.path.reader import load, parse
from barrierlab.runtime.worker.client import Worker
from barrierlab.runtime.worker.messages import Validation
from barrierlab.spec.tables import Access, Stage
from benchmarks import frames
from tests.support import path_of, preset

MASKS = ("src_stage", "src_access", "dst_stage", "dst_access")
# Swapchains, images, events, timelines, owners, frames in flight, render passes, setup, and the legacy API.
PRESETS = (
    *("dep_waw_miss", "submits_two", "compute_to_compute", "mip_chain", "event_split", "timeline_semaphore"),
    *("transfer_queue_buffer", "depth_in_flight", "gbuffer_subpass", "static_data", "legacy_barriers"),
)


@pytest.fixture(scope="module")
def other():
    with Worker(Validation.SYNC) as worker:
        yield worker


def masks_of(path):
    for step in path.all_steps:
        for field in ("barriers", "dependencies"):
            for index in range(len(getattr(step, field, ()))):
                yield from ((step.id, (field, index, mask)) for mask in MASKS)
        for field in ("wait", "signal") if step.op == "submit" else ():
            yield from ((step.id, (field, index, "stage")) for index in range(len(getattr(step, field))))


def clicks(path, seed, count):
    """Each path differs from the last in one mask: emptied, widened, or put back."""
    random, opened, masks = Random(seed), path, list(masks_of(path))
    for _ in range(count):
        step, keys = random.choice(masks)
        wide = Stage.ALL_COMMANDS if "stage" in keys[-1] else Access.MEMORY_READ | Access.MEMORY_WRITE
        yield (path := edits.set_value(path, step, keys, random.choice([type(wide).NONE, wide])))
        if random.random() < 0.6:
            yield (path := edits.set_value(path, step, keys, value_at(opened.step(step), keys)))


def without_masks(path):
    for step, keys in masks_of(path):
        path = edits.set_value(path, step, keys, type(value_at(path.step(step), keys)).NONE)
    return path


def unrelated(path):
    """Equal, but with tables of its own, so that no worker takes it for an edit of masks."""
    return path.but(buffers=dict(path.buffers))


def answers(worker, path):
    try:
        verdict, hashes = worker.validate(path, 4), worker.hash(path, 2, contents=True)
    except Refused as refusal:
        return str(refusal), None
    return {(m.id, m.count, m.step, m.prior_step, m.resource) for m in verdict.messages}, hashes


def small(path):
    return path.but(swapchain_extent=(32, 32))


@pytest.mark.parametrize("name", PRESETS)
def test_verdict_and_hash_are_those_of_a_fresh_run(checker, other, name):
    path, verdicts = small(preset(name)), Counter()
    edited = [*clicks(path, name, 3), without_masks(path), path]
    answers(checker, path)
    in_a_row = [answers(checker, each) for each in edited]
    for each, at_once in zip(edited, in_a_row, strict=True):
        fresh = answers(other, unrelated(each))  # meanwhile the first worker may get its resources ready
        assert at_once == fresh == answers(checker, each)
        verdicts[str(fresh[0])] += 1
    assert len(verdicts) > 1


@pytest.mark.parametrize("repeat", [True, False])
def test_bytes_that_a_frame_carries_on_start_again(checker, other, repeat):
    path = path_of(
        """
        readback = ["sum"]
        steps = [
          { op = "barrier", barriers = [{ src_stage = "COMPUTE_SHADER", src_access = "SHADER_WRITE", dst_stage = "COMPUTE_SHADER", dst_access = "SHADER_READ|SHADER_WRITE" }] },
          { op = "dispatch", storage = ["sum"] },
        ]
        buffers.sum = { size = 256 }
        """  # noqa: E501
    ).but(repeat=repeat)
    first = checker.hash(path, 3)
    assert len(set(first.hashes)) == (3 if repeat else 1) and first.matched == 3
    edited = edits.set_value(path, path.steps[0].id, ("barriers", 0, "dst_stage"), Stage.ALL_COMMANDS)
    assert checker.hash(edited, 3) == first == other.hash(unrelated(edited), 3)


def test_a_fault_of_layouts_is_not_hidden_by_what_the_last_run_left(checker):
    path = path_of(
        """
        steps = [
          { op = "clear_image", dst = "a" },
          { op = "barrier", barriers = [{ src_stage = "CLEAR", src_access = "TRANSFER_WRITE", dst_stage = "CLEAR", dst_access = "TRANSFER_WRITE", resource = "a", new_layout = "TRANSFER_DST_OPTIMAL" }] },
        ]
        images.a = { extent = [4, 4] }
        """  # noqa: E501
    )
    first, second = ({(m.id, m.count) for m in checker.validate(path, 2).messages} for _ in range(2))
    assert first == second != set()


def test_used_resources_are_kept_and_say_the_same_again(checker):
    """The layer numbers objects as they are made, and prints the numbers."""
    path = small(preset("stage_miss"))
    edited = edits.set_value(path, path.steps[5].id, ("barriers", 0, "dst_stage"), Stage.ALL_COMMANDS)

    def buffer_named(path):
        (message,) = (m for m in checker.validate(path, 12).messages if m.hazard)
        assert message.count == 12
        return message.text.partition("VkBuffer ")[2].partition("[")[0]

    assert buffer_named(path) == buffer_named(edited) != buffer_named(unrelated(edited))


@pytest.mark.parametrize("name", PRESETS)
def test_an_edit_lowers_its_own_calls_alone(name):
    path = preset(name)
    lowering = Lowering(path, hashed=True)
    for edited in clicks(path, name, 6):
        before, steps = (
            lowering.program,
            [b for a, b in zip(path.all_steps, edited.all_steps, strict=True) if a is not b],
        )
        if lowering.follow(steps):
            after, fresh = lowering.program, lower(edited, hashed=True)
            assert (after.setup, after.frame, after.create) == (fresh.setup, fresh.frame, fresh.create)
            assert after.findings == fresh.findings
            assert sum(map(is_not, before.setup + before.frame, after.setup + after.frame)) <= 2
        else:
            lowering = Lowering(edited, hashed=True)
        path = edited


def test_the_live_view_follows_edits_and_no_object_is_misused_or_left():
    path = small(preset("sem_ok"))
    step, keys = next(masks_of(path))
    with Worker(Validation.CORE) as worker:
        for each in (path, edits.set_value(path, step, keys, Stage.ALL_COMMANDS), path):
            assert worker.show(each, None, (32, 32)).picture
            assert worker.validate(each, 2).messages == () and worker.hash(each, 1).matched == 1
        assert worker.leaks() == ()


def test_a_click_sends_its_step_and_not_the_path(checker, monkeypatch):
    path, sent, dump = parse(frames.network(200)), [], pickle.dump
    monkeypatch.setattr(pickle, "dump", lambda request, to: (dump(request, to), sent.append(to.getvalue())))
    edited = edits.set_value(path, path.steps[1].id, ("barriers", 0, "src_access"), Access.NONE)
    clean, racing = checker.validate(path, 1), checker.validate(edited, 1)
    assert not clean.messages and racing.messages[0].prior_step == path.steps[0].id
    assert 20 * len(sent[1]) < len(sent[0])


def test_a_click_on_an_extensions_stage_gets_a_device_with_its_feature(checker):
    path = preset("dep_waw")
    step, keys = next(masks_of(path))
    checker.validate(path, 1)
    edited = edits.set_value(path, step, keys, Stage.MESH_SHADER_EXT | Stage.ALL_COMMANDS)
    assert not checker.validate(edited, 1).messages
    assert not checker.validate(path, 1).messages


def test_glsl_that_changes_on_disk_is_read_again(runner, tmp_path):
    (tmp_path / "p.toml").write_text(
        'format = 1\nreadback = ["a"]\nbuffers.a = { size = 4 }\n'
        'steps = [{ op = "dispatch", storage_write = ["a"], shader = "own.comp" }]'
    )
    glsl = "#version 450\nlayout(binding = 0) writeonly buffer A { uint a; };\nvoid main() { a = %d; }"
    (tmp_path / "own.comp").write_text(glsl % 1)
    path = load(tmp_path / "p.toml")
    for value in (1, 2):
        (tmp_path / "own.comp").write_text(glsl % value)
        hashes = runner.hash(path, 1, contents=True)
        assert hashes.contents[0].data[0] == value and hashes.matched == 1
