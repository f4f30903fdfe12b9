/* Prints values as JSON into one buffer. Each is followed by a comma, which a closing bracket replaces.

   A program may leave garbage in a pointer that Vulkan ignores. Where that can be, the pointer is doubted:
   its pages, and those of all that it leads to, are tested before they are read. */

#define MOST_DOUBTED 65536 /* elements of one array */
#define MOST_CHAINED 512   /* structures within each other */
#define MOST_BYTES ((size_t)256 << 20)

static struct {
    char *text;
    size_t size, capacity;
    int doubts, depth, overflowed;
} out;

static char *room(size_t size) {
    if (out.size + size > out.capacity) {
        size_t capacity = 2 * (out.size + size) + 4096;
        char *grown = out.size + size < MOST_BYTES ? realloc(out.text, capacity) : NULL;
        if (!grown) return out.overflowed = 1, NULL;
        out.text = grown, out.capacity = capacity;
    }
    out.size += size;
    return out.text + out.size - size;
}

static void put_raw(const char *text, size_t size) {
    char *at = room(size);
    if (at) memcpy(at, text, size);
}

static void put_closing(const char *bracket) {
    out.size -= out.size && out.text[out.size - 1] == ',';
    put_raw(bracket, 2);
}

static int can_read(const void *start, uint64_t count, size_t each) {
    if (!start || !count || out.overflowed) return 0;
    if (!out.doubts) return 1;
    if (count > (each > 1 ? MOST_DOUBTED : MOST_BYTES)) return 0;
    for (uintptr_t at = (uintptr_t)start; at - (uintptr_t)start < count * each; at = (at | 4095) + 1)
        if (!is_readable(at)) return 0;
    return 1;
}

#define RAW(text) put_raw(text, sizeof text - 1)
#define KEY(name) RAW("\"" name "\":")
#define N(owner, name) KEY(#name), put_number(owner name)
#define OBJECT(...) do { RAW("{"); __VA_ARGS__ put_closing("},"); } while (0)
#define DOUBTED(...) do { out.doubts++; __VA_ARGS__; out.doubts--; } while (0)
#define ONE(pointer, ...) do { if (can_read(pointer, 1, sizeof *(pointer))) __VA_ARGS__; else put_null(); } while (0)
#define LIST(i, array, count, ...) do { \
        if (!can_read(array, count, sizeof *(array))) { put_null(); break; } \
        RAW("["); \
        for (uint64_t i = 0; i < (uint64_t)(count); i++) __VA_ARGS__; \
        put_closing("],"); \
    } while (0)

static void put_null(void) { RAW("null,"); }

static void put_number(uint64_t value) {
    char digits[24], *at = digits + sizeof digits;
    *--at = ',';
    do *--at = (char)('0' + value % 10); while (value /= 10);
    put_raw(at, (size_t)(digits + sizeof digits - at));
}

static void put_signed(int64_t value) {
    if (value < 0) RAW("-");
    put_number(value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static const char HEX[] = "0123456789abcdef";

static void put_text(const char *text) {
    if (!can_read(text, 1, 1)) { put_null(); return; }
    RAW("\"");
    for (; ((uintptr_t)text % 4096 || can_read(text, 1, 1)) && *text; text++) {
        unsigned char letter = (unsigned char)*text;
        char escaped[] = {'\\', 'u', '0', '0', HEX[letter >> 4], HEX[letter & 15]};
        if (letter < ' ' || letter == '"' || letter == '\\') put_raw(escaped, sizeof escaped);
        else put_raw(text, 1);
    }
    RAW("\",");
}

static void put_bytes(const void *data, size_t size) {
    const unsigned char *bytes = data;
    if (!can_read(data, size, 1)) { put_null(); return; }
    RAW("{\"hex\":\"");
    char *at = room(2 * size);
    for (size_t n = 0; at && n < size; n++) *at++ = HEX[bytes[n] >> 4], *at++ = HEX[bytes[n] & 15];
    RAW("\"},");
}

typedef struct {
    int32_t value;
    const char *text;
} Name;

typedef struct {
    const Name *names; /* in the order of their values */
    size_t count;
} Names;

#define NAMES(type, ...) \
    static const Name type##_list[] = {__VA_ARGS__}; \
    static const Names type##_names = {type##_list, sizeof type##_list / sizeof(Name)};

/* A value that is newer than the layer is printed as its number, in quotes. */
static void put_name(Names list, int32_t value) {
    char unknown[16];
    size_t low = 0, high = list.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list.names[middle].value < value) low = middle + 1;
        else high = middle;
    }
    const char *text = low < list.count && list.names[low].value == value ? list.names[low].text : unknown;
    if (text == unknown) snprintf(unknown, sizeof unknown, "%d", (int)value);
    RAW("\"");
    put_raw(text, strlen(text));
    RAW("\",");
}
