/* Edits the stages of semaphore waits and signals, tells the lab of each batch, and has it timed. */

enum { GROUP_SUBMIT_INFO = 1000060005, PROTECTED_SUBMIT_INFO = 1000145000, COMMAND_BUFFER_SUBMIT_INFO = 1000314006, WAITS = 0, SIGNALS = 1 };

/* One call of the program's. `space` is handed out for the edited copies of its arrays. */
typedef struct {
    uint64_t queue;
    Site *site;
    int is_serial;
    char *start, *space;
    Timer **timers;
    uint32_t timed;
} Submission;

static void *take(Submission *call, const void *from, size_t size) {
    void *at = call->space;
    call->space += (size + 7) & ~(size_t)7;
    return from && size ? memcpy(at, from, size) : at;
}

static int begin_submission(Submission *call, uint64_t queue, size_t batches, size_t items) {
    collect_times(queue);
    lock(), read_orders(), has_submitted = 1, unlock();
    const Orders *given = orders;
    *call = (Submission){.queue = queue, .site = given->count || given->flags & SERIAL ? site_here() : NULL};
    call->is_serial = is_serialized(given, call->site, call->site ? call->site->hash : 0, "vkQueueSubmit");
    call->start = call->space = orphaned ? NULL : malloc(256 * (batches + 1) + sizeof(VkSemaphoreSubmitInfo) * items);
    if (call->start) call->timers = take(call, NULL, batches * sizeof(Timer *));
    return call->start != NULL;
}

/* A batch is with or without the edits as its command buffers are. Its handles are `stride` bytes apart. */
static Recording batch_of(const void *handles, uint32_t count, size_t stride) {
    Recording batch = fresh_recording();
    for (uint32_t n = 0; n < count; n++) {
        Recording *own = recording_of(*(const uint64_t *)((const char *)handles + n * stride));
        if (!n) batch.orders = orphaned || own->variants == WITHOUT ? &no_orders : orders, batch.variants = 0;
        merge(&batch, own), batch.submits |= own->submits, own->submits = 1;
    }
    edition_in_play = batch.edition;
    return batch;
}

static Timer *announce(Submission *call, const Recording *batch, int can_time) {
    static uint64_t batches;
    lock();
    Timer *timer = can_time && orders->flags & TIMES ? free_timer(call->queue) : NULL;
    if (timer) timer->batch = batches + 1, call->timers[call->timed++] = timer;
    note("batch\t%" PRIu64 "\t%" PRIu64 "\t%d\t%d\t%" PRIu64 "\t%d", ++batches, batch->edition, batch->variants, batch->submits, batch->shape, timer != NULL);
    unlock();
    return timer;
}

static uint64_t with_semaphore(uint64_t key, uint64_t stages, uint32_t side) { return with_item(key, (uint64_t[4]){stages}, 0, 0, side); }

/* With full barriers the host waits for each submit. One that waits for the host would never end. */
static int32_t end_submission(Submission *call, int32_t result) {
    uint64_t device = dispatch_of(call->queue)->handle, fence;
    lock();
    for (uint32_t n = 0; result < 0 && n < call->timed; n++) call->timers[n]->batch = 0;
    all_submits++;
    unlock();
    free(call->start);
    edition_in_play = NO_EDITION;
    if (result < 0 || !call->is_serial || call->site->outwaits) return result;
    if (NEXT(vkCreateFence, device)(device, &(VkFenceCreateInfo){FENCE_INFO, NULL, 0}, NULL, &fence)) return result;
    int is_pending = !NEXT(vkQueueSubmit, device)(call->queue, 0, NULL, fence);
    if (!is_pending || NEXT(vkWaitForFences, device)(device, 1, &fence, 1, PATIENCE_NS) != TIMEOUT)
        return NEXT(vkDestroyFence, device)(device, fence, NULL), result;
    call->site->outwaits = 1, note("outwaited");
    Dispatch *own = dispatch_of(device);
    Timer *keeper = malloc(sizeof *keeper);
    if (keeper) lock(), *keeper = (Timer){.next = own->timers, .family = MOST_FAMILIES, .fence = fence}, own->timers = keeper, unlock();
    return result;
}

