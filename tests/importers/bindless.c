/* A shader object copies from a descriptor buffer's array, at a pushed index, to a pushed device address.
   Before it, the buffer that the argument numbers is filled, with no barrier. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define S(name) .sType = VK_STRUCTURE_TYPE_##name
#define CALL(name) ((PFN_##name)vkGetDeviceProcAddr(device, #name))
#define OK(call) if ((call) != VK_SUCCESS) exit(__LINE__ % 200 + 1)

static VkDevice device;

typedef struct { VkBuffer handle; VkDeviceAddress address; char *mapped; } Buffer;

static Buffer buffer(const char *name, VkBufferUsageFlags usage) {
    Buffer made;
    VkDeviceMemory memory;
    usage |= VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT;
    OK(vkCreateBuffer(device, &(VkBufferCreateInfo){S(BUFFER_CREATE_INFO), .size = 4096, .usage = usage}, NULL, &made.handle));
    OK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){S(MEMORY_ALLOCATE_INFO), .allocationSize = 8192,
        .pNext = &(VkMemoryAllocateFlagsInfo){S(MEMORY_ALLOCATE_FLAGS_INFO), .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT}},
        NULL, &memory));
    OK(vkBindBufferMemory(device, made.handle, memory, 4096));
    OK(vkMapMemory(device, memory, 4096, VK_WHOLE_SIZE, 0, (void **)&made.mapped));
    made.address = vkGetBufferDeviceAddress(device, &(VkBufferDeviceAddressInfo){S(BUFFER_DEVICE_ADDRESS_INFO), .buffer = made.handle});
    CALL(vkSetDebugUtilsObjectNameEXT)(device, &(VkDebugUtilsObjectNameInfoEXT){
        S(DEBUG_UTILS_OBJECT_NAME_INFO_EXT), .objectType = VK_OBJECT_TYPE_BUFFER,
        .objectHandle = (uint64_t)made.handle, .pObjectName = name});
    return made;
}

int main(int count, char **arguments) {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkQueue queue;
    uint32_t one = 1;
    OK(vkCreateInstance(&(VkInstanceCreateInfo){
        S(INSTANCE_CREATE_INFO), .pApplicationInfo = &(VkApplicationInfo){S(APPLICATION_INFO), .apiVersion = VK_API_VERSION_1_3},
        .enabledExtensionCount = 1, .ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils"}}, NULL, &instance));
    vkEnumeratePhysicalDevices(instance, &one, &physical);
    VkPhysicalDeviceDescriptorBufferPropertiesEXT sizes = {S(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_PROPERTIES_EXT)};
    vkGetPhysicalDeviceProperties2(physical, &(VkPhysicalDeviceProperties2){S(PHYSICAL_DEVICE_PROPERTIES_2), .pNext = &sizes});
    VkPhysicalDeviceVulkan12Features core = {S(PHYSICAL_DEVICE_VULKAN_1_2_FEATURES), .bufferDeviceAddress = 1};
    VkPhysicalDeviceShaderObjectFeaturesEXT objects = {S(PHYSICAL_DEVICE_SHADER_OBJECT_FEATURES_EXT), .pNext = &core, .shaderObject = 1};
    OK(vkCreateDevice(physical, &(VkDeviceCreateInfo){
        S(DEVICE_CREATE_INFO), .queueCreateInfoCount = 1,
        .pNext = &(VkPhysicalDeviceDescriptorBufferFeaturesEXT){
            S(PHYSICAL_DEVICE_DESCRIPTOR_BUFFER_FEATURES_EXT), .pNext = &objects, .descriptorBuffer = 1},
        .pEnabledFeatures = &(VkPhysicalDeviceFeatures){.shaderStorageBufferArrayDynamicIndexing = 1},
        .pQueueCreateInfos = &(VkDeviceQueueCreateInfo){S(DEVICE_QUEUE_CREATE_INFO), .queueCount = 1, .pQueuePriorities = &(float){1}},
        .enabledExtensionCount = 2, .ppEnabledExtensionNames = (const char *[]){"VK_EXT_descriptor_buffer", "VK_EXT_shader_object"}},
        NULL, &device));
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkBufferUsageFlags usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    Buffer buffers[] = {buffer("unused", usage), buffer("source", usage), buffer("target", usage)};
    Buffer table = buffer("table", VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT);
    struct { VkDeviceAddress target; uint32_t source, padding; } pushed = {buffers[2].address, 1, 0};
    VkPushConstantRange range = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof pushed};
    VkDescriptorSetLayout set;
    VkPipelineLayout layout;
    VkDeviceSize offset;
    OK(vkCreateDescriptorSetLayout(device, &(VkDescriptorSetLayoutCreateInfo){
        S(DESCRIPTOR_SET_LAYOUT_CREATE_INFO), .flags = VK_DESCRIPTOR_SET_LAYOUT_CREATE_DESCRIPTOR_BUFFER_BIT_EXT, .bindingCount = 1,
        .pBindings = &(VkDescriptorSetLayoutBinding){0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 2, range.stageFlags, NULL}}, NULL, &set));
    OK(vkCreatePipelineLayout(device, &(VkPipelineLayoutCreateInfo){S(PIPELINE_LAYOUT_CREATE_INFO),
        .setLayoutCount = 1, .pSetLayouts = &set, .pushConstantRangeCount = 1, .pPushConstantRanges = &range}, NULL, &layout));
    CALL(vkGetDescriptorSetLayoutBindingOffsetEXT)(device, set, 0, &offset);
    for (size_t n = 0, size = sizes.storageBufferDescriptorSize; n < 2; n++) {
        VkDescriptorAddressInfoEXT bytes = {S(DESCRIPTOR_ADDRESS_INFO_EXT), .address = buffers[n].address, .range = 4096};
        CALL(vkGetDescriptorEXT)(device, &(VkDescriptorGetInfoEXT){S(DESCRIPTOR_GET_INFO_EXT),
            .type = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .data.pStorageBuffer = &bytes}, size, table.mapped + 1024 + offset + n * size);
    }
    static uint32_t code[4096];
    VkShaderEXT shader;
    OK(CALL(vkCreateShadersEXT)(device, 1, &(VkShaderCreateInfoEXT){
        S(SHADER_CREATE_INFO_EXT), .stage = VK_SHADER_STAGE_COMPUTE_BIT, .codeType = VK_SHADER_CODE_TYPE_SPIRV_EXT,
        .codeSize = fread(code, 1, sizeof code, fopen("copy.spv", "rb")), .pCode = code, .pName = "main",
        .setLayoutCount = 1, .pSetLayouts = &set, .pushConstantRangeCount = 1, .pPushConstantRanges = &range}, NULL, &shader));

    VkCommandPool pool;
    VkCommandBuffer cmd;
    OK(vkCreateCommandPool(device, &(VkCommandPoolCreateInfo){S(COMMAND_POOL_CREATE_INFO)}, NULL, &pool));
    OK(vkAllocateCommandBuffers(device, &(VkCommandBufferAllocateInfo){
        S(COMMAND_BUFFER_ALLOCATE_INFO), .commandPool = pool, .commandBufferCount = 1}, &cmd));
    OK(vkBeginCommandBuffer(cmd, &(VkCommandBufferBeginInfo){S(COMMAND_BUFFER_BEGIN_INFO)}));
    vkCmdFillBuffer(cmd, buffers[atoi(arguments[count - 1])].handle, 0, VK_WHOLE_SIZE, 7);
    CALL(vkCmdBindShadersEXT)(cmd, 1, &(VkShaderStageFlagBits){VK_SHADER_STAGE_COMPUTE_BIT}, &shader);
    CALL(vkCmdBindDescriptorBuffersEXT)(cmd, 1, &(VkDescriptorBufferBindingInfoEXT){
        S(DESCRIPTOR_BUFFER_BINDING_INFO_EXT), .address = table.address, .usage = VK_BUFFER_USAGE_RESOURCE_DESCRIPTOR_BUFFER_BIT_EXT});
    CALL(vkCmdSetDescriptorBufferOffsetsEXT)(cmd, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &(uint32_t){0}, &(VkDeviceSize){1024});
    vkCmdPushConstants(cmd, layout, range.stageFlags, 0, sizeof pushed, &pushed);
    vkCmdDispatch(cmd, 1, 1, 1);
    OK(vkEndCommandBuffer(cmd));
    OK(vkQueueSubmit(queue, 1, &(VkSubmitInfo){S(SUBMIT_INFO), .commandBufferCount = 1, .pCommandBuffers = &cmd}, VK_NULL_HANDLE));
    OK(vkQueueWaitIdle(queue));
    return 0;
}
