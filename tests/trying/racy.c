/* Small frames with one mistake each, which the first argument picks. It prints the sum of what was copied.
   Further arguments: sync2, once (it records only the first frame), forever, strict (it aborts on a message),
   other (its barrier has other masks), idle (it fills nothing). */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define OK(call) do { if ((call) != VK_SUCCESS) { fprintf(stderr, "failed: %s\n", #call); exit(9); } } while (0)
#define INFO(type, name, ...) &(type){.sType = VK_STRUCTURE_TYPE_##name, __VA_ARGS__}
#define STAGE(name) VK_PIPELINE_STAGE_##name##_BIT
#define ACCESS(name) VK_ACCESS_##name##_BIT
#define ANY (ACCESS(MEMORY_READ) | ACCESS(MEMORY_WRITE))

static char **words;
static VkDevice device;
static VkQueue queue;
static VkCommandBuffer buffers[2], cmd;
static VkBuffer source, target;
static VkImage image;
static VkImageView view;
static VkEvent event;
static VkRenderPass pass;
static VkFramebuffer framebuffer;
static const VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
static const VkRect2D area = {{0, 0}, {8, 8}};

static int has(const char *word) {
    for (char **each = words + 1; *each; each++)
        if (!strcmp(*each, word)) return 1;
    return 0;
}

static VkDeviceMemory memory(void) {
    VkDeviceMemory made;
    OK(vkAllocateMemory(device, INFO(VkMemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 65536), NULL, &made));
    return made;
}

static VkBuffer buffer(VkDeviceMemory place) {
    VkBuffer made;
    OK(vkCreateBuffer(device, INFO(VkBufferCreateInfo, BUFFER_CREATE_INFO, .size = 256, .usage = 3), NULL, &made));
    OK(vkBindBufferMemory(device, made, place, 0));
    return made;
}

static void barrier(VkFlags from, VkFlags written, VkFlags to, VkFlags read) {
    VkMemoryBarrier2 modern = {VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, NULL, from, written, to, read};
    VkMemoryBarrier legacy = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, written, read};
    if (has("sync2")) vkCmdPipelineBarrier2(cmd, INFO(VkDependencyInfo, DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &modern));
    else vkCmdPipelineBarrier(cmd, from, to, 0, 1, &legacy, 0, NULL, 0, NULL);
}

static void transition(VkFlags from, VkFlags written, VkImageLayout old, VkFlags to, VkFlags read, VkImageLayout new) {
    VkImageMemoryBarrier2 modern = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER_2, NULL, from, written, to, read, old, new, 0, 0, image, whole};
    VkImageMemoryBarrier legacy = {VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER, NULL, written, read, old, new, 0, 0, image, whole};
    VkBufferMemoryBarrier2 spare2 = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER_2, NULL, from, 0, to, 0, 0, 0, source, 0, 256};
    VkBufferMemoryBarrier spare = {VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER, NULL, 0, 0, 0, 0, source, 0, 256};
    if (has("sync2")) vkCmdPipelineBarrier2(cmd, INFO(VkDependencyInfo, DEPENDENCY_INFO, .bufferMemoryBarrierCount = 1,
        .pBufferMemoryBarriers = &spare2, .imageMemoryBarrierCount = 1, .pImageMemoryBarriers = &modern));
    else vkCmdPipelineBarrier(cmd, from, to, 0, 0, NULL, 1, &spare, 1, &legacy);
}

static void split_barrier(VkFlags from) {
    VkMemoryBarrier2 modern = {VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, NULL, from, 0, STAGE(TRANSFER), ACCESS(TRANSFER_READ)};
    VkMemoryBarrier legacy = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, 0, ACCESS(TRANSFER_READ)};
    VkDependencyInfo *info = INFO(VkDependencyInfo, DEPENDENCY_INFO, .memoryBarrierCount = 1, .pMemoryBarriers = &modern);
    if (has("sync2")) vkCmdSetEvent2(cmd, event, info), vkCmdWaitEvents2(cmd, 1, &event, info);
    else vkCmdSetEvent(cmd, event, from), vkCmdWaitEvents(cmd, 1, &event, from, STAGE(TRANSFER), 1, &legacy, 0, NULL, 0, NULL);
}

