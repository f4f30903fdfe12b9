#define DECLARE(name) static PFN_##name name;
PATH_FUNCTIONS(DECLARE)
RUNTIME_FUNCTIONS(DECLARE)

static uint32_t slot;        // which frame in flight
// By the number of each name of a swapchain image, from 1: the one that is acquired, and how many there are.
static uint32_t image_index[IMAGE_NAMES + 1], image_count[IMAGE_NAMES + 1];
static uint64_t frame;       // counts from 0 in each run
static int64_t record_ns;
static bool labelled, timed, has_timestamps;

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define CHECK(call) check(call, #call)
#define KEEP(type, handle, name) keep(VK_OBJECT_TYPE_##type, (uint64_t)(handle), name)
#define BEGIN_LABEL(text) if (labelled) begin_label(cmd, text)
#define END_LABEL() if (labelled) vkCmdEndDebugUtilsLabelEXT(cmd)
// Syncval before 1.4.357 does not see the host reset an event, so a run under it takes a new one.
#define RECYCLE_EVENT(event) \
    if (labelled) renew_event(&(event)); else CHECK(vkResetEvent(h.device, event))
#define START_CLOCK() if (timed) record_ns -= nanoseconds()
#define STOP_CLOCK() if (timed) record_ns += nanoseconds()

enum { HOST_VISIBLE = 1, CONCURRENT = 2, UNBOUND = 4, THREE_PLANES = 8 };
typedef enum { GRAPHICS, COMPUTE, TRANSFER, VIDEO_DECODE, VIDEO_ENCODE, OPTICAL_FLOW, KINDS } Kind;

typedef struct {
    Kind kind;
    uint32_t nth; // of the families of its kind, which are all folded into the first
    bool used, presents;
    VkQueue *handle;
    uint32_t *family;
} DeclaredQueue;

typedef struct {
    VkImageUsageFlags usage;
    VkImageCreateInfo stand_in;
    uint32_t stand_ins, held; // how many stand in for it, and how many images are acquired at once
    bool keeps, concurrent;
} DeclaredSwapchain;

typedef struct {
    const char *name;
    VkImage *images;
    uint32_t swapchain, turn; // and its place among the acquires of that
} ImageName;

// A feature of the device, and where its struct holds it. One that is not needed is enabled if it is there.
typedef struct {
    const char *name;
    bool needed;
    VkStructureType type;
    size_t size, offset;
} Feature;

#define FEATURE(name, needed, Struct, type) {#name, needed, type, sizeof(Struct), offsetof(Struct, name)}
#define CORE_FEATURE(name, needed)                                                                  \
    {#name, needed, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, sizeof(VkPhysicalDeviceFeatures2), \
     offsetof(VkPhysicalDeviceFeatures2, features.name)}

// A buffer or an image in shared memory. `begin` and `end` are the path's, not this device's.
typedef struct {
    const char *name;
    VkBuffer buffer;
    VkImage image;
    uint64_t begin, end;
    uint64_t room; // the bytes that it may take before it meets more than the path says; 0 for any number
    uint8_t **mapped;
} Placement;

// What a descriptor set holds at one binding.
typedef struct {
    VkDescriptorType type;
    VkDescriptorBufferInfo buffer;
    VkDescriptorImageInfo image;
    VkBufferView texels;
    VkAccelerationStructureKHR structure;
} Descriptor;

#define BUFFER(kind, ...) {.type = VK_DESCRIPTOR_TYPE_##kind, .buffer = {__VA_ARGS__}}
#define IMAGE(kind, view, layout) {.type = VK_DESCRIPTOR_TYPE_##kind, .image = {VK_NULL_HANDLE, view, layout}}
#define TEXELS(kind, view) {.type = VK_DESCRIPTOR_TYPE_##kind, .texels = view}
#define STRUCTURE(kind, handle) {.type = VK_DESCRIPTOR_TYPE_##kind, .structure = handle}
#define SAMPLED(view, layout, sampler) \
    {.type = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, .image = {sampler, view, layout}}
#define CREATE_SET(set, pool, layout, ...)                               \
    do {                                                                 \
        const Descriptor descriptors[] = {__VA_ARGS__};                  \
        create_set(&set, pool, layout, COUNT(descriptors), descriptors); \
    } while (0)

// A hazard that syncval is known to report, although the Vulkan specification rules it out.
typedef struct {
    const char *id, *where;
    bool at_submit;
    const char *why;
} FalseAlarm;

// The pair of timestamp queries around one submit.
typedef struct {
    const uint32_t *family;
    uint32_t first, last;
} Stamps;

// One order of the path's steps. A null function has nothing to do.
typedef struct {
    void (*create_lasting)(void), (*create)(void), (*prime)(void), (*setup)(void), (*retire)(void);
    void (*recycle)(void), (*poison)(void), (*frame)(void), (*readback)(void);
    const Stamps *stamps;
    uint32_t stamp_count;
} Variant;

void check(VkResult result, const char *call);
int64_t nanoseconds(void);
void keep(VkObjectType type, uint64_t handle, const char *name);
uint8_t *create_buffer(const VkBufferCreateInfo *info, int options, VkBuffer *buffer);
void create_image(const VkImageCreateInfo *info, int options, VkImage *image);
void share_memory(uint32_t count, const Placement *placements, VkDeviceMemory *memory);
void renew_event(VkEvent *event);
void create_set(VkDescriptorSet *set, VkDescriptorPool pool, VkDescriptorSetLayout layout, uint32_t count,
                const Descriptor *descriptors);
VkDeviceAddress buffer_address(VkBuffer buffer);
VkDeviceAddress structure_address(VkAccelerationStructureKHR structure);
void check_build_sizes(const VkAccelerationStructureBuildGeometryInfoKHR *build, const uint32_t *counts,
                       VkDeviceSize size, VkDeviceSize extra, VkDeviceSize scratch_size, const char *what);
void write_shader_handles(VkPipeline pipeline, uint32_t count, uint8_t *table);
void require_cpu(const char *why);
void write_pattern(uint8_t *mapped, size_t size);
void host_read(const uint8_t *mapped, size_t size);
void host_write(void *mapped, size_t size, uint32_t word);
void begin_label(VkCommandBuffer cmd, const char *text);
void acquire(uint32_t name, VkSemaphore semaphore, bool binary, VkFence fence, bool host_waits);
void present(VkQueue queue, uint32_t wait_count, const VkSemaphore *waits, uint32_t count,
             const uint32_t *names);
uint64_t fnv1a(uint64_t hash, const uint8_t *bytes, size_t size);
void zero_top_bytes(uint8_t *texels, size_t size);
