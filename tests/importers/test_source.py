# ruff: noqa: E501
import itertools

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.importers import detect, limits
from barrierlab.importers.source import read_barriers
from barrierlab.path.describe import entry_text
from barrierlab.path.reader import parse
from barrierlab.path.steps import Barrier
from barrierlab.path.writer import dumps
from tests.support import path_of, preset

UPLOAD = (
    "albedo: ALL_TRANSFER/TRANSFER_WRITE > FRAGMENT_SHADER/SHADER_READ, "
    "TRANSFER_DST_OPTIMAL > SHADER_READ_ONLY_OPTIMAL"
)

FIELD_BY_FIELD = """
VkImageMemoryBarrier b{};  // the upload is done; don't “optimise” this
b.sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER;
b.oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
b.newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
b.srcQueueFamilyIndex = b.dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED;
b.image = albedo;
b.subresourceRange.aspectMask = VK_IMAGE_ASPECT_COLOR_BIT;
b.subresourceRange.levelCount = 1;
b.subresourceRange.layerCount = 1;
b.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
/* b.srcAccessMask = 0; */
b.dstAccessMask = VK_ACCESS_SHADER_READ_BIT;
VkPipelineStageFlags from = VK_PIPELINE_STAGE_TRANSFER_BIT;
vkCmdPipelineBarrier(cmd, from, VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT,
    0, 0, nullptr, 0, nullptr, 1, &b);
"""
DESIGNATED = """
const VkImageMemoryBarrier2KHR ready = {
    .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2_KHR,
    .srcStageMask = VK_PIPELINE_STAGE_2_TRANSFER_BIT_KHR,
    .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT_KHR,
    .dstStageMask = VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT_KHR,
    .dstAccessMask = VK_ACCESS_2_SHADER_READ_BIT_KHR,
    .oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
    .newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
    .image = albedo,
    .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, VK_REMAINING_MIP_LEVELS, 0, 1},
};
VkDependencyInfo info = {.imageMemoryBarrierCount = 1, .pImageMemoryBarriers = &ready};
vkCmdPipelineBarrier2KHR(cmd, &info);
"""
UPLOADS = {
    "field by field": ("C", FIELD_BY_FIELD),
    "designated": ("C", DESIGNATED),
    "field lines only": (
        "C",
        """.srcStageMask = VK_PIPELINE_STAGE_2_ALL_TRANSFER_BIT,
           .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT
           ...
           .dstStageMask = VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT,
           .dstAccessMask = VK_ACCESS_2_SHADER_READ_BIT,
           .oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL,
           .newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
           .image = albedo };""",
    ),
    "positional": (
        "C",
        """VkImageMemoryBarrier b = { VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
           VK_ACCESS_SHADER_READ_BIT, VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL, VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL,
           ~0u, ~0u, albedo, { VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1 } };
           table->CmdPipelineBarrier(cb, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT,
               0, 0, 0, 0, 0, 1, &b);""",
    ),
    "compound literal": (
        "C",
        """vkCmdPipelineBarrier2(cmd, &(VkDependencyInfo){ .imageMemoryBarrierCount = 1,
           .pImageMemoryBarriers = &(VkImageMemoryBarrier2){ .srcStageMask = 0x1000, .srcAccessMask = 4096ull,
               .dstStageMask = (VkPipelineStageFlags2)128, .dstAccessMask = 0x20U,
               .oldLayout = 7, .newLayout = 5, .image = albedo } });""",
    ),
    "in a function": (
        "C",
        """void Texture::finish(VkCommandBuffer cmd) const {
             VkImageMemoryBarrier2 b = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2};
             b.srcStageMask = VK_PIPELINE_STAGE_2_TRANSFER_BIT; b.srcAccessMask |= VK_ACCESS_2_TRANSFER_WRITE_BIT;
             b.dstStageMask = VK_PIPELINE_STAGE_2_FRAGMENT_SHADER_BIT; b.dstAccessMask = VK_ACCESS_2_SHADER_READ_BIT;
             b.oldLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL;
             b.newLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL;
             b.image = this->albedo;
             VkDependencyInfo d{};
             d.imageMemoryBarrierCount = 1;
             d.pImageMemoryBarriers = &b;
             vkCmdPipelineBarrier2(cmd, &d);""",
    ),
    "hpp setters": (
        "Vulkan-Hpp",
        """auto b = vk::ImageMemoryBarrier2{}
             .setSrcStageMask(vk::PipelineStageFlagBits2::eAllTransfer)
             .setSrcAccessMask(vk::AccessFlagBits2::eTransferWrite)
             .setDstStageMask(vk::PipelineStageFlagBits2::eFragmentShader)
             .setDstAccessMask(vk::AccessFlagBits2::eShaderRead)
             .setOldLayout(vk::ImageLayout::eTransferDstOptimal)
             .setNewLayout(vk::ImageLayout::eShaderReadOnlyOptimal)
             .setImage(*albedo)
             .setSubresourceRange({vk::ImageAspectFlagBits::eColor, 0, vk::RemainingMipLevels, 0, 1});
           cmd.pipelineBarrier2(vk::DependencyInfo{}.setImageMemoryBarriers(b));""",
    ),
    "hpp constructor": (
        "Vulkan-Hpp",
        """vk::ImageSubresourceRange range(vk::ImageAspectFlagBits::eColor, 0, 1, 0, 1);
           vk::ImageMemoryBarrier b(vk::AccessFlagBits::eTransferWrite, vk::AccessFlagBits::eShaderRead,
               vk::ImageLayout::eTransferDstOptimal, vk::ImageLayout::eShaderReadOnlyOptimal,
               VK_QUEUE_FAMILY_IGNORED, VK_QUEUE_FAMILY_IGNORED, albedo.get(), range);
           cmd->pipelineBarrier(vk::PipelineStageFlagBits::eTransfer, vk::PipelineStageFlagBits::eFragmentShader,
               vk::DependencyFlags(), {}, nullptr, b);""",
    ),
    "hpp assignments": (
        "Vulkan-Hpp",
        """using Stage = vk::PipelineStageFlagBits2;
           vk::ImageMemoryBarrier2 b;
           b.srcStageMask = Stage::eTransfer;
           b.setSrcAccessMask(vk::AccessFlagBits2::eTransferWrite).setImage(albedo);
           b.dstStageMask = {Stage::eFragmentShader};
           b.dstAccessMask = vk::AccessFlags2{} | vk::AccessFlagBits2::eShaderRead;
           b.oldLayout = vk::ImageLayout::eTransferDstOptimal;
           b.newLayout = vk::ImageLayout::eShaderReadOnlyOptimal;
           vk::DependencyInfo info({}, {}, {}, b);
           cmd.pipelineBarrier2(info);""",
    ),
    "ash builder": (
        "ash",
        """let barriers = [vk::ImageMemoryBarrier::builder()
               .src_access_mask(vk::AccessFlags::TRANSFER_WRITE)
               .dst_access_mask(vk::AccessFlags::SHADER_READ | vk::AccessFlags::empty())
               .old_layout(vk::ImageLayout::TRANSFER_DST_OPTIMAL)
               .new_layout(vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL)
               .image(self.albedo)
               .build()];
           unsafe {
               device.cmd_pipeline_barrier(cb, vk::PipelineStageFlags::TRANSFER,
                   vk::PipelineStageFlags::FRAGMENT_SHADER, vk::DependencyFlags::empty(), &[], &[], &barriers,);
           }""",
    ),
    "ash literal": (
        "ash",
        """let old_layout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;
           let mut b: vk::ImageMemoryBarrier2<'_> = vk::ImageMemoryBarrier2 {
               src_stage_mask: vk::PipelineStageFlags2::ALL_TRANSFER,
               src_access_mask: vk::AccessFlags2::TRANSFER_WRITE,
               dst_stage_mask: vk::PipelineStageFlags2::FRAGMENT_SHADER,
               dst_access_mask: vk::AccessFlags2::SHADER_READ,
               old_layout,
               new_layout: vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
               image: albedo,
               ..Default::default()
           };
           let info = vk::DependencyInfo::default().image_memory_barriers(std::slice::from_ref(&b));
           device.cmd_pipeline_barrier2(cb, &info);""",
    ),
    "api_dump": (
        "api_dump",
        """Thread 0, Frame 3:
vkCmdPipelineBarrier(commandBuffer, srcStageMask, dstStageMask, dependencyFlags, ...) returns void:
    commandBuffer:                  VkCommandBuffer = 0x5602
    srcStageMask:                   VkPipelineStageFlags = 4096 (VK_PIPELINE_STAGE_TRANSFER_BIT)
    dstStageMask:                   VkPipelineStageFlags = 128 (VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT)
    dependencyFlags:                VkDependencyFlags = 0
    memoryBarrierCount:             uint32_t = 0
    pMemoryBarriers:                const VkMemoryBarrier* = NULL
    imageMemoryBarrierCount:        uint32_t = 1
    pImageMemoryBarriers:           const VkImageMemoryBarrier* = 0x7ffc
        pImageMemoryBarriers[0]:        const VkImageMemoryBarrier = 0x7ffc:
            sType:                          VkStructureType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER (45)
            pNext:                          const void* = NULL
            srcAccessMask:                  VkAccessFlags = 4096 (VK_ACCESS_TRANSFER_WRITE_BIT)
            dstAccessMask:                  VkAccessFlags = 32 (VK_ACCESS_SHADER_READ_BIT)
            oldLayout:                      VkImageLayout = VK_IMAGE_LAYOUT_TRANSFER_DST_OPTIMAL (7)
            newLayout:                      VkImageLayout = VK_IMAGE_LAYOUT_SHADER_READ_ONLY_OPTIMAL (5)
            srcQueueFamilyIndex:            uint32_t = 4294967295
            dstQueueFamilyIndex:            uint32_t = 4294967295
            image:                          VkImage = 0x5603 [albedo]
            subresourceRange:               VkImageSubresourceRange = 0x7ffd:
                aspectMask:                     VkImageAspectFlags = 1 (VK_IMAGE_ASPECT_COLOR_BIT)
                baseMipLevel:                   uint32_t = 0
                levelCount:                     uint32_t = 1
                baseArrayLayer:                 uint32_t = 0
                layerCount:                     uint32_t = 1

Thread 0, Frame 3:
vkCmdCopyBuffer(commandBuffer, srcBuffer, dstBuffer, regionCount, pRegions) returns void:
    size:                           VkDeviceSize = 64
""",
    ),
}
ABRIDGED = ("in a function", "compound literal", "hpp assignments", "ash builder", "ash literal", "api_dump")


