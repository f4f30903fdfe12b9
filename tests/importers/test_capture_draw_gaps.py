"""What an import does not know of passes, draws, descriptors and presents never becomes a certain fault."""

import pytest

from tests.importers.script import Script, extent, layout, masks, stage
from tests.importers.tools import compiled, faults, imported
from tests.importers.verdicts import status

WHOLE = 2**64 - 1


@pytest.fixture
def s():
    return Script()


def rendering(s, *images, side=16, load="CLEAR", store="STORE"):
    ops = {"loadOp": f"VK_ATTACHMENT_LOAD_OP_{load}", "storeOp": f"VK_ATTACHMENT_STORE_OP_{store}"}
    colors = [{"imageView": s.view(image), "imageLayout": layout("GENERAL"), **ops} for image in images]
    area = {"extent": extent(side)}
    s.cmd("BeginRendering", pRenderingInfo={"renderArea": area, "layerCount": 1, "pColorAttachments": colors})


def target(s, name="target", format="R8G8B8A8_UNORM"):
    image = s.image(name, format=format)
    s.transition(image, "UNDEFINED", "GENERAL")
    return image


def draw(s, count=3):
    s.cmd("Draw", vertexCount=count, instanceCount=1, firstVertex=0, firstInstance=0)


def finish(s):
    s.cmd("EndRendering")
    s.submit()
    return imported(s.text)


@pytest.mark.parametrize(("sides", "expected"), [((16, 16), 1), ((8, 16), 1), ((8, 8), 1), ((8,), 0)])
def test_passes_over_parts_of_an_attachment_meet_where_their_areas_do(s, sides, expected):
    image = target(s)
    for side in sides:
        rendering(s, image, side=side)
        s.cmd("EndRendering")
    s.submit()
    assert status(s) == expected


def test_a_draw_blends_beside_an_integer_target(s, checker):
    rendering(s, target(s), target(s, "ids", "R16G16B16A16_UINT"))
    s.cmd("SetColorBlendEnableEXT", firstAttachment=0, pColorBlendEnables=[True])
    s.cmd("SetColorBlendEnableEXT", firstAttachment=1, pColorBlendEnables=[False])
    draw(s)
    path = finish(s)
    assert status(path) == 0 and path.steps[-3].blend and checker.validate(path, 1).messages == ()


def test_each_target_has_its_own_write_mask_and_blending(s):
    rendering(s, *(target(s, name) for name in "abc"))
    s.cmd("SetColorWriteMaskEXT", firstAttachment=0, pColorWriteMasks=["0x0", "0xF", "0xF"])
    s.cmd("SetColorBlendEnableEXT", firstAttachment=0, pColorBlendEnables=[True, True, False])
    draw(s)
    path = finish(s)
    assert (status(path), path.steps[-3].unwritten, path.steps[-3].blend) == (0, ("a",), ("b",))


def vertex_buffers(s, *strides):
    buffers = [s.buffer(f"vertices{n}") for n in range(len(strides))]
    s.cmd(
        "SetVertexInputEXT",
        pVertexBindingDescriptions=[
            {"binding": n, "stride": stride, "inputRate": "VERTEX"} for n, stride in enumerate(strides)
        ],
        pVertexAttributeDescriptions=[{"binding": n} for n in range(len(strides))],
    )
    s.cmd("BindVertexBuffers", firstBinding=0, pBuffers=buffers, pOffsets=[0] * len(buffers))
    return buffers


@pytest.mark.parametrize(("offset", "count", "expected"), [(92, 3, 1), (96, 3, 0), (96, 0, 4)])
def test_a_draw_reads_all_its_vertices_and_an_empty_one_may_next_time(s, checker, offset, count, expected):
    image, (_, longer) = target(s), vertex_buffers(s, 12, 32)
    s.cmd("UpdateBuffer", dstBuffer=longer, dstOffset=offset, dataSize=4)
    rendering(s, image)
    draw(s, count)
    path = finish(s)
    assert status(path) == expected
    assert all(message.hazard for message in checker.validate(path, 1).messages)


@pytest.mark.parametrize(("size", "expected"), [(1024, 1), (512, 4)])
def test_indices_may_choose_any_vertex(s, size, expected):
    image, (vertices,) = target(s), vertex_buffers(s, 16)
    s.cmd("UpdateBuffer", dstBuffer=vertices, dstOffset=0, dataSize=size)
    rendering(s, image)
    s.cmd("BindIndexBuffer", buffer=s.buffer("indices", 6), offset=0, indexType="VK_INDEX_TYPE_UINT16")
    s.cmd("DrawIndexed", indexCount=3, instanceCount=1, firstIndex=0, firstInstance=0)
    assert status(finish(s)) == expected


@pytest.mark.parametrize(
    ("more", "offset", "expected"),
    [
        ({"drawCount": 1}, 32, 0),
        ({"drawCount": 2}, 32, 1),
        ({"drawCount": 2}, 16, 0),
        ({"maxDrawCount": 2}, 32, 4),
        ({"maxDrawCount": 2}, 512, 1),
        ({"maxDrawCount": 2}, 516, 0),
    ],
)
def test_indirect_draws_read_their_arguments_and_their_count(s, more, offset, expected):
    image, a = target(s), s.buffer("a")
    s.cmd("UpdateBuffer", dstBuffer=a, dstOffset=offset, dataSize=4)
    rendering(s, image)
    count = {"countBuffer": a, "countBufferOffset": 512} if "maxDrawCount" in more else {}
    s.cmd("DrawIndirect" + "Count" * bool(count), buffer=a, offset=0, stride=32, **more, **count)
    assert status(finish(s)) == expected


