"""One kind of call at a time, in captures that a script writes."""

import pytest
from vulkan_object import get_vulkan_object

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.importers import extensions
from barrierlab.importers.capture import open_capture
from barrierlab.path import limits
from barrierlab.path.describe import step_text
from tests.importers.script import COMPUTE, FULL, TRANSFER, Script, extent, layout, masks
from tests.importers.tools import compiled, faults, imported, tells

CLEAN = set()


@pytest.fixture
def s():
    return Script()


@pytest.fixture
def judged(checker):
    """The path and its faults, once the layer has run it and raised the same kinds."""

    def judge(source, frames=None):
        path = imported(source.text if isinstance(source, Script) else source, frames)
        found = faults(path)
        assert {m.hazard or m.text for m in checker.validate(path, 1).messages} == {kind for kind, _ in found}
        return path, found

    return judge


def texts(path, *ops):
    return [step_text(step) for step in path.steps if not ops or step.op in ops]


def test_a_buffer_recorded_once_runs_at_each_submit(s, judged):
    s.fill(s.buffer("a"))
    fill, fence = s.end(), s.new("Fence", "done")
    s.submit(fill, fence=fence)
    s.call("GetFenceStatus", result="VK_NOT_READY", fence=fence)
    s.submit(fill)
    assert judged(s)[1] == {("WAW", "a")}
    s.records[-2]["function"]["return"] = "VK_SUCCESS"
    path, found = judged(s)
    assert (texts(path), found) == (
        ["Fill buffer a = 0x7", "Submit", "Host wait done", "Fill buffer a = 0x7", "Submit"],
        CLEAN,
    )


@pytest.mark.parametrize("frames", [(1, 2), (2, 2)])
def test_ownership_passes_between_families_over_a_timeline(s, judged, frames):
    a, clock = s.buffer("a"), s.timeline("clock", 2**40)
    transfer = {"buffer": a, "offset": 0, "size": 1024, "srcQueueFamilyIndex": 2, "dstQueueFamilyIndex": 0}
    s.fill(a)
    s.barrier(masks("CLEAR", "TRANSFER_WRITE"), **transfer)
    s.submit(queue=TRANSFER, wait=[(clock, 2**40)], signal=[(clock, 2**41)])
    s.end_frame()
    s.barrier(masks(dst="COPY", dst_access="TRANSFER_READ"), **transfer)
    s.copy(a, s.buffer("b"))
    s.submit(wait=[(clock, 2**40 + 5)])
    path, found = judged(s, frames)
    assert found == CLEAN
    if frames == (1, 2):
        assert texts(path, "submit") == [
            "Submit to transfer, wait clock = 0, signal clock = 1",
            "Submit wait clock = 1",
        ]
        assert (path.steps[1].barriers[0].src_queue, path.queues["transfer"].family) == (
            "transfer",
            "transfer",
        )
    else:
        assert texts(path, "submit") == ["Submit wait clock = 0"]
        assert path.setup[0].barriers[0].dst_queue == path.steps[0].barriers[0].dst_queue == "main"
    assert not path.has_gaps


def test_a_submit_waits_for_the_hosts_signal(s, judged):
    clock = s.timeline("clock", 0)
    s.submit(queue=COMPUTE, wait=[(clock, 1)], signal=[(clock, 2)])
    s.call("SignalSemaphore", pSignalInfo={"semaphore": clock, "value": 1})
    s.call("WaitSemaphores", pWaitInfo={"pSemaphores": [clock], "pValues": [2]})
    path, found = judged(s)
    submit, signal, wait = path.steps
    assert (submit.wait[0].value, signal.value, submit.signal[0].value, wait.value) == (1, 1, 2, 2)
    assert (signal.op, found, path.approximated) == ("host_signal", CLEAN, ())


def test_later_frames_start_in_the_layouts_that_earlier_ones_left(s, judged):
    chain = s.image("chain", mips=3)
    s.transition(chain, "UNDEFINED", "SHADER_READ_ONLY_OPTIMAL")
    s.transition(chain, "SHADER_READ_ONLY_OPTIMAL", "TRANSFER_DST_OPTIMAL", mip=1, mips=1)
    s.submit()
    s.end_frame()
    for mip in (1, 2):
        s.clear(chain, mip=mip, mips=1)
        s.submit()
        s.end_frame()
    assert judged(s, (2, 2))[1] == CLEAN
    assert faults(imported(s.text, (3, 3))) == {("invalid", "chain")}


