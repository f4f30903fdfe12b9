// The three kinds of run: for the layer's verdict, for the hash, and for time.

typedef struct {
    double *record, *gpu, *frame; // microseconds, by frame of the run
} Times;

static const Variant *running;
static size_t lasting_count;

static void perform(void (*function)(void)) {
    if (function) function();
}

// Queues that are folded into one cannot wait for a signal that is submitted later.
static const Variant *as_this_device_needs(void) { return folds(false) ? signals_first : &as_written; }

static void load(const Variant *variant) {
    running = variant;
    perform(variant->create_lasting);
    lasting_count = kept_count;
}

static void start_run(bool real_swapchain) {
    create_swapchain_images(real_swapchain);
    frame = 0;
    perform(running->create);
    memset(image_index, 0, sizeof image_index);
    for (uint32_t left = FRAMES_IN_FLIGHT; left--;) {
        slot = left;
        perform(running->prime);
    }
    perform(running->setup);
}

// Waits until the next frame's copies are free again.
static void take_slot(void) {
    slot = (uint32_t)(frame % FRAMES_IN_FLIGHT);
    if (frame == FRAMES_IN_FLIGHT) perform(running->retire);
    if (frame >= FRAMES_IN_FLIGHT) perform(running->recycle);
}

static void issue_frame(void) {
    perform(running->frame);
    frame++;
}

// A path that does not repeat starts afresh for every frame.
static bool starts_run(uint32_t number) { return !REPEATS || number == 0; }
static bool ends_run(uint32_t number, uint32_t frames) { return !REPEATS || number + 1 == frames; }

// No plumbing comes between the frames: any barrier could hide a hazard.
// Returns whether the swapchain was real.
static bool run_plainly(uint32_t frames, bool listen) {
    labelled = has_debug_utils;
    hearing = listen ? LISTENING : DEAF; // making a render pass or a pipeline can be the fault
    load(as_this_device_needs());
    for (uint32_t number = 0; number < frames; number++) {
        hearing = listen ? LISTENING : DEAF;
        if (starts_run(number)) start_run(true);
        take_slot();
        issue_frame();
        if (!ends_run(number, frames)) continue;
        CHECK(vkDeviceWaitIdle(h.device));
        hearing = DEAF;
        destroy_down_to(lasting_count);
    }
    destroy_down_to(0);
    labelled = false;
    return real_swapchains;
}

// What a frame produces is poisoned first, so that the last frame's bytes cannot hide a race.
static uint64_t *run_hashed(const Variant *variant, uint32_t frames) {
    uint64_t *hashes = resized(NULL, frames, sizeof *hashes);
    load(variant);
    for (uint32_t number = 0; number < frames; number++) {
        if (starts_run(number)) start_run(false);
        take_slot();
        look_ahead();
        perform(variant->poison);
        issue_frame();
        perform(variant->readback);
        hashes[number] = digest();
        if (ends_run(number, frames)) destroy_down_to(lasting_count);
    }
    destroy_down_to(0);
    return hashes;
}

// Returns the complaint about a shader that hit its loop limit in one frame, if any did.
static const char *run_loop_trial(void) {
    load(loop_trial);
    start_run(false);
    take_slot();
    issue_frame();
    perform(running->readback);
    const char *complaint = cut_loop();
    destroy_down_to(0);
    return complaint;
}

// The sum over a finished frame's submits. Timestamps are subtracted only within one submit.
static double gpu_microseconds(uint32_t of_slot) {
    const uint32_t count = 2 * running->stamp_count;
    if (!has_timestamps) return 0;
    uint64_t *ticks = resized(NULL, count, sizeof *ticks), sum = 0;
    CHECK(vkGetQueryPoolResults(h.device, timestamp_pools[of_slot], 0, count, count * sizeof *ticks, ticks,
                                sizeof *ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT));
    for (const Stamps *pair = running->stamps; pair < running->stamps + running->stamp_count; pair++)
        sum += (ticks[pair->last] - ticks[pair->first]) &
               (UINT64_MAX >> (64 - physical.families[*pair->family].timestampValidBits));
    free(ticks);
    return (double)sum * physical.properties.limits.timestampPeriod / 1000;
}

static Times run_timed(uint32_t frames) {
    Times times;
    times.record = resized(NULL, frames, sizeof(double));
    times.gpu = resized(NULL, frames, sizeof(double));
    times.frame = resized(NULL, frames, sizeof(double));
    load(as_this_device_needs());
    timed = true;
    has_timestamps = running->stamp_count > 0;
    for (uint32_t i = 0; i < running->stamp_count; i++)
        has_timestamps &= physical.families[*running->stamps[i].family].timestampValidBits > 0;
    int64_t last = 0;
    for (uint32_t number = 0; number < frames; number++) {
        if (starts_run(number)) {
            start_run(false);
            last = nanoseconds();
        }
        take_slot();
        if (frame >= FRAMES_IN_FLIGHT) times.gpu[number - FRAMES_IN_FLIGHT] = gpu_microseconds(slot);
        record_ns = 0;
        issue_frame();
        if (!REPEATS) CHECK(vkDeviceWaitIdle(h.device));
        const int64_t now = nanoseconds();
        times.record[number] = (double)record_ns / 1000;
        times.frame[number] = (double)(now - last) / 1000;
        last = now;
        if (!ends_run(number, frames)) continue;
        CHECK(vkDeviceWaitIdle(h.device));
        for (uint32_t back = 0; back < FRAMES_IN_FLIGHT && back < frame; back++)
            times.gpu[number - back] = gpu_microseconds((uint32_t)((frame - 1 - back) % FRAMES_IN_FLIGHT));
        destroy_down_to(lasting_count);
    }
    destroy_down_to(0);
    timed = false;
    return times;
}
