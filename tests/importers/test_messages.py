"""The texts here follow the layer's wordings, for made-up programs."""

import textwrap
from itertools import product

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.importers import detect
from barrierlab.importers.messages import read_log
from barrierlab.importers.messages.parse import Special
from barrierlab.importers.standins import STAND_IN_SHAPES, StageAccess
from barrierlab.path.presets import library
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from barrierlab.spec.tables import Access, Stage
from tests.support import CASES, case

S, A = "VK_PIPELINE_STAGE_2_", "VK_ACCESS_2_"
TRANSITION, ACQUIRE, PRESENT = map(str, (Special.TRANSITION, Special.ACQUIRE, Special.PRESENT))
OUTPUT = "COLOR_ATTACHMENT_OUTPUT/COLOR_ATTACHMENT_"
DEPTH_STORE = "LATE_FRAGMENT_TESTS/DEPTH_STENCIL_ATTACHMENT_WRITE"

OLD_RECORD = (
    "Validation Error: [ SYNC-HAZARD-READ-AFTER-WRITE ] Object 0: handle = 0x51, name = sparks, type = "
    "VK_OBJECT_TYPE_BUFFER; | MessageID = 0xe4d96472 | vkCmdDraw():  Hazard READ_AFTER_WRITE for vertex "
    "VkBuffer "
    "0x51[sparks] in VkCommandBuffer 0x7f01[]. Access info (usage: "
    "SYNC_VERTEX_ATTRIBUTE_INPUT_VERTEX_ATTRIBUTE_READ, "
    "prior_usage: SYNC_COMPUTE_SHADER_SHADER_STORAGE_WRITE, write_barriers: 0, command: vkCmdDispatch, "
    "seq_no: 4, "
    "reset_no: 2)."
)
PROSE = (
    "Validation Error: [ SYNC-HAZARD-READ-AFTER-WRITE ] | MessageID = 0xe4d96472\n"
    "vkCmdCopyBuffer(): READ_AFTER_WRITE hazard detected. vkCmdCopyBuffer reads VkBuffer 0x9[counts], "
    "which was "
    "previously written by vkCmdFillBuffer. \n"
    f"No sufficient synchronization is present to ensure that a read ({A}TRANSFER_READ_BIT) at "
    f"{S}COPY_BIT does "
    f"not conflict with a prior write ({A}TRANSFER_WRITE_BIT) at {S}CLEAR_BIT.\n"
    "Objects: 2\n    [0] VkCommandBuffer 0x7f01\n    [1] VkBuffer 0x9[counts]"
)
# The text, and the kind and two accesses that it tells of.
FORMS = {
    "old, record time": (
        OLD_RECORD,
        (Kind.RAW, "COMPUTE_SHADER/SHADER_STORAGE_WRITE", "VERTEX_ATTRIBUTE_INPUT/VERTEX_ATTRIBUTE_READ"),
    ),
    "old, underscores": (
        "[SYNC-HAZARD-WRITE_AFTER_WRITE] vkCmdPipelineBarrier: Hazard WRITE_AFTER_WRITE for image "
        "barrier 0 VkImage "
        "0x33[]. Access info (usage: SYNC_IMAGE_LAYOUT_TRANSITION, prior_usage: "
        "SYNC_TRANSFER_TRANSFER_WRITE, "
        "write_barriers: 0, command: vkCmdCopyBufferToImage, seq_no: 2, reset_no: 1).",
        (Kind.WAW, "COPY/TRANSFER_WRITE", TRANSITION),
    ),
    "old, a sampled image and a clear": (
        "vkCmdDraw: Hazard READ_AFTER_WRITE for VkImageView 0x6[], in VkCommandBuffer 0x12[], type: "
        "VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, binding #2, index 0. Access info (usage: "
        "SYNC_FRAGMENT_SHADER_SHADER_STORAGE_READ, prior_usage: SYNC_COPY_TRANSFER_WRITE, write_barriers: 0, "
        "command: vkCmdClearColorImage, seq_no: 1, reset_no: 1).",
        (Kind.RAW, "CLEAR/TRANSFER_WRITE", "FRAGMENT_SHADER/SHADER_SAMPLED_READ"),
    ),
    "old, submit time": (
        "[ SYNC-HAZARD-WRITE-AFTER-READ ] vkQueueSubmit(): Hazard WRITE_AFTER_READ for entry 0, "
        "VkCommandBuffer 0x12[], "
        "Submitted access info (submitted_usage: SYNC_CLEAR_TRANSFER_WRITE, command: vkCmdUpdateBuffer, "
        "seq_no: 1). "
        "Access info (prior_usage: SYNC_VERTEX_SHADER_UNIFORM_READ, read_barriers: "
        "VkPipelineStageFlags2(0), queue: "
        "VkQueue 0x8[], submit: 6, batch: 0, batch_tag: 40, command: vkCmdDrawIndexed, seq_no: 9).",
        (Kind.WAR, "VERTEX_SHADER/UNIFORM_READ", "CLEAR/TRANSFER_WRITE"),
    ),
    "old, recorded": (
        "vkCmdExecuteCommands: Hazard READ_AFTER_WRITE for entry 1, VkCommandBuffer 0x12[], Recorded "
        "access info "
        "(recorded_usage: SYNC_FRAGMENT_SHADER_SHADER_SAMPLED_READ, command: vkCmdDraw, seq_no: 1). "
        "Access info "
        "(prior_usage: SYNC_IMAGE_LAYOUT_TRANSITION, write_barriers: 0, command: vkCmdEndRenderPass, "
        "seq_no: 3).",
        (Kind.RAW, TRANSITION, "FRAGMENT_SHADER/SHADER_SAMPLED_READ"),
    ),
    "old, acquire": (
        "vkQueueSubmit(): Hazard WRITE_AFTER_READ for entry 0, VkCommandBuffer 0x12[], Submitted access info "
        "(submitted_usage: SYNC_IMAGE_LAYOUT_TRANSITION, command: vkCmdBeginRenderPass, seq_no: 1). "
        "Access info "
        "(prior_usage: SYNC_PRESENT_ENGINE_SYNCVAL_PRESENT_ACQUIRE_READ_SYNCVAL, read_barriers: "
        f"{S}COLOR_ATTACHMENT_OUTPUT_BIT, , batch_tag: 7, vkAcquireNextImageKHR aquire_tag:7).",
        (Kind.WAR, ACQUIRE, TRANSITION),
    ),
    "old, present": (
        "vkQueuePresentKHR(): Hazard PRESENT_AFTER_WRITE for present pSwapchains[0] , swapchain "
        "VkSwapchainKHR 0x2[], "
        "image index 1 VkImage 0x4[], Access info (prior_usage: SYNC_IMAGE_LAYOUT_TRANSITION, "
        "write_barriers: 0, "
        "command: vkCmdPipelineBarrier2, seq_no: 5).",
        (Kind.RAW, TRANSITION, PRESENT),
    ),
    "old, only the id has the kind": (
        "[ SYNC-HAZARD-READ-AFTER-WRITE ] vkCmdBeginRendering(): pRenderingInfo->pColorAttachments[0] "
        "(VkImageView 0x6[]), with loadOp VK_ATTACHMENT_LOAD_OP_LOAD. Access info (usage: "
        "SYNC_COLOR_ATTACHMENT_OUTPUT_COLOR_ATTACHMENT_READ, prior_usage: SYNC_COPY_TRANSFER_WRITE, "
        "write_barriers: SYNC_FRAGMENT_SHADER_SHADER_SAMPLED_READ, command: vkCmdCopyImage).",
        (Kind.RAW, "COPY/TRANSFER_WRITE", OUTPUT + "READ"),
    ),
    "old, load op": (
        "vkCmdBeginRenderPass: Hazard WRITE_AFTER_WRITE vs. layout transition in subpass 0 for "
        "attachment 2 aspect "
        "depth during load with loadOp VK_ATTACHMENT_LOAD_OP_CLEAR.",
        (Kind.WAW, TRANSITION, "EARLY_FRAGMENT_TESTS/DEPTH_STENCIL_ATTACHMENT_WRITE"),
    ),
    "old, final layout": (
        "vkCmdEndRenderPass: Hazard WRITE_AFTER_WRITE vs. store/resolve operations in subpass 0 for "
        "attachment 0 final "
        "image layout transition (old_layout: VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, new_layout: "
        "VK_IMAGE_LAYOUT_GENERAL).",
        (Kind.WAW, OUTPUT + "WRITE", TRANSITION),
    ),
    "old, two queues": (
        "vkQueueSubmit2(): Hazard WRITE_RACING_READ for entry 0, VkCommandBuffer 0x12[], Submitted "
        "access info "
        "(submitted_usage: SYNC_COPY_TRANSFER_WRITE, command: vkCmdCopyBuffer). Access info (prior_usage: "
        "SYNC_INDEX_INPUT_INDEX_READ, read_barriers: 0, queue: VkQueue 0x8[], command: vkCmdDrawIndexed).",
        (Kind.WAR, "INDEX_INPUT/INDEX_READ", "COPY/TRANSFER_WRITE"),
    ),
    "prose, no synchronization": (PROSE, (Kind.RAW, "CLEAR/TRANSFER_WRITE", "COPY/TRANSFER_READ")),
    "prose, the same type": (
        "vkCmdDispatch(): WRITE_AFTER_WRITE hazard detected. vkCmdDispatch writes to VkBuffer 0x9, which "
        "was previously "
        "written by another vkCmdDispatch command. \nNo sufficient synchronization is present to ensure "
        "that a write "
        f"({A}SHADER_STORAGE_WRITE_BIT) at {S}COMPUTE_SHADER_BIT does not conflict with a prior write of "
        "the same type "
        "at the same stage.",
        (Kind.WAW, "COMPUTE_SHADER/SHADER_STORAGE_WRITE", "COMPUTE_SHADER/SHADER_STORAGE_WRITE"),
    ),
    "prose, allows": (
        "vkCmdBeginRendering(): READ_AFTER_WRITE hazard detected. vkCmdBeginRendering reads "
        "pRenderingInfo.pColorAttachments[1] (VkImageView 0x6, loadOp VK_ATTACHMENT_LOAD_OP_LOAD), which "
        "was previously "
        "written during an image layout transition initiated by vkCmdPipelineBarrier2. \nThe current "
        "synchronization "
        f"allows {A}COLOR_ATTACHMENT_WRITE_BIT accesses at {S}COLOR_ATTACHMENT_OUTPUT_BIT, but to prevent "
        "this hazard, "
        f"it must allow {A}COLOR_ATTACHMENT_READ_BIT accesses at {S}COLOR_ATTACHMENT_OUTPUT_BIT.",
        (Kind.RAW, TRANSITION, OUTPUT + "READ"),
    ),
    "prose, these accesses": (
        "vkCmdDraw(): READ_AFTER_WRITE hazard detected. vkCmdDraw reads VkBuffer 0x9, which was "
        "previously written by "
        "vkCmdCopyBuffer. \nThe buffer is referenced by descriptor binding 3 "
        "(VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER).\nThe "
        f"current synchronization allows {A}UNIFORM_READ_BIT accesses at {S}FRAGMENT_SHADER_BIT, but to "
        "prevent this "
        f"hazard, it must allow these accesses at {S}VERTEX_SHADER_BIT.",
        (Kind.RAW, "COPY/TRANSFER_WRITE", "VERTEX_SHADER/UNIFORM_READ"),
    ),
    "prose, defines": (
        "vkCmdBlitImage(): WRITE_AFTER_READ hazard detected. vkCmdBlitImage writes to VkImage 0x5, which "
        "was previously "
        "read by vkCmdCopyImageToBuffer. \nThe current synchronization defines the destination stage "
        "mask as "
        f"{S}COPY_BIT, but to prevent this hazard, it must include {S}BLIT_BIT.",
        (Kind.WAR, "COPY/TRANSFER_READ", "BLIT/TRANSFER_WRITE"),
    ),
    "prose, a pass's transition": (
        "vkCmdBeginRenderPass(): WRITE_AFTER_WRITE hazard detected. vkCmdBeginRenderPass performs image "
        "layout "
        "transition in subpass 0 of VkRenderPass 0x7 on attachment 1 (VkImageView 0x6, VkImage 0x4, "
        "oldLayout "
        "VK_IMAGE_LAYOUT_UNDEFINED, newLayout VK_IMAGE_LAYOUT_DEPTH_STENCIL_ATTACHMENT_OPTIMAL), which "
        "was previously "
        "written at the end of subpass 0 (vkCmdEndRenderPass) by the attachment storeOp.\nThe current "
        "synchronization "
        f"allows {A}SHADER_READ_BIT accesses at {S}FRAGMENT_SHADER_BIT, but layout transition does not "
        "synchronize with "
        "these accesses.",
        (Kind.WAW, DEPTH_STORE, TRANSITION),
    ),
    "extra properties": (
        "vkCmdDispatch(): READ_AFTER_WRITE hazard detected. vkCmdDispatch reads VkImageView 0x6, which "
        "was previously "
        "written by vkCmdDraw. \n[Extra properties]\nmessage_type = ImageDescriptorError\nhazard_type = "
        "READ_AFTER_WRITE\n"
        f"access = {S}COMPUTE_SHADER_BIT({A}SHADER_SAMPLED_READ_BIT)\n"
        f"prior_access = {S}FRAGMENT_SHADER_BIT({A}SHADER_STORAGE_WRITE_BIT)\n"
        "write_barriers = 0\ncommand = vkCmdDispatch\nprior_command = vkCmdDraw",
        (Kind.RAW, "FRAGMENT_SHADER/SHADER_STORAGE_WRITE", "COMPUTE_SHADER/SHADER_SAMPLED_READ"),
    ),
}


