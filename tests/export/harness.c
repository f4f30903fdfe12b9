// Runs one snippet in place of an exported program's own frame. That program, included before this, supplies
// the device, the objects and the layer; `snippets` is generated, and hands each snippet its handles.
#undef main
int main(int argc, char **argv) {
    const uint32_t frames = (uint32_t)atoi(argv[argc - 1]);
    control_settings();
    if (open_with_layer()) return CANNOT_RUN;
    load(&as_written);
    for (size_t i = 0; i < COUNT(snippets); i++) {
        printf("snippet %zu\n", i);
        start_run(true);
        if (!swapchains[0].handle) return CANNOT_RUN;
        hearing = LISTENING;
        for (uint32_t number = 0; number < frames; number++) snippets[i]();
        hearing = DEAF;
        for (size_t n = 0; n < message_count; n++)
            printf("error: %s x%" PRIu64 "\n", messages[n].id, messages[n].count);
        message_count = 0;
        as_written.readback();
        printf("hash: %016" PRIx64 " x1\n", digest());
        destroy_down_to(lasting_count);
    }
    close_vulkan();
    return NOTHING_WRONG;
}
