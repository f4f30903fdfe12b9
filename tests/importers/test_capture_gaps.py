"""What an import does not know never becomes a certain fault, a clean verdict or harmful advice.

The files in `captures/` are of small valid programs. The `_racy` ones lack the barrier in the middle.
"""

import json
import pathlib
import re

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.repair.fix import fix
from barrierlab.repair.tighten import tighten
from barrierlab.spec.tables import Stage
from tests.importers.script import COMPUTE, FULL, TRANSFER, Script, extent, layout, masks, stage, subresources
from tests.importers.tools import faults, imported, tells
from tests.importers.verdicts import barriers, keeps_its_barriers, status

CAPTURES = pathlib.Path(__file__).with_name("captures")
WHOLE, IGNORED = 2**64 - 1, 2**32 - 1
FILL_TO_COPY = masks("CLEAR", "TRANSFER_WRITE", "COPY", "TRANSFER_READ")


@pytest.fixture
def s():
    return Script()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("atlas", 0),
        ("load_presented", 0),
        ("readback", 0),
        ("poll", 0),
        ("alias", 0),
        ("template", 0),
        ("address", 0),
    ],
)
def test_a_valid_program_has_no_fault_keeps_its_barriers_and_runs(name, expected, checker):
    path = imported(CAPTURES / f"{name}.gfxr")
    assert (status(path), analyze(path).possible_faults) == (expected, ())
    assert keeps_its_barriers(path)
    assert checker.validate(path, 1).messages == ()


@pytest.mark.parametrize(("name", "expected"), [("template", 1), ("address", 4), ("alias", 1), ("labels", 1)])
def test_a_racy_program_is_never_clean(name, expected):
    assert status(imported(CAPTURES / f"{name}_racy.gfxr")) == expected


def test_a_binary_capture_gives_the_push_constants_that_its_json_lacks():
    path = imported(CAPTURES / "address_racy.gfxr")
    assert {fault.kind for fault in analyze(path).possible_faults} == {"RAW", "WAW"}
    assert tells(path, "address in push constants") and not path.has_gaps


def test_a_hazard_names_the_programs_labels():
    (fault,) = analyze(imported(CAPTURES / "labels_racy.gfxr")).faults
    assert "ClearCounters" in fault.text and "SaveCounters" in fault.text


def test_one_frame_tightened_is_still_right_when_it_is_repeated():
    file = CAPTURES / "frame_end_barrier.jsonl"
    tight = tighten(imported(file, (2, 2))).path
    assert barriers(tight)[1] == barriers(imported(file, (2, 2)))[1]
    assert faults(tight.but(repeat=True, frames_in_flight=2)) == set()


def around(s, between):
    """A fill, and a copy of what it wrote."""
    a = s.buffer("a")
    s.fill(a)
    between()
    s.copy(a, s.buffer("b"))
    s.submit()
    return imported(s.text)


@pytest.mark.parametrize(
    ("command", "expected"), [("SetViewport", 1), ("BuildMicromapsEXT", 1), ("SynchronizeSomehowEXT", 4)]
)
def test_only_a_command_that_may_synchronize_puts_a_hazard_in_doubt(s, command, expected):
    path = around(s, lambda: s.cmd(command))
    assert status(path) == expected and [f.kind for f in analyze(path).faults_as_stated] == ["RAW"]


@pytest.mark.parametrize("queue", [COMPUTE, TRANSFER])
@pytest.mark.parametrize("command", ["CopyMemoryIndirectKHR", "SynchronizeSomehowEXT"])
def test_barriers_around_an_unknown_command_stay(s, checker, command, queue):
    s.fill(s.buffer("a"))
    for call in (s.barrier, lambda: s.cmd(command), s.barrier):
        call()
    s.fill(s.buffer("b"))
    s.submit(queue=queue)
    path = imported(s.text)
    assert status(path) == 4 and keeps_its_barriers(path) and tells(path, command[:-3])
    assert [step.label or step.name for step in path.steps if step.in_doubt] == [f"vkCmd{command[:-3]}"]
    assert checker.validate(path, 1).messages == ()


