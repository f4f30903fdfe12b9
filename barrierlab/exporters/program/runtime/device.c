// The instance, the device and its queues.

enum { QUEUES_PER_FAMILY = 4, MOST_FAMILIES = 32, NO_FAMILY = MOST_FAMILIES };
#define LAYER_NAME "VK_LAYER_KHRONOS_validation"
#define VERSION_FORMAT "%u.%u.%u"
#define VERSION_PARTS(v) VK_API_VERSION_MAJOR(v), VK_API_VERSION_MINOR(v), VK_API_VERSION_PATCH(v)

typedef struct {
    VkPhysicalDevice handle;
    VkPhysicalDeviceProperties properties;
    VkPhysicalDeviceDriverProperties driver;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    uint32_t family_of[KINDS];
    const char *lacks;
    bool is_subset; // a portability driver
} Physical;

static VkInstance instance;
static bool has_debug_utils, has_headless_surface;
static Physical physical;
static const char *wanted_device = "";

static bool lists(const VkExtensionProperties *extensions, uint32_t count, const char *name) {
    for (uint32_t i = 0; i < count; i++)
        if (!strcmp(extensions[i].extensionName, name)) return true;
    return false;
}

#define LOAD_FROM_INSTANCE(name) name = (PFN_##name)vkGetInstanceProcAddr(instance, #name);
#define LOAD_FROM_DEVICE(name) name = (PFN_##name)vkGetDeviceProcAddr(h.device, #name);

static bool create_instance(bool with_layer) {
    instance = VK_NULL_HANDLE;
    LOAD_FROM_INSTANCE(vkEnumerateInstanceExtensionProperties)
    LOAD_FROM_INSTANCE(vkCreateInstance)
    ENUMERATE(VkExtensionProperties, offered, vkEnumerateInstanceExtensionProperties, NULL);
    has_debug_utils = lists(offered, offered_count, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
    has_headless_surface = lists(offered, offered_count, VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME);
    const char *layer = LAYER_NAME, *extensions[5];
    uint32_t count = 0;
    if (has_debug_utils) extensions[count++] = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
    if (has_headless_surface) extensions[count++] = VK_EXT_HEADLESS_SURFACE_EXTENSION_NAME;
    if (lists(offered, offered_count, VK_KHR_SURFACE_EXTENSION_NAME))
        extensions[count++] = VK_KHR_SURFACE_EXTENSION_NAME;
    if (lists(offered, offered_count, VK_KHR_GET_SURFACE_CAPABILITIES_2_EXTENSION_NAME))
        extensions[count++] = VK_KHR_GET_SURFACE_CAPABILITIES_2_EXTENSION_NAME;
    // Without it, the loader lists no portability driver, such as MoltenVK.
    const bool portability = lists(offered, offered_count, VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME);
    if (portability) extensions[count++] = VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
    free(offered);

    const VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pApplicationName = "barrierlab",
        .apiVersion = VK_API_VERSION_1_3,
    };
    const VkInstanceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
        .flags = portability ? VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR : 0,
        .pApplicationInfo = &application,
        .enabledLayerCount = with_layer,
        .ppEnabledLayerNames = &layer,
        .enabledExtensionCount = count,
        .ppEnabledExtensionNames = extensions,
    };
    if (vkCreateInstance(&info, NULL, &instance) != VK_SUCCESS) return false;
    RUNTIME_FUNCTIONS(LOAD_FROM_INSTANCE)
    return true;
}

static VkBool32 *feature_bit(VkBaseOutStructure *chain, const Feature *feature) {
    while (chain->sType != feature->type && chain->pNext) chain = chain->pNext;
    if (chain->sType != feature->type) { // its struct joins the chain
        chain = chain->pNext = memset(resized(NULL, 1, feature->size), 0, feature->size);
        chain->sType = feature->type;
    }
    return (VkBool32 *)((char *)chain + feature->offset);
}

static void free_chain(VkBaseOutStructure *chain) {
    if (chain) free_chain(chain->pNext), free(chain);
}

static bool has_feature(VkPhysicalDevice handle, const Feature *feature) {
    VkPhysicalDeviceFeatures2 chain = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    const VkBool32 *bit = feature_bit((VkBaseOutStructure *)&chain, feature);
    vkGetPhysicalDeviceFeatures2(handle, &chain);
    const bool has = *bit;
    free_chain(chain.pNext);
    return has;
}

