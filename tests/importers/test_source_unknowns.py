"""What the reader cannot know is asked or told. It never passes for zero, one or "nothing happens"."""

import re

import pytest

from barrierlab.importers.source import read_barriers
from tests.importers.test_source import calls
from tests.importers.test_source_flow import ASH, BLIND, BUFFER, CALL, CALL_VECTOR, GOOD, INFO, B

LIST = "std::vector<VkMemoryBarrier2> v"
LET, _, RECORD = re.sub(r"let c.*|, %s", "", ASH).rpartition("\n")
RECORD_LIST = RECORD.replace("&[a]", "&list")

# Code in which the reader cannot know whether `wanted` holds, or whether `things` has items.
UNDECIDED = {
    "declared in the condition": "if (auto* wanted = lookup())",
    "counted by a callee": "int wanted = 0; count(&wanted); if (wanted)",
    "set by a callback": "bool wanted = false; visit([&] { wanted = true; }); if (wanted)",
    "left by the last call": "static bool wanted = true; wanted = !wanted; if (wanted)",
    "filled by a callee": "Caps caps = {}; query(&caps); if (caps.wanted)",
    "filled by a method": "Caps caps{.flags = 0}; caps.load(); if (caps.flags)",
    "an engine's default": "Caps caps{.other = 1}; if (caps.wanted)",
    "two settings": "if (FRAME_COUNT == MAX_FRAMES)",
    "list filled by a callee": "std::vector<int> things; gather(things); for (auto t : things)",
    "list filled in passing": "std::vector<int> things; if (x) things.push_back(1); for (auto t : things)",
    "counting macro": "for_range(i, things)",
    "loop macro": "list_for_each(thing, &things, link)",
}


@pytest.mark.parametrize("name", UNDECIDED)
def test_a_condition_that_is_not_known_is_a_question(name):
    text = f"void f() {{ {B} {CALL} {UNDECIDED[name]} {{ {CALL} }} }}"
    (question,) = read_barriers(text).questions
    assert calls(text, {question.key: "1"}) == [[GOOD]] * 2
    assert calls(text, {question.key: str(len(question.options))}) == [[GOOD]]


@pytest.mark.parametrize(
    "code",
    [
        "b.dstAccessMask = AccessFlags();",
        "b.dstAccessMask = withoutWriteFlags(VK_ACCESS_2_SHADER_WRITE_BIT);",
        "b.dstAccessMask = Usage::from(2);",
        "b.dstAccessMask = nonZero(VK_ACCESS_2_SHADER_WRITE_BIT);",
        "VkFlags64 a = VK_ACCESS_2_NONE; bool ok = choose(a); b.dstAccessMask = a;",
        "std::map<int, VkFlags64> m = {{4, 32}, {0, 64}}; b.dstAccessMask = m[0];",
    ],
)
def test_a_mask_that_unknown_code_makes_is_a_question(code):
    (question,) = read_barriers(B + code + CALL).questions
    assert question.kind == "access" and calls(B + code + CALL, {question.key: "SHADER_READ"}) == [[GOOD]]


def test_the_size_of_an_object_is_a_question_and_that_of_an_array_is_known():
    (question,) = read_barriers("Scene s = {}; s.time = 1;" + BUFFER % ".size = sizeof(s)").questions
    assert question.key == "sizeof(s)"
    two = B + "VkMemoryBarrier2 a[] = {b, b};"
    two += INFO % ".memoryBarrierCount = sizeof(a) / sizeof(a[0]), .pMemoryBarriers = a"
    assert (calls(two), read_barriers(two).notes) == ([[GOOD, GOOD]], ())


@pytest.mark.parametrize(
    "text",
    [
        B + LIST + "(n, b);" + CALL_VECTOR,
        B + LIST + "; v.resize(n); for (auto& each : v) each = b;" + CALL_VECTOR,
        B + "std::array<VkMemoryBarrier2, n> v{}; for (auto& each : v) each = b;" + CALL_VECTOR,
        LET + "let list = vec![a; n];" + RECORD_LIST,
    ],
)
def test_a_lists_length_is_followed_or_asked(text):
    assert [question.key for question in read_barriers(text).questions] == ["n"]
    assert calls(text, {"n": "3"}) == [[GOOD] * 3]


FOLLOWED = {
    "call of a variable": (B + "auto notify = hook; if (x) notify(1);" + CALL, [[GOOD]]),
    "Vulkan's own empty mask": (B + "b.dstAccessMask = vk::AccessFlags2();" + CALL, [[BLIND]]),
    "capture with a value": (
        B + "int m = 32; later([&, m = 0] { b.dstAccessMask = m;" + CALL + "});",
        [[BLIND]],
    ),
    "C++ with a & before a [": (B + "auto &[x, y] = pair;" + CALL, [[GOOD]]),
    "Rust's mask difference": (
        LET + "let mut a = a; a.dst_access_mask -= vk::AccessFlags2::SHADER_WRITE;" + RECORD,
        [[GOOD]],
    ),
}


