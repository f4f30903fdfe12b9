/* Edits barriers and events, and adds barriers around commands. trying/calls.py makes the same keys. */

enum { BARRIER = 1, SET_EVENT, WAIT_EVENT, RESET_EVENT, SUBMIT, PASS, BEFORE, AFTER, SERIALIZED };
enum { MEMORY, BUFFER, IMAGE };
enum { HOST_STAGE = 0x4000, ALL_GRAPHICS = 0x8000, ALL_COMMANDS = 0x10000, HOST_READ = 0x2000, ANY_ACCESS = 0x18000 };
enum { MEMORY_BARRIER = 46, MEMORY_BARRIER_2 = 1000314000, DEPENDENCY_INFO = 1000314003 };

/* The barriers of a call, legacy or not. Each kind of structure begins as that of a memory barrier does. */
typedef struct {
    int sync2;
    uint64_t src, dst; /* a legacy call's stages */
    uint32_t flags, counts[3];
    const void *lists[3], *pNext;
} Barriers;

typedef struct {
    int kind, must_stay;
    const void *from;
    uint64_t masks[4];
    int32_t old_layout, new_layout;
} Item;

static const size_t SIZES[2][3] = {
    {sizeof(VkMemoryBarrier), sizeof(VkBufferMemoryBarrier), sizeof(VkImageMemoryBarrier)},
    {sizeof(VkMemoryBarrier2), sizeof(VkBufferMemoryBarrier2), sizeof(VkImageMemoryBarrier2)},
};

#define LISTS(b) (b).counts[MEMORY], (b).lists[MEMORY], (b).counts[BUFFER], (b).lists[BUFFER], (b).counts[IMAGE], (b).lists[IMAGE]
#define LIST_PARAMETERS uint32_t memories, const VkMemoryBarrier *memory, uint32_t buffers, \
    const VkBufferMemoryBarrier *buffer, uint32_t images, const VkImageMemoryBarrier *image
#define LEGACY(flags) {0, src, dst, flags, {memories, buffers, images}, {memory, buffer, image}, NULL}
#define FIELD(type, name) (b->sync2 ? ((const type##2 *)item.from)->name : ((const type *)item.from)->name)
#define CHANGES_OWNER(type) (FIELD(type, srcQueueFamilyIndex) != FIELD(type, dstQueueFamilyIndex))

static Barriers barriers_in(const VkDependencyInfo *i) {
    return (Barriers){1, 0, 0, i->dependencyFlags, {i->memoryBarrierCount, i->bufferMemoryBarrierCount, i->imageMemoryBarrierCount},
                      {i->pMemoryBarriers, i->pBufferMemoryBarriers, i->pImageMemoryBarriers}, i->pNext};
}

static VkDependencyInfo info_of(Barriers b) { return (VkDependencyInfo){DEPENDENCY_INFO, b.pNext, b.flags, LISTS(b)}; }

/* A legacy call without barriers counts as having one, for its stages. */
static uint32_t item_count(const Barriers *b) {
    uint32_t count = b->counts[MEMORY] + b->counts[BUFFER] + b->counts[IMAGE];
    return count || b->sync2 ? count : 1;
}

static Item item_at(const Barriers *b, uint32_t n) {
    Item item = {.masks = {b->src, 0, b->dst, 0}};
    while (item.kind <= IMAGE && n >= b->counts[item.kind]) n -= b->counts[item.kind++];
    if (item.kind > IMAGE) return item.kind = MEMORY, item;
    item.from = (const char *)b->lists[item.kind] + n * SIZES[b->sync2][item.kind];
    if (b->sync2) memcpy(item.masks, &((const VkMemoryBarrier2 *)item.from)->srcStageMask, sizeof item.masks);
    item.masks[1] = FIELD(VkMemoryBarrier, srcAccessMask), item.masks[3] = FIELD(VkMemoryBarrier, dstAccessMask);
    if (item.kind == BUFFER) item.must_stay = CHANGES_OWNER(VkBufferMemoryBarrier);
    if (item.kind == IMAGE) {
        item.old_layout = FIELD(VkImageMemoryBarrier, oldLayout), item.new_layout = FIELD(VkImageMemoryBarrier, newLayout);
        item.must_stay = item.old_layout != item.new_layout || CHANGES_OWNER(VkImageMemoryBarrier);
    }
    return item;
}

