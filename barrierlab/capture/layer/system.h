/* What the layer needs of the operating system. The part for macOS has never been compiled. */

#define MOST_FRAMES 23 /* of a call stack, with the layer's own */

#ifdef _WIN32
#include <windows.h>
#define EXPORT __declspec(dllexport)

static SRWLOCK mutex = SRWLOCK_INIT;
static void lock(void) { AcquireSRWLockExclusive(&mutex); }
static void unlock(void) { ReleaseSRWLockExclusive(&mutex); }
static long process_id(void) { return (long)GetCurrentProcessId(); }

static int call_stack(void **frames, int most) {
    int count = CaptureStackBackTrace(0, (DWORD)most, frames, NULL);
    for (int n = 0; n < count; n++)
        if (!frames[n]) return n; /* past the thread's first function */
    return count;
}

static int is_readable(uintptr_t address) {
    MEMORY_BASIC_INFORMATION page;
    return VirtualQuery((void *)address, &page, sizeof page) && page.State == MEM_COMMIT &&
           !(page.Protect & (PAGE_NOACCESS | PAGE_GUARD | PAGE_EXECUTE));
}

static uintptr_t module_of(void *address, char *file, size_t size) {
    HMODULE module;
    WCHAR wide[1024];
    DWORD by_address = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
    *file = 0;
    if (!GetModuleHandleExW(by_address, address, &module) || !GetModuleFileNameW(module, wide, 1024)) return 0;
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, file, (int)size, NULL, NULL);
    return (uintptr_t)module;
}

static void stay_loaded(void) {
    HMODULE module;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_PIN, (void *)&mutex, &module);
}

/* Names are UTF-8 in the layer. The C library would take them for the code page, which lacks most letters. */
#define WIDE(text) widened(text, (WCHAR[2048]){0})
static WCHAR *widened(const char *text, WCHAR *wide) { return MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, 2048), wide; }
static FILE *open_path(const char *file, const char *mode) { return _wfopen(WIDE(file), WIDE(mode)); }

static const char *variable(const char *name) {
    static _Thread_local char value[4096];
    WCHAR wide[1024] = {0};
    GetEnvironmentVariableW(WIDE(name), wide, 1024);
    return WideCharToMultiByte(CP_UTF8, 0, wide, -1, value, sizeof value, NULL, NULL) > 1 ? value : NULL;
}

static const char *program_name(void) {
    static char file[4096];
    module_of(GetModuleHandleW(NULL), file, sizeof file);
    return file;
}

/* The lab keeps the file open, so it cannot be removed while the lab lives. */
static int is_held(const char *file) { return _wremove(WIDE(file)) && errno != ENOENT; }

#else
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#ifdef __linux__
#include <link.h>
#include <sys/syscall.h>
#else
#include <mach/mach.h>
#endif
#define EXPORT __attribute__((visibility("default")))
#define open_path fopen
#define variable getenv

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }
static long process_id(void) { return getpid(); }

#if defined __x86_64__ && defined __linux__
#include <unwind.h>
#define KNOWN_STACKS 128

/* Unwinding costs more than all else that a draw needs. A stack that begins at the same address, and has the
   same return addresses in the same places, is the same stack. */
typedef struct {
    void *start;
    int most, count;
    struct { void **place, *address; } frames[MOST_FRAMES];
} Unwound;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *data) {
    Unwound *stack = data;
    void *address = (void *)_Unwind_GetIP(context), **place = (void **)_Unwind_GetCFA(context) - 1;
    if (!address) return _URC_END_OF_STACK;
    if (stack->count >= 0) stack->frames[stack->count].place = place, stack->frames[stack->count].address = address;
    return ++stack->count < stack->most ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static __attribute__((noinline)) int call_stack(void **frames, int most) {
    static _Thread_local Unwound known[KNOWN_STACKS];
    static _Thread_local unsigned made;
    void *start = __builtin_frame_address(0);
    Unwound *stack = known, *end = known + (made < KNOWN_STACKS ? made : KNOWN_STACKS);
    for (; stack < end; stack++) {
        int same = 0;
        if (stack->start != start || stack->most != most) continue;
        while (same < stack->count && *stack->frames[same].place == stack->frames[same].address) same++;
        if (same == stack->count) break;
    }
    if (stack == end) {
        stack = &known[made++ % KNOWN_STACKS];
        stack->start = start, stack->most = most, stack->count = -1; /* this function is left out */
        _Unwind_Backtrace(add_frame, stack);
        for (int n = 0; n < stack->count; n++) /* as on another stack, under a signal or a coroutine */
            if ((uintptr_t)stack->frames[n].place - (uintptr_t)start > 1 << 20) stack->start = NULL;
    }
    for (int n = 0; n < stack->count; n++) frames[n] = stack->frames[n].address;
    return stack->count > 0 ? stack->count : 0;
}
#else
static int call_stack(void **frames, int most) { return backtrace(frames, most); }
#endif

#ifdef __linux__
static const char *program_name(void) { return program_invocation_name; }

/* The kernel copies the signal set before it rejects the request, so nothing changes. */
static int is_readable(uintptr_t address) {
    return address >= 4096 && syscall(SYS_rt_sigprocmask, ~0, address & ~(uintptr_t)7, NULL, 8) && errno != EFAULT;
}

/* Returns where the module is loaded, so that an offset from there is an address of its file. */
static uintptr_t module_of(void *address, char *file, size_t size) {
    Dl_info info;
    struct link_map *map;
    char whole[4096];
    *file = 0;
    if (!dladdr1(address, &info, (void **)&map, RTLD_DL_LINKMAP)) return 0;
    snprintf(file, size, "%s", realpath(*map->l_name ? map->l_name : "/proc/self/exe", whole) ? whole : map->l_name);
    return map->l_addr;
}
#else
static const char *program_name(void) { return getprogname(); }

static int is_readable(uintptr_t address) {
    char byte;
    vm_size_t size;
    return vm_read_overwrite(mach_task_self(), address, 1, (vm_address_t)&byte, &size) == KERN_SUCCESS;
}

static uintptr_t module_of(void *address, char *file, size_t size) {
    Dl_info info = {0};
    dladdr(address, &info);
    snprintf(file, size, "%s", info.dli_fname ? info.dli_fname : "");
    return (uintptr_t)info.dli_fbase;
}
#endif

/* The loader unloads a layer with its last instance, and many programs make a second. */
static void stay_loaded(void) {
    Dl_info info;
    if (dladdr((void *)&mutex, &info)) dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
    pthread_atfork(lock, unlock, unlock);
}

/* The lab keeps the file locked while it lives. Once its folder is gone, another user could make one like it. */
static int is_held(const char *file) {
    struct stat about;
    int descriptor = open(file, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return errno != ENOENT;
    int held = !fstat(descriptor, &about) && about.st_uid == geteuid() && flock(descriptor, LOCK_SH | LOCK_NB) != 0;
    close(descriptor);
    return held;
}
#endif