def told(hazard):
    return hazard.kind, str(hazard.said.first.what), str(hazard.said.second.what)


def access_of(side):
    if side.is_transition:
        return TRANSITION
    return f"{side.stage.name}/{side.access.name}" if side.stage else "presentation"


def assert_raises_again(hazard, checker):
    """By analysis and under the layer, and by neither once it is repaired."""
    path = parse(dumps(hazard.path))
    kind, *sides = told(hazard)
    if sides[1] == PRESENT:
        sides[0] = TRANSITION  # whatever else writes the image, its last write before a present is this
    elif sides[0] == ACQUIRE:
        sides[1] = TRANSITION  # and so is its first
    faults = analyze(path).faults_as_stated
    assert all(finding.certain for finding in faults) or any(step.assumed for step in path.steps)
    assert all(finding.kind.is_hazard for finding in faults), faults
    expected = tuple("presentation" if side in (ACQUIRE, PRESENT) else side for side in sides)
    assert (kind, *expected) in {(f.kind, access_of(f.earlier), access_of(f.later)) for f in faults}
    assert hazard.repair
    assert not analyze(hazard.repaired).faults_as_stated
    if any(step.op == "command" for step in path.steps):  # it is analyzed, and not run
        return
    messages = checker.validate(path, 8).messages
    assert all(message.hazard for message in messages), messages
    assert (kind, *sides) in {told(found) for message in messages for found in read_log(message.text)}
    assert not checker.validate(hazard.repaired, 8).messages


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_a_path_with_the_same_hazard(name, checker):
    text, expected = FORMS[name]
    assert detect.of_text(text) == detect.Content.MESSAGES
    (hazard,) = read_log(text)
    assert told(hazard) == expected
    assert_raises_again(hazard, checker)


