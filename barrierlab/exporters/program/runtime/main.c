// The arguments, and what is printed.

static const char usage[] =
    "Options:\n"
    "  --frames N   frames in each run (default 100; with --plain, 1)\n"
    "  --device X   a device's index, or part of its name (default: the best GPU)\n"
    "  --only LIST  some of verdict,hash,time (default: all)\n"
    "  --no-layer   do not use the validation layer\n"
    "  --plain      only run the frames, for a capture tool; leave layers and settings alone\n"
    "Exit status: 0 no fault seen, 1 a layer error, a wrong hash or a fault that the lab found,\n"
    "2 bad usage, 3 cannot run here.";

enum { VERDICT = 1, HASH = 2, TIME = 4, MOST_FRAMES = 1000000, MOST_HASHES_SHOWN = 10 };

typedef struct {
    uint32_t frames;
    int only;
    bool no_layer, plain;
} Options;

static int parse_runs(char *list) {
    int runs = 0;
    for (const char *word = strtok(list, ", "); word; word = strtok(NULL, ", ")) {
        const int run = !strcmp(word, "verdict") ? VERDICT
                        : !strcmp(word, "hash")  ? HASH
                        : !strcmp(word, "time")  ? TIME
                                                 : 0;
        if (!run) fail(BAD_USAGE, "--only takes verdict, hash and time, not \"%s\".", word);
        runs |= run;
    }
    if (!runs) fail(BAD_USAGE, "--only takes some of verdict,hash,time.");
    return runs;
}

static uint32_t parse_frames(const char *text) {
    char *end;
    const long frames = strtol(text, &end, 10);
    if (*end || frames < 1 || frames > MOST_FRAMES)
        fail(BAD_USAGE, "--frames takes a number from 1 to %d, not \"%s\".", MOST_FRAMES, text);
    return (uint32_t)frames;
}

// The value of the option at `**argument` if it has this name, given as "--name value" or "--name=value".
static char *value_of(char ***argument, const char *name) {
    char *rest = starts_with(**argument, name) ? **argument + strlen(name) : NULL;
    if (!rest || *rest) return rest && *rest == '=' ? rest + 1 : NULL;
    if (!*++*argument) fail(BAD_USAGE, "%s needs a value.", name);
    return **argument;
}

static Options parse_options(char **argument) {
    Options options = {0};
    for (char *value; *argument; argument++) {
        if ((value = value_of(&argument, "--frames"))) options.frames = parse_frames(value);
        else if ((value = value_of(&argument, "--device"))) wanted_device = value;
        else if ((value = value_of(&argument, "--only"))) options.only = parse_runs(value);
        else if (!strcmp(*argument, "--no-layer")) options.no_layer = true;
        else if (!strcmp(*argument, "--plain")) options.plain = true;
        else if (!strcmp(*argument, "--help") || !strcmp(*argument, "-h")) puts(usage), exit(NOTHING_WRONG);
        else fail(BAD_USAGE, "Unknown argument \"%s\".\n%s", *argument, usage);
    }
    if (options.plain && options.only) fail(BAD_USAGE, "--plain runs none of what --only chooses.");
    if (!options.frames) options.frames = options.plain ? 1 : 100;
    if (getenv("BARRIERLAB_CAPTURE")) options.plain = true; // `barrierlab capture` or `try` has set the layers
    return options;
}

static bool has_gaps; // the layer's silence is then not "clean"

static void not_checked(const char *what) {
    printf("not checked: %s\n", what);
    has_gaps = true;
}

// A shader whose loop was cut short gives wrong bytes and times. But a race may be what made the loop long.
static void check_loops(void) {
    static bool done;
    const char *complaint = loop_trial && !done ? run_loop_trial() : NULL;
    done = true;
    if (complaint && !ANALYSIS_FAULTS && !ANALYSIS_POSSIBLE_FAULTS) fail(CANNOT_RUN, "%s", complaint);
    if (complaint) printf("note: a loop was cut short, perhaps through the fault. %s\n", complaint);
}

