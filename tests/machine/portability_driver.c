// Lavapipe, except that it claims VK_KHR_portability_subset, as MoltenVK does, with events as its one feature.
#define VK_ENABLE_BETA_EXTENSIONS
#define VK_NO_PROTOTYPES
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <vulkan/vulkan.h>

static PFN_vkEnumerateDeviceExtensionProperties real_extensions;
static PFN_vkGetPhysicalDeviceFeatures2 real_features;
static PFN_vkCreateDevice real_create;

static void *lavapipe(const char *name) { return dlsym(dlopen(LAVAPIPE, RTLD_NOW), name); }

static VkResult extensions(VkPhysicalDevice device, const char *layer, uint32_t *count, VkExtensionProperties *all) {
    if (all) *all++ = (VkExtensionProperties){VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME, 1}, --*count;
    const VkResult result = real_extensions(device, layer, count, all);
    ++*count;
    return result;
}

static void features(VkPhysicalDevice device, VkPhysicalDeviceFeatures2 *chain) {
    real_features(device, chain);
    for (VkPhysicalDevicePortabilitySubsetFeaturesKHR *each = chain->pNext; each; each = each->pNext)
        if (each->sType == VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PORTABILITY_SUBSET_FEATURES_KHR) each->events = VK_TRUE;
}

static VkResult create(VkPhysicalDevice physical, const VkDeviceCreateInfo *info,
                       const VkAllocationCallbacks *allocator, VkDevice *device) {
    const char *names[64];
    VkDeviceCreateInfo without = *info;
    without.enabledExtensionCount = 0, without.ppEnabledExtensionNames = names;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME))
            names[without.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];
    if (without.enabledExtensionCount == info->enabledExtensionCount) return VK_ERROR_INITIALIZATION_FAILED;
    return real_create(physical, &without, allocator, device);
}

void *vk_icdGetInstanceProcAddr(VkInstance instance, const char *name) {
    void *found = ((PFN_vkGetInstanceProcAddr)lavapipe("vk_icdGetInstanceProcAddr"))(instance, name);
    if (found && !strcmp(name, "vkEnumerateDeviceExtensionProperties")) return real_extensions = found, extensions;
    if (found && !strcmp(name, "vkGetPhysicalDeviceFeatures2")) return real_features = found, features;
    if (found && !strcmp(name, "vkCreateDevice")) return real_create = found, create;
    return found;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(unsigned *version) {
    if (*version > 5) *version = 5; // from 7 on, the loader would look these functions up in lavapipe
    return ((int (*)(unsigned *))lavapipe("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
