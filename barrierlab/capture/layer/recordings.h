/* What the layer keeps of each command buffer while it follows edits: the orders that it was begun under. */

enum { WITHOUT = 1, WITH = 2, PASS_CONTINUES = 2, SUSPENDING = 2, RESUMING = 4 };

typedef struct {
    const Orders *orders; /* no_orders in a frame without the edits */
    uint64_t edition;     /* the oldest, with those of its secondary buffers */
    uint64_t shape;       /* a hash of the program's commands, which tells one kind of batch from another */
    int variants, submits, in_pass, suspends;
} Recording;

static Table recordings;
static uint64_t all_presents, all_submits;
static int has_submitted = 1; /* since the orders were last read */
static _Thread_local uint64_t edition_in_play = NO_EDITION; /* of what this thread is recording or submitting */

static Recording *recording_of(uint64_t buffer) {
    static _Thread_local Recording spare; /* for one that was never begun */
    lock();
    Recording *found = data_of(&recordings, buffer);
    unlock();
    if (!found) spare = (Recording){.orders = &no_orders}, found = &spare;
    return found;
}

/* Of each two frames, one has the edits. Which one is drawn by lot, as a program may have a rhythm too. */
static Recording fresh_recording(void) {
    const Orders *given = orders;
    uint64_t frame = all_presents ? all_presents : all_submits;
    int is_off = given->flags & ALTERNATES && (frame ^ mixed(mixed(given->seed, frame / 2), 0) >> 20) & 1;
    return (Recording){is_off ? &no_orders : given, given->edition, 0, is_off ? WITHOUT : WITH, 0, 0, 0};
}

static void merge(Recording *whole, const Recording *part) {
    if (part->edition < whole->edition) whole->edition = part->edition;
    whole->shape = mixed(whole->shape, part->shape), whole->variants |= part->variants;
}

static int32_t edit_vkBeginCommandBuffer(SENDER(vkBeginCommandBuffer), uint64_t buffer, const VkCommandBufferBeginInfo *info) {
    lock();
    if (has_submitted) has_submitted = 0, read_orders();
    Recording *own = data_of(&recordings, buffer);
    if (!own) set_data(&recordings, buffer, own = malloc(sizeof *own));
    if (own) *own = fresh_recording();
    if (own && info->flags & PASS_CONTINUES) own->in_pass = 1;
    unlock();
    return send(NULL, buffer, info);
}

static int32_t edit_vkQueuePresentKHR(SENDER(vkQueuePresentKHR), uint64_t queue, const VkPresentInfoKHR *info) {
    lock(), all_presents++, unlock();
    note("present");
    return send(NULL, queue, info);
}
