"""Code around a barrier's fields that changes what the call gets: it is followed, told or refused."""

import pytest

from barrierlab.errors import BadInput
from barrierlab.importers import detect
from barrierlab.importers.source import read_barriers
from tests.importers.test_source import calls, fields, refusal

MASKS = fields("COPY", "TRANSFER_WRITE", "COMPUTE_SHADER", "SHADER_READ").replace("\n", " ")
B = f"VkMemoryBarrier2 b{{{MASKS}}};\n"
INFO = "vkCmdPipelineBarrier2(cmd, &(VkDependencyInfo){%s});\n"
CALL = INFO % ".memoryBarrierCount = 1, .pMemoryBarriers = &b"
VECTOR = B + "std::vector<VkMemoryBarrier2> v; v.push_back(b);\n"
CALL_VECTOR = INFO % ".memoryBarrierCount = v.size(), .pMemoryBarriers = v.data()"
BUFFER = f"VkBufferMemoryBarrier2 b{{{MASKS} .buffer = a, %s}};"
IMAGE = f"VkImageMemoryBarrier2 b{{{MASKS} .subresourceRange = %s}};"
GOOD = "global: COPY/TRANSFER_WRITE > COMPUTE_SHADER/SHADER_READ"
BLIND = "global: COPY/TRANSFER_WRITE > COMPUTE_SHADER/NONE"
ASH = """let base = vk::MemoryBarrier2::default().src_stage_mask(vk::PipelineStageFlags2::COPY)
    .src_access_mask(vk::AccessFlags2::TRANSFER_WRITE)
    .dst_stage_mask(vk::PipelineStageFlags2::COMPUTE_SHADER);
let a = base.dst_access_mask(vk::AccessFlags2::SHADER_READ);
let c = base.dst_access_mask(vk::AccessFlags2::NONE);
device.cmd_pipeline_barrier2(cb, &vk::DependencyInfo::default().memory_barriers(&[a, %s]));"""