def test_a_command_buffer_that_is_not_in_the_capture_may_hold_the_barrier(s):
    assert status(around(s, lambda: s.cmd("ExecuteCommands", pCommandBuffers=[999]))) == 4


@pytest.mark.parametrize(
    ("flags", "entry"),
    [
        ("VK_DEPENDENCY_NEWER_THAN_THE_LAB_BIT", FULL),
        ("0x00000400", FULL),
        (0, FULL | {"dstStageMask": stage("ALL_COMMANDS") + f"|{1 << 63:#x}"}),
        (
            0,
            FULL
            | {
                "pNext": {"sType": "VK_STRUCTURE_TYPE_MEMORY_BARRIER_ACCESS_FLAGS_3_KHR", "srcAccessMask3": 1}
            },
        ),
    ],
)
def test_a_barrier_with_a_stand_in_is_assumed_and_stays(s, flags, entry):
    info = {"dependencyFlags": flags, "pMemoryBarriers": [entry]}
    path = around(s, lambda: s.cmd("PipelineBarrier2", pDependencyInfo=info))
    assert status(path) == 4 and path.steps[1].assumed and keeps_its_barriers(path)


def test_an_asymmetric_event_has_the_barriers_of_its_wait(s):
    event = s.new("Event")

    def split():
        flags = {"dependencyFlags": "VK_DEPENDENCY_ASYMMETRIC_EVENT_BIT_KHR"}
        s.cmd("SetEvent2", event=event, pDependencyInfo=flags | {"pMemoryBarriers": [masks("CLEAR")]})
        s.cmd("WaitEvents2", pEvents=[event], pDependencyInfos=[flags | {"pMemoryBarriers": [FILL_TO_COPY]}])

    path = around(s, split)
    assert (
        status(path) == 0 and path.steps[1].asymmetric and path.steps[1].barriers[0].dst_stage == Stage.COPY
    )


@pytest.mark.parametrize(
    ("flags", "families", "target"),
    [
        (0, (2, 0), "main"),
        (0x20, (2, 0), "main"),
        (0, (2, 2**32 - 2), "external"),
        (0, (2, 2**32 - 3), "foreign"),
    ],
)
def test_a_release_keeps_its_flag_and_its_target(s, flags, families, target):
    a = s.buffer("a")
    s.fill(a)
    release = masks("CLEAR", "TRANSFER_WRITE", "", "SHADER_READ") | {"buffer": a, "offset": 0, "size": WHOLE}
    release |= dict(zip(("srcQueueFamilyIndex", "dstQueueFamilyIndex"), families, strict=True))
    s.cmd("PipelineBarrier2", pDependencyInfo={"dependencyFlags": flags, "pBufferMemoryBarriers": [release]})
    s.submit(queue=TRANSFER)
    path = imported(s.text)
    assert status(path) == 0 and keeps_its_barriers(path)
    assert (path.steps[1].all_stages, path.steps[1].barriers[0].dst_queue) == (bool(flags), target)


@pytest.mark.parametrize(
    ("families", "sharing", "rules"),
    [
        ((0, IGNORED), "EXCLUSIVE", ["09096", "09118"]),
        ((IGNORED, 0), "EXCLUSIVE", ["09095", "09117"]),
        ((IGNORED, IGNORED - 1), "EXCLUSIVE", ["09095", "09117"]),
        ((IGNORED, IGNORED - 1), "CONCURRENT", []),
        ((0, IGNORED), "CONCURRENT", []),
        ((IGNORED, IGNORED), "EXCLUSIVE", []),
        ((0, 0), "EXCLUSIVE", []),
    ],
)
def test_one_ignored_family_on_an_exclusive_resource_is_not_clean(s, families, sharing, rules):
    mode = {"sharingMode": f"VK_SHARING_MODE_{sharing}"}
    info = {"format": "VK_FORMAT_R8_UNORM", "extent": extent(4), "mipLevels": 1, "arrayLayers": 1}
    between = FULL | dict(zip(("srcQueueFamilyIndex", "dstQueueFamilyIndex"), families, strict=True))
    s.barrier(between, buffer=s.new("Buffer", size=64, **mode), offset=0, size=WHOLE)
    s.transition(s.new("Image", **info, **mode), "UNDEFINED", "GENERAL", between)
    s.submit()
    path = imported(s.text)
    assert re.findall(r"VUID (\d+)", " ".join(path.approximated)) == rules
    assert status(path) == (4 if rules else 0)