def test_a_trimmed_capture_gives_its_layouts_and_its_state_is_no_frame(s):
    s.records.insert(1, {"state": {"marker_type": "BeginMarker", "frame_number": 9}})
    image, ready = s.image("image"), s.new("Semaphore")
    s.submit(signal=[ready])
    s.records.append(
        {"index": 1, "meta": {"name": "InitImageCommand", "args": {"image_id": image, "layout": 5}}}
    )
    s.records.append({"state": {"marker_type": "EndMarker", "frame_number": 9}})
    s.clear(image)
    s.submit(wait=[ready])
    path = imported(s.text)
    assert (texts(path), path.images["image"].layout) == (
        ["Clear image image", "Submit wait semaphore_101_earlier = 0"],
        "SHADER_READ_ONLY_OPTIMAL",
    )
    assert faults(path) == {("invalid", "image")}


def draw_frame(s, images, index, acquired, rendered, old="UNDEFINED"):
    s.transition(images[index], old, "TRANSFER_DST_OPTIMAL")
    s.clear(images[index])
    s.transition(images[index], "TRANSFER_DST_OPTIMAL", "PRESENT_SRC_KHR")
    s.submit(wait=[acquired], signal=[rendered])


@pytest.mark.parametrize(("order", "expected"), [((0, 1, 0), CLEAN), ((0, 1, 2), {("invalid", None)})])
def test_a_presents_semaphore_is_free_once_its_image_comes_back(s, order, expected):
    images, rendered = s.swapchain(), [s.new("Semaphore") for _ in range(2)]
    for frame, index in enumerate(order):
        s.acquire(index, acquired := s.new("Semaphore"))
        draw_frame(s, images, index, acquired, rendered[frame % 2])
        s.present(index, rendered[frame % 2])
    assert faults(imported(s.text)) == expected


@pytest.mark.parametrize("frames", [(1, 3), (2, 3), (2, 2)])
def test_a_program_that_acquires_ahead_and_keeps_the_present_layout(s, judged, frames):
    images, acquired = s.swapchain(), [s.new("Semaphore") for _ in range(4)]
    s.acquire(0, acquired[0])
    for frame, (index, old) in enumerate([(0, "UNDEFINED"), (1, "UNDEFINED"), (0, "PRESENT_SRC_KHR")]):
        draw_frame(s, images, index, acquired[frame], rendered := s.new("Semaphore"), old)
        s.acquire(1 - index, acquired[frame + 1])
        s.present(index, rendered)
    path, found = judged(s, frames)
    count = frames[1] - frames[0] + 1
    assert (found, path.has_gaps, path.queues) == (CLEAN, False, {})
    acquired = [step.image.name for step in path.steps if step.op == "acquire"]
    assert acquired == [step.dst.name for step in path.steps if step.op == "clear_image"]
    layouts = ["UNDEFINED", "UNDEFINED", "PRESENT_SRC_KHR"][frames[0] - 1 : frames[1]]
    assert [path.images[name].layout for name in acquired] == layouts and len(set(acquired)) == count


def test_each_region_of_an_upload_is_a_step(s, judged):
    image = s.image("image", 4, mips=3)
    s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(s.buffer("staging"), image, (0, 0, 0, 4), (64, 1, 0, 2), (80, 2, 0, 1))
    s.submit()
    path, found = judged(s)
    assert (texts(path, "copy"), path.approximated, found) == (
        [f"Copy staging[{span}] > image[mip {n}]" for n, span in enumerate(("0..64", "64..80", "80..84"))],
        (),
        CLEAN,
    )


@pytest.mark.parametrize(("offset", "expected"), [(128, CLEAN), (124, {("WAR", "staging")})])
def test_a_compressed_upload_reads_exactly_its_bytes(s, judged, offset, expected):
    image, staging = s.image("image", 16, "BC1_RGBA_UNORM_BLOCK"), s.buffer("staging")
    s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(staging, image, (0, 0, 0, 16))
    s.cmd("UpdateBuffer", dstBuffer=staging, dstOffset=offset, dataSize=4)
    s.submit()
    path, found = judged(s)
    assert found == expected
    assert (path.images["image"].format, path.approximated) == ("BC1_RGBA_UNORM_BLOCK", ())


