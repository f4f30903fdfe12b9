"""Copies are copies, integers have a width, and a call may change the members that it can reach."""

import re

import pytest

from barrierlab.importers.source import read_barriers
from tests.importers.test_source import calls
from tests.importers.test_source_flow import ASH, BLIND, BUFFER, CALL, CALL_VECTOR, GOOD, INFO, VECTOR, B

LET, _, RECORD = re.sub(r"let c.*|, %s", "", ASH).rpartition("\n")


@pytest.mark.parametrize(
    ("captures", "seen"),
    [("=", GOOD), ("cmd, b", GOOD), ("&, b", GOOD), ("&", BLIND), ("=, &b", BLIND), ("cmd, &b", BLIND)],
)
def test_a_lambda_sees_a_later_change_only_through_a_reference(captures, seen):
    body = f"{B} auto record = [{captures}] {{ {CALL} }}; b.dstAccessMask = 0; record();"
    assert calls(body) == calls(f"void f() {{ {body} }}") == [[seen]]


def test_a_lambda_copies_no_member():
    text = f"void f() {{ {B} auto g = [=] {{ b.dstAccessMask = m_mask; {CALL} }}; m_mask = 0; g(); }}"
    assert calls(text) == [[BLIND]]


def test_a_move_closure_has_its_own_copy():
    assert calls(f"{LET} let record = move || {{ {RECORD} }}; a = base; record();")[-1] == [GOOD]


@pytest.mark.parametrize(
    ("code", "seen"),
    [
        ("std::vector<VkMemoryBarrier2> w = v; w[0].dstAccessMask = 0; %s", GOOD),
        ("auto w = v; w[0].dstAccessMask = 0; %s", GOOD),
        ("auto g = [=] { %s }; v[0].dstAccessMask = 0; g();", GOOD),
        ("std::vector<VkMemoryBarrier2>& w = v; w[0].dstAccessMask = 0; %s", BLIND),
        ("auto w = v.data(); w[0].dstAccessMask = 0; %s", BLIND),
    ],
)
def test_the_copy_of_a_vector_has_its_own_items(code, seen):
    assert calls(VECTOR + code % CALL_VECTOR)[-1] == [seen]


@pytest.mark.parametrize(
    ("before", "truth"),
    [
        ("", "~0u > 1"),
        ("", "0u - 1 == 0xFFFFFFFF"),
        ("", "(uint32_t)-1 == 4294967295"),
        ("", "static_cast<uint32_t>(-1) > 0 && uint32_t(-1) > 0"),
        ("", "~0u == VK_QUEUE_FAMILY_IGNORED && -1 == VK_REMAINING_MIP_LEVELS"),
        ("", "~0u != VK_WHOLE_SIZE && ~0ull == VK_WHOLE_SIZE"),
        ("", "std::min(4u, VK_REMAINING_MIP_LEVELS) == 4"),
        ("", "~0u >> 31 == 1"),
        ("", "-3 / 2 == -1 && -3 % 2 == -1"),
        ("uint32_t n = 0; n--;", "n > 4"),
        ("uint32_t n; n = -1;", "n > 4"),
        ("uint8_t n = 255; n++;", "n == 0"),
        ("int n = 0u - 1;", "n < 0"),
    ],
)
def test_integers_wrap_around_as_their_types_do(before, truth):
    text = f"{B} {before} if ({truth}) b.dstAccessMask = 0; {CALL}"
    assert calls(text) == [[BLIND]]
    assert not read_barriers(text).questions


def test_rusts_not_inverts_an_integer():
    assert calls(f"{LET} if !0 == u32::MAX {{ a = base; }} {RECORD}") == [[BLIND]]


@pytest.mark.parametrize(("size", "is_whole"), [("~0ull", True), ("-1", True), ("~0u", False)])
def test_only_64_set_bits_are_the_whole_size(size, is_whole):
    call = INFO % ".bufferMemoryBarrierCount = 1, .pBufferMemoryBarriers = &b"
    pasted = read_barriers(BUFFER % f".size = {size}" + call)
    assert (pasted.steps[0].barriers[0].resource.size is None and not pasted.notes) == is_whole