def fields(src, src_access, dst, dst_access, more=""):
    masks = {"srcStage": src, "srcAccess": src_access, "dstStage": dst, "dstAccess": dst_access}
    prefix = {"Stage": "VK_PIPELINE_STAGE_2_", "Access": "VK_ACCESS_2_"}
    return "".join(f".{k}Mask = {prefix[k[3:]]}{v}_BIT,\n" for k, v in masks.items() if v) + more


def calls(text, answers=None):
    path = read_barriers(text, answers=answers).into(path_of(""), 0)
    return [
        [entry_text(entry) for entry in step.barriers] for step in path.steps if isinstance(step, Barrier)
    ]


def refusal(text):
    with pytest.raises(BadInput) as caught:
        read_barriers(text)
    return str(caught.value)


@pytest.mark.parametrize("name", UPLOADS)
def test_every_way_of_writing_a_barrier_gives_the_same_one(name):
    language, text = UPLOADS[name]
    assert detect.of_text(text) == detect.Content.BARRIERS
    assert calls(text) == [[UPLOAD]]
    assert read_barriers(text).language == language
    expected = "`vkCmdCopyBuffer` (line 29)" if name == "api_dump" else "sets no subresourceRange"
    notes = read_barriers(text).notes
    assert len(notes) == (name in ABRIDGED) and all(expected in note for note in notes)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace(" ", "\u00a0"),
        lambda text: text.replace("    ", "\t\u200b"),
        lambda text: f"Here’s what I’ve got:\n```cpp\n{text}```\nIs it “right”?",
        lambda text: text.replace("\n", "\n> "),
        lambda text: text.replace("\n", "\n+ "),
        lambda text: text.replace("\n", "\n\n"),
        lambda text: "  }\n});\n" + text + "\nif (done) {",
    ],
)
@pytest.mark.parametrize("text", [FIELD_BY_FIELD, DESIGNATED])
def test_pastes_as_they_come_from_chats_and_diffs(text, spoil):
    assert calls(spoil(text)) == [[UPLOAD]]


