/* What a program can tell cudaguard, from C or C++. All of it is optional: without the library, each
 * call does nothing and returns 0. Before glibc 2.34, link with -ldl, as nvcc does. */
#ifndef CUDAGUARD_H
#define CUDAGUARD_H

/* The environment variable that holds the options, as name=value,name=value. */
#define CUDAGUARD_OPTIONS_VARIABLE "CUDAGUARD_OPTIONS"

/* What each 32-bit word of fresh device memory holds with fill=nan, as under `cudaguard hunt`.
 * It is NaN as half, bfloat16, float and double. */
#define CUDAGUARD_FILL_PATTERN 0xfff5fff5U

#ifndef __CUDACC_RTC__

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

/* How the functions below reach the library. These numbers never change. */
enum cudaguard_verb {
    CUDAGUARD_NAME = 1,
    CUDAGUARD_POOL_TAKE = 2,
    CUDAGUARD_POOL_GIVE_BACK = 3,
    CUDAGUARD_PAUSE = 4,
    CUDAGUARD_RESUME = 5,
    CUDAGUARD_CHECK = 6,
    CUDAGUARD_BEGIN_TEST = 7,
    CUDAGUARD_END_TEST = 8
};
typedef int cudaguard_listener(int verb, const void *pointer, size_t size, size_t padding, const char *text);

static inline int cudaguard_tell(int verb, const void *pointer, size_t size, size_t padding,
                                 const char *text) {
    /* Set once to the listener, or to its own address if there is none. */
    static void *found;
    void *address = __atomic_load_n(&found, __ATOMIC_RELAXED);
    cudaguard_listener *listener;
    if (!address) {
        address = dlsym(NULL, "cudaguard_listen");
        if (!address) (void)dlerror();
        __atomic_store_n(&found, address ? address : (void *)&found, __ATOMIC_RELAXED);
    }
    if (!address || address == (void *)&found) return 0;
    memcpy(&listener, &address, sizeof listener);
    return listener(verb, pointer, size, padding, text);
}

/* Findings will call the block or piece that holds `pointer` by this name, of up to 80 bytes. */
static inline void cudaguard_name(const void *pointer, const char *name) {
    cudaguard_tell(CUDAGUARD_NAME, pointer, 0, 0, name);
}

/* Your pool has handed out `size` bytes of a CUDA block. They count as a block of their own, so no copy or
 * set may run past them. The `padding` bytes after them are cudaguard's until the piece is given back: it
 * keeps a canary there, which shows a kernel's overrun. */
static inline void cudaguard_pool_take(const void *piece, size_t size, size_t padding) {
    cudaguard_tell(CUDAGUARD_POOL_TAKE, piece, size, padding, NULL);
}

static inline void cudaguard_pool_give_back(const void *piece) {
    cudaguard_tell(CUDAGUARD_POOL_GIVE_BACK, piece, 0, 0, NULL);
}

/* Between these two, no thread's calls draw findings, and kernels are not waited for. Faults, and
 * overruns that come to light later, are still reported. Pauses nest. */
static inline void cudaguard_pause(void) { cudaguard_tell(CUDAGUARD_PAUSE, NULL, 0, 0, NULL); }
static inline void cudaguard_resume(void) { cudaguard_tell(CUDAGUARD_RESUME, NULL, 0, 0, NULL); }

/* Waits up to 0.2 s for the GPU, checks every block's canaries, and reports what it finds. Returns the
 * number of errors so far. */
static inline int cudaguard_check(void) { return cudaguard_tell(CUDAGUARD_CHECK, NULL, 0, 0, NULL); }

/* For a test runner. From here on, a finding is reported even if it repeats an earlier test's, and what
 * cudaguard prints is also appended to the file at `path`, which must exist. `path` may be NULL. */
static inline void cudaguard_begin_test(const char *path) {
    cudaguard_tell(CUDAGUARD_BEGIN_TEST, NULL, 0, 0, path);
}

/* Checks as cudaguard_check() does. Returns the number of errors and warnings since the test began. */
static inline int cudaguard_end_test(void) { return cudaguard_tell(CUDAGUARD_END_TEST, NULL, 0, 0, NULL); }

#endif
#endif