static uint64_t with_item(uint64_t key, const uint64_t masks[4], uint32_t first, uint32_t second, uint32_t third) {
    for (int n = 0; n < 4; n++) key = mixed(key, masks[n]);
    return mixed(mixed(mixed(key, first), second), third);
}

/* Whatever the orders say, a transition or a transfer of ownership is made exactly once. */
static Rule rule_of_call(const Orders *given, const Site *site, int kind, const Barriers *b) {
    if (!site || !given->count) return (Rule){0};
    uint64_t key = mixed(site->hash, (uint64_t)kind);
    for (uint32_t n = 0; n < item_count(b); n++) {
        Item item = item_at(b, n);
        key = with_item(key, item.masks, (uint32_t)item.old_layout, (uint32_t)item.new_layout, (uint32_t)item.kind);
    }
    Rule rule = rule_for(given, key);
    for (uint32_t n = 0; rule.rows && n < item_count(b); n++) {
        int copies = 0, must_stay = item_at(b, n).must_stay;
        for (uint32_t at = 0; must_stay && at < rule.count; at++) copies += rule.rows[at].source == (int32_t)n;
        if (must_stay && copies != 1) return (Rule){0};
    }
    return rule;
}

static size_t space_for(uint32_t rows) { return 3 * (rows + 1) * sizeof(VkImageMemoryBarrier2); }

/* One part of a rule, as barriers in `space`. Without rows, it is all of `b` with the widest masks. */
static Barriers rebuilt(const Barriers *b, Rule rule, uint32_t part, char *space) {
    uint32_t count = rule.rows ? rule.count : item_count(b);
    Barriers made = {.sync2 = b->sync2, .flags = b->flags, .pNext = b->pNext};
    for (int kind = MEMORY; kind <= IMAGE; kind++) made.lists[kind] = space + kind * space_for(count) / 3;
    for (uint32_t n = 0; n < count; n++) {
        if (rule.rows && rule.rows[n].part != part) continue;
        Item item = item_at(b, rule.rows ? (uint32_t)rule.rows[n].source : n);
        for (int m = 0; m < 4; m++)
            item.masks[m] = rule.rows ? rule.rows[n].masks[m] : item.masks[m] | (m % 2 ? ANY_ACCESS : ALL_COMMANDS);
        made.src |= item.masks[0], made.dst |= item.masks[2];
        if (!b->sync2 && item.kind == MEMORY && !item.masks[1] && !item.masks[3]) continue;
        size_t size = SIZES[b->sync2][item.kind];
        void *to = (char *)made.lists[item.kind] + made.counts[item.kind]++ * size;
        if (item.from) memcpy(to, item.from, size);
        else *(Chained *)to = (Chained){b->sync2 ? MEMORY_BARRIER_2 : MEMORY_BARRIER, NULL};
        VkMemoryBarrier *legacy = to;
        if (b->sync2) memcpy(&((VkMemoryBarrier2 *)to)->srcStageMask, item.masks, sizeof item.masks);
        else legacy->srcAccessMask = (uint32_t)item.masks[1], legacy->dstAccessMask = (uint32_t)item.masks[3];
    }
    return made;
}

static void send_barriers(Site *site, uint64_t commands, Barriers b, SENDER(vkCmdPipelineBarrier2)) {
    VkDependencyInfo info = info_of(b);
    if (b.sync2) send(site, commands, &info);
    else send_vkCmdPipelineBarrier(site, commands, (uint32_t)b.src, (uint32_t)b.dst, b.flags, LISTS(b));
}

/* Returns whether it had the memory for that. The rows of a rule are in the order of their parts. */
static int send_rebuilt(Site *site, uint64_t commands, const Barriers *b, Rule rule, SENDER(vkCmdPipelineBarrier2)) {
    char *space = malloc(space_for(rule.rows ? rule.count : item_count(b)));
    if (!space) return 0;
    if (!rule.rows) send_barriers(site, commands, rebuilt(b, rule, 0, space), send);
    for (uint32_t n = 0; n < rule.count; n++)
        if (!n || rule.rows[n].part != rule.rows[n - 1].part)
            send_barriers(site, commands, rebuilt(b, rule, rule.rows[n].part, space), send);
    note_applied(rule);
    free(space);
    return 1;
}