/* It lacks the dependency on what follows it. */
static void make_pass(void) {
    VkImageLayout drawn = VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL, read = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    VkFlags output = STAGE(COLOR_ATTACHMENT_OUTPUT), written = ACCESS(COLOR_ATTACHMENT_WRITE);
    VkMemoryBarrier2 masks = {VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, NULL, output, 0, output, written};
    if (has("sync2")) OK(vkCreateRenderPass2(device, INFO(VkRenderPassCreateInfo2, RENDER_PASS_CREATE_INFO_2, .attachmentCount = 1,
        .pAttachments = INFO(VkAttachmentDescription2, ATTACHMENT_DESCRIPTION_2, .format = VK_FORMAT_R8G8B8A8_UNORM, .samples = 1,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .finalLayout = read),
        .subpassCount = 1, .pSubpasses = INFO(VkSubpassDescription2, SUBPASS_DESCRIPTION_2, .colorAttachmentCount = 1,
            .pColorAttachments = INFO(VkAttachmentReference2, ATTACHMENT_REFERENCE_2, .layout = drawn)),
        .dependencyCount = 1, .pDependencies = INFO(VkSubpassDependency2, SUBPASS_DEPENDENCY_2, .pNext = &masks,
            .srcSubpass = VK_SUBPASS_EXTERNAL)), NULL, &pass));
    else OK(vkCreateRenderPass(device, INFO(VkRenderPassCreateInfo, RENDER_PASS_CREATE_INFO, .attachmentCount = 1,
        .pAttachments = &(VkAttachmentDescription){.format = VK_FORMAT_R8G8B8A8_UNORM, .samples = 1,
            .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR, .finalLayout = read},
        .subpassCount = 1, .pSubpasses = &(VkSubpassDescription){.colorAttachmentCount = 1, .pColorAttachments = &(VkAttachmentReference){0, drawn}},
        .dependencyCount = 1, .pDependencies = &(VkSubpassDependency){VK_SUBPASS_EXTERNAL, 0, output, output, 0, written, 0}), NULL, &pass));
}

/* The framebuffer is made with a twin from another place, which must stay compatible. */
static void make_image(void) {
    OK(vkCreateImage(device, INFO(VkImageCreateInfo, IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D, .format = VK_FORMAT_R8G8B8A8_UNORM,
        .extent = {8, 8, 1}, .mipLevels = 1, .arrayLayers = 1, .samples = 1, .usage = 3 | VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT), NULL, &image));
    OK(vkBindImageMemory(device, image, memory(), 0));
    OK(vkCreateImageView(device, INFO(VkImageViewCreateInfo, IMAGE_VIEW_CREATE_INFO, .image = image, .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = VK_FORMAT_R8G8B8A8_UNORM, .subresourceRange = whole), NULL, &view));
    make_pass();
    OK(vkCreateFramebuffer(device, INFO(VkFramebufferCreateInfo, FRAMEBUFFER_CREATE_INFO, .renderPass = pass, .attachmentCount = 1,
        .pAttachments = &view, .width = 8, .height = 8, .layers = 1), NULL, &framebuffer));
    make_pass();
}

static void render(VkRenderingFlags flags) {
    vkCmdBeginRendering(cmd, INFO(VkRenderingInfo, RENDERING_INFO, .flags = flags, .renderArea = area, .layerCount = 1, .colorAttachmentCount = 1,
        .pColorAttachments = INFO(VkRenderingAttachmentInfo, RENDERING_ATTACHMENT_INFO, .imageView = view,
            .imageLayout = VK_IMAGE_LAYOUT_GENERAL, .loadOp = VK_ATTACHMENT_LOAD_OP_CLEAR)));
    vkCmdEndRendering(cmd);
}

static void begin(int which) { OK(vkBeginCommandBuffer(cmd = buffers[which], INFO(VkCommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO))); }

static void record(uint32_t frame) {
    VkBufferImageCopy texels = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1}, .imageExtent = {8, 8, 1}};
    VkImageLayout general = VK_IMAGE_LAYOUT_GENERAL, read = VK_IMAGE_LAYOUT_TRANSFER_SRC_OPTIMAL;
    VkClearValue red = {{{1, 0, 0, 0}}};
    begin(0);
    if (has("image")) {
        transition(STAGE(TOP_OF_PIPE), 0, VK_IMAGE_LAYOUT_UNDEFINED, STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), general);
        vkCmdClearColorImage(cmd, image, general, &red.color, 1, &whole);
        transition(STAGE(TOP_OF_PIPE), 0, general, STAGE(TRANSFER), ACCESS(TRANSFER_READ), read);
    } else if (has("pass")) {
        vkCmdBeginRenderPass(cmd, INFO(VkRenderPassBeginInfo, RENDER_PASS_BEGIN_INFO, .renderPass = pass, .framebuffer = framebuffer,
            .renderArea = area, .clearValueCount = 1, .pClearValues = &red), VK_SUBPASS_CONTENTS_INLINE);
        vkCmdEndRenderPass(cmd);
    } else if (has("suspended")) {
        transition(STAGE(TOP_OF_PIPE), 0, VK_IMAGE_LAYOUT_UNDEFINED, STAGE(ALL_COMMANDS), ANY, read = general);
        render(VK_RENDERING_SUSPENDING_BIT), render(VK_RENDERING_RESUMING_BIT);
    } else {
        for (int turn = 0; turn < 1 + has("twice"); turn++) { /* only the second turn needs the barrier */
            if ((turn || !has("twice")) && !has("idle")) vkCmdFillBuffer(cmd, source, 0, 256, frame);
            if (has("twice") || has("wide")) barrier(STAGE(ALL_COMMANDS), ACCESS(MEMORY_WRITE), STAGE(ALL_COMMANDS), ANY);
        }
    }
    if (has("wide")) barrier(STAGE(TRANSFER), 0, STAGE(TRANSFER), 0); /* needless */
    if (has("stage")) barrier(has("other") ? STAGE(VERTEX_SHADER) : STAGE(COMPUTE_SHADER), 0, STAGE(TRANSFER), ACCESS(TRANSFER_READ)); /* wrong */
    if (has("event")) split_barrier(STAGE(COMPUTE_SHADER));
    OK(vkEndCommandBuffer(cmd));
    begin(1);
    if (has("image") || has("pass") || has("suspended")) vkCmdCopyImageToBuffer(cmd, image, read, target, 1, &texels);
    else vkCmdCopyBuffer(cmd, source, target, 1, &(VkBufferCopy){0, 0, 256}); /* the read */
    if (!has("unseen")) barrier(STAGE(TRANSFER), ACCESS(TRANSFER_WRITE), STAGE(HOST), ACCESS(HOST_READ));
    OK(vkEndCommandBuffer(cmd));
}

