/* A hash table from two 64-bit keys to a number and a pointer. Entries are replaced, and never removed. */

typedef struct {
    uint64_t key, scope, id; /* an entry with id 0 is free */
    void *data;
} Entry;

typedef struct {
    Entry *entries;
    size_t size, used;
} Table;

static uint64_t mixed(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9E3779B97F4A7C15u;
    return hash ^ hash >> 32;
}

static Entry *slot_in(Entry *entries, size_t size, uint64_t key, uint64_t scope) {
    for (size_t at = mixed(mixed(0, key), scope);; at++) {
        Entry *entry = &entries[at & (size - 1)];
        if (!entry->id || (entry->key == key && entry->scope == scope)) return entry;
    }
}

/* A new entry has id 0 until the caller gives it one. Null if memory has run out. */
static Entry *entry_of(Table *table, uint64_t key, uint64_t scope) {
    if (table->used * 2 >= table->size) {
        size_t size = table->size ? table->size * 2 : 1024;
        Entry *grown = calloc(size, sizeof *grown);
        if (!grown) return NULL;
        for (Entry *old = table->entries; old < table->entries + table->size; old++)
            if (old->id) *slot_in(grown, size, old->key, old->scope) = *old;
        free(table->entries);
        table->entries = grown, table->size = size;
    }
    Entry *entry = slot_in(table->entries, table->size, key, scope);
    if (!entry->id) entry->key = key, entry->scope = scope, table->used++;
    return entry;
}

/* For tables that hold a pointer under one key. */
static void *data_of(const Table *table, uint64_t key) {
    return table->size ? slot_in(table->entries, table->size, key, 0)->data : NULL;
}

static void set_data(Table *table, uint64_t key, void *data) {
    Entry *entry = entry_of(table, key, 0);
    if (entry) entry->id = 1, entry->data = data;
}