def hard_wrapped(text):
    return "\n".join(line[at : at + 37] for line in text.split("\n") for at in range(0, len(line), 37))


def prefixed(prefix):
    return lambda text: "".join(
        f"{prefix}{line}\r\n" for line in textwrap.wrap(text, 70, break_on_hyphens=False)
    )


@pytest.mark.parametrize(
    "spoil",
    [
        hard_wrapped,
        prefixed("[12:03:44.120] [render] [error] "),
        prefixed("2025-03-02T10:11:12.5Z ERROR "),
        prefixed("03-02 10:11:12.500  4021  4055 E VALIDATION: "),
        prefixed("E/vulkan( 4021): "),
        prefixed("> "),
        prefixed("\x1b[0m\x1b[1;31m"),
        prefixed("LogVulkanRHI: Error: "),
        prefixed("renderer.cpp:88 | "),
        lambda text: f"loading level 3\n```\n{text}\n```\nfps: 60",
    ],
)
def test_logs_as_engines_write_them(spoil):
    for text, expected in FORMS.values():
        assert [told(hazard) for hazard in read_log(spoil(text))] == [expected]


def test_a_log_gives_each_distinct_hazard_once():
    frames = (
        f"frame {n}\n{OLD_RECORD.replace('0x7f01', hex(n))}\nValidation Error: [ VUID-vkCmdDraw-None-1 ] "
        f"no\n{PROSE}\n"
        for n in range(300)
    )
    hazards = read_log("".join(frames) + PROSE.replace("counts", "totals"))
    assert [(h.said.resource, h.count, h.line) for h in hazards] == [
        ("sparks", 300, 2),
        ("counts", 300, 5),
        ("totals", 1, 2702),
    ]
    assert hazards[0].text == OLD_RECORD.replace("0x7f01", "0x0")
    assert list(hazards[0].path.buffers) == ["sparks"]


