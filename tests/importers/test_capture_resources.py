"""An import keeps texel regions, slices, planes, shared memory and the host's copies as they are."""

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput
from barrierlab.importers.capture import open_capture
from barrierlab.repair.fix import fix
from barrierlab.spec.tables import Layout
from tests.importers.script import Script, extent, layout, masks, subresources
from tests.importers.tools import faults, imported
from tests.importers.verdicts import status

CLEAN = set()


@pytest.fixture
def s():
    return Script()


def certain(s):
    """The faults of an import that has no gap."""
    s.submit()
    path = imported(s.text)
    assert analyze(path).complete and not path.approximated
    return faults(path)


def layers(aspect="COLOR", mip=0, layer=0, count=1):
    return {
        "aspectMask": f"VK_IMAGE_ASPECT_{aspect}_BIT",
        "mipLevel": mip,
        "baseArrayLayer": layer,
        "layerCount": count,
    }


def xyz(x=0, y=0, z=0):
    return {"x": x, "y": y, "z": z}


def general(s, name, format="R8G8B8A8_UNORM", depth=1, arrayLayers=1, **info):
    info |= {"imageType": f"VK_IMAGE_TYPE_{2 + (depth > 1)}D", "extent": extent(16) | {"depth": depth}}
    image = s.new("Image", name, format=f"VK_FORMAT_{format}", mipLevels=1, arrayLayers=arrayLayers, **info)
    s.transition(image, "UNDEFINED", "GENERAL")
    return image


def upload(s, buffer, image, offset=None, side=8, row=0, **part):
    region = {"bufferOffset": 0, "bufferRowLength": row, "bufferImageHeight": 0, "imageExtent": extent(side)}
    region |= {"imageSubresource": layers(**part), "imageOffset": offset or xyz()}
    s.cmd(
        "CopyBufferToImage",
        srcBuffer=buffer,
        dstImage=image,
        dstImageLayout=layout("GENERAL"),
        pRegions=[region],
    )


def between(s, command, src, dst, **region):
    sides = {
        "srcImage": src,
        "dstImage": dst,
        "srcImageLayout": layout("GENERAL"),
        "dstImageLayout": layout("GENERAL"),
    }
    s.cmd(command, **sides, pRegions=[{"srcSubresource": layers(), "dstSubresource": layers()} | region])


@pytest.mark.parametrize(
    ("offset", "meets"), [(xyz(8), False), (xyz(y=8), False), (xyz(7, 7), True), (xyz(z=1), False)]
)
def test_uploads_conflict_on_the_texels_and_slices_that_they_share(s, offset, meets):
    volume, staging = general(s, "volume", depth=4), s.buffer("staging")
    upload(s, staging, volume)
    s.barrier(masks("COPY", "TRANSFER_WRITE", "FRAGMENT_SHADER", "SHADER_READ"))
    upload(s, staging, volume, offset)
    assert certain(s) == ({("WAW", "volume")} if meets else CLEAN)


@pytest.mark.parametrize(("second", "expected"), [("PLANE_1", CLEAN), ("PLANE_0", {("WAW", "video")})])
def test_planes_are_apart(s, second, expected):
    video, staging = general(s, "video", "G8_B8R8_2PLANE_420_UNORM"), s.buffer("staging")
    upload(s, staging, video, side=16, aspect="PLANE_0")
    upload(s, staging, video, aspect=second)
    assert certain(s) == expected


@pytest.mark.parametrize(("offset", "expected"), [(32, CLEAN), (64, {("WAR", "staging")}), (480, CLEAN)])
def test_an_upload_reads_nothing_between_padded_rows(s, offset, expected):
    staging = s.buffer("staging")
    upload(s, staging, general(s, "image"), row=16)
    s.cmd("UpdateBuffer", dstBuffer=staging, dstOffset=offset, dataSize=4)
    assert certain(s) == expected


