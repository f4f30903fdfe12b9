"""The bytes of copies, blits and resolves, set against numpy's, and what a device that lacks something says."""
# ruff: noqa: E501

import re

import numpy as np
import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput, Unavailable
from barrierlab.exporters import render
from barrierlab.lowering import contents
from barrierlab.path.memory import ImageRange
from barrierlab.runtime.worker.messages import Contents
from barrierlab.runtime.worker.pictures import picture
from barrierlab.runtime.worker.witness import witness
from barrierlab.spec.formats import aspects, can_clear
from barrierlab.spec.tables import Format
from tests.engine.transfers import BC1, CLEAN, PLANAR, frame, into_general, ref, step
from tests.export import tools


def initial(name, size):
    first = contents.pattern_offset(name) // 4
    mixed = np.arange(first + 1, first + 1 + size // 4, dtype=np.uint32) * np.uint32(contents.PATTERN_FACTOR)
    return ((mixed ^ mixed >> 15) & contents.PATTERN_MASK).view(np.uint8)


def read(worker, path, type=np.uint32):
    return [np.frombuffer(each.data, type) for each in worker.hash(path, 1, contents=True).contents]


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_path_is_clean_under_the_layer_and_gives_its_right_bytes(name, checker):
    assert not analyze(CLEAN[name], waste=False).findings
    assert not checker.validate(CLEAN[name], 2).messages
    assert checker.hash(CLEAN[name], 2).matched == 2


def test_padded_rows_leave_their_gaps_alone(runner):
    image, out = read(runner, CLEAN["padded_rows"])
    texels = initial("src", 160).view(np.uint32).reshape(2, 4, 5)[:, :2, :3]
    wanted = initial("a", 256).view(np.uint32).reshape(2, 4, 8)
    wanted[:, 1:3, 2:5] = texels
    assert (image == wanted.ravel()).all()
    rows = initial("out", 112).view(np.uint32).reshape(2, 2, 7)
    rows[:, :, :3] = texels
    assert (out[:28] == rows.ravel()).all()


def test_boxes_are_copied_scaled_and_resolved(runner):
    a, b, box = read(runner, CLEAN["boxes"])
    a, wanted = a.reshape(8, 8), initial("b", 256).view(np.uint32).reshape(8, 8)
    wanted[:2, 4:7], wanted[6:, 6:] = a[2:4, 1:4], 0xFFBF8040
    blitted = b.reshape(8, 8)[4:, :4]
    assert blitted[0, 0] == a[0, 0]  # the others are filtered with their neighbours
    assert (blitted != wanted[4:, :4]).all()
    wanted[4:, :4] = blitted
    assert (b == wanted.ravel()).all()
    assert (box == a[2:4, 1:4].ravel()).all()


def test_layers_become_slices(runner):
    flat, slices, volume = read(runner, CLEAN["slices"])
    assert (flat == slices).all()
    assert (volume[16:48] == flat).all()
    assert (volume[:16] == initial("volume", 64).view(np.uint32)).all()
    assert (len(volume), volume[-1]) == (64 + 8 + 1, 7)


def test_a_texel_meets_a_block_even_at_the_edge(runner):
    blocks, wide = read(runner, CLEAN["blocks"], np.uint64)
    wanted = initial("src", 8 * (15 + 6)).view(np.uint64)
    wanted[5 + 1] = wide[0]
    assert (blocks == wanted).all()
    assert wide[1] == wanted[14]


def test_planes_lie_one_behind_the_other(runner):
    video, chroma = read(runner, CLEAN["planes"], np.uint8)
    assert (video == initial("src", 192)).all()
    assert (chroma == video[128:]).all()
    (video,) = read(runner, CLEAN["disjoint_planes"], np.uint8)
    assert (video[128:160] == video[:128].reshape(8, 16)[4:, 8:].ravel()).all()


def test_query_results_leave_their_gaps_alone(runner):
    (out,) = read(runner, CLEAN["queries"], np.uint64)
    wanted = initial("out", 72).view(np.uint64).reshape(3, 3)
    wanted[:, :2] = 0, 1
    assert (out == wanted.ravel()).all()


def test_the_host_copies_texels(runner):
    a, b = read(runner, CLEAN["host_copies"])
    wanted = initial("b", 80).view(np.uint32)
    wanted[:16].reshape(4, 4)[2:, 2:] = 0x01020304
    assert (a == 0x01020304).all()
    assert (b == wanted).all()


def test_just_those_share_bytes_that_the_path_says(runner):
    (out,) = read(runner, CLEAN["aliased_buffers"])
    assert list(np.flatnonzero(out == 9)) == list(range(64, 128))
    assert [set(each) for each in read(runner, CLEAN["aliased_images"])] == [{2}, {3}]
    assert set(read(runner, CLEAN["equal_aliases"])[0]) == {5}


def test_poison_spares_what_an_alias_carries_into_the_frame(runner):
    path = CLEAN["kept_beside_an_alias"]
    assert (read(runner, path, np.uint8)[0][:4096] == initial("kept", 4096)).all()
    assert len(set(runner.hash(path, 2).right)) == 2


@pytest.mark.parametrize("name", ["kept_beside_an_alias", "aliased_images", "host_copies", "planes"])
def test_a_forced_order_of_a_clean_path_keeps_its_bytes(name, runner):
    assert witness(runner, CLEAN[name]).caption.endswith("The bytes stayed right.")


@pytest.mark.parametrize(("offset", "meet"), [(768, True), (1024, False)])
def test_one_step_on_two_aliases_has_no_right_bytes(offset, meet, runner):
    buffers = (
        f'g = {{ size = 1024, memory = "m" }}\nh = {{ size = 1024, memory = "m", memory_offset = {offset} }}'
    )
    copy = frame(step("copy", '"g"', '"h"'), buffers=buffers)
    assert ("VUID-vkCmdCopyBuffer-pRegions-00117" in [f.vuid for f in analyze(copy).faults]) == meet
    dispatch = step("dispatch", fields='storage_read = "g", storage_write = "h"')
    assert bool(runner.hash(frame(dispatch, readback='"h"', buffers=buffers), 1).no_reference) == meet


def test_every_format_has_a_picture():
    data = initial("a", 8192).tobytes()
    for format in Format:
        shown = picture(Contents(ImageRange("a", aspects(format), 0, 1, 0, 1), data, format, (12, 10)))
        assert len(shown.rgba) == 12 * 10 * 4, format


@pytest.mark.parametrize(
    ("name", "texel"),
    [
        ("R5G6B5_UNORM_PACK16", "00f8"),
        ("A2R10G10B10_UNORM_PACK32", "0000f03f"),
        ("B10G11R11_UFLOAT_PACK32", "c0030000"),
        ("E5B9G9R9_UFLOAT_PACK32", "00010080"),
        ("R16G16_SNORM", "ff7f0000"),
        ("B8G8R8_UNORM", "0000ff"),
    ],
)
def test_red_is_red_in_any_format(name, texel):
    format = Format[name]
    red = Contents(ImageRange("a", aspects(format), 0, 1, 0, 1), bytes.fromhex(texel), format, (1, 1))
    assert picture(red).rgba == bytes((255, 0, 0, 255))


def beside_a_buffer(offset, size):
    return frame(
        into_general('"a"'),
        step("clear_image", dst=ref("a")),
        buffers='heap = { size = 65536, memory = "m" }',
        a=f'extent = [3, 3], memory = "m", memory_offset = {offset}, memory_size = {size}',
    )


def test_a_placement_that_the_device_cannot_keep_is_refused(checker, tmp_path):
    assert not checker.validate(beside_a_buffer(4096, 4096), 1).messages
    for path in (beside_a_buffer(4097, 4096), beside_a_buffer(4096, 36)):
        with pytest.raises(Unavailable, match="cannot place 'a' as the path does"):
            checker.validate(path, 1)
    ran = tools.run(tools.build(render(path, "program").text, tmp_path), "--only", "verdict")
    assert (ran.returncode, "cannot place a as the path does" in ran.stderr) == (3, True)


@pytest.mark.parametrize(
    "name",
    [
        "R32G32B32_SFLOAT", "R5G6B5_UNORM_PACK16", "R8G8_SINT", "R16_SNORM", "R64_UINT", "A8_UNORM",
        "E5B9G9R9_UFLOAT_PACK32", "S8_UINT", "X8_D24_UNORM_PACK32", "BC7_UNORM_BLOCK", "G8B8G8R8_422_UNORM",
        "G16_B16R16_2PLANE_420_UNORM",
    ],
)  # fmt: skip
def test_a_format_starts_defined_is_poisoned_and_has_a_picture(name, checker):
    declared = f'extent = [10, 6], format = "{name}", mips = {1 + can_clear(Format[name])}'
    path = frame(step("copy", ref("a"), ref("b")), readback='"a", "b"', a=declared, b=declared)
    assert not checker.validate(path, 1).messages
    a, b = checker.hash(path, 1, contents=True).contents
    assert a.data == b.data
    assert (picture(a).width, picture(a).height) == (10, 6)
    unwritten = checker.hash(path.but(steps=()), 1, contents=True, poison_as=path).contents
    assert unwritten[0].data == a.data
    assert unwritten[1].data != checker.hash(path.but(steps=()), 1, contents=True).contents[1].data


def test_a_device_that_lacks_a_feature_says_so_and_the_path_is_still_analyzed(checker, tmp_path):
    path = frame(step("fill_buffer", dst='"out"'), top='features = ["opticalFlow"]')
    assert not analyze(path, waste=False).findings
    with pytest.raises(Unavailable, match="lacks opticalFlow, which the path needs"):
        checker.validate(path, 1)
    ran = tools.run(tools.build(render(path, "program").text, tmp_path), "--only", "hash")
    assert (ran.returncode, "lacks VK_NV_optical_flow" in ran.stderr) == (3, True)


def test_a_program_says_which_headers_it_needs():
    include = "#include <vulkan/vulkan.h>\n"
    source = render(CLEAN["host_copies"], "program").text
    with pytest.raises(AssertionError, match="needs Vulkan headers with VK_EXT_host_image_copy"):
        tools.check_c(
            source.replace(include, include + "#undef VK_EXT_host_image_copy\n"), *tools.LAB_HEADERS
        )


def test_an_edit_of_masks_can_change_the_device(checker):
    path = CLEAN["extension_masks"].but(features=())
    barrier = path.steps[2]
    plain = path.with_steps([barrier.but(barriers=path.steps[1].barriers)])
    for each in (plain, path, plain):
        assert not checker.validate(each, 1).messages


def test_a_generic_command_is_refused_by_name_and_is_a_comment_in_snippets(checker):
    accesses = '[{ name = "out", stage = "COPY", access = "TRANSFER_WRITE" }]'
    path = frame(f'{{ op = "command", name = "vkCmdCopyMemoryIndirectKHR", accesses = {accesses} }}')
    for attempt in (lambda: checker.validate(path, 1), lambda: render(path, "program")):
        with pytest.raises(BadInput, match="Step 1 is a `command` step, for vkCmdCopyMemoryIndirectKHR"):
            attempt()
    for selected in (None, [path.steps[0].id]):
        text = render(path, "c", selected).text
        assert "// Record vkCmdCopyMemoryIndirectKHR here. It accesses out (COPY, TRANSFER_WRITE)." in text
        tools.check_c(text)


IMAGES = {
    "a": "extent = [8, 8], layers = 2",
    "b": "extent = [8, 8], layers = 2",
    "volume": "extent = [8, 8, 4], mips = 2",
    "bc": BC1,
    "video": PLANAR,
    "depth": 'extent = [8, 8], format = "D32_SFLOAT"',
    "red": 'extent = [8, 8], format = "R32_UINT"',
    "chroma": 'extent = [8, 4], format = "R8G8_UNORM"',
}


# Each mistake is a step with a wrong value, beside the value of its clean twin.
@pytest.mark.parametrize(
    ("rule", "text", "wrong", "right"),
    [
        ("vkCmdCopyImage-dstOffset-00150", step("copy", ref("a", "extent = [4, 4]"), ref("b", "origin = [?, 0]")), 5, 4),
        ("vkCmdCopyImage-srcOffset-00145", step("copy", ref("a", "origin = [0, ?]"), ref("b")), 8, 7),
        ("vkCmdCopyImage-pRegions-00124", step("copy", ref("a", "extent = [4, 4]"), ref("a", "origin = [?, 0]")), 3, 4),
        ("vkCmdBlitImage-dstOffset-00249", step("blit", ref("a"), ref("b", "extent = [1, ?]")), 9, 8),
        ("vkCmdBlitImage-srcImage-00240", step("blit", ref("a", "layer = ?"), ref("volume", "mip = 0")), 1, 0),
        ("vkCmdCopyBufferToImage-imageOffset-09104", step("copy", '"src"', ref("volume", "mip = 1, layer = ?")), 2, 1),
        ("vkCmdCopyImageToBuffer-imageOffset-09104", step("copy", ref("volume", "layer = ?"), '"out"'), 2, 1),
        ("vkCmdCopyBufferToImage-dstImage-07274", step("copy", '"src"', ref("bc", "origin = [?, 0]")), 2, 4),
        ("vkCmdCopyImageToBuffer-srcImage-00208", step("copy", ref("bc", "extent = [4, ?]"), '"out"'), 9, 10),
        ("VkBufferImageCopy-bufferRowLength-09101", step("copy", '"src"', ref("a"), "row_length = ?"), 7, 8),
        ("vkCmdCopyBufferToImage-bufferRowLength-09106", step("copy", '"src"', ref("bc"), "row_length = ?"), 18, 20),
        ("vkCmdCopyBufferToImage-pRegions-00171", step("copy", '"src"', ref("a"), "row_length = ?"), 1092, 1091),
        ("vkCmdCopyImage-None-01549", step("copy", ref("video", 'aspect = "PLANE_?"'), ref("chroma")), 0, 1),
        ("vkCmdClearColorImage-pRanges-01693", step("clear_image", dst=ref("volume", "mip = 0, layers = ?")), 3, 4),
        ("vkCmdCopyQueryPoolResults-queryCount-12255", step("copy_query_results", dst='"out"', fields="count = 2, bits = 64, stride = ?"), 12, 16),
        ("vkCmdCopyQueryPoolResults-dstBuffer-00824", step("copy_query_results", dst='"out"', fields="count = ?"), 16385, 16384),
        ("vkCmdWriteBufferMarker2AMD-dstOffset-03899", step("write_buffer_marker", dst='{ name = "out", offset = ? }'), 2, 4),
        ("VkCopyImageToImageInfo-srcImage-09069", step("host_copy", '"a"', '"?"'), "red", "b"),
        ("VkCopyImageToMemoryInfo-imageSubresource-07971", step("host_copy", '{ name = "a", extent = [?, 1] }'), 9, 8),
    ],
)  # fmt: skip
def test_a_mistake_has_its_vuid(rule, text, wrong, right):
    def rules(value):
        path = frame(text.replace("?", str(value)), top="repeat = false", **IMAGES)
        return [finding.vuid for finding in analyze(path, waste=False).findings if finding.vuid]

    assert (rules(wrong), rules(right)) == ([f"VUID-{rule}"], [])


def test_depth_and_colour_meet_only_with_maintenance8(checker):
    path = frame(step("copy", ref("depth"), ref("red")), readback='"red"', **IMAGES)
    assert [f.vuid for f in analyze(path, waste=False).findings] == ["VUID-vkCmdCopyImage-srcImage-01551"]
    path = path.but(features=("maintenance8",))
    assert not checker.validate(path, 1).messages
    assert set(read(checker, path, np.float32)[0]) == {contents.INITIAL_DEPTH}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            step("copy", '"src"', '"out"', "row_length = 4"),
            "only a copy between a buffer and an image has a row length",
        ),
        (step("copy", '"src"', ref("volume"), "row_length = 8"), "applies to one `mip`"),
        (step("copy", '"src"', ref("video", "extent = [2, 2]")), "several planes of 'video'"),
        (step("clear_image", dst=ref("a", "extent = [2, 2]")), "it clears whole subresources"),
        (step("host_copy"), "give it `src`, `dst` or both"),
    ],
)
def test_a_meaningless_step_is_a_reading_error(text, message):
    with pytest.raises(BadInput, match=re.escape(message)):
        frame(text, **IMAGES)


@pytest.mark.parametrize(("offset", "races"), [(8, True), (12, False), (16, False), (20, True)])
def test_only_the_bytes_of_rows_race(offset, races):
    rows = step("copy", ref("a", "extent = [3, 2], layer = 0"), '"out"', "row_length = 5")
    fill = step("fill_buffer", dst=f'{{ name = "out", offset = {offset}, size = 4 }}')
    path = frame(rows, fill, barrier="", top="repeat = false", **IMAGES)
    assert bool(analyze(path, waste=False).faults) == races