@pytest.mark.parametrize(("type", "is_lost"), [("VkAccessFlags", True), ("VkAccessFlags2", False)])
def test_a_variable_of_32_bits_loses_a_wide_mask(type, is_lost):
    text = f"{B} {type} mask = VK_ACCESS_2_SHADER_SAMPLED_READ_BIT; b.dstAccessMask = mask; {CALL}"
    assert (calls(text) == [[BLIND]]) == bool(read_barriers(text).mistakes) == is_lost


@pytest.mark.parametrize(
    ("code", "mask", "is_told"),
    [
        ("t.access = READ; upload(t);", "t.access", True),
        ("t.access = READ; t.upload(data);", "t.access", True),
        ("t.access = READ; if (fresh) upload(&t);", "t.access", True),
        ("m_access = READ; upload();", "m_access", True),
        ("if (t.access == READ) { upload(t); use(VK_IMAGE_LAYOUT_GENERAL); }", "t.access", True),
        ("if (t.getAccess() == READ) { t.upload(); use(VK_IMAGE_LAYOUT_GENERAL); }", "t.getAccess()", True),
        ("t.access = READ; upload(other);", "t.access", False),
        ("upload(t); t.access = READ;", "t.access", False),
        ("t.access = READ; upload(t); t.access = READ;", "t.access", False),
        ("VkFlags64 access = READ; upload();", "access", False),
    ],
)
def test_a_member_that_is_read_after_an_unknown_call_is_an_assumption(code, mask, is_told):
    code = code.replace("READ", "VK_ACCESS_2_SHADER_READ_BIT")
    text = f"void f(Texture& t) {{ {code}\n{B} b.dstAccessMask = {mask}; {CALL} }}"
    assert calls(text) == [[GOOD]]
    assert (f"`upload` is assumed to leave `{mask}`" in " ".join(read_barriers(text).notes)) == is_told


@pytest.mark.parametrize(("second", "sizes"), [("early", [2]), ("late", [1, 1])])
def test_barriers_in_two_lists_are_not_one_call(second, sizes):
    text = f"void f() {{ {B} early.push_back(b); b.dstAccessMask = 0; {second}.push_back(b); }}"
    assert [len(call) for call in calls(text)] == sizes


@pytest.mark.parametrize(("declared", "is_mistake"), [("", False), ("VkSubmitInfo info = {};", True)])
def test_a_count_may_have_been_set_outside_the_function(declared, is_mistake):
    text = f"void f() {{ {declared} info.pSignalSemaphores = &done; vkQueueSubmit(q, 1, &info, 0); }}"
    assert bool(read_barriers(text).mistakes) == is_mistake


@pytest.mark.parametrize("chain", ["Barriers().%s.%s.%s;", "barriers.%s; barriers.%s; barriers.%s;"])
def test_an_engines_builder_is_an_assumed_barrier(chain):
    access = "VK_ACCESS_TRANSFER_WRITE_BIT, VK_ACCESS_SHADER_READ_BIT"
    stages = "VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT"
    text = chain % (f"memory({access})", f"withBuffer(mesh, {access})", f"flush(cmd, {stages})")
    expected = GOOD.replace("COPY", "ALL_TRANSFER")
    assert calls(text) == [[expected, expected.replace("global", "mesh")]]
    assert read_barriers(text).steps[0].assumed


