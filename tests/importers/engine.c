/* Work for GFXReconstruct to capture: what engines do and exported programs do not.
   With any argument, the barrier between its two dispatches is left out.
   Under INLINE_MODULES, its pipelines hold their code and name no module. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define S(name) .sType = VK_STRUCTURE_TYPE_##name
#define CALL(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define OK(call) if ((call) != VK_SUCCESS) exit(__LINE__ % 200 + 1)

static VkDevice device;

static VkBuffer buffer(const char *name) {
    VkBuffer made;
    VkDeviceMemory memory;
    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
    OK(vkCreateBuffer(device, &(VkBufferCreateInfo){S(BUFFER_CREATE_INFO), .size = 1024, .usage = usage}, NULL, &made));
    OK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){S(MEMORY_ALLOCATE_INFO), .allocationSize = 4096}, NULL, &memory));
    OK(vkBindBufferMemory(device, made, memory, 0));
    CALL(vkSetDebugUtilsObjectNameEXT)(device, &(VkDebugUtilsObjectNameInfoEXT){
        S(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), .objectType = VK_OBJECT_TYPE_BUFFER,
        .objectHandle = (uint64_t)made, .pObjectName = name});
    return made;
}

typedef struct { VkDescriptorSetLayout set; VkPipelineLayout layout; VkPipeline pipeline; } Program;

/* Its shader copies from binding 0 to binding 1. */
static Program program(VkDescriptorType type, VkDescriptorSetLayoutCreateFlags flags) {
    static uint32_t code[4096];
    FILE *file = fopen("copy.spv", "rb");
    size_t size = fread(code, 1, sizeof code, file);
    fclose(file);
    Program made;
    VkShaderModule module = VK_NULL_HANDLE;
    VkDescriptorSetLayoutBinding bindings[] = {{1, type, 1, VK_SHADER_STAGE_ALL, NULL}, {0, type, 1, VK_SHADER_STAGE_ALL, NULL}};
    OK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){
        S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .flags = flags, .bindingCount = 2, .pBindings = bindings}, NULL, &made.set));
    OK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){
        S(PIPELINE_LAYOUT_CREATE_INFO), .setLayoutCount = 1, .pSetLayouts = &made.set}, NULL, &made.layout));
    VkShaderModuleCreateInfo source = {S(SHADER_MODULE_CREATE_INFO), .codeSize = size, .pCode = code};
    if (!getenv("INLINE_MODULES")) OK(vkCreateShaderModule(device, &source, NULL, &module));
    OK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &(VkComputePipelineCreateInfo){
        S(COMPUTE_PIPELINE_CREATE_INFO), .layout = made.layout,
        .stage = {S(PIPELINE_SHADER_STAGE_CREATE_INFO), .pNext = module ? NULL : &source,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main"}},
        NULL, &made.pipeline));
    vkDestroyShaderModule(device, module, NULL);
    return made;
}

static VkCommandBuffer begin(VkCommandPool pool, VkCommandBufferLevel level, const char *label) {
    VkCommandBuffer cmd;
    OK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){
        S(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .level = level, .commandBufferCount = 1}, &cmd));
    OK(vkBeginCommandBuffer(cmd, &(VkCommandBufferBeginInfo){
        S(COMMAND_BUFFER_BEGIN_INFO), .pInheritanceInfo = &(VkCommandBufferInheritanceInfo){S(COMMAND_BUFFER_INHERITANCE_INFO)}}));
    CALL(vkCmdBeginDebugUtilsLabelEXT)(cmd, &(VkDebugUtilsLabelEXT){S(DEBUG_UTILS_LABEL_EXT), .pLabelName = label});
    return cmd;
}

static void end(VkCommandBuffer cmd) {
    CALL(vkCmdEndDebugUtilsLabelEXT)(cmd);
    OK(vkEndCommandBuffer(cmd));
}

