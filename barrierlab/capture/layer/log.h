/* Appends each call to the process's log, as one line: [name, arguments, result, stack, thread].

   The log is in the private folder that BARRIERLAB_CAPTURE names. Calls gather in memory, and are written
   before each submit and after each wait, so a crash or _exit loses only commands that never ran. */

enum {
    STACK = 1,    /* its call stack is taken */
    FLUSHES = 2,  /* the log is written out, and the orders are read */
    POLLS = 4,    /* programs repeat it in a loop */
    DRAWS = 8,    /* it leaves no state behind for later frames */
    CREATES = 16, /* any of its pointers may be one that Vulkan ignores */
    RESULT = 32,  /* it returns a VkResult */
    NUMBER = 64,  /* it returns something else */
};
enum { NOT_READY = 1, TIMEOUT = 2, ONE_TIME_SUBMIT = 1, COMMAND_BUFFER = 6, DEVICE = 3, SURFACE = 1000000000 };

/* What the lab wants, as it writes it to the file `orders`. */
typedef struct {
    uint64_t stop;
    uint64_t draws_from; /* the count of presents from which one-time command buffers are recorded whole */
} Orders;

static Orders orders;
static char folder[2048];
static long process;
static volatile int recording, thinning;
static uint64_t presents, last_id, scope; /* `scope` tells the device of the call that is being printed */
static size_t call_start;
static Table handles, stacks;
static _Thread_local uint64_t thread_id;

static const char *file_named(const char *name, char *file) {
    snprintf(file, sizeof folder + 64, "%s/%s", folder, name);
    return file;
}

static void read_orders(void) {
    char file[sizeof folder + 64];
    FILE *stream = fopen(file_named("orders", file), "rb");
    Orders read;
    if (stream && fread(&read, sizeof read, 1, stream) == 1) orders = read;
    if (stream) fclose(stream);
    if (orders.stop || !is_held(file_named("alive", file))) recording = 0;
}

/* A log that ends within a line tells the lab that the rest was lost. */
static void write_out(void) {
    char name[32], file[sizeof folder + 64];
    snprintf(name, sizeof name, "%ld.calls", process);
    FILE *stream = process == process_id() ? fopen(file_named(name, file), "ab") : NULL;
    int whole = stream && fwrite(out.text, 1, out.size, stream) == out.size;
    if ((stream && fclose(stream)) || !whole || out.overflowed) recording = 0;
    out.size = 0;
}

/* With each instance. A forked child gets a log of its own. */
static void start_log(void) {
    const char *named = getenv("BARRIERLAB_CAPTURE");
    lock();
    int is_first = !process;
    if (named && strlen(named) < sizeof folder && process != process_id()) {
        strcpy(folder, named);
        process = process_id(), recording = 1, out.size = 0, presents = 0;
        stacks = (Table){0};
        RAW("[\"program\","), put_text(program_name()), put_closing("]\n");
        read_orders();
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

/* Each distinct stack is printed once, ahead of its first call. Looking up a module takes the dynamic
   loader's lock, which a library's constructor holds while it calls Vulkan, so that is done outside ours. */
static uint64_t stack_id(void) {
    void *frames[MOST_FRAMES];
    int count = call_stack(frames);
    uint64_t hash = 0, id;
    for (int n = 0; n < count; n++) hash = mixed(hash, (uintptr_t)frames[n]);
    lock();
    Entry *entry = entry_of(&stacks, hash, 0);
    id = entry ? entry->id : 0;
    if (entry && !id) entry->id = ++last_id;
    uint64_t fresh = entry && !id ? entry->id : 0;
    unlock();
    char (*files)[1024] = fresh ? malloc(MOST_FRAMES * sizeof *files) : NULL;
    if (!files) return id;
    uintptr_t bases[MOST_FRAMES];
    for (int n = 0; n < count; n++) bases[n] = module_of(frames[n], files[n], sizeof *files);
    lock();
    RAW("[\"stack\",[");
    for (int n = 0; n < count; n++) put_text(files[n]), put_number((uintptr_t)frames[n] - bases[n]);
    put_closing("],");
    put_number(fresh);
    put_closing("]\n");
    unlock();
    free(files);
    return fresh;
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
    int thin = flags & ONE_TIME_SUBMIT && presents && presents < orders.draws_from;
    if (entry) entry->data = thin ? entry : NULL;
    if (thin) thinning = 1, RAW("\"thin\":1,");
}

/* Returns whether the call is to be recorded. If so, the lock is held until `end_call`. */
static int begin_call(const char *name, int traits, uint64_t first, uint64_t result, uint64_t *stack) {
    int32_t code = traits & RESULT ? (int32_t)result : 0;
    if (code < 0 || code == NOT_READY || code == TIMEOUT) return 0;
    if (traits & DRAWS && thinning && is_thin(first)) return 0;
    *stack = traits & STACK ? stack_id() : 0;
    lock();
    if (!recording) return unlock(), 0;
    scope = *(uint64_t *)first, call_start = out.size, out.doubts = traits & CREATES;
    RAW("[\"");
    put_raw(name, strlen(name));
    RAW("\",{");
    return 1;
}

static void end_call(int traits, int is_present, uint64_t stack) {
    static uint64_t last_poll; /* its hash, until something else is recorded */
    uint64_t poll = 0;
    put_number(stack);
    put_number(thread_id ? thread_id : (thread_id = ++last_id));
    put_closing("]\n");
    for (size_t at = call_start; traits & POLLS && at < out.size; at++) poll = mixed(poll, (uint64_t)out.text[at]);
    if (poll && poll == last_poll) out.size = call_start;
    last_poll = poll, presents += (uint64_t)is_present, out.doubts = 0;
    if (out.overflowed) out.size = call_start + 1;
    if ((traits & FLUSHES && out.size) || out.size > 1 << 20 || out.overflowed) write_out(), read_orders();
    unlock();
}