FOLLOWED = {
    "if 0": (B + "#if 0\nb.dstAccessMask = 0;\n#endif\n" + CALL, [[GOOD]]),
    "else of if 0": (B + "#if 0\n#ifdef X\n#endif\n#else\nb.dstAccessMask = 0;\n#endif\n" + CALL, [[BLIND]]),
    "define": ("#define NOTHING (0)  // none\n" + B + "b.dstAccessMask = NOTHING;" + CALL, [[BLIND]]),
    "diff": (f"@@ -1 +1 @@\n {B}-b.dstAccessMask = 0;\n+{CALL}", [[GOOD]]),
    "line numbers": ("9 VkMemoryBarrier2 b{\n10 " + MASKS + "\n11 };", [[GOOD]]),
    "reference": (B + "auto& r = b; r.dstAccessMask = 0;" + CALL, [[BLIND]]),
    "pattern": (B.replace(" b{", " a{") + "auto b = a; b.dstAccessMask = 0;" + CALL, [[BLIND]]),
    "memset": (B + "memset(&b, 0, sizeof b);" + CALL, [["global: NONE/NONE > NONE/NONE"]]),
    "swap": (
        B + "std::swap(b.srcStageMask, b.dstStageMask);" + CALL,
        [["global: COMPUTE_SHADER/TRANSFER_WRITE > COPY/SHADER_READ"]],
    ),
    "back": (VECTOR + "v.back().dstAccessMask = 0;" + CALL_VECTOR, [[BLIND]]),
    "clear": (
        VECTOR + CALL_VECTOR + "v.clear(); b.dstAccessMask = 0; v.push_back(b);" + CALL_VECTOR,
        [[GOOD], [BLIND]],
    ),
    "size is no setter": (VECTOR + "uint32_t n = v.size();" + CALL_VECTOR, [[GOOD]]),
    "emptied": (
        B + "VkDependencyInfo d{0, 1, &b}; b = {}; b.srcStageMask = 0x800; vkCmdPipelineBarrier2(cmd, &d);",
        [["global: COMPUTE_SHADER/NONE > NONE/NONE"]],
    ),
    "name reused": (B + CALL + "VkSubmitInfo b; b.commandBufferCount = 1;", [[GOOD]]),
    "no flags": (B + "b.dstAccessMask = VK_FLAGS_NONE;" + CALL, [[BLIND]]),
    "nested designators": (
        IMAGE % "{1, 0, 1, 0, 1}, .subresourceRange.baseMipLevel = 2",
        [[GOOD.replace("global", "image[mip 2]")]],
    ),
    "ash by value": (ASH % "c", [[GOOD, BLIND]]),
}
TOLD = {
    "conditional call": (B + "if (dirty) " + CALL, "Line 2: conditions are not evaluated"),
    "ifdef call": (B + "#ifdef SAFE\n" + CALL + "#endif", "Line 2: conditions are not evaluated"),
    "helper": (B + "patch(&b);" + CALL, "Line 2: whatever `patch` does with `&b`"),
    "command": (B + CALL + "vkCmdDispatch(cmd, 1, 1, 1);", "`vkCmdDispatch` (line 3)"),
    "submit": (B + CALL + "queue.submit2(info);", "`submit2` (line 3)"),
    "transition": (B + CALL + "transition(cmd, a, VK_IMAGE_LAYOUT_GENERAL);", "`transition` (line 3)"),
    "count": (B + INFO % ".memoryBarrierCount = n, .pMemoryBarriers = &b", "Count depends on `n`"),
    "stray": (B + CALL + B.replace(" b{", " c{"), "Line 3: no call takes this barrier"),
    "early return": (B + "if (clean) return;" + CALL, "Line 2: conditions are not evaluated"),
    "increment": (IMAGE % "{1, 0, 1, 0, 1}" + "b.subresourceRange.baseMipLevel++;", "cover every mip"),
    "index": (B + "VkMemoryBarrier2 a[] = {b}; a[i].srcStageMask = 0x800;", "which element `a[i]`"),
    "no size": (BUFFER % "", "sets no size"),
    "no counts": (IMAGE % "{.aspectMask = 1}", "sets no levelCount or layerCount"),
    "one family": (BUFFER % ".dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED", "only one of its queue"),
    "external": (BUFFER % ".dstQueueFamilyIndex = VK_QUEUE_FAMILY_EXTERNAL", "no external queues"),
}
REFUSED = {
    "ifdef": (B + "#ifdef X\nb.dstAccessMask = 0;\n#endif\n" + CALL, ":3: dstAccessMask depends on a branch"),
    "no count": (B + INFO % ".pMemoryBarriers = &b", ":2: memoryBarrierCount is not set"),
    "no list": (B + INFO % ".memoryBarrierCount = 1", ":2: memoryBarrierCount is 1, but pMemoryBarriers"),
    "empty call": (B + INFO % ".dependencyFlags = 0", ":1: no call takes this barrier"),
    "misspelt": (B.replace("dstAccessMask", "dstAccesMask"), "Did you mean dstAccessMask?"),
    "misspelt member": (B + "b.dstAccesMask = 0;", ":2: VkMemoryBarrier2 has no field"),
    "pushed helper": (VECTOR + "v.push_back(make(x));" + CALL_VECTOR, ":3: a barrier comes from a helper"),
    "listed helper": (ASH % "make(x)", ":6: a barrier comes from a helper"),
    "no aspect": (IMAGE % "{0, 0, 1, 0, 1}", "aspectMask is 0"),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_followed(name):
    text, expected = FOLLOWED[name]
    assert (calls(text), read_barriers(text).notes) == (expected, ())


@pytest.mark.parametrize("name", TOLD)
def test_told_in_the_path(name):
    text, words = TOLD[name]
    assert words in " ".join(read_barriers(text).as_path().left_out)


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    text, words = REFUSED[name]
    assert words in refusal(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("VkSubmitInfo s{};\ns.pWaitDstStageMask = stages;", "this is a submit"),
        ("transition(cmd, a, VK_IMAGE_LAYOUT_GENERAL);", "paste the helper's body"),
    ],
)
def test_code_without_a_barrier_is_named_for_what_it_is(text, words):
    with pytest.raises(BadInput, match=words):
        detect.of_text(text)