@pytest.mark.parametrize("draws", [0, 2])
@pytest.mark.parametrize(("written", "expected"), [("predicate", "RAW"), ("counter", "RAW"), ("other", None)])
def test_conditional_rendering_and_transform_feedback_access_their_buffers(s, draws, written, expected):
    image, buffers = (
        target(s),
        {name: s.buffer(name) for name in ("predicate", "counter", "captured", "other")},
    )
    s.fill(buffers[written])
    rendering(s, image)
    s.cmd(
        "BeginConditionalRenderingEXT",
        pConditionalRenderingBegin={"buffer": buffers["predicate"], "offset": 0},
    )
    s.cmd("BindTransformFeedbackBuffersEXT", firstBinding=0, pBuffers=[buffers["captured"]], pOffsets=[0])
    s.cmd("BeginTransformFeedbackEXT", pCounterBuffers=[buffers["counter"]])
    for _ in range(draws):
        draw(s)
    s.cmd("EndTransformFeedbackEXT", pCounterBuffers=[buffers["counter"]])
    s.cmd("EndConditionalRenderingEXT")
    path = finish(s)
    assert {f for f in faults(path) if f[0] != "WAW"} == ({(expected, written)} if expected else set())
    assert status(path) == bool(expected)


WRITES = "layout(binding = 0) buffer B { uint v; } b; void main() { b.v = 1u; }"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("shaders")
    compiled(WRITES, "comp", made / "writes.bin")
    return made


def dispatched(s, folder, change):
    """A fill of `a`, and a dispatch that writes it unless `change` binds something else."""
    s.fill(a := s.buffer("a"))
    s.write(descriptors := s.compute("STORAGE_BUFFER", code="writes.bin"), a)
    change(descriptors)
    s.cmd("Dispatch")
    s.submit()
    (folder / "calls.json").write_text(s.text)
    return imported(folder / "calls.json")


def test_descriptors_that_may_have_been_replaced_give_no_certain_fault(folder):
    def by_template(s, descriptors, binding):
        entry = {"dstBinding": binding, "dstArrayElement": 0, "descriptorCount": 1}
        template = s.new("DescriptorUpdateTemplate", pDescriptorUpdateEntries=[entry])
        s.call(
            "UpdateDescriptorSetWithTemplate",
            descriptorSet=descriptors,
            descriptorUpdateTemplate=template,
            pData={},
        )

    point = {"pipelineBindPoint": "VK_PIPELINE_BIND_POINT_COMPUTE"}
    for change, expected in (
        (lambda s, descriptors: by_template(s, descriptors, 1), 1),
        (lambda s, descriptors: by_template(s, descriptors, 0), 4),
        (lambda s, _: s.cmd("BindResourceHeapEXT"), 4),
        (lambda s, _: s.cmd("BindPipeline", pipeline=999, **point), 4),
        (lambda s, descriptors: s.write(descriptors, 999), 4),
        (lambda s, descriptors: s.write(descriptors, 0), 0),
    ):
        s = Script()
        assert status(dispatched(s, folder, lambda d, s=s, change=change: change(s, d))) == expected


def test_a_shader_object_has_the_accesses_of_its_spirv(s, folder):
    def bind(_):
        compute = "VK_SHADER_STAGE_COMPUTE_BIT"
        info = {"stage": compute, "pCode": list((folder / "writes.bin").read_bytes()), "pName": "main"}
        s.call("CreateShadersEXT", pCreateInfos=[info], pShaders=[900])
        s.cmd("BindShadersEXT", pStages=[compute], pShaders=[900])

    path = dispatched(s, folder, bind)
    assert faults(path) == {("WAW", "a")} and not path.has_gaps


@pytest.mark.parametrize(("waited_at", "expected"), [("CLEAR", 0), ("FRAGMENT_SHADER", 1)])
def test_an_image_that_keeps_its_contents_must_still_wait_for_its_acquire(s, waited_at, expected):
    images = s.swapchain()
    for old, its_stage in (("UNDEFINED", "CLEAR"), ("PRESENT_SRC_KHR", waited_at)):
        s.acquire(0, acquired := s.new("Semaphore"))
        s.transition(images[0], old, "TRANSFER_DST_OPTIMAL", masks("CLEAR", "", "CLEAR", "TRANSFER_WRITE"))
        if old == "UNDEFINED":
            s.clear(images[0])
        s.transition(images[0], "TRANSFER_DST_OPTIMAL", "PRESENT_SRC_KHR")
        s.submit(wait=[acquired], signal=[rendered := s.new("Semaphore")])
        (batch,) = s.records[-1]["function"]["args"]["pSubmits"]
        batch["pWaitSemaphoreInfos"][0]["stageMask"] = stage(its_stage)
        s.present(0, rendered)
    assert status(s) == expected


@pytest.mark.parametrize(("waits", "expected"), [(True, 0), (False, 1)])
def test_a_present_fence_shows_that_the_frame_is_done(s, waits, expected):
    images, a, fence = s.swapchain(), s.buffer("a"), s.new("Fence")
    s.acquire(0, acquired := s.new("Semaphore"))
    s.transition(images[0], "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.clear(images[0])
    s.transition(images[0], "TRANSFER_DST_OPTIMAL", "PRESENT_SRC_KHR")
    s.fill(a)
    s.submit(wait=[acquired], signal=[rendered := s.new("Semaphore")])
    s.present(0, rendered)
    fences = {"sType": "VK_STRUCTURE_TYPE_SWAPCHAIN_PRESENT_FENCE_INFO_EXT", "pFences": [fence]}
    s.records[-1]["function"]["args"]["pPresentInfo"]["pNext"] = fences
    if waits:
        s.call("WaitForFences", pFences=[fence], waitAll=True, timeout=WHOLE)
    s.fill(a)
    s.submit()
    assert status(s) == expected