@pytest.mark.parametrize(("x", "expected"), [(8, CLEAN), (4, {("WAW", "blocks")})])
def test_a_copy_into_a_compressed_image_writes_a_block_for_each_texel(s, x, expected):
    blocks, staging = general(s, "blocks", "BC1_RGBA_UNORM_BLOCK"), s.buffer("staging")
    plain = general(s, "plain", "R32G32_UINT")
    upload(s, staging, plain, side=2)
    s.barrier()
    between(s, "CopyImage", plain, blocks, srcOffset=xyz(), dstOffset=xyz(), extent=extent(2))
    upload(s, staging, blocks, xyz(x), side=4)
    assert certain(s) == expected


@pytest.mark.parametrize(("z", "expected"), [(0, CLEAN), (2, {("WAW", "volume")})])
def test_layers_are_copied_to_slices(s, z, expected):
    array, volume = general(s, "array", arrayLayers=2), general(s, "volume", depth=4)
    s.cmd("ClearColorImage", image=array, imageLayout=layout("GENERAL"), pRanges=[subresources()])
    s.barrier()
    region = {"srcOffset": xyz(), "dstOffset": xyz(z=1), "extent": extent(16) | {"depth": 2}}
    between(s, "CopyImage", array, volume, srcSubresource=layers(count=2), **region)
    upload(s, s.buffer("staging"), volume, xyz(z=z))
    assert certain(s) == expected


@pytest.mark.parametrize(("x", "expected"), [(0, CLEAN), (1, {("WAW", "target")})])
def test_a_mirrored_blit_writes_between_its_corners(s, x, expected):
    source, target, staging = general(s, "source"), general(s, "target"), s.buffer("staging")
    upload(s, staging, source, side=16)
    s.barrier()
    corners = {"srcOffsets": [xyz(), xyz(16, 16, 1)], "dstOffsets": [xyz(16, 8), xyz(8, 0, 1)]}
    between(s, "BlitImage", source, target, **corners)
    upload(s, staging, target, xyz(x))
    assert certain(s) == expected


@pytest.mark.parametrize(
    ("region", "said"), [({}, "part of several planes"), ({"offset": xyz(2**40)}, "outside any image")]
)
def test_a_region_that_means_nothing_is_refused(s, region, said):
    upload(s, s.buffer("staging"), general(s, "video", "G8_B8R8_2PLANE_420_UNORM"), **region)
    s.submit()
    with open_capture(s.text) as capture, pytest.raises(BadInput, match=f"vkCmdCopyBufferToImage .*{said}"):
        capture.load(1, 1)


def test_a_copy_from_something_that_is_not_created_keeps_its_write(s):
    a = s.buffer("a")
    s.copy(999, a)
    s.fill(a)
    s.submit()
    path = imported(s.text)
    assert path.steps[0].incomplete and faults(path) == {("WAW", "a")}


@pytest.mark.parametrize(
    ("offset", "synchronized", "expected"), [(2048, False, 1), (2048, True, 0), (4096, False, 0)]
)
def test_an_image_takes_as_much_memory_as_the_device_said(s, offset, synchronized, expected):
    image, a = s.image("image"), s.buffer("a")
    s.call("GetImageMemoryRequirements", image=image, pMemoryRequirements={"size": 4096})
    s.call("BindImageMemory", image=image, memory=5, memoryOffset=0)
    s.call("BindBufferMemory", buffer=a, memory=5, memoryOffset=offset)
    s.transition(image, "UNDEFINED", "TRANSFER_DST_OPTIMAL")
    s.clear(image)
    if synchronized:
        s.barrier()
    s.fill(a)
    s.submit()
    path = imported(s.text)
    assert (status(path), status(fix(path).path)) == (expected, 0)
    shared = ("memory_5", 4096, offset) if offset < 4096 else (None, None, 0)
    assert (
        path.images["image"].memory,
        path.images["image"].memory_size,
        path.buffers["a"].memory_offset,
    ) == shared


