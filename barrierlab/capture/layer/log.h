/* Appends each call to the process's log, as one line: [name, arguments, result, stack, thread].

   Calls gather in memory, and are written before each submit and after each wait, so a crash or _exit loses
   only commands that never ran. They are recorded as the layer passes them on, so with the edits. */

enum {
    STACK = 1,    /* its call stack is taken */
    FLUSHES = 2,  /* the log is written out, and the orders are read */
    POLLS = 4,    /* programs repeat it in a loop */
    DRAWS = 8,    /* it leaves no state behind for later frames */
    CREATES = 16, /* any of its pointers may be one that Vulkan ignores */
    RESULT = 32,  /* it returns a VkResult */
    NUMBER = 64,  /* it returns something else */
    ORDERS = 128, /* it has masks that a rule can change */
    WORKS = 256,  /* it may access memory, so a full barrier goes before it */
    OPENS = 512,  /* it begins a pass */
    CLOSES = 1024,
    SEES_WORK_DONE = 2048,
    OF_INSTANCE = 4096, /* a device must not be asked for it */
};
enum { NOT_READY = 1, TIMEOUT = 2, ONE_TIME_SUBMIT = 1, COMMAND_BUFFER = 6, DEVICE = 3, SURFACE = 1000000000 };

static volatile int thinning;
static uint64_t presents, last_id, scope; /* `scope` tells the device of the call that is being printed */
static size_t call_start;
static Table handles;
static _Thread_local uint64_t thread_id;

/* A log that ends within a line tells the lab that the rest was lost. */
static void write_out(void) {
    if (!append("calls", out.text, out.size) || out.overflowed) recording = 0;
    out.size = 0;
}

/* With each instance. A forked child gets a log of its own. */
static void start_log(void) {
    static int has_started;
    const char *named = variable("BARRIERLAB_CAPTURE");
    lock();
    int is_first = !has_started++;
    if (named && strlen(named) < sizeof folder && process != process_id()) {
        strcpy(folder, named);
        process = process_id(), recording = 1, out.size = 0, presents = 0;
        RAW("[\"program\","), put_text(program_name()), put_closing("]\n");
        read_orders();
        if (is_first) first_orders = orders, editing = (orders->flags & EDITS) != 0;
    }
    unlock();
    if (is_first) stay_loaded();
}

/* Drivers reuse the values of handles, and two devices or two types may have the same. Ids are unique. */
static Entry *object_of(int32_t type, uint64_t handle) {
    int of_device = type > DEVICE && type != SURFACE;
    Entry *entry = entry_of(&handles, handle, mixed((uint64_t)type, of_device ? scope : 0));
    if (!entry) out.overflowed = 1;
    else if (!entry->id) entry->id = ++last_id;
    return entry;
}

static void put_handle(int32_t type, uint64_t handle, int is_new) {
    Entry *entry = handle ? object_of(type, handle) : NULL;
    if (entry && is_new) entry->id = ++last_id;
    put_number(entry ? entry->id : 0);
}

/* Each distinct stack is printed once, ahead of its first call. */
static void put_site(Site *site) {
    site->logged = process, site->id = ++last_id;
    RAW("[\"stack\",[");
    for (int n = 0; n < site->count; n++) put_text(site->files[n]), put_number(site->offsets[n]);
    put_closing("],");
    put_number(site->id);
    put_closing("]\n");
}

static int is_thin(uint64_t command_buffer) {
    lock();
    scope = *(uint64_t *)command_buffer;
    Entry *entry = object_of(COMMAND_BUFFER, command_buffer);
    int thin = entry && entry->data;
    unlock();
    return thin;
}

/* Long before the chosen frames, the draws of a command buffer that is submitted only once are left out. */
static void note_begin(uint64_t command_buffer, uint32_t flags) {
    Entry *entry = object_of(COMMAND_BUFFER, command_buffer);
    int thin = flags & ONE_TIME_SUBMIT && presents && presents < orders->draws_from;
    if (entry) entry->data = thin ? entry : NULL;
    if (thin) thinning = 1, RAW("\"thin\":1,");
}

/* Call it with the lock. The layer's own command buffers are empty ones in a capture. */
static void put_empty_commands(uint64_t command_buffer) {
    scope = *(uint64_t *)command_buffer;
    RAW("[\"vkBeginCommandBuffer\",{\"commandBuffer\":"), put_handle(COMMAND_BUFFER, command_buffer, 1);
    put_closing("},"), RAW("null,0,0]\n");
}

/* Returns whether the call is to be recorded. If so, the lock is held until `end_call`. */
static int begin_call(const char *name, int traits, uint64_t first, uint64_t result, Site **site) {
    int32_t code = traits & RESULT ? (int32_t)result : 0;
    if (code < 0 || code == NOT_READY || code == TIMEOUT) return 0;
    if (traits & DRAWS && thinning && is_thin(first)) return 0;
    if (traits & STACK && !*site) *site = site_here();
    lock();
    if (!recording) return unlock(), 0;
    if (*site && (*site)->logged != process) put_site(*site);
    scope = *(uint64_t *)first, call_start = out.size, out.doubts = traits & CREATES;
    RAW("[\"");
    put_raw(name, strlen(name));
    RAW("\",{");
    return 1;
}

static void end_call(int traits, int is_present, const Site *site) {
    static uint64_t last_poll; /* its hash, until something else is recorded */
    uint64_t poll = 0;
    put_number(site ? site->id : 0);
    put_number(thread_id ? thread_id : (thread_id = ++last_id));
    put_closing("]\n");
    for (size_t at = call_start; traits & POLLS && at < out.size; at++) poll = mixed(poll, (uint64_t)out.text[at]);
    if (poll && poll == last_poll) out.size = call_start;
    last_poll = poll, presents += (uint64_t)is_present, out.doubts = 0;
    if (out.overflowed) out.size = call_start + 1;
    if ((traits & FLUSHES && out.size) || out.size > 1 << 20 || out.overflowed) write_out(), read_orders();
    unlock();
}