static bool report_verdict(uint32_t frames) {
    const bool was_real = run_plainly(frames, true);
    for (size_t i = 0; i < message_count; i++) {
        printf("%s: %s x%" PRIu64 "%s\n", messages[i].is_error ? "error" : "warning", messages[i].id,
               messages[i].count, messages[i].where);
        if (messages[i].false_alarm) printf("known false alarm: %s\n", messages[i].false_alarm);
    }
    if (!message_count) printf("messages: none in %u frames\n", frames);
    if (SWAPCHAINS && !was_real)
        not_checked("acquire and present: a stand-in image replaced the swapchain");
    if (REPEATS && FRAMES_IN_FLIGHT > 1 && FRAMES_IN_FLIGHT >= frames)
        not_checked("hazards between frames: that takes more frames than are in flight");
    if (folds(true))
        not_checked("what crosses queues: this device has too few queues or families, and shared them");
    if (errors_heard("") && !ANALYSIS_FAULTS && !ANALYSIS_POSSIBLE_FAULTS)
        puts("note: the lab's analysis finds no fault, so this may be a false alarm of the layer. "
             "`barrierlab run` knows more of those than this program, and gives the reason");
    return errors_heard("") > 0;
}

static void print_hashes(const uint64_t *hashes, uint32_t frames) {
    uint64_t shown[MOST_HASHES_SHOWN];
    uint32_t counts[MOST_HASHES_SHOWN] = {0}, distinct = 0, others = 0;
    for (uint32_t number = 0; number < frames; number++) {
        uint32_t i = 0;
        while (i < distinct && shown[i] != hashes[number]) i++;
        if (i == distinct && distinct < MOST_HASHES_SHOWN) shown[distinct++] = hashes[number];
        i < distinct ? counts[i]++ : others++;
    }
    for (uint32_t i = 0; i < distinct; i++) printf("hash: %016" PRIx64 " x%u\n", shown[i], counts[i]);
    if (others) printf("other hashes: x%u\n", others);
}

// The right bytes are what the same steps give on this device when they run fully serialized.
// There are none if the control, which differs only in discarded contents, gives others.
static uint64_t *right_hashes(uint32_t frames) {
    uint64_t *right = reference ? run_hashed(reference, frames) : NULL;
    uint64_t *again = right && control ? run_hashed(control, frames) : NULL;
    if (again && memcmp(right, again, frames * sizeof *right)) free(right), right = NULL;
    free(again);
    return right;
}

static bool report_hashes(uint32_t frames) {
    uint64_t *hashes = as_written.readback ? run_hashed(as_this_device_needs(), frames) : NULL;
    uint32_t wrong = 0;
    if (hashes) print_hashes(hashes, frames);
    uint64_t *right = hashes ? right_hashes(REFERENCE_IS_STEADY ? 1 : frames) : NULL;
    if (right) {
        for (uint32_t number = 0; number < frames; number++) {
            const uint64_t wanted = right[REFERENCE_IS_STEADY ? 0 : number];
            if (hashes[number] != wanted && !wrong++)
                printf("frame %u gave %016" PRIx64 ", and its right hash is %016" PRIx64 "\n", number,
                       hashes[number], wanted);
        }
        printf("right bytes: %u of %u frames match\n", frames - wrong, frames);
        free(right);
    } else {
        printf("right bytes: no reference. %s\n", no_reference);
    }
    free(hashes);
    return wrong > 0;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double mean(const double *values, uint32_t count) {
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) sum += values[i];
    return sum / count;
}

// The trimmed mean leaves out the lowest and the highest fifth, as the lab's campaigns do.
static void print_time(const char *name, double *values, uint32_t count) {
    qsort(values, count, sizeof *values, by_size);
    printf("%s_us: trimmed mean %.3f, mean %.3f, min %.3f, max %.3f\n", name,
           mean(values + count / 5, count - count / 5 * 2), mean(values, count), values[0],
           values[count - 1]);
}