@pytest.mark.parametrize("new", ["GENERAL", "TRANSFER_DST_OPTIMAL"])
def test_a_linear_image_starts_preinitialized(s, new):
    info = {"format": "VK_FORMAT_R8_UNORM", "extent": extent(4), "mipLevels": 1, "arrayLayers": 1}
    s.transition(s.new("Image", initialLayout=layout("PREINITIALIZED"), **info), "PREINITIALIZED", new)
    s.submit()
    assert status(s) == 0


def test_images_of_mixed_layouts_start_on_the_queue_that_uses_them(s):
    image = s.image("image", mips=2)
    s.transition(image, "UNDEFINED", "TRANSFER_SRC_OPTIMAL")
    s.transition(image, "TRANSFER_SRC_OPTIMAL", "TRANSFER_DST_OPTIMAL", mip=1, mips=1)
    s.submit(queue=COMPUTE)
    s.end_frame()
    copy_within(s, image, ("TRANSFER_SRC_OPTIMAL", 0, 0), ("TRANSFER_DST_OPTIMAL", 1, 0))
    s.submit(queue=COMPUTE)
    assert analyze(imported(s.text, (2, 2))).faults_as_stated == ()


def across_submits(s, host, signal=()):
    """A fill and a copy in two submits. Returns the path, with what `host` does between them."""
    a, fence = s.buffer("a"), s.new("Fence")
    s.fill(a)
    s.submit(fence=fence, signal=signal)
    host(fence)
    s.copy(a, s.buffer("b"))
    s.submit()
    return imported(s.text)


def host_waits(path):
    return [(step.poll, step.assumed) for step in path.steps if step.op == "host_wait"]


@pytest.mark.parametrize(
    ("timeouts", "polls"),
    [([0], [True]), ([10**8], [True]), ([WHOLE], [False]), ([0, 0, WHOLE, 0], [True, False])],
)
def test_a_short_wait_is_a_poll_and_a_long_one_after_it_counts(timeouts, polls):
    for by_fence in (True, False):
        s = Script()
        clock = s.timeline("clock", 0)

        def wait(fence, s=s, clock=clock, by_fence=by_fence):
            for timeout in timeouts:
                if by_fence:
                    s.call("WaitForFences", pFences=[fence], waitAll=True, timeout=timeout)
                else:
                    s.call(
                        "WaitSemaphores", pWaitInfo={"pSemaphores": [clock], "pValues": [1]}, timeout=timeout
                    )

        path = across_submits(s, wait, [(clock, 1)])
        assert (status(path), host_waits(path)) == (0, [(poll, False) for poll in polls])


def test_a_wait_for_any_fence_is_assumed(s):
    path = across_submits(
        s, lambda fence: s.call("WaitForFences", pFences=[fence, 999], waitAll=False, timeout=WHOLE)
    )
    assert (status(path), host_waits(path)) == (4, [(False, True)])


@pytest.mark.parametrize(
    ("call", "expected"),
    [("WaitForPresentKHR", 4), ("GetFenceFdKHR", 4), ("BuildAccelerationStructuresKHR", 1)],
)
def test_a_host_call_that_may_wait_puts_a_hazard_in_doubt(s, call, expected):
    assert status(across_submits(s, lambda _: s.call(call))) == expected


@pytest.mark.parametrize(("result", "expected"), [("VK_EVENT_SET", 0), ("VK_EVENT_RESET", 1)])
def test_the_host_may_wait_for_an_event(s, result, expected):
    a, event = s.buffer("a"), s.new("Event")
    s.copy(a, s.buffer("b"))
    s.cmd("SetEvent", event=event, stageMask="0x1000")
    s.submit()
    s.call("GetEventStatus", result=result, event=event)
    s.fill(a)
    s.submit()
    assert status(s) == expected