def test_a_log_on_one_line_keeps_its_names_apart():
    log = " ".join(PROSE.replace("counts", name).replace("\n", " ") for name in ("draw counts", "totals"))
    assert [hazard.said.resource for hazard in read_log(log)] == ["draw counts", "totals"]


@pytest.mark.parametrize(
    ("earlier", "later", "queues"),
    [
        ("EndRenderPass", "BeginRenderPass", 0),
        ("EndRenderPass", "PipelineBarrier", 0),
        ("PipelineBarrier", "BeginRenderPass", 1),
        ("PipelineBarrier", "PipelineBarrier", 1),
    ],
)
def test_two_transitions_are_put_on_two_queues_only_where_one_would_be_safe(earlier, later, queues):
    usage = "usage: SYNC_IMAGE_LAYOUT_TRANSITION"
    (hazard,) = read_log(
        f"vkCmd{later}: Hazard WRITE_AFTER_WRITE for it. ({usage}, prior_{usage}, command: vkCmd{earlier})"
    )
    assert len(hazard.path.queues) == queues
    assert Kind.WAW in {finding.kind for finding in analyze(hazard.path).faults}
    assert hazard.path.left_out


def test_the_properties_alone_are_enough():
    text, expected = FORMS["extra properties"]
    assert told(read_log(text.partition("ImageDescriptorError")[2])[0]) == expected


