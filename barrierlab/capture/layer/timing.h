/* Times each batch by two command buffers of the layer's own, which go before and behind the program's.

   The second sets an event, so the host can read the timestamps as soon as they are there, and never waits. */

enum { FENCE_INFO = 8, EVENT_INFO = 10, QUERY_POOL_INFO = 11, POOL_INFO = 39, ALLOCATE_INFO = 40, BEGIN_INFO = 42 };
enum { TIMESTAMP = 2, SIMULTANEOUS_USE = 4, BOTTOM_OF_PIPE = 0x2000, EVENT_SET = 3, RESULT_64 = 1, GRAPHICS_OR_COMPUTE = 3 };
#define MOST_TIMERS 1024
#define PATIENCE_NS 2000000000u

typedef struct Timer {
    struct Timer *next;
    uint32_t family;
    uint64_t queries, event, commands[2];
    uint64_t batch; /* the number of the one that it times, or 0 while it is free */
    uint64_t fence; /* in place of the rest: one that the host gave up waiting for */
} Timer;

static Table queue_families; /* each as its index plus one */

static void note_queue(uint64_t queue, uint32_t family) {
    lock(), set_data(&queue_families, queue, (void *)((uintptr_t)family + 1)), unlock();
}

static void edit_vkGetDeviceQueue(SENDER(vkGetDeviceQueue), uint64_t device, uint32_t family, uint32_t index, uint64_t *queue) {
    send(NULL, device, family, index, queue), note_queue(*queue, family);
}

static void edit_vkGetDeviceQueue2(SENDER(vkGetDeviceQueue2), uint64_t device, const VkDeviceQueueInfo2 *info, uint64_t *queue) {
    send(NULL, device, info, queue), note_queue(*queue, info->queueFamilyIndex);
}

/* A command buffer of the layer's own, which is begun, or else 0. It lives as long as the device. */
static uint64_t own_commands(Dispatch *own, uint32_t family) {
    uint64_t device = own->handle, commands, *pool = &own->pools[family];
    if (!*pool && NEXT(vkCreateCommandPool, device)(device, &(VkCommandPoolCreateInfo){POOL_INFO, NULL, 0, family}, NULL, pool))
        return *pool = 0;
    if (NEXT(vkAllocateCommandBuffers, device)(device, &(VkCommandBufferAllocateInfo){ALLOCATE_INFO, NULL, *pool, 0, 1}, &commands))
        return 0;
    *(uint64_t *)commands = own->key; /* as the loader does for the program's */
    VkCommandBufferBeginInfo begin = {BEGIN_INFO, NULL, SIMULTANEOUS_USE, NULL};
    return NEXT(vkBeginCommandBuffer, device)(commands, &begin) ? 0 : commands;
}

static int record_timer(Dispatch *own, Timer *timer) {
    uint64_t device = own->handle, made;
    if (NEXT(vkCreateQueryPool, device)(device, &(VkQueryPoolCreateInfo){QUERY_POOL_INFO, NULL, 0, TIMESTAMP, 2, 0}, NULL, &made)) return 0;
    timer->queries = made;
    if (NEXT(vkCreateEvent, device)(device, &(VkEventCreateInfo){EVENT_INFO, NULL, 0}, NULL, &made)) return 0;
    timer->event = made;
    for (uint32_t side = 0; side < 2; side++) {
        uint64_t commands = timer->commands[side] = own_commands(own, timer->family);
        if (!commands) return 0;
        if (recording) put_empty_commands(commands);
        if (!side) NEXT(vkCmdResetQueryPool, device)(commands, timer->queries, 0, 2);
        NEXT(vkCmdWriteTimestamp, device)(commands, BOTTOM_OF_PIPE, timer->queries, side);
        if (side) NEXT(vkCmdSetEvent, device)(commands, timer->event, BOTTOM_OF_PIPE);
        if (NEXT(vkEndCommandBuffer, device)(commands)) return 0;
    }
    return 1;
}

/* Call it with the lock. Null for a queue that cannot write timestamps or reset queries. */
static Timer *free_timer(uint64_t queue) {
    Dispatch *own = dispatch_of(queue);
    uint32_t family = (uint32_t)(uintptr_t)data_of(&queue_families, queue) - 1, count = 0;
    if (family >= MOST_FAMILIES || !own->families[family].timestampValidBits || !(own->families[family].queueFlags & GRAPHICS_OR_COMPUTE))
        return NULL;
    for (Timer *timer = own->timers; timer; timer = timer->next, count++)
        if (timer->family == family && !timer->batch) return timer;
    Timer *timer = count < MOST_TIMERS ? calloc(1, sizeof *timer) : NULL;
    if (!timer) return NULL;
    timer->next = own->timers, own->timers = timer, timer->family = family;
    if (record_timer(own, timer)) return timer;
    timer->family = MOST_FAMILIES; /* it only waits to be destroyed */
    return NULL;
}

static void collect_times(uint64_t handle) {
    Dispatch *own = dispatch_of(handle);
    uint64_t device = own->handle, ticks[2];
    lock();
    for (Timer *timer = own->timers; timer; timer = timer->next) {
        if (!timer->batch || NEXT(vkGetEventStatus, device)(device, timer->event) != EVENT_SET) continue;
        if (NEXT(vkGetQueryPoolResults, device)(device, timer->queries, 0, 2, sizeof ticks, ticks, sizeof *ticks, RESULT_64)) continue;
        uint64_t valid = UINT64_MAX >> (64 - own->families[timer->family].timestampValidBits);
        note("time\t%" PRIu64 "\t%" PRIu64, timer->batch, (uint64_t)((double)((ticks[1] - ticks[0]) & valid) * own->nanoseconds));
        NEXT(vkResetEvent, device)(device, timer->event), timer->batch = 0;
    }
    unlock();
}

static void edit_vkDestroyDevice(SENDER(vkDestroyDevice), uint64_t device, const void *allocator) {
    Dispatch *own = dispatch_of(device);
    collect_times(device);
    for (Timer *timer = own->timers; timer; timer = timer->next)
        if (timer->fence) NEXT(vkWaitForFences, device)(device, 1, &timer->fence, 1, PATIENCE_NS);
    for (int family = 0; family < MOST_FAMILIES; family++)
        if (own->pools[family]) NEXT(vkDestroyCommandPool, device)(device, own->pools[family], NULL);
    for (Timer *timer; (timer = own->timers); free(timer)) {
        NEXT(vkDestroyQueryPool, device)(device, timer->queries, NULL);
        NEXT(vkDestroyEvent, device)(device, timer->event, NULL);
        NEXT(vkDestroyFence, device)(device, timer->fence, NULL);
        own->timers = timer->next;
    }
    send(NULL, device, allocator);
}
