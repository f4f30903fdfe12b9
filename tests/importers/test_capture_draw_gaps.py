"""What an import does not know of passes, draws, descriptors and presents never becomes a certain fault."""

import pytest
from vulkan_object import get_vulkan_object

from barrierlab.importers.capture import formats
from barrierlab.importers.capture.descriptors import Descriptors
from barrierlab.importers.capture.pipelines import Pipelines
from barrierlab.importers.capture.records import Record
from barrierlab.spec.formats import RUNNABLE_FORMATS
from barrierlab.spec.tables import Format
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


@pytest.mark.parametrize(("sides", "expected"), [((16, 16), 1), ((8, 16), 1), ((8, 8), 4), ((8,), 0)])
def test_passes_over_parts_of_an_attachment_may_not_meet(s, sides, expected):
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


@pytest.mark.parametrize(("store", "expected"), [("STORE", 0), ("NONE", 4)])
def test_a_draw_that_writes_no_colour_is_in_doubt_only_without_a_store(s, store, expected):
    rendering(s, target(s), store=store)
    s.cmd("SetColorWriteMaskEXT", firstAttachment=0, pColorWriteMasks=["0x0"])
    draw(s)
    assert status(finish(s)) == expected


def test_a_barrier_in_dynamic_rendering_puts_its_pass_in_doubt(s):
    s.call(
        "CreateDevice",
        physicalDevice=2,
        pCreateInfo={"ppEnabledExtensionNames": ["VK_KHR_dynamic_rendering_local_read"]},
    )
    rendering(s, target(s))
    draw(s)
    s.barrier()
    assert [step.op for step in finish(s).steps if step.assumed] == [
        "begin_rendering",
        "draw",
        "end_rendering",
    ]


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
    ("more", "expected"), [({"drawCount": 1}, 0), ({"drawCount": 2}, 4), ({"countBuffer": 1}, 4)]
)
def test_further_indirect_arguments_are_unseen(s, more, expected):
    rendering(s, target(s))
    s.cmd(
        "DrawIndirectCount" if "countBuffer" in more else "DrawIndirect",
        buffer=s.buffer("a"),
        offset=0,
        **more,
    )
    assert status(finish(s)) == expected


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
        (lambda s, _: s.cmd("SetDescriptorBufferOffsetsEXT", **point), 4),
        (lambda s, _: s.cmd("BindPipeline", pipeline=999, **point), 4),
        (lambda s, _: s.cmd("BeginConditionalRenderingEXT"), 4),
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


def test_an_inline_module_is_found_under_the_name_that_the_extractor_gives_it(tmp_path):
    compiled(WRITES, "frag", tmp_path / "sh7_16")
    inline = {"sType": "VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO", "pCode": "[Binary data]"}
    info = {"pStages": [{"stage": "VK_SHADER_STAGE_FRAGMENT_BIT", "module": 0, "pNext": inline}]}
    pipelines = Pipelines(Descriptors(), tmp_path, extracted=True)
    pipelines.handlers["vkCreateGraphicsPipelines"](
        Record("", {"pPipelines": [7], "pCreateInfos": [info]}, 1)
    )
    assert pipelines.pipelines[7].shaders[0].reflection.descriptors[0].writes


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


def test_no_stand_in_format_is_one_that_amd_lacks():
    names = {name.removeprefix("VK_FORMAT_") for name in get_vulkan_object().formats} - set(RUNNABLE_FORMATS)
    assert Format.D24_UNORM_S8_UINT not in {formats.stand_in(name, False) for name in names}