def test_an_access_that_the_message_does_not_name_is_marked_as_assumed():
    (hazard,) = read_log(FORMS["prose, these accesses"][0].replace("by vkCmdCopyBuffer", "by vkCmdDraw"))
    assert any(step.assumed for step in hazard.path.steps)
    assert "does not say which access vkCmdDraw made" in hazard.path.left_out[0]


RAY = OLD_RECORD.replace("COMPUTE_SHADER_SHADER", "RAY_TRACING_SHADER_SHADER")
NEWER = OLD_RECORD.replace("COMPUTE_SHADER_SHADER", "NEWER_SHADER_SHADER")


def test_a_message_about_an_extensions_stage_has_a_generic_step(checker):
    (hazard,) = read_log(RAY)
    stages = {access.stage for step in hazard.path.steps if step.op == "command" for access in step.accesses}
    assert stages == {Stage.RAY_TRACING_SHADER_KHR}
    assert_raises_again(hazard, checker)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("\n\n" + OLD_RECORD.partition("prior_usage")[0], "paste:3: The message is cut off"),
        (OLD_RECORD.partition("STORAGE_WRITE")[0], "paste:1: The message is cut off"),
        (PROSE.partition("which was")[0], "paste:2: The message is cut off"),
        ("Validation Error: [ SYNC-HAZARD-WRITE-AFTER-WRITE ]", "paste:1: The message is cut off"),
        (NEWER, "no command that makes the access NEWER_SHADER"),
        ("all is well", "paste:1: no syncval message is here"),
    ],
    ids=range(6),
)
def test_a_message_that_cannot_be_read_says_why(text, said):
    with pytest.raises(BadInput) as caught:
        read_log(text)
    assert said in str(caught.value)


