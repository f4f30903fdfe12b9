// Objects, their memory, and destroying them in reverse order.

typedef struct {
    VkObjectType type;
    uint64_t handle;
} Kept;

// Small resources share a block, as devices limit the number of allocations.
typedef struct {
    VkDeviceMemory memory;
    VkDeviceSize size, used;
    uint8_t *mapped;
} Block;

enum { BLOCK_BYTES = 1 << 20, SLACK = 256 }; // the slack keeps indirect arguments from reaching a neighbour
typedef enum { FOR_BUFFERS, FOR_MAPPED_BUFFERS, FOR_IMAGES, PURPOSES } Purpose;

static Kept *kept;
static size_t kept_count;
static Block blocks[VK_MAX_MEMORY_TYPES][PURPOSES];

static void name_object(VkObjectType type, uint64_t handle, const char *name) {
    const VkDebugUtilsObjectNameInfoEXT info = {
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT,
        .objectType = type,
        .objectHandle = handle,
        .pObjectName = name,
    };
    if (name && labelled) CHECK(vkSetDebugUtilsObjectNameEXT(h.device, &info));
}

void keep(VkObjectType type, uint64_t handle, const char *name) {
    if (kept_count % 256 == 0) kept = resized(kept, kept_count + 256, sizeof *kept);
    kept[kept_count++] = (Kept){type, handle};
    name_object(type, handle, name);
}

void renew_event(VkEvent *event) {
    const VkEventCreateInfo info = {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    CHECK(vkCreateEvent(h.device, &info, NULL, event));
    KEEP(EVENT, *event, NULL);
}

static void destroy_down_to(size_t count) {
    CHECK(vkDeviceWaitIdle(h.device));
    while (kept_count > count) {
        const Kept last = kept[--kept_count];
#define DESTROY(TYPE, Type, function)                \
    case VK_OBJECT_TYPE_##TYPE:                      \
        function(h.device, (Type)last.handle, NULL); \
        break
        switch (last.type) {
            DESTROY(ACCELERATION_STRUCTURE_KHR, VkAccelerationStructureKHR, vkDestroyAccelerationStructureKHR);
            DESTROY(BUFFER, VkBuffer, vkDestroyBuffer);
            DESTROY(BUFFER_VIEW, VkBufferView, vkDestroyBufferView);
            DESTROY(COMMAND_POOL, VkCommandPool, vkDestroyCommandPool);
            DESTROY(DESCRIPTOR_POOL, VkDescriptorPool, vkDestroyDescriptorPool);
            DESTROY(DESCRIPTOR_SET_LAYOUT, VkDescriptorSetLayout, vkDestroyDescriptorSetLayout);
            DESTROY(DEVICE_MEMORY, VkDeviceMemory, vkFreeMemory);
            DESTROY(EVENT, VkEvent, vkDestroyEvent);
            DESTROY(FENCE, VkFence, vkDestroyFence);
            DESTROY(FRAMEBUFFER, VkFramebuffer, vkDestroyFramebuffer);
            DESTROY(IMAGE, VkImage, vkDestroyImage);
            DESTROY(IMAGE_VIEW, VkImageView, vkDestroyImageView);
            DESTROY(PIPELINE, VkPipeline, vkDestroyPipeline);
            DESTROY(PIPELINE_LAYOUT, VkPipelineLayout, vkDestroyPipelineLayout);
            DESTROY(QUERY_POOL, VkQueryPool, vkDestroyQueryPool);
            DESTROY(RENDER_PASS, VkRenderPass, vkDestroyRenderPass);
            DESTROY(SAMPLER, VkSampler, vkDestroySampler);
            DESTROY(SAMPLER_YCBCR_CONVERSION, VkSamplerYcbcrConversion, vkDestroySamplerYcbcrConversion);
            DESTROY(SEMAPHORE, VkSemaphore, vkDestroySemaphore);
            DESTROY(SHADER_MODULE, VkShaderModule, vkDestroyShaderModule);
            DESTROY(SWAPCHAIN_KHR, VkSwapchainKHR, vkDestroySwapchainKHR);
            default: fail(CANNOT_RUN, "Cannot destroy an object of type %d.", (int)last.type);
        }
    }
    memset(blocks, 0, sizeof blocks);
}

static uint32_t memory_type(uint32_t allowed, bool mapped) {
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(physical.handle, &memory);
    const VkFlags needed =
        mapped ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : 0;
    const VkFlags liked = mapped ? VK_MEMORY_PROPERTY_HOST_CACHED_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
    const VkFlags wishes[] = {needed | liked, needed};
    for (size_t wish = 0; wish < COUNT(wishes); wish++)
        for (uint32_t i = 0; i < memory.memoryTypeCount; i++)
            if (allowed >> i & 1 && (memory.memoryTypes[i].propertyFlags & wishes[wish]) == wishes[wish])
                return i;
    fail(CANNOT_RUN, "No memory type fits a resource.");
    return 0;
}

static Block new_block(VkDeviceSize size, uint32_t type, bool mapped) {
    Block block = {.size = size};
    const VkMemoryAllocateFlagsInfo addressed = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
        .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT,
    };
    const VkMemoryAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
        .pNext = USES_DEVICE_ADDRESSES ? &addressed : NULL,
        .allocationSize = size,
        .memoryTypeIndex = type,
    };
    CHECK(vkAllocateMemory(h.device, &info, NULL, &block.memory));
    void *pointer = NULL;
    if (mapped) CHECK(vkMapMemory(h.device, block.memory, 0, size, 0, &pointer));
    block.mapped = pointer;
    return block;
}

