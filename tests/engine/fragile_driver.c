// Lavapipe, except that it crashes in the function that $CRASH_IN names. Each crash adds a byte to $CRASHES.
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef void (*Function)(void);
typedef Function (*Lookup)(void *, const char *);

static Lookup device_lookup;

static void *lavapipe(const char *name) { return dlsym(dlopen(LAVAPIPE, RTLD_NOW), name); }

static void crash(void) {
    FILE *tally = fopen(getenv("CRASHES"), "a");
    fputc('x', tally);
    fclose(tally);
    raise(SIGSEGV);
}

static Function look_up_for_device(void *device, const char *name) {
    return strcmp(name, getenv("CRASH_IN")) ? device_lookup(device, name) : crash;
}

Function vk_icdGetInstanceProcAddr(void *instance, const char *name) {
    const Function found = ((Lookup)lavapipe("vk_icdGetInstanceProcAddr"))(instance, name);
    if (!found || strcmp(name, "vkGetDeviceProcAddr")) return strcmp(name, getenv("CRASH_IN")) ? found : crash;
    device_lookup = (Lookup)found;
    return (Function)look_up_for_device;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(unsigned *version) {
    if (*version > 5) *version = 5; // from 7 on, the loader would look this function up in lavapipe
    return ((int (*)(unsigned *))lavapipe("vk_icdNegotiateLoaderICDInterfaceVersion"))(version);
}
