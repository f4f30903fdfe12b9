"""Poison, initial contents, the right bytes, and what generated shaders make of their inputs."""

import zlib

import pytest

from barrierlab.path import edits
from barrierlab.runtime.worker.pictures import picture
from tests.support import path_of, preset

FULL = (
    '{ op = "barrier", barriers = [{ src_stage = "ALL_COMMANDS", src_access = "MEMORY_WRITE", '
    'dst_stage = "ALL_COMMANDS", dst_access = "MEMORY_READ|MEMORY_WRITE" }] }'
)
DECLARED = """
[buffers]
x = { size = 256 }
y = { size = 256 }
out = { size = 256 }
[images]
i = { extent = [8, 8], mips = 2, layers = 2, layout = "GENERAL" }
o = { extent = [8, 8], layout = "GENERAL" }
"""


def frame(*steps, readback='"out", "o"'):
    return path_of(f"readback = [{readback}]\nsteps = [{f', {FULL}, '.join(steps)}]\n{DECLARED}")


def drawn(fields):
    return (
        '{ op = "begin_rendering", color = [{ name = "o", layout = "GENERAL" }] }, '
        f'{{ op = "draw", {fields} }}, {{ op = "end_rendering" }}'
    )


def data(worker, path):
    return [each.data for each in worker.hash(path, 1, contents=True).contents]


LAST_WORD = '{ op = "fill_buffer", dst = { name = "x", offset = 252 }, value = VALUE }'
LAST_PLANE = (
    '{ op = "clear_image", dst = { name = "i", mip = 1, layer = 1, layout = "GENERAL" }, value = VALUE }'
)
SAMPLED = 'sampled = [{ name = "i", layout = "GENERAL" }]'


@pytest.mark.parametrize(
    ("change", "reader"),
    [
        (LAST_WORD, '{ op = "dispatch", storage_read = "x", storage_write = "out" }'),
        (LAST_WORD, '{ op = "dispatch", uniform = "x", storage = "o", groups = 1 }'),
        (LAST_WORD, '{ op = "dispatch", indirect = { name = "x", offset = 244 }, storage_write = "out" }'),
        (LAST_PLANE, f'{{ op = "dispatch", {SAMPLED}, storage_write = "out" }}'),
        (LAST_PLANE, '{ op = "dispatch", storage_read = "i", storage_write = "out" }'),
        (LAST_WORD, drawn('vertex = { uniform = "x" }')),
        (LAST_WORD, drawn('vertex_buffer = "x"')),
        (LAST_WORD, drawn('index_buffer = "x", vertex_buffer = "y"')),
        (LAST_WORD, drawn('fragment = { storage_read = "x", storage = "out" }')),
        (LAST_PLANE, drawn(f'vertex = {{ {SAMPLED}, storage_write = "out" }}')),
    ],
)
def test_a_generated_shader_depends_on_the_last_thing_that_it_reads(change, reader, checker):
    paths = [frame(change.replace("VALUE", value), reader) for value in ("1", "2")]
    assert checker.validate(paths[0], 2).messages == ()
    first, second = (checker.hash(path, 3) for path in paths)
    assert (first.matched, second.matched) == (3, 3)
    assert first.hashes[0] != second.hashes[0]


def test_a_deleted_step_cannot_hide_behind_the_last_path(runner):
    path = preset("ok")
    right = runner.hash(path, 2).hashes
    assert runner.hash(edits.delete(path, {path.steps[1].id}), 2).hashes[0] != right[0]
    assert runner.hash(path, 2).hashes == right


def test_only_what_the_frame_produces_is_poisoned(runner):
    reads_first = frame(
        '{ op = "copy", src = "x", dst = "out" }', '{ op = "fill_buffer", dst = "x", value = 7 }'
    )
    writes_first = frame(
        '{ op = "fill_buffer", dst = "x", value = 7 }', '{ op = "copy", src = "x", dst = "out" }'
    )
    carried = runner.hash(reads_first, 3, contents=True)
    assert carried.matched == 3 and carried.hashes[0] != carried.hashes[1] == carried.hashes[2]
    assert carried.contents[0].data == (7).to_bytes(4, "little") * 64
    poisoned = runner.hash(reads_first, 1, contents=True, poison_as=writes_first)
    assert poisoned.contents[0].data == bytes.fromhex("efbeadde") * 64


