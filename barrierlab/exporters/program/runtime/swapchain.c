// The images that `swapchain` names: a real swapchain's on a headless surface, or stand-ins.

static VkSurfaceKHR surface;
static VkSwapchainKHR swapchain;
static VkFence image_fences[MOST_IMAGES];
static bool presented[MOST_IMAGES];
static uint32_t next_stand_in;

static VkFence create_fence(void) {
    const VkFenceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    CHECK(vkCreateFence(h.device, &info, NULL, &fence));
    KEEP(FENCE, fence, NULL);
    return fence;
}

static void wait_and_reset(VkFence fence) {
    CHECK(vkWaitForFences(h.device, 1, &fence, VK_TRUE, UINT64_MAX));
    CHECK(vkResetFences(h.device, 1, &fence));
}

static bool surface_fits(VkSurfaceCapabilitiesKHR *capabilities) {
    const VkHeadlessSurfaceCreateInfoEXT info = {.sType = VK_STRUCTURE_TYPE_HEADLESS_SURFACE_CREATE_INFO_EXT};
    if (!has_headless_surface) return false;
    if (!surface && vkCreateHeadlessSurfaceEXT(instance, &info, NULL, &surface) != VK_SUCCESS) return false;
    for (size_t i = 0; i < COUNT(declared_queues); i++) {
        VkBool32 supported = VK_FALSE;
        vkGetPhysicalDeviceSurfaceSupportKHR(physical.handle, *declared_queues[i].family, surface,
                                             &supported);
        if (!supported && (i == 0 || declared_queues[i].presents)) return false;
    }
    CHECK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical.handle, surface, capabilities));
    ENUMERATE(VkSurfaceFormatKHR, formats, vkGetPhysicalDeviceSurfaceFormatsKHR, physical.handle, surface);
    bool has_format = false;
    for (uint32_t i = 0; i < formats_count; i++) has_format |= formats[i].format == stand_in_info.format;
    free(formats);
    return has_format && !(swapchain_usage & ~capabilities->supportedUsageFlags);
}

static VkPresentModeKHR present_mode(void) {
    ENUMERATE(VkPresentModeKHR, modes, vkGetPhysicalDeviceSurfacePresentModesKHR, physical.handle, surface);
    VkPresentModeKHR best = VK_PRESENT_MODE_FIFO_KHR;
    for (uint32_t i = 0; i < modes_count && best != VK_PRESENT_MODE_MAILBOX_KHR; i++)
        if (modes[i] == VK_PRESENT_MODE_MAILBOX_KHR || modes[i] == VK_PRESENT_MODE_IMMEDIATE_KHR)
            best = modes[i];
    free(modes);
    return best;
}

static bool create_swapchain(void) {
    VkSurfaceCapabilitiesKHR capabilities;
    if (!surface_fits(&capabilities)) return false;
    const uint32_t wished = capabilities.minImageCount > 3 ? capabilities.minImageCount : 3;
    const VkFlags alpha = capabilities.supportedCompositeAlpha;
    const VkSwapchainCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
        .surface = surface,
        .minImageCount = capabilities.maxImageCount && capabilities.maxImageCount < wished
                             ? capabilities.maxImageCount
                             : wished,
        .imageFormat = stand_in_info.format,
        .imageExtent = {stand_in_info.extent.width, stand_in_info.extent.height},
        .imageArrayLayers = 1,
        .imageUsage = swapchain_usage,
        .preTransform = capabilities.currentTransform,
        .compositeAlpha =
            (VkCompositeAlphaFlagBitsKHR)(alpha & (0 - alpha)), // the lowest: OPAQUE if it is there
        .presentMode = present_mode(),
        .clipped = VK_TRUE,
    };
    CHECK(vkCreateSwapchainKHR(h.device, &info, NULL, &swapchain));
    KEEP(SWAPCHAIN_KHR, swapchain, NULL);
    CHECK(vkGetSwapchainImagesKHR(h.device, swapchain, &image_count, NULL));
    if (image_count > MOST_IMAGES)
        fail(CANNOT_RUN, "The swapchain has %u images. Raise MOST_IMAGES.", image_count);
    CHECK(vkGetSwapchainImagesKHR(h.device, swapchain, &image_count, swapchain_images));
    for (uint32_t i = 0; i < image_count; i++)
        name_object(VK_OBJECT_TYPE_IMAGE, (uint64_t)swapchain_images[i], "swapchain");
    image_fences[0] = create_fence();
    return true;
}

static void create_swapchain_images(bool real) {
    swapchain = VK_NULL_HANDLE;
    image_count = 1;
    next_stand_in = 0;
    if (!swapchain_usage || (real && create_swapchain())) return;
    image_count = STAND_IN_IMAGES;
    for (uint32_t i = 0; i < image_count; i++) {
        create_image(&stand_in_info, 0, &swapchain_images[i]);
        KEEP(IMAGE, swapchain_images[i], "swapchain");
        image_fences[i] = create_fence();
        presented[i] = false;
    }
}

// For stand-ins, an empty submit signals or waits. It does so at no stage, so that it orders nothing.
static void submit_nothing(VkQueue queue, bool signals, uint32_t count, const VkSemaphore *semaphores,
                           VkFence fence) {
    VkSemaphoreSubmitInfo *uses = resized(NULL, count, sizeof *uses);
    for (uint32_t i = 0; i < count; i++)
        uses[i] =
            (VkSemaphoreSubmitInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, semaphores[i], 0, 0, 0};
    const VkSubmitInfo2 submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO_2,
        .waitSemaphoreInfoCount = signals ? 0 : count,
        .pWaitSemaphoreInfos = uses,
        .signalSemaphoreInfoCount = signals ? count : 0,
        .pSignalSemaphoreInfos = uses,
    };
    CHECK(vkQueueSubmit2(queue, 1, &submit, fence));
    free(uses);
}

void acquire(VkSemaphore semaphore, bool binary, bool host_waits) {
    if (swapchain) {
        const VkFence fence = host_waits ? image_fences[0] : VK_NULL_HANDLE;
        CHECK(vkAcquireNextImageKHR(h.device, swapchain, ACQUIRE_TIMEOUT_NS, semaphore, fence,
                                    &image_index));
        if (host_waits) wait_and_reset(fence);
        return;
    }
    image_index = next_stand_in;
    next_stand_in = (next_stand_in + 1) % image_count;
    if (presented[image_index]) wait_and_reset(image_fences[image_index]);
    presented[image_index] = false;
    if (binary) submit_nothing(*declared_queues[0].handle, true, 1, &semaphore, VK_NULL_HANDLE);
}

void present(VkQueue queue, uint32_t wait_count, const VkSemaphore *waits) {
    if (!swapchain) {
        submit_nothing(queue, false, wait_count, waits, image_fences[image_index]);
        presented[image_index] = true;
        return;
    }
    const VkPresentInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
        .waitSemaphoreCount = wait_count,
        .pWaitSemaphores = waits,
        .swapchainCount = 1,
        .pSwapchains = &swapchain,
        .pImageIndices = &image_index,
    };
    CHECK(vkQueuePresentKHR(queue, &info));
}