def test_an_omitted_field_is_zero():
    assert calls(fields("COPY", "", "COMPUTE_SHADER", "")) == [["global: COPY/NONE > COMPUTE_SHADER/NONE"]]


def test_a_structure_that_is_changed_between_calls_gives_two_barriers():
    again = """b.oldLayout = b.newLayout; b.newLayout = VK_IMAGE_LAYOUT_GENERAL; b.srcAccessMask = 0;
        vkCmdPipelineBarrier(cmd, VK_PIPELINE_STAGE_FRAGMENT_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
        0, 0, nullptr, 0, nullptr, 1, &b);"""
    second = "albedo: FRAGMENT_SHADER/NONE > COMPUTE_SHADER/SHADER_READ, SHADER_READ_ONLY_OPTIMAL > GENERAL"
    assert calls(FIELD_BY_FIELD + again) == [[UPLOAD], [second]]


@pytest.mark.parametrize(
    "text",
    [
        """VkBufferMemoryBarrier2 two[] = {{.srcStageMask = 0x800, .buffer = a, .size = VK_WHOLE_SIZE},
                                          {.srcStageMask = 0x800, .buffer = b, .offset = 256, .size = 64}};
           VkDependencyInfo d = {.bufferMemoryBarrierCount = ARRAY_SIZE(two), .pBufferMemoryBarriers = two};
           vkCmdPipelineBarrier2(cmd, &d);""",
        """VkBufferMemoryBarrier2 two[2] = {};
           two[0].srcStageMask = 0x800; two[0].buffer = a;
           two[1] = two[0]; two[1].buffer = b; two[1].offset = 256; two[1].size = 64;
           VkDependencyInfo d = {.bufferMemoryBarrierCount = 2, .pBufferMemoryBarriers = &two[0]};
           vkCmdPipelineBarrier2(cmd, &d);""",
        """std::vector<VkBufferMemoryBarrier2> two;
           VkBufferMemoryBarrier2 one{}; one.srcStageMask = 0x800; one.buffer = a;
           two.push_back(one);
           one.buffer = b; one.offset = 256; one.size = 64;
           two.push_back(one);
           d.bufferMemoryBarrierCount = uint32_t(two.size()); d.pBufferMemoryBarriers = two.data();
           vkCmdPipelineBarrier2(cmd, &d);""",
        """std::array<vk::BufferMemoryBarrier2, 2> two = {
             vk::BufferMemoryBarrier2{vk::PipelineStageFlagBits2::eComputeShader, {}, {}, {}, 0, 0, a, 0, vk::WholeSize},
             vk::BufferMemoryBarrier2{vk::PipelineStageFlagBits2::eComputeShader, {}, {}, {}, 0, 0, b, 256, 64}};""",
    ],
)
def test_arrays_of_barriers(text):
    rest = "COMPUTE_SHADER/NONE > NONE/NONE"
    assert calls(text) == [[f"a: {rest}", f"b[256..320]: {rest}"]]