static VkDeviceSize aligned_up(VkDeviceSize offset, VkDeviceSize alignment) {
    return (offset + alignment - 1) / alignment * alignment;
}

static const Block *allocate(VkMemoryRequirements needs, Purpose purpose, VkDeviceSize *offset) {
    const uint32_t type = memory_type(needs.memoryTypeBits, purpose == FOR_MAPPED_BUFFERS);
    const VkDeviceSize size = needs.size + SLACK;
    Block *block = &blocks[type][purpose];
    *offset = aligned_up(block->used, needs.alignment);
    if (*offset + size > block->size) {
        *offset = 0;
        *block = new_block(size > BLOCK_BYTES ? size : BLOCK_BYTES, type, purpose == FOR_MAPPED_BUFFERS);
        KEEP(DEVICE_MEMORY, block->memory, NULL);
    }
    block->used = *offset + size;
    return block;
}

// With a buffer among them, every offset is kept. Images alone are packed anew, with this device's sizes:
// each goes as low as it can without meeting one that the path keeps apart from it.
void share_memory(uint32_t count, const Placement *placements, VkDeviceMemory *memory) {
    VkMemoryRequirements *needs = resized(NULL, count, sizeof *needs), all = {0, 1, UINT32_MAX};
    VkDeviceSize *offsets = resized(NULL, count, sizeof *offsets);
    bool fixed = false, mapped = false;
    for (uint32_t i = 0; i < count; i++) {
        if (placements[i].buffer) vkGetBufferMemoryRequirements(h.device, placements[i].buffer, &needs[i]);
        else vkGetImageMemoryRequirements(h.device, placements[i].image, &needs[i]);
        fixed |= placements[i].buffer != VK_NULL_HANDLE;
        mapped |= placements[i].mapped != NULL;
        all.memoryTypeBits &= needs[i].memoryTypeBits;
        if (needs[i].alignment > all.alignment) all.alignment = needs[i].alignment;
    }
    for (uint32_t i = 0; i < count; i++) {
        const Placement *one = &placements[i];
        offsets[i] = fixed ? one->begin : 0;
        for (uint32_t k = 0; k < i && !fixed; k++)
            if (placements[k].end <= one->begin && offsets[k] + needs[k].size > offsets[i])
                offsets[i] = aligned_up(offsets[k] + needs[k].size, all.alignment);
        if (offsets[i] % needs[i].alignment || (one->room && one->room < needs[i].size))
            fail(CANNOT_RUN, "This device cannot place %s as the path does: here it takes %" PRIu64
                 " bytes, at a multiple of %" PRIu64 ".", one->name, needs[i].size, needs[i].alignment);
        if (offsets[i] + needs[i].size > all.size) all.size = offsets[i] + needs[i].size;
    }
    const Block block = new_block(all.size + SLACK, memory_type(all.memoryTypeBits, mapped), mapped);
    for (uint32_t i = 0; i < count; i++) {
        const Placement *one = &placements[i];
        if (one->buffer) CHECK(vkBindBufferMemory(h.device, one->buffer, block.memory, offsets[i]));
        else CHECK(vkBindImageMemory(h.device, one->image, block.memory, offsets[i]));
        if (one->mapped) *one->mapped = memset(block.mapped + offsets[i], 0, (size_t)(one->end - one->begin));
    }
    *memory = block.memory;
    free(needs), free(offsets);
}