def test_one_unreadable_message_does_not_spoil_a_log():
    newer, plain, cut = read_log(f"{NEWER}\n{PROSE}\n{OLD_RECORD[:260]}")
    assert (newer.path, cut.path) == (None, None)
    assert "NEWER_SHADER" in newer.problem and "cut off" in cut.problem
    assert plain.path and plain.problem is None


def test_every_pair_of_accesses_has_a_path_with_its_hazard():
    usages = [stage_access for stage_access in STAND_IN_SHAPES if stage_access.stage != Stage.HOST]
    # A depth test in the late stage has no stand-in of its own, and syncval never reports one.
    usages.remove(StageAccess(Stage.LATE_FRAGMENT_TESTS, Access.DEPTH_STENCIL_ATTACHMENT_READ))
    usages.remove(StageAccess(Stage.RESOLVE, Access.TRANSFER_READ))  # few commands suit a multisampled image
    missed = []
    for first, second in product(usages, repeat=2):
        if (first.writes or second.writes) and set(STAND_IN_SHAPES[first]) & set(STAND_IN_SHAPES[second]):
            name = "_AFTER_".join(
                "WRITE" if stage_access.writes else "READ" for stage_access in (second, first)
            )
            usage, prior = (
                f"SYNC_{stage_access.stage.name}_{stage_access.access.name}"
                for stage_access in (second, first)
            )
            (hazard,) = read_log(f"Hazard {name} for it. Access info (usage: {usage}, prior_usage: {prior})")
            faults = analyze(hazard.path, waste=False).faults
            if hazard.kind not in {f.kind for f in faults} or not all(f.kind.is_hazard for f in faults):
                missed.append((str(first), str(second), [f.text for f in faults]))
    assert not missed


def test_each_message_of_the_hazardous_presets_imports(checker):
    paths = [*(preset.path for preset in library()), *map(case, CASES)]
    hazardous = [
        p for p in paths if p.expect and p.expect.verdict in ("RAW", "WAR", "WAW") and not p.expect.syncval
    ]
    distinct = {}
    for path in hazardous:
        for message in checker.validate(path, 6).messages:
            if message.hazard:
                (hazard,) = read_log(message.text)
                (from_prose,) = read_log(message.text.partition("[Extra properties]")[0])
                assert hazard.kind == from_prose.kind == message.hazard
                guessed = from_prose.said.first.guessed or from_prose.said.second.guessed
                assert guessed or told(from_prose) == told(hazard), message.text
                distinct.setdefault(
                    (*told(hazard), hazard.said.first.command, hazard.said.second.command), hazard
                )
    assert len(distinct) > 10
    for hazard in distinct.values():
        assert_raises_again(hazard, checker)


@pytest.mark.parametrize(("resource", "is_marked"), [("VkBuffer", True), ("VkImage", False)])
def test_a_buffer_that_a_transition_wrote_is_not_silently_an_image(resource, is_marked):
    (hazard,) = read_log(
        "Validation Error: [ SYNC-HAZARD-READ-AFTER-WRITE ] vkCmdDispatch(): READ_AFTER_WRITE hazard "
        f"detected. vkCmdDispatch reads {resource} 0x2f, which was previously written during an image layout "
        "transition initiated by vkCmdPipelineBarrier2."
    )
    assert any("share memory" in sentence for sentence in hazard.path.left_out) == is_marked