int main(int count, char **arguments) {
    (void)arguments;
    VkInstance instance;
    VkPhysicalDevice physical;
    VkQueue queue;
    VkQueueFamilyProperties family;
    uint32_t one = 1;
    OK(vkCreateInstance(&(VkInstanceCreateInfo){
        S(INSTANCE_CREATE_INFO), .pApplicationInfo = &(VkApplicationInfo){S(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3},
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils"}}, NULL, &instance));
    vkEnumeratePhysicalDevices(instance, &one, &physical);
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &one, &family);
    OK(vkCreateDevice(physical, &(VkDeviceCreateInfo){
        S(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &(VkDeviceQueueCreateInfo){S(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}},
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = (const char *[]){"VK_KHR_push_descriptor"}}, NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkBuffer ring = buffer("ring"), result = buffer("the \"result\"");
    Program dynamic = program(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 0);
    Program pushed = program(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR);
    VkDescriptorPool descriptors;
    VkDescriptorSet set, by_template;
    VkCommandPool pool;
    OK(vkCreateDescriptorPool(device, &(VkDescriptorPoolCreateInfo){
        S(DESCRIPTOR_POOL_CREATE_INFO), .maxSets = 2, .poolSizeCount = 1,
        .pPoolSizes = &(VkDescriptorPoolSize){VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, 4}}, NULL, &descriptors));
    VkDescriptorSetAllocateInfo allocation = {
        S(DESCRIPTOR_SET_ALLOCATE_INFO), .descriptorPool = descriptors, .descriptorSetCount = 1, .pSetLayouts = &dynamic.set};
    OK(vkAllocateDescriptorSets(device, &allocation, &set));
    OK(vkAllocateDescriptorSets(device, &allocation, &by_template));
    VkDescriptorBufferInfo slices[] = {{ring, 0, 256}, {ring, 0, 256}}, onward[] = {{ring, 512, 256}, {result, 0, VK_WHOLE_SIZE}};
    VkWriteDescriptorSet write = {S(WRITE_DESCRIPTOR_SET), .dstSet = set, .descriptorCount = 2,
                                  .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER_DYNAMIC, .pBufferInfo = slices};
    vkUpdateDescriptorSets(device, 1, &write, 0, NULL);
    VkDescriptorUpdateTemplate template;
    OK(vkCreateDescriptorUpdateTemplate(device, &(VkDescriptorUpdateTemplateCreateInfo){
        S(DESCRIPTOR_UPDATE_TEMPLATE_CREATE_INFO), .descriptorSetLayout = dynamic.set, .descriptorUpdateEntryCount = 1,
        .pDescriptorUpdateEntries = &(VkDescriptorUpdateTemplateEntry){0, 0, 2, write.descriptorType, 0, sizeof slices[0]}},
        NULL, &template));
    vkUpdateDescriptorSetWithTemplate(device, by_template, template, slices);
    OK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){S(COMMAND_POOL_CREATE_INFO)}, NULL, &pool));

    /* Recorded first, and submitted last. */
    VkCommandBuffer second = begin(pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, "gather");
    if (count == 1)
        vkCmdPipelineBarrier(second, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 1,
            &(VkMemoryBarrier){S(MEMORY_BARRIER), .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT, .dstAccessMask = VK_ACCESS_SHADER_READ_BIT},
            0, NULL, 0, NULL);
    write.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
    write.pBufferInfo = onward;
    vkCmdBindPipeline(second, VK_PIPELINE_BIND_POINT_COMPUTE, pushed.pipeline);
    CALL(vkCmdPushDescriptorSetKHR)(second, VK_PIPELINE_BIND_POINT_COMPUTE, pushed.layout, 0, 1, &write);
    vkCmdDispatch(second, 1, 1, 1);
    end(second);

    VkCommandBuffer inner = begin(pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY, "scatter");
    vkCmdBindPipeline(inner, VK_PIPELINE_BIND_POINT_COMPUTE, dynamic.pipeline);
    vkCmdBindDescriptorSets(inner, VK_PIPELINE_BIND_POINT_COMPUTE, dynamic.layout, 0, 1, &set, 2, (uint32_t[]){256, 512});
    vkCmdDispatch(inner, 1, 1, 1);
    vkCmdBindDescriptorSets(inner, VK_PIPELINE_BIND_POINT_COMPUTE, dynamic.layout, 0, 1, &by_template, 2, (uint32_t[]){256, 768});
    vkCmdDispatch(inner, 1, 1, 1);
    end(inner);
    VkCommandBuffer first = begin(pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, "simulate");
    vkCmdExecuteCommands(first, 1, &inner);
    end(first);

    OK(vkQueueSubmit(queue, 1, &(VkSubmitInfo){
        S(SUBMIT_INFO), .commandBufferCount = 2, .pCommandBuffers = (VkCommandBuffer[]){first, second}}, VK_NULL_HANDLE));
    OK(vkQueueWaitIdle(queue));
    return 0;
}
