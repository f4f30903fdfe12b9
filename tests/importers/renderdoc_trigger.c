/* Preloaded into a program, this has RenderDoc capture its first frames, with call stacks. Under
   WITHOUT_PRESENTS it captures from the program's command pool to its wait for the queue. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>

/* Positions in RenderDoc's table of functions. */
enum { SET_OPTION = 1, SET_FILE = 11, START = 19, END = 21, TRIGGER_FRAMES = 22 };
enum { VERSION_1_1 = 10100, CALL_STACKS = 3 };
static void **api;

__attribute__((constructor)) static void load(void) {
    int (*get)(int, void *) = dlsym(dlopen("librenderdoc.so", RTLD_NOW | RTLD_GLOBAL), "RENDERDOC_GetAPI");
    get(VERSION_1_1, &api);
    ((void (*)(const char *))api[SET_FILE])("./program");
    ((int (*)(int, unsigned))api[SET_OPTION])(CALL_STACKS, 1);
    if (!getenv("WITHOUT_PRESENTS")) ((void (*)(unsigned))api[TRIGGER_FRAMES])(3);
}

int vkCreateCommandPool(void *device, void *info, void *allocator, void *pool) {
    int (*next)(void *, void *, void *, void *) = dlsym(RTLD_NEXT, "vkCreateCommandPool");
    if (getenv("WITHOUT_PRESENTS")) ((void (*)(void *, void *))api[START])(NULL, NULL);
    return next(device, info, allocator, pool);
}

int vkQueueWaitIdle(void *queue) {
    int result = ((int (*)(void *))dlsym(RTLD_NEXT, "vkQueueWaitIdle"))(queue);
    if (getenv("WITHOUT_PRESENTS")) ((void (*)(void *, void *))api[END])(NULL, NULL);
    return result;
}