static int32_t edit_vkQueueSubmit(SENDER(vkQueueSubmit), uint64_t queue, uint32_t count, const VkSubmitInfo *given, uint64_t fence) {
    Submission call;
    size_t items = 0;
    for (uint32_t n = 0; n < count; n++) items += given[n].waitSemaphoreCount + given[n].commandBufferCount;
    if (!begin_submission(&call, queue, count, items)) return send(NULL, queue, count, given, fence);
    VkSubmitInfo *all = take(&call, given, count * sizeof *all);
    for (VkSubmitInfo *one = all; one < all + count; one++) {
        uint32_t waits = one->waitSemaphoreCount, buffers = one->commandBufferCount;
        Recording batch = batch_of(one->pCommandBuffers, buffers, sizeof(uint64_t));
        uint32_t *stages = take(&call, one->pWaitDstStageMask, waits * sizeof *stages);
        uint64_t key = mixed(call.site ? call.site->hash : 0, SUBMIT);
        for (uint32_t n = 0; n < waits + one->signalSemaphoreCount; n++)
            key = n < waits ? with_semaphore(key, stages[n], WAITS) : with_semaphore(key, ALL_COMMANDS, SIGNALS);
        Rule rule = rule_for(batch.orders, key);
        for (uint32_t n = 0; n < waits; n++) stages[n] = call.is_serial ? ALL_COMMANDS : n < rule.count ? (uint32_t)rule.rows[n].masks[0] : stages[n];
        one->pWaitDstStageMask = stages, note_applied(rule);
        int is_plain = !chained(one->pNext, GROUP_SUBMIT_INFO) && !chained(one->pNext, PROTECTED_SUBMIT_INFO);
        Timer *timer = buffers ? announce(&call, &batch, is_plain) : NULL;
        if (!timer) continue;
        uint64_t *list = take(&call, NULL, (buffers + 2) * sizeof *list);
        memcpy(list + 1, one->pCommandBuffers, buffers * sizeof *list);
        list[0] = timer->commands[0], list[buffers + 1] = timer->commands[1];
        one->pCommandBuffers = list, one->commandBufferCount += 2;
    }
    return end_submission(&call, send(call.site, queue, count, all, fence));
}

static int32_t edit_vkQueueSubmit2(SENDER(vkQueueSubmit2), uint64_t queue, uint32_t count, const VkSubmitInfo2 *given, uint64_t fence) {
    Submission call;
    size_t items = 0;
    for (uint32_t n = 0; n < count; n++) items += given[n].waitSemaphoreInfoCount + given[n].signalSemaphoreInfoCount + given[n].commandBufferInfoCount;
    if (!begin_submission(&call, queue, count, items)) return send(NULL, queue, count, given, fence);
    VkSubmitInfo2 *all = take(&call, given, count * sizeof *all);
    for (VkSubmitInfo2 *one = all; one < all + count; one++) {
        uint32_t waits = one->waitSemaphoreInfoCount, uses = waits + one->signalSemaphoreInfoCount, buffers = one->commandBufferInfoCount;
        Recording batch = batch_of(buffers ? &one->pCommandBufferInfos->commandBuffer : NULL, buffers, sizeof(VkCommandBufferSubmitInfo));
        VkSemaphoreSubmitInfo *semaphores = take(&call, one->pWaitSemaphoreInfos, waits * sizeof *semaphores);
        one->pWaitSemaphoreInfos = semaphores; /* the signals come to lie behind them */
        one->pSignalSemaphoreInfos = take(&call, one->pSignalSemaphoreInfos, (uses - waits) * sizeof *semaphores);
        uint64_t key = mixed(call.site ? call.site->hash : 0, SUBMIT);
        for (uint32_t n = 0; n < uses; n++) key = with_semaphore(key, semaphores[n].stageMask, n < waits ? WAITS : SIGNALS);
        Rule rule = rule_for(batch.orders, key);
        for (uint32_t n = 0; n < uses; n++)
            if (call.is_serial || n < rule.count) semaphores[n].stageMask = call.is_serial ? ALL_COMMANDS : rule.rows[n].masks[0];
        note_applied(rule);
        Timer *timer = buffers ? announce(&call, &batch, !one->flags) : NULL;
        if (!timer) continue;
        VkCommandBufferSubmitInfo *list = take(&call, NULL, (buffers + 2) * sizeof *list);
        memcpy(list + 1, one->pCommandBufferInfos, buffers * sizeof *list);
        list[0] = list[buffers + 1] = (VkCommandBufferSubmitInfo){COMMAND_BUFFER_SUBMIT_INFO, NULL, timer->commands[0], 0};
        list[buffers + 1].commandBuffer = timer->commands[1];
        one->pCommandBufferInfos = list, one->commandBufferInfoCount += 2;
    }
    return end_submission(&call, send(call.site, queue, count, all, fence));
}