@pytest.mark.parametrize("signals_first", [False, True])
def test_the_host_may_pass_on_a_wait_through_a_timeline(s, signals_first):
    a, fence, clock = s.buffer("a"), s.new("Fence"), s.timeline("clock", 0)
    s.fill(a)
    s.submit(fence=fence)

    def signal():
        s.call("WaitForFences", pFences=[fence], waitAll=True, timeout=WHOLE)
        s.call("SignalSemaphore", pSignalInfo={"semaphore": clock, "value": 1})

    def submit():
        s.fill(a)
        s.submit(wait=[(clock, 1)])

    for call in (signal, submit) if signals_first else (submit, signal):
        call()
    assert status(s) == 0


def test_a_wait_for_an_earlier_frame_keeps_its_stage(s):
    a, done = s.buffer("a"), s.new("Semaphore", "done")
    s.submit(queue=COMPUTE, signal=[done])
    s.end_frame()
    s.fill(a)
    s.submit(wait=[done], signal=[done])
    path = imported(s.text, (2, 2))
    (wait,), (signal,) = tighten(path).path.steps[-1].wait, path.steps[-1].signal
    assert (wait.value, wait.stage, path.semaphores[wait.semaphore].type) == (
        0,
        Stage.ALL_COMMANDS,
        "timeline",
    )
    assert (signal.semaphore, status(path)) == ("done", 0)


def test_an_exported_semaphore_may_be_signalled_again(s):
    done = s.new("Semaphore")
    for _ in range(2):
        s.submit(signal=[done])
        s.call("GetSemaphoreFdKHR", pGetFdInfo={"semaphore": done})
    assert analyze(imported(s.text)).faults_as_stated == ()


def test_another_program_may_signal_an_imported_timeline(s):
    clock = s.timeline("clock", 0)
    s.call("ImportSemaphoreFdKHR", pImportSemaphoreFdInfo={"semaphore": clock})
    s.submit(wait=[(clock, 1)], signal=[(clock, 2)])
    assert status(s) == 4 and analyze(imported(s.text)).faults_as_stated == ()


