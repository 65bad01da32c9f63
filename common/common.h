// Small helpers that every part of cudaguard uses.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define EXPORTED __attribute__((visibility("default")))
// Declares a part of CPython or of a sanitizer, whose address is null in a process that lacks it.
#define IF_LOADED extern __attribute__((weak, visibility("default")))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
// Code that leads to such a call is laid out apart, so that the usual path takes fewer cache lines.
#define RARELY __attribute__((cold))
// The library is preloaded, so its thread-local data sits at a fixed offset and costs one load.
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define FOR_EACH_ITEM(item, array)                                                                           \
    for (__typeof__(&(array)[0]) item = (array); (item) != (array) + COUNT_OF(array); (item)++)

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define CACHE_LINE ((size_t)64)
#define HOST_PAGE ((size_t)4096)

#define MILLISECOND ((uint64_t)1000000)
#define SECOND (1000 * MILLISECOND)

static inline size_t smaller(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t larger(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t round_down(size_t value, size_t unit) { return value - value % unit; }
static inline size_t round_up(size_t value, size_t unit) { return round_down(value + unit - 1, unit); }

// Sizes come from faulty programs, so these stop at SIZE_MAX instead of wrapping.
static inline size_t saturating_add(size_t a, size_t b) {
    size_t sum;
    return __builtin_add_overflow(a, b, &sum) ? SIZE_MAX : sum;
}

static inline size_t saturating_multiply(size_t a, size_t b) {
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

static inline const char *plural(size_t count, const char *ending) { return count == 1 ? "" : ending; }

static inline uint64_t hash_word(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ (hash >> 29);
}

// Asks for a record that is about to be changed, so that its cache misses overlap. Accepts NULL.
static inline void prefetch_record(const void *record, size_t bytes) {
    for (size_t at = 0; record && at < bytes; at += CACHE_LINE)
        __builtin_prefetch((const char *)record + at, 1);
}

static inline uint64_t load_word(const void *unaligned) {
    uint64_t word;
    memcpy(&word, unaligned, sizeof word);
    return word;
}

// Nanoseconds on the monotonic clock.
static inline uint64_t clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline void sleep_for(uint64_t nanoseconds) {
    struct timespec left = {(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)};
    while (nanosleep(&left, &left) != 0) continue;
}
