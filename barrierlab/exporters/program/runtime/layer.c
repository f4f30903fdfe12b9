// The validation layer: its settings, its messages, and the proof that it can be trusted.

typedef struct {
    char id[128], where[128];
    bool is_error;
    const char *false_alarm; // why it is one
    uint64_t count;
} Message;

static VkDebugUtilsMessengerEXT messenger;
static enum { DEAF, PROVING, LISTENING } hearing;
static Message *messages;
static size_t message_count;

#ifdef _WIN32
#undef environ
#define environ _environ
#define setenv(name, value, overwrite) _putenv_s(name, value)
#define unsetenv(name) _putenv_s(name, "")
#else
extern char **environ;
#endif

static bool starts_with(const char *text, const char *start) { return !strncmp(text, start, strlen(start)); }

// Any VK_ variable could switch a check off, or a layer on while timing. Those that only find things stay.
static bool is_setting(const char *variable) {
    static const char *const finders[] = {FINDING_VARIABLES};
    for (size_t i = 0; i < COUNT(finders); i++)
        if (starts_with(variable, finders[i])) return false;
    return starts_with(variable, "VK_");
}

#ifdef _WIN32
// The registry names the settings files there, so this process gets an empty HKEY_CURRENT_USER.
static void hide_loader_settings(void) {
    const intptr_t current_user = INT32_MIN + 1;
    const unsigned long never_saved = 1, to_read = 0x20019;
    intptr_t empty;
    if (!RegCreateKeyExA(current_user, EMPTY_KEY, 0, NULL, never_saved, to_read, NULL, &empty, NULL))
        RegOverridePredefKey(current_user, empty);
}
#else
static char settings_file[4096];
static size_t settings_folder_length;

static void remove_loader_settings(void) {
    while (strlen(settings_file) >= settings_folder_length) {
        remove(settings_file);
        *strrchr(settings_file, '/') = 0;
    }
}

// A loader settings file can force layers on or off. The loader obeys only the first that it finds, so one
// with no settings goes first. The user's own folder stays among those searched for drivers and layers.
static void hide_loader_settings(void) {
    const char *temporary = getenv("TMPDIR"), *home = getenv("HOME");
    const char *own = getenv("XDG_CONFIG_HOME"), *others = getenv("XDG_CONFIG_DIRS");
    char folders[8192];
    snprintf(folders, sizeof folders, "%s%s:%s", own && *own ? own : home ? home : "",
             own && *own ? "" : "/.config", others && *others ? others : "/etc/xdg");
    snprintf(settings_file, sizeof settings_file, "%.3900s/barrierlab-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(settings_file)) return; // the times then name any layer that was forced on
    setenv("XDG_CONFIG_DIRS", folders, 1);
    setenv("XDG_CONFIG_HOME", settings_file, 1);
    settings_folder_length = strlen(settings_file);
    strcat(settings_file, "/" LOADER_SETTINGS_FILE);
    atexit(remove_loader_settings);
    for (char *slash = settings_file + settings_folder_length; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(settings_file, 0700);
        *slash = '/';
    }
    FILE *file = fopen(settings_file, "w");
    if (file) fputs(NO_LOADER_SETTINGS, file), fclose(file);
}
#endif

// The environment wins over vk_layer_settings.txt, and both win over the API.
static void control_settings(void) {
    for (size_t i = 0; environ[i];) {
        char name[256];
        const size_t length = strcspn(environ[i], "=");
        if (is_setting(environ[i]) && environ[i][length] && length < sizeof name) {
            snprintf(name, sizeof name, "%.*s", (int)length, environ[i]);
            unsetenv(name);
        } else {
            i++;
        }
    }
#define SET(name, value) setenv(name, value, 1);
    LAYER_SETTINGS(SET)
    hide_loader_settings();
}

static void append_property(char *where, size_t size, const char *text, const char *property,
                            const char *word) {
    const char *found = strstr(text, property);
    const size_t used = strlen(where);
    if (!found) return;
    found += strlen(property);
    snprintf(where + used, size - used, " %s %.*s", word, (int)strcspn(found, "\n"), found);
}

// A message's text is printed at once, in case the driver crashes next. Repeats are only counted.
static VKAPI_ATTR VkBool32 VKAPI_CALL on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity,
                                                 VkDebugUtilsMessageTypeFlagsEXT types,
                                                 const VkDebugUtilsMessengerCallbackDataEXT *data,
                                                 void *user) {
    (void)types, (void)user;
    if (hearing == DEAF) return VK_FALSE;
    Message heard = {.is_error = severity & VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT};
    snprintf(heard.id, sizeof heard.id, "%s", data->pMessageIdName ? data->pMessageIdName : "(no id)");
    append_property(heard.where, sizeof heard.where, data->pMessage, "\ndebug_region = ", "at");
    if (!*heard.where && data->cmdBufLabelCount)
        snprintf(heard.where, sizeof heard.where, " at %s", data->pCmdBufLabels[0].pLabelName);
    append_property(heard.where, sizeof heard.where, data->pMessage, "\nprior_debug_region = ", "after");
    const bool at_submit = starts_with(data->pMessage, "vkQueue") || strstr(data->pMessage, "submit_index");
    for (const FalseAlarm *known = false_alarms; known->id; known++)
        if (!strcmp(known->id, heard.id) && !strcmp(known->where, heard.where) && known->at_submit == at_submit)
            heard.false_alarm = known->why;
    size_t i = 0;
    while (i < message_count && (strcmp(messages[i].id, heard.id) || strcmp(messages[i].where, heard.where) ||
                                 messages[i].false_alarm != heard.false_alarm))
        i++;
    if (i == message_count) {
        messages = resized(messages, ++message_count, sizeof *messages);
        messages[i] = heard;
        for (const char *line = data->pMessage; hearing == LISTENING && *line; line += *line == '\n') {
            const int length = (int)strcspn(line, "\n");
            printf("  | %.*s\n", length, line);
            line += length;
        }
        fflush(stdout);
    }
    messages[i].count++;
    return VK_FALSE; // true would drop the call, and so invent or hide later hazards
}