@pytest.mark.parametrize(("x", "expected"), [(8, CLEAN), (7, {("WAW", "atlas")})])
def test_parts_of_an_image_conflict_only_where_they_overlap(s, judged, x, expected):
    atlas, staging = s.image("atlas"), s.buffer("staging")
    s.transition(atlas, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(staging, atlas, (0, 0, 0, 8))
    s.upload(staging, atlas, (256, 0, x, 8))
    s.submit()
    path, found = judged(s)
    assert (found, path.approximated) == (expected, ())


@pytest.mark.parametrize(("stage", "expected"), [("0x1000", CLEAN), ("0x800", {("RAW", "a")})])
def test_a_legacy_wait_gives_its_barriers_to_the_set(s, judged, stage, expected):
    a, event = s.buffer("a"), s.new("Event", "filled")
    s.fill(a)
    s.cmd("SetEvent", event=event, stageMask=stage)
    barrier = {"srcAccessMask": "VK_ACCESS_MEMORY_WRITE_BIT", "dstAccessMask": "0x800"}
    s.cmd("WaitEvents", pEvents=[event], srcStageMask=stage, dstStageMask="0x1000", pMemoryBarriers=[barrier])
    s.copy(a, s.buffer("b"))
    s.submit()
    path, found = judged(s)
    assert (found, path.approximated) == (expected, ())


def test_a_suspended_pass_and_its_resumption_have_no_hazard_between_them(s, judged):
    target = s.image("target")
    s.transition(target, "UNDEFINED", "ATTACHMENT_OPTIMAL")
    ops = {"loadOp": "VK_ATTACHMENT_LOAD_OP_CLEAR", "storeOp": "VK_ATTACHMENT_STORE_OP_STORE"}
    color = {"imageView": s.view(target), "imageLayout": layout("ATTACHMENT_OPTIMAL"), **ops}
    for flags in ("VK_RENDERING_SUSPENDING_BIT", "0x00000004"):
        info = {
            "flags": flags,
            "renderArea": {"extent": extent(16)},
            "layerCount": 1,
            "pColorAttachments": [color],
        }
        s.cmd("BeginRendering", pRenderingInfo=info)
        s.cmd("Draw", vertexCount=3, instanceCount=1, firstVertex=0, firstInstance=0)
        s.cmd("EndRendering")
    s.submit()
    path, found = judged(s)
    assert (texts(path)[1:-1], found) == (["Begin rendering target", "Draw", "End rendering"] * 2, CLEAN)
    assert path.steps[1].suspend and path.steps[4].resume


ARRAY = "layout(binding = 0) buffer B { uint v; } b[3]; void main() { b[%s].v = b[0].v; }"


def test_spirv_beside_the_json_and_descriptors_from_a_template(s, judged, tmp_path):
    (tmp_path / "calls").mkdir()
    compiled(ARRAY % 2, "comp", tmp_path / "calls" / "1_shader_module.bin")
    descriptors = s.compute("STORAGE_BUFFER", code="calls\\1_shader_module.bin", count=3)
    entry = {"dstBinding": 0, "descriptorType": "VK_DESCRIPTOR_TYPE_STORAGE_BUFFER"}
    entries = [
        {**entry, "dstArrayElement": 2, "descriptorCount": 1},
        {**entry, "dstArrayElement": 0, "descriptorCount": 2},
    ]
    template = s.new("DescriptorUpdateTemplate", pDescriptorUpdateEntries=entries)
    data = {
        "imageInfos": [],
        "bufferInfos": [{"buffer": s.buffer(name), "offset": 0, "range": 1024} for name in "cab"],
    }
    s.call(
        "UpdateDescriptorSetWithTemplate",
        descriptorSet=descriptors,
        descriptorUpdateTemplate=template,
        pData=data,
    )
    s.cmd("Dispatch")
    s.submit()
    (tmp_path / "calls.json").write_text(s.text)
    path, _ = judged(tmp_path / "calls.json")
    assert (texts(path, "dispatch"), path.approximated) == (["Dispatch a > c"], ())
    compiled(ARRAY % "gl_WorkGroupID.x", "comp", tmp_path / "calls" / "1_shader_module.bin")
    path, _ = judged(tmp_path / "calls.json")
    assert {(ref.name, ref.accessed) for ref in path.steps[0].storage_write} == {
        (name, "possibly") for name in "abc"
    }
    assert not path.has_gaps and tells(path, "which descriptor a shader takes")


def test_spirv_is_not_looked_for_outside_the_captures_folder(s, tmp_path):
    compiled(ARRAY % 2, "comp", tmp_path / "outside.bin")
    s.write(s.compute("STORAGE_BUFFER", code="../outside.bin"), s.buffer("a"))
    s.cmd("Dispatch")
    s.submit()
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "calls.json").write_text(s.text)
    assert tells(imported(tmp_path / "inner" / "calls.json"), "no SPIR-V")