static void report_times(uint32_t frames) {
    const uint32_t untimed = REPEATS ? FRAMES_IN_FLIGHT : 0; // the first flight waits for no earlier one
    const Times times = run_timed(untimed + frames);
    print_time("record", times.record + untimed, frames);
    if (has_timestamps) print_time("gpu", times.gpu + untimed, frames);
    else puts("gpu_us: no timestamps");
    print_time("frame", times.frame + untimed, frames);
    ENUMERATE(VkLayerProperties, layers, vkEnumerateDeviceLayerProperties, physical.handle);
    for (uint32_t i = 0; i < layers_count; i++)
        printf("note: the loader forced %s on, and these times include it\n", layers[i].layerName);
    free(layers);
    if (physical.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU)
        puts("note: the times of a software device say nothing about GPUs");
    has_timestamps = false;
    free(times.record), free(times.gpu), free(times.frame);
}

// Returns why the layer is not in use, if it is not.
static const char *open_checked(const Options *options) {
    const char *reason = options->no_layer ? "--no-layer was given" : open_with_layer();
    if (reason) printf("synchronization not checked: %s\n", reason);
    if (reason && !options->no_layer) puts(LAYER_REMEDY);
    return reason;
}

static int run_for_capture(const Options *options) {
    // A capture of an invalid path is still worth having, but only with the layer in front of the driver.
    if (invalid && (options->no_layer || !create_instance(true)))
        fail(CANNOT_RUN, "An invalid path runs only under the layer. %s", invalid);
    invalid ? create_device() : open_without_layer();
    run_plainly(options->frames, false);
    if (loop_trial) puts("loops not checked: a shader's loop ends at its limit, and --plain does not see that");
    close_vulkan();
    puts("synchronization not checked: --plain only runs the frames");
    return NOTHING_WRONG;
}

int main(int argc, char **argv) {
    const Options options = parse_options(argv + (argc > 0));
    if (options.plain) return run_for_capture(&options);
    const int runs = options.only ? options.only : VERDICT | HASH | TIME;
    bool checked = false, fault = false;
    control_settings();

    if ((runs & VERDICT || invalid) && !open_checked(&options)) {
        check_loops();
        checked = runs & VERDICT;
        if (checked) fault |= report_verdict(options.frames);
        if (invalid && runs & HASH) fault |= report_hashes(options.frames);
        if (invalid && runs & TIME) puts("times: not taken, as an invalid path runs only under the layer");
        close_vulkan();
    } else if (invalid) {
        fail(CANNOT_RUN, "An invalid path runs only under the layer. %s", invalid);
    }
    if (!invalid && runs & (HASH | TIME)) {
        open_without_layer();
        check_loops();
        if (runs & HASH) fault |= report_hashes(options.frames);
        if (runs & TIME) report_times(options.frames);
        close_vulkan();
    }

    const bool seen = fault;
    fault |= ANALYSIS_FAULTS > 0;
    has_gaps |= !ANALYSIS_IS_COMPLETE;
    printf("result: %s", fault ? "FAULT" : "no fault seen");
    if (!checked || has_gaps) printf(", synchronization %s", checked ? "only partly checked" : "not checked");
    if (!seen && ANALYSIS_FAULTS)
        printf("; this run did not show it, but the lab's analysis found %d (see FAULT in the source)",
               ANALYSIS_FAULTS);
    if (ANALYSIS_POSSIBLE_FAULTS)
        printf("; possible faults, which rest on a guess: %d (see the source)", ANALYSIS_POSSIBLE_FAULTS);
    putchar('\n');
    return fault ? FAULT : options.only & VERDICT && !checked ? CANNOT_RUN : NOTHING_WRONG;
}