// Each kind gets the first family that can do no more than that kind.
static void find_families(Physical *found) {
    uint32_t count = MOST_FAMILIES;
    vkGetPhysicalDeviceQueueFamilyProperties(found->handle, &count, found->families);
    for (int kind = 0; kind < KINDS; kind++) found->family_of[kind] = NO_FAMILY;
    while (count--) {
        const VkQueueFlags flags = found->families[count].queueFlags;
        if (flags & VK_QUEUE_COMPUTE_BIT)
            found->family_of[flags & VK_QUEUE_GRAPHICS_BIT ? GRAPHICS : COMPUTE] = count;
        else if (flags & VK_QUEUE_TRANSFER_BIT && !(flags & VK_QUEUE_GRAPHICS_BIT))
            found->family_of[TRANSFER] = count;
        const VkQueueFlags special[KINDS] = {[VIDEO_DECODE] = 0x20, [VIDEO_ENCODE] = 0x40, [OPTICAL_FLOW] = 0x100};
        for (size_t i = 0; i < COUNT(declared_queues); i++)
            if (flags & special[declared_queues[i].kind]) found->family_of[declared_queues[i].kind] = count;
    }
}

static Physical describe(VkPhysicalDevice handle) {
    Physical found = {.handle = handle, .driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    vkGetPhysicalDeviceProperties(handle, &found.properties);
    if (found.properties.apiVersion < VK_API_VERSION_1_3) {
        found.lacks = "Vulkan 1.3";
        return found;
    }
    VkPhysicalDeviceProperties2 about = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
        .pNext = &found.driver,
    };
    vkGetPhysicalDeviceProperties2(handle, &about);
    find_families(&found);
    if (found.family_of[GRAPHICS] == NO_FAMILY) found.lacks = "a queue for graphics and compute";
    ENUMERATE(VkExtensionProperties, extensions, vkEnumerateDeviceExtensionProperties, handle, NULL);
    for (size_t i = 0; i < COUNT(device_extensions); i++)
        if (!lists(extensions, extensions_count, device_extensions[i])) found.lacks = device_extensions[i];
    found.is_subset = lists(extensions, extensions_count, VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME);
    free(extensions);
    for (const Feature *each = device_features; each < device_features + COUNT(device_features); each++)
        if (!found.lacks && each->needed && !has_feature(handle, each)) found.lacks = each->name;
    return found;
}

static bool contains(const char *text, const char *part) {
    for (; *text; text++) {
        size_t same = 0;
        while (part[same] && tolower((unsigned char)text[same]) == tolower((unsigned char)part[same])) same++;
        if (!part[same]) return true;
    }
    return false;
}

static bool is_wanted(uint32_t index, const Physical *one) {
    const char *name = one->properties.deviceName;
    if (!*wanted_device) return true;
    if (!wanted_device[strspn(wanted_device, "0123456789")]) return strtoul(wanted_device, NULL, 10) == index;
    return contains(name, wanted_device) || contains(one->driver.driverName, wanted_device) ||
           contains(one->driver.driverInfo, wanted_device) ||
           (contains(name, "llvmpipe") && contains("lavapipe", wanted_device));
}

// Lower is better: a fit device first, and a real GPU before a software one.
static int rank(const Physical *one) {
    const VkPhysicalDeviceType type = one->properties.deviceType;
    return (one->lacks ? 10 : 0) + (type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? 0
                                    : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? 1
                                    : type == VK_PHYSICAL_DEVICE_TYPE_VIRTUAL_GPU    ? 2
                                    : type == VK_PHYSICAL_DEVICE_TYPE_OTHER          ? 3
                                                                                     : 4);
}

// The lab's lavapipe is newer than the system's.
static bool is_better(const Physical *one, const Physical *other) {
    if (rank(one) != rank(other)) return rank(one) < rank(other);
    return one->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU &&
           one->properties.apiVersion > other->properties.apiVersion;
}

