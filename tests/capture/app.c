/* Fills a buffer and copies it, once a frame, and prints what arrived. Each argument turns something on:
   racy, wide, threads, devices, fork, garbage, crash, exit, forever. */
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <vulkan/vulkan.h>

#define OK(call) do { if ((call) != VK_SUCCESS) { fprintf(stderr, "failed: %s\n", #call); exit(9); } } while (0)
#define KEEP __attribute__((noinline))

static char **words;
static VkPhysicalDevice physical;

static int has(const char *word) {
    for (char **each = words + 1; *each; each++)
        if (!strcmp(*each, word)) return 1;
    return 0;
}

static VkBuffer buffer(VkDevice device, void **mapped) {
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = 256};
    info.usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    VkBaseInStructure unknown = {.sType = (VkStructureType)1999999000};
    if (has("garbage")) { /* an exclusive buffer's families are ignored, and so is an unknown structure */
        info.queueFamilyIndexCount = 3;
        info.pQueueFamilyIndices = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        info.pNext = &unknown;
    }
    VkBuffer made;
    OK(vkCreateBuffer(device, &info, NULL, &made));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, made, &needs);
    VkMemoryAllocateInfo size = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, .allocationSize = needs.size};
    VkDeviceMemory memory;
    OK(vkAllocateMemory(device, &size, NULL, &memory));
    OK(vkBindBufferMemory(device, made, memory, 0));
    if (mapped) OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, mapped));
    return made;
}

static KEEP void barrier(VkCommandBuffer commands, VkFlags from, VkFlags written, VkFlags to, VkFlags read) {
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, written, read};
    vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, NULL, 0, NULL); /* in the helper */
}

static KEEP void record(VkCommandBuffer commands, VkBuffer source, VkBuffer target, uint32_t value) {
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkFlags transfer = VK_PIPELINE_STAGE_TRANSFER_BIT, written = VK_ACCESS_TRANSFER_WRITE_BIT;
    VkFlags from = has("racy") ? VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT : transfer;
    VkFlags made = has("racy") ? VK_ACCESS_SHADER_WRITE_BIT : written;
    VkFlags to = has("wide") ? VK_PIPELINE_STAGE_ALL_COMMANDS_BIT : transfer;
    VkBufferCopy all = {0, 0, 256};
    if (has("garbage")) begin.pInheritanceInfo = (void *)0xdead0000beef; /* ignored for a primary buffer */
    OK(vkBeginCommandBuffer(commands, &begin));
    vkCmdFillBuffer(commands, source, 0, 256, value); /* the write */
    barrier(commands, from, made, to, VK_ACCESS_TRANSFER_READ_BIT); /* the barrier */
    vkCmdCopyBuffer(commands, source, target, 1, &all); /* the read */
    barrier(commands, transfer, written, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    OK(vkEndCommandBuffer(commands));
}

static void *frames(void *sum) {
    float priority = 1;
    VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, 0, 1, &priority};
    VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO};
    info.queueCreateInfoCount = 1, info.pQueueCreateInfos = &queues;
    VkDevice device;
    OK(vkCreateDevice(physical, &info, NULL, &device));
    VkQueue queue;
    vkGetDeviceQueue(device, 0, 0, &queue);
    VkCommandPoolCreateInfo kind = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO};
    OK(vkCreateCommandPool(device, &kind, NULL, &one.commandPool));
    VkCommandBuffer commands;
    one.commandBufferCount = 1;
    OK(vkAllocateCommandBuffers(device, &one, &commands));
    void *result;
    VkBuffer source = buffer(device, NULL), target = buffer(device, &result);
    for (uint32_t frame = 1; frame <= 4 || has("forever"); frame++) {
        OK(vkResetCommandPool(device, one.commandPool, 0));
        record(commands, source, target, frame);
        VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO};
        submit.commandBufferCount = 1, submit.pCommandBuffers = &commands;
        OK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
        OK(vkQueueWaitIdle(queue));
        *(uint32_t *)sum += *(uint32_t *)result;
        if (frame == 2 && has("crash")) raise(SIGKILL);
        if (has("forever")) usleep(10000);
    }
    return NULL;
}

static VkInstance instance(void) {
    VkApplicationInfo version = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
    version.pApplicationName = "a \"quoted\"\n\\ name \xff";
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &version};
    VkInstance made;
    uint32_t count = 1;
    OK(vkCreateInstance(&info, NULL, &made));
    vkEnumeratePhysicalDevices(made, &count, &physical);
    VkQueueFamilyProperties family;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, &family);
    return made;
}

int main(int count, char **arguments) {
    uint32_t sums[3] = {0};
    words = arguments, (void)count;
    vkDestroyInstance(instance(), NULL); /* the loader now unloads its layers */
    if (has("fork") && fork()) return wait(NULL), 0;
    instance();
    pthread_t threads[2];
    for (int n = 0; n < 2 && has("threads"); n++) pthread_create(&threads[n], NULL, frames, &sums[n + 1]);
    frames(sums);
    if (has("devices")) frames(sums);
    for (int n = 0; n < 2 && has("threads"); n++) pthread_join(threads[n], NULL);
    printf("%u\n", sums[0] + sums[1] + sums[2]);
    fflush(stdout);
    if (has("exit")) _exit(0);
    return 0;
}