static void bind_planes(VkImage image, uint32_t count) {
    VkBindImagePlaneMemoryInfo planes[3];
    VkBindImageMemoryInfo bindings[3];
    for (uint32_t i = 0; i < count; i++) {
        const VkImageAspectFlagBits aspect = (VkImageAspectFlagBits)(VK_IMAGE_ASPECT_PLANE_0_BIT << i);
        const VkImagePlaneMemoryRequirementsInfo plane = {
            VK_STRUCTURE_TYPE_IMAGE_PLANE_MEMORY_REQUIREMENTS_INFO, NULL, aspect};
        const VkImageMemoryRequirementsInfo2 asked = {
            VK_STRUCTURE_TYPE_IMAGE_MEMORY_REQUIREMENTS_INFO_2, &plane, image};
        VkMemoryRequirements2 needs = {.sType = VK_STRUCTURE_TYPE_MEMORY_REQUIREMENTS_2};
        vkGetImageMemoryRequirements2(h.device, &asked, &needs);
        VkDeviceSize offset;
        const Block *block = allocate(needs.memoryRequirements, FOR_IMAGES, &offset);
        planes[i] = (VkBindImagePlaneMemoryInfo){VK_STRUCTURE_TYPE_BIND_IMAGE_PLANE_MEMORY_INFO, NULL, aspect};
        bindings[i] = (VkBindImageMemoryInfo){
            VK_STRUCTURE_TYPE_BIND_IMAGE_MEMORY_INFO, &planes[i], image, block->memory, offset};
    }
    CHECK(vkBindImageMemory2(h.device, count, bindings));
}

// The families that share a concurrent resource. Fewer than two make it exclusive.
static uint32_t sharers(int options, uint32_t families[KINDS]) {
    uint32_t count = 0, seen = 0;
    for (size_t i = 0; i < COUNT(declared_queues); i++) seen |= 1u << *declared_queues[i].family;
    for (uint32_t family = 0; family < MOST_FAMILIES; family++)
        if (seen >> family & 1) families[count++] = family;
    return options & CONCURRENT && count > 1 ? count : 0;
}

// Returns where a host-visible buffer is mapped.
uint8_t *create_buffer(const VkBufferCreateInfo *info, int options, VkBuffer *buffer) {
    uint32_t families[KINDS];
    VkBufferCreateInfo shared = *info;
    if ((shared.queueFamilyIndexCount = sharers(options, families))) {
        shared.sharingMode = VK_SHARING_MODE_CONCURRENT;
        shared.pQueueFamilyIndices = families;
    }
    CHECK(vkCreateBuffer(h.device, &shared, NULL, buffer));
    if (options & UNBOUND) return NULL;
    VkMemoryRequirements needs;
    VkDeviceSize offset;
    vkGetBufferMemoryRequirements(h.device, *buffer, &needs);
    if (USES_DEVICE_ADDRESSES && needs.alignment < 256) needs.alignment = 256; // the most that commands ask
    const Block *block = allocate(needs, options & HOST_VISIBLE ? FOR_MAPPED_BUFFERS : FOR_BUFFERS, &offset);
    CHECK(vkBindBufferMemory(h.device, *buffer, block->memory, offset));
    return block->mapped ? memset(block->mapped + offset, 0, (size_t)info->size) : NULL;
}

