/* Hears the validation layer below, and proves on each device that it is checking. */

enum { MESSENGER_INFO = 1000128004, WARNINGS_AND_ERRORS = 0x1100, VALIDATION_AND_PERFORMANCE = 6, MEMORY_INFO = 5, BUFFER_INFO = 12 };
enum { TRANSFER_DST = 2, TRANSFER_STAGE = 0x1000, TRANSFER_WRITE = 0x1000, CAN_FILL = 7 };

static _Thread_local int *hazards_of_proof;

static uint32_t hear(uint32_t severity, uint32_t types, const VkDebugUtilsMessengerCallbackDataEXT *data, void *unused) {
    const char *id = data->pMessageIdName ? data->pMessageIdName : "", *text = data->pMessage ? data->pMessage : "";
    static volatile uint64_t told[256]; /* only the first of a kind needs its text */
    uint64_t kind = mixed(edition_in_play, (uint64_t)process);
    (void)unused;
    if (hazards_of_proof) return *hazards_of_proof += !strncmp(id, "SYNC-HAZARD-", 12), 0;
    for (const char *letter = id; *letter; letter++) kind = mixed(kind, (unsigned char)*letter);
    note("message\t%" PRIu64 "\t%u\t%u\t%.200s\t%.3000s", edition_in_play, severity, types, id, told[kind % 256] == kind ? "" : text);
    told[kind % 256] = kind;
    return 0;
}

/* A program's own callback may abort on a message, or have the call dropped, which hides later hazards. */
static uint32_t ignore(void) { return 0; }

static int32_t edit_vkCreateDebugUtilsMessengerEXT(SENDER(vkCreateDebugUtilsMessengerEXT), uint64_t instance, const VkDebugUtilsMessengerCreateInfoEXT *info, const void *allocator, uint64_t *made) {
    VkDebugUtilsMessengerCreateInfoEXT edited = *info;
    if (first_orders->flags & CHECKS) edited.pfnUserCallback = (void *)ignore;
    return send(NULL, instance, &edited, allocator, made);
}

static int32_t edit_vkCreateDebugReportCallbackEXT(SENDER(vkCreateDebugReportCallbackEXT), uint64_t instance, const VkDebugReportCallbackCreateInfoEXT *info, const void *allocator, uint64_t *made) {
    VkDebugReportCallbackCreateInfoEXT edited = *info;
    if (first_orders->flags & CHECKS) edited.pfnCallback = (void *)ignore;
    return send(NULL, instance, &edited, allocator, made);
}

/* Adds the extension for a messenger. Returns what to free once the instance is made. */
static void *with_debug_utils(VkInstanceCreateInfo *info) {
    const char **names = first_orders->flags & CHECKS ? calloc(info->enabledExtensionCount + 1, sizeof *names) : NULL;
    if (!names) return NULL;
    uint32_t count = 0;
    names[count++] = "VK_EXT_debug_utils";
    for (uint32_t n = 0; n < info->enabledExtensionCount; n++)
        if (strcmp(info->ppEnabledExtensionNames[n], *names)) names[count++] = info->ppEnabledExtensionNames[n];
    info->enabledExtensionCount = count, info->ppEnabledExtensionNames = names;
    return names;
}

static void listen_to(Dispatch *own) {
    VkDebugUtilsMessengerCreateInfoEXT info = {MESSENGER_INFO, NULL, 0, WARNINGS_AND_ERRORS, VALIDATION_AND_PERFORMANCE, (void *)hear, NULL};
    __typeof__(vkCreateDebugUtilsMessengerEXT) *create = NEXT(vkCreateDebugUtilsMessengerEXT, own->handle);
    if (!(first_orders->flags & CHECKS) || !create || create(own->handle, &info, NULL, &own->messenger)) own->messenger = 0;
}

static void edit_vkDestroyInstance(SENDER(vkDestroyInstance), uint64_t instance, const void *allocator) {
    uint64_t messenger = dispatch_of(instance)->messenger;
    if (messenger) NEXT(vkDestroyDebugUtilsMessengerEXT, instance)(instance, messenger, NULL);
    send(NULL, instance, allocator);
}

/* Records two fills with a barrier between them, and a third without. They are never submitted. */
static int reports_hazards(Dispatch *own, uint32_t family) {
    uint64_t device = own->handle, buffer, memory, commands;
    int hazards = 0, false_alarms = 0;
    VkMemoryRequirements needs;
    VkMemoryBarrier written = {MEMORY_BARRIER, NULL, TRANSFER_WRITE, TRANSFER_WRITE};
    if (NEXT(vkCreateBuffer, device)(device, &(VkBufferCreateInfo){.sType = BUFFER_INFO, .size = 16, .usage = TRANSFER_DST}, NULL, &buffer)) return 0;
    hazards_of_proof = &false_alarms;
    NEXT(vkGetBufferMemoryRequirements, device)(device, buffer, &needs);
    VkMemoryAllocateInfo size = {MEMORY_INFO, NULL, needs.size, (uint32_t)__builtin_ctz(needs.memoryTypeBits)};
    if (NEXT(vkAllocateMemory, device)(device, &size, NULL, &memory)) memory = 0;
    if (memory && !NEXT(vkBindBufferMemory, device)(device, buffer, memory, 0) && (commands = own_commands(own, family))) {
        for (int fill = 0; fill < 3; fill++) {
            if (fill == 1) NEXT(vkCmdPipelineBarrier, device)(commands, TRANSFER_STAGE, TRANSFER_STAGE, 0, 1, &written, 0, NULL, 0, NULL);
            if (fill == 2) hazards_of_proof = &hazards;
            NEXT(vkCmdFillBuffer, device)(commands, buffer, 0, 16, 0);
        }
        NEXT(vkDestroyCommandPool, device)(device, own->pools[family], NULL), own->pools[family] = 0;
    }
    NEXT(vkDestroyBuffer, device)(device, buffer, NULL);
    NEXT(vkFreeMemory, device)(device, memory, NULL);
    hazards_of_proof = NULL;
    return hazards && !false_alarms;
}

/* Tells the lab of a new device, and of the library that stands next below the layer. */
static void meet_device(Dispatch *own, uint64_t physical, const VkDeviceCreateInfo *info) {
    VkPhysicalDeviceProperties about;
    uint32_t count = MOST_FAMILIES;
    int is_proven = 0;
    char below[1024];
    NEXT(vkGetPhysicalDeviceProperties, physical)(physical, &about);
    NEXT(vkGetPhysicalDeviceQueueFamilyProperties, physical)(physical, &count, NULL);
    if (count > MOST_FAMILIES) count = MOST_FAMILIES;
    NEXT(vkGetPhysicalDeviceQueueFamilyProperties, physical)(physical, &count, own->families);
    own->nanoseconds = about.limits.timestampPeriod;
    for (uint32_t n = 0; first_orders->flags & CHECKS && !is_proven && n < info->queueCreateInfoCount; n++) {
        uint32_t family = info->pQueueCreateInfos[n].queueFamilyIndex;
        is_proven = family < count && own->families[family].queueFlags & CAN_FILL && reports_hazards(own, family);
    }
    module_of((void *)own->next[ID_vkCmdFillBuffer], below, sizeof below);
    note("device\t%d\t%d\t%s\t%s", is_proven, (int)about.deviceType, about.deviceName, below);
}
