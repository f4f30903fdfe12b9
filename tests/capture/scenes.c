/* Records the scene that its argument names, for three frames. The tests edit and rebuild it. */
#include <string.h>
#include <vulkan/vulkan.h>

#define TRANSFER VK_PIPELINE_STAGE_TRANSFER_BIT
#define COMPUTE VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT
#define ALL VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
#define READ VK_ACCESS_TRANSFER_READ_BIT
#define WRITE VK_ACCESS_TRANSFER_WRITE_BIT
#define ANY (VK_ACCESS_MEMORY_READ_BIT | VK_ACCESS_MEMORY_WRITE_BIT)

static VkDevice device;
static VkCommandBuffer commands;
static VkBuffer buffers[8];
static VkRenderPassBeginInfo passes[2];
static VkImage images[2];
/* top of the file */

static void barrier(VkFlags from, VkFlags written, VkFlags to, VkFlags read) {
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, written, read};
    vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, NULL, 0, NULL); /* in barrier */
}

static void full_barrier(void) {
    barrier(ALL, ANY, ALL, ANY); /* in full_barrier */
}

static void fill(int target) {
    vkCmdFillBuffer(commands, buffers[target], 0, 256, 1); /* in fill */
}

static void copy(int source, int target) {
    VkBufferCopy all = {0, 0, 256};
    vkCmdCopyBuffer(commands, buffers[source], buffers[target], 1, &all); /* in copy */
}

static void racy(void) {
    /* top of racy */
    fill(0); /* first write */
    barrier(COMPUTE, 0, TRANSFER, READ); /* first barrier */
    copy(0, 1); /* first read */
    fill(2);
    barrier(TRANSFER, WRITE, TRANSFER, READ); /* second barrier */
    copy(2, 3);
    /* end of racy */
}

static void missing(void) {
    fill(0);
    copy(0, 1); /* one unguarded read */
    fill(2);
    copy(2, 3); /* another unguarded read */
}

/* One line guards a read, a write, and then nothing. */
static void looped(VkFlags written) {
    for (int turn = 0; turn < 3; turn++) {
        fill(2 * turn);
        barrier(ALL, written, ALL, written); /* in the loop */
        if (turn == 0) copy(0, 1);
        else fill(turn == 1 ? 2 : 7);
    }
}

static void needless(void) {
    fill(0);
    full_barrier(); /* needed */
    copy(0, 1);
    full_barrier(); /* needless */
    fill(2);
}

static void drawn(void) {
    for (int turn = 0; turn < 3; turn++) {
        vkCmdBeginRenderPass(commands, &passes[turn > 0], VK_SUBPASS_CONTENTS_INLINE);
        vkCmdEndRenderPass(commands);
    }
}

static VkDeviceMemory memory(void) {
    VkMemoryAllocateInfo size = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = 1 << 16};
    VkDeviceMemory made;
    vkAllocateMemory(device, &size, NULL, &made);
    return made;
}

static void make_pass(int index) {
    VkImageCreateInfo image = {VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, NULL, 0, VK_IMAGE_TYPE_2D,
                               VK_FORMAT_R8G8B8A8_UNORM, {8, 8, 1}, 1, 1, 1, 0, VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT};
    vkCreateImage(device, &image, NULL, &images[index]);
    vkBindImageMemory(device, images[index], memory(), 0);
    VkImageViewCreateInfo whole = {VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, NULL, 0, images[index],
                                   VK_IMAGE_VIEW_TYPE_2D, image.format, {0}, {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkImageView view;
    vkCreateImageView(device, &whole, NULL, &view);
    VkAttachmentReference color = {0, VK_IMAGE_LAYOUT_COLOR_ATTACHMENT_OPTIMAL};
    VkAttachmentDescription target = {0, image.format, 1, VK_ATTACHMENT_LOAD_OP_CLEAR, .finalLayout = color.layout};
    VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &color};
    VkRenderPassCreateInfo pass = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, NULL, 0, 1, &target, 1, &subpass};
    static VkClearValue black;
    VkRenderPassBeginInfo *begin = &passes[index];
    *begin = (VkRenderPassBeginInfo){VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, NULL, 0, 0, {{0}, {8, 8}}, 1, &black};
    vkCreateRenderPass(device, &pass, NULL, &begin->renderPass); /* the pass is made */
    VkFramebufferCreateInfo frame = {VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, NULL, 0, begin->renderPass, 1, &view, 8, 8, 1};
    vkCreateFramebuffer(device, &frame, NULL, &begin->framebuffer);
}

int main(int count, char **words) {
    VkInstanceCreateInfo about = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t one = 1;
    if (count < 2 || vkCreateInstance(&about, NULL, &instance)) return 9;
    vkEnumeratePhysicalDevices(instance, &one, &physical);
    float priority = 1;
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, 0, 1, &priority};
    VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, NULL, 0, 1, &queues};
    if (vkCreateDevice(physical, &info, NULL, &device)) return 9;
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkCommandPoolCreateInfo kind = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandBufferCount = 1};
    vkCreateCommandPool(device, &kind, NULL, &pool.commandPool);
    vkAllocateCommandBuffers(device, &pool, &commands);
    for (int index = 0; index < 8; index++) {
        VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, NULL, 0, 256,
                                     VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
        vkCreateBuffer(device, &buffer, NULL, &buffers[index]);
        vkBindBufferMemory(device, buffers[index], memory(), 0);
        if (index < 2) make_pass(index);
    }
    for (int frame = 0; frame < 3; frame++) {
        VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
        vkResetCommandPool(device, pool.commandPool, 0);
        vkBeginCommandBuffer(commands, &begin);
        if (!strcmp(words[1], "racy")) racy();
        if (!strcmp(words[1], "missing")) missing();
        if (!strcmp(words[1], "wide")) looped(ANY);
        if (!strcmp(words[1], "narrow")) looped(0);
        if (!strcmp(words[1], "needless")) needless();
        if (!strcmp(words[1], "drawn")) drawn();
        vkEndCommandBuffer(commands);
        VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
        vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE);
        vkQueueWaitIdle(queue);
    }
    return 0;
}
