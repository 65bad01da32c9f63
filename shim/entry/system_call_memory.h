// The kernel answers EFAULT, not a signal, when a system call meets one of our trapped pages. So our wrappers
// of libc get the traps out of its way, and keep new ones off until it returns. All of this is signal-safe.
#pragma once

#include "common/common.h"

#include <sys/uio.h>

enum direction { SENDS, FILLS };
#define NO_SLOT SIZE_MAX

// Each of these returns a slot, for end_use(). The program is accused of a race only if it has `return_slot`.
size_t use_buffer(const void *buffer, size_t bytes, enum direction direction, const uintptr_t *return_slot);
size_t use_parts(const struct iovec *parts, size_t count, enum direction direction,
                 const uintptr_t *return_slot);
size_t use_anything(enum direction direction, const uintptr_t *return_slot);
// For memory that is used after the call has returned.
size_t use_later(enum direction direction, const uintptr_t *return_slot);

void end_use(const size_t *slot);
#define ENDS_WITH_BLOCK __attribute__((cleanup(end_use), unused))

// Keeps traps off these bytes until the end of the block.
#define KEEP_CLEAR(pointer, bytes) KEEP_CLEAR_NUMBERED(pointer, bytes, __COUNTER__)
#define KEEP_CLEAR_NUMBERED(pointer, bytes, number) KEEP_CLEAR_AS(pointer, bytes, number)
#define KEEP_CLEAR_AS(pointer, bytes, number)                                                                \
    size_t slot_##number ENDS_WITH_BLOCK = use_buffer((const void *)(pointer), bytes, FILLS, NULL)

#define KEEP_ONE_CLEAR(pointer, type) KEEP_CLEAR(pointer, sizeof(type))
#define KEEP_ALL_CLEAR size_t slot ENDS_WITH_BLOCK = use_anything(FILLS, NULL)

#define KEEP_FILE_SETS_CLEAR(count, reads, writes, errors)                                                   \
    size_t set_bytes = round_up((unsigned)(count), 64) / 8;                                                  \
    KEEP_CLEAR(reads, set_bytes);                                                                            \
    KEEP_CLEAR(writes, set_bytes);                                                                           \
    KEEP_CLEAR(errors, set_bytes)

// A wrapper can pass on any call's arguments and result in their registers, without knowing their types.
#define ANY_PARAMETERS (long a, long b, long c, long d, long e, long f)
#define SAME_ARGUMENTS (a, b, c, d, e, f)

// As libc's syscall().
long enter_kernel(long number, long a, long b, long c, long d, long e, long f);

// In place of NEXT(), for a function that is nothing but its system call. An old glibc may lack it, and an
// allocator or a sanitizer may call it as it starts, when dlsym() could not allocate.
#define NEXT_OR_KERNEL(name, call)                                                                           \
    (next_##name ? next_##name SAME_ARGUMENTS : enter_kernel(SYS_##call, a, b, c, d, e, f))