@pytest.mark.parametrize("name", FOLLOWED)
def test_followed(name):
    text, expected = FOLLOWED[name]
    assert (calls(text), read_barriers(text).asked) == (expected, ())


TOLD = {
    "list from outside": (CALL_VECTOR, "Count depends on `v.size()`"),
    "list from a callee": (LIST + "; gather(v);" + CALL_VECTOR, "Count depends on `v.size()`"),
    "slice from outside": (RECORD_LIST, "Count depends on `list`"),
    "lambda in a branch": (B + "auto go = [&] {" + CALL + "}; if (x) go(); go();", "Which branch runs?"),
    "lambda handed on": (B + "auto go = [&] {" + CALL + "}; if (x) later(go);", "Which branch runs?"),
    "exit in a loop": (B + "for (auto t : things) if (t) return;" + CALL, "may leave early"),
    "two queues": (
        "VkSubmitInfo s = {}; vkQueueSubmit(upload, 1, &s, 0); vkQueueSubmit(render, 1, &s, 0);",
        "more than one queue",
    ),
    "semaphore from outside": (
        "VkSubmitInfo2 s = {.waitSemaphoreInfoCount = 1, .pWaitSemaphoreInfos = &ready};",
        "the semaphore of `ready` is assumed to be binary",
    ),
    "values from outside": (
        "VkSubmitInfo s = {.pNext = more, .signalSemaphoreCount = 1, .pSignalSemaphores = &done};",
        "the semaphores are assumed to be binary",
    ),
    "helper in a branch": (B + "if (x) patch(&b);" + CALL, "what `patch` does"),
    "callback for each": (LET + "things.iter().for_each(|t| {" + RECORD + "});", "how often `for_each` runs"),
    "mapped": (LET + "let list = things.iter().map(|t| a).collect();" + RECORD_LIST, "how often `map` runs"),
    "cfg": (LET + "#[cfg(unix)]\n" + RECORD, "`#[cfg(unix)]` is not followed"),
    "label": (LET + "'all: loop { loop {" + RECORD + "break 'all; } }", "`break 'all` is not followed"),
    "deferred": (B + "SCOPE_EXIT({" + CALL + "});" + CALL, "`SCOPE_EXIT` is not followed"),
    "indexed items": (B + "int m[] = {[1] = 32, [0] = 0}; b.dstAccessMask = m[0];" + CALL, "`[index]`"),
    "copy of unknown type": (
        "auto b = job.made; b.srcAccessMask = 0; b.dstQueueFamilyIndex = 1;",
        "as global",
    ),
}


@pytest.mark.parametrize("name", TOLD)
def test_told_in_the_path(name):
    text, words = TOLD[name]
    assert words in " ".join(read_barriers(text).as_path().left_out)


def test_each_pass_of_a_loop_creates_its_own_resource():
    made = BUFFER.replace("= a", "= all[i]") % ".size = 4"
    call = INFO % ".bufferMemoryBarrierCount = 1, .pBufferMemoryBarriers = &b"
    pasted = read_barriers(
        f"VkBuffer all[2]; for (int i = 0; i < 2; i++) {{ create(&all[i]); {made} {call} }}"
    )
    assert len(pasted.resources) == 2


def test_an_engines_function_is_not_vulkans_for_its_name_alone():
    text = "my_cmd_pipeline_barrier(a, cmd, image, old_layout, new_layout, VK_ACCESS_SHADER_READ_BIT, 0);"
    pasted = read_barriers(text, answers={"old_layout": "UNDEFINED", "new_layout": "GENERAL"})
    ((entry,),) = (step.barriers for step in pasted.steps)
    assert (entry.resource.name, entry.old_layout, entry.new_layout) == ("image", "UNDEFINED", "GENERAL")


def test_a_callback_is_followed_once():
    assert calls(TOLD["callback for each"][0]) == [[GOOD]]


def test_a_helpers_variables_go_by_their_names():
    text = "imageBarrier(cmd, use, VK_IMAGE_LAYOUT_UNDEFINED, finalLayout, depthImage);"
    ((entry,),) = (
        step.barriers for step in read_barriers(text, answers={"finalLayout": "PRESENT_SRC"}).steps
    )
    assert (entry.resource.name, entry.old_layout) == ("depthImage", "UNDEFINED")
    assert entry.new_layout.startswith("PRESENT_SRC")