static void choose_device(void) {
    ENUMERATE(VkPhysicalDevice, devices, vkEnumeratePhysicalDevices, instance);
    if (!devices_count) fail(CANNOT_RUN, "No Vulkan driver was found.");
    physical.handle = VK_NULL_HANDLE;
    for (uint32_t i = 0; i < devices_count; i++) {
        const Physical one = describe(devices[i]);
        if (is_wanted(i, &one) && (!physical.handle || is_better(&one, &physical))) physical = one;
    }
    for (uint32_t i = 0; i < devices_count && !physical.handle; i++)
        fprintf(stderr, "device %u: %s\n", i, describe(devices[i]).properties.deviceName);
    free(devices);
    if (!physical.handle) fail(BAD_USAGE, "No device matches \"%s\".", wanted_device);
    if (physical.lacks)
        fail(CANNOT_RUN, "%s cannot be used: it lacks %s.", physical.properties.deviceName, physical.lacks);
}

static uint32_t queue_count(uint32_t family) {
    const uint32_t count = physical.families[family].queueCount;
    return count < QUEUES_PER_FAMILY ? count : QUEUES_PER_FAMILY;
}

// A kind that the device lacks gets the graphics family, and queues are shared once they run out.
static void map_queues(void) {
    uint32_t taken[MOST_FAMILIES] = {0};
    for (size_t i = 0; i < COUNT(declared_queues); i++) {
        uint32_t family = physical.family_of[declared_queues[i].kind];
        if (family == NO_FAMILY) family = physical.family_of[GRAPHICS];
        *declared_queues[i].family = family;
        vkGetDeviceQueue(h.device, family, taken[family]++ % queue_count(family), declared_queues[i].handle);
    }
}

// Whether two declared queues share a queue here, or two declared families a family.
static bool folds(bool only_used) {
    for (const DeclaredQueue *a = declared_queues; a < declared_queues + COUNT(declared_queues); a++)
        for (const DeclaredQueue *b = declared_queues; b < a; b++) {
            if (only_used && !(a->used && b->used)) continue;
            const bool apart = a->kind != b->kind || a->nth != b->nth;
            if (*a->handle == *b->handle || (apart && *a->family == *b->family)) return true;
        }
    return false;
}

static void create_device(void) {
    choose_device();
    VkPhysicalDeviceFeatures2 enabled = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    for (const Feature *each = device_features; each < device_features + COUNT(device_features); each++)
        *feature_bit((VkBaseOutStructure *)&enabled, each) = has_feature(physical.handle, each);

    const float priorities[QUEUES_PER_FAMILY] = {1, 1, 1, 1};
    VkDeviceQueueCreateInfo queues[KINDS];
    uint32_t count = 0;
    for (int kind = 0; kind < KINDS; kind++) {
        bool skipped = physical.family_of[kind] == NO_FAMILY;
        for (uint32_t i = 0; i < count; i++) skipped |= queues[i].queueFamilyIndex == physical.family_of[kind];
        if (skipped) continue;
        queues[count++] = (VkDeviceQueueCreateInfo){
            .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
            .queueFamilyIndex = physical.family_of[kind],
            .queueCount = queue_count(physical.family_of[kind]),
            .pQueuePriorities = priorities,
        };
    }
    // A portability driver must be given its extension. Events are then one of its features.
    const char *extensions[COUNT(device_extensions) + 1] = {VK_KHR_PORTABILITY_SUBSET_EXTENSION_NAME};
    memcpy(extensions + physical.is_subset, device_extensions, sizeof device_extensions);
    VkPhysicalDevicePortabilitySubsetFeaturesKHR subset = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PORTABILITY_SUBSET_FEATURES_KHR,
    };
    VkPhysicalDeviceFeatures2 offered = {.sType = enabled.sType, .pNext = &subset};
    if (physical.is_subset) vkGetPhysicalDeviceFeatures2(physical.handle, &offered);
    subset.pNext = &enabled;
    const VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = physical.is_subset ? (void *)&subset : &enabled,
        .queueCreateInfoCount = count,
        .pQueueCreateInfos = queues,
        .enabledExtensionCount = COUNT(device_extensions) + physical.is_subset,
        .ppEnabledExtensionNames = extensions,
    };
    CHECK(vkCreateDevice(physical.handle, &info, NULL, &h.device));
    free_chain(enabled.pNext);
    PATH_FUNCTIONS(LOAD_FROM_DEVICE)
    map_queues();

    static bool announced;
    if (!announced)
        printf("device: %s (%s %s, Vulkan " VERSION_FORMAT ")\n", physical.properties.deviceName,
               physical.driver.driverName, physical.driver.driverInfo,
               VERSION_PARTS(physical.properties.apiVersion));
    announced = true;
}
