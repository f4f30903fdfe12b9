/* Where the program makes a call: its stack, as modules and offsets, without the layer and the loader. */

#define SITE_FRAMES 14

typedef struct {
    uint64_t hash;  /* of the modules' file names and the offsets, as `site_hash` in capture/orders.py */
    uint64_t id;    /* in the log of the process `logged` */
    long logged;
    int count, is_noted, outwaits; /* whether a submit from here was not done in time */
    char *files[SITE_FRAMES];
    uintptr_t offsets[SITE_FRAMES];
} Site;

static Table sites;

static const char *base_name(const char *file) {
    for (const char *at = file; *at; at++)
        if (*at == '/' || *at == '\\') file = at + 1;
    return file;
}

/* The hash leaves out repeated frames, which the lab cannot tell from inlined ones, and generated code. */
static Site *new_site(void **frames, int count) {
    Site *site = calloc(1, sizeof *site);
    char file[1024];
    uintptr_t own = module_of(&sites, file, sizeof file);
    for (int n = 0; site && n < count && site->count < SITE_FRAMES; n++) {
        uintptr_t base = module_of(frames[n], file, sizeof file), offset = (uintptr_t)frames[n] - base;
        const char *name = base_name(file);
        if (base == own || !strncmp(name, "libvulkan.", 10) || !strncmp(name, "vulkan-1.", 9)) continue;
        if (!(site->files[site->count] = strdup(file))) break;
        site->offsets[site->count++] = offset;
        if (!*file || (n && frames[n] == frames[n - 1])) continue;
        while (*name) site->hash = mixed(site->hash, (unsigned char)*name++);
        site->hash = mixed(site->hash, offset);
    }
    return site;
}

/* Looking up a module takes the dynamic loader's lock, which a library's constructor holds while it calls
   Vulkan, so that is done outside ours. */
static Site *site_here(void) {
    static Site unknown;
    void *frames[MOST_FRAMES];
    int error = errno, count = call_stack(frames, editing ? MOST_FRAMES : MOST_FRAMES - 3); /* edits add frames */
    uint64_t hash = 0;
    for (int n = 0; n < count; n++) hash = mixed(hash, (uintptr_t)frames[n]);
    lock();
    Site *site = data_of(&sites, hash);
    unlock();
    if (!site && (site = new_site(frames, count))) lock(), set_data(&sites, hash, site), unlock();
    errno = error;
    return site ? site : &unknown;
}
