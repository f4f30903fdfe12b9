"""Code around a barrier's fields that changes what the call gets: it is followed, asked about or told."""

import pytest

from barrierlab.errors import BadInput
from barrierlab.importers.source import read_barriers
from tests.importers.test_source import calls, fields, refusal

MASKS = fields("COPY", "TRANSFER_WRITE", "COMPUTE_SHADER", "SHADER_READ").replace("\n", " ")
B = f"VkMemoryBarrier2 b{{{MASKS}}};\n"
INFO = "vkCmdPipelineBarrier2(cmd, &(VkDependencyInfo){%s});\n"
CALL = INFO % ".memoryBarrierCount = 1, .pMemoryBarriers = &b"
VECTOR = B + "std::vector<VkMemoryBarrier2> v; v.push_back(b);\n"
CALL_VECTOR = INFO % ".memoryBarrierCount = v.size(), .pMemoryBarriers = v.data()"
BUFFER = f"VkBufferMemoryBarrier2 b{{{MASKS} .buffer = a, %s}};"
IMAGE = f"VkImageMemoryBarrier2 b{{{MASKS} .image = image, .subresourceRange = %s}};"
GOOD = "global: COPY/TRANSFER_WRITE > COMPUTE_SHADER/SHADER_READ"
BLIND = "global: COPY/TRANSFER_WRITE > COMPUTE_SHADER/NONE"
MIP_1 = GOOD.replace("global", "image[mip 1]")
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
    "increment": (IMAGE % "{1, 0, 1, 0, 1}" + "b.subresourceRange.baseMipLevel++;", [[MIP_1]]),
    "counted as filled": (
        B
        + "VkMemoryBarrier2 a[4]; int n = 0; a[n++] = b; a[n] = b; a[n++].dstAccessMask = 0;"
        + INFO % ".memoryBarrierCount = n, .pMemoryBarriers = a",
        [[GOOD, BLIND]],
    ),
    "known branch": (B + "bool blind = false; if (blind) b.dstAccessMask = 0;" + CALL, [[GOOD]]),
    "fall through": (
        B + "switch (2) { case 1: break; case 2: case 3: b.dstAccessMask = 0; default: " + CALL + "}",
        [[BLIND]],
    ),
    "by reference": (
        "void blind(VkMemoryBarrier2& m) { m.dstAccessMask = 0; }" + B + "blind(b);" + CALL,
        [[BLIND]],
    ),
    "by value": (
        "void blind(VkMemoryBarrier2 m) { m.dstAccessMask = 0; }" + B + "blind(b);" + CALL,
        [[GOOD]],
    ),
    "by pointer": (
        "void blind(VkMemoryBarrier2* m) { m->dstAccessMask = 0; }" + B + "blind(&b);" + CALL,
        [[BLIND]],
    ),
    "returned": ("VkMemoryBarrier2 make() {" + B + "return b; } auto b = make();" + CALL, [[GOOD]]),
    "lambda at once": (B + "submit([&] {" + CALL + "}); b.dstAccessMask = 0;", [[GOOD]]),
    "lambda": (B + "submit_now([&](VkCommandBuffer cmd) {" + CALL + "});", [[GOOD]]),
    "macro": ("#define BLIND(m) \\\n  m.dstAccessMask = 0;\n" + B + "BLIND(b);" + CALL, [[BLIND]]),
    "error exit": (B + 'if (failed) throw Error("no");' + CALL, [[GOOD]]),
    "ash match": (
        ASH.replace("device.", "let (d, _) = match 2 { 0 | 1 => (a, 0), _ => (c, 1) };\ndevice.") % "d",
        [[GOOD, BLIND]],
    ),
}
TOLD = {
    "helper": (B + "patch(&b);" + CALL, "Line 2: it is not known what `patch` does with the barrier"),
    "unparsed": (B + "b.dstAccessMask = @ 0 $;\n" + CALL, "Line 2: the lab cannot parse"),
    "command": (B + CALL + "vkCmdDispatch(cmd, 1, 1, 1);", "`vkCmdDispatch` (line 3)"),
    "submit": (B + CALL + "queue.submit2(info);", "`submit2` (line 3)"),
    "transition": (B + CALL + "transition(cmd, a, VK_IMAGE_LAYOUT_GENERAL);", "`transition` (line 3)"),
    "count": (B + INFO % ".memoryBarrierCount = n, .pMemoryBarriers = &b", "Count depends on `n`"),
    "stray": (B + CALL + B.replace(" b{", " c{"), "Line 3: no call takes this barrier"),
    "early return": (B + "if (clean) return;" + CALL, "may leave early, at line 2"),
    "mask handed over": (
        B + "adjust(b.dstAccessMask);" + CALL,
        "`adjust` is assumed to leave `b.dstAccessMask`",
    ),
    "engine's own helper": (B + CALL + "texture->TransitionTo(Layout::Read);", "`TransitionTo` (line 3)"),
    "long loop": (B + "for (int i = 0; i < 99; i++)" + CALL, "only the first 16 passes"),
    "no size": (BUFFER % "", "sets no size"),
    "no counts": (IMAGE % "{.aspectMask = 1}", "sets no levelCount or layerCount"),
    "one family": (BUFFER % ".dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED", "only one of its queue"),
    "external": (BUFFER % ".dstQueueFamilyIndex = VK_QUEUE_FAMILY_EXTERNAL", "no external queues"),
}
MISTAKES = {
    "no count": (
        B + INFO % ".pMemoryBarriers = &b",
        "Line 2: pMemoryBarriers is set, but memoryBarrierCount",
    ),
    "no list": (B + INFO % ".memoryBarrierCount = 1", "Line 2: memoryBarrierCount is 1, but pMemoryBarriers"),
    "no aspect": (IMAGE % "{0, 0, 1, 0, 1}", "aspectMask is 0"),
    "no mips": (IMAGE % "{1, 0, 0, 0, 1}", "levelCount is 0"),
}
REFUSED = {
    "misspelt": (B.replace("dstAccessMask", "dstAccesMask"), "Did you mean dstAccessMask?"),
    "misspelt member": (B + "b.dstAccesMask = 0;", ":2: VkMemoryBarrier2 has no field"),
}
# The text, answers to all its questions, and what those give.
ASKED = {
    "ifdef": (B + "#ifdef X\nb.dstAccessMask = 0;\n#endif\n" + CALL, {"line2": "2"}, [[GOOD]]),
    "branch": (B + "if (up) b.dstAccessMask = 0;" + CALL, {"line2": "1"}, [[BLIND]]),
    "one condition twice": (
        B + "if (up) b.dstAccessMask = 0;\nif (!up) " + CALL + CALL,
        {"line2": "2"},
        [[GOOD]] * 2,
    ),
    "ternary": (B + "b.dstAccessMask = up ? b.dstAccessMask : 0;" + CALL, {"line2": "2"}, [[BLIND]]),
    "mask": (B + "b.dstAccessMask = reads;" + CALL, {"reads": "SHADER_READ"}, [[GOOD]]),
    "function": (B + "auto r = reads(x); b.dstAccessMask = r;" + CALL, {"r@2": "0"}, [[BLIND]]),
    "filled in": (B + "VkFlags s = 0; choose(x, s); b.dstAccessMask = s;" + CALL, {"s@2": "NONE"}, [[BLIND]]),
    "field filled in": (
        B + "b.dstAccessMask = 0; choose(x, b.dstAccessMask);" + CALL,
        {"b.dstAccessMask@2": "SHADER_READ"},
        [[GOOD]],
    ),
    "unset field filled in": (
        "VkMemoryBarrier2 b{.srcStageMask = 0x100000000, .dstStageMask = 0x800};\nchoose(&b.srcAccessMask);"
        + CALL,
        {"b.srcAccessMask@2": "TRANSFER_WRITE"},
        [[BLIND]],
    ),
    "index": (B + "VkMemoryBarrier2 a[] = {b, b}; a[i].dstAccessMask = 0;", {"i": "1"}, [[GOOD, BLIND]]),
    "range": (IMAGE % "part", {"part": "COLOR, 1, 1, 0, all"}, [[MIP_1]]),
    "mip": (IMAGE % "{1, i - 1, 1, 0, 1}", {"i": "2"}, [[MIP_1]]),
    "loop": (B + "for (int i = 0; i < n; i++)" + CALL, {"n": "3"}, [[GOOD]] * 3),
    "collection": (B + "for (auto& each : all)" + CALL, {"line2": "2"}, [[GOOD]] * 2),
    "legacy without its call": (
        "VkMemoryBarrier b = {.srcAccessMask = 0x1000};",
        {"srcStageMask@1": "TRANSFER", "dstStageMask@1": "VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT"},
        [[BLIND.replace("COPY", "ALL_TRANSFER")]],
    ),
    "from a helper": (
        "VkMemoryBarrier2 b = make();\nb.dstStageMask = 0x800; b.dstAccessMask = 0;",
        {"b.srcStageMask@1": "COPY", "b.srcAccessMask@1": "TRANSFER_WRITE"},
        [[BLIND]],
    ),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_followed(name):
    text, expected = FOLLOWED[name]
    pasted = read_barriers(text)
    assert (calls(text), pasted.asked) == (expected, ())
    assert len(pasted.remarks) == (name == "lambda at once")  # whose submit is left out


@pytest.mark.parametrize("name", TOLD)
def test_told_in_the_path(name):
    text, words = TOLD[name]
    assert words in " ".join(read_barriers(text).as_path().left_out)


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_in_the_code_comes_first(name):
    text, words = MISTAKES[name]
    assert words in read_barriers(text).mistakes[0] and words in read_barriers(text).as_path().left_out[0]


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name):
    text, words = REFUSED[name]
    assert words in refusal(text)


