/* The capture layer: it records a program's Vulkan calls, and passes them on with the lab's edits, if any.

   The wrappers are generated. This file joins them to the loader's chain, and prints the two things that the
   registry cannot describe: chains of extension structures, and the data of descriptor update templates. */

#define _GNU_SOURCE
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(void *) == 8, "the capture layer is for 64-bit programs");

#include "system.h"
#include "table.h"
#include "json.h"
#include "orders.h"
#include "sites.h"
#include "log.h"
#define PART 1
#include "generated.h"

typedef void (*Function)(void);
typedef Function (*GetProcAddr)(uint64_t, const char *);

typedef struct {
    const char *name;
    Function wrapper;
    int traits;
} Command;

typedef struct Chained {
    int32_t sType;
    const struct Chained *pNext;
} Chained;

#define MOST_FAMILIES 32

/* The next layer's commands, for an instance or a device. A handle starts with the key to its own. */
typedef struct Dispatch {
    struct Dispatch *earlier;
    uint64_t key, handle;
    GetProcAddr get;
    Function next[COMMANDS];
    uint64_t messenger, pools[MOST_FAMILIES]; /* from here on, only while it follows edits */
    struct Timer *timers;
    VkQueueFamilyProperties families[MOST_FAMILIES];
    double nanoseconds; /* of a tick */
} Dispatch;

static Dispatch *volatile dispatches; /* the newest first. None is freed, so readers need no lock */
static const Command commands[COMMANDS];

static Dispatch *dispatch_of(uint64_t handle) {
    Dispatch *found = dispatches;
    while (found && found->key != *(uint64_t *)handle) found = found->earlier;
    return found;
}

static int traits_of(int id) { return commands[id].traits; }
static const char *command_name(int id) { return commands[id].name; }

static Site *before_command(int id, uint64_t commands);
static void after_command(int id, uint64_t commands, Site *site);
static void collect_times(uint64_t handle);
static void put_result(int traits, uint64_t result);
static void put_chain(const void *first);
static void put_features(const Chained *features, const char *names);
static void put_template(uint64_t template, const char *data);
static void note_template(uint64_t template, const VkDescriptorUpdateTemplateCreateInfo *info);
static int32_t vkCreateInstance(const VkInstanceCreateInfo *, const void *, uint64_t *);
static int32_t vkCreateDevice(uint64_t, const VkDeviceCreateInfo *, const void *, uint64_t *);

