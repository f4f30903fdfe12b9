/* Edits subpass dependencies.

   Render passes that differ in them are not compatible. So a rule is found by what compatible passes have in
   common, wherever they are made, and the first orders hold for as long as the process lives. */

enum { MULTIVIEW_INFO = 1000053000, SUBPASS_DEPENDENCY_2 = 1000109003 };
#define NO_INDEX UINT32_MAX /* VK_SUBPASS_EXTERNAL and VK_ATTACHMENT_UNUSED */

static const void *chained(const void *first, int32_t type) {
    const Chained *one = first;
    while (one && one->sType != type) one = one->pNext;
    return one;
}

#define WITH_SUBPASSES(key, info) \
    for (uint32_t s = 0; s < info->subpassCount; s++) { \
        __typeof__(*info->pSubpasses) *one = &info->pSubpasses[s]; \
        uint64_t colors = 0; \
        for (uint32_t n = 0; n < one->colorAttachmentCount; n++) colors += one->pColorAttachments[n].attachment != NO_INDEX; \
        key = mixed(mixed(key, colors), one->pDepthStencilAttachment && one->pDepthStencilAttachment->attachment != NO_INDEX); \
    }
#define MASKS_OF(d) {(d).srcStageMask, (d).srcAccessMask, (d).dstStageMask, (d).dstAccessMask}
#define ENDS_AND_MASKS(row) row.src, row.dst, (uint32_t)row.masks[0], (uint32_t)row.masks[2], (uint32_t)row.masks[1], (uint32_t)row.masks[3]

/* The rule for a pass. With full barriers, it is made here and `*made` is to be freed: the program's own
   dependencies, which stay as they are, and then one for each pair of subpasses. */
static Rule rule_of_pass(uint64_t key, uint32_t subpasses, uint32_t dependencies, Row **made) {
    if (!(first_orders->flags & SERIAL) || !is_serialized(first_orders, site_here(), key, "vkCreateRenderPass"))
        return rule_for(first_orders, key);
    Row *rows = *made = calloc(dependencies + (subpasses + 2) * (subpasses + 2), sizeof *rows);
    uint32_t count = 0;
    for (; rows && count < dependencies; count++) rows[count] = (Row){.source = (int32_t)count};
    for (uint32_t src = NO_INDEX; rows && src != subpasses; src++)
        for (uint32_t to = src + 1; to < subpasses + (src != NO_INDEX); to++) {
            uint32_t dst = to == subpasses ? NO_INDEX : to;
            rows[count++] = (Row){.source = NEW, .src = src, .dst = dst, .masks = {
                src == NO_INDEX ? ALL_COMMANDS : ALL_GRAPHICS, ANY_ACCESS, dst == NO_INDEX ? ALL_COMMANDS : ALL_GRAPHICS, ANY_ACCESS}};
        }
    return (Rule){NULL, rows, count};
}

static int32_t edit_vkCreateRenderPass(SENDER(vkCreateRenderPass), uint64_t device, const VkRenderPassCreateInfo *info, const void *allocator, uint64_t *pass) {
    uint64_t key = mixed(0, PASS);
    WITH_SUBPASSES(key, info)
    for (uint32_t n = 0; n < info->dependencyCount; n++) {
        VkSubpassDependency d = info->pDependencies[n];
        key = with_item(key, (uint64_t[])MASKS_OF(d), d.srcSubpass, d.dstSubpass, d.dependencyFlags);
    }
    Row *made = NULL;
    Rule rule = rule_of_pass(key, info->subpassCount, info->dependencyCount, &made);
    const VkRenderPassMultiviewCreateInfo *views = chained(info->pNext, MULTIVIEW_INFO);
    int fits = !views || !views->dependencyCount || rule.count == info->dependencyCount; /* it has an offset for each */
    VkSubpassDependency *list = rule.rows && fits ? calloc(rule.count + 1, sizeof *list) : NULL;
    for (uint32_t n = 0; list && n < rule.count; n++) {
        Row row = rule.rows[n];
        list[n] = made && row.source != NEW ? info->pDependencies[n] : (VkSubpassDependency){ENDS_AND_MASKS(row), row.flags};
    }
    VkRenderPassCreateInfo edited = *info;
    if (list) edited.dependencyCount = rule.count, edited.pDependencies = list;
    if (list && !made) note_applied(rule);
    int32_t result = send(NULL, device, &edited, allocator, pass);
    free(list), free(made);
    return result;
}

static int32_t edit_vkCreateRenderPass2(SENDER(vkCreateRenderPass2), uint64_t device, const VkRenderPassCreateInfo2 *info, const void *allocator, uint64_t *pass) {
    uint64_t key = mixed(0, PASS);
    WITH_SUBPASSES(key, info)
    for (uint32_t n = 0; n < info->dependencyCount; n++) {
        VkSubpassDependency2 d = info->pDependencies[n];
        const VkMemoryBarrier2 *own = chained(d.pNext, MEMORY_BARRIER_2);
        key = with_item(key, own ? (uint64_t[])MASKS_OF(*own) : (uint64_t[])MASKS_OF(d), d.srcSubpass, d.dstSubpass, d.dependencyFlags);
    }
    Row *made = NULL;
    Rule rule = rule_of_pass(key, info->subpassCount, info->dependencyCount, &made);
    VkSubpassDependency2 *list = rule.rows ? calloc(rule.count + 1, sizeof *list + sizeof(VkMemoryBarrier2)) : NULL;
    for (uint32_t n = 0; list && n < rule.count; n++) {
        Row row = rule.rows[n];
        VkMemoryBarrier2 *masks = (VkMemoryBarrier2 *)(list + rule.count) + n;
        int is_own = (uint32_t)row.source < info->dependencyCount;
        *masks = (VkMemoryBarrier2){MEMORY_BARRIER_2, NULL, row.masks[0], row.masks[1], row.masks[2], row.masks[3]};
        list[n] = (VkSubpassDependency2){SUBPASS_DEPENDENCY_2, row.sync2 ? masks : NULL, ENDS_AND_MASKS(row), row.flags,
                                         is_own ? info->pDependencies[row.source].viewOffset : 0};
        if (made && is_own) list[n] = info->pDependencies[n];
    }
    VkRenderPassCreateInfo2 edited = *info;
    if (list) edited.dependencyCount = rule.count, edited.pDependencies = list;
    if (list && !made) note_applied(rule);
    int32_t result = send(NULL, device, &edited, allocator, pass);
    free(list), free(made);
    return result;
}