@pytest.mark.parametrize("name", ASKED)
def test_an_open_question_is_in_the_path_and_its_answer_settles_it(name):
    text, answers, expected = ASKED[name]
    pasted = read_barriers(text)
    assert [question.key for question in pasted.questions] == list(answers)
    assert all(step.in_doubt for step in pasted.steps)
    assert {question.remark for question in pasted.questions} <= set(pasted.as_path().left_out)
    assert calls(text, answers) == expected and not read_barriers(text, answers=answers).asked


@pytest.mark.parametrize(
    ("name", "answers", "words"),
    [
        ("branch", {"line2": "3"}, "a number from 1 to 2"),
        ("mask", {"reads": "SHADER_RAED"}, "Did you mean SHADER_READ?"),
        ("mask", {"reads": "VK_PIPELINE_STAGE_2_COPY_BIT"}, "must be an access"),
        ("range", {"part": "COLOR"}, "first mip"),
        ("loop", {"n": "many"}, "is not a number"),
    ],
)
def test_a_bad_answer_is_named(name, answers, words):
    with pytest.raises(BadInput, match=words):
        read_barriers(ASKED[name][0], answers=answers)


def test_an_engines_own_record_of_stages_is_no_barrier():
    text = (
        "void push() { if (merged) { batch.src_stage_mask |= stages; return; }"
        + B
        + "pending.push_back(b); }"
    )
    assert calls(text) == [[GOOD]]


def test_a_helper_that_is_not_pasted_and_spells_out_no_barrier_is_named():
    assert "`transition` (line 1)" in refusal("transition(cmd, a, VK_IMAGE_LAYOUT_GENERAL);")
