/* The private folder that BARRIERLAB_CAPTURE names: the lab's orders come from it, and notes go to it.
   capture/orders.py writes the one, and trying/notes.py reads the other. */

enum {
    STOP = 1,       /* record no more */
    EDITS = 2,      /* follow the rest of these. It counts only in the first orders */
    CHECKS = 4,     /* the validation layer is below, and the lab hears it in place of the program */
    TIMES = 8,      /* timestamps go around each batch */
    ALTERNATES = 16, /* half of the frames have no edits */
    ADDS = 32,      /* some rule adds a barrier, so each command needs its call stack */
    SERIAL = 64,    /* full barriers */
    LISTED = 128,   /* only at the sites that have a rule */
};
enum { NEW = -1, NOTHING = -2 };
#define NO_EDITION UINT64_MAX

/* One barrier, dependency or semaphore of a call as it is to be. A rule is the rows that share a key. */
typedef struct {
    uint64_t key;
    int32_t source; /* its index in the program's call, or NEW. NOTHING is the row of a rule that has none */
    uint32_t part;  /* a barrier may become several calls */
    uint64_t masks[4]; /* source stages and accesses, then the destination's */
    uint32_t src, dst, flags, sync2;
} Row;

typedef struct {
    uint64_t serial, edition, seed, flags;
    uint64_t draws_from; /* the count of presents from which one-time command buffers are recorded whole */
    uint64_t count;
    Row rows[]; /* in the order of their keys. A byte for each follows: whether it was used */
} Orders;

/* Orders are replaced and never freed, so readers need no lock. */
static const Orders no_orders = {.flags = STOP, .edition = NO_EDITION};
static const Orders *volatile orders = &no_orders, *first_orders = &no_orders;
static char folder[2048];
static long process;
static volatile int recording, editing, orphaned;

static FILE *open_file(const char *name, const char *mode) {
    char file[sizeof folder + 64];
    snprintf(file, sizeof file, "%s/%s", folder, name);
    return open_path(file, mode);
}

static int append(const char *suffix, const char *text, size_t size) {
    char name[48];
    snprintf(name, sizeof name, "%ld.%s", process, suffix);
    FILE *stream = !orphaned && process == process_id() ? open_file(name, "ab") : NULL;
    if (!stream) return 0;
    setvbuf(stream, NULL, _IONBF, 0); /* one write, so that threads need no lock */
    int whole = fwrite(text, 1, size, stream) == size;
    return !fclose(stream) && whole;
}

/* Fields are parted by tabs, and a zero ends the note. */
static void note(const char *format, ...) {
    char text[4096];
    va_list values;
    va_start(values, format);
    int size = vsnprintf(text, sizeof text, format, values), error = errno;
    va_end(values);
    if (size > 0) append("notes", text, (size_t)size < sizeof text ? (size_t)size + 1 : sizeof text);
    errno = error;
}

/* Call it with the lock. Once the lab is gone, nothing is read from the folder again. */
static void read_orders(void) {
    char alive[sizeof folder + 64];
    int error = errno;
    snprintf(alive, sizeof alive, "%s/alive", folder);
    if (orphaned || !is_held(alive)) orphaned = 1, orders = &no_orders;
    FILE *stream = orphaned ? NULL : open_file("orders", "rb");
    Orders head, *whole = NULL;
    if (stream && fread(&head, sizeof head, 1, stream) == 1 && head.serial != orders->serial && head.count < 1 << 24)
        whole = calloc(1, sizeof head + head.count * (sizeof(Row) + 1));
    if (whole && fread(whole->rows, sizeof(Row), head.count, stream) == head.count) *whole = head, orders = whole;
    else free(whole);
    if (stream) fclose(stream);
    if (orders->flags & STOP) recording = 0;
    errno = error;
}

typedef struct {
    const Orders *orders;
    const Row *rows; /* null where there is no rule */
    uint32_t count;
} Rule;

static Rule rule_for(const Orders *given, uint64_t key) {
    size_t low = 0, high = given->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (given->rows[middle].key < key) low = middle + 1;
        else high = middle;
    }
    while (high < given->count && given->rows[high].key == key) high++;
    if (low == high) return (Rule){0};
    return (Rule){given, given->rows + low, given->rows[low].source == NOTHING ? 0 : (uint32_t)(high - low)};
}

static void note_applied(Rule rule) {
    if (!rule.rows) return;
    volatile char *used = (char *)(rule.orders->rows + rule.orders->count) + (rule.rows - rule.orders->rows);
    if (!*used) *used = 1, note("applied\t%" PRIu64 "\t%" PRIu64, rule.orders->edition, rule.rows->key);
}