def test_a_legacy_call_without_structures_still_orders():
    text = """vkCmdPipelineBarrier(cmd, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_VERTEX_INPUT_BIT,
              VK_DEPENDENCY_BY_REGION_BIT, 0, NULL, 0, NULL, 0, NULL);"""
    assert calls(text) == [["global: ALL_TRANSFER/NONE > VERTEX_INPUT/NONE"]]
    (step,) = read_barriers(text).steps
    assert (step.api, step.by_region) == ("legacy", True)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (fields("COMPUT_SHADER", "", "", ""), "Did you mean COMPUTE_SHADER?"),
        (".srcStageMask = VK_ACCESS_2_SHADER_READ_BIT", "SHADER_READ is an access, and no stage"),
        (FIELD_BY_FIELD[:-30], "paste:15: the call that starts here is cut off"),
        (DESIGNATED.partition("    .dstStageMask")[0], "paste:2: the barrier that starts here is cut off"),
        (".srcStageMask = VK_PIPELINE_STAGE_2_COPY_BIT |", "paste:1: the value is cut off"),
        ("vkCmdPipelineBarrier2(cmd, &mine);", "Line 1: the call's barriers are in `mine`"),
        ("vkCmdPipelineBarrier(cmd, 1, 2);", "has 10 arguments, but this call has 3"),
        ("int main() { return 0; }", "paste:1: no barrier, subpass dependency or submit is here"),
        ("vkCmdSetEvent2(cmd, event, &info);", "`vkCmdSetEvent2` (line 1)"),
        ("var b = new MemoryBarrier2 { SrcStageMask = PipelineStageFlags2.CopyBit };", "looks like C#"),
        ("VkMemoryBarrier.Buffer b = VkMemoryBarrier.calloc(1, stack);", "looks like Java"),
        ("b = VkMemoryBarrier(srcAccessMask=0)", "looks like Python"),
        ("b := vk.MemoryBarrier2{srcStageMask = {.COPY}}", "looks like Go or Odin"),
        ("VkMemoryBarrier2 a{.srcStageMask = 1};" + "a.x = a; a.y = a;" * 40, "too many structures"),
        ("".join(f"if (a{n}) stage = 1;" for n in range(501)), "the limit is 500 branches"),
        ("(" * 100, "nested more than"),
        ("x" * (limits.SOURCE_BYTES + 1), "larger than the limit"),
        (".srcStageMask = 1,\n" * (limits.SOURCE_BARRIERS + 1), "the limit is 1,000 barriers"),
    ],
    ids=lambda value: value[:30],
)
def test_what_cannot_be_read_is_named(text, said):
    assert said in refusal(text)


