// The images that a path acquires: those of real swapchains on headless surfaces, or stand-ins.

typedef struct {
    VkSurfaceKHR surface;
    VkSwapchainKHR handle;
    VkImage images[MOST_IMAGES];
    VkFence fences[MOST_IMAGES];
    bool presented[MOST_IMAGES];
    uint32_t count, next;
    uint32_t unseen; // where contents are kept, a bit for each real image that was not presented yet
} Swapchain;

static Swapchain swapchains[SWAPCHAINS + 1];
static bool real_swapchains;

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

static bool surface_fits(const DeclaredSwapchain *wanted, VkSurfaceKHR *surface) {
    const VkHeadlessSurfaceCreateInfoEXT info = {.sType = VK_STRUCTURE_TYPE_HEADLESS_SURFACE_CREATE_INFO_EXT};
    if (!has_headless_surface) return false;
    if (!*surface && vkCreateHeadlessSurfaceEXT(instance, &info, NULL, surface) != VK_SUCCESS) return false;
    for (size_t i = 0; i < COUNT(declared_queues); i++) {
        VkBool32 supported = VK_FALSE;
        vkGetPhysicalDeviceSurfaceSupportKHR(physical.handle, *declared_queues[i].family, *surface,
                                             &supported);
        if (!supported && (i == 0 || declared_queues[i].presents)) return false;
    }
    VkSurfaceCapabilitiesKHR has;
    CHECK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical.handle, *surface, &has));
    ENUMERATE(VkSurfaceFormatKHR, formats, vkGetPhysicalDeviceSurfaceFormatsKHR, physical.handle, *surface);
    bool has_format = false;
    for (uint32_t i = 0; i < formats_count; i++) has_format |= formats[i].format == wanted->stand_in.format;
    free(formats);
    return has_format && !(wanted->usage & ~has.supportedUsageFlags) &&
           wanted->stand_in.arrayLayers <= has.maxImageArrayLayers &&
           (!has.maxImageCount || has.minImageCount + wanted->held - 1 <= has.maxImageCount);
}

static VkPresentModeKHR present_mode(VkSurfaceKHR surface) {
    ENUMERATE(VkPresentModeKHR, modes, vkGetPhysicalDeviceSurfacePresentModesKHR, physical.handle, surface);
    VkPresentModeKHR best = VK_PRESENT_MODE_FIFO_KHR;
    for (uint32_t i = 0; i < modes_count && best != VK_PRESENT_MODE_MAILBOX_KHR; i++)
        if (modes[i] == VK_PRESENT_MODE_MAILBOX_KHR || modes[i] == VK_PRESENT_MODE_IMMEDIATE_KHR)
            best = modes[i];
    free(modes);
    return best;
}

static void create_swapchain(const DeclaredSwapchain *wanted, Swapchain *made) {
    VkSurfaceCapabilitiesKHR has;
    CHECK(vkGetPhysicalDeviceSurfaceCapabilitiesKHR(physical.handle, made->surface, &has));
    const uint32_t needed = has.minImageCount + wanted->held - 1, wished = needed > 3 ? needed : 3;
    const VkFlags alpha = has.supportedCompositeAlpha;
    uint32_t families[KINDS];
    const uint32_t family_count = sharers(wanted->concurrent ? CONCURRENT : 0, families);
    const VkSwapchainCreateInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_SWAPCHAIN_CREATE_INFO_KHR,
        .surface = made->surface,
        .minImageCount = has.maxImageCount && has.maxImageCount < wished ? has.maxImageCount : wished,
        .imageFormat = wanted->stand_in.format,
        .imageExtent = {wanted->stand_in.extent.width, wanted->stand_in.extent.height},
        .imageArrayLayers = wanted->stand_in.arrayLayers,
        .imageUsage = wanted->usage,
        .imageSharingMode = family_count ? VK_SHARING_MODE_CONCURRENT : VK_SHARING_MODE_EXCLUSIVE,
        .queueFamilyIndexCount = family_count,
        .pQueueFamilyIndices = families,
        .preTransform = has.currentTransform,
        .compositeAlpha =
            (VkCompositeAlphaFlagBitsKHR)(alpha & (0 - alpha)), // the lowest: OPAQUE if it is there
        .presentMode = present_mode(made->surface),
        .clipped = !wanted->keeps,
    };
    CHECK(vkCreateSwapchainKHR(h.device, &info, NULL, &made->handle));
    KEEP(SWAPCHAIN_KHR, made->handle, NULL);
    CHECK(vkGetSwapchainImagesKHR(h.device, made->handle, &made->count, NULL));
    if (made->count > MOST_IMAGES)
        fail(CANNOT_RUN, "The swapchain has %u images. Raise MOST_IMAGES.", made->count);
    CHECK(vkGetSwapchainImagesKHR(h.device, made->handle, &made->count, made->images));
    if (wanted->keeps && made->count > MOST_KEPT)
        fail(CANNOT_RUN, "The swapchain has too many images to present each once.");
    made->unseen = wanted->keeps ? (1u << made->count) - 1 : 0;
    made->fences[0] = create_fence();
}

