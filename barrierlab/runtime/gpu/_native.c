/* The two loops that Python would be too slow for: replaying prepared Vulkan calls, and FNV-1a. */
#define Py_LIMITED_API 0x030B0000
#include <Python.h>
#include <stdint.h>
#include <time.h>
#ifdef _WIN32
#include <windows.h>
#endif

#if UINTPTR_MAX != UINT64_MAX
#error "Arguments are passed as 64-bit words"
#endif

/* One row of a table that gpu/replay.py builds. Every argument of the calls that the lab makes is an
 * integer or a pointer, and the caller clears the stack, so one prototype serves them all. */
enum { CALL, CHECKED_CALL, CLOCK };
typedef uint64_t Word;
typedef struct {
    Word kind, function, repeat, counted, a[12];
} Row;
typedef int32_t (*Short)(Word, Word, Word, Word, Word, Word);
typedef int32_t (*Long)(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

static int64_t nanoseconds(void) {
#ifdef _WIN32
    LARGE_INTEGER now, rate;
    QueryPerformanceCounter(&now);
    QueryPerformanceFrequency(&rate);
    return now.QuadPart / rate.QuadPart * 1000000000 + now.QuadPart % rate.QuadPart * 1000000000 / rate.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
#endif
}

static int32_t run(const Row *row) {
    const Word *a = row->a;
    if (row->repeat == 1)
        return ((Long)row->function)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
    /* Repeated calls are draws. `counted` names the argument that takes the draw's index: 4, 5 or none. */
    const Short draw = (Short)row->function;
    const Word step4 = row->counted == 4, step5 = row->counted == 5, repeat = row->repeat;
    for (Word i = 0; i < repeat; i++) draw(a[0], a[1], a[2], a[3], a[4] + i * step4, a[5] + i * step5);
    return 0;
}

/* replay(address, rows) -> (index of the row that failed or -1, its VkResult, clocked nanoseconds) */
static PyObject *replay(PyObject *self, PyObject *arguments) {
    unsigned long long address;
    Py_ssize_t count, failed = -1;
    int32_t result = 0;
    int64_t clocked = 0;
    if (!PyArg_ParseTuple(arguments, "Kn", &address, &count)) return NULL;
    const Row *rows = (const Row *)(uintptr_t)address;
    Py_BEGIN_ALLOW_THREADS
    for (Py_ssize_t i = 0; i < count && failed < 0; i++) {
        if (rows[i].kind == CLOCK) {
            clocked += rows[i].a[0] ? -nanoseconds() : nanoseconds(); /* start, stop */
            continue;
        }
        result = run(&rows[i]);
        if (rows[i].kind == CHECKED_CALL && result != 0) failed = i;
    }
    Py_END_ALLOW_THREADS
    return Py_BuildValue("niL", failed, (int)result, (long long)clocked);
}

/* fnv1a(bytes, basis) -> hash */
static PyObject *fnv1a(PyObject *self, PyObject *arguments) {
    Py_buffer data;
    unsigned long long hash;
    if (!PyArg_ParseTuple(arguments, "y*K", &data, &hash)) return NULL;
    const unsigned char *bytes = data.buf;
    for (Py_ssize_t i = 0; i < data.len; i++) hash = (hash ^ bytes[i]) * 1099511628211ull;
    PyBuffer_Release(&data);
    return PyLong_FromUnsignedLongLong(hash);
}

static PyMethodDef methods[] = {
    {"replay", replay, METH_VARARGS, NULL},
    {"fnv1a", fnv1a, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_native", NULL, 0, methods};

PyMODINIT_FUNC PyInit__native(void) { return PyModuleDef_Init(&module); }