@pytest.mark.parametrize("synchronized", [True, False])
def test_without_spirv_a_barrier_says_what_the_next_shader_does(s, synchronized):
    a, b = s.buffer("a"), s.buffer("b")
    s.write(s.compute("STORAGE_BUFFER"), a)
    s.cmd("Dispatch")
    if synchronized:
        s.barrier(masks("COMPUTE_SHADER", "SHADER_WRITE", "COMPUTE_SHADER", "SHADER_READ"))
    s.write(s.compute("STORAGE_BUFFER", "STORAGE_BUFFER"), a, b)
    s.cmd("Dispatch")
    s.submit()
    path = imported(s.text)
    assert all(step.assumed for step in path.steps if step.op == "dispatch")
    possible = {(f.kind, f.resource) for f in analyze(path).possible_faults}
    assert (("RAW", "a") in possible, possible == CLEAN, faults(path)) == (
        not synchronized,
        synchronized,
        CLEAN,
    )


def test_all_that_is_not_understood_is_told_and_breaks_no_chain(s, judged):
    a, b, newer = s.buffer("a"), s.buffer("b"), 1 << 63
    s.fill(a)
    s.barrier(masks("CLEAR", "TRANSFER_WRITE") | {"dstStageMask": newer, "dstAccessMask": 0x800})
    s.cmd("BuildSomethingEXT")
    s.barrier(masks(dst="COPY", dst_access="TRANSFER_READ") | {"srcStageMask": newer})
    s.copy(a, b)
    s.fill(999)
    s.submit()
    path, found = judged(s)
    assert found == CLEAN
    for words in (f"stage {newer:#x}", "vkCmdBuildSomething", "handle 999"):
        assert tells(path, words), words


def test_names_are_made_distinct_and_printable(s):
    for name in ("same", "same", "swapchain", "two\nlines", "x" * 500, "\ud800"):
        s.fill(s.buffer(name))
    s.submit()
    assert list(imported(s.text).buffers)[:5] == ["same", "same_2", "swapchain_2", "two lines", "x" * 180]


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (lambda text: text.replace('"dstOffset"', '"other"'), "paste:10: vkCmdFillBuffer lacks 'dstOffset'."),
        (
            lambda text: text.replace('"data": 7', '"data": -7'),
            "paste:10: vkCmdFillBuffer has a value that a path",
        ),
        (lambda text: text.replace('"data": 7', '"data": ?'), "paste:10: not valid JSON"),
        (lambda text: text.replace('"function"', '"method"'), "paste:2: this is a capture of Direct3D 12"),
        (lambda text: text + "7\n", "paste:12: this is not a record"),
        (lambda text: text + '{"a":' * 100_000, "paste:12: this call is nested too deeply"),
    ],
)
def test_a_broken_call_is_named(s, spoil, said):
    s.fill(s.buffer("a"))
    s.submit()
    with pytest.raises(BadInput) as caught:
        imported(spoil(s.text))
    assert said in str(caught.value)


def test_frames_past_the_end_or_past_a_limit_are_refused(s, monkeypatch):
    for _ in range(30):
        s.barrier(FULL)
    s.submit()
    with open_capture(s.text) as capture:
        with pytest.raises(BadInput, match="has 1 frame, so it has no frame 2"):
            capture.load(1, 2)
        monkeypatch.setattr(limits, "STEPS", 20)
        with pytest.raises(BadInput, match="limit of 20 steps is exceeded in frame 1"):
            capture.load(1, 1)


def test_command_buffers_that_execute_each_other_are_refused(s):
    s.cmd("SetViewport")
    handle = s.end()
    s.call("CmdExecuteCommands", commandBuffer=handle, pCommandBuffers=[handle])
    s.submit(handle)
    with pytest.raises(BadInput, match="without end"):
        imported(s.text)


def test_the_tables_agree_with_the_registry():
    registry = get_vulkan_object()
    for name, bit in (
        ("VkPipelineStageFlagBits2", extensions.stage_bit),
        ("VkAccessFlagBits2", extensions.access_bit),
    ):
        for flag in registry.bitmasks[name].flags:
            assert {bit(spelling) for spelling in (flag.name, *flag.aliases)} == {flag.value}
    for field in registry.enums["VkImageLayout"].fields:
        assert (
            len({extensions.layout(value, print) for value in (field.value, field.name, *field.aliases)}) == 1
        )