static uint64_t errors_heard(const char *id_start) {
    uint64_t count = 0;
    for (size_t i = 0; i < message_count; i++)
        if (messages[i].is_error && !messages[i].false_alarm && starts_with(messages[i].id, id_start))
            count += messages[i].count;
    return count;
}

static VkCommandBuffer begin_probe(const VkCommandBufferAllocateInfo *allocation) {
    const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VkCommandBuffer cmd;
    CHECK(vkAllocateCommandBuffers(h.device, allocation, &cmd));
    CHECK(vkBeginCommandBuffer(cmd, &begin));
    return cmd;
}

static void end_probe(VkCommandBuffer cmd, bool submit) {
    const VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .commandBufferCount = 1,
        .pCommandBuffers = &cmd,
    };
    CHECK(vkEndCommandBuffer(cmd));
    if (submit) CHECK(vkQueueSubmit(*declared_queues[0].handle, 1, &batch, VK_NULL_HANDLE));
}

// Records a fill, a barrier and a copy, and counts the errors whose id starts with `id_start`.
// With `two_submits` they also run, the fill in a submit of its own.
static uint64_t probe(VkPipelineStageFlags2 src_stage, VkAccessFlags2 dst_access, unsigned times,
                      bool two_submits, const char *id_start) {
    const VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = 32,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkBuffer buffer;
    create_buffer(&buffer_info, 0, &buffer);
    KEEP(BUFFER, buffer, NULL);
    const VkCommandPoolCreateInfo pool_info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .queueFamilyIndex = physical.family_of[GRAPHICS],
    };
    VkCommandBufferAllocateInfo allocation = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandBufferCount = 1,
    };
    CHECK(vkCreateCommandPool(h.device, &pool_info, NULL, &allocation.commandPool));
    KEEP(COMMAND_POOL, allocation.commandPool, NULL);
    const VkMemoryBarrier2 barrier = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER_2,
        .srcStageMask = src_stage,
        .srcAccessMask = VK_ACCESS_2_TRANSFER_WRITE_BIT,
        .dstStageMask = VK_PIPELINE_STAGE_2_COPY_BIT,
        .dstAccessMask = dst_access,
    };
    const VkDependencyInfo dependency = {
        .sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
        .memoryBarrierCount = 1,
        .pMemoryBarriers = &barrier,
    };
    const VkBufferCopy region = {.dstOffset = 16, .size = 16};
    hearing = PROVING;
    while (times--) {
        VkCommandBuffer cmd = begin_probe(&allocation);
        vkCmdFillBuffer(cmd, buffer, 0, 16, 0);
        if (two_submits) end_probe(cmd, true), cmd = begin_probe(&allocation);
        vkCmdPipelineBarrier2(cmd, &dependency);
        vkCmdCopyBuffer(cmd, buffer, buffer, 1, &region);
        end_probe(cmd, two_submits);
    }
    CHECK(vkDeviceWaitIdle(h.device));
    hearing = DEAF;
    const uint64_t count = errors_heard(id_start);
    message_count = 0;
    destroy_down_to(0);
    return count;
}

