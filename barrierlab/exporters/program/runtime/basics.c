enum { NOTHING_WRONG, FAULT, BAD_USAGE, CANNOT_RUN };

static void fail(int status, const char *format, ...) {
    va_list arguments;
    fflush(stdout);
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    exit(status);
}

void check(VkResult result, const char *call) {
    if (result == VK_SUCCESS || result == VK_SUBOPTIMAL_KHR) return;
    const char *meaning = result == VK_TIMEOUT             ? " (no image became free)"
                          : result == VK_ERROR_DEVICE_LOST ? " (the device was lost)"
                                                           : "";
    fail(CANNOT_RUN, "%.*s returned %d%s.", (int)strcspn(call, "("), call, (int)result, meaning);
}

static void *resized(void *items, size_t count, size_t size) {
    items = realloc(items, (count ? count : 1) * size);
    if (!items) fail(CANNOT_RUN, "Out of memory.");
    return items;
}

// Declares `items` and `items_count`, and fills them with a vkEnumerate... or vkGet... function.
#define ENUMERATE(Type, items, function, ...)                 \
    uint32_t items##_count = 0;                               \
    function(__VA_ARGS__, &items##_count, NULL);              \
    Type *items = resized(NULL, items##_count, sizeof(Type)); \
    function(__VA_ARGS__, &items##_count, items)

int64_t nanoseconds(void) {
#ifdef _WIN32
    int64_t now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return now / rate * 1000000000 + now % rate * 1000000000 / rate;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
#endif
}

uint64_t fnv1a(uint64_t hash, const uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) hash = (hash ^ bytes[i]) * UINT64_C(1099511628211);
    return hash;
}

// A copy leaves the top byte of a D24 texel undefined.
void zero_top_bytes(uint8_t *texels, size_t size) {
    for (size_t i = 3; i < size; i += 4) texels[i] = 0;
}

void write_pattern(uint8_t *mapped, size_t size) {
    for (size_t i = 0; i < size / 4; i++) {
        const uint32_t mixed = (uint32_t)(i + 1) * PATTERN_FACTOR;
        const uint32_t word = (mixed ^ mixed >> 15) & PATTERN_MASK;
        memcpy(mapped + 4 * i, &word, 4);
    }
}

void host_read(const uint8_t *mapped, size_t size) {
    // Through a volatile pointer, so that the read is not optimized out.
    static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
    free(copy(resized(NULL, size, 1), mapped, size));
}

void host_write(void *mapped, size_t size, uint32_t word) {
    for (size_t i = 0; i < size; i += 4) memcpy((uint8_t *)mapped + i, &word, size - i < 4 ? size - i : 4);
}

void begin_label(VkCommandBuffer cmd, const char *text) {
    const VkDebugUtilsLabelEXT label = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, .pLabelName = text};
    vkCmdBeginDebugUtilsLabelEXT(cmd, &label);
}