void create_image(const VkImageCreateInfo *info, int options, VkImage *image) {
    VkImageFormatProperties most;
    if (vkGetPhysicalDeviceImageFormatProperties(physical.handle, info->format, info->imageType, info->tiling,
                                                 info->usage, info->flags, &most) != VK_SUCCESS ||
        !(most.sampleCounts & info->samples) || info->arrayLayers > most.maxArrayLayers ||
        info->mipLevels > most.maxMipLevels || info->extent.depth > most.maxExtent.depth ||
        info->extent.width > most.maxExtent.width || info->extent.height > most.maxExtent.height)
        fail(CANNOT_RUN, "This device cannot make a %ux%u image of format %d with %d samples and usage 0x%x.",
             info->extent.width, info->extent.height, (int)info->format, (int)info->samples, info->usage);
    uint32_t families[KINDS];
    VkImageCreateInfo shared = *info;
    if ((shared.queueFamilyIndexCount = sharers(options, families))) {
        shared.sharingMode = VK_SHARING_MODE_CONCURRENT;
        shared.pQueueFamilyIndices = families;
    }
    CHECK(vkCreateImage(h.device, &shared, NULL, image));
    if (info->flags & VK_IMAGE_CREATE_DISJOINT_BIT) bind_planes(*image, options & THREE_PLANES ? 3 : 2);
    if (info->flags & VK_IMAGE_CREATE_DISJOINT_BIT || options & UNBOUND) return;
    VkMemoryRequirements needs;
    VkDeviceSize offset;
    vkGetImageMemoryRequirements(h.device, *image, &needs);
    const Block *block = allocate(needs, FOR_IMAGES, &offset);
    CHECK(vkBindImageMemory(h.device, *image, block->memory, offset));
}

void create_set(VkDescriptorSet *set, VkDescriptorPool pool, VkDescriptorSetLayout layout, uint32_t count,
                const Descriptor *descriptors) {
    const VkDescriptorSetAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
        .descriptorPool = pool,
        .descriptorSetCount = 1,
        .pSetLayouts = &layout,
    };
    CHECK(vkAllocateDescriptorSets(h.device, &allocation, set));
    const VkPhysicalDeviceLimits *limits = &physical.properties.limits;
    for (uint32_t i = 0; i < count; i++) {
        const VkDescriptorBufferInfo *bound = &descriptors[i].buffer;
        const bool uniform = descriptors[i].type == VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER;
        const uint64_t most = uniform ? limits->maxUniformBufferRange : limits->maxStorageBufferRange;
        const uint64_t alignment =
            uniform ? limits->minUniformBufferOffsetAlignment : limits->minStorageBufferOffsetAlignment;
        if (bound->offset % alignment || bound->range > most)
            fail(CANNOT_RUN, "This device cannot bind %" PRIu64 " bytes at offset %" PRIu64
                 ": the offset must be a multiple of %" PRIu64 ", and the size at most %" PRIu64 ".",
                 bound->range, bound->offset, alignment, most);
        const VkWriteDescriptorSetAccelerationStructureKHR structure = {
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET_ACCELERATION_STRUCTURE_KHR,
            .accelerationStructureCount = 1,
            .pAccelerationStructures = &descriptors[i].structure,
        };
        const VkWriteDescriptorSet write = {
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .pNext = descriptors[i].structure ? &structure : NULL,
            .dstSet = *set,
            .dstBinding = i,
            .descriptorCount = 1,
            .descriptorType = descriptors[i].type,
            .pImageInfo = &descriptors[i].image,
            .pBufferInfo = bound,
            .pTexelBufferView = &descriptors[i].texels,
        };
        vkUpdateDescriptorSets(h.device, 1, &write, 0, NULL);
    }
}