// Layers before 1.3.280 file a fill under COPY, and so give reversed verdicts.
static const char *layer_problem(void) {
    const VkPipelineStageFlags2 right = VK_PIPELINE_STAGE_2_CLEAR_BIT, wrong = VK_PIPELINE_STAGE_2_COPY_BIT;
    const VkAccessFlags2 read = VK_ACCESS_2_TRANSFER_READ_BIT;
    const unsigned times = 12; // past the layer's usual limit of ten messages of a kind
    if (probe(right, read, 1, false, "")) return "reports a fault in a correct frame";
    if (!probe(right, read | VK_ACCESS_2_INDEX_READ_BIT, 1, false, "VUID-"))
        return "does not report invalid usage";
    if (probe(wrong, read, times, false, "SYNC-HAZARD-") < times)
        return "does not report a known hazard every time";
    if (probe(right, read, 1, true, "")) return "reports a hazard between two correct submits";
    if (!probe(wrong, read, 1, true, "SYNC-HAZARD-"))
        return "does not report a known hazard between two submits";
    return NULL;
}

static uint32_t layer_version(void) {
    instance = VK_NULL_HANDLE;
    LOAD_FROM_INSTANCE(vkEnumerateInstanceLayerProperties)
    uint32_t count = 0, version = 0;
    vkEnumerateInstanceLayerProperties(&count, NULL);
    VkLayerProperties *layers = resized(NULL, count, sizeof *layers);
    vkEnumerateInstanceLayerProperties(&count, layers);
    for (uint32_t i = 0; i < count && !version; i++)
        if (!strcmp(layers[i].layerName, LAYER_NAME)) version = layers[i].specVersion;
    free(layers);
    return version;
}

static void close_vulkan(void) {
    destroy_down_to(0);
    vkDestroyDevice(h.device, NULL);
    for (int i = 0; i < SWAPCHAINS; i++) {
        if (swapchains[i].surface) vkDestroySurfaceKHR(instance, swapchains[i].surface, NULL);
        swapchains[i].surface = VK_NULL_HANDLE;
    }
    if (messenger) vkDestroyDebugUtilsMessengerEXT(instance, messenger, NULL);
    vkDestroyInstance(instance, NULL);
    messenger = VK_NULL_HANDLE;
}

static void open_without_layer(void) {
    if (!create_instance(false)) fail(CANNOT_RUN, "No Vulkan driver was found.");
    create_device();
}

// Returns why there is no layer to trust. Vulkan is then closed again.
static const char *open_with_layer(void) {
    static char reason[128];
    const uint32_t version = layer_version();
    if (!version) return "no validation layer was found";
    const char *problem = "does not load";
    if (create_instance(true)) {
        const VkDebugUtilsMessengerCreateInfoEXT info = {
            .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
            .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                               VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
            .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                           VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
            .pfnUserCallback = on_message,
        };
        if (has_debug_utils) CHECK(vkCreateDebugUtilsMessengerEXT(instance, &info, NULL, &messenger));
        create_device();
        if (!(problem = layer_problem())) {
            printf("layer: " VERSION_FORMAT ", with syncval\n", VERSION_PARTS(version));
            return NULL;
        }
        close_vulkan();
    }
    snprintf(reason, sizeof reason, "layer " VERSION_FORMAT " %s", VERSION_PARTS(version), problem);
    return reason;
}
