// Device addresses, the sizes that this device needs for a build, and shader group handles.

VkDeviceAddress buffer_address(VkBuffer buffer) {
    const VkBufferDeviceAddressInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
        .buffer = buffer,
    };
    return vkGetBufferDeviceAddress(h.device, &info);
}

VkDeviceAddress structure_address(VkAccelerationStructureKHR structure) {
    const VkAccelerationStructureDeviceAddressInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_DEVICE_ADDRESS_INFO_KHR,
        .accelerationStructure = structure,
    };
    return vkGetAccelerationStructureDeviceAddressKHR(h.device, &info);
}

void check_build_sizes(const VkAccelerationStructureBuildGeometryInfoKHR *build, const uint32_t *counts,
                       VkDeviceSize size, VkDeviceSize extra, VkDeviceSize scratch_size, const char *what) {
    VkAccelerationStructureBuildSizesInfoKHR needs = {
        .sType = VK_STRUCTURE_TYPE_ACCELERATION_STRUCTURE_BUILD_SIZES_INFO_KHR,
    };
    vkGetAccelerationStructureBuildSizesKHR(h.device, VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR, build,
                                            counts, &needs);
    const bool update = build->mode == VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR;
    const VkDeviceSize scratch = update ? needs.updateScratchSize : needs.buildScratchSize;
    if (needs.accelerationStructureSize + extra > size || scratch > scratch_size)
        fail(CANNOT_RUN, "On this device, the structure in %s needs %" PRIu64 " bytes and %" PRIu64
             " of scratch memory.", what, needs.accelerationStructureSize + extra, scratch);
}

void write_shader_handles(VkPipeline pipeline, uint32_t count, uint8_t *table) {
    enum { HANDLE_BYTES = 32 };
    for (uint32_t group = 0; group < count; group++)
        CHECK(vkGetRayTracingShaderGroupHandlesKHR(h.device, pipeline, group, 1, HANDLE_BYTES,
                                                   table + group * RECORD_BYTES));
}

void require_cpu(const char *why) {
    if (physical.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) fail(CANNOT_RUN, "%s", why);
}
