"""The lab's calls for ray tracing, which `lowering/acceleration_structures.py` describes."""

from typing import Any

import vulkan
from vulkan import ffi

from barrierlab.errors import Unavailable
from barrierlab.lowering.binding_tables import RECORD_BYTES
from barrierlab.lowering.values import Const, Handle, const, info
from barrierlab.runtime.gpu.device import Device
from barrierlab.runtime.gpu.resources import Bytes

_HANDLE_BYTES = 32  # shaderGroupHandleSize, on every device


def get_address(device: Device, owner: Handle, handle: int) -> int:
    if owner.type == "VkBuffer":
        function, asked = "vkGetBufferDeviceAddress", info("VkBufferDeviceAddressInfo", buffer=handle)
    else:
        function = "vkGetAccelerationStructureDeviceAddressKHR"
        asked = info("VkAccelerationStructureDeviceAddressInfoKHR", accelerationStructure=handle)
    return int(device.api.value(function, device.handle, asked))


def check_build_sizes(device: Device, given: dict[str, Any]) -> None:
    type = vulkan.VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR
    sizes = ffi.new("VkAccelerationStructureBuildSizesInfoKHR *", [type])
    build, on_device = given["pBuildInfo"], const("VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR")
    device.api.call(
        "vkGetAccelerationStructureBuildSizesKHR",
        device.handle,
        on_device,
        build,
        given["pMaxPrimitiveCounts"],
        sizes,
    )
    is_update = dict(build.fields)["mode"] == const("VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR")
    size = sizes.accelerationStructureSize + given["extra"]
    scratch = sizes.updateScratchSize if is_update else sizes.buildScratchSize
    for noun, needed, has in (
        ("the structure in", size, given["size"]),
        ("the scratch memory for", scratch, given["scratchSize"]),
    ):
        if not isinstance(has, Const) and needed > has:
            raise Unavailable(
                f"On this device, {noun} {given['pWhat']} needs {needed:,} bytes. The path gives it {has:,}."
            )


def write_shader_handles(device: Device, pipeline: int, count: int, table: Bytes) -> None:
    for group in range(count):
        record = ffi.from_buffer(table[group * RECORD_BYTES :])
        device.api.call(
            "vkGetRayTracingShaderGroupHandlesKHR", device.handle, pipeline, group, 1, _HANDLE_BYTES, record
        )


def require_cpu(device: Device, why: str) -> None:
    if device.physical.properties.deviceType != vulkan.VK_PHYSICAL_DEVICE_TYPE_CPU:
        raise Unavailable(why)