/* With a semaphore, each command buffer is a batch, and the second waits at the wrong stage. */
static void submit(VkSemaphore semaphore) {
    uint32_t parts = semaphore ? 2 : 1, some = parts - 1;
    VkPipelineStageFlags late = STAGE(FRAGMENT_SHADER);
    VkSubmitInfo legacy[2] = {{VK_STRUCTURE_TYPE_SUBMIT_INFO, NULL, 0, NULL, NULL, 2 / parts, buffers, some, &semaphore},
                              {VK_STRUCTURE_TYPE_SUBMIT_INFO, NULL, 1, &semaphore, &late, 1, buffers + 1, 0, NULL}};
    VkCommandBufferSubmitInfo infos[2] = {{VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, buffers[0], 0},
                                          {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, buffers[1], 0}};
    VkSemaphoreSubmitInfo use = {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, semaphore, 0, late, 0};
    VkSubmitInfo2 modern[2] = {{VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, 0, NULL, 2 / parts, infos, some, &use},
                               {VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL, 0, 1, &use, 1, infos + 1, 0, NULL}};
    OK(has("sync2") ? vkQueueSubmit2(queue, parts, modern, VK_NULL_HANDLE) : vkQueueSubmit(queue, parts, legacy, VK_NULL_HANDLE));
}

static VkBool32 give_up(VkDebugUtilsMessageSeverityFlagBitsEXT a, VkFlags b, const VkDebugUtilsMessengerCallbackDataEXT *c, void *d) { exit(7); }

int main(int count, char **arguments) {
    words = arguments;
    VkInstance instance;
    const char *extension = "VK_EXT_debug_utils";
    OK(vkCreateInstance(INFO(VkInstanceCreateInfo, INSTANCE_CREATE_INFO, .enabledExtensionCount = has("strict"), .ppEnabledExtensionNames = &extension,
        .pApplicationInfo = INFO(VkApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3)), NULL, &instance));
    VkDebugUtilsMessengerEXT messenger;
    if (has("strict")) ((PFN_vkCreateDebugUtilsMessengerEXT)vkGetInstanceProcAddr(instance, "vkCreateDebugUtilsMessengerEXT"))(instance,
        INFO(VkDebugUtilsMessengerCreateInfoEXT, DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT, .messageSeverity = 0x1000, .messageType = 2,
            .pfnUserCallback = give_up), NULL, &messenger);
    VkPhysicalDevice physical;
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &physical);
    OK(vkCreateDevice(physical, INFO(VkDeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
        .pNext = INFO(VkPhysicalDeviceVulkan13Features, PHYSICAL_DEVICE_VULKAN_1_3_FEATURES, .synchronization2 = has("sync2"), .dynamicRendering = 1),
        .pQueueCreateInfos = INFO(VkDeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &(float){1})), NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkCommandPool pool;
    OK(vkCreateCommandPool(device, INFO(VkCommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO, .flags = 2), NULL, &pool));
    OK(vkAllocateCommandBuffers(device, INFO(VkCommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool, .commandBufferCount = 2), buffers));
    VkDeviceMemory seen = memory();
    uint32_t *result, sum = 0;
    source = buffer(memory()), target = buffer(seen);
    OK(vkMapMemory(device, seen, 0, VK_WHOLE_SIZE, 0, (void **)&result));
    make_image();
    VkSemaphore semaphore = VK_NULL_HANDLE;
    if (has("semaphore")) OK(vkCreateSemaphore(device, INFO(VkSemaphoreCreateInfo, SEMAPHORE_CREATE_INFO), NULL, &semaphore));
    for (uint32_t frame = 1; frame <= 4 || has("forever"); frame++) {
        OK(vkCreateEvent(device, INFO(VkEventCreateInfo, EVENT_CREATE_INFO), NULL, &event));
        if (frame == 1 || !has("once")) record(frame);
        submit(semaphore);
        OK(vkQueueWaitIdle(queue));
        vkDestroyEvent(device, event, NULL);
        sum += *result;
        if (has("forever")) usleep(2000);
    }
    printf("%u\n", sum);
    return 0;
}