def test_initial_contents_are_the_documented_pattern(runner):
    def word(index):
        mixed = (index + 1) * 2654435761 % 2**32
        return ((mixed ^ mixed >> 15) & 0x3B7F3B7F).to_bytes(4, "little")

    start = 4 * (zlib.crc32(b"x") % 4096)
    assert data(runner, frame('{ op = "submit" }', readback='"x"')) == [
        b"".join(map(word, range(start, start + 64)))
    ]


def test_indirect_arguments_stay_small_whatever_fills_them(runner):
    fill = '{ op = "fill_buffer", dst = "y", value = 0xFFFFFFFF }'
    path = frame(
        fill, '{ op = "copy", src = "y", dst = "x" }', '{ op = "dispatch", indirect = "x" }', readback='"x"'
    )
    assert data(runner, path) == [(6).to_bytes(4, "little") * 64]


def test_part_of_an_image_is_read_back_in_order(runner):
    clear = LAST_PLANE.replace("VALUE", "0x04030201")
    (both,) = data(runner, frame(clear, readback='{ name = "i", mip = 1 }'))
    assert len(both) == 128 and both[64:] == bytes([1, 2, 3, 4]) * 16 != both[:64]


@pytest.mark.parametrize(
    "format",
    [
        "R8G8B8A8_UNORM",
        "B8G8R8A8_UNORM",
        "R16G16B16A16_SFLOAT",
        "R32G32_SFLOAT",
        "A2B10G10R10_UNORM_PACK32",
        "B10G11R11_UFLOAT_PACK32",
    ],
)
def test_a_picture_shows_the_colour_that_was_cleared(format, runner):
    path = path_of(
        'readback = "i"\nsteps = [{ op = "clear_image", dst = "i", value = 0xFF0080FF }]\n'
        f'images.i = {{ format = "{format}", extent = [3, 2], layout = "TRANSFER_DST_OPTIMAL" }}'
    )
    shown = picture(runner.hash(path, 1, contents=True).contents[0])
    assert (shown.width, shown.height) == (3, 2)
    assert list(shown.rgba[:4]) == pytest.approx([255, 128, 0, 255], abs=1)


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        (frame('{ op = "fill_buffer", dst = "x" }', readback=""), "reads nothing back"),
        (preset("store_op_dont_care"), "undefined contents"),
        (preset("final_layout_twice"), "invalid"),
        (frame(drawn('fragment = { storage = "out" }, count = 2')), "inside one subpass"),
        (
            frame('{ op = "dispatch", storage_read = { name = "x", offset = 64 }, storage_write = "x" }'),
            "through one binding",
        ),
    ],
)
def test_no_reference_says_why(path, reason, checker):
    hashes = checker.hash(path, 1)
    assert hashes.right == () and reason in hashes.no_reference


def test_frames_in_flight_are_said_to_run_one_at_a_time(runner):
    assert any("one at a time" in note for note in runner.hash(preset("in_flight_two"), 3).notes)
    assert runner.hash(preset("in_flight_one"), 3).notes == ()


def test_timings_hold_one_value_for_each_frame(runner):
    path = preset("sem_ok")
    timings = runner.time(path, 12, per_step=True)
    assert [len(each) for each in (timings.record_us, timings.gpu_us, timings.frame_us)] == [12] * 3
    assert min(*timings.record_us, *timings.gpu_us) > 0
    assert (timings.hashes, timings.wrong_hashes) == ({"373aea8d1e1b3b83": 1}, 0)
    assert [each.step for each in timings.steps] == [step.id for step in path.steps if step.recorded]
    assert {each.submit for each in timings.steps} == {0, 1}