CLEAR = "b.dstAccessMask = 0;"
READ = "VK_ACCESS_2_SHADER_READ_BIT"
PAIR = INFO % ".memoryBarrierCount = 2, .pMemoryBarriers = two"
WRITES = {
    "exchange": (f"std::exchange(m_mask, 0); b.dstAccessMask = m_mask; {CALL}", [BLIND]),
    "pointer that moves on": (
        f"VkMemoryBarrier2 two[2]; auto* p = two; *p++ = b; {CLEAR} *p++ = b; {PAIR}",
        [GOOD, BLIND],
    ),
    "pointer that is added to": (
        f"VkMemoryBarrier2 two[] = {{b, b}}, *p = two; p += 1; p->dstAccessMask = 0; {PAIR}",
        [GOOD, BLIND],
    ),
    "last item": (f"{CLEAR} v.back() = b; {CALL_VECTOR}", [BLIND]),
    "new item": (f"auto& r = v.emplace_back(); {CLEAR} r = b; {CALL_VECTOR}", [GOOD, BLIND]),
    "open index": (f"m_uses[i].mask = 0; b.dstAccessMask = m_uses[i].mask; {CALL}", [BLIND]),
    "this": (f"this->mask = 0; mask = {READ}; b.dstAccessMask = this->mask; {CALL}", [GOOD]),
    "pair": (f"std::pair<int, int> p = {{{READ}, 0}}; b.dstAccessMask = p.second; {CALL}", [BLIND]),
    "binding": (
        f"auto p = std::make_pair(b, 1); auto& [x, n] = p; x.dstAccessMask = 0; b = p.first; {CALL}",
        [BLIND],
    ),
    "bool": (f"bool set = 4; if (set == true) {CLEAR} {CALL}", [BLIND]),
}


@pytest.mark.parametrize("name", WRITES)
def test_a_write_reaches_its_place(name):
    code, expected = WRITES[name]
    assert calls(f"void f() {{ {VECTOR} {code} }}")[-1] == expected


NONE = "vk::AccessFlags2::NONE"
RUST_WRITES = {
    "for_each": (f"list.iter_mut().for_each(|x| x.dst_access_mask = {NONE});", [BLIND]),
    "enumerate": (f"for (i, x) in list.iter_mut().enumerate() {{ x.dst_access_mask = {NONE}; }}", [BLIND]),
    "copy": ("let mut other = list; other[0] = base;", [GOOD]),
    "clone": ("let mut other = list.clone(); other[0] = base;", [GOOD]),
    "replace": ("mem::replace(&mut list[0], base);", [BLIND]),
    "swap": (f"let mut x = {NONE}; mem::swap(&mut x, &mut list[0].dst_access_mask);", [BLIND]),
    "append": ("list.append(&mut vec![base, base]);", [GOOD, BLIND, BLIND]),
}


@pytest.mark.parametrize("name", RUST_WRITES)
def test_a_write_reaches_its_place_in_rust(name):
    code, expected = RUST_WRITES[name]
    assert calls(f"{LET} let mut list = vec![a]; {code} {RECORD.replace('[a]', 'list')}")[-1] == expected


@pytest.mark.parametrize(
    "text",
    [
        f"{B} Use use = {{0, {READ}}}; b.dstAccessMask = use.dstAccessMask; {CALL}",
        f"{B} Use use(2); b.dstAccessMask = use; {CALL}",
        f"{B} int n = 1; int* p = &n; if (x) *p = 0; if (n) {{ {CALL} }}",
        f"{B} float half = 1; if (half / 2) {{ {CALL} }}",
        f"{B} if (010 == 8) {{ {CALL} }}",
        f"{LET} let Some(x) = found else {{ {RECORD} return; }}; {RECORD}",
    ],
)
def test_what_is_not_modelled_is_a_question(text):
    assert read_barriers(text).questions


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"{B} later([=] {{ {CALL} }}); {CALL}", "`later` is assumed to run its code at once"),
        (f"{B} x && (b.dstAccessMask = 0); {CALL}", "is assumed to run"),
        (f"{LET} let Some(x) = found else {{ return; }}; {RECORD}", "may leave early"),
    ],
)
def test_code_that_may_not_run_there_is_told(text, words):
    assert words in " ".join(read_barriers(text).notes)


def test_the_only_callback_needs_no_note():
    assert not read_barriers(f"{B} run_now([&] {{ {CALL} }});").notes


@pytest.mark.parametrize(("index", "count"), [("shared ? 0 : i", 2), ("shared ? 0 : 1", 1)])
def test_an_expression_that_is_not_followed_changes_with_its_variables(index, count):
    made = BUFFER.replace("= a", f"= all[{index}]") % ".size = 4"
    call = INFO % ".bufferMemoryBarrierCount = 1, .pBufferMemoryBarriers = &b"
    assert len(read_barriers(f"for (int i = 0; i < 2; i++) {{ {made} {call} }}").resources) == count