def test_a_barrier_may_chain_with_an_earlier_frames_wait_for_the_acquire(s):
    images = s.swapchain()
    s.acquire(0, acquired := s.new("Semaphore"))
    s.submit(wait=[acquired])
    s.end_frame()
    s.transition(images[0], "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.clear(images[0])
    s.submit()
    path = imported(s.text, (2, 2))
    assert status(path) == 4 and keeps_its_barriers(path)


@pytest.mark.parametrize("used_before", [False, True])
def test_the_host_transitions_an_image(s, used_before):
    image = s.image("image")
    if used_before:
        s.transition(image, "UNDEFINED", "GENERAL")
        s.submit()
        s.call("DeviceWaitIdle")
    change = {"image": image, "newLayout": layout("TRANSFER_DST_OPTIMAL"), "subresourceRange": subresources()}
    s.call("TransitionImageLayout", pTransitions=[change | {"oldLayout": layout("UNDEFINED")}])
    s.clear(image)
    s.submit()
    assert status(s) == 0


@pytest.mark.parametrize(("type", "visible"), [(0, False), (1, True)])
def test_a_buffer_is_host_visible_if_it_could_be_mapped(s, type, visible):
    types = [{"propertyFlags": "VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT"}, {"propertyFlags": "0x00000006"}]
    s.call("GetPhysicalDeviceMemoryProperties", physicalDevice=2, pMemoryProperties={"memoryTypes": types})
    s.call("AllocateMemory", pAllocateInfo={"memoryTypeIndex": type}, pMemory=5)
    s.call("BindBufferMemory", buffer=(a := s.buffer("a")), memory=5, memoryOffset=0)
    s.fill(a)
    s.submit()
    assert imported(s.text).buffers["a"].host_visible == visible


@pytest.mark.parametrize(
    ("offset", "destroyed", "expected"), [(1008, False, 1), (1024, False, 0), (0, True, 0)]
)
def test_buffers_in_one_memory_conflict_where_they_overlap(s, offset, destroyed, expected):
    for name, at in (("a", 0), ("b", offset)):
        s.call("BindBufferMemory", buffer=(buffer := s.buffer(name)), memory=5, memoryOffset=at)
        s.fill(buffer)
        s.submit()
        if destroyed:
            s.call("DestroyBuffer", buffer=buffer)
    assert status(s) == expected


def copy_within(s, image, src, dst):
    """Each side is a layout, a mip and an x."""
    region, info = {"extent": extent(8)}, {}
    for name, (its_layout, mip, x) in (("src", src), ("dst", dst)):
        part = {"aspectMask": "0x1", "mipLevel": mip, "baseArrayLayer": 0, "layerCount": 1}
        region |= {f"{name}Subresource": part, f"{name}Offset": {"x": x, "y": 0, "z": 0}}
        info |= {f"{name}Image": image, f"{name}ImageLayout": layout(its_layout)}
    s.cmd("CopyImage", pRegions=[region], **info)


@pytest.mark.parametrize(
    ("between", "x", "expected"),
    [
        (masks("HOST", "HOST_WRITE", "COPY", "TRANSFER_READ"), 8, 0),
        (masks("HOST", "HOST_WRITE", "COPY", "TRANSFER_READ"), 7, 1),
        (masks("COPY", "TRANSFER_WRITE", "FRAGMENT_SHADER", "SHADER_READ"), 8, 0),
        (masks("COPY", "TRANSFER_WRITE", "COPY", "TRANSFER_WRITE"), 7, 0),
    ],
)
def test_uploads_to_an_atlas_across_a_barrier(s, between, x, expected):
    atlas, staging = s.image("atlas"), s.buffer("staging")
    s.transition(atlas, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(staging, atlas, (0, 0, 0, 8))
    s.barrier(between)
    s.upload(staging, atlas, (256, 0, x, 8))
    s.submit()
    assert status(s) == expected


def test_the_second_upload_to_an_atlas_needs_a_barrier_of_its_own(s):
    atlas, staging = s.image("atlas"), s.buffer("staging")
    s.transition(atlas, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.upload(staging, atlas, (0, 0, 0, 8))
    s.barrier()
    s.upload(staging, atlas, (256, 0, 8, 8))
    s.clear(atlas)
    s.submit()
    assert faults(imported(s.text)) == {("WAW", "atlas")}


def test_a_repair_follows_the_last_upload_to_an_atlas(s):
    atlas, staging = s.image("atlas"), s.buffer("staging")
    s.transition(atlas, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    for x in (0, 4, 8):
        s.barrier(masks("HOST", "HOST_WRITE", "COPY", "TRANSFER_READ"))
        s.upload(staging, atlas, (0, 0, x, 4))
    s.clear(atlas)
    s.submit()
    path = imported(s.text)
    assert faults(path) == {("WAW", "atlas")}
    assert [step.op for step in fix(path).path.steps[-4:]] == ["copy", "barrier", "clear_image", "submit"]


def test_a_copy_within_one_subresource_is_clean(s):
    image = s.image("image")
    s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.clear(image)
    s.transition(image, "TRANSFER_DST_OPTIMAL", "GENERAL")
    copy_within(s, image, ("GENERAL", 0, 0), ("GENERAL", 0, 8))
    s.submit()
    assert status(s) == 0


@pytest.mark.parametrize(
    ("flags", "expected"), [("0x1", 0), ("VK_QUERY_RESULT_64_BIT|VK_QUERY_RESULT_WITH_AVAILABILITY_BIT", 1)]
)
def test_query_results_write_their_availability_too(s, flags, expected):
    a = s.buffer("a")
    s.cmd("CopyQueryPoolResults", queryCount=1, dstBuffer=a, dstOffset=0, stride=0, flags=flags)
    s.cmd("UpdateBuffer", dstBuffer=a, dstOffset=8, dataSize=4)
    s.submit()
    assert status(s) == expected


@pytest.mark.parametrize(("captured_with", "expected"), [("1.0.5", 0), ("0.9.18-unknown", 0), ("1.0.12", 4)])
def test_an_older_converter_may_have_dropped_calls(s, captured_with, expected):
    data = json.dumps({"tool": "capture", "gfxrecon-version": captured_with})
    s.records.insert(1, {"index": 0, "annotation": {"type": "kJson", "label": "operation", "data": data}})
    path = around(s, s.barrier)
    assert (status(path), keeps_its_barriers(path)) == (expected, expected == 4)
    assert tells(path, "1.0.5, and the capture of 1.0.12") == (expected == 4)