static void create_stand_ins(const DeclaredSwapchain *wanted, Swapchain *made) {
    made->count = wanted->stand_ins;
    made->next = 0;
    for (uint32_t i = 0; i < made->count; i++) {
        create_image(&wanted->stand_in, wanted->concurrent ? CONCURRENT : 0, &made->images[i]);
        KEEP(IMAGE, made->images[i], NULL);
        made->fences[i] = create_fence();
        made->presented[i] = false;
    }
}

static void create_swapchain_images(bool real) {
    for (int i = 0; i < SWAPCHAINS; i++)
        real = real && surface_fits(&declared_swapchains[i], &swapchains[i].surface);
    real_swapchains = real;
    for (int i = 0; i < SWAPCHAINS; i++)
        (real ? create_swapchain : create_stand_ins)(&declared_swapchains[i], &swapchains[i]);
    for (uint32_t n = 1; n <= IMAGE_NAMES; n++) {
        const ImageName *name = &image_names[n];
        image_count[n] = name->images ? swapchains[name->swapchain].count : 1;
        for (uint32_t i = 0; name->images && i < image_count[n]; i++) {
            name->images[i] = swapchains[name->swapchain].images[i];
            if (!name->turn) name_object(VK_OBJECT_TYPE_IMAGE, (uint64_t)name->images[i], name->name);
        }
    }
}

// Makes each index the one that the next acquire of a stand-in will give.
static void look_ahead(void) {
    for (uint32_t n = 1; n <= IMAGE_NAMES; n++)
        image_index[n] = (swapchains[image_names[n].swapchain].next + image_names[n].turn) % image_count[n];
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

void acquire(uint32_t name, VkSemaphore semaphore, bool binary, VkFence fence, bool host_waits) {
    Swapchain *own = &swapchains[image_names[name].swapchain];
    if (real_swapchains) {
        if (host_waits) fence = own->fences[0];
        CHECK(vkAcquireNextImageKHR(h.device, own->handle, ACQUIRE_TIMEOUT_NS, semaphore, fence,
                                    &image_index[name]));
        if (host_waits) wait_and_reset(fence);
        const uint32_t index = image_index[name];
        if (own->unseen && !(own->unseen >> index & 1)) { // to get another image, it holds this one
            acquire(name, VK_NULL_HANDLE, false, VK_NULL_HANDLE, true);
            const uint32_t other = image_index[name];
            image_index[name] = index;
            present(*declared_queues[0].handle, 0, NULL, 1, &name);
            image_index[name] = other;
        }
        own->unseen &= ~(1u << image_index[name]);
        return;
    }
    const uint32_t index = image_index[name] = own->next;
    own->next = (index + 1) % own->count;
    if (own->presented[index]) wait_and_reset(own->fences[index]);
    own->presented[index] = false;
    if (binary || fence) submit_nothing(*declared_queues[0].handle, true, binary, &semaphore, fence);
}

void present(VkQueue queue, uint32_t wait_count, const VkSemaphore *waits, uint32_t count,
             const uint32_t *names) {
    VkSwapchainKHR handles[IMAGE_NAMES];
    uint32_t indices[IMAGE_NAMES];
    for (uint32_t i = 0; i < count; i++) {
        Swapchain *own = &swapchains[image_names[names[i]].swapchain];
        handles[i] = own->handle;
        indices[i] = image_index[names[i]];
        if (real_swapchains) continue;
        submit_nothing(queue, false, i ? 0 : wait_count, waits, own->fences[indices[i]]);
        own->presented[indices[i]] = true;
    }
    const VkPresentInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_PRESENT_INFO_KHR,
        .waitSemaphoreCount = wait_count,
        .pWaitSemaphores = waits,
        .swapchainCount = count,
        .pSwapchains = handles,
        .pImageIndices = indices,
    };
    if (real_swapchains) CHECK(vkQueuePresentKHR(queue, &info));
}