def test_a_command_with_a_loaders_prefix_is_listed():
    assert "`qvkCmdDispatch`" in " ".join(read_barriers(f"{B} {CALL} qvkCmdDispatch(cmd, 1, 1, 1);").notes)


@pytest.mark.parametrize(
    "text",
    [
        "let b = fresh().image(shadow).src_queue_family_index(0).dst_queue_family_index(1)"
        ".src_access_mask(vk::AccessFlags2::NONE); "
        + RECORD.replace(".memory_", ".image_memory_").replace("[a]", "[b]"),
        "auto b = fresh(); b.setImage(shadow); b.setSrcQueueFamilyIndex(0); b.setDstQueueFamilyIndex(1);"
        "b.setSrcAccessMask(vk::AccessFlagBits::eNone);",
    ],
)
def test_setters_before_the_first_mask_count(text):
    pasted = read_barriers(text)
    assert pasted.steps[0].barriers[0].resource.name == "shadow"
    assert [*pasted.transfers.values()] == [("0", "1")]


@pytest.mark.parametrize(
    "head", ["for x in &self.all", "for x in all", "for i in 0..all.len()", "if !all.is_empty()"]
)
def test_a_reference_to_an_unknown_list_is_no_list_of_one(head):
    assert read_barriers(f"{LET} let all = &self.all; {head} {{ {RECORD} }}").questions


def test_a_submit_that_unknown_code_gets_is_an_assumption():
    text = "VkSubmitInfo info = {}; info.commandBufferCount = 1; %s vkQueueSubmit(q, 1, &info, 0);"
    assert "`add_waits` is assumed" in " ".join(read_barriers(text % "add_waits(&info);").notes)
    assert not read_barriers(text % "").notes


@pytest.mark.parametrize(("between", "sizes"), [("", [2]), ("vkCmdDispatch(cmd, 1, 1, 1);", [1, 1])])
def test_a_command_parts_the_barriers_that_no_call_takes(between, sizes):
    assert [len(call) for call in calls(f"{B}{between}\n{B.replace(' b{', ' c{')}")] == sizes


def test_a_chain_on_the_dependency_is_told():
    call = INFO % ".pNext = &more, .memoryBarrierCount = 1, .pMemoryBarriers = &b"
    assert "pNext" in " ".join(read_barriers(B + call).notes)


def test_an_engines_mask_with_vulkans_prefix_is_a_question():
    (question,) = read_barriers(f"{B} b.dstAccessMask = VK_ACCESS_EVERY_READ_BITS; {CALL}").questions
    assert question.kind == "access"


def test_two_barriers_from_outside_have_two_images():
    each = "{0}.newLayout = VK_IMAGE_LAYOUT_GENERAL; doBarrier(cmd, &{0});"
    assert (
        len(read_barriers(f"void f() {{ {each.format('w.color')} {each.format('w.depth')} }}").resources) == 2
    )


def test_the_dependencies_of_an_engines_list_are_one_pass():
    each = "d[{0}].srcSubpass = {0}; d[{0}].srcAccessMask = VK_ACCESS_SHADER_READ_BIT;"
    (step,) = read_barriers(f"void f() {{ {each.format(0)} {each.format(1)} }}").steps
    assert len(step.dependencies) == 2


@pytest.mark.parametrize("helper", ["imageBarrier", "ImageMemoryBarrier::create"])
def test_a_zero_beside_a_helpers_access_is_the_other_one(helper):
    layouts = "VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL"
    ((entry,),) = calls(f"{helper}(image, 0, VK_ACCESS_SHADER_READ_BIT, {layouts});")
    assert "ALL_COMMANDS/NONE > ALL_COMMANDS/SHADER_READ" in entry


@pytest.mark.parametrize(("fence", "name"), [("Fence::null()", None), ("done", "done")])
def test_a_null_handle_is_no_fence(fence, name):
    text = f"let info = vk::SubmitInfo2::default(); device.queue_submit2(queue, &[info], {fence});"
    assert read_barriers(text).steps[0].fence == name
