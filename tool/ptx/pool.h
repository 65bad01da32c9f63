// Memory that is released all at once. Running out of it ends the process.
#pragma once

#include "common/common.h"

#include <stdarg.h>

struct pool {
    struct pool_chunk *chunks;
    char *next;
    size_t room;
};

// Zeroed.
void *pool_allocate(struct pool *pool, size_t size);
#define POOL_NEW(pool, type, count) ((type *)pool_allocate(pool, sizeof(type) * (count)))

const char *pool_format(struct pool *pool, const char *format, ...) PRINTF_LIKE(2);
const char *pool_format_list(struct pool *pool, const char *format, va_list arguments);

// Adds a zeroed item to an array that starts as NULL with a count of 0, and gives its address. The array may
// move.
#define POOL_APPEND(pool, array, count)                                                                      \
    ((array) = pool_grow(pool, array, count, sizeof *(array)), &(array)[(count)++])
void *pool_grow(struct pool *pool, void *array, size_t count, size_t item_size);

void pool_release(struct pool *pool);
