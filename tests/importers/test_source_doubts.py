"""What the reader only assumes is told once it reaches a result, and not before."""

import pytest

from barrierlab.importers.source import read_barriers
from tests.importers.test_source import calls
from tests.importers.test_source_flow import BLIND, BUFFER, CALL, GOOD, IMAGE, INFO, B
from tests.importers.test_source_semantics import CLEAR, LET, READ, RECORD

RANGE = "VkImageSubresourceRange r = {1, 0, 1, 0, 1};"
ON_IMAGE = IMAGE % "r" + INFO % ".imageMemoryBarrierCount = 1, .pImageMemoryBarriers = &b"
ON_BUFFER = BUFFER % ".size = 4" + INFO % ".bufferMemoryBarrierCount = 1, .pBufferMemoryBarriers = &b"
WAIT = """VkPipelineStageFlags at[] = {VK_PIPELINE_STAGE_TRANSFER_BIT}; %s
VkSubmitInfo s = {.waitSemaphoreCount = 1, .pWaitSemaphores = &ready, .pWaitDstStageMask = at};
vkQueueSubmit(q, 1, &s, 0);"""
SIGNAL = "let s = vk::SubmitInfo::default().signal_semaphores(%s); device.queue_submit(q, &[s], fence);"
SUBMIT = "info.signalSemaphoreCount = 1; info.pSignalSemaphores = &done; vkQueueSubmit(q, 1, &info, 0);"


def function(body):
    return f"fn f() {{ {body} }}" if "let " in body else f"void f() {{ {body} }}"


def on(*buffers):
    return "".join(f"{{ {ON_BUFFER.replace('= a', f'= {each}')} }}" for each in buffers)


# The code, the words of its note, and a twin that needs none.
TOLD = {
    "static": (f"static {B} {CALL} {CLEAR}", "`b` is static", f"static {B} {CALL}"),
    "range": (f"{RANGE} widen(&r); {ON_IMAGE}", "`widen` is assumed", f"{RANGE} {ON_IMAGE} widen(&r);"),
    "method": (f"{B} b.widen(); {CALL}", "`widen` is assumed", f"{B} {CALL} b.widen();"),
    "masks": (WAIT % "widen(at);", "`widen` is assumed", WAIT % ""),
    "iterator": (WAIT % "std::fill_n(std::begin(at), 1, 0);", "fill_n` is assumed", WAIT % ""),
    "pass": (f"{B} {CALL} sky.render(cmd);", "`render` (line", f"{B} {CALL} sky.bindPipeline(cmd);"),
    "pass in a branch": (f"if (x) sky(cmd); {B} {CALL}", "`sky` (line", f"if (x) sky(y); {B} {CALL}"),
    "pass in Rust": (f"{LET} self.sky(cb)?; {RECORD}", "`sky` (line", f"{LET} self.sky(y)?; {RECORD}"),
    "macro": (f"{LET} sky!(cb); {RECORD}", "`sky!` (line", f'{LET} info!("sky"); {RECORD}'),
    "catch": (
        f"{B} {CALL} try {{}} catch (...) {{ {CALL} }}",
        "`catch`",
        f"{B} {CALL} try {{}} catch (...) {{}}",
    ),
    "extend": (
        "let mut v = vec![one]; v.extend(more);" + SIGNAL % "&v",
        "depends on `more`",
        "let mut v = vec![one]; v.extend([more]);" + SIGNAL % "&v",
    ),
    "present": (f"{B} {CALL} queue.presentKHR(info);", "`presentKHR` (line", B + CALL),
    "two results": (
        "auto x = mesh(); auto y = mesh();" + on("x", "y"),
        "not to be the earlier `x`",
        "auto x = mesh(1); auto y = mesh(2);" + on("x", "y"),
    ),
    "no type": (B.replace("VkMemoryBarrier2 b", "out = "), "type is not in the paste", B),
    "between": (f"{B} {CALL} sky(); {CALL}", "`sky` (line", f'{B} {CALL} beginLabel(cmd, "sky"); {CALL}'),
    "two command buffers": (
        B + CALL + CALL.replace("cmd,", "other,"),
        "`other` is assumed to run after",
        f"{B} {CALL} auto other = cmd;" + CALL.replace("cmd,", "other,"),
    ),
    "resource": (on("mesh()", "mesh()"), "to be the earlier `mesh()`", on("getMesh()", "getMesh()")),
    "semaphores": (SIGNAL % "&self.done", "depends on `self.done`", SIGNAL % "&[self.done]"),
    "submit": (
        f"VkSubmitInfo info = usual(); {SUBMIT}",
        "only the lists",
        f"VkSubmitInfo info{{}}; {SUBMIT}",
    ),
}