def test_what_the_lab_lacks_is_told_and_kept_in_the_path():
    text = """.srcStageMask = VK_PIPELINE_STAGE_2_RAY_TRACING_SHADER_BIT_KHR,
        .srcAccessMask = VK_ACCESS_2_SHADER_WRITE_BIT | VK_ACCESS_2_ACCELERATION_STRUCTURE_READ_BIT_KHR,
        .image = pyramid, .subresourceRange = {.baseMipLevel = i - 1, .levelCount = 1},
        .srcQueueFamilyIndex = 0, .dstQueueFamilyIndex = 2"""
    assert calls(text) == [
        ["pyramid: RAY_TRACING_SHADER_KHR/SHADER_WRITE|ACCELERATION_STRUCTURE_READ_KHR > NONE/NONE"]
    ]
    told = " ".join(read_barriers(text).as_path().left_out)
    assert "What is `i`, for baseMipLevel?" in told
    assert "from the queue main to graphics_2" in read_barriers(text).judgements()[0].protects


@pytest.mark.parametrize(
    ("source", "target"),
    [
        (
            ("ACCELERATION_STRUCTURE_BUILD", "ACCELERATION_STRUCTURE_WRITE"),
            ("RAY_TRACING_SHADER", "ACCELERATION_STRUCTURE_READ"),
        ),
        (("COMPUTE_SHADER", "SHADER_WRITE"), ("MESH_SHADER", "SHADER_READ")),
        (("RAY_TRACING_SHADER", "SHADER_WRITE"), ("CONDITIONAL_RENDERING", "CONDITIONAL_RENDERING_READ")),
    ],
)
def test_a_barrier_of_an_extension_stands_between_accesses_that_need_it(source, target):
    text = "".join(
        f".{side}StageMask = VK_PIPELINE_STAGE_2_{stage}_BIT, .{side}AccessMask = VK_ACCESS_2_{access}_BIT,"
        for side, (stage, access) in (("src", source), ("dst", target))
    )
    path = read_barriers(text).as_path()
    bare = path.but(steps=tuple(step for step in path.steps if step.op != "barrier"))
    assert analyze(path).faults_as_stated == () and not path.left_out
    assert [fault.kind for fault in analyze(bare).faults_as_stated] == ["RAW"]


def test_into_a_path_reuses_its_resources_and_declares_the_rest():
    path = preset("ok")
    pasted = read_barriers(
        fields("COPY", "", "COPY", "", ".buffer = a,\n") + fields("COPY", "", "", "", ".buffer = q")
    )
    result = pasted.into(path, 2)
    assert result.steps[2].id == pasted.steps[0].id
    assert set(result.buffers) == {*path.buffers, "q"}
    assert set(pasted.into(path, 2, names={"q": "b"}).buffers) == set(path.buffers)
    with pytest.raises(BadInput, match="no buffer named 'swapchain'"):
        pasted.into(path, 2, names={"q": "swapchain"})