#define NEXT(name, first) ((__typeof__(name) *)dispatch_of(first)->next[ID_##name])
#define SENDER(name) __typeof__(send_##name) *send /* it records the call, and passes it on */
#define RECORD(command, first, site, result, arguments) do { \
        Site *known = site; \
        int traits = traits_of(ID_##command), error = errno; \
        if (recording && begin_call(#command, traits, first, (uint64_t)(result), &known)) { \
            arguments; \
            put_result(traits, (uint64_t)(result)); \
            end_call(traits, ID_##command == ID_vkQueuePresentKHR, known); \
        } \
        if (editing && traits & SEES_WORK_DONE) collect_times(first); \
        errno = error; \
    } while (0)
#define AROUND(command, first, ...) \
    Site *site = editing ? before_command(ID_##command, first) : NULL; \
    __VA_ARGS__ \
    if (editing) after_command(ID_##command, first, site);

#undef PART
#define PART 2
#include "generated.h"
#include "recordings.h"
#include "barriers.h"
#include "passes.h"
#include "timing.h"
#include "submits.h"
#include "checks.h"
#undef PART
#define PART 3
#include "generated.h"

static void put_result(int traits, uint64_t result) {
    put_closing("},");
    if (traits & RESULT) put_name(VkResult_names, (int32_t)result);
    else if (traits & NUMBER) put_number(result);
    else put_null();
}

enum { LOADER_INSTANCE_INFO = 47, LOADER_DEVICE_INFO = 48, LINK_INFO = 0, INITIALIZATION_FAILED = -3 };

/* Of a structure that the layer does not know, only its type and what follows it. */
static void put_chain(const void *first) {
    const Chained *one = first;
    if (out.depth >= MOST_CHAINED || !can_read(one, 1, sizeof *one)) { put_null(); return; }
    out.depth++;
    if (one->sType == LOADER_INSTANCE_INFO || one->sType == LOADER_DEVICE_INFO) put_chain(one->pNext);
    else if (!put_extension(one->sType, one))
        OBJECT(KEY("sType"); put_name(VkStructureType_names, one->sType); KEY("pNext"); put_chain(one->pNext););
    out.depth--;
}

/* A structure that holds nothing but one VkBool32 for each of some names. */
static void put_features(const Chained *features, const char *names) {
    RAW("{\"sType\":");
    put_name(VkStructureType_names, features->sType);
    for (const uint32_t *value = (const uint32_t *)(features + 1); *names && can_read(value, 1, 4); value++) {
        size_t size = strcspn(names, " ");
        RAW("\""), put_raw(names, size), RAW("\":"), put_number(*value);
        names += size + (names[size] == ' ');
    }
    KEY("pNext");
    put_chain(features->pNext);
    put_closing("},");
}

enum { TEMPLATE = 1000085000, BUFFER_VIEW = 13, ACCELERATION_STRUCTURE = 1000150000 };

typedef struct {
    uint32_t count;
    VkDescriptorUpdateTemplateEntry entries[];
} Template;

static void note_template(uint64_t template, const VkDescriptorUpdateTemplateCreateInfo *info) {
    size_t size = info->descriptorUpdateEntryCount * sizeof(VkDescriptorUpdateTemplateEntry);
    Entry *entry = object_of(TEMPLATE, template);
    Template *copy = entry ? realloc(entry->data, sizeof *copy + size) : NULL;
    if (!copy) { out.overflowed = 1; return; }
    copy->count = info->descriptorUpdateEntryCount;
    memcpy(copy->entries, info->pDescriptorUpdateEntries, size);
    entry->data = copy;
}

#define DESCRIPTORS(key, fits, ...) do { \
        KEY(key); \
        RAW("["); \
        for (const VkDescriptorUpdateTemplateEntry *each = own->entries; each < own->entries + own->count; each++) \
            for (uint32_t n = 0; fits(each->descriptorType) && n < each->descriptorCount; n++) { \
                const void *at = data + each->offset + n * each->stride; \
                __VA_ARGS__; \
            } \
        put_closing("],"); \
    } while (0)
#define IS_STRUCTURE(type) ((type) == ACCELERATION_STRUCTURE)

static void put_template(uint64_t template, const char *data) {
    Entry *entry = object_of(TEMPLATE, template);
    const Template *own = entry ? entry->data : NULL;
    KEY("pData");
    if (!own || !data) { put_null(); return; }
    RAW("{");
    DESCRIPTORS("imageInfos", is_pImageInfo, put_VkDescriptorImageInfo(at));
    DESCRIPTORS("bufferInfos", is_pBufferInfo, put_VkDescriptorBufferInfo(at));
    DESCRIPTORS("bufferViews", is_pTexelBufferView, put_handle(BUFFER_VIEW, *(const uint64_t *)at, 0));
    DESCRIPTORS("accelerationStructures", IS_STRUCTURE, put_handle(ACCELERATION_STRUCTURE, *(const uint64_t *)at, 0));
    put_closing("},");
}

/* The loader's list of the layers below. `second` is vkGetDeviceProcAddr, in the list for a device. */
typedef struct Link {
    struct Link *pNext;
    GetProcAddr first, second;
} Link;

typedef struct LoaderInfo {
    int32_t sType;
    struct LoaderInfo *pNext;
    int32_t function;
    Link *link;
} LoaderInfo;

static Link *take_link(const void *chain, int32_t type) {
    LoaderInfo *info = (LoaderInfo *)chain;
    while (info && (info->sType != type || info->function != LINK_INFO)) info = info->pNext;
    Link *link = info ? info->link : NULL;
    if (link) info->link = link->pNext;
    return link;
}

static void add_dispatch(Dispatch *own, uint64_t handle, GetProcAddr get, int level) {
    own->key = *(uint64_t *)handle, own->handle = handle, own->get = get;
    for (int id = 0; id < COMMANDS; id++)
        if (id != ID_vkCreateInstance && id != ID_vkCreateDevice && (level || !(traits_of(id) & OF_INSTANCE)))
            own->next[id] = get(handle, commands[id].name);
    lock();
    own->earlier = dispatches, dispatches = own;
    unlock();
}

static int32_t vkCreateInstance(const VkInstanceCreateInfo *info, const void *allocator, uint64_t *instance) {
    Link *link = take_link(info->pNext, LOADER_INSTANCE_INFO);
    Dispatch *own = link ? calloc(1, sizeof *own) : NULL;
    if (!own) return INITIALIZATION_FAILED;
    start_log();
    VkInstanceCreateInfo edited = *info;
    void *extensions = with_debug_utils(&edited);
    int32_t result = ((__typeof__(vkCreateInstance) *)link->first(0, "vkCreateInstance"))(extensions ? &edited : info, allocator, instance);
    free(extensions);
    if (result < 0) return free(own), result;
    add_dispatch(own, *instance, link->first, OF_INSTANCE);
    if (editing) listen_to(own);
    RECORD(vkCreateInstance, *instance, NULL, result, put_vkCreateInstance(info, allocator, instance));
    return result;
}

static int32_t vkCreateDevice(uint64_t physical, const VkDeviceCreateInfo *info, const void *allocator, uint64_t *device) {
    Link *link = take_link(info->pNext, LOADER_DEVICE_INFO);
    Dispatch *own = link ? calloc(1, sizeof *own) : NULL;
    if (!own) return INITIALIZATION_FAILED;
    Function create = link->first(dispatch_of(physical)->handle, "vkCreateDevice");
    int32_t result = ((__typeof__(vkCreateDevice) *)create)(physical, info, allocator, device);
    if (result < 0) return free(own), result;
    add_dispatch(own, *device, link->second, 0);
    if (editing) meet_device(own, physical, info);
    RECORD(vkCreateDevice, physical, NULL, result, put_vkCreateDevice(physical, info, allocator, device));
    return result;
}

/* The layer cannot wrap a command that is newer than its registry, so it notes that the program has it. */
static void note_unknown(const char *name) {
    for (size_t n = 0; n < sizeof passed / sizeof *passed; n++)
        if (!strcmp(passed[n], name)) return;
    lock();
    if (recording) RAW("[\"unknown\","), put_text(name), put_closing("]\n");
    unlock();
}

static Function get_device_command(uint64_t device, const char *name);
static Function get_instance_command(uint64_t instance, const char *name);

/* A command that the layers below lack stays missing. */
static Function command_named(uint64_t handle, const char *name, int of_device) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)get_device_command;
    Dispatch *own = handle ? dispatch_of(handle) : NULL;
    Function next = own ? own->get(handle, name) : NULL;
    for (int id = 0; next && id < COMMANDS; id++)
        if (!strcmp(commands[id].name, name)) return commands[id].wrapper;
    if (next && of_device) note_unknown(name);
    return next;
}

static Function get_device_command(uint64_t device, const char *name) { return command_named(device, name, 1); }

static Function get_instance_command(uint64_t instance, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (Function)get_instance_command;
    if (!strcmp(name, "vkCreateInstance")) return (Function)vkCreateInstance;
    if (!strcmp(name, "vkCreateDevice")) return (Function)vkCreateDevice;
    return command_named(instance, name, 0);
}

typedef struct {
    int32_t sType;
    void *pNext;
    uint32_t version;
    GetProcAddr get_instance_command, get_device_command, get_physical_device_command;
} Interface;

EXPORT int32_t vkNegotiateLoaderLayerInterfaceVersion(Interface *offered) {
    if (offered->version < 2) return INITIALIZATION_FAILED;
    offered->version = 2;
    offered->get_instance_command = get_instance_command;
    offered->get_device_command = get_device_command;
    offered->get_physical_device_command = NULL;
    return 0;
}