@pytest.mark.parametrize("name", TOLD)
def test_an_assumption_that_reaches_a_result_is_told(name):
    code, words, twin = TOLD[name]
    pasted = read_barriers(function(code))
    assert words in " ".join(pasted.notes)
    assert pasted.steps[0].incomplete
    assert not read_barriers(function(twin)).notes


@pytest.mark.parametrize(("call", "count"), [("next()", 2), ("poll(x)", 2), ("isReady()", 1)])
def test_only_an_accessor_is_one_question_for_two_branches(call, count):
    assert len(read_barriers(B + f"if ({call}) {{ {CALL} }}\n" * 2).questions) == count


def test_a_loops_bound_is_one_question():
    text = f"{B} for (int i = 0; i < passes(); i++) {{ {CALL} }}"
    assert calls(text, {"passes()": "3"}) == [[GOOD]] * 3


@pytest.mark.parametrize(
    ("code", "count"),
    [
        (on("ring.nextBuffer()", "ring.nextBuffer()"), 2),
        (on("pair.front") + "pair.flip();" + on("pair.front"), 2),
        (on("mesh") + "createBuffer(size, mesh);" + on("mesh"), 2),
        (on("mesh") + "createBufferView(size, mesh);" + on("mesh"), 1),
        (("{ auto held = shared.lock();" + on("held.buffer") + "}\n") * 2, 1),
        (("{ auto held = createMesh();" + on("held.buffer") + "}\n") * 2, 2),
        ("auto mine = mesh.getBuffer();" + on("mine", "mesh.getBuffer()"), 1),
    ],
)
def test_a_resource_is_told_by_where_it_comes_from(code, count):
    assert len(read_barriers(function(code)).resources) == count


@pytest.mark.parametrize(
    ("made", "is_told"),
    [(f"Use one = {{.masks = {{{READ}, 0}}}};", False), (f"Use one; one.masks[0] = {READ};", True)],
)
def test_the_copy_of_a_structure_has_its_own_array(made, is_told):
    text = f"{B} {made} Use two = one; two.masks[0] = 0; b.dstAccessMask = %s.masks[0]; {CALL}"
    assert (calls(text % "one"), calls(text % "two")) == ([[GOOD]], [[BLIND]])
    assert ("its own `masks`" in " ".join(read_barriers(text % "one").notes)) == is_told


def test_a_statement_with_a_structures_name_is_a_helper():
    pasted = read_barriers(
        "ImageMemoryBarrier(sky, format, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);"
    )
    assert pasted.resources == ("sky",)
    assert not pasted.mistakes


@pytest.mark.parametrize("alias", ["Use* other = use;", "Use* other; other = use;"])
def test_two_pointers_share_an_engines_structure(alias):
    assert calls(f"use->mask = {READ}; {alias} other->mask = 0; {B} b.dstAccessMask = use->mask; {CALL}") == [
        [BLIND]
    ]


@pytest.mark.parametrize(
    "name", ["once::end", "renderShadowMap", "createMips", "pushImage", "drawDebugLines"]
)
def test_a_harmless_word_in_a_name_does_not_hide_a_call(name):
    assert f"`{name}` (line" in " ".join(read_barriers(f"{B} {CALL} {name}(pool, cmd);").notes)


def test_a_helpers_barrier_has_the_type_of_the_list_that_takes_it():
    made = "auto b = sky.barrier(vk::ImageLayout::eUndefined, vk::ImageLayout::eGeneral);"
    assert not read_barriers(made + "cmd.pipelineBarrier(srcStage, dstStage, {}, {}, {}, b);").mistakes


def test_a_call_with_only_stages_needs_no_note():
    assert not read_barriers("vkCmdPipelineBarrier(cmd, 0x800, 0x800, 0, 0, NULL, 0, NULL, 0, NULL);").notes


@pytest.mark.parametrize(
    "call",
    [
        "finish(std::move(cmd))",
        "finish({cmd})",
        "finish(command_buffers)",
        "finish(cmd->handle())",
        "queue.finishAndWait()",
    ],
)
def test_a_wrapped_command_buffer_or_a_wait_is_listed(call):
    assert "`finish" in " ".join(read_barriers(f"{B} {CALL} {call};").notes)


@pytest.mark.parametrize("head", ["", "if (fresh)"])
def test_an_acquire_writes_its_index(head):
    text = f"uint32_t at = 0; {head} vkAcquireNextImageKHR(d, chain, 0, ready, 0, &at);" + on(
        "all[at]", "all[0]"
    )
    assert len(read_barriers(text).resources) == 2


def test_a_call_between_two_assumed_barriers_is_listed():
    helper = "transition(sky, VK_IMAGE_LAYOUT_UNDEFINED, VK_IMAGE_LAYOUT_GENERAL);\n"
    notes = " ".join(read_barriers(f"setup();\n{helper}paint();\n{helper}").notes)
    assert "left out: `paint` (line 3)." in notes