def test_each_generation_of_aliases_has_a_memory_of_its_own(s):
    for names in ("ab", "cd"):
        buffers = [s.buffer(name) for name in names]
        for buffer in buffers:
            s.call("BindBufferMemory", buffer=buffer, memory=5, memoryOffset=0)
            s.fill(buffer)
        s.submit()
        for buffer in buffers:
            s.call("DestroyBuffer", buffer=buffer)
    assert faults(imported(s.text)) == {("WAW", "a"), ("WAW", "c")}


@pytest.mark.parametrize(("waits", "expected"), [(True, 0), (False, 1)])
def test_the_host_copies_into_an_image_that_the_device_reads(s, waits, expected):
    image = s.image("image")
    change = {"image": image, "oldLayout": layout("UNDEFINED"), "newLayout": layout("GENERAL")}
    s.call("TransitionImageLayoutEXT", pTransitions=[change | {"subresourceRange": subresources()}])
    region = {"imageSubresource": layers(), "imageOffset": xyz(), "imageExtent": extent(16)}
    info = {"dstImage": image, "dstImageLayout": layout("GENERAL"), "pRegions": [region]}
    s.call("CopyMemoryToImageEXT", pCopyMemoryToImageInfo=info)
    between(s, "CopyImage", image, general(s, "other"), srcOffset=xyz(), dstOffset=xyz(), extent=extent(16))
    s.submit()
    if waits:
        s.call("DeviceWaitIdle")
    s.call("CopyMemoryToImageEXT", pCopyMemoryToImageInfo=info)
    path = imported(s.text)
    assert [step.op for step in path.steps[:2]] == ["host_transition", "host_copy"] and status(
        path
    ) == expected


@pytest.mark.parametrize(("synchronized", "expected"), [(True, CLEAN), (False, {("RAW", "pictures")})])
def test_a_video_decode_reads_the_picture_that_the_last_one_wrote(s, synchronized, expected):
    s.call(
        "GetPhysicalDeviceQueueFamilyProperties",
        physicalDevice=2,
        pQueueFamilyProperties=[{"queueFlags": 7}, {"queueFlags": 0x20}],
    )
    s.call("GetDeviceQueue", queueFamilyIndex=1, pQueue=20)
    info = {
        "format": "VK_FORMAT_G8_B8R8_2PLANE_420_UNORM",
        "extent": extent(16),
        "mipLevels": 1,
        "arrayLayers": 2,
    }
    view, stream = s.view(image := s.new("Image", "pictures", **info)), s.buffer("stream")
    s.transition(image, "UNDEFINED", "VIDEO_DECODE_DPB_KHR")
    slots = [{"pPictureResource": {"imageViewBinding": view, "baseArrayLayer": layer}} for layer in (0, 1)]
    for index, slot in enumerate(slots):
        decode = {
            "srcBuffer": stream,
            "srcBufferOffset": 0,
            "srcBufferRange": 256,
            "pReferenceSlots": slots[:index],
        }
        decode |= {"dstPictureResource": slot["pPictureResource"], "pSetupReferenceSlot": slot}
        s.cmd("DecodeVideoKHR", pDecodeInfo=decode)
        if synchronized:
            s.barrier(masks("VIDEO_DECODE", "VIDEO_DECODE_WRITE", "VIDEO_DECODE", "VIDEO_DECODE_READ"))
    s.submit(queue=20)
    path = imported(s.text)
    assert faults(path) == expected and not path.has_gaps
    assert [access.layout for access in path.steps[1].accesses] == [None, Layout.VIDEO_DECODE_DPB_KHR]


def test_the_features_that_bear_on_synchronization_are_kept(s):
    chain = {"sType": "A", "meshShader": 1, "taskShader": 0, "pNext": {"sType": "B", "maintenance9": True}}
    info = {"pEnabledFeatures": {"geometryShader": 1, "wideLines": 1}, "pNext": chain}
    s.call(
        "CreateDevice", physicalDevice=2, pCreateInfo=info | {"ppEnabledExtensionNames": ["VK_KHR_swapchain"]}
    )
    s.submit()
    assert imported(s.text).features == ("geometryShader", "maintenance9", "meshShader")