static void add_barriers(const Recording *own, Site *site, uint64_t commands, int side) {
    Rule rule = site ? rule_for(own->orders, mixed(site->hash, (uint64_t)side)) : (Rule){0};
    if (!rule.count) return;
    Barriers none = {.sync2 = rule.rows->sync2 != 0, .flags = rule.rows->flags};
    int has_extension = NEXT(vkCmdPipelineBarrier2KHR, commands) != NULL;
    if (!none.sync2 || has_extension || NEXT(vkCmdPipelineBarrier2, commands))
        send_rebuilt(site, commands, &none, rule, has_extension ? send_vkCmdPipelineBarrier2KHR : send_vkCmdPipelineBarrier2);
}

/* Whether a call gets full barriers. Each site that could is told to the lab, which bisects among them. */
static int is_serialized(const Orders *given, Site *site, uint64_t hash, const char *command) {
    if (!(given->flags & SERIAL)) return 0;
    uint64_t key = mixed(hash, SERIALIZED);
    if (given->flags & LISTED) return rule_for(given, key).rows != NULL;
    if (!site->is_noted || hash != site->hash) {
        site->is_noted = 1, note("site\t%" PRIu64 "\t%s", key, command);
        for (int n = 0; n < site->count; n++)
            note("frame\t%" PRIu64 "\t%d\t%" PRIu64 "\t%s", key, n, (uint64_t)site->offsets[n], site->files[n]);
    }
    return 1;
}

static void serialize(const Recording *own, Site *site, uint64_t commands, int id) {
    VkMemoryBarrier all = {MEMORY_BARRIER, NULL, ANY_ACCESS, ANY_ACCESS | HOST_READ};
    if (site && !own->in_pass && is_serialized(own->orders, site, site->hash, command_name(id)))
        send_vkCmdPipelineBarrier(site, commands, ALL_COMMANDS, ALL_COMMANDS | HOST_STAGE, 0, 1, &all, 0, NULL, 0, NULL);
}

/* Returns the call's site, if the orders may need it. */
static Site *before_command(int id, uint64_t commands) {
    Recording *own = recording_of(commands);
    int traits = traits_of(id), is_wanted = own->orders->flags & (ADDS | SERIAL) || (traits & ORDERS && own->orders->count);
    Site *site = is_wanted ? site_here() : NULL;
    own->shape = mixed(own->shape, (uint64_t)id), edition_in_play = own->edition;
    add_barriers(own, site, commands, BEFORE);
    if (traits & WORKS) serialize(own, site, commands, id);
    if (traits & OPENS) own->in_pass = 1;
    return site;
}

static void after_command(int id, uint64_t commands, Site *site) {
    Recording *own = recording_of(commands);
    if (traits_of(id) & CLOSES) own->in_pass = own->suspends, own->suspends = 0;
    add_barriers(own, site, commands, AFTER);
    edition_in_play = NO_EDITION;
}

static void edit_barrier(int id, uint64_t commands, Barriers b, SENDER(vkCmdPipelineBarrier2)) {
    Site *site = before_command(id, commands);
    const Recording *own = recording_of(commands);
    Rule rule = rule_of_call(own->orders, site, BARRIER, &b);
    int is_edited = rule.rows || (site && !own->in_pass && is_serialized(own->orders, site, site->hash, command_name(id)));
    if (!is_edited || !send_rebuilt(site, commands, &b, rule, send)) send_barriers(site, commands, b, send);
    after_command(id, commands, site);
}

static void edit_vkCmdPipelineBarrier(SENDER(vkCmdPipelineBarrier), uint64_t commands, uint32_t src, uint32_t dst, uint32_t flags, LIST_PARAMETERS) {
    (void)send, edit_barrier(ID_vkCmdPipelineBarrier, commands, (Barriers)LEGACY(flags), NULL);
}

static void edit_vkCmdPipelineBarrier2(SENDER(vkCmdPipelineBarrier2), uint64_t commands, const VkDependencyInfo *info) {
    edit_barrier(ID_vkCmdPipelineBarrier2, commands, barriers_in(info), send);
}

/* Replaces the barriers of an event's command. Returns what to free once the command is sent. */
static void *edit_event(uint64_t commands, Site *site, int kind, Barriers *b) {
    Rule rule = rule_of_call(recording_of(commands)->orders, site, kind, b);
    char *space = rule.rows ? malloc(space_for(rule.count)) : NULL;
    if (space) *b = rebuilt(b, rule, 0, space), note_applied(rule);
    return space;
}

