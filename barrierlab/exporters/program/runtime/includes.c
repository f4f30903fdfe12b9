#define _POSIX_C_SOURCE 200809L
#define _DARWIN_C_SOURCE
#define _CRT_SECURE_NO_WARNINGS
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#ifdef _WIN32
// Declared here, as the macros of windows.h would clash with the names of a path's resources.
__declspec(dllimport) int __stdcall QueryPerformanceCounter(int64_t *count);
__declspec(dllimport) int __stdcall QueryPerformanceFrequency(int64_t *rate);
__declspec(dllimport) long __stdcall RegCreateKeyExA(intptr_t, const char *, unsigned long, char *, unsigned long,
                                                     unsigned long, void *, intptr_t *, unsigned long *);
__declspec(dllimport) long __stdcall RegOverridePredefKey(intptr_t hive, intptr_t key);
#ifdef _MSC_VER
#pragma comment(lib, "advapi32")
#endif
#else
#include <sys/stat.h>
#endif

// Commands are called through the device's own entry points, as in the lab and in most engines.
#define VK_NO_PROTOTYPES
#define VK_ENABLE_BETA_EXTENSIONS // for VK_KHR_portability_subset
#include <vulkan/vulkan.h>
VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL vkGetInstanceProcAddr(VkInstance instance, const char *name);