LAYOUTS = ".oldLayout = VK_IMAGE_LAYOUT_{}, .newLayout = VK_IMAGE_LAYOUT_{}, .image = target"
SHADOW = LAYOUTS.format("DEPTH_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL")
FIRST_USE = LAYOUTS.format("UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL")
SHOW = LAYOUTS.format("COLOR_ATTACHMENT_OPTIMAL", "PRESENT_SRC_KHR")
HANDED = ".buffer = mesh, .srcQueueFamilyIndex = transferFamily, .dstQueueFamilyIndex = gfx,\n"
RELEASE = "VkBufferMemoryBarrier2 a = {" + fields("COPY", "TRANSFER_WRITE", "", "", HANDED) + "};"
ACQUIRE = "VkBufferMemoryBarrier2 b = {" + fields("", "", "INDEX_INPUT", "INDEX_READ", HANDED) + "};"
CALL = "vkCmdPipelineBarrier2(cmd, &(VkDependencyInfo){.bufferMemoryBarrierCount = 1, .pBufferMemoryBarriers = &%s});"
MIP = ", .subresourceRange = {.baseMipLevel = %d, .levelCount = 1},\n"
NEXT_MIP = fields(
    "BLIT",
    "TRANSFER_WRITE",
    "BLIT",
    "TRANSFER_READ",
    LAYOUTS.format("TRANSFER_DST_OPTIMAL", "TRANSFER_SRC_OPTIMAL") + MIP % 0,
) + fields(
    "FRAGMENT_SHADER",
    "",
    "BLIT",
    "TRANSFER_WRITE",
    LAYOUTS.format("SHADER_READ_ONLY_OPTIMAL", "TRANSFER_DST_OPTIMAL") + MIP % 1,
)
OUTPUT = "COLOR_ATTACHMENT_OUTPUT"


@pytest.mark.parametrize(
    ("text", "lack"),
    [
        (DESIGNATED, None),
        (FIELD_BY_FIELD, None),
        (FIELD_BY_FIELD.replace("b.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;", ""), "does not wait for"),
        (DESIGNATED.replace("VK_ACCESS_2_SHADER_READ_BIT_KHR", "0"), "does not protect"),
        (fields("COMPUTE_SHADER", "SHADER_WRITE", "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"), None),
        (fields("COMPUTE_SHADER", "", "DRAW_INDIRECT", "INDIRECT_COMMAND_READ"), "makes no write available"),
        (fields("COMPUTE_SHADER", "SHADER_WRITE", "HOST", "HOST_READ"), None),
        (fields("HOST", "HOST_WRITE", "VERTEX_INPUT", "VERTEX_ATTRIBUTE_READ"), None),
        (fields("ALL_COMMANDS", "MEMORY_WRITE", "ALL_COMMANDS", "MEMORY_READ"), None),
        (fields("FRAGMENT_SHADER", "", "COMPUTE_SHADER", ""), None),
        (
            fields(
                "LATE_FRAGMENT_TESTS",
                "DEPTH_STENCIL_ATTACHMENT_WRITE",
                "FRAGMENT_SHADER",
                "SHADER_READ",
                SHADOW,
            ),
            None,
        ),
        (fields("FRAGMENT_SHADER", "", "FRAGMENT_SHADER", "SHADER_READ", SHADOW), "does not wait for"),
        (fields("FRAGMENT_SHADER", "", OUTPUT, "COLOR_ATTACHMENT_WRITE", FIRST_USE), None),
        (fields(OUTPUT, "", OUTPUT, "COLOR_ATTACHMENT_WRITE", FIRST_USE), None),
        (fields(OUTPUT, "COLOR_ATTACHMENT_WRITE", "BOTTOM_OF_PIPE", "", SHOW), None),
        (NEXT_MIP, None),
        (RELEASE, None),
        (ACQUIRE, None),
        (RELEASE + CALL % "a" + ACQUIRE + CALL % "b", None),
    ],
    ids=itertools.count(),
)
def test_a_new_path_puts_the_barrier_between_the_commands_that_it_protects(text, lack, checker):
    pasted = read_barriers(text)
    path = parse(dumps(pasted.as_path()))
    report = analyze(path)
    assert (report.faults_as_stated, report.of_kind(Kind.WASTE), report.complete) == ((), (), False)
    assert not checker.validate(path, 1).messages
    if lack:
        assert lack in pasted.judgements()[0].summary and lack in path.about
    else:
        assert any(step.assumed for step in path.steps)
        assert not any(judgement.cautions or judgement.invalid for judgement in pasted.judgements())