#define EVENT_COMMAND(name, kind, given, ...) { \
        Site *site = before_command(ID_##name, commands); \
        Barriers b = given; \
        void *space = edit_event(commands, site, kind, &b); \
        VkDependencyInfo edited = info_of(b); \
        (void)edited, send(site, commands, __VA_ARGS__); \
        free(space), after_command(ID_##name, commands, site); \
    }

static void edit_vkCmdSetEvent(SENDER(vkCmdSetEvent), uint64_t commands, uint64_t event, uint32_t stages)
    EVENT_COMMAND(vkCmdSetEvent, SET_EVENT, {.src = stages}, event, (uint32_t)b.src)
static void edit_vkCmdResetEvent(SENDER(vkCmdResetEvent), uint64_t commands, uint64_t event, uint32_t stages)
    EVENT_COMMAND(vkCmdResetEvent, RESET_EVENT, {.src = stages}, event, (uint32_t)b.src)
static void edit_vkCmdResetEvent2(SENDER(vkCmdResetEvent2), uint64_t commands, uint64_t event, uint64_t stages)
    EVENT_COMMAND(vkCmdResetEvent2, RESET_EVENT, {.src = stages}, event, b.src)
static void edit_vkCmdSetEvent2(SENDER(vkCmdSetEvent2), uint64_t commands, uint64_t event, const VkDependencyInfo *info)
    EVENT_COMMAND(vkCmdSetEvent2, SET_EVENT, barriers_in(info), event, &edited)
static void edit_vkCmdWaitEvents(SENDER(vkCmdWaitEvents), uint64_t commands, uint32_t count, const uint64_t *events, uint32_t src, uint32_t dst, LIST_PARAMETERS)
    EVENT_COMMAND(vkCmdWaitEvents, WAIT_EVENT, LEGACY(0), count, events, (uint32_t)b.src, (uint32_t)b.dst, LISTS(b))

static void edit_vkCmdWaitEvents2(SENDER(vkCmdWaitEvents2), uint64_t commands, uint32_t count, const uint64_t *events, const VkDependencyInfo *infos) {
    Site *site = before_command(ID_vkCmdWaitEvents2, commands);
    VkDependencyInfo *edited = calloc(count + 1, sizeof *edited + sizeof(void *));
    void **spaces = edited ? (void **)(edited + count) : NULL;
    for (uint32_t n = 0; edited && n < count; n++) {
        Barriers b = barriers_in(&infos[n]);
        spaces[n] = edit_event(commands, site, WAIT_EVENT, &b), edited[n] = info_of(b);
    }
    send(site, commands, count, events, edited ? edited : infos);
    for (uint32_t n = 0; edited && n < count; n++) free(spaces[n]);
    free(edited), after_command(ID_vkCmdWaitEvents2, commands, site);
}

/* No barrier may stand between a suspended pass and its resumption. */
static void edit_vkCmdBeginRendering(SENDER(vkCmdBeginRendering), uint64_t commands, const VkRenderingInfo *info) {
    Recording *own = recording_of(commands);
    own->in_pass = (info->flags & RESUMING) != 0, own->suspends = (info->flags & SUSPENDING) != 0;
    Site *site = before_command(ID_vkCmdBeginRendering, commands);
    send(site, commands, info);
    after_command(ID_vkCmdBeginRendering, commands, site);
}

/* Outside a pass, the last of them may leave one suspended. */
static void edit_vkCmdExecuteCommands(SENDER(vkCmdExecuteCommands), uint64_t commands, uint32_t count, const uint64_t *secondaries) {
    Recording *own = recording_of(commands);
    for (uint32_t n = 0; n < count; n++) {
        const Recording *secondary = recording_of(secondaries[n]);
        merge(own, secondary), own->in_pass |= secondary->in_pass;
    }
    edition_in_play = own->edition;
    send(NULL, commands, count, secondaries);
    edition_in_play = NO_EDITION;
}

static int32_t edit_vkEndCommandBuffer(SENDER(vkEndCommandBuffer), uint64_t commands) {
    const Recording *own = recording_of(commands);
    if (own->orders->flags & SERIAL && own->shape) serialize(own, site_here(), commands, ID_vkEndCommandBuffer);
    return send(NULL, commands);
}
